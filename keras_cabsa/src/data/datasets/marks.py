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
        fully_marked: Whether the source marks everything in the text, if it says.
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
        """The labels of the aspects and of the opinions."""
        of_opinions = {opinion.label for opinion, _ in self.opinions or ()}
        return set(self.aspects.values()) | of_opinions

    def holds(self, *span: int) -> bool:
        """Tells whether a span is marked, as an aspect or as an opinion."""
        if span in self.aspects:
            return True
        return any(opinion.span == span for opinion, _ in self.opinions or ())

    def moved(self, shift: int, length: int) -> "Marks":
        """Returns the marks that, once shifted, lie in a text of this length.

        An opinion whose aspect lies outside becomes implicit.
        """

        def shifted(span: Span | None) -> Span | None:
            if span is None:
                return None
            start, end = span
            if start + shift < 0 or end + shift > length:
                return None
            return start + shift, end + shift

        moved = Marks(fully_marked=self.fully_marked)
        for span, label in self.aspects.items():
            new_span = shifted(span)
            if new_span:
                moved.aspects[new_span] = label
        for span, cells in self.cells.items():
            new_span = shifted(span)
            if new_span:
                moved.cells[new_span] = cells
        if self.opinions is not None:
            moved.opinions = []
            for opinion, aspect in self.opinions:
                new_span = shifted(opinion.span)
                if new_span:
                    new_opinion = Opinion(*new_span, opinion.label)
                    moved.opinions.append((new_opinion, shifted(aspect)))
        return moved


def marks_by_text(rows: AspectDataset) -> dict[str, Marks]:
    """Gathers the rows of each text, those in `unlabelled` included.

    Three-line files space a sentence differently round each aspect. Such texts count
    as one, in their first spelling.
    """
    spellings: dict[str, str] = {}
    texts: dict[str, Marks] = {}
    for example in (*rows, *rows.unlabelled):
        text = spellings.setdefault(sentence_key(example.text), example.text)
        marks = texts.setdefault(text, Marks())
        marks.fully_marked = marks.fully_marked or example.fully_marked
        aspect = None
        if example.end > example.start:
            aspect = _span_in(text, example, example.start, example.end)
            marks.aspects.setdefault(aspect, example.label)
            marks.cells.setdefault(aspect, example.cells)
        if example.opinions is not None:
            marks.opinions = marks.opinions or []
            for start, end, label in example.opinions:
                opinion = Opinion(*_span_in(text, example, start, end), label)
                if (opinion, aspect) not in marks.opinions:
                    marks.opinions.append((opinion, aspect))
                marks.cells.setdefault(aspect or opinion.span, example.cells)
    return texts


def _span_in(text: str, example: Example, start: int, end: int) -> Span:
    """Moves a span of an example's text to `text`, which may be spaced differently."""
    if text == example.text:
        return start, end
    non_spaces = [at for at, character in enumerate(fold(text)) if character != " "]
    first = len(sentence_key(example.text[:start]))
    last = len(sentence_key(example.text[:end])) - 1
    return non_spaces[first], non_spaces[last] + 1


def marks_by_sentence(rows: AspectDataset) -> dict[str, Marks]:
    """Gathers the marks of each sentence of the texts. A repeated one counts once."""
    sentences: dict[str, Marks] = {}
    for text, marks in marks_by_text(rows).items():
        for start, end in pairwise(sentence_edges(text)):
            sentence = text[start:end].rstrip()
            if sentence:
                sentences.setdefault(sentence, marks.moved(-start, len(sentence)))
    return sentences


def rows_of(texts: Mapping[str, Marks]) -> AspectDataset:
    """Turns marked texts back into a data set, which undoes `marks_by_text`."""
    examples = []
    for text, marks in texts.items():
        examples += _examples_of(text, marks)
    return AspectDataset(
        [example for example in examples if example.label],
        unlabelled=[example for example in examples if not example.label],
    )


def _examples_of(text: str, marks: Marks) -> list[Example]:
    """Returns a row for each aspect and implicit opinion, or one for the bare text."""
    bare = Example(text, 0, 0, fully_marked=marks.fully_marked)
    if marks.opinions is not None:
        bare = dataclasses.replace(bare, opinions=())
    examples = []
    for aspect, label in marks.aspects.items():
        start, end = aspect
        opinions = None
        if marks.opinions is not None:
            opinions = tuple(each for each, owner in marks.opinions if owner == aspect)
        cells = marks.cells.get(aspect, {})
        examples.append(
            dataclasses.replace(
                bare, start=start, end=end, label=label, opinions=opinions, cells=cells
            )
        )
    for opinion, owner in marks.opinions or ():
        if owner is None:
            cells = marks.cells.get(opinion.span, {})
            examples.append(dataclasses.replace(bare, opinions=(opinion,), cells=cells))
    return examples or [bare]


def implicit_rows(rows: AspectDataset) -> AspectDataset:
    """Returns each opinion that names no aspect, as a row whose span is the opinion."""
    examples = [
        Example(example.text, *opinion, place=example.place, cells=example.cells)
        for example in rows.unlabelled
        for opinion in example.opinions or ()
        if not example.aspect
    ]
    return AspectDataset(examples, labels=rows.labels)
