"""Adam's step in one pass over memory, by TensorFlow's or PyTorch's own kernel.

Written in `keras.ops`, each of its dozen operations would walk every weight. JAX needs
none of this, since XLA fuses them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras

from keras_cabsa.src.utils.backends import Tensor


class Update(NamedTuple):
    """One weight's part in a step. `rate_scale` multiplies the learning rate."""

    variable: Any
    gradient: Tensor
    momentum: keras.Variable
    velocity: keras.Variable
    rate_scale: float


class Step(NamedTuple):
    """What all weights share in a step. `number` counts from 1."""

    learning_rate: Tensor
    number: Tensor
    beta_1: float
    beta_2: float
    epsilon: float


def supports(updates: Sequence[Update]) -> bool:
    """Tells whether the backend has a kernel for these weights."""
    if keras.backend.backend() == "jax":
        return False
    if any(update.momentum.dtype != "float32" for update in updates):
        return False
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return not isinstance(updates[0].momentum.value, tf.distribute.DistributedValues)
    return True


def apply(updates: Sequence[Update], step: Step, max_norm: float | None = None) -> None:
    """Updates the weights, after clipping the gradients' joint norm to `max_norm`."""
    if keras.backend.backend() == "torch":
        _apply_in_torch(updates, step, max_norm)
    else:
        _apply_in_tensorflow(updates, step, max_norm)


def _apply_in_torch(
    updates: Sequence[Update], step: Step, max_norm: float | None
) -> None:
    import torch
    from torch.optim.adam import adam

    with torch.no_grad():
        divisor = None
        if max_norm:
            norm = torch.nn.utils.get_total_norm([each.gradient for each in updates])
            divisor = torch.clamp(norm / max_norm, min=1.0)
        for scale in dict.fromkeys(update.rate_scale for update in updates):
            group = [update for update in updates if update.rate_scale == scale]
            adam(
                params=[update.variable.value for update in group],
                grads=[update.gradient.contiguous() for update in group],
                exp_avgs=[update.momentum.value for update in group],
                exp_avg_sqs=[update.velocity.value for update in group],
                max_exp_avg_sqs=[],
                # It adds one to each weight's count before the step.
                state_steps=list((step.number - 1).repeat(len(group))),
                fused=True,
                grad_scale=divisor,
                lr=step.learning_rate * scale,
                beta1=step.beta_1,
                beta2=step.beta_2,
                eps=step.epsilon,
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
            )


def _apply_in_tensorflow(
    updates: Sequence[Update], step: Step, max_norm: float | None
) -> None:
    import tensorflow as tf

    gradients = [tf.convert_to_tensor(update.gradient) for update in updates]
    if max_norm:
        gradients, _ = tf.clip_by_global_norm(gradients, max_norm)
    beta_1_power = step.beta_1**step.number
    beta_2_power = step.beta_2**step.number
    # The kernel adds its epsilon before it corrects the velocity's bias.
    epsilon = step.epsilon * tf.sqrt(1 - beta_2_power)
    for update, gradient in zip(updates, gradients, strict=True):
        tf.raw_ops.ResourceApplyAdam(
            var=update.variable.handle,
            m=update.momentum.value.handle,
            v=update.velocity.value.handle,
            grad=gradient,
            lr=step.learning_rate * update.rate_scale,
            beta1=step.beta_1,
            beta2=step.beta_2,
            beta1_power=beta_1_power,
            beta2_power=beta_2_power,
            epsilon=epsilon,
        )
