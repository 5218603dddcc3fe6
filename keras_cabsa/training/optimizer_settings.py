"""How a model trains by default, apart from its architecture."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras

from keras_cabsa._core.checks import check_positive
from keras_cabsa.training.optimizer import ScheduledAdam


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerSettings:
    """The settings of a model's default optimizer.

    Args:
        learning_rate, epsilon, rate_scales: As in `ScheduledAdam`.

    Attributes:
        warmup: As in `ScheduledAdam`, or None for Keras's Adam at a constant rate.
        weight_decay: Keras's: each step shrinks a weight by this times the peak rate.
        global_clipnorm: Keras's: the most that all gradients' joint norm may be.
        l2: The factor on the trained weights' squares, in the loss.
    """

    learning_rate: float = 1e-3
    warmup: float | None = 0.1
    epsilon: float = 1e-7
    rate_scales: Mapping[str, float] = dataclasses.field(default_factory=dict)
    weight_decay: float | None = None
    global_clipnorm: float | None = None
    l2: float | None = None

    def __post_init__(self) -> None:
        check_positive("learning_rate", self.learning_rate)
        for name in ("weight_decay", "global_clipnorm"):
            if getattr(self, name):
                check_positive(name, getattr(self, name))

    def optimizer(self, learning_rate: float | None = None) -> Any:
        """Returns a new optimizer, perhaps at another peak `learning_rate`."""
        shared: dict[str, Any] = {
            "learning_rate": float(learning_rate or self.learning_rate),
            "epsilon": self.epsilon,
            "weight_decay": self.weight_decay or None,
            "global_clipnorm": self.global_clipnorm or None,
        }
        if self.warmup is None:
            return keras.optimizers.Adam(**shared)
        return ScheduledAdam(warmup=self.warmup, rate_scales=self.rate_scales, **shared)


# Those that `create`, `with_settings` and `--set` take beside an architecture's.
OPTIMIZER_SETTINGS = dict.fromkeys(
    ("learning_rate", "weight_decay", "global_clipnorm"), float | None
)
