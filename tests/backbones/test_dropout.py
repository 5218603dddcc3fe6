import keras
import numpy as np
import pytest

from keras_cabsa.src.backbones.block import SharedDropout
from tests import tiny


def test_each_use_drops_its_own_share_of_the_values():
    draw = SharedDropout(keras.layers.Dropout(0.2), 40_000, 3, "float32")
    masks = [tiny.numpy(draw.mask((50, 800))).ravel() for _ in range(3)]
    assert np.unique(masks) == pytest.approx([0, 1.25])
    assert np.mean(masks, axis=1) == pytest.approx(1, abs=0.02)
    assert np.corrcoef(masks) == pytest.approx(np.eye(3), abs=0.03)
