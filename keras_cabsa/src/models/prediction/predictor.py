"""Runs a network on features: for prediction, Shapley values and export."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.data.findings.fields import KINDS, kind_of
from keras_cabsa.src.data.preprocessing.features import SENTENCE_SLOTS, Encoded
from keras_cabsa.src.layers.aspect_attention import recorded_weights
from keras_cabsa.src.layers.heads.head import RequestHead
from keras_cabsa.src.models.prediction.budget import TokenBudget, token_batches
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
        run_eagerly: Stops merging adapters and tracing.
    """

    def __init__(
        self,
        model: keras.Model,
        network: Network | None = None,
        *,
        from_logits: bool | None = None,
        max_rows: int | None = None,
    ) -> None:
        self.model, self.max_rows = model, max_rows
        self.network = network or Network(model.inputs, model.outputs)
        self.encoders, self.classes = self.network.encoders, model.outputs[0].shape[-1]
        self.budget, self.run_eagerly = TokenBudget(), False
        self.temperature, self.mixed_precision = 1.0, backends.has_gpu()
        self._functions: dict[str, Callable[..., Any]] = {}
        self._compiled_for: Any = None
        self._variables: list[keras.Variable] = []
        self._merged_from: np.ndarray | None = None
        if from_logits is None:
            from_logits = Trial(model, self.network).ends_in_logits()
        self.from_logits = from_logits

    @property
    def _adapters(self) -> list[Any]:
        # Several encoders may share one base, and merging would copy it for each.
        merges = self.network.encoder and len(self.encoders) == 1 and not self.run_eagerly
        return self.encoders[0].adapters if merges else []

    def refresh(self) -> None:
        """Drops what was compiled or merged for other settings or weights."""
        check_positive("temperature", self.temperature)
        # Quantizing, among other things, replaces variables.
        variables = self.model.trainable_variables + self.model.non_trainable_variables
        state = (
            self.temperature,
            self.mixed_precision,
            self.run_eagerly,
            {*map(id, variables)},
        )
        if state != self._compiled_for:
            self._functions, self._compiled_for, self._variables = {}, state, variables
            self._merged_from = None
        if not self._adapters:
            return

        def fingerprints() -> Tensor:
            return ops.stack([adapter.fingerprint() for adapter in self._adapters])

        now = ops.convert_to_numpy(self.compile_once("fingerprints", fingerprints)())
        if self._merged_from is None or not np.array_equal(now, self._merged_from):
            for adapter in self._adapters:
                adapter.merge()
            self._merged_from = now

    def precision(self, *, training: bool = False) -> str:
        """Returns the type of the largest matrix products."""
        narrow = training or self.mixed_precision
        dtypes = [encoder.product_dtype(narrow) for encoder in self.encoders]
        return dtypes[0] if dtypes else self.model.compute_dtype

    def describe_device(self, *, training: bool = False) -> str:
        """Returns a sentence on the device and the precision."""
        return devices.describe(self.precision(training=training))

    def encoder_mode(self, features: Features, rough: bool = False) -> dict[str, Any]:
        """Returns the arguments with which an encoder predicts these features."""
        slots = features.get(SENTENCE_SLOTS)
        may_count = not (backends.compiles_each_shape() or backends.has_gpu())
        return {
            "shares": may_count or slots is not None,
            "sentence_slots": slots,
            "narrow": rough or self.mixed_precision,
            "merged": bool(self._adapters),
        }

    def forward(
        self, features: Features, rough: bool = False, tokens: Tensor = None
    ) -> Tensor:
        """Returns the answers, uncompiled. `tokens` are the encoder's, if known."""
        how = self.encoder_mode(features, rough)
        (scores, *others), _ = self.network(features, tokens=tokens, **how)
        scores = ops.cast(scores, "float32")
        if self.from_logits or self.temperature != 1:
            logits = scores if self.from_logits else ops.log(scores + 1e-20)
            scores = ops.softmax(logits / self.temperature)
        label, added = ops.argmax(scores, axis=1)[:, None], []
        labels = getattr(self.model, "labels", [""] * self.classes)
        kind = ops.take(ops.array([KINDS.index(kind_of(x)) for x in labels]), label)
        for head, outputs in zip(self.network.heads, others, strict=True):
            if isinstance(head, RequestHead):
                kind = ops.where(head.answer(outputs) > 0, KINDS.index("request"), kind)
            else:
                added.append(head.answer(outputs))
        columns = [scores, label, ops.max(scores, axis=1)[:, None], kind, *added]
        return ops.concatenate([ops.cast(x, "float32") for x in columns], axis=1)

    def compile_once(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `function` of the model's weights, compiled once under `name`."""
        if name not in self._functions:
            merged = [x for each in self._adapters for x in each.merged_kernels()]
            self._functions[name] = backends.compile_function(
                function, self._variables + merged, brief=self.run_eagerly
            )
        return self._functions[name]

    def compiled(self, rough: bool = False) -> Callable[[Features], Tensor]:
        """Returns a `forward` that never waits, for use while no weight changes."""
        self.refresh()

        def run(features: Features) -> Tensor:
            names = [*self.network.feature_names, *features.keys() & {SENTENCE_SLOTS}]
            forward = self.compile_once(
                f"forward {rough} {len(names)}", lambda x: self.forward(x, rough)
            )
            return forward({name: features[name] for name in names})

        return run

    def answers(
        self,
        encoded: Encoded,
        batch_size: int | None = None,
        verbose: Any = 0,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns every row's answers, in order."""
        # An encoder reads a sentence once for those of its rows that lie side by side.
        leaders = encoded.first_equal_rows() if self.encoders else encoded.lengths
        order, max_rows = np.argsort(leaders, kind="stable"), batch_size or self.max_rows
        lengths, run = encoded.lengths[order], self.compiled()
        counts_here = backends.has_gpu() and not backends.compiles_each_shape()

        def forward(items: np.ndarray, width: int) -> Tensor:
            features = encoded.pad(order[items], width, self.network.feature_names)
            if counts_here and self.encoders:
                runs = 1 + np.count_nonzero(np.diff(leaders[order[items]]))
                features[SENTENCE_SLOTS] = np.zeros((1, runs), "int32")
            return run(features)

        hooks = keras.callbacks.CallbackList(
            callbacks,
            add_progbar=verbose != 0,
            model=self.model,
            verbose=verbose,
            epochs=1,
            steps=len([*token_batches(lengths, self.budget.max_tokens, max_rows)]),
        )
        outputs, places, filled = [], np.zeros(len(encoded), int), 0
        hooks.on_predict_begin()
        for step, (items, batch) in enumerate(
            self.budget.run(lengths, forward, max_rows)
        ):
            hooks.on_predict_batch_begin(step)
            outputs.append(batch)
            places[order[items]] = filled + np.arange(len(items))
            filled += len(batch)
            # Only a user's callback makes the loop wait for the device.
            logs = {}
            if callbacks:
                logs["outputs"] = backends.to_host([batch])[: len(items), : self.classes]
            hooks.on_predict_batch_end(step, logs)
        hooks.on_predict_end()
        if not outputs:
            return np.zeros((0, self.classes), "float32")
        return backends.to_host(outputs)[places]

    def attention_weights(self, features: Features) -> np.ndarray:
        """Returns the last attention layer's weight on each word, padded with zeros."""
        with recorded_weights() as recorded:
            self.network(features)
        words = features["word_ids"]
        if not recorded or recorded[-1].shape[1] < words.shape[1]:
            raise ValueError(
                f"{self.model.name} has no `AspectAttention` or `ComplexAttention` over "
                "its tokens, as `atae-lstm` and `c-atae-lstm` do."
            )
        by_token = ops.convert_to_numpy(ops.cast(recorded[-1], "float32"))
        owns = words[..., None] == np.arange(words.max() + 1)
        return np.einsum("rt,rtw->rw", by_token[:, : words.shape[1]], owns)
