"""Builds findings from a network's numbers, and places them in the user's own texts.

Nothing here needs Keras, so the int8 runtime shares it.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from keras_cabsa.src.data.findings.fields import Fields, Finding, record
from keras_cabsa.src.data.preprocessing.passages import Passages
from keras_cabsa.src.data.text.sentences import sentence_edges

MAX_QUESTION_LENGTH = 80


def leading_spans(found: Mapping[str, np.ndarray]) -> np.ndarray:
    """Returns the passage, first token and length of the span that leads each finding.

    That span is the finding's aspect or, if it has none, its opinion.

    Args:
        found: By passage and token, the `length` of the span that starts there, or 0,
            and its `owner`, which is the first token of the span that leads it.
    """
    positions = np.arange(found["owner"].shape[1])
    is_leader = (found["length"] > 0) & (found["owner"] == positions)
    passages, first_tokens = np.nonzero(is_leader)
    lengths = found["length"][is_leader]
    return np.stack([passages, first_tokens, lengths], axis=1).astype("int32")


def findings_from(
    fields: Fields, texts: Sequence[str], passages: Passages, batches: Iterable[Any]
) -> list[list[Finding]]:
    """Returns each text's findings, in the order of the text.

    Args:
        batches: Each is a triple: the indices of its passages, the spans `found` in
            them, and a row of the network's answers for each of the `leading_spans`.
    """
    by_passage: dict[int, list[Finding]] = {}
    for indices, found, answers in batches:
        leaders = leading_spans(found)
        for (row, first_token, _), numbers in zip(leaders, answers, strict=True):
            passage = indices[row]
            text = texts[passages.texts[passage]]
            in_passage = {name: values[row] for name, values in found.items()}
            values = _span_fields(passages, passage, text, in_passage, first_token)
            values |= fields.decoded(numbers)
            by_passage.setdefault(passage, []).append(record(fields.finding, values))
    results: list[list[Finding]] = [[] for _ in texts]
    for passage in sorted(by_passage):
        results[passages.texts[passage]] += by_passage[passage]
    return results


def _span_fields(
    passages: Passages,
    passage: int,
    text: str,
    found: Mapping[str, np.ndarray],
    first_token: int,
) -> dict[str, Any]:
    """Returns the aspect, opinions and sentence of the finding led from `first_token`."""
    offset = passages.encoded.starts[passage]
    length = passages.encoded.lengths[passage]
    word_starts, word_ends = passages.spans[offset : offset + length].T

    def words_from(token: int) -> dict[str, Any]:
        last_token = token + found["length"][token] - 1
        start = int(word_starts[token])
        end = int(word_ends[last_token])
        return {"text": text[start:end], "start": start, "end": end}

    aspect = dict.fromkeys(("text", "start", "end"))
    if not found["is_opinion"][first_token]:
        aspect = words_from(first_token)
    is_own_opinion = found["is_opinion"] & (found["owner"] == first_token)
    is_word = word_starts >= 0
    return {
        "aspect": aspect["text"],
        "start": aspect["start"],
        "end": aspect["end"],
        "truncated": bool(passages.encoded.truncated[passage]),
        "opinions": [words_from(int(token)) for token in np.flatnonzero(is_own_opinion)],
        "sentence": text[word_starts[is_word][0] : word_ends[is_word][-1]],
    }


def prefix_of(question: str | None) -> str:
    """Returns a question as "Cons: ", without any mark that would end a sentence."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", question or "")
    words = re.sub(r"[\s_.:?!…؟।。！？¿¡]+", " ", spaced).strip()
    return f"{words[:MAX_QUESTION_LENGTH]}: " if words else ""


class _Prompt(NamedTuple):
    """One sentence of a text, from the offset `start`, with its question's prefix."""

    text_index: int
    start: int
    prefix: str
    sentence: str


def analyze_answers(
    analyze: Callable[[list[str]], Any],
    texts: Sequence[str],
    questions: Sequence[str | None],
) -> list[list[Finding]]:
    """Analyses texts as answers, so that "the hours" under "Cons" is a complaint.

    Each sentence is handed to `analyze` with its question in front.
    """
    if len(questions) != len(texts):
        raise ValueError(
            f"`questions` must be one string, or one for each of the {len(texts)} texts."
        )
    prompts = []
    for index, (text, question) in enumerate(zip(texts, questions, strict=True)):
        prefix = prefix_of(question)
        edges = sentence_edges(text) if prefix else (0, len(text))
        for start, end in pairwise(edges):
            if text[start:end].strip():
                prompts.append(_Prompt(index, start, prefix, text[start:end]))
    found = analyze([prompt.prefix + prompt.sentence for prompt in prompts])
    results: list[list[Finding]] = [[] for _ in texts]
    for prompt, findings in zip(prompts, found, strict=True):
        for finding in findings:
            finding = _without_question(finding, prompt)
            if finding["aspect"] or finding["opinions"]:
                results[prompt.text_index].append(finding)
    return results


def _without_question(finding: Finding, prompt: _Prompt) -> Finding:
    """Drops what lies in the question, and counts offsets from the text's start."""
    prefix_length = len(prompt.prefix)
    shift = prompt.start - prefix_length
    moved = finding.copy()
    start = finding["start"]
    end = finding["end"]
    if start is None or end is None or start < prefix_length:
        moved.update({"aspect": None, "start": None, "end": None})
    else:
        moved.update({"start": start + shift, "end": end + shift})
    moved["opinions"] = [
        opinion | {"start": opinion["start"] + shift, "end": opinion["end"] + shift}
        for opinion in finding["opinions"]
        if opinion["start"] >= prefix_length
    ]
    moved["sentence"] = finding["sentence"].removeprefix(prompt.prefix).lstrip()
    return moved
