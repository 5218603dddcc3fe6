"""Reads a text as the answer to a question: "the hours" under "Cons" is a complaint."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from keras_cabsa.findings import Finding
from keras_cabsa.text.sentences import sentence_edges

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
