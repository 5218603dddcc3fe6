"""`preprocessing.SentencePieceTokenizer`, on TensorFlow Text, which TF Serving links."""

import numpy as np
import tensorflow as tf

from keras_cabsa.src.data.preprocessing.sentence_piece import (
    SPACE_PIECE,
    SentencePieceTokenizer,
)
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.tokenizers import spaced_words, word_ranges


class GraphSentencePiece(tf.Module):
    def __init__(self, tokenizer: SentencePieceTokenizer) -> None:
        import tensorflow_text

        super().__init__()
        self.tokenizer = tokenizer
        self.model = tensorflow_text.SentencepieceTokenizer(tokenizer.proto())

    def __call__(
        self, texts: graph_text.Texts, start: tf.Tensor, end: tf.Tensor
    ) -> tuple:
        """Returns what `GraphTokenizer` does."""
        first, size, row = word_ranges(self.tokenizer, texts, start, end)
        runs, spaced = spaced_words(self.tokenizer, texts, first, size, row)
        ids, offsets, _ = self.model.tokenize_with_offsets(runs)
        counts = tf.cast(ids.row_lengths(), tf.int32)
        pieces, (_, run) = ids.values, graph_text.spread(counts, counts)
        kept = graph_text.indices(~self._is_spare_space(pieces, run))
        pieces, run, offsets = (tf.gather(x, kept) for x in (pieces, run, offsets.values))

        # The offsets count a run's bytes, with the space that it may have been given.
        widths = 1 + tf.searchsorted([0x80, 0x800, 0x10000], texts.codes, side="right")
        byte_starts = tf.cumsum(widths, exclusive=True)
        offsets = tf.cast(offsets, tf.int32) - tf.gather(tf.cast(spaced, tf.int32), run)
        run_start = tf.gather(first, run)
        wanted = tf.gather(byte_starts, run_start) + tf.maximum(offsets, 0)
        opens_run = run != _previous(run)
        at = tf.where(opens_run, run_start, tf.searchsorted(byte_starts, wanted))
        is_new = opens_run | (
            (at > _previous(at)) & tf.gather(graph_text.begins_word(texts), at)
        )
        heads = graph_text.indices(is_new)
        run, starts = tf.gather(run, heads), tf.gather(at, heads)
        # A word ends where the next begins, or with its run.
        following = tf.concat([starts, [tf.size(texts.codes)]], 0)[1:]
        ends = tf.minimum(following, tf.gather(first + size, run))
        row, word = tf.gather(row, run), tf.cumsum(tf.cast(is_new, tf.int32)) - 1
        origin = tf.gather(texts.starts, row)
        return pieces, word, row, starts - origin, ends - origin

    def _is_spare_space(self, pieces: tf.Tensor, run: tf.Tensor) -> tf.Tensor:
        spaced = np.array(
            [token[0] == SPACE_PIECE for token in self.tokenizer.vocabulary]
        )
        space_follows = tf.concat([tf.gather(spaced, pieces), [True]], 0)[1:]
        ends_run = run != tf.concat([run, [-1]], 0)[1:]
        is_space = pieces == self.tokenizer.ids.get(SPACE_PIECE, -1)
        return is_space & (space_follows | ends_run)


def _previous(values: tf.Tensor) -> tf.Tensor:
    return tf.concat([[-1], values], 0)[:-1]
