"""The `predict` command, which streams a file through a model."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from keras_cabsa.src.cli import options
from keras_cabsa.src.data.files.cells import names_beside
from keras_cabsa.src.data.files.writers import Format, check_cell, one_cell, write_rows
from keras_cabsa.src.data.findings.fields import as_cells
from keras_cabsa.src.utils.outputs import check_apart, check_output

if TYPE_CHECKING:
    from keras_cabsa.src.data.datasets.dataset import Example
    from keras_cabsa.src.data.datasets.records import Record
    from keras_cabsa.src.reviews.open_model import Model
    from keras_cabsa.src.reviews.reading.evidence import FindOpinions

ROWS_AT_ONCE = 2048
# For so few rows, tracing a model takes longer than it saves.
FEW_ROWS = 100
_Cells = dict[str, Any]


class _Row(NamedTuple):
    """A row's own cells, which the output keeps, and what the model is to read."""

    cells: _Cells
    query: Any


@options.with_aspect_reading
def predict(
    reading: options.Reading,
    model: options.ModelFile,
    file: Annotated[Path, Argument(help="Bare reviews, or rows of text and aspect.")],
    out: Annotated[Path | None, Option(help="Default: standard output.")] = None,
    format: Annotated[
        Format | None, Option(help="Default: as --out ends, or jsonl.")
    ] = None,
    find_aspects: Annotated[
        bool, Option("--find-aspects", help="With a finder: ignore the file's own.")
    ] = False,
    mark_missing: Annotated[
        bool,
        Option("--mark-missing", help="Keep rows whose aspect is not in their text."),
    ] = False,
    backbone: options.Base = None,
    mixed_precision: Annotated[
        bool | None,
        Option(
            "--mixed-precision/--full-precision",
            help="Use bfloat16 where it is faster, or float32. By default, a GPU uses "
            "bfloat16, and a CPU runs the ready models in int8.",
        ),
    ] = None,
) -> None:
    """Classify each row of a file, keeping its other columns and its order.

    In a file of bare texts, a model with a finder finds the aspects and opinions too.
    """
    from keras_cabsa.src.reviews.open_model import open_model
    from keras_cabsa.src.reviews.opinion_probe import OpinionProbe

    if out:
        check_output(out, file, model, backbone)
    format = Format.of(out, format)
    reading = reading.for_model(model)
    finds_aspects = find_aspects or not reading.stream(file).names_aspects()
    source: _Aspects | _Reviews
    if finds_aspects:
        source = _Reviews(file, reading, OpinionProbe(model, backbone))
    else:
        source = _Aspects(file, reading, mark_missing=mark_missing, out=out)
    own_columns = _scan_columns(source.rows(), format) if format.is_table else []
    # Read ahead, so that a wrong file is refused before the model has to load.
    rows = source.rows()
    first_rows = list(islice(rows, ROWS_AT_ONCE))
    opened = open_model(
        model,
        backbone,
        exact=mixed_precision is not None,
        mixed_precision=bool(mixed_precision),
        run_eagerly=len(first_rows) <= FEW_ROWS,
    )
    if finds_aspects and not opened.finds_aspects:
        raise ValueError(
            f"{file}: there is no aspect to classify, and {opened.name} does not find "
            "them. Add an `aspect` column, name yours with --aspect-column, or use "
            "a model that finds them, such as reviews-base or an lcf-atepc."
        )
    options.announce(opened)

    answer_columns = source.columns(opened)
    columns = [*names_beside(own_columns, answer_columns).values(), *answer_columns]
    answered = _answer(opened, source, chain(first_rows, rows), own_columns, format)
    write_rows(answered, columns, out, format)
    source.reader.warn(unused=("aspect", "label") if finds_aspects else ("label",))


def _scan_columns(rows: Iterator[_Row], format: Format) -> list[str]:
    """Returns every column of the file, and refuses a cell that `format` cannot hold."""
    columns: dict[str, None] = {}
    for row in rows:
        columns |= dict.fromkeys(row.cells)
        if format is Format.XLSX:
            for cell in row.cells.values():
                check_cell(one_cell(cell))
    return list(columns)


def _answer(
    model: "Model",
    source: "_Aspects | _Reviews",
    rows: Iterator[_Row],
    own_columns: list[str],
    format: Format,
) -> Iterator[_Cells]:
    """Yields each answer beside its row's own cells, which are renamed if they clash."""
    from tqdm import tqdm

    with tqdm(unit=" rows", disable=None) as bar:
        while chunk := list(islice(rows, ROWS_AT_ONCE)):
            queries = [row.query for row in chunk]
            answers_by_row = source.answers(model, queries, as_table=format.is_table)
            for row, answers in zip(chunk, answers_by_row, strict=True):
                names = names_beside(own_columns or row.cells, answers[0])
                kept = {names[name]: _finite(cell) for name, cell in row.cells.items()}
                for answer in answers:
                    yield kept | answer
            bar.update(len(chunk))


def _finite(value: Any) -> Any:
    """Returns None for a number that JSON cannot hold, and any other value as it is."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


class _Aspects:
    """Rows of text and aspect, each of which gets one answer."""

    def __init__(
        self,
        file: Path,
        reading: options.Reading,
        *,
        mark_missing: bool,
        out: Path | None,
    ) -> None:
        self.file = file
        self.reading = reading
        self.mark_missing = mark_missing
        self.out = out

    def rows(self) -> Iterator[_Row]:
        """Reads the file anew. A query is an example, and the aspect as it was typed."""
        self.reader = self.reading.stream(self.file)
        for record, example in self.reader.examples(mark_missing=self.mark_missing):
            repeated = self._repeated_columns(record)
            own = record.cells or record.fields
            cells = {name: cell for name, cell in own.items() if name not in repeated}
            yield _Row(cells, (example, record.fields.get("aspect")))

    def _repeated_columns(self, record: "Record") -> set[str]:
        """Returns the columns that an answer repeats, under the same name."""
        roles = record.fields.keys() & {"aspect", "start", "end"}
        if not record.cells:
            return roles
        columns = self.reader.choices.detected.get("columns", {})
        return {role for role in roles if columns.get(role) == role}

    def columns(self, model: "Model") -> list[str]:
        return list(as_cells(model.fields.answer, {}))

    def answers(
        self, model: "Model", queries: list[tuple["Example", str]], *, as_table: bool
    ) -> Iterator[list[Any]]:
        from keras_cabsa.src.models.prediction.classification import (
            classified,
            without_unknown,
        )

        examples = [example for example, _ in queries]
        if self.mark_missing:
            examples = list(without_unknown(model, examples))
        if self.out:
            check_apart(self.out, *{example.audio for example in examples})
        for answer, (_, typed) in zip(classified(model, examples), queries, strict=True):
            answer["aspect"] = answer["aspect"] or typed
            yield [as_cells(model.fields.answer, answer) if as_table else answer]


class _Reviews:
    """Bare reviews, read as a report reads them. Each finding names its `column`."""

    def __init__(
        self, file: Path, reading: options.Reading, find_opinions: "FindOpinions"
    ) -> None:
        from keras_cabsa.src.reviews.reading.source import ReviewSource

        self.source = ReviewSource(
            file, reading.text_column, find_opinions=find_opinions, **reading.of_file()
        )
        self.reader = self.source.reader

    def rows(self) -> Iterator[_Row]:
        """Reads the file anew. A query is a review's texts, with their questions."""
        for row in self.source.rows():
            yield _Row(row.values, self.source.answers(row.values))

    def columns(self, model: "Model") -> list[str]:
        columns = ["column", *as_cells(model.fields.finding, {})]
        if model.reads_english_only:
            columns.append("unread_language")
        return columns

    def answers(
        self, model: "Model", queries: list[Any], *, as_table: bool
    ) -> Iterator[list[Any]]:
        from keras_cabsa.src.reviews.analysis import findings_by_review

        for findings, language in findings_by_review(model, queries):
            note = {"unread_language": language} if model.reads_english_only else {}
            if not as_table:
                yield [{"aspects": None if language else findings} | note]
                continue
            table_rows = []
            for finding in findings or [{}]:  # A review without findings keeps a row.
                cells = as_cells(model.fields.finding, finding)
                table_rows.append({"column": finding.get("column")} | cells | note)
            yield table_rows
