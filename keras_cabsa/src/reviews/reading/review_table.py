"""A user's reviews in memory: each once, with its date, rating, language and group."""

import dataclasses
import datetime
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from keras_cabsa.src.data.datasets.records import Omission
from keras_cabsa.src.data.datasets.rows import RowReader, as_table
from keras_cabsa.src.data.files.cells import cell_text, names_beside
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.word_lists import HINTS, header_words
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.data.text.language import languages_of
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH
from keras_cabsa.src.reviews.reading import dates, evidence, ratings, roles, set_aside
from keras_cabsa.src.reviews.reading.cleaning import masked
from keras_cabsa.src.reviews.reading.evidence import FindOpinions, ReviewText
from keras_cabsa.src.reviews.reading.source import ReviewSource
from keras_cabsa.src.reviews.reading.stored_findings import StoredFindings
from keras_cabsa.src.utils.checks import check_choice

Rows = Sequence[Mapping[str, Any]]

OWN_COLUMNS = ("row", "texts", "date", "rating", "language")
MAX_GROUPS = 2000
_MAX_NAMES = 200
# The kinds of row that are counted, and are not among the reviews.
_LEFT_OUT = ("duplicate", "outside_the_dates", "unreadable", "totals", "closed_answer")
_TODAY_ADVICE = "say when the file was made with `today` (--today 2025-01-31)"


@dataclasses.dataclass(frozen=True)
class ReadingRecord:
    """What was read and what was not, for whoever is sent the report.

    Attributes:
        text_columns, date_columns, rating_columns: The headers that gave each, if any.
        worst_rating, best_rating: The ends of the scale as the file has them.
        rows_left_out: How many rows are not among the reviews, by reason.
        warnings: Each warning of the reader, as a sentence.
    """

    text_columns: list[str]
    date_columns: list[str]
    rating_columns: list[str]
    worst_rating: float | None
    best_rating: float | None
    rows_left_out: dict[str, int]
    warnings: list[str]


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
        record: What a report must say of the reading.
    """

    name: str
    path: Path | None
    table: pd.DataFrame
    answers: dict[int, list[ReviewText]]
    choices: dict[str, Any]
    counts: dict[str, int]
    group_column: str | None
    names: list[str]
    headers: list[str]
    stored: StoredFindings | None
    record: ReadingRecord

    @property
    def groups(self) -> pd.Series | None:
        return self.table[self.group_column] if self.group_column else None

    def described(self) -> str:
        """Returns a line on the columns that were taken."""
        columns = {
            "text": self.record.text_columns,
            "dates": self.record.date_columns,
            "ratings": self.record.rating_columns,
        }
        parts = [
            f"{what} from {' and '.join(map(repr, names))}" if names else f"no {what}"
            for what, names in columns.items()
        ]
        return printable(f"Read {len(self.table):,} reviews, with {'; '.join(parts)}.")


def read_reviews(
    source: Any,
    *,
    text_column: str | Iterable[str] | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    today: str | datetime.date | None = None,
    rating_column: str | None = None,
    best_rating: float | None = None,
    by: str | None = None,
    keep: Iterable[str] | str = (),
    since: str | datetime.date | None = None,
    until: str | datetime.date | None = None,
    find_opinions: FindOpinions | None = None,
    **options: Any,
) -> Reviews:
    """Reads a file, a table or a list of texts, and warns of what it could not.

    `find_opinions` settles what the cells leave in doubt. The other arguments are those
    of `summarize`.
    """
    check_choice("date_order", date_order, (None, *dates.ORDERS))
    export_day = _day_option("today", today)
    first_day = _day_option("since", since)
    last_day = _day_option("until", until, at_end=True)
    source = as_table(source)
    RowReader(source).check_size()
    read = ReviewSource(source, text_column, find_opinions=find_opinions, **options)
    group = read.column(by) if by else None
    kept = [read.column(name) for name in ([keep] if isinstance(keep, str) else keep)]
    counts = Counter({"very_long": 0})
    stored = StoredFindings(read.analysis) if read.analysis else None
    rows, texts = _read_rows(read, stored, counts)
    is_closed = pd.Series(read.spread_closed_answers(rows), dtype=bool)
    detected = read.choices.detected

    table = pd.DataFrame({"row": range(len(rows)), "texts": texts})
    days = _read_dates(read, rows, date_column, date_order, export_day, counts)
    table["date"] = pd.to_datetime(days)
    values = _read_ratings(read, rows, rating_column, best_rating, counts)
    table["rating"] = pd.Series(values, dtype=float)
    own_names = _add_own_columns(table, read, rows, group, kept)

    is_repeat = set_aside.find_repeats(
        rows,
        table.date,
        read.texts,
        read.texts + detected.get("date", []) + detected.get("rating", []),
        has_a_row_an_aspect=read.has_a_row_an_aspect(),
    )
    is_within = _within(read, table.date, first_day, last_day)
    counts["duplicate"] = int((is_repeat & is_within & ~is_closed).sum())
    if is_closed.any():
        counts["closed_answer"] = int((is_closed & is_within).sum())
    counts["outside_the_dates"] = int((~is_within).sum())
    table = table[is_within & ~is_repeat & ~is_closed].copy()

    answers = {row: read.answers({**rows[row], **texts[row]}) for row in table.row}
    if not any(answers.values()):
        where = " between those dates" if first_day or last_day else ""
        raise DataError(f"{read.name}: there is no review with any text{where}.")
    joined = [" ".join(answer.text for answer in each) for each in answers.values()]
    languages = languages_of(joined)
    column = pd.Series(languages, table.index, dtype=object)
    table.insert(OWN_COLUMNS.index("language"), "language", column)
    detected["languages"] = dict(Counter(filter(None, languages)).most_common())

    with_text = sum(any(each.values()) for each in table.texts)
    counts["empty"] = len(table) - with_text
    counts["non_answer"] = with_text - sum(map(bool, answers.values()))
    counts["unreadable"] = read.reader.dropped[Omission.BAD_ROW.value]
    if "date" in detected:
        counts["undated"] = int(table.date.isna().sum())
    read.reader.warn()
    path = read.reader.path
    return Reviews(
        name=path.name if path else "reviews",
        path=path,
        table=table,
        answers=answers,
        choices=detected,
        counts={"reviews": len(table), **counts},
        group_column=own_names.get(group),
        names=_shared_names(read),
        headers=[header_words(name) for name in read.sample],
        stored=stored,
        record=_record(read, counts),
    )


def _record(read: ReviewSource, counts: Mapping[str, int]) -> ReadingRecord:
    detected = read.choices.detected
    scale = detected.get("rating_scale", {})
    # A report is sent on, so it names no folder, and no contact from a quoted cell.
    path = read.reader.path
    messages = [
        masked(message.replace(str(path), path.name) if path else message)
        for message in read.reader.messages()
    ]
    return ReadingRecord(
        text_columns=read.texts,
        date_columns=detected.get("date", []),
        rating_columns=detected.get("rating", []),
        worst_rating=scale.get("worst"),
        best_rating=scale.get("best"),
        rows_left_out={kind: counts[kind] for kind in _LEFT_OUT if counts.get(kind)},
        warnings=[printable(f"{each[0].upper()}{each[1:]}.") for each in messages],
    )


def _day_option(name: str, value: object, *, at_end: bool = False) -> pd.Timestamp | None:
    """Reads an option. "2025-06" is that month's first day or, `at_end`, its last."""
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
    return (period.end_time if at_end else period.start_time).normalize()


def _read_rows(
    read: ReviewSource, stored: StoredFindings | None, counts: Counter[str]
) -> tuple[list[dict[str, Any]], list[dict[str, str | None]]]:
    """Returns each row's cells and its masked texts, without any last rows of totals."""
    rows = []
    texts = []
    for row in read.rows():
        if read.is_personal(row.values):
            row.values.update(dict.fromkeys(read.texts))
            read.choices.warnings["personal"] = (
                "answers that give a name, an address or a contact were counted as empty"
            )
        shown = {name: _shown_text(row.values.get(name), counts) for name in read.texts}
        if stored:
            stored.take(row, shown[read.texts[0]] or "")
        rows.append(row.values)
        texts.append(shown)
    if stored:
        read.choices.detected["findings"] = stored.column
    totals = set_aside.count_totals(rows, read.texts)
    if totals:
        counts["totals"] = totals
        del rows[-totals:]
        del texts[-totals:]
        read.sample_again(rows)
    return rows, texts


def _shown_text(cell: object, counts: Counter[str]) -> str | None:
    text = cell_text(cell).strip()
    if len(text) > MAX_TEXT_LENGTH:
        counts["very_long"] += 1
    return masked(text[:MAX_TEXT_LENGTH])[:MAX_TEXT_LENGTH] or None


def _cells(rows: Rows, name: str) -> list[str]:
    return [cell_text(row.get(name)).strip() for row in rows]


def _read_dates(
    read: ReviewSource,
    rows: Rows,
    named: str | None,
    order: str | None,
    today: pd.Timestamp | None,
    counts: Counter[str],
) -> list[dates.Day]:
    """Returns each row's day, from the likeliest column and any that fill its gaps."""
    choices = read.choices
    undated: list[dates.Day] = [None] * len(rows)
    scores, relative = ({}, []) if named else roles.score_dates(read.other_columns())
    names = [read.column(named)] if named else list(scores)
    if not names and today:
        names = relative
    if not names:
        _warn_of_no_dates(read, relative)
        return undated
    first = names[0]
    used, cells = _date_cells(read, rows, first)
    for name in names[1:]:
        other_cells = _cells(rows, name)
        if not any(map(all, zip(cells, other_cells, strict=True))):
            # Two tools' exports lie one under the other, each with its own column.
            used.append(name)
    place = f"{read.name}, column {first!r}"
    days = dates.read_dates(cells, place, order, today and today.date())
    for name in [each for each in names[1:] if each in used]:
        other_cells = _cells(rows, name)
        place = f"{read.name}, column {name!r}"
        other_days = dates.read_dates(other_cells, place, order, today and today.date())
        cells = [own or other for own, other in zip(cells, other_cells, strict=True)]
        days = [own or other for own, other in zip(days, other_days, strict=True)]
    passed = [name for name in names if name not in used]
    for name in passed:
        if scores and scores[name] == scores[first] and _often_differ(days, rows, name):
            choices.detected["unread_dates"] = [first, name]
            choices.warnings["date"] = (
                f"{first!r} and {name!r} are as likely to date the reviews, so no date "
                "is used. Name the right one with `date_column` (--date-column)"
            )
            return undated
    unread = [cell for cell, day in zip(cells, days, strict=True) if cell and not day]
    if unread:
        example = _unread_date_example(unread, has_today=bool(today))
        counts["unread_date"] = len(unread)
        choices.warnings["date"] = (
            f"{len(unread):,} date(s) in {first!r} cannot be read{example}"
        )
    if named and sum(map(bool, days)) <= len(unread):
        cause = example if unread else ""
        raise DataError(f"{read.name}: most cells of {first!r} are not dates{cause}.")
    if dates.are_years(cells):
        choices.warnings["years"] = (
            f"{first!r} gives only years, so each date is 1 January"
        )
    plausible = dates.without_strays(days)
    counts["stray_date"] = sum(map(bool, days)) - sum(map(bool, plausible))
    choices.detected["date"] = used
    if passed:
        choices.detected["other_dates"] = passed
    return plausible


def _date_cells(read: ReviewSource, rows: Rows, name: str) -> tuple[list[str], list[str]]:
    """Returns the columns that make up a date, and each row's date as one text."""
    cells = _cells(rows, name)
    if not dates.are_years(cells):
        return [name], cells
    parts = roles.date_parts(read.other_columns(), name)
    joined = []
    for row in rows:
        cell_by_part = {part: cell_text(row.get(x)).strip() for part, x in parts.items()}
        joined.append(dates.join_parts(**cell_by_part))
    return list(parts.values()), joined


def _warn_of_no_dates(read: ReviewSource, relative: list[str]) -> None:
    """Warns if a column seems meant to date the reviews, and cannot be used."""
    if relative:
        example = next(filter(None, map(cell_text, read.sample[relative[0]])))
        read.choices.detected["unread_dates"] = relative
        read.choices.warnings["date"] = (
            f"{relative[0]!r} has dates like {example[:40]!r}. To use them, "
            f"{_TODAY_ADVICE}"
        )
        return
    name = roles.unreadable_dates(read.other_columns())
    if name:
        example = next(filter(None, map(cell_text, read.sample[name])))
        read.choices.detected["unread_dates"] = [name]
        read.choices.warnings["date"] = (
            f"most cells of {name!r}, such as {example[:40]!r}, are not dates, so no "
            "date is used. Name another column with `date_column` (--date-column)"
        )


def _unread_date_example(unread: Sequence[str], *, has_today: bool) -> str:
    example = f", such as {unread[0][:40]!r}"
    if not has_today and dates.are_relative(unread):
        return f"{example}. To read those, {_TODAY_ADVICE}"
    if dates.fits_both_orders(unread[0]):
        return f"{example}, since the column has both day-first and month-first dates"
    return example


def _often_differ(days: Sequence[dates.Day], rows: Rows, name: str) -> bool:
    """Tells whether another column's days, in any order, are often over a week away."""
    cells = _cells(rows[:200], name)
    for order in dates.ORDERS:
        pairs = zip(days, dates.read_dates(cells, order=order), strict=False)
        close = [
            own
            for own, other in pairs
            if not own or (other and abs(own - other).days <= 7)
        ]
        if len(close) >= 0.9 * len(cells):
            return False
    return True


def _read_ratings(
    read: ReviewSource,
    rows: Rows,
    named: str | None,
    best: float | None,
    counts: Counter[str],
) -> list[float | None]:
    """Returns each row's rating, and counts the filled cells that give none."""
    choices = read.choices
    dated = choices.detected.get("date", [])
    headers = {x: read.wording_of(x) for x in read.other_columns() if x not in dated}

    def read_polarities() -> dict[int, float] | None:
        return evidence.polarities(read.find_opinions, read.sampled_answers())

    chooser = roles.RatingChooser(read.sample, headers, read_polarities, choices)
    scales = chooser.choose(read.column(named) if named else None, best)
    values: list[float | None] = [None] * len(rows)
    if not scales:
        return values
    surprising = []
    for name, scale in scales.items():
        cells = _cells(rows, name)
        by_cell = {cell: scale.read(cell) for cell in set(cells)}
        for row, cell in enumerate(cells):
            if by_cell[cell] is not None:
                values[row] = by_cell[cell]
            elif cell:
                counts["unread_rating"] += 1
                if not ratings.says_unrated(cell):
                    surprising.append(cell)
    first, scale = next(iter(scales.items()))
    choices.detected["rating"] = list(scales)
    choices.detected["rating_scale"] = {"worst": scale.worst, "best": scale.best}
    if surprising:
        choices.warnings["unread ratings"] = (
            f"{len(surprising):,} cell(s) in {first!r} are not ratings from "
            f"{scale.low:g} to {scale.high:g}, such as {surprising[0][:40]!r}"
        )
    return values


def _add_own_columns(
    table: pd.DataFrame,
    read: ReviewSource,
    rows: Rows,
    group: str | None,
    kept: list[str],
) -> dict[str | None, str]:
    """Adds the group and the kept columns to `table`, and returns their names there."""
    wanted = [group, *kept] if group else kept
    names = names_beside(dict.fromkeys(wanted), OWN_COLUMNS)
    for name, renamed in names.items():
        cells = pd.Series([row.get(name) for row in rows], dtype=object)
        table[renamed] = _groups(cells) if name == group else cells
    count = table[names[group]].nunique() if group else 0
    if count > MAX_GROUPS:
        raise DataError(
            f"{read.name}: {group!r} has {count:,} values, and a report compares at most "
            f"{MAX_GROUPS:,} groups."
        )
    return names


def _groups(cells: pd.Series) -> pd.Series:
    """Makes spellings that differ in case or spacing one group, under the commonest."""
    names = [" ".join(cell_text(cell).split()) for cell in cells]
    commonest: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        commonest.setdefault(name.casefold(), name)
    return pd.Series([commonest[name.casefold()] or None for name in names], dtype=object)


def _within(
    read: ReviewSource,
    days: pd.Series,
    first: pd.Timestamp | None,
    last: pd.Timestamp | None,
) -> pd.Series:
    """Tells which rows lie between the days that the user gave, if any."""
    if first is None and last is None:
        return pd.Series(True, days.index)
    if days.isna().all():
        raise DataError(
            f"{read.name}: `since` and `until` need dates. Name their column with "
            "`date_column` (--date-column)."
        )
    return days.between(first or days.min(), last or days.max())


def _shared_names(read: ReviewSource) -> list[str]:
    """Returns the names of companies, products and the like that several rows give."""
    names = []
    for column, cells in read.other_columns().items():
        if HINTS.occurs("shared name", column):
            counts = Counter(
                cell for cell in cells if isinstance(cell, str) and len(cell) < 50
            )
            names += [name for name, count in counts.most_common(_MAX_NAMES) if count > 2]
    return names
