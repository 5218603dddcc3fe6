import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    PairLayer,
    Regularizer,
    masked_softmax,
    one_mask,
    project,
    regularizer_configs,
    weighted_sum,
    zero_masked,
)
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_positive
from keras_cabsa.src.utils.registration import serializable

_RECORDED = contextvars.ContextVar[list[Tensor] | None]("recorded", default=None)


@contextlib.contextmanager
def recorded_weights() -> Iterator[list[Tensor]]:
    """Yields a list that gets the weights of each attention layer that runs eagerly."""
    recorded: list[Tensor] = []
    token = _RECORDED.set(recorded)
    try:
        yield recorded
    finally:
        _RECORDED.reset(token)


@serializable
class AspectAttention(PairLayer):
    """Averages states `H` with the weights `softmax(u . tanh(W [H; a]))`.

    Maps `(batch, steps, width)` and an optional `aspect`, `(batch, width)`, to
    `(batch, width)`. Masked steps get no weight.

    Args:
        units: The width of `u`; by default the states'.
        return_weights: Whether to return the `(batch, steps)` weights as well.
        kernel_regularizer: Applies to `W` and `u`.
    """

    def __init__(
        self,
        units: int | None = None,
        *,
        return_weights: bool = False,
        kernel_regularizer: Regularizer = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if units is not None:
            check_positive("units", units)
        self.units = units
        self.return_weights = return_weights
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.supports_masking = True

    def build(self, inputs_shape: Any, aspect_shape: Any = None) -> None:
        width = inputs_shape[-1]
        units = self.units or inputs_shape[-1]
        self.state_kernel = self.add_kernel("state_kernel", (width, units))
        if aspect_shape is not None:
            shape = (aspect_shape[-1], units)
            self.aspect_kernel = self.add_kernel("aspect_kernel", shape)
        self.query = self.add_kernel("query", (units, 1))

    def add_kernel(self, name: str, shape: Shape) -> Any:
        """Adds a weight with this `name` and `shape`."""
        return self.add_weight(
            shape, "glorot_uniform", regularizer=self.kernel_regularizer, name=name
        )

    def scores(self, states: Any, aspect: Any) -> Tensor:
        """Returns one score for each step of `states`, given the `aspect` or None."""
        hidden = project(states, self.state_kernel)
        if aspect is not None:
            hidden = hidden + project(aspect, self.aspect_kernel)[:, None]
        return project(ops.tanh(hidden), self.query)[..., 0]

    def call(
        self, inputs: Any, aspect: Any = None, mask: Any = None, inputs_mask: Any = None
    ) -> Any:
        mask = one_mask(mask, inputs_mask)
        weights = masked_softmax(self.scores(inputs, aspect), mask)
        recorded = _RECORDED.get()
        if recorded is not None:
            recorded.append(weights)
        pooled = keras.tree.map_structure(
            lambda part: weighted_sum(weights, zero_masked(part, mask)), inputs
        )
        return (pooled, weights) if self.return_weights else pooled

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        settings = {"units": self.units, "return_weights": self.return_weights}
        return super().get_config() | settings | regularizer_configs(self, "kernel")
