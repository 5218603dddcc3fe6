"""From bare texts to findings, by a model's `span_finder` and its own classifier.

`find_spans` and `label_spans` are tensor functions that an export runs too.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.data.findings.assembling import findings_from, leading_spans
from keras_cabsa.src.data.findings.fields import Finding
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES
from keras_cabsa.src.data.preprocessing.passages import Passages, encode_passages
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.layers.functions import steps_like
from keras_cabsa.src.models.prediction.network import Features
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.backends import Tensor


class Batch(NamedTuple):
    """Some passages, by index, with their padded features and encoded tokens."""

    rows: np.ndarray
    features: Features
    tokens: Tensor


def encode(model: keras.Model, features: Features) -> Tensor:
    how = model.predictor.encoder_mode(features)
    return model.predictor.network.encoder(features, training=False, **how)


def find_spans(model: keras.Model, features: Features) -> tuple[Tensor, Features]:
    """Returns the passages' encoded tokens, and the spans that the finder sees."""
    tokens = encode(model, features)
    return tokens, model.span_finder.find(tokens, features["word_ids"])


def label_spans(
    model: keras.Model,
    features: Features,
    tokens: Tensor,
    spans: Tensor,
    slots: Tensor,
) -> Tensor:
    """Returns the answers for `spans`: rows of passage, first token and length.

    Where the encoder sees no aspect, the head reads `tokens` and nothing is encoded
    again. `slots` counts up to the width of a row with its aspect appended.
    """
    rows, start, length = spans[:, 0], spans[:, 1:2], spans[:, 2:]
    batch = {name: ops.take(x, rows, axis=0) for name, x in features.items()}
    steps = steps_like(batch["token_ids"])
    batch["aspect_mask"] = ops.cast((start <= steps) & (steps < start + length), "int32")
    if model.preprocessor.max_appended:
        batch = _with_aspect_appended(model.preprocessor, batch, start, length, slots)
    elif model.predictor.network.encoder.posce is None:
        return model.predictor.forward(batch, tokens=ops.take(tokens, rows, axis=0))
    return model.predictor.forward(batch)


def appended_length(reader: Preprocessor, aspect_pieces: Any) -> Any:
    """Returns the second segment's length, for an aspect of so many pieces."""
    specials = reader.second_start_ids + reader.second_end_ids
    return len(specials) + ops.minimum(aspect_pieces, reader.max_appended)


def _with_aspect_appended(
    reader: Preprocessor, batch: Features, start: Tensor, length: Tensor, slots: Tensor
) -> dict[str, Tensor]:
    """Builds the second segment as `Preprocessor.encode` does."""
    opening, size = len(reader.second_start_ids), ops.minimum(length, reader.max_appended)
    past = slots - ops.sum(batch["padding_mask"], axis=1, keepdims=True)
    copies = (opening <= past) & (past < opening + size)
    source = ops.where(past < 0, slots, ops.where(copies, start + past - opening, 0))
    taken = {name: ops.take_along_axis(x, source, axis=1) for name, x in batch.items()}
    ids = taken["token_ids"]
    for first, specials in (
        (0, reader.second_start_ids),
        (opening + size, reader.second_end_ids),
    ):
        for at, special in enumerate(specials):
            ids = ops.where(ops.equal(past, first + at), special, ids)
    in_second = (past >= 0) & (past < opening + size + len(reader.second_end_ids))
    second = {
        "token_ids": ids,
        "padding_mask": 1,
        "segment_ids": 1,
        "position_ids": past if reader.input_form == "separate" else slots,
    }
    return {
        name: ops.where(
            past < 0, taken[name], ops.where(in_second, second.get(name, pad), pad)
        )
        for name, pad in TOKEN_FEATURES.items()
    }


def analyze(model: keras.Model, texts: list[str]) -> list[list[Finding]]:
    if not model.finds_aspects:
        raise ValueError(
            f"{model.name} classifies the aspects that you name. To find them in bare "
            "texts, load reviews-base, or train lcf-atepc or a transformer with "
            "`finder=True`."
        )
    passages = encode_passages(model.preprocessor, texts)
    return findings_in(model, texts, passages, encoded_batches(model, passages))


def encoded_batches(model: keras.Model, passages: Passages) -> Iterator[Batch]:
    model.predictor.refresh()
    run = model.predictor.compile_once("encode", lambda features: encode(model, features))

    def forward(rows: np.ndarray, width: int) -> tuple[Features, Tensor]:
        features = passages.encoded.pad(rows, width)
        return features, run(features)

    for rows, encoded in model.predictor.budget.run(passages.encoded.lengths, forward):
        yield Batch(rows, *encoded)


def findings_in(
    model: keras.Model,
    texts: list[str],
    passages: Passages,
    batches: Iterable[Batch],
) -> list[list[Finding]]:
    """Runs the heads alone, so that encoded batches can serve more than once."""
    find = model.predictor.compile_once("find", model.span_finder.find)

    def results() -> Iterator[Any]:
        for rows, features, tokens in batches:
            found = find(tokens, features["word_ids"])
            found = {
                name: ops.convert_to_numpy(x)[: len(rows)] for name, x in found.items()
            }
            yield rows, found, _labels(model, features, tokens, leading_spans(found))

    return findings_from(model.fields, texts, passages, results())


def _labels(
    model: keras.Model, features: Features, tokens: Tensor, spans: np.ndarray
) -> list[list[float]]:
    label = model.predictor.compile_once(
        "label", lambda *inputs: label_spans(model, *inputs)
    )
    few_shapes, answers = backends.compiles_each_shape(), []
    width = features["token_ids"].shape[1]
    size = max(model.predictor.budget.max_tokens // width, 1)
    for first in range(0, len(spans), size):
        part = spans[first : first + size]
        longest = model.preprocessor.max_length if few_shapes else part[:, 2].max()
        slots = np.arange(
            width + int(appended_length(model.preprocessor, longest)), dtype="int32"
        )
        filled = np.resize(part, (size, 3)) if few_shapes else part
        outputs = ops.convert_to_numpy(label(features, tokens, filled, slots))
        answers += outputs[: len(part)].tolist()
    return answers
