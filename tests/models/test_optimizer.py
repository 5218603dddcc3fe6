import keras
import numpy as np
import pytest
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


@pytest.mark.parametrize("options", [{}, {"weight_decay": 1e-12}])
def test_it_clips_as_keras_does(options):
    rng = np.random.default_rng(0)
    ours, theirs = (
        [keras.Variable(np.zeros(3, "float32")) for _ in range(2)] for _ in range(2)
    )
    optimizer = training.ScheduledAdam(0.1, global_clipnorm=1.0, **options)
    optimizer.build(ours)
    adam = keras.optimizers.Adam(0.1, global_clipnorm=1.0)
    for size in (0.1, 30, 0.2):
        gradients = (size * rng.normal(size=(2, 3))).astype("float32")
        optimizer.apply([keras.ops.array(x.copy()) for x in gradients], ours)
        adam.apply([keras.ops.array(x.copy()) for x in gradients], theirs)
    assert_allclose(tiny.numpy(ours), tiny.numpy(theirs), atol=1e-4)


def test_tensorboard_gets_the_falling_rate(tmp_path):
    class Board(keras.callbacks.TensorBoard):
        set_model = keras.callbacks.Callback.set_model
        on_train_begin = on_train_end = on_epoch_begin = lambda *_, **__: None
        on_train_batch_begin = on_train_batch_end = lambda *_, **__: None

        def on_epoch_end(self, epoch, logs=None):
            rates.append(logs["scheduled_learning_rate"])

    rates = []
    tiny.model("lstm").fit(tiny.ROWS, epochs=4, verbose=0, callbacks=[Board(tmp_path)])
    assert_allclose(rates, 2e-3 * np.minimum(np.array([8, 6, 4, 2]) / 7.6, 1), rtol=1e-4)
