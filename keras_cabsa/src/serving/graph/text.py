"""Decodes texts, splits sentences and locates aspects, in core TensorFlow operations.

The rules and the tables are those of `data.text`, and property tests compare the two.

A batch's texts lie end to end as code points, so the work follows their total
length, and one long text does not pad the others.
"""

import functools
import sys
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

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

# Every code point but the surrogates.
_CODES = np.concatenate([np.arange(0xD800), np.arange(0xE000, sys.maxunicode + 1)])
_MAX_UTF8_BYTES = 4


class Texts(NamedTuple):
    """A batch of texts, end to end.

    Attributes:
        codes: All their code points.
        classes: Each code point's entry in `characters.character_classes`, as a code.
        starts, lengths: Where each text lies among them.
    """

    codes: tf.Tensor
    classes: tf.Tensor
    starts: tf.Tensor
    lengths: tf.Tensor


# Tables of Unicode.


@functools.cache
def every_character() -> str:
    return "".join(map(chr, _CODES.tolist()))


@functools.cache
def _distinct_characters() -> np.ndarray:
    """Returns the indices in `every_character` at which a rule of ours may change.

    Seven in eight are undefined or for private use, and those are alike in long runs.
    """
    categories = np.array([unicodedata.category(each) for each in every_character()])
    is_defined = ~np.isin(categories, ("Cn", "Co"))
    opens_run = categories != np.roll(categories, 1)
    blocks = characters.IDEOGRAPH_BLOCKS + characters.EMOJI_BLOCKS
    is_block_edge = np.isin(_CODES, _block_edges(blocks))
    return np.flatnonzero(is_defined | opens_run | is_block_edge)


def _block_edges(blocks: Iterable[tuple[int, int]]) -> list[int]:
    """Returns each block's first code point, and the one after its last."""
    return [edge for first, last in blocks for edge in (first, last + 1)]


def tabulated(rule: Callable[[str], int]) -> Callable[[tf.Tensor], tf.Tensor]:
    """Turns a Python function of a character into a graph function of code points.

    The rule must give one value for each run of undefined characters.
    """
    every = every_character()
    distinct = _distinct_characters()
    values = [rule(every[index]) for index in distinct.tolist()]
    return step_function(np.repeat(values, np.diff(distinct, append=len(every))))


def step_function(values: np.ndarray) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns a look-up from code points to `values`, one for each of `every_character`.

    The graph stores only the places at which the value changes.
    """
    run_starts = np.flatnonzero(np.diff(values, prepend=values[0] - 1))
    edges = _CODES[run_starts[1:]].astype("int32")
    run_values = values[run_starts].astype("int32")
    return lambda codes: tf.gather(
        run_values, tf.searchsorted(edges, codes, side="right")
    )


# Ragged arrays, held flat.


def spread(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the ranges' indices end to end, and which range each belongs to.

    For starts `[5, 20]` and lengths `[2, 1]`, those are `[5, 6, 20]` and `[0, 0, 1]`.
    """
    ends = tf.cumsum(lengths)
    flat = tf.range(tf.reduce_sum(lengths))
    owners = tf.searchsorted(ends, flat, side="right")
    return flat + tf.gather(starts - ends + lengths, owners), owners


def indices(flags: tf.Tensor) -> tf.Tensor:
    """Returns the indices of the true flags."""
    return tf.cast(tf.where(flags)[:, 0], tf.int32)


def argsort(values: tf.Tensor) -> tf.Tensor:
    """Returns the indices that sort `values`. Equal values keep their order."""
    return tf.math.top_k(-values, tf.size(values)).indices


def count_by(flags: tf.Tensor, owners: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Sums flags or counts for each of `size` owners."""
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), owners, size)


def previous(values: tf.Tensor, first: Any) -> tf.Tensor:
    """Returns the value before each one, and `first` for the first."""
    return tf.concat([[first], values], 0)[:-1]


def following(values: tf.Tensor, last: Any) -> tf.Tensor:
    """Returns the value after each one, and `last` for the last."""
    return tf.concat([values, [last]], 0)[1:]


def encode(codes: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Joins code points into UTF-8 strings of the given lengths."""
    splits = tf.concat([[0], tf.cumsum(lengths)], 0)
    return tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=splits, output_encoding="UTF-8"
    )


def ends_before_bars(marked: tf.Tensor) -> tf.Tensor:
    """Returns where each "|" in ASCII strings stands, end to end and without the bars.

    Core TensorFlow cannot list a pattern's matches, but it can put a bar after each.
    """
    codes = tf.io.decode_raw(tf.strings.reduce_join(marked), tf.uint8)
    bars = indices(codes == ord("|"))
    return bars - tf.range(tf.size(bars))


# Words and sentences.


def is_among(classes: tf.Tensor, wanted: str) -> tf.Tensor:
    """Tells which of the character classes are in `wanted`."""
    return tf.gather([chr(code) in wanted for code in range(128)], classes)


def begins_word(texts: Texts) -> tf.Tensor:
    """Tells whether a word may begin at each code point, as `characters.begins_word`."""
    edges = _block_edges(characters.UNSPACED_BLOCKS)
    is_spaced_script = tf.searchsorted(edges, texts.codes, side="right") % 2 == 0
    joins = is_among(texts.classes, characters.WORD_CLASSES) & is_spaced_script
    continues_word = joins & previous(joins, False)
    return (texts.classes != ord(characters.MARK)) & ~continues_word


def is_inside_word(texts: Texts, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    """Tells whether each span, which must lie within its text, cuts a word."""
    cuts_word = ~tf.pad(begins_word(texts), [[0, 1]])
    at_start = tf.gather(cuts_word, texts.starts + start) & (start > 0)
    at_end = tf.gather(cuts_word, texts.starts + end) & (end < texts.lengths)
    return at_start | at_end


@functools.cache
def _outline() -> Callable[[tf.Tensor], tf.Tensor]:
    return tabulated(lambda character: ord(outline.rule(character)))


def sentences(texts: Texts) -> Texts:
    """Returns the same code points as one text a sentence, by `sentence_edges`'s rule."""
    marked = encode(_outline()(texts.codes), texts.lengths)
    for pattern, replacement in (*OUTLINE_EDITS, (SENTENCE_END, r"\0|")):
        marked = tf.strings.regex_replace(marked, pattern, replacement)
    ends = ends_before_bars(marked + "|")
    starts = previous(ends, 0)
    kept = indices(starts < ends)
    return texts._replace(
        starts=tf.gather(starts, kept), lengths=tf.gather(ends - starts, kept)
    )


def sentences_around(
    texts: Texts, start: tf.Tensor, end: tf.Tensor
) -> tuple[Texts, tf.Tensor]:
    """Returns the sentences that each span touches, and their offset in its text."""
    edges = tf.concat([sentences(texts).starts, [tf.size(texts.codes)]], 0)
    first = tf.gather(edges, tf.searchsorted(edges, texts.starts + start, "right") - 1)
    lengths = tf.gather(edges, tf.searchsorted(edges, texts.starts + end)) - first
    positions, _ = spread(first, lengths)
    around = Texts(
        codes=tf.gather(texts.codes, positions),
        classes=tf.gather(texts.classes, positions),
        starts=tf.cumsum(lengths, exclusive=True),
        lengths=lengths,
    )
    return around, first - texts.starts


class GraphText:
    """Decodes texts and locates aspects."""

    def __init__(self) -> None:
        self._class_of = tabulated(lambda x: ord(characters.character_classes.rule(x)))
        # As a difference, which is the same over whole alphabets.
        self._fold_shift = tabulated(lambda x: ord(characters.fold.rule(x)) - ord(x))

    @staticmethod
    @functools.cache
    def shared() -> "GraphText":
        """Returns one instance, since tabulating Unicode takes a second."""
        return GraphText()

    def decode(self, strings: tf.Tensor) -> Texts:
        """Returns the code points. A string that is too long or not UTF-8 has none."""
        may_fit = tf.strings.length(strings) <= _MAX_UTF8_BYTES * MAX_TEXT_LENGTH
        strings = tf.where(may_fit, strings, "")
        is_valid = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8") == strings
        is_valid &= tf.strings.length(strings, unit="UTF8_CHAR") <= MAX_TEXT_LENGTH
        splits, codes = tf.raw_ops.UnicodeDecode(
            input=tf.where(is_valid, strings, ""),
            input_encoding="UTF-8",
            Tsplits=tf.int32,
        )
        return Texts(codes, self._class_of(codes), splits[:-1], splits[1:] - splits[:-1])

    def locate(self, texts: Texts, aspects: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each aspect's start and end, whatever its case, or an empty span.

        The first match that is a whole word wins, and then the first inflected one.
        """
        folded = self._case_folded(texts)
        needles = _stripped(self._case_folded(self.decode(aspects)))
        positions, rows = _find_all(folded, needles)
        end_positions = positions + tf.gather(needles.lengths, rows)
        starts = positions - tf.gather(texts.starts, rows)
        ends = end_positions - tf.gather(texts.starts, rows)

        is_letter = is_among(texts.classes, characters.WORD_CLASSES)
        letter_before = tf.gather(previous(is_letter, False), positions) & (starts > 0)
        letter_after = tf.gather(following(is_letter, False), end_positions - 1)
        letter_after &= ends < tf.gather(texts.lengths, rows)
        is_whole_word = ~(letter_before | letter_after)
        is_inflected = _is_inflected(texts, folded.codes, positions, end_positions, rows)

        # One number orders the matches: first by their kind, and then by their start.
        no_match = 2 * MAX_TEXT_LENGTH
        ranks = tf.where(is_inflected, MAX_TEXT_LENGTH + starts, no_match)
        ranks = tf.where(is_whole_word, starts, ranks)
        best = tf.math.unsorted_segment_min(ranks, rows, tf.size(texts.starts))
        start = best % MAX_TEXT_LENGTH
        return start, tf.where(best < no_match, start + needles.lengths, start)

    def _case_folded(self, texts: Texts) -> Texts:
        return texts._replace(codes=texts.codes + self._fold_shift(texts.codes))

    @staticmethod
    def is_usable(texts: Texts, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        """Tells whether each span is in its text, short enough, and not blank."""
        fits = (start >= 0) & (start < end) & (end <= texts.lengths)
        fits &= end - start <= MAX_ASPECT_LENGTH
        positions, rows = spread(
            texts.starts + tf.where(fits, start, 0), tf.where(fits, end - start, 0)
        )
        is_blank = is_among(tf.gather(texts.classes, positions), characters.BLANK_CLASSES)
        return count_by(~is_blank, rows, tf.size(start)) > 0


def _stripped(aspects: Texts) -> Texts:
    """Drops the spaces round each aspect, and empties one that is too long."""
    num_rows = tf.size(aspects.starts)
    _, rows = spread(aspects.starts, aspects.lengths)
    visible = indices(aspects.classes != ord(characters.SPACE))
    rows = tf.gather(rows, visible)
    exists = count_by(tf.ones_like(visible), rows, num_rows) > 0
    first = tf.where(exists, tf.math.unsorted_segment_min(visible, rows, num_rows), 0)
    last = tf.where(exists, tf.math.unsorted_segment_max(visible, rows, num_rows), -1)
    lengths = last - first + 1
    return aspects._replace(
        starts=first, lengths=tf.where(lengths <= MAX_ASPECT_LENGTH, lengths, 0)
    )


def _find_all(haystacks: Texts, needles: Texts) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each match's position among the haystacks' code points, and its row."""
    num_candidates = tf.maximum(haystacks.lengths - needles.lengths + 1, 0)
    num_candidates = tf.where(needles.lengths > 0, num_candidates, 0)

    # One character at a time, so that no candidate is ever copied.
    def drop_mismatches(step: tf.Tensor, positions: tf.Tensor, rows: tf.Tensor) -> tuple:
        offset = tf.minimum(step, tf.gather(needles.lengths, rows) - 1)
        wanted = tf.gather(needles.codes, tf.gather(needles.starts, rows) + offset)
        kept = indices(tf.gather(haystacks.codes, positions + offset) == wanted)
        return step + 1, tf.gather(positions, kept), tf.gather(rows, kept)

    any_length = tf.TensorShape([None])
    _, positions, rows = tf.while_loop(
        lambda step, _, rows: step < tf.reduce_max(tf.gather(needles.lengths, rows)),
        drop_mismatches,
        loop_vars=(0, *spread(haystacks.starts, num_candidates)),
        shape_invariants=(tf.TensorShape([]), any_length, any_length),
        parallel_iterations=1,
    )
    return positions, rows


def _is_inflected(
    texts: Texts, folded: tf.Tensor, start: tf.Tensor, end: tf.Tensor, rows: tf.Tensor
) -> tf.Tensor:
    """Tells whether each match is a word but for an ending, as `spans.find_all` does.

    A Latin word may add "s" or "es", and any other word one or two letters.
    """
    text_start = tf.gather(texts.starts, rows)
    text_end = text_start + tf.gather(texts.lengths, rows)
    begins = tf.pad(begins_word(texts), [[0, 3]])
    folded = tf.pad(folded, [[0, 2]])

    def is_edge(position: tf.Tensor) -> tf.Tensor:
        is_between_words = (position < text_end) & tf.gather(begins, position)
        return (position == text_start) | (position == text_end) | is_between_words

    last_letter = tf.gather(folded, end - 1)
    first_added = tf.gather(folded, end)
    second_added = tf.gather(folded, end + 1)
    takes_any = last_letter >= FIRST_NON_LATIN
    before_es = [ord(letter) for letter in BEFORE_ES]
    takes_es = tf.reduce_any(last_letter[:, None] == before_es, axis=1)
    has_es = takes_es & (first_added == ord("e")) & (second_added == ord("s"))
    adds_one = (takes_any | (first_added == ord("s"))) & is_edge(end + 1)
    adds_two = (takes_any | has_es) & is_edge(end + 2)
    return is_edge(start) & (is_edge(end) | adds_one | adds_two)
