"""Makes sure that writing an output loses nothing: no input, and nobody's edits."""

import contextlib
import hashlib
import itertools
import os
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path

from keras_cabsa.src.utils.atomic import is_stream, replacing
from keras_cabsa.src.utils.folders import cache_folder


def check_apart(output: Path, *inputs: str | Path | None) -> None:
    """Refuses to write over an input, under any of its names, or over a file within."""
    if not output.exists():
        return
    for given in filter(None, inputs):
        path = Path(given).expanduser()
        within = path.iterdir() if path.is_dir() else ()
        if any(each.exists() and output.samefile(each) for each in (path, *within)):
            raise ValueError(
                f"Cannot write {output}: this command reads {given}, which would be "
                "lost. Name another place to write."
            )


def check_output(path: Path, *inputs: str | Path | None, is_folder: bool = False) -> None:
    """Refuses, before any work is done, a path that cannot be written or is an input."""
    check_apart(path, *inputs)
    if is_stream(path):
        return
    if path.is_dir() and not is_folder:
        raise ValueError(f"{path} is a folder. Name a file to write.")
    folder = path.resolve().parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write {path}: {folder} is not writable.")


@contextlib.contextmanager
def keeping_edits(path: Path) -> Iterator[Path]:
    """Yields a draft that replaces `path`, and keeps the earlier file if it was edited.

    Each file that we write leaves a receipt, named by its hash, in the cache. An earlier
    file without one has been changed by someone else.
    """
    with replacing(path) as draft:
        yield draft
        if is_stream(path):
            return
        receipt = _receipt(draft)
        with contextlib.suppress(OSError):  # Without receipts, every file is kept.
            receipt.parent.mkdir(0o700, parents=True, exist_ok=True)
            receipt.touch()
        if path.is_file() and path.stat().st_size:
            earlier = _receipt(path)
            if earlier != receipt and not os.path.exists(earlier):  # noqa: PTH110
                _keep_aside(path.resolve())


def _receipt(path: Path) -> Path:
    """Returns the empty file whose presence says that we wrote this content."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return cache_folder() / "written" / digest


def _keep_aside(path: Path) -> None:
    """Copies a file to the first free name like `report.edited-1.html`, and says so."""
    names = (path.with_stem(f"{path.stem}.edited-{at}") for at in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    with replacing(kept) as draft:
        shutil.copy2(path, draft)
    warnings.warn(
        f"{path.name} may have been edited, so that version is now {kept}.", stacklevel=2
    )
