"""Streams a file's reviews. `inspect`, `predict` and `report` all read through this."""

import dataclasses
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.datasets.rows import RowReader
from keras_cabsa.src.data.files import prose
from keras_cabsa.src.data.files.cells import (
    by_column,
    cell_text,
    cells_by_name,
    is_figure,
)
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import find_roles, header_key
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH
from keras_cabsa.src.data.text.stock_phrases import is_non_answer
from keras_cabsa.src.reviews.reading.cleaning import mended

SAMPLED_ROWS = 3000
_EXTRA_HEADER_ROWS = 2
_QUESTION = re.compile(r"\b(question|prompt|frage|pregunta|domanda|pergunta)\b")
# A header such as these asks nothing.
_PLAIN = re.compile(r"((reviews?|text|body|content|comments?|title|feedback|\d+) ?)+")


class Cells(NamedTuple):
    """One row by column. `cell_errors` say why a column's cell holds no value.

    `unmended` is its first text as it was written.
    """

    place: str
    values: dict[str, Any]
    cell_errors: Mapping[str, str] = {}
    unmended: str = ""


class Answer(NamedTuple):
    """One of a review's texts, and the question that it answers, if any."""

    column: str
    text: str
    question: str | None


class ReviewSource:
    """A table of reviews whose columns of text have been chosen.

    Attributes:
        sample: Some rows from all over the table, by column.
        texts: The columns that hold the reviews.
        analysis: The struct column that `serving.analyze_spark` added, if any.
    """

    def __init__(self, source: Any, text_column: Any = None, **options: Any) -> None:
        named = [text_column] if isinstance(text_column, str | int) else text_column or []
        first = {"text": str(named[0])} if named else {}
        self.reader = RowReader(source, first, **options)
        self.name, self.choices = self.reader.name, self.reader.choices
        self._skipped, rows = 0, []
        # Two tools' exports may lie one under the other, so the top alone does not tell.
        draw = random.Random(0).randrange
        for count, row in enumerate(self._cells(self.reader)):
            if count < SAMPLED_ROWS:
                rows.append(row.values)
            elif (at := draw(count)) in range(_EXTRA_HEADER_ROWS, SAMPLED_ROWS):
                rows[at] = row.values
        self._skipped = _extra_header_rows(rows)
        self._wordings = rows[0] if self._skipped else {}
        self.sample = by_column(rows[self._skipped :])
        if not self.sample:
            raise DataError(f"{self.name}: there is no review with any text.")
        self.analysis = next((x for x in map(self._analysis_in, self.sample) if x), None)
        if self.analysis and not named:
            named = self.sample.get(f"{self.analysis}.column", [])[:1]
        self.texts = [*dict.fromkeys(map(self.column, named))] or self._chosen_texts()
        self._question_column = self._find_question_column()
        self._personal_questions = self._find_personal_questions()
        self.choices.detected.pop("columns", None)
        self.choices.detected["texts"] = self.texts
        if self._skipped:
            self.choices.detected["extra_header_rows"] = self._skipped
        if self._question_column:
            self.choices.detected["question"] = self._question_column

    def column(self, name: Any) -> str:
        """Returns the header that a user means, whatever its case and punctuation."""
        for header in sorted(self.sample, key=lambda header: header != name):
            if header_key(header) == header_key(name):
                return header
        found = ", ".join(self.sample)[:200]
        raise DataError(f"{self.name}: there is no {name!r} column (found: {found}).")

    def sample_again(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Takes the `sample` from these rows alone."""
        some = rows[:: len(rows) // SAMPLED_ROWS + 1]
        self.sample = {name: [row.get(name) for row in some] for name in self.sample}

    def other_columns(self) -> dict[str, Any]:
        return {name: x for name, x in self.sample.items() if name not in self.texts}

    def has_a_row_an_aspect(self) -> bool:
        """Tells whether the table repeats a text for each of its marked aspects."""
        has_column = "aspect" in find_roles([*self.sample], {})
        return has_column and dataclasses.replace(self.reader).names_aspects()

    def _analysis_in(self, header: str) -> str | None:
        name, _, last = header.rpartition(".")
        return name if last == "findings" and f"{name}.usable" in self.sample else None

    def _chosen_texts(self) -> list[str]:
        texts, passed = prose.text_columns(self.sample, self._wordings)
        if not texts:
            raise DataError(
                f"{self.name}: no column holds reviews (found: "
                f"{', '.join(self.sample)[:200]}). If one does, name it with "
                "`text_column` (--text-column)."
            )
        if passed:
            self.choices.detected["other_texts"] = passed
        if doubted := [name for name in passed if not prose.is_reply(name)]:
            self.choices.warnings["passed"] = (
                f"{' and '.join(map(repr, doubted[:5]))} did not look like reviews. "
                "To read other columns, name each with `text_column` (--text-column)"
            )
        return texts

    def _find_question_column(self) -> str | None:
        """In a survey with a row an answer, a column holds the few questions."""
        for name, cells in self.sample.items():
            asked = {cell_text(cell).strip() for cell in cells} - {""}
            is_named = _QUESTION.search(prose.header_words(name)) and any(
                " " in x for x in asked
            )
            is_asked = asked and all(x.endswith("?") for x in asked)
            if name not in self.texts and len(asked) <= 50 and (is_named or is_asked):
                return name
        return None

    def _find_personal_questions(self) -> set[str]:
        """Returns those in the column of questions that ask for personal details.

        A cell that asks nothing and occurs once may be someone's answer, and is left out.
        """
        counts = Counter(map(cell_text, self.sample.get(self._question_column or "", [])))
        questions = [x for x, count in counts.items() if count > 1 or x.endswith("?")]
        return set(filter(prose.asks_personal_details, questions))

    def rows(self) -> Iterator[Cells]:
        """Yields the rows with their texts mended, or stops at a bad one."""
        reader = dataclasses.replace(self.reader)
        for row in islice(self._cells(reader), self._skipped, None):
            row = row._replace(unmended=_as_text(row.values.get(self.texts[0])))
            try:
                for name in self.texts:
                    if name in row.cell_errors:
                        raise ValueError(f"the text is {row.cell_errors[name]}")
                    if text := _as_text(row.values.get(name)):
                        row.values[name] = (
                            mended(text[:MAX_TEXT_LENGTH]) + text[MAX_TEXT_LENGTH:]
                        )
            except ValueError as error:
                reader.reject(f"{row.place}: {error}.", needs_aspects=False)
                continue
            yield row
        self.reader.dropped = reader.dropped
        self.reader.first_problem = reader.first_problem

    def answers(self, cells: Mapping[str, Any]) -> list[Answer]:
        """Returns a row's texts that say something."""
        asked = cell_text(cells.get(self._question_column or ""))
        return [
            Answer(name, text, asked or self.question_of(name))
            for name in self.texts
            if not is_non_answer(text := cell_text(cells.get(name)))
        ]

    def is_personal(self, cells: Mapping[str, Any]) -> bool:
        """Tells whether a row answers a question that asks for personal details."""
        asked = cell_text(cells.get(self._question_column or ""))
        return asked in self._personal_questions

    def question_of(self, column: str) -> str | None:
        wording = cell_text(self._wordings.get(column))
        question = (
            wording
            if len(wording) > len(column) and "Response" not in wording
            else column
        )
        return None if _PLAIN.fullmatch(prose.header_words(question)) else question

    def _cells(self, reader: RowReader) -> Iterator[Cells]:
        for row in reader.text_rows():
            if isinstance(row, Record):
                yield Cells(row.place, {"text": row.fields["text"]})
            else:
                values = cells_by_name(row)
                cell_errors = {
                    [*values][at]: why
                    for at, why in row.cell_errors.items()
                    if at < len(values)
                }
                flat = _flat(values, enters_lists=_may_list_its_text(values))
                yield Cells(row.place, flat, cell_errors)


def _as_text(cell: Any) -> str:
    is_words = isinstance(cell, list) and all(isinstance(word, str) for word in cell)
    return " ".join(cell) if is_words else cell_text(cell)


def _may_list_its_text(values: Mapping[str, Any]) -> bool:
    """Tells whether a row lacks a text of its own. Beside one, a list only annotates."""
    if not any(isinstance(value, list | Mapping) for value in values.values()):
        return False
    flat = _flat(values, enters_lists=False)
    keys = [name.split(".")[-1] for name, value in flat.items() if isinstance(value, str)]
    return "text" not in find_roles(keys, {})


def _flat(
    values: Mapping[str, Any], prefix: str = "", *, enters_lists: bool
) -> dict[str, Any]:
    """Gives a nested value a column such as "review.text"."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        path = f"{prefix}{name}"
        objects = _objects_in(value) if enters_lists and name != "findings" else []
        if isinstance(value, Mapping) and value:
            objects = [value]
        if objects and prefix.count(".") < 3:
            parts = [_flat(x, f"{path}.", enters_lists=enters_lists) for x in objects]
            flat |= _joined(parts)
        else:
            flat[path] = value
    return flat


def _objects_in(value: Any) -> list[Mapping[str, Any]]:
    """Returns a list's objects, with any answer to a personal question emptied."""
    if not isinstance(value, list) or not all(isinstance(x, Mapping) for x in value):
        return []
    return [{} if _answers_personal_question(x) else x for x in value]


def _answers_personal_question(item: Mapping[str, Any]) -> bool:
    return any(
        _QUESTION.search(prose.header_words(str(name)))
        and prose.asks_personal_details(cell_text(value))
        for name, value in item.items()
    )


def _joined(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Makes one object of several. A key keeps all its texts, or else its first value."""
    gathered = defaultdict(list)
    for part in parts:
        for name, value in part.items():
            gathered[name].append(value)
    joined = {}
    for name, values in gathered.items():
        texts = [x for x in values if isinstance(x, str) and not is_figure(x)]
        joined[name] = "\n".join(texts) if texts else values[0]
    return joined


def _extra_header_rows(rows: Sequence[Mapping[str, Any]]) -> int:
    """Counts the rows at the top that have no figure in any column of figures."""
    below = by_column(rows[_EXTRA_HEADER_ROWS:200])
    figures = [name for name, cells in below.items() if all(map(is_figure, cells))]
    for count, row in enumerate(rows[: _EXTRA_HEADER_ROWS + 1]):
        own = [cell_text(row.get(name)).strip() for name in figures]
        is_labelled = any(not is_non_answer(cell) for cell in own)
        ends = {cell_text(cell).strip()[-1:] for cell in row.values()}
        is_blank = len(figures) > 1 and not any(own) and not ends & {*".!"}
        if any(re.search(r"\d", x) and not x.startswith("{") for x in own) or not (
            is_labelled or is_blank
        ):
            return count
    return 0
