"""What a codebook promises: the same report again, corrections that hold, and `ask`."""

import json
import re
import shlex
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import problem_scores
import pytest

import keras_cabsa as cabsa
from keras_cabsa.src.reviews.codebook import asking
from tests.reviews.stand_ins import Finder, hotel, summarize


def complaints(*things):
    return [f"The {x} was bad. We came on day {at}." for at, x in enumerate(things)]


def problems_of(summary):
    return [x if isinstance(x, str) else None for x in summary.findings.problem]


@pytest.fixture(scope="module")
def summary():
    return summarize(hotel(), by="site")


def test_neither_the_rows_order_nor_the_files_name_changes_a_report(summary, tmp_path):
    hotel().sample(frac=1, random_state=1).to_csv(tmp_path / "beds.csv", index=False)
    other = summarize(tmp_path / "beds.csv", by="site")
    assert other.codebook == summary.codebook
    for name in ("problems", "topics", "changes", "groups"):
        pd.testing.assert_frame_equal(other.tables()[name], summary.tables()[name])


@pytest.mark.parametrize("form", ["dict", "json", "xlsx"])
def test_a_grown_file_keeps_every_entry_and_marks_the_new(summary, form, tmp_path):
    topics = summary.codebook
    if form != "dict":
        topics = tmp_path / f"report.{form}"
        summary.save(topics)
    more = hotel()[:12].assign(review=complaints(*["lift", "beds", "beds"] * 4))
    grown = summarize(pd.concat([hotel(), more]), topics=topics)
    old = grown.findings[grown.findings.row < 60]
    assert problems_of(grown)[: len(old)] == problems_of(summary)
    assert old.topic.tolist() == summary.findings.topic.tolist()
    new = grown.problems[grown.problems.new]
    assert new[["problem", "reviews"]].to_numpy().tolist() == [["lift was bad", 4]]


def test_a_problem_needs_only_a_name_and_stays_without_reviews():
    codebook = {"problems": [{"name": "slow lift"}, {"name": "no parking"}]}
    summary = summarize(complaints("lift", "lift door", "zebra"), topics=codebook)
    assert problems_of(summary) == ["slow lift", "slow lift", None]
    assert summary.problems.reviews.tolist() == [2, 0]
    assert codebook == {"problems": [{"name": "slow lift"}, {"name": "no parking"}]}


def test_a_name_added_later_takes_what_was_in_no_problem():
    reviews = complaints("bed", "bed", "bed", "old pool", "lift")
    first = summarize(reviews)
    assert problems_of(first)[3] is None
    codebook = first.codebook
    codebook["problems"].append({"name": "the pool is dirty and bad"})
    expected = problems_of(first)
    expected[3] = "the pool is dirty and bad"
    assert problems_of(summarize(reviews, topics=codebook)) == expected


def test_a_moved_finding_takes_those_like_it_along():
    texts = complaints(*["hotel lift door", "old hotel lift door", "soup"] * 2)
    codebook = summarize(texts).codebook
    codebook["problems"].append({"name": "doors", "examples": []})
    lift = next(x for x in codebook["problems"] if "lift" in x["name"])
    lift["filed"] += ["the *lift* was *bad*", "the *lift cable* was *bad*"]
    lift["examples"] = ["the *lift* was *bad*"]
    codebook["problems"][-1]["examples"] = ["the *hotel lift door* was *bad*"]
    taught = summarize(texts, topics=codebook)
    assert problems_of(taught)[:3] == ["doors", "doors", "soup was bad"]
    assert problems_of(summarize(texts, topics=taught.codebook)) == problems_of(taught)


def test_a_problem_is_renamed_in_the_workbook(summary, tmp_path):
    summary.save(tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    next(x for x in book["Codebook"]["A"] if x.value == "overpriced").value = "too dear"
    book.save(tmp_path / "a.xlsx")
    renamed = ["too dear" if x == "overpriced" else x for x in problems_of(summary)]
    assert problems_of(summarize(hotel(), topics=tmp_path / "a.xlsx")) == renamed


def test_a_stored_codebook_opens():
    texts = ["Overpriced.", "Add a pool.", "The bed was good.", "The staff was good."]
    texts += complaints("bill", "wifi", "wifi")
    path = Path(__file__).parents[1] / "fixtures/codebook-1.json"
    summary = summarize(texts, topics=path)
    assert problems_of(summary) == [
        "too dear",
        "a pool",
        None,
        None,
        "too dear",
        None,
        None,
    ]
    assert summary.findings.topic[:5].tolist() == [
        "money",
        "money",
        "people",
        "people",
        "money",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"codebook_format": 1, "problems": [{"na', "cut off"),
        ('{"codebook_format": 2}', "later release"),
        ('{"problems": [{"kind": "request"}]}', "a name must be"),
        ('{"problems": [{"name": "a", "example": []}]}', "a problem may hold"),
        ('{"problems": [{"name": "a", "examples": "b"}]}', "list of texts"),
        ('{"problems": [{"name": "a", "kind": "praise"}]}', "complaint or request"),
        ('{"problems": [{"name": "a"}, {"name": "A", "kind": "request"}]}', "names both"),
    ],
)
def test_a_bad_codebook_is_refused_before_the_work(content, message, tmp_path):
    (tmp_path / "a.json").write_text(content)
    model = Finder()
    with pytest.raises(cabsa.datasets.DataError, match=f"a.json: .*{message}"):
        summarize(hotel(), topics=tmp_path / "a.json", model=model)
    assert not model.read


def test_a_sites_footer_is_no_opinion_but_a_common_complaint_is():
    texts = [
        f"The {'z' * (at + 1)} was good. {'The lift was bad. ' if at % 3 else ''}"
        f"The date was bad in June {2000 + at % 4}."
        for at in range(30)
    ]
    summary = summarize(texts)
    assert summary.problems[["problem", "reviews"]].to_numpy().tolist() == [
        ["lift was bad", 20]
    ]
    assert summary.counts["site_text"] == 30


def grouping(word, name):
    """Returns a chat model that files the clauses that hold a word under one name."""

    def ask(prompt):
        ask.prompts.append(prompt)
        numbers = list(map(int, re.findall(rf"(?m)^(\d+) .*{word}", prompt)))
        answer = {"problems": [{"name": name, "kind": "complaint", "clauses": numbers}]}
        return f"Here you are:\n```json\n{json.dumps(answer)}\n```"

    ask.prompts = []
    return ask


def test_a_chat_model_gets_masked_clauses_and_its_names_stay_text():
    texts = complaints("lift", "stairs lift", "soup", "soup", "note to jo@example.com")
    ask = grouping("lift", "<b>lifts</b>\x1b")
    summary = summarize([*texts, "The view was good."], ask=ask)
    assert summary.problems.reviews.tolist() == [2]
    (prompt,) = ask.prompts
    assert not re.search("jo@|We came|view was|\\*view", prompt)
    page = summary.to_html()
    assert "A chat model wrote the problems" in page
    assert "&lt;b&gt;lifts" in page
    assert "\x1b" not in repr(summary)
    summarize(texts, topics=summary.codebook, ask=ask)
    assert len(ask.prompts) == 1


def test_a_large_file_sends_a_sample_and_the_rest_is_filed_by_likeness(monkeypatch):
    monkeypatch.setattr(asking, "MAX_CLAUSES", 10)
    texts = complaints(
        *(f"{x} no{at}" for at in range(15) for x in ("slow lift", "cold soup"))
    )
    summary = summarize(texts, ask=grouping("lift", "lifts"))
    assert summary.counts["sent_to_chat_model"] == 10
    assert problems_of(summary) == ["lifts", None] * 15


@pytest.mark.parametrize(
    "answer",
    [
        None,
        "I cannot help with that.",
        '{"problems": [{"name": "a", "clauses": [1',
        '{"problems": [{"name": "a", "clauses": [0]}]}',
        '{"problems": [{"name": 3, "clauses": [1]}]}',
    ],
)
def test_a_bad_answer_is_an_error(answer):
    with pytest.raises(ValueError, match="answer cannot be used"):
        summarize(complaints("lift"), ask=lambda _: answer)


def test_a_command_is_cached_and_its_failure_loses_no_findings(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_CABSA_CACHE", str(tmp_path))
    script = tmp_path / "chat.py"
    model = Finder()

    def run(code, **options):
        script.write_text(f"import sys, time\nsys.stdin.read()\n{code}")
        command = shlex.join([Path(sys.executable).as_posix(), script.as_posix()])
        texts = complaints("lift", "lift")
        return summarize(texts, ask=command, model=model, cache=True, **options)

    with pytest.raises(ValueError, match="status 1: no key"):
        run("sys.exit('no key')")
    with pytest.raises(ValueError, match=r"no answer in 0\.2 seconds"):
        run("time.sleep(60)", ask_timeout=0.2)
    answer = json.dumps({"problems": [{"name": "lifts", "clauses": [1]}]})
    assert problems_of(run(f"print({answer!r})")) == ["lifts", "lifts"]
    assert problems_of(run("sys.exit('asked again')")) == ["lifts", "lifts"]
    assert len(model.read) == 2
    with pytest.raises(ValueError, match="must start with a program"):
        summarize(complaints("lift"), ask="no-such-chat-model")


def test_the_scores_of_problems_by_hand():
    listed = [{0, 1, 2, 3}, {4, 5}]
    reported = [{0, 1}, {2}, {4, 8, 9}]
    assert problem_scores.f1(listed, reported) == pytest.approx(
        (4 * 4 / 6 + 2 * 2 / 5) / 6
    )
    assert problem_scores.real(listed, reported) == 0.1


@pytest.mark.download
@pytest.mark.slow
def test_a_name_claims_only_what_its_reviews_say():
    sample = Path(cabsa.__file__).parent / "src/reviews/sample.csv"
    summary = cabsa.reviews.summarize(sample, cache=False)
    found = summary.findings
    shares = [
        found.sentence[found.problem == name].str.lower().str.contains(word).mean()
        for name in summary.problems.problem
        for word in {"mouldy", "cold", "tiny", "slow"}.intersection(name.split())
    ]
    assert shares
    assert min(shares) >= 0.5


@pytest.mark.download
@pytest.mark.slow
def test_a_missing_thing_is_not_filed_with_a_dirty_one():
    missing = [
        "There are no toilets.",
        "No toilets inside.",
        "Sadly it has no toilet.",
        "There was no restroom.",
    ]
    dirty = [
        "The toilets were filthy.",
        "Very dirty toilets.",
        "The toilet was not clean.",
        "Grimy toilets.",
    ]
    others = [
        "The wifi was slow.",
        "Slow internet.",
        "Rude staff.",
        "The staff were rude.",
    ]
    found = cabsa.reviews.summarize(missing + dirty + others).findings
    of_missing = set(found.problem[found.sentence.isin(missing)].dropna())
    of_dirty = set(found.problem[found.sentence.isin(dirty)].dropna())
    assert of_missing
    assert of_dirty
    assert of_missing.isdisjoint(of_dirty)
