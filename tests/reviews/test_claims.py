"""What a report claims of time, groups and ratings, on reviews whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import YEAR, claims_of, simulate

from keras_cabsa.src.reviews.statistics import changes, differences
from keras_cabsa.src.reviews.statistics.counting import rating_costs
from tests.reviews.stand_ins import summarize


def changes_in(shares, seed=0, **options):
    """`shares` gives the first topic's share of complaints, from each review's row."""
    table = claims_of(
        *simulate(1000, np.random.default_rng(seed), shares, **options)
    ).changes
    return table[(table.topic == "t0") & table.problem.isna()]


@pytest.mark.parametrize("first", [0, 170, 335])
def test_a_fortnight_of_complaints_is_a_spike_with_its_dates(first):
    start, end = YEAR[first], YEAR[first + 13]
    found = changes_in(lambda x: np.where(x.date.between(start, end), 0.8, 0.02))
    ((shape, direction, *ends),) = found[["shape", "direction", "from", "to"]].to_numpy()
    assert (shape, direction) == ("spike", "worse")
    assert max(abs(pd.to_datetime(ends) - pd.DatetimeIndex([start, end])).days) <= 5


def test_a_step_has_its_day_and_direction():
    found = changes_in(lambda x: np.where(x.date < YEAR[200], 0.4, 0.05))
    ((shape, direction, day),) = found[["shape", "direction", "from"]].to_numpy()
    assert (shape, direction) == ("step", "better")
    assert abs((pd.Timestamp(day) - YEAR[200]).days) <= 10


def test_a_gradual_rise_is_a_drift():
    found = changes_in(lambda x: 0.03 + 0.6 * x.date.dt.dayofyear / 365)
    assert found[["shape", "direction"]].to_numpy().tolist() == [["drift", "worse"]]


def test_versions_are_compared_in_their_order():
    versions = ["1.8", "1.9", "1.10", "1.11"]
    found = changes_in(
        lambda x: np.where(x.group.isin(versions[2:]), 0.3, 0.05), groups=versions
    )
    assert found[["shape", "direction", "from"]].to_numpy().tolist() == [
        ["step", "worse", "1.10"]
    ]


def test_with_nothing_to_find_few_whole_reports_claim_anything(monkeypatch):
    monkeypatch.setattr(changes, "SHUFFLES", 99)
    rng, claimed = np.random.default_rng(0), 0
    for _ in range(80):
        found = claims_of(*simulate(120, rng, groups=["a", "b"]))
        claimed += len(found.changes) > 0 or found.groups[
            ["change", "talked_of", "complained_of"]
        ].notna().any(axis=None)
    assert claimed <= 7  # At 1 in 20, more would happen once in twenty seeds.


def shops(**counts):
    """Takes each shop's reviews that complain of the bed, praise it, and say nothing."""
    said = ("The bed was bad.", "The bed was good.", "We came by train.")
    rows = [
        (shop, f"{text} It was stay {at} at {shop}.")
        for shop, own in counts.items()
        for text, count in zip(said, own, strict=True)
        for at in range(count)
    ]
    summary = summarize(
        pd.DataFrame(rows, columns=["shop", "text"]), by="shop", topics="bed"
    )
    return summary.groups.set_index("group")


def test_being_talked_of_more_is_not_being_worse():
    groups = shops(north=(40, 40, 20), south=(8, 8, 84))
    assert groups.change.isna().all()
    assert groups.talked_of.to_dict() == {"north": "more", "south": "less"}


def test_more_complaints_are_told_when_neither_cause_is_sure():
    groups = shops(north=(15, 5, 80), south=(2, 6, 92))
    assert groups[["change", "talked_of"]].isna().all(axis=None)
    assert groups.complained_of.to_dict() == {"north": "more", "south": "less"}


def test_tiny_groups_do_not_hide_a_difference():
    large = {"north": (20, 10, 0), "south": (8, 22, 0)}
    alone, among = (
        shops(**large),
        shops(**large, **{f"x{at}y": (0, 0, 2) for at in range(30)}),
    )
    assert alone.change["north"] == among.change["north"] == "worse"
    assert alone.p_value["north"] == among.p_value["north"]


def test_a_single_comparison_is_fishers_test():
    found = differences.p_values(np.array([[20, 8]]), np.array([[30, 30]]), 0.05)
    assert found == pytest.approx(stats.fisher_exact([[20, 10], [8, 22]]).pvalue)


def test_a_cost_is_the_mean_rating_that_a_problem_takes_away():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        first = rng.random(400) < 0.2
        second = rng.random(400) < np.where(first, 0.6, 0.1)  # Harmless, in bad company.
        rare = np.arange(400) < 2
        ratings = 4.5 - 2 * first + rng.normal(0, 0.7, 400)
        costs = rating_costs(ratings, np.c_[first, second, rare])
        truth = np.array([2 * first.mean(), 0])
        covered.append((costs[:2, 1] < truth) & (truth < costs[:2, 2]))
        assert np.isnan(costs[2]).all()
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_the_page_names_no_test_that_did_not_run():
    table = {"text": ["The bed was bad."], "date": ["2025-01-13"], "shop": ["a"]}
    page = summarize(table, by="shop").to_html()
    assert "too few dates" in page
    assert "too little to compare" in page
    assert not [x for x in ("chance would", "shuffles", "1 reviews") if x in page]
