"""`preprocessing.passages`, in TensorFlow operations."""

import tensorflow as tf

from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor


class GraphPassages:
    """A batch of texts as pieces end to end, of which each passage is a range.

    Attributes:
        first, sizes: Each passage's first piece, and how many it has.
        texts, starts, ends: Each piece's text, and its word's span there.
        usable: Whether each text is UTF-8 and within the limit.
    """

    def __init__(self, preprocessor: GraphPreprocessor, strings: tf.Tensor) -> None:
        texts = graph_text.GraphText.shared().decode(strings)
        self.usable = (texts.lengths > 0) | (strings == "")
        self.tokenizer = preprocessor.settings.tokenizer
        sentences = graph_text.sentences(texts)
        nowhere, count = tf.zeros_like(sentences.starts), tf.size(sentences.starts)
        self.pieces, self.words, *by_word = preprocessor.tokenizer(
            sentences, nowhere, nowhere
        )
        sentence, starts, ends = (tf.gather(x, self.words) for x in by_word)
        origin = tf.gather(sentences.starts, sentence)
        self.texts = tf.searchsorted(texts.starts + texts.lengths, origin, side="right")
        shift = origin - tf.gather(texts.starts, self.texts)
        self.starts, self.ends = starts + shift, ends + shift

        totals = graph_text.count_by(tf.ones_like(sentence), sentence, count)
        sizes = _parts(totals, _parts(totals, preprocessor.settings.max_passage_pieces))
        part, sentence = graph_text.spread(nowhere, _parts(totals, sizes))
        base, totals, sizes = (
            tf.gather(x, sentence)
            for x in (tf.cumsum(totals, exclusive=True), totals, sizes)
        )
        self.first = base + part * sizes
        self.sizes = tf.minimum(sizes, totals - part * sizes)

    def pad(self, rows: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """Returns some passages' features, and the piece that each token is."""
        opening, closing = self.tokenizer.start_ids, self.tokenizer.end_ids
        first, size = (tf.gather(x, rows)[:, None] for x in (self.first, self.sizes))
        lengths = size + len(opening) + len(closing)
        steps = tf.range(tf.reduce_max(lengths)) + tf.zeros_like(size)
        inner = steps - len(opening)
        in_text, real = (inner >= 0) & (inner < size), steps < lengths
        source = tf.where(in_text, first + inner, first)
        special = tf.where(inner < 0, steps, steps - size)
        specials = [*opening, *closing, 0]
        special = tf.gather(specials, tf.clip_by_value(special, 0, len(specials) - 1))
        words = tf.gather(self.words, source) - tf.gather(self.words, first)
        return {
            "token_ids": tf.where(in_text, tf.gather(self.pieces, source), special),
            "padding_mask": tf.cast(real, tf.int32),
            "aspect_mask": tf.zeros_like(steps),
            "segment_ids": tf.zeros_like(steps),
            "word_ids": tf.where(in_text, words, -1),
            "position_ids": tf.where(real, steps, 0),
        }, source


def _parts(total: tf.Tensor, size: tf.Tensor | int) -> tf.Tensor:
    return -(-total // tf.maximum(size, 1))
