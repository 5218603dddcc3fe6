"""The few things that Keras has no portable name for: compiling, devices, processes."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

Tensor = Any
Shape = tuple[int | None, ...]


def compile_function(
    function: Callable[..., Any],
    variables: Sequence[keras.Variable] = (),
    *,
    brief: bool = False,
) -> Callable[..., Any]:
    """Compiles a `keras.ops` function that reads `variables`, for inference.

    TensorFlow traces it once for all shapes, JAX once a shape, and PyTorch runs it
    as it is. It runs on this process's own device under any distribution. If its use
    is `brief`, TensorFlow too runs it as it is.
    """

    def eager(*arguments: Any) -> Any:
        return function(*to_device(arguments))

    if keras.backend.backend() == "tensorflow":
        return eager if brief else _compile_for_tensorflow(function)
    if keras.backend.backend() == "jax":
        return _compile_for_jax(function, list(variables))
    import torch

    return torch.no_grad()(eager)


def to_device(arrays: Any) -> Any:
    return keras.tree.map_structure(keras.ops.convert_to_tensor, arrays)


def to_host(tensors: Sequence[Tensor]) -> np.ndarray:
    """Returns the tensors end to end, after one wait for the device."""
    if keras.backend.backend() != "jax":
        return keras.ops.convert_to_numpy(keras.ops.concatenate(list(tensors)))
    import jax

    return np.concatenate(jax.device_get(tensors))  # Joining there would compile.


def _compile_for_tensorflow(function: Callable[..., Any]) -> Callable[..., Any]:
    import tensorflow as tf

    traced: list[Any] = []

    def run(*arguments: Any) -> Any:
        if not traced:
            signature = keras.tree.map_structure(
                lambda x: tf.TensorSpec([None] * len(x.shape), x.dtype), arguments
            )
            compiled = tf.function(function, autograph=False)
            traced.append(compiled.get_concrete_function(*signature))
        return traced[0](*to_device(arguments))

    return run


def _compile_for_jax(
    function: Callable[..., Any], variables: list[keras.Variable]
) -> Callable[..., Any]:
    import jax

    @jax.jit
    def stateless(values: list[Tensor], *arguments: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(*arguments)

    def local(value: Tensor) -> Tensor:
        is_copied = value.is_fully_replicated and len(value.sharding.device_set) > 1
        return value.addressable_data(0) if is_copied else value

    return lambda *arguments: stateless([local(v.value) for v in variables], *arguments)


def compiles_each_shape() -> bool:
    return keras.backend.backend() == "jax"


@functools.cache
def has_gpu() -> bool:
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
        return details.get("device_name", "?"), details.get("compute_capability", [0])[0]
    if keras.backend.backend() == "jax":
        import jax

        gpu = jax.local_devices()[0]
        major = str(getattr(gpu, "compute_capability", "")).partition(".")[0]
        return gpu.device_kind, int(major) if major.isdigit() else 0
    import torch

    return torch.cuda.get_device_name(), torch.cuda.get_device_capability()[0]


def variable_scope(model: keras.Model) -> contextlib.AbstractContextManager[Any]:
    """Enters the `tf.distribute` strategy that `model` was made under, if any."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        strategy = model.distribute_strategy
        if strategy is not tf.distribute.get_strategy():
            return strategy.scope()
    return contextlib.nullcontext()


def blank_matrices() -> contextlib.AbstractContextManager[Any]:
    """Starts the matrices that this thread makes inside at zero, for weights to load.

    On TensorFlow, drawing a backbone's random start takes half of a load's time.
    """
    if keras.backend.backend() != "tensorflow":
        return contextlib.nullcontext()
    import tensorflow as tf

    def create(usual: Callable[..., Any], **settings: Any) -> Any:
        start = settings["initial_value"]
        if settings["name"] in ("kernel", "embeddings") and callable(start):
            with tf.Graph().as_default():  # This gives its shape, and draws nothing.
                shape = start().shape
            settings["initial_value"] = lambda: tf.zeros(shape, settings["dtype"])
        return usual(**settings)

    return tf.variable_creator_scope(create)


def this_process() -> tuple[int, int]:
    """Returns this process's index, and how many processes train together."""
    if keras.distribution.distribution() is None or keras.backend.backend() != "jax":
        return 0, 1
    import jax

    return jax.process_index(), jax.process_count()


def batch_divisor(model: keras.Model) -> int:
    """Returns the number of devices that the model's batches are split over."""
    if keras.backend.backend() == "tensorflow":
        return model.distribute_strategy.num_replicas_in_sync
    distribution = keras.distribution.distribution()
    if distribution is None:
        return 1
    mesh = distribution.device_mesh
    return int(mesh.shape[mesh.axis_names.index(distribution.batch_dim_name)])


def replica_share(loss: Tensor) -> Tensor:
    """Scales a loss of our own as Keras does: `tf.distribute` sums over replicas."""
    if keras.backend.backend() != "tensorflow":
        return loss
    import tensorflow as tf

    return loss / tf.distribute.get_strategy().num_replicas_in_sync


def sum_over_processes(array: np.ndarray) -> np.ndarray:
    if this_process()[1] == 1:
        return array
    from jax.experimental import multihost_utils

    return np.asarray(multihost_utils.process_allgather(array)).sum(axis=0)


def shared_seed(seed: int | None) -> int:
    """Returns `seed`, or else one from `keras.utils.set_random_seed`'s stream.

    All processes get the first one's.
    """
    if seed is not None:
        return seed
    drawn = np.random.randint(2**31 - 1, size=1, dtype="int32")  # noqa: NPY002
    return int(sum_over_processes(drawn * (this_process()[0] == 0))[0])


def aliases(variable: keras.Variable) -> list[Any]:
    """Returns the objects that an optimizer's `update_step` may be given for it."""
    if keras.backend.backend() != "tensorflow":
        return [variable]
    # Under `tf.distribute`, it is each replica's own copy.
    return [variable, variable.value, *getattr(variable.value, "values", ())]


def fused_adam(
    variable: Any,
    moments: Sequence[keras.Variable],
    gradient: Tensor,
    rate: Tensor,
    step: Tensor,
    betas: tuple[float, float],
    epsilon: float,
) -> bool:
    """Takes Adam's step in one pass over memory, and tells whether it could.

    XLA fuses the step by itself. Without it, each operation walks every weight.
    """
    if keras.backend.standardize_dtype(variable.dtype) != "float32":
        return False
    first, second = (moment.value for moment in moments)
    if keras.backend.backend() == "torch":
        import torch
        from torch.optim.adam import adam

        with torch.no_grad():
            # It takes lists of tensors, and counts the step itself.
            tensors = variable.value, gradient.contiguous(), first, second
            adam(
                *([each] for each in tensors),
                [],
                [step - 1],
                fused=True,
                lr=rate,
                beta1=betas[0],
                beta2=betas[1],
                eps=epsilon,
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
            )
        return True
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if isinstance(first, tf.distribute.DistributedValues):
            return False
        powers = [beta**step for beta in betas]
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=first.handle,
            v=second.handle,
            grad=tf.convert_to_tensor(gradient),
            lr=rate,
            beta1=betas[0],
            beta2=betas[1],
            beta1_power=powers[0],
            beta2_power=powers[1],
            epsilon=epsilon * tf.sqrt(1 - powers[1]),
        )
        return True
    return False


def gather_strings(dataset: Any) -> Any:
    """Returns a `tf.data.Dataset` that holds strings as whole columns, and else None."""
    specs = keras.tree.flatten(getattr(dataset, "element_spec", None))
    if not any(getattr(spec, "dtype", None) == "string" for spec in specs):
        return None
    import tensorflow as tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("A tf.data.Dataset of texts must end. Drop its `repeat`.")
    rows = keras.utils.unpack_x_y_sample_weight(dataset.element_spec)[0]
    if not isinstance(rows, Mapping):
        raise ValueError(
            "A tf.data.Dataset of texts must give dicts with `text` and `aspect`, or "
            f"pairs of such a dict and a label, got {dataset.element_spec}."
        )
    is_batched = all(spec.shape.rank != 0 for spec in rows.values())
    batches = [*(dataset if is_batched else dataset.batch(1024)).as_numpy_iterator()]
    if not batches:
        raise ValueError("The tf.data.Dataset is empty.")
    return keras.tree.map_structure(lambda *x: _decoded(np.concatenate(x)), *batches)


def _decoded(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "OS":
        return values
    return np.array([each.decode() for each in values], object)


def map_rows(
    function: Callable[..., Any],
    rows: Mapping[str, Tensor],
    names: Iterable[str],
    width: int,
) -> dict[str, Tensor]:
    """Runs a function from columns to int32 features inside a TensorFlow graph.

    A single row is padded to `width`, so that `batch` can follow.
    """
    import tensorflow as tf

    is_single, names = rows["text"].shape.rank == 0, [*names]

    def run(*columns: np.ndarray) -> list[np.ndarray]:
        table = dict(zip(rows, map(_decoded, columns), strict=True))
        features = function(table, width if is_single else None)
        return [features[name].astype("int32") for name in names]

    columns = [tf.reshape(column, [-1]) for column in rows.values()]
    outputs = tf.numpy_function(run, columns, [tf.int32] * len(names), stateful=False)
    outputs = [
        tf.reshape(x, [width]) if is_single else tf.ensure_shape(x, [None, None])
        for x in outputs
    ]
    return dict(zip(names, outputs, strict=True))
