"""Seeded properties of all readers together."""

import contextlib
import csv
import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_cabsa.datasets import DataError, read, read_texts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PIECES = [*"a,;\"'\t|\n é面😍<[{\\#", "\r\n", "$T$", "####[", "text", "NA"]
fillers = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


def with_csv(**options):
    def write(frame, path):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, **options).writerows([frame.columns, *frame.to_numpy()])

    return write


def with_openpyxl(frame, path):
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.to_numpy()]:
        # As Excel does, since XML would lose the character.
        book.active.append(
            [x.replace("\r", "_x000D_") if type(x) is str else x for x in row]
        )
    book.save(path)


WRITERS = {
    "csv": with_csv(),
    "csv, all quoted": with_csv(delimiter=";", quoting=csv.QUOTE_ALL),
    "csv, tabs": with_csv(dialect="excel-tab"),
    "openpyxl": with_openpyxl,
    "pandas gzip": lambda frame, path: frame.to_csv(path, compression="gzip"),
    "pandas parquet": lambda frame, path: frame.to_parquet(path),
} | {
    f"pandas {orient}": lambda frame, path, orient=orient: frame.to_json(
        path, orient=orient
    )
    for orient in ("records", "columns", "index", "split", "table")
}


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=25)
@given(st.lists(st.tuples(fillers, fillers), min_size=1, max_size=4))
def test_any_table_reads_back_with_its_texts_and_spans(writer, tmp_path, pairs):
    texts = [f"{before}tea{after}" for before, after in pairs]
    starts = [len(before) for before, _ in pairs]
    frame = pd.DataFrame({"text": texts, "start": starts, "end": [x + 3 for x in starts]})
    WRITERS[writer](frame, path := tmp_path / "table")
    assert read_texts(path) == texts
    assert [(row.text, row.start, row.aspect) for row in read(path)] == [
        (text.strip(), len(before.lstrip()), "tea")
        for text, (before, _) in zip(texts, pairs, strict=True)
    ]


KEYS = """text aspect label start end ordinal aspects token term data annotations
    result value opinions confidence sentence columns from to""".split()  # noqa: SIM905
values = st.recursive(
    st.sampled_from(
        [None, True, -1, 0, 2, 1.5, 10**30, "tea", "a tea", "", "\ud800", "[["]
    ),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner)
    ),
    max_leaves=8,
)
rows = st.dictionaries(st.sampled_from(KEYS), values, max_size=4).map(
    lambda row: {"text": "a tea"} | row
)


def check(path, content, **options):
    path.write_bytes(content)
    for reader in (read, read_texts):
        with contextlib.suppress(DataError):
            found = reader(path, **options)
            assert all(isinstance(x, str) or x.aspect.strip() for x in found)


@settings(max_examples=300)
@given(values | rows | st.lists(rows, max_size=2), st.booleans())
def test_any_json_gives_rows_or_a_data_error(tmp_path, content, skip):
    check(tmp_path / "a.json", json.dumps(content).encode(), skip_bad_rows=skip)


def binary(write):
    frame = pd.DataFrame({"text": ["a tea"], "aspect": ["tea"], "label": ["pos"]})
    write(frame, stream := io.BytesIO())
    return stream.getvalue()


SEEDS = [
    b'text,aspect,label,start\n"a tea",tea,pos,2\n',
    b"text,aspects\na tea,\"[{'term': 'tea', 'polarity': 'pos'}]\"\n",
    b"a $T$\ntea\n1\n",
    b"a [B-ASP]tea[E-ASP] $LABEL$ pos\n",
    b"a O -100\ntea B-ASP Positive\n",
    b"a tea####[([1], [0], 'POS')]\n",
    b'<?xml version="1.0" encoding="utf-8"?><sentences><sentence><text>a tea</text>'
    b'<aspectTerm term="tea" polarity="pos" from="2" to="5"/></sentence></sentences>',
    gzip.compress(b"text,aspect\na tea,tea\n", mtime=0),
    binary(lambda frame, stream: frame.to_parquet(stream)),
    binary(lambda frame, stream: frame.to_excel(stream)),
]
edits = st.tuples(
    st.floats(0, 1), st.integers(0, 4), st.binary(max_size=3) | fillers.map(str.encode)
)


@settings(max_examples=400)
@given(st.sampled_from(SEEDS), st.lists(edits, max_size=3), st.booleans(), st.booleans())
def test_any_damage_gives_rows_or_a_data_error(tmp_path, content, edits, skip, header):
    for place, size, new in edits:
        at = int(place * len(content))
        content = content[:at] + new + content[at + size :]
    check(tmp_path / "a.txt", content, skip_bad_rows=skip, header=header)
