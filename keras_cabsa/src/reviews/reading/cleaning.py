"""Mends a garbled review, blanks what a site added, and masks contact details."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

import ftfy
from lxml.html import defs

_ONLY_MEND = ftfy.TextFixerConfig(
    unescape_html=True,
    uncurl_quotes=False,
    fix_character_width=False,
    fix_line_breaks=False,
    fix_latin_ligatures=False,
    normalization=None,
    explain=False,
)
# A tag has the name of an HTML element, and any attributes include one with a value.
# So "<sigh>" and "a <b and c> d" are text.
_ELEMENTS = "|".join(sorted(defs.tags | {"mark", "main", "o:p", "picture", "wbr"}))
_TAG = re.compile(rf"</?({_ELEMENTS})(?:\s[^<>=]*=[^<>]*|\s*/?)>", re.IGNORECASE)
_LINE_BREAKS = (defs.block_tags - {"del", "ins"}) | {"br", "article", "section"}
_UNSHOWN = re.compile(
    r"<!--[^<>]*-->|<!doctype [^<>]*>|<(script|style)\b[^<>]*>[^<]*</\1>", re.IGNORECASE
)
# What a scraped text holds beside its writer's words.
_NOT_OWN_WORDS = re.compile(
    r"^[ \t]*(?:☐|\[ \]).*"  # An option that was left unticked.
    r"|(?:the media|this video) could not be loaded\.?"
    r"|(?<=[.!?…]) ?(?:read|show|see) (?:more|less)\s*\Z|(?-i:READ MORE)\s*\Z"
    r"|(?:^|(?<=[.!?] ))(?:reply|response) from (?:the )?[^\n:.]{1,40}:(?s:.*)",
    re.IGNORECASE | re.MULTILINE,
)
# What hides a contact from the patterns: a link's escapes, invisible characters and gaps.
_DISGUISE = re.compile(
    r"(?P<escape>%(?:40|2[0BbEe]))|(?P<gap>[ \t]{2,}|\t)"
    r"|[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]+"
)
# Chinese and Japanese letters are left out, as no space parts them from an address.
_LETTER = r"0-9a-z_\u00c0-\u0dff\u1e00-\u1fff"
_NAME = rf"(?<![{_LETTER}.+-])[{_LETTER}.+-][{_LETTER}.+'-]{{0,63}}"
_PART = rf"[{_LETTER}-]{{1,63}}"
_DOT = r"(?:[.．]| ?[(\[]dot[)\]] ?)"
_EMAIL = re.compile(
    rf"{_NAME}(?:(?:[@＠]| ?[(\[]at[)\]] ?){_PART}(?:{_DOT}{_PART})+"
    # "Stayed @ Hilton" is no address, so one that is mistyped needs a telling host.
    r"| ?@ ?(?:gmail|hotmail|yahoo|outlook|icloud)(?:[.,][a-z]{2,3})*(?![a-z])"
    rf"| ?@ ?{_PART}\.(?:com|net|org)(?![a-z]))",
    re.IGNORECASE,
)
# An address that is itself in such letters takes the words that touch it along.
_ANY_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
# One character for one, so that a number stands at the same place in the text itself.
_AS_ASCII = str.maketrans(
    "０１２３４５６７８９＋（）．／" + "‐‑‒–—―−－ー" + "\xa0\u2009\u202f\u3000",
    "0123456789+()./" + "-" * 9 + " " * 4,
)
_PHONE = re.compile(
    r"(?=[\d+(])(?<![\d$€£])(?<!\d\.)"
    # A short number must stand apart. One of nine digits may touch a word or a comma.
    r"(?:(?<![A-Za-z])(?<!\d,)|(?=(?:[ ()+./-]{0,2}\d){9}))(?:"
    # A dash between spaces also makes ranges, so it needs a number's usual shape.
    r"(?<![/:-])(?:[+(0][\d ()]{1,9} [/-] \d(?:(?: - |[ -])?\d){5,9}"
    r"|\d{2,4} - \d{3,4} ?- ?\d{3,4})"
    r"|\+?\(?\d(?:(?:[ ./-]|\)[ -]?| ?\()?\d){6,}"
    r")(?!\d)"
)
_DAY = r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})"
_AMOUNT = r"(\d\d?([ .]?\d{3})?[ .]?000|\d{3}([ .]?000)+|\d{1,3}00|\d{1,4}\.\d\d)"
# These have many digits too: dates, round amounts, prices, hours, years and versions.
_NO_PHONE = re.compile(
    rf"{_DAY}( \d\d?|-{_DAY})?|{_AMOUNT}([ /-]{_AMOUNT})?"
    r"|((19|20)\d\d[ /-])+(19|20)\d\d|(\d[ ./-])+\d{1,8}|\d+\.\d\.[\d.]+"
)


def mended(text: str) -> str:
    """Undoes a wrong decoding and HTML's escapes, and removes HTML's tags.

    Example:
        >>> mended("The cafÃ© was <b>cold</b> &amp; dark, but I <3 the tea")
        'The café was cold & dark, but I <3 the tea'
    """
    text = ftfy.fix_text(text, _ONLY_MEND)
    text = _UNSHOWN.sub("", text)
    return _TAG.sub(lambda tag: "\n" if tag[1].lower() in _LINE_BREAKS else "", text)


def own_words(text: str) -> str:
    """Blanks a site's own words, unticked options and a reply, and keeps every offset.

    Example:
        >>> own_words("Great kettle.READ MORE")
        'Great kettle.         '
    """
    return _NOT_OWN_WORDS.sub(lambda match: " " * len(match[0]), text)


def masked(text: str) -> str:
    """Replaces e-mail addresses and phone numbers.

    Example:
        >>> masked("Ring +44 20 7946 0123 or jo@example.com. I paid 1200 on 2025-03-04.")
        'Ring [phone] or [e-mail]. I paid 1200 on 2025-03-04.'
    """
    text = _replaced(text, _EMAIL.finditer, "[e-mail]")
    text = _replaced(text, _ANY_EMAIL.finditer, "[e-mail]")
    return _replaced(text, _phones, "[phone]")


def _replaced(
    text: str, find: Callable[[str], Iterator[re.Match[str]]], mask: str
) -> str:
    """Masks what is found in the text's plain form, and leaves the rest as it is."""
    plain, offsets = _plain_form(text)
    pieces = []
    done = 0
    for match in find(plain):
        pieces += [text[done : offsets[match.start()]], mask]
        done = offsets[match.end()]
    return "".join(pieces) + text[done:]


def _plain_form(text: str) -> tuple[str, list[int]]:
    """Returns a text without disguises, and where each of its characters came from."""
    pieces = []
    offsets: list[int] = []
    done = 0
    for match in _DISGUISE.finditer(text):
        pieces.append(text[done : match.start()])
        offsets += range(done, match.start())
        if match["escape"] or match["gap"]:
            pieces.append(unquote(match[0]) if match["escape"] else " ")
            offsets.append(match.start())
        done = match.end()
    pieces.append(text[done:])
    offsets += range(done, len(text) + 1)
    return "".join(pieces), offsets


def _phones(text: str) -> Iterator[re.Match[str]]:
    numbers = _PHONE.finditer(text.translate(_AS_ASCII))
    return (number for number in numbers if _is_phone(number[0]))


def _is_phone(number: str) -> bool:
    is_long = sum(map(str.isdigit, number)) >= 9 and number.startswith(("+", "0", "("))
    is_date = re.match(r"\d\d?([./-])\d\d?\1\d{4}", number)
    return (is_long and not is_date) or not _NO_PHONE.fullmatch(number)
