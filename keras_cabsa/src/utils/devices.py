"""What suits the device that this process computes on."""

import functools
import os
import warnings
from pathlib import Path

import keras

from keras_cabsa.src.utils import backends, gpu_driver

# More would fall out of a CPU's cache, and fewer would leave a GPU idle.
CPU_TOKENS = 2048
GPU_TOKENS = 32_768
# A batch of fixed shape is computed whole, however little it holds, so it is smaller.
STATIC_CPU_TOKENS = 512
STATIC_GPU_TOKENS = 16_384
_FIRST_WITH_BFLOAT16 = 8  # Ampere's compute capability.
# The last is what TensorFlow says when it cannot copy a batch to the GPU.
_OUT_OF_MEMORY = "resourceexhausted", "outofmemory", "memoryerror", "dsttensorisnotinit"
_INSTALLS = {
    "tensorflow": 'our gpu extra: pip install ".[gpu]"',
    "jax": 'pip install "jax[cuda12]"',
    "torch": "a CUDA build of PyTorch",
}


def batch_tokens() -> int:
    """Returns the tokens that one forward pass starts with."""
    return GPU_TOKENS if backends.has_gpu() else CPU_TOKENS


def static_batch_tokens() -> int:
    """Returns the most tokens in a packed forward pass whose shape is compiled."""
    return STATIC_GPU_TOKENS if backends.has_gpu() else STATIC_CPU_TOKENS


def round_width(width: int) -> int:
    """Rounds up to 16, 24, 32, 48, 64, 96 and so on, for rows that cannot be packed.

    On a GPU, where padding is cheap and compiling dear, the widths are 32, 64 and so on.
    """
    power = 1 << max(int(width) - 1, 15).bit_length()
    if backends.has_gpu():
        return max(power, 32)
    return power * 3 // 4 if 16 < width <= power * 3 // 4 else power


def fast_dtype() -> str:
    """Returns "bfloat16" if the device has instructions for it, and else "float32"."""
    if backends.has_gpu():
        is_fast = backends.gpu_details()[1] >= _FIRST_WITH_BFLOAT16
    else:
        is_fast = _cpu_is_fast_in_bfloat16()
    return "bfloat16" if is_fast else "float32"


@functools.cache
def _cpu_is_fast_in_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    if keras.backend.backend() == "jax" or not info.exists():
        return False
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0":
        return False
    return bool({"avx512_bf16", "amx_bf16"} & set(info.read_text().split()))


def is_out_of_memory(error: Exception) -> bool:
    """Each framework has its own class for it, and Keras may wrap that in another."""
    said = f"{type(error).__name__} {error}".lower().replace("_", "").replace(" ", "")
    return any(sign in said for sign in _OUT_OF_MEMORY)


def describe(dtype: str) -> str:
    """Returns a sentence on where the work is done, and warns of a GPU left unused."""
    warn_of_unusable_gpu()
    device = f"the GPU ({backends.gpu_details()[0]})" if backends.has_gpu() else "the CPU"
    precision = dtype if dtype == "float32" else f"mixed precision ({dtype})"
    return f"Running on {device} with {keras.backend.backend()}, in {precision}."


def warn_of_unusable_gpu() -> None:
    """Warns if the driver lists a GPU that the framework does not use."""
    if backends.has_gpu() or not gpu_driver.lists_gpu():
        return
    backend = keras.backend.backend()
    warnings.warn(
        f"This machine has a GPU that {backend} cannot use, so the CPU does the work. "
        f"It may lack the CUDA libraries, which come with {_INSTALLS[backend]}.",
        stacklevel=1,
    )
