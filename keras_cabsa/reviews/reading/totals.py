"""Tells a sheet's last row of totals from a review that was left empty."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from keras_cabsa.files.cells import by_column, cell_text
from keras_cabsa.text.stock_phrases import is_non_answer

_COUNT = re.compile(r"(\d{1,9}) ?[^\W\d]*")  # As in "36 reviews".
_FEW_ROWS, _COMPARED_ROWS = 3, 200


def ends_in_totals(rows: Sequence[Mapping[str, Any]], texts: Sequence[str]) -> bool:
    """Tells whether the last row has no review, and breaks its columns' habits."""
    if len(rows) <= _FEW_ROWS:
        return False
    last = {name: cell_text(cell).strip() for name, cell in rows[-1].items()}
    said = [last[name] for name in texts if last.get(name)]
    if not all(_is_count(text, len(rows)) for text in said):
        return False
    oddities = len(said)
    for name, cells in by_column(rows[-_COMPARED_ROWS:-1]).items():
        above, own = [cell_text(cell).strip() for cell in cells], last.get(name, "")
        if name in texts or not all(above):
            continue
        if _is_sum(own, above) or _is_label(own, above):
            return True
        oddities += not own
    return oddities > 1


def _is_count(text: str, rows: int) -> bool:
    match = _COUNT.fullmatch(text)
    return match is not None and rows / 2 < int(match[1]) < rows


def _is_sum(cell: str, above: Sequence[str]) -> bool:
    *numbers, own = pd.to_numeric(pd.Series([*above, cell]), errors="coerce")
    return bool(own >= sum(numbers) > 2 * max(numbers))


def _is_label(cell: str, above: Sequence[str]) -> bool:
    """Tells a word such as "Total" that stands under dates or numbers."""
    has_figures = [bool(re.search(r"\d", text)) for text in (*above, cell)]
    return all(has_figures[:-1]) and not has_figures[-1] and not is_non_answer(cell)
