"""What every file format is reduced to before its rows are checked."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(slots=True)
class Record:
    """One unchecked row.

    Attributes:
        place: The file and line.
        fields: Text by role: `text`, `aspect`, `label`, `start`, `end`,
            `ordinal`, `audio`, `fully_marked`, `opinions` or `quote`. A role that the
            source lacks is absent.
        cells: The user's own columns, untouched.
        problem: Why the row could not be parsed.
        dropped: Why the format leaves this row out.
        opinions: Each one's start, end and label, where the format gives offsets.
        parts: If the row holds a list of aspects, a record for each.
        label_problem: Why the label cannot be used, which matters only if it is needed.
        fully_marked: As in `Example`. The formats of labelling tools mark everything.
    """

    place: str
    fields: dict[str, str] = dataclasses.field(default_factory=dict)
    cells: Mapping[str, Any] | None = None
    problem: str | None = None
    dropped: str | None = None
    opinions: list[tuple[int, int, str]] | None = None
    parts: "list[Record] | None" = None
    label_problem: str | None = None
    fully_marked: bool | None = True
