"""Trains and scores models of categories on SemEval-2014's restaurants.

    python benchmarks/categories.py c-bert c-atae-lstm c-roberta

A tenth of the training sentences chooses the epoch. With --validation, the test set is
not scored, which is for choosing settings.
"""

import argparse
import os
from pathlib import Path

import pandas as pd

import keras_cabsa as cabsa

FOLDER = Path(os.environ["KERAS_CABSA_DATA"], "semeval-xml")
RESULTS = Path(__file__).with_name("results") / "categories.csv"
SETTINGS = {"c-bert": {"backbone": "hf://sentence-transformers/all-MiniLM-L6-v2"}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+")
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    names = "Restaurants_Train_v2.xml", "Restaurants_Test_Gold.xml"
    train, test = (cabsa.datasets.read(FOLDER / x, categories=True) for x in names)
    for name in options.models:
        recipe = cabsa.recipes.Recipe(name, SETTINGS.get(name, {}))
        trained = cabsa.recipes.train(recipe, train, verbose=2)
        rows = trained.validation if options.validation else test
        report = cabsa.evaluation.score(trained.model, rows)
        row = {"model": name, "epoch": trained.epoch, "accuracy": report.accuracy}
        table = pd.DataFrame([row | {"detection_f1": report.detection_f1}]).round(4)
        print(table.to_string(index=False), flush=True)
        if not options.validation:
            table.to_csv(RESULTS, mode="a", header=not RESULTS.exists(), index=False)


if __name__ == "__main__":
    main()
