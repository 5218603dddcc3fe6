"""What a GPU would run, as far as a CPU can tell."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.preprocessing import Preprocessor
from keras_cabsa.src.models.prediction.budget import TokenBudget
from keras_cabsa.src.models.training.batches import Batches
from keras_cabsa.src.utils import backends, devices
from tests import tiny

IS_TORCH = keras.backend.backend() == "torch"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: True)
    monkeypatch.setattr(backends, "gpu_details", lambda: ("Pretend", 8))


@given(st.lists(st.integers(0, 47), min_size=1, max_size=90), st.integers(1, 20))
def test_packed_batches_hold_each_row_once_in_one_size(chosen, size):
    encoded = Preprocessor(tiny.tokenizer("words")).encode(tiny.ROWS[chosen])
    ids = np.arange(len(chosen))
    batches = Batches(encoded, ids, batch_size=size, few_shapes=True, together=True)
    count = len(batches)
    batches.on_epoch_begin()
    features, labels, weights = zip(*(batches[at] for at in range(count)), strict=True)
    assert len(batches) == count
    assert sorted(x for x in np.concatenate(labels) if x >= 0) == ids.tolist()
    assert np.mean(weights) == pytest.approx(1)
    for each in features:
        tokens, slots = each["token_ids"], each["sentence_slots"]
        assert slots.shape == features[0]["sentence_slots"].shape
        assert 1 + (tokens[1:] != tokens[:-1]).any(axis=1).sum() <= slots.shape[1]


def test_a_compiled_step_shares_sentences_and_is_the_same_step(gpu, monkeypatch):
    def step(shares):
        keras.utils.set_random_seed(0)
        settings = {
            "dropout": 0.0,
            "training_dtype": "float32",
            "share_sentences": shares,
        }
        model = tiny.model(
            "c-roberta", **settings | tiny.backbone("roberta", dropout=0.0)
        )
        model.compile(keras.optimizers.SGD(0.5), jit_compile=not IS_TORCH)
        loss = model.fit(tiny.ROWS, batch_size=48, verbose=0).history["loss"]
        return loss, shapes[-1][0], model.predict(tiny.ROWS, verbose=0)

    shapes = tiny.embedded_shapes(monkeypatch)
    (loss, rows, answers), expected = step(True), step(False)
    assert rows == len(tiny.ROWS.sentences) != expected[1]
    assert loss == pytest.approx(expected[0], abs=1e-5)
    assert_allclose(answers, expected[2], atol=1e-5)


def test_rows_of_any_length_take_three_shapes(gpu):
    rows = cabsa.datasets.read(
        [
            {"text": "food " * count, "aspect": "food", "label": label}
            for count in range(1, 150)
            for label in ("good", "bad")[: 1 + count % 2]
        ]
    )
    batches = tiny.model("c-roberta", rows).batches(rows, seed=0)
    shapes = {batches[at][0]["token_ids"].shape for at in range(1, len(batches))}
    assert sorted(width for _, width in shapes) == [32, 64, 128]


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="It counts JAX's traces")
def test_posce_updates_compile_two_sizes_a_width_whatever_the_rows(gpu, monkeypatch):
    model = tiny.model("c-roberta", posce=True)
    shapes = tiny.embedded_shapes(monkeypatch)
    for count in range(40, 64, 4):
        rows = tiny.TRAIN[:count]
        callback = cabsa.callbacks.PosCE(rows)
        callback.set_model(model)
        callback.update()
    assert set(shapes) <= {(8, 32), (1024, 32), (8, 64), (512, 64)}
    assert 0 < len(shapes) == len(set(shapes))


@pytest.mark.skipif(not IS_TORCH, reason="The other backends compile the step")
def test_nothing_in_a_step_or_a_batch_reads_from_the_device(gpu):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Reads(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            names.append(str(function))
            return function(*args, **kwargs or {})

    model, names = tiny.model("c-roberta", lora_rank=2, global_clipnorm=1.0), []
    batch = backends.to_device(model.batches(tiny.ROWS)[0])
    model.train_step(batch)
    run = model.predictor.compiled()
    with Reads():
        model.train_step(batch)
        run(batch[0])
    assert any("adam" in name for name in names)
    assert not [name for name in names if "scalar_dense" in name or "nonzero" in name]


def test_many_batches_come_to_the_host_at_once(gpu, monkeypatch):
    model, to_host, transfers = tiny.model("c-roberta"), backends.to_host, []
    monkeypatch.setattr(
        backends, "to_host", lambda x: transfers.append(len(x)) or to_host(x)
    )
    mixed = model.predict(tiny.ROWS, batch_size=8, verbose=0)
    assert len(transfers) == 1
    assert transfers[0] >= 6
    model.mixed_precision = False
    assert 0 < abs(mixed - model.predict(tiny.ROWS, batch_size=8, verbose=0)).max() < 0.05


def test_bfloat16_gives_nearly_the_same_gradients():
    def step(dtype):
        keras.utils.set_random_seed(0)
        parts = tiny.backbone("roberta", 2, 32, dropout=0.0)
        model = tiny.model("c-roberta", dropout=0.0, training_dtype=dtype, **parts)
        model.compile(keras.optimizers.SGD(1.0))
        weights = model.backbone.trainable_weights
        before = np.concatenate([weight.numpy().ravel() for weight in weights])
        model.fit(tiny.ROWS, batch_size=48, verbose=0)
        return before - np.concatenate([weight.numpy().ravel() for weight in weights])

    narrow, exact = step("bfloat16"), step("float32")
    assert 0 < np.linalg.norm(narrow - exact) / np.linalg.norm(exact) < 0.1


@pytest.mark.parametrize(
    "message", ["CUDA out of memory.", "Failed copying: Dst tensor is not initialized."]
)
@given(st.lists(st.integers(1, 60), max_size=200), st.integers(64, 3000))
def test_batches_shrink_until_they_fit_and_lose_no_row(message, lengths, memory):
    def forward(items, width):
        if len(items) * width > memory:
            raise RuntimeError(message)
        return items

    done = [*TokenBudget(32_768).run(np.array(lengths, int), forward)]
    assert sorted(at for items, _ in done for at in items) == [*range(len(lengths))]
    assert all((result[: len(items)] == items).all() for items, result in done)


@pytest.mark.parametrize("error", [MemoryError(), ValueError("another fault")])
def test_what_shrinking_cannot_mend_is_raised(error):
    def forward(items, width):
        raise error

    with pytest.raises(type(error)):
        next(TokenBudget().run(np.arange(1, 50), forward))


def test_the_device_and_the_precision_are_said(gpu, monkeypatch):
    predictor = tiny.model("c-roberta").predictor
    assert "GPU (Pretend)" in predictor.describe_device()
    assert "mixed precision (bfloat16)" in predictor.describe_device()
    monkeypatch.setattr(backends, "gpu_details", lambda: ("Older", 7))
    assert predictor.describe_device(training=True).endswith("in float32.")


def test_a_gpu_that_cannot_be_used_gets_a_warning(tmp_path, monkeypatch, recwarn):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Pretend'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(backends, "has_gpu", lambda: False)
    for visible, warnings in (("-1", 0), ("0", 1)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert "the CPU" in devices.describe("float32")
        assert sum("CUDA" in str(each.message) for each in recwarn) == warnings
