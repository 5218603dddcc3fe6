"""Reads the sound files that rows name."""

import numpy as np

from keras_cabsa._core.sound import SAMPLE_RATE
from keras_cabsa.datasets.dataset import Example
from keras_cabsa.files.errors import DataError, shorten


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
