"""Races the ready models and the LSTMs against what users would run instead.

pip install ".[benchmarks]"
python benchmarks/speed.py RACE ... [--rows N] [--rounds N]
"""

import argparse
import importlib
import tempfile
from functools import partial
from pathlib import Path

from timing.harness import race, report

import keras_cabsa as cabsa

BASES = {
    "reviews-small": "sentence-transformers/all-MiniLM-L6-v2",
    "reviews-base": "FacebookAI/roberta-base",
}
PIPELINE = """
from transformers import pipeline
print(pipeline("token-classification", {!r})(open("review.txt").read()))
"""


def _set_up(name, *arguments, **options):
    module, function = name.split(".")
    return getattr(importlib.import_module(f"timing.{module}"), function)(
        *arguments, **options
    )


def contender(name, *arguments, **options):
    """Names a function in `timing`, which only the contender's own process imports."""
    return partial(_set_up, name, *arguments, **options)


def training_rows(count):
    """Returns whole sentences from all over Restaurant14, with at least `count` rows."""
    rows = cabsa.datasets.load_split("restaurant14", "train")
    return rows if count >= len(rows) else rows.split(1.03 * count / len(rows))[1]


def reviews(count):
    return cabsa.datasets.load_split("dmaste", "unseen-validation").sentences[:count]


def analyze(name, count, _):
    return {
        f"{name}, float32": contender("ours.ready", name, "analyze"),
        f"{name}, bfloat16": contender(
            "ours.ready", name, "analyze", mixed_precision=True
        ),
        **{
            f"transformers pipeline, batch {x}": contender("peers.tagger", BASES[name], x)
            for x in (1, 16)
        },
    }, reviews(count)


def first_answer(name, *_):
    return {
        name: contender(
            "ours.command", "-m", "keras_cabsa", "predict", name, "review.txt"
        ),
        "transformers pipeline": contender(
            "ours.command", "-c", PIPELINE.format(BASES[name])
        ),
    }, reviews(1)


def lstm(count, _):
    rows = training_rows(count)
    names = ("c-atae-lstm", "atae-lstm", "c-lstm", "lstm")
    contenders = {name: contender("ours.epoch", name, rows) for name in names}
    return contenders | {
        "torch.nn.LSTM, packed": contender("peers.packed_lstm", rows)
    }, rows


def scaling(count, _):
    rows = training_rows(count)
    return {
        f"lstm, {times} times the rows": contender("ours.epoch", "lstm", rows, times)
        for times in (1, 10)
    }, rows


RACES = {
    "analyze-small": partial(analyze, "reviews-small"),
    "analyze-base": partial(analyze, "reviews-base"),
    "first-small": partial(first_answer, "reviews-small"),
    "first-base": partial(first_answer, "reviews-base"),
    "lstm": lstm,
    "scaling": scaling,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("races", nargs="+", choices=RACES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1000)
    options = parser.parse_args()
    for name in options.races:
        with tempfile.TemporaryDirectory() as folder:
            contenders, rows = RACES[name](options.rows, Path(folder))
            report(f"{name}, {len(rows):,} rows", race(contenders, rows, options.rounds))


if __name__ == "__main__":
    main()
