import datetime
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from scipy import stats

import keras_cabsa as cabsa
from keras_cabsa.src.reviews import analysis
from keras_cabsa.src.reviews.codebook.phrases import word_key
from tests.reviews.stand_ins import IMPLICIT, Finder, hotel, summarize


@pytest.fixture(scope="module")
def summary():
    return summarize(hotel(), by="Site")


def topic_of(summary, aspect):
    (topic,) = set(summary.findings.topic[summary.findings.aspect == aspect])
    return topic


def test_spellings_plurals_and_synonyms_fall_together(summary):
    groups = [("Wi-Fi", "wifi", "internet"), ("bed", "beds"), ("staff", "waiter")]
    for group in groups:
        (topic,) = {topic_of(summary, aspect) for aspect in group}
        assert topic in map(str.lower, group)
    assert summary.topics.topic.tolist()[3] == "overpriced"


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("the Wi Fi", "WIFI", True),
        ("batteries", "battery", True),
        ("dishes", "dish", True),
        ("glasses", "glass", True),
        ("prices", "price", True),
        ("bus", "bu", False),
        ("C++", "C#", False),
    ],
)
def test_word_keys(first, second, same):
    assert (word_key(first) == word_key(second)) == same


def test_only_true_changes_and_differences_are_claimed(summary):
    claimed = summary.topics.dropna(subset="change")
    assert claimed[["topic", "change"]].to_numpy().tolist() == [
        [topic_of(summary, "wifi"), "worse"]
    ]
    unlike = summary.groups.dropna(subset="change")
    assert set(unlike.topic) == {topic_of(summary, "bed")}
    assert dict(zip(unlike.group, unlike.change, strict=True)) == {
        "North": "worse",
        "South": "better",
    }
    by_period = summary.periods.groupby("topic").reviews.sum()
    assert by_period.to_dict() == summary.topics.set_index("topic").reviews.to_dict()


def test_problems_are_ranked_with_their_cost_and_requests_stand_apart(summary):
    problems = summary.problems.set_index("problem")
    complaints = problems[problems.kind == "complaint"]
    assert complaints.index[0] in ("bed was bad", "beds was bad")
    assert (
        complaints.reviews.iloc[0] == hotel().review.str.contains("beds? was bad").sum()
    )
    assert complaints.rating_cost.iloc[0] == pytest.approx(2 * 12 / 60, abs=0.06)
    assert problems.loc["add a pool", ["kind", "reviews"]].tolist() == ["request", 3]


def test_a_groups_name_and_a_bare_verdict_are_no_topic_or_problem():
    texts = [
        f"The {x} was bad. It was day {at}." for at, x in enumerate(["Acme", "app"] * 4)
    ]
    summary = summarize({"text": texts, "brand": ["Acme"] * 8})
    assert set(summary.findings.topic) == {"overall"}
    assert summary.topics.empty
    assert summary.problems.empty
    assert "reviews complain of something" in summary.to_html()


def test_an_english_model_counts_other_languages_apart():
    model = Finder()
    model.reads_english_only = True
    with pytest.warns(UserWarning, match="reads English only"):
        summary = summarize(
            ["The bed was bad.", "部屋がとても汚かったです。"], model=model
        )
    assert model.read == ["The bed was bad."]
    assert (summary.counts["other_language"], summary.counts["no_opinion"]) == (1, 0)


def test_each_review_goes_to_the_model_for_its_language(monkeypatch):
    models = {"reviews-base": Finder(), "reviews-multilingual": Finder()}
    monkeypatch.setattr(analysis, "open_on_own_base", lambda name, *_, **__: models[name])
    texts = ["The bed was bad.", "Das Zimmer war leider sehr laut und schmutzig."]
    assert summarize(texts, model=None).reviews.language.tolist() == ["en", "de"]
    assert [model.read for model in models.values()] == [texts[:1], texts[1:]]


def test_a_new_complaint_is_a_change_though_nobody_ever_praised_it():
    texts = [f"{at}. The lift was bad." if at > 45 else f"{at}" for at in range(60)]
    table = pd.DataFrame({"text": texts, "day": hotel().Date})
    assert summarize(table).topics.change.tolist() == ["worse"]


def test_reviews_are_counted_and_not_mentions():
    texts = [
        "The bed was bad. The beds was bad. The bed was good.",
        "The bed was bad, I fear, and so we will not be staying here again.",
    ]
    texts += [
        "THE BED  WAS BAD, I FEAR, AND SO WE WILL NOT BE STAYING HERE AGAIN.",
        "",
        "Hello",
        "The bed was there. " + "x" * 100_000,
    ]
    summary = summarize(texts)
    (bed,) = summary.topics.to_dict("records")
    assert [bed[x] for x in ("reviews", *summary.labels, "mixed")] == [3, 2, 1, 1, 1]
    expected = stats.binomtest(2, 3).proportion_ci(method="wilson")
    assert (bed["negative_low"], bed["negative_high"]) == pytest.approx(
        expected, abs=1e-4
    )
    kinds = ("reviews", "empty", "duplicate", "very_long", "no_opinion")
    assert [summary.counts[kind] for kind in kinds] == [5, 1, 1, 1, 1]
    assert summary.findings.row.tolist() == [0, 0, 0, 1, 5]


def test_reviews_without_any_opinion_still_give_a_report(tmp_path):
    for topics in (None, "price"):
        summary = summarize(hotel().assign(review="Hello"), by="site", topics=topics)
        assert summary.topics.reviews.sum() == 0
        for suffix in ("html", "xlsx", "json"):
            summary.save(tmp_path / f"a.{suffix}")
        assert json.loads((tmp_path / "a.json").read_text())["findings"] == []


def test_quotes_are_unlike_each_other():
    texts = [f"The bed was bad, night {at}." for at in range(30)]
    texts += ["The bed was bad as springs poked through."]
    assert texts[-1] in summarize(texts).topics.quotes[0][:2]


def test_at_most_fifty_topics_are_found():
    texts = [f"The thing{at // 3} was good on day {at}." for at in range(180)]
    topics = summarize(texts).topics
    assert (len(topics), topics.topic.iloc[-1]) == (51, "other")


def test_named_topics_take_findings_that_do_not_name_them():
    texts = ["Overpriced.", "The waiter was bad.", "The zebra was good.", "Never again."]
    summary = summarize(texts, topics="Price, service,parking")
    assert summary.findings.topic.tolist() == ["Price", "service", "other", "overall"]
    assert summary.topics.set_index("topic").reviews["parking"] == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'Topic,Example words\nsleep,"bed, waiter"\nweb,wifi\n'),
        ("b.csv", '```csv\ntopic,words\nsleep,"bed, waiter"\nweb,wifi\n```\n'),
        ("a.txt", "# Mine\nsleep: bed, waiter\n\nweb: wifi\n"),
        ("b.txt", "```text\nsleep: bed, waiter\nweb: wifi\n```\n"),
        ("a.json", '{"sleep": ["bed", "waiter"], "web": ["wifi"]}'),
    ],
)
def test_a_users_example_words_are_obeyed(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    summary = summarize(hotel(), topics=tmp_path / name)
    aspects = ("beds", "waiter", "Wi-Fi", "internet")
    assert [topic_of(summary, x) for x in aspects] == ["sleep", "sleep", "web", "web"]
    assert {*summary.topics.topic} - {"other", "overall"} == {"sleep", "web"}


def test_a_corrected_sheet_of_topics_is_run_again(summary, tmp_path):
    summary.save(path := tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(path)
    for row in book["Topics"].iter_rows(2):
        if row[0].value in (topic_of(summary, "bed"), topic_of(summary, "staff")):
            row[0].value = "comfort"
    book.save(path)
    again = summarize(hotel(), topics=path)
    renamed = summary.findings.topic.replace(
        [topic_of(summary, x) for x in ("bed", "staff")], "comfort"
    )
    assert again.findings.topic.tolist() == renamed.tolist()


def test_a_workbook_and_json_hold_the_same_and_no_formula(tmp_path):
    table = {
        "text": [f"={at}+1. The @cmd was bad.\x07" for at in range(3)],
        "label": ["=A1", 7, 8],
        "when": ["3 May 2025", "?", "4 May 2025"],
    }
    with pytest.warns(UserWarning, match="cannot be read, such as '\\?'"):
        summary = summarize(table, keep=["label"])
    for suffix in ("xlsx", "JSON"):
        summary.save(tmp_path / f"a.{suffix}")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert "f" not in {cell.data_type for page in book for row in page for cell in row}
    header, first, *_ = book["Findings"].values
    cells = dict(zip(header, first, strict=True))
    assert (cells["date"], cells["input_label"]) == (datetime.datetime(2025, 5, 3), "=A1")
    stored = json.loads((tmp_path / "a.JSON").read_text())
    assert [*stored["findings"][0]] == [*header]
    assert stored["findings"][0]["date"] == "2025-05-03"
    (topic,) = stored["topics"]
    assert [topic[x] for x in ("topic", "negative", "change")] == ["@cmd", 3, None]


def test_a_killed_run_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_CABSA_CACHE", str(tmp_path))
    monkeypatch.setattr(analysis, "CHARACTERS_AT_ONCE", 300)

    class Killed(Finder):
        def analyze(self, texts, questions):
            if len(self.read) > 20:
                raise KeyboardInterrupt
            return super().analyze(texts, questions)

    first, second, other = Killed(), Finder(), Finder(b"2")
    with pytest.raises(KeyboardInterrupt):
        summarize(hotel(), model=first, cache=True)
    resumed = summarize(hotel(), model=second, cache=True)
    assert sorted(first.read + second.read) == sorted(hotel().review)
    pd.testing.assert_frame_equal(resumed.findings, summarize(hotel()).findings)
    summarize(hotel(), model=other, cache=True)
    assert len(other.read) == 60
    assert b"visit" not in (tmp_path / "findings.sqlite").read_bytes()


def test_wrong_calls_name_their_cause(tmp_path):
    hotel().to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.raises(ValueError, match="would be lost"):
        summarize(path).save(path)
    with pytest.raises(ValueError, match="must end in"):
        summarize(path).save(tmp_path / "a.pdf")
    with pytest.raises(cabsa.datasets.DataError, match=r"no 'shop' column \(found: Date"):
        summarize(path, by="shop")
    with pytest.raises(cabsa.datasets.DataError, match="not dates, such as 'North'"):
        summarize(path, date_column="site")


def test_stored_corrections_still_apply():
    path = Path(__file__).parents[1] / "fixtures/format-5/corrections.json"
    texts = [
        "The wifi was bad. We left early.",
        "The staff was bad.",
        "Overpriced. Ugh.",
        "Overpriced.",
    ]
    found = summarize(texts, topics=path).findings
    assert found.topic[:2].tolist() == ["rooms", "people"]
    assert found.problem[2:].tolist() == ["too dear"] * 2


@pytest.mark.download
@pytest.mark.slow
def test_words_that_the_encoder_hardly_knows_are_not_one_topic():
    things = ["Lage", "Betten", "WLAN", "Lärm"]
    ending = "Wir haben dort im Sommer mit der ganzen Familie gewohnt, in Zimmer"
    texts = [f"The {x} was bad. {ending} {at}." for at, x in enumerate(things * 3)]
    topics = summarize(texts, encoder=None).topics.topic
    assert sorted(topics) == sorted(map(str.lower, things))


@pytest.mark.slow
def test_a_named_topic_does_not_take_what_belongs_to_one_that_was_not_named():
    expected = dict.fromkeys(["battery", "food", "sound", "drinks", "seating"], "other")
    expected |= {"entry fee": "price", "lounge staff": "service", "signal": "wifi"}
    texts = [f"The {aspect} was bad." for aspect in expected]
    summary = summarize(texts, topics="price,service,wifi", encoder=None)
    assert summary.findings.topic.tolist() == [*expected.values()]


def test_a_bare_slow_is_about_speed_where_that_is_a_topic(monkeypatch):
    monkeypatch.setitem(IMPLICIT, "Slow", "negative")
    summary = summarize(["Slow."], topics="service,speed")
    assert summary.findings.topic.tolist() == ["speed"]


def test_requests_without_an_aspect_are_told_apart_by_what_they_ask_for():
    class Asker(Finder):
        def _request(self, text):
            opinions = [{"text": text[:10], "start": 0, "end": 10}]
            values = {"label": "neutral", "kind": "request", "confidence": 0.9}
            return (
                dict.fromkeys(x.name for x in self.fields.finding)
                | values
                | {"opinions": opinions}
            )

        def analyze(self, texts, questions):
            return [[self._request(text)] for text in texts]

    texts = [
        f"Please add a {x}, says guest {at}." for at, x in enumerate(["gym", "bar"] * 3)
    ]
    problems = summarize(texts, model=Asker()).problems
    assert sorted(problems.problem) == ["please add a bar", "please add a gym"]
