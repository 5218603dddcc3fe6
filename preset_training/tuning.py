"""Chooses how probable a span must be for a ready model to report it."""

import numpy as np

from keras_cabsa.datasets import AspectDataset
from keras_cabsa.models import AspectClassifier
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.findings.f1 import f1_scores
from keras_cabsa.src.data.preprocessing.passages import encode_passages
from keras_cabsa.src.models.prediction import span_finding

CANDIDATES = 0.2, 0.25, 0.3, 0.35, 0.4, 0.5
# A missed complaint costs a user more than a span that is a word too long.
TOLERANCE = 0.01


def tune_thresholds(model: AspectClassifier, rows: AspectDataset) -> dict[str, float]:
    """Gives an `OpinionFinder` the lowest thresholds that score near the best on `rows`.

    That is by triplet F1 for opinions, and then by F1 of labelled spans for aspects.
    Returns the scores there. Each passage is encoded once, and held in memory.
    """
    truth = marks_by_text(rows)
    texts = list(truth)
    passages = encode_passages(model.preprocessor, texts)
    batches = list(span_finding.encoded_batches(model, passages))

    def scores(aspect: float, opinion: float) -> dict[str, float]:
        model.span_finder.thresholds.assign([aspect, opinion])
        found = span_finding.findings_in(model, texts, passages, batches)
        return f1_scores(truth.values(), found)

    aspect, _ = model.span_finder.thresholds.numpy().tolist()
    opinion = _lowest_near_best([scores(aspect, x)["triplet_f1"] for x in CANDIDATES])
    aspect = _lowest_near_best([scores(x, opinion)["joint_f1"] for x in CANDIDATES])
    return scores(aspect, opinion)


def _lowest_near_best(scores: list[float]) -> float:
    is_near_best = np.array(scores) >= max(scores) - TOLERANCE
    return CANDIDATES[is_near_best.argmax()]
