"""Packed batches hold every row once, waste little, and change no answer."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa import preprocessing, training
from keras_cabsa.src.models.prediction.budget import Job, TokenBudget
from keras_cabsa.src.utils import backends
from tests import tiny

BACKEND = keras.backend.backend()
ENCODED = preprocessing.Preprocessor(tiny.tokenizer("bpe")).encode(tiny.TRAIN)


def assert_slots_do_not_collide(plan, lengths, keys):
    height, width = plan.packed_shape
    owners = {}
    for row, first in zip(plan.rows, plan.first_slots, strict=True):
        assert first // width == (first + lengths[row] - 1) // width < height
        for step in range(lengths[row]):
            assert owners.setdefault(first + step, (keys[row], step)) == (keys[row], step)


sentences = st.lists(st.tuples(st.integers(1, 140), st.integers(1, 20)), min_size=1)


def rows_of(sentences):
    lengths, counts = np.array(sentences).T
    keys = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    return lengths[keys], keys


@pytest.mark.parametrize("static_shapes", [False, True])
@given(sentences, st.integers(160, 3000), st.none() | st.integers(1, 40), st.booleans())
def test_forward_passes_hold_each_row_once_within_the_limits(
    static_shapes, sentences, max_tokens, max_rows, packed
):
    lengths, keys = rows_of(sentences)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "compiles_each_shape", lambda: static_shapes)
        plans = list(TokenBudget(max_tokens).plans(Job(lengths, packed, keys, max_rows)))
    assert sorted(np.concatenate([x.rows for x in plans])) == list(range(len(lengths)))
    for plan in plans:
        assert len(plan.rows) <= plan.shape[0] <= (max_rows or np.inf)
        assert lengths[plan.rows].max() <= plan.shape[1]
        assert plan.computed_tokens <= max(max_tokens, plan.shape[1])
        if packed:
            assert_slots_do_not_collide(plan, lengths, keys)
    if packed and static_shapes:
        assert len({(plan.shape, plan.packed_shape) for plan in plans}) == 1


@pytest.mark.parametrize("static_shapes", [False, True])
def test_forward_passes_compute_little_padding(static_shapes, monkeypatch):
    monkeypatch.setattr(backends, "compiles_each_shape", lambda: static_shapes)
    lengths = np.random.default_rng(0).lognormal(3, 0.5, 20_000).astype(int).clip(3, 128)
    plans = TokenBudget().plans(Job(lengths, packed=True))
    assert sum(plan.computed_tokens for plan in plans) < 1.1 * lengths.sum()


@pytest.mark.parametrize("packed", [False, True])
@given(st.lists(st.integers(1, 60), max_size=200), st.integers(64, 3000))
def test_batches_shrink_until_they_fit_and_lose_no_row(packed, lengths, memory):
    def forward(plan):
        if plan.computed_tokens > memory:
            raise RuntimeError("CUDA out of memory.")

    done = TokenBudget(32_768).run(Job(np.array(lengths, int), packed), forward)
    assert sorted(row for plan, _ in done for row in plan.rows) == [*range(len(lengths))]


@pytest.mark.parametrize("error", [MemoryError(), ValueError("another fault")])
def test_what_shrinking_cannot_mend_is_raised(error):
    def forward(plan):
        raise error

    with pytest.raises(type(error)):
        next(TokenBudget().run(Job(np.arange(1, 50)), forward))


@given(
    sentences,
    st.integers(1, 40),
    st.sampled_from(["shuffled", "sorted", "given"]),
    st.integers(1, 3),
)
def test_every_epoch_holds_each_row_once_in_one_shape(sentences, size, order, devices):
    lengths, keys = rows_of(sentences)
    tokens = {"token_ids": np.repeat(keys, lengths).astype("int32")}
    batches = training.Batches(
        preprocessing.Encoded(tokens, lengths, np.zeros(len(keys), bool)),
        np.arange(len(keys)),
        batch_size=size,
        order=order,
        static_shapes=True,
        packed=True,
        group_by_sentence=True,
        devices=devices,
        seed=0,
    )
    shapes = set()
    for _ in range(2):
        batches.on_epoch_begin()
        assert len(batches) == np.ceil(len(keys) / size)
        features, labels, weights = zip(*batches, strict=True)
        assert sorted(x for x in np.concatenate(labels) if x >= 0) == [*range(len(keys))]
        assert np.mean(weights) == pytest.approx(1)
        shapes |= {tuple(x.shape for x in each.values()) for each in features}
        for plan in batches.plans:
            assert_slots_do_not_collide(plan, lengths, keys)
    (only,) = shapes
    assert all(shape[0] % devices == 0 for shape in only)


@pytest.mark.parametrize("static_shapes", [False, True])
def test_an_epoch_computes_little_padding_and_is_shuffled_anew(static_shapes):
    ids = np.arange(len(ENCODED))
    batches = training.Batches(ENCODED, ids, static_shapes=static_shapes, packed=True)
    assert sum(x.computed_tokens for x in batches.plans) < 1.2 * ENCODED.lengths.sum()
    first = {frozenset(plan.rows) for plan in batches.plans}
    batches.on_epoch_begin()
    assert first != {frozenset(plan.rows) for plan in batches.plans}


SETTINGS = {
    "shared sentences": ("c-roberta", {}),
    "pairs with PosCE": ("c-bert", {"posce": True}),
    # In such narrow heads, a cosine's gradient magnifies rounding up to 100,000 times.
    "separate segments": ("aen-bert", {"scoring": "additive"}),
    "a finder on adapters": ("c-roberta", {"finder": True, "lora_rank": 2}),
}


def without_dropout(kind):
    name, settings = SETTINGS[kind]
    keras.utils.set_random_seed(0)
    parts = tiny.backbone("roberta" if "roberta" in name else "bert", dropout=0.0)
    model = tiny.model(name, dropout=0.0, training_dtype="float32", **parts | settings)
    return tiny.fill_adapters(tiny.fill_posce(model))


@pytest.mark.parametrize("kind", SETTINGS)
def test_packed_answers_equal_those_of_each_row_alone(kind):
    model, rows = without_dropout(kind), tiny.ROWS[:10]
    model.mixed_precision = False
    alone = [tiny.numpy(model(model.preprocessor(rows[[at]])))[0] for at in range(10)]
    assert_allclose(model.predict(rows, verbose=0), alone, atol=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("kind", SETTINGS)
def test_a_packed_step_is_the_step_on_padded_rows(kind, monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: True)
    monkeypatch.setattr(backends, "keep_compiled_programs", lambda: None)

    def trained(is_packed):
        model = without_dropout(kind)
        model.compile(keras.optimizers.SGD(0.1), jit_compile=BACKEND != "torch")
        x, y, weights = model.batches(tiny.ROWS, batch_size=48, seed=0)[0]
        assert x["slot_tokens"].size < x["token_ids"].size
        if not is_packed:
            del x["slot_tokens"], x["slot_starts"]
        model.train_on_batch(x, y, weights)
        return np.concatenate([weight.ravel() for weight in model.get_weights()])

    assert_allclose(trained(True), trained(False), atol=1e-4)


@pytest.mark.skipif(BACKEND == "jax", reason="It would be a second shape to compile")
def test_posce_shares_sentences_only_while_its_table_is_empty(monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: False)
    model, shares = tiny.model("c-roberta", posce=True), []
    ordinary = training.Batches.__getitem__

    def noting(batches, index):
        batch = ordinary(batches, index)
        starts = batch[0]["slot_starts"]
        shares.append((model.posce_layers()[0].is_empty(), len({*starts}) < len(starts)))
        return batch

    monkeypatch.setattr(training.Batches, "__getitem__", noting)
    posce = cabsa.callbacks.PosCE(tiny.ROWS, 1, budget=200)
    model.fit(tiny.ROWS, epochs=2, batch_size=48, callbacks=[posce], verbose=0)
    assert set(shares) == {(True, True), (False, False)}


@pytest.mark.skipif(BACKEND != "jax", reason="It counts JAX's traces")
def test_a_whole_run_has_one_shape_for_each_of_its_three_programs(monkeypatch):
    model = tiny.model("c-roberta", posce=True)
    shapes = tiny.embedded_shapes(monkeypatch)
    posce = cabsa.callbacks.PosCE(tiny.TRAIN, [1, 2])
    model.fit(
        tiny.TRAIN, validation_data=tiny.TEST, epochs=2, callbacks=[posce], verbose=0
    )
    model.predict(tiny.TEST, verbose=0)
    assert len(set(shapes)) == 3
