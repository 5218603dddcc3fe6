"""Checks records and gathers them into a data set.

Reads texts in which no aspect is marked.
"""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example, Opinion
from keras_cabsa.src.data.datasets.labels import CONFLICT, canonical_labels, label_key
from keras_cabsa.src.data.datasets.locating import opinions_of
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.datasets.rows import RowReader
from keras_cabsa.src.data.files.errors import DataError, shorten

_SPREADSHEET_ERRORS = "#N/A #NAME? #VALUE! #REF! #DIV/0! #NUM! #NULL! #SPILL!".split()  # noqa: SIM905


def read(
    source: Any,
    *,
    text_column: str | None = None,
    aspect_column: str | None = None,
    label_column: str | None = None,
    start_column: str | None = None,
    end_column: str | None = None,
    audio_column: str | None = None,
    label_map: Mapping[Any, str] | None = None,
    skip_bad_rows: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    fully_marked: bool = False,
    categories: bool = False,
) -> AspectDataset:
    """Reads rows of text, aspect and, if present, label.

    Args:
        source: A DataFrame, a dict of columns, a list of dicts, or a path to CSV,
            TSV, xlsx, Parquet, JSON, JSON Lines, SemEval XML, `$T$`, `[B-ASP]`, IOB or
            `####` triplets.
        text_column: The header of the texts, if it is not a usual one.
        aspect_column: The same for the aspects, or for a list of them.
        label_column: The same for the labels.
        start_column: The same for each aspect's first character.
        end_column: The same for the character after its last.
        audio_column: The same for the paths of sound files.
        label_map: Renames labels, as in `{0: "negative", 1: "positive"}`.
        skip_bad_rows: Counts unusable rows in `.dropped` instead of raising.
        sheet: The xlsx sheet, if several hold a table.
        encoding: The file's, if it is not recognised.
        header: Whether the table has one. Without it, name columns by number, from "1".
        fully_marked: Whether the rows mark every aspect of their texts, so that a finder
            may learn that the other words are none. A column of that name says it by row.
        categories: Whether the aspects are from a fixed list, and no spans of the texts.

    Raises:
        DataError: With the file, the line and the cause.

    Example:
        >>> read({"text": ["The price of rice"], "aspect": ["rice"]})[0].start
        13
    """
    columns = {
        "text": text_column,
        "aspect": aspect_column,
        "label": label_column,
        "start": start_column,
        "end": end_column,
        "audio": audio_column,
    }
    reader = RowReader(
        source, columns, skip_bad_rows, sheet, encoding, header, fully_marked, categories
    )
    return gather(reader, label_map or {})


def as_dataset(
    rows: Any, *, labelled: bool, mark_missing: bool = False, categories: Any = False
) -> AspectDataset:
    """Reads what a model is handed. For prediction, every row must stay."""
    if isinstance(rows, AspectDataset):
        return rows
    if labelled:
        return read(rows, categories=bool(categories))
    reader = RowReader(rows, categories=bool(categories))
    records = reader.aspect_records()
    examples = [reader.example(record, mark_missing=mark_missing) for record in records]
    reader.warn(unused=("label",))
    return AspectDataset(examples)


def gather(reader: RowReader, label_map: Mapping[Any, str]) -> AspectDataset:
    """Returns a reader's rows with their labels, after its warnings."""
    reader.check_size()
    renamed, seen = {label_key(old): str(new) for old, new in label_map.items()}, set()

    def relabelled(label: str) -> str:
        seen.add(key := label_key(label))
        return renamed.get(key, label.strip())

    examples: list[Example] = []
    unlabelled: list[Example] = []
    for record in reader.records():
        dropped = record.dropped or _without_aspect(record)
        if dropped not in (None, "no aspect", "NULL aspect", "implicit aspect"):
            reader.dropped[dropped] += 1
            continue
        try:
            if dropped:
                example = Example(reader.text(record), 0, 0, place=record.place)
            else:
                example = reader.example(record)
            marked = opinions_of(record, None if dropped else example.start)
            label = (
                relabelled(record.fields["label"]) if "label" in record.fields else None
            )
            if dropped in (None, "implicit aspect"):
                _check_label(record, label)
        except ValueError as error:
            if dropped in (None, "implicit aspect"):
                is_placed = isinstance(error, DataError)
                reader.reject(str(error) if is_placed else f"{record.place}: {error}.")
            else:  # Its text is unusable, and it has nothing else to lose.
                reader.dropped[dropped] += 1
            continue
        if marked is not None:
            opinions = tuple(Opinion(a, b, relabelled(label)) for a, b, label in marked)
            example = dataclasses.replace(example, opinions=opinions)
        example = dataclasses.replace(
            _without_margins(example),
            cells=record.cells or {},
            fully_marked=reader.fully_marked or record.fully_marked,
        )
        if label and label_key(label) == CONFLICT and label not in renamed.values():
            dropped = dropped or CONFLICT
        if dropped:
            reader.dropped[dropped] += 1
            unlabelled.append(example)
        else:
            examples.append(dataclasses.replace(example, label=label))
    if not examples:
        reader.refuse_as_empty()
    if unused := [repr(old) for old in label_map if label_key(old) not in seen]:
        reader.choices.doubts["label map"] = (
            f"no row has the label {' or '.join(unused)} of the label map"
        )
    reader.warn()
    examples, unlabelled = _respell(examples, unlabelled)
    sources = [reader.path.name] if reader.path else []
    return AspectDataset(
        examples, dropped=reader.dropped, unlabelled=unlabelled, sources=sources
    )


def _check_label(record: Record, label: str | None) -> None:
    if record.label_problem or (label is not None and not label_key(label)):
        raise ValueError(record.label_problem or "the label is empty")
    if label in _SPREADSHEET_ERRORS:
        raise ValueError(f"the label is the spreadsheet error {label}")


def _without_aspect(record: Record) -> str | None:
    """Tells whether a labelled source says that this row has no aspect, and how."""
    filled = {role for role, value in record.fields.items() if value.strip()}
    if "aspect" not in filled and (record.opinions or "opinions" in filled):
        return "implicit aspect"
    is_labelled = {"aspect", "label"} <= record.fields.keys()
    return "no aspect" if is_labelled and filled - {"audio"} == {"text"} else None


def _without_margins(example: Example) -> Example:
    text = example.text.strip()
    margin = len(example.text) - len(example.text.lstrip())
    return example.in_text(text, lambda at: min(max(at - margin, 0), len(text)))


def _respell(*groups: list[Example]) -> list[list[Example]]:
    """Gives each label of the rows, and of their opinions, one spelling."""
    rows = [example for group in groups for example in group]
    spellings = [example.label for example in rows if example.label]
    spellings += [opinion.label for each in rows for opinion in each.opinions or ()]
    labels = canonical_labels(dict.fromkeys(spellings))

    def respelled(example: Example) -> Example:
        opinions = example.opinions and tuple(
            opinion._replace(label=labels[opinion.label]) for opinion in example.opinions
        )
        label = example.label and labels[example.label]
        return dataclasses.replace(example, label=label, opinions=opinions)

    return [[*map(respelled, group)] for group in groups]


def read_texts(
    source: Any,
    *,
    text_column: str | None = None,
    skip_bad_rows: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> list[str]:
    """Returns the texts of anything that `read` takes, or the lines of a .txt file.

    Args:
        source: A table or a path. Any aspects and labels in it are passed over.
        text_column: The header of the texts, if it is not a usual one.
        skip_bad_rows: Whether a row that cannot be read is left out, with a warning.
        sheet: The xlsx sheet, if several hold a table.
        encoding: The file's, if it is not recognised.
        header: Whether the table has one.
    """
    reader = RowReader(
        source, {"text": text_column}, skip_bad_rows, sheet, encoding, header
    )
    reader.check_size()
    texts = [text for _, text in reader.texts()]
    reader.warn(unused=("aspect", "label"))
    return texts


def as_texts(source: Any) -> list[str]:
    """Reads what a model is handed: strings, a data set, a table or a path."""
    if isinstance(source, AspectDataset):
        return source.texts
    if isinstance(source, str) and not os.path.isfile(Path(source).expanduser()):  # noqa: PTH113
        raise DataError(f"{shorten(source)} is not a file. Give texts as a list.")
    if not isinstance(source, str | os.PathLike | Mapping) and not hasattr(
        source, "itertuples"
    ):
        source = list(source)
        if not source:
            return []
        if not isinstance(source[0], Mapping):
            source = {"text": source}
    return read_texts(source)
