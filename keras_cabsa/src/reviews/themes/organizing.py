"""Gives each finding its topic and its problem."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from keras_cabsa.src.reviews.themes import assigning, grouping, problems
from keras_cabsa.src.reviews.themes.overall import without_emphasis
from keras_cabsa.src.reviews.themes.phrases import Phrases
from keras_cabsa.src.reviews.themes.topics import OTHER, OVERALL, Topic

MAX_TOPICS, _NEVER_JOINED = 50, 15
_ALIKE_TOPICS, _ALIKE_APART, _ALIKE_PROBLEMS = 0.6, 0.25, 0.87
MAX_PROBLEMS = {"complaint": 60, "request": 20}
_CANDIDATES, _FEW_FINDINGS = 150, 8
# The least likeness of a finding to its neighbours, for it to take their topic.
_NEIGHBOURLY, _NEIGHBOURS = 0.48, 5


def organize(phrases: Phrases, named: Sequence[Topic] | None) -> pd.DataFrame:
    """Returns each finding's `topic`, `problem`, `saying`, `fit` and `cue`."""
    clusters = {kind: problems.cluster(phrases, kind) for kind in MAX_PROBLEMS}
    if "category" in phrases.findings:
        names = phrases.findings.category
        table = pd.DataFrame({"topic": names, "fit": 1.0, "cue": names})
    else:
        table = _topics(phrases, named, clusters)
    table["problem"], table["saying"] = None, phrases.sayings
    are_found = not named and "category" not in phrases.findings
    for kind, ids in clusters.items():
        _name_problems(phrases, table, ids, MAX_PROBLEMS[kind], may_move=are_found)
    return table


def _topics(
    phrases: Phrases, named: Sequence[Topic] | None, clusters: dict[str, np.ndarray]
) -> pd.DataFrame:
    topics = named or grouping.find_topics(phrases)[:_CANDIDATES]
    table = assigning.assign(phrases, topics, are_named=bool(named))
    is_overall = phrases.is_overall & ((table.topic == OTHER) if named else True)
    table.loc[is_overall, "topic"] = OVERALL
    for ids in clusters.values():
        _follow_clusters(phrases, table, ids, may_add_topics=not named)
    if not named:
        _keep_largest_topics(phrases, table)
        _follow_neighbours(phrases, table)
    return table


def _groups(ids: np.ndarray) -> Iterator[np.ndarray]:
    """Yields each cluster's findings, the largest cluster first."""
    groups = pd.Series(ids).groupby(ids).indices
    yield from sorted(
        (x for at, x in groups.items() if at != problems.NONE), key=len, reverse=True
    )


def _follow_clusters(
    phrases: Phrases, table: pd.DataFrame, ids: np.ndarray, *, may_add_topics: bool
) -> None:
    """Moves a finding without a sure topic to that of the findings that say the same.

    Where most have none, as with "crashes" and "crowded", their cluster is a topic.
    """
    topics, is_sure = (
        table.topic.to_numpy(copy=True),
        (table.fit >= assigning.CONTAINS).to_numpy(),
    )
    for members in _groups(ids):
        topic, count = Counter(topics[members]).most_common(1)[0]
        if topic == OTHER and may_add_topics and len(members) > 1:
            own = phrases.naming(members)
            subjects = phrases.subjects[own]
            words = subjects if (subjects != "").mean() > 0.5 else phrases.opinions[own]
            counts = Counter(without_emphasis(x) for x in words if x)
            word, uses = counts.most_common(1)[0]
            # A large cluster whose findings share no word is only what was left over.
            topic = word if uses > 1 or len(members) <= _FEW_FINDINGS else OTHER
        if topic != OTHER and 2 * count > len(members):
            topics[members[~is_sure[members]]] = topic
    table["topic"] = pd.Series(topics, dtype=object)


def _keep_largest_topics(phrases: Phrases, table: pd.DataFrame) -> None:
    """Joins small topics to like ones that are larger, and dissolves the smallest."""
    weights = pd.Series(np.where(phrases.findings.kind.isin(MAX_PROBLEMS), 3.0, 1.0))
    sizes = weights.groupby(table.topic).sum().drop([OTHER, OVERALL], errors="ignore")
    names = sizes.sort_values(ascending=False, kind="stable").index.tolist()
    members = table.groupby("topic").indices
    centres = {x: phrases.centre(table.cue[members[x]]) for x in names}
    kept, moves = names[:_NEVER_JOINED], {}
    if len(kept) == len(names):
        return
    # A vague topic's centre is near all others, so what all share must not join two.
    shared = np.mean([*centres.values()], axis=0)
    own = {name: normalize([centre - shared])[0] for name, centre in centres.items()}
    for name in names[_NEVER_JOINED:]:
        likeness = [
            centres[name] @ centres[x] if own[name] @ own[x] > _ALIKE_APART else 0
            for x in kept
        ]
        if max(likeness) > _ALIKE_TOPICS:
            moves[name] = kept[np.argmax(likeness)]
        elif len(kept) < MAX_TOPICS:
            kept.append(name)
        else:
            moves[name] = OTHER
    table["topic"] = table.topic.map(lambda name: moves.get(name, name)).astype(object)


def _follow_neighbours(phrases: Phrases, table: pd.DataFrame) -> None:
    """Gives a finding without a topic the one that its nearest neighbours agree on."""
    placed = table[table.topic != OTHER].assign(saying=lambda x: phrases.sayings[x.index])
    placed = placed.drop_duplicates("saying")
    lost = np.flatnonzero((table.topic == OTHER) & (phrases.findings.kind != "mention"))
    if len(placed) < 10 * _NEIGHBOURS or not len(lost):
        return
    placed = placed.sample(min(len(placed), 12_000), random_state=0)
    known, topics = phrases.vectors(placed.saying), placed.topic.to_numpy()
    moved = table.topic.to_numpy(copy=True)
    for part in np.array_split(lost, len(lost) // 1000 + 1):
        likeness = phrases.vectors(phrases.sayings[part]) @ known.T
        nearest = np.argpartition(-likeness, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        for at, row, near in zip(part, likeness, nearest, strict=True):
            votes = Counter(topics[near[row[near] > _NEIGHBOURLY]]).most_common(1)
            topic, count = votes[0] if votes else (OTHER, 0)
            if 2 * count > _NEIGHBOURS and topic != OVERALL:
                moved[at] = topic
    table["topic"] = pd.Series(moved, dtype=object)


def _name_problems(
    phrases: Phrases, table: pd.DataFrame, ids: np.ndarray, most: int, *, may_move: bool
) -> None:
    rows, topics = phrases.findings.row.to_numpy(), table.topic.to_numpy()
    parts = [
        members[topics[members] == topic]
        for members in _groups(ids)
        for topic in dict.fromkeys(topics[members])
        if topic != OVERALL
    ]
    parts.sort(key=lambda members: -len({*rows[members]}))
    least = 2 if len({*rows[ids != problems.NONE]}) < 200 else 3
    # A problem's name, and its topic and centre.
    named: dict[str, tuple[str, np.ndarray]] = {}
    for members in parts[: 5 * most]:
        topic, centre = topics[members[0]], phrases.centre(phrases.sayings[members])
        alike = (
            name
            for name, (own, other) in named.items()
            if (may_move or own == topic) and centre @ other > _ALIKE_PROBLEMS
        )
        name = next(alike, None)
        if name is None and len(named) < most and len({*rows[members]}) >= least:
            taken = {*table.problem.dropna().unique()}
            names = (x for x in problems.names_of(phrases, members) if x not in taken)
            if name := next(names, None):
                named[name] = topic, centre
        if name:
            table.loc[members, ["problem", "topic"]] = name, named[name][0]
