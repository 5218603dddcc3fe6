"""Paired differences in test accuracy between two groups of runs."""

import functools
from typing import NamedTuple

import numpy as np

import keras_cabsa as cabsa
from keras_cabsa.src.data.text.sentences import sentence_key
from study import runs

RESAMPLES = 2000
ENOUGH_SEEDS = 3


class Difference(NamedTuple):
    """In points, with a 95% interval."""

    mean: float
    low: float
    high: float
    pairs: int
    data: list[str]

    def __str__(self):
        return f"{self.mean:+.1f} ({self.low:+.1f} to {self.high:+.1f})"


@functools.cache
def sentence_ids(data):
    texts = cabsa.datasets.load(data)[1].texts
    return np.unique([sentence_key(text) for text in texts], return_inverse=True)[1]


def paired(results, pairs):
    """Compares `(job, baseline)` pairs that have both run. Data sets weigh the same."""
    gains = {}
    for pair in pairs:
        if all(job in results for job in pair):
            data, seed = pair[0].data, pair[0].seed
            a, b = (
                runs.unpack(results[job]["right_on_test"], len(sentence_ids(data)))
                for job in pair
            )
            gains.setdefault(data, {}).setdefault(seed, []).append(a.astype(int) - b)
    if not gains:
        return None
    # A lone seed shows no spread, and would weigh as much as another set's five.
    gains = {
        data: pairs for data, pairs in gains.items() if len(pairs) >= ENOUGH_SEEDS
    } or gains
    rng, means, draws, count = np.random.default_rng(0), [], [], 0
    for data, by_seed in gains.items():
        rows = np.array([np.mean(each, axis=0) for each in by_seed.values()])
        means.append(rows.mean())
        draws.append(bootstrap(rows, sentence_ids(data), rng))
        count += sum(map(len, by_seed.values()))
    ends = np.percentile(np.mean(draws, axis=0), [2.5, 97.5])
    return Difference(100 * np.mean(means), *100 * ends, count, list(gains))


def bootstrap(gains, sentences, rng):
    """Resamples the seeds and the sentences of `(seeds, rows)`, and returns the means."""

    def counts(size):
        return rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)

    by_seed, by_row = counts(len(gains)), counts(sentences.max() + 1)[:, sentences]
    return (by_seed @ gains * by_row).sum(axis=1) / by_row.sum(axis=1) / len(gains)
