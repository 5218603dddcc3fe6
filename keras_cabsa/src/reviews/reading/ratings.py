"""Reads a column of ratings, in figures, stars or words, and finds its scale."""

import dataclasses
import enum
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.word_lists import HINTS, WordList, header_words
from keras_cabsa.src.data.text.stock_phrases import is_non_answer

_WORDS = WordList(Path(__file__).with_name("rating_words.txt"))
_MAX_CELL_LENGTH = 120
_USUAL_TOPS = (3, 4, 5, 7, 10, 100)
_OUT_OF = r" ?(?:/|out of|of|sur|von|de|di|su|van|из) ?"
_STARS = r"stars?|étoiles?|sternen?|estrellas?|stelle|★|⭐|点|分|つ?星|つ|점"
# Any words may stand before "4 of 5", but a lone figure needs a word that rates.
_FIGURE_FIRST = re.compile(
    rf"(?:rated |星|(?:[^\W\d]+ ){{1,2}}(?=[\d.,]+{_OUT_OF}(?:5|10)\b))?"
    r"(?P<value>\d{1,3}(?:[.,]\d+)?(?:e[+-]0\d)?)"
    rf"(?:{_OUT_OF}(?P<top>\d+)(?: [^\W\d]+)?)?"
    rf"(?P<stars> ?(?:{_STARS}))?"
    r"(?P<label> ?[-–=:(.] ?\D+| \D+)?"
)
_LABEL_FIRST = re.compile(r"(?P<label>\D+?)(?: [-–=] ?|: ?| ?\(|\n| )(?P<value>\d\d?)\)?")
# A scraper's class or file name, such as "icon-star4", "bubble_45" or "a-star-4-5".
_CLASS_NAME = re.compile(
    r"\D*(?:star|bubble|rating)\D*(?P<whole>[0-5])(?:[-_.]?(?P<tenths>[05]))?\D*"
)
_RANGE = re.compile(
    r"(?<!\d)(?P<low>[01])(?: ?\([^()]*\))? ?(?:-|–|to|bis|à|a|~) ?"
    r"(?P<top>[3-7]|10|100)(?!\d)"
    r"|(?:out of|/) ?(?P<only_top>5|10|100)(?!\d)"
)
# As each half of "1 = very good, 6 = poor".
_LABELLED_STEP = re.compile(r"(?<![\d.])(\d{1,3}) ?= ?([^\d,;()]+)")
_NUMBER_WORDS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_FACES = {1: "😠😡", 2: "🙁☹😞😕", 3: "😐😶", 4: "🙂😃😊", 5: "😍🤩"}
# How far each adverb takes a step from the neutral one. A bare word takes it 2.
_INTENSITIES = {"slightly": 1, "somewhat": 2, "very": 3, "extremely": 4}


class Form(enum.Enum):
    """How a column writes its ratings."""

    FIGURES = enum.auto()
    STARS = enum.auto()  # Or "4/5", or faces: forms in which more is plainly better.
    WORDS = enum.auto()  # Or figures with such words at their ends.
    YES_OR_NO = enum.auto()


class _Figure(NamedTuple):
    """A cell's figure, with the top of its scale or a word's level if it gives one."""

    value: float
    is_stars: bool = False
    top: int | None = None
    level: int | None = None


@dataclasses.dataclass(frozen=True)
class Scale:
    """How to read a column of ratings.

    Attributes:
        low, high: The least and the greatest value.
        is_reversed: Whether the least is the best, or None if the cells do not say.
        steps: The value of each worded cell, in lower case.
    """

    low: float
    high: float
    form: Form
    is_reversed: bool | None = None
    steps: Mapping[str, float] = dataclasses.field(default_factory=dict)

    @property
    def worst(self) -> float:
        return self.high if self.is_reversed else self.low

    @property
    def best(self) -> float:
        return self.low if self.is_reversed else self.high

    def read(self, cell: object) -> float | None:
        """Returns a cell's rating, turned so that higher is better, or None."""
        text = _plain(cell)
        if self.steps:
            value = self.steps.get(text)
        else:
            value = _on_scale(_parse_figure(text), self.high)
        # A value beyond the scale is a code, as 9 for "don't know" is.
        if value is None or not self.low <= value <= self.high:
            return None
        return round(self.low + self.high - value, 6) if self.is_reversed else value

    def with_best(self, best: float) -> "Scale":
        """Returns this scale with the best value that a user gave."""
        if best <= 1 and best < self.high:
            return dataclasses.replace(self, is_reversed=True)
        return dataclasses.replace(self, high=best, is_reversed=False)


def says_unrated(cell: object) -> bool:
    """Tells whether a cell is empty, or says that no rating was given."""
    text = _plain(cell)
    if _yes_or_no(text) is not None:
        return False
    return is_non_answer(text) or _WORDS.is_all("unrated", text)


def scale_of(cells: Sequence[Any], header: str = "") -> Scale | None:
    """Returns a column's scale, or None unless most of its filled cells are ratings.

    Args:
        header: With any wording of the question. It may state the range, as "(0-10)".
    """
    counts = Counter(map(_plain, cells))
    texts = [text for text in counts if not says_unrated(text)]

    def are_most(readable: Mapping[str, object]) -> bool:
        return 2 * sum(map(counts.__getitem__, readable)) > sum(
            map(counts.__getitem__, texts)
        )

    def parsed(parse: Any) -> dict[str, Any]:
        values = {text: parse(text) for text in texts}
        return {text: value for text, value in values.items() if value is not None}

    figures = parsed(_parse_figure)
    if are_most(figures):
        repeated = [figures[text] for text in counts.elements() if text in figures]
        return _scale_of_figures(repeated, header)
    levels = parsed(_word_level)
    if are_most(levels):
        return _scale_of_words(levels)
    answers = parsed(_yes_or_no)
    if are_most(answers):
        return Scale(0, 1, Form.YES_OR_NO, steps=answers)
    return None


def _plain(cell: object) -> str:
    return cell_text(cell)[:_MAX_CELL_LENGTH].strip().casefold().replace("\ufe0f", "")


def _parse_figure(text: str) -> _Figure | None:
    match = _FIGURE_FIRST.fullmatch(text)
    if match:
        level = _word_level(match["label"] or "")
        is_bare_label = match["label"] and re.match(r" [^-–=:(.]", match["label"])
        if is_bare_label and level is None:
            return None  # As in "3 nights".
        value = float(match["value"].replace(",", "."))
        top = int(match["top"] or 0) or None
        return _Figure(value, bool(top or match["stars"]) or "星" in text, top, level)
    match = _LABEL_FIRST.fullmatch(text)
    if match and _word_level(match["label"]) is not None:
        return _Figure(float(match["value"]), level=_word_level(match["label"]))
    match = _CLASS_NAME.fullmatch(text)
    if match and len(text.split()) <= 4:
        return _Figure(float(f"{match['whole']}.{match['tenths'] or 0}"), True, 5)
    if re.fullmatch("[★⭐*]+½?☆*", text):
        count = len(text.rstrip("☆½"))
        return _Figure(count + 0.5 if "½" in text else count, is_stars=True)
    for value, faces in _FACES.items():
        if len(text) == 1 and text in faces:
            return _Figure(value, is_stars=True, top=5)
    word = re.sub(r"[ _]stars?$", "", text)
    if word in _NUMBER_WORDS:
        return _Figure(_NUMBER_WORDS[word], is_stars=word != text)
    return None


def _on_scale(figure: _Figure | None, top: float | None) -> float | None:
    """Returns a figure's value. On a scale with a `top` of 5, "6/10" is 3."""
    if figure is None:
        return None
    if top and figure.top:
        return round(figure.value * top / figure.top, 6)
    return figure.value


def _word_level(text: str) -> int | None:
    """Returns from -4 for "terrible" to 4 for "excellent", or None for other words."""
    if _WORDS.is_all("neutral", text):
        return 0
    if _WORDS.is_all("best", text):
        return 4
    if _WORDS.is_all("worst", text):
        return -4
    if _WORDS.is_all("bad", text):
        return -4 if _WORDS.occurs("not at all", text) else -2
    intensity = 2
    for adverb, level in _INTENSITIES.items():
        if _WORDS.begins(adverb, text):
            intensity = level
            text = _WORDS.without(adverb, text)
            break
    if _WORDS.is_all("bad", text):
        return -intensity
    return intensity if _WORDS.is_all("good", text) else None


def _yes_or_no(text: str) -> int | None:
    if text == "👍" or _WORDS.is_all("yes", text):
        return 1
    return 0 if text == "👎" or _WORDS.is_all("no", text) else None


def _scale_of_words(levels: Mapping[str, int]) -> Scale:
    """Numbers worded steps from 1, or as 0 and 1 if they are only "bad" and "good"."""
    seen = sorted(set(levels.values()))
    intensities = {min(abs(level), 3) for level in seen}
    if set(seen) <= {-2, 2}:
        values = {-2: 0, 2: 1}
    elif len(seen) in (5, 7):
        values = {level: step for step, level in enumerate(seen, 1)}
    elif {1, 2, 3} <= intensities:
        values = {level: 4 + min(max(level, -3), 3) for level in range(-4, 5)}
    else:
        values = {-4: 1, -3: 1, -2: 2, -1: 2, 0: 3, 1: 4, 2: 4, 3: 5, 4: 5}
    steps = {text: values[level] for text, level in levels.items()}
    low = min(values.values())
    return Scale(low, max(values.values()), Form.WORDS, is_reversed=False, steps=steps)


def _scale_of_figures(figures: Sequence[_Figure], header: str) -> Scale | None:
    stated_top = _stated_top(figures)
    values = np.array([_on_scale(figure, stated_top) for figure in figures])
    low: float = 0 if values.min() < 1 else 1
    high = stated_top or _usual_top(values, header)
    stated_range = _RANGE.search(header)
    if stated_range and not stated_top:
        high = int(stated_range["top"] or stated_range["only_top"])
        low = min(low, int(stated_range["low"] or low))
    ends = _labelled_ends(header)
    if ends and not stated_top and not stated_range:
        low = min(low, min(ends))
        high = max(ends)
    if high is None:
        return None
    if 2 * sum(figure.is_stars for figure in figures) > len(figures):
        return Scale(low, high, Form.STARS, is_reversed=False)
    labelled = {figure.value: figure.level for figure in figures if figure.level}
    if not labelled:
        labelled = {value: level for value, level in ends.items() if level}
    if not labelled:
        return Scale(low, high, Form.FIGURES)
    # Good words at the low end, or bad ones at the high end, reverse the scale.
    middle = (low + high) / 2
    agreement = sum((value - middle) * level for value, level in labelled.items())
    form = Form.WORDS if any(figure.level for figure in figures) else Form.FIGURES
    return Scale(low, high, form, is_reversed=agreement < 0)


def _labelled_ends(header: str) -> dict[int, int | None]:
    """Returns the two ends of a scale that a header labels, with their words' levels."""
    steps = _LABELLED_STEP.findall(header)
    ends = {
        int(value): _word_level(label)
        for value, label in steps
        if not says_unrated(label)
    }
    if len(ends) == 2 and min(ends) <= 1 and max(ends) in (*_USUAL_TOPS, 6):
        return ends
    return {}


def _stated_top(figures: Sequence[_Figure]) -> int | None:
    """Returns the 5 of "4/5", or the commonest where joined exports state several."""
    tops = Counter(figure.top for figure in figures if figure.top)
    if len(tops) == 1 or (tops and tops.keys() <= {*_USUAL_TOPS, 20}):
        return max(tops, key=tops.__getitem__)
    return None


def _usual_top(values: np.ndarray, header: str) -> int | None:
    """Returns the shortest usual scale that holds the values."""
    if set(values) == {0, 1}:
        return 1
    # It takes many ratings to show that nobody could give five, and stars go to five.
    may_be_short = len(values) > 100 and not HINTS.occurs("stars", header)
    is_net_promoter = "nps" in header_words(header).split()
    for top in _USUAL_TOPS:
        if top < 5 and not (may_be_short and top in values):
            continue
        if (top < 10 and is_net_promoter) or (top == 7 and 0 in values):
            continue
        # A few values beyond five are codes, as 9 for "no answer" is.
        if np.mean(values <= top) >= (0.97 if top == 5 else 1):
            return top
    return None
