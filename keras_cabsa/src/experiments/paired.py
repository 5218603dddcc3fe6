"""Scores of several models on the same rows, resampled together."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.text.sentences import sentence_key

METRICS = ("accuracy", "macro_f1", "log_loss")
RESAMPLES = 1000


class Predictions(NamedTuple):
    """One seed's probabilities for some rows, in the order of `rows.labels`."""

    rows: AspectDataset
    probabilities: np.ndarray


def sentence_ids(texts: Sequence[str]) -> np.ndarray:
    """Numbers the sentences in the order in which they first occur."""
    index: dict[str, int] = {}
    return np.array([index.setdefault(sentence_key(x), len(index)) for x in texts], int)


def draws(size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yields for each resample how often it holds each of `size` things."""
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(size, size=size), minlength=size)


def accuracy_and_macro_f1(
    truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, size: int
) -> tuple[float, float]:
    counts = np.bincount(truth * size + predicted, weights, size**2).reshape(size, size)
    right, seen = counts.diagonal(), counts.sum(0) + counts.sum(1)
    return right.sum() / counts.sum(), (2 * right[seen > 0] / seen[seen > 0]).mean()


def resampled(
    by_model: Mapping[str, Sequence[Predictions]],
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `METRICS` as `(models, seeds, 3)`, and their means in each resample.

    A resample draws the seeds and the sentences, and gives all models the same ones.
    """
    seeds = [each.rows for each in next(iter(by_model.values()))]
    ids = sentence_ids([text for rows in seeds for text in rows.texts])
    sentences = np.split(ids, np.cumsum([*map(len, seeds)])[:-1])
    truths, size = [rows.label_ids() for rows in seeds], len(seeds[0].labels)
    answers = [
        [
            (p.argmax(axis=1), -np.log(p[np.arange(len(truth)), truth] + 1e-20))
            for (_, p), truth in zip(runs, truths, strict=True)
        ]
        for runs in by_model.values()
    ]

    def scores(counts: np.ndarray) -> np.ndarray:
        table = np.zeros((len(answers), len(seeds), len(METRICS)))
        for model, seed in np.ndindex(table.shape[:2]):
            predicted, losses = answers[model][seed]
            weights = counts[sentences[seed]] + 1e-9  # A seed's rows may all be left out.
            right = accuracy_and_macro_f1(truths[seed], predicted, weights, size)
            table[model, seed] = *right, np.average(losses, weights=weights)
        return table

    rng = np.random.default_rng(0)
    pairs = zip(draws(ids.max() + 1, rng), draws(len(seeds), rng), strict=True)
    means = [np.average(scores(counts), 1, by_seed) for counts, by_seed in pairs]
    return scores(np.ones(ids.max() + 1)), np.array(means)
