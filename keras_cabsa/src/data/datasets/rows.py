"""Streams the usable rows of a file or a table, and counts the others."""

import contextlib
import dataclasses
import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from keras_cabsa.src.data.datasets import formats
from keras_cabsa.src.data.datasets.columns import as_records
from keras_cabsa.src.data.datasets.dataset import Example
from keras_cabsa.src.data.datasets.locating import NotMentioned, category_of, locate
from keras_cabsa.src.data.datasets.records import Omission, Record
from keras_cabsa.src.data.files import objects
from keras_cabsa.src.data.files.cells import Row
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import header_key
from keras_cabsa.src.data.text import spans
from keras_cabsa.src.data.text.characters import printable

_CATEGORIES_ADVICE = (
    "This looks like a file of topics or categories, which are not spans of their texts. "
    "Read it with `categories=True` (--categories)."
)
_SKIP_ADVICE = "To leave such rows out, use `skip_bad_rows` (--skip-bad-rows)."
_ROWS_TO_JUDGE_BY = 200


def as_table(source: Any) -> Any:
    """Makes a Series or a list of strings a table, and leaves a table or path alone."""
    if isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "itertuples"):
        return source
    if hasattr(source, "to_frame") and hasattr(source, "notna"):
        return source.to_frame("text")
    items = list(source)
    if any(isinstance(item, Mapping) for item in items):
        return items
    return {"text": items}


@dataclasses.dataclass
class RowReader:
    """Reads a path or a table in memory. The arguments are as in `read`.

    Attributes:
        columns: The header that the user gave for each role, or None.
        choices: What the reader of the source's format decided.
        dropped: How many rows were left out so far, by the value of an `Omission`.
        first_problem: What was wrong with the first bad row that was skipped.
    """

    source: Any
    columns: Mapping[str, str | None] = dataclasses.field(default_factory=dict)
    skip_bad_rows: bool = False
    sheet: str | None = None
    encoding: str | None = None
    header: bool = True
    fully_marked: bool = False
    categories: bool = False

    def __post_init__(self) -> None:
        self.path = None
        if isinstance(self.source, str | os.PathLike):
            self.path = Path(self.source).expanduser()
        self.name = str(self.path or "The table")
        named = {role: str(name) for role, name in self.columns.items() if name}
        self.choices = Choices(
            self.name,
            named=named,
            sheet=self.sheet,
            encoding=self.encoding,
            header=self.header,
            categories=self.categories,
        )
        self.dropped: Counter[str] = Counter()
        self._ambiguous_aspects = 0
        self.first_problem = ""

    def restarted(self) -> "RowReader":
        """Returns a reader of the same source that has read and counted nothing."""
        return dataclasses.replace(self)

    def check_size(self) -> None:
        """Refuses a file that is too large for a caller that holds all its rows."""
        if self.path:
            formats.check_file_size(self.path)

    def source_rows(self) -> Iterator[Row | Record]:
        """Yields a table's rows, or the records of a format that is no table."""
        if self.path:
            return formats.read_file(self.path, self.choices)
        return objects.read_memory(self.source, self.choices)

    def text_rows(self) -> Iterator[Row | Record]:
        """Yields a row for each text, whatever aspects the source marks in it.

        Every reader of bare texts starts here, and then chooses its columns. Repeated
        headers are left out, and so are a format's own repeats of a sentence.
        """
        previous_text = None
        for row in self.source_rows():
            if row.problem:
                self.reject(f"{row.place}: {row.problem}.", needs_aspects=False)
            elif isinstance(row, Record):
                # A record without cells is one aspect, and the next may share its text.
                if row.cells or row.fields["text"] != previous_text:
                    yield row
                previous_text = row.fields["text"]
            elif (self.path or len(row.headers) > 1) and row.repeats_header():
                self.drop(Omission.REPEATED_HEADER)
            else:
                yield row

    def texts(self) -> Iterator[tuple[Record, str]]:
        """Yields each row's cells and the text in its one text column, even if empty."""
        previous_text = None
        for record in as_records(self.text_rows(), self.choices):
            text = record.fields.get("text", "")
            try:
                _check_readable(record, text)
            except ValueError as error:
                self.reject(f"{record.place}: {error}.", needs_aspects=False)
                continue
            is_one_aspect = self.choices.repeats_texts and "aspect" in record.fields
            if record.dropped is Omission.REPEATED_HEADER:
                self.drop(record.dropped)
            elif not (is_one_aspect and text == previous_text):
                yield Record(record.place, cells=record.cells or {"text": text}), text
            previous_text = text

    def aspect_records(self) -> Iterator[Record]:
        """Yields one record for each row, or for each aspect that a row lists."""
        for record in as_records(self.source_rows(), self.choices):
            yield from record.parts or [record]

    def records(self) -> Iterator[Record]:
        """Yields the records that are not empty, marking NULL aspects as dropped."""
        for record in self.aspect_records():
            fields = record.fields
            is_null = fields.get("aspect", "").strip() == "NULL"
            if is_null and "null" not in fields.get("text", "").casefold():
                record.dropped = Omission.NULL_ASPECT
            if record.cells and not any(value.strip() for value in fields.values()):
                self.drop(Omission.EMPTY_ROW)
            else:
                yield record

    def names_aspects(self) -> bool:
        """Tells rows of text and aspect from bare reviews, by the first rows."""
        if self.choices.named.keys() & {"aspect", "start"}:
            return True
        try:
            head = list(islice(self.aspect_records(), 20))
        except DataError:
            return False  # Reading it as reviews will say what is wrong.
        records = [record for record in head if not record.problem]
        if self.categories:
            return any(record.fields.get("aspect") for record in records)
        aspect_header = self.choices.detected.get("columns", {}).get("aspect", "")
        if header_key(aspect_header).startswith("aspect"):
            return True
        # A survey's "term" or "feature" is no aspect, and a stay's "start" is no offset.
        located = [record for record in records if _has_span(record)]
        return bool(records) and len(located) >= len(records) / 2

    def examples(self, *, mark_missing: bool = False) -> Iterator[tuple[Record, Example]]:
        """Yields each usable row without its label, and raises if all were left out."""
        has_rows = False
        for record in self.records():
            if record.dropped:
                self.drop(record.dropped)
                continue
            try:
                example = self.example(record, mark_missing=mark_missing)
            except DataError as error:
                self.reject(str(error))
                continue
            has_rows = True
            yield record, example
        if self.dropped and not has_rows:
            self.refuse_as_empty()

    def example(self, record: Record, *, mark_missing: bool = False) -> Example:
        """Checks a record, and returns its text and aspect without its label.

        With `mark_missing`, an aspect that is not mentioned gets an empty span.
        """
        try:
            text = checked_text(record)
            if self.categories:
                category = category_of(record)
                return Example(text, 0, 0, place=record.place, category=category)
            found = locate(record)
            spans.check_span(text, found.start, found.end)
        except ValueError as error:
            if mark_missing and isinstance(error, NotMentioned):
                return Example(text, 0, 0, place=record.place)
            raise DataError(f"{record.place}: {error}.") from None
        if found.is_one_of_several:
            self._ambiguous_aspects += 1
        audio = record.fields.get("audio", "").strip() or None
        if audio and self.path:
            audio = str(self.path.absolute().parent / audio)
        return Example(text, found.start, found.end, place=record.place, audio=audio)

    def drop(self, reason: Omission) -> None:
        """Counts a row that is left out."""
        self.dropped[reason.value] += 1

    def reject(self, problem: str, *, needs_aspects: bool = True) -> None:
        """Counts a bad row, or raises with the advice that fits the other rows."""
        if not self.skip_bad_rows:
            raise DataError(f"{problem} {self._advice(needs_aspects)}".strip()) from None
        self.drop(Omission.BAD_ROW)
        self.first_problem = self.first_problem or problem

    def refuse_as_empty(self) -> NoReturn:
        """Raises that no row is usable, and says why they were left out."""
        message = f"{self.name}: there are no usable rows."
        if self.dropped:
            message += f" Left out: {self._describe_dropped()}."
        raise DataError(f"{message} {self._advice(needs_aspects=True)}".strip())

    def _advice(self, needs_aspects: bool) -> str:
        """Reads the first rows again, and names the option that would help, if any."""
        reader = self.restarted()
        usable = 0
        not_mentioned = 0
        with contextlib.suppress(DataError):
            for record in islice(reader.records(), _ROWS_TO_JUDGE_BY):
                try:
                    checked_text(record)
                    if needs_aspects and self.categories:
                        category_of(record)
                    elif needs_aspects:
                        locate(record)
                except NotMentioned:
                    not_mentioned += 1
                    continue
                except ValueError:
                    continue
                if not record.dropped and not record.label_problem:
                    usable += 1
        if needs_aspects and not self.categories:
            has_only_categories = reader.choices.has_categories and not usable
            if has_only_categories or not_mentioned > max(usable, 1):
                return _CATEGORIES_ADVICE
        return _SKIP_ADVICE if usable and not self.skip_bad_rows else ""

    def _describe_dropped(self) -> str:
        counts = ", ".join(f"{count:,} ({why})" for why, count in self.dropped.items())
        if self.first_problem:
            return f"{counts}. The first: {self.first_problem.removesuffix('.')}"
        return counts

    def messages(self, *, unused: Collection[str] = ()) -> list[str]:
        """Returns the warnings so far, but for those about the `unused` roles."""
        messages = [
            message
            for subject, message in self.choices.warnings.items()
            if subject not in unused
        ]
        if self.dropped:
            messages.append(f"rows left out: {self._describe_dropped()}")
        if self._ambiguous_aspects:
            messages.append(
                f"in {self._ambiguous_aspects:,} row(s) the aspect occurs more than "
                "once, and the first was taken. A `start` column picks another"
            )
        return messages

    def warn(self, *, unused: Collection[str] = ()) -> None:
        """Issues each of the `messages` as a warning."""
        for message in self.messages(unused=unused):
            warnings.warn(printable(f"{self.name}: {message}."), stacklevel=3)


def checked_text(record: Record) -> str:
    """Returns a record's text, and raises a `ValueError` if it is unusable or empty."""
    text = record.fields.get("text", "")
    _check_readable(record, text)
    if not text.strip():
        raise ValueError("the text is empty")
    return text


def _check_readable(record: Record, text: str) -> None:
    if record.problem:
        raise ValueError(record.problem)
    spans.check_text(text)


def _has_span(record: Record) -> bool:
    if record.dropped:
        return True
    try:
        locate(record)
    except ValueError:
        return False
    return True
