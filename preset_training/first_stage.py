"""What the ready models learn first: DMASTE, MAMS and a few written sentences."""

import functools
import re
from pathlib import Path

import numpy as np

from keras_cabsa import datasets, training
from keras_cabsa.src.data.datasets.dataset import AspectDataset, Opinion
from keras_cabsa.src.data.datasets.marks import Marks, marks_by_sentence, rows_of
from keras_cabsa.src.data.text.sentences import sentence_key
from keras_cabsa.src.models.training import augmentation

# No sentence of these is trained on: they are scored, or their terms forbid it.
WITHHELD = {
    "dmaste": ("validation", "test", "unseen-validation", "unseen-test"),
    "mams": ("validation", "test"),
    "restaurant14": ("train", "test"),
    "laptop14": ("train", "test"),
    "twitter": ("train", "test"),
}
_LABELS = {"+": "positive", "-": "negative", "=": "neutral"}
_CONTRAST = re.compile(r"[,;]? (?:but|however|(?:al)?though|yet|while),? |; ", re.I)
_MARK = re.compile(r"\[(?P<aspect>.+?)\]([-+=]?)|\{(?P<opinion>.+?)\}([-+=])(\d*)")


def read_marked(path: Path) -> dict[str, Marks]:
    """Reads the format that the top of first_stage_written.txt describes."""
    lines = path.read_text("utf-8").splitlines()
    return dict(marked(line) for line in lines if line and not line.startswith("#"))


def marked(line: str) -> tuple[str, Marks]:
    text, done, aspects, opinions = "", 0, {}, []
    for mark in _MARK.finditer(line):
        text, done = text + line[done : mark.start()], mark.end()
        words = mark["aspect"] or mark["opinion"]
        span, text = (len(text), len(text + words)), text + words
        if mark["aspect"]:
            aspects[span] = _LABELS.get(mark[2])
        else:
            opinions.append((Opinion(*span, _LABELS[mark[4]]), mark[5]))
    text += line[done:]
    if any(aspects.values()):
        return text, Marks(aspects, fully_marked=True)
    owners = [None, *aspects]
    ties = [
        (opinion, owners[int(number)])
        for opinion, numbers in opinions
        for number in numbers or [{0: 0, 1: 1}[len(aspects)]]
    ]
    for aspect in aspects:
        label, *others = {opinion.label for opinion, owner in ties if owner == aspect}
        aspects[aspect] = None if others else label
    return text, Marks(aspects, ties, fully_marked=True)


@functools.cache
def sentences() -> dict[str, dict[str, Marks]]:
    """Returns each source's sentences, less those that are withheld."""
    key = functools.partial(sentence_key, punctuation=False)
    withheld = set()
    for name, splits in WITHHELD.items():
        for rows in (datasets.load_split(name, split) for split in splits):
            withheld.update(map(key, [*rows.sentences, *marks_by_sentence(rows)]))
    sources = {
        "dmaste": marks_by_sentence(datasets.load_split("dmaste", "train")),
        "mams": marks_by_sentence(datasets.load_split("mams", "train")),
        "written": read_marked(Path(__file__).with_name("first_stage_written.txt")),
        "alike": read_marked(Path(__file__).with_name("first_stage_alike.txt")),
    }
    return {
        name: {text: marks for text, marks in each.items() if key(text) not in withheld}
        for name, each in sources.items()
    }


def part(turn: int, texts: dict[str, Marks], parts: int) -> dict[str, Marks]:
    items = [*texts.items()]
    order = np.random.default_rng(0).permutation(len(items))
    return dict(items[at] for at in order[turn % parts :: parts])


def epoch_rows(epoch: int, mams_parts: int) -> AspectDataset:
    """Returns one epoch's rows. Successive epochs take turns at the duller ones."""
    dmaste, mams, written, _ = sentences().values()
    turn = functools.partial(part, epoch)
    judged = {text: marks for text, marks in dmaste.items() if marks.labels}
    silent = {text: marks for text, marks in dmaste.items() if not marks.labels}
    rows = rows_of(judged | turn(silent, 2) | turn(mams, mams_parts) | written)
    rows += training.join_opposites(rows_of(judged), 300, seed=epoch, max_words=7)
    rows += training.join_opposites(rows_of(written), 500, seed=epoch, max_words=8)
    return training.vary_typing(rows, seed=epoch)


def mams_clauses() -> dict[str, Marks]:
    """Returns MAMS's clauses alone, or beside one of the same label."""
    mams = sentences()["mams"]
    rng, clauses = np.random.default_rng(0), dict[str, Marks]()
    for text, marks in mams.items():
        edges = [0, *(at for x in _CONTRAST.finditer(text) for at in x.span()), len(text)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            own = marks.moved(-start, end - start)
            if len(own.labels) == 1 and 3 < text.count(" ", start, end) < 16:
                clauses[text[start:end].rstrip(".")] = own
    neutral = {text: x for text, x in clauses.items() if x.labels == {"neutral"}}
    clauses = {text: x for text, x in clauses.items() if text not in neutral}
    joined = {}
    for label, count in (("positive", 450), ("negative", 150)):
        same = [pair for pair in clauses.items() if pair[1].labels == {label}]
        for first, second in rng.integers(len(same), size=(count, 2)):
            joint = str(rng.choice([" and ", ", and ", ", "]))
            joined.update([augmentation.joined(*same[first], joint, *same[second])])
    return part(0, clauses, 2) | joined | part(0, neutral, 2)


def last_rows() -> AspectDataset:
    """Returns the rows of a short last stage, which undoes a habit that MAMS teaches.

    Each of its sentences mixes labels, so a model learns that a second dish in a sentence
    cannot be praised too.
    """
    dmaste, mams, written, alike = sentences().values()
    rows = rows_of(part(0, dmaste, 7) | mams_clauses() | written | part(0, mams, 30))
    rows += training.join_opposites(rows_of(written), 150, max_words=8)
    rows = training.vary_typing(rows)
    for seed in range(3):
        rows += training.vary_typing(rows_of(alike), seed=seed)
    return rows
