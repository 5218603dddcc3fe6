"""Shows that reading a file takes time and memory in line with its reviews.

    python benchmarks/reading.py

The reviews are DMASTE's, numbered to keep them distinct, with French dates and ratings.
"""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from keras_cabsa.datasets import load_split
from keras_cabsa.src.reviews.reading.review_table import read_reviews

MONTHS = ("janvier", "mars", "avril", "juillet", "août", "décembre")


def write(path, count):
    texts = load_split("dmaste", "train").sentences
    rng = np.random.default_rng(0)
    days = [
        f"{rng.integers(1, 29)} {rng.choice(MONTHS)} {rng.integers(2020, 2026)}"
        for _ in range(count)
    ]
    reviews = [f"{texts[at % len(texts)]} #{at}" for at in range(count)]
    table = {"avis": reviews, "date": days, "étoiles": rng.integers(1, 6, count)}
    pd.DataFrame(table).to_csv(path, index=False)


def measure(path):
    started = time.process_time()
    read_reviews(path)
    seconds = time.process_time() - started
    tracemalloc.start()
    read_reviews(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "reviews.csv")
        results = []
        write(path, 100)
        read_reviews(path)  # Loads the libraries.
        for count in (10_000, 100_000):
            write(path, count)
            results.append(measure(path))
    (short, small), (long, large) = results
    print(
        f"100,000 reviews take {long:.0f} s of CPU. Beside 10,000, that is "
        f"{long / short:.1f} times as long, and "
        f"{large / small:.1f} times the memory ({large / 1e6:.0f} MB)."
    )
