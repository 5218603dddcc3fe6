"""Opens a model or a topic encoder for `report` and `predict`, in the faster runtime."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_cabsa.src.reviews.embedding_cache import RememberingEncoder
from keras_cabsa.src.serving.int8.model import Int8Encoder, Int8Model
from keras_cabsa.src.utils import framework
from keras_cabsa.src.utils.folders import TOPIC_ENCODERS, ready_names


def _may_have_gpu() -> bool:
    """Asks the driver, since asking a framework would mean importing it."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or not (program := shutil.which("nvidia-smi")):
        return False
    return "GPU" in subprocess.run([program, "-L"], capture_output=True, text=True).stdout


def _uses_gpu() -> bool:
    if not _may_have_gpu():
        return False
    framework.start()
    from keras_cabsa.src.utils import backends

    return backends.has_gpu()


def open_model(name: Any, backbone: Any = None, *, exact: bool = False) -> Any:
    """On a CPU, a ready model runs in int8 unless it has to be `exact`."""
    is_ready = name in ready_names() and not Path(name).exists()
    if is_ready and not exact and not _uses_gpu():
        return Int8Model(name, backbone)
    framework.start()
    from keras_cabsa.src.models.loading import load

    model = load(name, compile=False, backbone=backbone)
    if exact:
        model.mixed_precision = False
    return model


@contextlib.contextmanager
def opened_encoder(name: Any, *, exact: bool, cache: bool) -> Iterator[Any]:
    """Gives a function from phrases to unit vectors. `name` may be one already."""
    encoder = name if callable(name) else open_encoder(name, exact=exact)
    if not (cache and isinstance(encoder, Int8Encoder)):
        yield encoder
        return
    yield (remembering := RememberingEncoder(encoder))
    remembering.save()


def open_encoder(name: Any, *, exact: bool = False) -> Any:
    if name in TOPIC_ENCODERS and not exact and not _uses_gpu():
        return Int8Encoder(name)
    framework.start()
    from keras_cabsa.src.reviews.phrase_encoder import PhraseEncoder

    return PhraseEncoder(name)
