import json
import operator
import subprocess
import sys
from pathlib import Path

import keras
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from tests import tiny

FIXTURES = Path(__file__).parents[1] / "fixtures"


def stored_answers(folder):
    answers = {}
    for path in folder.glob("*predictions.json"):
        answers |= json.loads(path.read_bytes())
    return answers


@pytest.mark.filterwarnings("error:Skipping variable loading")
@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("format-*/*.keras")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_stored_files_answer_as_when_they_were_stored(path):
    stored, model = stored_answers(path.parent), keras.saving.load_model(path)
    sounds = [FIXTURES / "format-1" / "tone.wav" for _ in stored["rows"]["text"]]
    assert_allclose(
        model.predict(stored["rows"] | {"audio": sounds}, verbose=0),
        stored[path.stem],
        atol=1e-5,
    )


@pytest.mark.parametrize("name", ["lcf-atepc", "lcf-atepc-trained"])
def test_a_stored_tagger_finds_the_same_aspects(name):
    folder = FIXTURES / "format-1"
    stored = json.loads((folder / "findings.json").read_bytes())[name]
    model = cabsa.models.load(folder / f"{name}.keras")
    found = model.analyze(stored_answers(folder)["rows"]["text"])
    keys = operator.itemgetter("start", "end", "label")
    # A sentence over the model's length is read in parts, and may get other spans.
    whole = [at for at, each in enumerate(found) if not any(x["truncated"] for x in each)]
    assert any(stored[at] for at in whole)
    for at in whole:
        assert [*map(keys, found[at])] == [*map(keys, stored[at])]


@pytest.mark.filterwarnings("error:Skipping variable loading")
def test_a_trained_model_loads_quietly_without_its_optimizer():
    model = cabsa.models.load(FIXTURES / "format-1" / "c-atae-lstm.keras", compile=False)
    assert model.optimizer is None
    assert model.predict(tiny.PAIR, verbose=0).shape == (2, 3)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    model, path = tiny.model("lstm"), tmp_path / "model.keras"
    model.save(path)
    before = path.read_bytes()

    def interrupt(self, store):
        raise KeyboardInterrupt

    monkeypatch.setattr(keras.layers.Dense, "save_own_variables", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_wrong_files_get_plain_errors(tmp_path):
    path = tmp_path / "model.keras"
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(path)
    with pytest.raises(ValueError, match="not a keras_cabsa one"):
        cabsa.models.load(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="cut short"):
        cabsa.models.load(path)


@pytest.mark.parametrize(("version", "splits_emoji"), [(4, False), (5, True)])
def test_the_stored_version_decides_which_migrations_run(version, splits_emoji):
    model = tiny.model("bert-spc", finder=True)
    config = model.get_config() | {"format_version": version, "insists": True}
    del config["force_best_opinion"], config["tokenizer"]["config"]["splits_emoji"]
    loaded = type(model).from_config(config)
    assert loaded.span_finder.force_best_opinion
    assert loaded.preprocessor.tokenizer.get_config()["splits_emoji"] == splits_emoji


def test_a_finder_in_a_graph_of_format_5_keeps_its_setting():
    config = cabsa.layers.OpinionFinder().get_config() | {"insists": True}
    del config["force_best_opinion"]
    assert cabsa.layers.OpinionFinder.from_config(config).force_best_opinion


def test_a_stored_finder_keeps_forcing_its_best_opinion():
    model = cabsa.models.load(FIXTURES / "format-6" / "albert-finder.keras")
    assert model.span_finder.force_best_opinion


def test_a_later_format_asks_for_an_upgrade():
    model = tiny.model("lstm")
    with pytest.raises(ValueError, match="Upgrade"):
        type(model).from_config(model.get_config() | {"format_version": 99})


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["keras_cabsa, keras", "keras, keras_cabsa"])
def test_loading_needs_only_the_import(imports):
    code = f"import sys, {imports}; print(keras.saving.load_model(sys.argv[1]).labels)"
    path = FIXTURES / "format-1" / "c-roberta.keras"
    assert b"positive" in subprocess.check_output([sys.executable, "-c", code, path])
