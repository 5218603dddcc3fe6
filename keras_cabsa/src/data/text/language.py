"""Tells each text's language, by py3langid and by the texts round it."""

import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np

from keras_cabsa.src.utils.atomic import naming_full_disk

ENGLISH = "en"
# Among all its 140, the library takes "good" for Somali and "Sehr gut" for Luxembourgish.
LANGUAGES = """af am ar bg bn ca cs da de el en es et fa fi fr gu he hi hr hu hy id it ja
    ka km kn ko lo lt lv mk ml mr ms my ne nl no pa pl pt ro ru si sk sl sq sr sv sw ta te
    th tl tr uk ur vi zh""".split()  # noqa: SIM905
# Its scores count overlapping runs of letters as separate evidence, so they are too sure.
_OVERCONFIDENCE = 3.0
_ENOUGH_CHARACTERS = 400
_IMPOSSIBLE = -1e9
_PRIOR_ROUNDS = 3
# The note in `training_data` of an English model that has since learned other languages.
OTHER_LANGUAGES = "texts in languages other than English"
# The note of a new model whose `start` reads English only.
ENGLISH_START = "a start that reads English only"
_MIN_FOREIGN_SHARE = 0.1  # Fewer may be strays, or short texts that were misjudged.


def languages_of(texts: Sequence[str]) -> list[str | None]:
    """Returns ISO 639-1 codes, or None for a text without letters.

    A few words could be in many languages, so they lean to those of the other texts.

    Example:
        >>> languages_of(["Good", "The lift was out.", "Das Zimmer war laut.", "👍"])
        ['en', 'en', 'de', None]
    """
    distinct = [text for text in dict.fromkeys(texts) if any(map(str.isalpha, text))]
    log_likelihoods = _log_likelihoods(distinct)
    # Each round's languages are the next round's prior.
    best = np.zeros(0, int)
    for _ in range(_PRIOR_ROUNDS):
        counts = np.bincount(best, minlength=len(LANGUAGES))
        # With no other text to go by, a short one is most likely English.
        counts[LANGUAGES.index(ENGLISH)] += 1
        best = (log_likelihoods + np.log(counts + 0.01)).argmax(axis=1)
    found = {text: LANGUAGES[index] for text, index in zip(distinct, best, strict=True)}
    return [found.get(text) for text in texts]


def _log_likelihoods(texts: Sequence[str]) -> np.ndarray:
    """Scores each text, one a row, under each of `LANGUAGES`."""
    import py3langid

    scores = np.zeros((len(texts), len(LANGUAGES)), "float32")
    for row, text in enumerate(texts):
        # On first use, the library unpacks its model into a temporary file.
        with naming_full_disk(tempfile.gettempdir()):
            ranked = dict(py3langid.rank(text[:_ENOUGH_CHARACTERS].lower()))
        scores[row] = [ranked.get(code, _IMPOSSIBLE) for code in LANGUAGES]
    return np.maximum(scores, _IMPOSSIBLE) / _OVERCONFIDENCE


def is_foreign(language: str | None) -> bool:
    """Tells whether a language is known, and is not English."""
    return language not in (ENGLISH, None)


def teaches_other_languages(texts: Sequence[str]) -> bool:
    """Tells whether a fair share of some training texts is not English."""
    languages = languages_of(list(dict.fromkeys(texts)))
    return sum(map(is_foreign, languages)) > _MIN_FOREIGN_SHARE * len(languages)


def warn_of_other_languages(model: str, texts: Sequence[str]) -> None:
    """Warns if an English `model` is given texts in another language."""
    counts = Counter(filter(is_foreign, languages_of(texts)))
    if counts:
        commonest, _ = counts.most_common(1)[0]
        warnings.warn(
            f"{model} reads English only, and {counts.total():,} text(s) are in another "
            f"language, mostly {commonest}. Its findings for those, or "
            "their absence, mean nothing. Use reviews-multilingual.",
            stacklevel=3,
        )
