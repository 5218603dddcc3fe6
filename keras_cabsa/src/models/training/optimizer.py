"""The default optimizer, and its settings."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.utils import distribution, fused_adam
from keras_cabsa.src.utils.backends import Tensor, trace_once
from keras_cabsa.src.utils.checks import check_positive, check_share
from keras_cabsa.src.utils.registration import serializable


@serializable
class ScheduledAdam(keras.optimizers.Optimizer):
    """Adam whose rate warms up, then falls linearly to zero over a call of `fit`.

    `AspectClassifier.fit` tells it the number of steps. Without that, the rate is
    constant. `learning_rate` is the peak, and callbacks may change it.

    Args:
        warmup: The share of the steps over which the rate rises.
        rate_scales: Factors on the rate of the weights whose path holds a key. The
            first key that matches counts.
        beta_1, beta_2, epsilon: As in Keras's `Adam`.
    """

    def __init__(
        self,
        learning_rate: float = 1e-3,
        *,
        warmup: float = 0.1,
        rate_scales: Mapping[str, float] | None = None,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        check_share("warmup", warmup)
        self.warmup = warmup
        self.rate_scales = dict(rate_scales or {})
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self._current_step: fused_adam.Step | None = None

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        # The step at which the schedule starts, and its number of steps.
        self._plan = self.add_variable((2,), dtype="float32", name="plan")
        self._momentums, self._velocities = self.add_optimizer_variables(
            variables, ["momentum", "velocity"]
        )
        self._index = {
            id(alias): index
            for index, variable in enumerate(variables)
            for alias in distribution.aliases(variable)
        }
        self._scales = [self._rate_scale(variable) for variable in variables]

    def _rate_scale(self, variable: keras.Variable) -> float:
        for key, scale in self.rate_scales.items():
            if key in variable.path:
                return scale
        return 1.0

    def plan(self, total_steps: int, done_steps: int = 0) -> None:
        """Starts a schedule of `total_steps` batches, `done_steps` of them past."""
        batches_a_step = self.gradient_accumulation_steps or 1
        start = int(ops.convert_to_numpy(self.iterations)) - done_steps / batches_a_step
        self._plan.assign([start, total_steps / batches_a_step])

    def schedule(self) -> Tensor:
        """Returns the share of the peak rate that the next step takes."""
        start, total = ops.unstack(ops.convert_to_tensor(self._plan))
        done = ops.cast(self.iterations, "float32") - start
        rising = (done + 1) / ops.maximum(self.warmup * total, 1.0)
        falling = (total - done) / ops.maximum((1 - self.warmup) * total, 1.0)
        planned = ops.minimum(ops.minimum(rising, falling), 1.0)
        # Steps past the plan are someone's own loop.
        return ops.where(done < total, planned, 1.0)

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        updates = self._plain_updates(grads, trainable_variables)
        if updates and fused_adam.supports(updates):
            fused_adam.apply(
                updates, self._step(self.learning_rate), self.global_clipnorm
            )
            self.iterations.assign_add(1)
            return
        if self.global_clipnorm:  # Keras cannot clip gradients in half precision.
            grads = [x if x is None else ops.cast(x, "float32") for x in grads]
        try:
            super().apply(grads, trainable_variables)
        finally:
            self._current_step = None

    def _plain_updates(self, grads: Any, variables: Any) -> list[fused_adam.Update]:
        """Returns all weights' updates, or none if Keras has more to do than to clip."""
        extras = (
            self.clipnorm,
            self.clipvalue,
            self.gradient_accumulation_steps,
            self.loss_scale_factor,
            self.use_ema,
            self.weight_decay,
        )
        if any(extras) or not self.built or variables is None:
            return []
        updates = []
        for gradient, variable in zip(grads, variables, strict=True):
            is_known = id(variable) in self._index
            if gradient is None or not is_known or variable.constraint is not None:
                return []
            updates.append(self._update(gradient, variable))
        return updates

    def _update(self, gradient: Tensor, variable: Any) -> fused_adam.Update:
        index = self._index[id(variable)]
        momentum = self._momentums[index]
        velocity = self._velocities[index]
        return fused_adam.Update(
            variable, gradient, momentum, velocity, self._scales[index]
        )

    def _step(self, learning_rate: Tensor) -> fused_adam.Step:
        return fused_adam.Step(
            ops.cast(learning_rate, "float32") * self.schedule(),
            ops.cast(self.iterations + 1, "float32"),
            self.beta_1,
            self.beta_2,
            self.epsilon,
        )

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        if self._current_step is None:  # Once a step, and not once a weight.
            self._current_step = self._step(learning_rate)
        step = self._current_step
        update = self._update(gradient, variable)
        if fused_adam.supports([update]):
            fused_adam.apply([update], step)
            return
        momentum, velocity, change = _adam(
            ops.convert_to_tensor(gradient),
            ops.convert_to_tensor(update.momentum),
            ops.convert_to_tensor(update.velocity),
            step.learning_rate * update.rate_scale,
            step.number,
            beta_1=self.beta_1,
            beta_2=self.beta_2,
            epsilon=self.epsilon,
        )
        self.assign(update.momentum, momentum)
        self.assign(update.velocity, velocity)
        self.assign_sub(variable, ops.cast(change, variable.dtype))

    def get_config(self) -> dict[str, Any]:
        names = ("warmup", "beta_1", "beta_2", "epsilon")
        settings = {name: getattr(self, name) for name in names}
        return super().get_config() | settings | {"rate_scales": dict(self.rate_scales)}


@trace_once("beta_1", "beta_2", "epsilon")
def _adam(
    gradient: Tensor,
    momentum: Tensor,
    velocity: Tensor,
    rate: Tensor,
    step: Tensor,
    *,
    beta_1: float,
    beta_2: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the new momentum and velocity, and what to subtract from the weight."""
    gradient = ops.cast(gradient, momentum.dtype)
    momentum = momentum + (gradient - momentum) * (1 - beta_1)
    velocity = velocity + (ops.square(gradient) - velocity) * (1 - beta_2)
    mean = ops.cast(momentum, "float32") / (1 - ops.power(beta_1, step))
    variance = ops.cast(velocity, "float32") / (1 - ops.power(beta_2, step))
    return momentum, velocity, rate * mean / (ops.sqrt(variance) + epsilon)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerSettings:
    """The settings of a model's default optimizer.

    Args:
        learning_rate, epsilon, rate_scales: As in `ScheduledAdam`.

    Attributes:
        warmup: As in `ScheduledAdam`, or None for Keras's Adam at a constant rate.
        weight_decay: Keras's: each step shrinks a weight by this times the peak rate.
        global_clipnorm: Keras's: the most that all gradients' joint norm may be.
        gradient_accumulation_steps: Keras's: how many batches make one step.
        l2: The factor on the trained weights' squares, in the loss.
    """

    learning_rate: float = 1e-3
    warmup: float | None = 0.1
    epsilon: float = 1e-7
    rate_scales: Mapping[str, float] = dataclasses.field(default_factory=dict)
    weight_decay: float | None = None
    global_clipnorm: float | None = None
    gradient_accumulation_steps: int | None = None
    l2: float | None = None

    def __post_init__(self) -> None:
        check_positive("learning_rate", self.learning_rate)
        for name in ("weight_decay", "global_clipnorm"):
            if getattr(self, name):
                check_positive(name, getattr(self, name))

    def optimizer(self, learning_rate: float | None = None) -> keras.Optimizer:
        """Returns a new optimizer, perhaps at another peak `learning_rate`."""
        shared: dict[str, Any] = {
            "learning_rate": float(learning_rate or self.learning_rate),
            "epsilon": self.epsilon,
            "weight_decay": self.weight_decay or None,
            "global_clipnorm": self.global_clipnorm or None,
            "gradient_accumulation_steps": self.gradient_accumulation_steps,
        }
        if self.warmup is None:
            return keras.optimizers.Adam(**shared)
        return ScheduledAdam(warmup=self.warmup, rate_scales=self.rate_scales, **shared)


# Those that `create`, `with_settings` and `--set` take beside an architecture's.
OPTIMIZER_SETTINGS = {
    "learning_rate": float | None,
    "weight_decay": float | None,
    "global_clipnorm": float | None,
    "gradient_accumulation_steps": int | None,
}
