"""The callback that fills a model's PosCE table."""

import dataclasses
import math
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.training.arguments import Data, labelled_rows
from keras_cabsa.src.shapley.estimators import (
    ShapleyValues,
    corpus_values,
    cost_of_all_rows,
)
from keras_cabsa.src.shapley.game import Cost, WordGame
from keras_cabsa.src.shapley.plain_models import PlainModel
from keras_cabsa.src.shapley.table import position_table
from keras_cabsa.src.utils import backends, distribution

EVALUATIONS_A_ROW = 2.5
MIN_DEFAULT_BUDGET = 2048


class PosCE(keras.callbacks.Callback):
    """Fills a model's PosCE table with Shapley values during training.

    A word's value is its share in the probability of the true label. Each epoch's logs
    get `posce_seconds` and `posce_evaluations`.

    Args:
        train: The training rows. Never pass validation or test rows. They may also be a
            `tf.data.Dataset` of texts, or the `(x, y)` that `fit` gets. Of several
            outputs, the first counts.
        epochs: Update after these epochs, counting from 1: `[k]` or `k` for once,
            `range(1, k + 1)` for each epoch up to k.
        budget: The most coalitions that one update evaluates. On a GPU, the default
            covers every row. On a CPU it is 2.5 for each row, and at least 2,048.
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
        self.epochs = sorted(set(epochs)) if isinstance(epochs, Iterable) else [epochs]
        if any(epoch < 1 or epoch % 1 for epoch in self.epochs):
            raise ValueError(f"`epochs` must be whole and count from 1, got {epochs!r}.")
        if budget is not None and budget < 2:
            raise ValueError(f"`budget` must be 2 or more, got {budget!r}.")
        self.train = _training_data(train)
        self.budget = budget
        self.max_tokens = max_tokens
        self.seed = seed
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.updates: list[dict[str, float]] = []
        self._prepared: tuple[WordGame, np.ndarray] | None = None

    @staticmethod
    def default_epoch(epochs: int) -> int:
        """Returns when one update suits a run of `epochs`: a third of the way in."""
        return math.ceil(epochs / 3)

    def set_model(self, model: keras.Model) -> None:
        """Binds the callback to `model`, for which the rows are tokenised anew."""
        super().set_model(model)
        self._prepared = None

    def on_train_begin(self, logs: Any = None) -> None:
        layers = PosCEEmbedding.within(self.model)
        if not layers:
            warnings.warn(
                "The model has no PosCE layer to update. Create it with `posce=True`.",
                stacklevel=2,
            )
            return
        self._game()  # What would fail after an epoch fails now.
        for layer in layers:
            layer.has_table_updater = True
        last = self.params["epochs"]
        if not self.epochs or self.epochs[0] > last:
            warnings.warn(
                f"PosCE will never fire: it updates after epochs {self.epochs}, and "
                f"training ends after {last}.",
                stacklevel=2,
            )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # A run may resume from a backup that was written just before an update.
        due = max((each for each in self.epochs if each <= epoch), default=0)
        layers = PosCEEmbedding.within(self.model)
        if any(layer.updated_epoch.numpy() < due for layer in layers):
            self.update(due)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        cost = {"seconds": 0.0, "coalitions": 0.0}
        if epoch + 1 in self.epochs and PosCEEmbedding.within(self.model):
            cost = self.update(epoch + 1)
        if logs is not None:
            logs["posce_seconds"] = cost["seconds"]
            logs["posce_evaluations"] = cost["coalitions"]

    def update(self, epoch: int = 1) -> dict[str, float]:
        """Computes the table now, and returns the cost.

        Args:
            epoch: The epoch that has just ended. It varies the seed, and is stored.
        """
        started = time.perf_counter()
        model = self.model  # On JAX, reading this brings the weights up to date.
        game, label_ids = self._game()
        game.cost = Cost()
        verbose = self.verbose
        if verbose is None:
            verbose = bool(self.params and self.params.get("verbose"))
        results = corpus_values(
            game,
            budget=self.budget or _default_budget(game),
            seed=distribution.shared_seed(self.seed) + epoch,
            verbose=verbose,
        )
        layers = PosCEEmbedding.within(model)
        size = max(game.encoded.lengths.max(), *(layer.max_words for layer in layers))
        totals = _totals_by_cell(game, results, label_ids, size)
        table = position_table(*distribution.sum_over_processes(totals))
        with distribution.variable_scope(model):
            for layer in layers:
                layer.table.assign(table[: layer.max_words, : layer.max_words])
                layer.updated_epoch.assign(float(epoch))
        seconds = time.perf_counter() - started
        cost = {"epoch": epoch, "rows": len(results), "seconds": seconds}
        self.updates.append(cost | dataclasses.asdict(game.cost))
        return self.updates[-1]

    def _game(self) -> tuple[WordGame, np.ndarray]:
        """Returns the training rows' game and label ids, which are made once a model."""
        if self._prepared is not None:
            return self._prepared
        model = self.model
        plain = None if isinstance(model, AspectClassifier) else PlainModel(model)
        if self.train.is_raw:
            preprocessor = self.preprocessor or getattr(model, "preprocessor", None)
            if preprocessor is None:
                raise TypeError(
                    "A plain Keras model cannot read raw rows. Give PosCE the "
                    "`preprocessor` too, or the `(x, y)` that `fit` gets."
                )
            rows, label_ids = _rows_and_label_ids(model, self.train)
            encoded = preprocessor.encode(rows)
        else:
            label_ids = _label_ids_of_tensors(model, self.train.y)
            encoded = (plain or PlainModel(model)).encoded(self.train.x)
        game = WordGame(
            plain.predictor() if plain else model,
            encoded,
            max_tokens=self.max_tokens,
            use_training_dtype=True,
            in_place=plain is not None and plain.counts_positions,
        )
        self._prepared = game, label_ids
        return self._prepared


def _default_budget(game: WordGame) -> int:
    if backends.has_gpu():
        return max(cost_of_all_rows(game), MIN_DEFAULT_BUDGET)
    return max(round(EVALUATIONS_A_ROW * len(game.encoded)), MIN_DEFAULT_BUDGET)


def _totals_by_cell(
    game: WordGame, results: Mapping[int, ShapleyValues], label_ids: np.ndarray, size: int
) -> np.ndarray:
    """Returns the sums of the true labels' values in each cell, and then their counts."""
    totals = np.zeros((2, size, size), "float32")
    sums, counts = totals
    for row, result in results.items():
        cells = game.aspect_position(row), game.players(row)
        sums[cells] += result.values[:, label_ids[row]]
        counts[cells] += 1
    return totals


def _training_data(train: Any) -> Data:
    """Returns a data set, raw rows with their labels apart, or arrays with labels."""
    data = Data.unpack(train)
    x = data.x
    is_array_list = isinstance(x, list) and bool(x) and isinstance(x[0], np.ndarray)
    if hasattr(x, "element_spec") or (is_array_list and data.y is None):
        raise TypeError(
            "Give PosCE a tf.data.Dataset of texts, or the tensors as `(x, y)`."
        )
    if data.y is None:
        return Data(as_dataset(x, labelled=True))
    if data.is_raw:
        return data
    return Data(_as_arrays(x), _as_arrays(data.y))


def _as_arrays(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: np.asarray(each) for name, each in value.items()}
    if isinstance(value, list | tuple) and hasattr(value[0], "shape"):
        return [np.asarray(each) for each in value]
    return np.asarray(value)


def _rows_and_label_ids(
    model: keras.Model, data: Data
) -> tuple[AspectDataset, np.ndarray]:
    """Returns raw rows, and for each, the column of the model's output to explain."""
    labels = getattr(model, "labels", None)
    rows = data.x
    if data.y is not None:
        labels = labels or _column_names(np.asarray(data.y))
        rows = labelled_rows(data.x, data.y, labels)
    return rows, rows.label_ids(labels)


def _column_names(y: np.ndarray) -> list[str]:
    """Names a plain model's output columns, from labels, ids or probabilities."""
    if y.ndim == 2:
        return [str(column) for column in range(y.shape[1])]
    if y.dtype.kind in "iu":
        return [str(column) for column in range(y.max() + 1)]
    return sorted({str(label) for label in y})


def _label_ids_of_tensors(model: keras.Model, y: Any) -> np.ndarray:
    """Returns the label ids of the first output, whose `y` may be ids or one-hot rows."""
    if isinstance(y, Mapping) and not isinstance(model.output, Mapping):
        first = y[model.output_names[0]]
    else:
        first = keras.tree.flatten(y)[0]
    if first.size > len(first):
        return first.argmax(axis=1)
    return first.ravel().round().astype(int)
