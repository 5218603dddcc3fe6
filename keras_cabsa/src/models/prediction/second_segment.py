"""Appends an aspect or a category to encoded text, as tensors.

The preprocessors do the same on the host. An export, and a model that finds its own
aspects, have the text's features already and need only this part.
"""

from keras import ops

from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.layers.functions import steps_like
from keras_cabsa.src.models.prediction.network import Features
from keras_cabsa.src.utils.backends import Tensor


def with_aspect(
    preprocessor: Preprocessor, features: Features, start: Tensor, length: Tensor
) -> dict[str, Tensor]:
    """Appends the tokens of each row's aspect, whose `start` and `length` are columns."""
    opening = preprocessor.second_start_ids
    closing = preprocessor.second_end_ids
    width = len(opening) + preprocessor.max_appended + len(closing)
    places = ops.arange(width, dtype="int32")[None]
    aspect_end = len(opening) + ops.minimum(length, preprocessor.max_appended)
    is_copied = (places >= len(opening)) & (places < aspect_end)
    source = ops.where(is_copied, start + places - len(opening), 0)
    token_ids = ops.take_along_axis(features["token_ids"], source, axis=1)
    for at, special in enumerate(opening):
        token_ids = ops.where(ops.equal(places, at), special, token_ids)
    for at, special in enumerate(closing):
        token_ids = ops.where(ops.equal(places, aspect_end + at), special, token_ids)
    return _append(
        features,
        {"token_ids": token_ids},
        aspect_end + len(closing),
        restart_positions=preprocessor.input_form == "separate",
    )


def with_category(
    preprocessor: CategoryPreprocessor, features: Features, category_ids: Tensor
) -> dict[str, Tensor]:
    """Appends the suffix of each row's category, and marks its name as the aspect."""
    lengths = [len(suffix) for suffix in preprocessor.suffixes]

    def looked_up(table: list[list[int]]) -> Tensor:
        padded = [row + [0] * (max(lengths) - len(row)) for row in table]
        return ops.take(ops.array(padded, "int32"), category_ids, axis=0)

    segment = {
        "token_ids": looked_up(preprocessor.suffixes),
        "aspect_mask": looked_up(preprocessor.marks),
    }
    own_lengths = looked_up([[length] for length in lengths])[:, :1]
    return _append(features, segment, own_lengths, restart_positions=False)


def _append(
    features: Features, segment: Features, lengths: Tensor, *, restart_positions: bool
) -> dict[str, Tensor]:
    """Puts the first `lengths` tokens of `segment` right after each row's own."""
    width = segment["token_ids"].shape[1]
    widened = {}
    for name, padding in TOKEN_FEATURES.items():
        values = ops.cast(features[name], "int32")
        widened[name] = ops.pad(values, ((0, 0), (0, width)), constant_values=padding)
    steps = steps_like(widened["token_ids"])
    offsets = steps - ops.sum(widened["padding_mask"], axis=1, keepdims=True)
    is_appended = (offsets >= 0) & (offsets < lengths)
    appended = {
        "padding_mask": 1,
        "segment_ids": 1,
        "position_ids": offsets if restart_positions else steps,
    }
    for name, values in segment.items():
        appended[name] = ops.take_along_axis(values, ops.clip(offsets, 0, width - 1), 1)
    for name, values in appended.items():
        widened[name] = ops.where(is_appended, values, widened[name])
    return widened
