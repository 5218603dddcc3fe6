import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_cabsa.src.backbones.adapters import BlockAdapter
from keras_cabsa.src.backbones.block import DENSE_PARTS, block_parts
from tests import tiny

ROWS = tiny.ROWS[:16]


def two_blocks(**settings):
    keras.utils.set_random_seed(0)
    return tiny.model("c-roberta", **tiny.backbone("roberta", 2) | settings)


def called(model):
    features = model.preprocessor(ROWS)
    return tiny.numpy(model({name: features[name] for name in model.feature_names}))


def test_adapters_equal_a_backbone_with_their_products_added_to_its_kernels():
    model = two_blocks(lora_rank=2, frozen_blocks=1)
    plain = two_blocks()
    for name in ("mlp", "complex", "classifier"):
        plain.get_layer(name).set_weights(model.get_layer(name).get_weights())
    untouched = called(plain)
    assert_allclose(model.predict(ROWS, verbose=0), untouched, atol=1e-6)

    (adapter,) = tiny.fill_adapters(model).get_layer("encoder").adapters
    parts = block_parts(plain.backbone.transformer_layers[1])
    for name in DENSE_PARTS:
        change = tiny.numpy(adapter.down[name]) @ tiny.numpy(adapter.up[name])
        parts[name].kernel.assign_add(change.reshape(parts[name].kernel.shape))
    expected = called(plain)
    assert abs(expected - untouched).max() > 0.01
    assert_allclose(called(model), expected, atol=1e-5)
    # The merged copies were made before the adapters changed.
    assert_allclose(model.predict(ROWS, verbose=0), expected, atol=1e-5)


def test_prediction_never_multiplies_by_the_adapters(monkeypatch):
    model = tiny.fill_adapters(two_blocks(lora_rank=2))
    expected = called(model)
    tensors = BlockAdapter.tensors

    def merged_only(adapter, merged):
        assert merged
        return tensors(adapter, merged)

    monkeypatch.setattr(BlockAdapter, "tensors", merged_only)
    assert_allclose(model.predict(ROWS, verbose=0), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "trained"),
    [
        ({"lora_rank": 4}, {"adapter_0", "adapter_1"}),
        ({"lora_rank": 4, "frozen_blocks": 1, "posce": True}, {"adapter_1"}),
        ({"frozen_blocks": 1}, {"transformer_layer_1"}),
    ],
)
def test_only_the_chosen_parts_train_and_they_learn(settings, trained):
    model = two_blocks(dropout=0.0, learning_rate=0.02, **settings)
    for name in ("mlp", "complex", "classifier"):
        model.get_layer(name).trainable = False
    model.compile()
    before = model.get_weights()
    loss = model.evaluate(ROWS, verbose=0)[0]
    model.fit(ROWS, epochs=12, verbose=0)
    changed = {
        weight.path.removeprefix("encoder/").split("/")[0]
        for weight, old in zip(model.weights, before, strict=True)
        if not np.array_equal(tiny.numpy(weight), old)
    }
    assert changed == trained
    assert model.evaluate(ROWS, verbose=0)[0] < 0.9 * loss


@pytest.mark.parametrize(
    "settings",
    [{"lora_rank": 0}, {"frozen_blocks": 3}, {"frozen_blocks": 2, "lora_rank": 1}],
)
def test_impossible_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        two_blocks(**settings)
