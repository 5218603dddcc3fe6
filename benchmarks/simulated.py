"""Reviews' findings drawn at random, so that the truth about them is known."""

import numpy as np
import pandas as pd

from keras_cabsa.src.reviews.statistics.claims import make_claims
from keras_cabsa.src.reviews.statistics.counting import Tally

YEAR = pd.date_range("2025-01-01", "2025-12-31")
TOPICS = [f"t{at}" for at in range(12)]


def simulate(count, rng, shares=None, groups=None):
    """Returns a table of reviews, and one of their findings.

    `shares` maps the reviews to the chance that each complains of the first topic. Some
    reviewers complain of everything, as real ones do.
    """
    table = pd.DataFrame({"date": rng.choice(YEAR, count), "rating": np.nan})
    if groups:
        table["group"] = rng.choice(groups, count)
    mentions = rng.random((count, len(TOPICS))) < np.geomspace(0.3, 0.02, len(TOPICS))
    complaints = mentions & (rng.random(mentions.shape) < rng.beta(1, 2, (count, 1)))
    if shares:
        complaints[:, 0] = rng.random(count) < shares(table)
    rows, topics = np.nonzero(mentions | complaints)
    is_complaint = complaints[rows, topics]
    found = pd.DataFrame({"row": rows, "topic": np.array(TOPICS)[topics]})
    found["kind"] = np.where(is_complaint, "complaint", "praise")
    found["problem"] = (found.topic + rng.choice([*"abc"], len(rows))).where(is_complaint)
    return table, found.assign(label=found.kind)


def claims_of(table, found):
    tally = Tally(table, found, TOPICS, labels=())
    return make_claims(tally, tally.by_problem(), "group" if "group" in table else None)
