"""Keeps converted graphs in the user's cache, and runs them.

A folder of graphs is named by a hash of all that shapes them. It gets that name only when
it is whole, and holds a checksum of each file, so two runs at once need no lock.

Tells how finely this CPU lets weights be rounded.
"""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from keras_cabsa.src.utils.atomic import naming_full_disk, rename, scratch_folder
from keras_cabsa.src.utils.folders import cache_folder, source_hash

_ALL_LEVELS = 127
# Without VNNI, x86 sums two products in 16 bits. With these levels, that overflows only
# where two neighbouring weights and their inputs are all large, which costs less than
# rounding to 64 levels does.
_FEWER_LEVELS = 96
# The graph `y = MatMulInteger(x, w)`, ready made, since importing `onnx` is slow.
_PRODUCT = bytes.fromhex(
    "08073a640a1a0a01780a0177120179220d4d61744d756c496e74656765723a001201675a150a0178"
    "12100a0e0802120a0a0312014e0a0312014e5a150a017712100a0e0803120a0a0312014e0a031201"
    "4e62150a017912100a0e0806120a0a0312014e0a0312014e42040a00100d"
)
_SIZE = 64


@functools.cache
def weight_levels() -> int:
    """Tries the largest products that int8 allows, and sees whether they overflow."""
    session = onnxruntime.InferenceSession(_PRODUCT, providers=["CPUExecutionProvider"])
    x = np.full((_SIZE, _SIZE), 255, "uint8")
    (sums,) = session.run(None, {"x": x, "w": np.full(x.shape, _ALL_LEVELS, "int8")})
    return _ALL_LEVELS if (sums == _SIZE * 255 * _ALL_LEVELS).all() else _FEWER_LEVELS


_LIBRARIES = (
    "keras",
    "keras-hub",
    "tensorflow",
    "tf2onnx",
    "onnx",
    "onnxruntime",
    "tokenizers",
    "sentencepiece",
)
_CHECKSUMS = "checksums.json"


class Graphs:
    """What `converting.py` makes of `arguments`. `files` are the model's own.

    Attributes:
        key: A hash of the model, this package's code and the libraries' versions.
        description: What the conversion noted of the model.
    """

    def __init__(self, arguments: list[str], files: Iterable[Path] = ()) -> None:
        # A base under another name has the same weights, so later arguments are no part.
        versions = [*arguments[:2], weight_levels(), *map(metadata.version, _LIBRARIES)]
        digest = hashlib.sha256(source_hash() + json.dumps(versions).encode())
        for path in files:
            digest.update(path.read_bytes())
        self.key, name = digest.digest(), Path(arguments[1]).name
        folder = cache_folder() / "graphs" / name / self.key.hex()[:24]
        contents = _read(folder) or _converted(arguments, folder)
        self.description = json.loads(contents.pop("description.json"))
        options = onnxruntime.SessionOptions()
        # A batch a core is faster than all cores on each batch.
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_pattern = False
        self._sessions = {
            Path(name).stem: onnxruntime.InferenceSession(
                contents.pop(name), options, ["CPUExecutionProvider"]
            )
            for name in [*contents]
        }
        for session in self._sessions.values():
            session.disable_fallback()
            session._model_bytes = (
                None  # It would keep a copy of the file, for a fallback.
            )

    def run(self, name: str, inputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        session = self._sessions[name]
        feed = {each.name: inputs[each.name] for each in session.get_inputs()}
        names = [each.name for each in session.get_outputs()]
        return dict(zip(names, session.run(names, feed), strict=True))


def _read(folder: Path) -> dict[str, bytes] | None:
    """Returns a folder's files, or None if any is missing or damaged."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        sums = json.loads((folder / _CHECKSUMS).read_bytes())
        contents = {name: (folder / name).read_bytes() for name in sums}
        if "description.json" in sums and sums == {
            k: zlib.crc32(x) for k, x in contents.items()
        }:
            return contents
    return None


def _converted(arguments: list[str], folder: Path) -> dict[str, bytes]:
    print(f"Preparing {folder.parent.name} for this machine, once.", file=sys.stderr)
    with (
        naming_full_disk(tempfile.gettempdir()),
        tempfile.TemporaryDirectory() as scratch,
    ):
        command = [
            sys.executable,
            "-P",
            "-m",
            "keras_cabsa.src.serving.int8.converting",
            scratch,
            *arguments,
        ]
        settings = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
        settings["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        done = subprocess.run(command, env=os.environ | settings, capture_output=True)
        if done.returncode:
            raise RuntimeError(
                f"Converting {arguments[1]} to int8 failed, so pass --full-precision. "
                + done.stderr.decode(errors="replace")[-500:]
            )
        contents = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
    if "error.txt" in contents:
        raise ValueError(contents["error.txt"].decode())
    try:
        _store(contents, folder)
    except OSError as error:
        if not _read(folder):  # Or else another run has just stored the same.
            warnings.warn(f"Cannot use the cache {folder} ({error}).", stacklevel=2)
    return contents


def _store(contents: Mapping[str, bytes], folder: Path) -> None:
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder.parent, ".converting-") as scratch:
        (draft := scratch / folder.name).mkdir()
        for name, content in contents.items():
            (draft / name).write_bytes(content)
        sums = {name: zlib.crc32(content) for name, content in contents.items()}
        (draft / _CHECKSUMS).write_text(json.dumps(sums))
        # Those of other versions go too, since each takes a hundred megabytes or more.
        for earlier in folder.parent.glob("[0-9a-f]*"):
            shutil.rmtree(earlier, ignore_errors=True)
        rename(draft, folder)
