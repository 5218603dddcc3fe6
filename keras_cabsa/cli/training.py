"""The commands that write models."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import keras_cabsa as cabsa
from keras_cabsa.cli import fitting, framework, options, settings


class NamedRecipe(enum.StrEnum):
    DEFAULT, BEST = "default", "best"


@options.with_reading
def train(
    reading: options.Reading,
    context: typer.Context,
    data: options.Data,
    out: Annotated[Path, Option(help="The .keras file to write.")],
    model: Annotated[
        str | None, Option(help="A new model, such as c-roberta, c-bert or c-atae-lstm.")
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--from", metavar="MODEL", help="Train on from a .keras file or a preset."
        ),
    ] = None,
    assignments: options.Assignments = None,
    recipe: Annotated[
        NamedRecipe, Option(help="best: the most accurate that we know, at any cost.")
    ] = NamedRecipe.DEFAULT,
    folds: Annotated[
        int | None,
        Option(min=1, help="Train one member a fold, and save them as one model."),
    ] = None,
    joins: Annotated[
        float | None,
        Option(min=0, max=10, help="Sentences of mixed sentiment to add, per text."),
    ] = None,
    as_preset: Annotated[
        bool, Option("--as-preset", help="Write --out as a preset's folder instead.")
    ] = False,
    backbone: Annotated[
        str | None,
        Option(
            help="hf://owner/name, a folder or a KerasHub preset. With --from: its base."
        ),
    ] = None,
    vectors: Annotated[
        str | None, Option(help="A GloVe or word2vec text file, or glove.")
    ] = None,
    epochs: options.Epochs = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1)] = 0,
    posce: Annotated[bool, Option("--posce", help="Train with PosCE.")] = False,
    class_weights: Annotated[
        bool, Option("--class-weights", help="Weigh rare labels up.")
    ] = False,
    batch_size: Annotated[int | None, Option(min=1)] = None,
    learning_rate: Annotated[float | None, Option(min=1e-12, max=1)] = None,
    validation_split: Annotated[
        float,
        Option(min=0.001, max=0.999, help="The share held out. With --from, 0.2."),
    ] = 0.1,
    paper: Annotated[
        bool, Option("--paper", help="Use the papers' settings in place of ours.")
    ] = False,
) -> None:
    """Train a model, keeping the best epoch on a validation split.

    After a kill, the same command goes on from the last finished epoch, or with
    folds, from the last finished member.
    """
    if (model is None) == (start is None):
        raise ValueError("Give either --model, for a new model, or --from.")
    is_best = recipe is NamedRecipe.BEST
    if is_best and (start or paper):
        raise ValueError(
            "--recipe best goes with --model, and not with --from or --paper."
        )
    source = context.get_parameter_source("validation_split")
    has_split = bool(source and source.name != "DEFAULT")
    if has_split and (folds or 1 + is_best) > 1:
        raise ValueError("With folds every row is validated: drop --validation-split.")
    if out.suffix != ".keras" and not as_preset:
        raise ValueError(f"--out must end in .keras, got {out}. Or pass --as-preset.")
    flags = {"backbone": backbone, "vectors": vectors, "learning_rate": learning_rate}
    flags |= {"posce": posce, "paper": paper}
    assigned = settings.parse(assignments or [])
    chosen: dict[str, Any] = {
        name: value for name, value in flags.items() if value
    } | assigned
    inputs = data, start, chosen.get("backbone"), chosen.get("vectors")
    options.check_output(out, *inputs, is_folder=as_preset)
    rows = reading.read(data, "train")
    rows.label_ids()
    test = reading.read(data, "test") if options.is_named(data) else None
    if start and not has_split:
        validation_split = 0.2  # A tenth of a few dozen reviews would show nothing.
    rows.split(validation_split)  # Refuses too few rows before the framework has to load.
    framework.start()
    if model:
        cabsa.models.names.check_name(model)
    if as_preset:
        from keras_cabsa.tasks import presets

        presets.check_target(out)
    # A preset's folder may be called as a model is.
    stored = f"./{start}" if start in cabsa.models.NAMES else str(start)
    plan = settings.recipe_of(
        model or stored,
        chosen,
        is_best=is_best,
        epochs=epochs,
        batch_size=batch_size,
        class_weights=class_weights or None,
        joins=joins,
    )
    job = fitting.Job(plan, rows, test, seed, out, as_preset)
    if (count := folds or (plan.folds if is_best else 1)) > 1:
        job.by_folds(count)
    else:
        job.with_validation(validation_split)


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
    options.check_apart(out, file, backbone)
    texts = cabsa.datasets.read_texts(file, **reading.of_texts())
    framework.start()
    from keras_cabsa.tasks.backbone_architecture import BERT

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


def export(
    model: options.ModelFile,
    base: Annotated[
        Path, typer.Argument(file_okay=False, help="TF Serving's folder for the model.")
    ],
    backbone: options.Base = None,
    whole_words: Annotated[
        bool, Option("--whole-words", help='Do not find "tea" in "steak".')
    ] = False,
) -> None:
    """Publish a SavedModel as the next version under BASE, and print its folder."""
    options.check_apart(base, model, backbone)
    network = options.load_model(model, backbone)
    print(cabsa.serving.publish(network, base, whole_words=whole_words))
