"""A finder and an encoder whose answers are known, so that a report's can be too."""

import functools
import re
import types

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer

import keras_cabsa as cabsa
from keras_cabsa.src.data.findings.fields import Fields, kind_of, record

LABELS = {"good": "positive", "great": "positive", "bad": "negative", "there": "neutral"}
IMPLICIT = {"Overpriced": "negative", "Never again": "negative", "Add a pool": "neutral"}
SYNONYMS = {"internet": "wifi", "waiter": "staff", "beds": "bed"}


class Finder:
    """Finds "The X was good" and the like."""

    name, finds_aspects, training_data = "rules", True, ()
    labels = ("negative", "neutral", "positive")
    reads_english_only = False
    predictor = types.SimpleNamespace(precision=lambda: "float32")
    fields = Fields(labels)

    def __init__(self, version=b"1"):
        self.read, self.version = [], version

    def fingerprint(self):
        return self.version

    def analyze(self, texts, questions):
        self.read += texts
        self.questions = questions
        pattern = f"The ([^.]+?) was ({'|'.join(LABELS)})|({'|'.join(IMPLICIT)})"
        return [[*map(self._finding, re.finditer(pattern, text))] for text in texts]

    def _finding(self, match):
        start, end = match.span(1) if match[1] else (None, None)
        first, last = match.span(match.lastindex)
        label = (LABELS | IMPLICIT)[match[match.lastindex]]
        opinions = [{"text": match[match.lastindex], "start": first, "end": last}]
        values = {"aspect": match[1], "start": start, "end": end, "label": label}
        values |= {"confidence": 0.9, "opinions": opinions, "sentence": match[0]}
        kind = "request" if match[0].startswith("Add") else kind_of(label)
        return record(self.fields.finding, values | {"kind": kind})


def embed(phrases):
    """Phrases are alike if they share words."""
    words = [[SYNONYMS.get(x, x) for x in phrase.lower().split()] for phrase in phrases]
    counter = HashingVectorizer(analyzer=list, n_features=4999, alternate_sign=False)
    return counter.transform(words).toarray().astype("f")


def summarize(reviews, **options):
    options = {"model": Finder(), "encoder": embed, "cache": False} | options
    return cabsa.reviews.summarize(reviews, **options)


@functools.cache
def hotel():
    """Sixty reviews in which the Wi-Fi fails half way, and the North's beds are bad."""
    rng, rows = np.random.default_rng(0), []
    for at, day in enumerate(pd.date_range("2025-01-01", periods=60, freq="6D")):
        site = ("North", "South")[at % 2]
        wifi = ("Wi-Fi", "wifi", "internet")[at % 9 // 3], ("good", "bad")[at >= 30]
        bed = rng.choice(["bed", "beds"]), ("bad", "great")[at % 2]
        staff = rng.choice(["staff", "waiter"]), rng.choice(["good", "good", "bad"])
        said = (
            [wifi] * (at % 3 == 0) + [bed] * (at % 5 < 2) + [staff] * (at % 4 in (0, 3))
        )
        parts = [f"The {aspect} was {opinion}." for aspect, opinion in said]
        parts += ["Overpriced."] * (at % 10 == 3) + [f"That was visit {at} of ours."]
        parts += ["Add a pool."] * (at % 20 == 7)
        text = " ".join(parts)
        rows.append((day.date(), site, max(5 - 2 * text.count("bad"), 1), text))
    return pd.DataFrame(rows, columns=["Date", "site", "stars", "review"])
