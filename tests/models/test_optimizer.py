import keras
import numpy as np
from numpy.testing import assert_allclose

from keras_cabsa import training
from tests import tiny


def test_it_takes_adams_steps_at_the_planned_and_scaled_rates():
    rng = np.random.default_rng(0)
    weights = [
        keras.Variable(np.zeros(3, "float32"), name=name) for name in ("a", "slow")
    ]
    optimizer = training.ScheduledAdam(0.1, warmup=0.4, rate_scales={"slow": 0.5})
    optimizer.build(weights)
    optimizer.plan(5)
    expected = m = v = np.zeros(3)
    for step, share in enumerate([0.5, 1, 1, 2 / 3, 1 / 3], 1):
        gradient = rng.normal(size=3).astype("float32")
        optimizer.apply([keras.ops.convert_to_tensor(gradient)] * 2, weights)
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        direction = m / (1 - 0.9**step) / np.sqrt(v / (1 - 0.999**step))
        expected = expected - 0.1 * share * direction
    assert_allclose(tiny.numpy(weights), [expected, expected / 2], atol=1e-5)


def test_each_fit_plans_its_own_schedule():
    model, shares = tiny.model("lstm"), []

    def record(epoch, logs):
        shares.append(float(tiny.numpy(callback.model.optimizer.schedule())))

    callback = keras.callbacks.LambdaCallback(on_epoch_begin=record)
    for first in (0, 2):
        model.fit(
            tiny.ROWS, epochs=4, initial_epoch=first, verbose=0, callbacks=[callback]
        )
    assert_allclose(shares, np.minimum(np.array([8, 6, 4, 2, 4, 2]) / 7.6, 1), atol=1e-5)


def test_the_loss_smooths_labels_and_ignores_unlabelled_rows():
    outputs = np.array([[0.7, 0.2, 0.1]] * 2, "float32")
    losses = training.SmoothedCrossentropy(0.3, reduction=None)(
        np.array([0, -1]), outputs
    )
    assert_allclose(tiny.numpy(losses), [-np.log(outputs[0]) @ [0.8, 0.1, 0.1], 0], 1e-5)
