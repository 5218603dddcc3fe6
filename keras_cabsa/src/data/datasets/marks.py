"""Everything that a data set marks in each of its texts."""

import dataclasses
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example, Opinion
from keras_cabsa.src.data.text.characters import fold
from keras_cabsa.src.data.text.sentences import sentence_edges, sentence_key
from keras_cabsa.src.data.text.spans import Span


@dataclasses.dataclass
class Marks:
    """One text's annotations.

    Attributes:
        aspects: Each span's label, which is None for a conflict.
        opinions: Each with its aspect, which is None where that is implicit. It is None
            itself if the text's source does not mark opinions.
        fully_marked: As in `Example`.
        cells: Those of each finding's row, by its aspect or else by its opinion.
    """

    aspects: dict[Span, str | None] = dataclasses.field(default_factory=dict)
    opinions: list[tuple[Opinion, Span | None]] | None = None
    fully_marked: bool | None = None
    cells: dict[Span, Mapping[str, Any]] = dataclasses.field(
        default_factory=dict, compare=False
    )

    @property
    def labels(self) -> set[str | None]:
        return {*self.aspects.values(), *(each.label for each, _ in self.opinions or ())}

    def holds(self, *span: int) -> bool:
        """Tells whether a span is marked, as an aspect or as an opinion."""
        return span in self.aspects or any(x[:2] == span for x, _ in self.opinions or ())

    def moved(self, shift: int, length: int) -> "Marks":
        """Returns the marks that, once shifted, lie in a text of this length.

        An opinion whose aspect lies outside becomes implicit.
        """

        def inside(span: Span | None) -> Span | None:
            span = span and (span[0] + shift, span[1] + shift)
            return span if span and span[0] >= 0 and span[1] <= length else None

        aspects = {new: x for span, x in self.aspects.items() if (new := inside(span))}
        opinions = self.opinions and [
            (Opinion(*new, opinion.label), inside(aspect))
            for opinion, aspect in self.opinions
            if (new := inside(opinion[:2]))
        ]
        cells = {new: x for span, x in self.cells.items() if (new := inside(span))}
        return Marks(aspects, opinions, self.fully_marked, cells)


def marks_by_text(rows: AspectDataset) -> dict[str, Marks]:
    """Gathers the rows of each text, those in `unlabelled` included.

    Three-line files space a sentence differently round each aspect. Such texts count
    as one, in their first spelling.
    """
    spellings: dict[str, str] = {}
    texts: dict[str, Marks] = {}
    for example in (*rows, *rows.unlabelled):
        text = spellings.setdefault(sentence_key(example.text), example.text)
        marks, aspect = texts.setdefault(text, Marks()), None
        marks.fully_marked = marks.fully_marked or example.fully_marked
        if example.end > example.start:
            aspect = _span_in(text, example, example.start, example.end)
            marks.aspects.setdefault(aspect, example.label)
            marks.cells.setdefault(aspect, example.cells)
        if example.opinions is not None:
            marks.opinions = marks.opinions or []
            for start, end, label in example.opinions:
                pair = Opinion(*_span_in(text, example, start, end), label), aspect
                if pair not in marks.opinions:
                    marks.opinions.append(pair)
                marks.cells.setdefault(aspect or pair[0][:2], example.cells)
    return texts


def _span_in(text: str, example: Example, start: int, end: int) -> Span:
    if text == example.text:
        return start, end
    filled = [at for at, character in enumerate(fold(text)) if character != " "]
    start, end = (len(sentence_key(example.text[:at])) for at in (start, end))
    return filled[start], filled[end - 1] + 1


def marks_by_sentence(rows: AspectDataset) -> dict[str, Marks]:
    """Is `marks_by_text` for each sentence of the texts. A repeated one counts once."""
    sentences: dict[str, Marks] = {}
    for text, marks in marks_by_text(rows).items():
        for start, end in pairwise(sentence_edges(text)):
            if sentence := text[start:end].rstrip():
                sentences.setdefault(sentence, marks.moved(-start, len(sentence)))
    return sentences


def rows_of(texts: Mapping[str, Marks]) -> AspectDataset:
    """Undoes `marks_by_text`."""
    examples = []
    for text, marks in texts.items():
        bare = Example(text, 0, 0, fully_marked=marks.fully_marked)
        for aspect, label in marks.aspects.items():
            own = tuple(each for each, owner in marks.opinions or () if owner == aspect)
            examples.append(
                dataclasses.replace(
                    bare,
                    start=aspect[0],
                    end=aspect[1],
                    label=label,
                    opinions=None if marks.opinions is None else own,
                    cells=marks.cells.get(aspect, {}),
                )
            )
        for opinion, owner in marks.opinions or ():
            if owner is None:
                cells = marks.cells.get(opinion[:2], {})
                examples.append(
                    dataclasses.replace(bare, opinions=(opinion,), cells=cells)
                )
        if not marks.labels:
            none = None if marks.opinions is None else ()
            examples.append(dataclasses.replace(bare, opinions=none))
    return AspectDataset(
        [each for each in examples if each.label],
        unlabelled=[each for each in examples if not each.label],
    )


def implicit_rows(rows: AspectDataset) -> AspectDataset:
    """Returns each opinion that names no aspect, as a row whose span is the opinion."""
    examples = [
        Example(example.text, *opinion, place=example.place, cells=example.cells)
        for example in rows.unlabelled
        for opinion in example.opinions or ()
        if not example.aspect
    ]
    return AspectDataset(examples, labels=rows.labels)
