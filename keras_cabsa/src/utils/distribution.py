"""Several devices or processes, by `tf.distribute` or `keras.distribution`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.utils.backends import Tensor


def variable_scope(model: keras.Model) -> contextlib.AbstractContextManager[Any]:
    """Enters the `tf.distribute` strategy that `model` was made under, if any."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        strategy = model.distribute_strategy
        if strategy is not tf.distribute.get_strategy():
            return strategy.scope()
    return contextlib.nullcontext()


def this_process() -> tuple[int, int]:
    """Returns this process's index, and how many processes train together."""
    if keras.distribution.distribution() is None or keras.backend.backend() != "jax":
        return 0, 1
    import jax

    return jax.process_index(), jax.process_count()


def device_count(model: keras.Model) -> int:
    """Returns the number of devices that the model's batches are split over."""
    if keras.backend.backend() == "tensorflow":
        return model.distribute_strategy.num_replicas_in_sync
    distribution = keras.distribution.distribution()
    if distribution is None:
        return 1
    mesh = distribution.device_mesh
    return int(mesh.shape[mesh.axis_names.index(distribution.batch_dim_name)])


def splits_batches_by_row(model: keras.Model) -> bool:
    """Tells whether each device sees only its own rows. JAX shows it the whole batch."""
    return keras.backend.backend() == "tensorflow" and device_count(model) > 1


def replica_share(loss: Tensor) -> Tensor:
    """Scales a loss of our own as Keras does: `tf.distribute` sums over replicas."""
    if keras.backend.backend() != "tensorflow":
        return loss
    import tensorflow as tf

    return loss / tf.distribute.get_strategy().num_replicas_in_sync


def sum_over_processes(array: np.ndarray) -> np.ndarray:
    """Returns the sum of each process's `array`."""
    _, processes = this_process()
    if processes == 1:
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
    process, _ = this_process()
    if process > 0:
        drawn = np.zeros_like(drawn)
    return int(sum_over_processes(drawn)[0])


def aliases(variable: keras.Variable) -> list[Any]:
    """Returns the objects that an optimizer's `update_step` may be given for it."""
    if keras.backend.backend() != "tensorflow":
        return [variable]
    # Under `tf.distribute`, it is each replica's own copy.
    return [variable, variable.value, *getattr(variable.value, "values", ())]


@contextlib.contextmanager
def already_sharded(applies: bool) -> Iterator[None]:
    """Tells `keras.distribution` that each process's batches are its own share."""
    distribution = keras.distribution.distribution()
    if distribution is None or not applies:
        yield
        return
    before = distribution.auto_shard_dataset
    distribution.auto_shard_dataset = False
    try:
        yield
    finally:
        distribution.auto_shard_dataset = before
