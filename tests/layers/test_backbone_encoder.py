import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_cabsa import backbones, layers, preprocessing
from tests import tiny


def encode(parts, input_form, **options):
    preprocessor = preprocessing.Preprocessor(parts["tokenizer"], input_form=input_form)
    features = preprocessor(tiny.ROWS[:6])
    encoder = layers.BackboneEncoder(parts["backbone"], **options)
    return features, tiny.numpy(encoder({n: features[n] for n in encoder.feature_names}))


def reference(backbone, features):
    outputs = backbone({name: features[name] for name in backbone.input})
    return tiny.numpy(
        outputs["sequence_output"] if isinstance(outputs, dict) else outputs
    )


@pytest.mark.parametrize("family", backbones.FAMILIES)
def test_with_an_empty_table_it_equals_the_backbone(family):
    parts = tiny.backbone(family, 2)
    features, outputs = encode(parts, "pair", posce=layers.PosCEEmbedding())
    rows, steps = np.nonzero(features["padding_mask"])
    if family == "fnet":  # It was trained on full rows, padded with the id 3.
        width = features["token_ids"].shape[1]
        features = {k: np.pad(x, ((0, 0), (0, 128 - width))) for k, x in features.items()}
        features["token_ids"][features["padding_mask"] == 0] = 3
    expected = reference(parts["backbone"], features)
    assert_allclose(outputs[rows, steps], expected[rows, steps], atol=5e-5)


def test_alberts_groups_run_in_its_own_order():
    parts = tiny.backbone("albert", 4, num_groups=2, num_inner_repetitions=2)
    features, outputs = encode(parts, "pair")
    real = features["padding_mask"] == 1
    expected = reference(parts["backbone"], features)
    assert_allclose(outputs[real], expected[real], atol=5e-5)


@pytest.mark.parametrize("setting", [{"lora_rank": 2}, {"training_dtype": "bfloat16"}])
def test_a_backbone_on_its_own_layers_names_what_it_lacks(setting):
    with pytest.raises(ValueError, match=f"DeBERTa-v3.*`{next(iter(setting))}`"):
        layers.BackboneEncoder(tiny.backbone("deberta-v2")["backbone"], **setting)


def test_own_layers_have_dropout_in_training_only():
    parts = tiny.backbone("deberta-v2", dropout=0.5)
    features, outputs = encode(parts, "sentence")
    encoder = layers.BackboneEncoder(parts["backbone"])
    assert_allclose(tiny.numpy(encoder(features, training=False)), outputs)
    assert abs(tiny.numpy(encoder(features, training=True)) - outputs).max() > 0.1


def test_a_backbone_with_keras_hubs_lora_equals_its_own_layers():
    parts = tiny.backbone("roberta")
    _, plain = encode(parts, "sentence")
    parts["backbone"].enable_lora(2)
    for weight in parts["backbone"].trainable_weights:
        weight.assign(keras.random.normal(weight.shape))
    features, outputs = encode(parts, "sentence")
    real = features["padding_mask"] == 1
    assert_allclose(
        outputs[real], reference(parts["backbone"], features)[real], atol=1e-5
    )
    assert abs(outputs - plain).max() > 0.01


@pytest.mark.filterwarnings("ignore:.*does not have a `quantize`")
def test_a_quantized_backbone_is_near_its_own_layers_or_is_refused():
    parts = tiny.backbone("roberta")
    _, exact = encode(parts, "sentence")
    parts["backbone"].quantize("int8")
    features, outputs = encode(parts, "sentence")
    real = features["padding_mask"] == 1
    assert 0 < abs(outputs - exact).mean() < 0.05
    assert abs(outputs - reference(parts["backbone"], features))[real].mean() < 0.05
    other = tiny.backbone("roberta")["backbone"]
    other.quantize("int4")
    with pytest.raises(ValueError, match='Only "int8"'):
        layers.BackboneEncoder(other)


@pytest.mark.parametrize("family", ["bert", "deberta-v2"])
def test_separate_segments_equal_two_runs(family):
    parts = tiny.backbone(family)
    features, outputs = encode(parts, "separate", separate_segments=True)
    for segment in (0, 1):
        kept = (features["padding_mask"][0] == 1) & (
            features["segment_ids"][0] == segment
        )
        alone = {name: x[:1, kept] for name, x in features.items()}
        alone["segment_ids"] = np.zeros_like(alone["segment_ids"])
        assert_allclose(outputs[:1, kept], reference(parts["backbone"], alone), atol=1e-5)


@pytest.mark.download
def test_a_pretrained_backbone_gives_the_output_of_transformers():
    pytest.importorskip("torch")
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    backbone, tokenizer = backbones.load(f"hf://{name}")
    parts = {"backbone": backbone, "tokenizer": tokenizer}
    features, outputs = encode(parts, "pair", posce=layers.PosCEEmbedding())
    rows = tiny.ROWS[:6]
    batch = transformers.AutoTokenizer.from_pretrained(name)(
        rows.texts, [row.aspect for row in rows], padding=True, return_tensors="pt"
    )
    expected = transformers.AutoModel.from_pretrained(name)(**batch)[0].detach().numpy()
    real = features["padding_mask"] == 1
    assert (features["token_ids"] == batch["input_ids"].numpy()).all()
    assert_allclose(outputs[real], expected[real], atol=1e-4)
