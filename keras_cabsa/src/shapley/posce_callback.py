import dataclasses
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.training import arguments
from keras_cabsa.src.shapley.estimators import corpus_values
from keras_cabsa.src.shapley.game import WordGame
from keras_cabsa.src.shapley.plain_models import PlainModel
from keras_cabsa.src.shapley.table import position_table
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.graphs import sublayers

EVALUATIONS_A_ROW = 2.5
MIN_DEFAULT_BUDGET = 2048


class PosCE(keras.callbacks.Callback):
    """Fills a model's PosCE table with Shapley values during training.

    A word's value is its share in the probability of the true label. Each epoch's
    logs get `posce_seconds` and `posce_evaluations`.

    Args:
        train: The training rows. Never pass validation or test rows. They may also be a
            `tf.data.Dataset` of texts, or the `(x, y)` that `fit` gets. Of several
            outputs, the first counts.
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
        self.train, count = _as_training_rows(train)
        self.preprocessor = preprocessor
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
        if self._layers():
            self._game(most=2)  # What would fail after an epoch fails now.
        for layer in self._layers():
            layer.has_table_updater = True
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
        game, label_ids = self._game()
        verbose = (
            (self.params or {}).get("verbose") if self.verbose is None else self.verbose
        )
        seed = backends.shared_seed(self.seed) + epoch
        results = corpus_values(
            game, budget=self.budget, seed=seed, verbose=bool(verbose)
        )
        layers = self._layers()
        size = max([game.encoded.lengths.max(), *(layer.max_words for layer in layers)])
        totals = np.zeros((2, size, size), "float32")
        for row, result in results.items():
            cells = game.aspect_position(row), game.players(row)
            totals[0][cells] += result.values[:, label_ids[row]]
            totals[1][cells] += 1
        table = position_table(*backends.sum_over_processes(totals))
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

    def _game(self, most: int | None = None) -> tuple[WordGame, np.ndarray]:
        """Returns the game of the first `most` training rows, and their label ids."""
        model, train = self.model, self.train
        plain = None if isinstance(model, AspectClassifier) else PlainModel(model)
        if isinstance(train, tuple):
            x, y = keras.tree.map_structure(lambda each: each[:most], train)
            y = np.asarray(_first_output(model, y))
            ids = y.argmax(axis=1) if y.size > len(y) else y.ravel().round().astype(int)
            encoded = (plain or PlainModel(model)).encoded(x)
        else:
            preprocessor = self.preprocessor or getattr(model, "preprocessor", None)
            if preprocessor is None:
                raise TypeError(
                    "A plain Keras model cannot read raw rows. Give PosCE the "
                    "`preprocessor` too, or the `(x, y)` that `fit` gets."
                )
            labels = getattr(model, "labels", None)
            if isinstance(train, _Columns):
                labels = labels or _plain_labels(train.y)
                train = arguments.labelled_rows(train.x, train.y, labels)
            ids = train.label_ids(labels)
            encoded = preprocessor.encode(train[:most])
        return WordGame(
            plain.predictor() if plain else model,
            encoded,
            max_tokens=self.max_tokens,
            rough=True,
            in_place=bool(plain and plain.counts_positions),
        ), ids


@dataclasses.dataclass
class _Columns:
    """Raw rows whose labels stand apart, perhaps as ids."""

    x: Any
    y: Any


def _plain_labels(y: Any) -> list[str]:
    """Names a plain model's output columns, from labels, ids or probabilities."""
    y = np.asarray(y)
    if y.ndim == 2:
        return [str(column) for column in range(y.shape[1])]
    if y.dtype.kind in "iu":
        return [str(column) for column in range(y.max() + 1)]
    return sorted({str(label) for label in y})


def _as_training_rows(train: Any) -> tuple[Any, int]:
    """Returns a data set, `_Columns` or a pair of tensors, and the number of rows."""
    x, y, _ = arguments.from_strings(
        *(train[:2] if isinstance(train, tuple) else [train])
    ).values()
    lacks_labels = (
        y is None and isinstance(x, list) and x and isinstance(x[0], np.ndarray)
    )
    if hasattr(x, "element_spec") or lacks_labels:
        raise TypeError(
            "Give PosCE a tf.data.Dataset of texts, or the tensors as `(x, y)`."
        )
    if y is None:
        rows = as_dataset(x, labelled=True)
        return rows, len(rows)
    if arguments.is_raw(x):
        return _Columns(x, y), len(y)
    x, y = _as_arrays(x), _as_arrays(y)
    return (x, y), len(keras.tree.flatten(y)[0])


def _as_arrays(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: np.asarray(each) for name, each in value.items()}
    is_several = isinstance(value, list | tuple) and hasattr(value[0], "shape")
    return [*map(np.asarray, value)] if is_several else np.asarray(value)


def _first_output(model: keras.Model, y: Any) -> Any:
    if isinstance(y, Mapping) and not isinstance(model.output, Mapping):
        return y[model.output_names[0]]
    return keras.tree.flatten(y)[0]
