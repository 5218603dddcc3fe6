"""The model class that every architecture, ours or a user's, is an instance of."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, overload

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.datasets.reading import as_dataset, as_texts
from keras_cabsa.src.data.findings import f1
from keras_cabsa.src.data.findings.assembling import analyze_answers
from keras_cabsa.src.data.findings.fields import Answer, Fields, Finding
from keras_cabsa.src.data.findings.frames import frame
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.text.language import (
    ENGLISH_START,
    OTHER_LANGUAGES,
    warn_of_other_languages,
)
from keras_cabsa.src.layers.functions import refuse_noise_on_a_pair
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.models.prediction import (
    calibration,
    category_detection,
    classification,
    span_finding,
    trial,
)
from keras_cabsa.src.models.prediction.network import Network
from keras_cabsa.src.models.prediction.predictor import Predictor
from keras_cabsa.src.models.progress import with_progress_bar
from keras_cabsa.src.models.provenance import Provenance
from keras_cabsa.src.models.storage import keras_files, presets, quantization
from keras_cabsa.src.models.storage.weights import fingerprint
from keras_cabsa.src.models.training import batching, fitting, head_losses
from keras_cabsa.src.models.training.arguments import ClassWeight, Data, labelled_rows
from keras_cabsa.src.models.training.batches import Batches
from keras_cabsa.src.models.training.loss import SmoothedCrossentropy, needs_one_hot
from keras_cabsa.src.models.training.metrics import Accuracy, MacroF1, for_label_ids
from keras_cabsa.src.models.training.optimizer import (
    OPTIMIZER_SETTINGS,
    OptimizerSettings,
)
from keras_cabsa.src.utils import backends, distribution, migrations
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.checks import check_choice, check_settings
from keras_cabsa.src.utils.folders import ENGLISH_MODELS, ready_names
from keras_cabsa.src.utils.graphs import sublayers
from keras_cabsa.src.utils.registration import PACKAGE, serializable

if TYPE_CHECKING:
    import pandas as pd

    # Raw rows: a data set, a DataFrame, a dict of columns, a list of dicts, or a file.
    Table: TypeAlias = (
        AspectDataset
        | pd.DataFrame
        | Mapping[str, Any]
        | Sequence[Mapping[str, Any]]
        | AnyPath
    )
    Strings = str | Iterable[str]

# Ends the name of a ready model that has trained on.
_TUNED = "-tuned"


@serializable
class AspectClassifier(keras.Model):
    """A functional model that trains on, classifies and serves raw text.

    `fit`, `evaluate` and `predict` take a data set, a DataFrame or a dict of
    columns, besides all that Keras takes. The model comes compiled.

    Args:
        inputs: `keras.Input`s named as in `preprocessing.FeatureInputs`.
        outputs: Probabilities or logits, of shape `(batch, len(labels))`, or a list of
            those and then the outputs of `layers.Head`s. Keras's methods see the first.
        preprocessor: Turns rows into those inputs.
        labels: The names of the output's columns.
        from_logits: Whether `outputs` are logits. By default, a trial run tells. Raw
            rows are always answered with probabilities.
        span_finder: A head such as `layers.OpinionFinder`, which reads the tokens of the
            graph's one `layers.BackboneEncoder` and gives the model `analyze`.

    Attributes:
        fields: The keys of its answers and findings.
        predictor: Runs the network, for prediction, Shapley values and export.
        provenance: Its `parent` and its `validation` scores, which are stored with it.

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
    name: str

    def __init__(
        self,
        inputs: Mapping[str, keras.KerasTensor] | Sequence[keras.KerasTensor],
        outputs: keras.KerasTensor | Sequence[keras.KerasTensor],
        *,
        preprocessor: Preprocessor,
        labels: Sequence[str],
        from_logits: bool | None = None,
        span_finder: keras.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(inputs, Mapping):
            inputs = {tensor.name: tensor for tensor in keras.tree.flatten(inputs)}
        scores, *of_heads = keras.tree.flatten(outputs)
        _check_graph(inputs, scores, preprocessor, labels)
        network = Network(keras.tree.flatten(dict(inputs)), [scores, *of_heads])
        if span_finder is not None and not network.encoder:
            raise ValueError("A `span_finder` needs a graph with one BackboneEncoder.")
        super().__init__(inputs=dict(inputs), outputs=scores, **kwargs)
        for layer in network.graph.layers:
            refuse_noise_on_a_pair(layer)
        # Keras stores weights by attribute, in alphabetical order. These two must follow
        # `layers`.
        self.side_layers = [x for x in network.graph.layers if x not in self.layers]
        self.span_finder: Any = span_finder
        for layer in self.posce_layers():
            layer.has_table_updater = True  # `fit` checks the table itself.
        self.preprocessor = preprocessor
        self._notes = _Notes()
        self.provenance = Provenance()
        head_fields = [field for head in network.heads for field in head.fields]
        self.fields = Fields(labels, head_fields, self.categories)
        if not self._has_built_in_graph():
            trial_run = trial.Trial(self, network)
            trial.check_padding(trial_run)
            if from_logits is None:
                from_logits = trial_run.ends_in_logits()
        self.predictor = Predictor(
            self, network, from_logits=from_logits, max_rows=preprocessor.max_rows
        )
        if span_finder is not None and network.encoder is not None:
            if not span_finder.built:
                span_finder.build(network.encoder.output.shape)
            self.finds_aspects = True
            self.default_monitor = "val_joint_f1"
        self.compile()

    def _has_built_in_graph(self) -> bool:
        """Tells whether one of this package's subclasses wired the graph."""
        kind = type(self)
        return kind is not AspectClassifier and kind.__module__.startswith(f"{PACKAGE}.")

    def check_padding(self) -> None:
        """Raises if padding changes the answers, as each export checks first."""
        for model in getattr(self, "members", [self]):
            if not model._has_built_in_graph():
                trial.check_padding(trial.Trial(model, model.predictor.network))

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the output's columns."""
        return self.fields.labels

    @property
    def categories(self) -> tuple[str, ...]:
        """The fixed list of aspects that it takes. It is empty for a model of spans."""
        return self.preprocessor.categories

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The preprocessor's features that this network reads."""
        return self.predictor.network.feature_names

    @property
    def training_data(self) -> tuple[str, ...]:
        """A note of the raw rows that `fit` was given, which a preset carries."""
        return self._notes.training_data

    @training_data.setter
    def training_data(self, notes: Sequence[str]) -> None:
        self._notes.training_data = tuple(dict.fromkeys(notes))

    @property
    def reads_english_only(self) -> bool:
        """Whether it comes from an English ready model, and knows no other language."""
        is_ready = self.name.removesuffix(_TUNED) in ENGLISH_MODELS
        is_english = is_ready or ENGLISH_START in self.training_data
        return is_english and OTHER_LANGUAGES not in self.training_data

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
        """Returns its PosCE layers, however deeply they are nested."""
        return sublayers(self, PosCEEmbedding)

    def default_optimizer_settings(self) -> OptimizerSettings:
        """Returns the optimizer's settings that suit this model's family."""
        return OptimizerSettings(global_clipnorm=1.0 if self.predictor.encoders else None)

    def change_optimizer(self, **changes: Any) -> None:
        """Sets fields of `default_optimizer_settings` from now on, and compiles."""
        dataclasses.replace(self.default_optimizer_settings(), **changes)  # Checks them.
        self._notes.optimizer_changes |= changes
        self.compile()

    def default_optimizer(self, learning_rate: float | None = None) -> keras.Optimizer:
        """Returns the optimizer for this model, perhaps at another `learning_rate`."""
        changes = self._notes.optimizer_changes
        settings = dataclasses.replace(self.default_optimizer_settings(), **changes)
        return settings.optimizer(learning_rate)

    def default_loss(self) -> keras.Loss:
        """Returns the loss that `compile` takes by default."""
        return SmoothedCrossentropy(from_logits=self.predictor.from_logits)

    @classmethod
    def known_settings(cls) -> dict[str, Any]:
        """Returns the type of each setting that `with_settings` takes."""
        return dict(OPTIMIZER_SETTINGS)

    def with_settings(self, **settings: Any) -> Self:
        """Returns a compiled copy with these trained weights and other settings.

        A setting may add weights, as `posce=True` and `lora_rank` do, but lose none.
        """
        check_settings(self.name, settings, self.known_settings())
        of_optimizer = settings.keys() & OPTIMIZER_SETTINGS
        changes = {name: settings.pop(name) for name in sorted(of_optimizer)}
        model = self._rebuilt(settings)
        model.change_optimizer(**changes)
        model.provenance = self.provenance.of_child(self)
        return model

    def _rebuilt(self, settings: dict[str, Any]) -> Self:
        """Returns a copy with the same weights. Only a subclass has `settings`."""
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
        """Sets up training. Whatever is left at "auto" suits the model's family."""
        count = len(self.labels)
        # A compiled or recorded step fills its batches with rows labelled -1.
        may_fill = (
            kwargs.get("jit_compile") is True
            or backends.compiles_each_shape()
            or backends.has_gpu()
        )
        l2 = self._notes.optimizer_changes.get("l2")
        if l2:
            for weight in self.trainable_weights:
                weight.regularizer = keras.regularizers.L2(l2)
        with distribution.variable_scope(self):
            if metrics == "auto":
                metrics = [Accuracy(count), MacroF1(count)]
            metrics = for_label_ids(
                metrics, count, has_unlabelled_rows=self.finds_aspects or may_fill
            )
            optimizer = self.default_optimizer() if optimizer == "auto" else optimizer
            loss = self.default_loss() if loss == "auto" else loss
            super().compile(optimizer, loss, loss_weights, metrics, *args, **kwargs)
        self._notes.one_hot_labels = needs_one_hot(loss, count)

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Tensor:
        if isinstance(inputs, Mapping) and inputs.keys() >= set(self.feature_names):
            return head_losses.call_with_losses(self, inputs, bool(training))
        return super().call(inputs, training=training, mask=mask)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """Returns the loss, in which rows labelled -1 count for nothing."""
        if y is not None and len(y.shape) == 1:
            weights = ops.cast(ops.greater_equal(y, 0), "float32")
            if sample_weight is not None:
                weights = weights * ops.reshape(ops.cast(sample_weight, "float32"), (-1,))
            sample_weight = weights
            y = ops.maximum(y, 0)
            if self._notes.one_hot_labels:
                y = ops.one_hot(ops.cast(y, "int32"), len(self.labels))
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def batches(
        self, rows: AspectDataset, weights: np.ndarray | None = None, **options: Any
    ) -> Batches:
        """Returns the labelled batches that `fit` and `evaluate` run on.

        Args:
            rows: A labelled data set.
            weights: Each row's weight in the loss.
            **options: As in `training.Batches`.
        """
        return batching.make_batches(self, rows, weights, **options)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> keras.callbacks.History:
        """Trains the model, as Keras's `fit` does.

        On raw rows, `validation_split` holds out whole sentences, and `class_weight`
        may also be keyed by label or be "balanced". `y` may hold labels, or a teacher's
        probabilities in the order of `labels`. With glibc, the process keeps its freed
        memory from here on, unless KERAS_CABSA_TUNE_ALLOCATOR is 0.
        """
        data = Data.unpack((x, y, sample_weight))
        is_raw = data.is_raw
        if is_raw:
            rows = fitting.read_rows(self, data, class_weight)
            if validation_split and validation_data is None:
                rows, validation_data = rows.split(validation_split)
            batches = batching.for_training(
                self,
                rows,
                batch_size=batch_size,
                shuffle=shuffle,
                whole_epochs=steps_per_epoch is None,
            )
            # The batches have applied these arguments.
            data = Data(batches)
            batch_size = None
            class_weight = None
            shuffle = False
            validation_split = 0.0
        validation_data = fitting.validation_batches(
            self, validation_data, validation_batch_size
        )
        callbacks = fitting.with_own_callbacks(callbacks, initial_epoch)
        if verbose and self.posce_layers():
            callbacks = with_progress_bar(callbacks)
        self.note_training()
        with distribution.already_sharded(is_raw), fitting.fast_steps(self, verbose):
            history = super().fit(
                data.x,
                data.y,
                batch_size=batch_size,
                epochs=epochs,
                verbose=verbose,
                callbacks=callbacks,
                validation_split=validation_split,
                validation_data=validation_data,
                shuffle=shuffle,
                class_weight=class_weight,
                sample_weight=data.sample_weight,
                initial_epoch=initial_epoch,
                steps_per_epoch=steps_per_epoch,
                validation_steps=validation_steps,
                validation_batch_size=validation_batch_size,
                validation_freq=validation_freq,
            )
        if epochs > initial_epoch:
            fitting.warn_of_useless_result(self)
        return history

    def note_training(self) -> None:
        """Records that the weights are about to change. `fit` calls it.

        The stored model that this one was loaded from becomes its parent, its validation
        scores are cleared, and a ready model's name gets the ending "-tuned".
        """
        self.provenance = self.provenance.of_child(self)
        if self.name in ready_names():
            self.name += _TUNED

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> float | list[float] | dict[str, float]:
        """Returns the loss and the metrics, by default accuracy and macro-F1.

        On raw rows, a model that finds aspects adds its `extraction_scores`.
        """
        data = Data.unpack((x, y, sample_weight))
        is_raw = data.is_raw
        if is_raw:
            rows = fitting.read_rows(self, data)
            data = Data(batching.for_scoring(self, rows, batch_size))
            batch_size = None
        backends.keep_compiled_programs()
        with distribution.already_sharded(is_raw):
            results = super().evaluate(
                data.x, data.y, batch_size, verbose, data.sample_weight, *args, **kwargs
            )
        scored_rows = data.x.scored_rows if isinstance(data.x, Batches) else None
        if not self.finds_aspects or not scored_rows:
            return results
        scores = self.extraction_scores(scored_rows)
        if isinstance(results, dict):
            return results | scores
        return [*keras.tree.flatten(results), *scores.values()]

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns the outputs. Raw rows get probabilities, in the order of `labels`."""
        data = Data.unpack((x,))
        if not data.is_raw:
            return super().predict(x, batch_size, verbose, steps, callbacks)
        if steps is not None:
            raise ValueError("`steps` does not apply to raw rows; slice them instead.")
        encoded = self.preprocessor.encode(data.x)
        answers = self.predictor.answers(encoded, batch_size, verbose, callbacks)
        return answers[:, : len(self.labels)]

    @overload
    def classify(  # type: ignore[overload-overlap]
        self,
        rows: str,
        aspects: str,
        *,
        batch_size: int | None = None,
        verbose: int | str = 0,
        as_frame: Literal[False] = False,
        mark_missing: bool = False,
    ) -> Answer: ...

    @overload
    def classify(
        self,
        rows: Table | Strings,
        aspects: Strings | None = None,
        *,
        batch_size: int | None = None,
        verbose: int | str = 0,
        as_frame: Literal[False] = False,
        mark_missing: bool = False,
    ) -> list[Answer]: ...

    @overload
    def classify(
        self,
        rows: Table | Strings,
        aspects: Strings | None = None,
        *,
        batch_size: int | None = None,
        verbose: int | str = 0,
        as_frame: Literal[True],
        mark_missing: bool = False,
    ) -> pd.DataFrame: ...

    def classify(
        self,
        rows: Table | Strings,
        aspects: Strings | None = None,
        *,
        batch_size: int | None = None,
        verbose: int | str = 0,
        as_frame: bool = False,
        mark_missing: bool = False,
    ) -> Answer | list[Answer] | pd.DataFrame:
        """Returns a `findings.Answer` a row, or that alone for one text and one aspect.

        Args:
            rows: A table of texts and aspects, or with `aspects`, one text or several.
            aspects: One aspect or several, to pair with those texts.
            as_frame: Whether to return a DataFrame, with the columns and the index of
                a DataFrame that was given. A true label is in `input_label`.
            mark_missing: Whether a row whose aspect is not mentioned gets a record with
                `found` false and no label, instead of raising.
            batch_size: The most rows in one forward pass.
            verbose: As in Keras's `predict`.
        """
        table = classification.as_table(rows, aspects)
        read = as_dataset(
            table, labelled=False, mark_missing=mark_missing, categories=self.categories
        )
        examples: Sequence[Example] = read.examples
        if mark_missing:
            examples = classification.without_unknown(self, examples)
        answers = classification.classified(self, examples, batch_size, verbose)
        if as_frame:
            return classification.answers_frame(table, read, answers, self.fields)
        is_single = isinstance(rows, str) and isinstance(aspects, str)
        return answers[0] if is_single else answers

    @overload
    def analyze(
        self,
        texts: Table | Strings,
        *,
        questions: str | Iterable[str | None] | None = None,
        as_frame: Literal[False] = False,
    ) -> list[list[Finding]]: ...

    @overload
    def analyze(
        self,
        texts: Table | Strings,
        *,
        questions: str | Iterable[str | None] | None = None,
        as_frame: Literal[True],
    ) -> pd.DataFrame: ...

    def analyze(
        self,
        texts: Table | Strings,
        *,
        questions: str | Iterable[str | None] | None = None,
        as_frame: bool = False,
    ) -> list[list[Finding]] | pd.DataFrame:
        """Returns for each text a list of `findings.Finding`, in the text's order.

        Args:
            texts: Strings, or anything that `datasets.read_texts` takes.
            questions: What the texts answer, such as "Cons": one string, or one a text.
                The ready models take it as evidence.
            as_frame: Whether to return a DataFrame with one row a finding, as `classify`
                does. A text without findings keeps one row.
        """
        strings = as_texts(texts)
        if self.reads_english_only:
            warn_of_other_languages(self.name, strings)
        if self.categories:  # Such a model has not learned from questions.
            found = category_detection.analyze(self, strings)
        elif questions is None:
            found = span_finding.analyze(self, strings)
        else:
            if isinstance(questions, str):
                questions = [questions] * len(strings)
            find = functools.partial(span_finding.analyze, self)
            found = analyze_answers(find, strings, list(questions))
        return frame(texts, strings, found, self.fields.finding) if as_frame else found

    def extraction_scores(self, rows: AspectDataset) -> dict[str, float]:
        """Returns the F1 of exact spans among what `analyze` finds.

        `extraction_f1` is of aspects, and `joint_f1` of aspects with their labels, where
        a conflict does not count. If the rows mark opinions, `opinion_f1` is of those,
        and `triplet_f1` of an opinion with its aspect and label. For categories, they
        are `detection_f1` and `joint_f1`.

        Args:
            rows: A data set. In a sheet of findings, what it leaves out does not count.
        """
        if self.categories:
            return category_detection.f1_scores(self, rows)
        truth = marks_by_text(rows)
        return f1.f1_scores(truth.values(), self.analyze(list(truth)))

    def calibrate(self, rows: Table) -> float:
        """Fits, stores and returns the temperature, which changes no label.

        Args:
            rows: Validation rows, a few hundred or more.
        """
        return calibration.calibrate(
            self, labelled_rows(rows, None, self.labels, self.categories)
        )

    def fingerprint(self) -> bytes:
        """Returns a hash of everything that can change this model's answers."""
        return fingerprint(self)

    def attention_weights(self, rows: Table) -> np.ndarray:
        """Returns the attention layer's weight on each word of each of `rows`."""
        return self.predictor.attention_weights(self.preprocessor(rows))

    def quantize(self, mode: Any = None, config: Any = None, filters: Any = None) -> None:
        """Turns the dense weights to "int8". Every way of answering then uses those.

        It makes a model a quarter of the size, and no faster. Adapters can train on.
        """
        quantization.quantize(self, super().quantize, config, filters)

    def save(
        self,
        filepath: AnyPath,
        overwrite: bool = True,
        zipped: bool | None = None,
        **kwargs: Any,
    ) -> None:
        """Writes a .keras file. A failure leaves an earlier file whole."""
        save = functools.partial(super().save, **kwargs)
        keras_files.save_whole(save, filepath, overwrite, zipped)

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
        model.provenance.note_source(preset)
        return model.with_settings(**settings) if settings else model

    def export(
        self, filepath: AnyPath, format: str = "tf_saved_model", **kwargs: Any
    ) -> None:
        """Writes a SavedModel that takes raw text. An ONNX file takes tensors.

        Args:
            filepath: The folder to write.
            format: "tf_saved_model", or for a transformer, "onnx".
            **kwargs: For ONNX, `opset_version`.
        """
        from keras_cabsa.src.serving.exporting import export
        from keras_cabsa.src.serving.onnx_export import export_other

        kwargs.pop("verbose", None)
        if format == "tf_saved_model":
            export(self, filepath, **kwargs)
        else:
            self.check_padding()
            export_other(self, filepath, format, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return self._graph_config() | {
            "format_version": migrations.FORMAT_VERSION,
            "name": self.name,
            "labels": list(self.labels),
            "optimizer_changes": dict(self._notes.optimizer_changes),
            "training_data": list(self.training_data),
            "provenance": self.provenance.to_dict(),
            "temperature": self.predictor.temperature,
            "quantized": quantization.quantized_paths(self),
        }

    def _graph_config(self) -> dict[str, Any]:
        parts = {
            "graph": keras.Model(self.input, self.predictor.network.outputs),
            "preprocessor": self.preprocessor,
            "span_finder": self.span_finder,
            "from_logits": self.predictor.from_logits,
        }
        return keras.saving.serialize_keras_object(parts)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = migrations.upgraded(cls, config)
        optimizer_changes = config.pop("optimizer_changes")
        training_data = config.pop("training_data")
        temperature = config.pop("temperature")
        quantized = config.pop("quantized")
        provenance = config.pop("provenance", {})
        with trial.loading():
            model = cls._from_graph_config(config)
        model.predictor.temperature = temperature
        model._notes.optimizer_changes = optimizer_changes
        model.training_data = training_data
        model.provenance = Provenance(**provenance)
        # Compiling is left to `load_model`, so that `compile=False` means what it says.
        model.optimizer = None
        model.compiled = False
        quantization.restore(model, quantized)
        return model

    @classmethod
    def _from_graph_config(cls, config: dict[str, Any]) -> Any:
        config = keras.saving.deserialize_keras_object(config)
        graph = config.pop("graph")
        return cls(graph.input, graph.output, **config)

    def get_compile_config(self) -> dict[str, Any]:
        config = copy.deepcopy(super().get_compile_config() or {})
        # In the optimizer's entry, since a clone passes the other keys to `compile`.
        if isinstance(config.get("optimizer"), dict):
            config["optimizer"]["is_built"] = self.optimizer.built
        return config

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras would always build the optimizer, which triples the model's memory.
        config, built = migrations.split_compile_config(config)
        config = keras.saving.deserialize_keras_object(config)
        self.compile(**config)
        if built:
            self.optimizer.build(self.trainable_variables)


@dataclasses.dataclass(eq=False)
class _Notes:
    """Plain values, kept out of Keras's tracking of lists and dicts."""

    training_data: tuple[str, ...] = ()
    one_hot_labels: bool = False
    optimizer_changes: dict[str, Any] = dataclasses.field(default_factory=dict)


def _check_graph(
    inputs: Mapping[str, Tensor],
    outputs: Tensor,
    preprocessor: Preprocessor,
    labels: Sequence[str],
) -> None:
    unknown = inputs.keys() - set(preprocessor.feature_names)
    if unknown:
        raise ValueError(
            f"`inputs` must be named from {preprocessor.feature_names}, got {unknown}."
        )
    distinct = {label_key(label) for label in labels if isinstance(label, str)}
    if len(labels) < 2 or len(distinct) != len(labels):
        raise ValueError(f"`labels` must be two or more different strings, got {labels}.")
    shape = getattr(outputs, "shape", None)
    if shape != (None, len(labels)):
        raise ValueError(f"`outputs` must have shape {(None, len(labels))}, got {shape}.")
