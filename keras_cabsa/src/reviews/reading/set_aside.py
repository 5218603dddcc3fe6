"""Finds the rows that are no review of their own: totals, and repeats of earlier rows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.data.files.cells import cell_text, is_figure
from keras_cabsa.src.data.files.word_lists import HINTS
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH
from keras_cabsa.src.data.text.stock_phrases import is_non_answer, is_short, text_key

Rows = Sequence[Mapping[str, Any]]

_MOST_TOTALS = 3
_FEWEST_IDS = 10
_COUNT = re.compile(r"\d+ ?[^\W\d]{0,12}")  # As in "36 reviews".


def count_totals(rows: Rows, text_columns: Sequence[str]) -> int:
    """Counts the last rows that hold no review, and a word such as "Total" or a sum."""
    count = 0
    while count < _MOST_TOTALS and len(rows) - count > 2:
        last = len(rows) - count - 1
        if not _is_totals(rows[last], rows[:last], text_columns):
            break
        count += 1
    return count


def _is_totals(row: Mapping[str, Any], above: Rows, text_columns: Sequence[str]) -> bool:
    cells = {name: cell_text(cell).strip() for name, cell in row.items()}
    for name in text_columns:
        text = cells.pop(name, "")
        if not is_non_answer(text) and not _COUNT.fullmatch(text):
            return False
    for name, cell in cells.items():
        column = [other.get(name) for other in above]
        is_label = HINTS.is_all("total", cell) and cell not in column
        if is_label or (is_figure(cell) and _is_sum(cell, column)):
            return True
    return False


def _is_sum(cell: str, column: Sequence[Any]) -> bool:
    numbers = pd.to_numeric(pd.Series(map(cell_text, column)), errors="coerce")
    total = pd.to_numeric(cell, errors="coerce")
    return bool(total == numbers.sum() and total > numbers.max())


def find_repeats(
    rows: Rows,
    days: pd.Series,
    text_columns: Sequence[str],
    read_columns: Sequence[str],
    *,
    has_a_row_an_aspect: bool,
) -> pd.Series:
    """Tells which reviews repeat an earlier one.

    A long text does so whatever its other cells. Two people can both write a short one,
    so its whole row must repeat, and the file must show that such a row is a copy.

    Args:
        read_columns: Those of the texts, the dates and the ratings.
    """
    # Not yet masked, since order numbers may be all that tells two complaints apart.
    texts = [
        " ".join(cell_text(row.get(name))[:MAX_TEXT_LENGTH] for name in text_columns)
        for row in rows
    ]
    keys = pd.Series([text_key(text) or text.strip() for text in texts], dtype=object)
    if has_a_row_an_aspect:
        return keys.duplicated() & (keys != "")
    is_long = pd.Series([not is_short(text) for text in texts], dtype=bool)
    equal_rows = keys.groupby([keys, _other_cells(rows, text_columns)], sort=False)
    earlier_copies = equal_rows.cumcount()
    if _are_ids(_other_cells(rows, read_columns)[earlier_copies == 0]):
        is_copy = earlier_copies > 0
    else:
        times = _times_exported(equal_rows.transform("size").where(is_long), days)
        is_copy = earlier_copies % times > 0
    return is_copy | (is_long & keys.duplicated())


def _other_cells(rows: Rows, names: Sequence[str]) -> pd.Series:
    """Returns each row's cells outside these columns, as one text without spaces."""
    joined = []
    for row in rows:
        cells = [cell_text(cell) for name, cell in row.items() if name not in names]
        joined.append("|".join("".join(cell.split()) for cell in cells))
    return pd.Series(joined, dtype=object)


def _are_ids(cells: pd.Series) -> bool:
    """Tells whether nearly every review has cells of its own, such as an id or a name."""
    return cells.nunique() >= max(0.9 * len(cells), _FEWEST_IDS)


def _times_exported(copies: pd.Series, days: pd.Series) -> np.ndarray:
    """Returns how many overlapping exports hold each row's day.

    Args:
        copies: How often the file has each row with a long text. The others are NaN.
        days: Each row's day. One without a long text goes by the days on both sides.
    """
    by_day = copies.groupby(days).min()
    by_day = np.fmin(by_day.ffill(), by_day.bfill())
    return by_day.reindex(days).fillna(1).to_numpy()
