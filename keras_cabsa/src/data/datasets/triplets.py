"""Reads ASTE and DMASTE lines: `text####[(aspect, opinion, label), ...]`."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from keras_cabsa.src.data.datasets.labels import CONFLICT
from keras_cabsa.src.data.datasets.marked_lines import filled_lines
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH, Span

MARK = "####["
_FORM = "text####[([aspect's words], [opinion's words], 'POS'), ...]"


def read_triplets(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Yields a record for each aspect, and one for each opinion that names none."""
    for place, line in filled_lines(lines, choices, "ASTE triplets"):
        try:
            yield from [*_records(place, line)]
        except (
            ValueError,
            TypeError,
            SyntaxError,
            LookupError,
            RecursionError,
            MemoryError,
        ):
            problem = f"a line must be {_FORM}, where words count from 0"
            yield Record(place, problem=problem)


def _records(place: str, line: str) -> Iterator[Record]:
    text, listed, *_ = line[: 2 * MAX_TEXT_LENGTH].split("####")
    words = [match.span() for match in re.finditer(r"[^ ]+", text)]

    def span(indices: Any) -> Span:
        if not 0 <= indices[0] <= indices[-1]:
            raise ValueError
        return words[indices[0]][0], words[indices[-1]][1]

    by_aspect: dict[Span, list[tuple[int, int, str]]] = {}
    triplets = ast.literal_eval(listed)
    for aspect, opinion, label in triplets:
        marked = *span(opinion), str(label)
        if list(aspect) == [-1]:
            yield Record(place, {"text": text, "label": str(label)}, opinions=[marked])
        else:
            by_aspect.setdefault(span(aspect), []).append(marked)
    for (start, end), opinions in sorted(by_aspect.items()):
        label, *others = {label for *_, label in opinions}
        fields = {"text": text, "aspect": text[start:end], "start": str(start)}
        yield Record(
            place, fields | {"label": CONFLICT if others else label}, opinions=opinions
        )
    if not triplets:
        yield Record(place, {"text": text}, dropped="no aspect", opinions=[])
