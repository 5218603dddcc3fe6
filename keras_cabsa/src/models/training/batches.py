"""The batches that `fit` and `evaluate` run on, which hold little padding."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.preprocessing.features import NO_LABEL, TOKEN_FEATURES, Encoded
from keras_cabsa.src.data.preprocessing.packing import BatchPlan
from keras_cabsa.src.models.training.batch_planner import BatchPlanner
from keras_cabsa.src.utils import distribution
from keras_cabsa.src.utils.checks import check_choice, check_positive


class Batches(keras.utils.PyDataset):
    """Labelled batches for `fit` and `evaluate`, regrouped at each epoch.

    Args:
        encoded, label_ids: The tokenised rows, and each one's index among the labels.
        sample_weight: Each row's weight in the loss.
        targets: The first rows' probabilities, to learn in place of their labels. Later
            rows then get one-hot labels, and those labelled -1 get zeros.
        head_targets: More features, of one number a row. NaN teaches nothing.
        batch_size: The rows in a batch, on average.
        names: The features to keep.
        order: "shuffled", "sorted" by length, or as "given".
        static_shapes: Whether the step is compiled or recorded for each shape. Batches
            are then filled to one size with rows labelled -1, which count for nothing.
        packed: Whether to add the features by which an `AspectClassifier` packs rows
            for its encoder. With `static_shapes`, all batches then have one shape.
        group_by_sentence: Whether rows with the same tokens stay in one batch, where
            packing encodes them once. A function is asked at each epoch's start.
        devices: A batch is filled to a multiple of this. Each process takes its share.
        seed: Repeats the shuffling.

    Attributes:
        plans: This epoch's batches, as indices and shapes.
        scored_rows: The rows on which `fit` scores a model's findings, if any.
    """

    def __init__(
        self,
        encoded: Encoded,
        label_ids: np.ndarray,
        *,
        sample_weight: np.ndarray | None = None,
        targets: np.ndarray | None = None,
        head_targets: Mapping[str, np.ndarray] = {},
        batch_size: int = 16,
        names: Collection[str] | None = None,
        order: str = "shuffled",
        static_shapes: bool = False,
        packed: bool = False,
        group_by_sentence: bool | Callable[[], bool] = False,
        devices: int = 1,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        check_positive("batch_size", batch_size)
        check_choice("order", order, ("shuffled", "sorted", "given"))
        self.encoded = encoded
        self.label_ids = label_ids
        self.sample_weight = sample_weight
        self.head_targets = head_targets
        self.names = names
        self.order = order
        self.static_shapes = static_shapes
        self.group_by_sentence = group_by_sentence
        self.scored_rows: AspectDataset | None = None
        self._targets = None
        if targets is not None:
            one_hot = label_ids[len(targets) :, None] == np.arange(targets.shape[1])
            self._targets = np.concatenate([targets, one_hot]).astype("float32")
        self._sentence_keys = encoded.first_equal_rows() if group_by_sentence else None
        self._process, self._processes = distribution.this_process()
        self._planner = BatchPlanner(
            lengths=encoded.lengths,
            has_label=label_ids != NO_LABEL,
            batch_size=batch_size,
            order=order,
            static_shapes=static_shapes,
            packed=packed,
            devices=devices,
            rng=np.random.default_rng(
                distribution.shared_seed(seed) if order == "shuffled" else 0
            ),
        )
        self.plans: list[BatchPlan] = []
        self.on_epoch_begin()

    def __len__(self) -> int:
        return len(self.plans)

    def on_epoch_begin(self) -> None:
        grouped = self.group_by_sentence
        if callable(grouped):
            grouped = grouped()
        self.plans = self._planner.epoch(self._sentence_keys if grouped else None)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        plan = self.plans[index]
        rows = plan.filled(plan.rows)
        is_real = np.arange(len(rows)) < len(plan.rows)
        batch = [self._features(plan, rows, is_real), self._labels(rows, is_real)]
        if self.static_shapes or self.sample_weight is not None:
            batch.append(self._weights(rows, is_real))
        if self._processes > 1:
            batch = keras.tree.map_structure(self._own_share, batch)
        return tuple(batch)

    def _features(
        self, plan: BatchPlan, rows: np.ndarray, is_real: np.ndarray
    ) -> dict[str, np.ndarray]:
        features = plan.features(self.encoded, self.names)
        span_targets = self.encoded.tokens.keys() - TOKEN_FEATURES.keys()
        for name in span_targets & features.keys():
            features[name][~is_real] = NO_LABEL
        for name, numbers in self.head_targets.items():
            features[name] = np.where(is_real, numbers[rows], math.nan).astype("float32")
        return features

    def _labels(self, rows: np.ndarray, is_real: np.ndarray) -> np.ndarray:
        if self._targets is None:
            return np.where(is_real, self.label_ids[rows], NO_LABEL)
        return np.where(is_real[:, None], self._targets[rows], np.float32(0))

    def _weights(self, rows: np.ndarray, is_real: np.ndarray) -> np.ndarray:
        weights = 1.0 if self.sample_weight is None else self.sample_weight[rows]
        if self.static_shapes:  # Keras's mean loss counts the filling, which this undoes.
            mean_rows = len(self.encoded) / len(self)
            weights = weights * len(rows) / mean_rows
        return np.where(is_real, weights, 0.0).astype("float32")

    def _own_share(self, array: np.ndarray) -> np.ndarray:
        return np.split(array, self._processes)[self._process]
