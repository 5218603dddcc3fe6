"""Writing that leaves either the earlier file or folder, or the new one, whole."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

AnyPath = str | os.PathLike[str]


def flush(path: Path) -> None:
    """Makes sure that a file, or each file in a folder, has reached the disk."""
    for each in filter(Path.is_file, [path, *path.rglob("*")]):
        with each.open("r+b") as file:
            os.fsync(file.fileno())


def is_stream(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


@contextlib.contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    # On Windows, a file that is renamed out of a private folder would stay private.
    folder = parent / f"{prefix}{uuid.uuid4().hex[:12]}"
    folder.mkdir(0o777 if os.name == "nt" else 0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yields a path for a file or folder, which becomes `path` only if all went well.

    It keeps an earlier one's permissions. A pipe or a device is written to as it is.
    """
    if is_stream(Path(path)):
        yield Path(path)
        return
    path = Path(path).resolve()
    with scratch_folder(path.parent, ".saving-") as scratch:
        draft = Path(scratch, path.name)
        yield draft
        flush(draft)
        if path.exists():
            shutil.copymode(path, draft)
        if draft.is_dir() and path.is_dir():
            path.rename(Path(scratch, f"{path.name}.earlier"))
        draft.replace(path)
