from typing import Any

import keras
from keras import ops

from keras_cabsa.backends import Shape, Tensor
from keras_cabsa.layers import functions as f


@f.serializable
class AspectAttention(keras.layers.Layer):
    """Averages states `H` with the weights `softmax(u . tanh(W [H; a]))`.

    Maps `(batch, steps, width)` and an optional `aspect`, `(batch, width)`, to
    `(batch, width)`. Masked steps get no weight.

    Args:
        units: The width of `u`; by default the states'.
        return_weights: Whether to return the `(batch, steps)` weights as well.
    """

    def __init__(
        self, units: int | None = None, *, return_weights: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if units is not None:
            f.check_positive("units", units)
        self.units, self.return_weights = units, return_weights
        self.supports_masking = True

    def build(self, inputs_shape: Any, aspect_shape: Any = None) -> None:
        width, units = inputs_shape[-1], self.units or inputs_shape[-1]
        self.state_kernel = self.add_kernel("state_kernel", (width, units))
        if aspect_shape is not None:
            shape = (aspect_shape[-1], units)
            self.aspect_kernel = self.add_kernel("aspect_kernel", shape)
        self.query = self.add_kernel("query", (units, 1))

    def add_kernel(self, name: str, shape: Shape) -> Any:
        return self.add_weight(shape, "glorot_uniform", name=name)

    def scores(self, states: Any, aspect: Any) -> Tensor:
        hidden = f.project(states, self.state_kernel)
        if aspect is not None:
            hidden = hidden + f.project(aspect, self.aspect_kernel)[:, None]
        return f.project(ops.tanh(hidden), self.query)[..., 0]

    def call(
        self, inputs: Any, aspect: Any = None, mask: Any = None, inputs_mask: Any = None
    ) -> Any:
        mask = f.one_mask(mask, inputs_mask)
        weights = f.masked_softmax(self.scores(inputs, aspect), mask)
        pooled = keras.tree.map_structure(
            lambda part: f.weighted_sum(weights, f.zero_masked(part, mask)), inputs
        )
        return (pooled, weights) if self.return_weights else pooled

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        settings = {"units": self.units, "return_weights": self.return_weights}
        return super().get_config() | settings
