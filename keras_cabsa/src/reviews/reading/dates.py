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
    r"(T|\b)\d\d?[:h]\d\d(:\d\d([.,]\d+)?)?( ?[ap]\.?m\b\.?)?( ?(Z|UTC|GMT|Uhr))?"
    r"( ?[+-]\d\d?(:?\d\d)?\b)?( ?\(?(?-i:[A-Z]{3,4})\b\)?)?",
    re.IGNORECASE,
)
_NUMERIC = re.compile(
    r"(?<![\d/.-])(\d\d?) ?([./ -]) ?(\d\d?)[ ,]?\2 ?(\d{4}|\d\d)(?![\d.-]\d|\d)"
)
_YEAR_FIRST = re.compile(
    r"(?<!\d)(\d{4}) ?[-/.年년] ?(\d\d?)(?: ?[-/.月월] ?(\d\d?))?(?![\d])"
)
_QUARTER = re.compile(r"(?:(\d{4})[ /-]?)?[QT]([1-4])(?:[ /-]?(\d{4}))?", re.IGNORECASE)
_EXCEL_START = datetime.date(1899, 12, 30)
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
    texts = [_TIME.sub(" ", cell_text(cell)[:100]).strip() for cell in cells]
    distinct = [*filter(None, dict.fromkeys(texts))]
    numeric = {
        x: m for x in distinct if not _YEAR_FIRST.search(x) and (m := _NUMERIC.search(x))
    }
    joined = {} if order else _in_joined_files([numeric.get(text) for text in texts])
    order = order or ("dmy" if joined else _order_of([*numeric.values()], column))
    days = {text: _in_order(match, order) for text, match in numeric.items()}
    worded = []
    for text in (x for x in distinct if x not in numeric):
        days[text] = _from_figures(text)
        if days[text] is None and any(map(str.isalpha, text)):
            worded.append(text)
    for language in _languages_for(worded, today):
        days |= {x: _from_words(x, language, today) for x in worded if days[x] is None}
    return [joined.get(at, days.get(text)) for at, text in enumerate(texts)]


def _date(year: Any, month: Any, day: Any = 1) -> Day:
    with contextlib.suppress(ValueError):
        if 1900 <= int(year) < 2200:
            return datetime.date(int(year), int(month), int(day or 1))
    return None


def _in_order(match: re.Match[str], order: str) -> Day:
    parts = dict(zip(order, match.group(1, 3, 4), strict=True))
    if len(parts["y"]) != 2:
        return _date(parts["y"], parts["m"], parts["d"])
    # A review is not from the future, nor from before there were files of them.
    year, now = 2000 + int(parts["y"]), datetime.date.today().year
    year -= 100 * (year > now + 1)
    return _date(year, parts["m"], parts["d"]) if year >= 1970 else None


def _order_of(matches: Sequence[re.Match[str]], column: str) -> str:
    """Returns the one order in which the dates exist, and do not span decades."""
    readings = {x: [_in_order(match, x) for match in matches] for x in ORDERS}
    counts = {x: sum(map(bool, days)) for x, days in readings.items()}
    best = [x for x in ORDERS if counts[x] == max(counts.values())]
    if not counts[best[0]]:
        return best[0]
    spans = {
        x: (max(filter(None, readings[x])) - min(filter(None, readings[x]))).days
        for x in best
    }
    best = [x for x in best if spans[x] <= 5 * min(spans.values()) + 1000]
    if (
        len(best) > 1 and matches[0][2] != "-"
    ):  # A short year comes first only with dashes.
        best = [x for x in best if x != "ymd"]
    taken = readings[best[0]]
    for other in ORDERS:
        pairs = [*zip(matches, taken, readings[other], strict=True)]
        # A few dates that fit only another order are slips, and more are a mixture.
        mixed = [match for match, ours, theirs in pairs if theirs and not ours]
        unsure = [
            match for match, ours, theirs in pairs if other in best and ours != theirs
        ]
        advice = (
            f"Say which to read with `date_order` (--date-order {best[0]}, or "
            f"--date-order {other})."
        )
        if unsure:
            raise DataError(
                f"{column}: the date {unsure[0][0]} is ambiguous, since the column does "
                f"not settle the order of day, month and year. {advice}"
            )
        if len(mixed) > 0.01 * len(matches):
            raise DataError(
                f"{column}: the dates mix two orders, so some are ambiguous. "
                f"{len(mixed):,} of them, such as {mixed[0][0]}, do not fit the order of "
                f"the others. {advice}"
            )
    return best[0]


def _in_joined_files(matches: Sequence[re.Match[str] | None]) -> dict[int, Day]:
    """Reads by row a column that has long runs of both orders, as joined exports do.

    A date that fits both takes the order of the dates on both sides of it, and must then
    lie within the span of those that fit only one.
    """
    readings = {
        at: (_in_order(match, "dmy"), _in_order(match, "mdy"))
        for at, match in enumerate(matches)
        if match and len(match[4]) == 4
    }
    settled = {
        at: pair.index(None) == 0
        for at, pair in readings.items()
        if pair.count(None) == 1
    }
    rows, orders = [*settled], [*settled.values()]
    switches = sum(a != b for a, b in itertools.pairwise(orders))
    by_chance = 2 * sum(orders) * orders.count(False) / max(len(orders), 1)
    if not 0 < switches <= 0.2 * by_chance:
        return {}
    days = {at: readings[at][is_mdy] for at, is_mdy in settled.items()}
    known, margin = [*filter(None, days.values())], datetime.timedelta(31)
    first, last = min(known) - margin, max(known) + margin
    for at in readings.keys() - settled.keys():
        place = bisect.bisect(rows, at)
        fitting = {
            readings[at][is_mdy] for is_mdy in orders[max(place - 2, 0) : place + 2]
        }
        fitting = {day for day in fitting if day and first <= day <= last}
        days[at] = fitting.pop() if len(fitting) == 1 else None
    return days


def _from_figures(text: str) -> Day:
    if (match := _QUARTER.fullmatch(text)) and (match[1] or match[3]):
        return _date(match[1] or match[3], 3 * int(match[2]) - 2)
    if match := re.fullmatch(r"(\d\d?)[-/.](\d{4})", text):
        return _date(match[2], match[1])
    if match := re.fullmatch(
        r"((?:19|20)\d\d)(?:(\d\d)(?:(\d\d)(?:[T ]?\d{4}(?:\d\d)?Z?)?)?)?", text
    ):
        return _date(match[1], match[2] or 1, match[3])
    if match := re.fullmatch(r"(\d{5}|\d{9,10}|\d{12,13})([.,]\d+)?", text):
        number = int(match[1])
        if number < 80_000:  # A spreadsheet's count of days.
            return _EXCEL_START + datetime.timedelta(number) if number > 20_000 else None
        seconds = number // 1000 if number > 10**11 else number
        return datetime.date(1970, 1, 1) + datetime.timedelta(seconds=seconds)
    match = _YEAR_FIRST.search(text)
    # "2024. 3 March" has more to it than these figures.
    is_whole = match and (match[3] or not text[match.end() :].strip("月월 "))
    return _date(*match.groups()) if match and is_whole else None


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
        return _relative(text, language, today) if today else None
    # The date may follow other words, as in "Reviewed in Canada on March 3, 2024".
    for first in range(max(len(words) - 6, 0), len(words)):
        found = _parser(language).get_date_data(" ".join(words[first:]))
        if not found.date_obj:
            continue
        day = found.date_obj.date()
        stated = [[day.year], [day.year % 100]] if found.period == "month" else []
        stated += [[day.day, day.year], [day.year, day.day], [day.day, day.year % 100]]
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


def are_relative(cells: Iterable[Any]) -> bool:
    """Tells whether most cells are as "3 weeks ago"."""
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
    known = sorted(day for day in days if day and day != datetime.date(1970, 1, 1))
    if not known:
        return [None] * len(days)
    few, gap = max(len(known) // 50, len(known) >= 5), datetime.timedelta(3650)
    first = max(
        (at for at in range(1, few + 1) if known[at] - known[at - 1] > gap), default=0
    )
    last = min(
        (-at - 1 for at in range(1, few + 1) if known[-at] - known[-at - 1] > gap),
        default=-1,
    )
    return [day if day and known[first] <= day <= known[last] else None for day in days]
