import numpy as np
import pytest
from hypothesis import given

from keras_cabsa import preprocessing, training
from keras_cabsa.datasets import Example
from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.data.text.characters import BLANK_CLASSES, character_classes
from tests import tiny

KINDS = ["words", "wordpiece", "bpe", "unigram"]


def visible(text):
    return "".join(c for c in text if character_classes(c) not in BLANK_CLASSES)


@pytest.mark.parametrize("kind", KINDS)
@given(tiny.texts, tiny.texts.map(lambda text: text[:12]).filter(visible), tiny.texts)
def test_the_marked_pieces_cover_any_aspect(kind, before, aspect, after):
    example = Example(before + aspect + after, len(before), len(before + aspect))
    preprocessor = preprocessing.Preprocessor(tiny.tokenizer(kind), max_length=64)
    window = preprocessor.window(example)
    marked = {at for at, m in zip(window.word_ids, window.aspect_mask, strict=True) if m}
    words = [window.words[at] for at in sorted(marked)]
    assert visible("".join(example.text[w.start : w.end] for w in words)) == visible(
        aspect
    )
    assert sum(window.aspect_mask) == sum(len(word.pieces) for word in words)
    assert len(window.token_ids) <= preprocessor.max_pieces


def test_a_long_text_is_cut_round_the_aspect_and_keeps_the_second_segment():
    tokenizer = tiny.tokenizer("wordpiece")
    preprocessor = preprocessing.Preprocessor(tokenizer, input_form="pair", max_length=9)
    features = preprocessor({"text": "a b c d e f g h i j", "aspect": "g"})
    tokens = [tokenizer.vocabulary[at] for at in features["token_ids"][0]]
    assert " ".join(tokens) == "[CLS] e f g h i [SEP] g [SEP]"
    assert features["word_ids"].tolist() == [[-1, 0, 1, 2, 3, 4, -1, -1, -1]]
    assert features["segment_ids"].tolist() == [[0] * 7 + [1] * 2]


@pytest.mark.parametrize("kind", KINDS[1:])
def test_text_cannot_spell_a_special_token(kind):
    tokenizer = tiny.tokenizer(kind)
    assert not {*tokenizer.start_ids, *tokenizer.end_ids} & {
        *tokenizer("[SEP] </s> [CLS] <s>")
    }


@pytest.mark.download
@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-multilingual-cased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "distilbert/distilbert-base-uncased",
    ],
)
def test_token_ids_equal_the_checkpoints_own(name):
    import transformers

    theirs = transformers.AutoTokenizer.from_pretrained(name)
    with checkpoints.opened(f"hf://{name}") as checkpoint:
        ours = preprocessing.Preprocessor(checkpoint.tokenizer())
    texts = [
        *tiny.TRAIN.texts,
        "Café CRÈME, Cafe\u0301, Straße, İstanbul, ΟΔΟΣ, naïve™ ½ ≠ €9.50 x\u00adx",
        "这家店的面条很好吃。ラーメンがおいしい 맛있어요 อร่อยมาก बहुत अच्छा",
        "I'd've said DON'T, it’s 'so' ... good 😍 ❤️ !!! #1 @you",
    ]
    for text in texts:
        ids = [*ours.tokenizer.start_ids, *ours.tokenizer(text), *ours.tokenizer.end_ids]
        assert ids == theirs(text)["input_ids"], text


def test_sentence_pieces_are_grouped_into_words_unless_the_script_is_unspaced():
    text = "Unheard-of cafe\u0301 面条很好吃。"
    words = tiny.tokenizer("unigram").words(text)
    spelled = [text[word.start : word.end] for word in words]
    assert spelled[:4] == ["Unheard", "-", "of", "cafe\u0301"]
    assert "".join(spelled[4:]) == "面条很好吃。"
    assert len(spelled[4:]) > 1 < len(words[0].pieces)


def test_an_epoch_holds_each_row_once_with_little_padding():
    encoded = preprocessing.Preprocessor(tiny.tokenizer("bpe")).encode(tiny.TRAIN)
    batches = training.Batches(encoded, np.arange(len(encoded)))
    first = np.concatenate([rows for _, rows in batches])
    assert sorted(first) == list(range(len(encoded)))
    assert sum(x["token_ids"].size for x, _ in batches) < 1.1 * encoded.lengths.sum()
    batches.on_epoch_begin()
    assert (np.concatenate([rows for _, rows in batches]) != first).any()


def test_scripts_without_spaces_are_not_one_word():
    words = preprocessing.WordTokenizer([]).distinct_words(["ラーメンok น้ำดี"])
    assert words == ["ラ", "ー", "メ", "ン", "ok", "น้", "ำ", "ดี"]


def test_a_long_text_is_tokenised_only_round_its_aspect(monkeypatch):
    tokenizer, sizes = tiny.tokenizer("bpe"), []
    words = tokenizer.words
    monkeypatch.setattr(
        tokenizer, "words", lambda x, at: sizes.append(len(x)) or words(x, at)
    )
    reader = preprocessing.Preprocessor(tokenizer, max_length=16)
    long, short = (
        reader({"text": ["so " * count + "tea" + " so" * count], "aspect": ["tea"]})
        for count in (10_000, 20)
    )
    assert long["token_ids"].tolist() == short["token_ids"].tolist()
    assert max(sizes) < 300


@pytest.mark.parametrize("kind", ["words", "wordpiece", "bpe"])
def test_an_emoji_is_a_word_of_its_own(kind):
    text = "food🔥😍!👍🏽staff❤️"
    words = [text[a:b] for a, b in tiny.tokenizer(kind).word_spans(text)]
    assert words == ["food", "🔥", "😍", "!", "👍🏽", "staff", "❤️"]
