"""Loads the lists of words that hint at what a column or a cell holds.

A list is a text file of sections such as `[title]`. A section's entries are parted by
commas or line ends, and each is a regular expression for whole words in lower case.
"""

import functools
import re
from pathlib import Path

from keras_cabsa.src.data.text.stock_phrases import words_of

# In other scripts, such as Chinese, Korean and Thai, a word may touch its neighbours.
_SPACED_LETTER = r"[a-z\u00c0-\u0dff\u1e00-\u1fff]"
_HIDDEN_SPACE = re.compile(
    r"(?<=[a-z])(?=[A-Z])|['’]|(?<=[A-Za-z])(?=[\u3040-\ud7a3])"
    r"|(?<=[\u3040-\ud7a3])(?=[A-Za-z])"
)
_MAX_LENGTH = 1000


@functools.lru_cache(4096)
def header_words(header: str) -> str:
    """Returns "review text" for "reviewText", "Review_Text" and "review.text"."""
    return " ".join(words_of(_HIDDEN_SPACE.sub(" ", header[:_MAX_LENGTH])))


class WordList:
    """The sections of one file, which are matched against a text's `header_words`."""

    def __init__(self, path: Path) -> None:
        self._entries: dict[str, list[str]] = {}
        self._patterns: dict[str, re.Pattern[str]] = {}
        for line in path.read_text("utf-8").splitlines():
            heading = re.fullmatch(r"\[([-+\w ]+)\]", line)
            if heading:
                entries = self._entries.setdefault(heading[1], [])
            elif line and not line.startswith("#"):
                entries += [entry.strip() for entry in line.split(",")]

    def _pattern(self, section: str) -> re.Pattern[str]:
        if section not in self._patterns:
            any_entry = "|".join(self._entries[section])
            pattern = f"(?<!{_SPACED_LETTER})(?:{any_entry})(?!{_SPACED_LETTER})"
            self._patterns[section] = re.compile(pattern)
        return self._patterns[section]

    def occurs(self, section: str, text: str) -> bool:
        """Tells whether a text holds one of a section's entries."""
        return bool(self._pattern(section).search(header_words(text)))

    def begins(self, section: str, text: str) -> bool:
        """Tells whether a text begins with one of a section's entries."""
        return bool(self._pattern(section).match(header_words(text)))

    def without(self, section: str, text: str) -> str:
        """Returns a text's words without a section's entries."""
        return " ".join(self._pattern(section).sub("", header_words(text)).split())

    def is_all(self, section: str, text: str) -> bool:
        """Tells whether a text holds a section's entries and nothing else."""
        return self.occurs(section, text) and not self.without(section, text)


HINTS = WordList(Path(__file__).with_name("hints.txt"))
