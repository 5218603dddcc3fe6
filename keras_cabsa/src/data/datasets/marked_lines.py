"""Reads plain-text formats: `$T$` files, `[B-ASP]` lines, IOB tags and bare lines."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError, shorten

PLACEHOLDER = "$T$"
OPEN, CLOSE = "[B-ASP]", "[E-ASP]"
_TAGGED_WORD = re.compile(r"(\S+)\s+(?:O|([BI])(?:-(\S+))?)(?:\s+(\S+))?")
_NO_LABEL = (None, "-100", "-999")
_OTHER_MARKUP = re.compile(r"\S ?####\S|\[ASP\]|!sent!|\$LABEL\$|\t-?\d+,-?\d+ \S")


def reader_of(
    head: list[str], choices: Choices
) -> Callable[[Iterable[str], Choices], Iterator[Record]] | None:
    """Returns the reader for the markup in a file's first lines, if they have any."""
    if any(PLACEHOLDER in line for line in head):
        return read_three_lines
    if any(OPEN in line for line in head):
        return read_inline
    if sum(bool(_TAGGED_WORD.fullmatch(line)) for line in head) > 0.9 * len(head):
        return read_tagged_words
    if len(marked := [*filter(_OTHER_MARKUP.search, head)]) > len(head) / 2:
        raise DataError(
            f"{choices.name}: its lines carry annotations in a form that is not read, as "
            f"in {shorten(marked[0], 120)}. Convert them to a table of text, aspect and "
            "label."
        )
    return None


def filled_lines(
    lines: Iterable[str], choices: Choices, format: str, after: int = 0
) -> Iterator[tuple[str, str]]:
    choices.made["format"] = format
    for at, line in enumerate(lines, 1):
        if line.strip() and at > after:
            yield f"{choices.name}, line {at}", line.strip()


def read_three_lines(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Reads sentence, aspect and label lines. The first `$T$` is the aspect's span."""
    place, group = "", list[str]()
    for at, line in filled_lines(lines, choices, "three lines a row, with $T$"):
        # Each sentence starts a row, so a missing line spoils one row only.
        if group and (PLACEHOLDER in line or len(group) == 3):
            yield _three_line_record(place, group)
            group = []
        place = place if group else at
        group.append(line)
    if group:
        yield _three_line_record(place, group)


def _three_line_record(place: str, group: list[str]) -> Record:
    if len(group) != 3 or PLACEHOLDER not in group[0]:
        problem = "a row must be three lines: a sentence with $T$, an aspect, a label"
        return Record(place, problem=problem)
    sentence, aspect, label = group
    text, start = sentence.replace(PLACEHOLDER, aspect), sentence.index(PLACEHOLDER)
    fields = {"text": text, "aspect": aspect, "start": str(start), "label": label}
    return Record(place, fields)


def read_inline(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Reads PyABSA's `a [B-ASP]b[E-ASP] c $LABEL$ Positive`, one label an aspect."""
    for place, line in filled_lines(lines, choices, "PyABSA lines"):
        marked, *tail = re.split(r"\$LABEL\$|!sent!", line, maxsplit=1)
        before, *rest = marked.rstrip().split(OPEN)
        labels = re.split("[,;]", tail[0]) if tail else None
        if (
            not rest
            or CLOSE in before
            or any(marked_part.count(CLOSE) != 1 for marked_part in rest)
        ):
            yield Record(place, problem=f"an aspect must stand in {OPEN}...{CLOSE}")
            continue
        text, start, rows = before + "".join(rest).replace(CLOSE, ""), len(before), []
        for part in rest:
            rows.append(
                {"text": text, "aspect": part.split(CLOSE)[0], "start": str(start)}
            )
            start += len(part) - len(CLOSE)
        if labels and len(labels) != len(rows):  # An aspect marked twice has one label.
            first = {row["aspect"].strip().casefold(): row for row in reversed(rows)}
            rows = sorted(first.values(), key=lambda row: int(row["start"]))
        if labels and len(labels) != len(rows):
            yield Record(place, problem=f"{len(rest)} aspects have {len(labels)} labels")
            continue
        for at, fields in enumerate(rows):
            yield Record(place, fields | ({"label": labels[at]} if labels else {}))


def read_tagged_words(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Reads a word a line, as `lid B-ASP Negative` or `lid B-NEG`."""
    choices.made["format"] = "IOB tags"
    for is_filled, group in groupby(enumerate(lines, 1), lambda x: bool(x[1].strip())):
        if not is_filled:
            continue
        numbers, rows = zip(*group, strict=True)
        place = f"{choices.name}, line {numbers[0]}"
        matches = [*filter(None, (_TAGGED_WORD.fullmatch(row.strip()) for row in rows))]
        if len(matches) < len(rows):
            yield Record(place, problem="a line must be a word, its IOB tag and a label")
            continue
        text, start, spans = " ".join(x[1] for x in matches), 0, list[dict[str, str]]()
        for word, tag, kind, label in (match.groups() for match in matches):
            if tag == "B" or (tag and not (spans and spans[-1]["end"] == str(start - 1))):
                label = kind if label is None and kind != "ASP" else label
                spans.append({"text": text, "start": str(start)})
                spans[-1] |= {} if label in _NO_LABEL else {"label": label}
            start += len(word) + 1
            if tag:
                spans[-1]["end"] = str(start - 1)
        # PyABSA repeats a sentence for each aspect, and labels one at a time.
        for fields in [each for each in spans if "label" in each] or spans:
            yield Record(place, fields)
        if not spans:
            yield Record(place, {"text": text}, dropped="no aspect")


def read_bare(lines: Iterable[str], choices: Choices, after: int = 0) -> Iterator[Record]:
    """Reads one text a line, below `after` lines of header."""
    format = "one text a line" + ", under a header" * bool(after)
    for place, line in filled_lines(lines, choices, format, after):
        yield Record(place, {"text": line}, {"text": line})
