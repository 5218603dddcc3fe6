"""Streams a source's usable rows, counts the others, and says what was doubtful."""

import dataclasses
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from keras_cabsa.src.data.datasets import formats
from keras_cabsa.src.data.datasets.columns import as_records
from keras_cabsa.src.data.datasets.dataset import Example
from keras_cabsa.src.data.datasets.locating import NotMentioned, category_of, locate
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files import objects
from keras_cabsa.src.data.files.cells import Row
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import header_key
from keras_cabsa.src.data.text import spans
from keras_cabsa.src.data.text.characters import printable

_TOPICS = (
    "This looks like a file of topics or categories, which are not spans of their texts. "
    "Read it with `categories=True` (--categories)."
)
_ROWS_TO_JUDGE_BY = 200


@dataclasses.dataclass
class RowReader:
    """Reads a path or a table in memory. The arguments are as in `read`.

    Attributes:
        columns: The header that the user gave for each role, or None.
        choices: What the reader of the source's format decided.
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
            self.name, named, self.sheet, self.encoding, self.header, self.categories
        )
        self.dropped: Counter[str] = Counter()
        self._one_of_several = 0
        self.first_problem = ""

    def check_size(self) -> None:
        """Refuses a file that is too large for a caller that holds all its rows."""
        if self.path:
            formats.check_file_size(self.path)

    def source_rows(self) -> Iterator[Row | Record]:
        """Yields a table's rows, or the records of a format that is no table."""
        if self.path:
            return formats.read_file(self.path, self.choices)
        return objects.read_memory(self.source, self.choices)

    def source_records(self) -> Iterator[Record]:
        """Yields one record for each row of the source."""
        return as_records(self.source_rows(), self.choices)

    def aspect_records(self) -> Iterator[Record]:
        """Yields one record for each aspect, where a row holds a list of them."""
        for record in self.source_records():
            yield from record.parts or [record]

    def records(self) -> Iterator[Record]:
        """Yields the records that are not empty, marking NULL aspects as dropped."""
        for record in self.aspect_records():
            fields = record.fields
            is_null = fields.get("aspect", "").strip() == "NULL"
            if is_null and "null" not in fields.get("text", "").casefold():
                record.dropped = "NULL aspect"
            if not record.cells or any(map(str.strip, fields.values())):
                yield record
            else:
                self.dropped["empty row"] += 1

    def names_aspects(self) -> bool:
        """Tells rows of text and aspect from bare reviews, by the first rows."""
        if self.choices.named.keys() & {"aspect", "start"}:
            return True
        try:
            head = [x for x in islice(self.aspect_records(), 20) if not x.problem]
        except DataError:  # Reading it as reviews will say what is wrong.
            return False
        header = header_key(self.choices.made.get("columns", {}).get("aspect", ""))
        if self.categories:
            return any(record.fields.get("aspect") for record in head)
        located = sum(map(_has_span, head))
        # A survey's "term" or "feature" is no aspect, and a stay's "start" is no offset.
        return header.startswith("aspect") or 2 * located >= len(head) > 0

    def examples(self, *, mark_missing: bool = False) -> Iterator[tuple[Record, Example]]:
        """Yields each usable row, without its label. There must be one."""
        count = 0
        for record in self.records():
            if record.dropped:
                self.dropped[record.dropped] += 1
                continue
            try:
                example = self.example(record, mark_missing=mark_missing)
            except DataError as error:
                self.reject(str(error))
                continue
            count += 1
            yield record, example
        if self.dropped and not count:
            self.refuse_as_empty()

    def texts(self, *, any_length: bool = False) -> Iterator[tuple[Record, str]]:
        """Yields each row's text, even if empty, whatever aspect the row may name."""
        previous = None
        for record in self.source_records():
            text = record.fields.get("text", "")
            try:
                if record.problem:
                    raise ValueError(record.problem)
                spans.check_text(text[: spans.MAX_TEXT_LENGTH] if any_length else text)
            except ValueError as error:
                self.reject(f"{record.place}: {error}.", needs_aspects=False)
                continue
            if record.dropped == "repeated header":
                self.dropped[record.dropped] += 1
            elif text != previous or not self._is_by_aspect(record):
                yield Record(record.place, cells=record.cells or {"text": text}), text
            previous = text

    def _is_by_aspect(self, record: Record) -> bool:
        """Tells whether the format itself repeats a sentence for each aspect."""
        return not record.cells or (
            self.choices.repeats_texts and "aspect" in record.fields
        )

    def example(self, record: Record, *, mark_missing: bool = False) -> Example:
        """With `mark_missing`, an aspect that is not mentioned gets an empty span."""
        try:
            text = self.text(record)
            if self.categories:
                return Example(
                    text, 0, 0, place=record.place, category=category_of(record.fields)
                )
            found = locate(record.fields)
            spans.check_span(text, found.start, found.end)
        except ValueError as error:
            if mark_missing and isinstance(error, NotMentioned):
                return Example(text, 0, 0, place=record.place)
            raise DataError(f"{record.place}: {error}.") from None
        self._one_of_several += found.is_one_of_several
        audio = record.fields.get("audio", "").strip() or None
        if audio and self.path:
            audio = str(self.path.absolute().parent / audio)
        return Example(text, found.start, found.end, place=record.place, audio=audio)

    @staticmethod
    def text(record: Record) -> str:
        if record.problem:
            raise ValueError(record.problem)
        text = record.fields["text"]
        spans.check_text(text)
        if not text.strip():
            raise ValueError("the text is empty")
        return text

    def reject(self, problem: str, *, needs_aspects: bool = True) -> None:
        """Counts a bad row, or raises with the advice that fits the other rows."""
        if not self.skip_bad_rows:
            raise DataError(f"{problem} {self._advice(needs_aspects)}".strip()) from None
        self.dropped["bad row"] += 1
        self.first_problem = self.first_problem or f" The first: {problem}"

    def refuse_as_empty(self) -> NoReturn:
        counts = f" Left out: {self._counts()}.{self.first_problem}" * bool(self.dropped)
        raise DataError(
            f"{self.name}: there are no usable rows.{counts} {self._advice(True)}".strip()
        )

    def _advice(self, needs_aspects: bool) -> str:
        tally = Counter[str]()
        fresh = dataclasses.replace(self)
        try:
            for record in islice(fresh.records(), _ROWS_TO_JUDGE_BY):
                try:
                    self.text(record)
                    if needs_aspects:
                        (category_of if self.categories else locate)(record.fields)
                    tally["good"] += not (record.dropped or record.label_problem)
                except ValueError as error:
                    tally["absent" if isinstance(error, NotMentioned) else "bad"] += 1
        except DataError:
            tally["bad"] += 1
        is_mostly_absent = tally["absent"] > max(tally["good"], 1)
        if (
            needs_aspects
            and not self.categories
            and (is_mostly_absent or (fresh.choices.has_categories and not tally["good"]))
        ):
            return _TOPICS
        if tally["good"] and not self.skip_bad_rows:
            return "To leave such rows out, use `skip_bad_rows` (--skip-bad-rows)."
        return ""

    def _counts(self) -> str:
        return ", ".join(f"{count:,} ({why})" for why, count in self.dropped.items())

    def warn(self, *, unused: tuple[str, ...] = ()) -> None:
        """Warns once of each doubt, but for those about the `unused` roles."""
        doubts = [x for about, x in self.choices.doubts.items() if about not in unused]
        if self.dropped:
            doubts.append(f"rows left out: {self._counts()}.{self.first_problem}"[:-1])
        if self._one_of_several:
            doubts.append(
                f"in {self._one_of_several:,} row(s) the aspect occurs more than once, "
                "and the first was taken. A `start` column picks another"
            )
        for doubt in doubts:
            warnings.warn(printable(f"{self.name}: {doubt}."), stacklevel=3)


def _has_span(record: Record) -> bool:
    try:
        return bool(record.dropped or locate(record.fields))
    except ValueError:
        return False
