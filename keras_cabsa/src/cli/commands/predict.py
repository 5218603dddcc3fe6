"""The `predict` command, which streams a file through a model."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from keras_cabsa.src.cli import options
from keras_cabsa.src.data.files.cells import names_beside
from keras_cabsa.src.data.files.writers import Format, check_cell, one_cell, write_rows
from keras_cabsa.src.data.findings.fields import as_cells
from keras_cabsa.src.utils.outputs import check_apart, check_output

ROWS_AT_ONCE, FEW_ROWS = 2048, 100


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

    if out:
        check_output(out, file, model, backbone)
    format, reading = Format.of(out, format), reading.for_model(model)
    finds = find_aspects or not reading.stream(file).names_aspects()
    source = (
        _Reviews(file, reading) if finds else _Aspects(file, reading, mark_missing, out)
    )
    # A table's columns must be known at its top, and a long cell found before the work.
    own: dict[str, None] = {}
    for cells, _ in source.rows() if format.is_table else ():
        own |= dict.fromkeys(cells)
        for cell in cells.values() if format is Format.XLSX else ():
            check_cell(one_cell(cell))
    # Read ahead, so that a wrong file is refused before the model has to load.
    rows = source.rows()
    rows = chain(ahead := list(islice(rows, ROWS_AT_ONCE)), rows)
    network = open_model(model, backbone, exact=mixed_precision is not None)
    if finds and not network.finds_aspects:
        raise ValueError(
            f"{file}: there is no aspect to classify, and {network.name} does not find "
            "them. Add an `aspect` column, name yours with --aspect-column, or use "
            "a model that finds them, such as reviews-base or an lcf-atepc."
        )
    if mixed_precision is not None:
        network.mixed_precision = mixed_precision
    network.predictor.run_eagerly = len(ahead) <= FEW_ROWS
    options.announce(network)

    def joined() -> Iterator[dict[str, Any]]:
        from tqdm import tqdm

        with tqdm(unit=" rows", disable=None) as bar:
            while chunk := list(islice(rows, ROWS_AT_ONCE)):
                groups = source.answers(
                    network, [item for _, item in chunk], format.is_table
                )
                for (cells, _), group in zip(chunk, groups, strict=True):
                    names = names_beside(own or cells, group[0])
                    kept = {names[name]: _finite(value) for name, value in cells.items()}
                    yield from (kept | answer for answer in group)
                bar.update(len(chunk))

    ours = source.columns(network)
    write_rows(joined(), [*names_beside(own, ours).values(), *ours], out, format)
    source.reader.warn(unused=("aspect", "label") if finds else ("label",))


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


class _Aspects:
    """Rows of text and aspect, each of which gets one answer."""

    def __init__(
        self, file: Path, reading: options.Reading, mark_missing: bool, out: Path | None
    ) -> None:
        self.open, self.mark_missing, self.out = (
            lambda: reading.stream(file),
            mark_missing,
            out,
        )

    def rows(self) -> Iterator[tuple[dict[str, Any], Any]]:
        self.reader = self.open()
        for record, example in self.reader.examples(mark_missing=self.mark_missing):
            repeated = self._repeated_columns(record)
            own = record.cells or record.fields
            cells = {name: cell for name, cell in own.items() if name not in repeated}
            yield cells, (example, record.fields.get("aspect"))

    def _repeated_columns(self, record: Any) -> set[str]:
        """Returns the columns that an answer repeats, under the same name."""
        roles = record.fields.keys() & {"aspect", "start", "end"}
        if not record.cells:
            return roles
        columns = self.reader.choices.made.get("columns", {})
        return {role for role in roles if columns.get(role) == role}

    def columns(self, network: Any) -> list[str]:
        return [*as_cells(network.fields.answer, {})]

    def answers(
        self, network: Any, items: list[Any], as_table: bool
    ) -> Iterator[list[Any]]:
        from keras_cabsa.src.models.prediction.classification import (
            classified,
            without_unknown,
        )

        examples: Any
        examples, asked = zip(*items, strict=True)
        if self.mark_missing:
            examples = without_unknown(network, examples)
        if self.out:
            check_apart(self.out, *{example.audio for example in examples})
        for answer, aspect in zip(classified(network, examples), asked, strict=True):
            answer["aspect"] = answer["aspect"] or aspect
            yield [as_cells(network.fields.answer, answer) if as_table else answer]


class _Reviews:
    """Bare reviews, read as a report reads them. Each finding names its `column`."""

    def __init__(self, file: Path, reading: options.Reading) -> None:
        from keras_cabsa.src.reviews.reading.source import ReviewSource

        self.source = ReviewSource(file, reading.text_column, **reading.of_file())
        self.reader = self.source.reader

    def rows(self) -> Iterator[tuple[dict[str, Any], Any]]:
        for row in self.source.rows():
            yield row.values, self.source.answers(row.values)

    def columns(self, network: Any) -> list[str]:
        unread = ["unread_language"] if network.reads_english_only else []
        return ["column", *as_cells(network.fields.finding, {}), *unread]

    def answers(
        self, network: Any, items: list[Any], as_table: bool
    ) -> Iterator[list[Any]]:
        from keras_cabsa.src.reviews.analysis import findings_by_review

        for found, unread in findings_by_review(network, items):
            note = {"unread_language": unread} if network.reads_english_only else {}
            if not as_table:
                yield [{"aspects": None if unread else found} | note]
                continue
            yield [  # One row a finding, and one for a review without any.
                {"column": each.get("column")}
                | as_cells(network.fields.finding, each)
                | note
                for each in found or [{}]
            ]
