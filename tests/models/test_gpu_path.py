"""What a GPU would run, as far as a CPU can tell."""

import keras
import numpy as np
import pytest

import keras_cabsa as cabsa
from keras_cabsa.src.utils import backends, devices
from tests import tiny


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: True)
    monkeypatch.setattr(backends, "gpu_details", lambda: ("Pretend", 8))


def test_a_gpu_predicts_in_mixed_precision(gpu):
    model = tiny.model("c-roberta")
    mixed = model.predict(tiny.ROWS, batch_size=8, verbose=0)
    model.mixed_precision = False
    assert 0 < abs(mixed - model.predict(tiny.ROWS, batch_size=8, verbose=0)).max() < 0.05


def test_on_a_gpu_posce_covers_every_row_by_default(gpu):
    callback = cabsa.callbacks.PosCE(tiny.TRAIN)
    callback.set_model(tiny.model("lstm", posce=True))
    assert callback.update()["rows"] == len(tiny.TRAIN)


def test_bfloat16_gives_nearly_the_same_gradients():
    def step(dtype):
        keras.utils.set_random_seed(0)
        parts = tiny.backbone("roberta", 2, 32, dropout=0.0)
        model = tiny.model("c-roberta", dropout=0.0, training_dtype=dtype, **parts)
        model.compile(keras.optimizers.SGD(1.0))
        weights = model.backbone.trainable_weights
        before = np.concatenate([weight.numpy().ravel() for weight in weights])
        model.fit(tiny.ROWS, batch_size=48, verbose=0)
        return before - np.concatenate([weight.numpy().ravel() for weight in weights])

    narrow, exact = step("bfloat16"), step("float32")
    assert 0 < np.linalg.norm(narrow - exact) / np.linalg.norm(exact) < 0.1


def test_the_device_and_the_precision_are_said(gpu, monkeypatch):
    predictor = tiny.model("c-roberta").predictor
    assert "GPU (Pretend)" in predictor.describe_device()
    assert "mixed precision (bfloat16)" in predictor.describe_device()
    monkeypatch.setattr(backends, "gpu_details", lambda: ("Older", 7))
    assert predictor.describe_device(training=True).endswith("in float32.")


def test_a_gpu_that_cannot_be_used_gets_a_warning(tmp_path, monkeypatch, recwarn):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Pretend'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(backends, "has_gpu", lambda: False)
    for visible, warnings in (("-1", 0), ("0", 1)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert "the CPU" in devices.describe("float32")
        assert sum("CUDA" in str(each.message) for each in recwarn) == warnings
