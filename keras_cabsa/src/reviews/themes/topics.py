"""Topics as a user gives them, and what their names usually mean in reviews."""

import csv
import dataclasses
import functools
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from keras_cabsa.src.data.datasets.rows import RowReader
from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.decoding import read_lines
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import header_key

OTHER, OVERALL = "other", "overall"
MAX_NAMED_TOPICS = 100
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".yaml", ".yml")


@dataclasses.dataclass(frozen=True)
class Topic:
    """A name, and the phrases that describe it.

    Attributes:
        examples: Words that always belong to it.
        things: Aspects that usually do.
        hints: Opinions that point to it, unless their aspect points elsewhere.
        verdicts: Opinions that belong to it whatever their aspect, as "overpriced" does.
    """

    name: str
    examples: tuple[str, ...] = ()
    things: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    verdicts: tuple[str, ...] = ()


@functools.lru_cache(2**16)
def word_key(phrase: str) -> str:
    """Returns what "Wi-Fi" and "the wifi", or "battery" and "batteries", share."""
    phrase = unicodedata.normalize("NFKC", phrase).casefold()
    phrase = re.sub(
        r"^(the|an?|my|our|their|this|these|its) +|['’]s?$", "", phrase.strip()
    )
    key = re.sub(r"[\s\-‐‑–_./'’]", "", phrase) or phrase
    key = re.sub(r"(?<=\w\w)ies$", "y", key)
    return re.sub(r"(?<=\w\w[^sui])s$", "", re.sub(r"(?<=ch|sh|ss|\wx)es$", "", key))


@functools.cache
def glossary() -> list[Topic]:
    """Returns common topics. The `examples` of each are its other names."""
    text = Path(__file__).with_name("glossary.txt").read_text("utf-8")
    topics = []
    for entry in re.sub(r"(?m)^#.*\n", "", text).strip().split("\n\n"):
        parts = dict(re.findall(r"(?m)^(\w+): ((?:.|\n )+)", entry))
        lists = {name: _split(" ".join(words.split())) for name, words in parts.items()}
        name, *others = lists.pop("names")
        topics.append(Topic(name, tuple(others), **lists))
    return topics


def with_glossary(topic: Topic) -> Topic:
    """Adds what the glossary knows of a name, or of its parts, as in "food & drink"."""
    keys = {*map(word_key, [topic.name, *re.split(r" and |[&/+]", topic.name)])}
    for known in glossary():
        names = (known.name, *known.examples)
        if keys & {*map(word_key, names + known.verdicts)}:
            things = topic.things + names + known.things
            hints, verdicts = topic.hints + known.hints, topic.verdicts + known.verdicts
            topic = Topic(topic.name, topic.examples, things, hints, verdicts)
    return topic


def read_topics(given: Any) -> list[Topic]:
    """Reads names, a mapping from names to example words, a table or a file of them."""
    if isinstance(given, os.PathLike) or (
        isinstance(given, str)
        and (given.lower().endswith(_FILE_SUFFIXES) or os.path.isfile(given))  # noqa: PTH113
    ):
        pairs = _from_file(Path(given).expanduser())
    elif hasattr(given, "itertuples"):
        pairs = _from_table(RowReader(given, {"text": "topic"}))
    elif isinstance(given, Mapping):
        pairs = [*given.items()]
    else:
        pairs = [(name, ()) for name in _split(given)]
    topics: dict[str, Topic] = {}
    for name, words in pairs:
        if name := " ".join(str(name).strip("`").split()):  # A fence is no topic.
            name = name.casefold() if name.casefold() in (OTHER, OVERALL) else name
            earlier = topics.get(name.casefold(), Topic(name))
            topics[name.casefold()] = Topic(
                earlier.name, earlier.examples + _split(words)
            )
    if not 0 < len(topics.keys() - {OTHER}) <= MAX_NAMED_TOPICS:
        raise ValueError(
            f"`topics` (--topics) must name from 1 to {MAX_NAMED_TOPICS} topics, got "
            f"{len(topics.keys() - {OTHER})}."
        )
    return [*topics.values()]


def _split(words: Any) -> tuple[str, ...]:
    if isinstance(words, str) or not isinstance(words, Iterable):
        words = re.split(r"[,;|\n]", cell_text(words))
    return tuple(filter(None, (str(word).strip() for word in words)))


def _from_file(path: Path) -> list[tuple[Any, Any]]:
    suffix = path.suffix.lower()
    if suffix == ".json" and path.is_file():
        try:
            content = json.loads(path.read_bytes())
            content = (
                content.get("topics", content) if isinstance(content, dict) else content
            )
            if isinstance(content, dict):
                return [*content.items()]
            return [
                (x, ()) if isinstance(x, str) else (x["topic"], x.get("examples"))
                for x in content
            ]
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(
                f'{path}: it must be as {{"price": ["cost"]}} ({error}).'
            ) from None
    if suffix == ".xlsx":
        return _from_table(RowReader(path, {"text": "topic"}, sheet=_topics_sheet(path)))
    try:
        return _from_table(RowReader(path, {"text": "topic"}))
    except DataError as error:
        if "there is no 'topic' column" not in str(error):
            raise
    # No header, so a line is a topic and then its words, as in "price: cost, fee".
    lines = read_lines(path, Choices(str(path)))
    kept = (line for line in lines if not line.startswith(("#", "```")))
    rows = csv.reader(re.sub("[:;\t]", ",", line) for line in kept)
    return [(row[0], ",".join(row[1:])) for row in rows if row]


def _topics_sheet(path: Path) -> str | None:
    import openpyxl

    try:
        names = openpyxl.load_workbook(path, read_only=True).sheetnames
    except Exception:  # The reader will say what is wrong.
        return None
    return next((name for name in names if header_key(name) == "topics"), None)


def _from_table(reader: RowReader) -> list[tuple[Any, Any]]:
    pairs = []
    for record, name in reader.texts():
        cells = {header_key(header): x for header, x in (record.cells or {}).items()}
        wanted = (
            x for key, x in cells.items() if re.search("example|word|term|aspect", key)
        )
        pairs.append((name, [word for cell in wanted for word in _split(cell)]))
    return pairs
