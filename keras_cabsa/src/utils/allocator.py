"""Has glibc keep the memory that a training step frees, for the next step to use.

By default glibc hands each large block back to the kernel, which must then map and
zero it again, page by page. That can take a third of training's CPU time.
"""

import ctypes
import os
import platform

SWITCH = "KERAS_CABSA_TUNE_ALLOCATOR"
# `mallopt`'s parameters, by their numbers in malloc.h.
_SETTINGS = {
    -1: 2**31 - 1,  # M_TRIM_THRESHOLD: the heap does not shrink.
    -2: 2**26,  # M_TOP_PAD: nor is a thread's heap, which is at most this large, dropped.
    -3: 2**31 - 1,  # M_MMAP_THRESHOLD: large blocks come from the heap too.
}


def keep_freed_memory() -> bool:
    """Tunes the whole process's allocator, and tells whether it did.

    TensorFlow undoes one setting during its first `fit`, so this may have to be repeated.
    It leaves alone a process whose owner has tuned the allocator or set `SWITCH` to 0.
    """
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(
        f"MALLOC_{name}_" in os.environ
        for name in ("TRIM_THRESHOLD", "TOP_PAD", "MMAP_THRESHOLD", "MMAP_MAX")
    )
    if is_tuned or os.environ.get(SWITCH) == "0" or platform.libc_ver()[0] != "glibc":
        return False
    mallopt = ctypes.CDLL(None).mallopt
    successes = [mallopt(parameter, value) == 1 for parameter, value in _SETTINGS.items()]
    return all(successes)
