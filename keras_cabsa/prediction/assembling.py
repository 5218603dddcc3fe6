"""Turns a network's numbers into findings, whichever runtime gave them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from keras_cabsa.findings.fields import Fields, Finding, record
from keras_cabsa.preprocessing.passages import Passages


def leading_spans(found: Mapping[str, np.ndarray]) -> np.ndarray:
    """Returns the passage, first token and length of the span that leads each finding."""
    leads = (found["length"] > 0) & (found["owner"] == np.arange(found["owner"].shape[1]))
    return np.c_[np.argwhere(leads), found["length"][leads]].astype("int32")


def findings_from(
    fields: Fields, texts: Sequence[str], passages: Passages, batches: Iterable[Any]
) -> list[list[Finding]]:
    """A batch is passages, what was found in them, and the leading spans' answers."""
    by_passage: dict[int, list[Finding]] = {}
    for rows, found, answers in batches:
        for (at, first, _), numbers in zip(leading_spans(found), answers, strict=True):
            row, text = rows[at], texts[passages.texts[rows[at]]]
            own = {name: x[at] for name, x in found.items()}
            values = _spans(passages, row, text, own, first) | fields.decoded(numbers)
            by_passage.setdefault(row, []).append(record(fields.finding, values))
    results: list[list[Finding]] = [[] for _ in texts]
    for row in sorted(by_passage):
        results[passages.texts[row]] += by_passage[row]
    return results


def _spans(
    passages: Passages,
    row: int,
    text: str,
    found: Mapping[str, np.ndarray],
    first: int,
) -> dict[str, Any]:
    """Returns the fields of the finding that begins at the token `first`."""
    begin = passages.encoded.starts[row]
    words = passages.spans[begin : begin + passages.encoded.lengths[row]]

    def span(at: Any) -> tuple[int, int]:
        return int(words[at, 0]), int(words[at + found["length"][at] - 1, 1])

    opinions = map(span, np.flatnonzero(found["is_opinion"] & (found["owner"] == first)))
    aspect = None if found["is_opinion"][first] else span(first)
    real = words[words[:, 0] >= 0]
    return {
        "aspect": aspect and text[aspect[0] : aspect[1]],
        "start": aspect and aspect[0],
        "end": aspect and aspect[1],
        "truncated": bool(passages.encoded.truncated[row]),
        "opinions": [{"text": text[a:b], "start": a, "end": b} for a, b in opinions],
        "sentence": text[real[0, 0] : real[-1, 1]],
    }
