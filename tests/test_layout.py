"""The two mechanisms that would fail in silence if a file moved, and a layering rule."""

import subprocess
import sys
from pathlib import Path

import keras

import keras_cabsa as cabsa
from keras_cabsa.src.utils import folders, registration


def test_the_data_room_imports_without_a_framework():
    root = Path(cabsa.__file__).parents[1]
    paths = (folders.SOURCE / "data").rglob("[!_]*.py")
    names = [".".join(path.relative_to(root).with_suffix("").parts) for path in paths]
    blocked = "import sys; sys.modules.update(keras=None, tensorflow=None)"
    assert len(names) > 20
    subprocess.run(
        [sys.executable, "-c", f"{blocked}; import {', '.join(names)}"], check=True
    )


def test_every_stored_class_is_listed_under_a_module_that_offers_it():
    offered = {
        f"keras_cabsa>{name}": getattr(getattr(cabsa, module), name)
        for module, names in registration.STORED_CLASSES.items()
        for name in names
    }
    registry = keras.saving.get_custom_objects().items()
    assert offered == {key: x for key, x in registry if key.startswith("keras_cabsa>")}


def test_code_at_any_depth_changes_the_key_of_the_caches(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "SOURCE", tmp_path)
    path = tmp_path / "models" / "deep" / "deeper" / "code.py"
    path.parent.mkdir(parents=True)
    hashes = set()
    for code in ("one", "another"):
        path.write_text(code)
        hashes.add(folders.source_hash.__wrapped__())
    assert len(hashes) == 2
