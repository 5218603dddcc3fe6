"""Runs the tests that a report's data allows, at one level for the whole report."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_cabsa.src.reviews.codebook.entries import OTHER
from keras_cabsa.src.reviews.statistics import differences
from keras_cabsa.src.reviews.statistics.changes import Scan, find_changes
from keras_cabsa.src.reviews.statistics.counting import Tally

# A little under 1 in 20. The tests of time and of groups share it.
LEVEL = 0.04
_GROUPS_OVER_TIME = 8
_SERIES_IN_A_GROUP = 10
CHANGE_COLUMNS = (
    "topic problem group shape direction from to p_value before after among along"
)
# Each fact about a group and a topic: a count, what it is a share of, and its two words.
GROUP_FACTS = {
    "change": ("complaints", "reviews", ("worse", "better")),
    "talked_of": ("reviews", "all_reviews", ("more", "less")),
    "complained_of": ("complaints", "all_reviews", ("more", "less")),
}
_EPOCH = date(1970, 1, 1)


class Claims(NamedTuple):
    """The tables `changes` and `groups`, and the tests that ran: "time" and "groups"."""

    changes: pd.DataFrame
    groups: pd.DataFrame | None
    tested: list[str]


class _Question(NamedTuple):
    """A scan, the topic and problem of each of its series, and which reviews it holds."""

    scan: Scan
    names: list[tuple[Any, Any]]
    group: str | None = None
    among: str = "reviews"


def make_claims(tally: Tally, problems: pd.DataFrame, group_column: str | None) -> Claims:
    names, flags = _series(tally, problems)
    groups = tally.table[group_column] if group_column else pd.Series(dtype=object)
    sizes = groups.value_counts()
    order = differences.in_order(list(sizes.index), group_column or "")
    members = {name: (groups == name).to_numpy(bool) for name in [*order, *sizes.index]}
    # Groups in an order are scanned as dates are, and not compared with all the others.
    compared = [] if order else [x for x in members if sizes[x] >= differences.MIN_GROUP]
    followed = compared[:_GROUPS_OVER_TIME] if len(compared) > 1 else []
    in_time = [*_over_time(tally, names, flags, {x: members[x] for x in followed})]
    in_order = []
    if order:
        ranks = pd.Index(order, dtype=object).get_indexer(groups)
        scan = Scan(ranks[ranks >= 0], flags[ranks >= 0], has_spikes=False)
        in_order = [_Question(scan, names)]

    can_run = {
        "time": in_time[0].scan.can_run,
        "groups": len(compared) > 1 or any(x.scan.can_run for x in in_order),
    }
    tested = [name for name, can in can_run.items() if can]
    level = LEVEL / max(len(tested), 1)
    rows = [*_answers(in_time, level, "date", lambda day: _EPOCH + timedelta(int(day)))]
    for row in _answers(in_order, level, group_column, order.__getitem__):
        rows.append(row | {"group": row["from"]})
    changes = pd.DataFrame(rows, columns=CHANGE_COLUMNS.split(), dtype=object)
    changes = changes.astype(dict.fromkeys(("p_value", "before", "after"), float))
    moved = abs(changes.after - changes.before).where(changes.among == "reviews", 0)
    changes = changes.iloc[np.lexsort((-moved, changes.group.notna(), changes.p_value))]

    by_group = tally.by("group", members) if members else None
    if by_group is not None:
        _compare_groups(by_group, compared, level)
        for x in changes[(changes.along != "date") & changes.problem.isna()].itertuples():
            own = (by_group.topic == x.topic) & (by_group.group == x.group)
            by_group.loc[own, ["change", "p_value"]] = x.direction, x.p_value
    return Claims(changes.reset_index(drop=True), by_group, tested)


def _series(tally: Tally, problems: pd.DataFrame) -> tuple[list[Any], np.ndarray]:
    """Returns each series' topic and problem, and which reviews complain of it."""
    found = tally.findings[tally.findings.kind == "complaint"]
    problems = problems[problems.kind == "complaint"]
    topics = [topic for topic in tally.topics if topic != OTHER]
    names = [(None, None), *((topic, None) for topic in topics)]
    names += zip(problems.topic, problems.problem, strict=True)
    flags = (
        tally.flags(found.kind, ["complaint"]),
        tally.flags(found.topic, topics),
        tally.flags(found.problem, problems.problem.tolist()),
    )
    return names, np.concatenate(flags, axis=1)


def _over_time(
    tally: Tally, names: list[Any], flags: np.ndarray, groups: dict[str, np.ndarray]
) -> Iterator[_Question]:
    days = tally.table.date.to_numpy("datetime64[D]").astype(int)
    dated = tally.table.date.notna().to_numpy()
    yield _Question(Scan(days[dated], flags[dated]), names)
    # In a small file, praise that turns to complaint is plainer than complaints alone.
    for at, topic in enumerate(tally.topics):
        if topic != OTHER:
            rows = tally.mentions[:, at] & dated
            scan = Scan(days[rows], tally.counted["complaints"][rows, at, None])
            yield _Question(scan, [(topic, None)], among="mentions")
    for group, members in groups.items():
        own = flags[members & dated]
        is_common = own.sum(axis=0).argsort()[::-1].argsort() < _SERIES_IN_A_GROUP
        yield _Question(Scan(days[members & dated], own & is_common), names, group)


def _answers(
    questions: list[_Question],
    level: float,
    along: str | None,
    place: Callable[[Any], Any],
) -> Iterator[dict[str, Any]]:
    """Yields rows of `changes`. `place` turns a scan's number into a date or a group."""
    told = set()
    found = find_changes([question.scan for question in questions], level)
    for question, changes in zip(questions, found, strict=True):
        for change in changes:
            topic, problem = question.names[change.series]
            if question.among == "mentions" and (topic, None, None) in told:
                continue
            yield {
                "topic": topic,
                "problem": problem,
                "group": question.group,
                "shape": change.shape,
                "direction": change.direction,
                "from": place(change.first),
                "to": place(change.last),
                "p_value": round(change.p_value * LEVEL / level, 4),
                "before": round(change.before, 4),
                "after": round(change.after, 4),
                "among": question.among,
                "along": along,
            }
        told |= {(*question.names[x.series], question.group) for x in changes}


def _compare_groups(table: pd.DataFrame, groups: list[str], level: float) -> None:
    """Adds each of `GROUP_FACTS`, and the `p_value` of the first."""
    for column in GROUP_FACTS:
        table[column] = pd.Series([None] * len(table), dtype=object)
    table["p_value"] = np.nan
    rows = table[table.group.isin(groups) & (table.topic != OTHER)]
    if len(groups) < 2 or rows.empty:
        return

    def by_topic(columns: Iterable[str]) -> np.ndarray:
        return np.vstack([rows[x].to_numpy().reshape(len(groups), -1).T for x in columns])

    counts, wholes, words = zip(*GROUP_FACTS.values(), strict=True)
    hits = by_topic(counts)
    sizes = by_topic(wholes)
    p_values = np.split(differences.p_values(hits, sizes, level), len(GROUP_FACTS))
    is_high = hits * sizes.sum(axis=1)[:, None] > sizes * hits.sum(axis=1)[:, None]
    for at, column in enumerate(GROUP_FACTS):
        verdicts = np.where(np.split(is_high, len(GROUP_FACTS))[at], *words[at])
        told = np.where(p_values[at] <= level, verdicts.astype(object), np.array(None))
        table.loc[rows.index, column] = told.T.ravel()
    first = p_values[0].T.ravel()
    table.loc[rows.index, "p_value"] = (first * LEVEL / level).clip(max=1).round(6)
