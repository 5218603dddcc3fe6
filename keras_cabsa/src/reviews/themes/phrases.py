"""The short phrases by which findings are compared, and their vectors."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from keras_cabsa.src.data.text.language import is_foreign
from keras_cabsa.src.reviews.analysis import SPAN_COLUMNS, spans_of

Embed = Callable[[Sequence[str]], np.ndarray]
_LONGEST_PHRASE, _LONGEST_GAP = 200, 16
# The mean cosine of two aspects of one file, to the English encoder.
_USUAL_LIKENESS, _ENOUGH_ASPECTS = 0.25, 100
_NONSENSE = "blorf zanu kemto dravi sulpa mirek oltan vesku prindo halbu"
# Cosines to those words.
_KNOWN, _UNKNOWN = 0.65, 0.9
_LETTER = r"\w\x{c0}-\x{1fff}\x{3040}-\x{d7ff}"
_ASKING = re.compile(
    r"\b(would be \w+( to have| if)?|please|pls|plz|should|could|would|wish|hope"
    r"|needs?|add|put|offer|provide|like to (see|have)|there (was|were)"
    r"|i|we|you|they|it|an?|the)\b"
)
_CLAUSE_END = re.compile(
    r"[,;:()!?。，、\n]| - | (?:but|and|however|though|although|while) "
)


def plain(phrase: str) -> str:
    return " ".join(phrase.lower().split())[:_LONGEST_PHRASE].strip(" .,;:!-")


def holds(phrases: Collection[str], words: Sequence[str]) -> np.ndarray:
    """Tells which phrases hold any of `words`, whole."""
    if not words:
        return np.zeros(len(phrases), bool)
    wanted = "|".join(re.escape(plain(word)) for word in words)
    # Arrow's patterns are many times as fast as Python's, and each topic has several.
    pattern = f"(^|[^{_LETTER}-])({wanted})s?($|[^{_LETTER}])"
    texts = pa.array(phrases, pa.string())
    return np.array(compute.match_substring_regex(texts, pattern))


class Phrases:
    """Each finding's words in lower case.

    Attributes:
        aspects, opinions: As the model found them, or empty. A request without an aspect
            has what it asks for as its opinion.
        sayings: Both as the reviewer wrote them, such as "wifi kept dropping".
        subjects: The aspect, unless it stands for the whole that is reviewed.
        is_overall: Whether it is a bare verdict on that whole, and so has no topic.
        may_name: Whether it is in the file's usual language, in which things are named.
    """

    def __init__(self, findings: pd.DataFrame, embed: Embed, languages: Any = ()) -> None:
        self.findings, self._embed = findings, embed
        told = pd.Series(languages, dtype=object).reindex(findings.row)
        self.may_name = (told.isna() | told.isin(told.mode()[:1])).to_numpy()
        self.aspects = np.array([plain(x or "") for x in findings.aspect], object)
        opinions = (", ".join(x["text"] for x in each) for each in findings.opinions)
        self.opinions = np.array([*map(plain, opinions)], object)
        spans = findings[[*SPAN_COLUMNS, "kind"]]
        records = (x._asdict() for x in spans.itertuples(index=False))
        self.sayings = np.array([plain(_saying(record)) for record in records], object)
        is_bare_request = (findings.kind == "request").to_numpy() & (self.aspects == "")
        self.opinions[is_bare_request] = [*map(_wish, self.sayings[is_bare_request])]
        self.subjects, self.is_overall = self.aspects, np.zeros(len(findings), bool)
        self._vectors: dict[str, np.ndarray] = {}
        common = [x for x, _ in Counter(filter(None, self.aspects)).most_common(300)]
        if len(common) >= _ENOUGH_ASPECTS or told.mode().map(is_foreign).any():
            mean = embed([*common, *_NONSENSE.split()]).mean(axis=0)
            self._embed = _with_usual_likeness(embed, mean)

    def naming(self, members: np.ndarray) -> np.ndarray:
        """Returns those of some findings whose words may name them all."""
        return (
            members[self.may_name[members]] if self.may_name[members].any() else members
        )

    def vectors(self, phrases: Iterable[str]) -> np.ndarray:
        phrases = list(phrases)
        if new := [x for x in dict.fromkeys(phrases) if x not in self._vectors]:
            self._vectors |= dict(
                zip(new, self._embed(new).astype("float16"), strict=True)
            )
        return np.array([self._vectors[phrase] for phrase in phrases], "float32")

    def centre(self, phrases: Iterable[str]) -> np.ndarray:
        """Returns the unit vector of what some phrases say on average."""
        return normalize([self.vectors(islice(phrases, 500)).mean(axis=0)])[0]


def _with_usual_likeness(embed: Embed, mean: np.ndarray) -> Embed:
    """Makes unrelated words as unlike as the thresholds for topics expect.

    To the multilingual encoder, all the words that it hardly knows are much alike, and
    like nonsense. So the more a phrase is like nonsense, the more its spelling counts.
    """
    if mean @ mean < 1.1 * _USUAL_LIKENESS:
        return embed
    nonsense = normalize([embed(_NONSENSE.split()).mean(axis=0)])[0]
    spelling = HashingVectorizer(analyzer="char_wb", ngram_range=(4, 4), n_features=256)

    def centred(phrases: Sequence[str]) -> np.ndarray:
        vectors = embed(phrases)
        doubt = np.interp(vectors @ nonsense, (_KNOWN, _UNKNOWN), (0, 1))[:, None]
        meant = normalize(vectors - mean) * np.sqrt(1 - doubt)
        spelt = spelling.transform(phrases).toarray() * np.sqrt(doubt)
        own = np.c_[meant, spelt] * (1 - _USUAL_LIKENESS) ** 0.5
        return np.c_[own, np.full(len(own), _USUAL_LIKENESS**0.5)]

    return centred


def _wish(saying: str) -> str:
    """Returns what is asked for, without the words that all requests share."""
    return " ".join(_ASKING.sub(" ", saying).split()) or saying


def _saying(finding: dict[str, Any]) -> str:
    sentence, shift = finding["sentence"], finding["sentence_start"]
    spans = sorted((start - shift, end - shift) for start, end in spans_of(finding))
    is_bare_request = finding["kind"] == "request" and not finding["aspect"]
    # Then the clause must say what is wrong, or what it is that they "should add".
    if is_bare_request or not finding["opinions"]:
        start, end = spans[0][0], spans[-1][1]
        before = _CLAUSE_END.split(sentence[:start])[-1].split(" ")[-5:]
        after = _CLAUSE_END.split(sentence[end:])[0].split(" ")[:6]
        return " ".join(before) + sentence[start:end] + " ".join(after)
    saying, done = "", None
    for start, end in spans:
        gap = "" if done is None else sentence[done:start]
        is_joined = len(gap) <= _LONGEST_GAP and (
            gap == " and " or not _CLAUSE_END.search(gap)
        )
        saying, done = saying + (gap if is_joined else " ") + sentence[start:end], end
    return saying
