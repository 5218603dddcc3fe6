"""The answers of `classify`, for aspects that the user names."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.files.errors import shorten
from keras_cabsa.src.data.findings.fields import Answer, Fields, record
from keras_cabsa.src.data.findings.frames import frame
from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.data.text.spans import is_inside_word


def as_table(rows: Any, aspects: Any) -> Any:
    """Returns the table that `classify(rows, aspects)` means."""
    if aspects is None:
        if isinstance(rows, str) and not os.path.exists(rows):  # noqa: PTH110
            raise ValueError(
                f"{shorten(rows)} is not a file. If it is a text, name its aspect too, "
                "as in `classify(text, 'service')`, or find its aspects with `analyze`."
            )
        return rows
    if not isinstance(rows, str):
        rows = list(rows)
    if not isinstance(aspects, str):
        aspects = list(aspects)
    # A single text goes with every aspect, and a single aspect with every text.
    if isinstance(rows, str):
        rows = [rows] * (1 if isinstance(aspects, str) else len(aspects))
    if isinstance(aspects, str):
        aspects = [aspects] * len(rows)
    return {"text": rows, "aspect": aspects}


def answers_frame(
    table: Any, rows: AspectDataset, answers: Sequence[Answer], fields: Fields
) -> pd.DataFrame:
    """Returns the answers beside the user's columns, or beside a data set's labels."""
    if isinstance(table, AspectDataset):
        table = table.to_frame().filter(["text", "label"])
    return frame(table, rows.texts, [[answer] for answer in answers], fields.answer)


def without_unknown(model: Any, rows: Sequence[Example]) -> Sequence[Example]:
    """Takes away each category that a model lacks, so that its row is not `found`."""
    preprocessor = model.preprocessor
    if not isinstance(preprocessor, CategoryPreprocessor):
        return rows
    return [
        row
        if preprocessor.knows(row.category)
        else dataclasses.replace(row, category=None)
        for row in rows
    ]


def classified(
    model: Any,
    rows: Sequence[Example],
    batch_size: int | None = None,
    verbose: int | str = 0,
) -> list[Answer]:
    """Returns an answer for each row. One with an empty span is not `found`."""
    encoded = model.preprocessor.encode(AspectDataset(row for row in rows if row.aspect))
    numbers = model.predictor.answers(encoded, batch_size, verbose)
    outcomes = zip(numbers.tolist(), encoded.truncated.tolist(), strict=True)
    answers = []
    for row in rows:
        values: dict[str, Any] = {
            "truncated": False,
            "inside_word": False,
            "found": False,
        }
        if row.aspect:
            own_numbers, is_truncated = next(outcomes)
            values |= model.fields.decoded(own_numbers)
            values |= {"aspect": row.aspect, "truncated": is_truncated, "found": True}
        if row.aspect and not model.preprocessor.categories:
            values["start"] = row.start
            values["end"] = row.end
            values["inside_word"] = is_inside_word(row.text, row.start, row.end)
        answers.append(record(model.fields.answer, values))
    return answers
