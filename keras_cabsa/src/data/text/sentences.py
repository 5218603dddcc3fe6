"""Where a sentence ends, and when two texts are the same sentence.

Sentences are found by regular expressions over the text's outline, which has one ASCII
character for each code point. Python and an exported graph read them alike.
"""

import bisect
import functools
import re

from keras_cabsa.src.data.text.characters import (
    SPACE,
    CharacterMap,
    character_classes,
    fold,
)
from keras_cabsa.src.data.text.spans import Span

# ".", "?" and "!" end a sentence if a space follows, "*" ends one at once, and ")" may
# follow any of them.
_OUTLINE_MARKS = {
    ".": ".",
    "?": "?؟",
    "!": "!…।",
    "*": "。！？",
    "\n": "\n\r\u2028",
    ")": ")]\"'”’»」",
}
_ABBREVIATIONS = r"Mr|Mrs|Ms|Dr|St|vs|approx|incl|[ei]\.[ge]|[ap]\.m"
# Each replacement is as long as what it replaces.
OUTLINE_EDITS = (
    (rf"\b({_ABBREVIATIONS})\.", r"\1_"),
    (r"\b(etc|oz|lbs?|ft|min|no)\.( +[a-z0-9])", r"\1_\2"),
    (r"\.\.( +[a-z])", r"__\1"),  # "Good... but slow" goes on.
    (r"\?( +[^.?!*\n]{1,20}(?:[.!\n]|$))", r"_\1"),  # "Worth it? No." is one.
    (r"([a-z][a-z])[.?!]([A-Z][a-z ])", r"\1*\2"),  # "Good.Then" lacks its space.
)
SENTENCE_END = r"[.?!]\)*[ \n]+|\*[*.?!]*\)*[ \n]*|\n[ \n]*"
_PUNCTUATION = re.compile(r"-[lr][rsc]b-|[\W_]")


@CharacterMap
def outline(character: str) -> str:
    """Keeps ASCII letters and digits, and reduces the rest to a few ASCII marks."""
    if character.isascii() and character.isalnum():
        return character
    for mark, members in _OUTLINE_MARKS.items():
        if character in members:
            return mark
    return " " if character_classes(character) == SPACE else "-"


@functools.lru_cache(64)  # A text's aspects come one after another.
def sentence_edges(text: str) -> tuple[int, ...]:
    """Returns 0 and each sentence's end, after its spaces. The last is the text's end.

    Example:
        >>> sentence_edges("Dr. Lee was kind. We paid 9.50!")
        (0, 18, 31)
    """
    marked = outline(text)
    for pattern, replacement in OUTLINE_EDITS:
        marked = re.sub(pattern, replacement, marked)
    ends = (match.end() for match in re.finditer(SENTENCE_END, marked))
    return tuple(dict.fromkeys([0, *ends, len(text)]))


def sentence_around(text: str, start: int, end: int) -> Span:
    """Returns the sentence that holds a span, or all that the span touches."""
    edges = sentence_edges(text)
    sentence_start = edges[bisect.bisect_right(edges, start) - 1]
    sentence_end = edges[bisect.bisect_left(edges, end)]
    return sentence_start, sentence_end


def sentence_key(text: str, *, punctuation: bool = True) -> str:
    """Returns what copies of a sentence share, whatever their case and spacing.

    Args:
        punctuation: Whether punctuation counts. Different data sets spell it in
            different ways ("-LRB-" for a bracket), so leave it out to find overlaps.
    """
    key = fold(text).replace(" ", "")
    return key if punctuation else _PUNCTUATION.sub("", key)
