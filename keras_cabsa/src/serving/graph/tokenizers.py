"""The tokenizers, in core TensorFlow operations and fixed tables.

KerasHub's own graph tokenizers give no offsets, need TensorFlow Text wherever the
model is loaded, and for BPE keep a cache that grows with traffic. Of ours, only
SentencePiece needs TensorFlow Text, which TF Serving links.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_cabsa.src.data.preprocessing import sentence_piece, tokenizers
from keras_cabsa.src.data.text import characters
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.text import Texts

_NO_MERGE = np.iinfo("int32").max
# The first code points that take two, three and four bytes in UTF-8.
_UTF8_EDGES = [0x80, 0x800, 0x10000]
_SCALAR = tf.TensorShape([])
_VECTOR = tf.TensorShape([None])


class Tokens(NamedTuple):
    """A batch's pieces and words, each end to end.

    Attributes:
        ids, words: Each piece's id in the vocabulary, and the index of its word.
        word_rows, word_starts, word_ends: Each word's text, and its span there.
    """

    ids: tf.Tensor
    words: tf.Tensor
    word_rows: tf.Tensor
    word_starts: tf.Tensor
    word_ends: tf.Tensor


class _Words(NamedTuple):
    """Each word's first position among a batch's code points, its length and its text."""

    positions: tf.Tensor
    lengths: tf.Tensor
    rows: tf.Tensor


def _hash_table(
    mapping: Mapping[Any, int], default: int, key_dtype: tf.DType, value_dtype: tf.DType
) -> tf.lookup.StaticHashTable:
    keys = tf.constant(list(mapping), key_dtype)
    values = tf.constant(list(mapping.values()), value_dtype)
    initializer = tf.lookup.KeyValueTensorInitializer(keys, values)
    return tf.lookup.StaticHashTable(initializer, default)


def _split_words(
    tokenizer: tokenizers.Tokenizer, texts: Texts, start: tf.Tensor, end: tf.Tensor
) -> _Words:
    """Splits as `Tokenizer.word_spans` does. No word crosses an end of the aspect."""
    classes = graph_text.encode(texts.classes, texts.lengths)
    if tokenizer.class_edit:
        classes = tf.strings.regex_replace(classes, *tokenizer.class_edit)
    # What stands before the aspect, in it and after it.
    parts = tf.strings.substr(
        tf.stack([classes] * 3, axis=1),
        pos=tf.stack([tf.zeros_like(start), start, end], axis=1),
        len=tf.stack([start, end - start, texts.lengths - end], axis=1),
    )
    # With lone spaces matched too, the matches tile the text; "|" ends each.
    marked = tf.strings.regex_replace(parts, tokenizer.pattern + "| ", r"\0|")
    ends = graph_text.ends_before_bars(marked)
    starts = graph_text.previous(ends, 0)
    starts_with_space = tf.gather(texts.classes, starts) == ord(characters.SPACE)
    starts = tf.where(starts_with_space, starts + 1, starts)
    kept = graph_text.indices(starts < ends)
    starts = tf.gather(starts, kept)
    rows = tf.searchsorted(texts.starts + texts.lengths, starts, side="right")
    return _Words(starts, tf.gather(ends, kept) - starts, rows)


def _spaced_strings(
    tokenizer: tokenizers.Tokenizer, texts: Texts, words: _Words
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the words as strings, and which of them were given a space in front."""
    opens_text = words.rows != graph_text.previous(words.rows, -1)
    previous_end = graph_text.previous(words.positions + words.lengths, -1)
    follows_gap = previous_end < words.positions
    has_space = tf.where(opens_text, tokenizer.prefix_space, follows_gap)
    positions, _ = graph_text.spread(words.positions, words.lengths)
    strings = graph_text.encode(tf.gather(texts.codes, positions), words.lengths)
    return tf.where(has_space, " ", "") + strings, has_space


class GraphTokenizer(tf.Module):
    """Looks up whole words. Subclasses split those that are not in `whole_words`."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        known = {**self.whole_words(), **tokenizer.emoji_ids}
        self.ids = _hash_table(known, -1, tf.string, tf.int32)
        # A character's entry is 0 if normalizing keeps it, and else numbers its spelling.
        spellings = {"": 1}

        def entry_of(character: str) -> int:
            spelling = tokenizer.normalize_character(character)
            if spelling == character:
                return 0
            return spellings.setdefault(spelling, len(spellings) + 1)

        self._entry_of = graph_text.tabulated(entry_of)
        self._entry_codes = np.array([0, *map(ord, "".join(spellings))], "int32")
        self._entry_lengths = np.array([1, *map(len, spellings)], "int32")
        self._entry_starts = (
            self._entry_lengths.cumsum(dtype="int32") - self._entry_lengths
        )

    def whole_words(self) -> Mapping[str, int]:
        """Returns the id of each word that is a single piece."""
        return self.tokenizer.ids

    def __call__(self, texts: Texts, start: tf.Tensor, end: tf.Tensor) -> Tokens:
        """Tokenizes texts whose aspects lie from `start` to `end`."""
        words = _split_words(self.tokenizer, texts, start, end)
        if self.tokenizer.marks_spaces:
            strings, _ = _spaced_strings(self.tokenizer, texts, words)
        else:
            strings = self._normalized_strings(texts, words)
            kept = graph_text.indices(strings != "")
            strings = tf.gather(strings, kept)
            words = tf.nest.map_structure(lambda x: tf.gather(x, kept), words)
        ids, word_of_piece = self._pieces(strings, self.ids.lookup(strings))
        starts = words.positions - tf.gather(texts.starts, words.rows)
        return Tokens(ids, word_of_piece, words.rows, starts, starts + words.lengths)

    def _normalized_strings(self, texts: Texts, words: _Words) -> tf.Tensor:
        positions, word_of_code = graph_text.spread(words.positions, words.lengths)
        codes = tf.gather(texts.codes, positions)
        entries = self._entry_of(codes)
        lengths = tf.gather(self._entry_lengths, entries)
        spelled, sources = graph_text.spread(
            tf.gather(self._entry_starts, entries), lengths
        )
        codes = tf.where(
            spelled > 0, tf.gather(self._entry_codes, spelled), tf.gather(codes, sources)
        )
        word_lengths = graph_text.count_by(lengths, word_of_code, tf.size(words.rows))
        return graph_text.encode(codes, word_lengths)

    def _pieces(self, words: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns all the pieces, and each one's word. An unknown word's id is -1."""
        return tf.where(ids < 0, self.tokenizer.unknown_id, ids), tf.range(tf.size(ids))


def _interleave(
    ids: tf.Tensor, pieces: tf.Tensor, owners: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Puts the pieces of split words, in order, among the ids of whole ones."""
    whole = graph_text.indices(ids >= 0)
    owners = tf.concat([whole, owners], 0)
    pieces = tf.concat([tf.gather(ids, whole), pieces], 0)
    order = graph_text.argsort(owners)
    return tf.gather(pieces, order), tf.gather(owners, order)


class GraphWordPiece(GraphTokenizer):
    """Splits all unknown words at once, taking the longest piece from each in a step."""

    def _pieces(self, words: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        unknown_id = self.tokenizer.unknown_id
        too_long = tf.strings.length(words, unit="UTF8_CHAR") > tokenizers.MAX_WORD_LENGTH
        ids = tf.where(too_long, unknown_id, ids)
        max_piece_bytes = max(len(token.encode()) for token in self.tokenizer.vocabulary)

        def take_longest(
            prefix: tf.Tensor,
            remainders: tf.Tensor,
            open_words: tf.Tensor,
            pieces: tf.Tensor,
            owners: tf.Tensor,
        ) -> tuple:
            bytes_left = tf.strings.length(remainders)
            sizes, sources = graph_text.spread(
                tf.ones_like(bytes_left), tf.minimum(bytes_left, max_piece_bytes)
            )
            candidates = _first_bytes(tf.gather(remainders, sources), sizes)
            is_piece = self.ids.lookup(prefix + candidates) >= 0
            longest = tf.math.unsorted_segment_max(
                tf.where(is_piece, sizes, 0), sources, tf.size(remainders)
            )
            taken = self.ids.lookup(prefix + _first_bytes(remainders, longest))
            remainders = tf.strings.substr(remainders, longest, bytes_left - longest)
            unfinished = graph_text.indices((longest > 0) & (longest < bytes_left))
            return (
                tf.constant("##"),
                tf.gather(remainders, unfinished),
                tf.gather(open_words, unfinished),
                tf.concat([pieces, tf.where(longest > 0, taken, -1)], 0),
                tf.concat([owners, open_words], 0),
            )

        to_split = graph_text.indices(ids < 0)
        empty = tf.zeros([0], tf.int32)
        *_, pieces, owners = tf.while_loop(
            lambda prefix, remainders, *_: tf.size(remainders) > 0,
            take_longest,
            loop_vars=(
                tf.constant(""),
                tf.gather(words, to_split),
                to_split,
                empty,
                empty,
            ),
            shape_invariants=(_SCALAR, _VECTOR, _VECTOR, _VECTOR, _VECTOR),
        )
        # A word with any part that no piece covers is unknown as a whole.
        failed = graph_text.count_by(pieces < 0, owners, tf.size(ids)) > 0
        kept = graph_text.indices(~tf.gather(failed, owners))
        ids = tf.where(failed, unknown_id, ids)
        return _interleave(ids, tf.gather(pieces, kept), tf.gather(owners, kept))


def _first_bytes(strings: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    return tf.strings.substr(strings, tf.zeros_like(sizes), sizes)


class GraphBytePair(GraphTokenizer):
    """Splits all unknown words at once, making each one's best merge in a step."""

    def __init__(self, tokenizer: tokenizers.BytePairTokenizer) -> None:
        super().__init__(tokenizer)
        ids = tokenizer.ids
        self._vocabulary_size = len(tokenizer.vocabulary)
        pairs = [merge.split(" ") for merge in tokenizer.merges]
        ranks = {
            self._pair_key(ids[left], ids[right]): rank
            for rank, (left, right) in enumerate(pairs)
        }
        # Neither a table nor a tensor to gather from may be empty.
        self.ranks = _hash_table(ranks or {-1: 0}, _NO_MERGE, tf.int64, tf.int64)
        merged_ids = [ids[left + right] for left, right in pairs]
        self._merged_ids = np.array([*merged_ids, 0], "int32")
        self._byte_ids = np.full(256, tokenizer.unknown_id, "int32")
        for symbol, byte in self._byte_of_symbol().items():
            self._byte_ids[byte] = ids.get(symbol, tokenizer.unknown_id)

    def _pair_key(self, left: Any, right: Any) -> Any:
        """Returns one number for a pair of ids, or for tensors of them."""
        return left * self._vocabulary_size + right

    def _byte_of_symbol(self) -> dict[str, int]:
        """Returns the byte that each character of the vocabulary stands for."""
        every = graph_text.every_character()
        # These characters' encodings hold every byte that UTF-8 uses.
        text = every[:0x800] + every[::0x400]
        return dict(zip(self.tokenizer.spell_bytes(text), text.encode(), strict=True))

    def whole_words(self) -> Mapping[str, int]:
        byte_of_symbol = self._byte_of_symbol()
        whole = {}
        for token, token_id in self.tokenizer.ids.items():
            encoded = bytes(byte_of_symbol.get(symbol, 0xFF) for symbol in token)
            word = encoded.decode(errors="ignore")
            if word and list(self.tokenizer.pieces(word)) == [token_id]:
                whole[word] = token_id
        return whole

    def _pieces(self, words: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        to_split = graph_text.indices(ids < 0)
        strings = tf.gather(words, to_split)
        raw_bytes = tf.io.decode_raw(tf.strings.reduce_join(strings), tf.uint8)
        pieces = tf.gather(self._byte_ids, tf.cast(raw_bytes, tf.int32))
        _, string_of_byte = graph_text.spread(to_split, tf.strings.length(strings))
        owners = tf.gather(to_split, string_of_byte)

        def merge_best(_: tf.Tensor, pieces: tf.Tensor, owners: tf.Tensor) -> tuple:
            left = tf.cast(pieces, tf.int64)
            right = tf.cast(graph_text.following(pieces, 0), tf.int64)
            ranks = self.ranks.lookup(self._pair_key(left, right))
            ranks = tf.where(owners == graph_text.following(owners, -1), ranks, _NO_MERGE)
            # In each word, the leftmost of the best-ranked pairs.
            priority = ranks * 2**31 + tf.range(tf.size(ranks, tf.int64))
            best = tf.math.unsorted_segment_min(priority, owners, tf.size(ids))
            merges = (priority == tf.gather(best, owners)) & (ranks < _NO_MERGE)
            merged_ids = tf.gather(self._merged_ids, tf.where(merges, ranks, 0))
            pieces = tf.where(merges, merged_ids, pieces)
            kept = graph_text.indices(~graph_text.previous(merges, False))
            return tf.reduce_any(merges), tf.gather(pieces, kept), tf.gather(owners, kept)

        _, pieces, owners = tf.while_loop(
            lambda has_merged, *_: has_merged,
            merge_best,
            loop_vars=(tf.size(pieces) > 0, pieces, owners),
            shape_invariants=(_SCALAR, _VECTOR, _VECTOR),
        )
        return _interleave(ids, pieces, owners)


class GraphSentencePiece(tf.Module):
    """Runs SentencePiece on each run of text between spaces, and groups its pieces.

    A run may hold several words, as in Chinese.
    """

    def __init__(self, tokenizer: sentence_piece.SentencePieceTokenizer) -> None:
        import tensorflow_text

        super().__init__()
        self.tokenizer = tokenizer
        self.model = tensorflow_text.SentencepieceTokenizer(tokenizer.proto())

    def __call__(self, texts: Texts, start: tf.Tensor, end: tf.Tensor) -> Tokens:
        """Tokenizes texts whose aspects lie from `start` to `end`."""
        runs = _split_words(self.tokenizer, texts, start, end)
        strings, has_space = _spaced_strings(self.tokenizer, texts, runs)
        ragged_ids, ragged_offsets, _ = self.model.tokenize_with_offsets(strings)
        counts = tf.cast(ragged_ids.row_lengths(), tf.int32)
        _, run_of_piece = graph_text.spread(counts, counts)
        kept = graph_text.indices(~self._is_spare_space(ragged_ids.values, run_of_piece))
        ids = tf.gather(ragged_ids.values, kept)
        run_of_piece = tf.gather(run_of_piece, kept)
        offsets = tf.cast(tf.gather(ragged_offsets.values, kept), tf.int32)

        # The offsets count a run's bytes, with the space that it may have been given.
        offsets = tf.where(tf.gather(has_space, run_of_piece), offsets - 1, offsets)
        byte_counts = 1 + tf.searchsorted(_UTF8_EDGES, texts.codes, side="right")
        byte_starts = tf.cumsum(byte_counts, exclusive=True)
        run_starts = tf.gather(runs.positions, run_of_piece)
        first_bytes = tf.gather(byte_starts, run_starts) + tf.maximum(offsets, 0)
        opens_run = run_of_piece != graph_text.previous(run_of_piece, -1)
        positions = tf.where(
            opens_run, run_starts, tf.searchsorted(byte_starts, first_bytes)
        )

        advances = positions > graph_text.previous(positions, -1)
        may_begin_word = tf.gather(graph_text.begins_word(texts), positions)
        opens_word = opens_run | (advances & may_begin_word)
        first_pieces = graph_text.indices(opens_word)
        run_of_word = tf.gather(run_of_piece, first_pieces)
        starts = tf.gather(positions, first_pieces)
        # A word ends where the next begins, or with its run.
        ends = tf.minimum(
            graph_text.following(starts, tf.size(texts.codes)),
            tf.gather(runs.positions + runs.lengths, run_of_word),
        )
        rows = tf.gather(runs.rows, run_of_word)
        text_starts = tf.gather(texts.starts, rows)
        word_of_piece = tf.cumsum(tf.cast(opens_word, tf.int32)) - 1
        return Tokens(ids, word_of_piece, rows, starts - text_starts, ends - text_starts)

    def _is_spare_space(self, ids: tf.Tensor, run_of_piece: tf.Tensor) -> tf.Tensor:
        """Tells which pieces are a lone space, before another or at a run's end."""
        space = sentence_piece.SPACE_PIECE
        has_space = np.array([token[0] == space for token in self.tokenizer.vocabulary])
        space_follows = graph_text.following(tf.gather(has_space, ids), True)
        ends_run = run_of_piece != graph_text.following(run_of_piece, -1)
        is_space = ids == self.tokenizer.ids.get(space, -1)
        return is_space & (space_follows | ends_run)
