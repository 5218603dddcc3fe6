"""A record that holds a list of aspects, as labelling tools and nested JSON write it."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from keras_cabsa.src.data.datasets.labels import CONFLICT
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files.errors import shorten

CONTAINERS = list | tuple | dict | np.ndarray
TOKENS = ("token", "tokens", "words")
_PRINTED = re.compile(r"""\s*(\[\s*[\]\[{("']|\{\s*["'])""")
_MAX_PRINTED = 10**6


def parsed(cell: Any) -> Any:
    """Returns the list or dict that a cell is, or is printed from, or else the cell."""
    if isinstance(cell, str) and len(cell) < _MAX_PRINTED and _PRINTED.match(cell):
        errors = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(*errors), warnings.catch_warnings(action="ignore"):
                return parse(cell.strip())
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def words(cell: Any, *, parse: bool = True) -> list[str] | None:
    """Returns a cell's words, if it is a list of them."""
    cell = parsed(cell) if parse or not isinstance(cell, str) else cell
    is_words = isinstance(cell, list) and all(isinstance(word, str) for word in cell)
    return cell if is_words else None


def listed(values: Mapping[str, Any], cells: Sequence[Any]) -> list[Any] | None:
    """Returns one item an aspect, if a row holds a list of them.

    Args:
        values: The row's cells by role.
        cells: The cells in which such a list may stand.
    """
    if not any(isinstance(x, CONTAINERS) or _is_printed(x) for x in cells):
        return None
    columns = {role: parsed(value) for role, value in values.items() if role != "text"}
    lists = [x for x in map(parsed, cells) if isinstance(x, list | tuple | dict)]
    for cell in lists:
        if isinstance(cell, dict) and cell:
            if all(isinstance(each, list) for each in cell.values()):
                return _side_by_side(cell)
            if cell is not columns.get("label"):
                return [*cell.items()]  # As in {"food": "positive"}.
        elif cell and isinstance(cell[0], CONTAINERS):
            return [*cell]
    if isinstance(aspects := columns.get("aspect"), list | tuple) and aspects:
        return _side_by_side(columns)
    return [] if lists and not any(lists) and not aspects else None


def _is_printed(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_PRINTED.match(cell))


def _side_by_side(columns: Mapping[str, Any]) -> list[Any]:
    lists = {k: x for k, x in columns.items() if isinstance(x, list | tuple)}
    if len(sizes := set(map(len, lists.values()))) > 1:
        return [f"lists of different lengths, {sorted(sizes)}"]
    rows = zip(*lists.values(), strict=True)
    return [{**columns, **dict(zip(lists, row, strict=True))} for row in rows]


def records(
    row: Record,
    items: Sequence[Any],
    tokens: list[str] | None,
    by_role: Callable[[Mapping[str, Any]], dict[str, Any]],
) -> list[Record]:
    """Returns a record for each item. A span that comes twice counts once."""
    parts, first = [], dict[Any, Record]()
    shared: dict[str, str] = {
        role: row.fields[role] for role in ("text", "audio") if role in row.fields
    }
    for item in items:
        part = Record(row.place, dict(shared), row.cells)
        parts.append(part)
        try:
            if isinstance(item, Mapping) and "column" in item:  # As `predict` writes it.
                part.fields["text"] = str((row.cells or {})[item["column"]])
            part.fields |= _fields(_named(item, by_role), part.fields["text"], tokens)
            part.opinions = _opinions(item, part.fields)
            # A labelling tool lists every aspect, and `predict` only what it found.
            is_listed = row.fully_marked is None
            part.fully_marked = part.opinions is None if is_listed else row.fully_marked
        except (ValueError, TypeError, IndexError, KeyError):
            part.problem = (
                f"cannot read the listed aspect {shorten(str(item))}; it must be "
                "[start, end, label], or an object with a term or offsets"
            )
            continue
        if start := part.fields.get("start"):
            kept = first.setdefault(
                (start, *map(part.fields.get, ("end", "aspect", "text"))), part
            )
            if kept is not part:
                part.dropped = "repeated span"
                if kept.fields.get("label") != part.fields.get("label"):
                    kept.fields["label"] = CONFLICT
    return parts or [Record(row.place, shared, row.cells, dropped="no aspect")]


def _named(item: Any, by_role: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    if isinstance(item, Mapping):
        if fields := by_role(item):
            return fields
    elif not isinstance(item, str):
        names = (
            ("aspect", "label") if isinstance(item[0], str) else ("start", "end", "label")
        )
        return dict(zip(names[: max(len(item), 2)], item, strict=True))
    raise ValueError


def _fields(
    values: dict[str, Any], text: str, tokens: list[str] | None
) -> dict[str, str]:
    if isinstance(values.get("label"), list):
        (values["label"],) = values["label"]
    aspect = values.get("aspect")
    if term := words(aspect, parse=False):
        aspect = values["aspect"] = " ".join(term)
    offsets = [str(values.get(role)).removesuffix(".0") for role in ("start", "end")]
    if all(map(str.isdecimal, offsets)) and (tokens or term):
        start, end = map(int, offsets)
        tokens = tokens or text.split()
        if aspect and " ".join(tokens[start:end]).casefold() == str(aspect).casefold():
            # These offsets count words. Each is looked up, as the spacing may differ.
            spans = [(0, 0)]
            for token in tokens[:end]:
                at = text.find(token, spans[-1][1])
                spans.append((at, at + len(token)) if at >= 0 else spans[-1])
            start, end = spans[start + 1][0], spans[end][1]
            values |= {"aspect": text[start:end], "start": start, "end": end}
    return {role: "" if value is None else str(value) for role, value in values.items()}


def _opinions(item: Any, fields: Mapping[str, str]) -> list[tuple[int, int, str]] | None:
    """Returns the opinions of a finding that `predict` wrote."""
    if not (isinstance(item, Mapping) and {"opinions", "confidence"} <= item.keys()):
        return None
    marked = [(int(x["start"]), int(x["end"]), fields["label"]) for x in item["opinions"]]
    if not all(0 <= start < end <= len(fields["text"]) for start, end, _ in marked):
        raise ValueError
    return marked
