"""What a team checks before it ships: errors, changes, provenance and its own classes."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import pandas as pd
import pytest

import keras_cabsa as cabsa
from tests import tiny

MODEL = tiny.FIXTURES / "format-1" / "c-atae-lstm.keras"
OLD_EXPORT = tiny.FIXTURES / "format-4" / "saved-model"


def test_errors_and_changes_are_those_of_the_models_answers(run):
    # Always neutral, and with its labels in another order.
    rows = cabsa.datasets.AspectDataset(
        tiny.ROWS, labels=["neutral", "positive", "negative"]
    )
    tiny.always_says(0.6, 0.3, 0.1)(rows).save("other.keras")
    line = "rows.csv --errors wrong.csv --against other.keras --changes changed.csv"
    printed = json.loads(run("evaluate --json", MODEL, *line.split()))

    answers = cabsa.models.load(MODEL).classify(tiny.ROWS, as_frame=True)
    answers["truth"] = [row.label for row in tiny.ROWS]
    assert answers.input_label.tolist() == answers.truth.tolist()
    answers["confidence"] = answers.filter(like="probability").max(axis=1)
    is_right = answers.label == answers.truth
    expected = answers[~is_right].sort_values("confidence", ascending=False)
    wrong = pd.read_csv("wrong.csv")
    assert wrong.confidence.tolist() == pytest.approx(
        expected.confidence.tolist(), abs=1e-5
    )
    assert wrong.aspect.tolist() == expected.aspect.tolist()
    assert wrong.label.tolist() == expected.truth.tolist()

    was_right = answers.truth == "neutral"
    against = printed["against"]
    accuracy = against["accuracy"]
    assert accuracy["difference"] == pytest.approx(is_right.mean() - was_right.mean())
    assert accuracy["low"] < accuracy["difference"] < accuracy["high"]
    assert against["counts"]["fixed"] == (is_right & ~was_right).sum() > 0
    assert against["counts"]["broken"] == (was_right & ~is_right).sum()
    assert len(pd.read_csv("changed.csv")) == (answers.label != "neutral").sum()
    assert "would be lost" in run(
        "evaluate", MODEL, "rows.csv", "--errors", "rows.csv", fails=True
    )


@pytest.mark.thorough
def test_a_version_says_what_it_is_and_scores_as_its_model(run):
    shutil.copy(MODEL, "old.keras")
    run("train rows.csv --from old.keras --out new.keras --epochs 1")
    run("export old.keras served")
    run("export new.keras served")
    old = json.loads(run("inspect served/1 --json"))
    new = json.loads(run("inspect served --json"))
    assert old["fingerprint"] != new["fingerprint"]
    assert new["parent"] == {"name": "old.keras", "weights_sha256": old["weights_sha256"]}
    assert "rows of rows.csv" in new["training_data"][0]
    assert pd.Timestamp(new["date"]) >= pd.Timestamp(old["date"])
    _, held_out = cabsa.datasets.read("rows.csv").split(0.2, seed=0)
    report = cabsa.evaluation.score(cabsa.models.load("new.keras"), held_out)
    assert new["validation"]["accuracy"] == pytest.approx(report.accuracy, abs=1e-4)
    assert new["validation"]["rows"] == len(held_out)
    printed = run("evaluate served/2 rows.csv --against new.keras")
    assert "Accuracy  +0.00 points" in printed
    assert "Changed   0 rows" in printed
    assert "is an export" in run("predict served/1 rows.csv", fails=True)


def test_a_released_export_is_inspected_and_scored(run):
    assert re.search("Format +SavedModel", run("inspect", OLD_EXPORT))
    assert json.loads(run("evaluate --json", OLD_EXPORT, "rows.csv"))["rows"] == 48


def test_a_ready_model_that_trains_on_gets_its_own_name_and_no_stale_scores(tmp_path):
    model = tiny.model("lstm")
    model.name = "reviews-small"
    model.provenance.validation = {"accuracy": 1.0}
    model.save_to_preset(tmp_path / "start")
    model = cabsa.models.load(tmp_path / "start")
    assert model.provenance.validation == {"accuracy": 1.0}
    model.fit(tiny.ROWS[:8], verbose=0)
    assert (model.name, model.reads_english_only) == ("reviews-small-tuned", True)
    assert model.provenance.parent["name"] == "start"
    assert model.provenance.validation is None


def test_only_an_epoch_with_an_update_prints_its_cost(tmp_path, capsys):
    rows = tiny.ROWS[:4]
    log = keras.callbacks.CSVLogger(tmp_path / "log.csv")
    callbacks = [cabsa.callbacks.PosCE(rows, 2, budget=50, verbose=False), log]
    model = tiny.model("lstm", posce=True)
    history = model.fit(rows, epochs=3, callbacks=callbacks, verbose=2).history
    assert capsys.readouterr().out.count("posce_seconds") == 1
    for seconds in (history["posce_seconds"], pd.read_csv(log.filename).posce_seconds):
        assert [each > 0 for each in seconds] == [False, True, False]


@pytest.mark.slow
def test_import_brings_a_users_own_architecture(run):
    shutil.copy(Path(__file__).parents[2] / "examples/own_architecture.py", "mine.py")
    command = [sys.executable, "-P", "-m", "keras_cabsa", "--import", "mine", "train"]
    command += "rows.csv --model gated --epochs 1 --as-preset --out p --backbone".split()  # noqa: SIM905
    subprocess.run([*command, tiny.FIXTURES / "format-2" / "base"], check=True)
    command = [sys.executable, "-P", "-m", "keras_cabsa", "inspect", "p"]
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert re.search("needs GatedClassifier.*--import", refused.stderr)
    assert "Cannot import nothing" in run("--import nothing inspect p", fails=True)
