"""The options that the data sets' examples share."""

import argparse

import keras

SMALL = "hf://sentence-transformers/all-MiniLM-L6-v2"


def parse(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", nargs="?", default="c-roberta")
    parser.add_argument("backbone", nargs="?", help="such as " + SMALL)
    parser.add_argument(
        "--quick", action="store_true", help="two epochs of MiniLM on a few rows"
    )
    options = parser.parse_args()
    if options.quick and "bert" in options.model:
        options.backbone = options.backbone or SMALL
    options.rows, options.epochs = (300, 2) if options.quick else (None, None)
    keras.utils.set_random_seed(0)
    return options
