"""What a user asked of a reader, and what the reader then chose."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass
class Choices:
    """One source's options. Each format's reader adds what it decided.

    Attributes:
        name: The source, for messages.
        named: The header that the user gave for a role, such as "text".
        header: Whether a table has a header. Without one, its columns are "1", "2"...
        categories: Whether the aspects are to be read as categories, which are not spans.
        detected: The `format`, and where they apply the `encoding`, `sheet`,
            `separator` and `columns`. `inspect` shows them.
        warnings: By subject. One about a role matters only if that role is used.
        has_categories: Whether the source names topics, which are not spans.
        repeats_texts: Whether the format repeats a sentence for each of its aspects.
    """

    name: str
    named: Mapping[str, str] = dataclasses.field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    header: bool = True
    categories: bool = False
    detected: dict[str, Any] = dataclasses.field(default_factory=dict)
    warnings: dict[str, str] = dataclasses.field(default_factory=dict)
    has_categories: bool = False
    repeats_texts: bool = False
