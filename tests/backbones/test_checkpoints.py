"""Checkpoints as `transformers` writes them, against `transformers` itself."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.src.backbones import checkpoints, sources
from tests import tiny

torch = pytest.importorskip("torch")
tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")

TEXTS = ["The Café's food was GREAT, but ``slow''.", "Naïve 面条 (and rice)!"]
READABLE = [name for name, family in cabsa.backbones.FAMILIES.items() if family.block]
FAMILY_CONFIGS = {
    "albert": {"embedding_size": 6},
    "electra": {"embedding_size": 6},
    # As microsoft/deberta-v3-base, but with so few buckets that far tokens share one.
    "deberta-v2": {
        "relative_attention": True,
        "position_buckets": 8,
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
        "pos_att_type": "p2c|c2p",
        "position_biased_input": False,
    },
}


def write_tokenizer(family, folder):
    """Writes the files that came before `tokenizer.json`."""
    words = tiny.tokenizer(tiny.TOKENIZER_KINDS.get(family, "wordpiece"))
    if family == "xlm-roberta":
        (folder / "sentencepiece.bpe.model").write_bytes(tiny.sentence_piece_model())
    elif family == "deberta-v2":
        (folder / "spm.model").write_bytes(tiny.sentence_piece_model("deberta"))
    elif family == "albert":
        (folder / "spiece.model").write_bytes(tiny.sentence_piece_model("albert"))
    elif family == "roberta":
        ids = words.ids | {"<mask>": len(words.ids)}
        (folder / "vocab.json").write_text(json.dumps(ids))
        merges = ["#version: 0.2", *words.merges]
        (folder / "merges.txt").write_text("\n".join(merges) + "\n", "utf-8")
    else:
        tokens = [*words.vocabulary, "[MASK]", "##é", "G"]
        (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", "utf-8")


def write(
    folder, family, head="", *, one_file=False, tokenizer=None, saving=(), **config
):
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes["hidden_dim" if family == "distilbert" else "intermediate_size"] = 12
    sizes |= FAMILY_CONFIGS.get(family, {})
    config = transformers.AutoConfig.for_model(family, vocab_size=600, **sizes | config)
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModel{head}").from_config(config)
    for weight in model.parameters():  # Biases and the token-type row are not zero.
        weight.data += 0.3 * torch.randn_like(weight)
    model.save_pretrained(folder, **dict(saving))
    write_tokenizer(family, folder)
    if tokenizer:
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    if one_file:
        loaded = transformers.AutoTokenizer.from_pretrained(folder)
        for name in ("vocab.*", "merges.txt", "*.model"):
            for path in folder.glob(name):
                path.unlink()
        loaded.save_pretrained(folder)


def check_against_transformers(folder):
    backbone, tokenizer = cabsa.backbones.load(folder)
    reader = cabsa.preprocessing.Preprocessor(tokenizer, input_form="pair")
    features = reader({"text": TEXTS, "aspect": ["The", "Naïve"]})
    batch = transformers.AutoTokenizer.from_pretrained(folder)(
        TEXTS, ["The", "Naïve"], padding=True, return_tensors="pt"
    )
    real = features["padding_mask"] == 1
    if type(backbone).__name__ == "AlbertBackbone":  # Its tokenizer leaves them out.
        batch["token_type_ids"] = torch.tensor(features["segment_ids"]).long()
    assert features["token_ids"][real].tolist() == batch["input_ids"][real].tolist()
    oracle = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    expected = oracle(**batch)[0].detach().numpy()
    encoder = cabsa.layers.BackboneEncoder(backbone)
    # What the checkpoint said must survive being stored.
    copy = type(encoder).from_config(encoder.get_config())
    copy.backbone.set_weights(backbone.get_weights())
    assert_allclose(tiny.numpy(copy(features))[real], expected[real], atol=2e-5)


@pytest.mark.parametrize(
    ("family", "head", "options"),
    [
        ("bert", "", {"one_file": True}),
        ("bert", "ForMaskedLM", {}),
        ("bert", "", {"tokenizer": {"strip_accents": False}}),
        ("bert", "", {"tokenizer": {"do_lower_case": False}, "one_file": True}),
        ("bert", "", {"hidden_act": "relu", "layer_norm_eps": 0.1}),
        ("bert", "ForSequenceClassification", {"saving": {"max_shard_size": "9KB"}}),
        ("roberta", "", {"one_file": True, "hidden_act": "gelu_new"}),
        ("roberta", "ForMaskedLM", {"tokenizer": {"add_prefix_space": True}}),
        ("roberta", "", {"dtype": "bfloat16"}),
        ("distilbert", "", {"one_file": True}),
        ("distilbert", "ForMaskedLM", {"sinusoidal_pos_embds": True}),
        ("xlm-roberta", "", {"one_file": True}),
        ("xlm-roberta", "ForMaskedLM", {}),
        ("deberta-v2", "", {}),
        ("deberta-v2", "ForSequenceClassification", {"one_file": True}),
        ("deberta-v2", "", {"tokenizer": {"do_lower_case": True}, "hidden_act": "relu"}),
        ("electra", "ForPreTraining", {}),
        ("electra", "", {"embedding_size": 8, "one_file": True}),
        ("albert", "ForMaskedLM", {}),
        (
            "albert",
            "",
            {"num_hidden_layers": 4, "num_hidden_groups": 2, "one_file": True},
        ),
    ],
)
def test_it_gives_the_ids_and_outputs_of_transformers(family, head, options, tmp_path):
    write(tmp_path, family, head, **options)
    check_against_transformers(tmp_path)


def test_a_tokenizer_that_composes_accents_gives_the_ids_of_its_file(tmp_path):
    write(tmp_path, "deberta-v2", one_file=True)
    path = str(tmp_path / "tokenizer.json")
    content = json.loads(Path(path).read_text("utf-8"))
    content["normalizer"] = {"type": "NFC"}
    for at, letter in enumerate("ōệ한", start=20):
        content["model"]["vocab"][at][0] = letter
    Path(path).write_text(json.dumps(content), "utf-8")
    text = "the so\u0304 vie\u0323\u0302t \u1eb9\u0302 \u1112\u1161\u11ab"
    expected = tokenizers.Tokenizer.from_file(path).encode(text, add_special_tokens=False)
    _, tokenizer = cabsa.backbones.load(tmp_path)
    ids = [piece for word in tokenizer.words(text) for piece in word.pieces]
    assert ids == expected.ids
    assert {20, 21, 22} <= set(ids)


@pytest.mark.parametrize("family", READABLE)
def test_a_checkpoint_written_back_is_the_same_model(family, tmp_path):
    write(tmp_path / "read", family, "ForMaskedLM")
    with checkpoints.opened(tmp_path / "read") as checkpoint:
        head = checkpoint.masked_word_head()
        checkpoint.write_like(checkpoint.backbone(), head, tmp_path / "written")
    before, after = (
        transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / name)(
            torch.tensor([[5, 6, 7]])
        ).logits.detach()
        for name in ("read", "written")
    )
    assert_allclose(after, before, atol=1e-5)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("config.json", {"hidden_act": "mish"}, "hidden_act is 'mish'"),
        ("config.json", {"is_decoder": True}, "is_decoder"),
        ("config.json", {"model_type": "modernbert"}, "modernbert model.*DeBERTa-v3"),
        ("config.json", {"model_type": "deberta-v2"}, "relative_attention is False"),
        ("config.json", {"class_name": "GemmaBackbone"}, "GemmaBackbone model"),
        ("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}, "Japan"),
        ("tokenizer_config.json", {"tokenize_chinese_chars": False}, "chinese_chars"),
        ("tokenizer.json", {"added_tokens": [{"content": "wifi"}]}, "added.*wifi"),
        ("tokenizer.json", {"normalizer": {"type": "NFKC"}}, "NFKC"),
    ],
)
def test_a_refusal_gives_the_true_cause_and_fetches_no_weights(
    file, change, cause, tmp_path, monkeypatch
):
    write(tmp_path, "bert", one_file=True)
    content = json.loads((tmp_path / file).read_bytes())
    (tmp_path / file).write_text(json.dumps(content | change))
    asked, find = [], sources.Source.file
    monkeypatch.setattr(
        sources.Source, "file", lambda self, name: asked.append(name) or find(self, name)
    )
    with pytest.raises(ValueError, match=cause):
        cabsa.backbones.load(tmp_path)
    assert "config.json" in asked
    assert not [name for name in asked if "safetensors" in name]


@pytest.mark.parametrize(
    "change", [{"conv_kernel_size": 3}, {"pos_att_type": "c2p"}, {"position_buckets": -1}]
)
def test_a_deberta_that_is_not_version_3_is_refused(change, tmp_path):
    write(tmp_path, "deberta-v2", **change)
    with pytest.raises(ValueError, match=next(iter(change))):
        cabsa.backbones.load(tmp_path)


def test_missing_or_wrong_weights_are_named(tmp_path):
    write(tmp_path, "bert")
    path = tmp_path / "model.safetensors"
    tensors = safetensors.numpy.load_file(path)
    tensors["encoder.layer.1.output.dense.bias"] = np.zeros(3, "float32")
    safetensors.numpy.save_file(tensors, path)
    with pytest.raises(ValueError, match=r"layer\.1\.output\.dense\.bias has the wrong"):
        cabsa.backbones.load(tmp_path)
    del tensors["encoder.layer.1.output.dense.bias"]
    safetensors.numpy.save_file(tensors, path)
    with pytest.raises(ValueError, match=r"lacks the weight encoder\.layer\.1"):
        cabsa.backbones.load(tmp_path)
    path.rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"pytorch_model\.bin.*save_pretrained"):
        cabsa.backbones.load(tmp_path)


@pytest.mark.download
@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "distilbert/distilbert-base-uncased",
    ],
)
def test_published_checkpoints_give_the_outputs_of_transformers(name):
    source = sources.Source(f"hf://{name}")
    for file in ("tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        source.file(file)
    check_against_transformers(source.file("config.json").parent)
