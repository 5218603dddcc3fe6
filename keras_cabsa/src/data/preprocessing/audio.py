"""Reads the sound files that rows name, and adds them to the features."""

import dataclasses
from typing import Any

import numpy as np

from keras_cabsa.src.data.datasets.dataset import Example
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.files.errors import DataError, shorten
from keras_cabsa.src.data.preprocessing.features import AUDIO_FEATURES, Encoded
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.utils.registration import serializable
from keras_cabsa.src.utils.sound import SAMPLE_RATE


def read_sound(example: Example, max_samples: int) -> tuple[np.ndarray, bool]:
    """Returns a row's sound as 16 kHz mono, and whether it was cut at `max_samples`."""
    try:
        import soundfile
        import soxr
    except ImportError:
        raise RuntimeError(
            'Sound needs our audio extra: pip install ".[audio]".'
        ) from None
    place = example.place or shorten(example.text)
    if not example.audio:
        raise DataError(
            f"{place}: this model needs a sound file. Add an `audio` column, or name "
            "yours with `audio_column` (--audio-column); `explain` takes `audio`."
        )
    try:
        with open(example.audio, "rb") as raw, soundfile.SoundFile(raw) as file:  # noqa: PTH123
            rate = file.samplerate
            # A tenth of a second more shows whether the sound is cut.
            wanted = (max_samples + SAMPLE_RATE // 10) * rate // SAMPLE_RATE
            channels = file.read(wanted, "float32", always_2d=True)
    except (OSError, soundfile.LibsndfileError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.error_string
        raise DataError(
            f"{place}: cannot read the sound {example.audio!r} ({cause}). It must be "
            "a WAV, FLAC, Ogg or MP3 file."
        ) from None
    samples = soxr.resample(channels.mean(axis=1), rate, SAMPLE_RATE)
    if not len(samples) or not np.isfinite(samples).all():
        raise DataError(f"{place}: the sound {example.audio!r} is empty or not finite.")
    return np.clip(samples[:max_samples], -1, 1), len(samples) > max_samples


@serializable
class AudioPreprocessor(Preprocessor):
    """Adds `waveform` and `waveform_length`, from the file in each row's `audio`.

    Args:
        tokenizer: One of this package's, or KerasHub's for a supported backbone.
        max_seconds: Longer sounds are cut, and their rows count as truncated.
    """

    max_rows = 32

    def __init__(self, tokenizer: Any, *, max_seconds: float = 7.5, **kwargs: Any):
        super().__init__(tokenizer, **kwargs)
        if not max_seconds >= 0.05:
            raise ValueError(f"`max_seconds` must be 0.05 or more, got {max_seconds!r}.")
        self.max_seconds = max_seconds
        self.max_samples = round(max_seconds * SAMPLE_RATE)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (*super().feature_names, *AUDIO_FEATURES)

    def encode(self, rows: Any) -> Encoded:
        """Checks the sounds of `rows` now, and reads them again for each batch."""
        rows = as_dataset(rows, labelled=False)
        is_cut = {}
        for row in rows:
            if row.audio not in is_cut:
                _, is_cut[row.audio] = read_sound(row, self.max_samples)

        def sounds(indices: np.ndarray) -> dict[str, np.ndarray]:
            waveform = np.zeros((len(indices), self.max_samples), "float32")
            length = np.zeros(len(indices), "int32")
            for at, row in enumerate(indices):
                samples, _ = read_sound(rows[row], self.max_samples)
                waveform[at, : len(samples)] = samples
                length[at] = len(samples)
            return {"waveform": waveform, "waveform_length": length}

        encoded = super().encode(rows)
        sound_is_cut = np.array([is_cut[row.audio] for row in rows], bool)
        truncated = encoded.truncated | sound_is_cut
        return dataclasses.replace(encoded, truncated=truncated, row_features=sounds)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"max_seconds": self.max_seconds}
