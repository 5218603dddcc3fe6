"""Varies training rows in ways that leave their labels true."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import Marks, marks_by_sentence, rows_of
from keras_cabsa.src.data.text.spacing import rewritten

# The share of texts that get each habit, and the habit as `rewritten`'s rules.
_HABITS = (
    (0.15, {r"(?<=\w)\.$": ""}),
    (0.10, {"'": "’"}),
    (0.05, {r"(?<=[a-z])'(?=t\b)": ""}),
    (0.05, {r"(?<=\w), (?=[a-z])": ","}),
    (0.05, {r"(?<=[a-z])\. (?=[A-Z])": ", "}),
    (0.10, {r"\.(?= |$)": " .", r",(?= )": " ,", r"!(?= |$)": " !"}),
)
_LOWER_CASE = 0.10
_UPPER_CASE = 0.02
# Most give no hint of a contrast, since people often give none.
_JOINTS = (
    *(", ", ", ", ", ", " and ", ", and ", "; ", " - ", ", while ", ", also "),
    *(" but ", ", but ", ", though ", ", yet ", ", however ", " although "),
)


class _Sentence(NamedTuple):
    text: str
    marks: Marks

    def aspect_words(self) -> set[str]:
        return {self.text[start:end].lower() for start, end in self.marks.aspects}


def vary_typing(rows: AspectDataset, *, seed: int = 0) -> AspectDataset:
    """Returns `rows` with some texts typed another way: in case, spacing and marks.

    Use another `seed` for each epoch. All rows of a text get the same new text.
    """
    rng = np.random.default_rng(seed)

    def retyped(text: str) -> tuple[str, Callable[[int], int]]:
        moves = []
        for share, rules in _HABITS:
            if rng.random() < share:
                text, moved = rewritten(text, rules)
                moves.append(moved)
        draw = rng.random()
        if text.isascii():  # Elsewhere, a change of case can change the length.
            if draw < _LOWER_CASE:
                text = text.lower()
            elif draw > 1 - _UPPER_CASE:
                text = text.upper()

        def new_offset(offset: int) -> int:
            for move in moves:
                offset = move(offset)
            return offset

        return text, new_offset

    return rows.rewritten(retyped)


def join_opposites(
    rows: AspectDataset,
    count: int,
    *,
    seed: int = 0,
    max_words: int = 12,
    max_clauses: int = 1,
) -> AspectDataset:
    """Returns up to `count` new sentences, each of two that differ in sentiment.

    "The wine is lovely." and "Terrible music!" may become "Terrible music, but the wine
    is lovely." Both keep their labels, so a model cannot answer by the mood of the whole.

    Args:
        rows: Labelled rows. Add the result to them.
        seed: Use another for each epoch.
        max_words: The most words in the added clause, which has one label and is not
            neutral. The other sentence may have twice as many.
        max_clauses: The most clauses added to one sentence, each before or after it.
    """
    rng = np.random.default_rng(seed)
    hosts = [
        _Sentence(text, marks)
        for text, marks in marks_by_sentence(rows).items()
        if marks.labels and len(text.split()) <= 2 * max_words
    ]
    if not hosts:
        return rows_of({})
    clauses = _clauses_by_label(hosts, max_words)
    marks_by_text = {}
    for _ in range(count):
        host = hosts[rng.integers(len(hosts))]
        opposed = [label for label in clauses if {label} != host.marks.labels]
        if not opposed:
            continue
        label = opposed[rng.integers(len(opposed))]
        num_clauses = 1
        if max_clauses > 1:
            num_clauses += int(rng.integers(max_clauses))
        sentence = host
        for _ in range(num_clauses):
            clause = clauses[label][rng.integers(len(clauses[label]))]
            sentence = _with_clause(sentence, clause, rng)
        if sentence is not host:
            marks_by_text[sentence.text] = sentence.marks
    return rows_of(marks_by_text)


def _clauses_by_label(
    sentences: list[_Sentence], max_words: int
) -> dict[str, list[_Sentence]]:
    """Groups the short sentences whose aspects share one label, which is not neutral."""
    clauses: dict[str, list[_Sentence]] = {}
    for sentence in sentences:
        if len(sentence.marks.labels) > 1 or len(sentence.text.split()) > max_words:
            continue
        (label,) = sentence.marks.labels
        if label is not None and label != "neutral":
            clauses.setdefault(label, []).append(sentence)
    return clauses


def _with_clause(
    sentence: _Sentence, clause: _Sentence, rng: np.random.Generator
) -> _Sentence:
    """Adds a clause before or after a sentence, unless both name the same aspect."""
    if sentence.aspect_words() & clause.aspect_words():
        return sentence
    pair = [sentence, clause]
    rng.shuffle(pair)  # type: ignore[arg-type]
    first, second = pair
    joint = str(rng.choice(_JOINTS))
    return _Sentence(*joined(first.text, first.marks, joint, second.text, second.marks))


def joined(
    first: str, before: Marks, joint: str, second: str, after: Marks
) -> tuple[str, Marks]:
    """Returns two sentences as one, with the marks of both."""
    first = first.rstrip(".!? ")
    if second.isascii() and second[1:2].islower():  # "I" and "USB" keep their capitals.
        second = second[0].lower() + second[1:]
    text = first + joint + second
    before = before.moved(0, len(first))
    after = after.moved(len(first + joint), len(text))
    both = Marks(before.aspects | after.aspects, cells=before.cells | after.cells)
    both.fully_marked = before.fully_marked and after.fully_marked
    if before.opinions is not None and after.opinions is not None:
        both.opinions = before.opinions + after.opinions
    return text, both
