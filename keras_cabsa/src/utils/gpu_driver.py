"""Asks NVIDIA's driver for GPUs, which is far quicker than importing a framework."""

import os
import shutil
import subprocess


def lists_gpu() -> bool:
    """Tells whether the driver lists a GPU that the user has not hidden."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    program = shutil.which("nvidia-smi")
    if is_hidden or not program:
        return False
    return "GPU" in subprocess.run([program, "-L"], capture_output=True, text=True).stdout
