"""Tells a verdict on the whole ("Firefox is terrible") from a finding with a topic."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from keras_cabsa.reviews.themes.phrases import Phrases
from keras_cabsa.reviews.themes.topics import (
    OTHER,
    Topic,
    glossary,
    with_glossary,
    word_key,
)
from keras_cabsa.text.stock_phrases import words_of

# The least likeness to one of the glossary's verdicts.
BARE = 0.72
# A noun that this share of the reviews judge, and that the file is named or headed by,
# is what they are all about.
_DOMINANT = 0.15
_EMPHASIS = re.compile(
    r"\b(very much|at all|it's|very|really|so|too|extremely|absolutely|totally|just|quite"
    r"|pretty|rather|simply|truly|highly|most|such|an?|the|its?|is|was|this|i|am|ever|overall"
    r"|completely|utterly|somewhat|bit|fairly|super|and|très|trop|sehr|muy)\b|[,!.]"
)


def without_emphasis(opinion: str) -> str:
    return " ".join(_EMPHASIS.sub(" ", opinion).split()) or opinion


def set_apart(phrases: Phrases, names: Sequence[str], titles: Sequence[str]) -> None:
    """Fills in `subjects` and `is_overall`.

    `names` are the product's or the groups', and `titles` the file's and its columns'.
    """
    general = with_glossary(Topic(OTHER))
    topics = (topic for topic in glossary() if topic.name != OTHER)
    known = {word_key(x) for topic in topics for x in (topic.name, *topic.examples)}
    titled = {word_key(word) for title in (*names, *titles) for word in words_of(title)}
    wholes = {*map(word_key, general.things)} | (
        _dominant_nouns(phrases) & titled - known
    )
    own = [words_of(name) for name in (*names, *_proper_nouns(phrases, known | wholes))]
    distinct = [*filter(None, dict.fromkeys(phrases.aspects))]
    named = {aspect for aspect in distinct if _is_name(aspect, own, wholes)}
    whole = named | {x for x in distinct if word_key(x.split()[-1]) in wholes}
    phrases.subjects = np.array(
        ["" if x in whole else x for x in phrases.aspects], object
    )
    is_named = np.array([aspect in named for aspect in phrases.aspects], bool)
    phrases.sayings = np.where(
        is_named & (phrases.opinions != ""), phrases.opinions, phrases.sayings
    )
    phrases.aspects = np.where(is_named, "", phrases.aspects)
    aimless = phrases.subjects == ""
    opinions = [*dict.fromkeys(phrases.opinions[aimless])]
    if opinions:
        likeness = (
            phrases.vectors(map(without_emphasis, opinions))
            @ phrases.vectors(general.hints).T
        )
        pairs = zip(opinions, likeness.max(axis=1), strict=True)
        bare = {x for x, like in pairs if like >= BARE or not any(map(str.isalpha, x))}
        phrases.is_overall = aimless & np.array(
            [x in bare for x in phrases.opinions], bool
        )


def _dominant_nouns(phrases: Phrases) -> set[str]:
    pairs = {*zip(phrases.findings.row, phrases.aspects, strict=True)}
    heads = Counter(
        head for _, head in {(at, word_key(x.split()[-1])) for at, x in pairs if x}
    )
    reviews = phrases.findings.row.nunique()
    return {
        x for x, count in heads.most_common(1) if count >= max(_DOMINANT * reviews, 20)
    }


def _proper_nouns(phrases: Phrases, common: Collection[str]) -> list[str]:
    """Returns the aspects that many reviewers write with a capital within a sentence."""
    found = phrases.findings
    within = found.aspect[found.start.fillna(0) > found.sentence_start].dropna()
    capitals = Counter(x.lower() for x in within if x[0].isupper() and not x.isupper())
    if capitals.total() > 0.5 * len(within):  # As in German, where every noun has one.
        return []
    counts, least = Counter(map(str.lower, within)), max(found.row.nunique() / 200, 4)
    return [
        word
        for word, count in capitals.items()
        if count >= max(least, 0.55 * counts[word])
        and word_key(word) not in common
        and " " not in word
    ]


def _is_name(aspect: str, names: Sequence[list[str]], wholes: Collection[str]) -> bool:
    """Knows "Bank of Abyssinia" as "abyssinia bank", "BoA app" and "Abyssinia" too."""
    words = {word for word in words_of(aspect) if word_key(word) not in wholes}
    for name in filter(None, names) if words else ():
        initials = {
            "".join(x[0] for x in name),
            "".join(x[0] for x in name if len(x) > 2),
        }
        spellings = {*name, *(x for x in initials if len(x) > 2)}
        # "Battery" is a part, although a product is called "Acme Battery Charger".
        is_telling = len(words) > 1 or words & {name[0], *initials} or "of" in name
        if words <= spellings and is_telling:
            return True
    return False
