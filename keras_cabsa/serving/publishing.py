"""Adds a numbered version to a TF Serving model folder."""

import os
from pathlib import Path

import keras

from keras_cabsa._core.atomic import flush, rename, scratch_folder
from keras_cabsa.serving.exporting import write_draft


def publish(model: keras.Model, base: str | os.PathLike[str]) -> Path:
    """Exports `model` as the next version under `base`, and returns its folder.

    The version appears whole or not at all, even with several publishers at once.

    Args:
        model: A model on any backend and device, in any precision.
        base: TF Serving's folder for this model, which holds numbered versions. If it is
            itself a number and holds none, it is the version to write.
    """
    base = Path(base)
    if (base / "saved_model.pb").exists():
        raise FileExistsError(
            f"{base} is a SavedModel already, and a server would not load it again. Name "
            f"the folder that holds the versions, such as {base.parent}."
        )
    wanted = None
    if base.name.isdecimal() and not any(base.glob("*")):
        base, wanted = base.parent, base.name
    base.mkdir(parents=True, exist_ok=True)
    # The server ignores a folder whose name is not a number.
    with scratch_folder(base, ".publishing-") as scratch:
        write_draft(model, draft := scratch / "draft")
        flush(draft)
        versions = [int(path.name) for path in base.iterdir() if path.name.isdecimal()]
        version = max(versions, default=0) + 1
        while True:
            target = base / (wanted or str(version))
            try:
                rename(draft, target)
                return target
            except OSError:
                # A rename cannot replace the folder of a publisher who came first.
                if wanted or not target.exists():
                    raise
            version += 1
