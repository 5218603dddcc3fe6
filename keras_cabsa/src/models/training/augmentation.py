"""Varies training rows in ways that leave their labels true."""

import functools
from collections.abc import Callable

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
_LOWER_CASE, _UPPER_CASE = 0.10, 0.02
# Most give no hint of a contrast, since people often give none.
_JOINTS = (
    *(", ", ", ", ", ", " and ", ", and ", "; ", " - ", ", while ", ", also "),
    *(" but ", ", but ", ", though ", ", yet ", ", however ", " although "),
)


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
            text = text.lower() if draw < _LOWER_CASE else text
            text = text.upper() if draw > 1 - _UPPER_CASE else text
        return text, lambda at: functools.reduce(lambda at, move: move(at), moves, at)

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
    rng, texts = np.random.default_rng(seed), {}
    hosts = [
        (text, marks)
        for text, marks in marks_by_sentence(rows).items()
        if marks.labels and len(text.split()) <= 2 * max_words
    ]
    clauses: dict[str | None, list[tuple[str, Marks]]] = {}
    for text, marks in hosts:
        label, *others = marks.labels
        if (
            not others
            and label not in (None, "neutral")
            and len(text.split()) <= max_words
        ):
            clauses.setdefault(label, []).append((text, marks))
    for _ in range(count if hosts else 0):
        host = hosts[rng.integers(len(hosts))]
        if opposed := [x for label, x in clauses.items() if {label} != host[1].labels]:
            choices = opposed[rng.integers(len(opposed))]
            whole, more = host, rng.integers(max_clauses) if max_clauses > 1 else 0
            for _ in range(1 + more):
                pair = [whole, choices[rng.integers(len(choices))]]
                first, second = ({t[a:b].lower() for a, b in m.aspects} for t, m in pair)
                if not first & second:
                    rng.shuffle(pair)  # type: ignore[arg-type]
                    whole = joined(*pair[0], str(rng.choice(_JOINTS)), *pair[1])
            if whole is not host:
                texts[whole[0]] = whole[1]
    return rows_of(texts)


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
