"""Clusters complaints, or requests, into the problems that several reviews share."""

from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import normalize

from keras_cabsa.src.reviews.themes.overall import without_emphasis
from keras_cabsa.src.reviews.themes.phrases import Phrases
from keras_cabsa.src.reviews.themes.topics import word_key

NONE = -1
DISTANCE = 0.7
# Only the commonest sayings are clustered. Each other one joins a cluster if it is near.
_CLUSTERED, _NEAR = 4000, 0.5
# How strongly a thing is disliked says nothing of what it is, so that is taken out.
_VALENCE = (
    "good, great, excellent, nice, best, love, bad, poor, terrible, awful, worst, hate, "
    "disappointing, annoying, horrible, not good"
)
_VALENCE_DIRECTIONS = 4
_LONGEST_NAME, _OPINION_WEIGHT, _CONFIDENCE_WEIGHT = 45, 0.5, 1.5


def problem_vectors(phrases: Phrases, members: np.ndarray) -> np.ndarray:
    """Returns unit vectors for some findings of one kind."""
    pairs = zip(phrases.subjects[members], phrases.opinions[members], strict=True)
    gists = [
        f"{subject} {without_emphasis(opinion)}".strip() for subject, opinion in pairs
    ]
    vectors = phrases.vectors(gists) + 0.5 * phrases.vectors(phrases.sayings[members])
    _, _, directions = np.linalg.svd(
        phrases.vectors(_VALENCE.split(", ")), full_matrices=False
    )
    directions = directions[:_VALENCE_DIRECTIONS]
    vectors -= vectors @ directions.T @ directions
    # The mean of a few findings is their own content, and not the file's background.
    return normalize(vectors - vectors.sum(axis=0) / (len(vectors) + 100))


def cluster(phrases: Phrases, kind: str) -> np.ndarray:
    """Returns each finding's cluster among those of its kind, or `NONE`."""
    clusters = np.full(len(phrases.findings), NONE)
    members = np.flatnonzero(
        (phrases.findings.kind == kind).to_numpy() & ~phrases.is_overall
    )
    if len(members) < 2:
        return clusters
    _, first, inverse, counts = np.unique(
        phrases.sayings[members].astype(str),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    vectors = problem_vectors(phrases, members[first])
    shuffled = np.random.default_rng(0).permutation(len(first))
    core = shuffled[np.argsort(-counts[shuffled], kind="stable")[:_CLUSTERED]]
    labels = np.zeros(len(first), int)
    if len(core) > 1:
        labels[core] = AgglomerativeClustering(
            None, metric="precomputed", linkage="average", distance_threshold=DISTANCE
        ).fit_predict((1 - vectors[core] @ vectors[core].T).clip(0))
    centres = np.zeros((labels.max() + 1, vectors.shape[1]), "float32")
    np.add.at(centres, labels[core], vectors[core])
    centres = normalize(centres)
    rest = np.setdiff1d(shuffled, core)
    for part in np.array_split(rest, len(rest) // 10_000 + 1) if len(rest) else ():
        likeness = vectors[part] @ centres.T
        labels[part] = np.where(
            likeness.max(axis=1) > _NEAR, likeness.argmax(axis=1), NONE
        )
    clusters[members] = labels[inverse]
    return clusters


def names_of(phrases: Phrases, members: np.ndarray) -> list[str]:
    """Returns a problem's sayings, the most typical short one first.

    Its opinion must be typical too, or "no wifi" would name all that is wrong with wifi.
    """
    members = phrases.naming(members)
    is_judged = phrases.opinions[members] != ""
    members = members[is_judged] if is_judged.mean() > 0.2 else members
    opinions = dict(zip(phrases.sayings[members], phrases.opinions[members], strict=True))
    sayings, times = zip(*Counter(phrases.sayings[members]).most_common(200), strict=True)
    # A finding that the model doubts is often praise that it misread.
    sure = phrases.findings.confidence[members].groupby(phrases.sayings[members]).max()
    merits = 0.03 * np.log(times) + _CONFIDENCE_WEIGHT * sure[[*sayings]].to_numpy()
    for weight, words in (
        (1, sayings),
        (_OPINION_WEIGHT, [opinions[x] or x for x in sayings]),
    ):
        vectors = phrases.vectors(words)
        merits += weight * vectors @ normalize([np.sqrt(times) @ vectors])[0]
    merits -= [0.01 * max(len(x) - 25, 0) + (len(x) > _LONGEST_NAME) for x in sayings]
    return [sayings[at] for at in np.argsort(-merits, kind="stable")]


def other_wordings(name: str, findings: pd.DataFrame) -> list[str]:
    """Returns the commonest sayings of a problem's findings that add to its name."""
    seen, chosen = {*map(word_key, name.split())}, []
    counts = Counter(compress(findings.saying, findings.opinions))
    for saying, count in counts.most_common():
        words = {*map(word_key, without_emphasis(saying).split())}
        if count > 1 and not words <= seen:
            seen |= words
            chosen.append(saying)
    return chosen[:3]
