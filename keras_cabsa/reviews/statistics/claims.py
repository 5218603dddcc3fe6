"""Runs the tests that a report's data allows, at one level for the whole report."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_cabsa.reviews.statistics import differences
from keras_cabsa.reviews.statistics.changes import Scan, find_changes
from keras_cabsa.reviews.statistics.counting import Tally
from keras_cabsa.reviews.themes.topics import OTHER

# A little under 1 in 20. The tests of time and of groups share it.
LEVEL = 0.04
_GROUPS_OVER_TIME, _SERIES_IN_A_GROUP = 8, 10
CHANGE_COLUMNS = "topic problem group shape direction from to p_value before after along"


class Claims(NamedTuple):
    """The tables `changes` and `groups`, and the tests that ran: "time" and "groups"."""

    changes: pd.DataFrame
    groups: pd.DataFrame | None
    tested: list[str]


def make_claims(tally: Tally, problems: pd.DataFrame, group_column: str | None) -> Claims:
    names, flags = _series(tally, problems)
    table, groups = tally.table, tally.table[group_column] if group_column else None
    sizes = pd.Series(dtype=int) if groups is None else groups.value_counts()
    order = differences.in_order([*sizes.index], group_column or "")
    members = {name: (groups == name).to_numpy(bool) for name in [*(order or ()), *sizes.index]}
    large = [name for name in members if sizes[name] >= differences.MIN_GROUP]

    days, dated = table.date.to_numpy("datetime64[D]").astype(int), table.date.notna().to_numpy()
    in_time = {None: Scan(days[dated], flags[dated])}
    for name in large[:_GROUPS_OVER_TIME] if len(large) > 1 and not order else ():
        own = flags[members[name] & dated]
        commonest = own.sum(axis=0).argsort()[::-1].argsort() < _SERIES_IN_A_GROUP
        in_time[name] = Scan(days[members[name] & dated], own & commonest)
    ranks = pd.Index(order or [], dtype=object).get_indexer(groups if order else [])
    in_order = Scan(ranks[ranks >= 0], flags[ranks >= 0], has_spikes=False) if order else None
    can_run = {"time": in_time[None].can_run, "groups": in_order.can_run if in_order else len(large) > 1}
    tested = [name for name, can in can_run.items() if can]
    level = LEVEL / max(len(tested), 1)

    def described(change: Any, group: Any, ends: Any, along: Any) -> tuple[Any, ...]:
        shares = round(change.before, 4), round(change.after, 4)
        p_value = round(change.p_value * LEVEL / level, 4)
        return *names[change.series], group, change.shape, change.direction, *ends, p_value, *shares, along

    rows = [
        described(x, group, np.array([x.first, x.last], "datetime64[D]").tolist(), "date")
        for group, changes in zip(in_time, find_changes([*in_time.values()], level), strict=True)
        for x in changes
    ]
    if in_order and order:
        for x in find_changes([in_order], level)[0]:
            rows.append(described(x, order[x.first], (order[x.first], order[x.last]), group_column))
    changes = pd.DataFrame(rows, columns=CHANGE_COLUMNS.split(), dtype=object)
    changes = changes.astype(dict.fromkeys(("p_value", "before", "after"), float))
    changes = changes.iloc[np.lexsort((-abs(changes.after - changes.before), changes.p_value))]
    by_group = tally.by("group", members) if members else None
    if by_group is not None:
        _compare_groups(by_group, [] if order else large, level)
        for x in changes[(changes.along != "date") & changes.problem.isna()].itertuples():
            own = (by_group.topic == x.topic) & (by_group.group == x.group)
            by_group.loc[own, ["change", "p_value"]] = x.direction, x.p_value
    return Claims(changes.reset_index(drop=True), by_group, tested)


def _series(tally: Tally, problems: pd.DataFrame) -> tuple[list[tuple[Any, Any]], np.ndarray]:
    """Returns each series' topic and problem, and which reviews complain of it."""
    found = tally.findings[tally.findings.kind == "complaint"]
    problems = problems[problems.kind == "complaint"]
    topics = [topic for topic in tally.topics if topic != OTHER]
    names = [(None, None), *((x, None) for x in topics), *zip(problems.topic, problems.problem, strict=True)]
    flags = (
        tally.flags(found.kind, ["complaint"]),
        tally.flags(found.topic, topics),
        tally.flags(found.problem, problems.problem.tolist()),
    )
    return names, np.concatenate(flags, axis=1)


def _compare_groups(table: pd.DataFrame, groups: list[str], level: float) -> None:
    """Adds two facts: whether more of a group's mentions complain, and it mentions more."""
    table["change"] = table["talked_of"] = pd.Series([None] * len(table), dtype=object)
    table["p_value"] = np.nan
    rows = table[table.group.isin(groups) & (table.topic != OTHER)]
    if len(groups) < 2 or rows.empty:
        return

    def by_topic(*columns: str) -> np.ndarray:
        return np.concatenate([rows[x].to_numpy().reshape(len(groups), -1).T for x in columns])

    hits, sizes = by_topic("complaints", "reviews"), by_topic("reviews", "all_reviews")
    p_values = differences.p_values(hits, sizes, level)
    is_high = hits * sizes.sum(axis=1, keepdims=True) > sizes * hits.sum(axis=1, keepdims=True)
    facts = zip(("change", "talked_of"), (("worse", "better"), ("more", "less")), np.split(is_high, 2), np.split(p_values, 2), strict=True)
    for column, words, high, own in facts:
        verdicts = np.where(own <= level, np.where(high, *words), None)
        table.loc[rows.index, column] = verdicts.T.ravel()
    first = np.split(p_values, 2)[0].T.ravel()
    table.loc[rows.index, "p_value"] = (first * LEVEL / level).clip(max=1).round(6)
