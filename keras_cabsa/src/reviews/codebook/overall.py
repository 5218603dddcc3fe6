"""Finds what is no opinion on a topic: a verdict on the whole, or a site's own words."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from keras_cabsa.src.data.text.stock_phrases import words_of
from keras_cabsa.src.reviews.codebook.entries import OTHER
from keras_cabsa.src.reviews.codebook.glossary import Meaning, glossary, with_glossary
from keras_cabsa.src.reviews.codebook.phrases import (
    Phrases,
    holds,
    without_emphasis,
    word_key,
)

# The least likeness to one of the glossary's verdicts. It may be lower where the words
# are clearly less like anything that the glossary's topics cover.
_BARE = 0.72
_FAIRLY_BARE = 0.5
_CLEARLY = 0.1
# The least likeness of a word in another language to a word for the whole.
_TRANSLATED = 0.85
# A noun that most reviews judge, and at least this share, may be what all are about.
_DOMINANT = 0.04
_REVIEWED = (
    "airline bank book browser clinic course film flight game gym hospital lounge movie "
    "school site software university website"
)
# A sentence may be the site's if this many reviews, and this share of them, have it.
_REPEATS = 10
_REPEATED_SHARE = 0.1
_NUMBER_OR_DATE = re.compile(r"(\w+ )?\d{4}|\d+")


def is_site_text(findings: pd.DataFrame) -> np.ndarray:
    """Tells which findings lie in a sentence that a site adds to reviews, as a footer.

    Such a sentence stands beside opinions that differ from review to review. People also
    repeat each other, so it must be in most reviews, or have a slot for a number or a
    date, or be read now as praise and now as a complaint.
    """
    forms = findings.sentence.map(lambda x: _NUMBER_OR_DATE.sub("0", x.lower()))
    sizes = findings.row.groupby(forms).nunique()
    num_reviews = findings.row.nunique()
    is_added = np.zeros(len(findings), bool)
    least = max(_REPEATS, _REPEATED_SHARE * num_reviews)
    for form, size in sizes[sizes >= least].items():
        has_form = forms == form
        own = findings[has_form]
        beside = forms[findings.row.isin(own.row) & ~has_form]
        has_slot = own.sentence.map(str.lower).nunique() > 1
        readings = own.groupby("row").kind.agg(frozenset)
        is_unclear = readings.value_counts(normalize=True).max() < 0.8
        is_everywhere = size > 0.8 * num_reviews
        if beside.nunique() > size / 2 and (has_slot or is_unclear or is_everywhere):
            is_added |= has_form.to_numpy()
    return is_added


def set_apart(phrases: Phrases, names: Sequence[str]) -> None:
    """Fills in `subjects`, `wholes` and `is_overall`. `names` are those of products."""
    general = with_glossary(Meaning(OTHER))
    topics = (topic for topic in glossary() if topic.name != OTHER)
    known = {word_key(x) for topic in topics for x in (topic.name, *topic.examples)}
    reviewed = {word_key(word) for name in (*names, _REVIEWED) for word in words_of(name)}
    wholes = set(map(word_key, general.things))
    wholes |= _dominant_nouns(phrases, wholes) & (reviewed - known)
    wholes |= _translations(phrases, wholes)
    spelled = map(words_of, (*names, *_proper_nouns(phrases, known | wholes)))
    own = [_Name(words) for words in spelled if words]
    distinct = set(phrases.aspects) - {""}
    named = {aspect for aspect in distinct if _is_name(aspect, own, wholes)}
    whole = named | {x for x in distinct if word_key(x.split()[-1]) in wholes}
    phrases.wholes = {aspect.split()[-1] for aspect in whole}
    phrases.subjects = np.where(_is_in(phrases.aspects, whole), "", phrases.aspects)
    phrases.aspects = np.where(_is_in(phrases.aspects, named), "", phrases.aspects)
    aimless = phrases.subjects == ""
    bare = _bare_verdicts(phrases, sorted(set(phrases.opinions[aimless])), general)
    phrases.is_overall = aimless & _is_in(phrases.opinions, bare)


def _is_in(phrases: np.ndarray, wanted: Collection[str]) -> np.ndarray:
    return np.array([phrase in wanted for phrase in phrases], bool)


def _bare_verdicts(phrases: Phrases, opinions: list[str], general: Meaning) -> set[str]:
    if not opinions:
        return set()
    topics = (topic for topic in glossary() if topic.name != OTHER)
    specific = [x for each in topics for x in (*each.things, *each.hints, *each.verdicts)]
    vectors = phrases.vectors(map(without_emphasis, opinions))
    bare = (vectors @ phrases.vectors(general.hints).T).max(axis=1)
    topical = (vectors @ phrases.vectors(specific).T).max(axis=1)
    is_bare = bare >= (topical + _CLEARLY).clip(_FAIRLY_BARE, _BARE)
    is_bare &= ~holds(opinions, [x for topic in glossary() for x in topic.verdicts])
    wordless = {opinion for opinion in opinions if not any(map(str.isalpha, opinion))}
    return wordless.union(compress(opinions, is_bare))


def _dominant_nouns(phrases: Phrases, passed_over: Collection[str]) -> set[str]:
    pairs = zip(phrases.findings.row, phrases.aspects, strict=True)
    judged = {(row, word_key(x.split()[-1])) for row, x in pairs if x}
    heads = Counter(sorted(head for _, head in judged if head not in passed_over))
    least = max(_DOMINANT * phrases.findings.row.nunique(), 10)
    return {head for head, count in heads.most_common(3) if count >= least}


def _translations(phrases: Phrases, wholes: Collection[str]) -> set[str]:
    """Returns the words that reviews in a file's rarer languages have for the whole."""
    own = {x for x in phrases.aspects[phrases.may_name] if word_key(x) in wholes}
    words = sorted(set(phrases.aspects) - {"", *phrases.aspects[phrases.may_name]})
    if not (own and words):
        return set()
    likeness = (phrases.vectors(words) @ phrases.vectors(own).T).max(axis=1)
    return set(map(word_key, compress(words, likeness >= _TRANSLATED)))


def _proper_nouns(phrases: Phrases, common: Collection[str]) -> list[str]:
    """Returns the aspects that many reviewers write with a capital within a sentence."""
    found = phrases.findings
    within = found.aspect[found.start.fillna(0) > found.sentence_start].dropna()
    capitals = Counter(x.lower() for x in within if x[0].isupper() and not x.isupper())
    if capitals.total() > 0.5 * len(within):  # As in German, where every noun has one.
        return []
    counts = Counter(map(str.lower, within))
    least = max(found.row.nunique() / 200, 4)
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
