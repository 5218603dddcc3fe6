"""From a record's aspect, offsets and opinion words to spans of its text."""

from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize

from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files.cells import OPINION_SEPARATOR
from keras_cabsa.src.data.files.errors import shorten
from keras_cabsa.src.data.text import spans
from keras_cabsa.src.data.text.spans import Span

NO_ASPECT = (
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


def locate(fields: Mapping[str, str]) -> Located:
    text, typed = fields["text"], fields.get("aspect", "")
    aspect = spans.trim(typed)
    start, end, ordinal = (_number(fields, role) for role in ("start", "end", "ordinal"))
    if not aspect:
        if start is not None and end is not None:
            return Located(start, end)
        raise ValueError("the aspect is empty" if "aspect" in fields else NO_ASPECT)
    if start is not None:
        return Located(*_at_offset(fields, aspect, start, end))
    starts = spans.find_all(text, aspect)
    if not starts and spans.find_all(*(normalize("NFC", x) for x in (text, aspect))):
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
    if ordinal not in (None, *range(len(starts))):
        raise ValueError(f"{shorten(aspect)} has no occurrence {ordinal}")
    start = starts[ordinal or 0]
    return Located(start, start + len(aspect), ordinal is None and len(starts) > 1)


def category_of(fields: Mapping[str, str]) -> str:
    category = " ".join(fields.get("aspect", "").split())
    if not category:
        raise ValueError(
            "there is no category. Add a `category` column, or name yours with "
            "`aspect_column` (--aspect-column)"
        )
    if len(category) > spans.MAX_ASPECT_LENGTH:
        raise ValueError(f"the category is over {spans.MAX_ASPECT_LENGTH} characters")
    return category


def _at_offset(
    fields: Mapping[str, str], aspect: str, start: int, end: int | None
) -> Span:
    text, typed = fields["text"], fields["aspect"]
    # Offsets may have been counted without stray spaces, or before line ends grew.
    grown = text.replace("\r\n", "\0")[: max(start, 0)].count("\0")
    for shift in (0, typed.index(aspect), len(text) - len(text.lstrip()), grown):
        if spans.matches_at(text, aspect, start + shift):
            if end is not None and not len(aspect) <= end - start <= len(typed):
                raise ValueError(f"{shorten(aspect)} does not end at {end}")
            return start + shift, start + shift + len(aspect)
    # A spreadsheet may have respaced a table of findings, or a user retyped its aspect.
    if "quote" in fields and (span := _nearest(text, aspect, start)):
        return span
    raise ValueError(
        f"the aspect {shorten(aspect)} does not start at {start}; offsets count "
        "characters from 0"
    )


def _number(fields: Mapping[str, str], role: str) -> int | None:
    typed = fields.get(role, "").strip()
    try:
        return int(typed.removesuffix(".0")) if typed else None
    except ValueError:
        raise ValueError(f"the {role} {shorten(typed)} is not a whole number") from None


def _nearest(text: str, words: str, offset: int) -> Span | None:
    if not (words and (starts := spans.occurrences(text, words))):
        return None
    starts = spans.find_all(text, words) or starts
    start = min(starts, key=lambda at: abs(at - offset))
    return start, start + len(words)


def opinions_of(record: Record, near: int | None) -> list[tuple[int, int, str]] | None:
    """Returns a record's opinions, looking up those that are given as words."""
    fields = record.fields
    if "opinions" not in fields:
        return record.opinions
    text, found = fields["text"], []
    if near is None:
        near = sum(_nearest(text, fields["quote"].strip(), 0) or (0, 0)) // 2
    for words in map(str.strip, fields["opinions"].split(OPINION_SEPARATOR)):
        if span := _nearest(text, words, near):
            found.append((*span, fields.get("label", "")))
        elif words:
            raise ValueError(f"the opinion {shorten(words)} is not in the text")
    return found
