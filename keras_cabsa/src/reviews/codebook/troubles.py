"""Describes a complaint by what it says, and by which kind of trouble it has.

A sentence encoder puts "dirty toilets" near "no toilets", and "sluggish" far from "takes
ages". So a small classifier also reads each complaint as one of some thirty troubles that
occur in any trade, or as a mere verdict.
"""

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from keras_cabsa.src.reviews.codebook.phrases import (
    Phrases,
    marked_words,
    read_lists,
    unmarked,
    wish_of,
    without_emphasis,
)

VERDICT = 0  # The first of the troubles.
_RIDGE = 0.3
_KERNEL_SHARPNESS = 2
_TEMPERATURE = 0.2
# How much a clause counts beside its marked words, for its vector and for its trouble.
_CLAUSE_WEIGHT = 3
_CLAUSE_WEIGHT_FOR_TROUBLE = 0.5
# The troubles' share of the cosine between two wordings.
_TROUBLE_SHARE = 0.14
_STRESSED_TROUBLE_SHARE = 0.3
# How much is taken out of what all of a file's wordings share.
_CENTRING = 0.85
_FEW_WORDINGS = 10
_WORDINGS_AT_ONCE = 4000


class Described(NamedTuple):
    """A unit vector for each wording, and the probability of each of its troubles."""

    vectors: np.ndarray
    troubles: np.ndarray


@functools.cache
def _examples() -> list[tuple[str, ...]]:
    return [words for lists in read_lists("troubles.txt") for words in lists.values()]


class Describer:
    """Describes wordings of one kind, against the background of a file's own.

    Attributes:
        own: The description of `wordings`, which are the file's.
    """

    def __init__(self, phrases: Phrases, kind: str, wordings: Sequence[str]) -> None:
        self._phrases = phrases
        self._kind = kind
        examples = _examples()
        self._verdicts = {word for word in examples[VERDICT] if " " not in word}
        # Kernel ridge regression, which is solved in an instant for any encoder.
        self._known = phrases.vectors(word for words in examples for word in words)
        targets = np.repeat(np.eye(len(examples)), list(map(len, examples)), axis=0)
        gram = self._kernel(self._known) + _RIDGE * np.eye(len(targets))
        self._weights = np.linalg.solve(gram, targets).astype("float32")

        meanings, troubles = self._read(wordings)
        # The mean of a few findings is their own content, and not a background.
        trust = len(wordings) / (len(wordings) + _FEW_WORDINGS)
        self._usual_meaning = _CENTRING * trust * meanings.mean(axis=0)
        self.own = self._described(meanings, troubles)

    def __call__(self, wordings: Sequence[str]) -> Described:
        return self._described(*self._read(wordings))

    def stressing_troubles(self, described: Described) -> np.ndarray:
        """Returns vectors in which troubles count enough to part those of one thing."""
        kinds = _sharpened(described.troubles)
        return _blend(described.vectors, kinds, _STRESSED_TROUBLE_SHARE)

    def _described(self, meanings: np.ndarray, troubles: np.ndarray) -> Described:
        meanings = normalize(meanings - self._usual_meaning)
        vectors = _blend(meanings, _sharpened(troubles), _TROUBLE_SHARE)
        return Described(vectors, troubles)

    def _read(self, wordings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        clauses = [self._essence(unmarked(wording)) for wording in wordings]
        gists = [self._essence(marked_words(wording)) for wording in wordings]
        if self._kind == "request":  # Its marked words may be only "please add".
            gists = clauses
        # How strongly a thing is disliked says nothing of what it is.
        things = [_without(gist, self._verdicts) for gist in gists]
        clauses = [_without(clause, self._verdicts) for clause in clauses]
        clause_vectors = self._phrases.vectors(clauses)
        meanings = self._phrases.vectors(things) + _CLAUSE_WEIGHT * clause_vectors
        said = self._phrases.vectors(gists) + _CLAUSE_WEIGHT_FOR_TROUBLE * clause_vectors
        # In parts, since the kernel of a large file would fill the memory.
        parts = np.array_split(normalize(said), len(said) // _WORDINGS_AT_ONCE + 1)
        scores = np.concatenate([self._kernel(part) @ self._weights for part in parts])
        troubles = softmax(scores / _TEMPERATURE, axis=1)
        is_wordless = np.array([not any(map(str.isalpha, gist)) for gist in gists])
        troubles[is_wordless] = np.eye(troubles.shape[1])[VERDICT]
        return normalize(meanings), troubles

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        """Returns the Gaussian kernel between unit vectors and the listed examples."""
        return np.exp(_KERNEL_SHARPNESS * (vectors @ self._known.T - 1))

    def _essence(self, phrase: str) -> str:
        phrase = _without(phrase.lower(), self._phrases.wholes)
        return without_emphasis(wish_of(phrase) if self._kind == "request" else phrase)


def _sharpened(troubles: np.ndarray) -> np.ndarray:
    """Returns unit vectors in which each wording's likeliest troubles stand out."""
    return normalize(troubles**2)


def _blend(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """Joins unit vectors, so that `share` of a cosine comes from the second."""
    return np.hstack([first * (1 - share) ** 0.5, second * share**0.5])


def _without(phrase: str, words: Collection[str]) -> str:
    return " ".join(word for word in phrase.split() if word not in words) or phrase
