"""Builds a network's features from texts and spans, in TensorFlow operations.

It gives what `Preprocessor` gives. A row has six parts, and then padding:

    first segment:   start ids | the text's pieces | end ids
    second segment:  second start ids | the aspect's pieces | second end ids

The second segment is empty for a model that does not append the aspect.
"""

import enum
from typing import NamedTuple

import tensorflow as tf

from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.src.data.preprocessing.tokenizers import (
    BytePairTokenizer,
    WordPieceTokenizer,
    WordTokenizer,
)
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph import tokenizers as graph_tokenizers

_GRAPH_TOKENIZERS: dict[type, type[tf.Module]] = {
    WordTokenizer: graph_tokenizers.GraphTokenizer,
    WordPieceTokenizer: graph_tokenizers.GraphWordPiece,
    BytePairTokenizer: graph_tokenizers.GraphBytePair,
    SentencePieceTokenizer: graph_tokenizers.GraphSentencePiece,
}


class _Part(enum.IntEnum):
    """The parts of a row, in order."""

    START = 0
    TEXT = 1
    END = 2
    SECOND_START = 3
    ASPECT = 4
    SECOND_END = 5
    PADDING = 6


class _Range(NamedTuple):
    """Where each row's part lies in the pool of ids. Both have shape `(rows, 1)`."""

    start: tf.Tensor
    length: tf.Tensor


class GraphPreprocessor(tf.Module):
    """Does a `Preprocessor`'s work in a graph.

    Attributes:
        settings: That preprocessor.
        tokenizer: Its tokenizer's counterpart in the graph.
    """

    def __init__(self, preprocessor: Preprocessor) -> None:
        super().__init__()
        self.settings = preprocessor
        kind = type(preprocessor.tokenizer)
        if kind not in _GRAPH_TOKENIZERS:
            raise ValueError(f"A {kind.__name__} cannot be exported.")
        self.tokenizer = _GRAPH_TOKENIZERS[kind](preprocessor.tokenizer)

    def __call__(
        self, texts: graph_text.Texts, start: tf.Tensor, end: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the padded features, and `truncated`. Spans must lie in their texts."""
        settings = self.settings
        if settings.context == "sentence":
            texts, offset = graph_text.sentences_around(texts, start, end)
            start = start - offset
            end = end - offset
        tokens = self.tokenizer(texts, start, end)
        rows = tf.gather(tokens.word_rows, tokens.words)
        offsets = tf.gather(tokens.word_starts, tokens.words)
        before_aspect = offsets < tf.gather(start, rows)
        in_aspect = ~before_aspect & (offsets < tf.gather(end, rows))

        def count_in_each_row(flags: tf.Tensor) -> tf.Tensor:
            return graph_text.count_by(flags, rows, tf.size(start))[:, None]

        num_pieces = count_in_each_row(tf.ones_like(rows))
        num_before_aspect = count_in_each_row(before_aspect)
        num_in_aspect = count_in_each_row(in_aspect)
        first_piece = tf.cumsum(num_pieces, exclusive=True)

        # A text that is too long keeps a window of pieces, centred on its aspect.
        num_appended = tf.minimum(num_in_aspect, settings.max_appended)
        room = settings.max_pieces - num_appended
        centred = num_before_aspect - tf.maximum(room - num_in_aspect, 0) // 2
        num_skipped = tf.maximum(tf.minimum(centred, num_pieces - room), 0)
        text = _Range(first_piece + num_skipped, tf.minimum(num_pieces, room))
        aspect = _Range(first_piece + num_before_aspect, num_appended)

        pool, ranges = self._pool_with_special_ids(tokens.ids, like=first_piece)
        ranges |= {_Part.TEXT: text, _Part.ASPECT: aspect}
        in_order = [ranges[part] for part in sorted(ranges)]
        part_starts = tf.concat([each.start for each in in_order], axis=1)
        part_lengths = tf.concat([each.length for each in in_order], axis=1)
        part_ends = tf.cumsum(part_lengths, axis=1)

        # For each step of each row: its part, and its index in the pool.
        width = tf.maximum(tf.reduce_max(part_ends), 1)
        steps = tf.range(width) + tf.zeros_like(first_piece)
        parts = tf.searchsorted(part_ends, steps, side="right")
        is_real = parts < _Part.PADDING.value
        in_text = parts == _Part.TEXT.value
        in_second = is_real & (parts >= _Part.SECOND_START.value)
        shifts = part_starts - (part_ends - part_lengths)
        shift = tf.gather(shifts, tf.where(is_real, parts, 0), batch_dims=1)
        sources = tf.where(is_real, steps + shift, 0)

        # The steps outside the text read one more piece, which is in no aspect.
        pieces = tf.where(in_text, sources, tf.size(tokens.ids))
        words = tf.pad(tokens.words, [[0, 1]])
        word_ids = tf.gather(words, pieces) - tf.gather(words, text.start)
        positions = steps
        if settings.input_form == "separate":
            first_length = part_ends[:, _Part.END.value, None]
            positions = tf.where(in_second, steps - first_length, steps)
        return {
            "token_ids": tf.where(is_real, tf.gather(pool, sources), 0),
            "padding_mask": is_real,
            "aspect_mask": tf.gather(tf.pad(in_aspect, [[0, 1]]), pieces),
            "word_ids": tf.where(in_text, word_ids, -1),
            "position_ids": tf.where(is_real, positions, 0),
            "segment_ids": tf.cast(in_second, tf.int32),
            "truncated": tf.squeeze(num_pieces > room, axis=1),
        }

    def _pool_with_special_ids(
        self, piece_ids: tf.Tensor, like: tf.Tensor
    ) -> tuple[tf.Tensor, dict[_Part, _Range]]:
        """Returns the pieces' ids and then the special ones, and where those lie."""
        special_parts = {
            _Part.START: self.settings.tokenizer.start_ids,
            _Part.END: self.settings.tokenizer.end_ids,
            _Part.SECOND_START: self.settings.second_start_ids,
            _Part.SECOND_END: self.settings.second_end_ids,
        }
        zeros = tf.zeros_like(like)
        special_ids: list[int] = []
        ranges = {}
        for part, ids in special_parts.items():
            start = tf.size(piece_ids) + len(special_ids)
            ranges[part] = _Range(zeros + start, zeros + len(ids))
            special_ids.extend(ids)
        special_ids.append(0)  # The pool must not be empty.
        return tf.concat([piece_ids, special_ids], 0), ranges
