"""Finds an aspect in its text. Offsets count code points, and ends are exclusive."""

import re

from keras_cabsa.src.data.text.characters import (
    BLANK_SHAPES,
    WORD_SHAPES,
    begins_word,
    character_classes,
    fold,
)

Span = tuple[int, int]

MAX_TEXT_LENGTH = 100_000
MAX_ASPECT_LENGTH = 256
# A word in Latin letters may take "s", or "es" after these. In other scripts, where case
# endings and particles join the word, it may take any two letters.
BEFORE_ES, FIRST_NON_LATIN = "hosxz", 0x370


def check_text(text: str) -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(
            f"the text has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}"
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"the text holds half of a surrogate pair at offset {error.start}"
        ) from None


def check_span(text: str, start: int, end: int) -> None:
    if not 0 <= start < end <= len(text):
        raise ValueError(
            f"the span {start} to {end} is not within the text's {len(text)} characters"
        )
    if end - start > MAX_ASPECT_LENGTH:
        raise ValueError(
            f"the aspect has {end - start:,} characters, and the limit is "
            f"{MAX_ASPECT_LENGTH}"
        )
    if not character_classes(text[start:end]).strip(BLANK_SHAPES):
        raise ValueError("the aspect has no visible character")


def occurrences(text: str, words: str) -> list[int]:
    """Returns the start of each match, ignoring case."""
    pattern = f"(?={re.escape(fold(words))})"
    return [match.start() for match in re.finditer(pattern, fold(text))]


def find_all(text: str, aspect: str) -> list[int]:
    """Returns the starts of the whole-word matches or, with none, of the inflected ones.

    Example:
        >>> find_all("Prices of steak", "price"), find_all("Prices of steak", "tea")
        ([0], [])
    """
    size, starts = len(aspect), occurrences(text, aspect)

    def in_word(at: int) -> bool:
        return 0 <= at < len(text) and character_classes(text[at]) in WORD_SHAPES

    whole = [at for at in starts if not (in_word(at - 1) or in_word(at + size))]
    return whole or [
        at for at in starts if _is_edge(text, at) and _ends_or_inflects(text, at + size)
    ]


def _is_edge(text: str, at: int) -> bool:
    return at in (0, len(text)) or (at < len(text) and begins_word(text, at))


def _ends_or_inflects(text: str, end: int) -> bool:
    last, rest = fold(text[end - 1]), fold(text[end : end + 2])
    takes_any = ord(last) >= FIRST_NON_LATIN
    allowed = (
        True,
        takes_any or rest.startswith("s"),
        takes_any or (rest == "es" and last in BEFORE_ES),
    )
    return any(may and _is_edge(text, end + size) for size, may in enumerate(allowed))


def is_inside_word(text: str, start: int, end: int) -> bool:
    """Tells whether a span cuts a word, as "price" does "prices"."""
    return not (_is_edge(text, start) and _is_edge(text, end))


def matches_at(text: str, aspect: str, start: int) -> bool:
    return start >= 0 and fold(text[start : start + len(aspect)]) == fold(aspect)


def trim(aspect: str) -> str:
    """Removes the spaces round an aspect."""
    folded = fold(aspect)
    return aspect[len(folded) - len(folded.lstrip(" ")) : len(folded.rstrip(" "))]
