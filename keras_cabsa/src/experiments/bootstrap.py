"""The bootstrap behind every interval: it resamples sentences, and seeds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.text.sentences import sentence_key

METRICS = ("accuracy", "macro_f1", "log_loss")
RESAMPLES = 1000
# A resample may leave out all the rows of one seed, which must still have a score.
_MIN_WEIGHT = 1e-9


class Predictions(NamedTuple):
    """One seed's probabilities for some rows, in the order of `rows.labels`."""

    rows: AspectDataset
    probabilities: np.ndarray


class Resample(NamedTuple):
    """How often one resample holds each row of each seed, and each seed."""

    row_counts: list[np.ndarray]
    seed_counts: np.ndarray


class PairedScores(NamedTuple):
    """Several models' `METRICS` on the same rows.

    Attributes:
        observed: The scores, of shape `(models, seeds, metrics)`.
        resampled: Their means over seeds, of shape `(resamples, models, metrics)`.
    """

    observed: np.ndarray
    resampled: np.ndarray


def resamples(rows_by_seed: Sequence[AspectDataset]) -> Iterator[Resample]:
    """Draws sentences and seeds with replacement. A sentence's rows go together."""
    ids: dict[str, int] = {}
    sentence_ids = [
        np.array([ids.setdefault(sentence_key(text), len(ids)) for text in rows.texts])
        for rows in rows_by_seed
    ]
    rng = np.random.default_rng(0)

    def draw_counts(size: int) -> np.ndarray:
        return np.bincount(rng.integers(size, size=size), minlength=size)

    for _ in range(RESAMPLES):
        sentence_counts = draw_counts(len(ids))
        seed_counts = draw_counts(len(rows_by_seed))
        yield Resample([sentence_counts[each] for each in sentence_ids], seed_counts)


def accuracy_and_macro_f1(
    truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, num_classes: int
) -> tuple[float, float]:
    """Scores weighted rows as scikit-learn does, but quickly enough to resample."""
    cells = truth * num_classes + predicted
    confusion = np.bincount(cells, weights, minlength=num_classes**2)
    confusion = confusion.reshape(num_classes, num_classes)
    correct = confusion.diagonal()
    occurrences = confusion.sum(axis=0) + confusion.sum(axis=1)
    occurs = occurrences > 0
    f1 = 2 * correct[occurs] / occurrences[occurs]
    return correct.sum() / confusion.sum(), f1.mean()


def validation_scores(
    probabilities: np.ndarray, truth: np.ndarray, on: str
) -> dict[str, float | str]:
    """Returns the scores that a model's provenance holds. `on` names the rows."""
    accuracy, macro_f1 = accuracy_and_macro_f1(
        truth, probabilities.argmax(axis=1), np.ones(len(truth)), probabilities.shape[1]
    )
    return {
        "on": on,
        "rows": len(truth),
        "accuracy": round(float(accuracy), 4),
        "macro_f1": round(float(macro_f1), 4),
    }


class _Scorer:
    """Gives one run's `METRICS` for any weights of its rows."""

    def __init__(self, run: Predictions) -> None:
        self.truth = run.rows.label_ids()
        self.num_classes = len(run.rows.labels)
        self.predicted = run.probabilities.argmax(axis=1)
        of_truth = run.probabilities[np.arange(len(self.truth)), self.truth]
        self.losses = -np.log(of_truth + 1e-20)

    def __call__(self, counts: np.ndarray) -> tuple[float, float, float]:
        weights = counts + _MIN_WEIGHT
        accuracy, macro_f1 = accuracy_and_macro_f1(
            self.truth, self.predicted, weights, self.num_classes
        )
        return accuracy, macro_f1, float(np.average(self.losses, weights=weights))


def paired_scores(runs_by_model: Sequence[Sequence[Predictions]]) -> PairedScores:
    """Scores each model's runs, and gives all the models the same resamples."""
    rows_by_seed = [run.rows for run in runs_by_model[0]]
    scorers = [[_Scorer(run) for run in runs] for runs in runs_by_model]

    def scores(row_counts: Sequence[np.ndarray]) -> np.ndarray:
        return np.array(
            [
                [score(counts) for score, counts in zip(by_seed, row_counts, strict=True)]
                for by_seed in scorers
            ]
        )

    observed = scores([np.ones(len(rows)) for rows in rows_by_seed])
    resampled = [
        np.average(scores(resample.row_counts), axis=1, weights=resample.seed_counts)
        for resample in resamples(rows_by_seed)
    ]
    return PairedScores(observed, np.array(resampled))
