"""Trains a ready model on a partly checked sheet of its findings, as the guide describes.

    python benchmarks/partly_checked.py lounges.csv [MODEL]

The sheet keeps a third of the findings in 60 reviews. The model must go on finding the
others, here in 200 reviews that it did not train on. A finding counts as kept if its
aspect, or for want of one its first opinion, begins at the same place.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import keras_cabsa as cabsa
from keras_cabsa.src import cli


def kinds_by_place(name, texts):
    kinds = {}
    for index, findings in enumerate(cabsa.models.load(name).analyze(texts)):
        for finding in findings:
            leader = finding if finding["aspect"] else finding["opinions"][0]
            kinds[index, leader["start"]] = finding["kind"]
    return kinds


def main(file, name="reviews-small"):
    reviews = pd.Series(cabsa.datasets.read_texts(file), name="review")
    reviews = reviews.sample(260, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        checked = Path(folder, "reviews.csv")
        sheet = Path(folder, "sheet.xlsx")
        mine = Path(folder, "mine.keras")
        reviews[:60].to_csv(checked, index=False)
        line = ["predict", name, str(checked), "--out", str(sheet)]
        cli.app(line, standalone_mode=False)
        third = pd.read_excel(sheet).sample(frac=1 / 3, random_state=0)
        third.sort_index().to_excel(sheet, index=False)
        line = ["train", str(sheet), "--from", name, "--out", str(mine)]
        cli.app(line, standalone_mode=False)
        others = reviews[60:].tolist()
        before = kinds_by_place(name, others)
        after = kinds_by_place(mine, others)
    kept = len(before.keys() & after.keys()) / len(before)
    print(f"Findings: {len(before)} to {len(after)}. Of the first, {kept:.1%} are kept.")
    complaints = [list(kinds.values()).count("complaint") for kinds in (before, after)]
    print("Complaints: {} to {}.".format(*complaints))


if __name__ == "__main__":
    main(*sys.argv[1:])
