"""Batches, augmentation, and the optimizer, loss and metrics that models come with."""

from keras_cabsa.src.models.training.augmentation import join_opposites, vary_typing
from keras_cabsa.src.models.training.batches import Batches
from keras_cabsa.src.models.training.fitting import PlanSchedule
from keras_cabsa.src.models.training.loss import SmoothedCrossentropy
from keras_cabsa.src.models.training.metrics import Accuracy, MacroF1, OnLabelledRows
from keras_cabsa.src.models.training.optimizer import (
    OptimizerSettings,
    ScheduledAdam,
)

__all__ = [
    "Accuracy",
    "Batches",
    "MacroF1",
    "OnLabelledRows",
    "OptimizerSettings",
    "PlanSchedule",
    "ScheduledAdam",
    "SmoothedCrossentropy",
    "join_opposites",
    "vary_typing",
]
