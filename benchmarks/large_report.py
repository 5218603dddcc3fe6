"""Measures the memory and the page of a report on many reviews.

    python benchmarks/large_report.py [--reviews 100000]

The model would take hours, so it reads one batch and then DMASTE's own marks stand in for
its findings. The reviews are DMASTE's, repeated with a number to keep them distinct.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait
from timing.harness import peak_gb

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.findings.fields import kind_of
from keras_cabsa.src.reviews.open_model import open_model
from keras_cabsa.src.reviews.reading.cleaning import masked, mended

SPLITS = ("train", "validation", "test", "unseen-validation", "unseen-test")


def findings(text, marks):
    def words(start, end):
        return {"text": text[start:end], "start": start, "end": end}

    return [
        {
            "aspect": aspect and text[slice(*aspect)],
            "start": aspect and aspect[0],
            "end": aspect and aspect[1],
            "label": opinion.label,
            "kind": kind_of(opinion.label),
            "confidence": 0.9,
            "opinions": [words(*opinion[:2])],
            "sentence": text,
        }
        for opinion, aspect in marks.opinions
    ]


def seconds_to_open(page):
    """Returns Chromium's time to show the summary, and then all complaints."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        started = time.perf_counter()
        browser.get(page.as_uri())
        shown = time.perf_counter()
        browser.execute_script("location.hash = '#reviews?kind=complaint'")
        WebDriverWait(browser, 60, 0.05).until(
            lambda x: x.find_elements("css selector", "#list li")
        )
        return shown - started, time.perf_counter() - shown


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reviews", type=int, default=100_000)
    parser.add_argument("--model", default="reviews-base")
    arguments = parser.parse_args()
    found = {
        text: findings(text, marks)
        for split in SPLITS
        for text, marks in marks_by_text(
            cabsa.datasets.load_split("dmaste", split)
        ).items()
        if masked(mended(text)).strip() == text
    }
    texts, rng, count = [*found], np.random.default_rng(0), arguments.reviews
    table = pd.DataFrame(
        {
            "review": [f"{texts[at % len(texts)]} #{at}" for at in range(count)],
            "date": np.datetime64("2024-01-01") + rng.integers(700, size=count),
            "stars": rng.integers(1, 6, size=count),
            "shop": rng.choice([*"ABCDE"], count),
        }
    )
    model = open_model(arguments.model)
    model.analyze(texts[:100])
    model.analyze = lambda chunk, **_: [found[text.rpartition(" #")[0]] for text in chunk]
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder, "reviews.csv"), index=False)
        started = time.perf_counter()
        summary = cabsa.reviews.summarize(file, model=model, by="shop", cache=False)
        summary.save(page := Path(folder, "report.html"))
        seconds, size = time.perf_counter() - started, page.stat().st_size / 1e6
        print(
            "Seconds to open, and to list reviews:", *np.round(seconds_to_open(page), 1)
        )
    print(summary)
    print(f"{seconds:.0f} s, a peak of {peak_gb():.1f} GB, and a page of {size:.2f} MB")


if __name__ == "__main__":
    main()
