"""The key of a resumable run: a hash of everything that the run's result depends on."""

import dataclasses
import hashlib
import os
import types
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example


def run_key(*parts: Any) -> str:
    """Returns a hash of the content of `parts`, which is the same in every process.

    A function counts by its code, and by the values and helpers that it refers to. Rows
    count by all that a model can learn from them, and not by where they were read.

    Example:
        >>> run_key(lambda rows: 1) == run_key(lambda rows: 2)
        False
    """
    content = _Contents().of(parts)
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def file_stamps(name: Any) -> list[tuple[str, int, int]]:
    """Returns the name, size and time of change of a file, or of each file in a folder.

    The list is empty if `name` is not the path of either.
    """
    if not isinstance(name, str | os.PathLike):
        return []
    path = Path(name).expanduser()
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns)
        for file in files
        if file.is_file()
    ]


def changed_fields(record: Any) -> dict[str, Any]:
    """Returns a dataclass's fields that are not at their default.

    A release that adds a field thus keeps the keys of the runs that do not use it.
    """
    return {
        field.name: getattr(record, field.name)
        for field in dataclasses.fields(record)
        if getattr(record, field.name) != field.default
    }


class _Contents:
    """Reduces any value to nested lists of plain ones."""

    def __init__(self) -> None:
        # Each object is held, so that no later one can get its `id`.
        self._seen: dict[int, tuple[int, Any]] = {}

    def of(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | bytes | int | float):
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, list | tuple):
            return [self.of(each) for each in value]
        if isinstance(value, Mapping):
            return ["mapping", sorted(map(self.of, value.items()), key=ascii)]
        if isinstance(value, Set):
            return ["set", sorted(map(self.of, value), key=ascii)]
        if isinstance(value, type | types.ModuleType):
            return value.__name__
        if isinstance(value, Example):
            return self.of(_row_state(value))
        if isinstance(value, AspectDataset):
            rows = value.examples, value.unlabelled
            return self.of([rows, value.labels, value.categories])
        if id(value) in self._seen:
            position, _ = self._seen[id(value)]
            return ["seen", position]
        self._seen[id(value)] = (len(self._seen), value)
        return [type(value).__name__, self.of(_state(value))]


def _row_state(row: Example) -> dict[str, Any]:
    fields = changed_fields(row)
    fields.pop("place", None)
    if row.audio:
        fields["audio"] = row.audio, file_stamps(row.audio)
    return fields


def _state(value: Any) -> Any:
    """Returns what tells an object from others of its type."""
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return value.tolist()
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, types.FunctionType):
        return _function_state(value)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names
    if hasattr(value, "get_config"):
        return _keras_state(value)
    try:
        reduced = value.__reduce_ex__(4)  # What pickle would store.
    except Exception:  # Such as an open file or a lock, each with an error of its own.
        return repr(value)
    if isinstance(reduced, str):
        return reduced
    return [
        list(part) if isinstance(part, Iterator) else _named(part) for part in reduced
    ]


def _named(value: Any) -> Any:
    return value.__qualname__ if isinstance(value, types.FunctionType) else value


def _keras_state(value: Any) -> Any:
    config = dict(value.get_config())
    config.pop("name", None)  # Keras numbers the objects of a process.
    weights = [keras.ops.convert_to_numpy(x) for x in getattr(value, "weights", ())]
    # KerasHub leaves a tokenizer's vocabulary out of its config.
    vocabulary = value.get_vocabulary() if hasattr(value, "get_vocabulary") else None
    return config, weights, vocabulary


def _function_state(function: types.FunctionType) -> Any:
    used = {}
    for name in sorted(_names_in(function.__code__) & function.__globals__.keys()):
        value = function.__globals__[name]
        is_own = getattr(value, "__module__", None) == function.__module__
        used[name] = value if is_own else _named(value)
    enclosed = [_cell_content(cell) for cell in function.__closure__ or ()]
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, defaults, enclosed, used


def _names_in(code: types.CodeType) -> set[str]:
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return set(code.co_names).union(*map(_names_in, inner))


def _cell_content(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return None
