"""Loops that keep a request's work and memory bounded, whatever its size."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_cabsa.src.serving.graph import text as graph_text

BYTES_AT_ONCE = 2**14
# Padding a row to this many bytes costs less than a batch of its own would.
_MIN_BYTES = 128


def in_batches(
    total: tf.Tensor, run: Callable[[tf.Tensor], tuple[tf.Tensor, Any]], empty: Any
) -> Any:
    """Joins the results of `run`, which starts at an item and says how many it took.

    `empty` is the result for no items, in the same structure.
    """

    def step(done: tf.Tensor, results: Any) -> tuple[tf.Tensor, Any]:
        taken, new_results = run(done)
        joined = tf.nest.map_structure(
            lambda old, new: tf.concat([old, new], 0), results, new_results
        )
        return done + taken, joined

    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), empty)
    _, results = tf.while_loop(
        lambda done, _: done < total,
        step,
        loop_vars=(0, empty),
        shape_invariants=(tf.TensorShape([]), shapes),
        parallel_iterations=1,  # One batch at a time, which is what bounds memory.
    )
    return results


def by_length(lengths: tf.Tensor, run: Callable[[tf.Tensor], Any], empty: Any) -> Any:
    """Calls `run` on groups of rows of similar length, and restores the rows' order."""
    order = graph_text.argsort(-lengths)
    descending = tf.maximum(tf.gather(lengths, order), _MIN_BYTES)

    def run_group(done: tf.Tensor) -> tuple[tf.Tensor, Any]:
        # A group's shortest row has at least two thirds of its longest one's length.
        longest = descending[done]
        stop = tf.searchsorted(-descending, [-longest * 2 // 3], side="right")[0]
        size = tf.clip_by_value(BYTES_AT_ONCE // longest, 1, stop - done)
        return size, run(order[done : done + size])

    results = in_batches(tf.size(order), run_group, empty)
    inverse_order = graph_text.argsort(order)
    return tf.nest.map_structure(lambda x: tf.gather(x, inverse_order), results)
