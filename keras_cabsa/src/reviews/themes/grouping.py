"""Finds topics by clustering the aspects that reviewers name."""

import dataclasses
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import normalize

from keras_cabsa.src.reviews.themes.phrases import Phrases, holds
from keras_cabsa.src.reviews.themes.topics import (
    OTHER,
    Topic,
    glossary,
    with_glossary,
    word_key,
)

_MANY, _COMMONEST, _DISTANCE = 500, 1500, 0.5
# Of the verdicts, only these take a finding from the aspect that it names.
_OVERRIDING = "price"


def find_topics(phrases: Phrases) -> list[Topic]:
    """Returns topics in the reviewers' words, those that most reviews mention first."""
    rows = phrases.findings.row.to_numpy()
    sizes: dict[Topic, set[int]] = {}
    for members in _clusters(phrases):
        topic = with_glossary(Topic(_head(members[0]), tuple(members[1:])))
        topic = dataclasses.replace(topic, name=members[0])
        sizes[topic] = {*rows[pd.Index(phrases.subjects).isin(members)]}
    for known in (each for each in glossary() if each.verdicts):
        is_given = holds(phrases.opinions, known.verdicts)
        is_given &= (phrases.subjects == "") | (known.name == _OVERRIDING)
        same = (topic for topic in sizes if {*topic.verdicts} >= {*known.verdicts})
        if is_given.any():
            topic = next(same, None) or _named(known, phrases)
            sizes.setdefault(topic, set()).update(rows[is_given])
    least = 2 if len({*rows}) >= 30 else 1
    ranked = sorted(sizes, key=lambda topic: -len(sizes[topic]))
    return [_weakened(topic) for topic in ranked if len(sizes[topic]) >= least]


def _clusters(phrases: Phrases) -> Iterator[list[str]]:
    """Yields each cluster's spellings, the commonest first."""
    is_judged = (phrases.opinions != "") | (phrases.findings.label != "neutral")
    pairs = zip(phrases.findings.row[is_judged], phrases.subjects[is_judged], strict=True)
    counts = Counter(aspect for _, aspect in dict.fromkeys(pairs) if aspect)
    spellings: dict[str, list[str]] = {}
    for aspect, _ in counts.most_common():
        spellings.setdefault(word_key(aspect), []).append(aspect)
    groups = sorted(spellings.values(), key=lambda each: -sum(counts[x] for x in each))
    del groups[_COMMONEST:]
    if len(groups) < 2:
        yield from groups
        return
    vectors = phrases.vectors([each[0] for each in groups])
    vectors = normalize(vectors + phrases.vectors([_head(each[0]) for each in groups]))
    clusters = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=_DISTANCE
    ).fit_predict((1 - vectors @ vectors.T).clip(0))
    usual = {*phrases.subjects[phrases.may_name]}
    for cluster in dict.fromkeys(clusters):
        words = [x for at in np.flatnonzero(clusters == cluster) for x in groups[at]]
        words.sort(key=lambda word: word not in usual)
        # Among many aspects, a name that only one reviewer uses would head a mixed bag.
        if counts[words[0]] > 1 or len(groups) < _MANY:
            yield words


def _head(aspect: str) -> str:
    """Returns the glossary's topic that an aspect, or its last word, is a name of."""
    for key in map(word_key, (aspect, aspect.split()[-1])):
        for known in glossary():
            if known.name != OTHER and key in map(
                word_key, (known.name, *known.examples)
            ):
                return known.name
    return aspect


def _named(known: Topic, phrases: Phrases) -> Topic:
    """Takes the glossary's name if a reviewer wrote it, or else the commonest verdict."""
    name = known.name
    if not holds(phrases.findings.sentence.map(str.lower), [name]).any():
        distinct = Counter(phrases.opinions)
        times = np.array([*distinct.values()])
        name = max(known.verdicts, key=lambda word: times[holds(distinct, [word])].sum())
    return Topic(name, (), (known.name, *known.examples), known.hints, known.verdicts)


def _weakened(topic: Topic) -> Topic:
    """Leaves "a dirty room" with the room, where nobody asked about cleanliness."""
    if {*topic.verdicts} >= {*with_glossary(Topic(_OVERRIDING)).verdicts}:
        return topic
    return dataclasses.replace(topic, hints=topic.hints + topic.verdicts, verdicts=())
