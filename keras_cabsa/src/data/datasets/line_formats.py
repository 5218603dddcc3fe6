"""Reads the formats that mark aspects in lines of plain text, and bare lines."""

import ast
import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from keras_cabsa.src.data.datasets.labels import CONFLICT
from keras_cabsa.src.data.datasets.records import Omission, Opinion, Record
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError, shorten
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH, Span

PLACEHOLDER = "$T$"
OPEN = "[B-ASP]"
CLOSE = "[E-ASP]"
TRIPLET_MARK = "####["
TAGGED_WORD = re.compile(
    r"(?P<word>\S+)\s+(?:O|(?P<tag>[BI])(?:-(?P<type>\S+))?)(?:\s+(?P<label>\S+))?"
)
_NO_LABEL = (None, "-100", "-999")
_UNKNOWN_MARKUP = re.compile(r"\S ?####\S|\[ASP\]|!sent!|\$LABEL\$|\t-?\d+,-?\d+ \S")
_TRIPLET_FORM = "text####[([aspect's words], [opinion's words], 'POS'), ...]"
_TRIPLET_ERRORS = (
    ValueError,
    TypeError,
    SyntaxError,
    LookupError,
    RecursionError,
    MemoryError,
)


def placed_lines(
    lines: Iterable[str], choices: Choices, header_lines: int = 0
) -> Iterator[tuple[str, str]]:
    """Yields the place and the stripped text of each line that is not blank."""
    for number, line in enumerate(lines, 1):
        if line.strip() and number > header_lines:
            yield f"{choices.name}, line {number}", line.strip()


def refuse_unknown_markup(lines: Sequence[str], choices: Choices) -> None:
    """Raises if most lines carry annotations, so that those are never taken for text."""
    marked = [line for line in lines if _UNKNOWN_MARKUP.search(line)]
    if len(marked) > len(lines) / 2:
        raise DataError(
            f"{choices.name}: its lines carry annotations in a form that is not read, as "
            f"in {shorten(marked[0], 120)}. Convert them to a table of text, aspect and "
            "label."
        )


def read_bare(
    lines: Iterable[str], choices: Choices, header_lines: int = 0
) -> Iterator[Record]:
    """Reads one text a line, but for the fences of pasted Markdown."""
    for place, line in placed_lines(lines, choices, header_lines):
        if not re.fullmatch(r"```\w*", line):
            yield Record(place, {"text": line}, cells={"text": line})


def read_three_lines(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Reads sentence, aspect and label lines. The first `$T$` is the aspect's span."""
    group: list[str] = []
    group_place = ""
    for place, line in placed_lines(lines, choices):
        # Each sentence starts a row, so a missing line spoils one row only.
        if group and (PLACEHOLDER in line or len(group) == 3):
            yield _three_line_record(group_place, group)
            group = []
        if not group:
            group_place = place
        group.append(line)
    if group:
        yield _three_line_record(group_place, group)


def _three_line_record(place: str, group: list[str]) -> Record:
    if len(group) != 3 or PLACEHOLDER not in group[0]:
        problem = "a row must be three lines: a sentence with $T$, an aspect, a label"
        return Record(place, problem=problem)
    sentence, aspect, label = group
    fields = {
        "text": sentence.replace(PLACEHOLDER, aspect),
        "aspect": aspect,
        "start": str(sentence.index(PLACEHOLDER)),
        "label": label,
    }
    return Record(place, fields)


def read_inline(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Reads PyABSA's `a [B-ASP]b[E-ASP] c $LABEL$ Positive`, one label an aspect."""
    for place, line in placed_lines(lines, choices):
        try:
            rows = _inline_rows(line)
        except ValueError as error:
            yield Record(place, problem=str(error))
            continue
        for fields in rows:
            yield Record(place, fields)


def _inline_rows(line: str) -> list[dict[str, str]]:
    """Returns the fields of each aspect that a line marks."""
    sentence, *tail = re.split(r"\$LABEL\$|!sent!", line, maxsplit=1)
    before, *parts = sentence.rstrip().split(OPEN)
    if not parts or CLOSE in before or any(part.count(CLOSE) != 1 for part in parts):
        raise ValueError(f"an aspect must stand in {OPEN}...{CLOSE}")
    text = before + "".join(parts).replace(CLOSE, "")
    start = len(before)
    rows = []
    for part in parts:
        aspect, after = part.split(CLOSE)
        rows.append({"text": text, "aspect": aspect, "start": str(start)})
        start += len(aspect) + len(after)
    if not tail:
        return rows
    labels = re.split("[,;]", tail[0])
    if len(labels) != len(rows):
        # An aspect that is marked twice has one label.
        first_mentions: dict[str, dict[str, str]] = {}
        for row in rows:
            first_mentions.setdefault(row["aspect"].strip().casefold(), row)
        rows = list(first_mentions.values())
    if len(labels) != len(rows):
        raise ValueError(f"{len(parts)} aspects have {len(labels)} labels")
    return [row | {"label": label} for row, label in zip(rows, labels, strict=True)]


@dataclasses.dataclass
class _TaggedSpan:
    start: int
    end: int
    label: str | None


def read_tagged_words(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Reads a word a line, as `lid B-ASP Negative` or `lid B-NEG`."""
    number = 1
    for is_sentence, group in groupby(lines, lambda line: bool(line.strip())):
        block = list(group)
        if is_sentence:
            yield from _tagged_records(f"{choices.name}, line {number}", block)
        number += len(block)


def _tagged_records(place: str, lines: Sequence[str]) -> list[Record]:
    words = []
    for line in lines:
        match = TAGGED_WORD.fullmatch(line.strip())
        if not match:
            problem = "a line must be a word, its IOB tag and a label"
            return [Record(place, problem=problem)]
        words.append(match)
    text = " ".join(word["word"] for word in words)
    spans = _tagged_spans(words)
    if not spans:
        return [Record(place, {"text": text}, dropped=Omission.NO_ASPECT)]
    # PyABSA repeats a sentence for each aspect, and labels one at a time.
    labelled = [span for span in spans if span.label]
    records = []
    for span in labelled or spans:
        fields = {"text": text, "start": str(span.start)}
        if span.label:
            fields["label"] = span.label
        fields["end"] = str(span.end)
        records.append(Record(place, fields))
    return records


def _tagged_spans(words: Sequence[re.Match[str]]) -> list[_TaggedSpan]:
    """Returns the tagged runs of words, with offsets into the words joined by spaces."""
    spans: list[_TaggedSpan] = []
    start = 0
    for word in words:
        end = start + len(word["word"])
        follows_span = bool(spans) and spans[-1].end == start - 1
        if word["tag"] == "I" and follows_span:
            spans[-1].end = end
        elif word["tag"]:
            label = word["label"]
            if label is None and word["type"] != "ASP":
                label = word["type"]
            spans.append(_TaggedSpan(start, end, None if label in _NO_LABEL else label))
        start = end + 1
    return spans


def read_triplets(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Reads ASTE and DMASTE lines: `text####[(aspect, opinion, label), ...]`."""
    for place, line in placed_lines(lines, choices):
        try:
            records = _triplet_records(place, line)
        except _TRIPLET_ERRORS:
            problem = f"a line must be {_TRIPLET_FORM}, where words count from 0"
            records = [Record(place, problem=problem)]
        yield from records


def _triplet_records(place: str, line: str) -> list[Record]:
    """Returns a record for each aspect, and one for each opinion that names none."""
    text, printed_triplets, *_ = line[: 2 * MAX_TEXT_LENGTH].split("####")
    triplets = ast.literal_eval(printed_triplets)
    if not triplets:
        return [Record(place, {"text": text}, dropped=Omission.NO_ASPECT, opinions=[])]
    words = list(re.finditer(r"[^ ]+", text))

    def span_of(word_indices: Sequence[int]) -> Span:
        first = word_indices[0]
        last = word_indices[-1]
        if not 0 <= first <= last:
            raise ValueError
        return words[first].start(), words[last].end()

    records = []
    opinions_by_aspect: dict[Span, list[Opinion]] = {}
    for aspect_words, opinion_words, label in triplets:
        opinion = Opinion(*span_of(opinion_words), str(label))
        if list(aspect_words) == [-1]:
            fields = {"text": text, "label": opinion.label}
            records.append(Record(place, fields, opinions=[opinion]))
        else:
            opinions_by_aspect.setdefault(span_of(aspect_words), []).append(opinion)
    for (start, end), opinions in sorted(opinions_by_aspect.items()):
        labels = {opinion.label for opinion in opinions}
        fields = {
            "text": text,
            "aspect": text[start:end],
            "start": str(start),
            "label": labels.pop() if len(labels) == 1 else CONFLICT,
        }
        records.append(Record(place, fields, opinions=opinions))
    return records
