"""Splits text into words with offsets, and words into a vocabulary's pieces.

Words are found by a regular expression over the text's `character_classes`, which
Python and an exported graph read alike. Text that spells a special token is ordinary
text.
"""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Any, ClassVar, NamedTuple

from tokenizers import models, pre_tokenizers

from keras_cabsa.src.data.text import characters
from keras_cabsa.src.utils.registration import serializable

MAX_WORD_LENGTH = 100

_LETTERS = "a-zA-Z" + characters.UNSPACED_LETTER
_APOSTROPHES = "'" + characters.CURLY_APOSTROPHE
_EMOJI = f"{characters.EMOJI}{characters.MARK}{{0,4}}"
_PUNCTUATION = characters.PUNCTUATION + _APOSTROPHES
_EMOJI_ENDINGS = ("", "\ufe0f", *map(chr, characters.SKIN_TONES))


class Word(NamedTuple):
    """A word's span in its text, and the ids of its tokens."""

    start: int
    end: int
    pieces: tuple[int, ...]


class Tokenizer:
    """The base class, which finds words. A subclass splits a word into `pieces`.

    Args:
        vocabulary: The tokens, in the order of their ids.
        splits_emoji: Whether an emoji is a word of its own, or else as any other symbol.
        emoji_words: Words of one token, each with the emoji that are read as it, as in
            `{"bad": "👎💩"}`. Most backbones cannot tell one emoji from another.

    Attributes:
        pattern: Matches a word in a text's character classes, with any space before it.
        class_edit: A pattern and its equally long replacement, applied before that.
        marks_spaces: Whether a word that follows a space begins with one.
        prefix_space: Whether a text's first word does too.
        start_ids, end_ids: The special tokens round a sequence.
        pair_ids: The special tokens that open the second part of a pair.
    """

    pattern: str
    unknown_id: int
    class_edit: ClassVar[tuple[str, str] | None] = None
    marks_spaces: ClassVar[bool] = False
    prefix_space = False
    start_ids: tuple[int, ...] = ()
    end_ids: tuple[int, ...] = ()
    pair_ids: tuple[int, ...] = ()

    def __init__(
        self,
        vocabulary: Iterable[str],
        splits_emoji: bool = True,
        emoji_words: Mapping[str, str] = {},
    ) -> None:
        self.vocabulary = list(vocabulary)
        self.splits_emoji = splits_emoji
        self.emoji_words = dict(emoji_words)
        if not splits_emoji:
            symbols = characters.SYMBOL + characters.EMOJI
            self.pattern = self.pattern.replace(characters.SYMBOL, symbols)
        self.ids = {token: at for at, token in enumerate(self.vocabulary)}
        self.normalize = characters.CharacterMap(self.normalize_character)
        self._cached_pieces = functools.lru_cache(2**16)(self._pieces_of_raw_word)

    def normalize_character(self, character: str) -> str:
        """Returns what the vocabulary has in place of `character`."""
        return character

    def pieces(self, word: str) -> Iterable[int]:
        """Returns the ids of one normalised `word`."""
        raise NotImplementedError

    def word_spans(self, text: str, cuts: Sequence[int] = ()) -> list[tuple[int, int]]:
        """Returns the span of each word of `text`. None runs across one of `cuts`."""
        classes = characters.character_classes(text)
        if self.class_edit:
            classes = re.sub(*self.class_edit, classes)
        pattern = re.compile(self.pattern)
        spans = []
        for part_start, part_end in pairwise([0, *cuts, len(text)]):
            for match in pattern.finditer(classes, part_start, part_end):
                start, end = match.span()
                if classes[start] == characters.SPACE:
                    start += 1
                spans.append((start, end))
        return spans

    def words(self, text: str, cuts: Sequence[int] = ()) -> list[Word]:
        """Returns the words that have pieces.

        Args:
            text: Any run of spaces in it counts as one.
            cuts: Offsets that no word runs across.
        """
        words = []
        for start, end, space in self._spaced_spans(text, cuts):
            pieces = self._cached_pieces(space + text[start:end])
            if pieces:
                words.append(Word(start, end, pieces))
        return words

    def _spaced_spans(
        self, text: str, cuts: Sequence[int]
    ) -> Iterator[tuple[int, int, str]]:
        """Yields each word's span, and the space that its pieces begin with, if any."""
        previous_end = None
        for start, end in self.word_spans(text, cuts):
            if previous_end is None:
                follows_space = self.prefix_space
            else:
                follows_space = previous_end < start
            space = " " if self.marks_spaces and follows_space else ""
            yield start, end, space
            previous_end = end

    def __call__(self, text: str) -> list[int]:
        """Returns the token ids of `text`, without special tokens."""
        return [piece for word in self.words(text) for piece in word.pieces]

    def _pieces_of_raw_word(self, word: str) -> tuple[int, ...]:
        word = self.normalize(word)
        if word in self.emoji_ids:
            return (self.emoji_ids[word],)
        return tuple(self.pieces(word)) if word else ()

    @functools.cached_property
    def emoji_ids(self) -> dict[str, int]:
        """The token of each normalised way to write an emoji of `emoji_words`."""
        ids = {}
        spaces = ("", " ") if self.marks_spaces else ("",)
        for space, (word, emoji) in product(spaces, self.emoji_words.items()):
            first, *others = self.pieces(space + word)
            if others or first == self.unknown_id:
                raise ValueError(f"In `emoji_words`, {word!r} must be one known token.")
            for character, ending in product(emoji, _EMOJI_ENDINGS):
                ids[self.normalize(space + character + ending)] = first
        return ids

    def _special_id(self, token: str) -> int:
        if token not in self.ids:
            raise ValueError(f"`vocabulary` must hold the special token {token!r}.")
        return self.ids[token]

    def get_config(self) -> dict[str, Any]:
        return {"vocabulary": self.vocabulary}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**config)


@serializable
class WordTokenizer(Tokenizer):
    """One id a word, in lower case: 0 is padding, 1 unknown, and `words` follow.

    In scripts without spaces, such as kana and Thai, each letter is a word.

    Example:
        >>> WordTokenizer(["did", "n't"])("Didn't work")
        [2, 3, 1]
    """

    unknown_id = 1
    # GloVe and the benchmarks write "did n't" and "it 's".
    class_edit = (f"[nN][{_APOSTROPHES}][tT]\\b", "===")
    pattern = (
        f"={{1,3}}|[{_APOSTROPHES}](?:[sSmMdD]|re|ve|ll)\\b"
        f"|{characters.UNSPACED_LETTER}{characters.MARK}*"
        f"|[a-zA-Z{characters.NUMBER}{characters.MARK}{characters.INVISIBLE}]+"
        f"|[{_PUNCTUATION}{characters.IDEOGRAPH}{characters.SYMBOL}]|{_EMOJI}"
    )

    def __init__(self, words: Iterable[str]) -> None:
        super().__init__(["[PAD]", "[UNK]", *words])

    def normalize_character(self, character: str) -> str:
        if characters.character_classes(character) == characters.INVISIBLE:
            return ""
        return characters.fold(character)

    def pieces(self, word: str) -> Iterable[int]:
        return [self.ids.get(word, self.unknown_id)]

    def distinct_words(self, texts: Iterable[str]) -> list[str]:
        """Returns the words of `texts` as a vocabulary would spell them."""
        raw = (text[start:end] for text in texts for start, end in self.word_spans(text))
        return list(dict.fromkeys(filter(None, map(self.normalize, raw))))

    def get_config(self) -> dict[str, Any]:
        return {"words": self.vocabulary[2:]}


@serializable
class WordPieceTokenizer(Tokenizer):
    """BERT's tokenizer. `vocabulary` lists the tokens in the order of their ids.

    Args:
        lowercase, strip_accents: Whether to remove case and accents first.
        splits_emoji: Whether an emoji is a word of its own.
        emoji_words: Words of one token, each with the emoji that are read as it.
    """

    pattern = (
        f"[{_LETTERS}{characters.NUMBER}{characters.MARK}{characters.SYMBOL}{characters.INVISIBLE}]+"
        f"|[{_PUNCTUATION}{characters.IDEOGRAPH}]|{_EMOJI}"
    )

    def __init__(
        self,
        vocabulary: Iterable[str],
        *,
        lowercase: bool = True,
        strip_accents: bool = True,
        splits_emoji: bool = True,
        emoji_words: Mapping[str, str] = {},
    ) -> None:
        super().__init__(vocabulary, splits_emoji, emoji_words)
        self.lowercase = lowercase
        self.strip_accents = strip_accents
        self.unknown_id = self._special_id("[UNK]")
        self.start_ids = (self._special_id("[CLS]"),)
        self.end_ids = (self._special_id("[SEP]"),)
        self._model = models.WordPiece(
            self.ids, unk_token="[UNK]", max_input_chars_per_word=MAX_WORD_LENGTH
        )

    def normalize_character(self, character: str) -> str:
        if characters.character_classes(character) == characters.INVISIBLE:
            return ""
        if self.strip_accents:
            parts = unicodedata.normalize("NFD", character)
            character = "".join(
                part for part in parts if unicodedata.category(part) != "Mn"
            )
        return character.lower() if self.lowercase else character

    def pieces(self, word: str) -> Iterable[int]:
        return (token.id for token in self._model.tokenize(word))

    def get_config(self) -> dict[str, Any]:
        settings = {"lowercase": self.lowercase, "strip_accents": self.strip_accents}
        emoji = {"splits_emoji": self.splits_emoji, "emoji_words": self.emoji_words}
        return super().get_config() | settings | emoji


@serializable
class BytePairTokenizer(Tokenizer):
    """RoBERTa's tokenizer. `merges` holds space-separated pairs, best first.

    Args:
        vocabulary: The tokens, in the order of their ids.
        prefix_space: Whether a text's first word is read as if a space came before it.
        splits_emoji: Whether an emoji is a word of its own.
        emoji_words: Words of one token, each with the emoji that are read as it.
    """

    marks_spaces = True
    pattern = "'(?:[stmd]|re|ve|ll)|" + "|".join(
        f" ?[{kind}]{{1,{MAX_WORD_LENGTH}}}"
        for kind in (
            _LETTERS + characters.IDEOGRAPH,
            characters.NUMBER,
            _PUNCTUATION + characters.MARK + characters.SYMBOL + characters.INVISIBLE,
        )
    )
    pattern += f"| ?{_EMOJI}"

    def __init__(
        self,
        vocabulary: Iterable[str],
        merges: Iterable[str],
        *,
        prefix_space: bool = False,
        splits_emoji: bool = True,
        emoji_words: Mapping[str, str] = {},
    ) -> None:
        super().__init__(vocabulary, splits_emoji, emoji_words)
        self.prefix_space = prefix_space
        self.merges = [
            line for line in merges if line and not line.startswith("#version")
        ]
        self.unknown_id = self._special_id("<unk>")
        self.start_ids = (self._special_id("<s>"),)
        self.end_ids = (self._special_id("</s>"),)
        self.pair_ids = self.end_ids
        pairs = [(left, right) for left, right in map(str.split, self.merges)]
        self._model = models.BPE(self.ids, pairs, unk_token="<unk>", cache_capacity=0)
        self._bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)

    def spell_bytes(self, word: str) -> str:
        """Returns the vocabulary's character for each UTF-8 byte of `word`."""
        spelling, _ = self._bytes.pre_tokenize_str(word)[0]
        return spelling

    def pieces(self, word: str) -> Iterable[int]:
        return (token.id for token in self._model.tokenize(self.spell_bytes(word)))

    def get_config(self) -> dict[str, Any]:
        settings = {"merges": self.merges, "prefix_space": self.prefix_space}
        emoji = {"splits_emoji": self.splits_emoji, "emoji_words": self.emoji_words}
        return super().get_config() | settings | emoji
