"""Trains one member a fold, so that every row is predicted by a model new to it."""

import dataclasses
import gc
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.experiments import backups
from keras_cabsa.src.experiments.bootstrap import validation_scores
from keras_cabsa.src.experiments.duration import announce_duration
from keras_cabsa.src.experiments.recipe import Recipe
from keras_cabsa.src.experiments.run_keys import run_key
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.creation import architectures
from keras_cabsa.src.models.ensemble import Ensemble, check_alike
from keras_cabsa.src.models.prediction.calibration import (
    best_temperature,
    with_temperature,
)
from keras_cabsa.src.models.storage import presets
from keras_cabsa.src.utils.atomic import AnyPath

WEIGHTS_SUFFIX = ".weights.npz"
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
    splits = rows.folds(recipe.folds if folds is None else folds, seed=seed)
    recipes = checked_members(recipe)
    if verbose:
        announce_duration(recipe, rows, repeats=len(splits) - 1)
    recipes = [member.started(rows, verbose=verbose) for member in recipes]
    _check_partners(recipes, rows)
    # All rows give the vocabulary, which members must have in common.
    runs = [
        Run(member, training_rows, seed, fold, member_name("", index), built_for=rows)
        for fold, (training_rows, _) in enumerate(splits)
        for index, member in enumerate(recipes)
    ]
    recipe_of_run = list(range(len(recipes))) * len(splits)
    predictions: list[np.ndarray] = []

    # A generator, so that each member can give up its base before the next is built.
    def trained_members() -> Iterator[AspectClassifier]:
        for number, run in enumerate(runs, start=1):
            backup = run.path(folder, WEIGHTS_SUFFIX)
            if verbose:
                note = ", which is trained already" if backup and backup.exists() else ""
                print(f"Member {number} of {len(runs)}{note}", flush=True)
            member = run.trained(backup, verbose)
            _, held_out = splits[run.fold]
            predictions.append(member.predict(held_out, verbose=0))
            yield member

    model = Ensemble(trained_members())
    out_of_fold = np.zeros((len(recipes), len(rows), len(model.labels)), "float32")
    for run, index, predicted in zip(runs, recipe_of_run, predictions, strict=True):
        _, held_out = splits[run.fold]
        held_texts = set(held_out.texts)
        is_held_out = [text in held_texts for text in rows.texts]
        out_of_fold[index, is_held_out] = predicted

    label_ids = rows.label_ids(model.labels)
    selected = select_members(list(out_of_fold), label_ids)
    left_out = tuple(each for index, each in enumerate(recipes) if index not in selected)
    if left_out:
        members = [
            member
            for member, index in zip(model.members, recipe_of_run, strict=True)
            if index in selected
        ]
        model = Ensemble(members, share_bases=False)  # They share them already.
    probabilities = out_of_fold[selected].mean(axis=0)
    temperature = best_temperature(probabilities, label_ids)
    model.predictor.temperature = temperature
    model.provenance.validation = validation_scores(
        probabilities, label_ids, on="out of fold"
    )
    return Folds(model, with_temperature(probabilities, temperature), left_out)


def select_members(
    probabilities: Sequence[np.ndarray], label_ids: np.ndarray
) -> list[int]:
    """Returns the indices of the members to average, given their out-of-fold answers.

    They are dropped one at a time, for as long as that lowers the mean's log loss.
    Accuracy would be too noisy a guide, and the temperature keeps confidence out of it.
    """

    def log_loss(indices: list[int]) -> float:
        mean = np.mean([probabilities[index] for index in indices], axis=0)
        mean = with_temperature(mean, best_temperature(mean, label_ids))
        return float(-np.log(mean[np.arange(len(mean)), label_ids] + 1e-20).mean())

    selected = list(range(len(probabilities)))
    while len(selected) > 1:
        candidates = [
            [index for index in selected if index != dropped] for dropped in selected
        ]
        best = min(candidates, key=log_loss)
        if log_loss(best) >= log_loss(selected):
            break
        selected = best
    return selected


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
        (state,) = np.random.SeedSequence([self.seed, self.fold]).generate_state(1)
        seed = int(state // 2)  # It has to fit a signed 32-bit integer.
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


def checked_members(recipe: Recipe) -> list[Recipe]:
    """Returns a fold's recipes, and refuses a misspelt name before hours of training."""
    members = recipe.members()
    for member in members:
        if member.is_stored and not presets.exists(str(member.model)):
            names = ", ".join(architectures())
            raise ValueError(
                f"{member.model} is neither a stored model nor one of {names}."
            )
    return members


def _check_partners(recipes: list[Recipe], rows: AspectDataset) -> None:
    """Refuses now what `Ensemble` would refuse once its members had trained."""
    own, *partners = recipes
    if partners:
        first = own.build(rows)
        for partner in partners:
            check_alike(first, partner.build(rows))


def member_name(name: str, index: int) -> str:
    """Returns the `Run.name` of the recipe at `index` in `checked_members`."""
    return f"{name}, partner {index}" if index else name
