"""The `report` command."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options
from keras_cabsa.src.utils.outputs import check_output

SAMPLE = Path(cabsa.__file__).parent / "src" / "reviews" / "sample.csv"


@options.with_review_reading
def report(
    reading: options.Reading,
    file: Annotated[
        Path, Argument(help="Reviews, with no labels. Try the bundled ones: sample.")
    ],
    out: Annotated[Path, Option(help="Ends in .html, .xlsx or .json.")] = Path(
        "report.html"
    ),
    topics: Annotated[
        str | None,
        Option(help="Names, such as price,service, or a file of topics or a codebook."),
    ] = None,
    ask: Annotated[
        str | None,
        Option(
            metavar="COMMAND",
            help="Let a chat model write the problems. The command reads a prompt with "
            "masked clauses of your reviews, and prints the answer.",
        ),
    ] = None,
    ask_timeout: Annotated[
        float, Option(metavar="SECONDS", help="How long that command may take.")
    ] = 900,
    by: Annotated[
        str | None, Option(metavar="HEADER", help="Compare this column's groups.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="The first day, as 2025-01-01.")
    ] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="The last day.")] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="HEADER", help="Copy this column into the report too."),
    ] = None,
    model: Annotated[
        str | None, Option(help="Default: the ready model for each review's language.")
    ] = None,
    cache: Annotated[
        bool, Option(help="Keep findings in your cache, to resume or to run again.")
    ] = True,
    encoder: Annotated[
        str | None, Option(help="A sentence encoder: hf://owner/name or a folder.")
    ] = None,
    backbone: Annotated[
        list[str] | None,
        Option(help="A folder with a model's base, to work offline. Give one for each."),
    ] = None,
    full_precision: Annotated[
        bool, Option("--full-precision", help="Compute in float32, and not in int8.")
    ] = False,
) -> None:
    """Sum up reviews: what to fix first, what is asked for and praised, what changed.

    After a kill, the same command goes on from where it was.
    """
    if str(file) == "sample" and not file.exists():
        file = SAMPLE
    topics_file = topics if topics and os.path.isfile(topics) else None  # noqa: PTH113
    check_output(out, file, model, topics_file, encoder, *(backbone or ()))
    from keras_cabsa.src.reviews.table_files import writer_for

    writer_for(out)  # Refuses a wrong ending before the work.
    summary = cabsa.reviews.summarize(
        file,
        topics=topics,
        ask=ask,
        ask_timeout=ask_timeout,
        by=by,
        since=since,
        until=until,
        keep=keep or (),
        model=model,
        encoder=encoder,
        backbone=backbone,
        full_precision=full_precision,
        cache=cache,
        progress=True,
        **reading.of_reviews(),
    )
    summary.save(out)
    print(summary)
    print(f"Wrote {out}.", file=sys.stderr)
