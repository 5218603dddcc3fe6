"""Files as survey tools, app stores and review sites export them."""

import base64
import gzip
import json
import re

import lxml.html
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_cabsa.datasets import DataError
from keras_cabsa.src.reviews.opinion_probe import OpinionProbe
from keras_cabsa.src.reviews.reading.review_table import read_reviews
from tests.reviews.stand_ins import Finder, summarize

GOOD = [
    "The tour guide was great and very friendly.",
    "We loved the view from the top deck.",
    "Booking was easy and the staff were helpful.",
    "Lovely picnic, and a perfect day out.",
]
BAD = [
    "The boat was dirty and the crew were rude.",
    "We waited two hours, which was awful.",
    "Terrible seats, and no shade anywhere.",
    "The worst trip that we have ever paid for.",
]
TEXTS = [*GOOD, *BAD]
DAYS = [f"2025-03-{day}" for day in range(13, 21)]
STARS = [5, 4, 5, 5, 1, 2, 2, 1]


def find_opinions(answers):
    """Stands in for a model. It knows the texts above, and sees nothing in others."""
    return [
        ["praise" for text in GOOD if text in answer.text]
        + ["complaint" for text in BAD if text in answer.text]
        for answer in answers
    ]


@pytest.fixture
def read(tmp_path):
    def run(columns, header=True, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False, header=header)
        options.setdefault("find_opinions", find_opinions)
        return read_reviews(tmp_path / "a.csv", **options)

    return run


def days_of(reviews):
    return reviews.table.date.dt.strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize("header", ["Vélemény", "Q7", "What would you tell a friend?"])
def test_the_text_is_found_by_its_cells_under_any_header(read, header):
    others = {
        "review_id": range(8),
        "text": [""] * 8,
        "who": [f"Guest Number {x}" for x in "ABCDEFGH"],
        "answer": [f"Dear guest {x}, thank you for sailing with us." for x in "ABCDEFGH"],
    }
    with pytest.warns(UserWarning, match="'answer' did not look like reviews"):
        assert read(others | {header: TEXTS}).choices["texts"] == [header]


def test_a_file_without_a_header_loses_no_row(read):
    reviews = read({"a": DAYS, "b": STARS, "c": TEXTS}, header=False)
    assert [[*x.values()] for x in reviews.table.texts] == [[x] for x in TEXTS]
    assert (days_of(reviews), reviews.table.rating.tolist()) == (DAYS, STARS)


def test_a_survey_tools_extra_headers_are_questions_and_not_reviews(read):
    reviews = read(
        {
            "RecordedDate": ["Recorded Date", '{"ImportId":"recordedDate"}', *DAYS],
            "Q1": ["How was it?", '{"ImportId":"QID1"}', *STARS],
            "Q2": ["What should we change?", '{"ImportId":"QID2_TEXT"}', *TEXTS],
        }
    )
    assert days_of(reviews) == DAYS
    assert reviews.answers[0] == [("Q2", TEXTS[0], "What should we change?")]


def test_each_text_of_a_review_reaches_the_model_with_its_question():
    model = Finder()
    table = {
        "Pros": ["The bed was good.", "n/a"],
        "Cons": ["No Negative", "The tap was bad."],
    }
    summary = summarize(table, model=model)
    assert (model.read, model.questions) == (
        ["The bed was good.", "The tap was bad."],
        ["Pros", "Cons"],
    )
    assert summary.findings[["row", "column"]].to_numpy().tolist() == [
        [0, "Pros"],
        [1, "Cons"],
    ]


def test_a_json_row_without_text_is_an_empty_review(tmp_path):
    rows = [{"stars": 5}, {"stars": 1, "body": BAD[0]}, {"stars": 2, "body": "Nothing"}]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    counts = read_reviews(tmp_path / "a.json").counts
    assert [counts[x] for x in ("reviews", "empty", "non_answer")] == [3, 1, 1]


def test_the_date_is_the_reviews_own(read):
    other = [f"2025-09-{day}" for day in range(13, 21)]
    born = [f"19{70 + at}-01-13" for at in range(8)]
    reviews = read({"Reply date": other, "dob": born, "when": DAYS, "text": TEXTS})
    assert days_of(reviews) == DAYS


def test_a_stray_1970_is_set_aside_and_counted(read):
    reviews = read({"date": ["1970-01-01", *DAYS[1:]], "text": TEXTS})
    assert (days_of(reviews)[1:], reviews.counts["stray_date"]) == (DAYS[1:], 1)
    assert pd.isna(reviews.table.date[0])


def test_relative_dates_need_the_day_of_the_export(read):
    table = {"date": [f"{at + 2} weeks ago" for at in range(8)], "text": TEXTS}
    with pytest.warns(UserWarning, match="--today"):
        assert read(table).table.date.isna().all()
    assert days_of(read(table, today="2025-03-15"))[:2] == ["2025-03-01", "2025-02-22"]


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "{}.0",
        "{}.0E+00",
        "{}/5",
        "{} stars",
        "{},0 von 5 Sternen",
        "星{}つ",
        "star{}",
        "icon-star{}",
        "ui_bubble_rating bubble_{}0",
        "Noté {} sur 5 étoiles",
        "{}.0 of 5 bubbles",
    ],
)
def test_ratings_in_their_usual_spellings(read, form):
    reviews = read({"text": TEXTS, "rating": [*map(form.format, STARS)]})
    assert reviews.table.rating.tolist() == STARS


def test_a_scale_on_which_one_is_best_is_turned(read):
    texts = [f"{text} It was trip {at}." for at, text in enumerate(TEXTS * 5)]
    reviews = read({"text": texts, "answer code": [6 - x for x in STARS] * 5})
    assert reviews.choices["rating_scale"] == {"worst": 5, "best": 1}
    assert reviews.table.rating.tolist() == STARS * 5
    told = read({"text": TEXTS, "score": STARS}, best_rating=1)
    assert told.table.rating.tolist() == [6 - x for x in STARS]


def test_non_answers_do_not_hide_which_end_of_a_scale_is_best(read):
    texts = [f"{text} It was trip {at}." for at, text in enumerate(TEXTS * 5)]
    columns = {
        "text": texts + ["Did not answer", "No"] * 30,
        "score": [6 - x for x in STARS] * 5 + [1] * 60,
    }
    assert read(columns).choices["rating_scale"] == {"worst": 5, "best": 1}


def test_a_scale_that_a_few_texts_contradict_is_not_used(read):
    table = {"text": TEXTS[2:7], "rating": [6 - x for x in STARS[2:7]]}
    with pytest.warns(UserWarning, match="hint that 1 is the best.*--best-rating"):
        assert read(table).table.rating.isna().all()
    assert read(table, best_rating=1).table.rating.tolist() == STARS[2:7]


def test_ratings_out_of_different_tops_come_to_one_scale(read):
    typed = [f"{x}/5" for x in STARS[:5]] + [f"{2 * x}/10" for x in STARS[5:]]
    assert read({"text": TEXTS, "rating": typed}).table.rating.tolist() == STARS


def test_the_reviews_date_is_told_from_the_stays_or_else_is_in_doubt(read):
    stays = [day.replace("-03-", "-02-") for day in DAYS]
    assert days_of(read({"Anreise": stays, "Bewertet am": DAYS, "text": TEXTS})) == DAYS
    with pytest.warns(UserWarning, match="'Kelt' are as likely.*--date-column"):
        reviews = read({"Érkezés": stays, "Kelt": DAYS, "text": TEXTS})
    assert reviews.table.date.isna().all()


def test_a_long_text_counts_once_and_a_short_one_each_time(read):
    long = f"{BAD[0]} {BAD[1]}"
    texts = [long, "Great app", f" {long.upper().replace(' ', '  ')} ", "great app"]
    reviews = read({"text": texts, "date": DAYS[:4]})
    assert (reviews.table.row.tolist(), reviews.counts["duplicate"]) == ([0, 1, 3], 1)


def test_garbled_text_is_mended(read):
    text = "The café didn’t open on time."
    garbled = text.encode().decode("cp1252")
    assert read({"text": [garbled, *TEXTS]}).table.texts[0] == {"text": text}


def test_since_and_until_hold_their_own_days(read):
    reviews = read({"text": TEXTS, "date": DAYS}, since=DAYS[2], until=DAYS[4])
    assert (days_of(reviews), reviews.counts["outside_the_dates"]) == (DAYS[2:5], 5)
    with pytest.raises(DataError, match="need dates"):
        read({"text": TEXTS}, since="2025")


def unpacked_page(summary):
    """Returns the page with its data, which it holds as gzip in Base64."""
    page = summary.to_html()
    packed = re.search(r'<script id="data"[^>]*>([^<]+)', page)[1]
    return page.replace(packed, gzip.decompress(base64.b64decode(packed)).decode())


def test_personal_data_reaches_no_output_unless_it_is_kept(tmp_path):
    table = {
        "name": ["Zelda Quux", "Yorick Plugh"],
        "id": ["ticket-77", "ticket-78"],
        "review": [
            "The bed was bad, so ring +44 7700 900123.",
            "The bed was bad, write to yorick@example.com.",
        ],
    }
    summary = summarize(table, keep=["id"])
    summary.save(tmp_path / "a.json")
    for written in ((tmp_path / "a.json").read_text(), unpacked_page(summary)):
        assert not [x for x in ("Quux", "900123", "example.com") if x in written]
        assert "ticket-77" in written
    assert "Quux" in unpacked_page(summarize(table, keep=["name"]))


def test_a_file_without_reviews_is_refused_before_any_model_loads():
    with pytest.raises(DataError, match=r"no column holds reviews.*--text-column"):
        summarize({"company": ["a", "b"], "count": ["1.4k", "87"]}, model="no-such-model")


@given(
    st.permutations(range(4)),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_the_way_that_a_table_is_saved_changes_nothing(
    tmp_path_factory, order, sep, encoding
):
    table = pd.DataFrame({"n": range(8), "day": DAYS, "stars": STARS, "said": TEXTS})
    path = tmp_path_factory.mktemp("saved") / "a.csv"
    table.iloc[:, order].to_csv(path, index=False, sep=sep, encoding=encoding)
    pd.testing.assert_frame_equal(read_reviews(path).table, read_reviews(table).table)


def test_stored_findings_follow_their_words_through_mending_and_masking(tmp_path):
    text = "  Write to jo@example.com. The cafÃ© was bad."
    opinion = {"start": text.index("bad"), "end": len(text) - 1}
    finding = {"start": text.index("caf"), "end": text.index(" was"), "label": "negative"}
    findings = [finding | {"confidence": 0.9, "opinions": [opinion]}]
    analysis = {"findings": findings, "usable": True, "column": "said"}
    table = pd.DataFrame({"title": [GOOD[0]], "said": [text], "analysis": [analysis]})
    table.to_parquet(tmp_path / "a.parquet")
    (found,) = summarize(tmp_path / "a.parquet", model=None).findings.to_dict("records")
    assert (found["aspect"], found["opinions"][0]["text"]) == ("café", "bad")
    assert (found["kind"], found["sentence"]) == ("complaint", "The café was bad.")


def test_fixed_words_round_figures_are_no_review(read):
    stamps = [f"Reviewed in Canada on March {day}, 2025" for day in range(13, 21)]
    votes = [f"{count} people found this helpful" for count in range(2, 10)]
    stars = [f"{count}.0 out of 5 stars" for count in STARS]
    reviews = read({"a": stars, "review date": stamps, "b": TEXTS, "c": votes})
    assert (reviews.choices["texts"], days_of(reviews)) == (["b"], DAYS)
    assert reviews.table.rating.tolist() == STARS


def test_short_answers_to_an_open_question_are_read_and_a_list_of_choices_is_not(read):
    wishes, reasons = "What one thing could we improve?", "What was the reason you came?"
    answers = {
        wishes: ["More shade", "lower price", "More shade", "Nothing"] * 2,
        reasons: ["A day out", "A school trip"] * 4,
    }
    answers[wishes][0] = "softer seats"
    with pytest.warns(UserWarning, match="you came.*did not look like reviews"):
        assert read({"review": TEXTS} | answers).choices["texts"] == ["review", wishes]


@pytest.mark.parametrize(
    ("columns", "scale"),
    [
        ({"rating.label": STARS}, (1, 5)),
        ({"stars": [1, 2] * 4}, (1, 5)),
        (
            {"weighted_score": [0.1, 0.9] * 4, "recommended": [x > 3 for x in STARS]},
            (0, 1),
        ),
        ({"Overall": ["Extremely satisfied", "Extremely dissatisfied"] * 4}, (1, 5)),
    ],
)
def test_the_scale_of_a_rating(read, columns, scale):
    reviews = read({"review": TEXTS} | columns)
    assert reviews.choices["rating"] == [[*columns][-1]]
    assert tuple(reviews.choices["rating_scale"].values()) == scale
    assert reviews.table.rating.notna().all()


@pytest.mark.parametrize(
    ("before", "number"),
    [
        ("ring ", "06.12.34.56.78"),
        ("ring ", "4155552000"),
        ("ring ", "415-500-2000"),
        ("tel.", "07700900789"),
        ("Tel", "07700900789"),
        ("ring ", "415–555–0177"),
        ("ring ", "415 - 555 - 0155"),
        ("ring ", "(415)-555-0132"),
        ("ring ", "+49 (0)30 / 123 456 78"),
        ("ring ", "06\u202f12\u202f34\u202f56\u202f78"),
        ("電話は", "０９０－１２３４－５６７９"),
    ],
)
def test_a_phone_number_is_masked_however_it_is_typed(read, before, number):
    reviews = read({"review": [f"{BAD[0]} {before}{number}. {BAD[1]}"]})
    assert reviews.table.texts[0]["review"] == f"{BAD[0]} {before}[phone]. {BAD[1]}"


@pytest.mark.parametrize(
    "address",
    [
        "sean.o'brien@example.ie",
        "jo.doe@ gmail.com",
        "jo.doe @ example.com",
        "jo.doe@gmail,com",
        "jo.doe[at]example.com",
        "jo (at) example (dot) org",
    ],
)
@pytest.mark.parametrize("sentence", ["Stayed @ Hilton, so mail {} now.", "请发到{}谢谢"])
def test_an_address_is_masked_however_it_is_typed(read, address, sentence):
    reviews = read({"review": [sentence.format(address)]})
    assert reviews.table.texts[0]["review"] == sentence.format("[e-mail]")


@pytest.mark.parametrize(
    "address", ["张三@163.com", "jo@例子.中国", "nguyễn@example.vn", "민수@naver.com"]
)
def test_an_address_in_any_script_is_masked(read, address):
    reviews = read({"review": [f"{BAD[0]} Mail {address} now."]})
    assert reviews.table.texts[0]["review"] == f"{BAD[0]} Mail [e-mail] now."


def test_reviews_that_differ_only_in_what_is_masked_both_count(read):
    texts = [
        f"My order {x} never came, and nobody replies." for x in (48151623, 42108151)
    ]
    assert len(read({"review": texts}).table) == 2


@pytest.mark.filterwarnings("ignore:.*'Notes' did not look like reviews")
@pytest.mark.parametrize("header", ["Notes", "Réponse de l'entreprise", "Ответ продавца"])
def test_what_the_staff_wrote_is_no_review(read, header):
    own = [f"Passed on to {x}, who will ring them back." for x in "ABCDEFGH"]
    assert read({"Comment": TEXTS, header: own}).choices["texts"] == ["Comment"]


def test_reviews_are_found_beside_a_responses_other_keys(tmp_path):
    response = {"success": 1, "reviews": [{"review": text} for text in TEXTS]}
    (tmp_path / "a.json").write_text(json.dumps(response))
    assert [x["review"] for x in read_reviews(tmp_path / "a.json").table.texts] == TEXTS


@pytest.mark.filterwarnings("error")
def test_a_sign_up_date_or_a_second_stamp_leaves_no_doubt(read):
    earlier = [day.replace("2025", "2023") for day in DAYS]
    columns = {"signup_date": earlier, "Response Timestamp": DAYS, "text": TEXTS}
    assert days_of(read(columns)) == DAYS
    stamps = [int(pd.Timestamp(day).timestamp()) for day in DAYS]
    assert (
        days_of(read({"Submit date": DAYS, "Submit time": stamps, "text": TEXTS})) == DAYS
    )


def test_a_places_average_does_not_stand_in_for_unreadable_ratings(read):
    columns = {
        "rating": ["EDCBA"[x - 1] for x in STARS] * 3,
        "place rating": [4.5] * 24,
        "text": [f"{text} It was trip {at}." for at, text in enumerate(TEXTS * 3)],
    }
    with pytest.warns(UserWarning, match="'rating', such as 'A', are not ratings"):
        assert read(columns).table.rating.isna().all()


def test_faces_are_ratings(read):
    faces = ["😠🙁😐😃🤩"[x - 1] for x in STARS]
    assert read({"text": TEXTS, "rating": faces}).table.rating.tolist() == STARS


@pytest.mark.parametrize(
    "figures",
    [
        "10.2.3.4567",
        "10.30-11.45",
        "2019–2023",
        "2019 2020 2021",
        "199.99-249.99",
        "1.250.000",
        "1500-2000",
        "1250 - 1399",
        "01.02.2024–15.02.2024",
        "03/04/2024 - 05/04/2024",
    ],
)
def test_a_version_or_a_range_is_no_phone_number(read, figures):
    text = f"It failed all through {figures}, which was awful."
    assert read({"review": [text]}).table.texts[0]["review"] == text


@pytest.mark.parametrize(("stars", "count"), [("", 9), ("n/a", 9), (3, 9), (25, 8)])
def test_a_last_row_without_text_is_a_review_unless_it_holds_totals(read, stars, count):
    columns = {"id": range(9), "review": [*TEXTS, ""], "stars": [*STARS, stars]}
    counts = read(columns).counts
    assert (counts["reviews"], counts["empty"]) == (count, count - 8)


@pytest.mark.parametrize(
    ("last", "count"),
    [
        (("Total", "", "", ""), 8),
        (("", "Average", 3.1, ""), 8),
        (("Gesamt", "", 3.1, "8 reviews"), 8),
        (("", "合計", "", "8件"), 8),
        (("Ann", "", 3, ""), 9),
        (("", "", 3, "Average"), 9),
        (("", "", "", "3日で壊れました"), 9),
    ],
)
@pytest.mark.filterwarnings("error")
def test_totals_are_no_review_and_give_no_rating(read, last, count):
    above = {"who": [*"ABCDEFGH"], "date": DAYS, "stars": STARS, "review": TEXTS}
    reviews = read(
        {k: [*x, end] for (k, x), end in zip(above.items(), last, strict=True)}
    )
    assert len(reviews.table) == count
    assert 3.1 not in reviews.table.rating.tolist()


def test_several_rows_of_totals_go_and_a_short_review_above_them_stays(read):
    columns = {
        "date": [*DAYS, "Average", "Count"],
        "stars": [*STARS, 3.13, 8],
        "review": [*TEXTS[:-1], "Awful", "", ""],
    }
    assert read(columns).table.rating.tolist() == STARS


@pytest.mark.parametrize("count", [2, 8])
def test_a_row_of_totals_does_not_stretch_the_scale(read, count):
    stars = STARS[:count]
    reviews = read({"review": [*TEXTS[:count], ""], "stars": [*stars, sum(stars)]})
    assert reviews.choices["rating_scale"]["best"] == 5
    assert reviews.table.rating.tolist() == stars


def texts_read(source, **options):
    """Returns the texts that a report hands to its model, in the file's order."""
    model = Finder()
    answers = summarize(source, model=model, **options).read.answers
    in_file = [answer.text for own in answers.values() for answer in own]
    return sorted(model.read, key=in_file.index)


HOMES = [
    f"ann quux, {at + 1} elm road, near the {x} mill." for at, x in enumerate("abcdefgh")
]
NAMES = [f"{first} van der quux" for first in "ann bo cy di ed flo gus hal".split()]  # noqa: SIM905


@pytest.mark.filterwarnings("ignore:.*did not look like reviews")
@pytest.mark.parametrize("is_second_header", [False, True])
@pytest.mark.parametrize(
    "question",
    [
        "Address",
        "Please leave your name and address for the voucher",
        "Where should we send the prize, if you win it?",
        "Merci de laisser vos coordonnées pour le tirage au sort",
        "Bitte geben Sie hier Ihre Anschrift an",
        "Укажите ваш адрес, чтобы получить подарок",
        "ご住所をご記入ください",
    ],
)
def test_an_answer_about_who_someone_is_reaches_no_page(question, is_second_header):
    table = {"Stars": STARS, "Why?": TEXTS, question: HOMES}
    if is_second_header:
        table = {f"Q{at}": [x, *table[x]] for at, x in enumerate(table)}
    page = unpacked_page(summarize(table))
    assert TEXTS[0] in page
    assert "quux" not in page


@pytest.mark.parametrize(
    "question",
    [
        "Name one thing that we could do better",
        "How could we address your concerns?",
        "How well does the app run on your phone?",
        "user_review",
    ],
)
def test_a_question_that_only_sounds_personal_is_read(question):
    things = "boat", "long wait at the pier", "seat", "coffee on the top deck"
    answers = [f"The {thing} was bad, and nobody seemed to care." for thing in things]
    table = {"review": GOOD, question: answers}
    assert set(texts_read(table)) == set(GOOD + answers)


@pytest.mark.filterwarnings("ignore:.*were counted as empty")
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_personal_question_among_a_surveys_rows_is_not_read(is_nested):
    rows = [{"question": "How was the trip?", "said": x} for x in TEXTS]
    homes = [{"question": "What is your address?", "said": x} for x in HOMES]
    pairs = [{"form": [*pair]} for pair in zip(rows, homes, strict=True)]
    page = unpacked_page(summarize(pairs if is_nested else rows + homes))
    assert TEXTS[0] in page
    assert "quux" not in page


@pytest.mark.parametrize(
    "columns",
    [
        {"authorName": NAMES},
        {"who": [name.title() for name in NAMES]},
        {"Developer reply": TEXTS},
        {"ticket id": [f"case no {x} of may" for x in "abcdefgh"]},
    ],
)
def test_names_ids_and_replies_never_stand_in_for_reviews(columns):
    with pytest.raises(DataError, match="no column holds reviews"):
        summarize({"stars": STARS} | columns)
    with pytest.raises(DataError, match="there is no review with any text"):
        summarize({"stars": STARS, "review_text": [""] * 8} | columns)


@pytest.mark.filterwarnings("ignore:.*did not look like reviews")
def test_reviews_are_read_from_a_list_of_objects(tmp_path):
    reviews = []
    for name, text, stars, day in zip(NAMES, TEXTS, STARS, DAYS, strict=True):
        seconds = int(pd.Timestamp(f"{day} 12:00").timestamp())
        own = {
            "text": text,
            "lastModified": {"seconds": str(seconds), "nanos": 5000000},
            "starRating": stars,
            "reviewerLanguage": "en",
            "thumbsUpCount": 2,
            "deviceMetadata": {"productName": f"a phone owned by {name}"},
        }
        reply = {
            "text": f"We have passed this on to the crew, {name}.",
            "lastModified": {"seconds": str(seconds + 400000), "nanos": 0},
        }
        comments = [{"userComment": own}, {"developerComment": reply}]
        reviews.append({"authorName": name, "comments": comments})
    (tmp_path / "a.json").write_text(json.dumps({"reviews": reviews}))
    summary = summarize(tmp_path / "a.json")
    assert summary.reviews.rating.tolist() == STARS
    assert summary.reviews.date.dt.strftime("%Y-%m-%d").tolist() == DAYS
    assert "quux" not in unpacked_page(summary)
    assert texts_read(tmp_path / "a.json") == TEXTS
    assert (
        texts_read(tmp_path / "a.json", text_column="comments.userComment.text") == TEXTS
    )


def test_a_list_beside_a_rows_own_text_is_not_read():
    pairs = zip(GOOD, BAD, strict=True)
    rows = [{"text": own, "comments": [{"text": other}]} for own, other in pairs]
    assert texts_read(rows) == GOOD


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("0911223377,0911223388", "[phone],[phone]"),
        ("202 555 0153,202 555 0154", "[phone],[phone]"),
        ("WhatsApp9876543210", "WhatsApp[phone]"),
        ("0911223377.0911223388", "[phone]"),
        ("room 12,2025550160", "room 12,[phone]"),
        ("1-2025550160", "[phone]"),
        ("202  555  0150  now", "[phone]  now"),
        ("202\u200b555\u200b0150", "[phone]"),
        ("020 7946 0124 020 7946 0125", "[phone]"),
        ("a.org/?email=bob%40example.com&x=1", "a.org/?email=[e-mail]&x=1"),
        ("bob\u200b@\u200bexample.de", "[e-mail]"),
        ("bob<b>@</b>example.de", "[e-mail]"),
        ("1,250,000,000  or 3.14159265", "1,250,000,000  or 3.14159265"),
    ],
)
def test_a_contact_is_masked_whatever_touches_or_parts_it(typed, shown):
    assert texts_read([f"It was bad. Try {typed}"]) == [f"It was bad. Try {shown}"]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("It sounds <b>very</b> <I>tinny</I>.", "It sounds very tinny."),
        ('See <a href="x.html" download>this</a><br />now', "See this\nnow"),
        ("<ul><li>Slow</li><li>Loud</li></ul>", "Slow\n\nLoud"),
        ("<style>p {top: 0}</style><!-- x -->Too &lt;em&gt;loud", "Too loud"),
        ("I <3 it, as a < b and c > d", "I <3 it, as a < b and c > d"),
        ("If a <b and c> d, <sigh>", "If a <b and c> d, <sigh>"),
    ],
)
def test_html_is_removed_and_other_angle_brackets_stay(typed, shown):
    assert texts_read([typed]) == [shown]


def test_a_complaint_that_begins_like_a_non_answer_is_read():
    complaints = [
        "I can't see anything",
        "Cannot add comments",
        "Can't add text",
        "No response",
        "No answer at all",
        "Deleted",
        "No 👎",
    ]
    blanks = ["N/A", "Nothing to add so far.", "None none", "I have no cons", "[deleted]"]
    assert texts_read(complaints + blanks + ["R.A.S.", "特になし。", "--"]) == complaints


@pytest.mark.parametrize(
    "text",
    [
        "I can't log in to my account",
        "यह बहुत अच्छा ऐप है और मुझे पसंद है",
        "இந்த செயலி மிகவும் நன்றாக இருக்கிறது",
        "เข้าสู่ระบบบัญชีของฉันไม่ได้",
        "アカウントにログインできません",
    ],
)
@pytest.mark.parametrize(
    "others",
    [{}, {"id": range(8)}, {"date": DAYS}, {"date": DAYS[:1] * 8, "stars": [1] * 8}],
)
def test_each_persons_short_text_counts(text, others):
    assert len(summarize({"text": [text] * 8} | others).reviews) == 8


@pytest.mark.parametrize("other_days", [0, 8])
def test_an_outage_on_one_day_counts_everyone(other_days):
    rows = [{"text": x, "date": day} for x, day in zip(TEXTS, DAYS, strict=True)]
    rows = rows[:other_days]
    for store in ["north", "south"] * 15:
        rows.append({"text": "I can't log in", "date": DAYS[3], "store": store})
    assert len(summarize(rows).reviews) == other_days + 30


def test_texts_that_differ_in_an_emoji_or_a_vowel_mark_both_count():
    ends = ["👍", "👎", "दिल", "दाल", "👍"]
    texts = [f"{GOOD[0]} {GOOD[1]} {end}" for end in ends]
    assert summarize(texts).reviews.row.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("has_ids", "long_texts"), [(True, 0), (False, 1)])
def test_exports_that_overlap_count_as_one(has_ids, long_texts):
    rows = []
    for day, text in zip(DAYS, TEXTS, strict=True):
        texts = [f"{text} {BAD[0]}"] * long_texts + ["great app"] * 3 + ["too slow"]
        rows += [{"date": day, "text": x} for x in texts]
    if has_ids:
        rows = [row | {"id": at} for at, row in enumerate(rows)]
    assert len(summarize(rows + rows[len(rows) // 2 :]).reviews) == len(rows)


def test_short_texts_count_each_time_among_repeated_long_ones():
    long = [f"{text} {BAD[0]}" for text in TEXTS]
    assert len(summarize(long * 2 + ["great app"] * 10).reviews) == 18


def test_a_text_with_a_row_for_each_aspect_is_one_review():
    table = {"text": [BAD[0], BAD[0], BAD[2]], "aspect": ["boat", "crew", "seats"]}
    assert summarize(table).reviews.row.tolist() == [0, 2]


def test_half_an_emoji_in_a_table_is_replaced():
    assert texts_read([{"text": "Too slow \ud83d"}]) == ["Too slow \ufffd"]


def test_a_file_that_is_too_large_is_refused_before_it_is_read(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.write(b'text,stars\n"Bad" boat,1\n')
        file.truncate(513 * 2**20)
    with pytest.raises(DataError, match="the limit is 512 MiB"):
        summarize(tmp_path / "a.csv")


MANY_TEXTS = [f"{text} It was trip {at}." for at, text in enumerate(TEXTS * 5)]
SATISFACTION = [
    "Extremely dissatisfied",
    "Moderately dissatisfied",
    "Slightly dissatisfied",
    "Neither satisfied nor dissatisfied",
    "Slightly satisfied",
    "Moderately satisfied",
    "Extremely satisfied",
]


def never_asked(answers):
    raise AssertionError("The cells leave no doubt.")


@pytest.mark.filterwarnings("error")
def test_no_model_is_asked_where_the_cells_leave_no_doubt(read):
    table = {"id": range(8), "date": DAYS, "stars": STARS, "review": TEXTS}
    assert read(table, find_opinions=never_asked).table.rating.tolist() == STARS


def test_a_model_that_cannot_be_asked_is_owned_up_to(read):
    with pytest.warns(UserWarning, match="no model could be opened"):
        read({"review": TEXTS, "rating": STARS}, find_opinions=lambda answers: None)


@pytest.mark.filterwarnings("ignore:.*did not look like reviews")
def test_prose_without_opinions_is_no_review(read):
    jobs = [f"senior deck hand on the {x} line" for x in "abcdefgh"]
    assert read({"Munkakör": jobs, "Vélemény": TEXTS}).choices["texts"] == ["Vélemény"]
    with pytest.raises(DataError, match="no column holds reviews"):
        read({"Munkakör": jobs, "Csillag": STARS})


def test_tick_boxes_are_no_reviews(read):
    options = [
        "Longer trips at night",
        "A bar on the top deck",
        "More seats in the shade",
    ]
    ticked = [", ".join(options[at % 3 : at % 4 + 3]) for at in range(20)]
    with pytest.raises(DataError, match="no column holds reviews"):
        read({"n": range(20), "Which would you like us to add?": ticked})


def test_a_numbered_question_heads_answers(read):
    table = {"Question 1: Likes": GOOD, "Question 2: Dislikes": BAD}
    assert read(table).answers[0] == [(x, table[x][0], x) for x in table]


def test_a_copy_in_a_template_and_an_excerpt_are_not_read_twice(read):
    table = {
        "markdown": [f"## Boat {at}\n\n{text}" for at, text in enumerate(TEXTS)],
        "text": [text[:20] for text in TEXTS],
        "full_text": TEXTS,
    }
    assert read(table).choices["texts"] == ["full_text"]


@pytest.mark.parametrize(
    ("header", "cells", "ratings", "scale"),
    [
        (
            "Q1",
            ["Not at all likely - 0", "3", "8", "Extremely likely - 10"],
            [0, 3, 8, 10],
            (0, 10),
        ),
        ("Q1", SATISFACTION, [1, 2, 3, 4, 5, 6, 7], (1, 7)),
        ("Q1", SATISFACTION[1:], [2, 3, 4, 5, 6, 7], (1, 7)),
        (
            "Q1",
            ["Poor", "Fair", "Good", "Very good", "Excellent"],
            [1, 2, 3, 4, 5],
            (1, 5),
        ),
        ("Q1", ["1 - Very satisfied", "2", "5 - Very dissatisfied"], [5, 4, 1], (5, 1)),
        ("Q1", ["Sehr zufrieden", "Eher unzufrieden"], [5, 2], (1, 5)),
        ("score", ["good", "bad", "offered", "offered", "unoffered"], [1, 0], (0, 1)),
        ("Would you recommend us? (0-10)", [7, 6, 7, 7, 2], [7, 6, 7, 7, 2], (0, 10)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_scales_of_surveys(read, header, cells, ratings, scale):
    reviews = read({"review": TEXTS[: len(cells)], header: cells})
    assert reviews.table.rating.dropna().tolist() == ratings
    assert (reviews.record.worst_rating, reviews.record.best_rating) == scale
    assert reviews.counts.get("unread_rating", 0) == len(cells) - len(ratings)


def test_each_cell_that_gives_no_rating_is_counted(read):
    with pytest.warns(UserWarning, match="2 cell.* not ratings from 1 to 5.*'see me'"):
        reviews = read({"review": TEXTS, "stars": [*STARS[:5], "see me", "X7", ""]})
    assert reviews.counts["unread_rating"] == 2


def test_the_wording_of_a_question_tells_the_overall_rating(read):
    table = {
        "Q1": ["How satisfied are you with the food?", *STARS[::-1]],
        "Q2": ["Overall, on a scale of 1 to 7, how satisfied are you?", *STARS],
        "Q3": ["Why?", *TEXTS],
    }
    record = read(table).record
    assert (record.rating_columns, record.best_rating) == (["Q2"], 7)


def test_of_two_ratings_the_one_that_goes_with_the_texts_is_taken_or_neither(read):
    table = {"review": MANY_TEXTS, "food rating": [1, 5, 2, 4] * 10}
    assert read(table | {"trip rating": STARS * 5}).record.rating_columns == [
        "trip rating"
    ]
    table = {"review": MANY_TEXTS, "food rating": STARS * 5}
    with pytest.warns(UserWarning, match="as likely to be the overall.*--rating-column"):
        reviews = read(table | {"trip rating": [4, 5, 5, 5, 2, 1, 2, 1] * 5})
    assert reviews.table.rating.isna().all()


def test_a_mean_or_a_count_of_votes_is_no_rating(read):
    means = [3.4, 4.1, 2.9, 3.8, 4.6, 3.1, 4.4, 3.7]
    table = {"szerző rating": means, "Csillag rating": STARS, "review": TEXTS}
    assert read(table).table.rating.tolist() == STARS
    with pytest.warns(UserWarning, match="do not show whether 'score' is the rating"):
        reviews = read({"body": MANY_TEXTS, "score": [1, 2, 7, 3] * 10})
    assert reviews.table.rating.isna().all()


@pytest.mark.parametrize("months", [[1, 2, 11, 12], ["Jan", "Feb", "Nov", "Dec"]])
def test_a_date_may_stand_in_several_columns(read, months):
    table = {"year": [2024, 2025] * 2, "month": months, "review": GOOD}
    assert days_of(read(table))[1:3] == ["2025-02-01", "2024-11-01"]
    assert days_of(read(table | {"day": [3, 4, 5, 6]}))[1:3] == [
        "2025-02-04",
        "2024-11-05",
    ]


def test_a_column_of_dates_that_cannot_be_read_is_named(read):
    with pytest.warns(UserWarning, match="'date', such as 'week 0', are not dates"):
        read({"date": [f"week {at}" for at in range(8)], "review": TEXTS})


@pytest.mark.parametrize(
    "above", ["Reviews\n", "Exported by,Ann\nFilter,all\n\n", ",Which trip?,\n"]
)
def test_the_header_may_stand_below_other_lines(tmp_path, above):
    header = "Mi tetszett, és mi nem?"
    table = pd.DataFrame({"Kelt": DAYS, "Sorszám": range(8), header: TEXTS})
    (tmp_path / "a.csv").write_text(above + table.to_csv(index=False), "utf-8")
    reviews = read_reviews(tmp_path / "a.csv")
    assert (reviews.choices["texts"], days_of(reviews)) == ([header], DAYS)


def test_a_row_of_units_is_no_review(read):
    table = {"date": ["YYYY-MM-DD", *DAYS], "stars": ["1-5", *STARS]}
    assert days_of(read(table | {"review": ["free text", *TEXTS]})) == DAYS


def test_the_sheet_of_reviews_is_told_from_a_longer_list(tmp_path):
    firms = [f"NORTH {x} RIVER BOATS INC" for x in "ABCDEFGHIJKLMNOPQRST"]
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"no": range(20), "firm": firms}).to_excel(book, sheet_name="Firms")
        pd.DataFrame({"said": GOOD}).to_excel(book, sheet_name="Said")
    with pytest.warns(UserWarning, match="'Said' was read"):
        assert len(read_reviews(tmp_path / "a.xlsx").table) == 4


def test_listed_answers_keep_their_questions():
    rows = []
    for good, bad in zip(GOOD, BAD, strict=True):
        answers = [
            {"question": "What did you like?", "value": good},
            {"question": "What should we change?", "value": bad},
            {"question": "How many stars?", "value": 4},
        ]
        rows.append({"text": good[::-1], "answers": answers})
    reviews = read_reviews(rows)
    assert [answer[1:] for answer in reviews.answers[0][1:]] == [
        (GOOD[0], "What did you like?"),
        (BAD[0], "What should we change?"),
    ]
    assert reviews.table.rating.tolist() == [4] * 4


@pytest.mark.parametrize(
    ("typed", "own"),
    [
        ("Sound\n☐ Great music\n☑ Bad music", "Sound ☑ Bad music"),
        ("This video could not be loaded.\n\nNice strap.", "Nice strap."),
        ("Great kettle.READ MORE", "Great kettle."),
        ("Cold tea.\nReply from the manager: We love\nthe terrace!", "Cold tea."),
        ("No reply from the manager: rude. I will read more", None),
    ],
)
def test_a_sites_words_and_unticked_options_reach_no_model(typed, own):
    (text,) = texts_read([typed])
    assert text.split() == (own or typed).split()
    assert len(text) == len(typed)


def test_the_record_says_what_was_read_and_holds_each_warning(tmp_path):
    table = pd.DataFrame({"date": ["soon", *DAYS[1:]], "stars": STARS, "review": TEXTS})
    (tmp_path / "a.csv").write_text(table.to_csv(index=False) + "a,b,c,d\n")
    with pytest.warns(UserWarning) as caught:
        record = read_reviews(tmp_path / "a.csv", skip_bad_rows=True).record
    assert record.text_columns + record.date_columns == ["review", "date"]
    assert (record.rating_columns, record.worst_rating) == (["stars"], 1)
    assert record.rows_left_out == {"unreadable": 1}
    assert len(record.warnings) == len(caught) == 2
    assert "'soon'" in record.warnings[0]
    assert str(tmp_path) not in str(record)


@pytest.mark.download
@pytest.mark.thorough
def test_the_small_model_tells_a_text_and_the_best_end_of_a_scale(read):
    jobs = [f"senior deck hand on line {at} at the north pier" for at in range(40)]
    table = {"A": jobs, "B": MANY_TEXTS, "C": [6 - x for x in STARS] * 5}
    record = read(table, find_opinions=OpinionProbe()).record
    assert (record.text_columns, record.rating_columns) == (["B"], ["C"])
    assert record.best_rating == 1


def test_the_first_screen_says_what_was_read_and_repeats_each_warning():
    table = {
        "date": ["<soon>", *DAYS[1:], ""],
        "stars": [*STARS, 25],
        "said": [*TEXTS, ""],
    }
    with pytest.warns(UserWarning, match="<soon>"):
        page = summarize(table).to_html()
    top = lxml.html.fromstring(page[: page.index('id="fix-first"')])
    words = " ".join(top.body.text_content().split())
    assert "The texts are from said. The dates are from date." in words
    assert "from stars, taking 1 as worst and 5 as best. 1 row was left out." in words
    assert "1 date(s) in 'date' cannot be read, such as '<soon>'." in words


def survey_rows():
    """Returns a survey with a row for each answer, in the order of its questions."""
    answers = {
        "How would you rate the trip?": STARS * 5,
        "Which boat did you take?": ["The night ferry", "The river launch"] * 20,
        "Why did you give that rating?": MANY_TEXTS,
    }
    return [
        {"respondent": 900 + at, "question": question, "answer": answer}
        for question, cells in answers.items()
        for at, answer in enumerate(cells)
    ]


def test_a_rating_in_a_row_of_its_own_goes_to_its_respondents_text(read):
    reviews = read(survey_rows())
    assert [texts["answer"] for texts in reviews.table.texts] == MANY_TEXTS
    assert reviews.table.rating.tolist() == STARS * 5
    assert reviews.table.row.tolist() == list(range(80, 120))
    assert reviews.record.rows_left_out == {"closed_answer": 80}


def test_a_rating_in_a_row_of_its_own_is_not_used_without_a_respondent(read):
    with pytest.warns(UserWarning, match="rate the trip.*no column tells who"):
        reviews = read(pd.DataFrame(survey_rows()).drop(columns="respondent"))
    assert [texts["answer"] for texts in reviews.table.texts] == MANY_TEXTS
    assert reviews.table.rating.isna().all()


def test_the_subject_of_a_ticket_is_not_read_as_its_review(read):
    comments = [text if at % 2 else "" for at, text in enumerate(MANY_TEXTS)]
    subjects = [f"{BAD[at % 4]} Case {at * 'x'}" for at in range(40)]
    with pytest.warns(UserWarning, match="'Subject' did not look like reviews"):
        reviews = read({"Subject": subjects, "Comment": comments})
    assert reviews.record.text_columns == ["Comment"]


@pytest.mark.parametrize(
    ("titles", "columns"),
    [
        (["Love it", "Never again"], ["title", "review"]),
        (["Harbour tour", "Sunset cruise"], ["review"]),
    ],
)
def test_titles_that_repeat_are_read_if_they_hold_opinions(read, titles, columns):
    def find(answers):
        kinds = {"Love it": ["praise"], "Never again": ["complaint"]}
        return [kinds.get(answer.text, []) for answer in answers]

    reviews = read({"title": titles * 20, "review": MANY_TEXTS}, find_opinions=find)
    assert reviews.record.text_columns == columns


def test_no_warning_names_a_column_that_only_sounds_like_the_rating_in_use(read):
    table = {
        "recommendationid": range(5000, 5008),
        "satisfaction": STARS,
        "satisfaction_nps_group": ["Promoter"] * 4 + ["Detractor"] * 4,
        "review": TEXTS,
    }
    record = read(table).record
    assert (record.rating_columns, record.warnings) == (["satisfaction"], [])


@pytest.mark.parametrize(
    ("header", "ratings", "scale"),
    [
        ("Rating (1 = very good, 6 = failed)", [6, 5, 3, 1], (6, 1)),
        ("Rating, where 0 = poor and 10 = excellent", [1, 2, 4, 6], (0, 10)),
    ],
)
def test_a_header_that_labels_both_ends_gives_the_scale(read, header, ratings, scale):
    reviews = read({"review": TEXTS[:4], header: [1, 2, 4, 6]})
    assert reviews.table.rating.tolist() == ratings
    assert (reviews.record.worst_rating, reviews.record.best_rating) == scale
