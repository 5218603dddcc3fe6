"""Cuts whole texts into passages that a backbone can read, with their targets."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from keras_cabsa.src.data.datasets.marks import Marks
from keras_cabsa.src.data.preprocessing.features import NO_LABEL, Encoded, token_places
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.text.sentences import sentence_edges
from keras_cabsa.src.data.text.spans import Span

# Each target stands at a word's first token:
#   tag_ids         0 outside an aspect, else BEGIN or INSIDE.
#   aspect_ends     0, or 1 plus the position of the last token of an aspect from here.
#   opinion_ends    The same for an opinion.
#   opinion_owners  0, or 1 plus the position of the first token of the opinion's aspect.
SPAN_TARGETS = ("tag_ids", "aspect_ends", "opinion_ends", "opinion_owners")
BEGIN = 1
INSIDE = 2


@dataclasses.dataclass
class Passages:
    """Sentences, and equal parts of those that are too long, which count as truncated.

    Attributes:
        encoded: One row a passage, in the texts' order.
        texts: Each passage's text, by index.
        rows: Each token's passage.
        spans: Each token's word as a start and an end in its text, or -1 and -1.
    """

    encoded: Encoded
    texts: np.ndarray
    rows: np.ndarray
    spans: np.ndarray


class _Token(NamedTuple):
    """A token, with its word's index and span. A special token has no word."""

    id: int
    word: int = -1
    start: int = -1
    end: int = -1


def encode_passages(preprocessor: Preprocessor, texts: Sequence[str]) -> Passages:
    """Tokenises each sentence alone, so that its neighbours cannot change it."""
    opening = [_Token(token_id) for token_id in preprocessor.tokenizer.start_ids]
    closing = [_Token(token_id) for token_id in preprocessor.tokenizer.end_ids]
    all_tokens: list[_Token] = []
    sizes = []
    text_indices = []
    first_words = []
    truncated = []
    for index, text in enumerate(texts):
        for parts in _sentence_parts(preprocessor, text):
            for part in parts:
                passage = opening + part + closing
                all_tokens += passage
                sizes.append(len(passage))
                text_indices.append(index)
                first_words.append(part[0].word)
                truncated.append(len(parts) > 1)
    table = np.array(all_tokens, "int32").reshape(-1, len(_Token._fields))
    token_ids, words, word_starts, word_ends = table.T
    lengths = np.array(sizes, "int64")
    rows, positions = token_places(lengths)
    features = {
        "token_ids": token_ids,
        "padding_mask": np.ones_like(token_ids),
        "aspect_mask": np.zeros_like(token_ids),
        "segment_ids": np.zeros_like(token_ids),
        "word_ids": np.maximum(words - np.array(first_words, "int64")[rows], -1),
        "position_ids": positions,
    }
    features = {name: values.astype("int32") for name, values in features.items()}
    return Passages(
        encoded=Encoded(features, lengths, np.array(truncated, bool)),
        texts=np.array(text_indices, "int64"),
        rows=rows,
        spans=np.stack([word_starts, word_ends], axis=1),
    )


def _sentence_parts(
    preprocessor: Preprocessor, text: str
) -> Iterator[list[list[_Token]]]:
    """Yields each sentence's tokens, in as few equal parts as fit a passage."""
    for start, end in pairwise(sentence_edges(text)):
        words = preprocessor.tokenizer.words(text[start:end])
        tokens = [
            _Token(piece, index, start + word.start, start + word.end)
            for index, word in enumerate(words)
            for piece in word.pieces
        ]
        if tokens:
            count = math.ceil(len(tokens) / preprocessor.max_passage_pieces)
            size = math.ceil(len(tokens) / count)
            yield [tokens[first : first + size] for first in range(0, len(tokens), size)]


def passages_with_targets(
    preprocessor: Preprocessor,
    texts: Mapping[str, Marks],
    unchecked: Mapping[str, Sequence[Span]] = {},
) -> Encoded:
    """Returns the texts' passages, with the features in `SPAN_TARGETS` too.

    A text's `unchecked` spans, which may be right or wrong, teach nothing.
    """
    passages = encode_passages(preprocessor, list(texts))
    features = passages.encoded.tokens
    words = features["word_ids"]
    targets = {name: np.zeros(len(words), "int32") for name in SPAN_TARGETS}
    targets["opinion_owners"][:] = NO_LABEL
    # Data that marks opinions leaves mere mentions unmarked, and other data calls them
    # neutral. In a mixture of the two, those teach the finder nothing either way.
    some_mark_opinions = any(marks.opinions for marks in texts.values())
    for index, (text, marks) in enumerate(texts.items()):
        writer = _TargetWriter(passages, index, targets)
        for span in unchecked.get(text, ()):
            writer.ignore(span, SPAN_TARGETS)
        if marks.opinions is None:
            targets["opinion_ends"][writer.word_tokens] = NO_LABEL
        for span, label in marks.aspects.items():
            writer.add_aspect(span)
            if some_mark_opinions and marks.opinions is None and label == "neutral":
                writer.ignore(span, ["aspect_ends"])
        for opinion, aspect in marks.opinions or ():
            writer.add_opinion(opinion.span, aspect)
    begins_word = (words >= 0) & (words != np.roll(words, 1))
    for name, values in targets.items():
        features[name] = np.where(begins_word, values, NO_LABEL)
    return passages.encoded


class _TargetWriter:
    """Writes the marks of one text into the targets of all the passages' tokens.

    Attributes:
        word_tokens: The indices of the text's tokens, without the special ones.
    """

    def __init__(
        self, passages: Passages, text_index: int, targets: Mapping[str, np.ndarray]
    ) -> None:
        self.targets = targets
        self.rows = passages.rows
        self.positions = passages.encoded.tokens["position_ids"]
        row_range = np.searchsorted(passages.texts, [text_index, text_index + 1])
        start, stop = np.searchsorted(passages.rows, row_range)
        word_starts, _ = passages.spans[start:stop].T
        self.word_tokens = start + np.flatnonzero(word_starts >= 0)
        self.word_starts, self.word_ends = passages.spans[self.word_tokens].T

    def tokens_of(self, span: Span) -> np.ndarray:
        """Returns the tokens that a span touches, within the first passage of those."""
        start, end = span
        first = np.searchsorted(self.word_ends, start, "right")
        stop = np.searchsorted(self.word_starts, end)
        tokens = self.word_tokens[first:stop]
        if not tokens.size:
            return tokens
        return tokens[self.rows[tokens] == self.rows[tokens[0]]]

    def ignore(self, span: Span, names: Sequence[str]) -> None:
        tokens = self.tokens_of(span)
        for name in names:
            self.targets[name][tokens] = NO_LABEL

    def add_aspect(self, span: Span) -> None:
        tokens = self.tokens_of(span)
        if not tokens.size:
            return
        first = tokens[0]
        self.targets["tag_ids"][tokens] = INSIDE
        self.targets["tag_ids"][first] = BEGIN
        self.targets["aspect_ends"][first] = 1 + self.positions[tokens[-1]]

    def add_opinion(self, span: Span, aspect: Span | None) -> None:
        tokens = self.tokens_of(span)
        if not tokens.size:
            return
        first = tokens[0]
        self.targets["opinion_ends"][first] = 1 + self.positions[tokens[-1]]
        if aspect is None:
            self.targets["opinion_owners"][first] = 0
            return
        owner = self.tokens_of(aspect)
        if owner.size and self.rows[owner[0]] == self.rows[first]:
            self.targets["opinion_owners"][first] = 1 + self.positions[owner[0]]
