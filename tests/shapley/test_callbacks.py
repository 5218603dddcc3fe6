import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa import shapley
from keras_cabsa.callbacks import KeepBest, PosCE
from tests import tiny

ROWS = tiny.ROWS[:16]


def table(model):
    return tiny.numpy(model.posce_layers()[0].table)


def posce(epochs):
    return PosCE(ROWS, epochs, budget=99)


def kill_after(last):
    def kill(epoch, logs):
        if epoch + 1 == last:
            raise KeyboardInterrupt

    return keras.callbacks.LambdaCallback(on_epoch_end=kill)


@pytest.mark.parametrize("name", ["c-atae-lstm", "c-bert"])
def test_an_update_changes_predictions_without_a_jolt_and_then_matters(name):
    model, callback = tiny.model(name, posce=True, learning_rate=0.03), posce(1)
    before = model.predict(ROWS, verbose=0)
    callback.set_model(model)
    callback.update()
    assert 0 < abs(model.predict(ROWS, verbose=0) - before).max() < 0.01
    model.fit(ROWS, epochs=10, verbose=0)
    trained = model.predict(ROWS, verbose=0)
    model.posce_layers()[0].table.assign(np.zeros((128, 128)))
    assert abs(model.predict(ROWS, verbose=0) - trained).max() > 0.01


def test_the_table_holds_the_true_labels_values_by_position():
    rows = {
        "text": ["good food", "food bad"],
        "aspect": ["food"] * 2,
        "label": ["b", "a"],
    }
    model = tiny.model("lstm", rows, posce=True)
    full = model.predict(rows, verbose=0)
    alone = model.predict({"text": "food", "aspect": "food"}, verbose=0)[0]
    sums, counts = np.zeros((2, 128, 128))
    sums[1, 0], sums[0, 1] = full[0, 1] - alone[1], full[1, 0] - alone[0]
    counts[1, 0] = counts[0, 1] = 1
    callback = PosCE(rows)
    callback.set_model(model)
    callback.update()
    assert_allclose(table(model), shapley.position_table(sums, counts), atol=1e-3)


def test_schedules_work_beside_other_callbacks_and_averaging(tmp_path):
    model, callback = tiny.model("lstm", posce=True), posce(range(1, 3))
    model.compile(keras.optimizers.Adam(use_ema=True))
    others = [
        keras.callbacks.SwapEMAWeights(swap_on_epoch=True),
        keras.callbacks.EarlyStopping(
            "val_macro_f1", patience=9, restore_best_weights=True, start_from_epoch=2
        ),
        keras.callbacks.ModelCheckpoint(tmp_path / "last.keras"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    history = model.fit(
        ROWS, validation_data=ROWS, epochs=3, verbose=0, callbacks=[callback, *others]
    ).history
    assert [0 < each <= 99 for each in history["posce_evaluations"]] == [
        True,
        True,
        False,
    ]
    assert table(model).any()
    assert_allclose(table(keras.saving.load_model(tmp_path / "last.keras")), table(model))


@pytest.mark.parametrize("backup_first", [True, False])
def test_a_restored_run_has_its_update_exactly_once(backup_first, tmp_path):
    def run(*more):
        model, callback = tiny.model("lstm", posce=True), posce(1)
        both = [callback, keras.callbacks.BackupAndRestore(tmp_path)]
        callbacks = [*both[:: -1 if backup_first else 1], *more]
        model.fit(ROWS, epochs=2, verbose=0, callbacks=callbacks)
        return model, callback

    with pytest.raises(KeyboardInterrupt):
        run(kill_after(1))
    model, callback = run()
    assert table(model).any()
    assert len(callback.updates) == backup_first


def test_it_warns_when_it_can_do_nothing():
    with pytest.warns(UserWarning, match="no PosCE layer"):
        tiny.model("lstm").fit(ROWS, verbose=0, callbacks=[posce(1)])
    with pytest.warns(UserWarning, match="never fire"), pytest.warns(match="is empty"):
        tiny.model("lstm", posce=True).fit(ROWS, verbose=0, callbacks=[posce(2)])


@pytest.mark.parametrize("killed", [False, True])
def test_keep_best_chooses_among_later_epochs_even_across_a_kill(killed, tmp_path):
    weights = {}

    def record(epoch, logs):
        logs["score"] = [9, 5, 1, 2][epoch]
        weights[epoch + 1] = scorer.model.get_weights()[-1]

    def run(*more):
        model = tiny.model("lstm")
        best = KeepBest("score", after_epoch=1, folder=tmp_path if killed else None)
        first = best.finished_epochs
        model.fit(
            ROWS,
            epochs=4,
            initial_epoch=first,
            verbose=0,
            callbacks=[scorer, best, *more],
        )
        return model, best

    scorer = keras.callbacks.LambdaCallback(on_epoch_end=record)
    if killed:
        with pytest.raises(KeyboardInterrupt):
            run(kill_after(3))
    model, best = run()
    assert (best.best_epoch, len(best.history)) == (2, 4)
    assert_allclose(model.get_weights()[-1], weights[2])


def plain_model(width=None, classes=3):
    """A functional model that knows nothing of `AspectClassifier`, and ends in logits."""
    ids, mask = (
        keras.Input((width,), dtype="int32", name=name)
        for name in ("token_ids", "aspect_mask")
    )
    keras.utils.set_random_seed(0)
    x = keras.layers.Embedding(9999, 4, mask_zero=True)(ids)
    x = cabsa.layers.AspectAttention()(cabsa.layers.PosCEEmbedding(name="posce")(x, mask))
    model = keras.Model([ids, mask], keras.layers.Dense(classes)(x))
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def test_a_plain_model_gets_the_table_that_it_would_as_an_aspect_classifier():
    reader = cabsa.preprocessing.Preprocessor(tiny.tokenizer("words"))
    features, y = reader(ROWS), ROWS.label_ids()
    x = [features["token_ids"], features["aspect_mask"]]

    def filled(model, train, **options):
        callback = PosCE(train, 1, budget=400, seed=0, **options)
        model.fit(x, y, verbose=0, callbacks=[callback])
        return model, tiny.numpy(model.get_layer("posce").table)

    model, expected = filled(plain_model(), ROWS, preprocessor=reader)
    assert_allclose(filled(plain_model(x[0].shape[1]), (x, y))[1], expected, atol=2e-2)
    model.get_layer("posce").table.assign(np.zeros_like(expected))
    wrapped = cabsa.models.AspectClassifier(
        model.inputs, model.output, preprocessor=reader, labels=ROWS.labels
    )
    callback = PosCE(ROWS, 1, budget=400, seed=0)
    callback.set_model(wrapped)
    callback.update()
    assert_allclose(table(wrapped), expected, atol=1e-3)
    assert expected.any()


def test_padding_on_the_left_changes_neither_the_table_nor_the_answers():
    features = cabsa.preprocessing.Preprocessor(tiny.tokenizer("words"))(ROWS)
    right = [features["token_ids"], features["aspect_mask"]]
    lengths = features["padding_mask"].sum(axis=1)
    left = [
        keras.utils.pad_sequences([row[:n] for row, n in zip(x, lengths, strict=True)])
        for x in right
    ]
    tables = []
    for x in (right, left):
        model = plain_model()
        callback = PosCE((x, ROWS.label_ids()), 1, budget=400, seed=0)
        callback.set_model(model)
        callback.update()
        tables.append(tiny.numpy(model.get_layer("posce").table))
    assert tables[0].any()
    assert_allclose(tables[1], tables[0], atol=1e-5)
    model.get_layer("posce").vector.assign(np.ones((1, 4)))
    assert_allclose(tiny.numpy(model(left)), tiny.numpy(model(right)), atol=1e-5)


def test_label_ids_past_nine_explain_their_own_column():
    reader = cabsa.preprocessing.Preprocessor(tiny.tokenizer("words"))
    ids, model, tables = np.arange(len(ROWS)) % 12, plain_model(classes=12), []
    columns = ROWS.to_frame().drop(columns="label")
    for train in ((columns, ids), (reader(ROWS), ids)):
        model.get_layer("posce").table.assign(np.zeros((128, 128)))
        callback = PosCE(train, budget=400, seed=0, preprocessor=reader)
        callback.set_model(model)
        callback.update()
        tables.append(tiny.numpy(model.get_layer("posce").table).copy())
    assert tables[0].any()
    assert_allclose(*tables, atol=1e-4)


def test_a_plain_model_says_what_posce_lacks():
    x, y = [np.ones((2, 3), "int32")] * 2, np.zeros(2, "int32")
    with pytest.warns(UserWarning, match="nothing fills its table"):
        plain_model().fit(x, y, verbose=0)
    with pytest.raises(TypeError, match="`preprocessor`"):
        plain_model().fit(x, y, verbose=0, callbacks=[posce(1)])
