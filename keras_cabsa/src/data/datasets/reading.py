"""Reads a file or a table as a data set of labelled rows, or as bare texts."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.labels import CONFLICT, canonical_labels, label_key
from keras_cabsa.src.data.datasets.locating import opinions_of
from keras_cabsa.src.data.datasets.records import Omission, Record
from keras_cabsa.src.data.datasets.rows import RowReader, as_table, checked_text
from keras_cabsa.src.data.files.errors import DataError, shorten

_SPREADSHEET_ERRORS = (
    "#N/A",
    "#NAME?",
    "#VALUE!",
    "#REF!",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
)
# These rows have no aspect to classify, but a model that finds aspects learns from them.
_WITHOUT_ASPECT = (Omission.NO_ASPECT, Omission.NULL_ASPECT, Omission.IMPLICIT_ASPECT)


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
        source,
        columns,
        skip_bad_rows=skip_bad_rows,
        sheet=sheet,
        encoding=encoding,
        header=header,
        fully_marked=fully_marked,
        categories=categories,
    )
    return gather(reader, label_map or {})


def as_dataset(
    rows: Any,
    *,
    labelled: bool,
    mark_missing: bool = False,
    categories: bool | Sequence[str] | None = False,
) -> AspectDataset:
    """Reads what a model is handed: a data set, a table or a path.

    Args:
        labelled: Whether the labels are needed. If not, no row may be left out.
        mark_missing: Whether an aspect that is not mentioned gets an empty span.
        categories: The model's categories, or whether it has any.
    """
    if isinstance(rows, AspectDataset):
        return rows
    if labelled:
        return read(rows, categories=bool(categories))
    reader = RowReader(rows, categories=bool(categories))
    records = reader.aspect_records()
    examples = [reader.example(record, mark_missing=mark_missing) for record in records]
    reader.warn(unused=("label",))
    return AspectDataset(examples)


class _LabelMap:
    """Renames labels as a user asked, and remembers which of them occurred."""

    def __init__(self, label_map: Mapping[Any, str]) -> None:
        self._old_labels = list(label_map)
        self._new_labels = {label_key(old): str(new) for old, new in label_map.items()}
        self._seen: set[str] = set()

    def rename(self, label: str) -> str:
        key = label_key(label)
        self._seen.add(key)
        return self._new_labels.get(key, label.strip())

    def is_conflict(self, label: str | None) -> bool:
        """Tells whether a renamed label is a conflict that the map does not keep."""
        if label is None or label in self._new_labels.values():
            return False
        return label_key(label) == CONFLICT

    def unused(self) -> list[Any]:
        return [old for old in self._old_labels if label_key(old) not in self._seen]


def gather(reader: RowReader, label_map: Mapping[Any, str]) -> AspectDataset:
    """Reads all of a reader's rows with their labels, and issues its warnings."""
    reader.check_size()
    labels = _LabelMap(label_map)
    examples = []
    unlabelled = []
    for record in reader.records():
        omission = record.dropped or _missing_aspect(record)
        if omission and omission not in _WITHOUT_ASPECT:
            reader.drop(omission)
            continue
        try:
            example = _labelled_example(reader, record, labels, omission)
        except DataError as error:
            if omission and not _needs_label(omission):
                # Its text is unusable, and it has nothing else to lose.
                reader.drop(omission)
            else:
                reader.reject(str(error))
            continue
        if not omission and labels.is_conflict(example.label):
            omission = Omission.CONFLICT
        if omission:
            reader.drop(omission)
            unlabelled.append(dataclasses.replace(example, label=None))
        else:
            examples.append(example)
    if not examples:
        reader.refuse_as_empty()
    unused = " or ".join(map(repr, labels.unused()))
    if unused:
        message = f"no row has the label {unused} of the label map"
        reader.choices.warnings["label map"] = message
    reader.warn()
    spellings = _label_spellings(examples + unlabelled)
    return AspectDataset(
        [_respelled(example, spellings) for example in examples],
        dropped=reader.dropped,
        unlabelled=[_respelled(example, spellings) for example in unlabelled],
        sources=[reader.path.name] if reader.path else [],
    )


def _missing_aspect(record: Record) -> Omission | None:
    """Tells whether a labelled source says that this row has no aspect, and how."""
    filled = {role for role, value in record.fields.items() if value.strip()}
    if "aspect" not in filled and (record.opinions or "opinions" in filled):
        return Omission.IMPLICIT_ASPECT
    has_columns = {"aspect", "label"} <= record.fields.keys()
    if has_columns and filled - {"audio"} == {"text"}:
        return Omission.NO_ASPECT
    return None


def _needs_label(omission: Omission | None) -> bool:
    """Tells whether a row holds a judgement: of its aspect, or by its opinion alone."""
    return omission in (None, Omission.IMPLICIT_ASPECT)


def _labelled_example(
    reader: RowReader, record: Record, labels: _LabelMap, omission: Omission | None
) -> Example:
    """Checks a record, and returns its example. Without an aspect, its span is empty."""
    try:
        if omission:
            example = Example(checked_text(record), 0, 0, place=record.place)
            opinions = opinions_of(record, aspect_start=None)
        else:
            example = reader.example(record)
            opinions = opinions_of(record, aspect_start=example.start)
        label = None
        if "label" in record.fields:
            label = labels.rename(record.fields["label"])
        if _needs_label(omission):
            _check_label(record, label)
    except DataError:
        raise  # It names its place already.
    except ValueError as error:
        raise DataError(f"{record.place}: {error}.") from None
    renamed = None
    if opinions is not None:
        renamed = tuple(
            opinion._replace(label=labels.rename(opinion.label)) for opinion in opinions
        )
    example = dataclasses.replace(
        example,
        label=label,
        opinions=renamed,
        cells=record.cells or {},
        fully_marked=reader.fully_marked or record.fully_marked,
    )
    return _stripped(example)


def _check_label(record: Record, label: str | None) -> None:
    if record.label_problem:
        raise ValueError(record.label_problem)
    if label is not None and not label_key(label):
        raise ValueError("the label is empty")
    if label in _SPREADSHEET_ERRORS:
        raise ValueError(f"the label is the spreadsheet error {label}")


def _stripped(example: Example) -> Example:
    """Removes the spaces round an example's text, and shifts its offsets to match."""
    text = example.text.strip()
    margin = len(example.text) - len(example.text.lstrip())
    return example.in_text(text, lambda at: min(max(at - margin, 0), len(text)))


def _label_spellings(examples: Sequence[Example]) -> dict[str, str]:
    """Maps each label of the examples, and of their opinions, to its one spelling."""
    labels = [example.label for example in examples if example.label]
    for example in examples:
        labels += [opinion.label for opinion in example.opinions or ()]
    return canonical_labels(dict.fromkeys(labels))


def _respelled(example: Example, spellings: Mapping[str, str]) -> Example:
    label = spellings[example.label] if example.label else None
    opinions = example.opinions
    if opinions:
        opinions = tuple(each._replace(label=spellings[each.label]) for each in opinions)
    return dataclasses.replace(example, label=label, opinions=opinions)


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
        source,
        {"text": text_column},
        skip_bad_rows=skip_bad_rows,
        sheet=sheet,
        encoding=encoding,
        header=header,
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
    return read_texts(as_table(source))
