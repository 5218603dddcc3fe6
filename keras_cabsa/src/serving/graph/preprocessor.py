"""`preprocessing.Preprocessor`, in TensorFlow operations."""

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
from keras_cabsa.src.serving.graph.sentence_piece import GraphSentencePiece

_GRAPH_TOKENIZERS: dict[type, type[tf.Module]] = {
    WordTokenizer: graph_tokenizers.GraphTokenizer,
    WordPieceTokenizer: graph_tokenizers.GraphWordPiece,
    BytePairTokenizer: graph_tokenizers.GraphBytePair,
    SentencePieceTokenizer: GraphSentencePiece,
}


class GraphPreprocessor(tf.Module):
    def __init__(self, preprocessor: Preprocessor) -> None:
        super().__init__()
        self.settings = preprocessor
        if (kind := type(preprocessor.tokenizer)) not in _GRAPH_TOKENIZERS:
            raise ValueError(f"A {kind.__name__} cannot be exported.")
        self.tokenizer = _GRAPH_TOKENIZERS[kind](preprocessor.tokenizer)

    def __call__(self, texts: graph_text.Texts, start: tf.Tensor, end: tf.Tensor) -> dict:
        """Returns the padded features, and `truncated`. Spans must lie in their texts."""
        settings, tokenizer = self.settings, self.settings.tokenizer
        rows = tf.size(start)
        if settings.context == "sentence":
            texts, shift = graph_text.sentences_around(texts, start, end)
            start, end = start - shift, end - shift
        pieces, word, word_row, word_start, _ = self.tokenizer(texts, start, end)
        row, offset = tf.gather(word_row, word), tf.gather(word_start, word)
        before = offset < tf.gather(start, row)
        inside = ~before & (offset < tf.gather(end, row))
        total, first, size = (
            graph_text.count_by(flags, row, rows)[:, None]
            for flags in (tf.ones_like(row), before, inside)
        )
        appended = tf.minimum(size, settings.max_appended)
        room = settings.max_pieces - appended
        centred = first - tf.maximum(room - size, 0) // 2
        skipped = tf.maximum(tf.minimum(centred, total - room), 0)
        base = tf.cumsum(total, exclusive=True)

        # Special tokens are stored after the pieces, so each part of a row is a range.
        specials = (
            tokenizer.start_ids,
            tokenizer.end_ids,
            settings.second_start_ids,
            settings.second_end_ids,
        )
        ranges, at = [], tf.size(pieces) + tf.zeros_like(base)
        for ids in specials:
            ranges.append((at, len(ids) + tf.zeros_like(base)))
            at += len(ids)
        ranges.insert(1, (base + skipped, tf.minimum(total, room)))
        ranges.insert(4, (base + first, appended))
        starts, lengths = (tf.concat(side, 1) for side in zip(*ranges, strict=True))
        ends = tf.cumsum(lengths, axis=1)
        steps = tf.range(tf.maximum(tf.reduce_max(ends), 1)) + tf.zeros_like(base)
        part = tf.searchsorted(ends, steps, side="right")
        real, in_sentence = part < len(ranges), part == 1
        shift = tf.gather(starts - ends + lengths, tf.where(real, part, 0), batch_dims=1)
        source = tf.where(real, steps + shift, 0)
        pieces = tf.concat([pieces, [*sum(specials, ()), 0]], 0)
        in_text = tf.where(in_sentence, source, tf.size(word))
        word, inside = tf.pad(word, [[0, 1]]), tf.pad(inside, [[0, 1]])
        word_ids = tf.gather(word, in_text) - tf.gather(word, base + skipped)
        second = real & (part > 2)
        restarts = second & (settings.input_form == "separate")
        positions = tf.where(restarts, steps - ends[:, 2:3], steps)
        return {
            "token_ids": tf.where(real, tf.gather(pieces, source), 0),
            "padding_mask": real,
            "aspect_mask": tf.gather(inside, in_text),
            "word_ids": tf.where(in_sentence, word_ids, -1),
            "position_ids": tf.where(real, positions, 0),
            "segment_ids": tf.cast(second, tf.int32),
            "truncated": (total > room)[:, 0],
        }
