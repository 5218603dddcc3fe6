"""What every file format is reduced to before its rows are checked."""

import dataclasses
import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

from keras_cabsa.src.data.datasets.labels import CONFLICT


class Opinion(NamedTuple):
    """The words from `start` to `end` of a text, which pass the judgement `label`."""

    start: int
    end: int
    label: str

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end


class Omission(enum.Enum):
    """Why a row is left out. Its value is the key in `AspectDataset.dropped`."""

    CONFLICT = "conflict"
    NO_ASPECT = "no aspect"
    NULL_ASPECT = "NULL aspect"
    IMPLICIT_ASPECT = "implicit aspect"
    REPEATED_SPAN = "repeated span"
    REPEATED_CATEGORY = "repeated category"
    REPEATED_HEADER = "repeated header"
    EMPTY_ROW = "empty row"
    BAD_ROW = "bad row"


@dataclasses.dataclass(slots=True)
class Record:
    """One unchecked row.

    Attributes:
        place: The file and line.
        fields: Text by role: `text`, `aspect`, `label`, `start`, `end`, `ordinal`,
            `audio`, `opinions` or `quote`. A role that the source lacks is absent.
        cells: The user's own columns, untouched.
        problem: Why the row could not be parsed.
        dropped: Why the format leaves this row out.
        opinions: The opinions, where the format gives their offsets.
        parts: If the row holds a list of aspects, a record for each.
        label_problem: Why the label cannot be used, which matters only if it is needed.
        fully_marked: Whether the source marks everything in the text, as the formats of
            labelling tools do, or None if it does not say.
        is_finding: Whether the row is from a table of findings that we wrote. Then
            `opinions` holds the opinions' words, and `quote` the finding's sentence.
    """

    place: str
    fields: dict[str, str] = dataclasses.field(default_factory=dict)
    cells: Mapping[str, Any] | None = None
    problem: str | None = None
    dropped: Omission | None = None
    opinions: list[Opinion] | None = None
    parts: "list[Record] | None" = None
    label_problem: str | None = None
    fully_marked: bool | None = True
    is_finding: bool = False

    def drop_as_repeat(self, first: "Record", reason: Omission) -> None:
        """Drops this record, and makes `first` a conflict if their labels differ."""
        self.dropped = reason
        if first.fields.get("label") != self.fields.get("label"):
            first.fields["label"] = CONFLICT
