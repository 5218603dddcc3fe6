"""Padding never changes an answer, in our layers and in a user's own graph."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa import layers, preprocessing
from tests import tiny

SHORT = {"text": ["Nice screen."], "aspect": ["screen"]}
BESIDE_LONG = {
    "text": ["Nice screen.", "The food was great, but we waited an hour for the bill."],
    "aspect": ["screen", "food"],
}


def complex_attention(tokens, inputs):
    return keras.ops.concatenate(
        layers.ComplexAttention()(layers.ComplexProjection()(tokens)), axis=-1
    )


def dual_lstm(tokens, inputs):
    return keras.ops.concatenate(
        layers.DualLSTM(4)(layers.ComplexProjection()(tokens)), axis=-1
    )


def aspect_transform(tokens, inputs):
    aspect, shown = layers.GatherSteps()(tokens, inputs["aspect_mask"])
    states = layers.AspectTransform()(
        tokens, aspect, shown, inputs["aspect_mask"], inputs["word_ids"]
    )
    return layers.PooledConvolution(4, 3, pooling="mean")(states)


def additive_attention(tokens, inputs):
    aspect, _ = layers.GatherSteps()(tokens, inputs["aspect_mask"])
    attention = layers.MultiHeadAdditiveAttention(4, num_heads=2)
    return layers.MaskedPooling()(attention(tokens, aspect))


def attention_over_attention(tokens, inputs):
    aspect, _ = layers.GatherSteps()(tokens, inputs["aspect_mask"])
    return layers.AttentionOverAttention()(tokens, aspect)


def dot_attention(tokens, inputs):
    states = layers.BidirectionalLSTM(3)(tokens)
    return layers.DotAttention()(states, layers.MaskedPooling("last")(states))


def keras_pooling(tokens, inputs):
    return keras.layers.GlobalAveragePooling1D()(tokens)


def unmasked_mean(tokens, inputs):
    return keras.ops.mean(tokens, axis=1)


def own_model(pool, *, stock=False, **dense):
    parts = tiny.backbone("roberta")
    inputs = preprocessing.FeatureInputs()
    if stock:
        tokens = parts["backbone"](inputs.select(["token_ids", "padding_mask"]))
    else:
        encoder = layers.BackboneEncoder(parts["backbone"])
        tokens = encoder(inputs.select(encoder.feature_names))
    outputs = keras.layers.Dense(3, "softmax", **dense)(pool(tokens, inputs))
    return cabsa.models.AspectClassifier(
        inputs,
        outputs,
        preprocessor=preprocessing.Preprocessor(parts["tokenizer"]),
        labels=tiny.ROWS.labels,
    )


@pytest.mark.filterwarnings("error:.*mask attached")
@pytest.mark.parametrize(
    "pool",
    [
        complex_attention,
        dual_lstm,
        aspect_transform,
        additive_attention,
        attention_over_attention,
        dot_attention,
        keras_pooling,
    ],
)
def test_layers_on_an_encoder_need_no_mask_argument(pool):
    model = own_model(pool)
    alone = tiny.numpy(model(model.preprocessor(SHORT)))
    padded = model.preprocessor(BESIDE_LONG)
    assert_allclose(tiny.numpy(model(padded))[:1], alone, atol=1e-5)
    plain = keras.Model(model.input, model.output)
    features = {name: padded[name] for name in model.feature_names}
    assert_allclose(tiny.numpy(plain(features))[:1], alone, atol=1e-5)


@pytest.mark.parametrize(
    ("pool", "options"),
    [
        (complex_attention, {"stock": True}),
        (unmasked_mean, {}),
        (unmasked_mean, {"kernel_initializer": "zeros"}),
    ],
)
def test_a_graph_that_depends_on_padding_is_refused_with_the_remedy(pool, options):
    with pytest.raises(ValueError, match=r'mask=inputs\["padding_mask"\]'):
        own_model(pool, **options)


def test_the_remedy_works_on_a_stock_backbone():
    def masked(tokens, inputs):
        z = layers.ComplexProjection()(tokens)
        z = layers.ComplexAttention()(z, mask=inputs["padding_mask"])
        return keras.ops.concatenate(z, axis=-1)

    model = own_model(masked, stock=True)
    both = tiny.numpy(model(model.preprocessor(BESIDE_LONG)))
    assert_allclose(both[:1], model.predict(SHORT, verbose=0), atol=1e-5)


def test_a_stored_graph_that_depends_on_padding_opens_but_is_not_exported(tmp_path):
    path = tiny.FIXTURES / "padding-dependent.keras"
    with pytest.warns(UserWarning, match="changes with padding"):
        model = cabsa.models.load(path)
    assert np.isclose(model.predict(SHORT, verbose=0).sum(), 1)
    with pytest.raises(ValueError, match="changes with padding"):
        model.export(tmp_path / "export")
    with pytest.raises(ValueError, match="changes with padding"):
        cabsa.serving.publish(model, tmp_path / "served")


@pytest.mark.parametrize("activation", [None, "softmax"])
def test_logits_that_happen_to_add_up_to_one_are_known_for_logits(activation):
    inputs = preprocessing.FeatureInputs()
    words = keras.layers.Embedding(9999, 4, mask_zero=True)(inputs["token_ids"])
    half = keras.initializers.Constant(0.5)
    dense = keras.layers.Dense(
        2, activation, kernel_initializer="zeros", bias_initializer=half
    )
    model = cabsa.models.AspectClassifier(
        inputs,
        dense(layers.MaskedPooling()(words)),
        preprocessor=preprocessing.Preprocessor(tiny.tokenizer("words")),
        labels=["bad", "good"],
    )
    dense.bias.assign([0.0, np.log(3)])
    assert_allclose(model.predict(SHORT, verbose=0), [[0.25, 0.75]], atol=1e-6)
