"""Finds a table's header, and the columns whose headers say what role they play."""

import re
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from keras_cabsa.src.data.files.cells import cell_text, is_figure
from keras_cabsa.src.data.files.choices import Choices

HEADER_SEARCH_ROWS = 50
# In order of preference, without case, spaces or punctuation. A plural counts too.
_ROLE_WORDS = {
    "text": """text sentence review reviewtext comment tweet content body feedback rawtext
        reviewstext reviewbody reviewcontent reviewcomment customerreview verbatim""",
    "aspect": "aspect aspectterm term span target aspecttext entity feature",
    "label": """label polarity sentiment sentimentlabel aspectsentiment aspectpolarity
        aspectlabel class""",
    "start": "start from begin offset aspectstart startindex charstart startoffset",
    "end": "end to aspectend endindex charend endoffset",
    "ordinal": "ordinal",
    "fully_marked": "fullymarked",
    "audio": "audio audiofile audiopath",
}
ROLE_HEADERS = {
    role: [key for name in names.split() for key in (name, name + "s")]
    for role, names in _ROLE_WORDS.items()
}
_FINDING_HEADERS = {"opinions", "sentence", "confidence"}
_MAX_TITLE_CELLS = 2
_SENTENCE_ENDS = (".", "!", "。")
_QUESTION_ENDS = ("?", ":", "？")


def header_key(header: object) -> str:
    """Returns a header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", cell_text(header)[:200].casefold())


def is_table_of_findings(headers: Sequence[Any]) -> bool:
    """Tells whether `predict` or a report wrote this table, with a row a finding."""
    return _FINDING_HEADERS.issubset(map(header_key, headers))


def find_roles(headers: Sequence[Any], named: Mapping[str, str]) -> dict[str, int]:
    """Maps each role to its column's index. `named` overrides the usual headers."""
    columns: dict[str, int] = {}
    for index, header in enumerate(headers):
        columns.setdefault(header_key(header), index)
    roles = {}
    for role, header in named.items():
        if header_key(header) in columns:
            roles[role] = columns[header_key(header)]
    if _FINDING_HEADERS.issubset(columns):
        roles["opinions"] = columns["opinions"]
        roles["quote"] = columns["sentence"]
        # A text column that was called "sentence" has been renamed beside ours.
        if "inputsentence" in columns:
            columns["sentences"] = columns["inputsentence"]
    for role, keys in ROLE_HEADERS.items():
        present = [columns[key] for key in keys if key in columns]
        free = [index for index in present if index not in roles.values()]
        if free and role not in named:
            roles[role] = free[0]
    # Alone, "from" and "to" are more often people or dates than offsets.
    starts_at_from = "start" in roles and roles["start"] == columns.get("from")
    if starts_at_from and "start" not in named and "end" not in roles:
        del roles["start"]
    if "start" not in roles and "end" not in named:
        roles.pop("end", None)
    return roles


class _HeaderScore(NamedTuple):
    """How much a row looks like the header. Earlier fields count first."""

    role_count: int
    names_text: bool
    is_wide: bool
    is_filled: bool


def find_header(rows: Sequence[Sequence[Any]], named: Mapping[str, str]) -> int:
    """Returns the index of the row that names most roles, or of the first full one."""
    widths = [len(_filled_cells(row)) for row in rows]
    usual_width = statistics.median_high([width for width in widths if width] or [0])

    def score(index: int) -> _HeaderScore:
        roles = find_roles(rows[index], named)
        # A row of data may hold a word such as "review", but then holds figures too.
        if len(roles) == 1 and any(map(is_figure, rows[index])) and not named:
            roles = {}
        # Under a title such as "Reviews", the header is the wider row.
        width = widths[index]
        is_wide = width > 1 and (bool(roles) or width > usual_width / 2)
        return _HeaderScore(len(roles), "text" in roles, is_wide, width > 0)

    best = max(range(len(rows)), key=score, default=0)
    if widths and widths[best] <= _MAX_TITLE_CELLS and not named:
        return _header_under_titles(rows, best, usual_width)
    return best


def _header_under_titles(rows: Sequence[Sequence[Any]], title: int, width: int) -> int:
    """Looks below a row such as "Exported, 4 May" for a header as wide as the table.

    Such a header has no figure, and a row with one follows it. Without any, the `title`
    row is itself the header.
    """
    cells = [_filled_cells(row) for row in rows]
    for index in range(title + 1, len(rows) - 1):
        if len(cells[index]) > _MAX_TITLE_CELLS or len(cells[index]) >= width:
            is_header = len(cells[index]) >= width > len(cells[title])
            has_data_below = any(map(is_figure, cells[index + 1]))
            if is_header and has_data_below and not _looks_like_data(cells[index]):
                return index
            break
    return title


def confirm_header(row: Sequence[Any], choices: Choices) -> bool:
    """Tells whether the row that `find_header` chose is a header, and notes if not."""
    if not choices.header:
        return False
    if find_roles(row, choices.named) or not _looks_like_data(_filled_cells(row)):
        return True
    choices.header = False
    choices.detected["header"] = "none, so columns are numbered"
    return False


def _filled_cells(row: Sequence[Any]) -> list[str]:
    texts = [cell_text(cell).strip() for cell in row]
    return [text for text in texts if text]


def _looks_like_data(cells: Sequence[str]) -> bool:
    """Tells whether a row holds a figure or sentences, as no header does."""
    if not cells:
        return False
    if any(map(is_figure, cells)):
        return True
    last = cells[-1]
    if len(cells) == 1 and len(last.split()) > 6 and not last.endswith(_QUESTION_ENDS):
        return True
    phrases = [cell for cell in cells if " " in cell]
    return all(cell.endswith(_SENTENCE_ENDS) for cell in [*phrases, last])


def numbered_headers(rows: Sequence[Sequence[Any]]) -> tuple[str, ...]:
    """Returns "1", "2" and so on, for as many columns as the widest row has."""
    width = max(map(len, rows), default=0)
    return tuple(str(number) for number in range(1, width + 1))
