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
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_PHONE = re.compile(
    r"(?<![0-9A-Za-z$€£.,])\+?\(?\d(?:(?:[ .\xa0/-]|\) ?| ?\()?\d){6,18}(?!\d)"
)
# These have many digits too: dates, spans of years or hours, round amounts and versions.
_NO_PHONE = re.compile(
    r"\d{4}([./-])\d\d?\1\d\d?( \d\d?)?|\d\d?([./-])\d\d?\3\d{4}( \d\d?)?"
    r"|(19|20)\d\d[/-](19|20)\d\d|.*0[ .]?0\b.*0[ .]?0|[1-9]\d*000|(\d[ ./-])+\d+"
    r"|\d+\.\d\.[\d.]+"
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

    def hide(number: re.Match[str]) -> str:
        is_long = sum(map(str.isdigit, number[0])) >= 9 and number[0].startswith(
            ("+", "0", "(")
        )
        is_date = re.match(r"\d\d?([./-])\d\d?\1\d{4}", number[0])
        return (
            "[phone]"
            if (is_long and not is_date) or not _NO_PHONE.fullmatch(number[0])
            else number[0]
        )

    return _PHONE.sub(hide, _EMAIL.sub("[e-mail]", text))
