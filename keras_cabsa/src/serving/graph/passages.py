"""Splits bare texts into passages for `analyze`, as `encode_passages` does."""

import tensorflow as tf

from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor


class GraphPassages:
    """A batch of texts as pieces end to end, of which each passage is a range.

    A passage is a sentence, or one of the even parts of a sentence that is too long.

    Attributes:
        first, sizes: Each passage's first piece, and how many it has.
        texts, starts, ends: Each piece's text, and its word's span there.
        usable: Whether each text is UTF-8 and within the limit.
    """

    def __init__(self, preprocessor: GraphPreprocessor, strings: tf.Tensor) -> None:
        texts = graph_text.GraphText.shared().decode(strings)
        self.usable = (texts.lengths > 0) | (strings == "")
        self._tokenizer = preprocessor.settings.tokenizer
        sentences = graph_text.sentences(texts)
        zeros = tf.zeros_like(sentences.starts)
        self._tokens = preprocessor.tokenizer(sentences, start=zeros, end=zeros)

        words = self._tokens.words
        sentence_of_piece = tf.gather(self._tokens.word_rows, words)
        sentence_starts = tf.gather(sentences.starts, sentence_of_piece)
        text_ends = texts.starts + texts.lengths
        self.texts = tf.searchsorted(text_ends, sentence_starts, side="right")
        offsets = sentence_starts - tf.gather(texts.starts, self.texts)
        self.starts = tf.gather(self._tokens.word_starts, words) + offsets
        self.ends = tf.gather(self._tokens.word_ends, words) + offsets

        num_pieces = graph_text.count_by(
            tf.ones_like(words), sentence_of_piece, tf.size(sentences.starts)
        )
        fewest_parts = _ceil_divide(num_pieces, preprocessor.settings.max_passage_pieces)
        part_sizes = _ceil_divide(num_pieces, fewest_parts)
        parts, sentence = graph_text.spread(zeros, _ceil_divide(num_pieces, part_sizes))
        part_size = tf.gather(part_sizes, sentence)
        num_before = parts * part_size
        first_pieces = tf.cumsum(num_pieces, exclusive=True)
        self.first = tf.gather(first_pieces, sentence) + num_before
        self.sizes = tf.minimum(part_size, tf.gather(num_pieces, sentence) - num_before)
        self._is_part = tf.gather(fewest_parts, sentence) > 1

    def holding(self, pieces: tf.Tensor) -> tf.Tensor:
        """Returns the passage of each of some pieces."""
        return tf.searchsorted(self.first, pieces, side="right") - 1

    def places(self, rows: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns some passages' spans, and whether each is only part of a sentence."""
        first = tf.gather(self.first, rows)
        last = first + tf.gather(self.sizes, rows) - 1
        return {
            "sentence_start": tf.gather(self.starts, first),
            "sentence_end": tf.gather(self.ends, last),
            "truncated": tf.gather(self._is_part, rows),
        }

    def pad(self, rows: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """Returns some passages' features, and the piece that each token is."""
        start_ids = self._tokenizer.start_ids
        end_ids = self._tokenizer.end_ids
        first = tf.gather(self.first, rows)[:, None]
        sizes = tf.gather(self.sizes, rows)[:, None]
        lengths = sizes + len(start_ids) + len(end_ids)
        steps = tf.range(tf.reduce_max(lengths)) + tf.zeros_like(sizes)
        text_steps = steps - len(start_ids)
        in_text = (text_steps >= 0) & (text_steps < sizes)
        is_real = steps < lengths
        pieces = tf.where(in_text, first + text_steps, first)

        # Without its text, a row is the start ids, the end ids, and then padding.
        frame = [*start_ids, *end_ids, 0]
        frame_steps = tf.where(text_steps < 0, steps, steps - sizes)
        frame_ids = tf.gather(frame, tf.clip_by_value(frame_steps, 0, len(frame) - 1))
        words = self._tokens.words
        word_ids = tf.gather(words, pieces) - tf.gather(words, first)
        features = {
            "token_ids": tf.where(
                in_text, tf.gather(self._tokens.ids, pieces), frame_ids
            ),
            "padding_mask": tf.cast(is_real, tf.int32),
            "aspect_mask": tf.zeros_like(steps),
            "segment_ids": tf.zeros_like(steps),
            "word_ids": tf.where(in_text, word_ids, -1),
            "position_ids": tf.where(is_real, steps, 0),
        }
        return features, pieces


def _ceil_divide(total: tf.Tensor, divisor: tf.Tensor | int) -> tf.Tensor:
    divisor = tf.maximum(divisor, 1)  # It is 0 for a sentence without pieces.
    return (total + divisor - 1) // divisor
