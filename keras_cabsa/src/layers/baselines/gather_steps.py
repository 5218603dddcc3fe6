from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import selected_first, take_steps, with_mask
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class GatherSteps(keras.layers.Layer):
    """Moves the `selected` steps to the left, and returns them with their mask.

    An LSTM can then read them with padding on the right only, as cuDNN requires.

    Args:
        max_steps: How many to keep at most.
        reverse: Whether the last selected step comes first.
    """

    def __init__(
        self, max_steps: int | None = None, *, reverse: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.max_steps = max_steps
        self.reverse = reverse

    def call(self, inputs: Tensor, selected: Tensor) -> tuple[Tensor, Tensor]:
        selected = ops.cast(selected, "bool")
        order = selected_first(selected, reverse=self.reverse)[:, : self.max_steps]
        mask = take_steps(selected, order)
        return with_mask(take_steps(inputs, order), mask), mask

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None  # `call` attaches the mask of the gathered steps.

    def compute_output_spec(self, inputs: Any, selected: Any) -> tuple[Any, Any]:
        steps: Shape = (inputs.shape[0], None)
        return (
            keras.KerasTensor((*steps, inputs.shape[-1]), self.compute_dtype),
            keras.KerasTensor(steps, "bool"),
        )

    def get_config(self) -> dict[str, Any]:
        settings = {"max_steps": self.max_steps, "reverse": self.reverse}
        return super().get_config() | settings
