"""What the page's summary shows, as plain values for its templates."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.reviews.analysis import spans_of
from keras_cabsa.src.reviews.codebook.entries import OTHER, OVERALL
from keras_cabsa.src.reviews.codebook.forms import NO_PROBLEM
from keras_cabsa.src.reviews.page.quotes import choose_quotes
from keras_cabsa.src.reviews.statistics import changes, claims, differences
from keras_cabsa.src.reviews.statistics.counting import KIND_COLUMNS, periods_of, within
from keras_cabsa.src.reviews.table_files import plain_rows

_QUOTES = 3
_PROBLEMS_OF_A_GROUP = 3
_RECENT = 0.25  # Of the time that the reviews cover.
Record = dict[str, Any]


class _Timelines:
    """Counts some of the reviews in each period."""

    def __init__(self, days: pd.Series) -> None:
        self._periods = periods_of(days) if days.notna().any() else {}
        self._members = [within(days, period) for period in self._periods.values()]

    def of(self, flags: np.ndarray, among: Any = True) -> list[Record]:
        if len(self._periods) < 2:
            return []
        bars = [
            {
                "name": name,
                "since": period.start_time.date(),
                "until": period.end_time.date(),
                "count": int((members & among & flags).sum()),
                "total": int((members & among).sum()),
            }
            for (name, period), members in zip(
                self._periods.items(), self._members, strict=True
            )
        ]
        # One complaint among two reviews would dwarf every other bar.
        few = min(10, max(bar["total"] for bar in bars) / 2)
        for bar in bars:
            bar["share"] = bar["count"] / max(bar["total"], 1)
            bar["is_thin"] = bar["total"] < few
        if not any(bar["count"] for bar in bars):
            return []
        tallest = max(bar["share"] for bar in bars if not bar["is_thin"])
        tallest = tallest or max(bar["share"] for bar in bars)
        return [
            bar | {"height": min(bar["share"] / tallest, 1), "full": tallest}
            for bar in bars
        ]


def content_of(summary: Any) -> Record:
    tally = summary.tally
    found = summary.found
    read = summary.read
    table = tally.table
    timelines = _Timelines(tally.table.date)
    kinds = tally.flags(found.kind, list(KIND_COLUMNS))
    verdicts = found[found.topic == OVERALL]
    complaints = found[found.kind == "complaint"]
    ratings = read.table.rating.dropna()  # Also of the rows that have no text.
    changed = _records(summary.changes)
    problems = [*_problems(summary, timelines, changed)]
    topics = [*_topics(summary, timelines, problems)]
    named = [topic for topic in topics if topic["topic"] != OTHER]
    return {
        "name": read.name,
        "total": len(table),
        "kinds": dict(zip(KIND_COLUMNS, kinds.sum(axis=0).tolist(), strict=True)),
        "verdicts": verdicts.groupby("kind").row.nunique().to_dict(),
        "timeline": timelines.of(kinds[:, 0]),
        "span": (table.date.min(), table.date.max())
        if table.date.notna().any()
        else None,
        "rating": ratings.mean() if len(ratings) else None,
        "num_ratings": len(ratings),
        "num_complaints": len(complaints),
        "num_unfiled": int(complaints.problem.isna().sum()),
        "problems": [x for x in problems if x["kind"] == "complaint"],
        "requests": [x for x in problems if x["kind"] == "request"],
        "faulted": _most(named, "complaints"),
        "praised": _most(named, "praise"),
        "changes": _newsworthy_first(_told_once(changed), table.date),
        "topics": topics,
        "widest": max([1, *(max(x["complaints"], x["praise"]) for x in named)]),
        "group_column": read.group_column,
        "groups": [*_groups(summary, timelines, kinds[:, 0], changed)]
        if read.group_column
        else [],
        "tested": summary.tested,
        "counts": summary.counts,
        "reading": summary.reading,
        "record": summary.reading_record,
        "models": summary.models,
        "has_codebook": bool(summary.filing.given.problems),
        "num_asked": summary.filing.num_asked,
        "no_problem": NO_PROBLEM,
        "level": claims.LEVEL,
        "shuffles": changes.SHUFFLES,
        "least_group": differences.MIN_GROUP,
    }


def _records(table: pd.DataFrame) -> list[Record]:
    return [dict(zip(table, row, strict=True)) for row in plain_rows(table)]


def _told_once(changed: list[Record]) -> list[Record]:
    """Drops each change that another one tells better.

    A problem says more than its topic, and a topic more than complaints of any kind. A
    change in all the reviews makes the same in one group no news.
    """

    def repeats(change: Record, other: Record) -> bool:
        if (change["direction"], change["along"]) != (other["direction"], other["along"]):
            return False
        if not _at_one_time(change, other):
            return False
        same_topic = change["topic"] == other["topic"]
        if change["group"] != other["group"]:
            same_problem = change["problem"] in (None, other["problem"])
            return other["group"] is None and same_topic and same_problem
        if change["topic"] is None:
            return other["topic"] is not None
        return same_topic and change["problem"] is None and other["problem"] is not None

    return [x for x in changed if not any(repeats(x, other) for other in changed)]


def _at_one_time(change: Record, other: Record) -> bool:
    if change["along"] != "date":
        return change["from"] == other["from"]
    latest_start = max(change["from"], other["from"])
    earliest_end = min(change["to"], other["to"])
    return latest_start <= earliest_end


def _newsworthy_first(changed: list[Record], days: pd.Series) -> list[Record]:
    """Puts recent changes before old ones, and each topic's first before its others."""
    if days.isna().all():
        return changed
    lately = str(days.max() - _RECENT * (days.max() - days.min()))[:10]
    ranked = sorted(
        changed, key=lambda x: (x["group"] is not None, str(x["from"]) < lately)
    )
    firsts = {x["topic"]: x for x in reversed(ranked)}
    return sorted(ranked, key=lambda x: firsts[x["topic"]] is not x)


def _most(topics: list[Record], kind: str) -> list[Record]:
    return sorted((x for x in topics if x[kind]), key=lambda x: -x[kind])


def _problems(
    summary: Any, timelines: _Timelines, changed: list[Record]
) -> Iterator[Record]:
    found = summary.found
    problems = _records(summary.problems[summary.problems.reviews > 0])
    flags = summary.tally.flags(found.problem, [x["problem"] for x in problems])
    for problem, own in zip(problems, flags.T, strict=True):
        name = problem["problem"]
        its = [
            x
            for x in changed
            if x["problem"] == name and (x["group"] is None or x["along"] != "date")
        ]
        yield problem | {
            "timeline": timelines.of(own),
            "change": max(
                its, key=lambda x: (x["along"] == "date", str(x["from"])), default=None
            ),
            "quotes": _quotes(found[found.problem == name], 1),
        }


def _topics(
    summary: Any, timelines: _Timelines, problems: list[Record]
) -> Iterator[Record]:
    found = summary.found
    complaints = summary.tally.counted["complaints"]
    for topic, flags in zip(_records(summary.topics), complaints.T, strict=True):
        own = found[found.topic == topic["topic"]]
        yield topic | {
            "timeline": timelines.of(flags),
            "problems": [x for x in problems if x["topic"] == topic["topic"]],
            "quotes": {x: _quotes(own[own.kind == x], _QUOTES) for x in KIND_COLUMNS},
        }


def _groups(
    summary: Any, timelines: _Timelines, complains: np.ndarray, changed: list[Record]
) -> Iterator[Record]:
    table = summary.tally.table
    found = summary.found
    rows = summary.groups
    if rows is None:
        return
    groups = table[summary.read.group_column]
    troubles = found[found.kind == "complaint"].dropna(subset="problem")
    troubles = troubles.drop_duplicates(["row", "problem"])
    troubles = troubles[["problem"]].assign(
        date=table.date[troubles.row].to_numpy(), group=groups[troubles.row].to_numpy()
    )
    by_group = dict(list(troubles.groupby("group")))
    all_groups = summary.read.table[summary.read.group_column]
    ratings = summary.read.table.rating.groupby(all_groups).mean().dropna()
    unlike = _records(rows.dropna(how="all", subset=list(claims.GROUP_FACTS)))
    for name in rows.group.unique():
        members = (groups == name).to_numpy(bool)
        own_changes = [x for x in changed if x["group"] == name]
        yield {
            "group": name,
            "reviews": int(members.sum()),
            "complaints": int(complains[members].sum()),
            "rating": ratings.get(name),
            "timeline": timelines.of(complains, members),
            "problems": _top_problems(by_group.get(name, troubles[:0]), own_changes),
            "unlike": [x for x in unlike if x["group"] == name],
        }


def _top_problems(troubles: pd.DataFrame, changed: list[Record]) -> list[Record]:
    """Returns a group's commonest problems, with all that tie with the last of them."""
    counts = troubles.groupby("problem").size()
    counts = counts[counts > 1].nlargest(_PROBLEMS_OF_A_GROUP, keep="all")
    problems = []
    for name, count in counts.items():
        first_seen = troubles.date[troubles.problem == name].min()
        own = (change for change in changed if change["problem"] == name)
        problems.append(
            {
                "problem": name,
                "reviews": count,
                "first_seen": None if pd.isna(first_seen) else first_seen,
                "change": max(own, key=lambda change: str(change["from"]), default=None),
            }
        )
    return problems


def _quotes(findings: pd.DataFrame, count: int) -> list[Record]:
    chosen = findings.loc[choose_quotes(findings, count)].to_dict("records")
    return [
        {
            "row": x["row"],
            "parts": list(_parts(x)),
            "direction": _direction(x["sentence"]),
        }
        for x in chosen
    ]


def _direction(text: str) -> str:
    """Goes by most of the letters. A browser goes by the first, as of a brand."""
    counts = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if counts["R"] + counts["AL"] > counts["L"] else "ltr"


def _parts(finding: Record) -> Iterator[tuple[str, bool]]:
    """Cuts a finding's sentence at its words, and says which parts are those."""
    sentence = finding["sentence"]
    shift = finding["sentence_start"]
    spans = [(start - shift, end - shift) for start, end in spans_of(finding)]
    edges = {at for span in spans for at in span if 0 < at < len(sentence)}
    for a, b in pairwise(sorted({0, len(sentence), *edges})):
        yield sentence[a:b], any(start <= a < end for start, end in spans)
