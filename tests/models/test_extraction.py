import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_cabsa as cabsa
from keras_cabsa import preprocessing
from keras_cabsa.datasets import AspectDataset, Example
from keras_cabsa.src.data.preprocessing.passages import INSIDE, encode_passages
from keras_cabsa.src.data.text.sentences import sentence_edges
from keras_cabsa.src.layers.heads.aspect_tagger import best_tags
from keras_cabsa.src.utils.backends import to_device
from tests import tiny

XML = """<sentences>
<sentence><text>good food , slow service</text><aspectTerms>
  <aspectTerm term="food" polarity="positive" from="5" to="9"/>
  <aspectTerm term="service" polarity="negative" from="17" to="24"/>
</aspectTerms></sentence>
<sentence><text>the wine list was slow , good food</text><aspectTerms>
  <aspectTerm term="wine list" polarity="conflict" from="4" to="13"/>
  <aspectTerm term="food" polarity="positive" from="30" to="34"/>
</aspectTerms></sentence>
<sentence><text>we went back</text></sentence>
</sentences>"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    path = tmp_path_factory.mktemp("xml") / "rows.xml"
    path.write_text(XML)
    with pytest.warns(UserWarning, match="left out"):
        return cabsa.datasets.read(path)


@pytest.fixture(scope="module")
def model(rows):
    model = tiny.model(
        "lcf-atepc", rows, learning_rate=0.01, train_embeddings=True, dropout=0.0
    )
    model.fit(rows[[0, 1, 2] * 10] + rows, batch_size=4, epochs=25, verbose=0)
    return model


def test_it_learns_spans_also_from_rows_without_a_label(model, rows):
    texts = ["the wine list was slow , good food", "we went back", "", " \n"]
    found = model.analyze(texts)
    assert [[record["aspect"] for record in each] for each in found] == [
        ["wine list", "food"],
        [],
        [],
        [],
    ]
    named = model.classify({"text": texts[:1], "aspect": ["food"]})[0]
    assert found[0][1]["probabilities"] == pytest.approx(named["probabilities"], abs=1e-5)
    scores = model.evaluate(rows, return_dict=True, verbose=0)
    assert (scores["extraction_f1"], scores["joint_f1"]) == (1, 1)
    assert model.analyze([]) == []


def test_a_long_text_is_read_to_its_end(model):
    text = "good food , slow service\n" * 60
    (found,) = model.analyze([text])
    assert [text[record["start"] : record["end"]] for record in found] == [
        "food",
        "service",
    ] * 60


def test_scores_count_exact_spans_and_spare_conflicts(model, rows, monkeypatch):
    def found(*records):
        return [
            dict(zip(("start", "end", "label"), record, strict=True))
            for record in records
        ]

    answers = [
        found((5, 9, "positive"), (17, 24, "positive")),  # One label is wrong.
        found((4, 13, "negative")),  # The conflict, and "food" is missed.
        found((0, 2, "negative")),  # Not an aspect.
    ]
    monkeypatch.setattr(type(model), "analyze", lambda self, texts: answers)
    expected = {"extraction_f1": 2 * 3 / (4 + 4), "joint_f1": 2 * 1 / (3 + 3)}
    assert model.extraction_scores(rows) == pytest.approx(expected)


def test_other_models_say_which_one_finds_aspects():
    model = tiny.model("lstm")
    for ask in (model.analyze, model.classify):
        with pytest.raises(ValueError, match="reviews-base"):
            ask(["Great food"])


def test_a_split_keeps_unlabelled_spans_with_their_sentence():
    labelled = [Example(f"text {at}", 0, 4, "good") for at in range(10)]
    unlabelled = [Example(f"text {at}", 5, 6) for at in range(10)]
    unlabelled += [Example(f"bare {at}", 0, 0) for at in range(20)]
    rest, held = AspectDataset(labelled, unlabelled=unlabelled).split(0.2)
    assert held.examples == AspectDataset(labelled).split(0.2)[1].examples
    assert (len(rest.unlabelled), len(held.unlabelled)) == (24, 6)
    assert {record.text for record in held.unlabelled if record.aspect} == set(held.texts)


@settings(max_examples=40)
@given(st.lists(tiny.texts, max_size=3), st.sampled_from(["wordpiece", "bpe"]))
def test_passages_hold_each_piece_once_with_its_word_and_no_aspect_shown(texts, kind):
    preprocessor = preprocessing.Preprocessor(
        tiny.tokenizer(kind), input_form="pair", max_length=12
    )
    passages = encode_passages(preprocessor, texts)
    tokens, owned = passages.encoded.tokens, passages.spans[:, 0] >= 0
    expected = [
        [piece, first + word.start, first + word.end]
        for text in texts
        for first, last in itertools.pairwise(sentence_edges(text))
        for word in preprocessor.tokenizer.words(text[first:last])
        for piece in word.pieces
    ]
    assert np.c_[tokens["token_ids"], passages.spans][owned].tolist() == expected
    assert not (tokens["aspect_mask"] | tokens["segment_ids"]).any()
    assert np.all(passages.encoded.lengths <= 12)


@pytest.mark.parametrize("seed", range(12))
def test_decoding_equals_brute_force(seed):
    scores = np.random.default_rng(seed).normal(size=(1 + seed % 6, 3))
    valid = [
        path
        for path in itertools.product(range(3), repeat=len(scores))
        if (0, INSIDE) not in itertools.pairwise((0, *path))
    ]
    best = max(valid, key=lambda path: sum(map(np.take, scores, path)))
    # Each word has a second piece, whose scores must not count.
    logits = np.stack([scores, 9 * scores[::-1]], 1).reshape(1, -1, 3).astype("float32")
    begins_word = np.array([[True, False] * len(scores)])
    assert tuple(tiny.numpy(best_tags(*to_device((logits, begins_word))))[0, ::2]) == best


def test_passages_in_a_batch_do_not_count_in_a_users_metrics(rows):
    model = tiny.model("lcf-atepc", rows, learning_rate=1e-9)
    model.get_layer("classifier").bias.assign([0, 99])
    model.compile(metrics=["accuracy", "sparse_categorical_accuracy"])
    history = model.fit(rows, verbose=0, shuffle=False).history
    assert history["accuracy"] == history["sparse_categorical_accuracy"]
    assert history["accuracy"] == pytest.approx([2 / 3])
