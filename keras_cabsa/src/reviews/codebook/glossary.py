"""What the names of common topics usually mean in reviews."""

import dataclasses
import functools
import re

from keras_cabsa.src.reviews.codebook.phrases import read_lists, word_key


@dataclasses.dataclass(frozen=True)
class Meaning:
    """A topic's name, and the phrases that describe it.

    Attributes:
        examples: Words that always belong to it.
        things: Aspects that usually do.
        hints: Opinions that point to it, unless their aspect points elsewhere.
        verdicts: Opinions that belong to it whatever their aspect, as "overpriced" does.
    """

    name: str
    examples: tuple[str, ...] = ()
    things: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    verdicts: tuple[str, ...] = ()


@functools.cache
def glossary() -> list[Meaning]:
    """Returns common topics. The `examples` of each are its other names."""
    meanings = []
    for lists in read_lists("glossary.txt"):
        name, *others = lists.pop("names")
        meanings.append(Meaning(name, tuple(others), **lists))
    return meanings


def with_glossary(meaning: Meaning) -> Meaning:
    """Adds what the glossary knows of a name, or of its parts, as in "food & drink"."""
    parts = [meaning.name, *re.split(r" and |[&/+]", meaning.name)]
    keys = set(map(word_key, parts))
    for known in glossary():
        names = (known.name, *known.examples)
        if keys.intersection(map(word_key, names + known.verdicts)):
            meaning = dataclasses.replace(
                meaning,
                things=meaning.things + names + known.things,
                hints=meaning.hints + known.hints,
                verdicts=meaning.verdicts + known.verdicts,
            )
    return meaning
