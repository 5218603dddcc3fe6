"""Scores findings against what a data set marks. Only exact spans count."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.datasets.marks import Marks

Findings = Sequence[Mapping[str, Any]]


def f1_scores(truth: Iterable[Marks], answers: Iterable[Findings]) -> dict[str, float]:
    """Returns each score that the marks allow, over all texts together."""
    totals: dict[str, Any] = {"extraction_f1": np.zeros(2), "joint_f1": np.zeros(2)}
    for marks, findings in zip(truth, answers, strict=True):
        for name, (true, found) in _sets(marks, findings).items():
            if (
                marks.fully_marked is False
            ):  # What nobody checked is not known to be wrong.
                found = {x for x in found if _span_of(x) in {*map(_span_of, true)}}
            counts = np.array([2 * len(true & found), len(true) + len(found)])
            totals[name] = totals.get(name, 0) + counts
    return {name: float(right / max(all_, 1)) for name, (right, all_) in totals.items()}


def _span_of(item: Any) -> Any:
    return item[0] if isinstance(item[0], tuple) else item


def _sets(marks: Marks, findings: Findings) -> dict[str, tuple[set[Any], set[Any]]]:
    def aspect_of(finding: Mapping[str, Any]) -> Any:
        return None if finding["start"] is None else (finding["start"], finding["end"])

    aspects = {aspect_of(each): label_key(each["label"]) for each in findings}
    aspects.pop(None, None)
    labelled = {span: label_key(label) for span, label in marks.aspects.items() if label}
    conflicts = marks.aspects.keys() - labelled.keys()
    sets: dict[str, tuple[set[Any], set[Any]]] = {
        "extraction_f1": (set(marks.aspects), set(aspects)),
        "joint_f1": (
            set(labelled.items()),
            {pair for pair in aspects.items() if pair[0] not in conflicts},
        ),
    }
    if marks.opinions is None:
        return sets
    true = {
        ((opinion.start, opinion.end), aspect, label_key(opinion.label))
        for opinion, aspect in marks.opinions
    }
    found = {
        ((opinion["start"], opinion["end"]), aspect_of(each), label_key(each["label"]))
        for each in findings
        for opinion in each["opinions"]
    }
    opinions = {triplet[0] for triplet in true}, {triplet[0] for triplet in found}
    return sets | {"opinion_f1": opinions, "triplet_f1": (true, found)}
