"""Everything that decides how a model is made and trained, but the rows and the seed."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.experiments.collapse import CollapseCheck, LastGoodEpoch
from keras_cabsa.src.experiments.public_reviews import public_reviews
from keras_cabsa.src.experiments.rehearsal import with_own_findings
from keras_cabsa.src.experiments.run_keys import changed_fields, file_stamps, run_key
from keras_cabsa.src.models.architectures.backbone_architecture import ROBERTA
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.creation import (
    architectures,
    create,
    default_backbone,
    settings_of,
)
from keras_cabsa.src.models.loading import load
from keras_cabsa.src.models.storage import presets
from keras_cabsa.src.models.training.augmentation import join_opposites
from keras_cabsa.src.shapley.posce_callback import PosCE
from keras_cabsa.src.utils import devices
from keras_cabsa.src.utils.checks import check_positive
from keras_cabsa.src.utils.folders import cache_folder

# At the rate that suits thousands of rows, a few dozen can undo what a model knew.
FEW_ROWS = 1000
FEW_ROWS_RATE_FACTOR = 1 / 3
JOINED_CLAUSES = 3
ROBERTA_LARGE = "hf://FacebookAI/roberta-large"
FIRST_TRAINING_EPOCHS = 2
# The public reviews teach none of what these settings add.
_NOT_IN_FIRST_TRAINING = (
    "posce",
    "finder",
    "force_best_opinion",
    "requests",
    "categories",
)
# The fields that say which members there are, and not how one of them trains.
_ENSEMBLE_FIELDS = ("folds", "partners")
_LARGEST_WEIGHT = 1e19  # The product of two larger ones overflows float32.


class FirstTraining(NamedTuple):
    """How a recipe's start is trained, on which rows, and where it is cached."""

    recipe: "Recipe"
    rows: AspectDataset
    path: Path


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A model and the way to train it, for `train_folds` and `evaluation.compare`.

    Args:
        model: One of `models.NAMES`, a stored model to train on from, or a function from
            the training rows to a new `AspectClassifier`.
        settings: Those of `models.create`, or for a stored model, of `with_settings`.
        epochs, batch_size: By default, the model's.
        class_weights: Whether rare labels weigh more.
        joins: How many of `training.join_opposites`'s sentences to add for each text.
        restore_spacing: Whether pre-tokenised rows are trained on as people type them.
        callbacks: A function from the rows and the number of epochs to new callbacks. A
            model with PosCE gets `callbacks.PosCE` too, unless one is among them.
        folds: How many parts `train_folds` splits the rows into.
        partners: Other recipes, which `train_folds` and `compare` train on each fold too.
            Those that help out of fold are averaged, so they must read text alike.
        first_training: Whether a named model on a backbone first trains on MAMS and
            DMASTE, as `started` describes. The setting `start` takes its place.

    Example:
        >>> recipe = Recipe("c-roberta", {"lora_rank": 16}, epochs=3, joins=0.5)
    """

    model: str | os.PathLike[str] | Callable[[AspectDataset], AspectClassifier]
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    _: dataclasses.KW_ONLY
    epochs: int | None = None
    batch_size: int | None = None
    class_weights: bool = False
    joins: float = 0.0
    restore_spacing: bool = False
    callbacks: Callable[[AspectDataset, int], Iterable[Any]] | None = None
    folds: int = 5
    partners: Sequence["Recipe"] = ()
    first_training: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.model, keras.Model):
            raise TypeError(
                "Each run needs a new model, so give a function that makes one, such as "
                "`lambda rows: create('c-lstm', rows)`, or the path of a stored one."
            )
        if callable(self.model) and self.settings:
            raise ValueError(
                "`settings` are for a named or stored model, not a function."
            )
        for name in ("epochs", "batch_size"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        if isinstance(self.joins, str) or not self.joins >= 0:
            raise ValueError(f"`joins` must be 0 or more, got {self.joins!r}.")
        is_list = isinstance(self.partners, Sequence)
        if not (is_list and all(isinstance(each, Recipe) for each in self.partners)):
            raise TypeError(f"`partners` must be a list of recipes: {self.partners!r}.")
        if self.first_training and not (
            self.is_named and default_backbone(str(self.model))
        ):
            raise ValueError("`first_training` is for a named model on a backbone.")

    @property
    def is_named(self) -> bool:
        """Whether the model is a new one that `models.create` makes."""
        return self.model in architectures()

    @property
    def is_stored(self) -> bool:
        """Whether training goes on from a stored model."""
        return not (self.is_named or callable(self.model))

    @property
    def trains_first(self) -> bool:
        """Whether its start is yet to come from the first training."""
        return self.first_training and "start" not in self.settings

    def changed(self, settings: Mapping[str, Any] = {}, **fields: Any) -> "Recipe":
        """Returns a copy with more `settings`, and with other `fields`.

        Partners change alike. Another `backbone` or `start` drops them, since it may
        read text differently.
        """
        if "partners" not in fields:
            changes_base = "backbone" in settings or "start" in settings
            partners = () if changes_base else self.partners
            fields["partners"] = tuple(
                partner.changed(settings, **fields) for partner in partners
            )
        return dataclasses.replace(self, settings={**self.settings, **settings}, **fields)

    def members(self) -> list["Recipe"]:
        """Returns the recipe of each member of a fold: this one, then its partners."""
        members = [self.changed(partners=())]
        for partner in self.partners:
            members += partner.members()
        return members

    def epochs_for(self, model: AspectClassifier, rows: AspectDataset) -> int:
        """Returns how many epochs `fit` trains `model` on `rows`."""
        return self.epochs or model.default_epochs

    def plan_first_training(self, rows: AspectDataset) -> FirstTraining:
        """Returns the first training that leaves out the sentences of `rows`."""
        settings = {
            name: value
            for name, value in self.settings.items()
            if name not in _NOT_IN_FIRST_TRAINING
        }
        recipe = Recipe(
            self.model, settings, epochs=FIRST_TRAINING_EPOCHS, batch_size=self.batch_size
        )
        public = public_reviews(row.text for row in (*rows, *rows.unlabelled))
        name = f"first-training-{run_key(recipe.identity(), public)}.keras"
        return FirstTraining(recipe, public, cache_folder() / "starts" / name)

    def started(self, rows: AspectDataset, *, verbose: Any = "auto") -> "Recipe":
        """Returns this recipe with the result of its first training as its `start`.

        That is two epochs on MAMS and DMASTE, without any sentence that is in a named
        set's scored rows. It is cached for the same settings and remaining sentences.

        Args:
            rows: All that will be trained on or scored. Their sentences are left out too.
            verbose: As in Keras's `fit`.
        """
        if not self.trains_first:
            return self
        first = self.plan_first_training(rows)
        if verbose:
            state = "is cached in" if first.path.exists() else "will be cached in"
            print(
                f"First training on {len(first.rows):,} rows, which {state} {first.path}"
            )
        if not first.path.exists():
            first.path.parent.mkdir(parents=True, exist_ok=True)
            keras.utils.set_random_seed(0)
            model = first.recipe.build(first.rows)
            first.recipe.fit(model, first.rows, verbose=verbose)
            model.compile()  # Drops Adam's moments.
            model.save(first.path)
        settings = {
            name: value
            for name, value in self.settings.items()
            if name not in ("backbone", "tokenizer")  # The start holds both.
        }
        return dataclasses.replace(self, settings=settings | {"start": str(first.path)})

    def build(self, rows: AspectDataset) -> AspectClassifier:
        """Returns a compiled model that has not yet trained on `rows`."""
        if callable(self.model):
            model = self.model(rows)
            if not isinstance(model, AspectClassifier):
                raise TypeError(
                    f"The function must return an AspectClassifier, got {model!r}."
                )
            return model
        if self.is_named:
            return create(str(self.model), rows, **self.started(rows).settings)
        return self._load_stored(self.model, rows)

    def _load_stored(
        self, path: str | os.PathLike[str], rows: AspectDataset
    ) -> AspectClassifier:
        settings = dict(self.settings)
        backbone = settings.pop("backbone", None)
        model = load(path, compile=False, backbone=backbone)
        rows.label_ids(model.labels)  # Refuses a label that the model lacks.
        if settings:
            model = model.with_settings(**settings)
        model.note_training()  # A member from a backup never reaches `fit`.
        model.compile()
        if len(rows) < FEW_ROWS and "learning_rate" not in settings:
            rate = model.optimizer.learning_rate.numpy() * FEW_ROWS_RATE_FACTOR
            model.compile(model.default_optimizer(rate))
        return model

    def fit(
        self,
        model: AspectClassifier,
        rows: AspectDataset,
        *,
        seed: int = 0,
        callbacks: Iterable[Any] = (),
        last_good: LastGoodEpoch | None = None,
        **options: Any,
    ) -> keras.callbacks.History:
        """Trains what `build` returned on `rows`.

        Args:
            model, rows: The model, and its labelled rows before any augmentation.
            seed: Chooses the joined sentences.
            callbacks: More, which run after the recipe's own.
            last_good: Where `train` keeps the weights to fall back on after a collapse.
            **options: Other arguments of `fit`, such as `validation_data`.

        Raises:
            CollapseError: If the last epoch gives every row one label, and the run is
                not merely too short to have learned.
        """
        rows = rows.with_restored_spacing() if self.restore_spacing else rows
        epochs = self.epochs_for(model, rows)
        own_callbacks = self._callbacks_for(model, rows, epochs)
        num_joins = round(self.joins * len(rows.sentences))
        if num_joins:
            rows += join_opposites(rows, num_joins, seed=seed, max_clauses=JOINED_CLAUSES)
        if model.training_data:
            rows = with_own_findings(rows, model)
        batch_size = self.batch_size or model.default_batch_size
        collapse_check = CollapseCheck(
            rows,
            steps_per_epoch=math.ceil(len(rows) / batch_size),
            initial_epoch=options.get("initial_epoch", 0),
            last_good=last_good,
        )
        if options.get("verbose", "auto"):
            print(model.predictor.describe_device(training=True), flush=True)
        try:
            history = model.fit(
                rows,
                epochs=epochs,
                batch_size=self.batch_size,
                class_weight="balanced" if self.class_weights else None,
                callbacks=[collapse_check, *own_callbacks, *callbacks],
                **options,
            )
        except Exception as error:
            if not devices.is_out_of_memory(error):
                raise
            raise RuntimeError(
                "Training ran out of memory with batches of "
                f"{batch_size} rows. Lower `batch_size` "
                "(--batch-size), or train adapters with `lora_rank` (--set lora_rank=16)."
            ) from error
        if _has_diverged(model, rows):
            raise ValueError(
                f"The training of {model.name} diverged, so its answers mean nothing. "
                "Lower `learning_rate` (--learning-rate)."
            )
        if collapse_check.error:
            raise collapse_check.error
        return history

    def _callbacks_for(
        self, model: AspectClassifier, rows: AspectDataset, epochs: int
    ) -> list[keras.callbacks.Callback]:
        callbacks = list(self.callbacks(rows, epochs)) if self.callbacks else []
        has_posce = any(isinstance(callback, PosCE) for callback in callbacks)
        if self.updates_posce(model) and not has_posce:
            callbacks.append(PosCE(rows, PosCE.default_epoch(epochs)))
        return callbacks

    def updates_posce(self, model: AspectClassifier) -> bool:
        """Tells whether `fit` fills the table of `model`: if asked to, or empty."""
        if self.settings.get("posce"):
            return True
        return any(not layer.table.numpy().any() for layer in model.posce_layers())

    def start_digest(self) -> str | None:
        """Returns a hash of the stored model that training starts from, if any."""
        if callable(self.model):
            return None
        start = self.settings.get("start") if self.is_named else self.model
        return presets.digest(start) if start else None

    def identity(self) -> dict[str, Any]:
        """Returns what a resumed run must have in common with the one that stopped."""
        fields = {
            name: value
            for name, value in changed_fields(self).items()
            if name not in _ENSEMBLE_FIELDS
        }
        files = [file_stamps(self.settings.get(name)) for name in ("vectors", "backbone")]
        return fields | {"kind": type(self), "start": self.start_digest(), "files": files}


def _has_diverged(model: AspectClassifier, rows: AspectDataset) -> bool:
    """Tells whether a weight or an answer has overflowed."""
    # One answer is not enough: a row uses only some weights, and a gate can hide them.
    sizes = (np.abs(weight.numpy()).max() for weight in model.trainable_weights)
    if not all(size < _LARGEST_WEIGHT for size in sizes):
        return True
    return not np.isfinite(model.predict(rows[:1], verbose=0)).all()


def best(model: str = "c-roberta", **settings: Any) -> Recipe:
    """Returns the most accurate recipe that we know, to give to `train_folds`.

    Validation chose it for `c-roberta`: all of roberta-large is fine-tuned, first on MAMS
    and DMASTE and then on your rows, and the folds' members are averaged. It is meant for
    a GPU. A model of another family keeps its own backbone.

    Args:
        model: One of `models.NAMES`.
        **settings: Those of `models.create`. `start=None` leaves the first training out,
            and another `start` takes its place and brings its own backbone.
    """
    recipe = Recipe(model, restore_spacing=True)
    usual_backbone = default_backbone(model)
    if not usual_backbone:
        return recipe.changed(settings)

    chosen: dict[str, Any] = {"global_clipnorm": 1.0}
    if "share_sentences" in settings_of(model):
        chosen["share_sentences"] = False
    has_own_base = "backbone" in settings or settings.get("start")
    if usual_backbone == ROBERTA and not has_own_base:
        chosen["backbone"] = ROBERTA_LARGE
        if not settings.get("lora_rank"):  # Adapters have a rate of their own.
            chosen["learning_rate"] = 1.5e-5
    return recipe.changed(chosen | settings, batch_size=32, first_training=True)
