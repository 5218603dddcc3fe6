"""Puts each finding under the topic whose phrases are most like its own.

The thresholds were tuned on SemEval-2014's restaurant training file, by
`benchmarks/topics.py`. Lower ones score no better, and let unrelated words in.
Comparing whole sentences too gained under a point there.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_cabsa.src.reviews.themes.phrases import Phrases, holds, plain
from keras_cabsa.src.reviews.themes.topics import OTHER, Topic, glossary, word_key

# The least likeness for an aspect with opinion words, for one without, and for opinion
# words alone.
JUDGED, MENTIONED, IMPLICIT = 0.45, 0.6, 0.62
# The least for an aspect that another of the glossary's topics suits better. "Battery"
# is like "charge", but it is no matter of price.
_ELSEWHERE = 0.7
# Later examples only match exactly, since rare ones would attract the wrong findings.
_DESCRIBING = 6
CONTAINS, EQUALS = 0.8, 2.0


def likeness(
    phrases: Phrases,
    words: np.ndarray,
    topics: Sequence[Topic],
    *,
    with_hints: bool = False,
) -> np.ndarray:
    """Returns `(words, topics)`: the cosine to each topic's nearest phrase.

    A phrase that holds a topic's example scores higher, and one that is it, highest.
    """
    index, distinct = pd.factorize(words)
    scores = np.zeros((len(distinct), len(topics)), "f")
    if not len(distinct):
        return scores
    vectors, keys = phrases.vectors(distinct), pd.Index([*map(word_key, distinct)])
    owns = [[*x.examples] if x.name == OTHER else [x.name, *x.examples] for x in topics]
    described = [
        [
            *own[: 1 + _DESCRIBING],
            *x.things,
            *(x.hints + x.verdicts if with_hints else ()),
        ]
        for own, x in zip(owns, topics, strict=True)
    ]
    ends = np.cumsum([*map(len, described)])
    others = phrases.vectors(plain(x) for each in described for x in each)
    cosines = others.reshape(-1, vectors.shape[1]) @ vectors.T
    texts = pa.array(distinct, pa.string())
    for at, (own, part) in enumerate(
        zip(owns, np.split(cosines, ends[:-1]), strict=True)
    ):
        best = part.max(axis=0, initial=0)
        scores[:, at] = best + (CONTAINS - best).clip(0) / 2 * holds(texts, own)
        scores[keys.isin([*map(word_key, own)]), at] = EQUALS
    return scores[index]


def assign(phrases: Phrases, topics: Sequence[Topic], *, are_named: bool) -> pd.DataFrame:
    """Returns each finding's `topic`, how well it `fit`s, and the `cue` that decided.

    Topics that `are_named` by a user may leave out much of what the reviews speak of.
    """
    words = next((topic.examples for topic in topics if topic.name == OTHER), ())
    topics = [Topic(OTHER, words), *(topic for topic in topics if topic.name != OTHER)]
    has_aspect, is_judged = phrases.aspects != "", phrases.opinions != ""
    scores = np.zeros((len(has_aspect), len(topics)), "f")
    aspects = phrases.aspects[has_aspect]
    scores[has_aspect] = likeness(phrases, aspects, topics)
    if are_named:
        scores[has_aspect] = _without_strays(phrases, aspects, topics, scores[has_aspect])
    # A word for the whole, such as "place", counts only where it is a topic's own.
    by_opinion = (phrases.subjects == "") & (scores.max(axis=1) < EQUALS)
    scores[by_opinion] = 0
    judging = by_opinion & is_judged & ~phrases.is_overall
    scores[judging] = likeness(
        phrases, phrases.opinions[judging], topics, with_hints=True
    )
    floor = np.where(by_opinion, IMPLICIT, np.where(is_judged, JUDGED, MENTIONED))
    scores[:, 0] = np.maximum(scores[:, 0], floor)
    is_doubtful = scores.max(axis=1) < CONTAINS
    index, distinct = pd.factorize(phrases.opinions)
    opinions = pa.array(distinct, pa.string())
    for at, topic in enumerate(topics[1:], 1):
        decides = holds(opinions, topic.verdicts)[index]
        decides |= is_doubtful & holds(opinions, (topic.name, *topic.examples))[index]
        scores[decides, at] = 2 * EQUALS
        by_opinion |= decides
    names = np.array([topic.name for topic in topics], object)
    cues = np.where(by_opinion, phrases.opinions, phrases.aspects)
    table = {
        "topic": names[scores.argmax(axis=1)],
        "fit": scores.max(axis=1),
        "cue": cues,
    }
    return pd.DataFrame(table, dtype=object).astype({"fit": float})


def _without_strays(
    phrases: Phrases, aspects: np.ndarray, topics: Sequence[Topic], scores: np.ndarray
) -> np.ndarray:
    """Keeps an aspect out of a known topic if one that was not named suits it better."""
    covered = {thing for topic in topics for thing in topic.things} | {OTHER}
    rivals = [known for known in glossary() if known.name not in covered]
    best = likeness(phrases, aspects, rivals).max(axis=1, keepdims=True, initial=0)
    is_stray = scores < np.minimum(best, _ELSEWHERE)
    for at, topic in enumerate(topics):
        is_stray[:, at] &= bool(topic.things) & ~holds(aspects, topic.things)
    return np.where(is_stray, 0, scores)
