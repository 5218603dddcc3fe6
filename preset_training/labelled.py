"""The model-labelled sentences, real and written, and the further public sets."""

import dataclasses
import functools
import json
import os
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from labelling import notation, sources

from keras_cabsa import datasets
from keras_cabsa.src.data.datasets.dataset import Opinion
from keras_cabsa.src.data.datasets.marks import Marks, marks_by_sentence
from keras_cabsa.src.data.findings.fields import kind_of
from keras_cabsa.src.data.text.spans import Span, find_all

HERE = Path(__file__).parent
WRITTEN_HELD_OUT = 8
PRONOUNS = {"it", "its", "this", "they", "he", "she", "one"}


class Sentence(NamedTuple):
    """`source` is a real file, a written language or a public set."""

    source: str
    split: str
    text: str
    marks: Marks
    question: str = ""


def marks_of(findings: list) -> Marks:
    """Takes each finding as a kind, a label, an aspect and an opinion."""
    marks = Marks(opinions=[], fully_marked=True)
    for kind, label, aspect, opinion in findings:
        aspect, opinion = aspect and tuple(aspect), opinion and tuple(opinion)
        if aspect and marks.aspects.setdefault(aspect, label) != label:
            marks.aspects[aspect] = None
        if opinion:
            marks.opinions.append((Opinion(*opinion, label), aspect))
        marks.cells.setdefault(aspect or opinion, {"kind": kind})
    return marks


def findings_of(marks: Marks) -> list[tuple[str, Span | None, Span | None]]:
    """Returns each finding's kind, aspect and opinion, which undoes `marks_of`."""
    triples = [(x.label, aspect, x.span) for x, aspect in marks.opinions or ()]
    judged = {aspect for _, aspect, _ in triples}
    for aspect, label in marks.aspects.items():
        if label and aspect not in judged:
            triples.append((label, aspect, None))
    findings = []
    for label, aspect, opinion in triples:
        cells = marks.cells.get(aspect or opinion, {})
        is_request = cells.get("kind") == "request" and label == "neutral"
        findings.append(("request" if is_request else kind_of(label), aspect, opinion))
    return findings


def dmaste_validation(count: int) -> list[Sentence]:
    """Returns some of the validation sentences of DMASTE's own domains."""
    marked = marks_by_sentence(datasets.load_split("dmaste", "validation"))
    every = [Sentence("dmaste", "validation", *pair) for pair in marked.items()]
    return [every[at] for at in np.random.default_rng(0).permutation(len(every))[:count]]


def _split_of(text: str) -> str:
    return "train" if zlib.crc32(text.encode()) % WRITTEN_HELD_OUT else "validation"


def real() -> Iterator[Sentence]:
    answers = functools.cache(sources.answers_of)
    for path in sorted(HERE.glob("labelling/labels/first-*.jsonl")):
        for record in map(json.loads, path.read_text("utf-8").splitlines()):
            answer = answers(record["file"])[record["text"]]
            text, marks = (
                answer.text[slice(*record["span"])],
                marks_of(record["findings"]),
            )
            yield Sentence(record["file"], record["split"], text, marks, answer.question)


def written() -> Iterator[Sentence]:
    """A file such as english-2.txt came after reading errors, and only trains."""
    for path in sorted(HERE.glob("written/*.txt")):
        for _, question, text, findings in notation.read_written(path):
            split = "train" if "-" in path.stem else _split_of(text)
            yield Sentence(path.stem, split, text, marks_of(findings), question)


def translated() -> Iterator[Sentence]:
    """Yields the free translations. Those of validation sentences never train."""
    for split in ("train", "validation"):
        for path in sorted(HERE.glob(f"translated/{split}/*.txt")):
            source = f"{path.stem}-translated"
            for _, question, text, findings in notation.read_written(path):
                yield Sentence(source, split, text, marks_of(findings), question)


def public() -> Iterator[Sentence]:
    """None of these is known to mark everything, and most mark no opinions as we do."""
    folder = Path(os.environ["KERAS_CABSA_DATA"])
    found = {
        "phones": _triplets(folder / "phones/english/train.txt", opinions=False),
        "phones-hindi": _triplets(folder / "phones/hindi/train.txt", opinions=False),
        "polish": _triplets(*sorted(folder.glob("polish/*.txt")), opinions=True),
        "tsa-md": _targets(folder / "tsa-md/TSA-MD.train.json"),
        "terma": _terms(folder / "terma/train_preprocess.txt"),
        "app-features": _features(folder / "app-features/Ground_truth.xlsx"),
    }
    for name, sentences in found.items():
        for text, marks in sentences.items():
            named = {text[start:end].lower() for start, end in marks.aspects}
            if named and not named & PRONOUNS and len(text.split()) <= 40:
                marks = dataclasses.replace(marks, fully_marked=False)
                yield Sentence(name, _split_of(text), text, marks)


def _triplets(*paths: Path, opinions: bool) -> dict[str, Marks]:
    lines = "".join(path.read_text("utf-8") + "\n" for path in paths)
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        path = Path(folder, "rows.txt")
        path.write_text(lines.replace(" #### #### ####", "####"), "utf-8")
        rows = datasets.read(path, skip_bad_rows=True).with_restored_spacing()
    sentences = marks_by_sentence(rows)
    return {x: m if opinions else Marks(m.aspects) for x, m in sentences.items()}


def _targets(path: Path) -> dict[str, Marks]:
    return {
        record["text"]: Marks(
            {
                (x["location"]["begin"], x["location"]["end"]): x["sentiment"]
                for x in record["targets"]
                if x["sentiment"] in ("positive", "negative")
            }
        )
        for record in json.loads(path.read_bytes())
    }


def _terms(path: Path) -> dict[str, Marks]:
    """TermA has no labels, so its aspects teach the finder alone."""
    reviews = {}
    for block in path.read_text("utf-8").strip().split("\n\n"):
        text, spans = "", []
        for word, tag in (line.split("\t") for line in block.splitlines()):
            text += word if word in ".,!?" or not text else f" {word}"
            if tag == "B-ASPECT":
                spans.append((len(text) - len(word), len(text)))
            elif tag == "I-ASPECT" and spans:
                spans[-1] = spans[-1][0], len(text)
        reviews[text] = Marks(dict.fromkeys(spans))
    return reviews


def _features(path: Path) -> dict[str, Marks]:
    """Its "neutral" features include bug reports and requests, so they are left out."""
    sentences = {}
    for row in pd.read_excel(path, dtype=str, keep_default_na=False).to_dict("records"):
        text, marks = row["Sentence content"].strip(), Marks()
        for label in ("positive", "negative"):
            for words in map(str.strip, row[f"Feature ({label.title()})"].split(";")):
                if words and (starts := find_all(text, words)):
                    marks.aspects[starts[0], starts[0] + len(words)] = label
        sentences[text] = marks
    return sentences


@functools.cache
def sentences() -> list[Sentence]:
    return [*real(), *written(), *translated(), *public()]
