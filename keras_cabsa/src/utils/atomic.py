"""Writing that leaves either the earlier file or folder, or the new one, whole."""

import contextlib
import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

AnyPath = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SECONDS_BETWEEN_RENAMES = (0.1, 0.2, 0.5, 1.0, 2.0)
_SECONDS_UNTIL_ABANDONED = 24 * 60 * 60
_RANDOM_DIGITS = 12


class DiskFullError(OSError):
    """A write that found no room. The message names the folder."""


@contextlib.contextmanager
def naming_full_disk(folder: AnyPath) -> Iterator[None]:
    """Turns any library's error for a full disk into one line that names `folder`."""
    try:
        yield
    except Exception as error:
        if _is_named(error):
            raise
        for code in _NO_ROOM:
            if _has_code(error, code):
                message = f"Cannot write in {folder}: {os.strerror(code)}."
                raise DiskFullError(message) from error
        raise


def _is_named(error: BaseException | None) -> bool:
    """Tells whether an error, or one that caused it, names a full folder already."""
    while error and not isinstance(error, DiskFullError):
        error = error.__cause__
    return error is not None


def _has_code(error: Exception, code: int) -> bool:
    if getattr(error, "errno", None) == code:
        return True
    # TensorFlow and safetensors give only the system's words, and lxml the code's name.
    return os.strerror(code) in str(error) or f"IO_{errno.errorcode[code]}" in str(error)


def flush(path: Path) -> None:
    """Makes sure that a file, or each file in a folder, has reached the disk."""
    for each in filter(Path.is_file, [path, *path.rglob("*")]):
        with each.open("r+b") as file:
            os.fsync(file.fileno())


def is_stream(path: Path) -> bool:
    """Tells whether a path is a pipe or a device, which cannot be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def rename(source: Path, target: Path) -> None:
    """Renames over `target`, and waits out a refusal, as by a virus scanner."""
    for seconds in _SECONDS_BETWEEN_RENAMES:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(seconds)
    source.replace(target)


@contextlib.contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Yields a new folder in `parent`, and removes it afterwards.

    Those that killed runs left there go too, once they have not changed for a day.
    """
    for other in parent.glob(prefix + "[0-9a-f]" * _RANDOM_DIGITS):
        if _is_abandoned(other):
            shutil.rmtree(other, ignore_errors=True)
    folder = parent / _random_name(prefix)
    with naming_full_disk(parent):
        # On Windows, a file that is renamed out of a private folder would stay private.
        folder.mkdir(0o777 if os.name == "nt" else 0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _random_name(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:_RANDOM_DIGITS]


def _is_abandoned(folder: Path) -> bool:
    try:
        changed = max(each.stat().st_mtime for each in (folder, *folder.rglob("*")))
    except OSError:  # Its owner is at work in it.
        return False
    return time.time() - changed > _SECONDS_UNTIL_ABANDONED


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
            _replace_folder(draft, path)
        else:
            rename(draft, path)


def _replace_folder(draft: Path, path: Path) -> None:
    """Swaps two folders, which takes two renames, and undoes the first on a failure."""
    # Outside the scratch folder, so that no clean-up can take the only copy.
    earlier = path.with_name(_random_name(f"{path.name}.earlier-"))
    try:
        rename(path, earlier)
        rename(draft, path)
    finally:
        if earlier.exists() and not path.exists():
            rename(earlier, path)
        if not draft.exists():
            shutil.rmtree(earlier, ignore_errors=True)
