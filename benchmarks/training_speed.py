"""Times training, PosCE and a first answer beside what users would run instead.

    pip install ".[benchmarks]"
    python benchmarks/training_speed.py RACE ...

The weights are random, so it needs no network once Restaurant14 has been fetched or is in
KERAS_CABSA_DATA. Each contender has a new process, and its clock starts once its model is
loaded, so a run includes tokenising, tracing and compiling.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing.checkpoints import SIZES, write_checkpoint
from timing.runs import restaurant_rows

RUNS = Path(__file__).parent / "timing" / "runs.py"
COMMAND = sys.executable, "-m", "keras_cabsa"
PIPELINE = """
import sys, transformers
ask = transformers.pipeline("text-classification", sys.argv[1])
print(ask({"text": "Great food, slow service.", "text_pair": "service"}))
"""


class Races:
    """Each public method is a race. They share a folder, which holds the caches too."""

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self._folder = folder
        self._options = options
        self._environment = os.environ | {"KERAS_CABSA_CACHE": str(folder / "cache")}
        self._environment |= {
            "TRANSFORMERS_VERBOSITY": "error",
            "PYTHONWARNINGS": "ignore",
        }
        self._environment["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
        # An installed package has its bytecode, as `transformers` does.
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self._environment.setdefault("KERAS_CABSA_DATA", _usual_cache())

    def _checkpoint(self, size: str | None = None) -> str:
        size = size or self._options.size
        if not (self._folder / size).exists():
            train, test = restaurant_rows(None)
            write_checkpoint(self._folder / size, size, train.sentences + test.sentences)
        return str(self._folder / size)

    def _run(self, function: str, backend: str, size=None, **arguments) -> dict:
        arguments |= {"checkpoint": self._checkpoint(size), "count": self._options.rows}
        command = [sys.executable, RUNS, function, json.dumps(arguments)]
        environment = self._environment | {"KERAS_BACKEND": backend}
        output = subprocess.check_output(command, env=environment)
        return json.loads(output.splitlines()[-1])

    def _race(self, contenders: dict[str, dict], **shared) -> None:
        usual = self._run("usual_loop", "torch", **shared)["seconds"]
        print(f"{'The usual transformers loop':30}{usual:7.1f} s", flush=True)
        for title, arguments in contenders.items():
            ours = self._run("our_run", **arguments, **shared)
            print(
                f"{title:30}{ours['seconds']:7.1f} s {usual / ours['seconds']:5.1f}x  "
                f"(each epoch, then the prediction: {ours['parts']})",
                flush=True,
            )

    def gpu(self) -> None:
        """Four epochs of c-roberta in bfloat16, and a prediction."""
        contenders = {
            "PyTorch": {"backend": "torch"},
            "JAX, the first time": {"backend": "jax"},
            "JAX, again": {"backend": "jax"},
        }
        self._race(contenders, epochs=4, dtype="bfloat16")

    def cpu(self) -> None:
        """The same in float32 on TensorFlow, without and with PosCE. Pass --rows."""
        contenders = {
            "TensorFlow": {"backend": "tensorflow"},
            "TensorFlow, with PosCE": {"backend": "tensorflow", "posce": True},
        }
        self._race(contenders, epochs=4, dtype="float32")

    def posce(self) -> None:
        """A default PosCE update, beside bare forward passes."""
        for backend in self._options.backends:
            cost = self._run("posce_rate", backend)
            print(
                f"{backend}: {cost['coalitions']:,} coalitions of {cost['rows']:,} rows "
                f"in {cost['seconds']:.2f} s, at {cost['share']:.0%} of the bare rate. "
                f"The first update took {cost['first_seconds']:.1f} s.",
                flush=True,
            )

    def work(self) -> None:
        """The programs that JAX compiles, and the tokens computed for each real one."""
        for backend in self._options.backends:
            done = self._run("work_done", backend, "tiny")
            ratios = ", ".join(f"{job} {x:.2f}" for job, x in done["ratios"].items())
            print(f"{backend}: {ratios}", flush=True)
            if backend == "jax":
                print(f"jax: {done['large_programs']} large programs ({done['sizes']})")

    def first_answer(self) -> None:
        """One answer from a stored c-roberta in a new process, beside a pipeline's."""
        self._run("store_model", "tensorflow", path=str(self._folder / "own.keras"))
        row = 'text,aspect\n"Great food, slow service.",service\n'
        (self._folder / "one.csv").write_text(row, "utf-8")
        ours = []
        theirs = []
        for _ in range(3):
            ours.append(self._timed(*COMMAND, "predict", "own.keras", "one.csv"))
            theirs.append(self._timed(sys.executable, "-c", PIPELINE, self._checkpoint()))
        ours, theirs = statistics.median(ours), statistics.median(theirs)
        print(f"Ours {ours:.1f} s, the pipeline {theirs:.1f} s: {ours / theirs:.2f}")

    def kernel(self) -> None:
        """The kernel's share of the CPU time of a whole one-epoch `train` on MiniLM."""
        checkpoint = self._checkpoint("minilm")
        train, _ = restaurant_rows(self._options.rows)
        train.to_frame().to_csv(self._folder / "rows.csv", index=False)
        options = "--model", "c-bert", "--backbone", checkpoint, "--epochs", "1"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = self._timed(
            *COMMAND, "train", "rows.csv", *options, "--out", "own.keras"
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        user = after.ru_utime - before.ru_utime
        kernel = after.ru_stime - before.ru_stime
        print(f"{seconds:.0f} s, with {kernel / (user + kernel):.1%} in the kernel")

    def _timed(self, *command: str) -> float:
        started = time.perf_counter()
        subprocess.run(
            command,
            cwd=self._folder,
            env=self._environment,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - started


def _usual_cache() -> str:
    from keras_cabsa.src.utils.folders import cache_folder

    return str(cache_folder())


def main() -> None:
    names = [name.replace("_", "-") for name in vars(Races) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("races", nargs="+", choices=names)
    parser.add_argument("--rows", type=int, help="about this many training rows")
    parser.add_argument("--size", choices=SIZES, default="base")
    parser.add_argument("--backends", nargs="+", default=["torch", "jax"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        races = Races(Path(folder), options)
        for name in options.races:
            race = getattr(races, name.replace("-", "_"))
            print(f"\n{name}: {race.__doc__}", flush=True)
            race()


if __name__ == "__main__":
    main()
