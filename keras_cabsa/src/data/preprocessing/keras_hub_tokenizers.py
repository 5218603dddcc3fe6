"""Makes our tokenizer from KerasHub's, which gives no offsets."""

from typing import Any

from keras_cabsa.src.data.preprocessing.sentence_piece import (
    ALBERT_QUOTES,
    SentencePieceTokenizer,
)
from keras_cabsa.src.data.preprocessing.tokenizers import (
    BytePairTokenizer,
    Tokenizer,
    WordPieceTokenizer,
)


def from_keras_hub(tokenizer: Any) -> Tokenizer:
    """Takes the vocabulary of a supported backbone's KerasHub `tokenizer`."""
    import keras_hub

    if isinstance(tokenizer, keras_hub.tokenizers.WordPieceTokenizer):
        # Uncased checkpoints were trained without accents, whatever the flag says.
        return WordPieceTokenizer(
            tokenizer.get_vocabulary(),
            lowercase=tokenizer.lowercase,
            strip_accents=tokenizer.strip_accents or tokenizer.lowercase,
        )
    if isinstance(tokenizer, keras_hub.tokenizers.BytePairTokenizer):
        ids = tokenizer.vocabulary
        return BytePairTokenizer(
            sorted(ids, key=ids.get),
            tokenizer.merges,
            prefix_space=tokenizer.add_prefix_space,
        )
    if isinstance(tokenizer, keras_hub.tokenizers.XLMRobertaTokenizer):
        return SentencePieceTokenizer.from_proto(tokenizer.proto)
    if isinstance(tokenizer, keras_hub.tokenizers.AlbertTokenizer):
        # ALBERT was trained on text without case or accents, which KerasHub leaves in.
        return SentencePieceTokenizer.from_proto(
            tokenizer.proto,
            bert_style=True,
            lowercase=True,
            strip_accents=True,
            replacements=ALBERT_QUOTES,
        )
    if isinstance(tokenizer, keras_hub.tokenizers.SentencePieceTokenizer):
        return SentencePieceTokenizer.from_proto(tokenizer.proto, bert_style=True)
    raise ValueError(
        "`tokenizer` must be a WordPiece, byte-pair or SentencePiece tokenizer, got "
        f"{type(tokenizer).__name__}."
    )
