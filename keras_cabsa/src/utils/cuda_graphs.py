"""Keeps PyTorch's GPU from waiting for Python.

A training step makes over 100,000 Python calls for a few milliseconds of arithmetic. So
it is recorded once as a CUDA graph, and then replayed. A replay reads and writes the same
memory each time. Keras assigns to its variables in place, so a new learning rate, a PosCE
table or restored weights all reach it. A changed Python value does not.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

Logs = dict[str, torch.Tensor]
# Each recording holds its own gradients and activations.
MAX_RECORDINGS = 4
_MAX_CONSTANT_SIZE = 16
# They give Python a value, or a shape that depends on values, or take a tensor from it.
_HOST_OPERATIONS = frozenset(
    {
        "_local_scalar_dense",
        "_unique2",
        "equal",
        "is_nonzero",
        "lift_fresh",
        "masked_select",
        "nonzero",
        "unique_consecutive",
        "unique_dim",
    }
)


class ConstantsOnDevice(TorchFunctionMode):
    """Makes small constants on the device. Keras would copy each there, and wait."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is not torch.as_tensor or not _is_small_constant(args[0]):
            return function(*args, **kwargs)
        values = np.asarray(args[0])
        dtype = kwargs.get("dtype") or torch.as_tensor(args[0]).dtype
        numbers = [
            torch.full((), number, dtype=dtype, device=kwargs.get("device"))
            for number in values.ravel().tolist()
        ]
        joined = numbers[0] if len(numbers) == 1 else torch.stack(numbers)
        return joined.reshape(values.shape)


def _is_small_constant(value: Any) -> bool:
    if isinstance(value, tuple | list):
        is_small = 0 < len(value) <= _MAX_CONSTANT_SIZE
        return is_small and all(_is_small_constant(each) for each in value)
    if isinstance(value, np.ndarray):
        return 0 < value.size <= _MAX_CONSTANT_SIZE
    return isinstance(value, bool | int | float)


class HostWatcher(TorchDispatchMode):
    """Notes each operation that talks to the host, which a replay could not repeat."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self.operations: list[str] = []

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        name = function.overloadpacket.__name__
        moves_or_changes = name == "_to_copy" or name.endswith("_")
        if name in _HOST_OPERATIONS or (
            moves_or_changes and self._is_elsewhere(args, result)
        ):
            self.operations.append(name)
        return result

    def _is_elsewhere(self, *values: Any) -> bool:
        tensors = [x for x in keras.tree.flatten(values) if isinstance(x, torch.Tensor)]
        return any(tensor.device != self._device for tensor in tensors)


def without_waiting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns an inference function whose inputs and constants never stall a GPU."""

    def to_device(array: Any) -> torch.Tensor:
        if isinstance(array, np.ndarray) and torch.cuda.is_available():
            device = keras.ops.zeros(()).device
            return torch.from_numpy(array).pin_memory().to(device, non_blocking=True)
        return keras.ops.convert_to_tensor(array)

    def run(*arguments: Any) -> Any:
        tensors = keras.tree.map_structure(to_device, arguments)
        on_gpu = torch.cuda.is_available()
        with torch.no_grad(), ConstantsOnDevice() if on_gpu else contextlib.nullcontext():
            return function(*tensors)

    return run


class CudaRecorder:
    """Records work as CUDA graphs, which needs a stream other than the default one."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream = torch.cuda.Stream(device)

    @contextlib.contextmanager
    def warming_up(self) -> Iterator[None]:
        """Runs work on the recording's stream, so that libraries set themselves up."""
        usual = torch.cuda.current_stream()
        self._stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            usual.wait_stream(self._stream)

    def record(self, work: Callable[[], Logs]) -> tuple[Callable[[], None], Logs]:
        """Returns what replays `work`, and the tensors that each replay fills."""
        try:
            return self._capture(work)
        except Exception:
            # PyTorch's random generator stays unusable until a capture has ended well.
            self._capture(lambda: {"nothing": torch.zeros((), device=self.device)})
            raise

    def _capture(self, work: Callable[[], Logs]) -> tuple[Callable[[], None], Logs]:
        graph = torch.cuda.CUDAGraph()
        # Keras's callbacks may read earlier logs on another thread meanwhile.
        capture = torch.cuda.graph(
            graph, stream=self._stream, capture_error_mode="thread_local"
        )
        with self.warming_up(), capture:
            logs = work()
        return graph.replay, logs


def recorder_for(model: keras.Model) -> CudaRecorder | None:
    """Returns a recorder if all the model's weights are on one GPU, and else None."""
    devices = [weight.value.device for weight in model.weights]
    if len(set(devices)) == 1 and devices[0].type == "cuda":
        return CudaRecorder(devices[0])
    return None


class _Recording(NamedTuple):
    replay: Callable[[], None]
    inputs: list[torch.Tensor]
    logs: Logs


class RecordedStep:
    """A model's `train_function` that replays its step for each shape of batch.

    A shape's first batch trains as usual, and is watched. If it talked to the host, or
    if recording fails, this and all later batches train as usual, after one warning.

    Args:
        step: The ordinary `train_function`.
        recorder: Has the `device` and the methods of `CudaRecorder`.

    Attributes:
        replays: How many steps were replayed.
    """

    def __init__(self, step: Callable[[Any], Logs], recorder: Any) -> None:
        self.replays = 0
        self._step = step
        self._recorder = recorder
        self._watched_shapes: set[Any] = set()
        self._recordings: dict[Any, _Recording] = {}
        self._is_on = True

    def __call__(self, data: Any) -> Logs:
        if not self._is_on:
            return self._step(data)
        leaves = keras.tree.flatten(data)
        tensors = [leaf for leaf in leaves if leaf is not None]
        shapes = tuple((tensor.shape, tensor.dtype) for tensor in tensors)
        try:
            if shapes not in self._recordings and len(self._recordings) < MAX_RECORDINGS:
                if shapes not in self._watched_shapes:
                    self._watched_shapes.add(shapes)
                    return self._run_watched(data)
                self._recordings[shapes] = self._record(data)
        except Exception as error:  # An error of the step itself is raised again below.
            self._turn_off(f"recording it failed ({error!r:.200})")
        if shapes not in self._recordings:
            return self._step(data)
        return self._replay(self._recordings[shapes], tensors)

    def _run_watched(self, data: Any) -> Logs:
        watcher = HostWatcher(self._recorder.device)
        with self._recorder.warming_up(), ConstantsOnDevice(), watcher:
            logs = self._step(data)
        if watcher.operations:
            self._turn_off(
                f"it exchanges values with the host ({watcher.operations[0]}), as a "
                "seeded dropout, gradient accumulation or a loss scale does"
            )
        return {name: value.detach() for name, value in logs.items()}

    def _record(self, data: Any) -> _Recording:
        own_data = keras.tree.map_structure(torch.clone, data, none_is_leaf=False)

        def work() -> Logs:
            with ConstantsOnDevice():
                return {name: x.detach() for name, x in self._step(own_data).items()}

        replay, logs = self._recorder.record(work)
        inputs = [leaf for leaf in keras.tree.flatten(own_data) if leaf is not None]
        return _Recording(replay, inputs, logs)

    def _replay(self, recording: _Recording, tensors: list[torch.Tensor]) -> Logs:
        for own, tensor in zip(recording.inputs, tensors, strict=True):
            own.copy_(tensor)
        recording.replay()
        self.replays += 1
        # A callback may read these after the next replay has begun.
        return {name: value.clone() for name, value in recording.logs.items()}

    def _turn_off(self, reason: str) -> None:
        self._is_on = False
        self._recordings.clear()
        warn_of_ordinary_steps(reason)


def warn_of_ordinary_steps(reason: str) -> None:
    """Says why a model's step is not replayed."""
    warnings.warn(
        f"The training step cannot be replayed on the GPU, since {reason}. Training "
        "goes on as usual, which is several times slower. `compile(run_eagerly=True)` "
        "skips the attempt.",
        stacklevel=2,
    )
