import keras_cabsa as cabsa
from keras_cabsa import training
from keras_cabsa.src.data.datasets.dataset import Opinion
from keras_cabsa.src.data.datasets.marks import (
    Marks,
    marks_by_sentence,
    marks_by_text,
    rows_of,
)
from tests import tiny

MARKS = {
    "The wine isn't bad. We waited.": Marks(
        {(4, 8): "positive"},
        [(Opinion(9, 18, "positive"), (4, 8)), (Opinion(23, 29, "negative"), None)],
    ),
    "Awful music!": Marks({(6, 11): "negative"}, [(Opinion(0, 5, "negative"), (6, 11))]),
    "We sat down.": Marks({}, []),
}


def words(texts):
    """Returns each opinion with its aspect and label, however they are typed."""

    def plain(text, span):
        return span and "".join(filter(str.isalpha, text[span[0] : span[1]].lower()))

    return {
        (plain(text, opinion), plain(text, aspect), opinion.label)
        for text, marks in texts.items()
        for opinion, aspect in marks.opinions
    }


def test_marks_survive_rows_and_sentences():
    rows = rows_of(MARKS)
    assert marks_by_text(rows) == MARKS
    sentences = marks_by_sentence(rows)
    assert (len(sentences), words(sentences)) == (4, words(MARKS))


def test_retyping_keeps_each_mark_on_its_words():
    texts = set()
    for seed in range(100):
        varied = marks_by_text(training.vary_typing(rows_of(MARKS), seed=seed))
        assert words(varied) == words(MARKS)
        texts |= varied.keys()
    assert {"awful music!", "The wine isnt bad. We waited.", "We sat down"} <= texts


def test_joined_sentences_mix_labels_and_keep_them_true():
    joined = marks_by_text(training.join_opposites(rows_of(MARKS), 30))
    assert len(joined) > 10
    assert words(joined) == words(MARKS)
    assert all(marks.labels == {"positive", "negative"} for marks in joined.values())
    known = {(row.aspect.lower(), row.label) for row in tiny.TRAIN}
    rows = training.join_opposites(tiny.TRAIN, 50)
    assert {(row.aspect.lower(), row.label) for row in rows} <= known
    assert len(rows) > 60


def test_several_clauses_all_oppose_their_host_and_keep_their_own_labels():
    texts = ["Fine food.", "Rude staff.", "Cold soup!", "Loud music", "Dirty floor."]
    rows = cabsa.datasets.read(
        [
            {"text": text, "aspect": text.split()[1].strip(".!"), "label": label}
            for text, label in zip(texts, ["positive"] + ["negative"] * 4, strict=True)
        ]
    )
    joined = cabsa.training.join_opposites(rows, 200, max_clauses=3)
    assert {joined.texts.count(text) for text in joined.texts} == {2, 3, 4}
    assert {(x.aspect, x.label) for x in joined} == {(x.aspect, x.label) for x in rows}
    assert all("food" in text for text in joined.texts)
