"""Finds and reads the ratings, and tells which end of their scale is best."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.prose import header_words
from keras_cabsa.src.data.text.stock_phrases import is_non_answer, words_of

_RATING = re.compile(
    r"\b(rat(e|ings?)|stars?|scores?|overall|nps|satisf\w+|recommend\w*|grade|notes?|notation"
    r"|puntuaci[oó]n|valoraci[oó]n|calificaci[oó]n|estrellas|bewertung|sterne|voto|nota|étoiles"
    r"|punktzahl|punteggio|cijfer|ocena|voted up|[01] (to )?(5|7|10)$)\b"
    r"|оценка|評価|评分|星|평점|별점"
)
_WHOLE = re.compile(r"\b(overall|total|global|general|nps)\b")
_OWN = re.compile(r"((review(er)?|star|user|customer|rating|score|stars?|value) ?)+")
_NO_RATING = re.compile(
    r"\b(id|counts?|numbers?|n|no|likes|thumbs|helpful\w*|useful|votes|age|version|words?|length"
    r"|sentiment|polarity|(?<!rating )label|month|day|year|nights|quantity|average"
    r"|avg|mean|weighted|priority|confidence)\b"
)
_OUT_OF = r" ?(?:/|out of|of|sur|von|de|di|su|van|из) ?"
# Any words may stand round "4 of 5", but a lone figure needs a word that rates.
_NUMBER = re.compile(
    rf"(?:rated |stars? ?|星|(?:[^\W\d]+ ){{1,2}}(?=[\d.,]+{_OUT_OF}(?:5|10)\b))?"
    r"(\d{1,3}(?:[.,]\d+)?(?:e[+-]0\d)?)"
    rf"(?:{_OUT_OF}(\d+)(?: [^\W\d]+)?)?"
    r"( ?(?:stars?|étoiles?|sternen?|estrellas?|stelle|★|⭐|点|分|つ?星|つ|점))?"
    r"(?: ?[-–=:(] ?[^\d].*)?",
    re.IGNORECASE,
)
_FACES = {
    face: step
    for step, faces in enumerate(["😠😡", "🙁☹😞😕", "😐😶", "🙂😃😊", "😍🤩"], 1)
    for face in faces
}
_SCALE_WORDS = (
    "one|very poor|very bad|terrible|awful|(very|extremely) ((dis|un)satisfied|unlikely)",
    "two|poor|bad|(somewhat )?(dis|un)satisfied|unlikely",
    "three|fair|average|ok(ay)?|neutral|neither .*",
    "four|good|(somewhat )?satisfied|likely",
    "five|very good|excellent|great|(very|extremely) (satisfied|likely)",
)
_YES_OR_NO = {"true": 1, "yes": 1, "false": 0, "no": 0}
# Enough to tell a scale's direction without a model, and good for nothing finer.
_PRAISE = """good great excellent love loved lovely best perfect amazing friendly
    helpful thank thanks kind easy nice gut super toll bon bien parfait merci rapide
    excelente bueno perfecto ottimo ótimo goed отлично хорошо"""
_BLAME = """not no never bad worst poor terrible awful rude slow waited hours dirty
    useless broke broken nicht schlecht kein pas jamais nul mauvais mal malo nunca non
    pessimo não niet не плохо"""
_MOODS = dict.fromkeys(_PRAISE.split(), 1) | dict.fromkeys(_BLAME.split(), -1)
_TOPS = (3, 4, 5, 7, 10, 100)


class Scale(NamedTuple):
    """A column of ratings. Its values are turned so that higher is always better.

    `sureness` is a z-score for how the texts' moods rise with the values as typed.
    """

    column: str
    worst: float
    best: float
    sureness: float

    def read(self, cell: Any) -> float | None:
        low, high = sorted((self.worst, self.best))
        value = _number(cell, high)
        if value is None or not low <= value <= high:  # As with 9 for "don't know".
            return None
        return value if self.best == high else round(low + high - value, 6)


def _number(cell: Any, top: float | None) -> float | None:
    """Reads a cell. On a scale with a `top` of 5, "6/10" is 3."""
    text = cell_text(cell).strip().casefold()[:60]
    if match := _NUMBER.fullmatch(text):
        value, own_top = float(match[1].replace(",", ".")), int(match[2] or 0)
        return round(value * top / own_top, 6) if top and own_top else value
    if re.fullmatch("[★⭐*]+☆*", stars := text.replace("\ufe0f", "")):
        return len(stars.rstrip("☆"))
    if stars in _FACES:
        return _FACES[stars]
    words = re.sub(r"[ _]stars?$", "", text)
    steps = (at for at, x in enumerate(_SCALE_WORDS, 1) if re.fullmatch(x, words))
    return next(steps, _YES_OR_NO.get(text))


def _stated_top(cells: Sequence[Any]) -> int | None:
    """Returns the 5 of "4/5", or the commonest where joined exports state several."""
    matches = (_NUMBER.fullmatch(cell_text(cell).strip()) for cell in cells)
    stated = Counter(int(match[2]) for match in matches if match and match[2])
    if len(stated) == 1 or (stated and stated.keys() <= {*_TOPS, 20}):
        return stated.most_common(1)[0][0]
    return None


def mood_of(cells: Sequence[Any]) -> float:
    """Returns 1, 0 or -1 for a review's texts, or NaN if they say nothing."""
    said = [text for text in map(cell_text, cells) if not is_non_answer(text)]
    words = words_of(" ".join(said)[:500])
    return np.sign(sum(_MOODS.get(word, 0) for word in words)) if said else np.nan


def scale_of(
    name: str, cells: Sequence[Any], moods: np.ndarray, best: float | None = None
) -> Scale | None:
    """Returns a column's scale, which the `moods` may turn, or None if it has none."""
    filled = [at for at, cell in enumerate(cells) if cell_text(cell).strip()]
    stated = _stated_top(cells)
    numbers = ((_number(cells[at], stated), moods[at]) for at in filled)
    pairs = [(value, mood) for value, mood in numbers if value is not None]
    if 2 * len(pairs) <= len(filled):
        return None
    values, own = np.array(pairs).T
    # A few values beyond a usual top are codes, as 9 for "no answer" is.
    tops = [x for x in _TOPS if np.mean(values <= x) >= (0.97 if x == 5 else 1)]
    may_be_short = len(values) > 100 and "star" not in name.casefold()
    tops = [x for x in tops if x >= 5 or (may_be_short and x in values)]
    if stated:
        tops = [stated]
    elif {*values} == {0, 1}:
        tops = [1]
    if not tops:
        return None
    low, kept = (0 if values.min() < 1 else 1), (values <= tops[0]) & ~np.isnan(own)
    varies = kept.any() and values[kept].std() > 0 and own[kept].std() > 0
    link = np.corrcoef(values[kept], own[kept])[0, 1] if varies else 0.0
    sureness = link * np.sqrt(kept.sum())
    is_turned = sureness < -3 if best is None else best <= 1 and best < tops[0]
    ends = (tops[0], low) if is_turned else (low, best or tops[0])
    return Scale(name, *ends, sureness if abs(link) > 0.15 else 0.0)


def rating_columns(sample: Mapping[str, Sequence[Any]], moods: np.ndarray) -> list[Scale]:
    """Returns the columns of ratings, the likeliest to be the overall one first."""
    merits = {}
    for name, cells in sample.items():
        words = header_words(name)
        if (_NO_RATING.search(words) and len(words.split()) <= 5) or not (
            scale := scale_of(name, cells, moods)
        ):
            continue
        sureness = abs(scale.sureness)
        values = [x for x in map(scale.read, cells) if x is not None]
        is_spelt = any(
            re.search(r"\d ?(/|out of|stars?)|★|⭐", cell_text(x)) for x in cells[:50]
        )
        if len(values) > 20 and len({*values}) == 1 and not _OWN.fullmatch(words):
            continue  # The place's or the product's own average.
        is_named = bool(_RATING.search(words)) or is_spelt
        is_small = max(scale.best, scale.worst) <= 10 and len({*values}) > 2
        is_count = values == sorted(set(values))
        is_telling = sureness > 3 or (
            len(values) < 30 and sureness > 0.7 and not is_count
        )
        if is_named or (is_small and is_telling):
            is_whole = bool(_WHOLE.search(words) or _OWN.fullmatch(words))
            merits[scale] = (
                is_named,
                is_whole,
                len({*values}) > 2,
                len(values) / len(cells) > 0.5,
                sureness,
            )
    return sorted(merits, key=merits.__getitem__, reverse=True)


def unread_column(sample: Mapping[str, Sequence[Any]]) -> str | None:
    """Returns a column that is plainly headed as ratings, and is not empty."""
    for name, cells in sample.items():
        words = header_words(name)
        if _OWN.fullmatch(words) and _RATING.search(words) and any(map(cell_text, cells)):
            return name
    return None
