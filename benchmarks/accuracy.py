"""Trains a grid of models, data sets and seeds, and keeps one CSV row a run.

Runs that the CSV already holds are skipped, so the same command resumes after a kill.
The epoch is chosen on validation; the best one on test is recorded for comparison
with the papers only.

    python benchmarks/accuracy.py --models lstm c-lstm --data laptop14 --posce no yes
"""

import argparse
import csv
import itertools
import json
import subprocess
import time
from pathlib import Path

import keras

import keras_cabsa as cabsa

RESULTS = Path(__file__).parent / "results" / "accuracy.csv"
KEY = ("model", "data", "posce", "seed", "settings")


class ScoreTest(keras.callbacks.Callback):
    """Scores each epoch on test, out of sight of the callback that chooses one."""

    def __init__(self, test: cabsa.datasets.AspectDataset) -> None:
        super().__init__()
        self.test = test
        self.scores: list[dict[str, float]] = []

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        self.scores.append(self.model.evaluate(self.test, verbose=0, return_dict=True))


def run(job: dict, keep: Path | None) -> dict:
    commit = subprocess.check_output(
        ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"], text=True
    )
    started, seed, posce = time.time(), int(job["seed"]), job["posce"] == "yes"
    keras.utils.set_random_seed(seed)
    train, test = cabsa.datasets.load(job["data"])
    train, valid = train.split(0.1, seed=seed)
    settings = json.loads(job["settings"])
    epochs = settings.pop("epochs", None)
    model = cabsa.models.create(job["model"], train, posce=posce, **settings)
    epochs = epochs or model.default_epochs
    update = cabsa.callbacks.PosCE.default_epoch(epochs)
    # With or without PosCE, the choice is among the same epochs.
    best, on_test = cabsa.callbacks.KeepBest(after_epoch=update), ScoreTest(test)
    callbacks = [on_test, *[cabsa.callbacks.PosCE(train, update)] * posce, best]
    model.fit(train, validation_data=valid, epochs=epochs, callbacks=callbacks, verbose=2)
    if keep:
        model.save(keep / "{model}-{data}-{posce}-{seed}.keras".format(**job))
    chosen, scores = best.history[best.best_epoch - 1], on_test.scores
    peak = max(scores, key=lambda each: each["accuracy"])
    figures = {
        "valid_accuracy": chosen["val_accuracy"],
        "valid_macro_f1": chosen["val_macro_f1"],
        "test_accuracy": scores[best.best_epoch - 1]["accuracy"],
        "test_macro_f1": scores[best.best_epoch - 1]["macro_f1"],
        "best_on_test_accuracy": peak["accuracy"],
        "best_on_test_macro_f1": peak["macro_f1"],
    }
    return {
        **job,
        "epochs": epochs,
        "chosen_epoch": best.best_epoch,
        **{name: f"{value:.4f}" for name, value in figures.items()},
        "seconds": round(time.time() - started),
        "commit": commit.strip(),
    }


def finished(path: Path) -> set[tuple[str, ...]]:
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {tuple(row[name] for name in KEY) for row in csv.DictReader(lines)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", required=True)
    parser.add_argument("--data", nargs="+", default=["restaurant14"])
    parser.add_argument("--posce", nargs="+", choices=["no", "yes"], default=["no"])
    parser.add_argument("--seeds", nargs="+", default=["0"])
    parser.add_argument("--settings", default="{}", help="JSON arguments of `create`")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--keep", type=Path, help="a folder for the trained models")
    options = parser.parse_args()
    settings = json.dumps(json.loads(options.settings), sort_keys=True)
    grid = itertools.product(options.seeds, options.data, options.models, options.posce)
    for seed, data, model, posce in grid:
        key = (model, data, posce, seed, settings)
        if key not in finished(options.results):
            row = run(dict(zip(KEY, key, strict=True)), options.keep)
            options.results.parent.mkdir(exist_ok=True)
            with options.results.open("a", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, row, lineterminator="\n")
                if not file.tell():
                    writer.writeheader()
                writer.writerow(row)
            keras.utils.clear_session()


if __name__ == "__main__":
    main()
