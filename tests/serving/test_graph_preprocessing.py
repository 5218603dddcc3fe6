"""The graph's text handling against Python's."""

import functools
import os

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from keras_cabsa import datasets, preprocessing
from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.text import characters, spans
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor
from keras_cabsa.src.serving.graph.text import GraphText
from tests import tiny

STRINGS, NUMBERS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)


def in_graph(preprocessor):
    text, graph = GraphText.shared(), GraphPreprocessor(preprocessor)
    run = tf.function(
        lambda texts, start, end: graph(text.decode(texts), start, end),
        input_signature=[STRINGS, NUMBERS, NUMBERS],
        autograph=False,
    )

    def check(rows):
        features = run(rows.texts, [e.start for e in rows], [e.end for e in rows])
        for name, expected in preprocessor(rows).items():
            assert_array_equal(features[name], expected, name)

    return check


@functools.cache
def tiny_check(kind, form):
    tokenizer = tiny.tokenizer(kind)
    return in_graph(preprocessing.Preprocessor(tokenizer, input_form=form, max_length=24))


@pytest.mark.parametrize("kind", ["wordpiece", "bpe"])
def test_an_emoji_is_read_as_its_word_on_both_sides(kind):
    plain = tiny.tokenizer(kind)
    config = plain.get_config() | {"emoji_words": {"a": "👎☹"}}
    tokenizer, text = type(plain).from_config(config), "👎 food 👎🏽 ☹️ 😀"
    assert tokenizer(text) == plain("a food a a 😀") != plain(text)
    rows = datasets.AspectDataset([datasets.Example(text, 2, 6)])
    in_graph(preprocessing.Preprocessor(tokenizer))(rows)


def usable(text, start, end):
    try:
        spans.check_span(text, start, end)
    except ValueError:
        return False
    return True


examples = st.builds(
    lambda a, b, c: datasets.Example(a + b + c, len(a), len(a + b)),
    tiny.texts,
    tiny.texts.map(lambda text: text[:30]),
    tiny.texts | st.just("ab" * 120),
).filter(lambda e: usable(e.text, e.start, e.end))


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("words", "sentence"),
        ("wordpiece", "separate"),
        ("bpe", "sentence"),
        ("bpe", "pair"),
        ("unigram", "pair"),
    ],
)
@given(st.lists(examples, min_size=1, max_size=4))
def test_features_agree_on_any_text(kind, form, rows):
    tiny_check(kind, form)(datasets.AspectDataset(rows))


@tf.function(input_signature=[STRINGS, STRINGS], autograph=False)
def locate(texts, aspects):
    text = GraphText.shared()
    texts = text.decode(texts)
    start, end = text.locate(texts, aspects)
    return start, end, text.is_usable(texts, start, end)


@pytest.mark.filterwarnings("ignore:.*more than once")
@given(st.lists(st.tuples(tiny.texts, st.integers(0, 20), st.integers(0, 6)), min_size=1))
def test_aspects_are_located_alike(cuts):
    rows = [(text, text[at : at + size].swapcase()) for text, at, size in cuts]
    found = zip(*locate(*map(list, zip(*rows, strict=True))), strict=True)
    for (text, aspect), (start, end, is_found) in zip(rows, found, strict=True):
        try:
            example = as_dataset([{"text": text, "aspect": aspect}], labelled=False)[0]
        except datasets.DataError:
            assert not is_found
        else:
            assert (start, end, is_found) == (example.start, example.end, True)


@pytest.mark.thorough
@pytest.mark.download
@pytest.mark.skipif("KERAS_CABSA_DATA" not in os.environ, reason="needs the benchmarks")
@pytest.mark.parametrize(
    "name",
    [
        "glove",
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_real_vocabularies_agree_on_all_benchmark_test_sets(name):
    if name == "glove":
        tokenizer = preprocessing.WordTokenizer(datasets.load_vectors().words)
    else:
        with checkpoints.opened(f"hf://{name}") as checkpoint:
            tokenizer = checkpoint.tokenizer()
    check = in_graph(
        preprocessing.Preprocessor(tokenizer, input_form="pair", max_length=48)
    )
    for data in ("restaurant14", "laptop14", "twitter", "mams"):
        rows = datasets.load_split(data, "test")
        check(rows)
        starts, _, is_found = locate(rows.texts, [e.aspect for e in rows])
        # One of MAMS's aspects is parts of two words, which neither side finds.
        places = [spans.find_all(e.text, e.aspect) for e in rows]
        assert is_found.numpy().tolist() == [bool(x) for x in places]
        assert starts[is_found].numpy().tolist() == [x[0] for x in places if x]


@pytest.mark.slow
def test_a_table_from_runs_is_the_rule_for_every_character():
    every = graph_text.every_character()
    table = graph_text.tabulated(lambda x: ord(characters.character_classes.rule(x)))
    assert_array_equal(
        table(tf.constant([*map(ord, every)])),
        [ord(characters.character_classes.rule(x)) for x in every],
    )
