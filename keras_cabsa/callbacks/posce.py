import dataclasses
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np

from keras_cabsa import shapley
from keras_cabsa._core import backends
from keras_cabsa._core.graphs import sublayers
from keras_cabsa.datasets.reading import as_dataset
from keras_cabsa.layers import PosCEEmbedding
from keras_cabsa.prediction.predictor import Predictor
from keras_cabsa.preprocessing import Encoded, Preprocessor
from keras_cabsa.preprocessing.features import TOKEN_FEATURES
from keras_cabsa.tasks.aspect_classifier import AspectClassifier
from keras_cabsa.training import arguments

EVALUATIONS_A_ROW = 2.5
MIN_DEFAULT_BUDGET = 2048


class PosCE(keras.callbacks.Callback):
    """Fills a model's PosCE table with Shapley values during training.

    A word's value is its share in the probability of the true label. Each epoch's
    logs get `posce_seconds` and `posce_evaluations`.

    Args:
        train: The training rows. Never pass validation or test rows. For a plain Keras
            model, they may also be the `(x, y)` that `fit` gets.
        epochs: Update after these epochs, counting from 1: `[k]` or `k` for once,
            `range(1, k + 1)` for each epoch up to k.
        budget: The most coalitions that one update evaluates. By default 2.5 for
            each row, and at least 2,048.
        max_tokens: The most tokens in one forward pass, which bounds memory.
        seed: Repeats the sampling; so does `keras.utils.set_random_seed`.
        verbose: Whether to show progress. By default, as `fit` does.
        preprocessor: Turns raw rows into the inputs of a plain Keras model, whose
            outputs must then be in the order of `train.labels`.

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
        preprocessor: Preprocessor | None = None,
    ) -> None:
        super().__init__()
        are_tensors = isinstance(train, tuple) and not arguments.is_raw(train[0])
        self.train: Any = train if are_tensors else as_dataset(train, labelled=True)
        self.preprocessor = preprocessor
        count = len(train[1]) if are_tensors else len(self.train)
        self.epochs = sorted(set(epochs)) if isinstance(epochs, Iterable) else [epochs]
        if any(epoch < 1 or epoch % 1 for epoch in self.epochs):
            raise ValueError(f"`epochs` must be whole and count from 1, got {epochs!r}.")
        if budget is None:
            budget = max(round(EVALUATIONS_A_ROW * count), MIN_DEFAULT_BUDGET)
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
        self._training_rows(encode=False)
        for layer in self._layers():
            layer.is_attended = True
        last = self.params["epochs"]
        if not self._layers():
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
        epochs = (keras.ops.convert_to_numpy(x.updated_epoch) for x in self._layers())
        if any(updated < due for updated in epochs):
            self.update(due)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        cost = {"seconds": 0.0, "coalitions": 0.0}
        if epoch + 1 in self.epochs and self._layers():
            cost = self.update(epoch + 1)
        if logs is not None:
            logs["posce_seconds"] = cost["seconds"]
            logs["posce_evaluations"] = cost["coalitions"]

    def update(self, epoch: int = 1) -> dict[str, float]:
        """Computes the table now, and returns the cost.

        Args:
            epoch: The epoch that has just ended. It varies the seed, and is stored.
        """
        started, model = time.perf_counter(), self.model
        encoded, label_ids = self._training_rows()
        runner = model if isinstance(model, AspectClassifier) else Predictor(model)
        game = shapley.WordGame(runner, encoded, max_tokens=self.max_tokens, rough=True)
        verbose = (
            (self.params or {}).get("verbose") if self.verbose is None else self.verbose
        )
        seed = backends.shared_seed(self.seed) + epoch
        results = shapley.corpus_values(
            game, budget=self.budget, seed=seed, verbose=bool(verbose)
        )
        layers = self._layers()
        size = max([encoded.lengths.max(), *(layer.max_words for layer in layers)])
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

    def _layers(self) -> list[PosCEEmbedding]:
        return sublayers(self.model, PosCEEmbedding)

    def _training_rows(self, *, encode: bool = True) -> tuple[Any, np.ndarray]:
        """Returns the rows' features and label ids, or says why the model takes none."""
        model = self.model
        names = [tensor.name for tensor in getattr(model, "inputs", None) or ()]
        if not isinstance(model, AspectClassifier) and not (
            {"token_ids", "aspect_mask"} <= {*names} <= TOKEN_FEATURES.keys()
        ):
            raise TypeError(
                "PosCE needs a functional model whose inputs are named `token_ids`, "
                f"`aspect_mask` and any others of {[*TOKEN_FEATURES]}, got {names}."
            )
        if isinstance(self.train, tuple):
            x, y = self.train[0], np.asarray(self.train[1])
            named = x if isinstance(x, Mapping) else dict(zip(names, x, strict=True))
            features = {k: np.asarray(named[k]) for k in named.keys() & TOKEN_FEATURES}
            ids = y.argmax(axis=1) if y.size > len(y) else y.ravel().astype(int)
            return Encoded.from_padded(features), ids
        preprocessor = self.preprocessor or getattr(model, "preprocessor", None)
        if preprocessor is None:
            raise TypeError(
                "A plain Keras model cannot read raw rows. Give PosCE the `preprocessor` "
                "too, or the `(x, y)` that `fit` gets."
            )
        ids = self.train.label_ids(getattr(model, "labels", None))
        return preprocessor.encode(self.train) if encode else None, ids
