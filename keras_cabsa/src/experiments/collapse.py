"""Detects a run that has collapsed to one label, and keeps its last good epoch."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy import stats

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.experiments import backups
from keras_cabsa.src.models.aspect_classifier import AspectClassifier

MAX_SAMPLED_ROWS = 256
# After this many steps, a run that gives one label is not merely slow to start.
PLENTY_OF_STEPS = 50
# Probabilities that differ less than this between rows do not depend on the input.
MIN_PROBABILITY_RANGE = 1e-4
# An epoch is good if chance would beat the majority label by as much this seldom.
SIGNIFICANCE_LEVEL = 0.01


class CollapseError(ValueError):
    """Training ended with a model that gives every row the same label.

    Attributes:
        epoch: The last epoch that clearly beat the majority label, counting from 1, or
            None if there was none.
        model: From `recipes.train`, the model of that epoch, ready to save. Otherwise,
            and if there was no such epoch, it is None.
    """

    def __init__(self, message: str, epoch: int | None = None) -> None:
        super().__init__(message)
        self.epoch = epoch
        self.model: AspectClassifier | None = None


class LastGoodEpoch:
    """Holds the weights of the last epoch that clearly beat the majority label.

    Args:
        folder: Where to keep them for a resumed run. By default, they stay in memory.

    Attributes:
        epoch: That epoch, counting from 1, or None.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.epoch: int | None = None
        self._path = folder / "last-good.npz" if folder else None
        self._state: backups.Arrays = {}
        if self._path and self._path.exists():
            with np.load(self._path) as stored:
                self.epoch = int(stored["epoch"])

    def save(self, model: AspectClassifier, epoch: int) -> None:
        self.epoch = epoch
        state = backups.learned_state(model)
        if self._path:
            backups.write_arrays(self._path, {**state, "epoch": epoch})
        else:
            self._state = state

    def restore(self, model: AspectClassifier) -> None:
        if self._path:
            with np.load(self._path) as stored:
                backups.restore_state(model, stored)
        else:
            backups.restore_state(model, self._state)


class CollapseCheck(keras.callbacks.Callback):
    """Judges each epoch's weights on a sample of the training rows.

    It must be the first callback, so that it sees the last epoch's weights before
    another one restores better ones.

    Args:
        rows: The labelled training rows.
        steps_per_epoch: How many batches an epoch has.
        initial_epoch: How many epochs an earlier call has finished.
        last_good: Gets the weights of each good epoch.

    Attributes:
        error: Once training has ended, what to raise if the run collapsed.
    """

    def __init__(
        self,
        rows: AspectDataset,
        *,
        steps_per_epoch: int,
        initial_epoch: int = 0,
        last_good: LastGoodEpoch | None = None,
    ) -> None:
        super().__init__()
        shuffled = np.random.default_rng(0).permutation(len(rows))
        self.sample = rows[sorted(shuffled[:MAX_SAMPLED_ROWS].tolist())]
        self.steps_per_epoch = steps_per_epoch
        self.finished_epochs = initial_epoch
        self.last_good = last_good
        self.good_epoch = last_good.epoch if last_good else None
        self.error: CollapseError | None = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.finished_epochs = epoch + 1
        if self._beats_majority_label():
            self.good_epoch = self.finished_epochs
            if self.last_good:
                self.last_good.save(self.model, self.finished_epochs)

    def on_train_end(self, logs: Any = None) -> None:
        model = self.model
        probabilities = model.predict(self.sample, verbose=0)
        predicted = np.unique(probabilities.argmax(axis=1))
        expected = np.unique(self.sample.label_ids(model.labels))
        if len(predicted) > 1 or len(expected) == 1:
            return
        evidence = self._evidence_of_collapse(probabilities)
        if evidence:
            self.error = CollapseError(
                f"The training of {model.name} collapsed: it answers "
                f"{model.labels[predicted[0]]!r} for each of {len(self.sample)} training "
                f"rows, {evidence}. Lower `learning_rate` (--learning-rate), or try "
                "another `seed` (--seed). If the other labels are rare, use "
                "`class_weights` (--class-weights).",
                self.good_epoch,
            )

    def _beats_majority_label(self) -> bool:
        model = self.model
        label_ids = self.sample.label_ids(model.labels)
        predicted = model.predict(self.sample, verbose=0).argmax(axis=1)
        correct = np.count_nonzero(predicted == label_ids)
        majority_share = np.bincount(label_ids).max() / len(label_ids)
        p_value = stats.binom.sf(correct - 1, len(label_ids), majority_share)
        return bool(p_value < SIGNIFICANCE_LEVEL)

    def _evidence_of_collapse(self, probabilities: np.ndarray) -> str | None:
        """Says why a run with one label has not simply yet to learn, if anything does."""
        if self.good_epoch:
            return f"although it had learned by epoch {self.good_epoch}"
        if np.ptp(probabilities, axis=0).max() < MIN_PROBABILITY_RANGE:
            return "with probabilities that do not depend on the text"
        steps = self.finished_epochs * self.steps_per_epoch
        if steps >= PLENTY_OF_STEPS:
            return f"after {steps:,} steps"
        return None
