"""Keeps the last report's vectors of phrases, so that a rerun need not encode them."""

import contextlib
import hashlib
from collections.abc import Sequence
from itertools import islice

import numpy as np

from keras_cabsa.src.serving.int8.model import Int8Encoder
from keras_cabsa.src.utils.atomic import replacing
from keras_cabsa.src.utils.folders import cache_folder

_MOST_PHRASES = 100_000
_HASH_BYTES = 16


class RememberingEncoder:
    """Gives `encoder`'s vectors. A file that cannot be used only makes it slower."""

    def __init__(self, encoder: Int8Encoder) -> None:
        self._encoder, self._path = encoder, cache_folder() / "phrases" / "last.npz"
        self._known: dict[bytes, np.ndarray] = {}
        self._used: dict[bytes, np.ndarray] = {}
        # Damage surfaces from zipfile, NumPy or Python's own parser.
        with contextlib.suppress(Exception), np.load(self._path) as stored:
            keys = map(bytes, stored["keys"])
            self._known = dict(zip(keys, stored["vectors"], strict=True))

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        keys = {phrase: self._key(phrase) for phrase in phrases}
        found = {key: self._known[key] for key in keys.values() if key in self._known}
        if new := [phrase for phrase, key in keys.items() if key not in found]:
            vectors = self._encoder(new).astype("float16")
            found |= dict(zip((keys[x] for x in new), vectors, strict=True))
        room = max(_MOST_PHRASES - len(self._used), 0)
        self._used |= {key: found[key] for key in islice(keys.values(), room)}
        return np.array([found[keys[phrase]] for phrase in phrases], "float32")

    def _key(self, phrase: str) -> bytes:
        salted = self._encoder.fingerprint + ascii(phrase).encode()
        return hashlib.sha256(salted).digest()[:_HASH_BYTES]

    def save(self) -> None:
        """Replaces the file with the phrases that were asked for."""
        keys = np.frombuffer(b"".join(self._used), "uint8").reshape(-1, _HASH_BYTES)
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(self._path) as draft:
                np.savez(draft, keys=keys, vectors=[*self._used.values()])
