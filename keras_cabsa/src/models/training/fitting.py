"""What `AspectClassifier.fit` does round Keras's own `fit`."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import keras
from keras import ops

from keras_cabsa.src.models.training import batching
from keras_cabsa.src.models.training.arguments import ClassWeight, Data, WeightedRows
from keras_cabsa.src.models.training.batches import Batches
from keras_cabsa.src.models.training.metrics import gives_one_label
from keras_cabsa.src.models.training.optimizer import ScheduledAdam
from keras_cabsa.src.utils import allocator, backends, distribution

if TYPE_CHECKING:
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier


class PlanSchedule(keras.callbacks.Callback):
    """Tells a `ScheduledAdam` how long `fit` will run. `AspectClassifier` adds it.

    With glibc, it also has the process keep its freed memory.

    Args:
        initial_epoch: The one that `fit` was given.
    """

    def __init__(self, initial_epoch: int = 0) -> None:
        super().__init__()
        self.initial_epoch = initial_epoch

    def on_train_begin(self, logs: Any = None) -> None:
        model = self.model
        optimizer = _scheduled_adam(model)
        if optimizer is None:
            return
        steps = self.params["steps"] or 0
        with distribution.variable_scope(model):
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
            optimizer.plan(steps * self.params["epochs"], steps * self.initial_epoch)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch < 2:  # TensorFlow undoes the setting during its first step.
            allocator.keep_freed_memory()


class LogScheduledRate(keras.callbacks.Callback):
    """Logs the rate at each epoch's first step, where TensorBoard logs only its peak."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        optimizer = _scheduled_adam(self.model)
        self._logs = {}
        if optimizer is not None:
            rate = ops.convert_to_numpy(optimizer.learning_rate * optimizer.schedule())
            self._logs["scheduled_learning_rate"] = float(rate)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs.update(self._logs)


def _scheduled_adam(model: keras.Model) -> ScheduledAdam | None:
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    return optimizer if isinstance(optimizer, ScheduledAdam) else None


def with_own_callbacks(callbacks: Any, initial_epoch: int) -> Any:
    """Returns the user's callbacks after ours. A `CallbackList` is left as it is."""
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return callbacks
    given = keras.tree.flatten(callbacks or [])
    own = [PlanSchedule(initial_epoch)]
    if any(isinstance(callback, keras.callbacks.TensorBoard) for callback in given):
        own.append(LogScheduledRate())
    return own + given


def read_rows(
    model: AspectClassifier, data: Data, class_weight: ClassWeight = None
) -> WeightedRows:
    """Reads raw rows with the model's labels and categories."""
    return WeightedRows.read(data, model.labels, model.categories, class_weight)


def validation_batches(
    model: AspectClassifier, validation_data: Any, batch_size: int | None
) -> Batches | Any:
    """Returns raw validation rows as batches, and any other data as it is."""
    if isinstance(validation_data, WeightedRows):
        return batching.for_scoring(model, validation_data, batch_size)
    data = Data.unpack(validation_data)
    if not data.is_raw:
        return validation_data
    return batching.for_scoring(model, read_rows(model, data), batch_size)


@contextlib.contextmanager
def fast_steps(model: AspectClassifier, verbose: int | str) -> Iterator[None]:
    """Readies the backend for a `fit`: JAX keeps its programs, and PyTorch replays."""
    backends.keep_compiled_programs()
    if model.jit_compile and model.train_function is None and verbose:
        print("Compiling the training step, which can take half a minute.", flush=True)
    recorded = _recorded_step(model)
    if recorded is None:
        yield
        return
    ordinary = model.train_function
    model.train_function = recorded
    try:
        yield
    finally:
        model.zero_grad()  # The gradients would keep the recording's memory in use.
        if model.train_function is recorded:
            model.train_function = ordinary


def _recorded_step(model: AspectClassifier) -> Callable[[Any], Any] | None:
    """Returns a `train_function` that replays its step, where that can be done."""
    if keras.backend.backend() != "torch" or model.jit_compile or model.run_eagerly:
        return None
    from keras_cabsa.src.utils import cuda_graphs

    recorder = cuda_graphs.recorder_for(model)
    if recorder is None:
        return None
    if getattr(model.train_step, "__func__", None) is not keras.Model.train_step:
        cuda_graphs.warn_of_ordinary_steps("the model has its own `train_step`")
        return None
    model.make_train_function()
    return cuda_graphs.RecordedStep(model.train_function, recorder)


def warn_of_useless_result(model: AspectClassifier) -> None:
    """Warns if training has ended with one label for all rows, or without PosCE."""
    if gives_one_label(model.metrics):
        warnings.warn(
            f"In its last epoch, {model.name} gave every row the same label. It has "
            "either not learned yet or collapsed. Train for longer, or lower the "
            "learning rate.",
            stacklevel=3,
        )
    if any(layer.is_empty() for layer in model.posce_layers()):
        warnings.warn(
            "The PosCE table is empty, so PosCE has no effect. Pass `callbacks.PosCE` "
            "to `fit`, and keep an epoch after its update (`start_from_epoch` in "
            "EarlyStopping).",
            stacklevel=3,
        )
