import re
from pathlib import Path

import five_seeds
import pytest

import keras_cabsa as cabsa
from tests import tiny


def test_the_results_page_has_the_means_of_the_stored_predictions(capsys):
    five_seeds.print_tables(five_seeds.RESULTS)
    printed = re.findall(r"[\d.]+ ± [\d.]+", capsys.readouterr().out)
    page = (Path(__file__).parents[2] / "docs/results.md").read_text("utf-8")
    assert len(printed) == 3 * len(five_seeds.PLANS)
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
