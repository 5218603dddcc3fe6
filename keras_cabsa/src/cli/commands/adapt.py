"""The `adapt` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options
from keras_cabsa.src.utils import framework
from keras_cabsa.src.utils.outputs import check_apart


@options.with_text_reading
def adapt(
    reading: options.Reading,
    file: Annotated[Path, typer.Argument(help="Texts: a table, or a .txt of lines.")],
    out: Annotated[Path, Option(help="A new folder, to use later as --backbone.")],
    backbone: Annotated[
        str | None, Option(help="hf://owner/name or a folder. Default: BERT base.")
    ] = None,
    epochs: Annotated[int, Option(min=1)] = 3,
    batch_size: Annotated[int, Option(min=1)] = 32,
    learning_rate: Annotated[float, Option(min=1e-12, max=1)] = 3e-5,
    seed: Annotated[int, Option(min=0, max=2**31 - 1)] = 0,
) -> None:
    """Continue a backbone's masked-word training on your unlabelled text."""
    check_apart(out, file, backbone)
    from keras_cabsa.src.reviews.reading.source import ReviewSource

    reading.stream(file).check_size()
    source = ReviewSource(file, reading.text_column, **reading.of_file())
    texts = [
        answer.text for row in source.rows() for answer in source.answers(row.values)
    ]
    framework.start()
    from keras_cabsa.src.models.architectures.backbone_architecture import BERT

    with options.progress_to_stderr():
        losses = cabsa.models.adapt_backbone(
            texts,
            out,
            backbone=backbone or BERT,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            seed=seed,
            verbose=options.verbosity(),
        )
    print(
        f"Wrote {out}. The loss on held-out text went from {losses['loss_before']:.2f} "
        f"to {losses['loss_after']:.2f}."
    )
