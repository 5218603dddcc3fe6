"""Trains one member a fold, so that every row is predicted by a model new to it.

Chooses by out-of-fold rows which of a recipe and its partners are kept.
"""

import dataclasses
import gc
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_cabsa.models import NAMES
from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.experiments import backups
from keras_cabsa.src.experiments.recipe import Recipe
from keras_cabsa.src.experiments.run_keys import run_key
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.ensemble import Ensemble, check_alike
from keras_cabsa.src.models.prediction.calibration import (
    best_temperature,
    with_temperature,
)
from keras_cabsa.src.models.storage import presets
from keras_cabsa.src.utils.atomic import AnyPath


def helpful(answers: Sequence[np.ndarray], label_ids: np.ndarray) -> list[int]:
    """Returns the indices of those to average, given each one's out-of-fold answers.

    They are dropped one at a time, for as long as that lowers the mean's log loss.
    Accuracy would be too noisy a guide, and the temperature keeps confidence out of it.
    """

    def log_loss(kept: list[int]) -> float:
        mean = np.mean([answers[at] for at in kept], axis=0)
        mean = with_temperature(mean, best_temperature(mean, label_ids))
        return float(-np.log(mean[np.arange(len(mean)), label_ids] + 1e-20).mean())

    kept = list(range(len(answers)))
    while len(kept) > 1:
        fewer = min(([x for x in kept if x != out] for out in kept), key=log_loss)
        if log_loss(fewer) >= log_loss(kept):
            break
        kept = fewer
    return kept


# The weights that earlier members trained, by `id`, for as long as anything holds them.
_TRAINED = weakref.WeakValueDictionary[int, keras.Variable]()


@dataclasses.dataclass(frozen=True)
class Folds:
    """What `train_folds` returns.

    Args:
        model: The members as one model, with the temperature that suits `probabilities`.
        probabilities: For each row, those of the members that did not train on it,
            after that temperature. `evaluation.score_probabilities` scores them.
        left_out: Those of the recipe and its partners that made the others worse out of
            fold, and so have no members in `model`.
    """

    model: Ensemble
    probabilities: np.ndarray
    left_out: tuple[Recipe, ...] = ()


def train_folds(
    recipe: Recipe | str,
    rows: Any,
    *,
    folds: int | None = None,
    seed: int = 0,
    folder: AnyPath | None = None,
    verbose: Any = "auto",
) -> Folds:
    """Trains one member for each fold of the sentences, on all the other folds.

    Each member keeps its last epoch, so its fold has had no say in it. A recipe with
    `partners` trains one more member in each fold for each of them, and keeps the members
    of those that lower the log loss out of fold.

    Args:
        recipe: A `Recipe`, or its `model` alone.
        rows: Labelled rows.
        folds: How many. By default, the recipe's.
        seed: Chooses the folds, and seeds Keras anew for each member.
        folder: Where to keep finished members, so that a killed call can resume.
        verbose: As in Keras's `fit`.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe(recipe)
    rows = as_dataset(rows, labelled=True)
    parts = rows.folds(recipe.folds if folds is None else folds, seed=seed)
    recipes = checked_members(recipe, rows)
    _check_partners(recipes, rows)
    predicted: list[np.ndarray] = []
    # All rows give the vocabulary, which members must have in common.
    runs = [
        dataclasses.replace(run, built_for=rows)
        for fold, (kept, _) in enumerate(parts)
        for run in runs_of(recipes, kept, seed, fold)
    ]

    def members() -> Iterator[AspectClassifier]:
        for at, run in enumerate(runs):
            backup = run.path(folder, ".weights.npz")
            if verbose:
                resumed = ", which is trained already" * bool(backup and backup.exists())
                print(f"Member {at + 1} of {len(runs)}{resumed}", flush=True)
            member = run.trained(backup, verbose)
            predicted.append(member.predict(parts[run.fold][1], verbose=0))
            yield member

    model = Ensemble(members())
    answers = np.zeros((len(recipes), len(rows), len(model.labels)), "float32")
    for fold, (_, held) in enumerate(parts):
        texts, first = set(held.texts), fold * len(recipes)
        is_held = [text in texts for text in rows.texts]
        answers[:, is_held] = predicted[first : first + len(recipes)]
    label_ids = rows.label_ids(model.labels)
    chosen = helpful(list(answers), label_ids)
    left_out = tuple(each for at, each in enumerate(recipes) if at not in chosen)
    if left_out:
        staying = [x for at, x in enumerate(model.members) if at % len(recipes) in chosen]
        model = Ensemble(staying, share_bases=False)  # They share them already.
    probabilities = answers[chosen].mean(axis=0)
    temperature = best_temperature(probabilities, label_ids)
    model.predictor.temperature = temperature
    return Folds(model, with_temperature(probabilities, temperature), left_out)


@dataclasses.dataclass(frozen=True)
class Run:
    """The training of one member.

    Attributes:
        name: Tells apart functions that differ only in what they import or read.
        built_for: The rows that give the vocabulary, if they are more than `rows`.
    """

    recipe: Recipe
    rows: AspectDataset
    seed: int
    fold: int
    name: str = ""
    built_for: AspectDataset | None = None

    def path(self, folder: AnyPath | None, suffix: str) -> Path | None:
        """Returns a file's place, under a name that no other run has."""
        if folder is None:
            return None
        has_function = callable(self.recipe.model) or callable(self.recipe.callbacks)
        name = self.name if has_function else ""
        key = run_key(
            self.recipe.identity(), name, self.seed, self.fold, self.rows, self.built_for
        )
        return Path(folder).expanduser() / (key + suffix)

    def trained(self, backup: Path | None, verbose: Any) -> AspectClassifier:
        """Returns the member from `backup`, or else trains it and puts it there."""
        gc.collect()  # Earlier members are large, and Keras's objects hold cycles.
        seed = int(
            np.random.SeedSequence([self.seed, self.fold]).generate_state(1)[0] // 2
        )
        keras.utils.set_random_seed(seed)
        model = self.recipe.build(self.built_for or self.rows)
        if any(id(weight) in _TRAINED for weight in model.trainable_weights):
            raise ValueError(
                "This model has weights that an earlier run trained, so it has seen its "
                "held-out rows. Give the backbone by name, or make a new one each time."
            )
        _TRAINED.update({id(weight): weight for weight in model.trainable_weights})
        model.predictor.temperature = 1.0
        if backup and backup.exists():
            with np.load(backup) as stored:
                backups.restore_state(model, stored)
            return model
        self.recipe.fit(model, self.rows, seed=seed, verbose=verbose)
        model.compile()  # Drops Adam's moments.
        if backup:
            backups.write_arrays(backup, backups.learned_state(model))
        return model


def checked_members(recipe: Recipe, rows: AspectDataset) -> list[Recipe]:
    """Returns a fold's recipes, and refuses a misspelt name before hours of training."""
    members = recipe.members_for(rows)
    for model in (each.model for each in members if not each.is_named):
        if not (callable(model) or presets.exists(model)):
            raise ValueError(
                f"{model} is neither a stored model nor one of {', '.join(NAMES)}."
            )
    return members


def _check_partners(recipes: list[Recipe], rows: AspectDataset) -> None:
    """Refuses now what `Ensemble` would refuse once its members had trained."""
    own, *partners = recipes
    if partners:
        first = own.build(rows)
        for partner in partners:
            check_alike(first, partner.build(rows))


def runs_of(
    recipes: list[Recipe], rows: AspectDataset, seed: int, fold: int, name: str = ""
) -> list[Run]:
    """Returns the runs of one fold, for what `checked_members` gave."""
    return [
        Run(recipe, rows, seed, fold, f"{name}, partner {at}" if at else name)
        for at, recipe in enumerate(recipes)
    ]
