"""What is fitted on validation rows after training: a temperature and thresholds."""

from typing import Any

import numpy as np
from scipy import optimize, special

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import implicit_rows, marks_by_text
from keras_cabsa.src.data.findings.f1 import f1_scores
from keras_cabsa.src.data.preprocessing.passages import encode_passages
from keras_cabsa.src.models.prediction import span_finding

# A few rows, all right or all wrong, would otherwise send it to zero or infinity.
BOUNDS = 0.5, 8.0
THRESHOLDS = 0.2, 0.25, 0.3, 0.35, 0.4, 0.5
# A missed complaint costs a user more than a span that is a word too long.
TOLERANCE = 0.01


def best_temperature(probabilities: np.ndarray, label_ids: np.ndarray) -> float:
    """Returns the divisor of the log probabilities with the least log loss.

    The method is that of Guo et al. (2017).
    """
    logits = np.log(probabilities.astype("float64") + 1e-20)

    def log_loss(temperature: float) -> float:
        scaled = special.log_softmax(logits / temperature, axis=1)
        return -scaled[np.arange(len(scaled)), label_ids].mean()

    return float(optimize.minimize_scalar(log_loss, bounds=BOUNDS).x)


def calibrate(model: Any, rows: AspectDataset) -> float:
    rows = rows + implicit_rows(rows) if model.finds_aspects else rows
    label_ids, model.predictor.temperature = rows.label_ids(model.labels), 1.0
    probabilities = model.predict(rows, verbose=0)
    model.predictor.temperature = best_temperature(probabilities, label_ids)
    return model.predictor.temperature


def with_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return special.softmax(np.log(probabilities + 1e-20) / temperature, axis=1)


def calibration_error(
    confidences: np.ndarray, right: np.ndarray, bins: int = 10
) -> float:
    """Returns the expected gap between confidence and accuracy, over equal bins."""
    which = np.minimum((confidences * bins).astype(int), bins - 1)
    return float(abs(np.bincount(which, confidences - right)).sum() / len(right))


def tune_thresholds(model: Any, rows: AspectDataset) -> dict[str, float]:
    """Gives an `OpinionFinder` the lowest thresholds that score near the best on `rows`.

    That is by triplet F1 for opinions, and then by F1 of labelled spans for aspects.
    Returns the scores there. Each passage is encoded once, and held in memory.
    """
    truth, thresholds = marks_by_text(rows), model.span_finder.thresholds
    passages = encode_passages(model.preprocessor, texts := [*truth])
    batches = [*span_finding.encoded_batches(model, passages)]

    def scores(pair: list[float]) -> dict[str, float]:
        thresholds.assign(pair)
        found = span_finding.findings_in(model, texts, passages, batches)
        return f1_scores(truth.values(), found)

    best = thresholds.numpy().tolist()
    for kind, score in ((1, "triplet_f1"), (0, "joint_f1")):
        pairs = [[*best[:kind], each, *best[kind + 1 :]] for each in THRESHOLDS]
        values = np.array([scores(pair)[score] for pair in pairs])
        best = pairs[np.argmax(values >= values.max() - TOLERANCE)]
    return scores(best)
