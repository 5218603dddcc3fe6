"""Pretrained encoders: the families that we know, and loading their checkpoints."""

from keras_cabsa.src.backbones.checkpoints import load
from keras_cabsa.src.backbones.families import FAMILIES, Family

__all__ = ["FAMILIES", "Family", "load"]
