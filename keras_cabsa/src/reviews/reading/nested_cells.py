"""Gives the values that are nested in a JSON row columns of their own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from keras_cabsa.src.data.files.cells import cell_text, is_figure
from keras_cabsa.src.data.files.headers import find_roles
from keras_cabsa.src.data.files.word_lists import HINTS

_MAX_DEPTH = 4
# Between a path and the question that its value answers.
_BEFORE_QUESTION = ": "


def flatten(row: Mapping[str, Any]) -> dict[str, Any]:
    """Names each nested value by its path, such as "review.text".

    A list of objects is entered if its key says that it holds answers, or if the row has
    no text of its own. Beside one, a list holds replies or annotations.
    """
    if not any(isinstance(value, list | Mapping) for value in row.values()):
        return dict(row)
    flat = _flatten(row, "", enters_any_list=False)
    keys = [path.split(".")[-1] for path, value in flat.items() if isinstance(value, str)]
    if "text" in find_roles(keys, {}):
        return flat
    return _flatten(row, "", enters_any_list=True)


def question_in(column: str) -> str | None:
    """Returns the question in the name that `flatten` gave a listed answer, if any."""
    path, _, question = column.partition(_BEFORE_QUESTION)
    return question if question and "." in path and " " not in path else None


def listed_objects(value: object) -> list[Mapping[str, Any]]:
    """Returns a list of objects as it is, and anything else as an empty list."""
    if isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
        return value
    return []


def _flatten(
    values: Mapping[str, Any], prefix: str, *, enters_any_list: bool
) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        path = f"{prefix}{key}"
        # The findings that Spark stored are read whole, by `StoredFindings`.
        may_enter = key != "findings" and (
            enters_any_list or HINTS.occurs("answers", str(key))
        )
        if prefix.count(".") >= _MAX_DEPTH:
            flat[path] = value
        elif isinstance(value, Mapping) and value:
            flat |= _flatten(value, f"{path}.", enters_any_list=enters_any_list)
        elif may_enter and listed_objects(value):
            items = [
                _flatten(item, f"{path}.", enters_any_list=enters_any_list)
                for item in value
            ]
            flat |= _joined([_by_question(item, path) for item in items])
        else:
            flat[path] = value
    return flat


def _by_question(item: dict[str, Any], list_path: str) -> dict[str, Any]:
    """Moves the question that a listed object answers into the names of its values."""
    if any(question_in(path) for path in item):
        return item  # A list within it has the questions.
    questions = {
        path: cell_text(value)
        for path, value in item.items()
        if HINTS.occurs("question", path.removeprefix(list_path)) and value
    }
    if not questions:
        return item
    # Of an id, a type and a wording, the wording has the most words.
    question = max(questions.values(), key=lambda text: len(text.split()))
    return {
        f"{path}{_BEFORE_QUESTION}{question}": value
        for path, value in item.items()
        if path not in questions
    }


def _joined(items: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Makes one object of several. A key keeps all its texts, or else its first value."""
    gathered = defaultdict(list)
    for item in items:
        for path, value in item.items():
            gathered[path].append(value)
    joined = {}
    for path, values in gathered.items():
        texts = [each for each in values if isinstance(each, str) and not is_figure(each)]
        joined[path] = "\n".join(texts) if texts else values[0]
    return joined
