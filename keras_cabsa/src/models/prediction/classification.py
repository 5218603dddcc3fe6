"""The answers of `classify`, for aspects that the user names."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.files.errors import shorten
from keras_cabsa.src.data.findings.fields import Answer, record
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
    columns = {"text": rows, "aspect": aspects}
    lists = {name: list(x) for name, x in columns.items() if not isinstance(x, str)}
    count = max(map(len, lists.values()), default=1)
    return {name: lists.get(name, [x] * count) for name, x in columns.items()}


def without_unknown(model: Any, rows: Sequence[Example]) -> Sequence[Example]:
    """Takes away each category that a model lacks, so that its row is not `found`."""
    reader = model.preprocessor
    return [
        dataclasses.replace(row, category=None)
        if row.category and reader.categories and not reader.knows(row.category)
        else row
        for row in rows
    ]


def classified(
    model: Any,
    rows: Sequence[Example],
    batch_size: int | None = None,
    verbose: Any = 0,
) -> list[Answer]:
    """Returns an answer for each row. One with an empty span is not `found`."""
    encoded = model.preprocessor.encode(AspectDataset(row for row in rows if row.aspect))
    numbers = model.predictor.answers(encoded, batch_size, verbose).tolist()
    outcomes, answers = zip(numbers, encoded.truncated.tolist(), strict=True), []
    for row in rows:
        values: dict[str, Any] = dict.fromkeys(
            ("truncated", "inside_word", "found"), False
        )
        if row.aspect:
            own, is_cut = next(outcomes)
            values = model.fields.decoded(own) | {
                "aspect": row.aspect,
                "start": row.start,
                "end": row.end,
                "truncated": is_cut,
                "inside_word": is_inside_word(row.text, row.start, row.end),
                "found": True,
            }
            if model.preprocessor.categories:
                values |= {"start": None, "end": None, "inside_word": False}
        answers.append(record(model.fields.answer, values))
    return answers
