"""Scores a column as a place in which people wrote, by its cells and its header."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from keras_cabsa.src.data.files.cells import cell_text, is_figure
from keras_cabsa.src.data.files.headers import ROLE_HEADERS, header_key
from keras_cabsa.src.data.files.word_lists import HINTS, header_words
from keras_cabsa.src.data.text.stock_phrases import is_non_answer

Table = Mapping[str, Sequence[Any]]

# With this score a column is likelier to hold reviews than not.
LIKELY_TEXT = 0.5
_MAX_ANSWER_LENGTH = 500
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
# An address, a link, printed JSON or a browser's name.
_NO_WORDS = re.compile(r"\S+@\S+|https?://\S+|\s*[\[{][\"'{].*|Mozilla/.*", re.DOTALL)
_BETWEEN_OPTIONS = re.compile(r"[,;|、\n]")


def written_text(cell: object) -> str:
    """Returns a cell as text. A list of words, or of phrases, is joined."""
    if isinstance(cell, list) and all(isinstance(part, str) for part in cell):
        are_phrases = any(" " in part for part in cell)
        return ("\n" if are_phrases else " ").join(cell)
    return cell_text(cell)


def answers_in(cells: Sequence[Any]) -> list[str]:
    """Returns the start of each cell that says something."""
    texts = [written_text(cell) for cell in cells if isinstance(cell, str | list)]
    texts = [text.strip()[:_MAX_ANSWER_LENGTH] for text in texts]
    return [text for text in texts if not is_non_answer(text)]


@dataclasses.dataclass(frozen=True)
class Measures:
    """What a column's answers are like.

    Attributes:
        count: How many cells say something.
        words: Their mean number of words.
        distinct: The share that no earlier answer equals.
        sentences: The share that end as a sentence does.
        names: The share that are written as names are, with capitals.
        replies: The share that begin as a business's reply does.
        is_choices: Whether they are picked from a short list, one or several a cell.
        is_template: Whether they are fixed words round figures.
    """

    count: int = 0
    words: float = 0
    distinct: float = 0
    sentences: float = 0
    names: float = 0
    replies: float = 0
    is_choices: bool = False
    is_template: bool = False

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Measures":
        answers = answers_in(cells)
        if not answers:
            return cls()
        sample = answers[:: len(answers) // 300 + 1]

        def mean(measure: Callable[[str], float]) -> float:
            return sum(map(measure, sample)) / len(sample)

        return cls(
            count=len(answers),
            words=mean(_count_words),
            distinct=len(set(answers)) / len(answers),
            sentences=mean(lambda text: text[-1] in ".!?。！？"),
            names=mean(_is_name),
            replies=mean(_is_reply),
            is_choices=_are_choices(answers),
            is_template=_is_template(sample),
        )


@dataclasses.dataclass(frozen=True)
class TextColumn:
    """A column, with the evidence that it holds reviews.

    Attributes:
        wording: Its question in a survey's second header, or else empty.
    """

    name: str
    wording: str
    measures: Measures

    @property
    def question(self) -> str:
        return f"{self.name} {self.wording}".strip()

    @property
    def is_headed_as_text(self) -> bool:
        """Whether the header is "review", "comment" or the like, and nothing more."""
        if header_key(self.name) in ROLE_HEADERS["text"]:
            return True
        return HINTS.is_all("body", self.name.rpartition(".")[-1])

    @property
    def is_headed_as_title(self) -> bool:
        return _is_label(self.question) and HINTS.occurs("title", self.question)

    @property
    def is_reply(self) -> bool:
        is_headed = _is_label(self.name) and HINTS.occurs("reply", self.name)
        return is_headed or self.measures.replies >= 0.4

    @property
    def is_ruled_out(self) -> bool:
        """Whether it holds personal details, replies, ids or the like."""
        for header in (self.name, self.wording):
            if HINTS.occurs("personal", header):
                return True
            if _is_label(header) and HINTS.occurs("metadata", header):
                return True
        return self.is_reply

    @property
    def is_second_choice(self) -> bool:
        """Whether it is headed as a translation, a cleaned copy or someone's notes."""
        return _is_label(self.name) and HINTS.occurs("second choice", self.name)

    @property
    def is_open_question(self) -> bool:
        """Whether it asks why, what to improve or the like. "Reason" asks nothing."""
        is_question = not _is_label(self.question) or self.question.endswith("?")
        return is_question and HINTS.occurs("open question", self.question)

    @property
    def header_score(self) -> float:
        """The evidence of the header, which is never against a column."""
        if self.is_headed_as_text:
            return 6
        if self.is_headed_as_title:
            return 1
        return 1.5 if self.is_open_question or HINTS.occurs("body", self.question) else 0

    @property
    def cell_score(self) -> float:
        """The evidence of the cells: above 0 for sentences, and below for labels."""
        measures = self.measures
        if not measures.words:
            return -math.inf
        evidence = {
            # From -1 for one word to 2 for eight words.
            "length": min(math.log2(measures.words / 2), 2),
            "repeats": measures.distinct - 1,
            "sentences": measures.sentences,
            "names": -3 * measures.names,
            "choices": -5 if measures.is_choices else 0,
            "template": -4 if measures.is_template else 0,
        }
        return sum(evidence.values())

    @property
    def score(self) -> float:
        return self.header_score + self.cell_score


def score_columns(
    table: Table, wordings: Mapping[str, Any] | None = None
) -> list[TextColumn]:
    """Measures each column of a table.

    Args:
        wordings: Each column's question, where a survey has it in a second header.
    """
    columns = []
    for name, cells in table.items():
        wording = cell_text((wordings or {}).get(name))
        columns.append(TextColumn(name, wording, Measures.of(cells)))
    return columns


def likeliest_text(table: Table) -> TextColumn | None:
    """Returns the one column that most likely holds the texts, if any may."""
    columns = [column for column in score_columns(table) if not column.is_ruled_out]
    candidates = [column for column in columns if column.score >= 0]

    def rank(column: TextColumn) -> tuple[bool, bool, float]:
        size = sum(len(written_text(cell)) for cell in table[column.name])
        return column.score >= LIKELY_TEXT, not column.is_second_choice, size

    return max(candidates, key=rank, default=None)


def _is_label(header: str) -> bool:
    """Tells a few words, or the path to a nested value, from a question."""
    is_path = "." in header and " " not in header
    return is_path or len(header_words(header).split()) <= 4


def _count_words(text: str) -> float:
    if is_figure(text) or _NO_WORDS.fullmatch(text):
        return 0
    spaced_words = [word for word in text.split() if any(map(str.isalpha, word))]
    unspaced_words = len(_UNSPACED.findall(text)) / 2
    emoji_word = 0 if text.isascii() else 1
    return max(len(spaced_words), unspaced_words, emoji_word)


def _is_name(text: str) -> bool:
    """Tells "Swiss Senator Lounge - Zurich" from a sentence."""
    words = [word for word in text.split() if word[0].isalpha()]
    capitals = sum(word[0].isupper() for word in words)
    return len(words) > 1 and capitals >= 0.7 * len(words) and text[-1] not in ".!?"


def _is_reply(text: str) -> bool:
    opening = text[:80]
    is_salutation = bool(re.match(r"[^.!?]{0,45}[,!]", opening))
    if is_salutation and HINTS.begins("greeting", opening):
        return True
    return HINTS.begins("reply opening", opening)


def _are_choices(answers: Sequence[str]) -> bool:
    """Tells whether a few options make up nearly all answers, as tick boxes do."""
    options = [
        [option.strip() for option in _BETWEEN_OPTIONS.split(answer)]
        for answer in answers
    ]
    counts = Counter(option for picked in options for option in picked)
    original = [picked for picked in options if min(map(counts.__getitem__, picked)) == 1]
    return len(counts) < 0.45 * counts.total() and len(original) < 0.1 * len(answers)


def _is_template(answers: Sequence[str]) -> bool:
    """Finds fixed words round figures, as in "12 people found this helpful"."""
    cells = [re.findall(r"\w+", re.sub(r"\d+", "0", text.lower())) for text in answers]
    counts = Counter(word for cell in cells for word in set(cell))
    fixed = {word for word, count in counts.items() if count >= 0.6 * len(cells)}
    words = [word for cell in cells for word in cell]
    share = sum(word in fixed for word in words) / max(len(words), 1)
    return len(cells) > 2 and "0" in fixed and share >= 0.6
