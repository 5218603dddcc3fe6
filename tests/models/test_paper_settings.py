import keras
import pytest

from tests import tiny


def test_the_papers_lstm_takes_batches_of_16_at_a_constant_rate():
    model = tiny.model("c-lstm", paper=True)
    model.fit(tiny.ROWS, verbose=0)
    assert isinstance(model.optimizer, keras.optimizers.Adam)
    assert tiny.numpy(model.optimizer.learning_rate) == pytest.approx(1e-4)
    assert tiny.numpy(model.optimizer.iterations) == len(tiny.ROWS) / 16
    assert (model.default_epochs, model.get_config()["dropout"]) == (20, 0)
    assert tiny.model("c-lstm").default_epochs == 12


@pytest.mark.parametrize(
    ("name", "pooling"), [("c-bert", "first"), ("roberta-mlp", "max")]
)
def test_the_papers_transformers_train_every_weight(name, pooling):
    model = tiny.model(name, paper=True)
    assert model.get_layer("pooling").mode == pooling
    assert not model.non_trainable_weights
    assert tiny.numpy(model.optimizer.learning_rate) == pytest.approx(2e-5)


def test_the_papers_optimizer_outlasts_another_compile_and_a_save(tmp_path):
    model = tiny.model("c-lstm", paper=True)
    model.compile(metrics=["accuracy"])
    model.save(tmp_path / "m.keras")
    for each in (model, keras.saving.load_model(tmp_path / "m.keras")):
        assert isinstance(each.optimizer, keras.optimizers.Adam)
        assert tiny.numpy(each.optimizer.learning_rate) == pytest.approx(1e-4)


def test_a_users_own_settings_come_before_the_papers():
    model = tiny.model("c-bert", paper=True, pooling="mean", learning_rate=0.5)
    assert model.get_layer("pooling").mode == "mean"
    assert tiny.numpy(model.optimizer.learning_rate) == 0.5


def test_the_complex_papers_bert_reads_two_sequences_and_its_twin_a_pair():
    forms = [
        tiny.model(x, paper=True).preprocessor.input_form for x in ("c-bert", "bert-spc")
    ]
    assert forms == ["separate", "pair"]
    with pytest.raises(ValueError, match="their twins, not aoa"):
        tiny.model("aoa", paper="complex")


@pytest.mark.parametrize(
    ("name", "options", "rate"),
    [
        ("aoa", {"paper": True}, 1e-3),
        ("lstm", {"paper": "posce"}, 1e-3),
        ("bert-spc", {"paper": True, "posce": True}, 1e-5),
    ],
)
def test_the_posce_papers_rates_and_penalty(name, options, rate):
    model = tiny.model(name, **options)
    assert tiny.numpy(model.optimizer.learning_rate) == pytest.approx(rate)
    squares = sum((tiny.numpy(x) ** 2).sum() for x in model.trainable_weights)
    assert sum(tiny.numpy(model.losses)) == pytest.approx(1e-5 * squares, rel=1e-3)


def test_the_posce_papers_bert_pools_the_mean():
    model = tiny.model("bert-spc", paper=True, posce=True)
    assert model.get_layer("pooling").mode == "mean"
