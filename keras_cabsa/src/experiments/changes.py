"""Which rows a model gets wrong, and what changes between two models on the same rows."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.files.errors import shorten
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.experiments.bootstrap import METRICS, Predictions, paired_scores

_ROW_COLUMNS = ("place", "text", "aspect", "start", "end", "label")
ERROR_COLUMNS = (*_ROW_COLUMNS, "predicted", "confidence")
CHANGE_COLUMNS = (*ERROR_COLUMNS, "other_predicted", "other_confidence", "change")
# In the order in which they are listed.
CHANGES = ("broken", "fixed", "still wrong")
SHOWN_ROWS = 10
_TITLES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}


class Answers(NamedTuple):
    """One model's probabilities for some rows, with one column for each of `labels`."""

    labels: Sequence[str]
    probabilities: np.ndarray

    def cells(self, index: int) -> dict[str, Any]:
        """Returns the predicted label of one row, and its probability."""
        shares = self.probabilities[index]
        return {
            "predicted": self.labels[shares.argmax()],
            "confidence": round(float(shares.max()), 6),
        }

    def in_order(self, keys: Sequence[str]) -> np.ndarray:
        """Returns the probabilities under these label keys, with 0 for those it lacks."""
        ordered = np.zeros((len(self.probabilities), len(keys)))
        columns = [keys.index(label_key(label)) for label in self.labels]
        ordered[:, columns] = self.probabilities
        return ordered


def wrong_rows(rows: AspectDataset, answers: Answers) -> list[dict[str, Any]]:
    """Returns `ERROR_COLUMNS` for each wrong row, the most confident first."""
    is_wrong = answers.probabilities.argmax(axis=1) != rows.label_ids(answers.labels)
    wrong = [
        _row_cells(rows[index]) | answers.cells(index)
        for index in np.flatnonzero(is_wrong).tolist()
    ]
    return sorted(wrong, key=lambda row: -row["confidence"])


def _row_cells(row: Example) -> dict[str, Any]:
    cells = {name: getattr(row, name) for name in _ROW_COLUMNS}
    return cells | {"start": None, "end": None} if row.category else cells


@dataclasses.dataclass(frozen=True)
class Difference:
    """A model's scores less another's, on the same rows. Print it for a summary.

    Attributes:
        scores: For accuracy and macro-F1, the `other` model's score, and the
            `difference` from it with a 95% interval from `low` to `high`.
        rows: `CHANGE_COLUMNS` for each row whose label differs, ordered as `CHANGES`.
    """

    scores: dict[str, dict[str, float]]
    rows: list[dict[str, Any]]

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each of `CHANGES`."""
        changes = [row["change"] for row in self.rows]
        return {change: changes.count(change) for change in CHANGES}

    def to_dict(self) -> dict[str, Any]:
        """Returns everything as plain values."""
        return self.scores | {"counts": self.counts, "changed": self.rows}

    def __str__(self) -> str:
        lines = []
        for metric, title in _TITLES.items():
            score = self.scores[metric]
            lines.append(
                f"{title}  {100 * score['difference']:+.2f} points (95% interval "
                f"{100 * score['low']:+.1f} to {100 * score['high']:+.1f}), from "
                f"{score['other']:.2%}"
            )
        counts = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        lines.append(f"Changed   {len(self.rows):,} rows: {counts}")
        for row in self.rows[:SHOWN_ROWS]:
            line = (
                f"  {row['change']}: {row['other_predicted']} to {row['predicted']}, for "
                f"{row['aspect']!r} in {shorten(row['text'])}"
            )
            lines.append(printable(line))
        if len(self.rows) > SHOWN_ROWS:
            lines.append(f"  and {len(self.rows) - SHOWN_ROWS:,} more (--changes FILE)")
        return "\n".join(lines)


def difference(rows: AspectDataset, answers: Answers, other: Answers) -> Difference:
    """Compares two models' answers. The interval resamples sentences, alike for both."""
    keys = list(dict.fromkeys(map(label_key, [*answers.labels, *other.labels])))
    by_key = AspectDataset(rows, labels=keys)
    own = Predictions(by_key, answers.in_order(keys))
    others = Predictions(by_key, other.in_order(keys))
    observed, resampled = paired_scores([[own], [others]])
    own_scores, other_scores = observed.mean(axis=1)
    own_resampled, other_resampled = resampled.swapaxes(0, 1)
    lows, highs = np.percentile(own_resampled - other_resampled, [2.5, 97.5], axis=0)
    scores = {
        metric: {
            "other": float(other_scores[index]),
            "difference": float(own_scores[index] - other_scores[index]),
            "low": float(lows[index]),
            "high": float(highs[index]),
        }
        for index, metric in enumerate(METRICS)
        if metric in _TITLES
    }

    truth = by_key.label_ids()
    predicted = own.probabilities.argmax(axis=1)
    other_predicted = others.probabilities.argmax(axis=1)
    changed = []
    for index in np.flatnonzero(predicted != other_predicted).tolist():
        cells = _row_cells(rows[index]) | answers.cells(index)
        cells |= {f"other_{name}": cell for name, cell in other.cells(index).items()}
        if predicted[index] == truth[index]:
            cells["change"] = "fixed"
        elif other_predicted[index] == truth[index]:
            cells["change"] = "broken"
        else:
            cells["change"] = "still wrong"
        changed.append(cells)
    changed.sort(key=lambda row: (CHANGES.index(row["change"]), -row["confidence"]))
    return Difference(scores, changed)
