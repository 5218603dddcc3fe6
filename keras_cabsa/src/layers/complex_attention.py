from typing import Any

from keras import ops

from keras_cabsa.src.layers.aspect_attention import AspectAttention
from keras_cabsa.src.layers.complex_dense import complex_weight
from keras_cabsa.src.layers.functions import Pair, complex_project, part_shape, project
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class ComplexAttention(AspectAttention):
    """Averages complex states with `softmax(Re(u . tanh(W [H; a])))` (Eq. 34-36).

    Maps a pair of `(batch, steps, width)` and an optional `aspect`, a pair of
    `(batch, width)`, to a pair of `(batch, width)`. `W` and `u` are complex, and
    `tanh` acts on each part. Masked steps get no weight.

    Args:
        units: The width of `u`; by default the states'.
        return_weights: Whether to return `(pair, weights)`, with real weights of
            shape `(batch, steps)`.
        kernel_regularizer: Applies to each part of `W` and `u`.

    Example:
        >>> states = ops.ones((2, 5, 4)), ops.ones((2, 5, 4))
        >>> (real, imaginary), weights = ComplexAttention(return_weights=True)(states)
        >>> tuple(real.shape), tuple(weights.shape)
        ((2, 4), (2, 5))
    """

    def build(self, inputs_shape: Any, aspect_shape: Any = None) -> None:
        if aspect_shape is not None:
            aspect_shape = part_shape(aspect_shape, "aspect")
        super().build(part_shape(inputs_shape), aspect_shape)

    def add_kernel(self, name: str, shape: Shape) -> Any:
        """Adds a weight with this `name` and `shape`, as a complex pair."""
        return complex_weight(self, name, shape)

    def scores(self, states: Pair, aspect: Pair | None) -> Tensor:
        """Returns one score for each step of `states`, given the `aspect` or None."""
        real, imaginary = complex_project(states, self.state_kernel)
        if aspect is not None:
            real_shift, imaginary_shift = complex_project(aspect, self.aspect_kernel)
            real = real + real_shift[:, None]
            imaginary = imaginary + imaginary_shift[:, None]
        # The real part of a product: Re(a) Re(b) - Im(a) Im(b).
        real_query, imaginary_query = self.query
        scores = project(ops.tanh(real), real_query)
        scores = scores - project(ops.tanh(imaginary), imaginary_query)
        return scores[..., 0]
