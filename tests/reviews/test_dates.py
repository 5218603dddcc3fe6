import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_cabsa.datasets import DataError
from keras_cabsa.src.reviews.reading.dates import read_dates

FORMATS = """%Y-%m-%d|%Y/%m/%d 09:30|%Y-%m-%dT23:30:00-08:00|%Y%m%d|%d/%m/%Y|\
%m/%d/%Y 4:05 PM|%d.%m.%y|%m-%d-%y|%d %b %Y|%B %d, %Y|%d-%b-%y|%A, %d %B %Y|\
Reviewed in Canada on %B %d, %Y|%m %d, %Y|%Y年%m月%d日|%Y%m%d1230""".split("|")  # noqa: SIM905


@pytest.mark.parametrize("form", FORMATS)
@given(st.dates(datetime.date(2019, 1, 1), datetime.date(2025, 12, 31)))
def test_written_dates(form, day):
    days = [day, datetime.date(2024, 1, 31), datetime.date(2024, 2, 13)]
    try:
        assert read_dates([each.strftime(form) for each in days]) == days
    except DataError:
        assert "%y" in form


@pytest.mark.parametrize(
    "cell",
    [
        "3 juillet 2024",
        "3 juil. 2024",
        "3. Juli 2024",
        "3 de julio de 2024",
        "3 luglio 2024",
        "3 lipca 2024",
        "3 июля 2024 г.",
        "Avis publié le 3 juillet 2024",
        "2024년 7월 3일",
        "3 tháng 7 năm 2024",
        "3 thg 7, 2024",
        "Jul 3, 2024, 2:22\u202fPM",
        "Wed Jul 03 2024 14:22:10 GMT+0200 (Central European Summer Time)",
        "Wed Jul 03 14:22:10 +0000 2024",
        "3 de julio de 2024 a las 14:22",
        "3 juli 2024 kl. 14.22",
    ],
)
def test_months_in_other_languages(cell):
    assert read_dates([cell]) == [datetime.date(2024, 7, 3)]


def test_cells_of_other_kinds():
    day = datetime.date(2024, 4, 1)
    cells = [day, pd.Timestamp(day), 45383, 45383.75, 1711929600, 1711929600000]
    cells += ["April 2024", "04/2024", "2024-04", "1st April 2024", "2024 Q2", "Q2 2024"]
    cells += ["Apr-24"]
    assert read_dates(cells) == [day] * len(cells)


def test_nothing_is_read_loosely():
    cells = [None, "", "3 days ago", "March 3", "12:30", 5, "31/02/2024", "3 foo 2024"]
    assert read_dates(cells) == [None] * len(cells)


@pytest.mark.parametrize("cells", [["03/04/2025", "1/1/2025"], ["13/1/25", "1/13/25"]])
def test_an_ambiguous_day_and_month_gets_a_message(cells):
    with pytest.raises(DataError, match=r"ambiguous.*--date-order"):
        read_dates(cells)


def test_the_order_can_be_given():
    assert [read_dates(["03/04/2025"], order=x)[0].month for x in ("dmy", "mdy")] == [
        4,
        3,
    ]


def test_joined_exports_keep_their_own_orders_and_a_shuffle_is_refused():
    days = pd.date_range("2024-01-01", "2024-12-31", freq="3D")
    cells = [*days.strftime("%d/%m/%Y"), *days.strftime("%m/%d/%Y")]
    pairs = [*zip(read_dates(cells), [*days.date] * 2, strict=True)]
    assert all(found in (None, day) for found, day in pairs)
    assert sum(found is None for found, _ in pairs) < 6
    with pytest.raises(DataError, match="ambiguous"):
        read_dates(np.random.default_rng(0).permutation(cells).tolist())


def test_a_date_without_its_year_is_the_last_such_day():
    days = read_dates(
        ["18 February", "Dec 20", "20 foo"], today=datetime.date(2025, 3, 1)
    )
    assert days == [datetime.date(2025, 2, 18), datetime.date(2024, 12, 20), None]
