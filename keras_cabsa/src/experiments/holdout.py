"""Trains one model with a validation split, and says whether it got worse."""

import dataclasses
from pathlib import Path
from typing import Any

import keras
from scipy import stats

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.experiments.collapse import CollapseError, LastGoodEpoch
from keras_cabsa.src.experiments.keep_best import KeepBest
from keras_cabsa.src.experiments.recipe import Recipe
from keras_cabsa.src.experiments.run_keys import run_key
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.shapley.posce_callback import PosCE
from keras_cabsa.src.utils.atomic import AnyPath

# Fewer validation rows than this can neither fit a temperature nor tell epochs apart.
MIN_TELLING_ROWS = 200
# A model is worse if it loses this share of what it had, by more than chance would.
MAX_LOSS, LEVEL = 0.1, 0.05


@dataclasses.dataclass(frozen=True)
class Trained:
    """What `train` returns.

    Args:
        model: Compiled, calibrated if there were enough rows, and ready to save.
        validation: The rows that were held out.
        epoch: The one that was kept, counting from 1.
        is_chosen: Whether `validation` chose that epoch.
        harm: For a stored model, how it clearly got worse on `validation`, or None.
    """

    model: AspectClassifier
    validation: AspectDataset
    epoch: int
    is_chosen: bool
    harm: str | None


def train(
    recipe: Recipe | str,
    rows: Any,
    *,
    validation_split: float | None = None,
    seed: int = 0,
    folder: AnyPath | None = None,
    verbose: Any = "auto",
    on_start: Any = None,
) -> Trained:
    """Trains as `keras-cabsa train` does, with its care for a few rows.

    It keeps the best epoch and calibrates a finder. With under 200 held-out rows it does
    not calibrate, and a stored model keeps its last epoch.

    Args:
        recipe: A `Recipe`, or its `model` alone, such as "reviews-base".
        rows: Labelled rows.
        validation_split: The share held out: by default 0.1, or 0.2 for a stored model.
        seed: Chooses the split, and seeds Keras.
        folder: Where to back up each epoch, so that a killed call can resume.
        verbose: As in Keras's `fit`.
        on_start: Is called with the model and the held-out rows before training.

    Raises:
        CollapseError: If the run collapsed to one label. It holds the model of the last
            good epoch, if there was one.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe(recipe)
    is_stored = not (recipe.is_named or callable(recipe.model))
    rows = as_dataset(rows, labelled=True)
    # A tenth of a few dozen reviews would show nothing.
    rows, valid = rows.split(validation_split or (0.2 if is_stored else 0.1), seed=seed)
    keras.utils.set_random_seed(seed)
    model = recipe.build(rows)
    if on_start:
        on_start(model, valid)
    before = _abilities(model, valid) if is_stored else {}
    epochs, is_telling = recipe.epochs_for(model, rows), len(valid) >= MIN_TELLING_ROWS
    is_chosen = is_telling or not is_stored
    update = PosCE.default_epoch(epochs) if recipe.updates_posce(model) else 0
    run_folder = None
    if folder:
        run_folder = Path(folder, run_key(recipe.identity(), seed, rows, valid))
    best = KeepBest(
        model.default_monitor,
        after_epoch=update if is_chosen else epochs - 1,
        folder=run_folder,
    )
    last_good = LastGoodEpoch(run_folder)
    if verbose and best.finished_epochs:
        print(f"Resuming after epoch {best.finished_epochs}, from {folder}.")
    try:
        recipe.fit(
            model,
            rows,
            seed=seed,
            validation_data=valid,
            initial_epoch=best.finished_epochs,
            callbacks=[best],
            last_good=last_good,
            verbose=verbose,
        )
    except CollapseError as error:
        if last_good.epoch:
            last_good.restore(model)
            _prepare_for_saving(model, valid, is_stored=is_stored)
            error.model = model
        raise
    _prepare_for_saving(model, valid, is_stored=is_stored)
    harm = _harm(before, _abilities(model, valid)) if is_stored else None
    return Trained(model, valid, best.best_epoch or epochs, is_chosen, harm)


def _prepare_for_saving(
    model: AspectClassifier, validation: AspectDataset, *, is_stored: bool
) -> None:
    """Calibrates a finder, and gives the model an optimizer with no moments to store."""
    if model.finds_aspects and len(validation) >= MIN_TELLING_ROWS:
        model.calibrate(validation)
    if is_stored:
        model.compile()  # At its own rate, and not the lower one for few rows.
    else:
        optimizer: Any = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        model.compile(optimizer.from_config(optimizer.get_config()))


def _abilities(model: AspectClassifier, rows: AspectDataset) -> dict[str, set[Any]]:
    """Returns the things of each kind that the model gets right, or finds."""
    is_right = model.predict(rows, verbose=0).argmax(1) == rows.label_ids(model.labels)
    abilities: dict[str, set[Any]] = {"right labels": {*is_right.nonzero()[0]}}
    if model.finds_aspects:
        # Where a text is fully marked, a model is meant to drop what is not marked.
        marks = marks_by_text(rows)
        abilities["sentences with a finding"] = {
            (text, finding["sentence"])
            for text, findings in zip(marks, model.analyze([*marks]), strict=True)
            for finding in findings
            if not marks[text].fully_marked
            or (finding["start"], finding["end"]) in marks[text].aspects
        }
    return abilities


def _harm(before: dict[str, set[Any]], after: dict[str, set[Any]]) -> str | None:
    for name, had in before.items():
        lost, gained = len(had - after[name]), len(after[name] - had)
        by_chance = stats.binom.cdf(gained, lost + gained, 0.5)
        if lost - gained > MAX_LOSS * len(had) and by_chance < LEVEL:
            return f"its {name} fell from {len(had)} to {len(after[name])}"
    return None
