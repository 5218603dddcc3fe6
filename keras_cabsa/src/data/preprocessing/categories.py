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
        tokenizer: One of this package's, or KerasHub's for a supported backbone.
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
        self.categories = tuple(categories)
        self.lists_all = lists_all
        self._index = {label_key(name): at for at, name in enumerate(categories)}
        are_distinct = len(self._index) == len(categories)
        if isinstance(categories, str) or not self._index or not are_distinct:
            raise ValueError(
                f"`categories` must be different strings, got {categories!r}."
            )
        names = [
            self.tokenizer(" " + category_words(name))[:MAX_NAME_PIECES] or [0]
            for name in categories
        ]
        self.suffixes: list[list[int]] = []
        self.marks: list[list[int]] = []
        distinct = set()
        for index in range(len(names)):
            token_ids, mask = self._suffix(names, index)
            self.suffixes.append(token_ids)
            self.marks.append(mask)
            distinct.add((tuple(token_ids), tuple(mask)))
        if len(distinct) < len(names):
            raise ValueError(
                f"The model could not tell some of {self.categories} apart. Rename them."
            )

    def _suffix(self, names: list[list[int]], own: int) -> tuple[list[int], list[int]]:
        """Returns the tokens after a text, and a mask of the name of category `own`."""
        listed = range(len(names)) if self.lists_all else [own]
        comma = self.tokenizer(",") if self.lists_all else []
        token_ids = list(self.tokenizer.pair_ids)
        for index in listed:
            if index == own:
                own_start = len(token_ids)
            token_ids += names[index] + comma
        token_ids += self.tokenizer.end_ids
        mask = [0] * len(token_ids)
        mask[own_start : own_start + len(names[own])] = [1] * len(names[own])
        return token_ids, mask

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
            category = self.index(row)
            start = texts.starts[at]
            length = texts.lengths[at]
            ones = np.ones(len(self.suffixes[category]), "int32")
            suffix = {
                "token_ids": self.suffixes[category],
                "padding_mask": ones,
                "aspect_mask": self.marks[category],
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
        partly_marked = set()
        for row in rows.examples + rows.unlabelled:
            categories = present.setdefault(row.text, set())
            if row.category:
                categories.add(self.index(row))
            if row.fully_marked is False:
                partly_marked.add(row.text)
        other_rows = [
            Example(text, 0, 0, category=self.categories[0])
            for text in sorted(present.keys() - set(rows.texts))
        ]
        all_rows = AspectDataset([*rows, *other_rows])
        encoded = self.encode(all_rows)
        targets = np.full(encoded.lengths.sum(), NO_LABEL, "int32")
        suffix_starts = encoded.starts + encoded.lengths - len(self.marks[0])
        name_offsets = np.argmax(self.marks, axis=1)
        for row, suffix_start in zip(all_rows, suffix_starts, strict=True):
            if row.text not in present:
                continue
            name_starts = suffix_start + name_offsets
            targets[name_starts] = NO_LABEL if row.text in partly_marked else 0
            targets[name_starts[list(present.pop(row.text))]] = 1
        encoded.tokens["aspect_ends"] = targets
        return encoded

    def get_config(self) -> dict[str, Any]:
        return {
            "tokenizer": self.tokenizer,
            "categories": list(self.categories),
            "lists_all": self.lists_all,
            "max_length": self.max_length,
        }
