"""A write that fails loses nothing, leaves nothing, and says where it failed."""

import contextlib
import gc
import os
import re
import tempfile
from pathlib import Path

import pytest

import keras_cabsa as cabsa
from keras_cabsa.src.data.files.writers import Format, write_rows
from tests import tiny

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def model():
    return tiny.model("lstm")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refuse_renames(monkeypatch, errors):
    """Makes the renames of a draft raise each of `errors` in turn, and then work."""
    replace = Path.replace

    def refusing(source, target):
        if source.parent.name.startswith(".saving-") and errors:
            raise errors.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


@contextlib.contextmanager
def room_for(size):
    """Lets no file grow beyond `size` bytes."""
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


def naming(folder):
    return pytest.raises(OSError, match=f"^Cannot write in {re.escape(str(folder))}: .*$")


@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_earlier_folder(model, tmp_path, monkeypatch, error):
    model.save_to_preset(tmp_path / "preset", training_data="earlier")
    before = contents(tmp_path)
    refuse_renames(monkeypatch, [error] * 100)
    with pytest.raises(error):
        model.save_to_preset(tmp_path / "preset", training_data="later")
    assert contents(tmp_path) == before


def test_a_save_outlasts_a_brief_refusal(model, tmp_path, monkeypatch):
    model.save_to_preset(tmp_path / "preset", training_data="earlier")
    refuse_renames(monkeypatch, [PermissionError] * 2)
    model.save_to_preset(tmp_path / "preset", training_data="later")
    assert cabsa.models.load(tmp_path / "preset").training_data == ("later",)
    assert [path.name for path in tmp_path.iterdir()] == ["preset"]


def test_a_save_removes_only_what_was_abandoned(model, tmp_path):
    names = ".saving-0123456789ab", ".saving-ba9876543210", ".saving-mine"
    abandoned, in_use, other = (tmp_path / name for name in names)
    for folder in (abandoned, in_use, other):
        folder.mkdir()
    for folder in (abandoned, other):
        os.utime(folder, (0, 0))
    model.save(tmp_path / "a.keras")
    assert set(tmp_path.glob(".*")) == {in_use, other}


@pytest.mark.parametrize("method", ["save", "save_to_preset"])
def test_a_model_that_finds_no_room(model, tmp_path, method):
    with naming(tmp_path), room_for(2000):
        getattr(model, method)(tmp_path / "a.keras")
    assert list(tmp_path.iterdir()) == []


def test_an_epochs_backup_that_finds_no_room(model, tmp_path):
    backup = cabsa.callbacks.KeepBest("loss", folder=tmp_path)
    backup.set_model(model)
    with naming(tmp_path), room_for(10_000):
        backup.on_epoch_end(0, {"loss": 1.0})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "count", "full"),
    [
        ("a.csv", 1000, "out"),
        ("a.xlsx", 1, "out"),
        ("a.xlsx", 20, "temporary"),
        ("a.xlsx", 1000, "temporary"),
    ],
)
def test_a_table_that_finds_no_room(tmp_path, monkeypatch, name, count, full):
    for folder in ("out", "temporary"):
        (tmp_path / folder).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    path = tmp_path / "out" / name
    rows = [{"text": "The room was cold."}] * count
    with naming(tmp_path / full), room_for(1500):
        write_rows(rows, ["text"], path, Format.of(path, None))
    gc.collect()
    assert contents(tmp_path) == {}
