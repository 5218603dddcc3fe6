"""Runs a network on features: for prediction, Shapley values and export."""

from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.backbones.adapters import BlockAdapter
from keras_cabsa.src.data.findings.fields import KINDS, kind_of
from keras_cabsa.src.data.preprocessing.features import SLOT_STARTS, SLOT_TOKENS, Encoded
from keras_cabsa.src.data.preprocessing.packing import BatchPlan
from keras_cabsa.src.layers.aspect_attention import recorded_weights
from keras_cabsa.src.layers.heads.head import RequestHead
from keras_cabsa.src.models.prediction.budget import Job, TokenBudget
from keras_cabsa.src.models.prediction.network import Features, Network
from keras_cabsa.src.models.prediction.trial import Trial
from keras_cabsa.src.utils import backends, devices
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.checks import check_positive


class Predictor:
    """Answers from a functional model whose inputs are named features.

    A row's answers are its probabilities, and then a number for each of
    `Fields.predicted`. Call `refresh` before anything that is not run by `answers`.

    Args:
        network: How to run the model. By default, as its graph says.
        from_logits: Whether the model ends in logits. By default, a trial tells.
        max_rows: The most rows in one forward pass, where tokens do not bound memory.

    Attributes:
        temperature: Divides the log probabilities, so that they mean what they say.
        mixed_precision: Whether an encoder predicts in its training precision.
        run_eagerly: Skips tracing and the merging of adapters, which a few batches would
            not repay.
    """

    def __init__(
        self,
        model: keras.Model,
        network: Network | None = None,
        *,
        from_logits: bool | None = None,
        max_rows: int | None = None,
    ) -> None:
        self.model = model
        self.network = network or Network(model.inputs, model.outputs)
        if from_logits is None:
            from_logits = Trial(model, self.network).ends_in_logits()
        self.from_logits = from_logits
        self.max_rows = max_rows
        self.encoders = self.network.encoders
        self.classes: int = model.outputs[0].shape[-1]
        self.budget = TokenBudget()
        self.temperature = 1.0
        self.mixed_precision = backends.has_gpu()
        self.run_eagerly = False
        self._functions: dict[str, Callable[..., Any]] = {}
        self._compiled_for: tuple[Any, ...] = ()
        self._variables: list[keras.Variable] = []
        self._merged_fingerprints: np.ndarray | None = None

    def precision(self, *, training: bool = False) -> str:
        """Returns the type of the largest matrix products."""
        if not self.encoders:
            return self.model.compute_dtype
        return self.encoders[0].product_dtype(training or self.mixed_precision)

    def describe_device(self, *, training: bool = False) -> str:
        """Returns a sentence on the device and the precision."""
        return devices.describe(self.precision(training=training))

    def refresh(self) -> None:
        """Drops what was compiled or merged for other settings or weights."""
        check_positive("temperature", self.temperature)
        # Quantizing, among other things, replaces variables.
        variables = self.model.trainable_variables + self.model.non_trainable_variables
        identities = {id(variable) for variable in variables}
        state = self.temperature, self.mixed_precision, self.run_eagerly, identities
        if state != self._compiled_for:
            self._functions = {}
            self._compiled_for = state
            self._variables = variables
            self._merged_fingerprints = None
        if self._adapters_to_merge():
            self._merge_changed_adapters()

    def _adapters_to_merge(self) -> list[BlockAdapter]:
        # Several encoders may share one base, and merging would copy it for each.
        if self.network.encoder is None or len(self.encoders) > 1 or self.run_eagerly:
            return []
        return self.network.encoder.adapters

    def _merge_changed_adapters(self) -> None:
        adapters = self._adapters_to_merge()

        def stacked_fingerprints() -> Tensor:
            return ops.stack([adapter.fingerprint() for adapter in adapters])

        compute = self.compile_once("fingerprints", stacked_fingerprints)
        fingerprints = ops.convert_to_numpy(compute())
        merged = self._merged_fingerprints
        if merged is None or not np.array_equal(fingerprints, merged):
            for adapter in adapters:
                adapter.merge()
            self._merged_fingerprints = fingerprints

    def compile_once(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `function` of the model's weights, compiled once under `name`."""
        if name not in self._functions:
            adapters = self._adapters_to_merge()
            merged = [kernel for each in adapters for kernel in each.merged_kernels()]
            self._functions[name] = backends.compile_function(
                function, self._variables + merged, run_eagerly=self.run_eagerly
            )
        return self._functions[name]

    def encoder_mode(self, use_training_dtype: bool = False) -> dict[str, bool]:
        """Returns the arguments with which an encoder predicts."""
        return {
            "use_training_dtype": use_training_dtype or self.mixed_precision,
            "merged": bool(self._adapters_to_merge()),
        }

    def forward(self, features: Features, tokens: Tensor = None, **mode: bool) -> Tensor:
        """Returns the answers, uncompiled.

        Args:
            tokens: The encoder's output, if it is known.
            **mode: Arguments of the encoder's `call`, in place of `encoder_mode`'s.
        """
        outputs = self.network(features, tokens=tokens, **self.encoder_mode() | mode)
        probabilities = self._probabilities(outputs.scores)
        label = ops.argmax(probabilities, axis=1)[:, None]
        confidence = ops.max(probabilities, axis=1)[:, None]
        labels = getattr(self.model, "labels", [""] * self.classes)
        kind = ops.take(ops.array([KINDS.index(kind_of(name)) for name in labels]), label)
        of_heads = []
        for head, head_outputs in zip(self.network.heads, outputs.of_heads, strict=True):
            answer = head.answer(head_outputs)
            if isinstance(head, RequestHead):
                kind = ops.where(answer > 0, KINDS.index("request"), kind)
            else:
                of_heads.append(answer)
        columns = [probabilities, label, confidence, kind, *of_heads]
        return ops.concatenate([ops.cast(x, "float32") for x in columns], axis=1)

    def _probabilities(self, scores: Tensor) -> Tensor:
        scores = ops.cast(scores, "float32")
        if self.from_logits:
            return ops.softmax(scores / self.temperature)
        if self.temperature != 1:
            return ops.softmax(ops.log(scores + 1e-20) / self.temperature)
        return scores

    def compiled(self, use_training_dtype: bool = False) -> Callable[[Features], Tensor]:
        """Returns a `forward` that never waits, for use while no weight changes."""
        self.refresh()
        # Prediction and Shapley values share one program if they share a precision.
        dtype = self.precision(training=use_training_dtype)
        mode = self.encoder_mode(use_training_dtype)

        def forward(features: Features) -> Tensor:
            return self.forward(features, None, **mode)

        def run(features: Features) -> Tensor:
            names = self.network.feature_names
            if SLOT_TOKENS in features:
                names += (SLOT_TOKENS, SLOT_STARTS)
            compiled = self.compile_once(f"forward in {dtype} of {names}", forward)
            return compiled({name: features[name] for name in names})

        return run

    def job(self, encoded: Encoded, max_rows: int | None = None) -> Job:
        """Returns what `budget` needs to know in order to plan batches of `encoded`."""
        packed = self.network.can_pack
        keys = None
        if packed and not self.network.encoder_sees_aspect:
            keys = encoded.first_equal_rows()
        return Job(encoded.lengths, packed, keys, max_rows or self.max_rows)

    def answers(
        self,
        encoded: Encoded,
        batch_size: int | None = None,
        verbose: int | str = 0,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns every row's answers, in order."""
        if not len(encoded):
            return np.zeros((0, self.classes), "float32")
        job = self.job(encoded, batch_size)
        run = self.compiled()
        steps = None
        if verbose or callbacks:  # Counting the batches means planning them twice.
            steps = sum(1 for _ in self.budget.plans(job))
        hooks = keras.callbacks.CallbackList(
            callbacks,
            add_progbar=verbose != 0,
            model=self.model,
            verbose=verbose,
            epochs=1,
            steps=steps,
        )
        if verbose and backends.compiles_each_shape() and not self._has_compiled():
            print("Compiling the forward pass.", flush=True)

        def forward(plan: BatchPlan) -> Tensor:
            return run(plan.features(encoded, self.network.feature_names))

        batches = []
        hooks.on_predict_begin()
        for step, (plan, answers) in enumerate(self.budget.run(job, forward)):
            hooks.on_predict_batch_begin(step)
            batches.append((plan, answers))
            logs = {}
            if callbacks:  # Only a user's callback makes the loop wait for the device.
                outputs = ops.convert_to_numpy(answers)
                logs["outputs"] = outputs[: len(plan.rows), : self.classes]
            hooks.on_predict_batch_end(step, logs)
        hooks.on_predict_end()
        return in_row_order(batches)

    def _has_compiled(self) -> bool:
        return any(name.startswith("forward") for name in self._functions)

    def attention_weights(self, features: Features) -> np.ndarray:
        """Returns the last attention layer's weight on each word, padded with zeros."""
        with recorded_weights() as recorded:
            self.network(features)
        word_ids = features["word_ids"]
        steps = word_ids.shape[1]
        if not recorded or recorded[-1].shape[1] < steps:
            raise ValueError(
                f"{self.model.name} has no `AspectAttention` or `ComplexAttention` over "
                "its tokens, as `atae-lstm` and `c-atae-lstm` do."
            )
        by_token = ops.convert_to_numpy(ops.cast(recorded[-1], "float32"))[:, :steps]
        is_in_word = word_ids[..., None] == np.arange(word_ids.max() + 1)
        return np.einsum("rt,rtw->rw", by_token, is_in_word)


def in_row_order(batches: Iterable[tuple[BatchPlan, Tensor]]) -> np.ndarray:
    """Returns the outputs of all batches by row, after one wait for the device."""
    plans, outputs = zip(*batches, strict=True)
    places = np.zeros(sum(len(plan.rows) for plan in plans), int)
    start = 0
    for plan in plans:
        places[plan.rows] = start + np.arange(len(plan.rows))
        start += plan.shape[0]
    return backends.to_host(outputs)[places]
