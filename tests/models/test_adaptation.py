import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa import preprocessing
from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.models.adaptation import MaskedBatches, masked_word_model
from tests import tiny

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


@pytest.fixture
def checkpoint(tmp_path):
    """A tiny BERT with its prediction head, as `transformers` saves one."""
    torch = pytest.importorskip("torch")
    import transformers

    words = [*SPECIALS, *tiny.vectors().words]
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=128,
    )
    torch.manual_seed(0)
    model = transformers.BertForPreTraining(config).eval()
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(tmp_path / "bert")
    (tmp_path / "bert" / "vocab.txt").write_text("\n".join(words) + "\n", "utf-8")
    (tmp_path / "bert" / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    return model, str(tmp_path / "bert")


def logits(folder):
    with checkpoints.opened(folder) as checkpoint:
        tokenizer = checkpoint.tokenizer()
        model = masked_word_model(checkpoint.backbone(), checkpoint.masked_word_head())
    features = preprocessing.Preprocessor(tokenizer)(tiny.ROWS[:1])
    features["mask_positions"] = np.array([[1, 3]], "int32")
    outputs = model({name: features[name] for name in model.input})
    return features["token_ids"], tiny.numpy(outputs)


@pytest.mark.filterwarnings("error:.*no pretrained prediction head")
def test_it_starts_from_the_pretrained_head_and_writes_a_backbone(checkpoint, tmp_path):
    import torch

    oracle, folder = checkpoint
    ids, before = logits(folder)
    expected = oracle(torch.tensor(ids)).prediction_logits.detach().numpy()
    assert_allclose(before, expected[:, [1, 3]], atol=1e-4)

    adapted = tmp_path / "adapted"
    losses = cabsa.models.adapt_backbone(
        tiny.TRAIN, adapted, backbone=folder, epochs=2, learning_rate=0.02, verbose=0
    )
    assert losses["loss_after"] < losses["loss_before"] - 0.3
    assert abs(logits(adapted)[1] - before).max() > 0.1
    model = cabsa.models.create("bert-ada", tiny.ROWS, backbone=adapted)
    assert model.predict(tiny.PAIR, verbose=0).shape == (2, 3)
    with pytest.raises(FileExistsError):
        cabsa.models.adapt_backbone(tiny.TRAIN, adapted, backbone=folder)


def test_masking_follows_berts_shares_and_spares_special_tokens():
    tokenizer = preprocessing.WordPieceTokenizer([*SPECIALS, *tiny.vectors().words])
    rows = tiny.TRAIN[list(range(len(tiny.TRAIN))) * 20]  # Enough to pin the shares.
    encoded = preprocessing.Preprocessor(tokenizer).encode(rows)
    plain = cabsa.training.Batches(encoded, rows.label_ids(), batch_size=len(rows))
    features, truth, picked = MaskedBatches(plain, tokenizer, seed=0)[0]
    picked = picked > 0
    shown = np.take_along_axis(features["token_ids"], features["mask_positions"], 1)
    assert picked.sum() / (encoded.lengths - 2).sum() == pytest.approx(0.15, abs=0.01)
    assert (shown[picked] == 4).mean() == pytest.approx(0.8, abs=0.015)
    assert (shown == truth)[picked].mean() == pytest.approx(0.1, abs=0.015)
    assert not np.isin(truth[picked], [0, 2, 3]).any()
