"""What the package knows about single characters.

Every rule here maps one code point on its own. An export stores the rules as
tables, so the graph and Python cannot disagree about Unicode.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Iterable

# `character_classes` gives one ASCII character per code point: ASCII letters and the
# apostrophe stand for themselves, and everything else for one of these classes.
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

WORD_CLASSES = string.ascii_letters + UNSPACED_LETTER + NUMBER + MARK
BLANK_CLASSES = SPACE + MARK + INVISIBLE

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
_CLASS_OF_CATEGORY = {"L": LETTER, "N": NUMBER, "M": MARK, "P": PUNCTUATION, "Z": SPACE}
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


class CharacterMap(dict[int, str]):
    """Applies a one-character rule to whole texts, remembering its answers."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self.rule = rule

    def __missing__(self, code: int) -> str:
        self[code] = self.rule(chr(code))
        return self[code]

    def __call__(self, text: str) -> str:
        return text.translate(self)


def _is_in(blocks: Iterable[tuple[int, int]], character: str) -> bool:
    return any(first <= ord(character) <= last for first, last in blocks)


@CharacterMap
def character_classes(character: str) -> str:
    """Replaces each character by its class, such as `LETTER` or `PUNCTUATION`."""
    if character in string.ascii_letters or character == "'":
        return character
    if character in string.whitespace or character == "\x85":
        return SPACE
    if character in string.punctuation:
        return PUNCTUATION
    if character == "\u2019":
        return CURLY_APOSTROPHE
    if _is_in(IDEOGRAPH_BLOCKS, character):
        return IDEOGRAPH
    if _is_in(EMOJI_BLOCKS, character):
        return MARK if ord(character) in SKIN_TONES else EMOJI
    category = unicodedata.category(character)
    if category in ("Cc", "Cf", "Co") or character == "\ufffd":
        return INVISIBLE
    if category[0] == "L" and _is_in(UNSPACED_BLOCKS, character):
        return UNSPACED_LETTER
    return _CLASS_OF_CATEGORY.get(category[0], SYMBOL)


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
    if character_classes(text[at]) == MARK:
        return False
    return not (
        _is_part_of_spaced_word(text[at - 1]) and _is_part_of_spaced_word(text[at])
    )


def _is_part_of_spaced_word(character: str) -> bool:
    if _is_in(UNSPACED_BLOCKS, character):
        return False
    return character_classes(character) in WORD_CLASSES


def printable(text: str, keep: str = "") -> str:
    """Spells out the characters that would steer a terminal, but for those in `keep`."""

    def spell_out(match: re.Match[str]) -> str:
        character = match[0]
        return character if character in keep else ascii(character).strip("'")

    return _CONTROL_CHARACTER.sub(spell_out, text)
