"""Mends a review that was garbled on its way, and hides the contact details in it."""

import re

import ftfy

_ONLY_MEND = ftfy.TextFixerConfig(
    unescape_html=True,
    uncurl_quotes=False,
    fix_character_width=False,
    fix_line_breaks=False,
    fix_latin_ligatures=False,
    normalization=None,
    explain=False,
)
_LINE_BREAK_TAG = re.compile(r"</?(?:br|p) ?/?>", re.IGNORECASE)
# Chinese and Japanese letters are left out, as no space parts them from an address.
_LETTER = r"0-9a-z_\u00c0-\u0dff\u1e00-\u1fff"
_NAME = rf"(?<![{_LETTER}.+-])[{_LETTER}.+-][{_LETTER}.+'-]{{0,63}}"
_PART, _DOT = rf"[{_LETTER}-]{{1,63}}", r"(?:[.．]| ?[(\[]dot[)\]] ?)"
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
    r"(?=[\d+(])(?<![0-9$€£])(?<![0-9][.,])(?:(?<![A-Za-z])|(?=0\d{9}))(?:"
    # A dash between spaces also makes ranges, so it needs a number's usual shape.
    r"(?<![/:-])(?:[+(0][\d ()]{1,9} [/-] \d(?:(?: - |[ -])?\d){5,9}"
    r"|\d{2,4} - \d{3,4} ?- ?\d{3,4})"
    r"|\+?\(?\d(?:(?:[ ./-]|\)[ -]?| ?\()?\d){6,18}"
    r")(?!\d)"
)
_DAY = r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})"
_AMOUNT = r"(\d\d?([ .]?\d{3})?[ .]?000|\d{3}([ .]?000)+|\d{1,3}00|\d{1,4}\.\d\d)"
# These have many digits too: dates, round amounts, prices, hours, years and versions.
_NO_PHONE = re.compile(
    rf"{_DAY}( \d\d?|-{_DAY})?|{_AMOUNT}([ /-]{_AMOUNT})?"
    r"|((19|20)\d\d[ /-])+(19|20)\d\d|(\d[ ./-])+\d+|\d+\.\d\.[\d.]+"
)


def mended(text: str) -> str:
    """Turns "cafÃ©" into "café", and "&amp;" into "&"."""
    return _LINE_BREAK_TAG.sub("\n", ftfy.fix_text(text, _ONLY_MEND))


def masked(text: str) -> str:
    """Replaces e-mail addresses and phone numbers.

    Example:
        >>> masked("Ring +44 20 7946 0123 or jo@example.com. I paid 1200 on 2025-03-04.")
        'Ring [phone] or [e-mail]. I paid 1200 on 2025-03-04.'
    """
    text = _ANY_EMAIL.sub("[e-mail]", _EMAIL.sub("[e-mail]", text))
    for number in reversed([*_PHONE.finditer(text.translate(_AS_ASCII))]):
        if _is_phone(number[0]):
            text = f"{text[: number.start()]}[phone]{text[number.end() :]}"
    return text


def _is_phone(number: str) -> bool:
    is_long = sum(map(str.isdigit, number)) >= 9 and number.startswith(("+", "0", "("))
    is_date = re.match(r"\d\d?([./-])\d\d?\1\d{4}", number)
    return (is_long and not is_date) or not _NO_PHONE.fullmatch(number)
