"""How a model trains by default, apart from its architecture."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.utils import allocator, backends
from keras_cabsa.src.utils.backends import Tensor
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
        self.warmup, self.rate_scales = warmup, dict(rate_scales or {})
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon
        self._progress: tuple[Tensor, Tensor] | None = None

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._plan = self.add_variable((2,), dtype="float32", name="plan")
        self._first, self._second = self.add_optimizer_variables(
            variables, ["momentum", "velocity"]
        )
        self._index = {
            id(alias): at
            for at, variable in enumerate(variables)
            for alias in backends.aliases(variable)
        }
        scales = self.rate_scales.items()
        self._scales = [
            next((scale for key, scale in scales if key in variable.path), 1.0)
            for variable in variables
        ]

    def plan(self, total_steps: int, done_steps: int = 0) -> None:
        """Starts a schedule of `total_steps` batches, `done_steps` of them past."""
        group = self.gradient_accumulation_steps or 1
        start = int(ops.convert_to_numpy(self.iterations)) - done_steps / group
        self._plan.assign([start, total_steps / group])

    def schedule(self) -> Tensor:
        """Returns the share of the peak rate that the next step takes."""
        start, total = self._plan[0], self._plan[1]
        done = ops.cast(self.iterations, "float32") - start
        rising = (done + 1) / ops.maximum(self.warmup * total, 1.0)
        falling = (total - done) / ops.maximum((1 - self.warmup) * total, 1.0)
        planned = ops.minimum(ops.minimum(rising, falling), 1.0)
        # Steps past the plan are someone's own loop.
        return ops.where(done < total, planned, 1.0)

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        if self.global_clipnorm:  # Keras cannot clip gradients in half precision.
            grads = [x if x is None else ops.cast(x, "float32") for x in grads]
        try:
            super().apply(grads, trainable_variables)
        finally:
            self._progress = None

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._index[id(variable)]
        first, second = self._first[index], self._second[index]
        if self._progress is None:  # Once a step, and not once a weight.
            self._progress = self.schedule(), ops.cast(self.iterations + 1, "float32")
        share, step = self._progress
        rate = ops.cast(learning_rate, "float32") * share * self._scales[index]
        betas = self.beta_1, self.beta_2
        if backends.fused_adam(
            variable, (first, second), gradient, rate, step, betas, self.epsilon
        ):
            return
        gradient = ops.cast(gradient, first.dtype)
        self.assign_add(first, ops.subtract(gradient, first) * (1 - self.beta_1))
        squared = ops.square(gradient)
        self.assign_add(second, ops.subtract(squared, second) * (1 - self.beta_2))
        mean = ops.cast(first, "float32") / (1 - ops.power(self.beta_1, step))
        spread = ops.sqrt(
            ops.cast(second, "float32") / (1 - ops.power(self.beta_2, step))
        )
        change = rate * mean / (spread + self.epsilon)
        self.assign_sub(variable, ops.cast(change, variable.dtype))

    def get_config(self) -> dict[str, Any]:
        names = ("warmup", "beta_1", "beta_2", "epsilon")
        settings = {name: getattr(self, name) for name in names}
        return super().get_config() | settings | {"rate_scales": dict(self.rate_scales)}


class PlanSchedule(keras.callbacks.Callback):
    """Tells a `ScheduledAdam` how long `fit` will run. `AspectClassifier` adds it.

    With glibc, it also has the process keep its freed memory.

    Args:
        initial_epoch: The one that `fit` was given.
    """

    def __init__(self, initial_epoch: int = 0) -> None:
        super().__init__()
        self.initial_epoch = initial_epoch

    def on_train_begin(self, logs: Any = None) -> None:
        model, steps = self.model, self.params["steps"] or 0
        optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        if isinstance(optimizer, ScheduledAdam):
            with backends.variable_scope(model):
                if not model.optimizer.built:
                    model.optimizer.build(model.trainable_variables)
                optimizer.plan(steps * self.params["epochs"], steps * self.initial_epoch)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch < 2:  # TensorFlow undoes the setting during its first step.
            allocator.keep_freed_memory()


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
