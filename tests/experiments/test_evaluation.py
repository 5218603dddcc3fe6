import dataclasses
import io

import numpy as np
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose
from scipy import stats

import keras_cabsa as cabsa
from tests import tiny


@pytest.fixture(scope="module")
def model():
    return tiny.fill_posce(tiny.model("c-atae-lstm", posce=True, max_length=24))


@pytest.mark.parametrize(
    ("text", "exact"),
    [("Food", True), (" Naïve  food 😍!", True), ("so " * 50 + "food", False)],
)
def test_values_and_baseline_add_up_in_the_users_words(model, text, exact):
    why = cabsa.explain(model, text, "food", label="neutral")
    record = model.classify({"text": text, "aspect": "food"})[0]
    assert why.probability == pytest.approx(record["probabilities"]["neutral"], abs=1e-6)
    assert why.baseline + sum(why.values) == pytest.approx(why.probability, abs=1e-5)
    assert why.words == [text[start:end] for start, end in why.offsets]
    assert (why.exact, why.truncated) == (exact, not exact)


def test_text_stays_text_in_pages_and_terminals(model):
    aspect = "</title><script>"
    why = cabsa.explain(model, f"<img src=x> \x1b[2J {aspect} [red]", aspect)
    page = BeautifulSoup(why.to_html(), "html.parser")
    assert not page.find_all(["script", "img"])
    assert aspect in page.title.text
    assert "\x1b" not in str(why)
    assert "[red]" in str(why)


def test_plots_draw_the_models_numbers(model):
    figure = cabsa.evaluation.plot_posce(model, max_words=5)
    drawn = figure.axes[0].images[0].get_array()
    assert_allclose(drawn[0, 1:], tiny.numpy(model.posce_layers()[0].table)[0, 1:5])
    twin = tiny.model("atae-lstm", max_length=24)
    rows = {"text": "$x^$ food", "aspect": "$x^$"}
    figure = cabsa.evaluation.plot_attention([twin, model], rows)
    assert_allclose(figure.axes[0].images[0].get_array().sum(axis=1), 1, atol=1e-5)
    figure.savefig(io.BytesIO())


def test_only_measured_cells_are_drawn():
    model, counts = tiny.model("lstm", posce=True), np.zeros((128, 128))
    counts[1, [0, 2, 3]] = counts[2, [0, 3]] = 4
    sums = counts * np.random.default_rng(0).normal(size=counts.shape)
    model.posce_layers()[0].table.assign(cabsa.shapley.position_table(sums, counts))
    drawn = cabsa.evaluation.plot_posce(model, max_words=6).axes[0].images[0].get_array()
    assert (~drawn.mask == (counts[:6, :6] > 0)).all()


def test_a_word_that_complains_has_one_colour_whichever_label_is_explained(model):
    why = cabsa.explain(model, "rude service", "service")

    def shown(label, value):
        changed = dataclasses.replace(why, label=label, values=[value, 0.0])
        word = BeautifulSoup(changed.to_html(), "html.parser").p.span
        return word["style"], word.small.text, str(changed)

    negative, positive = shown("negative", 0.246), shown("positive", -0.246)
    assert negative[0] == positive[0] != shown("positive", 0.246)[0]
    assert (negative[1], positive[1]) == ("24.6 for", "24.6 against")
    assert "24.6 for negative rude" in " ".join(negative[2].split())


def test_attention_is_drawn_for_a_users_own_model():
    figure = cabsa.evaluation.plot_attention(tiny.own_model(), tiny.PAIR)
    weights = figure.axes[0].images[0].get_array()
    assert (weights.shape, weights.sum()) == ((1, 6), pytest.approx(1))
    with pytest.raises(ValueError, match="no `AspectAttention`"):
        cabsa.evaluation.plot_attention([tiny.model("lstm")], tiny.PAIR)


def test_the_report_of_a_model_that_always_says_the_same():
    model, rows = tiny.model("lstm"), tiny.TRAIN
    model.get_layer("classifier").bias.assign([0, 99, 0])
    with pytest.warns(UserWarning, match="'neutral' for every row"):
        report = cabsa.evaluation.score(model, rows)
    counts = list(rows.label_counts.values())
    share = counts[1] / len(rows)
    assert report.confusion_matrix == [[0, count, 0] for count in counts]
    assert report.accuracy == pytest.approx(share)
    assert report.macro_f1 == pytest.approx(2 * share / (1 + share) / 3)
    assert report.majority_accuracy == max(counts) / len(rows)
    low, high = report.accuracy_interval
    binomial = 2 * 1.96 * np.sqrt(share * (1 - share) / len(rows))
    assert low < share < high
    assert binomial < high - low < 1.6 * binomial


def test_six_right_rows_are_no_certainty():
    model, rows = tiny.model("lstm"), tiny.TRAIN[[*range(0, 60, 10)]]
    rows = rows.with_labels(each["label"] for each in model.classify(rows))
    expected = stats.binomtest(6, 6).proportion_ci(method="wilson")
    assert cabsa.evaluation.score(model, rows).accuracy_interval == pytest.approx(
        expected
    )
