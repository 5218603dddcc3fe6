import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import keras_cabsa as cabsa
from keras_cabsa.src import cli
from keras_cabsa.src.data.datasets import formats, named
from tests import tiny

MODEL = Path(__file__).parents[1] / "fixtures" / "format-1" / "c-atae-lstm.keras"


def test_help_does_not_load_the_framework():
    command = [sys.executable, "-X", "importtime", "-m", "keras_cabsa", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"keras", "tensorflow", "numpy", "pandas"}


def test_train_resumes_then_evaluate_and_export(run, monkeypatch):
    train = "train rows.csv --model c-lstm --vectors vectors.txt --out m.keras --epochs 3"
    finish, epochs = cabsa.callbacks.KeepBest.on_epoch_end, []

    def fail_once(self, epoch, logs):
        epochs.append(epoch)
        if epochs == [0, 1]:
            raise OSError("killed")
        finish(self, epoch, logs)

    monkeypatch.setattr(cabsa.callbacks.KeepBest, "on_epoch_end", fail_once)
    run(train, "--posce", "--class-weights", fails=True)
    assert run(train, "--posce", "--class-weights").startswith("Validation split")
    assert epochs == [0, 1, 1, 2]
    assert [path.name for path in Path().glob("m.*")] == ["m.keras"]
    scores = json.loads(run("evaluate m.keras rows.csv --json"))
    expected = cabsa.models.load("m.keras").evaluate(
        tiny.ROWS, return_dict=True, verbose=0
    )
    assert scores["macro_f1"] == pytest.approx(expected["macro_f1"])
    assert run("export m.keras served").splitlines()[-1] == str(Path("served", "1"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train rows.csv --model lstm --out no/m.keras", "no folder"),
        ("train rows.csv --model lstm --out m.h5", "must end in .keras"),
        ("train rest14 --model lstm --out m.keras", "neither a file nor"),
        ("train rows.csv --model lstm --out m.keras --vectors no.txt", "no.txt"),
        ("train rows.csv --out m.keras", "either --model"),
        ("train rows.csv --model lstm --out m.keras --set unit=3", "are: .* hidden_dim"),
        ("train rows.csv --model lstm --out m.keras --set dropout=a", "must be a number"),
        ("train rows.csv --model lstm --out m.keras --set dropout", "must look like"),
        ("train rows.csv --model lstm --out . --as-preset", "is not a preset"),
        ("evaluate rows.csv rows.csv", "not a .keras file"),
        ("inspect rows.csv --label-map a", "must look like"),
    ],
)
def test_errors_are_one_plain_message(run, line, message):
    assert re.search(message, run(line, fails=True))


def test_training_that_runs_out_of_memory_says_what_to_change(run, monkeypatch):
    class ResourceExhaustedError(Exception):
        pass

    def fit(*args, **kwargs):
        raise ResourceExhaustedError("OOM when allocating tensor")

    monkeypatch.setattr(cabsa.models.AspectClassifier, "fit", fit)
    line = "train rows.csv --model lstm --vectors vectors.txt --out m.keras"
    assert "batches of 32 rows. Lower `batch_size`" in run(line, fails=True)


def test_predict_keeps_columns_and_order_across_chunks(run, monkeypatch):
    monkeypatch.setattr(cli.commands.predict, "ROWS_AT_ONCE", 7)
    frame = tiny.ROWS.to_frame().assign(id=[f"00{at}" for at in range(48)])
    frame.to_csv("rows.csv", index=False)
    records = [*map(json.loads, run("predict", MODEL, "rows.csv").splitlines())]
    assert [(r["id"], r["input_label"]) for r in records] == [
        *zip(frame.id, frame.label, strict=True)
    ]
    expected = cabsa.models.load(MODEL).classify(frame)
    for record, answer in zip(records, expected, strict=True):
        assert record["probabilities"] == pytest.approx(answer["probabilities"], abs=1e-6)


def test_csv_output_holds_no_formula(run):
    row = {"text": "=cmd|' /C x'!A0", "aspect": "=cmd", "@note": " +SUM(A1)", "n": "-1"}
    Path("rows.jsonl").write_text(json.dumps(row))
    output = run("predict --format csv", MODEL, "rows.jsonl")
    (cells,) = csv.DictReader(io.StringIO(output))
    assert [cells[name] for name in ("text", "aspect", "'@note", "n")] == [
        "'=cmd|' /C x'!A0",
        "'=cmd",
        "' +SUM(A1)",
        "-1",
    ]


def test_a_failed_prediction_leaves_the_earlier_output(run, monkeypatch):
    monkeypatch.setattr(cli.commands.predict, "ROWS_AT_ONCE", 1)
    Path("rows.csv").write_text("text,aspect\na,a\nb,b\nc,d\n")
    Path("out.csv").write_text("earlier")
    assert "line 4" in run("predict --out out.csv", MODEL, "rows.csv", fails=True)
    assert Path("out.csv").read_text() == "earlier"


def test_explain_and_inspect(run):
    line = "explain --aspect food --json --html why.html --text"
    why = json.loads(run(line, "Good food", MODEL))
    assert (why["words"], why["exact"]) == (["Good", "food"], True)
    assert "Good" in Path("why.html").read_text("utf-8")
    shown = json.loads(run("inspect rows.csv --json --label-map neutral=negative"))
    assert (shown["rows"], list(shown["labels"])) == (48, ["negative", "positive"])


def test_predict_on_bare_texts_needs_a_model_that_finds_aspects(run):
    Path("bare.txt").write_text("Good food, slow service\n\nFeedback\n")
    assert "lcf-atepc" in run("predict", MODEL, "bare.txt", fails=True)
    finder = MODEL.with_name("lcf-atepc.keras")
    texts = ["Good food, slow service", "Feedback"]
    records = [*map(json.loads, run("predict", finder, "bare.txt").splitlines())]
    found = cabsa.models.load(finder).analyze(texts)
    # The command does not trace for so few rows, which may change a float's last bit.
    for answer in (answer for answers in found for answer in answers):
        answer["column"] = "text"
        for key in ("probabilities", "confidence"):
            answer[key] = pytest.approx(answer[key], abs=1e-6)
    assert records == [
        {"text": t, "aspects": a} for t, a in zip(texts, found, strict=True)
    ]
    assert found[0]

    Path("bare.csv").write_text(f'id,review\n1,\n2,"{texts[0]}"\n')
    rows = csv.DictReader(io.StringIO(run("predict --format csv", finder, "bare.csv")))
    assert [(row["id"], row["aspect"]) for row in rows] == [
        ("1", ""),
        *(("2", each["aspect"]) for each in found[0]),
    ]
    assert "joint_f1" in json.loads(run("evaluate --json", finder, "rows.csv"))


@pytest.mark.parametrize(
    "line",
    [
        "predict m.keras rows.csv --out rows.csv",
        "predict m.keras rows.csv --out m.keras",
        "predict m.keras rows.csv --out soft.csv",
        "predict m.keras rows.csv --out hard.csv",
        "predict m.keras soft.csv --out preset/../rows.csv",
        "predict preset rows.csv --out preset/preset.json",
        "explain m.keras --text a --aspect a --html m.keras",
        "train rows.csv --from m.keras --out m.keras",
        "train rows.csv --from preset --out preset --as-preset",
        "train m.keras --model lstm --out m.keras",
        "train rows.csv --model lstm --set vectors=m.keras --out m.keras",
        "adapt rows.csv --out rows.csv",
        "export preset preset",
        "report sheet.xlsx --out sheet.xlsx",
        "report rows.csv --topics sheet.xlsx --out sheet.xlsx",
    ],
)
def test_no_command_writes_over_what_it_reads(run, line):
    shutil.copy(MODEL, "m.keras")
    Path("soft.csv").symlink_to("rows.csv")
    Path("hard.csv").hardlink_to("rows.csv")
    Path("sheet.xlsx").touch()
    Path("preset").mkdir()
    Path("preset/preset.json").write_text("{}")

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*.*")}

    before = contents()
    assert "would be lost" in run(line, fails=True)
    assert contents() == before


def test_train_goes_on_from_a_model_with_other_settings(run):
    line = "train rows.csv --out p --as-preset --epochs 1 --set learning_rate=1e-9"
    run(line, "--set", "dropout=0.25", "--from", MODEL)
    before, after = cabsa.models.load(MODEL), cabsa.models.load("p")
    assert after.get_config()["dropout"] == 0.25
    old, new = (each.predict(tiny.PAIR, verbose=0) for each in (before, after))
    assert new == pytest.approx(old, abs=1e-5)
    assert "rows of rows.csv" in after.training_data[0]
    assert json.loads(run("evaluate p rows.csv --json"))["rows"] == 48
    line = "train rows.csv --out m.keras --from p --set hidden_dim=9"
    assert "would be lost" in run(line, fails=True)


@pytest.mark.parametrize("out", ["found.CSV", "found.xlsx"])
def test_a_sheet_of_findings_reads_back_as_training_rows(run, out):
    model = tiny.find_at_random(tiny.model("c-bert", finder=True))
    model.save("m.keras")
    texts = [
        "=Good food, slow service.",
        " - Nice wine.\r\nNice \x1b staff",
        "#NAME?",
        "",
    ]
    pd.DataFrame({"id": range(4), "sentence": texts}).to_json("t.json", orient="records")
    run("predict m.keras t.json --out", out)
    rows = cabsa.datasets.read(out)
    read = [(x.aspect or None, len(x.opinions)) for x in (*rows, *rows.unlabelled)]
    found = [
        (x["aspect"], len(x["opinions"])) for each in model.analyze(texts) for x in each
    ]
    assert len(found) > 3
    assert Counter(key for key in read if key != (None, 0)).total() == len(found)
    assert sorted(count for _, count in read if count) == sorted(n for _, n in found if n)
    assert [x.aspect for x in rows] == [aspect for aspect, _ in found if aspect]
    assert {x.fully_marked for x in rows} == {False}
    if out.endswith("xlsx"):
        cells = [row[1] for row in openpyxl.load_workbook(out).active.iter_rows(2)]
        assert (cells[0].value, cells[0].data_type) == (texts[0], "s")


def test_inspect_shows_what_it_chose_for_rows_texts_and_models(run):
    Path("a.csv").write_bytes(
        "Note;Review\n1;Le café était très amer.\n2;\n".encode("cp1252")
    )
    shown = json.loads(run("inspect a.csv --json"))
    chosen = {"format": "CSV", "separator": ";", "texts": ["Review"], "rating": ["Note"]}
    assert shown.items() >= (chosen | {"reviews": 2, "languages": {"fr": 1}}).items()
    assert shown["examples"][0]["texts"] == {"Review": "Le café était très amer."}
    assert re.search(r"Columns +text: 'text', aspect: 'aspect'", run("inspect rows.csv"))
    assert re.search(r"Model +c-atae-lstm", run("inspect", MODEL))
    assert run("--version") == f"keras-cabsa {cabsa.__version__}\n"


def test_predict_marks_missing_aspects_and_refuses_categories(run):
    Path("a.csv").write_text(
        "text,aspect\nA steak,tea\nNo teas,tea\nNo,jam\nTea \x1b[2J,tea\n"
    )
    output = run("predict --format csv --mark-missing", MODEL, "a.csv")
    rows = [*csv.DictReader(io.StringIO(output))]
    assert [
        (x["aspect"], x["found"], x["inside_word"], bool(x["label"])) for x in rows
    ] == [
        ("tea", "False", "False", False),
        ("tea", "True", "True", True),
        ("jam", "False", "False", False),
        ("Tea", "True", "False", True),
    ]
    assert "\x1b" not in output
    Path("a.xml").write_text(
        '<Reviews><sentence><text>Hi</text><Opinion category="A"/></sentence></Reviews>'
    )
    assert "--categories" in run("predict", MODEL, "a.xml", fails=True)


def test_an_output_keeps_its_mode_and_a_pipe_stays_a_pipe(run):
    Path("out.csv").touch(0o600)
    run("predict --out out.csv", MODEL, "rows.csv")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(Path("pipe").read_text)
        run("predict --out pipe", MODEL, "rows.csv")
    assert (len(heard.result().splitlines()), Path("pipe").is_fifo()) == (48, True)


@pytest.mark.slow
def test_folds_and_the_best_recipe_write_one_model_that_exports(run, monkeypatch):
    public = {"mams": tiny.TRAIN[60:90], "dmaste": tiny.TRAIN[90:120]}

    def load_split(name, split):
        return public.get(name, tiny.TEST) if split == "train" else tiny.TEST

    monkeypatch.setattr(named, "load_split", load_split)
    base = MODEL.parents[1] / "format-2" / "base"
    train = "train rows.csv --model c-roberta --recipe best --folds 2 --epochs 1"
    printed = run(train, "--out", "m.keras", "--backbone", base)
    assert printed.startswith("Out of fold")
    assert f"Rows      {len(tiny.ROWS)}" in printed
    assert [path.name for path in Path().glob("m.*")] == ["m.keras"]
    model = cabsa.models.load("m.keras")
    assert len(model.members) == 2
    assert model.predictor.temperature != 1
    import tensorflow as tf

    served = tf.saved_model.load(run("export m.keras served").splitlines()[-1])
    inputs = {name: tf.constant(column) for name, column in tiny.PAIR.items()}
    answers = served.signatures["serving_default"](**inputs)["probabilities"].numpy()
    assert answers == pytest.approx(model.predict(tiny.PAIR, verbose=0), abs=1e-5)
    assert "drop --validation-split" in run(
        train, "--out", "n.keras", "--validation-split", 0.2, fails=True
    )
    assert "does not train" in run(
        "train rows.csv --from m.keras --out n.keras", fails=True
    )


@pytest.mark.thorough
def test_reproduce_prints_the_papers_row_beside_the_mean_of_its_seeds(run, monkeypatch):
    monkeypatch.setattr(cabsa.datasets, "load", lambda _: (tiny.ROWS, tiny.TEST))
    line = "reproduce laptop14 --model c-lstm --seeds 2 --epochs 1 --vectors vectors.txt"
    printed = run(line, "--set", "hidden_dim=4")
    settings = {"paper": True, "vectors": "vectors.txt", "hidden_dim": 4}
    recipe = cabsa.recipes.Recipe("c-lstm", settings, epochs=1)
    models = [cabsa.recipes.train(recipe, tiny.ROWS, seed=x).model for x in (0, 1)]
    mean = sum(50 * cabsa.evaluation.score(x, tiny.TEST).accuracy for x in models)
    assert re.search(rf"Published +69.6 +62.8\nOurs, mean of 2 +{mean:.1f} ±", printed)
    assert "vectors, hidden_dim, epochs" in printed
    assert "no published score" in run("reproduce twitter --model lstm", fails=True)


def test_compare_prints_and_draws_and_resumes(run, monkeypatch):
    line = "compare rows.csv --vectors vectors.txt --seeds 1 --folds 2 --epochs 1"
    line += " --set hidden_dim=4 --models lstm,lstm:dropout=0.1"
    assert re.search(r"lstm:dropout=0.1 .* \(\S+ to \S+\)", run(line))
    assert Path("comparison/comparison.png").read_bytes().startswith(b"\x89PNG")
    first = json.loads(Path("comparison/comparison.json").read_bytes())
    monkeypatch.setattr(cabsa.recipes.Recipe, "fit", None)
    assert json.loads(run(line, "--json")) == first
    assert "no setting" in run(line + ":units=3", fails=True)


def test_adapt_refuses_a_large_file_before_it_reads_any_row(run, monkeypatch):
    def refuse(path):
        raise ValueError(f"{path} is too large")

    monkeypatch.setattr(formats, "check_file_size", refuse)
    Path("empty.csv").touch()  # Reading it would give another error.
    assert "empty.csv is too large" in run("adapt empty.csv --out adapted", fails=True)


def test_csv_on_a_windows_terminal_ends_each_line_once(run, monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, newline="\r\n"))
    run("predict --format csv", MODEL, "rows.csv")
    sys.stdout.flush()
    assert written.getvalue().count(b"\r\n") == written.getvalue().count(b"\r") == 49


@pytest.mark.slow
def test_a_new_process_knows_the_models_by_name(run):
    line = "train rows.csv --model td-lstm --vectors vectors.txt --out m.keras --epochs 1"
    subprocess.run([sys.executable, "-m", "keras_cabsa", *line.split()], check=True)
    assert cabsa.models.load("m.keras").name == "td-lstm"
