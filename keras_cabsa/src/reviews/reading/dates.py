"""Reads a column of dates as spreadsheets and people write them, and never loosely."""

import bisect
import contextlib
import datetime
import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.errors import DataError

ORDERS = ("dmy", "mdy", "ymd")
# Where two languages spell different months alike, the earlier one here counts.
_LANGUAGES = (
    "en fr es de it pt nl pl sv da nb fi cs ro hu tr el ru uk id vi ar he hi ja zh ko"
)
_TIME = re.compile(
    r"(\b(at|à|um|a las?|às|alle|om|lúc|в) )?(T|\b)\d\d?[:h]\d\d(:\d\d([.,]\d+)?)?"
    r"( ?[ap]\.? ?m\b\.?)?( ?(Z|UTC|GMT|Uhr))?( ?[+-]\d\d?(:?\d\d)?\b)?"
    r"( ?\([^()\d]*\)| ?(?-i:[A-Z]{3,4})\b)?"
    r"|\bkl(o|\.)? ?\d\d?[.:]\d\d(\.\d\d)?",
    re.IGNORECASE,
)
# Excel's own spelling of a month, as in "Mar-25".
_SHORT_MONTH = re.compile(r"([^\W\d]{3,5})\.?-(\d\d)")
_VIETNAMESE = re.compile(
    r"(\d\d?) (?:tháng|thg) (\d\d?)(?:,| năm)? (\d{4})", re.IGNORECASE
)
_NUMERIC = re.compile(
    r"(?<![\d/.-])(?P<first>\d\d?) ?(?P<separator>[./ -]) ?(?P<middle>\d\d?)[ ,]?"
    r"(?P=separator) ?(?P<last>\d{4}|\d\d)(?![\d.-]\d|\d)"
)
_YEAR_FIRST = re.compile(
    r"(?<!\d)(\d{4}) ?[-/.年년] ?(\d\d?)(?: ?[-/.月월] ?(\d\d?))?(?![\d])"
)
_QUARTER = re.compile(r"(?:(\d{4})[ /-]?)?[QT]([1-4])(?:[ /-]?(\d{4}))?", re.IGNORECASE)
_COMPACT = re.compile(
    r"(?P<year>(?:19|20)\d\d)"
    r"(?:\.0|(?P<month>\d\d)(?:(?P<day>\d\d)(?:[T ]?\d{4}(?:\d\d)?Z?)?)?)?"
)
_COUNT = re.compile(r"(\d{5}|\d{9,10}|\d{12,13})([.,]\d+)?")
_EXCEL_START = datetime.date(1899, 12, 30)
_UNIX_START = datetime.date(1970, 1, 1)
Day = datetime.date | None


def read_dates(
    cells: Sequence[Any], column: str = "", order: str | None = None, today: Day = None
) -> list[Day]:
    """Returns each cell's day, or None. A month or quarter stands for its first day.

    Args:
        column: Names the column in messages.
        order: One of `ORDERS`. By default, the column's other dates must tell.
        today: The day from which "3 weeks ago" counts.
    """
    cell_texts = [cell_text(cell) for cell in cells]
    without_time = {text: _without_time(text) for text in set(cell_texts)}
    texts = [without_time[text] for text in cell_texts]
    distinct = [text for text in dict.fromkeys(texts) if text]
    numeric = {}
    for text in distinct:
        match = _NUMERIC.search(text)
        if match and not _YEAR_FIRST.search(text):
            numeric[text] = match
    by_row = {} if order else _in_joined_files([numeric.get(text) for text in texts])
    if not order:
        order = "dmy" if by_row else _order_of(list(numeric.values()), column)
    days = {}
    for text in distinct:
        is_numeric = text in numeric
        days[text] = (
            _in_order(numeric[text], order) if is_numeric else _from_figures(text)
        )
    worded = [
        text
        for text in distinct
        if days[text] is None and text not in numeric and any(map(str.isalpha, text))
    ]
    for language in _languages_for(worded, today):
        for text in worded:
            days[text] = days[text] or _from_words(text, language, today)
    return [by_row.get(row, days.get(text)) for row, text in enumerate(texts)]


def _without_time(text: str) -> str:
    """Returns a cell's date alone, with plain spaces and a short year in full."""
    text = _TIME.sub(" ", " ".join(text[:100].split())).strip(" ,")
    month = _SHORT_MONTH.fullmatch(text)
    if month:
        return f"{month[1]} {_full_year(int(month[2]))}"
    return text


def _full_year(short_year: int) -> int:
    """Returns the year that two digits stand for. A review is not from the future."""
    year = 2000 + short_year
    return year - 100 if year > datetime.date.today().year + 1 else year


def join_parts(year: str, month: str = "", day: str = "", quarter: str = "") -> str:
    """Makes one text of a date that stands in several cells."""
    if not month:
        return f"{year} Q{quarter[-1]}" if quarter else year
    if not day.isdigit():
        day = ""  # It may be the day of the week.
    if month.isdigit():
        return f"{year}-{month}-{day or 1}"
    return f"{day} {month} {year}".strip()


def are_years(texts: Iterable[str]) -> bool:
    """Tells whether the filled cells are years alone."""
    filled = {text for text in texts if text}
    years = [text for text in filled if re.fullmatch(r"(19|20)\d\d(\.0)?", text)]
    return 2 * len(years) > len(filled)


def _date(year: Any, month: Any, day: Any = 1) -> Day:
    with contextlib.suppress(ValueError):
        if 1900 <= int(year) < 2200:
            return datetime.date(int(year), int(month), int(day or 1))
    return None


def _in_order(match: re.Match[str], order: str) -> Day:
    parts = dict(zip(order, match.group("first", "middle", "last"), strict=True))
    if len(parts["y"]) != 2:
        return _date(parts["y"], parts["m"], parts["d"])
    year = _full_year(int(parts["y"]))
    # A review is not from before there were files of them.
    return _date(year, parts["m"], parts["d"]) if year >= 1970 else None


def _order_of(matches: Sequence[re.Match[str]], column: str) -> str:
    """Returns the one order in which the dates exist, and raises if there is none."""
    readings = {order: [_in_order(each, order) for each in matches] for order in ORDERS}
    candidates = _likely_orders(readings)
    if len(candidates) > 1 and matches[0]["separator"] != "-":
        # A short year comes first only with dashes.
        candidates = [order for order in candidates if order != "ymd"]
    best = candidates[0]
    for other in ORDERS:
        rows = list(zip(matches, readings[best], readings[other], strict=True))
        advice = (
            f"Say which to read with `date_order` (--date-order {best}, or "
            f"--date-order {other})."
        )
        differing = [match[0] for match, ours, theirs in rows if ours != theirs]
        if differing and other in candidates:
            raise DataError(
                f"{column}: the date {differing[0]} is ambiguous, since the column does "
                f"not settle the order of day, month and year. {advice}"
            )
        # A few dates that fit only another order are slips, and more are a mixture.
        misfits = [match[0] for match, ours, theirs in rows if theirs and not ours]
        if len(misfits) > 0.01 * len(matches):
            raise DataError(
                f"{column}: the dates mix two orders, so some are ambiguous. "
                f"{len(misfits):,} of them, such as {misfits[0]}, do not fit the order "
                f"of the others. {advice}"
            )
    return best


def _likely_orders(readings: dict[str, list[Day]]) -> list[str]:
    """Returns the orders that read most dates, but for any that spreads them widely."""
    days = {order: list(filter(None, each)) for order, each in readings.items()}
    most = max(map(len, days.values()))
    if not most:
        return [ORDERS[0]]
    spans = {
        order: (max(each) - min(each)).days
        for order, each in days.items()
        if len(each) == most
    }
    longest_likely = 5 * min(spans.values()) + 1000
    return [order for order, span in spans.items() if span <= longest_likely]


def _in_joined_files(matches: Sequence[re.Match[str] | None]) -> dict[int, Day]:
    """Reads by row a column that has long runs of both orders, as joined exports do.

    A date that fits both takes the order of the dates on both sides of it, and must then
    lie within the span of those that fit only one.
    """
    readings: dict[int, dict[str, datetime.date]] = {}
    for row, match in enumerate(matches):
        if match and len(match["last"]) == 4:
            both = {order: _in_order(match, order) for order in ("dmy", "mdy")}
            readings[row] = {order: day for order, day in both.items() if day}
    settled_rows = [row for row, fits in readings.items() if len(fits) == 1]
    orders = [next(iter(readings[row])) for row in settled_rows]
    switches = sum(before != after for before, after in itertools.pairwise(orders))
    if not switches:
        return {}
    switches_by_chance = 2 * orders.count("dmy") * orders.count("mdy") / len(orders)
    if switches > 0.2 * switches_by_chance:
        return {}
    settled = {
        row: readings[row][order] for row, order in zip(settled_rows, orders, strict=True)
    }
    margin = datetime.timedelta(31)
    first = min(settled.values()) - margin
    last = max(settled.values()) + margin
    days: dict[int, Day] = dict(settled)
    for row in readings.keys() - settled.keys():
        place = bisect.bisect(settled_rows, row)
        nearby_orders = orders[max(place - 2, 0) : place + 2]
        candidates = {readings[row].get(order) for order in nearby_orders}
        fitting = [day for day in candidates if day and first <= day <= last]
        days[row] = fitting[0] if len(fitting) == 1 else None
    return days


def _from_figures(text: str) -> Day:
    """Reads a date whose figures can have only one order."""
    match = _QUARTER.fullmatch(text)
    if match:
        year_before, quarter, year_after = match.groups()
        year = year_before or year_after
        return _date(year, 3 * int(quarter) - 2) if year else None
    match = re.fullmatch(r"(?P<month>\d\d?)[-/.](?P<year>\d{4})", text)
    if match:
        return _date(match["year"], match["month"])
    match = _COMPACT.fullmatch(text)
    if match:
        return _date(match["year"], match["month"] or 1, match["day"])
    match = _COUNT.fullmatch(text)
    if match:
        return _from_count(int(match[1]))
    match = _VIETNAMESE.search(text)
    if match:
        day, month, year = match.groups()
        return _date(year, month, day)
    match = _YEAR_FIRST.search(text)
    if not match:
        return None
    year, month, day = match.groups()
    # "2024. 3 March" has more to it than these figures.
    is_whole = day or not text[match.end() :].strip("月월 ")
    return _date(year, month, day) if is_whole else None


def _from_count(number: int) -> Day:
    """Reads a spreadsheet's count of days, or Unix time in seconds or milliseconds."""
    if number < 80_000:
        return _EXCEL_START + datetime.timedelta(number) if number > 20_000 else None
    seconds = number // 1000 if number > 10**11 else number
    return _UNIX_START + datetime.timedelta(seconds=seconds)


def _languages_for(texts: Sequence[str], today: Day) -> list[str]:
    """Returns the languages that read some of the texts, the best first."""
    some = texts[:: max(len(texts) // 12, 1)]
    languages: dict[str, set[str]] = {}
    for language in _LANGUAGES.split():
        read = {text for text in some if _from_words(text, language, today)}
        if read and not any(read <= earlier for earlier in languages.values()):
            languages[language] = read
        if len(set().union(*languages.values())) == len(some):
            break
    return sorted(languages, key=lambda language: -len(languages[language]))


def _from_words(text: str, language: str, today: Day) -> Day:
    """Reads a date with its month in words. It must account for every figure in it."""
    figures = [int(x) for x in re.findall(r"\d+", text)]
    words = text.split()
    if not (re.search(r"\b\d{4}\b", text) or len(figures) == 2):
        if not today:
            return None
        return _relative(text, language, today) or _latest(text, language, today)
    # The date may follow other words, as in "Reviewed in Canada on March 3, 2024".
    for first in range(max(len(words) - 6, 0), len(words)):
        found = _parser(language).get_date_data(" ".join(words[first:]))
        if not found.date_obj:
            continue
        day = found.date_obj.date()
        stated = [[day.day, day.year], [day.year, day.day], [day.day, day.year % 100]]
        if found.period == "month":
            stated += [[day.year], [day.year % 100]]
        if figures in stated and found.period != "year":
            return _date(day.year, day.month, day.day)
    return None


@functools.cache
def _parser(language: str, today: Day = None) -> Any:
    from dateparser.date import DateDataParser

    settings: Any = {"PARSERS": ["absolute-time"], "REQUIRE_PARTS": ["month", "year"]}
    settings |= {"PREFER_DAY_OF_MONTH": "first", "DATE_ORDER": "DMY"}
    if today:
        noon = datetime.datetime.combine(today, datetime.time(12))
        settings = {"PARSERS": ["relative-time"], "RELATIVE_BASE": noon}
    return DateDataParser([language], settings=settings)


def _relative(text: str, language: str, today: datetime.date) -> Day:
    found = _parser(language, today).get_date_data(re.sub(r"(?i)^edited ", "", text))
    return found.date_obj and found.date_obj.date()


def _latest(text: str, language: str, today: datetime.date) -> Day:
    """Reads a day and a month without a year, as the last such day up to `today`."""
    figures = re.findall(r"\d+", text)
    if len(figures) != 1:
        return None
    for year in (today.year, today.year - 1):
        day = _from_words(f"{text} {year}", language, None)
        if day and day <= today and day.day == int(figures[0]):
            return day
    return None


def are_relative(cells: Iterable[Any]) -> bool:
    """Tells whether most cells need to know the day, as "3 weeks ago" and "4 May" do."""
    some = [*dict.fromkeys(filter(None, map(cell_text, cells)))][:12]
    alone = read_dates(some, order="dmy")
    counted = read_dates(some, order="dmy", today=datetime.date.today())
    return 2 * (alone.count(None) - counted.count(None)) > len(some)


def fits_both_orders(text: str) -> bool:
    """Tells whether a cell is a date with its day first, and with its month first too."""
    match = _NUMERIC.search(text)
    return bool(match and _in_order(match, "dmy") and _in_order(match, "mdy"))


def without_strays(days: Sequence[Day]) -> list[Day]:
    """Sets aside a computer's zero, and a few dates that lie a decade from the rest."""
    known = sorted(day for day in days if day and day != _UNIX_START)
    if not known:
        return [None] * len(days)
    most_strays = max(len(known) // 50, 1) if len(known) >= 5 else 0
    decade = datetime.timedelta(3650)
    first = known[0]
    last = known[-1]
    for count in range(1, most_strays + 1):
        if known[count] - known[count - 1] > decade:
            first = known[count]
        if known[-count] - known[-count - 1] > decade:
            last = known[-count - 1]
    return [day if day and first <= day <= last else None for day in days]
