"""Converts a model to ONNX graphs on first use, keeps them in the cache, and runs them.

A folder of graphs is named by a hash of all that shapes them. It gets that name only when
it is whole, and holds a checksum of each file, so two runs at once need no lock.
"""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

import numpy as np
import onnxruntime

from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.src.data.preprocessing.tokenizers import (
    BytePairTokenizer,
    WordPieceTokenizer,
)
from keras_cabsa.src.serving.subprocesses import SubprocessError, run_on_tensorflow
from keras_cabsa.src.utils.atomic import naming_full_disk, rename, scratch_folder
from keras_cabsa.src.utils.folders import cache_folder, source_hash

DESCRIPTION_FILE = "description.json"
ERROR_FILE = "error.txt"
_CHECKSUMS_FILE = "checksums.json"
# Each takes a hundred megabytes or more, but several environments may share the cache.
MAX_VERSIONS_KEPT = 3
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
_TOKENIZERS = {
    kind.__name__: kind
    for kind in (BytePairTokenizer, SentencePieceTokenizer, WordPieceTokenizer)
}

FULL_RANGE = 127
# Without VNNI, x86 sums two products in 16 bits. In this range, that overflows only where
# two neighbouring weights and their inputs are all large, which costs less than rounding
# to a range of 64 does.
_REDUCED_RANGE = 96
# The ONNX model `y = MatMulInteger(x, w)`, for square matrices of uint8 and int8. It is
# written out, since importing `onnx` to build it would slow every run.
_INTEGER_PRODUCT = bytes.fromhex(
    "08073a640a1a0a01780a0177120179220d4d61744d756c496e74656765723a001201675a150a0178"
    "12100a0e0802120a0a0312014e0a0312014e5a150a017712100a0e0803120a0a0312014e0a031201"
    "4e62150a017912100a0e0806120a0a0312014e0a0312014e42040a00100d"
)


@functools.cache
def quantization_range() -> int:
    """Returns the largest int8 weight to use here, by trying whether sums overflow."""
    size = 64
    inputs = np.full((size, size), 255, "uint8")
    weights = np.full((size, size), FULL_RANGE, "int8")
    session = onnxruntime.InferenceSession(
        _INTEGER_PRODUCT, providers=["CPUExecutionProvider"]
    )
    (sums,) = session.run(None, {"x": inputs, "w": weights})
    is_exact = (sums == size * 255 * FULL_RANGE).all()
    return FULL_RANGE if is_exact else _REDUCED_RANGE


class ConversionError(RuntimeError):
    """A conversion failed for a cause that need not stop the Keras model."""


class Graphs:
    """One model's converted graphs, each in a session of ONNX Runtime.

    Args:
        converter: The module whose `convert(folder, name, *options)` writes them. It is
            imported in another process, which alone has to hold TensorFlow.
        name: The model's name.
        options: More arguments of `convert`, which must not change the graphs.
        files: The model's own files.

    Attributes:
        key: A hash of the model, this package's code and the libraries' versions.
        description: What the conversion noted of the model.
        preprocessor: Turns text into the graphs' inputs.
    """

    def __init__(
        self,
        converter: str,
        name: str,
        *,
        options: Sequence[str] = (),
        files: Iterable[Path] = (),
    ) -> None:
        versions = [metadata.version(library) for library in _LIBRARIES]
        identity = json.dumps([converter, name, quantization_range(), versions])
        digest = hashlib.sha256(source_hash() + identity.encode())
        for path in files:
            digest.update(path.read_bytes())
        self.key = digest.digest()

        folder = cache_folder() / "graphs" / Path(name).name / self.key.hex()[:24]
        contents = read_folder(folder)
        if contents is None:
            contents = _convert(converter, name, options)
            store_folder(folder, contents)
        self.description = json.loads(contents.pop(DESCRIPTION_FILE))

        config = self.description["preprocessor"]
        class_name, tokenizer_config = config["tokenizer"]
        tokenizer = _TOKENIZERS[class_name].from_config(tokenizer_config)
        self.preprocessor = Preprocessor(**config | {"tokenizer": tokenizer})
        # Each file is let go as soon as its session is open.
        self._sessions = {
            Path(file).stem: _open_session(contents.pop(file)) for file in list(contents)
        }

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns a graph's outputs by name. It takes from `inputs` what it needs."""
        session = self._sessions[graph]
        feed = {each.name: inputs[each.name] for each in session.get_inputs()}
        names = [each.name for each in session.get_outputs()]
        return dict(zip(names, session.run(names, feed), strict=True))


def _open_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A batch a core beats all cores on each batch.
    options.log_severity_level = 3  # Errors only.
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    # It would keep a copy of the file, to fall back on.
    session.disable_fallback()
    session._model_bytes = None
    return session


def _convert(converter: str, name: str, options: Sequence[str]) -> dict[str, bytes]:
    """Returns the files that the converter writes."""
    print(
        f"Preparing {Path(name).name} for this machine. That first downloads its "
        "pretrained network, unless it is here already.",
        file=sys.stderr,
        flush=True,
    )
    with (
        naming_full_disk(tempfile.gettempdir()),
        tempfile.TemporaryDirectory() as scratch,
    ):
        try:
            run_on_tensorflow(
                f"{__package__}.converting",
                "main",
                [converter, scratch, name, *options],
                shows_output=True,
            )
        except SubprocessError as error:
            cause = "\n".join(str(error).splitlines()[-3:])[-500:]
            raise ConversionError(
                f"Converting {name} to int8 failed:\n{cause}"
            ) from error
        contents = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
    if ERROR_FILE in contents:
        raise ValueError(contents[ERROR_FILE].decode())
    return contents


def _checksums(contents: Mapping[str, bytes]) -> dict[str, int]:
    return {name: zlib.crc32(content) for name, content in contents.items()}


def read_folder(folder: Path) -> dict[str, bytes] | None:
    """Returns a cached folder's files, or None if any is missing or damaged."""
    try:
        checksums = json.loads((folder / _CHECKSUMS_FILE).read_bytes())
        contents = {name: (folder / name).read_bytes() for name in checksums}
    except (OSError, ValueError, TypeError):
        return None
    if DESCRIPTION_FILE not in contents or _checksums(contents) != checksums:
        return None
    with contextlib.suppress(OSError):
        os.utime(folder)  # Marks it as used, so that it is among the last to go.
    return contents


def store_folder(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Caches the files as `folder`, or warns if it cannot."""
    try:
        cache_folder().mkdir(0o700, parents=True, exist_ok=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder, ignore_errors=True)  # A damaged one.
        _remove_old_versions(folder.parent)
        with scratch_folder(folder.parent, ".converting-") as scratch:
            draft = scratch / folder.name
            draft.mkdir()
            for name, content in contents.items():
                (draft / name).write_bytes(content)
            (draft / _CHECKSUMS_FILE).write_text(json.dumps(_checksums(contents)))
            rename(draft, folder)
    except OSError as error:
        if read_folder(folder) is None:  # Or else another run has just stored the same.
            warnings.warn(f"Cannot use the cache {folder} ({error}).", stacklevel=2)


def _remove_old_versions(parent: Path) -> None:
    """Makes room for one more version of a model, beside those last used."""
    versions = parent.glob("[0-9a-f]*")
    newest_first = sorted(versions, key=lambda path: path.stat().st_mtime, reverse=True)
    for folder in newest_first[MAX_VERSIONS_KEPT - 1 :]:
        shutil.rmtree(folder, ignore_errors=True)
