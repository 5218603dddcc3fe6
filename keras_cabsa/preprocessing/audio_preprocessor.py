import dataclasses
from typing import Any

import numpy as np

from keras_cabsa._core.registration import serializable
from keras_cabsa._core.sound import SAMPLE_RATE
from keras_cabsa.datasets.reading import as_dataset
from keras_cabsa.datasets.sounds import read_sound
from keras_cabsa.preprocessing.encoded import Encoded
from keras_cabsa.preprocessing.features import AUDIO_FEATURES
from keras_cabsa.preprocessing.preprocessor import Preprocessor


@serializable
class AudioPreprocessor(Preprocessor):
    """Adds `waveform` and `waveform_length`, from the file in each row's `audio`.

    Args:
        tokenizer: As in `Preprocessor`.
        max_seconds: Longer sounds are cut, and their rows count as truncated.
    """

    max_rows = 32

    def __init__(self, tokenizer: Any, *, max_seconds: float = 7.5, **kwargs: Any):
        super().__init__(tokenizer, **kwargs)
        if not max_seconds >= 0.05:
            raise ValueError(f"`max_seconds` must be 0.05 or more, got {max_seconds!r}.")
        self.max_seconds, self.max_samples = max_seconds, round(max_seconds * SAMPLE_RATE)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (*super().feature_names, *AUDIO_FEATURES)

    def encode(self, rows: Any) -> Encoded:
        """Checks the sounds of `rows` now, and reads them again for each batch."""
        rows = as_dataset(rows, labelled=False)
        one_each = {example.audio: example for example in reversed(rows.examples)}
        cut = {key: read_sound(row, self.max_samples)[1] for key, row in one_each.items()}

        def sounds(indices: np.ndarray) -> dict[str, np.ndarray]:
            waveform = np.zeros((len(indices), self.max_samples), "float32")
            length = np.zeros(len(indices), "int32")
            for at, row in enumerate(indices):
                samples, _ = read_sound(rows[row], self.max_samples)
                waveform[at, : len(samples)], length[at] = samples, len(samples)
            return {"waveform": waveform, "waveform_length": length}

        encoded = super().encode(rows)
        truncated = encoded.truncated | np.array([cut[row.audio] for row in rows], bool)
        return dataclasses.replace(encoded, truncated=truncated, row_features=sounds)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"max_seconds": self.max_seconds}
