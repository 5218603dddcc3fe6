"""Reads a row that holds a list of aspects, as labelling tools and nested JSON do."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_cabsa.src.data.datasets.records import Omission, Opinion, Record
from keras_cabsa.src.data.files.errors import shorten
from keras_cabsa.src.data.files.headers import find_roles
from keras_cabsa.src.data.text.spans import Span

CONTAINERS = list | tuple | dict | np.ndarray
# The start of a list or dict that was printed into a cell.
_PRINTED = re.compile(r"""\s*(\[\s*[\]\[{("']|\{\s*["'])""")
_MAX_PRINTED_LENGTH = 10**6
_PARSE_ERRORS = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parse_cell(cell: Any) -> Any:
    """Returns the list or dict that a cell is, or is printed from, or else the cell."""
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    if _is_printed(cell) and len(cell) < _MAX_PRINTED_LENGTH:
        for parse in (json.loads, ast.literal_eval):
            with (
                contextlib.suppress(*_PARSE_ERRORS),
                warnings.catch_warnings(action="ignore"),
            ):
                return parse(cell.strip())
    return cell


def _is_printed(cell: object) -> bool:
    return isinstance(cell, str) and bool(_PRINTED.match(cell))


def as_words(value: object) -> list[str] | None:
    """Returns a list or an array of strings as a list, and anything else as None."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return value
    return None


def listed_aspects(values: Mapping[str, Any], cells: Sequence[Any]) -> list[Any] | None:
    """Returns one item an aspect, or None if the row holds no list of them.

    Args:
        values: The row's cells by role.
        cells: The cells in which such a list may stand.
    """
    if not any(isinstance(cell, CONTAINERS) or _is_printed(cell) for cell in cells):
        return None
    by_role = {role: parse_cell(cell) for role, cell in values.items() if role != "text"}
    parsed = [parse_cell(cell) for cell in cells]
    containers = [each for each in parsed if isinstance(each, list | tuple | dict)]
    for container in filter(None, containers):
        if not isinstance(container, dict):
            if isinstance(container[0], CONTAINERS):
                return list(container)  # As in [[0, 4, "positive"]].
        elif all(isinstance(each, list) for each in container.values()):
            return _zip_lists(container)  # As in {"term": ["food"], "from": [0]}.
        elif container is not by_role.get("label"):
            return list(container.items())  # As in {"food": "positive"}.
    aspects = by_role.get("aspect")
    if isinstance(aspects, list | tuple) and aspects:
        return _zip_lists(by_role)
    lists_nothing = bool(containers) and not any(containers) and not aspects
    return [] if lists_nothing else None


def _zip_lists(columns: Mapping[str, Any]) -> list[Any]:
    """Turns parallel lists into a dict for each item. Other values go to every item."""
    lists = {
        name: value for name, value in columns.items() if isinstance(value, list | tuple)
    }
    lengths = {len(value) for value in lists.values()}
    if len(lengths) > 1:
        # No item may be a string, so this one is refused, and shown in the message.
        return [f"lists of different lengths, {sorted(lengths)}"]
    rows = zip(*lists.values(), strict=True)
    return [{**columns, **dict(zip(lists, row, strict=True))} for row in rows]


def aspect_records(
    row: Record, items: Sequence[Any], tokens: list[str] | None
) -> list[Record]:
    """Returns a record for each listed aspect. A span that comes twice counts once."""
    shared = {
        role: cell for role, cell in row.fields.items() if role in ("text", "audio")
    }
    if not items:
        return [Record(row.place, shared, row.cells, dropped=Omission.NO_ASPECT)]
    parts = []
    first_by_span: dict[tuple[str | None, ...], Record] = {}
    for item in items:
        part = Record(row.place, dict(shared), row.cells)
        parts.append(part)
        try:
            _fill(part, item, tokens)
        except (ValueError, TypeError, IndexError, KeyError):
            part.problem = (
                f"cannot read the listed aspect {shorten(str(item))}; it must be "
                "[start, end, label], or an object with a term or offsets"
            )
            continue
        part.fully_marked = row.fully_marked
        if row.fully_marked is None:
            # A labelling tool lists every aspect, and `predict` only what it found.
            part.fully_marked = part.opinions is None
        if part.fields.get("start"):
            key = tuple(map(part.fields.get, ("start", "end", "aspect", "text")))
            first = first_by_span.setdefault(key, part)
            if first is not part:
                part.drop_as_repeat(first, Omission.REPEATED_SPAN)
    return parts


def _fill(part: Record, item: Any, tokens: list[str] | None) -> None:
    """Gives a record the aspect, offsets, label and opinions of one listed item."""
    if isinstance(item, Mapping) and "column" in item:
        # `predict` names the column that each finding is from.
        part.fields["text"] = str((part.cells or {})[item["column"]])
    values = _values_by_role(item)
    if isinstance(values.get("label"), list):
        (values["label"],) = values["label"]
    text = part.fields["text"]
    aspect_words = as_words(values.get("aspect"))
    if aspect_words:
        values["aspect"] = " ".join(aspect_words)
    if tokens or aspect_words:
        span = _span_of_word_offsets(values, text, tokens or text.split())
        if span:
            start, end = span
            values |= {"aspect": text[start:end], "start": start, "end": end}
    for role, value in values.items():
        part.fields[role] = "" if value is None else str(value)
    part.opinions = _opinions(item, part.fields)


def _values_by_role(item: Any) -> dict[str, Any]:
    """Names the values of an object, `[aspect, label]` or `[start, end, label]`."""
    if isinstance(item, str):
        raise ValueError
    if not isinstance(item, Mapping):
        roles: tuple[str, ...] = ("start", "end", "label")
        if isinstance(item[0], str):
            roles = ("aspect", "label")
        elif len(item) == 2:
            roles = ("start", "end")
        return dict(zip(roles, item, strict=True))
    keys = list(item)
    values = {role: item[keys[index]] for role, index in find_roles(keys, {}).items()}
    # Within a listed aspect, "text" holds the aspect's own words.
    words = values.pop("text", None)
    if words:
        values.setdefault("aspect", words)
    if not values:
        raise ValueError
    return values


def _span_of_word_offsets(
    values: Mapping[str, Any], text: str, tokens: Sequence[str]
) -> Span | None:
    """Returns an aspect's span in characters, if its offsets turn out to count words."""
    offsets = [str(values.get(role)).removesuffix(".0") for role in ("start", "end")]
    if not values.get("aspect") or not all(map(str.isdecimal, offsets)):
        return None
    first, stop = map(int, offsets)
    if " ".join(tokens[first:stop]).casefold() != str(values["aspect"]).casefold():
        return None
    # Each word is looked up, since the text's spacing may differ.
    starts = []
    ends = []
    start = 0
    end = 0
    for token in tokens[:stop]:
        found = text.find(token, end)
        if found >= 0:
            start = found
            end = found + len(token)
        starts.append(start)
        ends.append(end)
    return starts[first], ends[stop - 1]


def _opinions(item: Any, fields: Mapping[str, str]) -> list[Opinion] | None:
    """Returns the opinions of a finding that `predict` wrote."""
    if not (isinstance(item, Mapping) and {"opinions", "confidence"} <= item.keys()):
        return None
    opinions = []
    for words in item["opinions"]:
        opinion = Opinion(int(words["start"]), int(words["end"]), fields["label"])
        if not 0 <= opinion.start < opinion.end <= len(fields["text"]):
            raise ValueError
        opinions.append(opinion)
    return opinions
