"""This package's contenders. Each function returns the work to time."""

import subprocess
import sys
import tempfile
from pathlib import Path

import keras_cabsa as cabsa


def epoch(name, rows, repeats=1):
    """Trains a model for one epoch, on the rows `repeats` times over."""
    model = cabsa.models.create(name, rows)
    return lambda rows: model.fit(rows[list(range(len(rows))) * repeats], verbose=0)


def ready(name, method, *, mixed_precision=False):
    model = cabsa.models.load(name)
    model.mixed_precision = mixed_precision
    return getattr(model, method)


def command(*arguments):
    """Runs Python in a new process, in a folder with a file of one review."""

    def work(texts):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "review.txt").write_text(texts[0] + "\n", "utf-8")
            line = [sys.executable, *arguments]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)

    return work
