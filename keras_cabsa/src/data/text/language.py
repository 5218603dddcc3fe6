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
# The note in `training_data` of an English model that has since learned other languages.
OTHER_LANGUAGES = "texts in languages other than English"
_MIN_FOREIGN_SHARE = 0.1  # Fewer may be strays, or short texts that were misjudged.


def languages_of(texts: Sequence[str]) -> list[str | None]:
    """Returns ISO 639-1 codes, or None for a text without letters.

    A few words could be in many languages, so they lean to those of the other texts.

    Example:
        >>> languages_of(["Good", "The lift was out.", "Das Zimmer war laut.", "👍"])
        ['en', 'en', 'de', None]
    """
    import py3langid

    distinct = [text for text in dict.fromkeys(texts) if any(map(str.isalpha, text))]
    scores = np.zeros((len(distinct), len(LANGUAGES)), "float32")
    for at, text in enumerate(distinct):
        # On first use, the library unpacks its model into a temporary file.
        with naming_full_disk(tempfile.gettempdir()):
            ranked = dict(py3langid.rank(text[:_ENOUGH_CHARACTERS].lower()))
        scores[at] = [max(ranked.get(code, -1e9), -1e9) for code in LANGUAGES]
    scores /= _OVERCONFIDENCE
    # With no other text to go by, a short one is more likely English than anything else.
    counts = Counter({LANGUAGES.index(ENGLISH): 1})
    for _ in range(3):
        prior = np.log([counts[at] + 0.01 for at in range(len(LANGUAGES))])
        best = (scores + prior).argmax(axis=1).tolist()
        counts = Counter([*best, LANGUAGES.index(ENGLISH)])
    found = {text: LANGUAGES[at] for text, at in zip(distinct, best, strict=True)}
    return [found.get(text) for text in texts]


def is_foreign(language: str | None) -> bool:
    return language not in (ENGLISH, None)


def teaches_other_languages(texts: Sequence[str]) -> bool:
    """Tells whether a fair share of some training texts is not English."""
    languages = languages_of(list(dict.fromkeys(texts)))
    return sum(map(is_foreign, languages)) > _MIN_FOREIGN_SHARE * len(languages)


def warn_of_other_languages(model: str, texts: Sequence[str]) -> None:
    if others := Counter(filter(is_foreign, languages_of(texts))):
        warnings.warn(
            f"{model} reads English only, and {others.total():,} text(s) are in another "
            f"language, mostly {others.most_common(1)[0][0]}. Its findings for those, or "
            "their absence, mean nothing. Use reviews-multilingual.",
            stacklevel=3,
        )
