import itertools
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_cabsa as cabsa
from keras_cabsa.src.data.text import sentences, spacing
from tests import tiny


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Lee paid 9.50, e.g. in cash. ", 'He said "no!" ', "why?!"],
        ["Good... but slow.", "Then it broke\r\n\n", "5 lbs. of it, etc. ", "Fine"],
        ["Would I go again? No. ", "Worth it? Not really\n", "Wow! ", "Clean? Yes"],
        ["Why is it so slow? ", "Nobody at the desk could tell me. ", "Why? ", "Why?"],
        ["面条很好吃。", "服务太慢！"],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(parts):
    ends = itertools.accumulate(map(len, parts))
    assert sentences.sentence_edges("".join(parts)) == (0, *ends)


@pytest.mark.parametrize(
    ("tokenised", "typed"),
    [
        ("I do n't like it -LRB- at all -RRB- , ok ?", "I don't like it (at all), ok?"),
        (
            "didn 't fit my mega -changer . . .it was $ 5",
            "didn't fit my mega-changer...it was $5",
        ),
        ("a \"crude \" side - 3 / 4 , `` so ''", 'a "crude" side - 3/4, "so"'),
        ("Jo ' s '' so '' , `` no '' , '' oh ''", 'Jo\'s "so", "no", "oh"'),
        ("the 15 '' or the 17 '' one", 'the 15" or the 17" one'),
    ],
)
def test_spacing_is_restored(tokenised, typed):
    assert spacing.restored(tokenised)[0] == typed
    assert spacing.restored(typed)[0] == typed


@given(st.integers(0, 999))
def test_varied_typing_keeps_each_span_on_its_words(seed):
    rows = tiny.ROWS.with_restored_spacing()
    varied = cabsa.training.vary_typing(rows, seed=seed)
    assert varied.texts != rows.texts
    assert [(x.aspect.lower(), x.label) for x in varied] == [
        (x.aspect.lower(), x.label) for x in tiny.ROWS
    ]


@pytest.mark.skipif("KERAS_CABSA_DATA" not in os.environ, reason="needs the benchmarks")
def test_dmaste_has_its_published_counts_and_its_spans_survive_respacing():
    rows = cabsa.datasets.load_split("dmaste", "train")
    examples = (*rows, *rows.unlabelled)
    spans = [x.text[a:b] for x in examples for a, b, _ in x.opinions]
    assert (len(spans), len({x.text for x in examples})) == (14_606, 3_831)
    assert all(span and span == span.strip() for span in spans + [x.aspect for x in rows])
    assert sum(" ." in x.text or "n 't " in x.text for x in examples) == 0
