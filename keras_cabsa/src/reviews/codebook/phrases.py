"""The short phrases by which findings are known and compared, and their vectors."""

import functools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from keras_cabsa.src.data.text.language import is_foreign
from keras_cabsa.src.reviews.analysis import SPAN_COLUMNS, spans_of
from keras_cabsa.src.reviews.phrase_vectors import Embed

Span = tuple[int, int]
# It stands on each side of a finding's own words, in a wording.
MARK = "*"
_LONGEST_PHRASE = 200
_LONGEST_GAP = 16
_CONTEXT_WORDS = 8
# The mean cosine of two aspects of one file, to the English encoder.
_USUAL_LIKENESS = 0.25
_ENOUGH_ASPECTS = 100
_NONSENSE = "blorf zanu kemto dravi sulpa mirek oltan vesku prindo halbu"
# The cosines to those words at which a phrase is known, and unknown.
_KNOWN = 0.65
_UNKNOWN = 0.9
_LETTER = r"\w\x{c0}-\x{1fff}\x{3040}-\x{d7ff}"
_ASKING = re.compile(
    r"\b(would be \w+( to have| if)?|please|pls|plz|should|could|would|wish|hope"
    r"|needs?|add|put|offer|provide|like to (see|have)|there (was|were)"
    r"|i|we|you|they|it|an?|the)\b"
)
_EMPHASIS = re.compile(
    r"\b(very much|at all|it's|very|really|so|too|extremely|absolutely|totally|just|quite"
    r"|pretty|rather|simply|truly|highly|most|such|an?|the|its?|is|was|this|i|am|ever|overall"
    r"|completely|utterly|somewhat|bit|fairly|super|and|très|trop|sehr|muy)\b|[,!.]"
)
_CLAUSE_END = re.compile(
    r"[,;:()!?。，、\n]|\.(?:\s|$)| - | (?:but|and|however|though|although|while) "
)


class Phrases:
    """Each finding's words in lower case.

    Attributes:
        aspects, opinions: As the model found them, or empty. A request without an aspect
            has what it asks for as its opinion.
        sayings: Both as the reviewer wrote them, such as "wifi kept dropping".
        wordings: The whole clause, as in "our *wifi* *kept dropping* all evening". A
            codebook knows a finding by this.
        subjects: The aspect, unless it stands for the whole that is reviewed.
        wholes: The words that stand for that whole, such as "app" or its name.
        is_overall: Whether it is a bare verdict on that whole, and so has no topic.
        may_name: Whether it is in the file's usual language, in which things are named.
    """

    def __init__(
        self, findings: pd.DataFrame, embed: Embed, languages: pd.Series
    ) -> None:
        self.findings = findings
        own_languages = languages.reindex(findings.row)
        usual = own_languages.mode()[:1]
        self.may_name = (own_languages.isna() | own_languages.isin(usual)).to_numpy()
        records = findings[[*SPAN_COLUMNS, "kind", "row", "column"]].to_dict("records")
        self.aspects = _texts(plain(record["aspect"] or "") for record in records)
        self.sayings = _texts(plain(_saying(record)) for record in records)
        self.opinions = _texts(map(_opinion, records, self.sayings))
        self.wordings = _texts(_wordings(records))
        self.subjects = self.aspects
        self.wholes: set[str] = set()
        self.is_overall = np.zeros(len(findings), bool)
        self._embed = embed
        self._vectors: dict[str, np.ndarray] = {}
        common = [x for x, _ in Counter(filter(None, self.aspects)).most_common(300)]
        if len(common) >= _ENOUGH_ASPECTS or usual.map(is_foreign).any():
            mean = embed([*common, *_NONSENSE.split()]).mean(axis=0)
            self._embed = _with_usual_likeness(embed, mean)

    def naming(self, members: np.ndarray) -> np.ndarray:
        """Returns those of some findings whose words may name them all."""
        may_name = self.may_name[members]
        return members[may_name] if may_name.any() else members

    def vectors(self, phrases: Iterable[str]) -> np.ndarray:
        phrases = list(phrases)
        new = sorted(set(phrases).difference(self._vectors))
        if new:
            vectors = self._embed(new).astype("float16")
            self._vectors.update(zip(new, vectors, strict=True))
        return np.array([self._vectors[phrase] for phrase in phrases], "float32")


def plain(phrase: str) -> str:
    return " ".join(phrase.lower().split())[:_LONGEST_PHRASE].strip(" .,;:!-")


def unmarked(wording: str) -> str:
    return wording.replace(MARK, "")


def marked_words(wording: str) -> str:
    """Returns a wording's own words, or all of a phrase that has no marks."""
    return " ".join(wording.split(MARK)[1::2]) or unmarked(wording)


def without_emphasis(opinion: str) -> str:
    return " ".join(_EMPHASIS.sub(" ", opinion).split()) or opinion


def wish_of(request: str) -> str:
    """Returns what is asked for, without the words that all requests share."""
    return " ".join(_ASKING.sub(" ", request).split()) or request


@functools.lru_cache(2**16)
def word_key(phrase: str) -> str:
    """Returns what "Wi-Fi" and "the wifi", or "battery" and "batteries", share."""
    phrase = unicodedata.normalize("NFKC", phrase).casefold().strip()
    phrase = re.sub(r"^(the|an?|my|our|their|this|these|its) +|['’]s?$", "", phrase)
    key = re.sub(r"[\s\-‐‑–_./'’]", "", phrase) or phrase
    key = re.sub(r"(?<=\w\w)ies$", "y", key)
    key = re.sub(r"(?<=ch|sh|ss|\wx)es$", "", key)
    return re.sub(r"(?<=\w\w[^sui])s$", "", key)


def holds(phrases: Collection[str], words: Sequence[str]) -> np.ndarray:
    """Tells which phrases hold any of `words`, whole."""
    if not words:
        return np.zeros(len(phrases), bool)
    wanted = "|".join(re.escape(plain(word)) for word in words)
    # Arrow's patterns are many times as fast as Python's, and each topic has several.
    pattern = f"(^|[^{_LETTER}-])({wanted})s?($|[^{_LETTER}])"
    texts = pa.array(phrases, pa.string())
    return np.array(compute.match_substring_regex(texts, pattern))


def read_lists(name: str) -> list[dict[str, tuple[str, ...]]]:
    """Reads a bundled file, whose paragraphs have lines as "things: bill, fee"."""
    text = Path(__file__).with_name(name).read_text("utf-8")
    paragraphs = []
    for paragraph in re.sub(r"(?m)^#.*\n", "", text).strip().split("\n\n"):
        lines = re.findall(r"(?m)^(\w+): ((?:.|\n )+)", paragraph)
        paragraphs.append(
            {key: tuple(map(plain, words.split(","))) for key, words in lines}
        )
    return paragraphs


def _texts(phrases: Iterable[str]) -> np.ndarray:
    return np.array(list(phrases), object)


def _with_usual_likeness(embed: Embed, mean: np.ndarray) -> Embed:
    """Makes unrelated words as unlike as the thresholds expect.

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


def _is_bare_request(finding: Mapping[str, Any]) -> bool:
    return finding["kind"] == "request" and not finding["aspect"]


def _opinion(finding: Mapping[str, Any], saying: str) -> str:
    if _is_bare_request(finding):
        return wish_of(saying)
    return plain(", ".join(opinion["text"] for opinion in finding["opinions"]))


def _spans_in_sentence(finding: Mapping[str, Any]) -> list[Span]:
    shift = finding["sentence_start"]
    return sorted((start - shift, end - shift) for start, end in spans_of(finding))


def _clause_before(text: str, num_words: int) -> str:
    return " ".join(_CLAUSE_END.split(text)[-1].split(" ")[-num_words - 1 :])


def _clause_after(text: str, num_words: int) -> str:
    return " ".join(_CLAUSE_END.split(text)[0].split(" ")[: num_words + 1])


def _saying(finding: Mapping[str, Any]) -> str:
    sentence = finding["sentence"]
    spans = _spans_in_sentence(finding)
    # Then the clause must say what is wrong, or what it is that they "should add".
    if _is_bare_request(finding) or not finding["opinions"]:
        start, _ = spans[0]
        _, end = spans[-1]
        before = _clause_before(sentence[:start], 4)
        return before + sentence[start:end] + _clause_after(sentence[end:], 5)
    saying = ""
    done = None
    for start, end in spans:
        gap = "" if done is None else sentence[done:start]
        is_one_clause = gap == " and " or not _CLAUSE_END.search(gap)
        is_joined = len(gap) <= _LONGEST_GAP and is_one_clause
        saying += (gap if is_joined else " ") + sentence[start:end]
        done = end
    return saying


def _wordings(findings: Sequence[Mapping[str, Any]]) -> Iterable[str]:
    spans_by_sentence: dict[tuple[Any, ...], list[Span]] = defaultdict(list)
    for finding in findings:
        key = (finding["row"], finding["column"], finding["sentence_start"])
        spans_by_sentence[key] += _spans_in_sentence(finding)
    for finding in findings:
        key = (finding["row"], finding["column"], finding["sentence_start"])
        yield _wording(finding, spans_by_sentence[key])


def _wording(finding: Mapping[str, Any], all_spans: Sequence[Span]) -> str:
    """Marks a finding's words in its clause, which stops at any other finding's."""
    sentence = finding["sentence"].replace(MARK, " ")
    spans = _spans_in_sentence(finding)
    first = min(start for start, _ in spans)
    last = max(end for _, end in spans)
    earliest = max((end for _, end in all_spans if end <= first), default=0)
    latest = min((start for start, _ in all_spans if start >= last), default=None)
    wording = _clause_before(sentence[earliest:first], _CONTEXT_WORDS)
    done = first
    for start, end in spans:
        start = max(start, done)
        gap = sentence[done:start]
        wording += gap if len(gap) <= _LONGEST_PHRASE // 2 else " … "
        wording += MARK + sentence[start:end][:_LONGEST_PHRASE] + MARK
        done = max(end, done)
    wording += _clause_after(sentence[last:latest], _CONTEXT_WORDS)[:_LONGEST_PHRASE]
    return " ".join(wording.lower().split())[-3 * _LONGEST_PHRASE :]
