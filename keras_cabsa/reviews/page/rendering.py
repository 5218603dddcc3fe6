"""Fills the page's templates. Jinja escapes every value, so a review stays text."""

import functools
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

import keras_cabsa
from keras_cabsa._core.intervals import wilson_interval
from keras_cabsa.reviews import changes
from keras_cabsa.reviews.counting import is_complaint, is_praise
from keras_cabsa.reviews.themes.topics import OTHER

HEADLINES = 3
# Of whole reviews. Escaped, it keeps the page under 10 MB.
MAX_CHARACTERS = 1_200_000


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": "{:.0%}".format}
    return environment


def render(summary: Any, template: str) -> str:
    quotes, days = [*_quotes(summary)], summary.reviews.days
    topics = [_topic(summary, at, quotes) for at in range(len(summary.topics))]
    named = [topic for topic in topics if topic["topic"] != OTHER]

    def most(kind: str, other: str) -> list[dict[str, Any]]:
        """A topic is listed for its many reviews, unless twice as many disagree."""
        listed = [x for x in named if 2 * x[kind] > x[other]]
        return sorted(listed, key=lambda x: (x[kind] <= x[other], -x[kind]))[:HEADLINES]

    return (
        _templates()
        .get_template(template)
        .render(
            reviews=summary.reviews,
            counts=summary.counts,
            model=summary.model,
            span=None if days is None else (days.min(), days.max()),
            topics=topics,
            widest=max([1, *(topic["reviews"] for topic in topics)]),
            praised=most("praise", "complaints"),
            faulted=most("complaints", "praise"),
            changed=sorted(
                (x for x in named if x["change"]),
                key=lambda x: (x["change"] != "worse", x["p_value"]),
            ),
            unlike=[
                (x, group) for x in named for group in x["groups"] if group["change"]
            ],
            level=changes.LEVEL,
            shuffles=changes.SHUFFLES,
            version=keras_cabsa.__version__,
        )
    )


def _topic(summary: Any, at: int, quotes: list[dict[str, Any]]) -> dict[str, Any]:
    name = summary.topics.topic[at]

    def rows_of(table: pd.DataFrame | None) -> list[dict[str, Any]]:
        rows = [] if table is None else table[table.topic == name].to_dict("records")
        for row in rows:
            row["praise"] = sum(row[x] for x in summary.labels if is_praise(x))
            row["complaints"] = sum(row[x] for x in summary.labels if is_complaint(x))
        return rows

    (topic,) = rows_of(summary.topics)
    found = summary.found[summary.found.topic == name]
    # A review may hold both "negative" and "very negative".
    rows = {
        kind: found.row[found.label.map(test).astype(bool)].unique()
        for kind, test in (("praise", is_praise), ("complaints", is_complaint))
    }
    for kind, own in rows.items():
        topic[kind] = len(own)
        topic[f"{kind}_interval"] = wilson_interval(len(own), topic["reviews"])
    periods = rows_of(summary.periods)
    shares = (
        max(x["praise"], x["complaints"]) / max(x["all_reviews"], 1) for x in periods
    )
    if (days := summary.reviews.days) is not None:
        is_late = days.rank(pct=True) > 0.5 + 0.5 / days.count()
        topic["halves"] = [
            {"all": half.sum(), "from": days[half].min(), "to": days[half].max()}
            | {kind: half[own].sum() for kind, own in rows.items()}
            for half in (days.notna() & ~is_late, is_late)
        ]
    return topic | {
        "id": f"topic-{at + 1}",
        "periods": periods,
        "tallest": max([0.01, *shares]),
        "groups": rows_of(summary.groups),
        "quoted": [quote for quote in quotes if quote["topic"] == name],
    }


def _quotes(summary: Any) -> Iterator[dict[str, Any]]:
    reviews, quotes = summary.reviews, summary.quoted.to_dict("records")
    lengths = [len(reviews.texts[quote["row"]]) for quote in quotes]
    most = (
        max(lengths)
        if 0 < sum(lengths) <= MAX_CHARACTERS
        else MAX_CHARACTERS // max(len(quotes), 1)
    )
    for quote in quotes:
        row, first = quote["row"], quote["sentence_start"]
        text = reviews.texts[row]
        marks = [(x["start"], x["end"], "opinion") for x in quote["opinions"]]
        marks += [(quote["start"], quote["end"], "aspect")] * bool(quote["aspect"])
        start = max(min(first - most // 2, len(text) - most), 0)
        day = None if reviews.days is None else reviews.days[row]
        group = None if reviews.groups is None else reviews.groups[row]
        label = quote["label"]
        yield quote | {
            "kind": "praise"
            if is_praise(label)
            else "complaints"
            if is_complaint(label)
            else "neutral",
            "parts": _parts(text, first, first + len(quote["sentence"]), marks),
            "whole": _parts(text, start, min(start + most, len(text)), marks),
            "is_cut": len(text) > most,
            "day": None if pd.isna(day) else day,
            "group": None if pd.isna(group) else group,
        }


def _parts(
    text: str, start: int, end: int, marks: list[tuple[int, int, str]]
) -> list[tuple[str, str | None]]:
    """Cuts `text[start:end]` at the marks, and says what each part is."""
    edges = {start, end, *(at for mark in marks for at in mark[:2] if start < at < end)}
    return [
        (
            text[a:b],
            next((kind for first, last, kind in marks if first <= a < last), None),
        )
        for a, b in pairwise(sorted(edges))
    ]
