"""Tiny data, tokenizers and models that need no download."""

import functools
import inspect
import io
import json
from pathlib import Path

import keras
import numpy as np
import sentencepiece
import soundfile
import tokenizers
from hypothesis import strategies as st

import keras_cabsa as cabsa
from keras_cabsa import preprocessing
from keras_cabsa.src.models.creation import architectures, default_backbone

FIXTURES = Path(__file__).parent / "fixtures"
TRAIN, TEST = cabsa.datasets.load("sample")
ROWS = TRAIN[:48]
PAIR = {"text": ["Great food, slow service."] * 2, "aspect": ["food", "service"]}

_AWKWARD = ["n't", "'s", "’re", "[SEP]", "</s>", "İ", "ß", "ς", "e\u0301", "\u200d", "\0"]
_COMMON = [
    " ",
    " ",
    "  ",
    "\n",
    "\xa0",
    "The",
    "food",
    "rice",
    "price",
    "面条",
    "😍",
    "|",
]
texts = st.lists(
    st.sampled_from(_AWKWARD + _COMMON)
    | st.text(st.characters(codec="utf-8"), max_size=4),
    max_size=40,
).map("".join)


def numpy(tensors):
    return keras.tree.map_structure(keras.ops.convert_to_numpy, tensors)


@functools.cache
def vectors():
    words = sorted(preprocessing.WordTokenizer([]).distinct_words(TRAIN.texts))
    matrix = np.random.default_rng(0).normal(size=(len(words), 8)).astype("float32")
    return cabsa.datasets.WordVectors(words, matrix)


@functools.cache
def sentence_piece_model(kind="unigram"):
    texts = [*TRAIN.texts, *["面条很好吃。ラーメン 😍 café"] * 9]
    specials = {}
    if kind != "unigram":  # Numbered as in ALBERT's file.
        specials = {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1}
        specials["control_symbols"] = ["[CLS]", "[SEP]", "[MASK]"]
    if kind == "deberta":  # Its file has no mask.
        specials = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
        specials |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]"}
        specials |= {"eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=300,
        num_threads=1,
        minloglevel=2,
        **specials,
    )
    return model.getvalue()


@functools.cache
def tokenizer(kind):
    if kind == "words":
        return preprocessing.WordTokenizer(vectors().words)
    if kind == "wordpiece":
        letters = "abcdefghijklmnopqrstuvwxyz面,.'"
        pieces = [*letters, *(f"##{x}" for x in [*letters, "ing", "ed", "ice"])]
        words = [word for word in vectors().words[::3] if word not in pieces]
        return preprocessing.WordPieceTokenizer(
            ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *pieces, *words]
        )
    if kind == "unigram":
        return preprocessing.SentencePieceTokenizer.from_proto(sentence_piece_model())
    if kind in ("albert", "deberta"):
        from keras_hub import models

        theirs = models.AlbertTokenizer if kind == "albert" else models.DebertaV3Tokenizer
        return preprocessing.Preprocessor(theirs(sentence_piece_model(kind))).tokenizer
    learner = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    learner.train_from_iterator(TRAIN.texts, 500, 2, False, specials)
    model = json.loads(learner.to_str())["model"]
    vocabulary = sorted(model["vocab"], key=model["vocab"].get)
    return preprocessing.BytePairTokenizer(vocabulary, map(" ".join, model["merges"]))


TOKENIZER_KINDS = {
    "roberta": "bpe",
    "xlm-roberta": "unigram",
    "albert": "albert",
    "deberta-v2": "deberta",
}


def backbone(family, blocks=1, width=8, **options):
    import keras_hub

    kind = getattr(keras_hub.models, cabsa.backbones.FAMILIES[family].backbone_class)
    words = tokenizer(TOKENIZER_KINDS.get(family, "wordpiece"))
    sizes = {
        "num_layers": blocks,
        "num_heads": 2,
        "head_size": width // 2,
        "hidden_dim": width,
        "embedding_dim": width - 2,
        "intermediate_dim": 2 * width,
        "max_sequence_length": 128,
        "bucket_size": 8,
    }
    known = inspect.signature(kind.__init__).parameters
    sizes = {name: size for name, size in sizes.items() if name in known}
    network = kind(len(words.vocabulary), **sizes | options)
    for weight in network.weights:  # The usual 0.02 would hide any fault in noise.
        if len(weight.shape) > 1:
            weight.assign(weight * 120 / width)
    return {"backbone": network, "tokenizer": words}


def model(name, rows=ROWS, **settings):
    if default_backbone(name):
        parts = backbone("roberta" if "roberta" in name else "bert")
    else:
        parts = {"vectors": vectors()}
    known = architectures()[name].known_settings()
    small = {"hidden_dim": 6, "filters": 4, "max_seconds": 0.2}
    small = {key: value for key, value in small.items() if key in known}
    return cabsa.models.create(name, rows, **small | parts | settings)


def tone(frequency, seconds=0.1, rate=16_000):
    """Returns a sound whose pitch and loudness change."""
    time = np.arange(round(seconds * rate)) / rate
    return np.sin(2 * np.pi * frequency * time * (1 + 3 * time)) * np.sin(30 * time) / 2


def with_sounds(rows, folder):
    """Gives each sentence a sound of its own pitch and length."""
    paths = {text: folder / f"{at}.wav" for at, text in enumerate(rows.sentences)}
    for at, path in enumerate(paths.values()):
        soundfile.write(path, tone(200 + 90 * at, 0.08 + at % 4 * 0.03), 16_000)
    return cabsa.datasets.read(
        rows.to_frame().assign(audio=[paths[t] for t in rows.texts])
    )


def fill_posce(network):
    """Gives PosCE a strong effect, without training."""
    rng = np.random.default_rng(0)
    for layer in network.posce_layers():
        layer.table.assign(rng.normal(size=layer.table.shape))
        layer.vector.assign(rng.normal(size=layer.vector.shape) / layer.gain)
    return network


def fill_adapters(network):
    rng = np.random.default_rng(0)
    for weight in network.weights:
        if weight.name.endswith("_up"):
            weight.assign(rng.normal(size=weight.shape) / 4)
    return network


def find_at_random(network):
    """Makes an untrained finder see many aspects and opinions."""
    rng = np.random.default_rng(0)
    for weight in network.span_finder.trainable_weights:
        weight.assign(rng.normal(size=weight.shape) * (0.1 if weight.ndim > 1 else 0.5))
    if hasattr(network.span_finder, "thresholds"):
        network.span_finder.thresholds.assign([0.02, 0.02])
        # Spans of a word or two, and opinions that tie to an aspect only if it is near.
        reach = network.span_finder.distances.shape[1] // 2
        far = abs(np.arange(-reach, reach + 1))
        network.span_finder.distances.assign(np.where(far < [[2], [2], [3]], 0.5, -5.0))
    return network


def own_model(rows=ROWS):
    """A user's graph, which relies on Keras's implicit masks."""
    layers, inputs = cabsa.layers, preprocessing.FeatureInputs()
    words = tokenizer("words")
    z = layers.ComplexEmbedding(len(words.vocabulary), 6)(inputs["token_ids"])
    z = layers.PosCEEmbedding(32)(z, inputs["aspect_mask"], inputs["word_ids"])
    z = layers.ComplexAttention()(layers.DualLSTM(4, return_sequences=True)(z))
    z = layers.ComplexDense(4, activation="tanh")(z)
    outputs = keras.layers.Dense(3, "softmax")(keras.layers.Concatenate()(list(z)))
    return cabsa.models.AspectClassifier(
        inputs,
        outputs,
        preprocessor=preprocessing.Preprocessor(words),
        labels=rows.labels,
    )


def embedded_shapes(monkeypatch):
    """Returns a list that gets the shape of each batch that a backbone traces or runs."""
    kind, shapes = keras.layers.ReversibleEmbedding, []
    embed = kind.call

    def spy(self, inputs, reverse=False):
        shapes.append(tuple(inputs.shape))
        return embed(self, inputs, reverse)

    monkeypatch.setattr(kind, "call", spy)
    return shapes


def always_says(*shares):
    """Returns a function from rows to a model that gives these probabilities."""

    def build(rows):
        built = model("lstm", rows)
        last = built.get_layer("classifier")
        last.kernel.assign(0 * last.kernel)
        last.bias.assign(np.log(shares))
        return built

    return build
