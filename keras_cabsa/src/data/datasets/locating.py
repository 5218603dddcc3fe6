"""From a record's aspect, offsets and opinion words to spans of its text."""

from typing import NamedTuple
from unicodedata import normalize

from keras_cabsa.src.data.datasets.records import Opinion, Record
from keras_cabsa.src.data.files.cells import OPINION_SEPARATOR
from keras_cabsa.src.data.files.errors import shorten
from keras_cabsa.src.data.text import spans
from keras_cabsa.src.data.text.spans import Span

_NO_ASPECT = (
    "there is no aspect. Add an `aspect` column, or name yours with `aspect_column` "
    "(--aspect-column). To find aspects, use a model such as reviews-base, by `analyze` "
    "or `keras-cabsa predict`"
)


class NotMentioned(ValueError):
    """An aspect that its text does not hold."""


class Located(NamedTuple):
    """An aspect's span, and whether the text has other matches."""

    start: int
    end: int
    is_one_of_several: bool = False


def locate(record: Record) -> Located:
    """Finds a record's aspect by its offsets, or else by its words.

    Raises:
        NotMentioned: If there are no offsets, and the text lacks the words.
        ValueError: If the fields are incomplete, or contradict the text.
    """
    aspect = spans.trim(record.fields.get("aspect", ""))
    start = _whole_number(record, "start")
    end = _whole_number(record, "end")
    ordinal = _whole_number(record, "ordinal")
    if not aspect:
        if start is not None and end is not None:
            return Located(start, end)
        if "aspect" in record.fields:
            raise ValueError("the aspect is empty")
        raise ValueError(_NO_ASPECT)
    if start is not None:
        return Located(*_locate_by_offset(record, aspect, start, end))
    return _locate_by_words(record.fields["text"], aspect, ordinal)


def _locate_by_words(text: str, aspect: str, ordinal: int | None) -> Located:
    starts = spans.find_all(text, aspect)
    if not starts and spans.find_all(normalize("NFC", text), normalize("NFC", aspect)):
        raise ValueError(
            f"{shorten(aspect)} and its text encode accents differently; bring both to "
            "one Unicode form, such as NFC"
        )
    if ordinal is not None:
        # SetFit counts every exact match, inside longer words too.
        exact = [at for at in range(len(text)) if text.startswith(aspect, at)]
        starts = exact or starts
    if not starts:
        is_inside = spans.occurrences(text, aspect)
        where = "only inside another word of" if is_inside else "not in"
        raise NotMentioned(f"the aspect {shorten(aspect)} is {where} {shorten(text)}")
    if ordinal is None:
        return Located(starts[0], starts[0] + len(aspect), len(starts) > 1)
    if not 0 <= ordinal < len(starts):
        raise ValueError(f"{shorten(aspect)} has no occurrence {ordinal}")
    return Located(starts[ordinal], starts[ordinal] + len(aspect))


def _locate_by_offset(record: Record, aspect: str, start: int, end: int | None) -> Span:
    text = record.fields["text"]
    untrimmed = record.fields["aspect"]
    # Offsets may have been counted without stray spaces, or with one-character line ends.
    spaces_before_aspect = untrimmed.index(aspect)
    spaces_before_text = len(text) - len(text.lstrip())
    long_line_ends = text.replace("\r\n", "\0")[: max(start, 0)].count("\0")
    for shift in (0, spaces_before_aspect, spaces_before_text, long_line_ends):
        if spans.matches_at(text, aspect, start + shift):
            if end is not None and not len(aspect) <= end - start <= len(untrimmed):
                raise ValueError(f"{shorten(aspect)} does not end at {end}")
            return start + shift, start + shift + len(aspect)
    # A spreadsheet may have respaced a table of findings, or a user retyped its aspect.
    if record.is_finding:
        span = _nearest_match(text, aspect, start)
        if span:
            return span
    raise ValueError(
        f"the aspect {shorten(aspect)} does not start at {start}; offsets count "
        "characters from 0"
    )


def category_of(record: Record) -> str:
    """Returns a record's aspect as the name of a category, with single spaces."""
    category = " ".join(record.fields.get("aspect", "").split())
    if not category:
        raise ValueError(
            "there is no category. Add a `category` column, or name yours with "
            "`aspect_column` (--aspect-column)"
        )
    if len(category) > spans.MAX_ASPECT_LENGTH:
        raise ValueError(f"the category is over {spans.MAX_ASPECT_LENGTH} characters")
    return category


def opinions_of(record: Record, aspect_start: int | None) -> list[Opinion] | None:
    """Returns a record's opinions, looking up those that are given as words.

    Words that occur several times are taken nearest to the aspect or, without one, to
    the middle of the finding's sentence.
    """
    fields = record.fields
    if "opinions" not in fields:
        return record.opinions
    text = fields["text"]
    anchor = aspect_start
    if anchor is None:
        start, end = _nearest_match(text, fields["quote"].strip(), 0) or (0, 0)
        anchor = (start + end) // 2
    opinions = []
    for part in fields["opinions"].split(OPINION_SEPARATOR):
        words = part.strip()
        span = _nearest_match(text, words, anchor)
        if span:
            opinions.append(Opinion(*span, fields.get("label", "")))
        elif words:
            raise ValueError(f"the opinion {shorten(words)} is not in the text")
    return opinions


def _whole_number(record: Record, role: str) -> int | None:
    cell = record.fields.get(role, "").strip()
    if not cell:
        return None
    try:
        return int(cell.removesuffix(".0"))
    except ValueError:
        raise ValueError(f"the {role} {shorten(cell)} is not a whole number") from None


def _nearest_match(text: str, words: str, offset: int) -> Span | None:
    """Returns the match of `words` that is nearest to `offset`, whole words first."""
    if not words:
        return None
    starts = spans.find_all(text, words) or spans.occurrences(text, words)
    if not starts:
        return None
    start = min(starts, key=lambda at: abs(at - offset))
    return start, start + len(words)
