"""The temperature, which makes a model's probabilities mean what they say."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import implicit_rows

if TYPE_CHECKING:
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier

# A few rows, all right or all wrong, would otherwise send it to zero or infinity.
BOUNDS = 0.5, 8.0


def best_temperature(probabilities: np.ndarray, label_ids: np.ndarray) -> float:
    """Returns the divisor of the log probabilities with the least log loss.

    The method is that of Guo et al. (2017).
    """
    from scipy import optimize, special  # Only here, since importing it takes a while.

    logits = np.log(probabilities.astype("float64") + 1e-20)

    def log_loss(temperature: float) -> float:
        scaled = special.log_softmax(logits / temperature, axis=1)
        return -scaled[np.arange(len(scaled)), label_ids].mean()

    return float(optimize.minimize_scalar(log_loss, bounds=BOUNDS).x)


def calibrate(model: AspectClassifier, rows: AspectDataset) -> float:
    """Gives `model` the best temperature for `rows`, and returns it."""
    if model.finds_aspects:
        rows = rows + implicit_rows(rows)
    label_ids = rows.label_ids(model.labels)
    model.predictor.temperature = 1.0
    probabilities = model.predict(rows, verbose=0)
    model.predictor.temperature = best_temperature(probabilities, label_ids)
    return model.predictor.temperature


def with_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Returns the probabilities that a model with that temperature would give."""
    from scipy import special

    return special.softmax(np.log(probabilities + 1e-20) / temperature, axis=1)


def calibration_error(
    confidences: np.ndarray, right: np.ndarray, bins: int = 10
) -> float:
    """Returns the expected gap between confidence and accuracy, over equal bins."""
    bin_ids = np.minimum((confidences * bins).astype(int), bins - 1)
    gaps = np.bincount(bin_ids, weights=confidences - right)
    return float(abs(gaps).sum() / len(right))
