"""Turns pre-tokenised text into text as people type it, and keeps its spans."""

import bisect
import re
from collections.abc import Callable, Mapping
from itertools import accumulate

# Each pattern's replacement. Where two match at one place, the first counts.
RESTORING = {
    r"-LRB- ?": "(",
    r" ?-RRB-": ")",
    r"`` ?": '"',
    r" ?''": '"',
    r" (?=[.,!?;:%)]|n't\b|'(?:[stmd]|re|ve|ll)\b)": "",
    r'(?<=\S) (?="(?: |$))': "",  # DMASTE's opening quotes are attached already.
    r"(?<=\w) (?=[-/&_](?!LRB-)\w)": "",
    r"(?<=[($]) ": "",
    r"(?<=\d) / (?=\d)": "/",
    r"(?<=\w) ' (?=s\b)": "'",
}
# Some files open a quotation with its closing mark. After a number, that mark is inches.
_QUOTATION = re.compile(r"(?:``|(?<!\d )'')([^`]*?'')")


def restored(text: str) -> tuple[str, Callable[[int], int]]:
    """Returns pre-tokenised text as typed, and a map from old offsets to new."""
    return rewritten(_QUOTATION.sub(r"``\1", text), RESTORING)


def rewritten(text: str, rules: Mapping[str, str]) -> tuple[str, Callable[[int], int]]:
    """Applies `rules`, and returns the new text and a map from old offsets to new.

    Example:
        >>> text, moved = rewritten("It is n't -LRB- very -RRB- loud .", RESTORING)
        >>> text, text[moved(27) : moved(31)]
        ("It isn't (very) loud.", 'loud')
    """
    replacements, edits = [*rules.values()], []

    def replace(match: re.Match[str]) -> str:
        new = replacements[(match.lastindex or 1) - 1]
        edits.append((match.start(), match.end(), len(new) - len(match[0])))
        return new

    text = re.sub("|".join(f"({pattern})" for pattern in rules), replace, text)
    ends = [end for _, end, _ in edits]
    shifts = [0, *accumulate(shift for *_, shift in edits)]

    def moved(offset: int) -> int:
        done = bisect.bisect_right(ends, offset)
        inside = done < len(edits) and edits[done][0] < offset
        return (edits[done][0] if inside else offset) + shifts[done]

    return text, moved
