"""Opens a model or a phrase encoder for `report` and `predict`, in the faster runtime."""

import contextlib
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from keras_cabsa.src.data.findings.fields import Fields, Finding
from keras_cabsa.src.reviews.cache import CachedEncoder
from keras_cabsa.src.reviews.phrase_vectors import Embed, Int8Encoder
from keras_cabsa.src.serving.int8.graphs import ConversionError
from keras_cabsa.src.serving.int8.model import Int8Model
from keras_cabsa.src.utils import framework, gpu_driver
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.folders import TOPIC_ENCODERS, ready_names


class Runtime(Protocol):
    """Says how a model's answers are computed."""

    def precision(self) -> str:
        """Returns the type of the largest matrix products, such as "int8"."""

    def describe_device(self) -> str:
        """Returns a sentence on the device and the precision."""


class Model(Protocol):
    """What the report and `predict` ask of a model.

    An `AspectClassifier` and an `Int8Model` offer it, and so do the `StoredFindings` of a
    file that Spark has analyzed. Each member means what it does on the first.
    """

    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def fields(self) -> Fields: ...

    @property
    def training_data(self) -> tuple[str, ...]: ...

    @property
    def finds_aspects(self) -> bool: ...

    @property
    def reads_english_only(self) -> bool: ...

    @property
    def predictor(self) -> Runtime: ...

    def fingerprint(self) -> bytes | None:
        """Returns a hash of all that changes the findings, or None to cache none."""

    def analyze(
        self, texts: Sequence[str], *, questions: Sequence[str | None]
    ) -> list[list[Finding]]:
        """Returns the findings of each text, read as the answer to its question."""


def open_model(
    name: AnyPath,
    backbone: AnyPath | None = None,
    *,
    exact: bool = False,
    mixed_precision: bool = False,
    run_eagerly: bool = False,
) -> Model:
    """Opens a stored model. On a CPU, a ready one runs in int8.

    Args:
        name: What `models.load` takes.
        backbone: Where its base is, if not under its stored name.
        exact: Whether to run the Keras model, in the precision that is given.
        mixed_precision: With `exact`, whether to use bfloat16 where that is faster.
        run_eagerly: Whether a Keras model skips tracing, as suits a few rows.
    """
    is_ready = name in ready_names() and not Path(name).exists()
    if is_ready and backbone is not None:
        _check_exists(backbone)
    if is_ready and not exact and not _uses_gpu():
        with _falling_back_to_keras():
            return Int8Model(str(name), backbone)
    framework.start()
    from keras_cabsa.src.models.loading import load

    model = load(name, compile=False, backbone=backbone)
    if exact:
        model.mixed_precision = mixed_precision
    model.predictor.run_eagerly = run_eagerly
    return model


def open_on_own_base(
    name: AnyPath, backbones: Sequence[AnyPath], *, may_fetch: bool, exact: bool
) -> Model:
    """Opens a model on the first of `backbones` that has the hash of its base.

    Args:
        may_fetch: Whether to use the base's stored name if none has, as when they are
            meant for another model of the same report.
    """
    if name in ready_names():
        for backbone in backbones:
            _check_exists(backbone)
    candidates: list[AnyPath | None] = list(backbones)
    if may_fetch or not candidates:
        candidates.append(None)
    if len(candidates) == 1:
        return open_model(name, candidates[0], exact=exact)
    failures = []
    for candidate in candidates:
        try:
            return open_model(name, candidate, exact=exact)
        except ValueError as error:
            failures.append(str(error))
    raise ValueError(
        "\n".join([f"{name} needs its own base, and `backbone` may repeat.", *failures])
    )


def open_encoder(name: AnyPath, *, exact: bool = False) -> Embed:
    """Opens a sentence encoder. On a CPU, the usual ones run in int8 unless `exact`."""
    if name in TOPIC_ENCODERS and not exact and not _uses_gpu():
        with _falling_back_to_keras():
            return Int8Encoder(str(name))
    framework.start()
    from keras_cabsa.src.reviews.phrase_encoder import PhraseEncoder

    return PhraseEncoder(name)


@contextlib.contextmanager
def opened_encoder(name: AnyPath | Embed, *, exact: bool, cache: bool) -> Iterator[Embed]:
    """Yields one report's encoder, behind the cache if it runs in int8."""
    encoder = name if callable(name) else open_encoder(name, exact=exact)
    if not (cache and isinstance(encoder, Int8Encoder)):
        yield encoder
        return
    with contextlib.closing(CachedEncoder(encoder, encoder.fingerprint)) as cached:
        yield cached
        cached.forget_unused()


def _check_exists(backbone: AnyPath) -> None:
    """Refuses a missing folder, which a cached graph would never come to open."""
    is_remote = "://" in os.fspath(backbone)
    if not is_remote and not Path(backbone).expanduser().is_dir():
        raise ValueError(f"`backbone` (--backbone): there is no folder {backbone}.")


@contextlib.contextmanager
def _falling_back_to_keras() -> Iterator[None]:
    """Turns a failed conversion into a warning, so that the code after it runs."""
    try:
        yield
    except ConversionError as error:
        warnings.warn(f"{error}\nSo it runs in float32, which is slower.", stacklevel=2)


def _uses_gpu() -> bool:
    """Tells whether Keras would use a GPU, and imports it only if there may be one."""
    if sys.platform == "win32" and _configured_backend() == "tensorflow":
        return False  # It has no build for a GPU there.
    if not gpu_driver.lists_gpu():
        return False
    framework.start()
    from keras_cabsa.src.utils import backends, devices

    devices.warn_of_unusable_gpu()
    return backends.has_gpu()


def _configured_backend() -> str:
    """Returns the backend that Keras will take, without importing it."""
    if os.environ.get("KERAS_BACKEND"):
        return os.environ["KERAS_BACKEND"]
    home = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
    try:
        return json.loads((home / "keras.json").read_bytes())["backend"]
    except (OSError, ValueError, KeyError):
        return "tensorflow"
