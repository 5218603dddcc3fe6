"""Trains a ready model on a partly checked sheet of its findings, as the guide describes.

    python benchmarks/partly_checked.py lounges.csv [MODEL]

The sheet keeps a third of the findings in 60 reviews. The model must go on finding the
others, here in 200 reviews that it did not train on.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import keras_cabsa as cabsa
from keras_cabsa.src import cli


def counts(name, texts):
    found = cabsa.models.load(name).analyze(texts, as_frame=True).kind
    return found.count(), found.eq("complaint").sum()


def main(file, name="reviews-small"):
    texts = pd.Series(cabsa.datasets.read_texts(file), name="review").sample(
        260, random_state=0
    )
    with tempfile.TemporaryDirectory() as folder:
        reviews, sheet, mine = (Path(folder, x) for x in ("a.csv", "b.xlsx", "c.keras"))
        texts[:60].to_csv(reviews, index=False)
        cli.app(
            ["predict", name, str(reviews), "--out", str(sheet)], standalone_mode=False
        )
        pd.read_excel(sheet).sample(frac=1 / 3, random_state=0).sort_index().to_excel(
            sheet, index=False
        )
        cli.app(
            ["train", str(sheet), "--from", name, "--out", str(mine)],
            standalone_mode=False,
        )
        before, after = (counts(x, texts[60:].tolist()) for x in (name, mine))
    print(f"Findings: {before[0]} to {after[0]}. Complaints: {before[1]} to {after[1]}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
