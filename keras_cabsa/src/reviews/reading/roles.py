"""Chooses the columns of texts, dates and ratings, by the evidence for each.

Each column gets a score for each role from its cells and its header. Where that leaves
doubt, a model reads a sample: a text holds opinions, and a rating goes with them. Where
doubt remains, the column is not read, and a warning names the option that would.
"""

import dataclasses
import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from keras_cabsa.src.data.files import prose
from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.prose import Table, TextColumn
from keras_cabsa.src.data.files.word_lists import HINTS, header_words
from keras_cabsa.src.data.text.stock_phrases import text_key, words_of
from keras_cabsa.src.reviews.reading import dates, evidence, nested_cells, ratings
from keras_cabsa.src.reviews.reading.evidence import Agreement, FindOpinions
from keras_cabsa.src.reviews.reading.ratings import Form, Scale

# A text's score: from the first the model is asked, and from the second it need not be.
_POSSIBLE_TEXT = -0.7
_CERTAIN_TEXT = 2.5
# Shares of a column's texts in which the model finds an opinion.
_MANY_OPINIONS = 0.4
_SOME_OPINIONS = 0.15

# Of two ratings, one must lead by this much in its score, or else in its correlation.
_SCORE_LEAD = 1
_CORRELATION_LEAD = 0.15
# Z-scores of a rating's agreement with the opinions.
_HINT = 1
_PROOF = 3
_ENOUGH_REVIEWS = 30

_LOOKS_LIKE_A_DATE = re.compile(
    r"(?<!\d)(19|20)\d\d(?!\d)|\d\d[./-]\d\d[./-]\d\d|\d/\d\d?/\d\d"
)
_DATES_TO_JUDGE_BY = 24


def _quoted(names: Sequence[str]) -> str:
    return " and ".join(map(repr, names[:5]))


def choose_texts(
    sample: Table,
    wordings: Mapping[str, Any],
    find_opinions: FindOpinions,
    choices: Choices,
) -> list[str]:
    """Returns the columns of reviews in the table's order, or raises if none is."""
    columns = prose.score_columns(sample, wordings)
    allowed = [column for column in columns if not column.is_ruled_out]
    possible = [column for column in allowed if _may_be_text(column, sample)]
    chosen: list[TextColumn] = []
    shares: dict[str, float | None] = {}
    for is_second_choice in (False, True):
        rivals = [each for each in possible if each.is_second_choice == is_second_choice]
        for column in rivals:
            if not _is_plainly_text(column, has_rivals=len(rivals) > 1):
                texts = prose.answers_in(sample[column.name])
                share = evidence.opinion_share(find_opinions, column.name, texts)
                shares[column.name] = share
                if not _holds_reviews(column, share):
                    continue
            chosen.append(column)
        if chosen:
            break
    subjects = _subjects(chosen, sample)
    chosen = [column for column in chosen if column.name not in subjects]
    if all(each.is_headed_as_title and each.measures.is_choices for each in chosen):
        chosen = []  # Stock titles go with a review, and are none on their own.
    names = _without_copies(chosen, sample) or _headed_text(columns)
    if not names:
        raise DataError(
            f"{choices.name}: no column holds reviews (found: "
            f"{', '.join(sample)[:200]}). If one does, name it with `text_column` "
            "(--text-column)."
        )
    passed = [each for each in columns if each not in chosen and each.name not in names]
    doubted = [each.name for each in passed if _may_be_missed(each, shares)]
    doubted = list(dict.fromkeys(subjects + doubted))
    others = [each.name for each in passed if each.name in doubted or each.cell_score > 1]
    if others:
        choices.detected["other_texts"] = others
    if doubted:
        choices.warnings["passed"] = (
            f"{_quoted(doubted)} did not look like reviews. To read other columns, name "
            "each with `text_column` (--text-column)"
        )
    return names


def _may_be_text(column: TextColumn, sample: Table) -> bool:
    """Tells whether a column is worth judging as reviews."""
    measures = column.measures
    # Many people write the same title, such as "Love it", so repeats tell nothing here.
    if column.is_headed_as_title and measures.words > 1 and measures.names < 0.3:
        return not measures.is_template
    return column.score >= _POSSIBLE_TEXT and not ratings.scale_of(sample[column.name])


def _subjects(columns: Sequence[TextColumn], sample: Table) -> list[str]:
    """Returns the titles that nearly every row has, though many rows have no review.

    Those head what was rated, as the subject of a ticket does, and not what was said.
    """
    bodies = [sample[each.name] for each in columns if not each.is_headed_as_title]
    has_body = [any(map(cell_text, row)) for row in zip(*bodies, strict=True)]
    if len(has_body) < _ENOUGH_REVIEWS or sum(has_body) > 0.7 * len(has_body):
        return []
    return [
        column.name
        for column in columns
        if column.is_headed_as_title and column.measures.count >= 0.95 * len(has_body)
    ]


def _is_plainly_text(column: TextColumn, *, has_rivals: bool) -> bool:
    """Tells whether the header and the cells agree, or the cells have no rival."""
    if column.is_headed_as_text and not has_rivals:
        return True
    # A form calls every listed answer "text", even a name, so that is no hint.
    is_listed = nested_cells.question_in(column.name) is not None
    is_hinted = column.is_open_question if is_listed else column.header_score > 0
    return column.score >= _CERTAIN_TEXT and (is_hinted or not has_rivals)


def _holds_reviews(column: TextColumn, opinion_share: float | None) -> bool:
    if opinion_share is None:
        return column.score >= prose.LIKELY_TEXT
    if column.header_score <= 1 or column.score < prose.LIKELY_TEXT:
        return opinion_share >= _MANY_OPINIONS
    # Under "Cons" or "What should we change?", a bare "parking" is an answer.
    is_asked = column.is_open_question or column.is_headed_as_text
    return (is_asked and column.measures.names < 0.3) or opinion_share >= _SOME_OPINIONS


def _may_be_missed(column: TextColumn, shares: Mapping[str, float | None]) -> bool:
    """Tells whether a column that is not read might still hold reviews."""
    if HINTS.occurs("reply", column.name) or not column.measures.words:
        return False
    if column.cell_score >= 1.5 or column.is_open_question:
        return True
    if column.cell_score > -1 and HINTS.occurs("open question", column.question):
        return True
    if column.name not in shares:
        return False
    share = shares[column.name]
    return column.score > 0 if share is None else share >= _SOME_OPINIONS


def _headed_text(columns: Sequence[TextColumn]) -> list[str]:
    """Returns the one column that is headed as the reviews, though poor or empty."""
    headed = [column for column in columns if column.is_headed_as_text]
    headed = [each for each in headed if not HINTS.occurs("personal", each.question)]
    headed = [each for each in headed if not HINTS.occurs("reply", each.name)]
    headed.sort(key=lambda column: column.score, reverse=True)
    return [column.name for column in headed[:1]]


def _without_copies(columns: Sequence[TextColumn], sample: Table) -> list[str]:
    """Drops a column that wraps another in a template, and then excerpts of others."""
    names = [column.name for column in columns]
    for name in list(names):
        if any(_mostly(_wraps, sample[name], sample[x]) for x in names if x != name):
            names.remove(name)
    shortest_first = sorted(columns, key=lambda each: (each.measures.words, each.score))
    for name in [column.name for column in shortest_first if column.name in names]:
        if any(_mostly(_is_excerpt, sample[name], sample[x]) for x in names if x != name):
            names.remove(name)
    return names


def _mostly(
    holds: Callable[[str, str], bool], cells: Sequence[Any], others: Sequence[Any]
) -> bool:
    """Tells whether a relation holds wherever `cells` are filled, or nearly."""
    pairs = [pair for pair in zip(cells, others, strict=True) if pair[0]][:200]
    count = sum(holds(cell_text(cell), cell_text(other)) for cell, other in pairs)
    return len(pairs) >= 3 and count >= 0.8 * len(pairs)


def _wraps(text: str, other: str) -> bool:
    """Tells whether a text is another with a little put before it."""
    outer = text_key(text)
    inner = text_key(other)
    return len(inner) > 0.35 * len(outer) and outer.find(inner) > 0


def _is_excerpt(text: str, other: str) -> bool:
    """Tells whether a text is the start of another, or a cleaned copy of it."""
    if text_key(other).startswith(text_key(text)):
        return True
    # An excerpt may break off in its last word.
    return " " in text and set(words_of(text)[:-1]) <= set(words_of(other))


class DateScore(NamedTuple):
    """The evidence that a column dates the reviews. Earlier fields count first."""

    is_recent: bool  # Or else its dates are birthdays.
    is_usable: bool  # Another event's date must at least be there for most reviews.
    has_months: bool
    is_own_event: bool
    varies: bool
    is_headed_as_written: bool
    filled_cells: int


def score_dates(sample: Table) -> tuple[dict[str, DateScore], list[str]]:
    """Returns the columns of dates, best first, and those of dates that need `today`."""
    scores = {}
    relative = []
    for name, cells in sample.items():
        # A protobuf Timestamp, as in Google's APIs, holds a Unix time under "seconds".
        header = name.removesuffix(".seconds")
        filled = [text for text in map(cell_text, cells) if text.strip()]
        distinct = list(dict.fromkeys(filled))
        texts = distinct[:: len(distinct) // _DATES_TO_JUDGE_BY + 1]
        if (
            not texts
            or HINTS.occurs("no review date", header)
            or max(map(len, texts)) > 80
        ):
            continue
        is_headed = len(header_words(header).split()) <= 7 and (
            HINTS.occurs("date", header) or HINTS.is_all("year", header)
        )
        if not is_headed and 2 * sum(map(_looks_like_a_date, texts)) <= len(texts):
            continue
        days = max((_days(texts, order) for order in dates.ORDERS), key=len)
        if 2 * len(days) > len(texts):
            is_own_event = not HINTS.occurs("other event", header)
            scores[name] = DateScore(
                is_recent=sorted(days)[len(days) // 2].year >= 1995,
                is_usable=is_own_event or 2 * len(filled) >= len(cells),
                has_months=not dates.are_years(texts),
                is_own_event=is_own_event,
                varies=len(set(days)) > 1,
                is_headed_as_written=HINTS.occurs("written", header),
                filled_cells=len(filled),
            )
        elif dates.are_relative(texts):
            relative.append(name)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return {name: scores[name] for name in ranked}, relative


def _looks_like_a_date(text: str) -> bool:
    """Tells a date by its shape. A bare number is one only if its header says so."""
    is_number = re.fullmatch(r"[\d.]{,7}|\d+", text)
    has_ago = text.casefold().endswith(" ago")
    return has_ago or (bool(_LOOKS_LIKE_A_DATE.search(text)) and not is_number)


def _days(texts: Sequence[str], order: str) -> list[datetime.date]:
    return [day for day in dates.read_dates(texts, order=order) if day]


def unreadable_dates(sample: Table) -> str | None:
    """Returns a column that is headed as the reviews' dates, and is not empty."""
    for name, cells in sample.items():
        if len(header_words(name).split()) > 4 or HINTS.occurs("no review date", name):
            continue
        if HINTS.occurs("only date", name) and any(map(cell_text, cells)):
            return name
    return None


def date_parts(sample: Table, year_column: str) -> dict[str, str]:
    """Returns the columns of the year, month, day or quarter of one date, by part.

    They have the same header but for that word, as "review year" and "review month" do.
    """
    parts = {"year": year_column}
    rest = HINTS.without("year", year_column)
    for part in ("month", "day", "quarter"):
        for name in sample:
            if HINTS.occurs(part, name) and HINTS.without(part, name) == rest:
                parts.setdefault(part, name)
    return parts


@dataclasses.dataclass
class RatingColumn:
    """A column that can be read as ratings, with the evidence that it is the overall one.

    Attributes:
        header: Its name, with any wording of its question.
        values: The sample's cells on its scale.
    """

    name: str
    header: str
    scale: Scale
    values: list[float | None]
    agreement: Agreement = dataclasses.field(default_factory=Agreement)

    @classmethod
    def of(cls, name: str, header: str, cells: Sequence[Any]) -> "RatingColumn | None":
        scale = ratings.scale_of(cells, header)
        if scale is None:
            return None
        if scale.is_reversed is None and HINTS.occurs("stars", header):
            scale = dataclasses.replace(scale, is_reversed=False)
        return cls(name, header, scale, [scale.read(cell) for cell in cells])

    @property
    def ratings(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def is_headed_as_own(self) -> bool:
        return HINTS.is_all("own rating", self.name)

    @property
    def is_plain(self) -> bool:
        """Whether the header or the cells say outright that these are ratings."""
        is_headed = any(HINTS.occurs(hint, self.header) for hint in ("stars", "rating"))
        is_spelt = self.scale.form in (Form.STARS, Form.WORDS)
        return (is_headed or is_spelt) and not self.is_others_mean

    @property
    def is_mean(self) -> bool:
        """Whether many values lie between half steps, as no one person's ratings do."""
        between_steps = [value for value in self.ratings if value % 0.5]
        return len(between_steps) > 0.3 * len(self.ratings)

    @property
    def is_others_mean(self) -> bool:
        """Whether it is a mean, and its header does not call it the review's own."""
        return self.is_mean and not self.is_headed_as_own

    @property
    def is_named(self) -> bool:
        return self.is_plain or HINTS.occurs("score", self.header)

    @property
    def is_possible(self) -> bool:
        distinct = set(self.ratings)
        label = nested_cells.question_in(self.name) or self.name
        if HINTS.occurs("no rating", label) and len(header_words(label).split()) <= 5:
            return False
        if len(distinct) == 1 and len(self.ratings) > 20:
            return self.is_headed_as_own  # Or else it is the place's own average.
        counts_rows = self.ratings == sorted(distinct)
        is_short_scale = self.scale.high <= 10 and len(distinct) > 2
        return self.is_named or (is_short_scale and not counts_rows and not self.is_mean)

    @property
    def score(self) -> float:
        measures = [
            (self.is_named, 3),
            (self.is_plain, 0.5),
            (self.is_named and self.is_headed_as_own, 2),
            (HINTS.occurs("overall", self.header), 2),
            (self.is_mean, -2.5),
            (self.scale.high == 1, -2.5),
            (2 * len(self.ratings) < len(self.values), -1),
        ]
        return sum(weight for holds, weight in measures if holds)

    def overlaps(self, other: "RatingColumn") -> bool:
        """Tells whether a review has both ratings. In joined exports, none has."""
        pairs = zip(self.values, other.values, strict=True)
        return any(None not in pair for pair in pairs)

    def differs_from(self, other: "RatingColumn") -> bool:
        """Tells whether two columns rank some reviews differently."""
        pairs = sorted(
            {
                (own, theirs)
                for own, theirs in zip(self.values, other.values, strict=True)
                if own is not None and theirs is not None
            }
        )
        return any(
            own >= next_own or theirs >= next_theirs
            for (own, theirs), (next_own, next_theirs) in pairwise(pairs)
        )


class RatingChooser:
    """Chooses the overall rating and the best end of its scale, or none in doubt.

    Args:
        headers: Each candidate column's name with any wording of its question.
        read_polarities: Gives `evidence.polarities` of the sample's rows.
    """

    def __init__(
        self,
        sample: Table,
        headers: Mapping[str, str],
        read_polarities: Callable[[], dict[int, float] | None],
        choices: Choices,
    ) -> None:
        self.sample = sample
        self.headers = headers
        self.read_polarities = read_polarities
        self.choices = choices

    def choose(self, named: str | None, best: float | None) -> dict[str, Scale]:
        """Returns the column and its scale, then any that rate the reviews it lacks."""
        columns = [self._named(named)] if named else self._possible_columns()
        if not columns:
            self._warn_of_unreadable()
            return {}
        leaders = [
            each for each in columns if each.score > columns[0].score - _SCORE_LEAD
        ]
        first = leaders[0]
        is_settled = (named or first.is_plain) and not self._rivals(first, leaders)
        if not is_settled or (best is None and first.scale.is_reversed is None):
            self._measure_agreements(leaders)
        column = first if is_settled else self._by_agreement(leaders)
        scale = column and self._directed(column, best)
        if not column or not scale:
            self._warn_of_unreadable()
            return {}
        used = [column]
        for other in columns:
            is_alike = (other.scale.low, other.scale.high) == (
                column.scale.low,
                column.scale.high,
            )
            if other.is_named and is_alike and not any(map(other.overlaps, used)):
                used.append(other)
        passed = [each.name for each in columns if each.is_named and each not in used]
        if passed:
            self.choices.detected["other_ratings"] = passed
        if not named and not column.is_headed_as_own:
            self._warn_of_unreadable(beside=column)
        return {
            each.name: dataclasses.replace(scale, steps=each.scale.steps) for each in used
        }

    def _named(self, name: str) -> RatingColumn:
        column = RatingColumn.of(name, self.headers.get(name, name), self.sample[name])
        if column is None:
            raise DataError(f"{self.choices.name}: {self._not_ratings(name)}.")
        return column

    def _possible_columns(self) -> list[RatingColumn]:
        columns = []
        for name, header in self.headers.items():
            column = RatingColumn.of(name, header, self.sample[name])
            if column and column.ratings and column.is_possible:
                columns.append(column)
        return sorted(columns, key=lambda column: column.score, reverse=True)

    def _rivals(
        self, column: RatingColumn, others: Sequence[RatingColumn]
    ) -> list[RatingColumn]:
        return [
            each for each in others if column.overlaps(each) and column.differs_from(each)
        ]

    def _measure_agreements(self, columns: Sequence[RatingColumn]) -> None:
        polarities = self.read_polarities() or {}
        for column in columns:
            column.agreement = evidence.agreement(column.values, polarities)

    def _by_agreement(self, leaders: Sequence[RatingColumn]) -> RatingColumn | None:
        """Returns the one column that clearly goes best with the opinions, if any."""
        credible = [column for column in leaders if self._is_credible(column)]
        credible.sort(key=lambda each: abs(each.agreement.correlation), reverse=True)
        advice = "so no rating is used. Name it with `rating_column` (--rating-column)"
        if not credible:
            hinted = [
                each.name
                for each in leaders
                if each.is_named or abs(each.agreement.correlation) > 0.4
            ]
            if hinted:
                self.choices.warnings["rating"] = (
                    f"the texts do not show whether {_quoted(hinted)} is the rating, "
                    f"{advice}"
                )
            return None
        first = credible[0]
        close = [first.name]
        for rival in self._rivals(first, credible):
            lead = abs(first.agreement.correlation) - abs(rival.agreement.correlation)
            if lead < _CORRELATION_LEAD or first.agreement.reviews < _ENOUGH_REVIEWS:
                close.append(rival.name)
        if len(close) == 1:
            return first
        self.choices.warnings["rating"] = (
            f"{_quoted(close)} are as likely to be the overall rating, {advice}"
        )
        return None

    def _is_credible(self, column: RatingColumn) -> bool:
        """Tells whether a column is ratings. A vaguer header needs more agreement."""
        found = column.agreement
        if column.is_plain:
            return True
        if abs(found.z_score) >= _PROOF and abs(found.correlation) >= 0.3:
            return True
        if not column.is_named or column.is_others_mean or column.scale.high > 10:
            return False
        return found.reviews < _ENOUGH_REVIEWS or abs(found.z_score) >= 2 * _HINT

    def _directed(self, column: RatingColumn, best: float | None) -> Scale | None:
        """Returns a column's scale with its direction, or None if that is in doubt."""
        scale = column.scale
        if best is not None:
            return scale.with_best(best)
        if scale.is_reversed is not None:
            return scale
        z_score = column.agreement.z_score
        if z_score <= -_PROOF:
            return dataclasses.replace(scale, is_reversed=True)
        if z_score > -_HINT:
            return dataclasses.replace(scale, is_reversed=False)
        self.choices.warnings["rating"] = (
            f"the texts hint that {scale.low:g} is the best rating in {column.name!r}, "
            "but do not show it, so no rating is used. Say which is best with "
            "`best_rating` (--best-rating)"
        )
        return None

    def _warn_of_unreadable(self, beside: RatingColumn | None = None) -> None:
        """Warns of a column that is headed as the ratings, and cannot be read as such.

        Args:
            beside: The column that is used. If it is plainly a rating, only a column
                that is headed as the main one deserves a warning.
        """
        for name, header in self.headers.items():
            is_main = HINTS.is_all("own rating", name) or HINTS.occurs("overall", header)
            # A survey tool derives "Q1_NPS_GROUP" from "Q1".
            is_derived = beside and name.startswith(f"{beside.name}_")
            if beside and beside.is_plain and (is_derived or not is_main):
                continue
            cells = self.sample[name]
            is_headed = any(HINTS.occurs(hint, header) for hint in ("stars", "rating"))
            is_other = any(HINTS.occurs(x, name) for x in ("no rating", "date", "reply"))
            if not is_headed or is_other or HINTS.occurs("personal", header):
                continue
            is_filled = not all(map(ratings.says_unrated, cells))
            if is_filled and not ratings.scale_of(cells, header):
                self.choices.warnings.setdefault("rating", self._not_ratings(name))

    def _not_ratings(self, name: str) -> str:
        filled = [cell for cell in self.sample[name] if not ratings.says_unrated(cell)]
        example = cell_text(filled[0])[:40] if filled else ""
        return (
            f"most cells of {name!r}, such as {example!r}, are not ratings. Those are as "
            '4, 4/5, "4 stars" or "Very good", on a scale within 0 to 100'
        )
