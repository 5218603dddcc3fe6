"""Simulates how often a report claims what is not there, and finds what is.

python benchmarks/claims.py [--runs 300]
"""

import argparse

import numpy as np
import pandas as pd
from simulated import YEAR, claims_of, simulate

from keras_cabsa.src.reviews.statistics.claims import GROUP_FACTS

NOTHING = {
    "100 reviews with dates": (100, None),
    "1,000 reviews with dates": (1000, None),
    "300 reviews with dates and 4 groups": (300, [*"abcd"]),
    "1,000 reviews with dates and 20 groups": (1000, [*"abcdefghijklmnopqrst"]),
    "500 reviews with dates and 6 versions": (500, [f"1.{at}" for at in range(6)]),
}


def claims_anything(count, groups, rng):
    found = claims_of(*simulate(count, rng, groups=groups))
    facts = found.groups[[*GROUP_FACTS]] if groups else pd.DataFrame()
    return len(found.changes) > 0 or facts.notna().any(axis=None)


def finds_a_spike(usual_share, rng):
    """Thirty of a year's thousand reviews are complaints of one fortnight."""
    first = rng.integers(len(YEAR) - 14)
    table, found = simulate(1000, rng, lambda x: np.where(x.index < 30, 1, usual_share))
    table.loc[:29, "date"] = rng.choice(YEAR[first : first + 14], 30)
    changes = claims_of(table, found).changes
    spikes = changes[(changes.topic == "t0") & (changes["shape"] == "spike")]
    middle = YEAR[first + 7].date()
    return ((spikes["from"] <= middle) & (middle <= spikes.to)).any()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=300)
    runs, rng = range(parser.parse_args().runs), np.random.default_rng(0)
    for name, (count, groups) in NOTHING.items():
        share = np.mean([claims_anything(count, groups, rng) for _ in runs])
        print(f"{name}: {share:.1%} of reports claim something")
    for usual in (0.0, 0.03, 0.1):
        share = np.mean([finds_a_spike(usual, rng) for _ in runs])
        print(f"A spike where {usual:.0%} usually complain: found in {share:.1%}")


if __name__ == "__main__":
    main()
