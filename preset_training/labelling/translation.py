"""Chooses labelled English sentences to translate, and writes them in batches.

    cd preset_training && python -m labelling.translation ../build/translation

They are drawn at random, so that a language gets the short and the dull ones too. Some
are marked by `reviews-base`, which passes its judgement on to the other languages.
Validation sentences are translated apart, and never train.
"""

import sys
from itertools import groupby
from pathlib import Path

import labelled
import numpy as np
import second_stage
from labelled import Sentence
from labelling import sources

import keras_cabsa as cabsa

TRAINING_SENTENCES = {
    "spanish": 1400,
    "japanese": 1400,
    "chinese": 1400,
    "german": 500,
    "indonesian": 400,
    "arabic": 400,
    "hebrew": 300,
    "french": 250,
    "portuguese": 150,
    "italian": 150,
    "russian": 150,
    "korean": 150,
    "dutch": 100,
    "turkish": 100,
    "hindi": 100,
}
VALIDATION_SENTENCES = {
    "spanish": 300,
    "japanese": 300,
    "chinese": 300,
    "german": 150,
    "indonesian": 100,
    "arabic": 100,
}
# Each source's share of a language's sentences. "taught" is marked by `reviews-base`.
SHARES = {
    "lounges": 0.25,
    "dmaste": 0.28,
    "bank_apps": 0.1,
    "apps": 0.1,
    "employees": 0.05,
    "patients": 0.05,
    "taught": 0.17,
}
MAX_WORDS = 28
BATCH = 250
MARK_OF_KIND = {"complaint": "-", "praise": "+", "request": "?", "mention": "="}


def line_of(sentence: Sentence) -> str:
    """Returns a sentence with its findings, as GUIDELINE.md writes them."""
    findings = []
    for kind, aspect, opinion in labelled.findings_of(sentence.marks):
        words = [sentence.text[slice(*x)] if x else "" for x in (aspect, opinion)]
        findings.append(f"{MARK_OF_KIND[kind]} {words[0]} ~ {words[1]}")
    line = f"{sentence.text} => {' | '.join(findings) or 'none'}"
    return " ".join(line.split())


def write_batches(folder: Path, name: str, sentences: list[Sentence]) -> None:
    def heading(sentence: Sentence) -> str:
        question = " ".join(sentence.question.split())
        return f"## {sentence.source}: {question}".removesuffix(": ")

    for batch, start in enumerate(range(0, len(sentences), BATCH)):
        lines = []
        members = sorted(sentences[start : start + BATCH], key=heading)
        for title, group in groupby(members, heading):
            lines += [title, *map(line_of, group)]
        (folder / f"{name}-{batch}.txt").write_text("\n".join(lines) + "\n", "utf-8")


def shuffled(sentences: list[Sentence], seed: int) -> list[Sentence]:
    short = [x for x in sentences if len(x.text.split()) <= MAX_WORDS]
    return [short[at] for at in np.random.default_rng(seed).permutation(len(short))]


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    real = (*sources.TRAINED_ON, sources.APPS)
    held = [x for x in labelled.real() if x.split == "validation" and x.source in real]
    held += labelled.dmaste_validation(300)
    for seed, (language, count) in enumerate(VALIDATION_SENTENCES.items()):
        write_batches(folder, f"validation-{language}", shuffled(held, seed)[:count])

    pools = dict(second_stage.by_source())
    pools["taught"] = second_stage.taught_by(cabsa.models.load("reviews-base"), 800)
    for seed, (language, count) in enumerate(TRAINING_SENTENCES.items()):
        chosen = []
        for source, share in SHARES.items():
            chosen += shuffled(pools[source], seed)[: round(share * count)]
        write_batches(folder, language, chosen)


if __name__ == "__main__":
    main()
