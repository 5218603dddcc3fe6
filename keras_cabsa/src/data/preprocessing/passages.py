"""What a head that finds spans learns from: a text's marks, as numbers by token.

Whole texts with no aspect marked, cut into passages that a backbone can read.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from keras_cabsa.src.data.datasets.marks import Marks
from keras_cabsa.src.data.preprocessing.features import NO_LABEL, Encoded
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.text.sentences import sentence_edges
from keras_cabsa.src.data.text.spans import Span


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


def encode_passages(preprocessor: Preprocessor, texts: Sequence[str]) -> Passages:
    """Tokenises each sentence alone, so that its neighbours cannot change it."""
    tokenizer = preprocessor.tokenizer
    opening, closing = (
        [(token, -1, -1, -1) for token in ids]
        for ids in (tokenizer.start_ids, tokenizer.end_ids)
    )
    flat: list[tuple[int, int, int, int]] = []
    passages = []
    for index, text in enumerate(texts):
        for start, end in pairwise(sentence_edges(text)):
            pieces = [
                (piece, at, start + word.start, start + word.end)
                for at, word in enumerate(tokenizer.words(text[start:end]))
                for piece in word.pieces
            ]
            parts = -(-len(pieces) // preprocessor.max_passage_pieces)
            size = -(-len(pieces) // parts) if parts else 1
            for first in range(0, len(pieces), size):
                part = [*opening, *pieces[first : first + size], *closing]
                passages.append((len(part), index, parts > 1, pieces[first][1]))
                flat += part
    table = np.array(flat, "int32").reshape(-1, 4)
    lengths, indices, is_cut, first_words = np.array(passages, "int64").reshape(-1, 4).T
    rows = np.repeat(np.arange(len(lengths)), lengths)
    zeros = np.zeros(len(table), "int32")
    tokens = {
        "token_ids": table[:, 0],
        "padding_mask": zeros + 1,
        "aspect_mask": zeros,
        "segment_ids": zeros,
        "word_ids": np.maximum(table[:, 1] - first_words[rows], -1),
        "position_ids": np.arange(len(table)) - (np.cumsum(lengths) - lengths)[rows],
    }
    tokens = {name: x.astype("int32") for name, x in tokens.items()}
    return Passages(Encoded(tokens, lengths, is_cut > 0), indices, rows, table[:, 2:])


# Each stands at a word's first token. `tag_ids` is 0 outside an aspect, or one of the two
# tags. The others are 0 for none, or 1 plus the position of the span's last token, or of
# the first token of the opinion's aspect.
SPAN_TARGETS = ("tag_ids", "aspect_ends", "opinion_ends", "opinion_owners")
BEGIN, INSIDE = 1, 2


def passages_with_targets(
    preprocessor: Preprocessor,
    texts: Mapping[str, Marks],
    unchecked: Mapping[str, Sequence[Span]] = {},
) -> Encoded:
    """Returns the texts' passages, with the features in `SPAN_TARGETS` too.

    A text's `unchecked` spans, which may be right or wrong, teach nothing.
    """
    passages = encode_passages(preprocessor, [*texts])
    tokens = passages.encoded.tokens
    words = tokens["word_ids"]
    begins_word = (words >= 0) & (words != np.roll(words, 1))
    targets = {name: np.zeros(len(words), "int32") for name in SPAN_TARGETS}
    targets["opinion_owners"][:] = NO_LABEL
    # Data that marks opinions leaves mere mentions unmarked, and other data calls them
    # neutral. In a mixture of the two, those teach the finder nothing either way.
    skips_neutral = any(marks.opinions for marks in texts.values())
    for at, (text, marks) in enumerate(texts.items()):
        locate = _Locator(passages, at)
        for first, last in filter(None, map(locate, unchecked.get(text, ()))):
            for target in targets.values():
                target[first : last + 1] = NO_LABEL
        if marks.opinions is None:
            targets["opinion_ends"][locate.real] = NO_LABEL
        for span, label in marks.aspects.items():
            if found := locate(span):
                first, last = found
                targets["tag_ids"][first : last + 1] = INSIDE
                targets["tag_ids"][first] = BEGIN
                targets["aspect_ends"][first] = 1 + tokens["position_ids"][last]
                if skips_neutral and marks.opinions is None and label == "neutral":
                    targets["aspect_ends"][first : last + 1] = NO_LABEL
        for opinion, aspect in marks.opinions or ():
            if found := locate(opinion[:2]):
                first, last = found
                targets["opinion_ends"][first] = 1 + tokens["position_ids"][last]
                owner = aspect and locate(aspect)
                if not aspect:
                    targets["opinion_owners"][first] = 0
                elif owner and passages.rows[owner[0]] == passages.rows[first]:
                    targets["opinion_owners"][first] = (
                        1 + tokens["position_ids"][owner[0]]
                    )
    tokens |= {name: np.where(begins_word, x, NO_LABEL) for name, x in targets.items()}
    return passages.encoded


class _Locator:
    """Finds a span's first and last token in one text, within its first passage."""

    def __init__(self, passages: Passages, text: int) -> None:
        self.rows = passages.rows
        first, last = np.searchsorted(passages.texts, [text, text + 1])
        start, stop = np.searchsorted(passages.rows, [first, last])
        self.real = start + np.flatnonzero(passages.spans[start:stop, 0] >= 0)
        self.starts, self.ends = passages.spans[self.real].T

    def __call__(self, span: Span) -> tuple[int, int] | None:
        first = np.searchsorted(self.ends, span[0], "right")
        touched = self.real[first : np.searchsorted(self.starts, span[1])]
        if not len(touched):
            return None
        return touched[0], touched[self.rows[touched] == self.rows[touched[0]]][-1]
