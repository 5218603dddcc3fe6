"""Trains one model with a validation split, and says whether it got worse."""

import dataclasses
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy import stats

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.experiments.bootstrap import validation_scores
from keras_cabsa.src.experiments.collapse import CollapseError, LastGoodEpoch
from keras_cabsa.src.experiments.duration import announce_duration
from keras_cabsa.src.experiments.keep_best import KeepBest
from keras_cabsa.src.experiments.recipe import Recipe
from keras_cabsa.src.experiments.run_keys import run_key
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.shapley.posce_callback import PosCE
from keras_cabsa.src.utils.atomic import AnyPath

# Fewer validation rows than this can neither fit a temperature nor tell epochs apart.
MIN_VALIDATION_ROWS = 200
# A model is worse if it loses this share of what it had, by more than chance would.
MAX_LOST_SHARE = 0.1
SIGNIFICANCE_LEVEL = 0.05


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
    on_start: Callable[[AspectClassifier, AspectDataset], object] | None = None,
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
        on_start: A function that gets the model and the held-out rows before training.

    Raises:
        CollapseError: If the run collapsed to one label. It holds the model of the last
            good epoch, if there was one.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe(recipe)
    rows = as_dataset(rows, labelled=True)
    if not validation_split:
        # A stored model may train on a few dozen reviews, of which a tenth shows nothing.
        validation_split = 0.2 if recipe.is_stored else 0.1
    if verbose:
        announce_duration(recipe, rows, repeats=1 - validation_split)
    recipe = recipe.started(rows, verbose=verbose)
    rows, validation = rows.split(validation_split, seed=seed)
    keras.utils.set_random_seed(seed)
    model = recipe.build(rows)
    if on_start:
        on_start(model, validation)
    before = _correct_answers(model, validation) if recipe.is_stored else {}

    epochs = recipe.epochs_for(model, rows)
    is_chosen = not recipe.is_stored or len(validation) >= MIN_VALIDATION_ROWS
    if not is_chosen:
        skipped_epochs = epochs - 1
    elif recipe.updates_posce(model):
        skipped_epochs = PosCE.default_epoch(epochs)
    else:
        skipped_epochs = 0
    run_folder = None
    if folder:
        run_folder = Path(folder, run_key(recipe.identity(), seed, rows, validation))
    best = KeepBest(
        model.default_monitor,
        after_epoch=skipped_epochs,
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
            validation_data=validation,
            initial_epoch=best.finished_epochs,
            callbacks=[best],
            last_good=last_good,
            verbose=verbose,
        )
    except CollapseError as error:
        if last_good.epoch:
            last_good.restore(model)
            _prepare_for_saving(model, validation, is_stored=recipe.is_stored)
            error.model = model
        raise
    _prepare_for_saving(model, validation, is_stored=recipe.is_stored)
    harm = None
    if recipe.is_stored:
        harm = _regression(before, _correct_answers(model, validation))
    return Trained(model, validation, best.best_epoch or epochs, is_chosen, harm)


def _prepare_for_saving(
    model: AspectClassifier, validation: AspectDataset, *, is_stored: bool
) -> None:
    """Notes the scores, calibrates a finder, and drops the optimizer's moments."""
    model.provenance.validation = validation_scores(
        model.predict(validation, verbose=0),
        validation.label_ids(model.labels),
        on="validation split",
    )
    if model.finds_aspects and len(validation) >= MIN_VALIDATION_ROWS:
        model.calibrate(validation)
    if is_stored:
        model.compile()  # At its own rate, and not the lower one for few rows.
    else:
        optimizer: Any = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        model.compile(optimizer.from_config(optimizer.get_config()))


def _correct_answers(
    model: AspectClassifier, rows: AspectDataset
) -> dict[str, set[Hashable]]:
    """Returns the rows that the model labels rightly, and the sentences that it finds."""
    predicted = model.predict(rows, verbose=0).argmax(axis=1)
    right_rows = np.flatnonzero(predicted == rows.label_ids(model.labels))
    correct: dict[str, set[Hashable]] = {"right labels": set(right_rows)}
    if model.finds_aspects:
        # Where a text is fully marked, a model is meant to drop what is not marked.
        marks = marks_by_text(rows)
        correct["sentences with a finding"] = {
            (text, finding["sentence"])
            for text, findings in zip(marks, model.analyze(list(marks)), strict=True)
            for finding in findings
            if not marks[text].fully_marked
            or (finding["start"], finding["end"]) in marks[text].aspects
        }
    return correct


def _regression(
    before: dict[str, set[Hashable]], after: dict[str, set[Hashable]]
) -> str | None:
    """Says which of `_correct_answers` clearly fell, by a sign test, if any did."""
    for name, had in before.items():
        lost = len(had - after[name])
        gained = len(after[name] - had)
        is_large = lost - gained > MAX_LOST_SHARE * len(had)
        p_value = stats.binom.cdf(gained, lost + gained, 0.5)
        if is_large and p_value < SIGNIFICANCE_LEVEL:
            return f"its {name} fell from {len(had)} to {len(after[name])}"
    return None
