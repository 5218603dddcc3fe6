"""Scores findings against what a data set marks. Only exact spans count."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.datasets.marks import Marks
from keras_cabsa.src.data.text.spans import Span

Findings = Sequence[Mapping[str, Any]]


class _Item(NamedTuple):
    """A span, with whatever else a score asks to be right about it."""

    span: Span
    label: str | None = None
    aspect: Span | None = None


def f1_scores(truth: Iterable[Marks], answers: Iterable[Findings]) -> dict[str, float]:
    """Returns each score that the marks allow, over all texts together.

    F1 is twice the matches, over the number of true and of predicted items.
    """
    matches = Counter({"extraction_f1": 0, "joint_f1": 0})
    sizes: Counter[str] = Counter()
    for marks, findings in zip(truth, answers, strict=True):
        items = _aspect_items(marks, findings) | _opinion_items(marks, findings)
        for name, (true, predicted) in items.items():
            if marks.fully_marked is False:
                # What nobody checked is not known to be wrong.
                checked = {item.span for item in true}
                predicted = {item for item in predicted if item.span in checked}
            matches[name] += len(true & predicted)
            sizes[name] += len(true) + len(predicted)
    return {name: 2 * count / max(sizes[name], 1) for name, count in matches.items()}


def _aspect_of(finding: Mapping[str, Any]) -> Span | None:
    if finding["start"] is None:
        return None
    return finding["start"], finding["end"]


def _aspect_items(
    marks: Marks, findings: Findings
) -> dict[str, tuple[set[_Item], set[_Item]]]:
    """Returns the true and the predicted aspects, without and with their labels."""
    predicted = {}
    for finding in findings:
        span = _aspect_of(finding)
        if span:
            predicted[span] = label_key(finding["label"])
    true = {span: label_key(label) for span, label in marks.aspects.items() if label}
    conflicts = marks.aspects.keys() - true.keys()
    return {
        "extraction_f1": (
            {_Item(span) for span in marks.aspects},
            {_Item(span) for span in predicted},
        ),
        "joint_f1": (
            {_Item(span, true[span]) for span in true},
            {_Item(span, predicted[span]) for span in predicted.keys() - conflicts},
        ),
    }


def _opinion_items(
    marks: Marks, findings: Findings
) -> dict[str, tuple[set[_Item], set[_Item]]]:
    """Returns the true and the predicted opinions, alone and as triplets, if marked."""
    if marks.opinions is None:
        return {}
    true = {
        _Item(opinion.span, label_key(opinion.label), aspect)
        for opinion, aspect in marks.opinions
    }
    predicted = set()
    for finding in findings:
        for opinion in finding["opinions"]:
            span = (opinion["start"], opinion["end"])
            predicted.add(_Item(span, label_key(finding["label"]), _aspect_of(finding)))
    return {
        "opinion_f1": (
            {_Item(item.span) for item in true},
            {_Item(item.span) for item in predicted},
        ),
        "triplet_f1": (true, predicted),
    }
