"""Chooses the sentences to label, and writes them in batches with their reviews.

    python preset_training/labelling/choose.py build/labelling

A tenth of each file's sentences are drawn at random, for validation. The others come from
the reviews on which two ready models disagree most, with each other or with the rating.
"""

import json
import math
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from sources import APPS, TRAINED_ON, UNSEEN, answers_of

import keras_cabsa as cabsa
from keras_cabsa.src.data.text.sentences import sentence_edges

CANDIDATES_A_SENTENCE, MAX_SENTENCES, BATCH, TWICE = 2, 10, 250, 400


def sentence_spans(text):
    spans = [(a, a + len(text[a:b].rstrip())) for a, b in pairwise(sentence_edges(text))]
    return [(start, end) for start, end in spans if start < end]


def take(keys, answers, sentences):
    """Removes and returns the first reviews, up to a number of sentences."""
    taken = []
    while keys and sentences > 0:
        taken.append(keys.pop(0))
        sentences -= len(sentence_spans(answers[taken[-1]].text))
    return taken


def dispute(answer, first, second):
    """Returns how much two models' findings disagree, from 0 to 2."""
    sentences = [answer.text[a:b] for a, b in sentence_spans(answer.text)]
    differing = [
        {x["label"] for x in first if x["sentence"] in sentence}
        != {x["label"] for x in second if x["sentence"] in sentence}
        for sentence in sentences
    ]
    labels = {finding["label"] for finding in first}
    mood = {"Pros": 1, "Cons": -1}.get(answer.question, answer.mood)
    is_unexplained = abs(mood) >= 0.5 and (
        "negative" not in labels if mood < 0 else "positive" not in labels
    )
    return np.mean(differing) + is_unexplained


def chosen_reviews():
    models = [cabsa.models.load(name) for name in ("reviews-base", "reviews-small")]
    for name, source in (TRAINED_ON | UNSEEN).items():
        answers = answers_of(name)
        keys = [
            key
            for key in np.random.default_rng(0).permutation(sorted(answers)).tolist()
            if len(sentence_spans(answers[key].text)) <= MAX_SENTENCES
        ]
        if name in UNSEEN:
            splits = {"test": take(keys, answers, source.sentences)}
        else:
            splits = {"validation": take(keys, answers, source.sentences // 10)}
            keys = take(keys, answers, CANDIDATES_A_SENTENCE * source.sentences)
            texts = [answers[key].text for key in keys]
            findings = [model.analyze(texts) for model in models]
            disputes = map(dispute, map(answers.get, keys), *findings)
            keys = [keys[at] for at in np.argsort([-x for x in disputes], kind="stable")]
            splits["train"] = take(keys, answers, source.sentences * 9 // 10)
        for split, members in splits.items():
            yield from ((name, split, key, answers[key]) for key in members)


def write_batch(folder, batch_name, reviews):
    """Writes a batch to read, and beside it where each numbered sentence is from."""
    lines, places = [], []
    for name, split, key, answer in reviews:
        stars = "?" if math.isnan(answer.mood) else round(3 + 2 * answer.mood)
        lines.append(f"# {name}, {stars} of 5. {answer.question}".strip())
        for start, end in sentence_spans(answer.text):
            places.append(
                {"file": name, "split": split, "text": key, "span": [start, end]}
            )
            lines.append(f"{len(places)} {answer.text[start:end]}")
    (folder / f"{batch_name}.txt").write_text("\n".join(lines) + "\n", "utf-8")
    (folder / f"{batch_name}.json").write_text(json.dumps(places), "utf-8")


def write_app_batches(folder):
    """All these are labelled, in their reviews' order. Each tenth is for validation."""
    sentences = [
        (APPS, "train" if at % 10 else "validation", *pair)
        for at, pair in enumerate(answers_of(APPS).items())
    ]
    for batch, start in enumerate(range(0, len(sentences), BATCH)):
        write_batch(folder, f"first-apps-{batch}", sentences[start : start + BATCH])


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_app_batches(folder)
    reviews = list(chosen_reviews())
    reviews = [reviews[at] for at in np.random.default_rng(0).permutation(len(reviews))]
    ends = np.cumsum([len(sentence_spans(review[-1].text)) for review in reviews])
    for batch in np.unique(ends // BATCH):
        members = np.flatnonzero(ends // BATCH == batch)
        write_batch(folder, f"first-{batch:02}", [reviews[at] for at in members])
    write_batch(folder, "second-00", reviews[: np.searchsorted(ends, TWICE) + 1])


if __name__ == "__main__":
    main()
