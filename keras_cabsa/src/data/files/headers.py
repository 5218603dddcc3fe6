"""Finds a table's header, and the columns whose headers say what role they play."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from keras_cabsa.src.data.files.cells import cell_text, is_figure
from keras_cabsa.src.data.files.choices import Choices

HEADER_SEARCH_ROWS = 50
# In order of preference, without case, spaces or punctuation. A plural counts too.
HEADERS = {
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
USUAL = {
    role: [key for name in names.split() for key in (name, name + "s")]
    for role, names in HEADERS.items()
}
# The columns that mark a table of findings, and the role of two of them.
_FINDING_COLUMNS = {"opinions": "opinions", "sentence": "quote", "confidence": None}
Named = Mapping[str, str]


def header_key(header: Any) -> str:
    return re.sub(r"[\W_]", "", cell_text(header)[:200].casefold())


def find_roles(headers: Sequence[Any], named: Named) -> dict[str, int]:
    """Maps each role to its column's index. `named` overrides the usual names."""
    index: dict[str, int] = {}
    for at, header in enumerate(headers):
        index.setdefault(header_key(header), at)
    wanted = {role: header_key(name) for role, name in named.items()}
    roles = {role: index[key] for role, key in wanted.items() if key in index}
    if _FINDING_COLUMNS.keys() <= index.keys():
        roles |= {role: index[key] for key, role in _FINDING_COLUMNS.items() if role}
        # There, a text column of the user's that was called "sentence" has been renamed.
        if "inputsentence" in index:
            index["sentences"] = index["inputsentence"]
    for role, usual in USUAL.items():
        free = [index[k] for k in usual if k in index and index[k] not in roles.values()]
        if free and role not in named:
            roles[role] = free[0]
    # Alone, "from" and "to" are more often people or dates than offsets.
    is_from = "start" not in named and roles.get("start", -1) == index.get("from")
    if is_from and "end" not in roles:
        del roles["start"]
    if "start" not in roles and "end" not in named:
        roles.pop("end", None)
    return roles


def find_header(rows: Sequence[Sequence[Any]], named: Named) -> int:
    """Returns the index of the row that names most roles, or of the first full one."""
    widths = [sum(bool(cell_text(cell).strip()) for cell in row) for row in rows]
    usual = (
        sorted(filter(None, widths))[sum(map(bool, widths)) // 2] if any(widths) else 0
    )

    def score(at: int) -> tuple[float, bool, bool]:
        roles = find_roles(rows[at], named)
        # A row of data may hold a word such as "review", but then holds figures too.
        if len(roles) == 1 and any(map(is_figure, rows[at])) and not named:
            roles = {}
        # Under a title such as "Reviews", the header is the wider row.
        is_wide = widths[at] > 1 and (bool(roles) or 2 * widths[at] > usual)
        return len(roles) + 0.5 * ("text" in roles), is_wide, widths[at] > 0

    return max(range(len(rows)), key=score, default=0)


def is_header(row: Sequence[Any], choices: Choices) -> bool:
    """Tells whether the row that `find_header` chose is a header, and not data."""
    cells = [cell_text(cell).strip() for cell in row if cell_text(cell).strip()]
    if not choices.header or find_roles(row, choices.named):
        return choices.header
    is_sentence = (
        len(cells) == 1 and cells[0][-1] not in "?:？" and len(cells[0].split()) > 6
    )
    is_sentence |= (
        bool(cells)
        and all(x[-1] in ".!。" for x in cells if " " in x)
        and cells[-1][-1] in ".!。"
    )
    if any(map(is_figure, cells)) or is_sentence:
        choices.header, choices.made["header"] = False, "none, so columns are numbered"
    return choices.header


def numbered_headers(rows: Sequence[Sequence[Any]]) -> tuple[str, ...]:
    return tuple(str(at + 1) for at in range(max(map(len, rows), default=0)))
