"""Which runtime and which base a report's models get."""

import os
import sys

import pytest

from keras_cabsa.src.reviews import open_model as opening
from keras_cabsa.src.serving.int8.graphs import ConversionError
from keras_cabsa.src.utils import backends
from tests.reviews import stand_ins

REVIEWS = [
    "The room was good, and we would happily stay there again next year.",
    "Das Zimmer war leider sehr schmutzig, und niemand hat uns geholfen.",
]


@pytest.fixture
def bases(monkeypatch):
    """Stands in for the int8 models. Each opens only on a folder of its own name."""
    used = {}

    def open_int8(name, backbone):
        if backbone is not None and backbone.name != name:
            raise ValueError(f"{backbone.name} is not the expected base")
        used[name] = backbone
        return stand_ins.Finder()

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(opening, "Int8Model", open_int8)
    return used


def test_each_ready_model_gets_the_folder_with_its_own_base(bases, tmp_path):
    folders = {name: tmp_path / name for name in ("reviews-multilingual", "reviews-base")}
    for folder in folders.values():
        folder.mkdir()
    stand_ins.summarize(REVIEWS, model=None, backbone=list(folders.values()))
    assert bases == folders
    english = folders["reviews-base"]
    stand_ins.summarize(REVIEWS, model=None, backbone=english)
    assert bases == {"reviews-base": english, "reviews-multilingual": None}
    with pytest.raises(ValueError, match="reviews-base is not the expected base"):
        stand_ins.summarize(REVIEWS, model="reviews-small", backbone=english)


@pytest.mark.parametrize("model", [None, "reviews-small"])
def test_a_missing_folder_is_refused_before_any_model_opens(bases, model):
    with pytest.raises(ValueError, match="there is no folder no/such"):
        stand_ins.summarize(REVIEWS, model=model, backbone="no/such")
    assert not bases


def test_a_failed_conversion_gives_its_cause_and_the_keras_model(bases, monkeypatch):
    def fail(name, backbone):
        raise ConversionError("No module named 'tf2onnx'")

    keras_model = stand_ins.Finder()
    monkeypatch.setattr(opening, "Int8Model", fail)
    monkeypatch.setattr(
        "keras_cabsa.src.models.loading.load", lambda *_, **__: keras_model
    )
    with pytest.warns(UserWarning, match=r"'tf2onnx'\nSo it runs in float32"):
        assert opening.open_model("reviews-small") is keras_model


@pytest.mark.skipif(os.name == "nt", reason="The stand-in driver is a shell script.")
@pytest.mark.parametrize(("platform", "warnings"), [("linux", 1), ("win32", 0)])
def test_int8_warns_of_a_gpu_that_could_have_been_used(
    bases, tmp_path, monkeypatch, recwarn, platform, warnings
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Pretend'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    monkeypatch.setattr(backends, "has_gpu", lambda: False)
    with monkeypatch.context() as patch:
        patch.setattr(opening, "sys", type(sys)("sys"))
        opening.sys.platform = platform
        opening.open_model("reviews-small")
    assert list(bases) == ["reviews-small"]
    assert sum("CUDA" in str(each.message) for each in recwarn) == warnings
