"""What the page's summary shows, as plain values for its templates."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.reviews.analysis import spans_of
from keras_cabsa.src.reviews.page.quotes import choose_quotes
from keras_cabsa.src.reviews.statistics import changes, claims, differences
from keras_cabsa.src.reviews.statistics.counting import KIND_COLUMNS, periods_of, within
from keras_cabsa.src.reviews.table_files import plain_rows
from keras_cabsa.src.reviews.themes.topics import OTHER, OVERALL

_QUOTES = 3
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
        tallest = max(bar["share"] for bar in bars if not bar["is_thin"]) or 1
        return [bar | {"height": min(bar["share"] / tallest, 1)} for bar in bars]


def content_of(summary: Any) -> Record:
    tally = summary.tally
    found = summary.found
    read = summary.read
    table = tally.table
    timelines = _Timelines(tally.table.date)
    kinds = tally.flags(found.kind, list(KIND_COLUMNS))
    verdicts = found[found.topic == OVERALL]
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
        "rating": table.rating.mean() if table.rating.notna().any() else None,
        "problems": [x for x in problems if x["kind"] == "complaint"],
        "requests": [x for x in problems if x["kind"] == "request"],
        "faulted": _most(named, "complaints"),
        "praised": _most(named, "praise"),
        "changes": _newsworthy_first(changed, table.date),
        "topics": topics,
        "widest": max([1, *(max(x["complaints"], x["praise"]) for x in named)]),
        "group_column": read.group_column,
        "groups": [*_groups(summary, timelines, kinds[:, 0])]
        if read.group_column
        else [],
        "tested": summary.tested,
        "counts": summary.counts,
        "reading": summary.reading,
        "record": summary.reading_record,
        "models": summary.models,
        "corrections": len(summary.corrections),
        "level": claims.LEVEL,
        "shuffles": changes.SHUFFLES,
        "least_group": differences.MIN_GROUP,
    }


def _records(table: pd.DataFrame) -> list[Record]:
    return [dict(zip(table, row, strict=True)) for row in plain_rows(table)]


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
    problems = _records(summary.problems)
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
    summary: Any, timelines: _Timelines, complains: np.ndarray
) -> Iterator[Record]:
    table = summary.tally.table
    found = summary.found
    rows = summary.groups
    if rows is None:
        return
    groups = table[summary.read.group_column]
    troubles = found[found.kind == "complaint"].dropna(subset="problem")
    troubles = troubles.drop_duplicates(["row", "problem"])
    by_group = dict([*troubles.problem.groupby(groups[troubles.row].to_numpy())])
    unlike = _records(rows.dropna(how="all", subset=list(claims.GROUP_FACTS)))
    for name in rows.group.unique():
        members = (groups == name).to_numpy(bool)
        ratings = table.rating[members].dropna()
        commonest = by_group[name].value_counts()[:1] if name in by_group else {}
        yield {
            "group": name,
            "reviews": int(members.sum()),
            "complaints": int(complains[members].sum()),
            "rating": ratings.mean() if len(ratings) else None,
            "timeline": timelines.of(complains, members),
            "commonest": list(commonest.items()),
            "unlike": [x for x in unlike if x["group"] == name],
        }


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
