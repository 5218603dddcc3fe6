"""How labels are spelled and ordered."""

import re
import unicodedata
from collections.abc import Iterable

from keras_cabsa.src.data.text.characters import CharacterMap

POLARITIES = ("negative", "neutral", "positive")
CONFLICT = "conflict"
# Such as "2.0". An export uses this pattern too.
WHOLE_NUMBER = "^([-+\u2212]?[0-9]+)[.,]0{1,2}$"

_SCALE = ("very negative", *POLARITIES, "very positive")
_WORDS = {label: label for label in _SCALE} | {label[:3]: label for label in POLARITIES}
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def _plain(label: str) -> str:
    """Removes what cannot be seen, such as a direction mark, and the ".0" of "2.0"."""
    seen = "".join(x for x in label if unicodedata.category(x) != "Cf")
    return re.sub(WHOLE_NUMBER, r"\1", " ".join(seen.split()))


@CharacterMap
def fold_label(character: str) -> str:
    """Hides case, Unicode form, the kind of space, and what cannot be seen.

    It maps one code point on its own, so that an export can store it as a table.
    """
    if character.isspace():
        return " "
    if unicodedata.category(character) == "Cf":
        return ""
    decomposed = unicodedata.normalize("NFKD", character)
    return unicodedata.normalize("NFKD", decomposed.casefold())


def label_key(label: object) -> str:
    """Returns what the spellings of one label or category have in common.

    They may differ in case, spacing, Unicode form and a closing full stop.
    """
    folded = unicodedata.normalize("NFC", fold_label(str(label)))
    return _plain(folded).removesuffix(".")


def canonical_labels(spellings: Iterable[str]) -> dict[str, str]:
    """Maps each spelling in a file to its label.

    Spellings with the same `label_key` take the first one. Numbers become
    polarities only if they lie within -1, 0 and 1 and include -1: a file of
    zeros and ones could mean several things.
    """
    first: dict[str, str] = dict(_WORDS)
    labels = {each: first.setdefault(label_key(each), _plain(each)) for each in spellings}
    signed = {each: label.replace("\u2212", "-") for each, label in labels.items()}
    numbers = {
        each: float(spelling)
        for each, spelling in signed.items()
        if _NUMBER.fullmatch(spelling)
    }
    if -1 in numbers.values() and set(numbers.values()) <= {-1, 0, 1}:
        labels |= {each: POLARITIES[int(value) + 1] for each, value in numbers.items()}
    return labels


def order_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Sorts polarities from negative up, then numbers by value, then other words."""

    def rank(label: str) -> tuple[int, float, str]:
        if label in _SCALE:
            return 0, _SCALE.index(label), label
        return (1, float(label), label) if _NUMBER.fullmatch(label) else (2, 0, label)

    return tuple(sorted(set(labels), key=rank))
