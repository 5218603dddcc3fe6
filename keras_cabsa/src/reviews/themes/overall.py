"""Tells a verdict on the whole ("Firefox is terrible") from a finding with a topic."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from keras_cabsa.src.data.text.stock_phrases import words_of
from keras_cabsa.src.reviews.themes.phrases import Phrases
from keras_cabsa.src.reviews.themes.topics import (
    OTHER,
    Topic,
    glossary,
    with_glossary,
    word_key,
)

# The least likeness to one of the glossary's verdicts. It may be lower where the words
# are clearly less like anything that the glossary's topics cover.
BARE, _FAIRLY_BARE, _CLEARLY = 0.72, 0.5, 0.1
# The least likeness of a word in another language to a word for the whole.
_TRANSLATED = 0.85
# The noun that most reviews judge, and at least this share, may be what all are about.
_DOMINANT = 0.08
_REVIEWED = (
    "airline bank book browser clinic course film game gym hospital lounge movie school "
    "site software university website"
)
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
    wholes = {*map(word_key, general.things)}
    reviewed = titled | {*map(word_key, _REVIEWED.split())}
    wholes |= _dominant_nouns(phrases, wholes) & reviewed - known
    wholes |= _translations(phrases, wholes)
    spelled = map(words_of, (*names, *_proper_nouns(phrases, known | wholes)))
    own = [_Name(words) for words in spelled if words]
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
    bare = _bare_verdicts(phrases, [*dict.fromkeys(phrases.opinions[aimless])], general)
    phrases.is_overall = aimless & np.array([x in bare for x in phrases.opinions], bool)


def _bare_verdicts(phrases: Phrases, opinions: list[str], general: Topic) -> set[str]:
    if not opinions:
        return set()
    topics = (topic for topic in glossary() if topic.name != OTHER)
    specific = [x for each in topics for x in (*each.things, *each.hints, *each.verdicts)]
    vectors = phrases.vectors(map(without_emphasis, opinions))
    bare, topical = (
        (vectors @ phrases.vectors(words).T).max(axis=1)
        for words in (general.hints, specific)
    )
    is_bare = bare >= (topical + _CLEARLY).clip(_FAIRLY_BARE, BARE)
    pairs = zip(opinions, is_bare, strict=True)
    return {x for x, is_so in pairs if is_so or not any(map(str.isalpha, x))}


def _dominant_nouns(phrases: Phrases, passed_over: Collection[str]) -> set[str]:
    pairs = {*zip(phrases.findings.row, phrases.aspects, strict=True)}
    judged = {(row, word_key(x.split()[-1])) for row, x in pairs if x}
    heads = Counter(head for _, head in sorted(judged) if head not in passed_over)
    least = max(_DOMINANT * phrases.findings.row.nunique(), 20)
    return {head for head, count in heads.most_common(2) if count >= least}


def _translations(phrases: Phrases, wholes: Collection[str]) -> set[str]:
    """Returns the words that reviews in a file's rarer languages have for the whole."""
    own = {x for x in phrases.aspects[phrases.may_name] if word_key(x) in wholes}
    words = sorted({*phrases.aspects} - {"", *phrases.aspects[phrases.may_name]})
    if not (own and words):
        return set()
    likeness = (phrases.vectors(words) @ phrases.vectors(own).T).max(axis=1)
    return {*map(word_key, compress(words, likeness >= _TRANSLATED))}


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


class _Name:
    """Knows "Bank of Abyssinia" as "abyssinia bank", "BoA app" and "Abyssinia" too."""

    def __init__(self, words: list[str]) -> None:
        initials = {"".join(x[0] for x in words if len(x) > least) for least in (0, 2)}
        self.spellings = {*words, *(x for x in initials if len(x) > 2)}
        # "Battery" is a part, although a product is called "Acme Battery Charger".
        self.telling = self.spellings if "of" in words else {words[0], *initials}

    def is_meant_by(self, words: set[str]) -> bool:
        return words <= self.spellings and (len(words) > 1 or bool(words & self.telling))


def _is_name(aspect: str, names: Sequence[_Name], wholes: Collection[str]) -> bool:
    words = {word for word in words_of(aspect) if word_key(word) not in wholes}
    return any(name.is_meant_by(words) for name in names)
