"""The page in real browsers."""

import csv
import io
import json
import re
from unittest import mock
from urllib.parse import urlencode

import lxml.html
import pandas as pd
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from keras_cabsa.src.reviews.reading import source
from tests.reviews.stand_ins import hotel, summarize

HOSTILE = (
    "<img src=hostile onerror=\"document['title']='run'\"></style></details>"
    "</script><script>document['title']='run'</script>{{ 7 * 7 }}\u202e"
)
# Keeps what the page would download, since each browser saves files in its own way.
KEEP_DOWNLOAD = "URL.createObjectURL = blob => { window.saved = blob; return '#'; };"
KEEP_DOWNLOAD += "HTMLAnchorElement.prototype.click = () => {};"


def hostile_summary():
    """Reading strips tags from reviews, but the page must not rely on that."""
    with mock.patch.object(source, "mended", lambda text: text):
        return _hostile_summary()


def _hostile_summary():
    reviews = [
        f"=1+1 😡. The zebra {HOSTILE} was bad. {'W' * 400} {at}" for at in range(6)
    ]
    more = pd.DataFrame({"Date": hotel().Date[0], "site": HOSTILE, "review": reviews})
    table = pd.concat([hotel(), more]).rename(columns={"site": HOSTILE})
    return summarize(
        table, by=HOSTILE, text_column="review", topics={"x": ["onerror"], "bed": []}
    )


def test_a_notebook_gets_the_summary_escaped_and_without_a_script():
    page = lxml.html.fromstring(hostile_summary()._repr_html_())
    assert not page.xpath("//script | //img")
    assert HOSTILE in page.xpath("string(//blockquote[contains(., 'onerror')])")


def test_arabic_after_a_latin_word_runs_from_right_to_left():
    page = summarize(["The app was bad والتطبيق لا يعمل أبدا منذ التحديث"], topics="app")
    assert lxml.html.fromstring(page.to_html()).xpath("//blockquote/a/@dir") == ["rtl"]


class Page:
    def __init__(self, browser, folder):
        self.browser, self.path, self.run = (
            browser,
            folder / "a.html",
            browser.execute_script,
        )

    def open(self, summary, address=""):
        summary.save(self.path)
        self.browser.get("about:blank")
        self.browser.get(self.path.as_uri() + address)
        self.run(KEEP_DOWNLOAD)

    def all(self, css):
        return self.browser.find_elements("css selector", css)

    def one(self, css):
        return next(each for each in self.all(css) if each.is_displayed())

    def go(self, address):
        """Returns the number of reviews at an address."""
        self.run("document.getElementById('found').textContent = ''")
        self.run("location.hash = '#'; location.hash = arguments[0]", address)
        return self.count()

    def count(self):
        heading = "return document.getElementById('found').textContent"
        wait = WebDriverWait(self.browser, 30, 0.02)
        return int(
            wait.until(
                lambda _: self.run(heading)[:1].isdigit() and self.run(heading)
            ).split()[0]
        )

    def correct(self, button, **fields):
        self.one(button).click()
        for name, value in fields.items():
            self.one(f"dialog [name={name}]").clear()
            self.one(f"dialog [name={name}]").send_keys(value)
        self.one("#apply").send_keys(Keys.ENTER)

    def saved(self, button):
        self.one(button).click()
        return self.browser.execute_async_script("window.saved.text().then(arguments[0])")


@pytest.fixture(params=["chromium", "webkit"])
def page(request, tmp_path):
    return Page(request.getfixturevalue(request.param), tmp_path)


@pytest.mark.slow
def test_every_number_leads_to_that_many_reviews(page):
    page.open(summarize(hotel(), by="site"))
    links = page.run(
        "return [...document.querySelectorAll('.tally')].map(x => [x.hash, x.text])"
    )
    assert len(links) > 20
    for address, number in dict(links).items():
        assert page.go(address) == int(number), address


@pytest.mark.slow
def test_filters_by_keyboard_give_an_address_that_can_be_sent(page):
    table, summary = hotel(), summarize(hotel(), by="site")
    page.open(summary)
    page.one("header a[href^='#reviews']").send_keys(Keys.ENTER)
    assert page.count() == 60
    page.one("[name=search]").send_keys("WAITER")
    Select(page.one("[name=group]")).select_by_value("North")
    Select(page.one("[name=lowest]")).select_by_value("3")
    wanted = (
        table.review.str.contains("waiter") & (table.site == "North") & (table.stars >= 3)
    )
    assert page.count() == wanted.sum() > 1
    WebDriverWait(page.browser, 30, 0.05).until(lambda x: "lowest" in x.current_url)
    address = page.run("return location.hash") + "&since=2025-07-01"
    page.open(summary, address)
    assert 0 < page.count() == wanted[pd.to_datetime(table.Date) >= "2025-07-01"].sum()


@pytest.mark.slow
def test_hostile_text_stays_text_in_the_page_and_its_csv(page):
    filters = {"group": HOSTILE, "kind": "complaint"}
    page.open(hostile_summary(), "#reviews?" + urlencode(filters))
    assert page.count() == 6
    marks = page.run(
        "return [...document.querySelectorAll('#list mark')].map(x => x.textContent)"
    )
    assert marks[:2] == [f"zebra {HOSTILE}", "bad"]
    assert (page.browser.title != "run", page.all("img")) == (True, [])
    header, *rows = csv.reader(io.StringIO(page.saved("#save-rows")))
    assert [row[header.index("review")][:7] for row in rows] == ["'=1+1 😡"] * 6
    assert page.run("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.slow
def test_corrections_show_at_once_hold_on_a_rerun_and_carry_over(page):
    page.open(first := summarize(hotel()))
    found = first.findings.drop_duplicates("aspect", keep="last").set_index("aspect")
    bed, staff = found.topic["bed"], found.topic["staff"]
    page.go(f"#reviews?topic={staff}")
    page.correct("#rename-topic", topic=bed.upper())
    merged = first.findings.row[first.findings.topic.isin([bed, staff])].nunique()
    assert page.count() == merged
    page.correct("#rename-topic", topic="comfort")
    page.go("#reviews?problem=overpriced")
    page.correct("#rename-problem", problem="too dear")
    page.go("#reviews?row=0&kind=praise")
    page.correct(".move", topic="moved")
    corrections = json.loads(page.saved("#save-corrections"))
    page.run("location.hash = '#'")
    # WebKit's driver puts no space between a table's cells.
    assert re.search(r"too dear ?6 \(10%\)", page.one("#recounted").text)
    assert not page.all("#fix-first")[0].is_displayed()
    page.run("localStorage.clear()")

    again = summarize(hotel(), topics=corrections)
    topics = first.findings.topic.replace([bed, staff], "comfort")
    topics[first.findings.sentence == "The Wi-Fi was good."] = "moved"
    assert again.findings.topic.tolist() == topics.tolist()
    assert again.problems.set_index("problem").reviews["too dear"] == 6
    # Here other spellings are the commonest, so the topics would have other names.
    texts = [
        f"The {x} was bad on day {at}."
        for at, x in enumerate(["bed", "beds", "waiter", "staff"] * 3)
    ]
    for order in (1, -1):
        assert set(summarize(texts[::order], topics=corrections).findings.topic) == {
            "comfort"
        }


@pytest.mark.slow
def test_a_correction_survives_a_reload_and_can_be_undone(chromium, tmp_path):
    page = Page(chromium, tmp_path)
    summary = summarize(hotel())
    page.open(summary)
    page.go("#reviews?problem=overpriced")
    page.correct("#rename-problem", problem="too dear")
    page.open(summary, "#reviews?problem=too+dear")
    assert page.count() == 6
    page.one("#undo").click()
    assert page.go("#reviews?problem=overpriced") == 6
    assert page.go("#reviews?problem=too+dear") == 0
    assert "other corrections" in page.one("#notice").text
    page.open(summary)
    assert page.one("#fix-first")


@pytest.mark.slow
def test_search_order_going_back_and_print(chromium, tmp_path):
    page = Page(chromium, tmp_path)
    table = hotel().assign(review=hotel().review + " We don't know.")
    page.open(summarize(table))
    assert page.go("#reviews?search=“don’t know”") == 60
    assert page.one("#list mark").text == "don't know"
    assert page.go('#reviews?search="know we"') == 0
    page.go("#reviews?order=newest")
    assert page.one("#list a").text == "Review 60"
    page.run("dispatchEvent(new Event('beforeprint'))")
    assert len(page.all("#list > li")) == 60
    page.run("dispatchEvent(new Event('afterprint'))")
    page.one("#more").click()
    page.all("#list > li > p:first-child a")[-1].click()
    WebDriverWait(chromium, 30, 0.02).until(lambda _: page.count() == 1)
    chromium.back()
    WebDriverWait(chromium, 30, 0.02).until(lambda _: page.count() == 60)
    assert len(page.all("#list > li")) == 60
    assert page.run("return scrollY") > 1000


@pytest.mark.slow
def test_a_browser_that_cannot_unpack_the_reviews_says_so(chromium, tmp_path):
    page = Page(chromium, tmp_path)
    page.open(summarize(hotel()))
    page.run("delete window.DecompressionStream; location.hash = '#reviews?'")
    notice = WebDriverWait(chromium, 30, 0.02).until(
        lambda _: page.all("#notice")[0].text
    )
    assert "too old" in notice


@pytest.mark.slow
@pytest.mark.parametrize(("width", "height"), [(1280, 720), (375, 740)])
def test_screens_the_dark_and_print(chromium, tmp_path, width, height):
    page, emulate = Page(chromium, tmp_path), chromium.execute_cdp_cmd
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    emulate("Emulation.setDeviceMetricsOverride", screen)
    chromium.get_log("browser")
    page.open(hostile_summary())
    assert all(
        x.rect["y"] < height for x in page.all(".card h2")[: 4 if width > 900 else 1]
    )
    colour = "return getComputedStyle(document.body).backgroundColor"
    light = page.run(colour)
    dark = [{"name": "prefers-color-scheme", "value": "dark"}]
    emulate("Emulation.setEmulatedMedia", {"features": dark})
    assert page.run(colour) != light
    emulate("Emulation.setEmulatedMedia", {"media": "print", "features": dark})
    assert page.run(colour) == light
    assert page.run(
        "return arguments[0].every(x => x.checkVisibility())", page.all("blockquote")
    )
    emulate("Emulation.setEmulatedMedia", {"media": "", "features": []})
    page.run("document.querySelectorAll('details').forEach(x => x.open = true)")
    assert page.run("return document.documentElement.scrollWidth") <= width
    page.one("blockquote a").click()
    assert page.count() == 1
    page.go("#reviews?search=onerror")
    assert page.run("return document.documentElement.scrollWidth") <= width
    assert chromium.get_log("browser") == []


@pytest.mark.slow
def test_the_summary_shows_without_scripts(chromium, tmp_path):
    (summary := summarize(hotel())).save(tmp_path / "a.html")
    chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        chromium.get((tmp_path / "a.html").as_uri())
        text = chromium.find_element("css selector", "body").text
    finally:
        chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert summary.problems.problem[0] in text
    assert "Save as CSV" not in text
