"""Turns a table's rows into records, by the role that each column plays."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from keras_cabsa.src.data.datasets import nested
from keras_cabsa.src.data.datasets.records import Omission, Record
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
from keras_cabsa.src.data.files.headers import (
    ROLE_HEADERS,
    find_roles,
    header_key,
    is_table_of_findings,
)
from keras_cabsa.src.data.files.prose import likeliest_text

# Where a list of aspects may stand, beside the aspect's and the label's own columns.
_LIST_HEADERS = ("entities", "annotations", "spans", "opinions")
_TOKEN_HEADERS = ("token", "tokens", "words")
_CATEGORY_HEADERS = ("category", "categories", "aspectcategory", "topic")
_ROWS_TO_CHOOSE_BY = 200
_YES = ("true", "yes", "y", "x", "1")


def as_records(rows: Iterable[Row | Record], choices: Choices) -> Iterator[Record]:
    """Yields a record for each row. What is a record already passes through."""
    rows = iter(rows)
    head = list(islice(rows, _ROWS_TO_CHOOSE_BY))
    _choose_text_column(head, choices)
    columns = None
    for row in chain(head, rows):
        if isinstance(row, Record):
            yield row
        elif row.problem:
            yield Record(row.place, problem=row.problem)
        else:
            if columns is None or columns.headers != row.headers:
                columns = Columns(row.headers, choices)
            # Each JSON object has its own headers, so a problem there spoils only it.
            if columns.problem and not row.is_object:
                raise DataError(f"{choices.name}: {columns.problem}.")
            yield columns.record(row)


def _choose_text_column(head: Sequence[Row | Record], choices: Choices) -> None:
    """Takes the column with the most prose, if no header says which is the text."""
    if "text" in choices.named:
        return
    rows = [row for row in head if isinstance(row, Row) and not row.problem]
    for headers in {row.headers for row in rows}:
        has_tokens = any(header_key(header) in _TOKEN_HEADERS for header in headers)
        if has_tokens or "text" in find_roles(headers, choices.named):
            return
    column = likeliest_text(by_column(map(cells_by_name, rows)))
    if not column:
        return
    choices.named = {**choices.named, "text": column.name}
    headers = rows[0].headers
    if len(headers) > 1 and not is_table_of_findings(headers):
        choices.warnings["text"] = (
            f"the column {column.name!r} was taken as the text. Name another with "
            "`text_column` (--text-column)"
        )


class Columns:
    """The roles of the columns under some headers.

    Attributes:
        names: A distinct name for each column.
        roles: The index of the column that plays each role.
        problem: Why rows under these headers cannot be read, if they cannot.
    """

    def __init__(self, headers: tuple[str, ...], choices: Choices) -> None:
        self.headers = headers
        self.choices = choices
        self.names = unique_names(headers)
        self._keys = [header_key(header) for header in headers]
        self._holds_findings = is_table_of_findings(headers)
        token_columns = self._columns_headed(_TOKEN_HEADERS)
        self._token_column = token_columns[0] if token_columns else None
        self.roles = self._find_roles()
        self._list_columns = [
            self.roles[role] for role in ("aspect", "label") if role in self.roles
        ]
        self._list_columns += self._columns_headed(_LIST_HEADERS)
        self.problem = self._find_problem()
        if not self.problem:
            self._note_choices()

    def _columns_headed(self, keys: Sequence[str]) -> list[int]:
        return [index for index, key in enumerate(self._keys) if key in keys]

    def _find_roles(self) -> dict[str, int]:
        choices = self.choices
        roles = find_roles(self.headers, choices.named)
        if choices.categories and "aspect" not in choices.named:
            present = [key for key in _CATEGORY_HEADERS if key in self._keys]
            if present:
                roles["aspect"] = self._keys.index(present[0])
        if self._token_column is not None and "text" not in choices.named:
            roles.setdefault("text", self._token_column)
        if not choices.header and len(self.headers) == 1:
            roles.setdefault("text", 0)
        return roles

    def _find_problem(self) -> str | None:
        named = self.choices.named
        for role in [*named, "text"]:
            if role not in self.roles:
                found = ", ".join(filter(None, self.headers))[:200] or "none"
                return (
                    f"there is no {named.get(role, role)!r} column (found: {found}). "
                    f"Name the column with `{role}_column` (--{role}-column) or, if "
                    "there is no header, pass `header=False` (--no-header)"
                )
        counts = Counter(self.headers)
        for index in self.roles.values():
            if counts[self.headers[index]] > 1:
                return f"two columns are named {self.headers[index]!r}"
        return None

    def _note_choices(self) -> None:
        """Records the columns taken, and warns where another could play the role."""
        choices = self.choices
        taken = {role: self.names[index] for role, index in self.roles.items()}
        choices.detected.setdefault("columns", taken)
        if any(re.search("categor|topic", key) for key in self._keys):
            choices.has_categories = True
        if self._holds_findings:
            return
        roles = ("text", "label") if choices.categories else ("text", "aspect", "label")
        for role in roles:
            if role not in taken or role in choices.named:
                continue
            rivals = [
                repr(self.names[index])
                for index, key in enumerate(self._keys)
                if index not in self.roles.values() and _could_play(role, key)
            ]
            if rivals:
                choices.warnings[role] = (
                    f"the column {taken[role]!r} was taken as the {role}, and not "
                    f"{' or '.join(rivals[:5])}. Choose with `{role}_column` "
                    f"(--{role}-column)"
                )

    def record(self, row: Row) -> Record:
        """Returns a row's record, with `parts` if it holds a list of aspects."""
        if self.problem:
            return Record(row.place, problem=self.problem)
        cells = cells_by_name(row)
        values = {role: row.cells[index] for role, index in self.roles.items()}
        if self._holds_findings:
            # Each finding names the column that holds its text.
            values["text"] = cells.get(cell_text(cells.get("column")), values["text"])
        tokens = self._tokens(row, values["text"])
        if tokens and self._words_in_text(values["text"]):
            values["text"] = " ".join(tokens)
        fields = {role: self._field(value) for role, value in values.items()}
        record = Record(row.place, fields, cells, is_finding=self._holds_findings)
        record.fully_marked = self._is_fully_marked(fields.pop("fully_marked", None))
        errors = self._cell_errors(row, values["text"])
        record.label_problem = errors.pop("label", None)
        record.problem = next(iter(errors.values()), None)
        if len(self.roles) > 1 and row.repeats_header(self.roles.values()):
            record.dropped = Omission.REPEATED_HEADER
        elif not record.problem:
            list_cells = [row.cells[index] for index in self._list_columns]
            items = nested.listed_aspects(values, list_cells)
            if items is not None:
                record.parts = nested.aspect_records(record, items, tokens)
        return record

    def _words_in_text(self, text: object) -> list[str] | None:
        # Only under a header such as "tokens" is a printed list more than a text.
        if self.roles["text"] == self._token_column:
            text = nested.parse_cell(text)
        return nested.as_words(text)

    def _tokens(self, row: Row, text: object) -> list[str] | None:
        """Returns the row's words, if its text or another column lists them."""
        words = self._words_in_text(text)
        if words:
            return words
        if self._token_column is None:
            return None
        return nested.as_words(nested.parse_cell(row.cells[self._token_column]))

    def _field(self, value: object) -> str:
        text = cell_text(value)
        if self._holds_findings:
            # Our writer puts an apostrophe before what looks like a formula.
            return re.sub(f"^'(?={FORMULA})", "", text)
        return text

    def _is_fully_marked(self, cell: str | None) -> bool | None:
        if cell is not None:
            return cell.strip().lower() in _YES
        # People delete those rows of a table of findings that they did not check.
        return False if self._holds_findings else None

    def _cell_errors(self, row: Row, text: object) -> dict[str, str]:
        """Returns why each role's cell cannot be used, for those that cannot."""
        errors = {
            role: f"the {role} is {row.cell_errors[index]}"
            for role, index in self.roles.items()
            if index in row.cell_errors and role != "audio"
        }
        if isinstance(text, nested.CONTAINERS | bytes):
            errors["text"] = f"the text is a {type(text).__name__}"
        return errors


def _could_play(role: str, key: str) -> bool:
    if role == "label" and re.search("label|polarity|sentiment", key):
        return True
    return key in ROLE_HEADERS[role]
