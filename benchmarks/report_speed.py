"""Times `report` on a file, new and again, beside another checkout's.

    python benchmarks/report_speed.py lounges.csv OTHER_CHECKOUT

Each starts with an empty cache of findings. Graphs are converted before the clock starts,
and that time is shown apart.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(checkout, file, folder):
    settings = {"PYTHONPATH": str(checkout), "KERAS_CABSA_CACHE": str(folder)}
    command = [sys.executable, "-m", "keras_cabsa", "report", str(file)]
    started = time.perf_counter()
    subprocess.run(
        command, cwd=folder, env=os.environ | settings, check=True, capture_output=True
    )
    return time.perf_counter() - started


def main(file, other):
    times = {}
    for name, checkout in (("ours", Path(__file__).parents[1]), ("other", other)):
        with tempfile.TemporaryDirectory() as folder:
            first = seconds(checkout.resolve(), "sample", folder)
            runs = [seconds(checkout.resolve(), file.resolve(), folder) for _ in range(2)]
            times[name] = first, *runs
    names = "The bundled sample, with conversion", "A new report", "The same again"
    for name, ours, theirs in zip(names, times["ours"], times["other"], strict=True):
        print(f"{name}: {theirs / ours:.2f} times as fast ({ours:.0f} s, {theirs:.0f} s)")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
