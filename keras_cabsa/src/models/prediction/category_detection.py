"""From bare texts to their categories and labels, with one encoding of each sentence.

`with_suffix` and `detect` are tensor functions that an export runs too.
"""

from typing import Any, cast

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.findings.fields import Finding, record
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES
from keras_cabsa.src.data.preprocessing.passages import encode_passages
from keras_cabsa.src.layers.functions import steps_like
from keras_cabsa.src.models.prediction.network import Features
from keras_cabsa.src.models.prediction.span_finding import encode
from keras_cabsa.src.utils.backends import Tensor


def with_suffix(reader: Any, features: Features, categories: Tensor) -> dict[str, Tensor]:
    """Appends to each text its category's suffix, as `CategoryPreprocessor` does."""
    width = max(map(len, reader.suffixes))
    batch = {
        name: ops.pad(
            ops.cast(features[name], "int32"),
            ((0, 0), (0, width)),
            constant_values=padding,
        )
        for name, padding in TOKEN_FEATURES.items()
    }
    steps = steps_like(batch["token_ids"])
    past = steps - ops.sum(batch["padding_mask"], axis=1, keepdims=True)
    lengths = ops.take(ops.array([*map(len, reader.suffixes)], "int32"), categories)
    is_suffix = (past >= 0) & (past < lengths[:, None])
    cells = categories[:, None] * width + ops.clip(past, 0, width - 1)

    def looked_up(table: list[list[int]]) -> Tensor:
        flat = [x for row in table for x in row + [0] * (width - len(row))]
        return ops.take(ops.array(flat, "int32"), cells)

    suffix = {
        "token_ids": looked_up(reader.suffixes),
        "aspect_mask": looked_up(reader.marks),
    }
    suffix |= {"padding_mask": 1, "segment_ids": 1, "position_ids": steps}
    return batch | {
        name: ops.where(is_suffix, x, batch[name]) for name, x in suffix.items()
    }


def detect(model: keras.Model, features: Features) -> tuple[Tensor, Tensor]:
    """Returns by text and category whether it is there, and the answers for it."""
    first = ops.zeros_like(ops.cast(features["token_ids"][:, 0], "int32"))
    tokens = encode(model, with_suffix(model.preprocessor, features, first))
    logits, present, answers = model.span_finder(tokens), [], []
    for category in range(len(model.categories)):
        batch = with_suffix(model.preprocessor, features, first + category)
        marks = batch["aspect_mask"]
        begins = ops.cast(ops.equal(ops.cumsum(marks, axis=1) * marks, 1), "float32")
        present.append(ops.sum((logits[..., 1] - logits[..., 0]) * begins, axis=1) > 0)
        answers.append(model.predictor.forward(batch, tokens=tokens))
    return ops.stack(present, axis=1), ops.stack(answers, axis=1)


def analyze(model: keras.Model, texts: list[str]) -> list[list[Finding]]:
    if not model.finds_aspects:
        raise ValueError(
            f"{model.name} classifies the categories that you name. To detect them, "
            'train a transformer that pools the "aspect", such as c-roberta.'
        )
    passages = encode_passages(model.preprocessor, texts)
    encoded = passages.encoded
    by_passage: dict[int, Any] = {}
    model.predictor.refresh()
    run = model.predictor.compile_once("detect", lambda features: detect(model, features))
    longer = len(model.preprocessor.suffixes[0])
    for rows, outputs in model.predictor.budget.run(
        encoded.lengths + longer,
        lambda rows, width: run(encoded.pad(rows, width - longer)),
    ):
        by_passage |= zip(
            rows, zip(*map(ops.convert_to_numpy, outputs), strict=True), strict=False
        )
    results: list[list[Finding]] = [[] for _ in texts]
    for row, at in enumerate(passages.texts):
        words = passages.spans[encoded.starts[row] :][: encoded.lengths[row]]
        words = words[words[:, 0] >= 0]
        shared: dict[str, Any] = {"sentence": texts[at][words[0, 0] : words[-1, 1]]}
        shared["truncated"] = bool(encoded.truncated[row])
        present, answers = by_passage[row]
        for category in np.flatnonzero(present):
            values = model.fields.decoded(answers[category].tolist()) | shared
            values |= {"category": model.categories[category], "opinions": []}
            results[at].append(record(model.fields.finding, values))
    return results


def f1_scores(model: keras.Model, rows: AspectDataset) -> dict[str, float]:
    """Returns the F1 of each text's categories, and of those with their labels."""
    every = (*rows, *rows.unlabelled)
    texts = [*dict.fromkeys(row.text for row in every)]
    true = {
        (x.text, label_key(x.category)): x.label and label_key(x.label)
        for x in every
        if x.category
    }
    partial = {row.text for row in every if row.fully_marked is False}
    found: dict[Any, str] = {}
    for text, findings in zip(texts, analyze(model, texts), strict=True):
        for finding in sorted(
            cast(list[Any], findings), key=lambda each: each["confidence"]
        ):
            key = text, label_key(finding["category"])
            if text not in partial or key in true:
                found[key] = label_key(finding["label"])
    conflicts = {key for key, label in true.items() if label is None}
    ours, theirs = (
        {pair for pair in x.items() if pair[0] not in conflicts} for x in (found, true)
    )
    return {"detection_f1": _f1(found.keys(), true.keys()), "joint_f1": _f1(ours, theirs)}


def _f1(found: Any, true: Any) -> float:
    return 2 * len(found & true) / max(len(found) + len(true), 1)
