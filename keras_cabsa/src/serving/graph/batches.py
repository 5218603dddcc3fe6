"""Loops that keep a request's work and memory bounded, whatever its size."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_cabsa.src.serving.graph import text as graph_text

BYTES_AT_ONCE = 2**14
# Padding a row to this many bytes costs less than a batch of its own would.
_SHORT = 128


def in_batches(
    total: tf.Tensor, run: Callable[[tf.Tensor], tuple[tf.Tensor, Any]], empty: Any
) -> Any:
    """Joins the results of `run`, which starts at an item and says how many it took.

    `empty` is the result for no items, in the same structure.
    """

    def step(done: tf.Tensor, results: Any) -> tuple[tf.Tensor, Any]:
        taken, more = run(done)
        return done + taken, tf.nest.map_structure(
            lambda *x: tf.concat(x, 0), results, more
        )

    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), empty)
    # One batch at a time, which is what bounds memory.
    return tf.while_loop(
        lambda done, _: done < total,
        step,
        (0, empty),
        (tf.TensorShape([]), shapes),
        parallel_iterations=1,
    )[1]


def by_length(lengths: tf.Tensor, run: Callable[[tf.Tensor], Any], empty: Any) -> Any:
    """Calls `run` on groups of rows of similar length, and restores the rows' order."""
    order = graph_text.argsort(-lengths)
    falling = tf.maximum(tf.gather(lengths, order), _SHORT)

    def group(done: tf.Tensor) -> tuple[tf.Tensor, Any]:
        alike = (
            tf.searchsorted(-falling, [-falling[done] * 2 // 3], side="right")[0] - done
        )
        size = tf.clip_by_value(BYTES_AT_ONCE // falling[done], 1, alike)
        return size, run(order[done : done + size])

    results, places = in_batches(tf.size(order), group, empty), graph_text.argsort(order)
    return tf.nest.map_structure(lambda x: tf.gather(x, places), results)
