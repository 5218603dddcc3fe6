"""Trains on a few labelled sentences, from a ready model and from scratch.

    python benchmarks/few_shot.py [--screen --set learning_rate=1e-4]

Each run is the `keras-cabsa train` command with its defaults, and a line of the results
file, so a killed study resumes. `--screen` scores on training sentences that no run
learns from, and leaves the test sets unseen.
"""

import argparse
import contextlib
import csv
import io
import tempfile
from pathlib import Path

import keras
import numpy as np

import keras_cabsa as cabsa
from keras_cabsa.src import cli

RESULTS = Path(__file__).with_name("results") / "few_shot.csv"
FIELDS = "data start texts settings accuracy macro_f1 other_accuracy other_triplet_f1"
OTHER_REVIEWS = 0.08


def trained(rows, start, options):
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.csv"), Path(folder, "preset")
        rows.to_frame().to_csv(file, index=False)
        line = ["train", str(file), "--out", str(out), "--as-preset", *options]
        line += ["--model", "c-roberta"] if start == "scratch" else ["--from", start]
        with contextlib.redirect_stdout(io.StringIO()):
            cli.app(line, standalone_mode=False)
        return cabsa.models.load(out)


def scores(model, test, others):
    model.mixed_precision = True
    own = cabsa.evaluation.score_probabilities(model.predict(test, verbose=0), test)
    values = [own.accuracy, own.macro_f1]
    if model.finds_aspects:
        rest = cabsa.evaluation.score(model, others)
        values += [rest.accuracy, rest.triplet_f1]
    return [f"{value:.4f}" for value in values]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--start", nargs="+", default=["reviews-base", "scratch"])
    parser.add_argument("--data", nargs="+", default=["laptop14", "restaurant14"])
    parser.add_argument("--texts", nargs="+", type=int, default=[0, 25, 100, 400])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--screen", action="store_true")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if not arguments.results.exists():
        arguments.results.write_text(FIELDS.replace(" ", ",") + "\n")
    done = [row[:4] for row in csv.reader(arguments.results.read_text().splitlines())]
    settings = " ".join(arguments.set + ["screen"] * arguments.screen)
    split = "unseen-validation" if arguments.screen else "unseen-test"
    others = cabsa.datasets.load_split("dmaste", split)
    others = others.split(OTHER_REVIEWS * (1 + arguments.screen))[1]
    for name in arguments.data:
        train, test = (x.with_restored_spacing() for x in cabsa.datasets.load(name))
        train, held = train.split(0.3)
        order = np.random.default_rng(0).permutation(train.sentences)
        for start in arguments.start:
            for count in arguments.texts:
                key = [name, Path(start).name, str(count), settings]
                if key in done or (start == "scratch" and not count):
                    continue
                wanted = set(order[:count])
                rows = (
                    train[[at for at, x in enumerate(train.texts) if x in wanted]]
                    if count
                    else None
                )
                options = [part for each in arguments.set for part in ("--set", each)]
                model = (
                    trained(rows, start, options) if count else cabsa.models.load(start)
                )
                row = key + scores(model, held if arguments.screen else test, others)
                with arguments.results.open("a", newline="") as file:
                    csv.writer(file, lineterminator="\n").writerow(row)
                keras.backend.clear_session()


if __name__ == "__main__":
    main()
