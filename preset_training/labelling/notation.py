"""Reads findings as GUIDELINE.md writes them. Run it on written files to check them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

MARKS = {
    "-": ("complaint", "negative"),
    "+": ("praise", "positive"),
    "?": ("request", "neutral"),
    "!": ("complaint", "negative"),
    "=": ("mention", "neutral"),
}
Span = tuple[int, int]


class Marked(NamedTuple):
    kind: str
    label: str
    aspect: Span | None
    opinion: Span | None


class Written(NamedTuple):
    domain: str
    question: str
    sentence: str
    findings: list[Marked]


def findings_in(sentence: str, answer: str) -> list[Marked]:
    if answer.strip() == "none":
        return []
    findings = []
    for part in answer.split(" | "):
        match = re.fullmatch(r"\s*([-+?!=])([^~]*)~(.*)", part)
        if not match:
            raise ValueError(f"{part!r} must be a mark, an aspect, ~ and an opinion")
        aspect, opinion = (_span(sentence, words.strip()) for words in match.groups()[1:])
        if not (aspect or opinion):
            raise ValueError(f"{part!r} has neither an aspect nor an opinion")
        if aspect and opinion and aspect[0] < opinion[1] and opinion[0] < aspect[1]:
            raise ValueError(f"in {part!r}, the aspect and the opinion overlap")
        findings.append(Marked(*MARKS[match[1]], aspect, opinion))
    return findings


def _span(sentence: str, words: str) -> Span | None:
    if not words:
        return None
    numbered = re.fullmatch(r"(.+)#([1-9])", words)
    words, occurrence = (numbered[1], int(numbered[2])) if numbered else (words, 1)
    literal = re.escape(words)
    matches = list(re.finditer(rf"(?<!\w){literal}(?!\w)", sentence))
    if len(matches) < occurrence:
        matches = list(re.finditer(literal, sentence))
    if len(matches) < occurrence:
        raise ValueError(f"{words!r} is not in {sentence!r}")
    return matches[occurrence - 1].span()


def read_written(path: Path) -> Iterator[Written]:
    domain = question = ""
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        if line.startswith("## "):
            domain, _, question = line.removeprefix("## ").partition(": ")
        elif line.strip() and not line.startswith("#"):
            sentence, _, answer = line.partition(" => ")
            try:
                yield Written(domain, question, sentence, findings_in(sentence, answer))
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}.") from None


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(name, len(list(read_written(Path(name)))), "sentences")
