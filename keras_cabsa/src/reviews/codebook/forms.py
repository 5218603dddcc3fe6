"""Reads each form that `topics` may take as a codebook, and writes a workbook's sheet."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from keras_cabsa.src.data.datasets.rows import RowReader
from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.decoding import read_lines
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import header_key
from keras_cabsa.src.reviews.codebook.entries import OTHER, Codebook, checked_name

MAX_NAMED_TOPICS = 100
NO_PROBLEM = "(no problem)"
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".yaml", ".yml")
_STEP_KEYS = {
    "topic": {"from", "to", "phrases"},
    "problem": {"from", "to", "kind", "topic", "phrases"},
    "finding": {"text", "start", "topic", "problem"},
}
# A `RowReader` gives the cell in the role `text` apart from the row's other cells.
_NAMES_IN_TOPIC_COLUMN = {"text": "topic"}
# A longer list goes on in the next row, since Excel's cells are limited.
_CELL_CHARACTERS = 15_000
# A topic's name, and its example words in a list or between commas.
NamedWords = Iterable[tuple[Any, Any]]


class Move(NamedTuple):
    """A stored correction of one finding, which is known by its text and its start."""

    text: str
    start: int
    topic: str
    problem: str | None


class UserCodebook(NamedTuple):
    """A user's codebook, and the moves that join it once the findings are known."""

    codebook: Codebook
    moves: tuple[Move, ...] = ()


def read_codebook(given: Any) -> UserCodebook:
    """Reads a codebook, topics, stored corrections, or a table or file of any of them."""
    if given is None:
        return UserCodebook(Codebook())
    is_file = isinstance(given, os.PathLike) or (
        isinstance(given, str)
        and (given.lower().endswith(_FILE_SUFFIXES) or os.path.isfile(given))  # noqa: PTH113
    )
    try:
        return _from_file(Path(given).expanduser()) if is_file else _from_value(given)
    except DataError:
        raise
    except (ValueError, TypeError) as error:
        source = given if is_file else "`topics` (--topics)"
        raise DataError(f"{source}: {error}.") from None


def _from_value(given: Any) -> UserCodebook:
    """Reads `topics` as a Python value, which may also be what a JSON file held."""
    if isinstance(given, pd.DataFrame):
        return UserCodebook(_codebook_of_table(given))
    if not isinstance(given, Mapping):  # Only names, in a list or between commas.
        names = _word_list(given)
        return UserCodebook(_codebook_of_topics((name, ()) for name in names))
    if "corrections_format" in given:
        return _of_corrections(given)
    if _is_codebook(given):
        return UserCodebook(Codebook.from_dict(given))
    return UserCodebook(_codebook_of_topics(given.items()))


def _codebook_of_table(table: pd.DataFrame | Path) -> Codebook:
    """Reads a table with a column `topic`, and any columns of example words."""
    return _codebook_of_topics(_named_words(RowReader(table, _NAMES_IN_TOPIC_COLUMN)))


def _is_codebook(given: Mapping[str, Any]) -> bool:
    """Tells a codebook from topics, of which one may be called "problems"."""
    lists = [given.get("problems"), given.get("topics")]
    entries = [entry for each in lists if isinstance(each, list) for entry in each]
    return "codebook_format" in given or any(isinstance(x, Mapping) for x in entries)


def _from_file(path: Path) -> UserCodebook:
    if path.suffix.lower() == ".json" and path.is_file():
        return _from_json(path)
    if path.suffix.lower() == ".xlsx":
        return UserCodebook(_from_workbook(path))
    try:
        return UserCodebook(_codebook_of_table(path))
    except DataError as error:
        if "there is no 'topic' column" not in str(error):
            raise
    # No header, so a line is a topic and then its words, as in "price: cost, fee".
    lines = read_lines(path, Choices(str(path)))
    kept = (line for line in lines if not line.startswith(("#", "```")))
    rows = csv.reader(re.sub("[:;\t]", ",", line) for line in kept)
    return UserCodebook(
        _codebook_of_topics((row[0], ",".join(row[1:])) for row in rows if row)
    )


def _from_json(path: Path) -> UserCodebook:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"it is cut off, or is not JSON ({error})") from None
    if isinstance(content, dict) and "corrections_format" not in content:
        if isinstance(content.get("codebook"), dict):  # A whole report.
            content = content["codebook"]
        elif _is_table_of_topics(content.get("topics")) or not _is_codebook(content):
            content = content.get("topics", content)
    if not _is_table_of_topics(content):
        return _from_value(content)
    return UserCodebook(
        _codebook_of_topics((row["topic"], row.get("examples")) for row in content)
    )


def _is_table_of_topics(rows: Any) -> bool:
    if not (isinstance(rows, list) and rows):
        return False
    return all(isinstance(row, dict) and "topic" in row for row in rows)


def _codebook_of_topics(named_words: NamedWords) -> Codebook:
    codebook = Codebook(adds_topics=False)
    for name, words in named_words:
        if isinstance(name, Mapping):
            raise ValueError('topics must be as {"price": ["cost"]}')
        name = str(name).strip("` \t")  # A fence is no topic.
        if name:
            codebook.get_or_add_topic(checked_name(name)).examples.extend(
                _word_list(words)
            )
    count = sum(topic.name != OTHER for topic in codebook.topics)
    if not 0 < count <= MAX_NAMED_TOPICS:
        raise ValueError(f"it must name from 1 to {MAX_NAMED_TOPICS} topics, got {count}")
    return codebook


def _word_list(words: Any) -> list[Any]:
    if isinstance(words, str) or not isinstance(words, Iterable):
        words = re.split(r"[,;|\n]", cell_text(words))
    elif any(isinstance(word, Mapping) for word in words if isinstance(words, list)):
        raise ValueError('a codebook must be as {"problems": [{"name": "no wifi"}]}')
    return [str(word).strip() for word in words if str(word).strip()]


def _named_words(reader: RowReader) -> NamedWords:
    for name, cells in _rows(reader):
        words = []
        for header, cell in cells.items():
            if re.search("example|word|term|aspect", header):
                words += _word_list(cell)
        yield name, words


def _rows(reader: RowReader) -> Iterator[tuple[str, dict[str, Any]]]:
    for record, name in reader.texts():
        cells = record.cells or {}
        yield name, {header_key(header): cell for header, cell in cells.items()}


def _from_workbook(path: Path) -> Codebook:
    """Takes the topics from the sheet `Topics`, and the problems from `Codebook`."""
    sheets = _sheet_names(path)
    reader = RowReader(path, _NAMES_IN_TOPIC_COLUMN, sheet=sheets.get("topics"))
    if "codebook" not in sheets:
        return _codebook_of_topics(_named_words(reader))
    named_words = list(_named_words(reader)) if "topics" in sheets else []
    has_topics = any(name != OTHER for name, _ in named_words)
    codebook = _codebook_of_topics(named_words) if has_topics else Codebook()
    topics = {topic.name.casefold(): topic.name for topic in codebook.topics}
    rows = _rows(RowReader(path, {"text": "problem"}, sheet=sheets["codebook"]))
    for name, cells in rows:
        if not name.strip():
            continue
        kind = cell_text(cells.get("kind")).strip().lower() or "complaint"
        entry = codebook.no_problem
        if name != NO_PROBLEM:
            entry = codebook.get_or_add_problem(checked_name(name), kind)
        # A topic that was renamed on its own sheet is found again by its findings.
        entry.topic = entry.topic or topics.get(cell_text(cells.get("topic")).casefold())
        entry.examples += cell_text(cells.get("examples")).splitlines()
        entry.filed += cell_text(cells.get("filed")).splitlines()
    return Codebook.from_dict(codebook.to_dict())


def _sheet_names(path: Path) -> dict[str, str]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True)
    except Exception:  # The reader will say what is wrong.
        return {}
    book.close()
    return {header_key(name): name for name in book.sheetnames}


def sheet_of(codebook: Mapping[str, Any]) -> pd.DataFrame:
    """Returns a codebook's problems as rows, with one phrase on each line of a cell."""
    rows = []
    for entry in [*codebook["problems"], {"name": NO_PROBLEM, **codebook["no_problem"]}]:
        named = {
            "problem": entry["name"],
            "kind": entry.get("kind"),
            "topic": entry.get("topic"),
        }
        rows.append(named | {"examples": "", "filed": ""})
        for key in ("examples", "filed"):
            for phrase in entry[key]:
                if len(rows[-1][key]) > _CELL_CHARACTERS:
                    rows.append(named | {"examples": "", "filed": ""})
                rows[-1][key] += f"\n{phrase}" if rows[-1][key] else phrase
    return pd.DataFrame(rows)


def _of_corrections(stored: Mapping[str, Any]) -> UserCodebook:
    """Replays a list of renamings and moves, which pages once saved, on a codebook."""
    if stored["corrections_format"] != 1:
        raise ValueError("these corrections are from a later release, so upgrade")
    steps = stored.get("corrections")
    if not (isinstance(steps, list) and all(map(_is_step, steps))):
        raise ValueError("these are not corrections as the report's page saves them")
    topics = stored.get("topics")
    codebook = Codebook() if topics is None else _from_value(topics).codebook
    moves: list[Move] = []
    for step in steps:
        if step["what"] == "finding":
            moves.append(Move(*(step[field] for field in Move._fields)))
            continue
        if step["what"] == "topic":
            _rename_topic(codebook, step)
        else:
            _rename_problem(codebook, step)
        for index, move in enumerate(moves):
            if getattr(move, step["what"]) == step["from"]:
                moves[index] = move._replace(**{step["what"]: step["to"]})
    return UserCodebook(Codebook.from_dict(codebook.to_dict()), tuple(moves))


def _is_step(step: Any) -> bool:
    if not isinstance(step, dict):
        return False
    keys = _STEP_KEYS.get(str(step.get("what")))
    return keys is not None and keys <= step.keys()


def _rename_topic(codebook: Codebook, step: Mapping[str, Any]) -> None:
    old = codebook.get_or_add_topic(checked_name(step["from"]))
    new = codebook.get_or_add_topic(checked_name(step["to"]))
    new.filed += step["phrases"]
    if old is new:
        return
    new.examples += [old.name, *old.examples]
    new.filed += old.filed
    codebook.topics.remove(old)
    for problem in codebook.problems:
        if problem.topic == old.name:
            problem.topic = new.name


def _rename_problem(codebook: Codebook, step: Mapping[str, Any]) -> None:
    old = codebook.get_or_add_problem(checked_name(step["from"]), step["kind"])
    new = codebook.get_or_add_problem(checked_name(step["to"]), step["kind"])
    new.filed += step["phrases"]
    new.topic = step["topic"] or new.topic or old.topic
    if old is not new:
        new.filed += [old.name, *old.filed]
        codebook.problems.remove(old)
