"""Opens a pretrained backbone by name, and says truly why if it cannot."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import keras

from keras_cabsa._core.atomic import AnyPath
from keras_cabsa.backbones.keras_hub_format import KerasHubCheckpoint
from keras_cabsa.backbones.sources import HUB, Source
from keras_cabsa.backbones.transformers_format import TransformersCheckpoint

Checkpoint = KerasHubCheckpoint | TransformersCheckpoint


class CheckpointError(ValueError):
    """A backbone that cannot be loaded. The message names it and the cause."""


@contextlib.contextmanager
def opened(name: AnyPath, revision: str | None = None) -> Iterator[Checkpoint]:
    """Yields a checkpoint whose config has been checked, and its weights not yet read.

    A `revision` is preferred where the hub has it. A mirror may hold only the newest.
    """
    source = Source(name)
    try:
        if revision and source.repository and not source.revision:
            pinned = Source(f"{source.name}@{revision}")
            source.commit = pinned.commit if pinned.file("config.json") else ""
        config = source.json("config.json")
        if not config and source.repository:
            raise ValueError("the hub has no config.json under that name")
        if not config and source.is_folder:
            raise ValueError("the folder has no config.json")
        if not config and "/" in source.name and "://" not in source.name:
            raise ValueError(
                f"there is no such folder. A model on Hugging Face is {HUB}owner/name"
            )
        if config and "class_name" not in config:
            yield TransformersCheckpoint(source, config)
        else:
            yield KerasHubCheckpoint(source, config)
    except Exception as error:  # Each hub's client and each format has its own errors.
        cause = str(error)[:600] if isinstance(error, ValueError) else repr(error)[:600]
        raise CheckpointError(
            f"Cannot load the backbone {os.fspath(name)!r}: {cause.rstrip('.')}."
        ) from error


def load(backbone: Any, tokenizer: Any = None) -> tuple[keras.Model, Any]:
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
