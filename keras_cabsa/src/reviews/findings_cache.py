"""Remembers a model's findings, so that a killed run resumes and a rerun is quick.

The database holds offsets and labels under a hash of the model and the text, and none of
the reviews' words. If it fails in any way, the work goes on without it.
"""

import contextlib
import hashlib
import json
import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from keras_cabsa.src.data.findings.fields import Field, FieldType, Finding
from keras_cabsa.src.utils.folders import cache_folder

LOCK_SECONDS = 10


class FindingCache:
    """One model's findings. `fingerprint` covers all that changes them."""

    def __init__(self, fields: Sequence[Field], fingerprint: bytes | None) -> None:
        self.fields, self.fingerprint = fields, fingerprint or b""
        self.path = cache_folder() / "findings.sqlite"
        self._store: sqlite3.Connection | None = None
        if fingerprint is None:
            return
        with self._optional():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.path.touch(0o600)
            self.path.chmod(0o600)
            self._store = sqlite3.connect(self.path, timeout=LOCK_SECONDS)
            self._store.execute(
                "CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, found)"
            )

    def get(self, text: str, question: str | None = None) -> list[Finding] | None:
        if self._store:
            with self._optional():
                query = "SELECT found FROM answers WHERE key = ?"
                for (stored,) in self._store.execute(query, [self._key(text, question)]):
                    return [self._with_words(text, each) for each in json.loads(stored)]
        return None

    def put(self, found: Mapping[tuple[str, str | None], Sequence[Finding]]) -> None:
        """Stores the findings of each text under its question."""
        if not self._store:
            return
        rows = [
            (
                self._key(text, question),
                json.dumps([self._without_words(text, x) for x in own]),
            )
            for (text, question), own in found.items()
        ]
        with self._optional(), self._store:
            self._store.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    @contextlib.contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, ValueError, TypeError) as error:
            self.close()
            warnings.warn(
                f"Cannot use the cache {self.path} ({error}), so a killed run will not "
                "resume. If the file is damaged, delete it.",
                stacklevel=2,
            )

    def _key(self, text: str, question: str | None) -> bytes:
        return hashlib.sha256(
            self.fingerprint + ascii((text, question)).encode()
        ).digest()

    def _without_words(self, text: str, finding: Mapping[str, Any]) -> list[Any]:
        values = []
        for field in self.fields:
            value = finding[field.name]
            if field.type is FieldType.QUOTE and value is not None:
                value = text.index(value), len(value)
            elif field.type is FieldType.SPANS:
                value = [(each["start"], each["end"]) for each in value]
            values.append(value)
        return values

    def _with_words(self, text: str, values: list[Any]) -> Any:
        finding = {}
        for field, value in zip(self.fields, values, strict=True):
            if field.type is FieldType.QUOTE and value is not None:
                start, length = value
                value = text[start : start + length]
            elif field.type is FieldType.SPANS:
                value = [{"text": text[a:b], "start": a, "end": b} for a, b in value]
            finding[field.name] = value
        return finding
