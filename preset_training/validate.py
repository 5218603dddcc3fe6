"""Scores a ready model on the model-labelled sentences that it did not learn from.

    python preset_training/validate.py reviews-base --errors 100

Training is steered by this, and by nothing that score.py reports.
"""

import argparse
import itertools
from collections import defaultdict
from typing import Any

import labelled
import numpy as np
import pandas as pd
from labelled import Sentence
from sklearn import metrics

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.marks import rows_of
from keras_cabsa.src.data.text.language import is_foreign, languages_of


def true_findings(sentence: Sentence) -> list[tuple[str, tuple[int, int]]]:
    """Returns each finding's kind, with its aspect or else its opinion."""
    findings = labelled.findings_of(sentence.marks)
    return sorted({(kind, aspect or opinion) for kind, aspect, opinion in findings})


def _touches(finding: Any, kind: str, span: tuple[int, int]) -> bool:
    parts = (x for x in (finding, *finding["opinions"]) if x["start"] is not None)
    return finding["kind"] == kind and any(
        x["start"] < span[1] and span[0] < x["end"] for x in parts
    )


def scores_of(pairs: list[tuple[Sentence, list[Any]]]) -> dict[str, float]:
    """A finding is right if it has a true one's kind, and overlaps it."""
    truths = [true_findings(sentence) for sentence, _ in pairs]
    scores = {"sentences": len(pairs)}
    for kind in ("complaint", "praise", "request"):
        true = [any(each == kind for each, _ in truth) for truth in truths]
        found = [any(x["kind"] == kind for x in findings) for _, findings in pairs]
        scores[f"{kind}_f1"] = metrics.f1_score(true, found, zero_division=0)
    recalled, right = [], []
    for truth, (_, findings) in zip(truths, pairs, strict=True):
        recalled += [any(_touches(x, *each) for x in findings) for each in truth]
        right += [any(_touches(x, *each) for each in truth) for x in findings]
    recall, precision = np.mean(recalled), np.mean(right or [0])
    scores["finding_f1"] = 2 * recall * precision / max(recall + precision, 1e-9)
    silent = [
        not findings for truth, (_, findings) in zip(truths, pairs, strict=True) if truth
    ]
    return {
        name: round(float(x), 3)
        for name, x in (scores | {"silent": np.mean(silent)}).items()
    }


def analyzed(
    model: Any, split: str, *, english: bool
) -> dict[str, list[tuple[Sentence, list[Any]]]]:
    """Returns by source the fully marked sentences of a split, with their findings."""
    by_source = defaultdict(list)
    for sentence in labelled.sentences():
        if sentence.split == split and sentence.marks.fully_marked:
            by_source[sentence.source].append(sentence)
    groups = {}
    for source, own in by_source.items():
        own = in_english(own) if english else own
        if own:
            questions = [sentence.question for sentence in own]
            found = model.analyze([x.text for x in own], questions=questions)
            groups[source] = list(zip(own, found, strict=True))
    return groups


def in_english(sentences: list[Sentence]) -> list[Sentence]:
    """Returns a source's English sentences, or none if most are in other languages."""
    languages = languages_of([sentence.text for sentence in sentences])
    own = list(itertools.compress(sentences, (not is_foreign(x) for x in languages)))
    return own if 2 * len(own) > len(sentences) else []


def public_scores(model: Any) -> dict[str, float]:
    """These are labelled by people. SemEval's training rows are scored, never learned."""
    load, scores = cabsa.datasets.load_split, {}
    unseen = load("dmaste", "unseen-validation").split(0.3)[1]
    scores |= {f"dmaste {k}": x for k, x in model.extraction_scores(unseen).items()}
    sets = {
        x: load(x, "train").with_restored_spacing().split(0.25)[1]
        for x in ("restaurant14", "laptop14")
    }
    held = (x for x in labelled.sentences() if x.split == "validation")
    others = {
        x.text: x.marks for x in held if x.source in ("tsa-md", "app-features", "phones")
    }
    for name, rows in (sets | {"others": rows_of(others)}).items():
        truth = rows.label_ids(model.labels)
        predicted = model.predict(rows, verbose=0).argmax(axis=1)
        scores[f"{name} accuracy"] = (predicted == truth).mean()
        recalls = metrics.recall_score(truth, predicted, labels=[0, 2], average="macro")
        scores[f"{name} recall"] = recalls
    return {name: round(float(x), 3) for name, x in scores.items()}


def print_errors(pairs: list[tuple[Sentence, list[Any]]], most: int) -> None:
    for at in np.random.default_rng(0).permutation(len(pairs)):
        sentence, findings = pairs[at]
        truth = true_findings(sentence)
        if most and {kind for kind, _ in truth} != {x["kind"] for x in findings}:
            wanted = [f"{kind} {sentence.text[a:b]}" for kind, (a, b) in truth]
            got = [
                f"{x['kind']} {x['aspect'] or x['opinions'][0]['text']}" for x in findings
            ]
            print(f"[{sentence.question[:22]}] {sentence.text}\n    {wanted} BUT {got}")
            most -= 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--errors", type=int, default=0, help="how many to print")
    parser.add_argument(
        "--english", action="store_true", help="leave other languages out"
    )
    options = parser.parse_args()
    model = cabsa.models.load(options.model)
    model.mixed_precision = True
    groups = analyzed(model, "validation", english=options.english)
    every = [pair for pairs in groups.values() for pair in pairs]
    table = {name: scores_of(pairs) for name, pairs in (groups | {"all": every}).items()}
    print(pd.DataFrame(table).T.to_string())
    print(public_scores(model))
    print_errors(every, options.errors)


if __name__ == "__main__":
    main()
