"""Findings that Spark wrote beside their reviews, which stand in for a model."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any

from keras_cabsa.src.data.findings.fields import Fields, kind_of, record
from keras_cabsa.src.reviews.reading.source import ReviewRow

_POLARITIES = ("negative", "neutral", "positive")


class _NoRuntime:
    """Says how stored findings are computed, which is not at all."""

    def precision(self) -> str:
        return "float32"

    def describe_device(self) -> str:
        return "The findings are the file's own, so no model runs."


class StoredFindings:
    """Has what a report uses of a model. `column` is the struct that Spark added."""

    finds_aspects = True
    reads_english_only = False
    training_data = ()

    def __init__(self, column: str) -> None:
        self.column = column
        self.name = "an exported model"
        self.predictor = _NoRuntime()
        self.labels: tuple[str, ...] = _POLARITIES
        self._categories: set[str] = set()
        self._found: dict[str, tuple[str | None, list[Any]]] = {}

    def take(self, row: ReviewRow, cleaned: str) -> None:
        """Moves a row's findings here. `cleaned` is its text as the report shows it."""
        self.name = row.values.get(f"{self.column}.model") or self.name
        stored = row.values.pop(f"{self.column}.findings", None) or []
        findings = [
            (
                x["start"],
                x["end"],
                x["label"],
                x.get("kind"),
                x["confidence"],
                x.get("category"),
                [(o["start"], o["end"]) for o in x["opinions"]],
            )
            for x in stored
        ]
        self.labels = tuple(dict.fromkeys([*self.labels, *(x["label"] for x in stored)]))
        self._categories |= {x["category"] for x in stored if "category" in x}
        self._found[cleaned] = None if row.unmended == cleaned else row.unmended, findings

    @property
    def fields(self) -> Fields:
        return Fields(self.labels, categories=[*self._categories])

    def fingerprint(self) -> None:
        """Returns None, so that nothing is cached."""

    def analyze(self, texts: Sequence[str], questions: Any = None) -> list[list[Any]]:
        return [self._findings(text) for text in texts]

    def _findings(self, text: str) -> list[Any]:
        original, stored = self._found.get(text, (None, []))
        moved = int if original is None else _offsets(original, text)
        fields, findings = self.fields.finding, []

        def words(start: int, end: int) -> dict[str, Any]:
            start, end = moved(start), moved(end)
            return {"text": text[start:end], "start": start, "end": end}

        for start, end, label, kind, confidence, category, spans in stored:
            values = {
                "label": label,
                "kind": kind or kind_of(label),
                "confidence": confidence,
            }
            values["opinions"] = [x for span in spans if (x := words(*span))["text"]]
            if start >= 0 and (aspect := words(start, end))["text"]:
                values |= aspect | {"aspect": aspect["text"]}
            if values["opinions"] or "aspect" in values or category:
                findings.append(record(fields, values | {"category": category}))
        return findings


def _offsets(before: str, after: str) -> Callable[[int], int]:
    """Returns the map from a text's offsets to those of its mended and masked form."""
    blocks = difflib.SequenceMatcher(
        None, before, after, len(before) > 2000
    ).get_matching_blocks()

    def moved(at: int) -> int:
        block = next((x for x in blocks if at <= x.a + x.size), blocks[-1])
        return min(block.b + max(at - block.a, 0), len(after))

    return moved
