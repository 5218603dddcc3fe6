"""`preprocessing.tokenizers`, in core TensorFlow operations and fixed tables.

KerasHub's own graph tokenizers give no offsets, need TensorFlow Text wherever the
model is loaded, and for BPE keep a cache that grows with traffic.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from keras_cabsa.src.data.preprocessing import tokenizers
from keras_cabsa.src.data.text import characters
from keras_cabsa.src.serving.graph import text as graph_text

_NEVER = np.iinfo("int32").max


def _table(mapping: Mapping[Any, Any], default: Any, key: Any, value: Any) -> Any:
    pairs = tf.constant(list(mapping), key), tf.constant(list(mapping.values()), value)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pairs), default)


def word_ranges(
    tokenizer: tokenizers.Tokenizer,
    texts: graph_text.Texts,
    start: tf.Tensor,
    end: tf.Tensor,
) -> tuple:
    """Is `Tokenizer.word_spans`: each word's first code point, its size and its row."""
    shapes = graph_text.encode(texts.shapes, texts.lengths)
    if tokenizer.shape_edit:
        shapes = tf.strings.regex_replace(shapes, *tokenizer.shape_edit)
    parts = tf.strings.substr(
        tf.stack([shapes] * 3, 1),
        tf.stack([tf.zeros_like(start), start, end], 1),
        tf.stack([start, end - start, texts.lengths - end], 1),
    )
    # With lone spaces matched too, the matches tile the text; "|" ends each.
    marked = tf.strings.regex_replace(parts, tokenizer.pattern + "| ", r"\0|")
    ends = graph_text.ends_before_bars(marked)
    first = tf.concat([[0], ends], 0)[:-1]
    first += tf.cast(tf.gather(texts.shapes, first) == ord(characters.SPACE), tf.int32)
    kept = graph_text.indices(first < ends)
    first, ends = tf.gather(first, kept), tf.gather(ends, kept)
    row = tf.searchsorted(texts.starts + texts.lengths, first, side="right")
    return first, ends - first, row


def spaced_words(
    tokenizer: tokenizers.Tokenizer,
    texts: graph_text.Texts,
    first: tf.Tensor,
    size: tf.Tensor,
    row: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the words as strings, and which of them were given a space in front."""
    previous_row, previous_end = (
        tf.concat([[-1], x], 0)[:-1] for x in (row, first + size)
    )
    spaced = tf.where(previous_row == row, previous_end < first, tokenizer.prefix_space)
    codes = tf.gather(texts.codes, graph_text.spread(first, size)[0])
    return tf.where(spaced, " ", "") + graph_text.encode(codes, size), spaced


class GraphTokenizer(tf.Module):
    """Looks up whole words. Subclasses split those that are not in `whole_words`."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        known = {**self.whole_words(), **tokenizer.emoji_ids}
        self.ids = _table(known, -1, tf.string, tf.int32)
        # Entry 0 stands for "unchanged"; the others are ranges of `_spellings`.
        changed = {"": 1}

        def entry(character: str) -> int:
            new = tokenizer.normalize_character(character)
            return 0 if new == character else changed.setdefault(new, len(changed) + 1)

        self._entry = graph_text.tabulated(entry)
        self._sizes = np.array([1, *map(len, changed)], "int32")
        self._spellings = np.array([0, *map(ord, "".join(changed))], "int32")

    def whole_words(self) -> Mapping[str, int]:
        return self.tokenizer.ids

    def __call__(
        self, texts: graph_text.Texts, start: tf.Tensor, end: tf.Tensor
    ) -> tuple:
        """Returns the pieces, each one's word, and each word's row, start and end."""
        first, size, row = word_ranges(self.tokenizer, texts, start, end)
        offset = first - tf.gather(texts.starts, row)
        if self.tokenizer.marks_spaces:
            words, _ = spaced_words(self.tokenizer, texts, first, size, row)
        else:
            words = self._normalized(texts.codes, first, size)
            kept = graph_text.indices(words != "")
            words, row, offset, size = (
                tf.gather(x, kept) for x in (words, row, offset, size)
            )
        ids = self.ids.lookup(words)
        return *self._pieces(words, ids), row, offset, offset + size

    def _normalized(
        self, codes: tf.Tensor, first: tf.Tensor, size: tf.Tensor
    ) -> tf.Tensor:
        at, word = graph_text.spread(first, size)
        codes = tf.gather(codes, at)
        entry = self._entry(codes)
        sizes = tf.gather(self._sizes, entry)
        starts = tf.gather(np.cumsum(self._sizes, dtype="int32") - self._sizes, entry)
        at, old = graph_text.spread(starts, sizes)
        codes = tf.where(at > 0, tf.gather(self._spellings, at), tf.gather(codes, old))
        return graph_text.encode(codes, graph_text.count_by(sizes, word, tf.size(first)))

    def _pieces(self, words: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.where(ids < 0, self.tokenizer.unknown_id, ids), tf.range(tf.size(ids))


def _merged(ids: tf.Tensor, pieces: tf.Tensor, owner: tf.Tensor) -> tuple:
    """Puts the pieces of split words, in order, among the ids of whole ones."""
    whole = graph_text.indices(ids >= 0)
    owner = tf.concat([whole, owner], 0)
    order = graph_text.argsort(owner)
    pieces = tf.concat([tf.gather(ids, whole), pieces], 0)
    return tf.gather(pieces, order), tf.gather(owner, order)


class GraphWordPiece(GraphTokenizer):
    def _pieces(self, words: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        unknown = self.tokenizer.unknown_id
        too_long = tf.strings.length(words, unit="UTF8_CHAR") > tokenizers.MAX_WORD_LENGTH
        ids = tf.where(too_long, unknown, ids)
        longest = max(len(token.encode()) for token in self.tokenizer.vocabulary)

        def take_longest(
            prefix: Any, rest: Any, word: Any, pieces: Any, owner: Any
        ) -> tuple:
            left = tf.strings.length(rest)
            size, which = graph_text.spread(tf.ones_like(left), tf.minimum(left, longest))
            heads = tf.strings.substr(tf.gather(rest, which), tf.zeros_like(size), size)
            fits = self.ids.lookup(prefix + heads) >= 0
            size = tf.math.unsorted_segment_max(
                tf.where(fits, size, 0), which, tf.size(left)
            )
            head = tf.strings.substr(rest, tf.zeros_like(size), size)
            piece = tf.where(size > 0, self.ids.lookup(prefix + head), -1)
            going = graph_text.indices((size > 0) & (size < left))
            rest = tf.gather(tf.strings.substr(rest, size, left - size), going)
            grown = tf.concat([pieces, piece], 0), tf.concat([owner, word], 0)
            return tf.constant("##"), rest, tf.gather(word, going), *grown

        word, none = graph_text.indices(ids < 0), tf.zeros([0], tf.int32)
        *_, pieces, owner = tf.while_loop(
            lambda prefix, rest, *_: tf.size(rest) > 0,
            take_longest,
            (tf.constant(""), tf.gather(words, word), word, none, none),
            shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None])] * 4),
        )
        failed = graph_text.count_by(pieces < 0, owner, tf.size(ids)) > 0
        kept = graph_text.indices(~tf.gather(failed, owner))
        ids = tf.where(failed, unknown, ids)
        return _merged(ids, tf.gather(pieces, kept), tf.gather(owner, kept))


class GraphBytePair(GraphTokenizer):
    def __init__(self, tokenizer: tokenizers.BytePairTokenizer) -> None:
        super().__init__(tokenizer)
        ids = tokenizer.ids
        self._size = len(tokenizer.vocabulary)
        pairs = [merge.split(" ") for merge in tokenizer.merges]
        ranks = {ids[a] * self._size + ids[b]: at for at, (a, b) in enumerate(pairs)}
        self.ranks = _table(ranks or {-1: 0}, _NEVER, tf.int64, tf.int64)
        self._results = np.array([ids[a + b] for a, b in pairs] + [0], "int32")
        self._byte_ids = np.full(256, tokenizer.unknown_id, "int32")
        for symbol, byte in self._bytes().items():
            self._byte_ids[byte] = ids.get(symbol, tokenizer.unknown_id)

    def _bytes(self) -> dict[str, int]:
        # These characters' encodings hold every byte that UTF-8 uses.
        text = (
            graph_text.every_character()[:0x800] + graph_text.every_character()[::0x400]
        )
        return dict(zip(self.tokenizer.spell_bytes(text), text.encode(), strict=True))

    def whole_words(self) -> Mapping[str, int]:
        to_byte, whole = self._bytes(), {}
        for token, index in self.tokenizer.ids.items():
            word = bytes(to_byte.get(s, 0xFF) for s in token).decode(errors="ignore")
            if word and list(self.tokenizer.pieces(word)) == [index]:
                whole[word] = index
        return whole

    def _pieces(self, words: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        word = graph_text.indices(ids < 0)
        rest = tf.gather(words, word)
        raw = tf.io.decode_raw(tf.strings.reduce_join(rest), tf.uint8)
        pieces = tf.gather(self._byte_ids, tf.cast(raw, tf.int32))
        owner = tf.gather(word, graph_text.spread(word, tf.strings.length(rest))[1])

        def merge_best(going: Any, pieces: Any, owner: Any) -> tuple:
            wide = tf.cast(pieces, tf.int64)
            rank = self.ranks.lookup(wide * self._size + tf.concat([wide[1:], [0]], 0))
            rank = tf.where(owner == tf.concat([owner[1:], [-1]], 0), rank, _NEVER)
            # In each word, the leftmost of the best-ranked pairs.
            key = rank * 2**31 + tf.range(tf.size(rank, tf.int64))
            best = tf.math.unsorted_segment_min(key, owner, tf.size(ids))
            merges = (key == tf.gather(best, owner)) & (rank < _NEVER)
            pieces = tf.where(
                merges, tf.gather(self._results, tf.where(merges, rank, 0)), pieces
            )
            kept = graph_text.indices(~tf.concat([[False], merges[:-1]], 0))
            return tf.reduce_any(merges), tf.gather(pieces, kept), tf.gather(owner, kept)

        _, pieces, owner = tf.while_loop(
            lambda going, *_: going,
            merge_best,
            (tf.size(pieces) > 0, pieces, owner),
            shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None])] * 2),
        )
        return _merged(ids, pieces, owner)
