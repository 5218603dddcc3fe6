"""Turns pre-tokenised text into text as people type it, and keeps its spans."""

import bisect
import re
from collections.abc import Callable, Mapping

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
    replacements = list(rules.values())
    edit_starts = []
    edit_ends = []
    # How far the text has shifted before each edit, and after the last.
    shifts = [0]

    def replace(match: re.Match[str]) -> str:
        rule_number = match.lastindex or 1
        replacement = replacements[rule_number - 1]
        edit_starts.append(match.start())
        edit_ends.append(match.end())
        shifts.append(shifts[-1] + len(replacement) - len(match[0]))
        return replacement

    def moved(offset: int) -> int:
        edits_before = bisect.bisect_right(edit_ends, offset)
        if edits_before < len(edit_starts):
            # An offset inside an edit moves to that edit's start.
            offset = min(offset, edit_starts[edits_before])
        return offset + shifts[edits_before]

    any_rule = "|".join(f"({pattern})" for pattern in rules)
    return re.sub(any_rule, replace, text), moved
