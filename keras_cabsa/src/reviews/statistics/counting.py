"""Counts reviews by topic, problem, period and group. A review counts once in each.

It also estimates what each problem costs in stars, with the other problems held equal.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.reviews.codebook.phrases import word_key
from keras_cabsa.src.utils.intervals import wilson_interval

_MIN_RATED = 20
_MIN_WITH_PROBLEM = 5


def rating_costs(ratings: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Returns `(problems, 3)`: each one's cost and its 95% interval, or NaN.

    A linear model gives a review's rating from its problems. A cost is a problem's effect
    there, times the share of rated reviews that have it. The errors are robust (HC3).
    """
    costs = np.full((flags.shape[1], 3), np.nan)
    flags = flags[~np.isnan(ratings)]
    ratings = ratings[~np.isnan(ratings)]
    counts = flags.sum(axis=0)
    told = (counts >= _MIN_WITH_PROBLEM) & (len(ratings) - counts >= _MIN_WITH_PROBLEM)
    if len(ratings) < _MIN_RATED or not told.any() or ratings.std() == 0:
        return costs
    design = np.c_[flags[:, told], flags[:, ~told].any(axis=1), np.ones(len(ratings))]
    gram = design.T @ design
    inverse = np.linalg.pinv(gram, hermitian=True)
    solver = inverse @ design.T
    effects = solver @ ratings
    leverage = np.einsum("ij,ji->i", design, solver).clip(max=0.99)
    errors = np.sqrt(solver**2 @ ((ratings - design @ effects) / (1 - leverage)) ** 2)
    ends = -effects[:, None] + 1.96 * errors[:, None] * np.array([0, -1, 1])
    # Two problems that always come together cannot be told apart.
    ends[np.diag(inverse @ gram) < 0.999] = np.nan
    costs[told] = ends[:-2] * (counts[told] / len(ratings))[:, None]
    return costs


MAX_PERIODS = 16
# A problem that costs each of its reviews half a standard deviation counts double.
_COST_WEIGHT = 2
KIND_COLUMNS = {"complaint": "complaints", "praise": "praise", "request": "requests"}


class Tally:
    """Which of the reviews that were read have findings of each sort.

    Attributes:
        table: Those reviews, in the order of every array of flags.
        counted: By label and by kind, flags of shape `(reviews, topics)`.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        findings: pd.DataFrame,
        topics: Sequence[str],
        labels: Sequence[str],
    ) -> None:
        self.table = table
        self.findings = findings
        self.topics = list(topics)
        self.labels = labels
        self.mentions = self.flags(findings.topic, topics)
        self.counted = {
            x: self.flags(findings.topic[findings.label == x], topics) for x in labels
        }
        for kind, name in KIND_COLUMNS.items():
            self.counted[name] = self.flags(findings.topic[findings.kind == kind], topics)

    def flags(self, values: pd.Series, names: Sequence[Any]) -> np.ndarray:
        """Returns `(reviews, names)`: whether one of a review's `values` is each name."""
        flags = np.zeros((len(self.table), len(names)), bool)
        rows = self.table.index.get_indexer(self.findings.row[values.index])
        columns = pd.Index(names, dtype=object).get_indexer(values)
        flags[rows[columns >= 0], columns[columns >= 0]] = True
        return flags

    def _counts(self, rows: Any = slice(None)) -> pd.DataFrame:
        flags = {"reviews": self.mentions} | self.counted
        return pd.DataFrame(
            {"topic": self.topics} | {k: x[rows].sum(axis=0) for k, x in flags.items()}
        )

    def by_topic(self) -> pd.DataFrame:
        table = self._counts()
        found = self.findings
        table["mixed"] = (self.counted["praise"] & self.counted["complaints"]).sum(axis=0)
        for label in self.labels:
            low, high = wilson_interval(table[label], table.reviews)
            shares = {"share": table[label] / table.reviews, "low": low, "high": high}
            table = table.assign(
                **{f"{label}_{k}": x.round(4) for k, x in shares.items()}
            )
        opinions = found.assign(
            opinion=found.opinions.map(lambda each: [x["text"] for x in each])
        )
        opinions = opinions[["row", "topic", "kind", "opinion"]].explode("opinion")
        for name, rows, column, most in (
            ("examples", found, "cue", 30),
            ("praised_as", opinions[opinions.kind == "praise"], "opinion", 6),
            ("faulted_as", opinions[opinions.kind == "complaint"], "opinion", 6),
        ):
            table[name] = [
                commonest(rows[rows.topic == x], column)[:most] for x in self.topics
            ]
        return table

    def by_problem(self) -> pd.DataFrame:
        """Ranks by the share of reviews with a problem, plus the cost that is sure."""
        found = self.findings
        keys = ["problem", "kind"]
        table = (
            found.dropna(subset="problem")
            .groupby(keys)
            .agg(topic=("topic", lambda x: x.mode().iloc[0]), reviews=("row", "nunique"))
            .reset_index()
        )
        is_complaint = (table.kind == "complaint").to_numpy(bool)
        complaints = found[found.kind == "complaint"]
        # Complaints under no problem are held equal too. Bare verdicts are effects.
        rest = self.flags(complaints.topic[complaints.problem.isna()], self.topics).any(
            axis=1
        )
        flags = np.c_[
            self.flags(complaints.problem, table.problem[is_complaint].tolist()), rest
        ]
        costs = np.full((len(table), 3), np.nan)
        costs[is_complaint] = rating_costs(self.table.rating.to_numpy(float), flags)[:-1]
        table[["rating_cost", "rating_cost_low", "rating_cost_high"]] = costs.round(4)
        # The interval's low end, so that noise in a rare problem's cost lifts nothing.
        sure = np.nan_to_num(costs[:, 1] / self.table.rating.astype(float).std()).clip(0)
        weight = table.reviews.to_numpy(float) / len(self.table) + _COST_WEIGHT * sure
        return table.iloc[np.argsort(-weight, kind="stable")].reset_index(drop=True)

    def by(self, name: str, parts: dict[Any, np.ndarray]) -> pd.DataFrame:
        tables = [
            self._counts(rows).assign(**{name: key, "all_reviews": rows.sum()})
            for key, rows in parts.items()
        ]
        columns = ["topic", name, "all_reviews", "reviews", *self.counted]
        return pd.concat(tables, ignore_index=True)[columns]


def periods_of(days: pd.Series) -> dict[str, pd.Period]:
    """Returns by name the days, weeks, months, quarters or years that suit some dates."""
    wanted = np.clip(days.count() // 5, 4, MAX_PERIODS)
    units = "DWMQY"
    if (days.dropna().dt.day == 1).all():  # Then only months, or quarters, are known.
        units = units[3 if (days.dropna().dt.month % 3 == 1).all() else 2 :]
    for unit in units:
        periods = pd.period_range(days.min(), days.max(), freq=unit)
        if len(periods) <= wanted:
            break
    if len(periods) > MAX_PERIODS:
        periods = sorted(days.dt.to_period(unit).dropna().unique())
    return {_period_name(period): period for period in periods}


def within(days: pd.Series, period: pd.Period) -> np.ndarray:
    return days.between(period.start_time, period.end_time).to_numpy()


def commonest(rows: pd.DataFrame, column: str) -> list[str]:
    """Returns phrases by how many reviews use them, each in its usual spelling."""
    pairs = zip(rows.row.tolist(), rows[column].tolist(), strict=True)
    spelled = [(at, " ".join(x.lower().split())) for at, x in pairs if isinstance(x, str)]
    by_rarity = reversed(Counter(x for _, x in spelled).most_common())
    usual = {word_key(x): x for x, _ in by_rarity}
    uses = dict.fromkeys((at, word_key(x)) for at, x in spelled if x)
    return [usual[key] for key, _ in Counter(key for _, key in uses).most_common()]


def _period_name(period: pd.Period) -> str:
    if period.freqstr.startswith("W"):
        return f"Week of {period.start_time:%Y-%m-%d}"
    if period.freqstr.startswith("M"):
        return f"{period.start_time:%b %Y}"
    return str(period).replace("Q", " Q")
