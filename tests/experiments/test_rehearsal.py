import os
from pathlib import Path

import pandas as pd
import pytest

import keras_cabsa as cabsa
from keras_cabsa.src import cli
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.experiments.rehearsal import with_own_findings

TEXT = "good fish soup , slow service , never again"


def span(words):
    start = TEXT.index(words)
    return {"start": start, "end": start + len(words)}


class Finder:
    """Stands in for a model that has three findings in `TEXT`."""

    finds_aspects = True
    categories = ()

    def analyze(self, texts):
        no_aspect = {"start": None, "end": None}
        findings = [
            span("soup") | {"opinions": [span("good")], "label": "positive"},
            span("service") | {"opinions": [span("slow")], "label": "negative"},
            no_aspect | {"opinions": [span("never again")], "label": "negative"},
        ]
        return [findings for _ in texts]


def test_own_findings_complete_a_text_and_the_users_marks_overrule_them():
    table = {"text": [TEXT], "aspect": ["fish soup"], "label": ["neutral"]}
    rows = cabsa.datasets.read(pd.DataFrame(table))
    completed = with_own_findings(rows, Finder())
    marks = marks_by_text(completed)[TEXT]
    aspects = {TEXT[start:end]: label for (start, end), label in marks.aspects.items()}
    assert aspects == {"fish soup": "neutral", "service": None}
    ties = [
        (TEXT[opinion.start : opinion.end], aspect and TEXT[slice(*aspect)])
        for opinion, aspect in marks.opinions
    ]
    assert ties == [("good", "fish soup"), ("slow", "service"), ("never again", None)]
    assert completed.examples == rows.examples

    whole = cabsa.datasets.read(pd.DataFrame(table), fully_marked=True)
    assert not with_own_findings(whole, Finder()).unlabelled


@pytest.mark.skipif("KERAS_CABSA_DATA" not in os.environ, reason="needs the benchmarks")
@pytest.mark.download
@pytest.mark.slow
def test_a_partly_checked_sheet_keeps_nine_tenths_of_the_other_findings(tmp_path):
    source = Path(os.environ["KERAS_CABSA_DATA"], "dmaste/pet/test.txt")
    pets = [line.split("####")[0] for line in source.read_text("utf-8").splitlines()]
    file = tmp_path / "reviews.csv"
    sheet = tmp_path / "sheet.xlsx"
    out = tmp_path / "mine.keras"
    pd.Series(pets[:120], name="review").to_csv(file, index=False)
    line = ["predict", "reviews-small", str(file), "--out", str(sheet)]
    cli.app(line, standalone_mode=False)
    pd.read_excel(sheet)[::3].to_excel(sheet, index=False)
    line = ["train", str(sheet), "--from", "reviews-small", "--out", str(out)]
    cli.app(line, standalone_mode=False)

    def judged_sentences(name):
        found = cabsa.models.load(name).analyze(pets[120:], as_frame=True)
        return set(found.sentence.dropna())

    before = judged_sentences("reviews-small")
    assert len(before & judged_sentences(out)) >= 0.9 * len(before)
