"""Files that labelling tools and other packages write."""

import json
from functools import partial

import pandas as pd
import pytest

from keras_cabsa.datasets import DataError, read, read_texts

pytestmark = pytest.mark.filterwarnings("ignore:.*rows left out")

FIRST, SECOND = "The lift is slow but the bell boy ran .", "Nice pool ."
EXPECTED = [
    (FIRST, "lift", 4, "negative"),
    (FIRST, "bell boy", 25, "positive"),
    (SECOND, "pool", 5, "positive"),
]


def listed(item, key="aspects", text=lambda text: {"text": text}):
    return [
        text(sentence) | {key: [item(*row[1:]) for row in EXPECTED if row[0] == sentence]}
        for sentence in (FIRST, SECOND)
    ]


def by_word(aspect, start, label, number=int):
    first = {"lift": 1, "bell boy": 6, "pool": 1}[aspect]
    words = aspect.split()
    offsets = {"from": number(first), "to": number(first + len(words))}
    return {"term": words, **offsets, "polarity": label}


def studio_value(aspect, start, label):
    return {"start": start, "end": start + len(aspect), "text": aspect, "labels": [label]}


def studio_task(row):
    result = [{"type": "labels", "value": value} for value in row["aspects"]]
    result.append({"type": "choices", "value": {"choices": ["Hotel"]}})
    wrong = {"was_cancelled": True, "result": [{"value": studio_value("The", 0, "pos")}]}
    twice = [{"result": result}] * 2
    return {"id": 1, "annotations": [wrong, *twice], "data": {"text": row["text"]}}


FLAT = [
    dict(zip(("sentence", "term", "start", "polarity"), x, strict=True)) for x in EXPECTED
]
TERMS = listed(
    lambda aspect, _, label: {"term": aspect, "polarity": label}, "aspectTerms"
)
TABLES = {
    "doccano": listed(lambda a, start, label: [start, start + len(a), label], "label"),
    "doccano with relations": listed(
        lambda a, at, label: {
            "label": label,
            "start_offset": at,
            "end_offset": at + len(a),
        },
        "entities",
    ),
    "Label Studio, minimal": listed(studio_value, "label"),
    "terms": TERMS,
    "pairs": listed(lambda aspect, _, label: [aspect, label]),
    "words": listed(by_word, text=lambda text: {"sentence": text, "token": text.split()}),
    "words alone": listed(by_word, text=lambda text: {"token": text.split()}),
    "words counted in floats": listed(partial(by_word, number=float)),
    "words counted in strings": listed(partial(by_word, number=str)),
    "lists side by side": [
        {"text": FIRST, "aspects": ["lift", "bell boy"], "labels": ["neg", "pos"]},
        {"text": SECOND, "aspects": ["pool"], "labels": ["pos"]},
    ],
}
TEXTS = {
    "Label Studio": json.dumps([*map(studio_task, listed(studio_value))]),
    "keyed by id": json.dumps(dict(enumerate(FLAT))),
    "labels by aspect": json.dumps(
        [
            {"text": FIRST, "aspects": {"lift": "neg", "bell boy": "pos"}},
            {"text": SECOND, "aspects": {"pool": "pos"}},
        ]
    ),
    "IOB": """The O -999|lift B-ASP Negative|is O -999|slow O -999|but O -999|the O -999|\
bell B-ASP -999|boy I-ASP -999|ran O -999|. O -999||The O -999|lift B-ASP -999|is O -999|\
slow O -999|but O -999|the O -999|bell B-ASP Positive|boy I-ASP Positive|ran O -999|\
. O -999||Nice O|pool B-POS|. O""".replace("|", "\r\n"),
}


def check(source):
    assert [(x.text, x.aspect, x.start, x.label) for x in read(source)] == EXPECTED
    assert read_texts(source) == [FIRST, SECOND]


@pytest.mark.parametrize("form", TABLES)
def test_a_list_of_aspects_reads_alike_in_any_container(form, tmp_path):
    frame, path = pd.DataFrame(TABLES[form]), tmp_path / "rows"
    check(TABLES[form])
    check(frame)
    for write in (
        lambda: frame.to_json(path, orient="records", lines=True),
        lambda: frame.to_csv(path),
        lambda: frame.to_excel(path, engine="openpyxl"),
    ):
        write()
        check(path)


@pytest.mark.parametrize("form", TEXTS)
def test_other_forms(form, tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXTS[form].encode())
    rows = read(tmp_path / "a.txt")
    assert [(x.text, x.aspect, x.start, x.label) for x in rows] == EXPECTED
    assert read_texts(tmp_path / "a.txt") == [FIRST, SECOND]


def test_sparks_parquet_folder(tmp_path):
    pd.DataFrame(TERMS).assign(part=[1, 2]).to_parquet(tmp_path, partition_cols=["part"])
    (tmp_path / "_SUCCESS").touch()
    check(tmp_path)


def test_annotators_who_disagree_make_a_conflict():
    task = studio_task({"text": SECOND, "aspects": [studio_value("pool", 5, "pos")]})
    task["annotations"][0] = {"result": [{"value": studio_value("pool", 5, "neg")}]}
    rows = read([task, studio_task(listed(studio_value)[0])])
    assert (len(rows), rows.dropped["conflict"]) == (2, 1)


def test_an_aspect_marked_twice_has_one_label(tmp_path):
    line = "a [B-ASP]bus[E-ASP], that [B-ASP]bus[E-ASP] $LABEL$ Negative"
    (tmp_path / "a").write_text(line)
    assert [(x.start, x.label) for x in read(tmp_path / "a")] == [(2, "negative")]


@pytest.mark.parametrize(
    "content",
    [
        "text,aspect,label\nSlow lift,speed,neg\nNice pool,pool,pos\nDear,price,neg\n",
        "text,category,label\nSlow lift,speed,neg\n",
        '<Reviews><sentence><text>Slow lift</text><Opinion category="A#B" '
        'polarity="negative"/></sentence></Reviews>',
    ],
)
def test_topics_are_refused_as_rows_and_read_as_texts(content, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(DataError, match="--categories") as caught:
        read(tmp_path / "a.csv")
    assert "skip_bad_rows" not in str(caught.value)
    assert read_texts(tmp_path / "a.csv")[0] == "Slow lift"


@pytest.mark.parametrize(
    "line",
    [
        "Nice pool####Nice=O pool=T-POS",
        "Nice pool\t1,2 POOL#GENERAL 2 0,1",
        "Nice [ASP]pool[ASP] !sent! Positive",
    ],
)
@pytest.mark.parametrize("reader", [read, read_texts])
def test_unknown_markup_is_never_taken_for_text(line, reader, tmp_path):
    (tmp_path / "a.txt").write_text(line)
    with pytest.raises(DataError, match="carry annotations"):
        reader(tmp_path / "a.txt")
