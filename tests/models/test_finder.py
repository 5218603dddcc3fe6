import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.findings import f1 as finding_scores
from keras_cabsa.src.data.preprocessing.passages import passages_with_targets
from keras_cabsa.src.models.prediction import calibration
from preset_training.tuning import tune
from tests import tiny

TRIPLETS = """\
good food , slow service####[([1], [0], 'POS'), ([4], [3], 'NEG')]
slow food , good service####[([1], [0], 'NEG'), ([4], [3], 'POS')]
we waited an hour . wine list good####[([-1], [1, 3], 'NEG'), ([5, 6], [7], 'POS')]
we went back####[]
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    path = tmp_path_factory.mktemp("triplets") / "rows.txt"
    path.write_text(TRIPLETS)
    with pytest.warns(UserWarning, match="1 .implicit aspect"):
        return cabsa.datasets.read(path)


@pytest.fixture(scope="module")
def model(rows):
    keras.utils.set_random_seed(0)
    parts = tiny.backbone("roberta", 2, 32, dropout=0.0)
    settings = {"train_embeddings": True, "dropout": 0.0, "mlp": False} | parts
    model = tiny.model("roberta-mlp", rows, finder=True, learning_rate=0.002, **settings)
    model.fit(rows + rows[[0, 1, 2, 3, 4] * 3], batch_size=32, epochs=160, verbose=0)
    return model


def summary(findings):
    return [
        (each["aspect"], [opinion["text"] for opinion in each["opinions"]], each["label"])
        for each in findings
    ]


def test_it_learns_aspects_opinions_their_ties_and_implicit_findings(model, rows):
    texts = [line.split("####")[0] for line in TRIPLETS.splitlines()]
    found = model.analyze([*texts, ""])
    assert [*map(summary, found)] == [
        [("food", ["good"], "positive"), ("service", ["slow"], "negative")],
        [("food", ["slow"], "negative"), ("service", ["good"], "positive")],
        [(None, ["waited an hour"], "negative"), ("wine list", ["good"], "positive")],
        [],
        [],
    ]
    assert [each["sentence"] for each in found[2]] == texts[2].replace(". ", ".|").split(
        "|"
    )
    scores = model.evaluate(rows, return_dict=True, verbose=0)
    assert [scores[f"{name}_f1"] for name in ("joint", "opinion", "triplet")] == [1] * 3


def test_tuning_mends_thresholds_that_find_nothing(model, rows):
    before = model.get_weights()
    model.span_finder.thresholds.assign([0.3, 1.0])
    assert model.extraction_scores(rows)["triplet_f1"] == 0
    assert tune(model, marks_by_text(rows))["triplet_f1"] == 1
    assert model.extraction_scores(rows)["triplet_f1"] == 1
    model.set_weights(before)


def test_other_sentences_change_no_answer(model):
    text, before = "good food , slow service", "Bad wine! Dr. Lee left.\n" * 40
    (alone,), (among,) = model.analyze([text]), model.analyze([before + text + "\nNo."])
    among = [each for each in among if each["sentence"] == text]
    assert summary(among) == summary(alone)
    assert among[0]["start"] == len(before) + alone[0]["start"]
    named = model.classify(before + text, "service")
    for record in (among[1], named):
        assert record["probabilities"] == pytest.approx(
            alone[1]["probabilities"], abs=1e-5
        )


@pytest.mark.parametrize(
    ("name", "settings"),
    [("c-roberta", {}), ("c-roberta", {"posce": True}), ("c-bert", {}), ("aen-bert", {})],
)
def test_a_finding_has_the_label_that_classify_gives(name, settings):
    model = tiny.model(name, finder=True, **settings)
    texts = [" ".join(tiny.ROWS.sentences[:3])]
    (found,) = tiny.find_at_random(tiny.fill_posce(model)).analyze(texts)
    named = [each | {"text": texts[0]} for each in found if each["aspect"]]
    assert len(named) > 2
    expected = model.predict(pd.DataFrame(named)[["text", "start", "end"]], verbose=0)
    assert_allclose([[*x["probabilities"].values()] for x in named], expected, atol=1e-5)


def test_rows_without_opinions_teach_no_opinion_head(rows):
    plain = {
        "text": "a tea b jam",
        "aspect": ["tea", "jam"],
        "label": ["neutral", "positive"],
    }
    plain = cabsa.datasets.read(pd.DataFrame(plain))
    reader = cabsa.preprocessing.Preprocessor(tiny.tokenizer("words"))
    alone = passages_with_targets(reader, marks_by_text(plain)).tokens
    assert alone["aspect_ends"].tolist() == [0, 2, 0, 4]
    assert {*alone["opinion_ends"], *alone["opinion_owners"]} == {-1}
    mixed = passages_with_targets(reader, marks_by_text(plain + rows[:2])).tokens
    assert mixed["aspect_ends"].tolist() == [0, -1, 0, 4, 0, 2, 0, 0, 5]
    assert mixed["opinion_ends"][4:].tolist() == [1, 0, 0, 4, 0]
    assert mixed["opinion_owners"][4:].tolist() == [2, -1, -1, 5, -1]


def test_a_triplet_needs_its_opinion_aspect_and_label_right(rows):
    def finding(aspect, opinion, label):
        opinions = [dict(zip(("start", "end"), opinion, strict=True))]
        return {
            "start": aspect[0],
            "end": aspect[1],
            "label": label,
            "opinions": opinions,
        }

    found = [
        [finding((5, 9), (0, 4), "positive"), finding((17, 24), (12, 16), "positive")],
        [finding((None, None), (0, 4), "negative")],
    ]
    scores = finding_scores.f1_scores(marks_by_text(rows[:4]).values(), found)
    assert scores == pytest.approx(
        {
            "extraction_f1": 4 / 6,
            "joint_f1": 2 / 6,
            "opinion_f1": 6 / 7,
            "triplet_f1": 2 / 7,
        }
    )


def test_the_obvious_calls(model):
    text = "good food , slow service"
    assert model.classify(text, "service")["label"] == "negative"
    assert [x["aspect"] for x in model.classify(text, ["food", "service"])] == [
        "food",
        "service",
    ]
    assert [x["start"] for x in model.classify([text, "food"], "food")] == [5, 0]
    frame = pd.DataFrame({"review": [text, "we went back"], "label": [5, 3]}, ["a", "b"])
    found = model.analyze(frame, as_frame=True)
    assert found[["input_label", "label", "opinions"]].fillna(
        ""
    ).to_records().tolist() == [
        ("a", 5, "positive", "good"),
        ("a", 5, "negative", "slow"),
        ("b", 3, "", ""),
    ]
    named = model.classify(frame.assign(aspect=["food", "we"]), as_frame=True)
    assert [*named][:4] == ["review", "input_label", "aspect", "start"]
    assert isinstance(model.classify(frame.assign(aspect=["food", "we"])), list)
    with pytest.raises(ValueError, match="name its aspect too"):
        model.classify(text)


def test_a_temperature_is_recovered_from_overconfident_probabilities():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    bold, fair = special.softmax(3 * logits, axis=1), special.softmax(logits, axis=1)
    assert calibration.best_temperature(bold, truth) == pytest.approx(3, rel=0.05)
    right = logits.argmax(axis=1) == truth
    gap = bold.max(axis=1).mean() - right.mean()
    assert calibration.calibration_error(bold.max(axis=1), right) == pytest.approx(
        gap, 0.02
    )
    assert calibration.calibration_error(fair.max(axis=1), right) < 0.015


def test_the_temperature_is_applied_and_stored(tmp_path):
    model = tiny.model("lstm")
    before = model.predict(tiny.ROWS, verbose=0)
    temperature = model.calibrate(tiny.ROWS)
    assert abs(temperature - 1) > 0.1
    model.save_to_preset(tmp_path)
    expected = special.softmax(np.log(before) / temperature, axis=1)
    for each in (model, cabsa.models.load(tmp_path)):
        assert_allclose(each.predict(tiny.ROWS, verbose=0), expected, atol=1e-5)


def test_what_a_sheet_leaves_out_teaches_nothing(model):
    text = "good food , slow service"
    sheet = model.analyze([text], as_frame=True)[:1]

    def targets(rows):
        features, label_ids, *_ = model.batches(cabsa.datasets.read(rows))[0]
        passage = np.argmax(features["aspect_ends"].max(axis=1))
        assert label_ids[passage] == -1
        names = ("word_ids", "aspect_ends", "opinion_ends")
        row = {name: features[name][passage] for name in names}
        begins = (row["word_ids"] >= 0) & (np.diff(row["word_ids"], prepend=-1) > 0)
        return np.sign([row["aspect_ends"][begins], row["opinion_ends"][begins]]).tolist()

    assert targets(sheet) == [[0, 1, 0, -1, -1], [1, 0, 0, -1, -1]]
    assert targets(sheet.assign(fully_marked="yes")) == [[0, 1, 0, 0, 0], [1, 0, 0, 0, 0]]
    assert model.extraction_scores(cabsa.datasets.read(sheet))["joint_f1"] == 1


def test_a_question_stands_before_each_sentence_and_is_no_part_of_a_finding():
    model = tiny.find_at_random(tiny.model("c-roberta", finder=True))
    first, second = tiny.ROWS.sentences[:2]
    text = f"{first} {second}"
    (found,), (alone,) = (
        model.analyze([text], questions="Cons?"),
        model.analyze([f"Cons: {second}"]),
    )
    for each in found:
        parts = [(x["text"], x) for x in each["opinions"]] + [(each["aspect"], each)]
        assert all(words == text[x["start"] : x["end"]] for words, x in parts if words)
    shift = len(text) - len(f"Cons: {second}")
    expected = [x["start"] + shift for x in alone if (x["start"] or 0) >= len("Cons: ")]
    assert [x["start"] for x in found if (x["start"] or 0) > len(first)] == expected != []


def test_a_finder_can_force_the_likeliest_opinion_of_a_doubtful_sentence(model):
    forcing = model.with_settings(force_best_opinion=True)
    forcing.span_finder.thresholds.assign([1.0, 1.0])
    doubtful, plain = forcing.analyze(["we waited an hour .", "we went back"])
    assert (summary(doubtful), plain) == ([(None, ["waited an hour"], "negative")], [])


def test_a_request_is_a_kind_of_its_own_and_other_kinds_follow_the_label(model):
    asking, text = model.with_settings(requests=True), "good food , slow service"
    kinds = []
    for bias in ([99.0, 0.0], [0.0, 99.0]):
        asking.predictor.network.heads[0].dense.bias.assign(bias)
        kinds.append([each["kind"] for each in asking.analyze([text])[0]])
    assert kinds == [["praise", "complaint"], ["request", "request"]]
    assert [each["kind"] for each in model.analyze([text])[0]] == kinds[0]
