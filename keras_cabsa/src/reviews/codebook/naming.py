"""Names a problem in its reviewers' words, and claims only what most of them say."""

from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from keras_cabsa.src.reviews.codebook.entries import MAX_NAME_LENGTH, Problem
from keras_cabsa.src.reviews.codebook.phrases import Phrases, without_emphasis, word_key
from keras_cabsa.src.reviews.codebook.troubles import VERDICT, Described

# The share of a problem's findings that a name must be true of.
_MOST = 0.55
# A finding has each trouble that is at least this likely beside its likeliest.
_ALSO_LIKELY = 0.85
# Below this probability of any trouble, only a saying's words can be compared.
_CLEAR = 0.2
# From this probability on, a finding counts against a name that says another trouble.
_CERTAIN = 0.4
# The least likeness of two words for one thing, and of two opinions that say the same.
_SAME_SUBJECT = 0.5
_SAME_OPINION = 0.65
_COMPARED = 400
# A shorter saying, such as "no" or "bad", names nothing.
_FEWEST_BYTES = 4
_SHORT_NAME = 25
_LONGEST_NAME = 45


def names_of(phrases: Phrases, members: np.ndarray, described: Described) -> list[str]:
    """Returns names, the best first. The last give only things, as "shower: various"."""
    things = _names_of_things(phrases, phrases.naming(members))
    return true_names(phrases, members, described) + things


def true_names(phrases: Phrases, members: np.ndarray, described: Described) -> list[str]:
    """Returns the sayings whose trouble and whose subject most of the findings share."""
    step = len(members) // _COMPARED + 1
    members = members[::step]
    described = Described(described.vectors[::step], described.troubles[::step])
    # A finding with no opinion words says too little to name others.
    is_judged = phrases.opinions[members] != ""
    judges = is_judged if is_judged.any() else ~is_judged
    agreement = _agreement(phrases, members, described)
    # In a small group, a saying's own finding would be much of its support.
    support = (agreement.sum(axis=1) - agreement.diagonal()) / max(len(members) - 1, 1)
    typicality = described.vectors @ described.vectors.mean(axis=0)
    confidences = phrases.findings.confidence.to_numpy()[members]
    merits = support / 2 + 2 * typicality + confidences
    may_name = np.isin(members, phrases.naming(members)) & judges & (support >= _MOST)
    may_name &= typicality >= np.median(typicality[judges]) - 1e-3
    sayings = phrases.sayings[members][may_name]
    times = Counter(sayings)
    scores: dict[str, float] = {}
    for saying, merit in zip(sayings, merits[may_name], strict=True):
        excess = 0.01 * max(len(saying) - _SHORT_NAME, 0) + (len(saying) > _LONGEST_NAME)
        score = merit + 0.05 * np.log(times[saying]) - excess
        scores[saying] = max(score, scores.get(saying, score))
    names = [saying for saying in scores if len(saying.encode()) >= _FEWEST_BYTES]
    return sorted(names, key=scores.__getitem__, reverse=True)


def _agreement(phrases: Phrases, members: np.ndarray, described: Described) -> np.ndarray:
    """Returns how far each finding's saying is true of each other one, from -1 to 1."""
    if phrases.findings.kind.iloc[members[0]] == "request":
        return described.vectors @ described.vectors.T > _SAME_SUBJECT
    troubles = described.troubles
    has_trouble = troubles >= _ALSO_LIKELY * troubles.max(axis=1, keepdims=True)
    has_trouble &= troubles > _CLEAR
    has_trouble[:, VERDICT] = False
    same_trouble = has_trouble[:, troubles.argmax(axis=1)].T
    same_trouble &= has_trouble.any(axis=1, keepdims=True)
    opinions = phrases.vectors(
        without_emphasis(x) or "it" for x in phrases.opinions[members]
    )
    same_trouble |= opinions @ opinions.T > _SAME_OPINION
    subjects = phrases.subjects[members]
    has_subject = subjects != ""
    vectors = phrases.vectors(subject or "it" for subject in subjects)
    # Where only one of two names a subject, the other may or may not mean it.
    same_subject = np.where(has_subject, vectors @ vectors.T > _SAME_SUBJECT, 0.5)
    same_subject[~has_subject] = np.where(has_subject, 0.75, 1)
    is_certain = troubles.max(axis=1) > _CERTAIN
    return np.where(same_trouble, same_subject, np.where(is_certain, -1, 0))


def _names_of_things(phrases: Phrases, members: np.ndarray) -> list[str]:
    """Lists the commonest things, as few as cover most of the findings, and then more."""
    subjects = phrases.subjects[members]
    words = [subject for subject in subjects if subject]
    # "Food" covers "hot food" too.
    short = {word_key(word) for word in words if " " not in word}
    words = [
        next((x for x in word.split()[::-1] if word_key(x) in short), word)
        for word in words
    ]
    has_things = len(words) >= len(members) / 3
    if not has_things:
        words = [without_emphasis(x) for x in phrases.opinions[members] if x]
    spellings = {word_key(x): x for x, _ in reversed(Counter(words).most_common())}
    commonest = Counter(map(word_key, words)).most_common(3)
    names = []
    for count in range(1, len(commonest) + 1):
        covered = sum(times for _, times in commonest[:count])
        if covered >= len(words) / 2 or count == len(commonest):
            things = ", ".join(spellings[key] for key, _ in commonest[:count])
            things = things[: MAX_NAME_LENGTH // 2]
            names.append(f"{things}: various" if has_things else things)
    return names


def other_wordings(problem: Problem, findings: pd.DataFrame) -> list[str]:
    """Returns the commonest sayings of a problem's findings that add to its name."""
    seen = set(map(word_key, problem.name.split()))
    counts = Counter(compress(findings.saying, findings.opinions))
    # Of those that are said once, only the entry's examples are sure to be typical.
    typical = set(findings.saying[findings.wording.isin(problem.examples)])
    ranked = [x for x, count in counts.most_common() if count > 1 or x in typical]
    chosen = []
    for saying in ranked:
        words = set(map(word_key, without_emphasis(saying).split()))
        if not words <= seen and len(saying) <= _LONGEST_NAME:
            seen |= words
            chosen.append(saying)
    return chosen[:3]
