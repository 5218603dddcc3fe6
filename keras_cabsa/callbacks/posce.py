import dataclasses
import time
import warnings
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from keras_cabsa import backends, shapley
from keras_cabsa.datasets.reading import as_dataset

EVALUATIONS_A_ROW = 5
MIN_DEFAULT_BUDGET = 2048


class PosCE(keras.callbacks.Callback):
    """Fills a model's PosCE table with Shapley values during training.

    A word's value is its share in the probability of the true label. Each epoch's
    logs get `posce_seconds` and `posce_evaluations`.

    Args:
        train: The training rows. Never pass validation or test rows.
        epochs: Update after these epochs, counting from 1: `[k]` or `k` for once,
            `range(1, k + 1)` for each epoch up to k.
        budget: The most coalitions that one update evaluates. By default five for
            each row, and at least 2,048.
        max_tokens: The most tokens in one forward pass, which bounds memory.
        seed: Repeats the sampling; so does `keras.utils.set_random_seed`.
        verbose: Whether to show progress. By default, as `fit` does.

    Attributes:
        updates: What each update cost.
    """

    def __init__(
        self,
        train: Any,
        epochs: int | Iterable[int] = (2,),
        *,
        budget: int | None = None,
        max_tokens: int | None = None,
        seed: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        super().__init__()
        self.train = as_dataset(train, labelled=True)
        self.epochs = sorted(set(epochs)) if isinstance(epochs, Iterable) else [epochs]
        if any(epoch < 1 or epoch % 1 for epoch in self.epochs):
            raise ValueError(f"`epochs` must be whole and count from 1, got {epochs!r}.")
        if budget is None:
            budget = max(EVALUATIONS_A_ROW * len(self.train), MIN_DEFAULT_BUDGET)
        if budget < 2:
            raise ValueError(f"`budget` must be 2 or more, got {budget!r}.")
        self.budget, self.max_tokens = budget, max_tokens
        self.seed, self.verbose = seed, verbose
        self.updates: list[dict[str, float]] = []

    @staticmethod
    def default_epoch(epochs: int) -> int:
        """Returns when one update suits a run of `epochs`: a third of the way in."""
        return -(-epochs // 3)

    def on_train_begin(self, logs: Any = None) -> None:
        if not hasattr(self.model, "posce_layers"):
            raise TypeError("PosCE needs a model that is an `AspectClassifier`.")
        self.train.label_ids(self.model.labels)
        last = self.params["epochs"]
        if not self.model.posce_layers():
            warnings.warn(
                "The model has no PosCE layer to update. Create it with `posce=True`.",
                stacklevel=2,
            )
        elif not self.epochs or self.epochs[0] > last:
            warnings.warn(
                f"PosCE will never fire: it updates after epochs {self.epochs}, and "
                f"training ends after {last}.",
                stacklevel=2,
            )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # A run may resume from a backup that was written just before an update.
        due = max((each for each in self.epochs if each <= epoch), default=0)
        layers = self.model.posce_layers()
        if any(keras.ops.convert_to_numpy(it.updated_epoch) < due for it in layers):
            self.update(due)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        cost = {"seconds": 0.0, "coalitions": 0.0}
        if epoch + 1 in self.epochs and self.model.posce_layers():
            cost = self.update(epoch + 1)
        if logs is not None:
            logs["posce_seconds"] = cost["seconds"]
            logs["posce_evaluations"] = cost["coalitions"]

    def update(self, epoch: int = 1) -> dict[str, float]:
        """Computes the table now, and returns the cost."""
        started, model = time.perf_counter(), self.model
        label_ids = self.train.label_ids(model.labels)
        encoded = model.preprocessor.encode(self.train)
        game = shapley.WordGame(model, encoded, max_tokens=self.max_tokens, rough=True)
        verbose = (
            (self.params or {}).get("verbose") if self.verbose is None else self.verbose
        )
        seed = backends.shared_seed(self.seed) + epoch
        results = shapley.corpus_values(
            game, budget=self.budget, seed=seed, verbose=bool(verbose)
        )
        layers = model.posce_layers()
        size = max([model.preprocessor.max_length, *(it.max_words for it in layers)])
        totals = np.zeros((2, size, size), "float32")
        for row, result in results.items():
            cells = game.aspect_position(row), game.players(row)
            totals[0][cells] += result.values[:, label_ids[row]]
            totals[1][cells] += 1
        table = shapley.position_table(*backends.sum_over_processes(totals))
        with backends.variable_scope(model):
            for layer in layers:
                layer.table.assign(table[: layer.max_words, : layer.max_words])
                layer.updated_epoch.assign(float(epoch))
        seconds = time.perf_counter() - started
        cost = {"epoch": epoch, "rows": len(results), "seconds": seconds}
        self.updates.append(cost | dataclasses.asdict(game.cost))
        return self.updates[-1]
