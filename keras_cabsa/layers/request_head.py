import math
from collections.abc import Mapping
from typing import Any

from keras_cabsa._core.registration import serializable
from keras_cabsa.findings.fields import Field
from keras_cabsa.layers.head import Head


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
