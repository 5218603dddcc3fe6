import json
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_cabsa.datasets import DataError, read
from keras_cabsa.src.data.files import decoding

pytestmark = pytest.mark.filterwarnings("ignore:.*rows left out")

FRAME = pd.DataFrame(
    [
        ("The price of rice; fair, really.", "rice", "positive"),
        ('WiFi is "fast", they said – no.', "wifi", "negative"),
        ("We had crème brûlée.", "crème brûlée", "neutral"),
    ],
    columns=["text", "aspect", "label"],
)
EXPECTED = [
    (FRAME.text[0], 13, 17, "positive"),
    (FRAME.text[1], 0, 4, "negative"),
    (FRAME.text[2], 7, 19, "neutral"),
]
WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "a.txt": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig"),
    "a.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "columns.json": lambda frame, path: frame.to_json(path),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def rows(dataset):
    return [(e.text, e.start, e.end, e.label) for e in dataset]


@pytest.fixture
def file(tmp_path):
    def write(content, name="rows.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", WRITERS)
def test_every_table_format(name, tmp_path):
    WRITERS[name](FRAME, tmp_path / name)
    assert rows(read(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=20)
@given(st.lists(st.text('ab,;"\n\t|é面😍<$ ', max_size=12), min_size=1, max_size=4))
def test_writing_then_reading_gives_the_same_rows(name, tmp_path, fillers):
    texts = [f"x{filler}NA{filler}x" for filler in fillers]
    starts = [len(filler) + 1 for filler in fillers]
    frame = pd.DataFrame({"text": texts, "aspect": "NA", "start": starts, "label": "007"})
    WRITERS[name](frame, tmp_path / name)
    expected = [(t, at, at + 2, "007") for t, at in zip(texts, starts, strict=True)]
    assert rows(read(tmp_path / name)) == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_spreadsheets_habits_change_nothing(file, encoding, newline):
    frame = FRAME.set_axis([" Sentence", "Aspect Term ", "POLARITY"], axis=1)
    frame = frame.map(lambda cell: f" {cell} ").assign(POLARITY=FRAME.label.str.upper())
    body = frame.to_csv(sep=";", index=False, lineterminator="\n")
    content = f"Review, text;;\n;;\n\n{body};;\n".replace("\n", newline)
    assert rows(read(file(content, encoding=encoding))) == EXPECTED


def test_typed_tab_separated_text_keeps_its_quotes(file):
    path = file('text\taspect\n"Fast" wifi\twifi\nwifi\twifi\n', "a.tsv")
    assert read(path).texts == ['"Fast" wifi', "wifi"]


def test_marked_formats(file):
    expected = [("soup or soup", 8, 12, "negative")]
    assert rows(read(file("\nsoup or $T$\nsoup\n-1\n\n"))) == expected
    assert rows(read(file("soup or [B-ASP]soup[E-ASP] !sent! Negative"))) == expected
    setfit = {"text": "soup or soup", "span": "soup", "label": "neg", "ordinal": 1}
    assert rows(read(file(json.dumps(setfit), "a.jsonl"))) == expected
    assert read(file("$T$ and $T$\ntea\npositive")).texts == ["tea and tea"]


def test_semeval_counts_what_it_drops(file):
    opinion = '<Opinion target="{}" polarity="{}" from="{}" to="{}"/>'.format
    dataset = read(
        file(f"""<Reviews><sentence><text>Tea &amp; jam</text>
        {opinion("Tea", "positive", 0, 3) * 2}{opinion("NULL", "positive", 0, 0)}
        {opinion("jam", "positive", 6, 9)}{opinion("jam", "negative", 6, 9)}</sentence>
        <sentence><text>Hi</text></sentence><sentence><text>A pie</text>
        <aspectTerm term="pie" polarity="neutral" from="2" to="5"/></sentence>
        </Reviews>""")
    )
    assert rows(dataset) == [("Tea & jam", 0, 3, "positive"), ("A pie", 2, 5, "neutral")]
    assert dataset.dropped == {
        "repeated span": 2,
        "NULL aspect": 1,
        "conflict": 1,
        "no aspect": 1,
    }


@pytest.mark.parametrize(
    ("labels", "label_map", "expected"),
    [
        ([1, -1.0, 0], None, ("negative", "neutral", "positive")),
        (["Negative.", "ｎｅｇ", "tiède", "tie\u0300de"], None, ("negative", "tiède")),
        ([0, 1], None, ("0", "1")),
        ([10, 2, -1], None, ("-1", "2", "10")),
        (["Good", "GOOD", "null"], None, ("Good", "null")),
        ([0, 2], {0: "negative", "2": "Positive"}, ("negative", "positive")),
    ],
)
def test_labels(labels, label_map, expected):
    table = [{"text": "tea", "aspect": "tea", "label": label} for label in labels]
    assert read(table, label_map=label_map).labels == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("A cafe,parking,pos", "'parking' is not in"),
        ("Good, hot tea,tea,pos", "4 cells under 3"),
        ("Good tea,tea,", "label is empty"),
        ("Good tea", "no ','"),
        ("tea " * 30_000 + ",tea,pos", "limit is 100,000"),
    ],
    ids=range(5),
)
def test_a_bad_row_is_named_or_counted_and_spares_the_rest(file, line, cause):
    path = file(f'text,aspect,label\n"a\nb",b,pos\n{line}\nc,c,neg\n"d",d,neg\n')
    with pytest.raises(DataError, match=f"rows.csv, line 4: .*{re.escape(cause)}.*skip"):
        read(path)
    with pytest.warns(UserWarning, match=r"1 \(bad row\)"):
        assert read(path, skip_bad_rows=True).texts == ["a\nb", "c", "d"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("text,aspect,label\n", "no usable rows"),
        ("a,b\nc,d\n", "--text-column"),
        ("text\nGood tea\n", "--aspect-column"),
        ("text,aspect,start\nGood tea,tea,6\n", "does not start at 6"),
        ("PK\x03\x04", "not an xlsx"),
        ("text,aspect\ncafe\u0301,café\n", "encode accents differently"),
        ("PAR1", "damaged"),
        ("<sentences><sentence>\n</x>", "line 2: the XML is broken"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities are refused"),
        ("a $T$\nb\nc $T$\nd\n1\n", "line 1: a row must be three lines"),
    ],
)
def test_refusals(file, content, message):
    with pytest.raises(DataError, match=message):
        read(file(content))


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(decoding.MAX_FILE_BYTES + 1)
    with pytest.raises(DataError, match="limit is 512 MiB"):
        read(tmp_path / "huge.csv")


def test_options_name_columns_and_one_warning_counts_repeats(file):
    path = file("what,about\ntea or tea,tea\njam and jam,jam\n")
    with pytest.warns(UserWarning, match="in 2 row") as caught:
        assert len(read(path, text_column="What", aspect_column="about")) == 2
    assert len(caught) == 1


def test_several_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="May")
        FRAME[:1].to_excel(book, sheet_name="June")
    with pytest.raises(DataError, match=r"May.*June"):
        read(tmp_path / "a.xlsx")
    assert rows(read(tmp_path / "a.xlsx", sheet="June")) == EXPECTED[:1]
