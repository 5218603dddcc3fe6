"""Tells a sheet's last rows of totals from reviews that were left empty."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

import pandas as pd

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.text.stock_phrases import is_non_answer

_COUNT = re.compile(r"(\d{1,9}) ?[^\W\d]*")  # As in "36 reviews".
_FIGURE = re.compile(r"\d")
_MOST_TOTALS, _FEW_ROWS, _LABEL_WORDS = 3, 2, 3


def count_totals(rows: Sequence[Mapping[str, Any]], texts: Sequence[str]) -> int:
    """Counts the last rows that hold no review, and break their columns' habits."""
    last = [
        {name: cell_text(cell).strip() for name, cell in row.items()}
        for row in reversed(rows[_FEW_ROWS:][-_MOST_TOTALS:])
    ]
    last = [*takewhile(lambda row: _may_be_totals(row, texts), last)]
    # A short review just above the totals is one of the rows that they sum up.
    for count in range(len(last), 0, -1):
        if all(_is_totals(row, rows[:-count], texts, len(rows)) for row in last[:count]):
            return count
    return 0


def _may_be_totals(row: Mapping[str, str], texts: Sequence[str]) -> bool:
    """Totals have one short label at most, where a review has its author and more."""
    labels = [cell for cell in row.values() if cell and not _FIGURE.search(cell)]
    is_short = all(len(row.get(name, "").split()) <= _LABEL_WORDS for name in texts)
    return is_short and len(labels) <= 1


def _is_totals(
    row: Mapping[str, str],
    above: Sequence[Mapping[str, Any]],
    texts: Sequence[str],
    size: int,
) -> bool:
    said = [row[name] for name in texts if row.get(name)]
    others = [name for name in above[0] if name not in texts]
    gaps = sum(all(_cells(above, name)) for name in others if not row.get(name))
    # Lazy, so that a short review without a gap costs no pass over the file.
    columns = ((row[name], [*_cells(above, name)]) for name in others if row.get(name))
    pairs = ((own, cells) for own, cells in columns if all(cells))
    if not all(_is_count(text, size) for text in said):
        return gaps > 0 and any(_sums_up(*pair) for pair in pairs)
    return gaps + len(said) > 1 or any(_is_label(*x) or _sums_up(*x) for x in pairs)


def _cells(rows: Sequence[Mapping[str, Any]], name: str) -> Iterator[str]:
    return (cell_text(row.get(name)).strip() for row in rows)


def _is_count(text: str, rows: int) -> bool:
    match = _COUNT.fullmatch(text)
    return match is not None and rows / 2 < int(match[1]) < rows


def _sums_up(cell: str, above: Sequence[str]) -> bool:
    """Tells the sum of a column, or the mean of one that holds only whole numbers."""
    numbers = pd.to_numeric(pd.Series([cell, *above]), errors="coerce")
    own, others = numbers[0], numbers[1:]
    is_mean = own % 1 > 0 and not (others % 1).any() and abs(own - others.mean()) < 0.06
    return bool(is_mean or own == others.sum() > others.max())


def _is_label(cell: str, above: Sequence[str]) -> bool:
    """Tells a word such as "Total" that stands under dates or numbers."""
    is_word = not _FIGURE.search(cell) and not is_non_answer(cell)
    return is_word and all(map(_FIGURE.search, above))
