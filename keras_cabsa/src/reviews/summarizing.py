"""The path from reviews to a `Summary`."""

import sys
from collections.abc import Iterable
from typing import Any

from keras_cabsa.src.data.text.language import is_foreign
from keras_cabsa.src.reviews import analysis
from keras_cabsa.src.reviews.codebook.asking import Ask, Command
from keras_cabsa.src.reviews.codebook.filing import file_findings
from keras_cabsa.src.reviews.codebook.forms import read_codebook
from keras_cabsa.src.reviews.open_model import opened_encoder
from keras_cabsa.src.reviews.opinion_probe import OpinionProbe
from keras_cabsa.src.reviews.reading.review_table import read_reviews
from keras_cabsa.src.reviews.summary import Summary
from keras_cabsa.src.utils.folders import ENGLISH_ENCODER, MULTILINGUAL_ENCODER

# With more findings in other languages than this, topics need the multilingual encoder.
_FOREIGN_SHARE = 0.05


def summarize(
    reviews: Any,
    *,
    text_column: str | Iterable[str] | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    today: Any = None,
    rating_column: str | None = None,
    best_rating: float | None = None,
    by: str | None = None,
    since: Any = None,
    until: Any = None,
    keep: Iterable[str] = (),
    topics: Any = None,
    ask: Ask | str | None = None,
    ask_timeout: float = 900,
    model: Any = None,
    encoder: Any = None,
    backbone: Any = None,
    full_precision: bool = False,
    cache: bool = True,
    progress: bool | None = None,
    **reading: Any,
) -> Summary:
    """Finds the opinions in reviews, and says what to fix first. It needs no labels.

    Args:
        reviews: A list of texts, a DataFrame or a file.
        text_column, date_column, rating_column: By default, these are found by their
            cells. There may be several columns of text.
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/25.
        today: The day on which the file was made, for dates such as "3 weeks ago".
        best_rating: The best value of the scale. By default, the texts tell.
        by: A column, such as "product", whose groups to compare.
        since, until: The first and the last day to report on, as "2025-01-31".
        keep: More columns to copy into the report. No other reaches it.
        topics: A codebook, such as `summary.codebook` or the file that the page saves.
            Or topics alone: names, a mapping from each name to example words, or a file
            or table of them. By default, topics and problems are found.
        ask: A chat model that writes the problems: a function from a prompt to an
            answer, or a command that reads the one and prints the other. It is sent
            the masked clauses of complaints and requests.
        ask_timeout: How many seconds that command may take.
        model: A model that finds aspects, or what `models.load` takes. By default, each
            review goes to the ready model for its language.
        encoder: The sentence encoder that compares findings: `hf://owner/name`, a folder,
            or a function from phrases to unit vectors. By default, a MiniLM.
        backbone: Where the model's base is, if not under its stored name. Of a list,
            each model takes the one that has the hash of its own base.
        full_precision: Whether to compute in float32. By default, a CPU runs the ready
            models and the usual encoders in int8, which is faster.
        cache: Whether to keep findings in the user's cache, so that a later or a killed
            run does not repeat them.
        progress: Whether to show a bar. By default, only on a terminal.
        **reading: Other options of `datasets.read_texts`, such as `sheet`.
    """
    given = read_codebook(topics)
    if isinstance(ask, str):
        ask = Command(ask, ask_timeout)
    if not (ask is None or callable(ask)):
        raise ValueError(f"`ask` must be a function or a command, got {ask!r}.")
    probe = OpinionProbe(model, backbone, exact=full_precision)
    read = read_reviews(
        reviews,
        text_column=text_column,
        date_column=date_column,
        date_order=date_order,
        today=today,
        rating_column=rating_column,
        best_rating=best_rating,
        by=by,
        since=since,
        until=until,
        keep=keep,
        find_opinions=probe,
        **reading,
    )
    if progress:
        print(read.described(), file=sys.stderr)
    analyzed = analysis.analyze(
        read,
        probe.model,
        backbone=backbone,
        exact=full_precision,
        cache=cache,
        progress=progress,
    )
    if encoder is None:
        foreign = read.table.language[analyzed.findings.row].map(is_foreign)
        is_english = foreign.sum() <= _FOREIGN_SHARE * len(foreign)
        encoder = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
    with opened_encoder(encoder, exact=full_precision, cache=cache) as embed:
        filing = file_findings(
            read, analyzed.findings, given, embed, ask=ask, cache=cache
        )
    return Summary(read, analyzed, filing)
