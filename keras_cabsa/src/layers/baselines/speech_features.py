from typing import Any

import keras
import numpy as np
import scipy.fft
from keras import ops

from keras_cabsa.src.layers.functions import project, steps_like, with_mask, zero_masked
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.checks import check_positive
from keras_cabsa.src.utils.registration import serializable
from keras_cabsa.src.utils.sound import SAMPLE_RATE

# In samples: a frame of 25 ms begins every 10 ms.
HOP = 160
WINDOW = 400
FFT_LENGTH = 512
MEL_BINS = 40
COEFFICIENTS = 13


@serializable
class SpeechFeatures(keras.layers.Layer):
    """Computes 13 MFCCs, standardised within each sound, and two orders of differences.

    Maps a 16 kHz `waveform`, `(batch, samples)`, and its `length` to
    `(batch, frames, 39)` and the frames' mask. Samples past the length are ignored.

    Args:
        stride: Keeps one of this many frames, which are 10 ms apart.
    """

    def __init__(self, stride: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        check_positive("stride", stride)
        self.stride = stride
        self.spectrogram = keras.layers.MelSpectrogram(
            FFT_LENGTH,
            HOP,
            WINDOW,
            sampling_rate=SAMPLE_RATE,
            num_mel_bins=MEL_BINS,
            power_to_db=False,
            dtype="float32",
            name="spectrogram",
        )
        cosines = scipy.fft.dct(np.eye(MEL_BINS, dtype="float32"), norm="ortho")
        self._cosines = cosines[:, :COEFFICIENTS]

    def build(self, waveform_shape: Any) -> None:
        self.spectrogram.build(waveform_shape)

    def call(self, waveform: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        length = ops.cast(length, "int32")
        waveform = ops.where(steps_like(waveform) < length[:, None], waveform, 0.0)
        # The transform mirrors the end, which must be silence whatever the padding.
        power = self.spectrogram(ops.pad(waveform, ((0, 0), (0, FFT_LENGTH))))
        energy = ops.log(ops.swapaxes(power, 1, 2) + 1e-4)
        mfcc = project(energy, ops.convert_to_tensor(self._cosines))
        mask = steps_like(mfcc) * HOP < length[:, None]
        count = ops.maximum(ops.sum(ops.cast(mask, "float32"), axis=1), 1)[:, None, None]

        def mean(x: Tensor) -> Tensor:
            return ops.sum(zero_masked(x, mask), axis=1, keepdims=True) / count

        centred = zero_masked(mfcc - mean(mfcc), mask)
        standardised = centred * ops.rsqrt(mean(centred * centred) + 1e-2)
        deltas = _central_differences(standardised, mask)
        delta_deltas = _central_differences(deltas, mask)
        frames = ops.concatenate([standardised, deltas, delta_deltas], axis=-1)
        frames = ops.cast(frames, self.compute_dtype)
        mask = mask[:, :: self.stride]
        return with_mask(frames[:, :: self.stride], mask), mask

    def compute_output_spec(self, waveform: Any, length: Any) -> tuple[Any, Any]:
        steps = (waveform.shape[0], None)
        frames = keras.KerasTensor((*steps, 3 * COEFFICIENTS), self.compute_dtype)
        return frames, keras.KerasTensor(steps, "bool")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"stride": self.stride}


def _central_differences(frames: Tensor, mask: Tensor) -> Tensor:
    """Returns half of the difference between each frame's two neighbours."""
    padded = ops.pad(frames, ((0, 0), (1, 1), (0, 0)))
    return zero_masked(padded[:, 2:] - padded[:, :-2], mask) / 2
