"""The model class that every architecture, ours or a user's, is an instance of."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_cabsa import training
from keras_cabsa._core import allocator, backends
from keras_cabsa._core.backends import Tensor
from keras_cabsa._core.checks import check_choice, check_settings
from keras_cabsa._core.files import AnyPath, replacing
from keras_cabsa._core.graphs import serializable, sublayers
from keras_cabsa.datasets.dataset import AspectDataset
from keras_cabsa.datasets.labels import label_key
from keras_cabsa.datasets.marks import implicit_rows, marks_by_text
from keras_cabsa.datasets.reading import as_dataset
from keras_cabsa.datasets.records import shorten
from keras_cabsa.datasets.texts import as_texts
from keras_cabsa.layers.backbone_encoder import sentences_within
from keras_cabsa.layers.pair_layer import refuse_noise_on_a_pair
from keras_cabsa.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.preprocessing.batches import NO_LABEL, Batches
from keras_cabsa.preprocessing.features import SENTENCE_SLOTS, TOKEN_TARGETS
from keras_cabsa.preprocessing.preprocessor import Preprocessor
from keras_cabsa.tasks import answers, finding, finding_scores, presets, storage
from keras_cabsa.tasks.prediction import Predictor
from keras_cabsa.training import feeding
from keras_cabsa.training.metrics import for_label_ids
from keras_cabsa.training.recipes import OPTIMIZER_SETTINGS, OptimizerRecipe


@serializable
class AspectClassifier(keras.Model):
    """A functional model that trains on, classifies and serves raw text.

    `fit`, `evaluate` and `predict` take a data set, a DataFrame or a dict of
    columns, besides all that Keras takes. The model comes compiled.

    Args:
        inputs: `keras.Input`s named as in `preprocessing.FeatureInputs`.
        outputs: Probabilities or logits, of shape `(batch, len(labels))`.
        preprocessor: Turns rows into those inputs.
        labels: The names of the output's columns.
        from_logits: Whether `outputs` are logits. By default, a trial run tells. Raw
            rows are always answered with probabilities.
        span_finder: A head such as `layers.OpinionFinder`, which reads the tokens of the
            graph's one `layers.BackboneEncoder` and gives the model `analyze`.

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
        from_logits: bool | None = None,
        span_finder: keras.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(inputs, Mapping):
            inputs = {tensor.name: tensor for tensor in keras.tree.flatten(inputs)}
        _check_graph(inputs, outputs, preprocessor, labels)
        super().__init__(inputs=dict(inputs), outputs=outputs, **kwargs)
        for layer in self.layers:
            refuse_noise_on_a_pair(layer)
        for layer in self.posce_layers():
            layer.is_attended = True  # `fit` checks the table itself.
        # Keras stores weights by attribute, in alphabetical order. This one must follow
        # `layers`, where format 1 kept the tagger.
        self.span_finder: Any = span_finder
        self.preprocessor = preprocessor
        predictor = Predictor(
            self, from_logits=from_logits, max_rows=preprocessor.max_rows
        )
        self._state = _State(tuple(labels), tuple(inputs), predictor)
        if span_finder is not None:
            if len(predictor.encoders) != 1:
                raise ValueError(
                    "A `span_finder` needs a graph with one BackboneEncoder."
                )
            tokens = predictor.encoders[0].output
            if not span_finder.built:
                span_finder.build(tokens.shape)
            self._state.parts["with tokens"] = keras.Model(self.input, (outputs, tokens))
            self.finds_aspects, self.default_monitor = True, "val_joint_f1"
        self.compile()

    @property
    def labels(self) -> tuple[str, ...]:
        return self._state.labels

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The preprocessor's features that this network reads."""
        return self._state.feature_names

    @property
    def predictor(self) -> Predictor:
        """Runs this network on features, for prediction, Shapley values and export."""
        return self._state.predictor

    @property
    def training_data(self) -> tuple[str, ...]:
        """A note of the raw rows that `fit` was given, which a preset carries."""
        return self._state.training_data

    @training_data.setter
    def training_data(self, notes: Sequence[str]) -> None:
        self._state.training_data = tuple(dict.fromkeys(notes))

    @property
    def mixed_precision(self) -> bool:
        """Whether a backbone predicts in its `training_dtype`: by default on a GPU only.

        Set it on a CPU with bfloat16 instructions too, for faster answers that differ in
        the third decimal. It is not stored, and an export always computes in float32.
        """
        return self.predictor.mixed_precision

    @mixed_precision.setter
    def mixed_precision(self, value: bool) -> None:
        self.predictor.mixed_precision = value

    def posce_layers(self) -> list[PosCEEmbedding]:
        return sublayers(self, PosCEEmbedding)

    def default_recipe(self) -> OptimizerRecipe:
        """Returns the optimizer's settings that suit this model's family."""
        return OptimizerRecipe()

    def change_recipe(self, **changes: Any) -> None:
        """Sets fields of `default_recipe` for this model from now on, and compiles."""
        dataclasses.replace(self.default_recipe(), **changes)  # Checks them.
        self._state.recipe_changes |= changes
        self.compile()

    def default_optimizer(self, learning_rate: float | None = None) -> Any:
        """Returns the optimizer for this model, perhaps at another `learning_rate`."""
        recipe = dataclasses.replace(self.default_recipe(), **self._state.recipe_changes)
        return recipe.optimizer(learning_rate)

    def default_loss(self) -> Any:
        return training.SmoothedCrossentropy(from_logits=self.predictor.from_logits)

    @classmethod
    def known_settings(cls) -> dict[str, Any]:
        """Returns the type of each setting that `with_settings` takes."""
        return dict(OPTIMIZER_SETTINGS)

    def with_settings(self, **settings: Any) -> Self:
        """Returns a compiled copy with these trained weights and other settings.

        A setting may add weights, as `posce=True` and `lora_rank` do, but lose none.
        """
        check_settings(self.name, settings, self.known_settings())
        changes = {k: settings.pop(k) for k in OPTIMIZER_SETTINGS if k in settings}
        model = self._rebuilt(settings)
        model.change_recipe(**changes)
        return model

    def _rebuilt(self, settings: dict[str, Any]) -> Any:
        model = type(self).from_config(self.get_config())
        model.set_weights(self.get_weights())
        return model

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
        may_fill = kwargs.get("jit_compile") is True or backends.compiles_each_shape()
        may_fill |= backends.has_gpu()
        with backends.variable_scope(self):
            if metrics == "auto":
                metrics = [training.Accuracy(count), training.MacroF1(count)]
            metrics = for_label_ids(
                metrics, count, has_unlabelled_rows=self.finds_aspects or may_fill
            )
            optimizer = self.default_optimizer() if optimizer == "auto" else optimizer
            loss = self.default_loss() if loss == "auto" else loss
            super().compile(optimizer, loss, loss_weights, metrics, *args, **kwargs)
        for encoder in self.predictor.encoders:
            encoder.shares_rows = encoder.share_sentences and encoder.posce is None
            encoder.counts_rows = not self._needs_few_shapes

    @property
    def _needs_few_shapes(self) -> bool:
        return bool(self.jit_compile) or backends.has_gpu()

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Tensor:
        given = inputs.keys() if isinstance(inputs, Mapping) else set()
        if not given & {SENTENCE_SLOTS, *TOKEN_TARGETS}:
            return super().call(inputs, training=training, mask=mask)
        features = {name: inputs[name] for name in self.feature_names}
        with sentences_within(inputs.get(SENTENCE_SLOTS)):
            if not given & TOKEN_TARGETS.keys():
                return super().call(features, training=training)
            network = self._state.parts["with tokens"]
            outputs, tokens = network(features, training=training)
        self.span_finder.add_loss(self.span_finder.loss(tokens, inputs))
        return outputs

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
        """Returns the labelled batches that `fit` and `evaluate` run on.

        Args:
            rows: A labelled data set.
            weights: Each row's weight in the loss.
            **options: As in `preprocessing.Batches`.
        """
        names = self.feature_names
        if self.finds_aspects and options.get("order") != "sorted":
            encoded, label_ids, weights = feeding.with_finders_rows(
                self.preprocessor, rows, self.labels, weights
            )
            names += ("word_ids", *TOKEN_TARGETS)
            # `batch_size` counts the rows that have a label.
            growth = len(encoded) / (label_ids != NO_LABEL).sum()
            options["batch_size"] = round(options.get("batch_size", 16) * growth)
        else:
            label_ids, encoded = (
                rows.label_ids(self.labels),
                self.preprocessor.encode(rows),
            )
        devices = backends.batch_divisor(self)
        together = any(encoder.shares_rows for encoder in self.predictor.encoders)
        if self._needs_few_shapes and (devices > 1 or options.get("order") == "sorted"):
            together = False  # Each row is encoded there, and a batch's size is fixed.
        return Batches(
            encoded,
            label_ids,
            sample_weight=weights,
            names=names,
            few_shapes=self._needs_few_shapes,
            together=together,
            devices=devices,
            **options,
        )

    def _scoring_batches(
        self, x: Any, y: Any = None, weights: Any = None, *, batch_size: int | None
    ) -> Batches:
        rows = feeding.labelled_rows(x, y, self.labels)
        weights = feeding.row_weights(rows, self.labels, weights, None)
        soft = feeding.soft_labels(y, rows, self.labels)
        batches = self.batches(
            rows, weights, batch_size=batch_size or 32, order="sorted", targets=soft
        )
        batches.scored_rows = rows
        return batches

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
        may also be keyed by label or be "balanced". `y` may hold labels, or a teacher's
        probabilities in the order of `labels`. With glibc, the process keeps its freed
        memory from here on, unless KERAS_CABSA_TUNE_ALLOCATOR is 0.
        """
        allocator.keep_freed_memory()
        held = validation_data
        held = held if isinstance(held, tuple) else (held,)
        if is_raw := feeding.is_raw(x):
            rows = feeding.labelled_rows(x, y, self.labels)
            weights = feeding.row_weights(rows, self.labels, sample_weight, class_weight)
            soft = feeding.soft_labels(y, rows, self.labels)
            if validation_split and validation_data is None:
                valid, rows, weights, soft = feeding.held_out(
                    rows, validation_split, weights, soft
                )
                held = (valid,)
            self.training_data = (*self.training_data, feeding.describe(rows))
            size = batch_size or self.default_batch_size
            order = "shuffled" if shuffle else "given"
            x = self.batches(rows, weights, batch_size=size, order=order, targets=soft)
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
                x,
                y,
                batch_size,
                epochs,
                verbose,
                callbacks,
                validation_split,
                validation_data,
                shuffle,
                class_weight,
                sample_weight,
                initial_epoch,
                steps_per_epoch,
                validation_steps,
                validation_batch_size,
                validation_freq,
            )
        tables = (ops.convert_to_numpy(layer.table) for layer in self.posce_layers())
        if not all(table.any() for table in tables):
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
        """Is Keras's `evaluate`: by default the loss, accuracy and macro-F1.

        On raw rows, a model that finds aspects adds its `extraction_scores`.
        """
        if is_raw := feeding.is_raw(x):
            x = self._scoring_batches(x, y, sample_weight, batch_size=batch_size)
            y = sample_weight = batch_size = None
        with feeding.already_sharded(is_raw):
            results = super().evaluate(
                x, y, batch_size, verbose, sample_weight, *args, **kwargs
            )
        if not (self.finds_aspects and isinstance(x, Batches) and x.scored_rows):
            return results
        scores = self.extraction_scores(x.scored_rows)
        if isinstance(results, dict):
            return results | scores
        return [*keras.tree.flatten(results), *scores.values()]

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Is Keras's `predict`. Raw rows get probabilities, in the order of `labels`."""
        if not feeding.is_raw(x):
            return super().predict(x, batch_size, verbose, steps, callbacks)
        if steps is not None:
            raise ValueError("`steps` does not apply to raw rows; slice them instead.")
        encoded = self.preprocessor.encode(x)
        return self.predictor.probabilities(encoded, batch_size, verbose, callbacks)

    def classify(
        self,
        rows: Any,
        aspects: Any = None,
        *,
        batch_size: int | None = None,
        verbose: Any = 0,
        as_frame: bool = False,
        whole_words: bool = False,
        mark_missing: bool = False,
    ) -> Any:
        """Returns one record a row, or the record itself for one text and one aspect.

        Each has the `aspect` as the text spells it, its `start` and `end`, the `label`,
        `probabilities` by label, and whether the text was `truncated`, the aspect lies
        `inside_word` (as "tea" in "steak"), and it was `found`.

        Args:
            rows: A table of texts and aspects, or with `aspects`, one text or several.
            aspects: One aspect or several, to pair with those texts.
            as_frame: Whether to return a DataFrame, with the columns and the index of
                a DataFrame that was given.
            whole_words: Whether an aspect that is only inside a word is not mentioned.
            mark_missing: Whether a row whose aspect is not mentioned gets a record with
                `found` false and no label, instead of raising.
            batch_size: The most rows in one forward pass.
            verbose: As in Keras's `predict`.
        """
        is_single = isinstance(rows, str) and isinstance(aspects, str)
        table = rows if aspects is None else answers.named_pairs(rows, aspects)
        if aspects is None and isinstance(rows, str) and not os.path.exists(rows):  # noqa: PTH110
            raise ValueError(
                f"{shorten(rows)} is not a file. If it is a text, name its aspect too, "
                "as in `classify(text, 'service')`, or find its aspects with `analyze`."
            )
        rows = as_dataset(
            table, labelled=False, whole_words=whole_words, mark_missing=mark_missing
        )
        records = answers.classified(self, rows, batch_size, verbose)
        if as_frame:
            return answers.frame(table, rows.texts, [[x] for x in records], self.labels)
        return records[0] if is_single else records

    def analyze(self, texts: Any, *, as_frame: bool = False) -> Any:
        """Returns for each text a list of its findings, in the text's order.

        A finding is a record as in `classify`, with the `opinions` that judge the aspect,
        the `sentence` that holds them, and the label's probability as `confidence`. Where
        an opinion names no aspect, `aspect`, `start` and `end` are None.

        Args:
            texts: Strings, or anything that `datasets.read_texts` takes.
            as_frame: Whether to return a DataFrame with one row a finding, as `classify`
                does. A text without findings keeps one row.
        """
        if not self.finds_aspects:
            raise ValueError(
                f"{self.name} classifies the aspects that you name. To find them in bare "
                "texts, load reviews-base, or train lcf-atepc or a transformer with "
                "`finder=True`."
            )
        strings = as_texts(texts)
        found = finding.analyze(self, strings)
        return (
            answers.frame(texts, strings, found, self.labels, finds=True)
            if as_frame
            else found
        )

    def extraction_scores(self, rows: AspectDataset) -> dict[str, float]:
        """Returns the F1 of exact spans among what `analyze` finds.

        `extraction_f1` is of aspects, and `joint_f1` of aspects with their labels, where
        a conflict does not count. If the rows mark opinions, `opinion_f1` is of those,
        and `triplet_f1` of an opinion with its aspect and label.

        Args:
            rows: A data set that marks all aspects of its texts.
        """
        truth = marks_by_text(rows)
        return finding_scores.f1_scores(truth.values(), self.analyze([*truth]))

    def calibrate(self, rows: Any) -> float:
        """Fits, stores and returns the temperature, which changes no label.

        Args:
            rows: Validation rows, a few hundred or more.
        """
        from keras_cabsa.tasks.calibration import best_temperature

        rows = feeding.labelled_rows(rows, None, self.labels)
        rows = rows + implicit_rows(rows) if self.finds_aspects else rows
        label_ids, self.predictor.temperature = rows.label_ids(self.labels), 1.0
        self.predictor.temperature = best_temperature(
            self.predict(rows, verbose=0), label_ids
        )
        return self.predictor.temperature

    def attention_weights(self, rows: Any) -> np.ndarray:
        """Returns the attention layer's weight on each word of each of `rows`."""
        return self.predictor.attention_weights(self.preprocessor(rows))

    def compile_once(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `function` of this model's weights, compiled once under `name`."""
        return self.predictor.compile_once(name, function)

    def run_features(
        self, features: Mapping[str, Tensor], *, rough: bool = False
    ) -> Tensor:
        """Returns one padded batch's probabilities, as a tensor on the device.

        Args:
            features: What the preprocessor makes of some rows.
            rough: Whether a backbone computes in its faster training precision.
        """
        return self.predictor.run_features(features, rough=rough)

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
            with replacing(path) as draft:
                super().save(draft, **kwargs)

    def save_to_preset(
        self,
        preset_dir: AnyPath,
        *,
        training_data: str | None = None,
        dtype: str = "float32",
    ) -> None:
        """Writes a folder with what was trained, and the name and hash of its base.

        A model whose backbone was not loaded by name has no base, and is stored whole.

        Args:
            preset_dir: A new or empty folder, or an earlier preset.
            training_data: A note of the data and its terms, in place of `fit`'s.
            dtype: "float16" halves the size, and rounds the weights.
        """
        check_choice("dtype", dtype, ("float32", "float16"))
        presets.save(self, preset_dir, dtype=dtype, training_data=training_data)

    @classmethod
    def from_preset(
        cls, preset: AnyPath, *, backbone: AnyPath | None = None, **settings: Any
    ) -> Self:
        """Returns the compiled model that `save_to_preset` wrote.

        Args:
            preset: A ready model such as "reviews-base", a folder, or `hf://owner/name`.
            backbone: Where the base is, if not under its stored name. It must have the
                same weights.
            **settings: As in `with_settings`.
        """
        model = presets.load(preset, backbone)
        if not isinstance(model, cls):
            raise ValueError(
                f"{preset} is a {type(model).__name__}, not a {cls.__name__}."
            )
        return model.with_settings(**settings) if settings else model

    def export(
        self, filepath: Any, format: str = "tf_saved_model", **kwargs: Any
    ) -> None:
        """Writes a SavedModel that takes raw text. Other formats take tensors.

        Args:
            filepath: The folder to write.
            format: As in Keras.
            **kwargs: For a SavedModel, those of `serving.export`.
        """
        if format != "tf_saved_model":
            super().export(filepath, format, **kwargs)
            return
        from keras_cabsa.serving.exporting import export

        kwargs.pop("verbose", None)
        export(self, filepath, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return self._graph_config() | {
            "format_version": storage.FORMAT_VERSION,
            "name": self.name,
            "labels": list(self.labels),
            "recipe_changes": dict(self._state.recipe_changes),
            "training_data": list(self.training_data),
            "temperature": self.predictor.temperature,
        }

    def _graph_config(self) -> dict[str, Any]:
        parts = {
            "graph": keras.Model(self.input, self.output),
            "preprocessor": self.preprocessor,
            "span_finder": self.span_finder,
            "from_logits": self.predictor.from_logits,
        }
        return keras.saving.serialize_keras_object(parts)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "AspectClassifier":
        config = keras.saving.deserialize_keras_object(storage.without_version(config))
        graph = config.pop("graph")
        return cls._restored(config, graph.input, graph.output)

    @classmethod
    def _restored(cls, config: dict[str, Any], *graph: Any) -> Any:
        changes, notes = config.pop("recipe_changes", {}), config.pop("training_data", ())
        temperature = config.pop("temperature", 1.0)
        model = cls(*graph, **config)
        model.predictor.temperature = temperature
        model._state.recipe_changes, model.training_data = changes, notes
        # Compiling is left to `load_model`, so that `compile=False` means what it says.
        model.optimizer, model.compiled = None, False
        return model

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


@dataclasses.dataclass(eq=False)
class _State:
    """Plain values, kept out of Keras's tracking of lists and dicts."""

    labels: tuple[str, ...]
    feature_names: tuple[str, ...]
    predictor: Predictor
    training_data: tuple[str, ...] = ()
    recipe_changes: dict[str, Any] = dataclasses.field(default_factory=dict)
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)
    parts: dict[str, keras.Model] = dataclasses.field(default_factory=dict)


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
