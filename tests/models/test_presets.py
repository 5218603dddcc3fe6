import json
import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.models import AspectClassifier
from keras_cabsa.src.utils.backends import blank_matrices
from tests import tiny

ROOT = Path(__file__).parents[2]
ROWS = tiny.ROWS[:16]


@pytest.fixture
def base(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-2/base", tmp_path / "base")


def adapted(base, **settings):
    model = cabsa.models.create(
        "c-roberta", ROWS, backbone=base, hidden_dim=4, **{"lora_rank": 2} | settings
    )
    return tiny.fill_posce(tiny.fill_adapters(model))


def stored_paths(folder):
    tensors = safetensors.numpy.load_file(folder / "weights.safetensors")
    return {key.split()[1] for key in tensors}


def assert_same_answers(first, second, atol=1e-6):
    answers = (model.predict(ROWS, verbose=0) for model in (first, second))
    assert_allclose(*answers, atol=atol)


def test_a_preset_holds_what_was_trained_and_nothing_of_its_base(base, tmp_path):
    model, folder = adapted(base, posce=True, weight_decay=0.1), tmp_path / "preset"
    model.fit(ROWS, verbose=0)
    model.save_to_preset(folder)
    assert {path.name for path in folder.iterdir()} == {
        "preset.json",
        "weights.safetensors",
    }
    table = {"encoder/posce/table", "encoder/posce/updated_epoch"}
    assert stored_paths(folder) == {x.path for x in model.trainable_weights} | table
    description = (folder / "preset.json").read_text()
    assert "[CLS]" not in description
    assert json.loads(description)["training_data"][0].startswith("16 rows of sample")
    loaded = AspectClassifier.from_preset(folder)
    assert_same_answers(loaded, model)
    assert (loaded.optimizer.weight_decay, loaded.labels) == (0.1, model.labels)

    loaded.save(tmp_path / "whole.keras")
    shutil.rmtree(base)
    assert_same_answers(keras.saving.load_model(tmp_path / "whole.keras"), model)


def test_a_weight_that_was_trained_and_then_frozen_is_kept(base, tmp_path):
    model = adapted(base, lora_rank=None)
    model.backbone.embeddings_layer_norm.beta.assign_add(np.ones(8, "float32"))
    later = model.with_settings(lora_rank=2, posce=True)
    assert_same_answers(later, model)
    later.save_to_preset(tmp_path / "preset", dtype="float16")
    assert "embeddings_layer_norm/beta" in stored_paths(tmp_path / "preset")
    assert_same_answers(cabsa.models.load(tmp_path / "preset"), model, atol=2e-3)


def test_a_missing_or_wrong_base_says_how_to_supply_one(base, tmp_path):
    model, folder = adapted(base), tmp_path / "preset"
    model.save_to_preset(folder)
    moved = base.rename(tmp_path / "moved")
    with pytest.raises(ValueError, match=r"no such folder.*offline.*`backbone`"):
        cabsa.models.load(folder)
    assert_same_answers(cabsa.models.load(folder, backbone=moved), model)

    tensors = safetensors.numpy.load_file(moved / "model.safetensors")
    tensors["embeddings.LayerNorm.bias"][0] += 1e-3
    safetensors.numpy.save_file(tensors, moved / "model.safetensors")
    with pytest.raises(ValueError, match=r"not the expected base: its weights.*offline"):
        cabsa.models.load(folder, backbone=moved)
    words = moved / "vocab.txt"
    words.write_text(words.read_text("utf-8") + "more\n", "utf-8")
    with pytest.raises(ValueError, match="vocabulary differs"):
        cabsa.models.load(folder, backbone=moved)


def test_a_model_whose_base_is_gone_is_stored_whole(base, tmp_path):
    model = adapted(base)
    shutil.rmtree(base)
    with pytest.warns(UserWarning, match="every weight"):
        model.save_to_preset(tmp_path / "preset")
    assert_same_answers(cabsa.models.load(tmp_path / "preset"), model)


def test_a_preset_replaces_only_a_preset_and_keeps_its_card(tmp_path):
    model, card = tiny.own_model(), tmp_path / "README.md"
    model.save_to_preset(tmp_path, training_data="Ours.")
    card.write_text("A card")
    model.save_to_preset(tmp_path)
    assert card.read_text() == "A card"
    assert_same_answers(cabsa.models.load(tmp_path), model)
    with pytest.raises(ValueError, match="not a LSTMClassifier"):
        cabsa.models.LSTMClassifier.from_preset(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(ValueError, match="cannot load this preset"):
        cabsa.models.load(tmp_path)
    (tmp_path / "preset.json").unlink()
    with pytest.raises(FileExistsError):
        model.save_to_preset(tmp_path)


def test_the_example_of_a_users_own_head_trains_and_is_a_small_preset(base, tmp_path):
    build = runpy.run_path(str(ROOT / "examples/own_head.py"))["build"]
    model = build(base, ROWS.labels)
    model.change_optimizer(learning_rate=0.03)
    losses = model.fit(ROWS, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
    model.save_to_preset(tmp_path / "preset")
    assert not [
        path for path in stored_paths(tmp_path / "preset") if "transformer" in path
    ]
    assert_same_answers(cabsa.models.load(tmp_path / "preset"), model)


def test_a_stored_preset_answers_as_when_it_was_stored():
    folder = ROOT / "tests/fixtures/format-2"
    stored = json.loads((folder / "predictions.json").read_bytes())
    model = cabsa.models.load(folder / "preset", backbone=folder / "base")
    assert_allclose(model.predict(stored["rows"], verbose=0), stored["preset"], atol=1e-5)
    found = [
        [[x["start"], x["end"]] for x in each]
        for each in model.analyze(stored["rows"]["text"])
    ]
    assert found == stored["preset findings"]


@pytest.mark.parametrize("stored_in", ["format-3", "format-4", "format-5"])
def test_later_stored_presets_answer_as_when_they_were_stored(stored_in):
    folder = ROOT / "tests/fixtures" / stored_in
    stored = json.loads((folder / "predictions.json").read_bytes())
    model = cabsa.models.load(folder / "preset", backbone=folder.parent / "format-2/base")
    assert_allclose(model.predict(stored["rows"], verbose=0), stored["preset"], atol=1e-5)


def test_weights_are_loaded_by_name_whatever_their_order(base, tmp_path):
    model, path = adapted(base), tmp_path / "preset" / "weights.safetensors"
    model.save_to_preset(path.parent)
    tensors = safetensors.numpy.load_file(path)
    turned = {f"{999 - int(k.split()[0])} {k.split()[1]}": x for k, x in tensors.items()}
    safetensors.numpy.save_file(turned, path)
    assert_same_answers(cabsa.models.load(path.parent), model)
    safetensors.numpy.save_file(
        {k.replace("mlp", "x"): x for k, x in turned.items()}, path
    )
    with pytest.raises(ValueError, match="lacks the weight mlp/"):
        cabsa.models.load(path.parent)


def test_loading_leaves_other_threads_their_random_starts(base):
    def random_start():
        return tiny.numpy(tiny.backbone("bert")["backbone"].weights[0])

    with blank_matrices(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(random_start).result().any()
    assert random_start().any()


def test_a_subclass_names_itself():
    class Named(cabsa.models.LSTMClassifier):
        names = {"narrow-lstm": {"hidden_dim": 3}}

    model = cabsa.models.create("narrow-lstm", ROWS, vectors=tiny.vectors())
    assert (type(model), model.settings["hidden_dim"]) == (Named, 3)


@pytest.mark.parametrize(
    ("text", "stays_english"),
    [("The pizza was cold and late.", True), ("Die pizza war leider kalt.", False)],
)
def test_an_english_model_stays_so_unless_it_learns_another_language(
    text, stays_english, tmp_path
):
    model = tiny.model("lstm")
    model.name = "reviews-small"
    model.training_data = ["Its first rows."]
    rows = {"text": [text], "aspect": ["pizza"], "label": ["negative"]}
    model.fit(cabsa.datasets.read(rows), epochs=1, verbose=0)
    assert model.reads_english_only == stays_english
    model.save_to_preset(tmp_path, training_data="Ours.")
    assert cabsa.models.load(tmp_path).reads_english_only == stays_english
