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
_ABBREVIATIONS = {"neg": "negative", "neu": "neutral", "pos": "positive"}
_SIGNS = {-1: "negative", 0: "neutral", 1: "positive"}
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def _plain(label: str) -> str:
    """Removes what cannot be seen, such as a direction mark, and the ".0" of "2.0"."""
    visible = "".join(each for each in label if unicodedata.category(each) != "Cf")
    return re.sub(WHOLE_NUMBER, r"\1", " ".join(visible.split()))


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
    labels_by_key = {label: label for label in _SCALE} | _ABBREVIATIONS
    labels = {}
    numbers = {}
    for spelling in spellings:
        label = labels_by_key.setdefault(label_key(spelling), _plain(spelling))
        labels[spelling] = label
        with_ascii_minus = label.replace("\u2212", "-")
        if _NUMBER.fullmatch(with_ascii_minus):
            numbers[spelling] = float(with_ascii_minus)
    if -1 in numbers.values() and set(numbers.values()) <= _SIGNS.keys():
        for spelling, number in numbers.items():
            labels[spelling] = _SIGNS[int(number)]
    return labels


def order_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Sorts polarities from negative up, then numbers by value, then other words."""
    distinct = set(labels)
    polarities = [label for label in _SCALE if label in distinct]
    others = sorted(distinct.difference(_SCALE))
    numbers = [label for label in others if _NUMBER.fullmatch(label)]
    words = [label for label in others if not _NUMBER.fullmatch(label)]
    return tuple(polarities + sorted(numbers, key=float) + words)
