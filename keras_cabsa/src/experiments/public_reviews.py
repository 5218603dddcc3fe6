"""The rows of a recipe's first training: MAMS and DMASTE, less what will be scored."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from keras_cabsa.src.data.datasets import named
from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.text.sentences import (
    sentence_around,
    sentence_edges,
    sentence_key,
)

# Every part of a named set on which a model may be validated or tested.
_SCORED_SPLITS = {
    "restaurant14": ("train", "test"),
    "laptop14": ("train", "test"),
    "twitter": ("train", "test"),
    "mams": ("validation", "test"),
    "mams-categories": ("validation", "test"),
    "dmaste": ("validation", "test", "unseen-validation", "unseen-test"),
}


def public_reviews(own_texts: Iterable[str]) -> AspectDataset:
    """Returns the `unscored` training rows of MAMS and DMASTE, one sentence each."""
    mams = named.load_split("mams", "train")
    dmaste = named.load_split("dmaste", "train")
    rows = [Example(row.text, row.start, row.end, row.label) for row in mams]
    rows += map(_in_its_sentence, dmaste)
    return AspectDataset(unscored(rows, own_texts), sources=("mams", "dmaste"))


def unscored(rows: Iterable[Example], own_texts: Iterable[str]) -> list[Example]:
    """Leaves out each row with a sentence of `own_texts` or of a named set's scored rows.

    Case, spacing and punctuation make no difference.
    """
    texts = set(own_texts)
    for name, splits in _SCORED_SPLITS.items():
        for split in splits:
            texts.update(named.load_split(name, split).texts)
    taken = {key for text in texts for key in _keys(text)}
    return [row for row in rows if taken.isdisjoint(_keys(row.text))]


def _keys(text: str) -> Iterator[str]:
    """Yields the key of a text, and that of each of its sentences."""
    for start, end in [(0, len(text)), *pairwise(sentence_edges(text))]:
        key = sentence_key(text[start:end], punctuation=False)
        if key:
            yield key


def _in_its_sentence(row: Example) -> Example:
    start, end = sentence_around(row.text, row.start, row.end)
    return Example(row.text[start:end], row.start - start, row.end - start, row.label)
