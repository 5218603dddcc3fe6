"""Texts that say nothing, and texts that any two people could both write."""

import re

_NOTHING = (
    r"no|non|none|nope|nil|nothing|nada|n ?a|null|nan|not really|not a thing|not any"
)
_WHAT = (
    r"comments?|answers?|responses?|negatives?|positives?|cons?|pros?|downsides?|remarks?"
    r"|feedback|suggestions?|opinions?|ideas?|text|review|reasons?|thanks|thank you"
)
_FILLER = (
    r"i|we|that|really|at|all|else|more|further|other|major|real|to|add|say|report|mention"
    r"|note|can|could|see|think|of|comes?|mind|so|far|yet|right|now|the|moment|this|time"
    r"|here|in|particular|specific|much|for|as|there|is|are|have|any|anything|given|provided|a"
)
_NON_ANSWER = re.compile(
    rf"(({_FILLER}) )*({_NOTHING}|cant|cannot|dont|do not)"
    rf"( ({_NOTHING}|{_WHAT}|{_FILLER}))*"
    r"|(i )?(did ?n[o]?t|not) (answer(ed)?|applicable|sure|provided|specified)"
    r"|(i )?do ?n[o]?t know( right now| yet)?|idk|unanswered|skipped|blank|empty|test|x+"
    r"|(see|same as|as) (above|before|previous)|deleted|removed"
    r"|there are no comments available for this review|this review has no (text|comment)"
    r"|ras|r a s|rien( à (dire|signaler|ajouter))?|aucune?( commentaire)?|néant"
    r"|sans (avis|commentaires?)"
    r"|nichts|nix|keine?( angaben?| ahnung| kommentar)?|k a|nein"
    r"|ningun[oa]|sin comentarios?|no aplica|nada (que (añadir|decir)|a declarar)"
    r"|nenhuma?|niente|nulla|nessuno|nessun commento|niets|niks|geen|nvt|n v t"
    r"|нет|ничего|yok|tidak ada"
    r"|(特に)?(なし|無し|ない|ありません)(です)?|[暂]?[无無]|没有|沒有"
    r"|없음|없습니다|لا يوجد|لا شيء"
)
_PLAIN_WORDS = frozenset(
    """a all am an and app application at awesome amazing bad be best but by easy ever
    everything excellent experience fantastic fast fine for friendly good great happy have
    helpful highly i is it its job like love lovely much my nice not of ok one overall
    perfect place product really recommend service so staff thank thanks the this to use
    useful very was well with work working works worst would you""".split()  # noqa: SIM905
)
_FEW_WORDS, _MANY_WORDS = 4, 9


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("['’]", "", text.casefold()))


def is_non_answer(text: str) -> bool:
    """Tells "n/a", "No Negative" and "nothing to add" from an opinion.

    Example:
        >>> [is_non_answer(x) for x in ("None that I can see.", "-", "No wifi", "👍")]
        [True, True, False, False]
    """
    if len(text) > 80:
        return False
    words = " ".join(words_of(text))
    if not words:  # A smiley is an opinion, and a dash is not.
        return not re.search(r"[^\s.,?!_*/\\'\"#–—…。-]", text)
    return bool(_NON_ANSWER.fullmatch(words))


def is_stock_phrase(text: str) -> bool:
    """Tells whether two people could well write just this, as with "great app"."""
    words = words_of(text)
    if len(words) <= _FEW_WORDS:  # Without spaces, a word may be a whole sentence.
        return all(len(word.encode()) <= 30 for word in words)
    return len(words) <= _MANY_WORDS and _PLAIN_WORDS.issuperset(words)
