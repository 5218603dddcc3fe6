"""Batches, augmentation, and the optimizer, loss and metrics that models come with."""

from keras_cabsa.training.augmentation import join_opposites, vary_typing
from keras_cabsa.training.batches import Batches
from keras_cabsa.training.loss import SmoothedCrossentropy
from keras_cabsa.training.metrics import Accuracy, MacroF1, OnLabelledRows
from keras_cabsa.training.optimizer import PlanSchedule, ScheduledAdam
from keras_cabsa.training.optimizer_settings import OptimizerSettings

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
