"""From bare texts to their categories and labels, with one encoding of each sentence.

`detect` is a tensor function that an export runs too.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from keras import ops

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.findings.fields import Finding, record
from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.data.preprocessing.packing import BatchPlan
from keras_cabsa.src.data.preprocessing.passages import Passages, encode_passages
from keras_cabsa.src.models.prediction.budget import Job
from keras_cabsa.src.models.prediction.network import Features
from keras_cabsa.src.models.prediction.second_segment import with_category
from keras_cabsa.src.models.prediction.span_finding import encode
from keras_cabsa.src.utils.backends import Tensor

if TYPE_CHECKING:
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier


def detect(model: AspectClassifier, features: Features) -> tuple[Tensor, Tensor]:
    """Returns by text and category whether it is there, and the answers for it."""
    preprocessor = cast(CategoryPreprocessor, model.preprocessor)
    zeros = ops.zeros_like(ops.cast(features["token_ids"][:, 0], "int32"))
    # Every suffix lists all categories, so the tokens are the same for each.
    tokens = encode(model, with_category(preprocessor, features, zeros))
    absent, present = ops.unstack(model.span_finder(tokens), 2, axis=-1)
    is_detected = []
    answers = []
    for category in range(len(model.categories)):
        rows = with_category(preprocessor, features, zeros + category)
        in_name = rows["aspect_mask"]
        begins_name = ops.equal(ops.cumsum(in_name, axis=1) * in_name, 1)
        log_odds = ops.sum(ops.where(begins_name, present - absent, 0.0), axis=1)
        is_detected.append(log_odds > 0)
        answers.append(model.predictor.forward(rows, tokens))
    return ops.stack(is_detected, axis=1), ops.stack(answers, axis=1)


def analyze(model: AspectClassifier, texts: list[str]) -> list[list[Finding]]:
    """Returns a finding for each category in each sentence of each text."""
    if not model.finds_aspects:
        raise ValueError(
            f"{model.name} classifies the categories that you name. To detect them, "
            'train a transformer that pools the "aspect", such as c-roberta.'
        )
    passages = encode_passages(model.preprocessor, texts)
    encoded = passages.encoded
    detections = _detect_all(model, passages)
    results: list[list[Finding]] = [[] for _ in texts]
    for row, text_id in enumerate(passages.texts):
        spans = passages.spans[encoded.starts[row] :][: encoded.lengths[row]]
        starts, ends = spans[spans[:, 0] >= 0].T
        is_detected, answers = detections[row]
        for category in np.flatnonzero(is_detected):
            values = model.fields.decoded(answers[category].tolist()) | {
                "category": model.categories[category],
                "opinions": [],
                "sentence": texts[text_id][starts[0] : ends[-1]],
                "truncated": bool(encoded.truncated[row]),
            }
            results[text_id].append(record(model.fields.finding, values))
    return results


def _detect_all(
    model: AspectClassifier, passages: Passages
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Returns what `detect` does, by passage."""
    model.predictor.refresh()
    run = model.predictor.compile_once("detect", functools.partial(detect, model))
    suffix_length = model.preprocessor.max_tokens - model.preprocessor.max_length

    def forward(plan: BatchPlan) -> list[np.ndarray]:
        width = plan.shape[1] - suffix_length
        outputs = run(passages.encoded.pad(plan.filled(plan.rows), width))
        return [ops.convert_to_numpy(each) for each in outputs]

    detections = {}
    job = Job(passages.encoded.lengths + suffix_length)
    for plan, (is_detected, answers) in model.predictor.budget.run(job, forward):
        for at, row in enumerate(plan.rows):
            detections[row] = is_detected[at], answers[at]
    return detections


def f1_scores(model: AspectClassifier, rows: AspectDataset) -> dict[str, float]:
    """Returns the F1 of each text's categories, and of those with their labels."""
    all_rows = (*rows, *rows.unlabelled)
    texts = list(dict.fromkeys(row.text for row in all_rows))
    partly_marked = {row.text for row in all_rows if row.fully_marked is False}
    true = {}
    for row in all_rows:
        if row.category:
            true[row.text, label_key(row.category)] = row.label and label_key(row.label)
    found = {}
    for text, findings in zip(texts, analyze(model, texts), strict=True):
        # Of several sentences on one category, the most confident comes last and wins.
        for finding in sorted(findings, key=lambda each: each["confidence"]):
            key = text, label_key(cast(Any, finding)["category"])
            if text not in partly_marked or key in true:
                found[key] = label_key(finding["label"])
    conflicts = {key for key, label in true.items() if label is None}
    true_pairs = {pair for pair in true.items() if pair[0] not in conflicts}
    found_pairs = {pair for pair in found.items() if pair[0] not in conflicts}
    return {
        "detection_f1": _f1(set(found), set(true)),
        "joint_f1": _f1(found_pairs, true_pairs),
    }


def _f1(found: set[Any], true: set[Any]) -> float:
    return 2 * len(found & true) / max(len(found) + len(true), 1)
