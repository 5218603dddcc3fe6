"""What the package knows about single characters.

Every rule here maps one code point on its own. An export stores the rules as
tables, so the graph and Python cannot disagree about Unicode.
"""

import re
import string
import unicodedata
from collections.abc import Callable

# A text's "shape" has one ASCII character per code point: ASCII letters and the
# apostrophe stand for themselves, and everything else for its class.
SPACE = " "
LETTER = "a"
NUMBER = "0"
UNSPACED_LETTER = "1"
IDEOGRAPH = "@"
MARK = "~"
PUNCTUATION = "!"
CURLY_APOSTROPHE = "`"
SYMBOL = "%"
EMOJI = "&"
INVISIBLE = "_"

WORD_SHAPES = string.ascii_letters + UNSPACED_LETTER + NUMBER + MARK
BLANK_SHAPES = SPACE + MARK + INVISIBLE

# The blocks that BERT reads one character at a time.
IDEOGRAPH_BLOCKS = (
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF),
    (0x2A700, 0x2CEAF),
    (0x2F800, 0x2FA1F),
)
# Letters that are written without spaces: Thai and Lao, Myanmar, Khmer, and kana.
UNSPACED_BLOCKS = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF))
EMOJI_BLOCKS = ((0x2600, 0x27BF), (0x2B00, 0x2BFF), (0x1F000, 0x1FAFF))
SKIN_TONES = range(0x1F3FB, 0x1F400)
_SHAPE_OF_CATEGORY = {"L": LETTER, "N": NUMBER, "M": MARK, "P": PUNCTUATION, "Z": SPACE}


class CharacterMap(dict[int, str]):
    """Applies a one-character rule to whole texts, remembering its answers."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self.rule = rule

    def __missing__(self, code: int) -> str:
        self[code] = self.rule(chr(code))
        return self[code]

    def __call__(self, text: str) -> str:
        return text.translate(self)


def _is_unspaced(character: str) -> bool:
    return any(first <= ord(character) <= last for first, last in UNSPACED_BLOCKS)


@CharacterMap
def character_classes(character: str) -> str:
    if character in string.ascii_letters or character == "'":
        return character
    if character in string.whitespace or character == "\x85":
        return SPACE
    if character in string.punctuation:
        return PUNCTUATION
    if character == "\u2019":
        return CURLY_APOSTROPHE
    if any(first <= ord(character) <= last for first, last in IDEOGRAPH_BLOCKS):
        return IDEOGRAPH
    if any(first <= ord(character) <= last for first, last in EMOJI_BLOCKS):
        return MARK if ord(character) in SKIN_TONES else EMOJI
    category = unicodedata.category(character)
    if category in ("Cc", "Cf", "Co") or character == "\ufffd":
        return INVISIBLE
    if category[0] == "L" and _is_unspaced(character):
        return UNSPACED_LETTER
    return _SHAPE_OF_CATEGORY.get(category[0], SYMBOL)


@CharacterMap
def fold(character: str) -> str:
    """Hides case and the kind of space or apostrophe, and keeps every offset."""
    if character_classes(character) == SPACE:
        return " "
    if character == "\u2019":
        return "'"
    folded = character.casefold()
    return folded if len(folded) == 1 else character.lower()[0]


def begins_word(text: str, at: int) -> bool:
    """Tells whether a word may begin at `at`, though no space comes before it."""

    def joins(character: str) -> bool:
        return character_classes(character) in WORD_SHAPES and not _is_unspaced(character)

    return character_classes(text[at]) != MARK and not (
        joins(text[at - 1]) and joins(text[at])
    )


def printable(text: str, keep: str = "") -> str:
    """Spells out the characters that would steer a terminal, but for those in `keep`."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]",
        lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1],
        text,
    )
