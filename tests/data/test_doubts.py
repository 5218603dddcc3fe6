"""Ordinary files that are easy to misread, and the warnings for doubtful choices."""

import datetime
import gzip
import zipfile

import openpyxl
import pandas as pd
import pytest

from keras_cabsa.datasets import DataError, read, read_texts
from keras_cabsa.src.data.datasets.rows import RowReader
from keras_cabsa.src.data.files import decoding

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
HEADER = ["text", "aspect", "label"]


@pytest.fixture
def file(tmp_path):
    def write(content, name="a.csv", encoding="utf-8"):
        is_text = isinstance(content, str)
        (tmp_path / name).write_bytes(content.encode(encoding) if is_text else content)
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(*sheets, merged=None):
        book = openpyxl.Workbook()
        for at, rows in enumerate(sheets):
            page = book.create_sheet(f"page {at}")
            for row in rows:
                page.append(row)
        if merged:
            page.merge_cells(merged)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return write


def warned(pattern, function, *arguments, **options):
    with pytest.warns(UserWarning, match=pattern) as caught:
        result = function(*arguments, **options)
    assert len(caught) == 1
    return result


def test_offsets_index_a_cell_as_it_was_written(file):
    path = file('text,start,end\r\n"Hi.\r\nBad tea",9,12\r\n  Bad jam,6,9\r\n')
    assert [row.aspect for row in read(path)] == ["tea", "jam"]
    assert read(file('text, start, end\n"a", 0, 1\n')).texts == ["a"]
    assert read(file('aspect,text\ntea, "Hot, good tea"\n')).texts == ["Hot, good tea"]


def test_encodings(file):
    path = file("text,aspect\nчай,чай\n", encoding="cp1251")
    assert read(path).texts == read(path, encoding="cp1251").texts == ["чай"]
    with pytest.raises(DataError, match=r"cannot read it as utf-8.*--encoding"):
        read(file("text,aspect\ncrème brûlée,crème\n".encode() + b"caf\xe9,caf\xe9\n"))
    xml = '<?xml version="1.0" encoding="koi8-r"?><sentences><sentence><text>чай</text>'
    assert read_texts(file(f"{xml}</sentence></sentences>", encoding="koi8-r")) == ["чай"]
    for padding in ("", "a"):  # One of them puts an emoji across the sample's end.
        texts = read_texts(file(padding + ("😍" * 1000 + "\n") * 300, "a.txt", "utf-16"))
        assert texts[-1] == "😍" * 1000


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("last", ['A pie of 9",pie', "A pie,pie"])
def test_a_stray_quote_is_named_and_joins_no_rows(file, separator, last):
    lines = f'text,aspect\n"Top tea,tea\nOld jam,jam\n{last}\n'
    with pytest.raises(DataError, match="line 2: a quote opens"):
        read(file(lines.replace(",", separator)))
    path = file(lines.replace(",", separator))
    rows = warned("1 .bad row", read, path, skip_bad_rows=True)
    assert [row.aspect for row in rows] == ["jam", "pie"]


def test_prose_with_line_breaks_and_commas_is_one_cell(file):
    assert read_texts(file('id,text\n1,"Hi\nthere, you"\n')) == ["Hi\nthere, you"]


def test_stars_are_not_taken_for_the_aspects_labels(file):
    path = file("text,aspect,stars\ntea,tea,5\n")
    with pytest.raises(DataError, match=r"no label.*--label-column"):
        read(path).label_ids()
    assert read(path, label_column="stars").labels == ("5",)


def test_marks_that_cannot_be_seen_make_no_new_label():
    labels = ["\u200fGood", "good\u200b", "\ufeffpositive\u200e", "\u202a2.0"]
    rows = read({"text": ["a"] * 4, "aspect": ["a"] * 4, "label": labels})
    assert [row.label for row in rows] == ["Good", "Good", "positive", "2"]


def test_whole_numbers_and_unused_keys_of_a_label_map(file):
    path = file("text,aspect,label\na,a,2.0\nb,b,0.0\n")
    assert read(path).labels == ("0", "2")
    rows = warned("label 3 of", read, path, label_map={0: "neg", 2: "pos", 3: "neu"})
    assert [row.label for row in rows] == ["positive", "negative"]


def test_columns_that_were_passed_over(file):
    path = file("text,aspect,class,aspect_sentiment\na,a,5,neg\n")
    assert warned("'aspect_sentiment'.* not 'class'", read, path).labels == ("negative",)
    assert read(path, label_column="class").labels == ("5",)
    assert read_texts(path) == ["a"]
    assert warned("not 'comment'", read_texts, file("review,comment\n7,Hi\n")) == ["7"]


def test_workbooks(workbook):
    rows = [HEADER, ["Tea_x000D_\nand jam", "tea", "pos"], [None, "jam", "neg"]]
    path = workbook([["Notes"]], rows, merged="A2:A3")
    found = warned("'page 1' was read, and not 'page 0'", read, path)
    assert [(row.text, row.start) for row in found] == [
        ("Tea\r\nand jam", 0),
        ("Tea\r\nand jam", 9),
    ]
    path = workbook([["text", "day"], ["Hi", datetime.date(2025, 1, 2)]])
    assert str(next(RowReader(path).texts())[0].cells["day"]) == "2025-01-02"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (["b", "b", "#N/A"], "row 3: the label is the spreadsheet error #N/A"),
        (["#NAME?", "b", "pos"], "row 3: the text is the spreadsheet error"),
        (["b", "b", '=LOWER("POS")'], "row 3: the label is a formula with no stored"),
        (["=A2", "a", "pos"], "row 3: the text is a formula with no stored"),
    ],
)
def test_cells_that_hold_no_value(workbook, row, cause):
    with pytest.raises(DataError, match=cause):
        read(workbook([HEADER, ["a", "a", "pos"], row]))


def test_a_workbook_that_breaks_off(workbook, tmp_path):
    whole = zipfile.ZipFile(workbook([HEADER, *[["a", "a", "pos"]] * 2000]))
    with whole, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -99 if "sheet2" in name else None])
    with pytest.raises(DataError, match="damaged workbook"):
        read(tmp_path / "cut.xlsx")


def test_gzip_is_limited_once_unpacked(file, monkeypatch):
    packed = gzip.compress(b"text,aspect\n" + b"a,a\n" * 1000)
    assert len(read(file(packed, "a.csv.gz"))) == 1000
    with pytest.raises(DataError, match="gzip file is damaged"):
        read(file(packed[:-9], "a.csv.gz"))
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 2000)
    with pytest.raises(DataError, match="the limit is"):
        read(file(packed, "a.csv.gz"))


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "a.txt",
            "Hi\nComments, stars\nBad, sad\n",
            ["Hi", "Comments, stars", "Bad, sad"],
        ),
        ("a.txt", 'Review\n"Hi, you\nFine"\n', ['"Hi, you', 'Fine"']),
        ("a.csv", 'review\nHi, you\n""\n\n"a, b"\n', ["Hi, you", "", "a, b"]),
        ("a.csv", "review\nHi\nComment, stars\n", ["Hi", "Comment, stars"]),
        ("a.csv", "Reviews\n\nid,review\n1,Hi\n", ["Hi"]),
        ("a.csv", "note,text\n" + "n" * 140_000 + ",Hi\n", ["Hi"]),
    ],
    ids=range(6),
)
def test_headers_of_bare_texts(file, name, content, texts):
    assert read_texts(file(content, name)) == texts


def test_tables_without_a_header(file):
    path = file('"Hi, you"\nBad, sad\nFine\n')
    with pytest.raises(DataError, match="--no-header"):
        read_texts(path)
    assert read_texts(path, header=False) == ["Hi, you", "Bad, sad", "Fine"]
    path = file("Hot tea\t1\nOld jam\t0\n", "a.txt")
    assert warned("column .1. was taken", read_texts, path) == ["Hot tea", "Old jam"]
    named = {"text_column": "2", "aspect_column": "1", "label_column": "3"}
    assert read(file("tea;Hot tea;pos\n"), header=False, **named)[0].start == 4


@pytest.mark.parametrize(
    ("text", "aspect", "start"),
    [
        ("A steak", "tea", None),
        ("Our team", "tea", None),
        ("The price", "rice", None),
        ("Good wines", "win", None),
        ("Steak and teas", "tea", 10),
        ("Prices, one price", "price", 12),
        ("Two dishes", "dish", 4),
        ("おいしいラーメン", "ラーメン", 4),
        ("배송이 빨라요", "배송", 0),
    ],
)
def test_an_aspect_is_a_whole_or_an_inflected_word(text, aspect, start):
    table = {"text": [text], "aspect": [aspect]}
    if start is None:
        with pytest.raises(DataError, match=r"row 1: .* only inside another word"):
            read(table)
    else:
        assert read(table)[0].start == start


def test_errors_show_control_characters_and_give_no_empty_advice(file):
    with pytest.raises(DataError, match=r"found: \\x1b\[31mtxt\\x07, b"):
        read(file("\x1b[31mtxt\x07,b\n1,2\n"))
    with pytest.raises(DataError) as caught:
        read(file("text,aspect,start\ntea,tea,1\njam,jam,1\n"))
    assert "skip" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Świetna", "ISO-8859-2"), ("Отлично", "iso-8859-5"), ("おいしい", "EUC-JP")],
)
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, text, encoding):
    xml = f"<?xml version='1.0' encoding='{encoding}'?><sentences><sentence><text>{text}"
    path = tmp_path / "a.xml"
    path.write_text(f"{xml}</text></sentence></sentences>", encoding=encoding)
    assert read_texts(path) == [text]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_half_an_emoji_in_json_is_replaced(tmp_path, name):
    (tmp_path / name).write_text(r'{"text": "\ude00 \ud83d\ude00 \\ud83d \uD83D"}')
    assert read_texts(tmp_path / name) == ["\ufffd 😀 \\ud83d \ufffd"]


def test_an_emoji_that_a_workbook_holds_as_two_codes_is_joined(tmp_path):
    table = pd.DataFrame({"text": ["Good _xD83D__xDE00_", "Cut _xD83D_ short"]})
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert read_texts(tmp_path / "a.xlsx") == ["Good 😀", "Cut \ufffd short"]


@pytest.mark.parametrize("dtype", ["string", "category"])
@pytest.mark.parametrize("name", ["", "a.parquet"])
def test_parquet_is_held_to_the_limit_once_unpacked(tmp_path, monkeypatch, dtype, name):
    texts = ["The tea was cold. " * 50] * 200
    pd.DataFrame({"text": texts}, dtype=dtype).to_parquet(tmp_path / "a.parquet")
    assert read_texts(tmp_path / name) == texts
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(DataError, match="the limit is"):
        read_texts(tmp_path / name)


FRENCH = "Très bonne qualité, colis reçu à temps. Le café était froid et désagréable."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "mac-roman"),
        (FRENCH, "cp850"),
        ("Kambarys buvo švarus, bet triukšmingas. Pusryčiai labai skanūs.", "cp1257"),
        ("Świetna obsługa, pokój był czysty i wygodny. Śniadanie słabe.", "iso8859-2"),
        ("部屋はとても綺麗でしたが、朝食は残念でした。", "euc-jp"),
        ("A tilde ~{ab~} and +AGE- are plain", "ascii"),
    ],
)
def test_text_is_read_in_its_own_encoding(file, text, encoding):
    assert read_texts(file(f'text\n"{text}"\n', encoding=encoding)) == [text]


def test_an_encoding_that_cannot_be_told_is_refused(file):
    text = "房間很乾淨，但是早餐要€20，太貴了。"
    path = file(f"text\n{text}\n", encoding="cp950")
    with pytest.raises(DataError, match=r"cannot be told.*--encoding"):
        read_texts(path)
    assert read_texts(path, encoding="cp950") == [text]


def test_the_first_accent_may_come_late_in_a_file(file):
    lines = ["The room was fine and the bed was hard. " * 50] * 600 + [FRENCH]
    assert read_texts(file("\n".join(lines), "a.txt", "cp1252"))[-1] == FRENCH


def test_a_zip_of_one_table_is_read_and_one_of_two_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/a.csv", "id,text\n" + "1,Hot tea\n" * 500)
        archive.writestr("__MACOSX/._a.csv", "x")
    assert read_texts(path) == ["Hot tea"] * 500
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 2000)
    with pytest.raises(DataError, match="the limit is"):
        read_texts(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "text\nJam\n")
    with pytest.raises(DataError, match=r"b\.csv.*Unpack"):
        read_texts(path)


def test_sheets_with_the_same_headers_are_joined(workbook):
    first = [["review", "stars"], ["Hot tea", 5]]
    second = [["February"], ["Stars", "Review"], [1, "Old jam"]]
    assert read_texts(workbook(first, second)) == ["Hot tea", "Old jam"]


def test_a_note_beside_a_table_costs_no_row(workbook):
    rows = [["review", "stars"], ["Hot tea", 5], ["Old jam", 1, None, None, "check"]]
    texts = warned("1 cell.*E3", read_texts, workbook(rows))
    assert texts == ["Hot tea", "Old jam"]


def test_each_part_of_a_parquet_folder_keeps_its_columns(tmp_path):
    pd.DataFrame({"id": [1]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"text": ["Thé".encode()]}).to_parquet(tmp_path / "b.parquet")
    assert read_texts(tmp_path) == ["", "Thé"]
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(DataError, match="Delta table"):
        read_texts(tmp_path)


def test_the_fences_and_the_rule_of_markdown_are_no_texts(file):
    assert read_texts(file("```csv\nid,text\n1,Hot tea\n```\n")) == ["Hot tea"]
    assert read_texts(file("```\nHot tea\n```\n", "a.txt")) == ["Hot tea"]
    assert read_texts(file("|id|text|\n|---|---|\n|1|Hot tea|\n")) == ["Hot tea"]
