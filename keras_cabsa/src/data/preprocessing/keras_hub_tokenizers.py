"""Makes our tokenizer from KerasHub's, which gives no offsets."""

from typing import Any

from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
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
    raise ValueError(
        "`tokenizer` must be a WordPiece, byte-pair or XLM-RoBERTa tokenizer, got "
        f"{type(tokenizer).__name__}."
    )
