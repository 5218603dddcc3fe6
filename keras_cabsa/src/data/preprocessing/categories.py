"""A text and a category as a network's inputs: the category's name follows the text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.preprocessing.features import NO_LABEL, TOKEN_FEATURES, Encoded
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.utils.registration import serializable

MAX_NAME_PIECES = 8


def category_words(category: str) -> str:
    """Returns "food quality" for "FOOD#QUALITY"."""
    return " ".join(re.findall(r"[^\W_]+", category.lower())) or category


@serializable
class CategoryPreprocessor(Preprocessor):
    """Turns rows of text and category into features. `aspect_mask` marks the name.

    Args:
        tokenizer: As in `Preprocessor`.
        categories: The fixed list.
        lists_all: Whether every category's name follows each text, so that one encoding
            serves them all. Otherwise only the row's own does.
        max_length: The most tokens of the text, which loses its end if it is longer.

    Attributes:
        suffixes, marks: For each category, the tokens that follow the text, and which of
            them are its name.
    """

    def __init__(
        self,
        tokenizer: Any,
        categories: Sequence[str],
        *,
        lists_all: bool = False,
        max_length: int = 128,
    ) -> None:
        super().__init__(tokenizer, max_length=max_length)
        self.categories, self.lists_all = tuple(categories), lists_all
        self._index = {label_key(name): at for at, name in enumerate(categories)}
        if isinstance(categories, str) or not 0 < len(self._index) == len(categories):
            raise ValueError(
                f"`categories` must be different strings, got {categories!r}."
            )
        names = [
            self.tokenizer(" " + category_words(name))[:MAX_NAME_PIECES] or [0]
            for name in categories
        ]
        comma = self.tokenizer(",") if lists_all else []
        self.suffixes, self.marks = [], []
        for own in range(len(names)):
            ids = [*self.tokenizer.pair_ids]
            marks = [0] * len(ids)
            for at in range(len(names)) if lists_all else [own]:
                ids += names[at] + comma
                marks += [int(at == own)] * len(names[at]) + [0] * len(comma)
            self.suffixes.append([*ids, *self.tokenizer.end_ids])
            self.marks.append(marks + [0] * len(self.tokenizer.end_ids))
        if len({(*a, *b) for a, b in zip(self.suffixes, self.marks, strict=True)}) < len(
            names
        ):
            raise ValueError(
                f"The model could not tell some of {self.categories} apart. Rename them."
            )

    @property
    def max_tokens(self) -> int:
        return self.max_length + max(map(len, self.suffixes))

    def knows(self, category: str | None) -> bool:
        """Tells whether `category` is one of the model's, however it is spelled."""
        return label_key(category or "") in self._index

    def index(self, example: Example) -> int:
        """Returns the place of the category of `example` among the model's."""
        if not self.knows(example.aspect):
            raise DataError(
                f"{example.place or 'A row'}: {example.aspect!r} is not one of the "
                f"model's categories: {', '.join(self.categories)}."
            )
        return self._index[label_key(example.aspect)]

    def encode(self, rows: Any) -> Encoded:
        """Tokenises `rows`, whose aspects are categories."""
        rows = as_dataset(rows, labelled=False, categories=True)
        texts = super().encode(AspectDataset(Example(row.text, 0, 0) for row in rows))
        flat: dict[str, list[Any]] = {
            name: [np.zeros(0, "int32")] for name in TOKEN_FEATURES
        }
        lengths = texts.lengths.copy()
        for at, row in enumerate(rows):
            own, start, length = self.index(row), texts.starts[at], texts.lengths[at]
            ones = np.ones(len(self.suffixes[own]), "int32")
            suffix = {
                "token_ids": self.suffixes[own],
                "padding_mask": ones,
                "aspect_mask": self.marks[own],
                "word_ids": -ones,
                "position_ids": length + np.arange(len(ones)),
                "segment_ids": ones,
            }
            for name, parts in flat.items():
                parts += [texts.tokens[name][start : start + length], suffix[name]]
            lengths[at] += len(ones)
        tokens = {
            name: np.concatenate(parts).astype("int32") for name, parts in flat.items()
        }
        return Encoded(tokens, lengths, texts.truncated)

    def with_targets(self, rows: AspectDataset) -> Encoded:
        """Returns `rows`, and then one for each other text, with a detector's targets.

        A text's first row says at each name's first token whether the text has it.
        """
        present: dict[str, set[int]] = {}
        for row in (*rows, *rows.unlabelled):
            present.setdefault(row.text, set()).update(
                [self.index(row)] if row.category else []
            )
        partial = {
            row.text for row in (*rows, *rows.unlabelled) if row.fully_marked is False
        }
        others = [
            Example(x, 0, 0, category=self.categories[0])
            for x in sorted(present.keys() - {*rows.texts})
        ]
        every = AspectDataset([*rows, *others])
        encoded = self.encode(every)
        targets = np.full(encoded.lengths.sum(), NO_LABEL, "int32")
        firsts = np.argmax(self.marks, axis=1) - len(self.marks[0])
        for row, end in zip(every, encoded.starts + encoded.lengths, strict=True):
            if (own := present.pop(row.text, None)) is not None:
                targets[end + firsts] = NO_LABEL if row.text in partial else 0
                targets[end + firsts[[*own]]] = 1
        encoded.tokens["aspect_ends"] = targets
        return encoded

    def get_config(self) -> dict[str, Any]:
        settings = {"lists_all": self.lists_all, "max_length": self.max_length}
        return {"tokenizer": self.tokenizer, "categories": [*self.categories]} | settings
