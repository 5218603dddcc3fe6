"""The optimizer, loss and metrics that models come compiled with."""

from keras_cabsa.training.loss import SmoothedCrossentropy
from keras_cabsa.training.metrics import Accuracy, MacroF1
from keras_cabsa.training.optimizer import PlanSchedule, ScheduledAdam

__all__ = ["Accuracy", "MacroF1", "PlanSchedule", "ScheduledAdam", "SmoothedCrossentropy"]
