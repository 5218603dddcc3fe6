"""XLM-RoBERTa's tokenizer, on the SentencePiece library."""

import base64
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from keras_cabsa.src.data.preprocessing.tokenizers import MAX_WORD_LENGTH, Tokenizer, Word
from keras_cabsa.src.data.text import characters
from keras_cabsa.src.utils.registration import serializable

SPACE_PIECE = "▁"
# XLM-RoBERTa puts these round the model's own pieces, in place of its first three.
_FIRST_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")
_MASK_TOKEN = "<mask>"


@serializable
class SentencePieceTokenizer(Tokenizer):
    """XLM-RoBERTa's tokenizer: a unigram model over each run of text between spaces.

    The pieces of a run are then grouped into words. In a script that is written
    without spaces, each piece is a word.

    Args:
        vocabulary: The tokens, in the order of their ids.
        scores: Each token's log probability.
        character_map: SentencePiece's compiled normalisation rules, in Base64.
    """

    marks_spaces = True
    prefix_space = True
    pattern = f"[^ ]{{1,{MAX_WORD_LENGTH}}}"

    def __init__(
        self, vocabulary: Iterable[str], scores: Iterable[float], character_map: str = ""
    ) -> None:
        import sentencepiece

        super().__init__(vocabulary)
        self.scores = list(scores)
        self.character_map = character_map
        self.unknown_id = self._special_id("<unk>")
        self.start_ids = (self._special_id("<s>"),)
        self.end_ids = (self._special_id("</s>"),)
        self.pair_ids = self.end_ids
        self._model = sentencepiece.SentencePieceProcessor(model_proto=self.proto())
        self._cached_words = functools.lru_cache(2**16)(self._words_of_run)

    @classmethod
    def from_proto(cls, proto: bytes) -> "SentencePieceTokenizer":
        """Reads `proto`, XLM-RoBERTa's `.model` file. The network shifts its ids."""
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        model = ModelProto.FromString(proto)
        if model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
            raise ValueError("its SentencePiece model is not of the unigram type")
        pieces = model.pieces[3:]
        vocabulary = [*_FIRST_TOKENS, *(piece.piece for piece in pieces), _MASK_TOKEN]
        scores = [0.0] * len(_FIRST_TOKENS) + [piece.score for piece in pieces] + [0.0]
        character_map = base64.b64encode(model.normalizer_spec.precompiled_charsmap)
        return cls(vocabulary, scores, character_map.decode())

    def proto(self) -> bytes:
        """Returns the SentencePiece model that Python and an export both run."""
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        model = ModelProto()
        kinds = ModelProto.SentencePiece
        special = dict.fromkeys([*_FIRST_TOKENS, _MASK_TOKEN], kinds.CONTROL)
        special["<unk>"] = kinds.UNKNOWN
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
        settings = {"scores": self.scores, "character_map": self.character_map}
        return super().get_config() | settings
