"""The table of fields, from which the cache, writers, Spark and export derive."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from keras_cabsa.src.data.files.cells import OPINION_SEPARATOR


class OpinionWords(TypedDict):
    """The words that pass a judgement, and their span in the text."""

    text: str
    start: int
    end: int


class _Labelled(TypedDict):
    aspect: str | None
    start: int | None
    end: int | None
    label: str
    probabilities: dict[str, float]
    truncated: bool


class Answer(_Labelled):
    """What `classify` says of an aspect that you name. Each head adds its own keys."""

    inside_word: bool
    found: bool


class Finding(_Labelled):
    """An opinion or an aspect that `analyze` found.

    Each head adds its own keys, and a model of categories adds `category`.
    """

    kind: str
    confidence: float
    opinions: list[OpinionWords]
    sentence: str


class FieldType(enum.StrEnum):
    """What a field holds. A quote is a part of the text, so it is stored as a span."""

    CHOICE = "choice"
    NUMBER = "number"
    OFFSET = "offset"
    FLAG = "flag"
    QUOTE = "quote"
    SPANS = "spans"
    BY_CHOICE = "by choice"


class Field(NamedTuple):
    """One key of an answer or a finding.

    Args:
        name, type: The key, and what it holds.
        choices: The strings that a choice may be, or that have a number each.
        is_served: Whether an export gives it.
    """

    name: str
    type: FieldType
    choices: tuple[str, ...] = ()
    is_served: bool = True


ASPECT = Field("aspect", FieldType.QUOTE, is_served=False)
START = Field("start", FieldType.OFFSET)
END = Field("end", FieldType.OFFSET)
TRUNCATED = Field("truncated", FieldType.FLAG)
KINDS = ("complaint", "praise", "request", "mention")
KIND = Field("kind", FieldType.CHOICE, KINDS)
CONFIDENCE = Field("confidence", FieldType.NUMBER)


def kind_of(label: str) -> str:
    """Returns the kind of a finding that is not a request."""
    if label.endswith("negative"):
        return "complaint"
    return "praise" if label.endswith("positive") else "mention"


class Fields:
    """The fields of one model's answers and findings.

    Attributes:
        predicted: What its network gives, as one column each after the probabilities.
        answer, finding: The keys of what `classify` and `analyze` return.
    """

    def __init__(
        self,
        labels: Sequence[str],
        of_heads: Sequence[Field] = (),
        categories: Sequence[str] = (),
    ) -> None:
        self.labels = tuple(labels)
        label = Field("label", FieldType.CHOICE, self.labels)
        probabilities = Field("probabilities", FieldType.BY_CHOICE, self.labels)
        self.predicted = (label, CONFIDENCE, KIND, *of_heads)
        self.answer = (
            ASPECT,
            START,
            END,
            label,
            TRUNCATED,
            probabilities,
            Field("inside_word", FieldType.FLAG),
            Field("found", FieldType.FLAG),
            *of_heads,
        )
        category = []
        if categories:
            category.append(Field("category", FieldType.CHOICE, tuple(categories)))
        self.finding = (
            *category,
            ASPECT,
            START,
            END,
            label,
            KIND,
            # `analyze` gives these to a client, but model.json and Spark leave them out.
            TRUNCATED._replace(is_served=False),
            probabilities._replace(is_served=False),
            CONFIDENCE,
            Field("opinions", FieldType.SPANS),
            Field("sentence", FieldType.QUOTE, is_served=False),
            *of_heads,
        )
        names = [field.name for field in self.answer + self.finding]
        for field in of_heads:
            # Its own name stands once among the answer's, and once among the finding's.
            if names.count(field.name) > 2:
                raise ValueError(
                    f"A head's field needs a name of its own, got {field.name!r}."
                )

    def decoded(self, numbers: Sequence[float]) -> dict[str, Any]:
        """Returns the values in one row of a network's answers."""
        probabilities = numbers[: len(self.labels)]
        predictions = numbers[len(self.labels) :]
        values: dict[str, Any] = {}
        for field, number in zip(self.predicted, predictions, strict=True):
            values[field.name] = field.choices[int(number)] if field.choices else number
        values["probabilities"] = dict(zip(self.labels, probabilities, strict=True))
        return values


def record(fields: Sequence[Field], values: Mapping[str, Any]) -> Any:
    """Returns a value for each field, in order. One that `values` lacks is None."""
    result = {}
    for field in fields:
        default = None
        if field.type is FieldType.BY_CHOICE:
            default = dict.fromkeys(field.choices)
        result[field.name] = values.get(field.name, default)
    return result


def as_cells(fields: Sequence[Field], values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a record with one plain value a column."""
    cells: dict[str, Any] = {}
    for field, value in zip(fields, record(fields, values).values(), strict=True):
        if field.type is FieldType.BY_CHOICE:
            for label, probability in value.items():
                cells[f"probability_{label}"] = _rounded(probability)
        elif field.type is FieldType.SPANS:
            words = (each["text"] for each in value or ())
            cells[field.name] = OPINION_SEPARATOR.join(words) or None
        elif field.type is FieldType.NUMBER:
            cells[field.name] = _rounded(value)
        else:
            cells[field.name] = value
    return cells


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 6)
