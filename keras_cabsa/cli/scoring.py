"""The `predict` command, which streams a file through a model."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from keras_cabsa.cli import options
from keras_cabsa.cli.writers import Format, Row, writer

if TYPE_CHECKING:
    from keras_cabsa.datasets.records import Record

ROWS_AT_ONCE, FEW_ROWS = 2048, 100


@options.with_reading
def predict(
    reading: options.Reading,
    model: options.ModelFile,
    file: Annotated[Path, Argument(help="Bare reviews, or rows of text and aspect.")],
    out: Annotated[Path | None, Option(help="Default: standard output.")] = None,
    format: Annotated[
        Format | None, Option(help="Default: as --out ends, or else jsonl.")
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
            help="Use bfloat16 where it is faster. Default: on a GPU only.",
        ),
    ] = None,
) -> None:
    """Classify each row of a file, keeping its other columns and its order.

    In a file of bare texts, a model with a finder finds the aspects and opinions too.
    """
    from tqdm import tqdm

    from keras_cabsa.tasks import answers

    if out:
        options.check_output(out, file, model, backbone)
    format = format or Format.of(out)
    if format is Format.XLSX and not out:
        raise ValueError("--format xlsx needs --out.")
    reader = reading.stream(file)
    finds = find_aspects or not reading.stream(file).names_aspects()
    rows: Iterator[tuple[Record, Any]] = (
        reader.texts() if finds else reader.examples(mark_missing=mark_missing)
    )
    # Read ahead, so that a wrong file is refused before the model has to load.
    rows = chain(ahead := list(islice(rows, ROWS_AT_ONCE)), rows)
    network = options.load_model(model, backbone)
    if finds and not network.finds_aspects:
        raise ValueError(
            f"{file}: there is no aspect to classify, and {network.name} does not find "
            "them. Add an `aspect` column, name yours with --aspect-column, or use "
            "a model that finds them, such as reviews-base or an lcf-atepc."
        )
    if mixed_precision is not None:
        network.mixed_precision = mixed_precision
    if len(ahead) <= FEW_ROWS:
        network.predictor.expect_few_rows()
    options.announce(network)
    is_table = format is not Format.JSONL
    with writer(out, format) as write, tqdm(unit=" rows", disable=None) as bar:
        while chunk := list(islice(rows, ROWS_AT_ONCE)):
            records, items = zip(*chunk, strict=True)
            if not finds:
                if out:
                    options.check_apart(out, *{each.audio for each in items})
                groups = [[answer] for answer in answers.classified(network, items)]
            elif is_table:  # One row a finding, and one for a text without any.
                nothing = [answers.no_finding(network.labels)]
                groups = [found or nothing for found in network.analyze(items)]
            else:
                groups = [[{"aspects": found}] for found in network.analyze(items)]
            for record, group in zip(records, groups, strict=True):
                for answer in map(answers.as_cells, group) if is_table else group:
                    write(with_cells(record, answer))
            bar.update(len(chunk))
    reader.warn(unused=("aspect", "label") if finds else ("label",))


def with_cells(record: "Record", answer: Row) -> Row:
    """Joins a user's columns and an answer."""
    from keras_cabsa.datasets.columns import names_beside

    cells = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in (record.cells or record.fields).items()
        if not (name in ("aspect", "start", "end") and name in record.fields)
    }
    if answer.get("found") is False:
        answer = answer | {"aspect": record.fields["aspect"]}
    names = names_beside(cells, answer)
    return {names[name]: value for name, value in cells.items()} | answer
