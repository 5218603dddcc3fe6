"""A user's subclass of the public base classes is a model like ours."""

import runpy
from pathlib import Path

import keras
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from tests import tiny

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_architecture.py"


def check_round_trips(model, folder):
    expected = model.predict(tiny.PAIR, verbose=0)
    model.save(folder / "model.keras")
    model.save_to_preset(folder / "preset")
    for name in ("model.keras", "preset"):
        loaded = cabsa.models.load(folder / name)
        assert type(loaded) is type(model)
        assert_allclose(loaded.predict(tiny.PAIR, verbose=0), expected, atol=1e-6)


def test_the_example_is_created_trained_stored_and_changed(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    model = cabsa.models.create("gated", tiny.ROWS, units=3, **tiny.backbone("bert"))
    assert isinstance(model, example["GatedClassifier"])
    before = tiny.numpy(model.get_layer("gate").kernel)
    model.fit(tiny.ROWS, verbose=0)
    assert before.shape == (8, 3)
    assert (tiny.numpy(model.get_layer("gate").kernel) != before).any()
    check_round_trips(model, tmp_path)
    assert model.with_settings(posce=True).posce_layers()
    with pytest.raises(ValueError, match="would be lost"):
        model.with_settings(units=4)
    with pytest.raises(ValueError, match="Did you mean units"):
        cabsa.models.create("gated", tiny.ROWS, unit=3)


def test_a_network_on_word_vectors_needs_no_annotations_or_layer_names(tmp_path):
    class MeanOfWords(cabsa.models.WordVectorArchitecture):
        names = {"mean-of-words": {"dropout": 0.25}}

        def build_graph(self, graph, units=5):
            words = graph.beside_aspect(graph.embed())
            mean = cabsa.layers.MaskedPooling()(words, mask=graph.padding_mask)
            graph.classify(keras.layers.Dense(units)(mean))

    model = cabsa.models.create("mean-of-words", tiny.ROWS, vectors=tiny.vectors())
    assert (model.settings["units"], model.settings["dropout"]) == (5, 0.25)
    check_round_trips(model, tmp_path)


def test_mistakes_in_a_subclass_are_named():
    with pytest.raises(TypeError, match="`dropout`, which is a setting of its base"):

        class Shadowing(cabsa.models.WordVectorArchitecture):
            def build_graph(self, graph, dropout=0.1):
                pass

    class Unfinished(cabsa.models.WordVectorArchitecture):
        def build_graph(self, graph):
            return graph.embed()

    with pytest.raises(ValueError, match=r"must end with `graph\.classify`"):
        Unfinished(tiny.vectors(), ["no", "yes"])
