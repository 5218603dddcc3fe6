"""Makes our tokenizer from the tokenizer files of a `transformers` checkpoint."""

from collections.abc import Iterator, Mapping
from typing import Any

from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.data.preprocessing.sentence_piece import (
    ALBERT_QUOTES,
    SentencePieceTokenizer,
    composing_character_map,
    folded_character_map,
)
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
    "spm.model",
    "spiece.model",
)
# Each may also end in "Fast".
_KNOWN_CLASSES = {
    "AlbertTokenizer",
    "BertTokenizer",
    "DebertaV2Tokenizer",
    "DistilBertTokenizer",
    "ElectraTokenizer",
    "PreTrainedTokenizer",
    "RobertaTokenizer",
    "TokenizersBackend",
    "XLMRobertaTokenizer",
}
# The normalisers and splitters that each of our tokenizers reproduces.
_KNOWN_STEPS = {
    "WordPiece": {"BertNormalizer", "BertPreTokenizer"},
    "BPE": {"ByteLevel"},
    "Unigram": {
        "Lowercase",
        "Metaspace",
        "NFC",
        "NFKD",
        "Precompiled",
        "Replace",
        "Strip",
        "StripAccents",
        "WhitespaceSplit",
    },
}
Settings = Mapping[str, Any]


def read_tokenizer(source: Source) -> Tokenizer:
    """Returns the tokenizer of a checkpoint, or refuses one that ours would not equal."""
    settings = source.json("tokenizer_config.json")
    class_name = settings.get("tokenizer_class")
    if class_name and class_name.removesuffix("Fast") not in _KNOWN_CLASSES:
        raise ValueError(f"its tokenizer is a {class_name}, which is not supported")
    if settings.get("split_by_punct"):
        raise ValueError("its tokenizer sets split_by_punct")
    whole = source.json("tokenizer.json")
    added = whole.get("added_tokens") or settings.get("added_tokens_decoder", {}).values()
    added_words = [token["content"] for token in added if not token.get("special")]
    if added_words:
        raise ValueError(
            f"its tokenizer has added tokens, such as {added_words[0]!r}, which are not "
            "supported. To read them as ordinary text, pass a `tokenizer` without them"
        )
    if whole:
        return _from_one_file(whole, settings)
    if "tokenizer_config.json" in source.unchecked:
        raise ValueError("its tokenizer's rules, such as that for case, are unknown")
    return _from_older_files(source, settings)


def _from_older_files(source: Source, settings: Settings) -> Tokenizer:
    """Reads the files that came before `tokenizer.json`, whose names tell the kind."""
    path = source.file("vocab.txt")
    if path:
        tokens = path.read_text("utf-8").rstrip("\n").split("\n")
        return _word_piece(tokens, settings, {})
    ids = source.json("vocab.json")
    path = source.file("merges.txt") if ids else None
    if path:
        return _byte_pair(ids, path.read_text("utf-8").split("\n"), settings, {})
    path = source.file("sentencepiece.bpe.model")  # XLM-RoBERTa's
    if path:
        return SentencePieceTokenizer.from_proto(path.read_bytes())
    path = source.file("spm.model")  # DeBERTa's
    if path:
        lowercase = settings.get("do_lower_case", False)
        return SentencePieceTokenizer.from_proto(
            path.read_bytes(), bert_style=True, lowercase=lowercase
        )
    path = source.file("spiece.model")  # ALBERT's
    if path:
        return SentencePieceTokenizer.from_proto(
            path.read_bytes(),
            bert_style=True,
            lowercase=settings.get("do_lower_case", True),
            strip_accents=not settings.get("keep_accents", False),
            replacements=ALBERT_QUOTES,
        )
    raise ValueError(
        "it has no tokenizer files. Save the tokenizer beside the weights, with "
        "`tokenizer.save_pretrained`, or pass `tokenizer`"
    )


def _from_one_file(whole: Settings, settings: Settings) -> Tokenizer:
    """Reads the content of `tokenizer.json`."""
    model = whole["model"]
    kind = _model_type(model)
    all_steps = [*_steps(whole.get("normalizer")), *_steps(whole.get("pre_tokenizer"))]
    steps = {step["type"]: step for step in all_steps}
    if kind not in _KNOWN_STEPS or steps.keys() - _KNOWN_STEPS[kind]:
        raise ValueError(
            f"its tokenizer is a {kind} model after {', '.join(steps) or 'nothing'}, "
            "which is not supported"
        )
    if kind == "WordPiece":
        rules = steps.get("BertNormalizer", {"lowercase": False})
        return _word_piece(_in_order(model["vocab"]), settings, rules)
    if kind == "BPE":
        merges = [
            merge if isinstance(merge, str) else " ".join(merge)
            for merge in model["merges"]
        ]
        return _byte_pair(model["vocab"], merges, settings, steps.get("ByteLevel", {}))
    return _unigram(whole, all_steps)


def _model_type(model: Settings) -> str:
    if "type" in model:
        return model["type"]
    # Early files leave the type out.
    if "unk_id" in model:
        return "Unigram"
    return "BPE" if "merges" in model else "WordPiece"


def _unigram(whole: Settings, steps: list[Settings]) -> Tokenizer:
    tokens = [token for token, _ in whole["model"]["vocab"]]
    scores = [score for _, score in whole["model"]["vocab"]]
    for added in whole.get("added_tokens", ()):  # DeBERTa's mask follows its pieces.
        if added["id"] == len(tokens):
            tokens.append(added["content"])
            scores.append(0.0)
    character_map = ""
    replacements = {}
    for step in steps:
        if step["type"] == "Precompiled":
            character_map = step["precompiled_charsmap"] or ""
        if step["type"] == "NFC":  # Some versions of `transformers` give DeBERTa this.
            character_map = character_map or composing_character_map()
        # A regular expression there is for runs of spaces, which we join anyway.
        if step["type"] == "Replace" and step["pattern"].get("String", "").strip():
            replacements[step["pattern"]["String"]] = step["content"]
    kinds = {step["type"] for step in steps}
    character_map = folded_character_map(
        character_map,
        lowercase="Lowercase" in kinds,
        strip_accents="StripAccents" in kinds,
        replacements=replacements,
    )
    return SentencePieceTokenizer(
        tokens, scores, character_map, bert_style="[CLS]" in tokens
    )


def _steps(stage: Settings | None) -> Iterator[Settings]:
    """Yields the steps of a normaliser or splitter, which may be a sequence of them."""
    if stage and stage["type"] == "Sequence":
        for inner in stage.get("normalizers", stage.get("pretokenizers", ())):
            yield from _steps(inner)
    elif stage:
        yield stage


def _in_order(ids: Mapping[str, int]) -> list[str]:
    """Returns the tokens in the order of their ids, with a stand-in for any gap."""
    tokens = {at: token for token, at in ids.items()}
    return [tokens.get(at, f"[no token {at}]") for at in range(max(tokens) + 1)]


def _word_piece(vocabulary: list[str], settings: Settings, rules: Settings) -> Tokenizer:
    """Makes BERT's tokenizer. As in `transformers`, `settings` come before `rules`."""
    splits_chinese = rules.get("handle_chinese_chars", True)
    if not settings.get("tokenize_chinese_chars", splits_chinese):
        raise ValueError("its tokenizer sets tokenize_chinese_chars to false")
    lowercase = settings.get("do_lower_case", rules.get("lowercase", True))
    strip_accents = settings.get("strip_accents", rules.get("strip_accents"))
    if strip_accents is None:
        strip_accents = lowercase
    return WordPieceTokenizer(
        vocabulary, lowercase=lowercase, strip_accents=strip_accents
    )


def _byte_pair(
    ids: Mapping[str, int], merges: list[str], settings: Settings, rules: Settings
) -> Tokenizer:
    prefix_space = settings.get("add_prefix_space", rules.get("add_prefix_space"))
    return BytePairTokenizer(_in_order(ids), merges, prefix_space=bool(prefix_space))
