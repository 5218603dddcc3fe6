import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from tests import tiny

BASE = Path(__file__).parents[1] / "fixtures" / "format-2" / "base"
ROWS = tiny.ROWS[:12]


def adapted(**settings):
    model = cabsa.models.create("c-roberta", ROWS, backbone=BASE, lora_rank=2, **settings)
    return tiny.fill_adapters(model)


def test_it_answers_explains_and_is_stored_as_the_mean_on_one_base(tmp_path):
    members = [adapted(), adapted()]
    expected = np.mean([each.predict(ROWS, verbose=0) for each in members], axis=0)
    model = cabsa.models.Ensemble(members)
    assert_allclose(model.predict(ROWS, verbose=0), expected, atol=1e-5)
    assert model.count_params() == (
        2 * members[0].count_params() - members[0].backbone.count_params()
    )
    why = cabsa.explain(model, ROWS[0].text, ROWS[0].aspect, budget=64)
    assert why.probability == pytest.approx(expected[0].max(), abs=1e-5)
    model.predictor.temperature = 2.0
    expected = np.sqrt(expected) / np.sqrt(expected).sum(axis=1, keepdims=True)
    model.save(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "preset")
    config = zipfile.ZipFile(tmp_path / "model.keras").read("config.json")
    assert config.count(b'"vocabulary":') == 1
    for name in ("model.keras", "preset"):
        loaded = cabsa.models.load(tmp_path / name)
        assert loaded.members[0].backbone is loaded.members[1].backbone
        assert_allclose(loaded.predict(ROWS, verbose=0), expected, atol=1e-5)


def test_each_of_two_bases_is_stored_once(tmp_path):
    members = [adapted() for _ in range(4)]
    for weight in (each.backbone.weights[0] for each in members[1::2]):
        weight.assign(weight * 2)
    expected = np.mean([each.predict(ROWS, verbose=0) for each in members], axis=0)
    model = cabsa.models.Ensemble(members)
    model.save(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "preset")
    for name in ("model.keras", "preset"):
        loaded = cabsa.models.load(tmp_path / name)
        bases = [id(each.backbone) for each in loaded.members]
        assert [*map(bases.index, bases)] == [0, 1, 0, 1]
        assert_allclose(loaded.predict(ROWS, verbose=0), expected, atol=1e-5)


def test_the_first_member_finds_and_all_label():
    first = tiny.find_at_random(adapted(finder=True))
    model, text = cabsa.models.Ensemble([first, adapted(finder=True)]), ROWS[0].text
    (alone,), (together,) = first.analyze([text]), model.analyze([text])
    assert [x["opinions"] for x in together] == [x["opinions"] for x in alone]
    found = next(each for each in together if each["aspect"])
    (named,) = model.classify(
        [{"text": text, "aspect": found["aspect"], "start": found["start"]}]
    )
    assert found["probabilities"] == pytest.approx(named["probabilities"], abs=1e-5)


def test_members_that_do_not_go_together_are_refused():
    lstm = tiny.model("lstm")
    for members, message in (
        ([lstm], "two or more"),
        ([lstm, tiny.model("lstm", max_length=20)], "read text alike"),
        ([lstm, tiny.model("lstm", ROWS.with_labels("ab" * 6))], "one set of labels"),
    ):
        with pytest.raises(ValueError, match=message):
            cabsa.models.Ensemble(members)
    with pytest.raises(ValueError, match="does not train"):
        cabsa.models.Ensemble([lstm, tiny.model("lstm")]).fit(ROWS)


def test_a_new_model_starts_from_a_stored_one(tmp_path):
    stored, start = adapted(finder=True), str(tmp_path / "preset")
    stored.save_to_preset(start)
    model = cabsa.models.create("c-roberta", ROWS, start=start, context="sentence")
    assert not model.finds_aspects
    assert_allclose(*(x.predict(ROWS, verbose=0) for x in (model, stored)), atol=1e-6)
    other = cabsa.models.create("c-roberta", ROWS.with_labels("abc" * 4), start=start)
    for name, is_taken in (("mlp", True), ("classifier", False)):
        kernels = (each.get_layer(name).kernel.numpy() for each in (other, stored))
        assert np.array_equal(*kernels) == is_taken
    with pytest.raises(ValueError, match="would be lost"):
        cabsa.models.create("c-roberta", ROWS, start=start, lora_rank=3)


def test_what_is_made_from_an_english_model_reads_english_only(tmp_path):
    ready = adapted()
    ready.name = "reviews-small"
    ready.save(tmp_path / "ready.keras")
    started = cabsa.models.create("c-roberta", ROWS, start=str(tmp_path / "ready.keras"))
    started.save_to_preset(tmp_path / "started", training_data="Ours.")
    reopened = cabsa.models.load(tmp_path / "started")
    assert cabsa.models.Ensemble([started, reopened]).reads_english_only
    assert not cabsa.models.Ensemble([started, adapted()]).reads_english_only
