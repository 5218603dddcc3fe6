"""Turns a table's rows into records, by the role that each column plays."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from keras_cabsa.src.data.datasets import nested
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files.cells import (
    FORMULA,
    Row,
    by_column,
    cell_text,
    cells_by_name,
    unique_names,
)
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import USUAL, find_roles, header_key
from keras_cabsa.src.data.files.prose import main_text

# Where a list of aspects may stand, beside the aspect's and the label's own columns.
_LISTS = ("entities", "annotations", "spans", "opinions")
_CATEGORY_HEADERS = ("category", "categories", "aspectcategory", "topic")
_ROWS_TO_CHOOSE_BY = 200
_YES = ("true", "yes", "y", "x", "1")


def as_records(rows: Iterable[Row | Record], choices: Choices) -> Iterator[Record]:
    rows, columns = iter(rows), None
    head = list(islice(rows, _ROWS_TO_CHOOSE_BY))
    _choose_text(head, choices)
    for row in chain(head, rows):
        if isinstance(row, Record):
            yield row
        elif row.problem:
            yield Record(row.place, problem=row.problem)
        else:
            if columns is None or columns.headers != row.headers:
                columns = Columns(row.headers, choices)
            if columns.problem and not row.is_object:
                raise DataError(f"{choices.name}: {columns.problem}.")
            yield columns.record(row)


def _choose_text(rows: list[Any], choices: Choices) -> None:
    """Takes the column with the most prose, if no header says which is the text."""
    rows = [row for row in rows if isinstance(row, Row) and not row.problem]
    for headers in {row.headers for row in rows}:
        if "text" in find_roles(headers, choices.named) or {*map(header_key, headers)} & {
            *nested.TOKENS
        }:
            return
    if "text" in choices.named or not (
        found := main_text(by_column(map(cells_by_name, rows)))
    ):
        return
    choices.named = {**choices.named, "text": found[0]}
    if len(rows[0].headers) > 1 and "quote" not in find_roles(rows[0].headers, {}):
        choices.doubts["text"] = (
            f"the column {found[0]!r} was taken as the text. Name another with "
            "`text_column` (--text-column)"
        )


class Columns:
    """The roles of the columns under some headers, or the `problem` with them."""

    def __init__(self, headers: tuple[str, ...], choices: Choices) -> None:
        self.headers, self.choices = headers, choices
        self.roles, keys = find_roles(headers, choices.named), [*map(header_key, headers)]
        if choices.categories and "aspect" not in choices.named:
            self.roles |= _category_role(keys)
        self._tokens = next((at for at, k in enumerate(keys) if k in nested.TOKENS), None)
        if self._tokens is not None and "text" not in choices.named:
            self.roles.setdefault("text", self._tokens)
        if not choices.header and len(headers) == 1:
            self.roles.setdefault("text", 0)
        self.names = unique_names(headers)
        self._lists = [self.roles[x] for x in ("aspect", "label") if x in self.roles]
        self._lists += [at for at, key in enumerate(keys) if key in _LISTS]
        self.problem = self._problem()
        if not self.problem:
            self._note_choices(keys)

    def _problem(self) -> str | None:
        named, counts = self.choices.named, Counter(self.headers)
        found = ", ".join(filter(None, self.headers))[:200] or "none"
        for role in dict.fromkeys([*named, "text"]):
            if role not in self.roles:
                return (
                    f"there is no {named.get(role, role)!r} column (found: {found}). "
                    f"Name the column with `{role}_column` (--{role}-column) or, if "
                    "there is no header, pass `header=False` (--no-header)"
                )
        twice = [
            self.headers[at] for at in self.roles.values() if counts[self.headers[at]] > 1
        ]
        return f"two columns are named {twice[0]!r}" if twice else None

    def _note_choices(self, keys: list[str]) -> None:
        choices, roles = self.choices, self.roles
        choices.made.setdefault("columns", {r: self.names[at] for r, at in roles.items()})
        choices.has_categories |= any(re.search("categor|topic", key) for key in keys)
        for role in ("text", "aspect", "label"):
            if role == "aspect" and choices.categories:
                continue
            if role in roles and role not in choices.named and "quote" not in roles:
                others = [
                    self.names[at]
                    for at, key in enumerate(keys)
                    if at not in roles.values() and _could_be(role, key)
                ]
                if others:
                    choices.doubts[role] = (
                        f"the column {self.names[roles[role]]!r} was taken as the "
                        f"{role}, and not {' or '.join(map(repr, others[:5]))}. "
                        f"Choose with `{role}_column` (--{role}-column)"
                    )

    def record(self, row: Row) -> Record:
        if self.problem:
            return Record(row.place, problem=self.problem)
        cells = row.cells
        values = {role: cells[at] for role, at in self.roles.items()}
        own = dict(zip(self.names, cells, strict=True))
        if "quote" in values:  # A sheet of findings says which column each is from.
            values["text"] = own.get(cell_text(own.get("column")), values["text"])
        tokens = nested.words(cells[self._tokens]) if self._tokens is not None else None
        is_printed = self.roles["text"] == self._tokens
        if words := nested.words(values["text"], parse=is_printed):
            values["text"], tokens = " ".join(words), words
        fields = {role: cell_text(value) for role, value in values.items()}
        if "quote" in fields:
            fields = {k: re.sub(f"^'(?={FORMULA})", "", x) for k, x in fields.items()}
        record = Record(row.place, fields, own)
        voids = {
            role: f"the {role} is {row.voids[at]}"
            for role, at in self.roles.items()
            if at in row.voids and role != "audio"
        }
        if isinstance(values["text"], nested.CONTAINERS | bytes):
            voids["text"] = f"the text is a {type(values['text']).__name__}"
        record.label_problem = voids.pop("label", None)
        record.problem = next(iter(voids.values()), None)
        if "fully_marked" in fields:
            record.fully_marked = fields.pop("fully_marked").strip().lower() in _YES
        else:  # People delete those rows of a sheet of findings that they did not check.
            record.fully_marked = False if "quote" in fields else None
        roles = self.roles.items()
        if len(roles) > 1 and all(
            cell_text(cells[at]).strip() == self.headers[at] for _, at in roles
        ):
            record.dropped = "repeated header"
        elif not record.problem:
            items = nested.listed(values, [cells[at] for at in self._lists])
            if items is not None:
                record.parts = nested.records(record, items, tokens, _item_fields)
        return record


def _category_role(keys: list[str]) -> dict[str, int]:
    places = [keys.index(key) for key in _CATEGORY_HEADERS if key in keys]
    return {"aspect": places[0]} if places else {}


def _could_be(role: str, key: str) -> bool:
    is_kin = role == "label" and re.search("label|polarity|sentiment", key)
    return key in USUAL[role] or bool(is_kin)


def _item_fields(item: Mapping[str, Any]) -> dict[str, Any]:
    """Names the values of one listed aspect by role. There, "text" is the aspect."""
    values = [*item.values()]
    fields = {role: values[at] for role, at in find_roles([*item], {}).items()}
    if words := fields.pop("text", None):
        fields.setdefault("aspect", words)
    return fields
