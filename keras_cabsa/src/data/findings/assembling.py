"""Turns a network's numbers into findings, whichever runtime gave them.

Reads a text as the answer to a question: "the hours" under "Cons" is a complaint.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from keras_cabsa.src.data.findings.fields import Fields, Finding, record
from keras_cabsa.src.data.preprocessing.passages import Passages
from keras_cabsa.src.data.text.sentences import sentence_edges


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


MAX_QUESTION_LENGTH = 80


def prefix_of(question: str | None) -> str:
    """Returns what stands before each sentence. It has no mark that would end one."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", question or "")
    words = re.sub(r"[\s_.:?!…؟।。！？¿¡]+", " ", spaced).strip()
    return f"{words[:MAX_QUESTION_LENGTH]}: " if words else ""


def analyze_answers(
    analyze: Callable[[list[str]], Any],
    texts: Sequence[str],
    questions: Sequence[str | None],
) -> list[list[Finding]]:
    if len(questions) != len(texts):
        raise ValueError(
            f"`questions` must be one string, or one for each of the {len(texts)} texts."
        )
    parts = [
        (at, prefix, start, text[start:end])
        for at, (text, prefix) in enumerate(
            zip(texts, map(prefix_of, questions), strict=True)
        )
        for start, end in pairwise(sentence_edges(text) if prefix else (0, len(text)))
        if text[start:end].strip()
    ]
    found = analyze([prefix + sentence for _, prefix, _, sentence in parts])
    results: list[list[Finding]] = [[] for _ in texts]
    for (at, prefix, start, _), findings in zip(parts, found, strict=True):
        moved = (_in_own_text(each, prefix, start) for each in findings)
        results[at] += [each for each in moved if each["aspect"] or each["opinions"]]
    return results


def _in_own_text(found: Any, prefix: str, start: int) -> Finding:
    """Drops what lies in the question, and counts offsets from the text's start."""

    def moved(part: Any) -> Any:
        return part | {x: part[x] + start - len(prefix) for x in ("start", "end")}

    if found["start"] is None or found["start"] < len(prefix):
        found = found | dict.fromkeys(("aspect", "start", "end"))
    else:
        found = moved(found)
    found["opinions"] = [moved(x) for x in found["opinions"] if x["start"] >= len(prefix)]
    found["sentence"] = found["sentence"].removeprefix(prefix).lstrip()
    return found
