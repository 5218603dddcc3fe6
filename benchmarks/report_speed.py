"""Times `report` from an empty cache: the first ever, a new one, and the same again.

python benchmarks/report_speed.py lounges.csv
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def report_seconds(file: Path | str, cache: str) -> float:
    command = [sys.executable, "-m", "keras_cabsa", "report", str(file)]
    environment = os.environ | {"KERAS_CABSA_CACHE": cache}
    started = time.perf_counter()
    subprocess.run(command, cwd=cache, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def main(file: Path) -> None:
    runs = {
        "The bundled sample, with the models' conversion": "sample",
        "A new report": file,
        "The same again": file,
    }
    with tempfile.TemporaryDirectory() as cache:
        for title, source in runs.items():
            print(f"{title}: {report_seconds(source, cache):.0f} s", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
