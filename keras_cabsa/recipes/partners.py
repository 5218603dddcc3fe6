"""Chooses by out-of-fold rows which of a recipe and its partners are kept."""

from collections.abc import Sequence

import numpy as np

from keras_cabsa.prediction.calibration import best_temperature, with_temperature


def helpful(answers: Sequence[np.ndarray], label_ids: np.ndarray) -> list[int]:
    """Returns the indices of those to average, given each one's out-of-fold answers.

    They are dropped one at a time, for as long as that lowers the mean's log loss.
    Accuracy would be too noisy a guide, and the temperature keeps confidence out of it.
    """

    def log_loss(kept: list[int]) -> float:
        mean = np.mean([answers[at] for at in kept], axis=0)
        mean = with_temperature(mean, best_temperature(mean, label_ids))
        return float(-np.log(mean[np.arange(len(mean)), label_ids] + 1e-20).mean())

    kept = list(range(len(answers)))
    while len(kept) > 1:
        fewer = min(([x for x in kept if x != out] for out in kept), key=log_loss)
        if log_loss(fewer) >= log_loss(kept):
            break
        kept = fewer
    return kept
