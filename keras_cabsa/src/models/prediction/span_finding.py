"""From bare texts to findings, by a model's `span_finder` and its own classifier.

`find_spans` and `label_spans` are tensor functions that an export runs too. They take a
span as a row of its passage, its first token and its length.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from keras import ops

from keras_cabsa.src.data.findings.assembling import findings_from, leading_spans
from keras_cabsa.src.data.findings.fields import Finding
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES, Encoded
from keras_cabsa.src.data.preprocessing.packing import BatchPlan
from keras_cabsa.src.data.preprocessing.passages import Passages, encode_passages
from keras_cabsa.src.layers.functions import steps_like
from keras_cabsa.src.models.prediction.budget import Job
from keras_cabsa.src.models.prediction.network import Features
from keras_cabsa.src.models.prediction.second_segment import with_aspect
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.backends import Tensor

if TYPE_CHECKING:
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier


class EncodedBatch(NamedTuple):
    """Some passages, by index, with their padded features and encoded tokens."""

    rows: np.ndarray
    features: Features
    tokens: Tensor


def encode(model: AspectClassifier, features: Features) -> Tensor:
    """Returns the encoder's tokens, as it computes them for a prediction."""
    return model.predictor.network.encode(features, **model.predictor.encoder_mode())


def find_spans(model: AspectClassifier, features: Features) -> tuple[Tensor, Features]:
    """Returns the passages' encoded tokens, and the spans that the finder sees."""
    tokens = encode(model, features)
    return tokens, model.span_finder.find(tokens, features["word_ids"])


def label_spans(
    model: AspectClassifier, features: Features, tokens: Tensor, spans: Tensor
) -> Tensor:
    """Returns the answers for `spans`, from the passages' `tokens` where it can."""
    rows = _span_features(model, features, spans)
    if not _encodes_each_span(model):
        return model.predictor.forward(rows, ops.take(tokens, spans[:, 0], axis=0))
    longest = ops.max(ops.sum(rows["padding_mask"], axis=1))
    return model.predictor.forward({name: x[:, :longest] for name, x in rows.items()})


def _encodes_each_span(model: AspectClassifier) -> bool:
    """Tells whether the encoder is shown the aspect: as a pair, or through PosCE."""
    encoder = model.predictor.network.encoder
    has_posce = encoder is not None and encoder.posce is not None
    return has_posce or model.preprocessor.max_appended > 0


def _span_features(
    model: AspectClassifier, features: Features, spans: Tensor
) -> Features:
    """Returns one row of features for each span, which is marked as its aspect."""
    passage, start, length = ops.split(spans, 3, axis=1)
    rows = {name: ops.take(x, passage[:, 0], axis=0) for name, x in features.items()}
    steps = steps_like(rows["token_ids"])
    rows["aspect_mask"] = ops.cast((start <= steps) & (steps < start + length), "int32")
    if model.preprocessor.max_appended:
        return with_aspect(model.preprocessor, rows, start, length)
    return rows


def analyze(model: AspectClassifier, texts: list[str]) -> list[list[Finding]]:
    """Returns each text's findings."""
    if not model.finds_aspects:
        raise ValueError(
            f"{model.name} classifies the aspects that you name. To find them in bare "
            "texts, load reviews-base, or train lcf-atepc or a transformer with "
            "`finder=True`."
        )
    passages = encode_passages(model.preprocessor, texts)
    return findings_in(model, texts, passages, encoded_batches(model, passages))


def encoded_batches(
    model: AspectClassifier, passages: Passages
) -> Iterator[EncodedBatch]:
    """Runs the encoder over the passages, a batch at a time."""
    predictor = model.predictor
    predictor.refresh()
    run = predictor.compile_once("encode", functools.partial(encode, model))

    def forward(plan: BatchPlan) -> EncodedBatch:
        features = plan.features(passages.encoded)
        padded = {name: features[name] for name in TOKEN_FEATURES}
        return EncodedBatch(plan.rows, padded, run(features))

    job = Job(passages.encoded.lengths, packed=True)
    for _, batch in predictor.budget.run(job, forward):
        yield batch


def findings_in(
    model: AspectClassifier,
    texts: list[str],
    passages: Passages,
    batches: Iterable[EncodedBatch],
) -> list[list[Finding]]:
    """Runs the heads alone, so that encoded batches can serve more than once."""
    model.predictor.refresh()
    find = model.predictor.compile_once("find", model.span_finder.find)

    def found_and_labelled(batch: EncodedBatch) -> tuple[Any, ...]:
        outputs = find(batch.tokens, batch.features["word_ids"])
        count = len(batch.rows)
        found = {name: ops.convert_to_numpy(x)[:count] for name, x in outputs.items()}
        return batch.rows, found, _answers(model, batch, leading_spans(found))

    return findings_from(model.fields, texts, passages, map(found_and_labelled, batches))


def _answers(
    model: AspectClassifier, batch: EncodedBatch, spans: np.ndarray
) -> list[list[float]]:
    """Labels a batch's spans, in parts that are no larger than the batch itself."""
    predictor = model.predictor
    static_shapes = backends.compiles_each_shape()
    size, width = batch.features["token_ids"].shape
    if not static_shapes:
        size = max(size, predictor.budget.max_tokens // width)
    label = predictor.compile_once("label", functools.partial(label_spans, model))
    mark = predictor.compile_once("mark", functools.partial(_span_features, model))
    answers = []
    for start in range(0, len(spans), size):
        part = spans[start : start + size]
        count = len(part)
        if static_shapes:
            part = np.resize(part, (size, part.shape[1]))
        if _encodes_each_span(model):  # The new rows are packed as any others.
            marked = mark(batch.features, part)
            rows = {name: ops.convert_to_numpy(x)[:count] for name, x in marked.items()}
            outputs = predictor.answers(Encoded.from_padded(rows))
        else:
            outputs = ops.convert_to_numpy(label(batch.features, batch.tokens, part))
        answers += outputs[:count].tolist()
    return answers
