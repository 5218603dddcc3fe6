"""The tokenizer of XLM-RoBERTa, DeBERTa-v3 and ALBERT, on the SentencePiece library."""

import base64
import functools
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from keras_cabsa.src.data.preprocessing.tokenizers import MAX_WORD_LENGTH, Tokenizer, Word
from keras_cabsa.src.data.text import characters
from keras_cabsa.src.utils.registration import serializable

SPACE_PIECE = "▁"
# XLM-RoBERTa puts these round the model's own pieces, in place of its first three.
_FIRST_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")
_MASK_TOKEN = "<mask>"
# DeBERTa and ALBERT have some of these among the model's own pieces.
_BERT_STYLE_TOKENS = ("[CLS]", "[SEP]", "[MASK]", "[PAD]", "<pad>", "<s>", "</s>")
ALBERT_QUOTES = {"``": '"', "''": '"'}


@serializable
class SentencePieceTokenizer(Tokenizer):
    """Runs a SentencePiece unigram model over each run of text between spaces.

    The pieces of a run are then grouped into words. In a script that is written
    without spaces, each piece is a word.

    Args:
        vocabulary: The tokens, in the order of their ids.
        scores: Each token's log probability.
        character_map: SentencePiece's compiled normalisation rules, in Base64.
        bert_style: Whether `[CLS]` and `[SEP]` stand round a text, as in DeBERTa and
            ALBERT, and not XLM-RoBERTa's `<s>` and `</s>`.
    """

    marks_spaces = True
    prefix_space = True
    pattern = f"[^ ]{{1,{MAX_WORD_LENGTH}}}"

    def __init__(
        self,
        vocabulary: Iterable[str],
        scores: Iterable[float],
        character_map: str = "",
        *,
        bert_style: bool = False,
    ) -> None:
        import sentencepiece

        super().__init__(vocabulary)
        self.scores = list(scores)
        self.character_map = character_map
        self.bert_style = bert_style
        if bert_style:
            self.unknown_id = self._special_id(
                "[UNK]" if "[UNK]" in self.ids else "<unk>"
            )
            self.start_ids = (self._special_id("[CLS]"),)
            self.end_ids = (self._special_id("[SEP]"),)
        else:
            self.unknown_id = self._special_id("<unk>")
            self.start_ids = (self._special_id("<s>"),)
            self.end_ids = (self._special_id("</s>"),)
            self.pair_ids = self.end_ids
        self._model = sentencepiece.SentencePieceProcessor(model_proto=self.proto())
        self._cached_words = functools.lru_cache(2**16)(self._words_of_run)

    @classmethod
    def from_proto(
        cls,
        proto: bytes,
        *,
        bert_style: bool = False,
        lowercase: bool = False,
        strip_accents: bool = False,
        replacements: Mapping[str, str] = {},
    ) -> "SentencePieceTokenizer":
        """Reads `proto`, the content of a SentencePiece `.model` file.

        Args:
            bert_style: Whether the file's ids are the network's, as in DeBERTa and
                ALBERT. XLM-RoBERTa shifts them.
            lowercase, strip_accents: Whether to remove case and accents first.
            replacements: Strings to replace first.
        """
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        model = ModelProto.FromString(proto)
        if model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
            raise ValueError("its SentencePiece model is not of the unigram type")
        scores = {piece.piece: piece.score for piece in model.pieces}
        if bert_style:
            scores.setdefault("[MASK]", 0.0)  # DeBERTa's follows its pieces.
            vocabulary = list(scores)
        else:
            vocabulary = [*_FIRST_TOKENS, *list(scores)[3:], _MASK_TOKEN]
        character_map = folded_character_map(
            base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode(),
            lowercase=lowercase,
            strip_accents=strip_accents,
            replacements=replacements,
        )
        token_scores = [scores.get(token, 0.0) for token in vocabulary]
        return cls(vocabulary, token_scores, character_map, bert_style=bert_style)

    def proto(self) -> bytes:
        """Returns the SentencePiece model that Python and an export both run."""
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        model = ModelProto()
        kinds = ModelProto.SentencePiece
        controls = (
            _BERT_STYLE_TOKENS if self.bert_style else (*_FIRST_TOKENS, _MASK_TOKEN)
        )
        special = dict.fromkeys(controls, kinds.CONTROL)
        special[self.vocabulary[self.unknown_id]] = kinds.UNKNOWN
        for token, score in zip(self.vocabulary, self.scores, strict=True):
            # So rounded, scores add up exactly, and all versions break ties alike.
            score = round(score * 2**13) / 2**13
            model.pieces.add(piece=token, score=score, type=special.get(token))
        rules = model.normalizer_spec
        rules.precompiled_charsmap = base64.b64decode(self.character_map)
        rules.add_dummy_prefix = False
        rules.remove_extra_whitespaces = False
        return model.SerializeToString()

    def words(self, text: str, cuts: Sequence[int] = ()) -> list[Word]:
        return [
            Word(start + word.start, start + word.end, word.pieces)
            for start, end, space in self._spaced_spans(text, cuts)
            for word in self._cached_words(space, text[start:end])
        ]

    def _words_of_run(self, space: str, run: str) -> list[Word]:
        """Encodes a run of text between spaces, and groups its pieces into words."""
        encoded = self._model.encode_as_offset_mapping(space + run)
        tokens = [self.vocabulary[at] for at in encoded["ids"]] + [SPACE_PIECE]
        words: list[Word] = []
        for at, piece in enumerate(encoded["ids"]):
            # Characters that normalise to a space count as one with their neighbours.
            if tokens[at] == SPACE_PIECE and tokens[at + 1].startswith(SPACE_PIECE):
                continue
            offset, _ = encoded["offsets"][at]
            start = max(offset - len(space), 0)
            if not words:
                words.append(Word(0, len(run), (piece,)))
            elif start > words[-1].start and characters.begins_word(run, start):
                words[-1] = words[-1]._replace(end=start)
                words.append(Word(start, len(run), (piece,)))
            else:
                words[-1] = words[-1]._replace(pieces=(*words[-1].pieces, piece))
        return words

    def pieces(self, word: str) -> Iterable[int]:
        return self._model.encode(word)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "scores": self.scores,
            "character_map": self.character_map,
            "bert_style": self.bert_style,
        }


def composing_character_map() -> str:
    """Returns rules that join letters and their accents as NFC does, in Base64."""
    rules = {}
    for character in _assigned_characters():
        composed = unicodedata.normalize("NFC", character)
        parts = unicodedata.normalize("NFD", character)
        partly_composed = unicodedata.normalize("NFC", parts[:-1]) + parts[-1]
        rules.update(dict.fromkeys((character, parts, partly_composed), composed))
    return _compiled(rules)


def folded_character_map(
    character_map: str,
    *,
    lowercase: bool,
    strip_accents: bool,
    replacements: Mapping[str, str],
) -> str:
    """Returns normalisation rules that first remove case or accents, in Base64.

    `transformers` does that in steps before SentencePiece. As rules of the model itself,
    the steps keep their offsets, and run alike in Python and in an export.
    """
    if not (lowercase or strip_accents or replacements):
        return character_map
    from sentencepiece import SentencePieceNormalizer
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    rules = {}
    if character_map:
        spec = NormalizerSpec(precompiled_charsmap=base64.b64decode(character_map))
        rules = dict(SentencePieceNormalizer(normalizer_spec=spec).Decompile())

    def fold(text: str) -> str:
        if strip_accents:
            parts = unicodedata.normalize("NFKD", text)
            text = "".join(x for x in parts if unicodedata.category(x)[0] != "M")
        return text.lower() if lowercase else text

    folded_rules = {source: fold(target) for source, target in rules.items()}
    for character in _assigned_characters():
        folded = fold(character)
        if folded != character:
            folded_rules[character] = "".join(rules.get(x, x) for x in folded)
    folded_rules.update(replacements)
    return _compiled(folded_rules)


def _assigned_characters() -> Iterator[str]:
    for character in map(chr, range(1, sys.maxunicode + 1)):
        if unicodedata.category(character) not in ("Cn", "Co", "Cs"):
            yield character


def _compiled(rules: Mapping[str, str]) -> str:
    from sentencepiece import SentencePieceNormalizer
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    changes = [(old, new) for old, new in rules.items() if old != new]
    normalizer = SentencePieceNormalizer(norm_map=changes)
    spec = NormalizerSpec.FromString(normalizer.serialized_normalizer_spec())
    return base64.b64encode(spec.precompiled_charsmap).decode()
