"""Texts that say nothing, and texts that any two people could both write."""

import re
import unicodedata

from keras_cabsa.src.data.text import characters

# Whole phrases. One that could also be a complaint, as "no response" is, stays out.
_NON_ANSWERS = """
    no, non, none, nope, nil, nothing, nada, na, n/a, null, nan, idk, not really,
    not a thing, not any, not much, nothing much, nothing else, nothing more,
    nothing further, nothing major, none major, nothing specific, nothing negative,
    no comment, no comments, no further comment, no further comments, no other comments,
    no more comments, no negative comments, no remarks, no suggestion, no suggestions,
    no opinion, no idea, no ideas, no reason, no review, no positive, no positives,
    no pros, there are none, there is none, there is nothing, i have none, i have nothing,
    i have no comment, i have no comments, i have no idea, i have no suggestions,
    don't have any, i don't have any, i do not have any, i don't have any comments,
    i don't have any suggestions, don't have much to say, can't say, i can't say,
    cannot say, don't know, do not know, i don't know, i do not know, don't think so,
    i don't think so, not sure, not applicable, not answered, not provided, not specified,
    none given, none provided, no answer given, no comment given, no comment provided,
    no reason given, did not answer, didn't answer, i did not answer, unanswered, skipped,
    can't think of any, can't think of anything, cannot think of any,
    cannot think of anything, i can't think of any, i can't think of anything,
    i cannot think of any, i cannot think of anything,
    see above, see before, see previous, as above, as before, as previous, same as above,
    same as before, same as previous, there are no comments available for this review,
    this review has no text, this review has no comment,
    ras, r.a.s., rien, rien à dire, rien à signaler, rien à ajouter, aucun, aucune,
    néant, aucun commentaire, sans avis, sans commentaire, sans commentaires,
    nichts, nix, nein, k.A., kein, keine, keine angabe, keine angaben, keine ahnung,
    kein kommentar, ninguno, ninguna, sin comentario, sin comentarios, no aplica,
    nada que añadir, nada que decir, nada a declarar, nenhum, nenhuma, niente, nulla,
    nessuno, nessun commento, niets, niks, geen, nvt, n.v.t.,
    нет, ничего, yok, tidak ada,
    なし, 無し, ない, なしです, 無しです, ないです, ありません, 特になし, 特に無し,
    特にない, 特になしです, 特に無しです, 特にないです, 特にありません,
    无, 無, 暂无, 暫無, 没有, 沒有, 없음, 없습니다, لا يوجد, لا شيء
"""
# Each of these denials, followed by a word for drawbacks, is a non-answer too.
_DENIALS = """
    no, no real, no major, no particular, really no, not any, not really any, there is no,
    there are no, i have no, don't have any, i don't have any, i do not have any,
    i don't see any, i do not see any, i don't think there are any, can't think of any,
    cannot think of any, i can't think of any, i cannot think of any,
    can't really think of any, no any, not really any major, i don't think of any
"""
_DRAWBACKS = "con, cons, negative, negatives, downside, downsides"
# These may follow a non-answer, as in "nothing to add so far".
_ENDINGS = """
    really, at all, yet, as yet, as of yet, so far, for now, as of now, right now, here,
    at the moment, at this moment, at this time, in particular, to add, to say, to report,
    to mention, to note, of note, i can think of, that i can think of, i could think of,
    that i could think of, i can see, that i can see, that i can say, comes to mind,
    come to mind, that comes to mind, that come to mind, thanks, thank you,
    thank you so much, thank you very much
"""
# What stands in for a missing text. Without its brackets, "blank" may be a complaint.
_PLACEHOLDER = re.compile(
    r"[(\[<](deleted|removed|blank|empty)[)\]>]|test|x+", re.IGNORECASE
)
_BLANK = re.compile(r"[\s.,?!_*/\\'\"#–—…。-]*")
_LONGEST_NON_ANSWER = 80
_WORDS_OF_A_SHORT_TEXT = 12
# In scripts that have no spaces, about this many letters make a word.
_LETTERS_A_WORD = {characters.IDEOGRAPH: 2, characters.UNSPACED_LETTER: 3}
_VARIATION_SELECTORS = "\ufe0e\ufe0f"


@characters.CharacterMap
def _spaced_words(character: str) -> str:
    """Keeps letters, digits and their marks, and turns what parts words into spaces."""
    if character in f"'’\u200c\u200d{_VARIATION_SELECTORS}":
        return ""
    return character if unicodedata.category(character)[0] in "LMN" else " "


@characters.CharacterMap
def _letters_and_emoji(character: str) -> str:
    """Keeps letters, digits, their marks, and pictures such as emoji and stars."""
    if unicodedata.category(character) == "So":
        return character
    return _spaced_words(character).strip()


def words_of(text: str) -> list[str]:
    """Returns a text's words in lower case, with their vowel marks and accents."""
    return _spaced_words(text.casefold()).split()


def text_key(text: str) -> str:
    """Returns a text without its case, spacing and punctuation, to compare it by."""
    return _letters_and_emoji(unicodedata.normalize("NFC", text.casefold()))


def _any_of(phrases: str) -> str:
    """Returns a pattern that matches any of these comma-separated phrases."""
    alternatives = "|".join(" ".join(words_of(each)) for each in phrases.split(","))
    return f"(?:{alternatives})"


_PHRASE = f"(?:{_any_of(_NON_ANSWERS)}|{_any_of(_DENIALS)} {_any_of(_DRAWBACKS)})"
_NON_ANSWER = re.compile(f"{_PHRASE}(?: {_PHRASE}| {_any_of(_ENDINGS)})*")


def is_non_answer(text: str) -> bool:
    """Tells "n/a", "No Negative" and "nothing to add" from an opinion.

    Example:
        >>> [is_non_answer(x) for x in ("None that I can see.", "-", "No wifi", "👍")]
        [True, True, False, False]
    """
    if len(text) > _LONGEST_NON_ANSWER:
        return False
    if _BLANK.fullmatch(text) or _PLACEHOLDER.fullmatch(text.strip()):
        return True
    has_emoji = characters.EMOJI in characters.character_classes(text)
    return not has_emoji and bool(_NON_ANSWER.fullmatch(" ".join(words_of(text))))


def is_short(text: str) -> bool:
    """Tells whether a text has so few words that two people could both write it."""
    count = 0.0
    for word in words_of(text):
        classes = characters.character_classes(word)
        unspaced = sum(
            classes.count(script) / letters for script, letters in _LETTERS_A_WORD.items()
        )
        count += max(unspaced, 1)
        if count > _WORDS_OF_A_SHORT_TEXT:
            return False
    return True
