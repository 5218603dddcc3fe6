"""Streams a file's reviews. `inspect`, `predict` and `report` all read through this."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.datasets.rows import RowReader
from keras_cabsa.src.data.files import prose
from keras_cabsa.src.data.files.cells import (
    by_column,
    cell_text,
    cells_by_name,
    is_figure,
    unique_names,
)
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import find_roles, header_key
from keras_cabsa.src.data.files.word_lists import HINTS, header_words
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH
from keras_cabsa.src.data.text.stock_phrases import is_non_answer
from keras_cabsa.src.reviews.reading import long_survey, nested_cells, roles
from keras_cabsa.src.reviews.reading.cleaning import mended, own_words
from keras_cabsa.src.reviews.reading.evidence import FindOpinions, ReviewText

SAMPLED_ROWS = 3000
_MAX_EXTRA_HEADER_ROWS = 2
_MAX_QUESTIONS = 50
_ASKS_NOTHING = re.compile(
    r"((reviews?|text|body|content|comments?|title|feedback|\d+) ?)+"
)


class ReviewRow(NamedTuple):
    """One row of a file of reviews.

    Attributes:
        values: Its cells by column, nested ones included.
        cell_errors: Why a column's cell holds no value.
        unmended: Its first text as it was written.
    """

    place: str
    values: dict[str, Any]
    cell_errors: Mapping[str, str] = {}
    unmended: str = ""


class ReviewSource:
    """A table of reviews whose columns of text have been chosen.

    Args:
        text_column: One header or several. By default, the evidence decides.
        find_opinions: Settles what the cells leave in doubt.
        **options: Those of `RowReader`.

    Attributes:
        sample: Some rows from all over the table, by column.
        texts: The columns that hold the reviews.
        analysis: The struct column that `serving.analyze_spark` added, if any.
    """

    def __init__(
        self,
        source: Any,
        text_column: str | int | Iterable[str] | None = None,
        *,
        find_opinions: FindOpinions | None = None,
        **options: Any,
    ) -> None:
        if isinstance(text_column, str | int):
            text_column = [str(text_column)]
        named = list(text_column or ())
        self.reader = RowReader(source, {"text": named[0]} if named else {}, **options)
        self.name = self.reader.name
        self.choices = self.reader.choices
        self._find_opinions = find_opinions
        rows = self._sample_rows()
        self._extra_header_rows = _count_extra_header_rows(rows)
        self._wordings = rows[0] if self._extra_header_rows else {}
        self.sample = by_column(rows[self._extra_header_rows :])
        if not self.sample:
            raise DataError(f"{self.name}: there is no review with any text.")
        self.analysis = self._find_analysis()
        if self.analysis and not named:
            named = self.sample.get(f"{self.analysis}.column", [])[:1]
        self.texts = list(dict.fromkeys(map(self.column, named)))
        if not self.texts:
            self.texts = roles.choose_texts(
                self.sample, self._wordings, self.find_opinions, self.choices
            )
            self._warn_of_unentered_lists()
        self._question_column = self._find_question_column()
        self._personal_questions = self._find_personal_questions()
        detected = self.choices.detected
        detected["texts"] = self.texts
        if self._extra_header_rows:
            detected["extra_header_rows"] = self._extra_header_rows
        if self._question_column:
            detected["question"] = self._question_column

    def find_opinions(self, answers: Sequence[ReviewText]) -> list[list[str]] | None:
        """Asks the model, if the reader was given one, and warns if it cannot tell."""
        if self._find_opinions is None or not answers:
            return None
        found = self._find_opinions(answers)
        if found is None:
            self.choices.warnings["model"] = (
                "no model could be opened that reads these texts, so the columns and the "
                "best rating were chosen by headers and cells alone. Check them"
            )
        return found

    def _sample_rows(self) -> list[dict[str, Any]]:
        """Draws a reservoir sample, in which the first rows keep their places."""
        # Two tools' exports may lie one under the other, so the top alone does not tell.
        rng = random.Random(0)
        rows = []
        for count, row in enumerate(_review_rows(self.reader)):
            if count < SAMPLED_ROWS:
                rows.append(row.values)
                continue
            slot = rng.randrange(count)
            if _MAX_EXTRA_HEADER_ROWS < slot < SAMPLED_ROWS:
                rows[slot] = row.values
        return rows

    def sample_again(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Takes the `sample` from these rows alone."""
        some = rows[:: len(rows) // SAMPLED_ROWS + 1]
        self.sample = {name: [row.get(name) for row in some] for name in self.sample}

    def column(self, name: object) -> str:
        """Returns the header that a user means, whatever its case and punctuation."""
        if isinstance(name, str) and name in self.sample:
            return name
        for header in self.sample:
            if header_key(header) == header_key(name):
                return header
        found = ", ".join(self.sample)[:200]
        raise DataError(f"{self.name}: there is no {name!r} column (found: {found}).")

    def other_columns(self) -> dict[str, list[Any]]:
        """Returns the `sample` without the columns of text."""
        return {
            name: cells for name, cells in self.sample.items() if name not in self.texts
        }

    def has_a_row_an_aspect(self) -> bool:
        """Tells whether the table repeats a text for each of its marked aspects."""
        has_column = "aspect" in find_roles(list(self.sample), {})
        return has_column and self.reader.restarted().names_aspects()

    def _find_analysis(self) -> str | None:
        for header in self.sample:
            name, _, key = header.rpartition(".")
            if key == "findings" and f"{name}.usable" in self.sample:
                return name
        return None

    def _warn_of_unentered_lists(self) -> None:
        """Warns of lists of objects that hold sentences, beside the rows' own texts."""
        for name, cells in self.other_columns().items():
            if HINTS.occurs("reply", name) or name.endswith(".findings"):
                continue
            items = [item for cell in cells for item in nested_cells.listed_objects(cell)]
            column = prose.likeliest_text(
                by_column(map(nested_cells.flatten, items[:200]))
            )
            if column and column.cell_score >= 1.5:
                self.choices.warnings[f"list {name}"] = (
                    f"the texts that are listed under {name!r} were not read, since each "
                    "row has its own"
                )

    def _find_question_column(self) -> str | None:
        """Finds the column of questions, in a survey that has a row for each answer."""
        for name, cells in self.other_columns().items():
            questions = {cell_text(cell).strip() for cell in cells} - {""}
            if not questions or len(questions) > _MAX_QUESTIONS:
                continue
            # "Question 2" and "Question 2: Likes" head a column of answers.
            is_headed = HINTS.occurs("question", name) and not re.search(r"\d|: ", name)
            if is_headed and any(" " in question for question in questions):
                return name
            if all(question.endswith("?") for question in questions):
                return name
        return None

    def _find_personal_questions(self) -> set[str]:
        """Returns those in the column of questions that ask for personal details.

        A cell that asks nothing and occurs once may be someone's answer, and is left out.
        """
        if not self._question_column:
            return set()
        counts = Counter(map(cell_text, self.sample[self._question_column]))
        return {
            question
            for question, count in counts.items()
            if (count > 1 or question.endswith("?"))
            and HINTS.occurs("personal", question)
        }

    def rows(self) -> Iterator[ReviewRow]:
        """Yields the rows with their texts mended, or stops at a bad one."""
        reader = self.reader.restarted()
        for row in islice(_review_rows(reader), self._extra_header_rows, None):
            errors = [row.cell_errors[x] for x in self.texts if x in row.cell_errors]
            if errors:
                problem = f"{row.place}: the text is {errors[0]}."
                reader.reject(problem, needs_aspects=False)
                continue
            unmended = prose.written_text(row.values.get(self.texts[0]))
            for name in self.texts:
                text = prose.written_text(row.values.get(name))
                if text:
                    start = mended(text[:MAX_TEXT_LENGTH])
                    row.values[name] = start + text[MAX_TEXT_LENGTH:]
            yield row._replace(unmended=unmended)
        self.reader.dropped = reader.dropped
        self.reader.first_problem = reader.first_problem

    def answers(self, cells: Mapping[str, Any]) -> list[ReviewText]:
        """Returns a row's texts that say something, with others' words blanked."""
        answers = []
        for name in self.texts:
            text = prose.written_text(cells.get(name))
            if not self.analysis:
                text = own_words(text)
            if not is_non_answer(text.strip()):
                question = self._asked(cells) or self.question_of(name)
                answers.append(ReviewText(name, text, question))
        return answers

    def sampled_answers(self) -> list[list[ReviewText]]:
        """Returns the `answers` of each row of the `sample`."""
        rows = zip(*self.sample.values(), strict=True)
        return [self.answers(dict(zip(self.sample, row, strict=True))) for row in rows]

    def spread_closed_answers(self, rows: Sequence[dict[str, Any]]) -> list[bool]:
        """Gives each closed question of a survey with a row for each answer a column.

        Returns:
            Whether each row answers such a question, and so holds no review.
        """
        if not self._question_column or len(self.texts) > 1 or self.analysis:
            return [False] * len(rows)
        questions = [self._asked(row) for row in rows]
        cells = [row.get(self.texts[0]) for row in rows]
        closed = long_survey.closed_questions(questions, cells)
        if not closed:
            return [False] * len(rows)
        is_closed = [question in closed for question in questions]
        self.choices.detected["closed_questions"] = closed
        answers = long_survey.closed_answers(
            rows, closed, self._question_column, self.texts[0]
        )
        if answers is None:
            self.choices.warnings["closed"] = (
                f"the answers to {' and '.join(map(repr, closed[:5]))} are ratings or "
                "choices, and are not used, since no column tells who gave them"
            )
            return is_closed
        new_columns = [question for question in closed if question not in self.sample]
        for row, own in zip(rows, answers, strict=True):
            row.update({question: own.get(question) for question in new_columns})
        self.sample.update({question: [] for question in new_columns})
        pairs = zip(rows, is_closed, strict=True)
        self.sample_again([row for row, is_left_out in pairs if not is_left_out])
        return is_closed

    def is_personal(self, cells: Mapping[str, Any]) -> bool:
        """Tells whether a row answers a question that asks for personal details."""
        return self._asked(cells) in self._personal_questions

    def _asked(self, cells: Mapping[str, Any]) -> str:
        return (
            cell_text(cells.get(self._question_column)) if self._question_column else ""
        )

    def wording_of(self, column: str) -> str:
        """Returns a column's header, with its wording in any second header."""
        return f"{column} {cell_text(self._wordings.get(column))}".strip()

    def question_of(self, column: str) -> str | None:
        """Returns what a column asks, or None if its header only says "review" or so."""
        question = nested_cells.question_in(column) or column
        wording = cell_text(self._wordings.get(column))
        # SurveyMonkey's second header says only "Open-Ended Response".
        if len(wording) > len(column) and "Response" not in wording:
            question = wording
        return None if _ASKS_NOTHING.fullmatch(header_words(question)) else question


def _review_rows(reader: RowReader) -> Iterator[ReviewRow]:
    for row in reader.text_rows():
        if isinstance(row, Record):
            yield ReviewRow(row.place, {"text": row.fields["text"]})
            continue
        names = unique_names(row.headers)
        errors = {names[index]: error for index, error in row.cell_errors.items()}
        yield ReviewRow(row.place, nested_cells.flatten(cells_by_name(row)), errors)


def _count_extra_header_rows(rows: Sequence[Mapping[str, Any]]) -> int:
    """Counts the rows of wordings, ids or units that a tool puts under the header."""
    below = by_column(rows[_MAX_EXTRA_HEADER_ROWS:200])
    figure_columns = [name for name, cells in below.items() if all(map(is_figure, cells))]
    for count, row in enumerate(rows[: _MAX_EXTRA_HEADER_ROWS + 1]):
        if not _is_extra_header(row, figure_columns):
            return count
    return 0


def _is_extra_header(row: Mapping[str, Any], figure_columns: Sequence[str]) -> bool:
    """Tells whether a row has labels, or nothing, where all later rows have figures."""
    cells = [cell_text(row.get(name)).strip() for name in figure_columns]
    for cell in cells:
        is_range = re.search(r"\b[01] ?(-|–|to) ?\d{1,3}\b(?!-)", cell)
        is_wording = len(cell.split()) > 4 or cell.startswith("{")
        if re.search(r"\d", cell) and not is_range and not is_wording:
            return False
    if any(not is_non_answer(cell) for cell in cells):
        return True
    has_sentence = any(
        cell_text(cell).strip().endswith((".", "!")) for cell in row.values()
    )
    return len(cells) > 1 and not any(cells) and not has_sentence
