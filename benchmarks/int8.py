"""Scores a ready model in int8 and in float32, on the same reviews.

    python benchmarks/int8.py reviews-small reviews-base

The reviews are the validation ones of DMASTE's unseen domains.
"""

import argparse

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.findings.f1 import f1_scores
from keras_cabsa.src.reviews.open_model import open_model


def distinct(found):
    return {
        (at, x["start"], x["end"], x["kind"], str(x["opinions"]))
        for at, findings in enumerate(found)
        for x in findings
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+")
    marks = marks_by_text(cabsa.datasets.load_split("dmaste", "unseen-validation"))
    for name in parser.parse_args().models:
        exact, fast = (open_model(name, exact=x).analyze([*marks]) for x in (True, False))
        before, after = (f1_scores(marks.values(), found) for found in (exact, fast))
        same = len(distinct(exact) & distinct(fast)) / len(distinct(exact))
        print(
            f"{name}: {same:.1%} of the findings in {len(marks):,} reviews are the same"
        )
        for score in before:
            print(
                f"  {score}: {before[score]:.2%} in float32, {after[score]:.2%} in int8"
            )


if __name__ == "__main__":
    main()
