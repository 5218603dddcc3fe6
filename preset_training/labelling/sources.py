"""The real files that sentences are taken from, in `$KERAS_CABSA_DATA/real`."""

import hashlib
import math
import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd


class Source(NamedTuple):
    """`questions` maps each column of text to its question, or to a column of them."""

    questions: dict[str, str]
    rating: str
    best: int
    worst: int
    sentences: int
    separator: str = ","


class Answer(NamedTuple):
    """One cell of text. `mood` is its rating, from -1 at worst to 1 at best."""

    text: str
    question: str
    mood: float


TRAINED_ON = {
    "lounges": Source({"content": ""}, "overall_rating", 5, 1, 1500),
    "bank_apps": Source({"review_text": ""}, "rating", 5, 1, 1500),
    "employees": Source(
        {"review_text_pro": "Pros", "review_text_con": "Cons"}, "ratings", 5, 1, 1300
    ),
    "patients": Source(
        {"FFT answer": "FFT question"}, "FFT categorical answer", 1, 5, 1000
    ),
}
# The sentences of the public set of app features, which marks only features in them.
APPS = "apps"
# No model learns from these, and nothing is chosen by them.
UNSEEN = {
    "browser_app": Source({"Review Text": ""}, "Star Rating", 5, 1, 120),
    "shop_fr": Source({"commentaire": ""}, "note", 5, 1, 80, ";"),
}


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def answers_of(name: str) -> dict[str, Answer]:
    """Returns a file's distinct texts by their hashes."""
    folder = Path(os.environ["KERAS_CABSA_DATA"])
    if name == APPS:
        sheet = pd.read_excel(folder / "app-features" / "Ground_truth.xlsx", dtype=str)
        texts = sheet["Sentence content"].dropna().str.strip()
        return {text_hash(text): Answer(text, "", math.nan) for text in texts}
    source, path = (TRAINED_ON | UNSEEN)[name], folder / "real" / f"{name}.csv"
    table = pd.read_csv(path, sep=source.separator, dtype=str, keep_default_na=False)
    ratings = pd.to_numeric(table[source.rating], errors="coerce")
    moods = 2 * (ratings - source.worst) / (source.best - source.worst) - 1
    moods = moods.where(moods.abs() <= 1)
    answers: dict[str, Answer] = {}
    for column, question in source.questions.items():
        questions = table.get(question, [question] * len(table))
        for answer in map(Answer, table[column], questions, moods):
            if answer.text.strip() not in ("", "null"):
                answers.setdefault(text_hash(answer.text), answer)
    return answers
