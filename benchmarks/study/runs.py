"""The CSV of finished runs."""

import base64
import csv
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn import metrics

RESULTS = Path(__file__).parents[1] / "results" / "accuracy.csv"
SCREENING = RESULTS.with_name("screening.csv")


class Job(NamedTuple):
    """What tells one run from another, as the CSV spells it."""

    model: str
    data: str
    posce: str
    seed: str
    settings: str

    @classmethod
    def of(cls, model, data, posce="no", seed=0, **settings):
        return cls(model, data, posce, str(seed), json.dumps(settings, sort_keys=True))


FIELDS = [
    *Job._fields,
    "epochs",
    "chosen_epoch",
    "valid_accuracy",
    "valid_macro_f1",
    "valid_loss",
    "test_accuracy",
    "test_macro_f1",
    "best_on_test_accuracy",
    "best_on_test_macro_f1",
    "seconds",
    "commit",
    "right_on_test",
]


def read(path=RESULTS):
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {Job(*map(row.get, Job._fields)): row for row in csv.DictReader(lines)}


def append(path, row):
    path.parent.mkdir(exist_ok=True)
    with path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, FIELDS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(row)


def scores(prefix, truth, predicted):
    macro_f1 = metrics.f1_score(truth, predicted, average="macro")
    return {
        f"{prefix}_accuracy": f"{metrics.accuracy_score(truth, predicted):.4f}",
        f"{prefix}_macro_f1": f"{macro_f1:.4f}",
    }


def pack(right):
    """Keeps one bit a test row, which paired intervals need."""
    return base64.b64encode(np.packbits(right)).decode()


def unpack(text, count):
    return np.unpackbits(np.frombuffer(base64.b64decode(text), "uint8"), count=count)
