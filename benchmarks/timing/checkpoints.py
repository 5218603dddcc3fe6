"""Writes checkpoints of real sizes with random weights, which need no network."""

from pathlib import Path

# Blocks, width and heads.
SIZES = {"base": (12, 768, 12), "minilm": (6, 384, 12), "tiny": (2, 64, 2)}


def write_checkpoint(folder: Path, size: str, texts: list[str]) -> Path:
    """Writes a RoBERTa, or for "minilm" a BERT, with a vocabulary from `texts`."""
    import tokenizers
    import transformers

    folder.mkdir()
    blocks, width, heads = SIZES[size]
    settings = {
        "num_hidden_layers": blocks,
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": heads,
    }
    if size == "minilm":
        learner = tokenizers.BertWordPieceTokenizer()
        learner.train_from_iterator(texts, show_progress=False)
        config = transformers.BertConfig(**settings)
    else:
        learner = tokenizers.ByteLevelBPETokenizer()
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        learner.train_from_iterator(texts, special_tokens=specials, show_progress=False)
        config = transformers.RobertaConfig(
            vocab_size=50_265, max_position_embeddings=514, type_vocab_size=1, **settings
        )
    learner.save_model(str(folder))
    transformers.set_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder
