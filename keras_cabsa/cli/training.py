"""The commands that write models."""

import hashlib
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import keras_cabsa as cabsa
from keras_cabsa.cli import options


@options.with_reading
def train(
    reading: options.Reading,
    data: options.Data,
    model: Annotated[str, Option(help="Such as c-roberta, c-bert or c-atae-lstm.")],
    out: Annotated[Path, Option(help="The .keras file to write.")],
    backbone: Annotated[
        str | None, Option(help="A KerasHub preset, hf://owner/name or a folder.")
    ] = None,
    vectors: Annotated[
        str | None, Option(help="A GloVe or word2vec text file, or glove.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Default: the model's.")] = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1)] = 0,
    posce: Annotated[bool, Option("--posce", help="Train with PosCE.")] = False,
    class_weights: Annotated[
        bool, Option("--class-weights", help="Weigh rare labels up.")
    ] = False,
    batch_size: Annotated[int | None, Option(min=1)] = None,
    learning_rate: Annotated[float | None, Option(min=1e-12, max=1)] = None,
    validation_split: Annotated[
        float, Option(min=0.001, max=0.999, help="The share of sentences held out.")
    ] = 0.1,
    paper: Annotated[
        bool, Option("--paper", help="Use the papers' settings in place of ours.")
    ] = False,
) -> None:
    """Train a model, keeping the best epoch on a validation split.

    After a kill, the same command goes on from the last finished epoch.
    """
    if out.suffix != ".keras":
        raise ValueError(f"--out must end in .keras, got {out}.")
    options.check_output(out)
    rows = reading.read(data, "train")
    rows.label_ids()
    test = reading.read(data, "test") if options.is_named(data) else None
    training, valid = rows.split(validation_split, seed=seed)
    import keras

    keras.utils.set_random_seed(seed)
    with options.progress_to_stderr():
        network = cabsa.models.create(
            model, training, posce=posce, backbone=backbone, vectors=vectors,
            learning_rate=learning_rate, paper=paper,
        )  # fmt: skip
    epochs = epochs or network.default_epochs
    update = cabsa.callbacks.PosCE.default_epoch(epochs) if posce else 0
    # Only the same settings on the same rows may resume a backup.
    chosen = model, backbone, vectors, epochs, seed, posce, class_weights, batch_size
    # Without --paper, backups keep the names that earlier releases gave them.
    settings = (*chosen, "paper") if paper else chosen
    run = repr((settings, learning_rate, training.examples, training.unlabelled)).encode()
    backups = out.with_name(f"{out.name}.resume-{hashlib.sha256(run).hexdigest()[:8]}")
    best = cabsa.callbacks.KeepBest(
        network.default_monitor, after_epoch=update, folder=backups
    )
    callbacks = [cabsa.callbacks.PosCE(training, update), best] if posce else [best]
    with options.progress_to_stderr():
        if network.finds_aspects and rows.unlabelled:
            print(f"The tagger also reads {len(rows.unlabelled):,} rows without a label.")
        if best.finished_epochs:
            print(f"Resuming after epoch {best.finished_epochs}, from {backups}.")
        network.fit(
            training,
            validation_data=valid,
            epochs=epochs,
            initial_epoch=best.finished_epochs,
            batch_size=batch_size,
            class_weight="balanced" if class_weights else None,
            callbacks=callbacks,
            verbose=options.verbosity(),
        )
    optimizer: Any = getattr(network.optimizer, "inner_optimizer", network.optimizer)
    network.compile(optimizer.from_config(optimizer.get_config()))  # Drops the moments.
    network.save(out)
    shutil.rmtree(backups)
    print(f"Saved epoch {best.best_epoch or epochs} as {out}.", file=sys.stderr)
    title = "Test split" if test else "Validation split, on which the epoch was chosen"
    print(f"{title}\n{cabsa.evaluation.score(network, test or valid)}")


@options.with_reading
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
    texts = cabsa.datasets.read_texts(
        file, text_column=reading.text_column, skip_bad_rows=reading.skip_bad_rows,
        sheet=reading.sheet, encoding=reading.encoding,
    )  # fmt: skip
    from keras_cabsa.models.backbone_models import BERT

    with options.progress_to_stderr():
        losses = cabsa.models.adapt_backbone(
            texts, out, backbone=backbone or BERT, epochs=epochs, batch_size=batch_size,
            learning_rate=learning_rate, seed=seed, verbose=options.verbosity(),
        )  # fmt: skip
    print(
        f"Wrote {out}. The loss on held-out text went from {losses['loss_before']:.2f} "
        f"to {losses['loss_after']:.2f}."
    )


def export(
    model: options.ModelFile,
    base: Annotated[
        Path, typer.Argument(file_okay=False, help="TF Serving's folder for the model.")
    ],
) -> None:
    """Publish a SavedModel as the next version under BASE, and print its folder."""
    print(cabsa.serving.publish(cabsa.models.load(model, compile=False), base))
