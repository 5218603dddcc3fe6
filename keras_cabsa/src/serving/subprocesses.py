"""Runs a function in a new process, on TensorFlow and the CPU."""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

_STANDARD_ERROR = 2


class SubprocessError(RuntimeError):
    """The process failed. The message is what it wrote to its standard error."""


def run_on_tensorflow(
    module: str,
    function: str,
    arguments: Iterable[str | Path],
    *,
    imports: Iterable[str] = (),
    shows_output: bool = False,
) -> None:
    """Calls `module.function(*arguments)` in a process that finds the same modules.

    Args:
        arguments: They reach the function as strings.
        imports: Other modules to import first.
        shows_output: Whether what it prints goes to this process's standard error.
    """
    lines = [f"import {name}" for name in (*imports, "sys", module)]
    lines.append(f"{module}.{function}(*sys.argv[1:])")
    environment = os.environ | {
        "KERAS_BACKEND": "tensorflow",
        "CUDA_VISIBLE_DEVICES": "-1",
        "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path),
    }
    # With -P, the working folder is searched only if this process searches it too.
    process = subprocess.run(
        [sys.executable, "-P", "-c", "\n".join(lines), *map(str, arguments)],
        env=environment,
        stdout=_STANDARD_ERROR if shows_output else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    if process.returncode < 0:  # As when the system runs out of memory.
        raise SubprocessError(f"It was stopped by signal {-process.returncode}.")
    if process.returncode:
        status = f"It ended with status {process.returncode}."
        raise SubprocessError(process.stderr.strip() or status)
