"""What the ready models learn next: more domains, languages, requests and questions."""

import csv
import dataclasses
import functools
from collections import defaultdict
from itertools import pairwise
from typing import Any

import first_stage
import labelled
import numpy as np
from labelled import Sentence
from labelling import sources

from keras_cabsa import training
from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import Marks, rows_of
from keras_cabsa.src.data.findings.assembling import prefix_of
from keras_cabsa.src.data.text.sentences import sentence_edges

LANGUAGES = (
    "arabic chinese dutch french german hebrew hindi indonesian italian japanese korean "
    "portuguese russian spanish turkish"
)


def mixture(phase: str, *, is_multilingual: bool) -> dict[str, float]:
    """Returns how often an epoch holds each source's sentences, from mixture.csv.

    Under 1, epochs take turns. Errors on validation sentences chose the shares. The
    second stage forgets how DMASTE marks spans, so it closes with more of that.

    Args:
        phase: The "first" epoch, a "later" one, the "closing" one, or an epoch of the
            "third" stage.
    """
    column = f"{'multilingual' if is_multilingual else 'english'} {phase}"
    with (labelled.HERE / "mixture.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {row["source"]: float(row[column]) for row in rows if row[column]}


BARE_ANSWERS = 250
SHORT_BYTES = 36
SHARE_BESIDE_SHORT = 0.05
# Written for words that were still misread after the third stage's epochs.
PAIRED_WORDS = ("spanish-4", "arabic-3", "hebrew-3", "emoji-2")


@functools.cache
def questions() -> dict[tuple[str, str], list[str]]:
    """Returns the wordings for each stance and language."""
    wordings = defaultdict(list)
    for part in (labelled.HERE / "questions.txt").read_text("utf-8").split("\n## ")[1:]:
        stance, *lines = filter(None, part.splitlines())
        for line in lines:
            language, _, listed = line.rpartition(": ")
            wordings[stance, language or "english"] += listed.split(" | ")
    return wordings


def _question(stance: str, source: str, rng: np.random.Generator) -> str:
    # A survey in any language may have English headers.
    own = questions()[stance, source.partition("-")[0]] if rng.random() < 0.6 else []
    return str(rng.choice(own or questions()[stance, "english"]))


def _asked(sentence: Sentence, rng: np.random.Generator) -> tuple[str, Marks]:
    """Puts a question before some sentences: mostly their own, in other words."""
    question, draw = sentence.question, rng.random()
    stances = [
        x for x in ("praise", "complaint") if question in questions()[x, "english"]
    ]
    if stances and draw < 0.7:
        question = _question(stances[0], sentence.source, rng)
    elif not question and draw < 0.08:
        question = _question("open", sentence.source, rng)
    elif not question and draw < 0.12 and sentence.marks.opinions:
        # Plain words count for more than the box that they were typed in.
        question = _question(rng.choice(["praise", "complaint"]), sentence.source, rng)
    text = prefix_of(question) + sentence.text
    return text, sentence.marks.moved(len(text) - len(sentence.text), len(text))


def _bare_answers(
    sentences: list[Sentence], rng: np.random.Generator
) -> dict[str, Marks]:
    """Returns aspects alone as answers, whose label only the question can give."""
    aspects = [
        (x.source, x.text[a:b])
        for x in sentences
        if x.marks.fully_marked
        for a, b in x.marks.aspects
    ]
    answers = {}
    for at in rng.integers(len(aspects), size=BARE_ANSWERS):
        source, words = aspects[at]
        kind, label = [("praise", "positive"), ("complaint", "negative")][rng.integers(2)]
        text = prefix_of(_question(kind, source, rng))
        text += (
            str(rng.choice(["", "", "The ", "the "]))
            if words.isascii() and source.partition("-")[0] not in LANGUAGES
            else ""
        )
        span = len(text), len(text + words)
        answers[text + words] = labelled.marks_of([(kind, label, span, None)])
    return answers


def _with_kinds(marks: Marks) -> Marks:
    """In data that marks no kinds, praise is known not to be a request."""
    praised = [span for span, label in marks.aspects.items() if label == "positive"]
    cells = {span: {"kind": "praise"} for span in praised}
    return dataclasses.replace(marks, cells=cells | marks.cells)


@functools.cache
def by_source() -> dict[str, list[Sentence]]:
    groups = defaultdict(list)
    for name, texts in first_stage.sentences().items():
        groups[name] = [Sentence(name, "train", *pair) for pair in texts.items()]
    held = {x.text for x in labelled.sentences() if x.split != "train"}
    for sentence in labelled.sentences():
        if sentence.text not in held:
            groups[sentence.source].append(sentence)
    return groups


def epoch_rows(
    epoch: int, shares: dict[str, float], extra: list[Sentence]
) -> AspectDataset:
    """Returns one epoch's rows: each source's share, and all the `extra` sentences."""
    rng = np.random.default_rng(epoch)
    chosen = list(extra)
    for name, share in shares.items():
        own = by_source()[name]
        order, count = (
            np.random.default_rng(0).permutation(len(own)),
            round(share * len(own)),
        )
        chosen += [
            own[order[at % len(own)]] for at in range(epoch * count, (epoch + 1) * count)
        ]
    texts = _bare_answers(chosen, rng)
    for sentence in chosen:
        text, marks = _asked(sentence, rng)
        if text in texts:  # Equal texts would count once, so a repeat gets a question.
            text, marks = _asked(
                sentence._replace(question=_question("open", sentence.source, rng)), rng
            )
        texts[text] = _with_kinds(marks)
    plain = {
        x.text: x.marks
        for x in chosen
        if x.source in (*sources.TRAINED_ON, "apps", "english") and not x.question
    }
    joined = training.join_opposites(rows_of(plain), 300, seed=epoch, max_words=8)
    return training.vary_typing(rows_of(texts) + joined, seed=epoch)


def short_rows(epoch: int, shares: dict[str, float]) -> AspectDataset:
    """Returns the shortest sentences, with a few of the others so that those are kept.

    A word or two give the encoder no context, so it must know the words themselves.
    """
    short = [
        sentence
        for name, own in by_source().items()
        for sentence in own
        if name.partition("-")[0] in LANGUAGES.split()
        and len(sentence.text.encode()) <= SHORT_BYTES
    ]
    short += [x for name in PAIRED_WORDS for x in by_source()[name]]
    few = {name: share * SHARE_BESIDE_SHORT for name, share in shares.items()}
    return epoch_rows(epoch, few, short)


def closing_rows(shares: dict[str, float], taught: list[Sentence]) -> AspectDataset:
    """MAMS comes as clauses here, for the reason that `first_stage.last_rows` gives."""
    clauses = {x: _with_kinds(marks) for x, marks in first_stage.mams_clauses().items()}
    return epoch_rows(3, shares, taught) + training.vary_typing(
        rows_of(first_stage.part(0, clauses, 2))
    )


def taught_by(teacher: Any, count: int) -> list[Sentence]:
    """Returns unlabelled real sentences, marked with a teacher's findings."""
    known, unlabelled = {x.text for x in labelled.sentences()}, {}
    for name in sources.TRAINED_ON:
        for text, question, _ in sources.answers_of(name).values():
            edges = sentence_edges(text)
            for start, end in pairwise(edges):
                sentence = text[start:end].strip()
                if 2 < len(sentence) < 250 and sentence not in known:
                    unlabelled[sentence] = name, question
    texts = np.random.default_rng(0).permutation([*unlabelled])[:count].tolist()
    found = teacher.analyze(texts, questions=[unlabelled[text][1] for text in texts])
    return [
        Sentence(
            unlabelled[text][0], "train", text, _as_marks(findings), unlabelled[text][1]
        )
        for text, findings in zip(texts, found, strict=True)
    ]


def _as_marks(findings: list[Any]) -> Marks:
    def span(part: Any) -> Any:
        return (
            None
            if part is None or part["start"] is None
            else (part["start"], part["end"])
        )

    return labelled.marks_of(
        [
            (each["kind"], each["label"], span(each), span(opinion))
            for each in findings
            for opinion in each["opinions"] or [None]
        ]
    )
