"""Chooses how readily a ready model reports a span, a complaint and a request."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from sklearn import metrics

from keras_cabsa.models import AspectClassifier
from keras_cabsa.src.data.datasets.marks import Marks
from keras_cabsa.src.data.findings.f1 import f1_scores
from keras_cabsa.src.data.preprocessing.passages import encode_passages
from keras_cabsa.src.models.prediction import span_finding

THRESHOLDS = 0.3, 0.4, 0.45, 0.5, 0.6
COMPLAINT_SHIFTS = -1.0, -0.5, 0.0, 0.5
# Validation has few requests, so its scores are flat. Then it is better to find more.
REQUEST_TOLERANCE = 0.005
REQUEST_SHIFTS = 0.0, 1.0, 2.0, 3.0, 4.0, 5.0


class Dial(NamedTuple):
    """One number of a weight, the values to try, and the scores that choose one.

    It takes the highest value whose scores are within `tolerance` of the best.
    """

    weight: keras.Variable
    index: int
    values: Sequence[float]
    scores: tuple[str, ...]
    tolerance: float = 0.0

    def set(self, value: float) -> None:
        numbers = self.weight.numpy().copy()
        numbers[self.index] = value
        self.weight.assign(numbers)


def dials_of(model: AspectClassifier) -> dict[str, Dial]:
    """Returns the dials in the order in which they are set."""
    thresholds = model.span_finder.thresholds
    bias = model.get_layer("classifier").bias
    negative = model.labels.index("negative")
    complaint_biases = bias.numpy()[negative] + np.array(COMPLAINT_SHIFTS)
    dials = {
        "opinion": Dial(thresholds, 1, THRESHOLDS, ("triplet_f1", "complaint_f1")),
        "aspect": Dial(thresholds, 0, THRESHOLDS, ("joint_f1",)),
        "complaint": Dial(
            bias, negative, complaint_biases, ("complaint_f1", "polar_recall")
        ),
    }
    for head in model.predictor.network.heads:
        biases = head.dense.bias.numpy()[1] + np.array(REQUEST_SHIFTS)
        dials["request"] = Dial(
            head.dense.bias, 1, biases, ("request_f1", "complaint_f1"), REQUEST_TOLERANCE
        )
    return dials


def tune(model: AspectClassifier, truth: Mapping[str, Marks]) -> dict[str, float]:
    """Sets each dial in turn to its best value on `truth`, and returns the last scores.

    The sentences should hold as few complaints as real files do, or the model learns to
    see too many. Each is encoded once, and held in memory.
    """
    texts = list(truth)
    passages = encode_passages(model.preprocessor, texts)
    batches = list(span_finding.encoded_batches(model, passages))
    for name, dial in dials_of(model).items():
        trials = {}
        for value in dial.values:
            dial.set(value)
            found = span_finding.findings_in(model, texts, passages, batches)
            trials[value] = scores_of(list(truth.values()), found)
            print(
                name, f"{value:.2f}", {k: round(x, 3) for k, x in trials[value].items()}
            )
        merits = {x: sum(trials[x][key] for key in dial.scores) for x in trials}
        enough = max(merits.values()) - dial.tolerance
        best = max(value for value in merits if merits[value] >= enough)
        dial.set(best)
    return trials[best]


def scores_of(truth: list[Marks], found: list[list[Any]]) -> dict[str, float]:
    """Scores the spans, and whether each sentence holds a complaint or a request.

    Only sentences that mark kinds can judge requests.
    """
    kinds = [{finding["kind"] for finding in findings} for findings in found]
    complaint_f1 = metrics.f1_score(
        ["negative" in marks.labels for marks in truth],
        ["complaint" in own for own in kinds],
    )
    true_kinds = [{cells.get("kind") for cells in x.cells.values()} for x in truth]
    request_f1 = metrics.f1_score(
        ["request" in own for own in true_kinds],
        ["request" in own for own in kinds],
        sample_weight=[None not in own for own in true_kinds],
        zero_division=0,
    )
    scores = {"complaint_f1": float(complaint_f1), "request_f1": float(request_f1)}
    scores["polar_recall"] = _polar_recall(truth, found)
    return f1_scores(truth, found) | scores


def _polar_recall(truth: list[Marks], found: list[list[Any]]) -> float:
    """Returns the mean recall of negative and positive, among the aspects found."""
    true_labels = []
    labels = []
    for marks, findings in zip(truth, found, strict=True):
        for finding in findings:
            true_label = marks.aspects.get((finding["start"], finding["end"]))
            if true_label:
                true_labels.append(true_label)
                labels.append(finding["label"])
    polar = ["negative", "positive"]
    return float(
        metrics.recall_score(
            true_labels, labels, labels=polar, average="macro", zero_division=0
        )
    )
