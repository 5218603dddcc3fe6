"""Rows on which a model must answer for the aspect that was asked."""

import dataclasses

import numpy as np

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.marks import marks_by_text

CLAUSE_WORDS = 10
# None of them is among the joints that `training.join_opposites` trains on.
FORMS = (
    "{host} ({clause})",
    "{host}. {clause}.",
    "{clause}; even so {host}",
    "{host}, whereas {clause}, plus {other}",
    "{clause}... {host}",
)


def joined(held):
    """Returns each row that is not neutral, beside clauses of the opposite label.

    The clauses are short held-out sentences about other aspects. They are not scored.
    """
    clauses, rng, rows = {}, np.random.default_rng(0), []
    for text, marks in marks_by_text(held).items():
        if len(marks.labels) == 1 and len(text.split()) <= CLAUSE_WORDS:
            aspects = {text[start:end].lower() for start, end in marks.aspects}
            clauses.setdefault(*marks.labels, []).append((text.rstrip(".!? "), aspects))
    opposite, drawn = {"positive": "negative", "negative": "positive"}, {}
    for row in (row for row in held if row.label in opposite):
        if (row.text, row.label) not in drawn:
            pool = [
                text
                for text, aspects in clauses[opposite[row.label]]
                if not any(aspect in row.text.lower() for aspect in aspects)
            ]
            drawn[row.text, row.label] = rng.choice(FORMS), *rng.choice(pool, 2)
        form, clause, other = map(str, drawn[row.text, row.label])
        before, after = (
            x.format(clause=clause, other=other) for x in form.split("{host}")
        )
        host = row.text[: max(len(row.text.rstrip(".!? ")), row.end)]
        span = {"start": row.start + len(before), "end": row.end + len(before)}
        rows.append(dataclasses.replace(row, text=before + host + after, **span))
    return cabsa.datasets.AspectDataset(rows, labels=held.labels)
