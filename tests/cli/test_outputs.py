"""What `predict` writes, and what it refuses before any work."""

import contextlib
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_cabsa as cabsa
from keras_cabsa.src.data.files.writers import Format, write_rows
from tests import tiny

MODEL = Path(__file__).parents[1] / "fixtures" / "format-1" / "td-lstm.keras"


@pytest.fixture(autouse=True)
def loaded_once(monkeypatch, models={}):  # noqa: B006
    def load(name, **options):
        return models.get(name) or models.setdefault(name, usual(name, **options))

    usual = cabsa.models.load
    monkeypatch.setattr(cabsa.models, "load", load)


def test_each_ending_is_honoured(run):
    readers = {
        "a.tsv": lambda path: pd.read_csv(path, sep="\t"),
        "a.json": pd.read_json,
        "a.ndjson": lambda path: pd.read_json(path, lines=True),
    }
    for name, read in readers.items():
        run("predict --out", name, MODEL, "rows.csv")
        assert read(name).aspect.tolist() == [row.aspect for row in tiny.ROWS]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((f"rows.csv --out a.{x}", "must end in") for x in ("parquet", "xls", "html")),
        ("rows.csv --out a.xlsx --format csv", "must end in .csv"),
        ("rows.csv --out link.csv", "no folder"),
        ("long.jsonl --out a.xlsx", "one text has 32,768"),
    ],
)
def test_refusals_come_before_the_model_is_looked_for(run, arguments, message):
    Path("link.csv").symlink_to("gone/a.csv")
    rows = [{"text": "tea", "aspect": "tea", "note": x} for x in ("", "😍" * 2**14)]
    Path("long.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert message in run(f"predict no-such-model {arguments}", fails=True)


def test_a_key_that_only_a_later_row_has_is_a_column(run):
    rows = [{"text": "tea", "aspect": "tea"}, {"text": "jam", "aspect": "jam", "id": 7}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("predict --out a.csv", MODEL, "a.jsonl")
    assert pd.read_csv("a.csv").id.fillna(0).tolist() == [0, 7]


def test_an_edited_output_is_kept_and_an_unedited_one_is_replaced(run):
    for _ in range(2):
        run("predict --out a.xlsx", MODEL, "rows.csv")
    assert [path.name for path in Path().glob("a.*")] == ["a.xlsx"]
    book = openpyxl.load_workbook("a.xlsx")
    book.active["A2"] = "corrected"
    book.save("a.xlsx")
    run("predict --out a.xlsx", MODEL, "rows.csv")
    assert openpyxl.load_workbook("a.edited-1.xlsx").active["A2"].value == "corrected"


@settings(max_examples=20)
@given(
    st.lists(
        st.sampled_from(["\r\n", "\r", "_x000D_", "\x07", "=", "😍", "a"]), max_size=6
    ),
    st.dates(datetime.date(1800, 1, 1), datetime.date(1901, 1, 1)),
)
def test_a_workbook_reads_back_the_same(tmp_path, parts, day):
    row, path = (
        {"text": f"x{''.join(parts)}x", "aspect": "x", "day": day},
        tmp_path / "a.xlsx",
    )
    write_rows([row | {"start": 0}], [*row, "start"], path, Format.XLSX)
    (read,) = cabsa.datasets.read(path)
    assert (read.text, str(read.cells["day"])) == (row["text"], str(day))


def test_the_command_runs_where_output_is_redirected(run):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        run("--version")
    assert cabsa.__version__ in output.getvalue()


def test_each_command_offers_only_flags_that_apply(run):
    assert "--label-column" in run("train --help")
    assert "--label-column" not in run("report --help") + run("adapt --help")


@pytest.mark.parametrize(
    ("option", "cells", "kept"),
    [
        ("--aspect-column feature", {"feature": "tea", "aspect": "north"}, "aspect"),
        ("--start-column begin", {"aspect": "tea", "begin": 0, "start": "May"}, "start"),
    ],
)
def test_a_column_that_only_has_the_name_of_a_role_is_kept(run, option, cells, kept):
    pd.DataFrame([{"text": "tea"} | cells]).to_csv("a.csv", index=False)
    answer = json.loads(run(f"predict {option}", MODEL, "a.csv"))
    assert (answer["aspect"], answer["start"]) == ("tea", 0)
    inputs = {name: cell for name, cell in answer.items() if name.startswith("input_")}
    assert inputs == {f"input_{kept}": cells[kept]}
