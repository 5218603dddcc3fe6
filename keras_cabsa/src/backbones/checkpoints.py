"""Opens a pretrained backbone by name, and checks it as the base of a preset.

A preset knows its base by name, commit and hash. `transformers_format` says why such
checkpoints are read here, and not by KerasHub's converters.
"""

import contextlib
import hashlib
import os
import warnings
from collections.abc import Callable, Iterator

import keras
import numpy as np

from keras_cabsa.src.backbones.keras_hub_format import KerasHubCheckpoint
from keras_cabsa.src.backbones.sources import HUB, Source, UnavailableError
from keras_cabsa.src.backbones.transformers_format import TransformersCheckpoint
from keras_cabsa.src.data.preprocessing.tokenizers import Tokenizer
from keras_cabsa.src.utils.atomic import AnyPath

Checkpoint = KerasHubCheckpoint | TransformersCheckpoint


class CheckpointError(ValueError):
    """A backbone that cannot be loaded. The message names it and the cause."""


@contextlib.contextmanager
def opened(name: AnyPath, revision: str | None = None) -> Iterator[Checkpoint]:
    """Yields a checkpoint whose config has been checked, and its weights not yet read.

    A `revision` is preferred where it can be had. A mirror may hold only the newest, and
    so may the cache when offline. A preset's hash then still guards the weights.
    """
    source = Source(name)
    try:
        if revision and source.repository and not source.revision:
            pinned = Source(f"{source.name}@{revision}")
            with contextlib.suppress(UnavailableError):
                if pinned.file("config.json"):
                    source.commit = pinned.commit
        config = source.json("config.json")
        if not config:
            _check_could_be_preset(source)
        if config and "class_name" not in config:
            yield TransformersCheckpoint(source, config)
        else:
            yield KerasHubCheckpoint(source, config)
    except Exception as error:  # Each hub's client and each format has its own errors.
        cause = str(error) if isinstance(error, ValueError) else repr(error)
        message = (
            f"Cannot load the backbone {os.fspath(name)!r}: {cause[:600].rstrip('.')}."
        )
        if source.unchecked:
            message += f" {_offline_note(source)}"
        raise CheckpointError(message) from error
    if source.unchecked:
        warnings.warn(f"{_offline_note(source)} It was loaded without.", stacklevel=3)


def _offline_note(source: Source) -> str:
    files = ", ".join(source.unchecked)
    return f"The hub cannot be reached, and the cache of {source.name} lacks {files}."


def _check_could_be_preset(source: Source) -> None:
    """Refuses a source without a config.json, unless KerasHub may know its name."""
    if source.repository:
        raise ValueError("the hub has no config.json under that name")
    if source.is_folder:
        raise ValueError("the folder has no config.json")
    if "/" in source.name and "://" not in source.name:
        raise ValueError(
            f"there is no such folder. A model on Hugging Face is {HUB}owner/name"
        )


def load(
    backbone: AnyPath | keras.Model, tokenizer: Tokenizer | keras.Layer | None = None
) -> tuple[keras.Model, Tokenizer | keras.Layer]:
    """Returns a pretrained KerasHub backbone, and its tokenizer.

    A checkpoint that would not give the outputs of `transformers` is refused before
    its weights are fetched.

    Args:
        backbone: `hf://owner/name` with any `@revision`, a folder, or a KerasHub preset.
            A backbone object is returned as it is.
        tokenizer: One to use in place of the checkpoint's.
    """
    if not isinstance(backbone, str | os.PathLike):
        if tokenizer is None:
            raise ValueError(
                "A backbone object does not know its vocabulary: pass `tokenizer=` too."
            )
        return backbone, tokenizer
    with opened(backbone) as checkpoint:
        tokenizer = checkpoint.tokenizer() if tokenizer is None else tokenizer
        return checkpoint.backbone(), tokenizer


def read_base(
    checkpoint: Checkpoint,
    backbone: keras.Model,
    use: Callable[[keras.Variable, np.ndarray], object],
) -> str:
    """Calls `use` with each weight and the base's value, and returns the base's hash.

    That depends on the values alone: not on their order, names or file.
    """
    digests = []
    for weight, array in zip(backbone.weights, checkpoint.arrays(backbone), strict=True):
        array = np.ascontiguousarray(array, "float32")
        digests.append(hashlib.sha256(array.data).digest())
        use(weight, array)
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def load_base(checkpoint: Checkpoint, backbone: keras.Model, sha256: str) -> None:
    """Gives `backbone` the checkpoint's weights, which must have that hash."""
    found = read_base(checkpoint, backbone, lambda weight, array: weight.assign(array))
    if found != sha256:
        raise ValueError(
            f"it is not the expected base: its weights have the hash {found[:12]}, and "
            f"not {sha256[:12]}"
        )
