"""The presets that ship in the package."""

import json

import pytest

import keras_cabsa as cabsa
from keras_cabsa.src.utils.folders import READY, ready_names

NAMES = ["reviews-base", "reviews-multilingual", "reviews-small"]


def test_each_is_small_and_has_a_card_that_gives_its_scores():
    assert ready_names() == NAMES
    for folder in map(READY.joinpath, NAMES):
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 12e6
        score = json.loads((folder / "scores.json").read_bytes())["unseen"]["triplet_f1"]
        assert f"{100 * score:.1f}" in (folder / "README.md").read_text("utf-8")


@pytest.mark.download
@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.slow] * ("small" not in x)) for x in NAMES],
)
def test_each_judges_plain_reviews(name):
    model = cabsa.models.load(name)
    texts = {"Lovely wine, terrible music.": ["wine", "music"]}
    if "multilingual" in name:
        texts["Der Wein war köstlich, aber die Musik war schrecklich."] = [
            "Wein",
            "Musik",
        ]
    for found, aspects in zip(model.analyze([*texts]), texts.values(), strict=True):
        assert [(x["aspect"], x["label"]) for x in found] == [
            *zip(aspects, ["positive", "negative"], strict=True)
        ]


@pytest.mark.download
@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_each_reads_emoji_as_opinions(name):
    found = cabsa.models.load(name).analyze(
        ["Packaging 👎", "Desserts 😍", "👍🏽👍🏽", "😡"]
    )
    kinds = [{each["kind"] for each in own} for own in found]
    assert kinds == [{"complaint"}, {"praise"}, {"praise"}, {"complaint"}]


def test_a_wrong_name_lists_the_right_ones():
    with pytest.raises(ValueError, match=", ".join(NAMES)):
        cabsa.models.load("reviews-large")
