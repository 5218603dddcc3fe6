"""A model as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.text.sentences import sentence_key
from keras_cabsa.src.experiments.recipe import Recipe

_SETTING_PREFIX = "settings__"


class SKLearnAspectClassifier(ClassifierMixin, BaseEstimator):
    """Trains and asks a model from `cross_val_score`, `GridSearchCV` and their kin.

    `X` is a table of texts and aspects. Split it by `groups(X)`, or else a sentence with
    two aspects can stand on both sides. A grid names a setting as `settings__dropout`.

    Args:
        model: One of `models.NAMES`, or a stored model to train on from.
        settings, epochs, batch_size, class_weights: As in `recipes.Recipe`.
        random_state: Seeds Keras at each `fit`, unless it is None.
        verbose: As in Keras's `fit`.

    Attributes:
        model_: The trained `AspectClassifier`.
        classes_: The labels, in the order of the columns of `predict_proba`.
    """

    def __init__(
        self,
        model: str = "c-roberta",
        *,
        settings: Mapping[str, Any] | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        class_weights: bool = False,
        random_state: int | None = 0,
        verbose: int = 0,
    ) -> None:
        self.model = model
        self.settings = settings
        self.epochs = epochs
        self.batch_size = batch_size
        self.class_weights = class_weights
        self.random_state = random_state
        self.verbose = verbose

    @staticmethod
    def groups(X: Any) -> np.ndarray:
        """Returns a number for each row of `X`, which the rows of a sentence share."""
        # Read as categories, the aspects need not occur in their texts.
        rows = as_dataset(X, labelled=False, categories=True)
        numbers: dict[str, int] = {}
        keys = map(sentence_key, rows.texts)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def set_params(self, **params: Any) -> Self:
        """Sets arguments, and as `settings__NAME`, single settings."""
        changes = {
            name.removeprefix(_SETTING_PREFIX): params.pop(name)
            for name in list(params)
            if name.startswith(_SETTING_PREFIX)
        }
        super().set_params(**params)
        if changes:
            self.settings = dict(self.settings or {}) | changes
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Trains a new model on the rows `X`, whose labels are `y`."""
        settings = self.settings or {}
        recipe = Recipe(
            self.model,
            settings,
            epochs=self.epochs,
            batch_size=self.batch_size,
            class_weights=self.class_weights,
        )
        rows = as_dataset(X, labelled=False, categories=settings.get("categories"))
        rows = _with_labels(rows, column_or_1d(y))
        if self.random_state is not None:
            keras.utils.set_random_seed(self.random_state)
        model = recipe.build(rows)
        recipe.fit(model, rows, verbose=self.verbose)
        self.model_ = model
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns the probability of each of `classes_` for each row of `X`."""
        check_is_fitted(self)
        keys = [label_key(label) for label in self.model_.labels]
        columns = [keys.index(label_key(str(label))) for label in self.classes_]
        probabilities = self.model_.predict(X, verbose=0)[:, columns]
        # A stored model may have labels that `y` lacked.
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Returns the most probable label of each row of `X`."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]


def _with_labels(rows: AspectDataset, y: np.ndarray) -> AspectDataset:
    import pandas as pd

    if len(y) != len(rows) or pd.isna(y).any():
        raise ValueError(f"`y` must have a label for each of the {len(rows):,} rows.")
    return rows.with_labels(map(str, y))
