"""Reads a survey that has a row for each answer, where not every answer is a text."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from keras_cabsa.src.data.files import prose
from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.prose import Table
from keras_cabsa.src.reviews.reading import ratings

_FEWEST_ANSWERS = 10
_MAX_OPTIONS = 12


def closed_questions(questions: Sequence[str], answers: Sequence[Any]) -> list[str]:
    """Returns the questions that are answered by ratings, figures or listed choices."""
    by_question = defaultdict(list)
    for question, answer in zip(questions, answers, strict=True):
        if question and not ratings.says_unrated(answer):
            by_question[question].append(answer)
    closed = [question for question, cells in by_question.items() if _are_closed(cells)]
    # Something must be left to read, and the column as a whole was judged to be text.
    return closed if len(closed) < len(by_question) else []


def _are_closed(cells: Sequence[Any]) -> bool:
    """Tells whether nobody used words of their own, so that no text would be lost."""
    if len(cells) < _FEWEST_ANSWERS:
        return False
    measures = prose.Measures.of(cells)
    if not measures.words:
        return True
    is_short_list = len(set(map(cell_text, cells))) <= _MAX_OPTIONS
    return is_short_list and measures.is_choices and measures.sentences < 0.5


def respondent_column(columns: Table, questions: Sequence[str]) -> str | None:
    """Returns the column that tells who answered, if one does.

    Its values span several questions, and none of them has two answers to one question.
    """
    respondents = {}
    for name, cells in columns.items():
        keys = [cell_text(cell) for cell in cells]
        is_once_each = len(set(zip(keys, questions, strict=True))) == len(keys)
        if all(keys) and is_once_each and len(set(keys)) <= 0.75 * len(keys):
            respondents[name] = len(set(keys))
    return min(respondents, key=respondents.__getitem__, default=None)


def closed_answers(
    rows: Sequence[Mapping[str, Any]],
    closed: Collection[str],
    question_column: str,
    answer_column: str,
) -> list[dict[str, Any]] | None:
    """Returns for each row its respondent's answers to the closed questions.

    Returns None if no column tells the respondents apart.
    """
    questions = [cell_text(row.get(question_column)) for row in rows]
    names = [name for name in rows[0] if name not in (question_column, answer_column)]
    columns = {name: [row.get(name) for row in rows] for name in names}
    respondent = respondent_column(columns, questions)
    if respondent is None:
        return None
    keys = [cell_text(cell) for cell in columns[respondent]]
    answers: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, question, row in zip(keys, questions, rows, strict=True):
        if question in closed:
            answers[key][question] = row.get(answer_column)
    return [answers[key] for key in keys]
