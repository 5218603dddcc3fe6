"""The `train` command."""

import enum
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options, settings
from keras_cabsa.src.utils import framework
from keras_cabsa.src.utils.outputs import check_output


class NamedRecipe(enum.StrEnum):
    DEFAULT, BEST = "default", "best"


@options.with_reading
def train(
    reading: options.Reading,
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
        float | None,
        Option(
            min=0.001, max=0.999, help="The share held out: 0.1, or with --from, 0.2."
        ),
    ] = None,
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
    if validation_split and (folds > 1 if folds else is_best):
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
    check_output(out, *inputs, is_folder=as_preset)
    rows = reading.for_model(start).read(data, "train")
    rows.label_ids()
    test = reading.read(data, "test") if options.is_named(data) else None
    rows.split(0.5)  # Refuses too few rows before the framework has to load.
    framework.start()
    if model:
        from keras_cabsa.src.models import creation

        creation.default_backbone(model)  # Refuses a misspelt name.
    if as_preset:
        from keras_cabsa.src.models.storage import presets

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
    backups = out.with_name(f"{out.name}.resume")
    run = {"seed": seed, "folder": backups, "verbose": options.verbosity()}
    if (count := folds or (plan.folds if is_best else 1)) > 1:
        network, harm = _by_folds(plan, rows, test, folds=count, **run), None
    else:
        try:
            network, harm = _with_validation(
                plan, rows, test, validation_split=validation_split, **run
            )
        except cabsa.recipes.CollapseError as error:
            message = f"{error} {out} was not written."
            if error.model is not None:
                target = out.with_stem(f"{out.stem}.last-good")
                _save(error.model, target, as_preset)
                message += f" The model of epoch {error.epoch} is in {target}."
            shutil.rmtree(backups)
            raise ValueError(message) from error
    target = out.with_stem(f"{out.stem}.worse") if harm else out
    _save(network, target, as_preset)
    shutil.rmtree(backups)
    if harm:
        raise ValueError(
            f"Training made the model worse on the held-out rows: {harm}. So {out} was "
            f"not written, and the model is in {target}. Try more rows, or a "
            "lower --learning-rate."
        )
    print(f"Saved {out}.", file=sys.stderr)


def _save(model: Any, path: Path, as_preset: bool) -> None:
    if as_preset:
        model.save_to_preset(path)
    else:
        model.save(path)


def _by_folds(plan: Any, rows: Any, test: Any, **run: Any) -> Any:
    with options.progress_to_stderr():
        folds = cabsa.recipes.train_folds(plan, rows, **run)
    report = cabsa.evaluation.score_probabilities(
        folds.probabilities, rows, folds.model.labels
    )
    for recipe in folds.left_out:
        base = recipe.settings.get("start") or recipe.settings.get("backbone")
        print(f"Left out the members on {base}, which did harm out of fold.")
    print(f"Out of fold: each row by the members that did not train on it\n{report}")
    if test:
        report = cabsa.evaluation.score(folds.model, test)
        print(f"\nTest split, by all members together\n{report}")
    return folds.model


def _with_validation(
    plan: Any, rows: Any, test: Any, **run: Any
) -> tuple[Any, str | None]:
    before = {}

    def score_first(network: Any, valid: Any) -> None:
        if not plan.is_named:
            before.update(cabsa.evaluation.score(network, test or valid).to_dict())

    with options.progress_to_stderr():
        trained = cabsa.recipes.train(plan, rows, on_start=score_first, **run)
        print(f"Kept epoch {trained.epoch}.")
    title = "Validation split" + (
        ", on which the epoch was chosen" if trained.is_chosen else ""
    )
    after = cabsa.evaluation.score(trained.model, test or trained.validation)
    print(f"{'Test split' if test else title}\n{after}")
    if before:
        print("\nOn the same rows, before and after this training")
    for name, old in before.items():
        if name == "accuracy" or name.endswith("_f1"):
            print(f"{name:15}{old:7.1%} to {getattr(after, name):.1%}")
    return trained.model, trained.harm
