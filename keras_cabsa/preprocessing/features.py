"""The tensors that a preprocessor hands to a network."""

from collections.abc import Iterable
from typing import Any

# Each is `(batch, tokens)`, with this value on padding. All are int32, as in KerasHub:
# under `tf.distribute`, Keras cannot take boolean inputs.
TOKEN_FEATURES = {
    "token_ids": 0,
    "padding_mask": 0,
    "aspect_mask": 0,
    "word_ids": -1,
    "position_ids": 0,
    "segment_ids": 0,
}
# As a label, or as a target by token, it teaches nothing.
NO_LABEL = -1
# Says by its width alone how many sentences a batch has, at most.
SENTENCE_SLOTS = "sentence_slots"
AUDIO_FEATURES = {"waveform": ((None,), "float32"), "waveform_length": ((), "int32")}


def is_by_token(name: str) -> bool:
    """A plain model's further inputs by token are named so, and are padded with 0."""
    return name in TOKEN_FEATURES or name.startswith("token_")


class FeatureInputs(dict[str, Any]):
    """The `keras.Input`s of a network, each made when it is first looked up.

    | Name | For each token |
    |---|---|
    | `token_ids` | Its index in the vocabulary |
    | `padding_mask` | 0 on padding, else 1 |
    | `aspect_mask` | 1 on the aspect within the sentence |
    | `word_ids` | Its word's position in the sentence, or -1 outside it |
    | `position_ids` | Its position, which stays when Shapley takes words out |
    | `segment_ids` | 1 on the aspect appended to the sentence |

    An `AudioPreprocessor` also gives each row a `waveform` and its `waveform_length`.
    """

    def select(self, names: Iterable[str]) -> dict[str, Any]:
        """Returns the inputs in `names`, such as an encoder's `feature_names`."""
        return {name: self[name] for name in names}

    def __missing__(self, name: str) -> Any:
        import keras

        if name not in (known := [*TOKEN_FEATURES, *AUDIO_FEATURES]):
            raise KeyError(f"An input must be one of {known}, got {name!r}.")
        shape, dtype = AUDIO_FEATURES.get(name, ((None,), "int32"))
        self[name] = keras.Input(shape, dtype=dtype, name=name)
        return self[name]
