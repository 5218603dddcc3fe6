"""The package `text`, in core TensorFlow operations.

A batch's texts lie end to end as code points, so the work follows their total
length, and one long text does not pad the others.
"""

import functools
import sys
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_cabsa.src.data.text import characters
from keras_cabsa.src.data.text.sentences import OUTLINE_EDITS, SENTENCE_END, outline
from keras_cabsa.src.data.text.spans import (
    BEFORE_ES,
    FIRST_NON_LATIN,
    MAX_ASPECT_LENGTH,
    MAX_TEXT_LENGTH,
)

_CODES = np.r_[:0xD800, 0xE000 : sys.maxunicode + 1]  # All but the surrogates.


class Texts(NamedTuple):
    """Code points, their shapes, and for each text where it starts and its length."""

    codes: tf.Tensor
    shapes: tf.Tensor
    starts: tf.Tensor
    lengths: tf.Tensor


@functools.cache
def every_character() -> str:
    return "".join(map(chr, _CODES.tolist()))


@functools.cache
def _telling_characters() -> np.ndarray:
    """Returns the indices in `every_character` at which a rule of ours may change.

    Seven in eight are undefined or for private use, and those are alike in long runs.
    """
    categories = np.array([*map(unicodedata.category, every_character())])
    tells = ~np.isin(categories, ("Cn", "Co")) | (categories != np.roll(categories, 1))
    edges = np.add(characters.IDEOGRAPH_BLOCKS + characters.EMOJI_BLOCKS, (0, 1))
    return np.flatnonzero(tells | np.isin(_CODES, edges))


def tabulated(value_of: Callable[[str], int]) -> Callable[[tf.Tensor], tf.Tensor]:
    """Is `step_function` of a rule that is alike for undefined neighbours."""
    every, telling = every_character(), _telling_characters()
    values = [value_of(every[at]) for at in telling.tolist()]
    return step_function(np.repeat(values, np.diff(telling, append=len(every))))


def step_function(values: np.ndarray) -> Callable[[tf.Tensor], tf.Tensor]:
    """Stores one integer for each of `every_character`, as runs of equal values."""
    firsts = np.flatnonzero(np.diff(values, prepend=values[0] - 1))
    edges, levels = _CODES[firsts[1:]].astype("int32"), values[firsts].astype("int32")
    return lambda x: tf.gather(levels, tf.searchsorted(edges, x, side="right"))


def spread(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the ranges' indices end to end, and which range each belongs to."""
    ends = tf.cumsum(lengths)
    flat = tf.range(tf.reduce_sum(lengths))
    owner = tf.searchsorted(ends, flat, side="right")
    return flat + tf.gather(starts - ends + lengths, owner), owner


def indices(flags: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(flags)[:, 0], tf.int32)


def argsort(values: tf.Tensor) -> tf.Tensor:
    """Is stable: equal values keep their order."""
    return tf.math.top_k(-values, tf.size(values)).indices


def count_by(flags: tf.Tensor, owner: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), owner, size)


def encode(codes: tf.Tensor, lengths: tf.Tensor, encoding: str = "UTF-8") -> tf.Tensor:
    """Joins code points into strings of the given lengths."""
    splits = tf.concat([[0], tf.cumsum(lengths)], 0)
    return tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=splits, output_encoding=encoding
    )


def decode(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the strings' code points, and their row splits."""
    splits, codes = tf.raw_ops.UnicodeDecode(
        input=strings, input_encoding="UTF-8", Tsplits=tf.int32
    )
    return codes, splits


def is_among(shapes: tf.Tensor, wanted: str) -> tf.Tensor:
    return tf.gather([chr(code) in wanted for code in range(128)], shapes)


def begins_word(texts: Texts) -> tf.Tensor:
    """Is `characters.begins_word`, at each code point."""
    edges = [at for a, b in characters.UNSPACED_BLOCKS for at in (a, b + 1)]
    is_spaced = tf.searchsorted(edges, texts.codes, side="right") % 2 == 0
    joins = is_among(texts.shapes, characters.WORD_SHAPES) & is_spaced
    joined = joins & tf.concat([[False], joins], 0)[:-1]
    return (texts.shapes != ord(characters.MARK)) & ~joined


def is_inside_word(texts: Texts, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    """Is `spans.is_inside_word`. Each span must lie within its text."""
    cuts = ~tf.pad(begins_word(texts), [[0, 1]])
    before, after = (tf.gather(cuts, texts.starts + at) for at in (start, end))
    return (before & (start > 0)) | (after & (end < texts.lengths))


def _is_inflected(
    texts: Texts, folded: tf.Tensor, at: tf.Tensor, length: tf.Tensor, row: tf.Tensor
) -> tf.Tensor:
    """Is the rule of `spans.find_all` for a match that is not a whole word."""
    first = tf.gather(texts.starts, row)
    stop, end = first + tf.gather(texts.lengths, row), at + length
    begins, folded = tf.pad(begins_word(texts), [[0, 3]]), tf.pad(folded, [[0, 2]])

    def is_edge(place: tf.Tensor) -> tf.Tensor:
        return (
            (place == first)
            | (place == stop)
            | ((place < stop) & tf.gather(begins, place))
        )

    last, one, two = (tf.gather(folded, end + step) for step in (-1, 0, 1))
    takes_any = last >= FIRST_NON_LATIN
    takes_es = tf.reduce_any(last[:, None] == [*map(ord, BEFORE_ES)], axis=1)
    ends = is_edge(end) | ((takes_any | (one == ord("s"))) & is_edge(end + 1))
    has_es = takes_es & (one == ord("e")) & (two == ord("s"))
    return is_edge(at) & (ends | ((takes_any | has_es) & is_edge(end + 2)))


def ends_before_bars(marked: tf.Tensor) -> tf.Tensor:
    """Returns where each "|" in ASCII strings stands, end to end and without the bars."""
    bars = indices(tf.io.decode_raw(tf.strings.reduce_join(marked), tf.uint8) == ord("|"))
    return bars - tf.range(tf.size(bars))


@functools.cache
def _outline() -> Callable[[tf.Tensor], tf.Tensor]:
    return tabulated(lambda character: ord(outline.rule(character)))


def sentences(texts: Texts) -> Texts:
    """Is `sentences.sentence_edges`: the same code points, as one text a sentence."""
    marked = encode(_outline()(texts.codes), texts.lengths)
    for pattern, replacement in (*OUTLINE_EDITS, (SENTENCE_END, r"\0|")):
        marked = tf.strings.regex_replace(marked, pattern, replacement)
    ends = ends_before_bars(marked + "|")
    starts = tf.concat([[0], ends], 0)[:-1]
    kept = indices(starts < ends)
    return texts._replace(
        starts=tf.gather(starts, kept), lengths=tf.gather(ends - starts, kept)
    )


def sentences_around(
    texts: Texts, start: tf.Tensor, end: tf.Tensor
) -> tuple[Texts, tf.Tensor]:
    """Is `sentences.sentence_around`. It also returns where in its text each begins."""
    edges = tf.concat([sentences(texts).starts, [tf.size(texts.codes)]], 0)
    first = tf.gather(edges, tf.searchsorted(edges, texts.starts + start, "right") - 1)
    lengths = tf.gather(edges, tf.searchsorted(edges, texts.starts + end)) - first
    at, _ = spread(first, lengths)
    codes, shapes = tf.gather(texts.codes, at), tf.gather(texts.shapes, at)
    return Texts(
        codes, shapes, tf.cumsum(lengths, exclusive=True), lengths
    ), first - texts.starts


class GraphText:
    """Decodes texts and locates aspects."""

    def __init__(self) -> None:
        self._shape = tabulated(lambda x: ord(characters.character_classes.rule(x)))
        self._fold_shift = tabulated(lambda x: ord(characters.fold.rule(x)) - ord(x))

    @staticmethod
    @functools.cache
    def shared() -> "GraphText":
        """Returns one instance, since tabulating Unicode takes a second."""
        return GraphText()

    def decode(self, strings: tf.Tensor, limit: int = MAX_TEXT_LENGTH) -> Texts:
        """A string that is over the limit, or is not UTF-8, becomes empty."""
        strings = tf.where(tf.strings.length(strings) <= 4 * limit, strings, "")
        valid = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8") == strings
        valid &= tf.strings.length(strings, unit="UTF8_CHAR") <= limit
        codes, splits = decode(tf.where(valid, strings, ""))
        return Texts(codes, self._shape(codes), splits[:-1], splits[1:] - splits[:-1])

    def locate(self, texts: Texts, aspects: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each aspect's start and end, or an empty span."""
        rows = tf.size(texts.starts)
        aspect = self.decode(aspects)
        _, owner = spread(aspect.starts, aspect.lengths)
        filled = indices(aspect.shapes != ord(characters.SPACE))
        owner = tf.gather(owner, filled)
        exists = count_by(tf.ones_like(filled), owner, rows) > 0
        first = tf.where(exists, tf.math.unsorted_segment_min(filled, owner, rows), 0)
        last = tf.where(exists, tf.math.unsorted_segment_max(filled, owner, rows), -1)
        size = tf.where(last - first < MAX_ASPECT_LENGTH, last - first + 1, 0)

        haystack, needles = (t.codes + self._fold_shift(t.codes) for t in (texts, aspect))
        tries = tf.where(size > 0, tf.maximum(texts.lengths - size + 1, 0), 0)
        at, row = spread(texts.starts, tries)

        def narrow(step: tf.Tensor, at: tf.Tensor, row: tf.Tensor) -> tuple:
            offset = tf.minimum(step, tf.gather(size, row) - 1)
            wanted = tf.gather(needles, tf.gather(first, row) + offset)
            kept = indices(tf.gather(haystack, at + offset) == wanted)
            return tf.gather(at, kept), tf.gather(row, kept)

        # One character at a time, so that no candidate is ever copied.
        _, at, row = tf.while_loop(
            lambda step, at, row: step < tf.reduce_max(tf.gather(size, row)),
            lambda step, at, row: (step + 1, *narrow(step, at, row)),
            (0, at, row),
            (tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None])),
            parallel_iterations=1,
        )
        start = at - tf.gather(texts.starts, row)
        length = tf.gather(size, row)
        in_word = tf.pad(is_among(texts.shapes, characters.WORD_SHAPES), [[1, 1]])
        joined = (start > 0) & tf.gather(in_word, at)
        goes_on = start + length < tf.gather(texts.lengths, row)
        joined |= goes_on & tf.gather(in_word, at + length + 1)
        rank = start + tf.where(joined, MAX_TEXT_LENGTH, 0)
        is_match = ~joined | _is_inflected(texts, haystack, at, length, row)
        rank = tf.where(is_match, rank, 2 * MAX_TEXT_LENGTH)
        best = tf.math.unsorted_segment_min(rank, row, rows)
        start = best % MAX_TEXT_LENGTH
        return start, tf.where(best < 2 * MAX_TEXT_LENGTH, start + size, start)

    @staticmethod
    def is_usable(texts: Texts, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        """Is `spans.check_span`."""
        found = (start >= 0) & (start < end) & (end <= texts.lengths)
        found &= end - start <= MAX_ASPECT_LENGTH
        at, row = spread(
            texts.starts + start * tf.cast(found, tf.int32),
            tf.where(found, end - start, 0),
        )
        visible = ~is_among(tf.gather(texts.shapes, at), characters.BLANK_SHAPES)
        return count_by(visible, row, tf.size(start)) > 0
