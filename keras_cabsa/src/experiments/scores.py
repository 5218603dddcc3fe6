"""A model's scores on labelled rows, with what is needed to judge them."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.experiments import bootstrap
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.prediction.calibration import calibration_error
from keras_cabsa.src.utils.checks import check_reads_text
from keras_cabsa.src.utils.intervals import wilson_interval


@dataclasses.dataclass(frozen=True)
class Report:
    """Scores as fractions. Print it for a table.

    Args:
        rows: How many were scored.
        accuracy, macro_f1: The share that is right, and the mean of the labels' F1.
        macro_f1_interval: As `accuracy_interval`.
        labels, majority_label: The model's labels, and these rows' commonest.
        per_class: Each label's precision, recall, F1 and number of rows.

    Attributes:
        accuracy_interval: A 95% bootstrap interval. It resamples sentences, since
            the rows of one sentence are not independent. It is never narrower than
            Wilson's interval for as many rows.
        majority_accuracy: What always answering these rows' commonest label scores.
        confusion_matrix: True labels down, predicted labels across.
        extraction_f1, joint_f1: For a model that finds aspects, the F1 of exact
            spans, and of spans with their labels.
        opinion_f1, triplet_f1: If the rows also mark opinions, the F1 of those, and of
            each with its aspect and label.
        detection_f1: For a model that detects categories, the F1 of each text's.
        calibration_error: The expected gap between confidence and accuracy.
    """

    rows: int
    accuracy: float
    macro_f1: float
    accuracy_interval: list[float]
    macro_f1_interval: list[float]
    majority_label: str
    majority_accuracy: float
    labels: list[str]
    per_class: dict[str, dict[str, float]]
    confusion_matrix: list[list[int]]
    extraction_f1: float | None = None
    joint_f1: float | None = None
    opinion_f1: float | None = None
    triplet_f1: float | None = None
    calibration_error: float | None = None
    detection_f1: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Returns the scores that apply to this model, as plain values."""
        scores = dataclasses.asdict(self)
        return {name: value for name, value in scores.items() if value is not None}

    def __str__(self) -> str:
        import pandas as pd

        names = [printable(label) for label in self.labels]
        classes = pd.DataFrame(list(self.per_class.values()), names)
        confusion = pd.DataFrame(self.confusion_matrix, names, names)
        overall = (
            f"Rows      {self.rows:,}\n"
            f"Accuracy  {_with_interval(self.accuracy, self.accuracy_interval)}\n"
            f"Macro-F1  {_with_interval(self.macro_f1, self.macro_f1_interval)}\n"
            f"Baseline  {self.majority_accuracy:.2%} "
            f"(always {printable(self.majority_label)})"
        )
        paragraphs = [
            overall,
            "\n".join(self._extraction_lines()),
            classes.to_string(float_format="{:.1%}".format),
            f"Confusion matrix: true down, predicted across\n{confusion.to_string()}",
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _extraction_lines(self) -> list[str]:
        lines = []
        if self.detection_f1 is not None:
            lines.append(
                f"Detecting categories: F1 {self.detection_f1:.2%}, and "
                f"{self.joint_f1:.2%} with their labels"
            )
        elif self.extraction_f1 is not None:
            lines.append(
                f"Finding aspects: F1 {self.extraction_f1:.2%} for exact spans, "
                f"{self.joint_f1:.2%} with their labels"
            )
        if self.opinion_f1 is not None:
            lines.append(
                f"Finding opinions: F1 {self.opinion_f1:.2%} for exact spans, "
                f"{self.triplet_f1:.2%} with their aspects and labels"
            )
        return lines


def _with_interval(value: float, interval: Sequence[float]) -> str:
    low, high = interval
    return f"{value:.2%} (95% interval {low:.1%} to {high:.1%})"


def score(model: AspectClassifier, rows: Any, *, verbose: Any = 0) -> Report:
    """Predicts labelled rows and scores the answers.

    Args:
        model: A trained `AspectClassifier`, or a `serving.Client`.
        rows: A data set, a DataFrame, a dict of columns or a path.
        verbose: As in Keras's `predict`.
    """
    if not hasattr(model, "extraction_scores"):
        check_reads_text(model, "score")
    rows = as_dataset(rows, labelled=True, categories=model.categories)
    return score_predicted(model, rows, predict_labelled(model, rows, verbose))


def predict_labelled(
    model: AspectClassifier, rows: AspectDataset, verbose: Any
) -> np.ndarray:
    """Returns a model's probabilities, once it is sure that they can be scored."""
    if not rows:
        raise ValueError("There are no rows with an aspect and a label.")
    rows.label_ids(model.labels)  # Refuses a label that the model lacks.
    return model.predict(rows, verbose=verbose)


def score_predicted(
    model: AspectClassifier, rows: AspectDataset, probabilities: np.ndarray
) -> Report:
    """Scores a model's probabilities for `rows`, and what it finds in their texts."""
    report = score_probabilities(probabilities, rows, model.labels)
    found: dict[str, Any] = model.extraction_scores(rows) if model.finds_aspects else {}
    return dataclasses.replace(report, **found)


def score_probabilities(
    probabilities: np.ndarray, rows: AspectDataset, labels: Sequence[str] | None = None
) -> Report:
    """Scores answers that exist already, such as those out of fold.

    Args:
        probabilities: One row for each of `rows`, and one column a label.
        rows: Labelled rows.
        labels: The columns' labels. By default, `rows.labels`.
    """
    labels = list(rows.labels if labels is None else labels)
    truth = rows.label_ids(labels)
    predicted = probabilities.argmax(axis=1)
    if len(rows) > 1 and len(set(predicted)) == 1:
        warnings.warn(
            f"The model predicts {labels[predicted[0]]!r} for every row. It may need "
            "more epochs, more data or class weights.",
            stacklevel=2,
        )
    ids = range(len(labels))
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        truth, predicted, labels=ids, average=None, zero_division=0
    )
    per_class = {
        label: {
            "precision": float(precision[index]),
            "recall": float(recall[index]),
            "f1": float(f1[index]),
            "rows": int(support[index]),
        }
        for index, label in enumerate(labels)
    }
    accuracy_interval, macro_f1_interval = _intervals(rows, truth, predicted, len(labels))
    return Report(
        rows=len(rows),
        accuracy=float(metrics.accuracy_score(truth, predicted)),
        macro_f1=float(metrics.f1_score(truth, predicted, average="macro")),
        accuracy_interval=accuracy_interval,
        macro_f1_interval=macro_f1_interval,
        majority_label=labels[support.argmax()],
        majority_accuracy=float(support.max() / len(rows)),
        labels=labels,
        per_class=per_class,
        confusion_matrix=metrics.confusion_matrix(truth, predicted, labels=ids).tolist(),
        calibration_error=calibration_error(
            probabilities.max(axis=1), predicted == truth
        ),
    )


def _intervals(
    rows: AspectDataset, truth: np.ndarray, predicted: np.ndarray, num_classes: int
) -> list[list[float]]:
    """Returns the 95% intervals of accuracy and of macro-F1."""
    scores = [
        bootstrap.accuracy_and_macro_f1(truth, predicted, counts, num_classes)
        for resample in bootstrap.resamples([rows])
        for counts in resample.row_counts
    ]
    low, high = np.percentile(scores, [2.5, 97.5], axis=0)
    # Resampling a few rows that are all right would claim certainty.
    successes = np.median(scores, axis=0) * len(rows)
    wilson_low, wilson_high = wilson_interval(successes, len(rows))
    ends = [np.minimum(low, wilson_low), np.maximum(high, wilson_high)]
    return np.stack(ends, axis=1).tolist()
