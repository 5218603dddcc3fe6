"""The model class that every architecture, ours or a user's, is an instance of."""

import contextlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa import backends, training
from keras_cabsa.backends import Tensor
from keras_cabsa.datasets.dataset import AspectDataset
from keras_cabsa.datasets.labels import label_key
from keras_cabsa.datasets.reading import as_dataset
from keras_cabsa.layers.backbone_encoder import training_precision
from keras_cabsa.layers.functions import serializable
from keras_cabsa.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.models import feeding, storage
from keras_cabsa.preprocessing.batches import Batches, token_batches
from keras_cabsa.preprocessing.encoded import Encoded
from keras_cabsa.preprocessing.preprocessor import Preprocessor

PREDICTION_TOKENS = 2048


@serializable
class AspectClassifier(keras.Model):
    """A functional model that trains on, classifies and serves raw text.

    `fit`, `evaluate` and `predict` take a data set, a DataFrame or a dict of
    columns, besides all that Keras takes. The model comes compiled.

    Args:
        inputs: `keras.Input`s named as in `preprocessing.FeatureInputs`.
        outputs: Probabilities, of shape `(batch, len(labels))`.
        preprocessor: Turns rows into those inputs.
        labels: The names of the output's columns.

    Example:
        >>> from keras_cabsa import layers, preprocessing
        >>> inputs = preprocessing.FeatureInputs()
        >>> z = layers.DualLSTM(8)(layers.ComplexEmbedding(4, 8)(inputs["token_ids"]))
        >>> outputs = keras.layers.Dense(2, "softmax")(ops.concatenate(z, axis=-1))
        >>> tokenizer = preprocessing.WordTokenizer(["good", "food"])
        >>> model = AspectClassifier(
        ...     inputs, outputs, preprocessor=Preprocessor(tokenizer), labels=["-", "+"]
        ... )
        >>> model.predict({"text": ["Good food"], "aspect": ["food"]}, verbose=0).shape
        (1, 2)
    """

    default_batch_size = 16
    default_epochs = 10
    default_monitor = "val_accuracy"
    finds_aspects = False

    def __init__(
        self,
        inputs: Any,
        outputs: Tensor,
        *,
        preprocessor: Preprocessor,
        labels: Sequence[str],
        **kwargs: Any,
    ) -> None:
        if not isinstance(inputs, Mapping):
            inputs = {tensor.name: tensor for tensor in keras.tree.flatten(inputs)}
        _check_graph(inputs, outputs, preprocessor, labels)
        super().__init__(inputs=dict(inputs), outputs=outputs, **kwargs)
        self.preprocessor = preprocessor
        self._state = _State(tuple(labels), tuple(inputs))
        self.compile()

    @property
    def labels(self) -> tuple[str, ...]:
        return self._state.labels

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The preprocessor's features that this network reads."""
        return self._state.feature_names

    def posce_layers(self) -> list[PosCEEmbedding]:
        return PosCEEmbedding.within(self)

    def default_optimizer(self, learning_rate: float | None = None) -> Any:
        """Returns the optimizer that suits this model, perhaps at another rate."""
        return training.ScheduledAdam(learning_rate or 1e-3)

    def default_loss(self) -> Any:
        return training.SmoothedCrossentropy()

    def compile(
        self,
        optimizer: Any = "auto",
        loss: Any = "auto",
        loss_weights: Any = None,
        metrics: Any = "auto",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """Is Keras's `compile`; whatever is left at "auto" suits the model's family."""
        count = len(self.labels)
        with backends.variable_scope(self):
            if metrics == "auto":
                metrics = [training.Accuracy(count), training.MacroF1(count)]
            optimizer = self.default_optimizer() if optimizer == "auto" else optimizer
            loss = self.default_loss() if loss == "auto" else loss
            super().compile(optimizer, loss, loss_weights, metrics, *args, **kwargs)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """Is Keras's, but rows labelled -1 count for nothing under any loss."""
        if y is not None and len(y.shape) == 1:
            real = ops.cast(ops.greater_equal(y, 0), "float32")
            if sample_weight is not None:
                real = real * ops.reshape(ops.cast(sample_weight, "float32"), (-1,))
            y, sample_weight = ops.maximum(y, 0), real
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def batches(
        self, rows: AspectDataset, weights: np.ndarray | None = None, **options: Any
    ) -> Batches:
        """Returns the labelled batches that `fit` and `evaluate` run on."""
        label_ids = rows.label_ids(self.labels)
        return Batches(
            self.preprocessor.encode(rows),
            label_ids,
            sample_weight=weights,
            names=self.feature_names,
            few_shapes=bool(self.jit_compile),
            devices=backends.batch_divisor(self),
            **options,
        )

    def _scoring_batches(
        self, x: Any, y: Any = None, weights: Any = None, *, batch_size: int | None
    ) -> Batches:
        rows = feeding.labelled_rows(x, y, self.labels)
        weights = feeding.row_weights(rows, self.labels, weights, None)
        return self.batches(rows, weights, batch_size=batch_size or 32, order="sorted")

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> keras.callbacks.History:
        """Is Keras's `fit`.

        On raw rows, `validation_split` holds out whole sentences, and `class_weight`
        may also be keyed by label or be "balanced".
        """
        held = validation_data
        held = held if isinstance(held, tuple) else (held,)
        if is_raw := feeding.is_raw(x):
            rows = feeding.labelled_rows(x, y, self.labels)
            weights = feeding.row_weights(rows, self.labels, sample_weight, class_weight)
            if validation_split and validation_data is None:
                kept, valid = rows.split(validation_split)
                if weights is not None:
                    texts = set(kept.texts)
                    weights = weights[[text in texts for text in rows.texts]]
                rows, held = kept, (valid,)
            size = batch_size or self.default_batch_size
            order = "shuffled" if shuffle else "given"
            x = self.batches(rows, weights, batch_size=size, order=order)
            y = sample_weight = class_weight = batch_size = None
            validation_split, shuffle = 0.0, False
        if feeding.is_raw(held[0]):
            validation_data = self._scoring_batches(
                *held, batch_size=validation_batch_size
            )
        if not isinstance(callbacks, keras.callbacks.CallbackList):
            plan = training.PlanSchedule(initial_epoch)
            callbacks = [plan, *keras.tree.flatten(callbacks or [])]
        with feeding.already_sharded(is_raw):
            history = super().fit(
                x, y, batch_size, epochs, verbose, callbacks, validation_split,
                validation_data, shuffle, class_weight, sample_weight, initial_epoch,
                steps_per_epoch, validation_steps, validation_batch_size, validation_freq,
            )  # fmt: skip
        if not all(ops.convert_to_numpy(it.table).any() for it in self.posce_layers()):
            warnings.warn(
                "The PosCE table is empty, so PosCE has no effect. Pass "
                "`callbacks.PosCE` to `fit`, and keep an epoch after its update "
                "(`start_from_epoch` in EarlyStopping).",
                stacklevel=2,
            )
        return history

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Is Keras's `evaluate`: by default the loss, accuracy and macro-F1."""
        if is_raw := feeding.is_raw(x):
            x = self._scoring_batches(x, y, sample_weight, batch_size=batch_size)
            y = sample_weight = batch_size = None
        with feeding.already_sharded(is_raw):
            return super().evaluate(
                x, y, batch_size, verbose, sample_weight, *args, **kwargs
            )

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns probabilities, in input order, with columns as in `labels`."""
        if not feeding.is_raw(x):
            return super().predict(x, batch_size, verbose, steps, callbacks)
        if steps is not None:
            raise ValueError("`steps` does not apply to raw rows; slice them instead.")
        encoded = self.preprocessor.encode(x)
        return self._probabilities(encoded, batch_size, verbose, callbacks)

    def classify(
        self, rows: Any, *, batch_size: int | None = None, verbose: Any = 0
    ) -> list[dict[str, Any]]:
        """Returns one record a row.

        Each has the `aspect` as the text spells it, its `start` and `end`, the
        `label`, `probabilities` by label, and whether the text was `truncated`.
        """
        rows = as_dataset(rows, labelled=False)
        encoded = self.preprocessor.encode(rows)
        probabilities = self._probabilities(encoded, batch_size, verbose)
        return [
            {
                "aspect": example.aspect,
                "start": example.start,
                "end": example.end,
                "label": self.labels[row.argmax()],
                "probabilities": dict(zip(self.labels, row.tolist(), strict=True)),
                "truncated": bool(cut),
            }
            for example, row, cut in zip(
                rows, probabilities, encoded.truncated, strict=True
            )
        ]

    def analyze(self, texts: Any) -> list[list[dict[str, Any]]]:
        """Finds and classifies each text's aspects, if the model `finds_aspects`."""
        raise ValueError(
            f"{self.name} classifies the aspects that you name. To find them in bare "
            "texts, train lcf-atepc."
        )

    def compile_once(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `function` of this model's weights, compiled once under `name`."""
        if name not in self._state.functions:
            variables = self.trainable_variables + self.non_trainable_variables
            self._state.functions[name] = backends.compile_function(function, variables)
        return self._state.functions[name]

    def run_features(
        self, features: Mapping[str, Tensor], *, rough: bool = False
    ) -> Tensor:
        """Returns one padded batch's probabilities, as a tensor on the device.

        With `rough`, a backbone computes in its faster training precision.
        """

        def forward(inputs: Mapping[str, Tensor]) -> Tensor:
            with training_precision() if rough else contextlib.nullcontext():
                return ops.cast(self(inputs, training=False), "float32")

        run = self.compile_once("rough" if rough else "forward", forward)
        return run({name: features[name] for name in self.feature_names})

    def _run_rows(self, features: Mapping[str, np.ndarray]) -> Tensor:
        """Is `run_features` for whole rows, which an architecture may do faster."""
        return self.run_features(features)

    def _probabilities(
        self,
        encoded: Encoded,
        batch_size: int | None,
        verbose: Any,
        callbacks: Any = None,
    ) -> np.ndarray:
        max_rows = batch_size or self.preprocessor.max_rows
        plan = list(token_batches(encoded.lengths, PREDICTION_TOKENS, max_rows))
        hooks = keras.callbacks.CallbackList(
            callbacks, add_progbar=verbose != 0, model=self,
            verbose=verbose, epochs=1, steps=len(plan),
        )  # fmt: skip
        result = np.zeros((len(encoded), len(self.labels)), "float32")
        hooks.on_predict_begin()
        for step, (rows, count, width) in enumerate(plan):
            hooks.on_predict_batch_begin(step)
            outputs = self._run_rows(encoded.pad(rows, width, self.feature_names))
            result[rows[:count]] = ops.convert_to_numpy(outputs)[:count]
            hooks.on_predict_batch_end(step, {"outputs": result[rows[:count]]})
        hooks.on_predict_end()
        return result

    def save(
        self, filepath: Any, overwrite: bool = True, zipped: Any = None, **kwargs: Any
    ) -> None:
        """Is Keras's `save`, but a failure leaves an earlier file whole."""
        path = os.fspath(filepath)
        if zipped is False or "://" in path or not path.endswith(".keras"):
            super().save(filepath, overwrite, zipped, **kwargs)
        elif not overwrite and Path(path).exists():
            raise FileExistsError(f"{path} exists, and `overwrite` is false.")
        else:
            with storage.replacing(path) as draft:
                super().save(draft, **kwargs)

    def export(
        self, filepath: Any, format: str = "tf_saved_model", **kwargs: Any
    ) -> None:
        """Writes a SavedModel that takes raw text. Other formats take tensors."""
        if format != "tf_saved_model":
            super().export(filepath, format, **kwargs)
            return
        from keras_cabsa.serving.exporting import export

        kwargs.pop("verbose", None)
        export(self, filepath, **kwargs)

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return {
            "format_version": storage.FORMAT_VERSION,
            "name": self.name,
            "graph": serialize(keras.Model(self.input, self.output)),
            "preprocessor": serialize(self.preprocessor),
            "labels": list(self.labels),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "AspectClassifier":
        config = storage.without_version(config)
        graph = keras.saving.deserialize_keras_object(config.pop("graph"))
        preprocessor = keras.saving.deserialize_keras_object(config.pop("preprocessor"))
        model = cls(graph.input, graph.output, preprocessor=preprocessor, **config)
        return storage.uncompiled(model)

    def get_compile_config(self) -> dict[str, Any]:
        built = bool(self.optimizer and self.optimizer.built)
        return (super().get_compile_config() or {}) | {"optimizer_built": built}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras would always build the optimizer, which triples the model's memory.
        config = keras.saving.deserialize_keras_object(config)
        built = config.pop("optimizer_built")
        self.compile(**config)
        if built:
            self.optimizer.build(self.trainable_variables)


class _State:
    """Plain values, kept out of Keras's tracking of lists and dicts."""

    def __init__(self, labels: tuple[str, ...], feature_names: tuple[str, ...]) -> None:
        self.labels, self.feature_names = labels, feature_names
        self.functions: dict[str, Callable[..., Any]] = {}
        self.arguments: dict[str, Any] = {}
        self.parts: dict[str, keras.Model] = {}


def _check_graph(
    inputs: Mapping[str, Tensor],
    outputs: Tensor,
    preprocessor: Preprocessor,
    labels: Sequence[str],
) -> None:
    if unknown := inputs.keys() - set(preprocessor.feature_names):
        raise ValueError(
            f"`inputs` must be named from {preprocessor.feature_names}, got {unknown}."
        )
    distinct = {label_key(label) for label in labels if isinstance(label, str)}
    if not 2 <= len(distinct) == len(labels):
        raise ValueError(f"`labels` must be two or more different strings, got {labels}.")
    shape = getattr(outputs, "shape", None)
    if shape != (None, len(labels)):
        raise ValueError(f"`outputs` must have shape {(None, len(labels))}, got {shape}.")
