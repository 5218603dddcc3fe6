"""The `predict` command, which streams a file through a model."""

import contextlib
import csv
import enum
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from typer import Argument, Option

import keras_cabsa as cabsa
from keras_cabsa.cli import options

if TYPE_CHECKING:
    from keras_cabsa.datasets.records import Record

ROWS_AT_ONCE = 2048
Row = dict[str, Any]


class Format(enum.StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


@options.with_reading
def predict(
    reading: options.Reading,
    model: options.ModelFile,
    file: Annotated[Path, Argument(help="Rows of text and aspect.")],
    out: Annotated[Path | None, Option(help="Default: standard output.")] = None,
    format: Annotated[
        Format | None, Option(help="Default: csv if --out ends so, else jsonl.")
    ] = None,
) -> None:
    """Classify each row of a file, keeping its other columns and its order."""
    from tqdm import tqdm

    if out:
        options.check_output(out)
    as_csv = format is Format.CSV if format else bool(out and out.suffix == ".csv")
    reader = reading.stream(file)
    rows = reader.examples()
    # Read ahead, so that a wrong file is refused before the model has to load.
    rows = chain(list(islice(rows, ROWS_AT_ONCE)), rows)
    network = cabsa.models.load(model, compile=False)
    with _output(out, as_csv) as stream, tqdm(unit=" rows", disable=None) as bar:
        write = csv_writer(stream) if as_csv else json_writer(stream)
        while chunk := list(islice(rows, ROWS_AT_ONCE)):
            examples = cabsa.datasets.AspectDataset(example for _, example in chunk)
            for (record, _), answer in zip(
                chunk, network.classify(examples), strict=True
            ):
                write(with_cells(record, answer))
            bar.update(len(chunk))
    reader.warn()


@contextlib.contextmanager
def _output(path: Path | None, as_csv: bool) -> Iterator[TextIO]:
    from keras_cabsa.models.storage import replacing

    if path is None:
        yield sys.stdout
        return
    encoding = "utf-8-sig" if as_csv else "utf-8"  # Excel needs the byte-order mark.
    with replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        yield file


def with_cells(record: "Record", answer: Row) -> Row:
    """Joins a user's columns and an answer. A clashing column gets `input_` in front."""
    cells, row = record.cells or record.fields, {}
    for name, value in cells.items():
        if name in ("aspect", "start", "end") and name in record.fields:
            continue
        renamed = name
        while renamed in answer or (renamed != name and renamed in cells):
            renamed = f"input_{renamed}"
        row[renamed] = (
            None if isinstance(value, float) and not math.isfinite(value) else value
        )
    return row | answer


def json_writer(stream: TextIO) -> Callable[[Row], Any]:
    # Escaped, so that no line separator within a text can split a record.
    return lambda row: stream.write(json.dumps(row, default=str) + "\n")


def csv_writer(stream: TextIO) -> Callable[[Row], Any]:
    writer, names = csv.writer(stream), list[str]()

    def write(row: Row) -> None:
        for label, probability in row.pop("probabilities").items():
            name = f"probability_{label}"
            if name in row:
                row[f"input_{name}"] = row.pop(name)
            row[name] = round(probability, 6)
        if not names:
            names.extend(row)
            writer.writerow(map(as_text_cell, names))
        if new := row.keys() - names:
            raise ValueError(f"A later row adds the columns {new}. Use --format jsonl.")
        writer.writerow(as_text_cell(row.get(name)) for name in names)

    return write


def as_text_cell(value: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False)
    if not isinstance(value, str) or re.fullmatch(r"[-+]\d+(\.\d+)?", value):
        return value
    return "'" + value if re.match(r"[\t\r]|\s*[-+=@－＋＝＠]", value) else value
