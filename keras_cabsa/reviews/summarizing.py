"""The path from reviews to a `Summary`."""

import json
import os
import sys
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa._core.checks import check_choice
from keras_cabsa._core.ready import READY, ready_names
from keras_cabsa.reviews import counting, dates
from keras_cabsa.reviews.quotes import choose_quotes
from keras_cabsa.reviews.summary import Summary
from keras_cabsa.reviews.table import Reviews, read_reviews
from keras_cabsa.reviews.topics import OTHER, read_topics, with_glossary

QUOTES_A_LABEL = 4


def summarize(
    reviews: Any,
    *,
    model: Any = "reviews-base",
    topics: Any = None,
    by: str | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    encoder: Any = None,
    backbone: Any = None,
    cache: bool = True,
    progress: bool | None = None,
    **reading: Any,
) -> Summary:
    """Finds the opinions in reviews, and sums them up by topic. It needs no labels.

    Args:
        reviews: A list of texts, or a table or a file as `datasets.read_texts` takes.
        model: A model that finds aspects, or what `models.load` takes.
        topics: Names, a mapping from each name to example words, or a file or table of
            them. By default, at most 20 topics are found.
        by: A column, such as "product", whose groups to compare.
        date_column: The column of dates, if its header is not a usual one.
        date_order: "dmy" or "mdy", for dates such as 03/04/2025.
        encoder: The sentence encoder that compares findings with topics: `hf://owner/name`,
            a folder, or a function from phrases to unit vectors. By default, a MiniLM
            that suits the model's languages.
        backbone: Where the model's base is, if not under its stored name.
        cache: Whether to keep findings in the user's cache, so that a later or a killed
            run does not repeat them.
        progress: Whether to show a bar. By default, only on a terminal.
        **reading: The options of `datasets.read_texts`, such as `text_column`.
    """
    check_choice("date_order", date_order, (None, *dates.ORDERS))
    named = None if topics is None else [*map(with_glossary, read_topics(topics))]
    table = read_reviews(
        reviews, date_column=date_column, date_order=date_order, by=by, **reading
    )
    # These load the framework, which a file that is refused need not wait for.
    from keras_cabsa import models
    from keras_cabsa.reviews import analysis, assigning, embedding, grouping

    network = model
    if isinstance(model, str | os.PathLike):
        network = models.load(model, compile=False, backbone=backbone)
    _check(network)
    embed = encoder or embedding.default_encoder(network)
    embed = embed if callable(embed) else embedding.PhraseEncoder(embed)
    if progress:
        print(network.predictor.describe_device(), file=sys.stderr)
    findings = analysis.find_all(network, table.texts, cache=cache, progress=progress)
    phrases = assigning.Phrases(findings, embed)
    chosen = named or grouping.find_topics(phrases)
    findings = findings.join(assigning.assign(phrases, chosen))
    names = [topic.name for topic in chosen if named or topic.name in {*findings.topic}]
    summary = sum_up(table, findings, names, network.labels, _described(network))
    if named:  # So that the sheet of topics, given back, keeps the user's own words.
        own = {topic.name: topic.examples for topic in named}
        summary.topics["examples"] = [
            [*dict.fromkeys([*own.get(name, ()), *found])]
            for name, found in zip(
                summary.topics.topic, summary.topics.examples, strict=True
            )
        ]
    return summary


def _check(network: Any) -> None:
    if not network.finds_aspects:
        raise ValueError(
            f"{network.name} classifies the aspects that you name, and a report needs a "
            "model that finds them, such as reviews-base."
        )
    labels = network.labels
    if not (
        any(map(counting.is_praise, labels)) and any(map(counting.is_complaint, labels))
    ):
        raise ValueError(
            f"A report needs the labels negative and positive, and {network.name} has "
            f"{', '.join(labels)}. Train it with a label map (--label-map)."
        )


def _described(network: Any) -> dict[str, Any]:
    description = {"name": network.name, "training_data": list(network.training_data)}
    # A ready model that was trained further keeps its name, and not its scores.
    if network.name in ready_names() and len(network.training_data) == 1:
        description["scores"] = json.loads(
            (READY / network.name / "scores.json").read_bytes()
        )
    return description


def sum_up(
    reviews: Reviews,
    findings: pd.DataFrame,
    names: list[str],
    labels: tuple[str, ...],
    model: dict[str, Any],
) -> Summary:
    """Counts, tests and quotes findings that have their `topic`, `fit` and `cue`."""
    sizes = findings.groupby("topic").row.nunique()
    names = sorted((x for x in names if x != OTHER), key=lambda name: -sizes.get(name, 0))
    tally = counting.Tally(reviews, findings, names + [OTHER] * (OTHER in sizes), labels)
    lengths = np.array([*map(len, reviews.texts)])
    quoted = [
        index
        for _, own in findings.groupby(["topic", "label"])
        for index in choose_quotes(own, lengths, QUOTES_A_LABEL)
    ]
    silent = reviews.counts["reviews"] - reviews.counts["empty"] - findings.row.nunique()
    return Summary(
        reviews,
        findings.drop(columns=["fit", "cue"]),
        quoted,
        topics=tally.by_topic(),
        periods=tally.by_period(),
        groups=tally.by_group(),
        counts=reviews.counts | {"no_opinion": silent, "findings": len(findings)},
        labels=labels,
        model=model,
    )
