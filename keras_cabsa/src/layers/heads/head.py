import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.headers import header_key
from keras_cabsa.src.data.findings.fields import Field, FieldType
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class Head(keras.layers.Layer):
    """Adds an output to an `AspectClassifier`: a choice or a number for each aspect.

    It maps `(batch, width)` through a dense layer. It learns from the rows' column that
    has its `name`, where an empty cell teaches nothing. Its answer has that name too, in
    `classify`, `analyze`, `predict --out`, the export and Spark. For another kind of
    head, override `fields`, `target`, `loss` and `answer`.

    Args:
        name: The column that it learns from, and the field that it adds.
        choices: The strings that it chooses among. Without them, it gives a number.
        loss_weight: The factor on its loss: the cross-entropy, or the squared error.

    Example:
        >>> head = Head("urgency", ["low", "high"])
        >>> head.target({"Urgency": "HIGH"}), tuple(head(ops.ones((4, 8))).shape)
        (1, (4, 2))
    """

    def __init__(
        self,
        name: str,
        choices: Sequence[str] = (),
        *,
        loss_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        if isinstance(choices, str) or len(choices) == 1:
            raise ValueError(f"`choices` must be two or more strings, got {choices!r}.")
        self.choices = tuple(choices)
        self.loss_weight = loss_weight
        self.dense = keras.layers.Dense(len(choices) or 1, dtype="float32", name="dense")

    def build(self, input_shape: Shape) -> None:
        self.dense.build(input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        return self.dense(inputs)

    @property
    def fields(self) -> list[Field]:
        """What it adds to an answer or a finding. Each is a choice or a number."""
        kind = FieldType.CHOICE if self.choices else FieldType.NUMBER
        return [Field(self.name, kind, tuple(self.choices))]

    def cell(self, cells: Mapping[str, Any]) -> str:
        """Returns what stands in this head's column of a row's `cells`."""
        key = header_key(self.name)
        for name, cell in cells.items():
            if header_key(name) == key:
                return cell_text(cell).strip()
        return ""

    def target(self, cells: Mapping[str, Any]) -> float:
        """Returns the number to learn from a row's `cells`, or NaN for none."""
        typed = self.cell(cells)
        if not typed:
            return math.nan
        choices = [each.casefold() for each in self.choices]
        try:
            return choices.index(typed.casefold()) if choices else float(typed)
        except ValueError:
            wanted = f"one of {', '.join(self.choices)}" if choices else "a number"
            raise ValueError(f"the {self.name} must be {wanted}, got {typed!r}") from None

    def loss(self, targets: Tensor, outputs: Tensor) -> Tensor:
        """Returns each row's loss, from its number in `targets` and its `outputs`."""
        if not self.choices:
            return ops.square(outputs[:, 0] - targets)
        ids = ops.cast(targets, "int32")
        return ops.sparse_categorical_crossentropy(ids, outputs, from_logits=True)

    def answer(self, outputs: Tensor) -> Tensor:
        """Returns from `outputs` a column for each field. A choice is its index."""
        return ops.argmax(outputs, axis=1)[:, None] if self.choices else outputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], self.dense.units

    def get_config(self) -> dict[str, Any]:
        settings = {"choices": list(self.choices), "loss_weight": self.loss_weight}
        return super().get_config() | settings


@serializable
class RequestHead(Head):
    """Tells a request from other findings, whose `kind` follows from their label.

    It learns from the column `kind`, and adds no field of its own.
    """

    def __init__(self, **kwargs: Any) -> None:
        kwargs.update(name="kind", choices=("other", "request"))
        super().__init__(**kwargs)

    @property
    def fields(self) -> list[Field]:
        return []

    def target(self, cells: Mapping[str, Any]) -> float:
        """Returns 1 if `cells` name a request, 0 for another kind, or NaN for none."""
        kind = self.cell(cells).casefold()
        return float(kind == "request") if kind else math.nan
