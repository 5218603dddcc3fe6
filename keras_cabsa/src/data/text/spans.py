"""Finds an aspect in its text. Offsets count code points, and ends are exclusive."""

import re

from keras_cabsa.src.data.text.characters import (
    BLANK_CLASSES,
    WORD_CLASSES,
    begins_word,
    character_classes,
    fold,
)

Span = tuple[int, int]

MAX_TEXT_LENGTH = 100_000
MAX_ASPECT_LENGTH = 256
# A word in Latin letters may take "s", or "es" after these. In other scripts, where case
# endings and particles join the word, it may take any two letters.
BEFORE_ES = "hosxz"
FIRST_NON_LATIN = 0x370


def check_text(text: str) -> None:
    """Raises if a text is too long, or is not valid Unicode."""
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
    """Raises unless a span lies in its text, is visible, and is not too long."""
    if not 0 <= start < end <= len(text):
        raise ValueError(
            f"the span {start} to {end} is not within the text's {len(text)} characters"
        )
    if end - start > MAX_ASPECT_LENGTH:
        raise ValueError(
            f"the aspect has {end - start:,} characters, and the limit is "
            f"{MAX_ASPECT_LENGTH}"
        )
    if not character_classes(text[start:end]).strip(BLANK_CLASSES):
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
    starts = occurrences(text, aspect)
    whole_words = [
        start
        for start in starts
        if not _is_in_word(text, start - 1) and not _is_in_word(text, start + len(aspect))
    ]
    if whole_words:
        return whole_words
    return [
        start
        for start in starts
        if _is_word_edge(text, start) and _ends_or_inflects(text, start + len(aspect))
    ]


def _is_in_word(text: str, at: int) -> bool:
    return 0 <= at < len(text) and character_classes(text[at]) in WORD_CLASSES


def _is_word_edge(text: str, at: int) -> bool:
    if at in (0, len(text)):
        return True
    return at < len(text) and begins_word(text, at)


def _ends_or_inflects(text: str, end: int) -> bool:
    """Tells whether a word ends at `end`, or after an ending that it may take."""
    last_letter = fold(text[end - 1])
    following = fold(text[end : end + 2])
    takes_any_ending = ord(last_letter) >= FIRST_NON_LATIN
    ending_lengths = [0]
    if takes_any_ending or following.startswith("s"):
        ending_lengths.append(1)
    if takes_any_ending or (following == "es" and last_letter in BEFORE_ES):
        ending_lengths.append(2)
    return any(_is_word_edge(text, end + length) for length in ending_lengths)


def is_inside_word(text: str, start: int, end: int) -> bool:
    """Tells whether a span cuts a word, as "price" does "prices"."""
    return not (_is_word_edge(text, start) and _is_word_edge(text, end))


def matches_at(text: str, aspect: str, start: int) -> bool:
    """Tells whether `aspect` stands at `start`, ignoring case."""
    return start >= 0 and fold(text[start : start + len(aspect)]) == fold(aspect)


def trim(aspect: str) -> str:
    """Removes the spaces round an aspect."""
    folded = fold(aspect)
    start = len(folded) - len(folded.lstrip(" "))
    end = len(folded.rstrip(" "))
    return aspect[start:end]
