"""Runs a network on features: for prediction, Shapley values and export."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa._core import backends, devices
from keras_cabsa._core.backends import Tensor
from keras_cabsa._core.checks import check_positive
from keras_cabsa._core.graphs import sublayers
from keras_cabsa.layers.aspect_attention import recorded_weights
from keras_cabsa.layers.backbone_encoder import (
    BackboneEncoder,
    Prediction,
    predicting,
    sentences_within,
)
from keras_cabsa.preprocessing.batches import token_batches
from keras_cabsa.preprocessing.encoded import Encoded
from keras_cabsa.preprocessing.features import SENTENCE_SLOTS, TOKEN_FEATURES
from keras_cabsa.tasks.batching import TokenBudget


class Predictor:
    """Gives probabilities from a functional model whose inputs are named features.

    Args:
        from_logits: Whether the model ends in logits. By default, a trial tells.
        max_rows: The most rows in one forward pass, where tokens do not bound memory.
    """

    def __init__(
        self,
        model: keras.Model,
        *,
        from_logits: bool | None = None,
        max_rows: int | None = None,
    ) -> None:
        self.model, self.max_rows = model, max_rows
        self.feature_names = tuple(tensor.name for tensor in model.inputs)
        self.encoders = sublayers(model, BackboneEncoder)
        # Several encoders may share one base, and merging would copy it for each.
        self._adapters = self.encoders[0].adapters if len(self.encoders) == 1 else []
        self.budget, self._is_brief = TokenBudget(), False
        self._functions: dict[str, Callable[..., Any]] = {}
        self.temperature, self.mixed_precision = 1.0, backends.has_gpu()
        self._merged_from: np.ndarray | None = None
        self.from_logits = self._ends_in_logits() if from_logits is None else from_logits

    def _call(self, features: Mapping[str, Tensor]) -> Tensor:
        def fitted(tensor: keras.KerasTensor) -> Tensor:
            x = ops.cast(features[tensor.name], tensor.dtype)
            if tensor.name not in TOKEN_FEATURES or (width := tensor.shape[1]) is None:
                return x
            padding = TOKEN_FEATURES[tensor.name]
            return ops.pad(x, ((0, 0), (0, width)), constant_values=padding)[:, :width]

        inputs = keras.tree.map_structure(fitted, self.model.input)
        return ops.cast(self.model(inputs, training=False), "float32")

    def _ends_in_logits(self) -> bool:
        if (
            getattr(self.model.layers[-1], "activation", None)
            is keras.activations.sigmoid
        ):
            return False
        ones = {
            tensor.name: np.ones(
                [2, *(size or 128 for size in tensor.shape[1:])], "int32"
            )
            for tensor in self.model.inputs
        }
        if "waveform" in ones:
            ones["waveform"] = np.ones((2, 16_000), "float32")
        outputs = ops.convert_to_numpy(self._call(ones))
        return bool((outputs < 0).any() or (abs(outputs.sum(axis=-1) - 1) > 0.02).any())

    @property
    def temperature(self) -> float:
        """Divides the log probabilities, so that they mean what they say."""
        return self._temperature

    @temperature.setter
    def temperature(self, value: float) -> None:
        check_positive("temperature", value)
        self._temperature = value
        self._functions.clear()

    @property
    def mixed_precision(self) -> bool:
        return self._mixed_precision

    @mixed_precision.setter
    def mixed_precision(self, value: bool) -> None:
        self._mixed_precision = value
        self._functions.clear()

    def expect_few_rows(self) -> None:
        """Stops merging adapters and tracing, which a few batches would not repay."""
        self._adapters, self._is_brief = [], True
        self._functions.clear()

    def describe_device(self, *, training: bool = False) -> str:
        """Returns a sentence on the device and the precision."""
        narrow = training or self.mixed_precision
        dtypes = [encoder.product_dtype(narrow) for encoder in self.encoders]
        return devices.describe(dtypes[0] if dtypes else self.model.compute_dtype)

    def predicting(
        self, rough: bool = False, tokens: Tensor = None
    ) -> AbstractContextManager[None]:
        """Sets how the encoders run. `tokens` are the first one's output, if known."""
        known = {} if tokens is None else {id(self.encoders[0]): tokens}
        narrow = rough or self.mixed_precision
        return predicting(Prediction(narrow, bool(self._adapters), known))

    def forward(
        self, features: Mapping[str, Tensor], rough: bool = False, tokens: Tensor = None
    ) -> Tensor:
        """Returns probabilities, without compiling. Call `merge_adapters` before."""
        slots = features.get(SENTENCE_SLOTS)
        with self.predicting(rough, tokens), sentences_within(slots):
            outputs = self._call(features)
        if not self.from_logits and self.temperature == 1:
            return outputs
        logits = outputs if self.from_logits else ops.log(outputs + 1e-20)
        return ops.softmax(logits / self.temperature)

    def merge_adapters(self) -> None:
        """Merges the adapters into copies of their kernels, if any weight has changed."""
        if not self._adapters:
            return

        def fingerprints() -> Tensor:
            return ops.stack([adapter.fingerprint() for adapter in self._adapters])

        now = ops.convert_to_numpy(self.compile_once("fingerprints", fingerprints)())
        if self._merged_from is None or not np.array_equal(now, self._merged_from):
            for adapter in self._adapters:
                adapter.merge()
            self._merged_from = now

    def compile_once(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `function` of the model's weights, compiled once under `name`."""
        if name not in self._functions:
            variables = (
                self.model.trainable_variables + self.model.non_trainable_variables
            )
            variables += [x for each in self._adapters for x in each.merged_kernels()]
            self._functions[name] = backends.compile_function(
                function, variables, brief=self._is_brief
            )
        return self._functions[name]

    def run_features(
        self, features: Mapping[str, Tensor], *, rough: bool = False
    ) -> Tensor:
        """Returns one padded batch's probabilities, as a tensor on the device."""
        return self.compiled(rough)(features)

    def compiled(self, rough: bool = False) -> Callable[[Mapping[str, Tensor]], Tensor]:
        """Returns a `run_features` that never waits, for while no weight changes."""
        self.merge_adapters()

        def run(features: Mapping[str, Tensor]) -> Tensor:
            names = [*self.feature_names, *features.keys() & {SENTENCE_SLOTS}]
            forward = self.compile_once(
                f"forward {rough} {len(names)}", lambda x: self.forward(x, rough)
            )
            return forward({name: features[name] for name in names})

        return run

    def probabilities(
        self,
        encoded: Encoded,
        batch_size: int | None = None,
        verbose: Any = 0,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns every row's probabilities, in order."""
        # An encoder reads a sentence once for those of its rows that lie side by side.
        leaders = encoded.first_equal_rows() if self.encoders else encoded.lengths
        order, max_rows = np.argsort(leaders, kind="stable"), batch_size or self.max_rows
        lengths, run = encoded.lengths[order], self.compiled()
        counts_here = backends.has_gpu() and not backends.compiles_each_shape()

        def forward(items: np.ndarray, width: int) -> Tensor:
            features = encoded.pad(order[items], width, self.feature_names)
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
            logs = (
                {"outputs": backends.to_host([batch])[: len(items)]} if callbacks else {}
            )
            hooks.on_predict_batch_end(step, logs)
        hooks.on_predict_end()
        if not outputs:
            return np.zeros((0, self.model.outputs[0].shape[-1]), "float32")
        return backends.to_host(outputs)[places]

    def attention_weights(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """Returns the last attention layer's weight on each word, padded with zeros."""
        with recorded_weights() as recorded:
            self._call(features)
        words = features["word_ids"]
        if not recorded or recorded[-1].shape[1] < words.shape[1]:
            raise ValueError(
                f"{self.model.name} has no `AspectAttention` or `ComplexAttention` over "
                "its tokens, as `atae-lstm` and `c-atae-lstm` do."
            )
        by_token = ops.convert_to_numpy(ops.cast(recorded[-1], "float32"))
        owns = words[..., None] == np.arange(words.max() + 1)
        return np.einsum("rt,rtw->rw", by_token[:, : words.shape[1]], owns)
