"""A user's reviews in memory: each once, with its date, rating, language and group."""

import dataclasses
import datetime
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.data.datasets.rows import RowReader, as_table
from keras_cabsa.src.data.files.cells import cell_text, names_beside
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.prose import header_words
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.data.text.language import languages_of
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH
from keras_cabsa.src.data.text.stock_phrases import is_short, text_key
from keras_cabsa.src.reviews.reading import dates, ratings
from keras_cabsa.src.reviews.reading.cleaning import masked
from keras_cabsa.src.reviews.reading.date_columns import date_columns
from keras_cabsa.src.reviews.reading.source import Answer, ReviewSource
from keras_cabsa.src.reviews.reading.stored_findings import StoredFindings
from keras_cabsa.src.reviews.reading.totals import count_totals
from keras_cabsa.src.utils.checks import check_choice

Rows = Sequence[Mapping[str, Any]]
OWN_COLUMNS = ("row", "texts", "date", "rating", "language")
_NAMES = re.compile(
    r"name|company|brand|site|app|product|bank|airline|hotel|shop|store|employer|business"
)
_MAX_NAMES = 200
_FEWEST_IDS = 10
MAX_GROUPS = 2000


@dataclasses.dataclass
class Reviews:
    """What was read. Its tables are indexed by the source's `row`, from 0.

    Attributes:
        table: The `OWN_COLUMNS`, then the group and the kept columns.
        answers: Each review's texts that say something.
        choices: Every choice that was made, as `inspect` shows them.
        counts: How many rows there are of each kind, such as "empty".
        names: Short values that many rows share, such as the company's name.
        headers: The words of each of the source's headers.
        stored: The source's own findings, if Spark wrote it.
    """

    name: str
    path: Path | None
    table: pd.DataFrame
    answers: dict[int, list[Answer]]
    choices: dict[str, Any]
    counts: dict[str, int]
    group_column: str | None
    names: list[str]
    headers: list[str]
    stored: StoredFindings | None

    @property
    def groups(self) -> pd.Series | None:
        return self.table[self.group_column] if self.group_column else None

    def described(self) -> str:
        """Returns a line on the columns that were taken."""
        parts = [
            f"{what} from {' and '.join(map(repr, self.choices[key]))}"
            if key in self.choices
            else f"no {what}"
            for what, key in (("text", "texts"), ("dates", "date"), ("ratings", "rating"))
        ]
        return printable(f"Read {len(self.table):,} reviews, with {'; '.join(parts)}.")


def read_reviews(
    source: Any,
    *,
    text_column: Any = None,
    date_column: str | None = None,
    date_order: str | None = None,
    today: Any = None,
    rating_column: str | None = None,
    best_rating: float | None = None,
    by: str | None = None,
    keep: Iterable[str] | str = (),
    since: Any = None,
    until: Any = None,
    **options: Any,
) -> Reviews:
    """The arguments are those of `summarize`."""
    check_choice("date_order", date_order, (None, *dates.ORDERS))
    today, first, last = (
        _day("today", today),
        _day("since", since),
        _day("until", until, last=True),
    )
    source = as_table(source)
    RowReader(source).check_size()
    read = ReviewSource(source, text_column, **options)
    group = read.column(by) if by else None
    kept = [*map(read.column, [keep] if isinstance(keep, str) else keep)]
    rows, texts, counts = [], [], Counter[str]()
    stored = StoredFindings(read.analysis) if read.analysis else None
    for cells in read.rows():
        if read.is_personal(cells.values):
            cells.values.update(dict.fromkeys(read.texts))
            read.choices.warnings["personal"] = (
                "answers that give a name, an address or a contact were counted as empty"
            )
        rows.append(cells.values)
        texts.append({name: _text(cells.values.get(name), counts) for name in read.texts})
        if stored:
            stored.take(cells, texts[-1][read.texts[0]] or "")
    if stored:
        read.choices.detected["findings"] = stored.column
    if totals := count_totals(rows, read.texts):
        rows, texts = rows[:-totals], texts[:-totals]
        read.sample_again(rows)
    table = pd.DataFrame({"row": range(len(rows)), "texts": texts})
    table["date"] = pd.to_datetime(
        _dates(read, rows, date_column, date_order, today, counts)
    )
    table["rating"] = pd.Series(
        _ratings(read, rows, rating_column, best_rating), dtype=float
    )
    is_repeat = _repeats(read, rows, table.date)
    is_within = _within(read, table.date, first, last)
    counts["duplicate"] = int((is_repeat & is_within).sum())
    counts["outside_the_dates"] = int((~is_within).sum())
    own = names_beside(dict.fromkeys(filter(None, [group, *kept])), OWN_COLUMNS)
    for name, renamed in own.items():
        column = pd.Series([row.get(name) for row in rows], dtype=object)
        table[renamed] = _groups(column) if name == group else column
    if group and (count := table[own[group]].nunique()) > MAX_GROUPS:
        raise DataError(
            f"{read.name}: {group!r} has {count:,} values, and a report compares at most "
            f"{MAX_GROUPS:,} groups."
        )
    table = table[is_within & ~is_repeat].copy()
    answers = {at: read.answers({**rows[at], **texts[at]}) for at in table.row}
    if not any(answers.values()):
        where = " between those dates" if first or last else ""
        raise DataError(f"{read.name}: there is no review with any text{where}.")
    found = languages_of([" ".join(x.text for x in own) for own in answers.values()])
    table.insert(4, "language", pd.Series(found, table.index, dtype=object))
    has_text = table.texts.map(lambda texts: any(texts.values()))
    counts["empty"] = int((~has_text).sum())
    counts["non_answer"] = int(has_text.sum()) - sum(map(bool, answers.values()))
    counts["unreadable"] = read.reader.dropped["bad row"]
    if "date" in read.choices.detected:
        counts["undated"] = int(table.date.isna().sum())
    read.choices.detected["languages"] = dict(Counter(filter(None, found)).most_common())
    read.reader.warn(unused=("aspect", "label"))
    path = read.reader.path
    return Reviews(
        path.name if path else "reviews",
        path,
        table,
        answers,
        read.choices.detected,
        {"reviews": len(table), "very_long": 0} | counts,
        own.get(group),
        _shared_names(read),
        [*map(header_words, read.sample)],
        stored,
    )


def _day(name: str, value: Any, *, last: bool = False) -> pd.Timestamp | None:
    """Reads an option. "2025-06" begins on its first day, and ends on its `last`."""
    if value is None:
        return None
    text = str(value).strip()[:10]
    try:
        datetime.date.fromisoformat(f"{text}-01-01"[:10])
    except ValueError:
        raise ValueError(
            f"`{name}` (--{name}) must be as 2025-01-31, got {value!r}."
        ) from None
    period = pd.Period(text)
    return (period.end_time if last else period.start_time).normalize()


def _text(cell: Any, counts: Counter[str]) -> str | None:
    text = cell_text(cell).strip()
    counts["very_long"] += len(text) > MAX_TEXT_LENGTH
    return masked(text[:MAX_TEXT_LENGTH])[:MAX_TEXT_LENGTH] or None


def _merged(
    rows: Rows, names: Sequence[str], read: Callable[[str], list[Any]]
) -> tuple[list[Any], list[str]]:
    """Returns the first column's values, filled in from the columns of other rows."""
    values, used = read(names[0]), [names[0]]
    for name in names[1:]:
        filled = [at for at, row in enumerate(rows) if cell_text(row.get(name)).strip()]
        if all(values[at] is None for at in filled):
            pairs = zip(values, read(name), strict=True)
            values, used = [b if a is None else a for a, b in pairs], [*used, name]
    return values, used


def _dates(
    read: ReviewSource,
    rows: Rows,
    named: str | None,
    order: str | None,
    today: Any,
    counts: Counter[str],
) -> list[Any]:
    others = read.other_columns()
    merits, relative = ({read.column(named): ()}, []) if named else date_columns(others)
    names, doubts = [*merits] or (relative if today else []), read.choices.warnings
    advice = "say when the file was made with `today` (--today 2025-01-31)"
    if not names:
        if relative:
            read.choices.detected["unread_dates"] = relative
            doubts["date"] = (
                f'{relative[0]!r} has dates like "3 weeks ago". To use them, {advice}'
            )
        return [None] * len(rows)

    def days_in(name: str) -> list[Any]:
        cells, place = [row.get(name) for row in rows], f"{read.name}, column {name!r}"
        return dates.read_dates(cells, place, order, today and today.date())

    days, used = _merged(rows, names, days_in)
    cells = (cell_text(row.get(names[0])).strip() for row in rows)
    unread = [cell for cell, day in zip(cells, days, strict=True) if cell and not day]
    example = f", such as {unread[0][:40]!r}" if unread else ""
    if unread and not today and dates.are_relative(unread):
        example += f". To read those, {advice}"
    elif unread and dates.fits_both_orders(unread[0]):
        example += ", since the column has both day-first and month-first dates"
    if named and sum(map(bool, days)) <= len(unread):
        raise DataError(
            f"{read.name}: most cells of {names[0]!r} are not dates{example}."
        )
    if unread:
        doubts["date"] = (
            f"{len(unread):,} date(s) in {names[0]!r} cannot be read{example}"
        )
    plausible = dates.without_strays(days)
    counts["stray_date"] = sum(map(bool, days)) - sum(map(bool, plausible))
    read.choices.detected["date"] = used
    if passed := [name for name in names if name not in used]:
        read.choices.detected["other_dates"] = passed
        is_tied = bool(merits) and merits[passed[0]] == merits[names[0]]
        if is_tied and _often_differ(days, rows, passed[0]):
            doubts["date column"] = (
                f"{names[0]!r} dates the reviews, but {passed[0]!r} is as likely. Name "
                "the right one with `date_column` (--date-column)"
            )
    return plausible


def _often_differ(days: Sequence[Any], rows: Rows, name: str) -> bool:
    """A second column may hold the same times in another form, which leaves no doubt."""
    cells = [row.get(name) for row in rows[:200]]
    readings = (dates.read_dates(cells, order=order) for order in dates.ORDERS)
    return all(sum(map(operator.ne, days, own)) > 0.1 * len(cells) for own in readings)


def _ratings(
    read: ReviewSource, rows: Rows, named: str | None, best: float | None
) -> list[Any]:
    by_row = zip(*(read.sample[name] for name in read.texts), strict=True)
    moods = np.array([*map(ratings.mood_of, by_row)])
    scales = [] if named else ratings.rating_columns(read.other_columns(), moods)
    if named or (scales and best is not None):
        name = read.column(named) if named else scales[0].column
        if not (found := ratings.scale_of(name, read.sample[name], moods, best)):
            raise DataError(f"{read.name}: {_no_ratings_in(name, read.sample[name])}.")
        scales = [found]
    if not scales:
        if unread := ratings.unread_column(read.other_columns()):
            read.choices.warnings["rating"] = _no_ratings_in(unread, read.sample[unread])
        return [None] * len(rows)
    scale = scales[0]
    if best is None and scale.best > scale.worst and scale.sureness < -1.5:
        read.choices.warnings["rating"] = (
            f"{scale.best:g} is taken as the best rating in {scale.column!r}, but the "
            "texts hint that it is the worst. Say which is best with `best_rating` "
            "(--best-rating)"
        )
    alike = {
        x.column: x for x in scales if (x.worst, x.best) == (scale.worst, scale.best)
    }
    values, used = _merged(
        rows, [*alike], lambda x: [alike[x].read(row.get(x)) for row in rows]
    )
    read.choices.detected["rating"] = used
    read.choices.detected["rating_scale"] = {"worst": scale.worst, "best": scale.best}
    if passed := [x.column for x in scales if x.column not in used]:
        read.choices.detected["other_ratings"] = passed
    return values


def _no_ratings_in(name: str, cells: Sequence[Any]) -> str:
    example = next(filter(None, map(cell_text, cells)), "")[:40]
    return (
        f"most cells of {name!r}, such as {example!r}, are not ratings. Those are as 4, "
        '4/5 or "4 stars", on a scale within 0 to 100'
    )


def _repeats(read: ReviewSource, rows: Rows, days: pd.Series) -> pd.Series:
    """Tells which reviews repeat an earlier one.

    A long text does so whatever its other cells. Two people can both write a short one,
    so its whole row must repeat, and the file must show that such a row is a copy.
    """
    # Masks would hide the order numbers that tell two complaints apart.
    texts = [
        " ".join(cell_text(row.get(x))[:MAX_TEXT_LENGTH] for x in read.texts)
        for row in rows
    ]
    keys = pd.Series([text_key(text) or text.strip() for text in texts], dtype=object)
    if read.has_a_row_an_aspect():
        return keys.duplicated() & (keys != "")
    is_long = pd.Series([not is_short(text) for text in texts], dtype=bool)
    alike = keys.groupby([keys, _other_cells(rows, read.texts)], sort=False)
    earlier_rows = alike.cumcount()
    made = read.choices.detected
    shared = [*read.texts, *made.get("date", []), *made.get("rating", [])]
    if _are_ids(_other_cells(rows, shared)[earlier_rows == 0]):
        is_copy = earlier_rows > 0
    else:
        times = _times_exported(alike.transform("size").where(is_long), days)
        is_copy = earlier_rows % times > 0
    return is_copy | (is_long & keys.duplicated())


def _other_cells(rows: Rows, names: Sequence[str]) -> pd.Series:
    """Returns each row's cells outside these columns, as one text without spaces."""
    joined = []
    for row in rows:
        cells = [cell_text(cell) for name, cell in row.items() if name not in names]
        joined.append("|".join("".join(cell.split()) for cell in cells))
    return pd.Series(joined, dtype=object)


def _are_ids(cells: pd.Series) -> bool:
    """Tells whether nearly every review has cells of its own, such as an id or a name."""
    return cells.nunique() >= max(0.9 * len(cells), _FEWEST_IDS)


def _times_exported(copies: pd.Series, days: pd.Series) -> np.ndarray:
    """Returns how many overlapping exports hold each row's day.

    Args:
        copies: How often the file has each row with a long text. The others are NaN.
        days: Each row's day. One without a long text goes by the days on both sides.
    """
    by_day = copies.groupby(days).min()
    by_day = np.fmin(by_day.ffill(), by_day.bfill())
    return by_day.reindex(days).fillna(1).to_numpy()


def _within(read: ReviewSource, days: pd.Series, first: Any, last: Any) -> pd.Series:
    if first is None and last is None:
        return pd.Series(True, days.index)
    if days.isna().all():
        raise DataError(
            f"{read.name}: `since` and `until` need dates. Name their column with "
            "`date_column` (--date-column)."
        )
    return days.between(first or days.min(), last or days.max())


def _groups(cells: pd.Series) -> pd.Series:
    """Spellings that differ in case or spacing are one group, under the commonest."""
    names = [" ".join(cell_text(cell).split()) for cell in cells]
    usual = {x.casefold(): x for x, _ in reversed(Counter(names).most_common())}
    return pd.Series([usual[name.casefold()] or None for name in names], dtype=object)


def _shared_names(read: ReviewSource) -> list[str]:
    names = []
    for column, cells in read.sample.items():
        if column not in read.texts and _NAMES.search(header_words(column)):
            counts = Counter(
                cell for cell in cells if isinstance(cell, str) and len(cell) < 50
            )
            names += [name for name, count in counts.most_common(_MAX_NAMES) if count > 2]
    return names
