"""Remembers findings and phrase vectors, so a killed run resumes and a rerun is quick.

The database holds offsets, labels and vectors under hashes, and none of the reviews'
words. If it fails in any way, the work goes on without it.
"""

import contextlib
import hashlib
import json
import sqlite3
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from keras_cabsa.src.data.findings.fields import Field, FieldType, Finding
from keras_cabsa.src.utils.folders import cache_folder

LOCK_SECONDS = 10
# A report uses up to three: two models and a phrase encoder.
MAX_MODELS_KEPT = 9
MAX_PHRASES_KEPT = 100_000
_SCHEMA = """
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS models (
        id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint BLOB UNIQUE, last_used INTEGER
    );
    CREATE TABLE IF NOT EXISTS entries (
        model INTEGER REFERENCES models ON DELETE CASCADE,
        key BLOB,
        value BLOB,
        PRIMARY KEY (model, key)
    );
    DROP TABLE IF EXISTS answers; -- An older layout, whose keys no run can match.
"""

# A text, and the question that it answers, if any.
Query = tuple[str, str | None]
_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


class Cache(Generic[_Key, _Value]):
    """One model's entries in the database. A subclass says how a value is stored.

    Opening it drops the entries of all but the models that were last used.

    Args:
        fingerprint: A hash of all that changes the values. With None, nothing is kept.
    """

    def __init__(self, fingerprint: bytes | None) -> None:
        self.path = cache_folder() / "findings.sqlite"
        self._fingerprint = fingerprint or b""
        self._database: sqlite3.Connection | None = None
        if fingerprint is not None:
            with self._closing_on_failure():
                self._open()

    def serialize(self, key: _Key, value: _Value) -> bytes:
        raise NotImplementedError

    def deserialize(self, key: _Key, stored: bytes) -> _Value:
        raise NotImplementedError

    def get(self, keys: Iterable[_Key]) -> Iterator[tuple[_Key, _Value]]:
        """Yields the keys that are stored, with their values, under one lock."""
        if not self._database:
            return
        query = "SELECT value FROM entries WHERE model = ? AND key = ?"
        with self._closing_on_failure(), self._database as database:
            database.execute("BEGIN")
            for key in keys:
                for (stored,) in database.execute(query, self._row_key(key)).fetchall():
                    yield key, self.deserialize(key, stored)

    def put(self, entries: Mapping[_Key, _Value]) -> None:
        if not self._database:
            return
        rows = [
            (*self._row_key(key), self.serialize(key, value))
            for key, value in entries.items()
        ]
        with self._closing_on_failure(), self._database as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def keep_only(self, keys: Iterable[_Key]) -> None:
        """Drops this model's other entries."""
        if not self._database:
            return
        kept = {self._row_key(key) for key in keys}
        with self._closing_on_failure(), self._database as database:
            query = "SELECT model, key FROM entries WHERE model = ?"
            others = set(database.execute(query, [self._model_id])) - kept
            database.executemany(
                "DELETE FROM entries WHERE model = ? AND key = ?", others
            )

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _open(self) -> None:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.path.touch(0o600)
        with contextlib.suppress(OSError):  # Some file systems have no permissions.
            self.path.chmod(0o600)
        self._database = sqlite3.connect(self.path, timeout=LOCK_SECONDS)
        self._database.executescript(_SCHEMA)
        with self._database as database:
            database.execute(
                "INSERT INTO models (fingerprint, last_used) VALUES (?, ?) "
                "ON CONFLICT (fingerprint) DO UPDATE SET last_used = excluded.last_used",
                [self._fingerprint, time.time_ns()],
            )
            query = "SELECT id FROM models WHERE fingerprint = ?"
            (self._model_id,) = database.execute(query, [self._fingerprint]).fetchone()
            database.execute(
                "DELETE FROM models WHERE id NOT IN "
                "(SELECT id FROM models ORDER BY last_used DESC, id DESC LIMIT ?)",
                [MAX_MODELS_KEPT],
            )

    def _row_key(self, key: _Key) -> tuple[int, bytes]:
        digest = hashlib.sha256(self._fingerprint + ascii(key).encode()).digest()
        return self._model_id, digest

    @contextlib.contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """Turns any failure into one warning, after which the cache does nothing."""
        try:
            yield
        except (OSError, sqlite3.Error, ValueError, TypeError) as error:
            self.close()
            warnings.warn(
                f"Cannot use the cache {self.path} ({error}), so a killed run will not "
                "resume. If the file is damaged, delete it.",
                stacklevel=2,
            )


class FindingCache(Cache[Query, Sequence[Finding]]):
    """A model's findings, with offsets in place of each word of the text."""

    def __init__(self, fields: Sequence[Field], fingerprint: bytes | None) -> None:
        super().__init__(fingerprint)
        self.fields = fields

    def serialize(self, key: Query, value: Sequence[Finding]) -> bytes:
        text, _ = key
        return json.dumps([self._without_words(text, each) for each in value]).encode()

    def deserialize(self, key: Query, stored: bytes) -> list[Finding]:
        text, _ = key
        return [self._with_words(text, values) for values in json.loads(stored)]

    def _without_words(self, text: str, finding: Mapping[str, Any]) -> list[Any]:
        values = []
        for field in self.fields:
            value = finding[field.name]
            if field.type is FieldType.QUOTE and value is not None:
                value = (text.index(value), len(value))
            elif field.type is FieldType.SPANS:
                value = [(span["start"], span["end"]) for span in value]
            values.append(value)
        return values

    def _with_words(self, text: str, values: list[Any]) -> Any:
        finding = {}
        for field, value in zip(self.fields, values, strict=True):
            if field.type is FieldType.QUOTE and value is not None:
                start, length = value
                value = text[start : start + length]
            elif field.type is FieldType.SPANS:
                value = [
                    {"text": text[start:end], "start": start, "end": end}
                    for start, end in value
                ]
            finding[field.name] = value
        return finding


class CachedEncoder(Cache[str, np.ndarray]):
    """Gives an encoder's vectors in half precision, and keeps the last report's."""

    def __init__(
        self, encoder: Callable[[Sequence[str]], np.ndarray], fingerprint: bytes
    ) -> None:
        super().__init__(fingerprint)
        self._encoder = encoder
        self._used: set[str] = set()

    def serialize(self, key: str, value: np.ndarray) -> bytes:
        return value.tobytes()

    def deserialize(self, key: str, stored: bytes) -> np.ndarray:
        return np.frombuffer(stored, "float16")

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        distinct = list(dict.fromkeys(phrases))
        room = max(MAX_PHRASES_KEPT - len(self._used), 0)
        self._used.update(distinct[:room])
        vectors = dict(self.get(distinct))
        new = [phrase for phrase in distinct if phrase not in vectors]
        if new:
            vectors.update(zip(new, self._encoder(new).astype("float16"), strict=True))
            self.put({phrase: vectors[phrase] for phrase in new if phrase in self._used})
        return np.array([vectors[phrase] for phrase in phrases], "float32")

    def forget_unused(self) -> None:
        """Drops the vectors of the phrases that this report did not ask for."""
        self.keep_only(self._used)
