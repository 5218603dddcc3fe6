"""The `train` command."""

import dataclasses
import enum
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options, settings
from keras_cabsa.src.utils import framework
from keras_cabsa.src.utils.outputs import check_output

if TYPE_CHECKING:
    from keras_cabsa.src.data.datasets.dataset import AspectDataset
    from keras_cabsa.src.experiments.holdout import Trained
    from keras_cabsa.src.experiments.recipe import Recipe
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier


class NamedRecipe(enum.StrEnum):
    DEFAULT = "default"
    BEST = "best"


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
    uses_folds = is_best if folds is None else folds > 1
    if validation_split and uses_folds:
        raise ValueError("With folds every row is validated: drop --validation-split.")
    if out.suffix != ".keras" and not as_preset:
        raise ValueError(f"--out must end in .keras, got {out}. Or pass --as-preset.")
    flags = {
        "backbone": backbone,
        "vectors": vectors,
        "learning_rate": learning_rate,
        "posce": posce,
        "paper": paper,
    }
    chosen: dict[str, Any] = {name: value for name, value in flags.items() if value}
    chosen |= settings.parse(assignments or [])
    inputs = (data, start, chosen.get("backbone"), chosen.get("vectors"))
    check_output(out, *inputs, is_folder=as_preset)

    # Bad rows, and too few, are refused before the framework has to load.
    rows = reading.for_model(start).read(data, "train")
    rows.label_ids()
    test = reading.read(data, "test") if options.is_named(data) else None
    rows.split(0.5)

    print(f"Read {len(rows):,} rows. Preparing {model or start}.", file=sys.stderr)
    framework.start()
    from keras_cabsa.src.models import creation
    from keras_cabsa.src.models.storage import presets

    if model:
        creation.default_backbone(model)  # Refuses a misspelt name.
    if as_preset:
        presets.check_target(out)
    # A preset's folder may be called as a model is.
    stored = f"./{start}" if start in creation.architectures() else str(start)
    plan = settings.recipe_of(
        model or stored,
        chosen,
        is_best=is_best,
        epochs=epochs,
        batch_size=batch_size,
        class_weights=class_weights or None,
        joins=joins,
    )
    output = _Output(out, as_preset)
    if uses_folds:
        _train_folds(plan, rows, test, output, folds=folds, seed=seed)
    else:
        _train_one(plan, rows, test, output, validation_split=validation_split, seed=seed)
    print(f"Saved {out}.", file=sys.stderr)


@dataclasses.dataclass(frozen=True)
class _Output:
    """Where the command writes its model, and the backups that let it resume."""

    path: Path
    as_preset: bool

    @property
    def backups(self) -> Path:
        return self.path.with_name(f"{self.path.name}.resume")

    def save(self, model: "AspectClassifier", tag: str = "") -> Path:
        """Saves a model, with any `tag` in its name, and then drops the backups."""
        target = self.path.with_stem(f"{self.path.stem}.{tag}") if tag else self.path
        if self.as_preset:
            model.save_to_preset(target)
        else:
            model.save(target)
        shutil.rmtree(self.backups)
        return target


def _train_folds(
    recipe: "Recipe",
    rows: "AspectDataset",
    test: "AspectDataset | None",
    output: _Output,
    *,
    folds: int | None,
    seed: int,
) -> None:
    """Trains one member a fold, prints their scores, and saves them as one model."""
    with options.progress_to_stderr():
        result = cabsa.recipes.train_folds(
            recipe,
            rows,
            folds=folds,
            seed=seed,
            folder=output.backups,
            verbose=options.verbosity(),
        )
    report = cabsa.evaluation.score_probabilities(
        result.probabilities, rows, result.model.labels
    )
    for left_out in result.left_out:
        base = left_out.settings.get("start") or left_out.settings.get("backbone")
        print(f"Left out the members on {base}, which did harm out of fold.")
    print(f"Out of fold: each row by the members that did not train on it\n{report}")
    if test:
        report = cabsa.evaluation.score(result.model, test)
        print(f"\nTest split, by all members together\n{report}")
    output.save(result.model)


def _train_one(
    recipe: "Recipe",
    rows: "AspectDataset",
    test: "AspectDataset | None",
    output: _Output,
    *,
    validation_split: float | None,
    seed: int,
) -> None:
    """Trains one model and saves it: under another name, if the run went wrong."""
    scores_before = {}

    def score_stored_model(model: "AspectClassifier", held_out: "AspectDataset") -> None:
        print("Scoring the model as it is before training.", file=sys.stderr)
        scores_before.update(cabsa.evaluation.score(model, test or held_out).to_dict())

    try:
        with options.progress_to_stderr():
            trained = cabsa.recipes.train(
                recipe,
                rows,
                validation_split=validation_split,
                seed=seed,
                folder=output.backups,
                verbose=options.verbosity(),
                on_start=score_stored_model if recipe.is_stored else None,
            )
    except cabsa.recipes.CollapseError as error:
        message = f"{error} {output.path} was not written."
        if error.model is None:
            shutil.rmtree(output.backups)
        else:
            target = output.save(error.model, tag="last-good")
            message += f" The model of epoch {error.epoch} is in {target}."
        raise ValueError(message) from error
    print(f"Kept epoch {trained.epoch}.", file=sys.stderr)
    _print_scores(trained, test, scores_before)
    if trained.harm:
        target = output.save(trained.model, tag="worse")
        raise ValueError(
            f"Training made the model worse on the held-out rows: {trained.harm}. So "
            f"{output.path} was not written, and the model is in {target}. Try more "
            "rows, or a lower --learning-rate."
        )
    output.save(trained.model)


def _print_scores(
    trained: "Trained", test: "AspectDataset | None", scores_before: dict[str, Any]
) -> None:
    if test:
        title = "Test split"
    elif trained.is_chosen:
        title = "Validation split, on which the epoch was chosen"
    else:
        title = "Validation split"
    report = cabsa.evaluation.score(trained.model, test or trained.validation)
    print(f"{title}\n{report}")
    if scores_before:
        print("\nOn the same rows, before and after this training")
    for name, before in scores_before.items():
        if name == "accuracy" or name.endswith("_f1"):
            print(f"{name:15}{before:7.1%} to {getattr(report, name):.1%}")
