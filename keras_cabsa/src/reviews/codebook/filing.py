"""A report's middle step: completes a codebook, and files every finding under it."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_cabsa.src.reviews.analysis import spans_of
from keras_cabsa.src.reviews.codebook import asking, overall
from keras_cabsa.src.reviews.codebook.entries import PROBLEM_KINDS, Codebook
from keras_cabsa.src.reviews.codebook.forms import Move, UserCodebook
from keras_cabsa.src.reviews.codebook.phrases import Phrases
from keras_cabsa.src.reviews.codebook.problems import file_problems, unknown_wordings
from keras_cabsa.src.reviews.codebook.topics import file_topics
from keras_cabsa.src.reviews.phrase_vectors import Embed
from keras_cabsa.src.reviews.reading.review_table import Reviews


class Filing(NamedTuple):
    """The findings with their topics and problems, and the codebook that decided.

    Attributes:
        findings: In the order of `rows`.
        rows: The reviews' rows, in an order that does not depend on the file's.
        given: The codebook as it was given, which may be empty.
        num_site_text: How many findings were dropped, as words that a site added.
        num_asked: How many clauses a chat model was sent, or None without one.
    """

    findings: pd.DataFrame
    rows: pd.Index
    codebook: Codebook
    given: Codebook
    num_site_text: int
    num_asked: int | None


def file_findings(
    read: Reviews,
    findings: pd.DataFrame,
    given: UserCodebook,
    embed: Embed,
    *,
    ask: asking.Ask | None = None,
    cache: bool = False,
) -> Filing:
    """Gives each finding its topic and its problem. The arguments are `summarize`'s."""
    codebook = copy.deepcopy(given.codebook)
    has_categories = "category" in findings
    if has_categories and not codebook.adds_topics:
        raise ValueError(
            "This model's categories are its topics, so drop `topics` (--topics)."
        )
    rows = _rows_by_content(read)
    order = np.argsort(rows.get_indexer(findings.row), kind="stable")
    findings = findings.iloc[order]
    is_site_text = overall.is_site_text(findings)
    findings = findings[~is_site_text].reset_index(drop=True)
    phrases = Phrases(findings, embed, read.table.language)
    if not has_categories:
        overall.set_apart(phrases, _product_names(read, codebook))
    _add_moves(codebook, given.moves, phrases, read)
    num_asked = None
    if ask is not None:
        wordings = unknown_wordings(codebook, phrases)
        num_asked = asking.extend(codebook, wordings, ask, cache=cache)
    problems = file_problems(codebook, phrases, may_add=ask is None)
    topics = file_topics(codebook, phrases, problems.problem)
    if codebook.adds_topics:
        # New topics draw some findings, as they would when the codebook is given back.
        topics = file_topics(codebook, phrases, problems.problem)
    findings = findings.assign(**problems, **topics)
    findings["saying"] = phrases.sayings
    findings["wording"] = phrases.wordings
    num_site_text = int(is_site_text.sum())
    return Filing(findings, rows, codebook, given.codebook, num_site_text, num_asked)


def _rows_by_content(read: Reviews) -> pd.Index:
    """Orders the reviews by what they hold, so that no tie goes by the file's order."""
    table = read.table
    columns = [table.texts, table.date, table.rating]
    if read.groups is not None:
        columns.append(read.groups)
    contents = pd.Series(map(repr, zip(*columns, strict=True)), table.index, dtype=object)
    return contents.sort_values(kind="stable").index


def _product_names(read: Reviews, codebook: Codebook) -> list[str]:
    """Returns the names of groups and brands, unless a user made them topics."""
    groups = [] if read.groups is None else read.groups.dropna().unique().tolist()
    own = {
        x.casefold() for topic in codebook.topics for x in (topic.name, *topic.examples)
    }
    return sorted(name for name in {*groups, *read.names} if name.casefold() not in own)


def _add_moves(
    codebook: Codebook, moves: Sequence[Move], phrases: Phrases, read: Reviews
) -> None:
    """Makes each finding that was moved an example of where it went."""
    findings = phrases.findings
    for move in moves:
        places = {
            (row, column)
            for row, texts in read.table.texts.items()
            for column, text in texts.items()
            if text == move.text
        }
        candidates = findings[findings.row.isin([row for row, _ in places])]
        for index, finding in candidates.iterrows():
            (start, _), *_ = spans_of(finding)
            if (finding.row, finding.column) not in places or start != move.start:
                continue
            wording = phrases.wordings[index]
            codebook.forget_example(wording)
            codebook.get_or_add_topic(move.topic).examples.append(wording)
            if move.problem:
                codebook.get_or_add_problem(move.problem, finding.kind).examples.append(
                    wording
                )
            elif finding.kind in PROBLEM_KINDS:
                codebook.no_problem.examples.append(wording)
