"""Scores a report's problems against the model-labelled lists in problems/.

    python benchmarks/problem_scores.py              # the tuning lists
    python benchmarks/problem_scores.py --held-out   # only once all choices are made

It needs real/ in $KERAS_CABSA_DATA. Names play no part: a problem is its set of reviews.
Each list is scored with no help, given only its problems' names, and with the chat
model's answer in problems/answers, if there is one.
"""

import argparse
import hashlib
import json
import os
import re
from pathlib import Path

import pandas as pd

import keras_cabsa as cabsa

LISTS = Path(__file__).parent / "problems"
HELD_OUT = ("employees_airbnb", "patients_111", "shop_fr")
TOP = 10
# The share of a reported problem's reviews that must have one listed problem.
MOSTLY = 0.6


def f1(listed, reported):
    """Matches the ten largest listed problems with the top twenty, best pairs first.

    Returns the mean F1 of the pairs' reviews, weighted by the listed problems' sizes.
    """
    largest = listed[:TOP]
    pairs = [
        (2 * len(wanted & found) / (len(wanted) + len(found)), row, column)
        for row, wanted in enumerate(largest)
        for column, found in enumerate(reported[: 2 * TOP])
    ]
    total = 0.0
    while pairs:
        score, best_row, best_column = max(pairs)
        total += score * len(largest[best_row])
        pairs = [
            (score, row, column)
            for score, row, column in pairs
            if row != best_row and column != best_column
        ]
    return total / sum(map(len, largest))


def real(listed, reported):
    """Returns the share of the top ten that are mostly one listed problem, each anew."""
    matched = set()
    for found in filter(None, reported[:TOP]):
        overlaps = [len(found & wanted) for wanted in listed]
        if max(overlaps) >= MOSTLY * len(found):
            matched.add(overlaps.index(max(overlaps)))
    return len(matched) / TOP


def listed_complaints(problems):
    rows = [set(each["rows"]) for each in problems if each["kind"] == "complaint"]
    return sorted(rows, key=len, reverse=True)


def reported_complaints(summary):
    found = summary.findings
    names = summary.problems.problem[summary.problems.kind == "complaint"]
    return [set(found.row[found.problem == name]) for name in names]


def reviews_of(labels):
    path = Path(os.environ["KERAS_CABSA_DATA"], "real", labels["file"])
    separator = ";" if path.name == "shop_fr.csv" else ","
    table = pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False)
    return table.iloc[labels["file_rows"]][labels["columns"]].reset_index(drop=True)


def digests_of(prompt):
    """Returns a short hash of each numbered clause of a prompt."""
    clauses = re.findall(r"(?m)^\d+ (.*)$", prompt)
    return [hashlib.sha256(clause.encode()).hexdigest()[:8] for clause in clauses]


def replaying(stored):
    """Returns a stand-in for the chat model that gave a stored answer.

    On another machine a few findings differ, so the clauses are numbered anew.
    """

    def ask(prompt):
        numbers = {digest: at for at, digest in enumerate(digests_of(prompt), start=1)}
        answered = dict(enumerate(stored["clause_digests"].split(), start=1))
        problems = []
        for problem in stored["problems"]:
            digests = [answered[number] for number in problem["clauses"]]
            clauses = [numbers[digest] for digest in digests if digest in numbers]
            problems.append(problem | {"clauses": clauses})
        return json.dumps({"problems": problems})

    return ask


def scores_of(name):
    labels = json.loads((LISTS / f"{name}.json").read_bytes())
    names = [{"name": x["name"], "kind": x["kind"]} for x in labels["problems"]]
    ways = {"no help": {}, "names": {"topics": {"problems": names}}}
    answer = LISTS / "answers" / f"{name}.json"
    if answer.exists():
        ways["ask"] = {"ask": replaying(json.loads(answer.read_bytes()))}
    listed = listed_complaints(labels["problems"])
    for way, options in ways.items():
        summary = cabsa.reviews.summarize(reviews_of(labels), **options)
        reported = reported_complaints(summary)
        yield name, way, f1(listed, reported), real(listed, reported)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--held-out", action="store_true")
    is_held_out = parser.parse_args().held_out
    names = sorted(path.stem for path in LISTS.glob("*.json"))
    names = [name for name in names if (name in HELD_OUT) == is_held_out]
    rows = [row for name in names for row in scores_of(name)]
    table = pd.DataFrame(rows, columns=["list", "way", "f1", "real"])
    print(table.round(2).to_string(index=False))
    print(table.groupby("way")[["f1", "real"]].mean().round(2))


if __name__ == "__main__":
    main()
