"""What Keras has no portable name for: compiling a function, and asking for the GPU."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.utils.folders import cache_folder

Tensor = Any
Shape = tuple[int | None, ...]
_MAX_COMPILED_BYTES = 2**30


def compile_function(
    function: Callable[..., Any],
    variables: Sequence[keras.Variable] = (),
    *,
    run_eagerly: bool = False,
) -> Callable[..., Any]:
    """Compiles a `keras.ops` function that reads `variables`, for inference.

    TensorFlow traces it once for all shapes, JAX compiles it once a shape, and PyTorch
    runs it as it is. It runs on this process's own device under any distribution.

    Args:
        run_eagerly: Whether TensorFlow too runs it as it is.
    """
    if keras.backend.backend() == "jax":
        return _compile_for_jax(function, list(variables))
    if keras.backend.backend() == "torch":
        from keras_cabsa.src.utils.cuda_graphs import without_waiting

        return without_waiting(function)
    if run_eagerly:
        return lambda *arguments: function(*to_device(arguments))
    return _compile_for_tensorflow(function)


def _compile_for_tensorflow(function: Callable[..., Any]) -> Callable[..., Any]:
    import tensorflow as tf

    traced = None

    def any_size(array: Tensor) -> Any:
        return tf.TensorSpec([None] * len(array.shape), array.dtype)

    def run(*arguments: Any) -> Any:
        nonlocal traced
        if traced is None:
            signature = keras.tree.map_structure(any_size, arguments)
            graph = tf.function(function, autograph=False)
            traced = graph.get_concrete_function(*signature)
        return traced(*to_device(arguments))

    return run


def _compile_for_jax(
    function: Callable[..., Any], variables: list[keras.Variable]
) -> Callable[..., Any]:
    import jax

    keep_compiled_programs()

    @jax.jit
    def stateless(values: list[Tensor], *arguments: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(*arguments)

    def own_copy(value: Tensor) -> Tensor:
        is_replicated = value.is_fully_replicated and len(value.sharding.device_set) > 1
        return value.addressable_data(0) if is_replicated else value

    def run(*arguments: Any) -> Any:
        values = [variable.value for variable in variables]
        if jax.device_count() > 1:
            values = [own_copy(value) for value in values]
        return stateless(values, *arguments)

    return run


def trace_once(*static_names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Has JAX trace a function of tensors once for all its calls with equal shapes.

    Tracing twelve equal blocks, or hundreds of equal updates, would take seconds.

    Args:
        *static_names: The function's arguments that are not tensors.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        if keras.backend.backend() != "jax":
            return function
        import jax

        return jax.jit(function, static_argnames=static_names)

    return decorate


def compiles_each_shape() -> bool:
    """Tells whether `compile_function` compiles anew for each shape."""
    return keras.backend.backend() == "jax"


def keep_compiled_programs() -> None:
    """Has JAX keep what it compiles for a GPU in our cache, unless it has a cache.

    A program for a CPU may use instructions that another machine with the same home
    folder lacks, and JAX does not tell those apart.
    """
    if keras.backend.backend() != "jax" or not has_gpu():
        return
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    if jax.config.jax_compilation_cache_dir is None:
        compilation_cache.set_cache_dir(str(cache_folder() / "jax"))
        jax.config.update("jax_compilation_cache_max_size", _MAX_COMPILED_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        compilation_cache.reset_cache()  # JAX has already noted that it had none.


def to_device(arrays: Any) -> Any:
    """Returns nested arrays as the backend's tensors."""
    return keras.tree.map_structure(keras.ops.convert_to_tensor, arrays)


def to_host(tensors: Sequence[Tensor]) -> np.ndarray:
    """Returns the tensors end to end, after one wait for the device."""
    if keras.backend.backend() != "jax":
        return keras.ops.convert_to_numpy(keras.ops.concatenate(list(tensors)))
    import jax

    return np.concatenate(jax.device_get(tensors))  # Joining there would compile.


@functools.cache
def has_gpu() -> bool:
    """Tells whether the backend computes on a GPU."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return bool(tf.config.get_visible_devices("GPU"))
    if keras.backend.backend() == "jax":
        import jax

        return jax.default_backend() == "gpu"
    import torch

    return torch.cuda.is_available()


@functools.cache
def gpu_details() -> tuple[str, int]:
    """Returns the first GPU's name, and the major number of its compute capability."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        gpu = tf.config.get_visible_devices("GPU")[0]
        details = tf.config.experimental.get_device_details(gpu)
        major, _ = details.get("compute_capability", (0, 0))
        return details.get("device_name", "?"), major
    if keras.backend.backend() == "jax":
        import jax

        gpu = jax.local_devices()[0]
        major = str(getattr(gpu, "compute_capability", "")).partition(".")[0]
        return gpu.device_kind, int(major) if major.isdigit() else 0
    import torch

    major, _ = torch.cuda.get_device_capability()
    return torch.cuda.get_device_name(), major


def blank_matrices() -> contextlib.AbstractContextManager[Any]:
    """Starts the matrices that this thread makes inside at zero, for weights to load.

    On TensorFlow, drawing a backbone's random start takes half of a load's time.
    """
    if keras.backend.backend() != "tensorflow":
        return contextlib.nullcontext()
    import tensorflow as tf

    def create(usual: Callable[..., Any], **settings: Any) -> Any:
        initializer = settings["initial_value"]
        if settings["name"] in ("kernel", "embeddings") and callable(initializer):
            with tf.Graph().as_default():  # This gives its shape, and draws nothing.
                shape = initializer().shape
            settings["initial_value"] = lambda: tf.zeros(shape, settings["dtype"])
        return usual(**settings)

    return tf.variable_creator_scope(create)
