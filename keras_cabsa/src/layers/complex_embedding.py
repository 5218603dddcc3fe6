from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.layers.complex_projection import ComplexProjection
from keras_cabsa.src.layers.functions import (
    Regularizer,
    project,
    regularizer_configs,
    unit_length,
)
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_choice
from keras_cabsa.src.utils.registration import serializable

FORMS = ("linear", "polar", "random")


@serializable
class ComplexEmbedding(keras.layers.Layer):
    """Embeds token ids as complex vectors (the complex-valued paper, Eq. 8-10).

    Maps `(batch, steps)` to a pair of `(batch, steps, output_dim)`.

    Args:
        vectors: Pretrained vectors `x`, of shape `(input_dim, output_dim)`.
        form: "linear" is `x U_r + i x U_m`, and "polar" is `x exp(i phase)`.
            "random" keeps the real part of "linear", and looks the imaginary part
            up in a trainable table drawn from a standard normal distribution.
        normalize: Whether to give each word unit length, over both parts.
        freeze: Whether `x` stays fixed. By default it does if `vectors` is given.
        mask_zero: Whether id 0 is padding.
        embeddings_regularizer: Applies to the tables that train.
        input_dim, output_dim: The size of the vocabulary, and the width of each part.

    Example:
        >>> real, imaginary = ComplexEmbedding(10, 4)(np.array([[3, 7, 0]]))
        >>> tuple(real.shape)
        (1, 3, 4)
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        *,
        vectors: np.ndarray | None = None,
        form: str = "linear",
        normalize: bool = False,
        freeze: bool | None = None,
        mask_zero: bool = True,
        embeddings_regularizer: Regularizer = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("form", form, FORMS)
        if vectors is not None and np.shape(vectors) != (input_dim, output_dim):
            raise ValueError(
                f"`vectors` must have shape {(input_dim, output_dim)}, got "
                f"{np.shape(vectors)}."
            )
        self.input_dim = input_dim
        self.output_dim = output_dim
        self.form = form
        self.normalize = normalize
        self.mask_zero = mask_zero
        self.freeze = vectors is not None if freeze is None else freeze
        self.embeddings_regularizer = keras.regularizers.get(embeddings_regularizer)
        self._vectors = vectors
        self.autocast = False

    def build(self, input_shape: Shape) -> None:
        shape = (self.input_dim, self.output_dim)
        # Casting a whole table for mixed precision would cost more than the lookup.
        self.vectors = self.add_weight(
            shape,
            "uniform",
            trainable=not self.freeze,
            autocast=False,
            regularizer=self.embeddings_regularizer,
            name="vectors",
        )
        if self._vectors is not None:
            self.vectors.assign(self._vectors)
            self._vectors = None
        if self.form == "random":
            square = (self.output_dim, self.output_dim)
            self.real_map = self.add_weight(square, "identity", name="real_map")
            normal = keras.initializers.RandomNormal(stddev=1.0)
            self.imaginary_vectors = self.add_weight(
                shape,
                normal,
                autocast=False,
                regularizer=self.embeddings_regularizer,
                name="imaginary_vectors",
            )
        else:
            self.projection = ComplexProjection(
                form=self.form, dtype=self.dtype_policy, name="projection"
            )
            self.projection.build((*input_shape, self.output_dim))

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        def look_up(table: Tensor) -> Tensor:
            rows = ops.take(table, ops.cast(inputs, "int32"), axis=0)
            return ops.cast(rows, self.compute_dtype)

        if self.form == "random":
            real = project(look_up(self.vectors), self.real_map)
            imaginary = look_up(self.imaginary_vectors)
        else:
            real, imaginary = self.projection(look_up(self.vectors))
        if not self.normalize:
            return real, imaginary
        both = unit_length(ops.concatenate([real, imaginary], -1))
        real, imaginary = ops.split(ops.cast(both, self.compute_dtype), 2, -1)
        return real, imaginary

    def compute_mask(self, inputs: Tensor, previous_mask: Any = None) -> Any:
        if not self.mask_zero:
            return None
        mask = ops.not_equal(inputs, 0)
        return [mask, mask]

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, Shape]:
        shape = (*input_shape, self.output_dim)
        return shape, shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "input_dim": self.input_dim,
            "output_dim": self.output_dim,
            "form": self.form,
            "normalize": self.normalize,
            "freeze": self.freeze,
            "mask_zero": self.mask_zero,
            **regularizer_configs(self, "embeddings"),
        }
