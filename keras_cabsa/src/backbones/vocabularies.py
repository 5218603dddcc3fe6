"""Makes our tokenizer from the tokenizer files of a `transformers` checkpoint."""

from collections.abc import Iterator, Mapping
from typing import Any

from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.src.data.preprocessing.tokenizers import (
    BytePairTokenizer,
    Tokenizer,
    WordPieceTokenizer,
)

TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "sentencepiece.bpe.model",
)
_KNOWN_CLASSES = {
    f"{family}Tokenizer{speed}"
    for family in ("Bert", "DistilBert", "Roberta", "XLMRoberta", "PreTrained")
    for speed in ("", "Fast")
} | {"TokenizersBackend", None}
# The normalisers and splitters that each of our tokenizers reproduces.
_KNOWN_STEPS = {
    "WordPiece": {"BertNormalizer", "BertPreTokenizer"},
    "BPE": {"ByteLevel"},
    "Unigram": {"Precompiled", "Replace", "Strip", "WhitespaceSplit", "Metaspace"},
}
Settings = Mapping[str, Any]


def read_tokenizer(source: Source) -> Tokenizer:
    settings = source.json("tokenizer_config.json")
    if (kind := settings.get("tokenizer_class")) not in _KNOWN_CLASSES:
        raise ValueError(f"its tokenizer is a {kind}, which is not supported")
    whole = source.json("tokenizer.json")
    added = whole.get("added_tokens") or settings.get("added_tokens_decoder", {}).values()
    if words := [token["content"] for token in added if not token.get("special")]:
        raise ValueError(
            f"its tokenizer has added tokens, such as {words[0]!r}, which are not "
            "supported. To read them as ordinary text, pass a `tokenizer` without them"
        )
    if whole:
        return _from_one_file(whole, settings)
    if path := source.file("vocab.txt"):
        return _word_piece(path.read_text("utf-8").rstrip("\n").split("\n"), settings, {})
    if (ids := source.json("vocab.json")) and (path := source.file("merges.txt")):
        return _byte_pair(ids, path.read_text("utf-8").split("\n"), settings, {})
    if path := source.file("sentencepiece.bpe.model"):
        return SentencePieceTokenizer.from_proto(path.read_bytes())
    raise ValueError(
        "it has no tokenizer files. Save the tokenizer beside the weights, with "
        "`tokenizer.save_pretrained`, or pass `tokenizer`"
    )


def _from_one_file(whole: Settings, settings: Settings) -> Tokenizer:
    model = whole["model"]
    # Early files leave the type out.
    guess = (
        "Unigram" if "unk_id" in model else "BPE" if "merges" in model else "WordPiece"
    )
    kind = model.get("type", guess)
    stages = whole.get("normalizer"), whole.get("pre_tokenizer")
    steps = {step["type"]: step for stage in stages for step in _steps(stage)}
    if kind not in _KNOWN_STEPS or steps.keys() - _KNOWN_STEPS[kind]:
        raise ValueError(
            f"its tokenizer is a {kind} model after {', '.join(steps) or 'nothing'}, "
            "which is not supported"
        )
    if kind == "WordPiece":
        rules = steps.get("BertNormalizer", {"lowercase": False})
        return _word_piece(_in_order(model["vocab"]), settings, rules)
    if kind == "BPE":
        merges = [m if isinstance(m, str) else " ".join(m) for m in model["merges"]]
        return _byte_pair(model["vocab"], merges, settings, steps.get("ByteLevel", {}))
    tokens, scores = zip(*model["vocab"], strict=True)
    character_map = steps.get("Precompiled", {}).get("precompiled_charsmap")
    return SentencePieceTokenizer(tokens, scores, character_map or "")


def _steps(stage: Settings | None) -> Iterator[Settings]:
    if stage and stage["type"] == "Sequence":
        for inner in stage.get("normalizers", stage.get("pretokenizers", ())):
            yield from _steps(inner)
    elif stage:
        yield stage


def _in_order(ids: Mapping[str, int]) -> list[str]:
    tokens = {at: token for token, at in ids.items()}
    return [tokens.get(at, f"[no token {at}]") for at in range(max(tokens) + 1)]


def _word_piece(vocabulary: list[str], settings: Settings, rules: Settings) -> Tokenizer:
    """As in `transformers`, the settings come before the rules in `tokenizer.json`."""
    if not settings.get(
        "tokenize_chinese_chars", rules.get("handle_chinese_chars", True)
    ):
        raise ValueError("its tokenizer sets tokenize_chinese_chars to false")
    lowercase = settings.get("do_lower_case", rules.get("lowercase", True))
    strips = settings.get("strip_accents", rules.get("strip_accents"))
    strips = lowercase if strips is None else strips
    return WordPieceTokenizer(vocabulary, lowercase=lowercase, strip_accents=strips)


def _byte_pair(
    ids: Mapping[str, int], merges: list[str], settings: Settings, rules: Settings
) -> Tokenizer:
    prefix_space = settings.get("add_prefix_space", rules.get("add_prefix_space"))
    return BytePairTokenizer(_in_order(ids), merges, prefix_space=bool(prefix_space))
