import dataclasses
import re
from pathlib import Path

import five_seeds
import pytest
import starts

import keras_cabsa as cabsa
from tests import tiny


def test_the_results_page_has_the_means_of_the_stored_predictions(capsys):
    five_seeds.print_tables(five_seeds.RESULTS)
    printed = re.findall(r"[\d.]+ ± [\d.]+", capsys.readouterr().out)
    page = (Path(__file__).parents[2] / "docs/results.md").read_text("utf-8")
    stored = {path.name.split("_")[0] for path in five_seeds.RESULTS.glob("*.npz")}
    assert len(printed) == 3 * len(stored)
    assert sorted(re.findall(r"[\d.]+ ± [\d.]+", page)) == sorted(printed)


@pytest.mark.thorough
def test_a_run_is_stored_as_the_tables_read_it(tmp_path, monkeypatch):
    monkeypatch.setattr(cabsa.datasets, "load", lambda _: (tiny.ROWS, tiny.TEST[:8]))
    plan = five_seeds.PLANS["posce"]
    base = str(tiny.FIXTURES / "format-2" / "base")
    five_seeds.train(plan, "twitter", 0, tmp_path / "posce_twitter_0.npz", base)
    run = five_seeds.read(tmp_path, "posce")["twitter", 0]
    assert len(run.test) == plan.epochs
    assert run.test_truth.tolist() == tiny.TEST[:8].label_ids().tolist()


@pytest.mark.thorough
def test_a_plan_with_a_mixture_trains_from_that_start(tmp_path, monkeypatch):
    monkeypatch.setattr(cabsa.datasets, "load", lambda _: (tiny.ROWS, tiny.TEST[:8]))
    monkeypatch.setitem(starts.MIXTURES, "devices", lambda: tiny.TRAIN[:20])
    plan = dataclasses.replace(five_seeds.PLANS["large-devices"], epochs=1)
    base = str(tiny.FIXTURES / "format-2" / "base")
    five_seeds.train(plan, "twitter", 0, tmp_path / "large-devices_twitter_0.npz", base)
    assert five_seeds.read(tmp_path, "large-devices")
    start = cabsa.models.load(tmp_path / "start-devices.keras")
    assert start.training_data[0].startswith("20 rows")
