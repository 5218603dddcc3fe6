"""Runs the right model over each review, through the cache."""

import contextlib
import json
import operator
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from keras_cabsa.src.data.findings.fields import FieldType, Finding, kind_of
from keras_cabsa.src.data.text.language import is_foreign, languages_of
from keras_cabsa.src.data.text.sentences import sentence_around
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH
from keras_cabsa.src.reviews.cache import FindingCache, Query
from keras_cabsa.src.reviews.open_model import Model, open_on_own_base
from keras_cabsa.src.reviews.reading.review_table import Reviews
from keras_cabsa.src.reviews.reading.source import ReviewText
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.folders import (
    ENGLISH_MODELS,
    MULTILINGUAL_MODEL,
    READY,
    ready_names,
)

CHARACTERS_AT_ONCE = 200_000
# The most characters that a quote shows on each side of a finding.
_QUOTE_MARGIN = 200
# How far back from a line's start to look for the end of the line before.
_LINE_BREAK_REACH = 9
# What `spans_of` reads.
SPAN_COLUMNS = ["aspect", "start", "end", "opinions", "sentence", "sentence_start"]


class Analysis(NamedTuple):
    """One row a finding, the models that found them, and the rows that none read."""

    findings: pd.DataFrame
    models: list[dict[str, Any]]
    labels: tuple[str, ...]
    unread: list[int]


def analyze(
    reviews: Reviews,
    model: Model | AnyPath | None,
    *,
    backbone: AnyPath | Sequence[AnyPath] | None,
    exact: bool,
    cache: bool,
    progress: bool | None,
) -> Analysis:
    """Finds the opinions in every review. The arguments are those of `summarize`.

    With no `model`, and no findings in the file, each language gets its ready model.
    """
    rows = [row for row, answers in reviews.answers.items() if answers]
    foreign_rows = [row for row in rows if is_foreign(reviews.table.language[row])]
    other_rows = sorted(set(rows) - set(foreign_rows))
    chosen = reviews.stored if model is None else model
    has_english = reviews.table.language.eq("en").any()
    assignments: list[tuple[Model | AnyPath, list[int]]]
    if chosen is not None:
        assignments = [(chosen, rows)]
    elif foreign_rows and not has_english:
        # The other rows, such as emoji alone, need no second model.
        assignments = [(MULTILINGUAL_MODEL, rows)]
    else:
        assignments = [
            (ENGLISH_MODELS[0], other_rows),
            (MULTILINGUAL_MODEL, foreign_rows),
        ]
    backbones = [backbone] if isinstance(backbone, str | os.PathLike) else backbone or []

    tables = []
    descriptions = []
    unread_rows = []
    for finder, own_rows in assignments:
        if not own_rows:
            continue
        if isinstance(finder, str | os.PathLike):
            finder = open_on_own_base(
                finder, backbones, may_fetch=chosen is None, exact=exact
            )
        _check_suits_a_report(finder)
        if foreign_rows and chosen is not None and finder.reads_english_only:
            unread_rows = foreign_rows
            own_rows = other_rows
            _warn_of_unread(finder, len(unread_rows))
        if progress:
            print(f"{finder.name}: {finder.predictor.describe_device()}", file=sys.stderr)
        answers = [(row, answer) for row in own_rows for answer in reviews.answers[row]]
        tables.append(_table_of_findings(finder, answers, cache, progress))
        descriptions.append(_describe(finder) | {"reviews": len(own_rows)})
        labels = finder.labels
    findings = pd.concat(tables).sort_values("row", kind="stable", ignore_index=True)
    descriptions.sort(key=lambda description: -description["reviews"])
    return Analysis(findings, descriptions, labels, unread_rows)


def findings_by_review(
    model: Model, reviews: Sequence[Sequence[ReviewText]]
) -> list[tuple[list[Any], str | None]]:
    """Returns each review's findings, and its language if the model could not read it."""
    unread: list[str | None] = [None] * len(reviews)
    if model.reads_english_only:
        texts = [" ".join(answer.text for answer in answers) for answers in reviews]
        languages = languages_of(texts)
        unread = [language if is_foreign(language) else None for language in languages]
    num_unread = len(unread) - unread.count(None)
    if num_unread:
        _warn_of_unread(model, num_unread)
    readable = [
        (index, answer)
        for index, answers in enumerate(reviews)
        if not unread[index]
        for answer in answers
    ]
    queries = [(answer.text[:MAX_TEXT_LENGTH], answer.question) for _, answer in readable]
    found: list[list[Any]] = [[] for _ in reviews]
    for (index, answer), findings in zip(readable, _run(model, queries), strict=True):
        found[index] += [{"column": answer.column, **finding} for finding in findings]
    return list(zip(found, unread, strict=True))


def _warn_of_unread(model: Model, count: int) -> None:
    warnings.warn(
        f"{model.name} reads English only, so {count:,} review(s) in other languages "
        f"were not read. {MULTILINGUAL_MODEL} reads them.",
        stacklevel=4,
    )


def _run(model: Model, queries: Sequence[Query]) -> list[list[Finding]]:
    texts = [text for text, _ in queries]
    questions = [question for _, question in queries]
    with warnings.catch_warnings():  # The languages were told with more in view.
        warnings.filterwarnings("ignore", ".* reads English only, and")
        return model.analyze(texts, questions=questions)


def _check_suits_a_report(model: Model) -> None:
    if not model.finds_aspects:
        raise ValueError(
            f"{model.name} classifies the aspects that you name, and a report needs a "
            "model that finds them, such as reviews-base."
        )
    kinds = {kind_of(label) for label in model.labels}
    if not kinds >= {"praise", "complaint"}:
        raise ValueError(
            f"A report needs the labels negative and positive, and {model.name} has "
            f"{', '.join(model.labels)}. Train it with a label map (--label-map)."
        )


def _describe(model: Model) -> dict[str, Any]:
    """Returns what a report says of the model that made it."""
    description = {
        "name": model.name,
        "training_data": list(model.training_data),
        "precision": model.predictor.precision(),
    }
    # A ready model that was trained further keeps its name, and not its scores.
    if model.name in ready_names() and len(model.training_data) == 1:
        scores = READY / model.name / "scores.json"
        description["scores"] = json.loads(scores.read_bytes())
    return description


def _table_of_findings(
    model: Model,
    answers: Sequence[tuple[int, ReviewText]],
    use_cache: bool,
    progress: bool | None,
) -> pd.DataFrame:
    """Returns one row a finding, for pairs of a review's row and one of its texts."""
    # A report has no use for the other fields, and has many findings to hold.
    fields = [
        field
        for field in model.fields.finding
        if field.is_served or field.type is FieldType.QUOTE
    ]
    columns = [field.name for field in fields] + ["sentence_start"]
    get_columns = operator.itemgetter(*columns)
    # In int8, a batch's rows affect each other, so the file's order must not form them.
    queries = sorted({(x.text, x.question) for _, x in answers}, key=repr)
    cache = FindingCache(fields, model.fingerprint() if use_cache else None)
    values_by_query = {}
    with contextlib.closing(cache):
        for query, findings in _cached_or_new(model, queries, cache, progress):
            text, _ = query
            values_by_query[query] = [
                get_columns({**finding, **_quote(text, finding)}) for finding in findings
            ]
    rows = [
        (row, answer.column, *values)
        for row, answer in answers
        for values in values_by_query[answer.text, answer.question]
    ]
    table = pd.DataFrame(rows, columns=["row", "column", *columns], dtype=object)
    dtypes = {"row": int, "start": "Int64", "end": "Int64", "confidence": float}
    return table.astype(dtypes).round({"confidence": 6})


def _cached_or_new(
    model: Model, queries: Sequence[Query], cache: FindingCache, progress: bool | None
) -> Iterator[tuple[Query, Sequence[Finding]]]:
    """Yields each query's findings, and stores the new ones a chunk at a time."""
    cached = set()
    for query, findings in cache.get(queries):
        cached.add(query)
        yield query, findings
    with tqdm(
        desc="Resuming" if cached else "Reading",
        total=len(queries),
        initial=len(cached),
        unit=" texts",
        disable=None if progress is None else not progress,
    ) as bar:
        for chunk in _chunks(query for query in queries if query not in cached):
            new = dict(zip(chunk, _run(model, chunk), strict=True))
            cache.put(new)
            yield from new.items()
            bar.update(len(chunk))


def _chunks(queries: Iterable[Query]) -> Iterator[list[Query]]:
    """Groups the queries, with about `CHARACTERS_AT_ONCE` of text in each group."""
    chunk = []
    size = 0
    for text, question in queries:
        chunk.append((text, question))
        size += len(text)
        if size >= CHARACTERS_AT_ONCE:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk


def spans_of(finding: Mapping[str, Any]) -> list[tuple[int, int]]:
    """Returns the aspect's span, if any, and each opinion's, or else the sentence's."""
    spans = [(opinion["start"], opinion["end"]) for opinion in finding["opinions"]]
    if finding["aspect"]:
        return [(finding["start"], finding["end"]), *spans]
    if spans:
        return spans
    start = finding["sentence_start"]  # As for a category.
    return [(start, start + len(finding["sentence"]))]


def _quote(text: str, finding: Finding) -> dict[str, Any]:
    """Returns the finding's sentence, or as much of it as makes a quote."""
    if not (finding["aspect"] or finding["opinions"]):
        sentence = (finding["sentence"] or text)[: 3 * _QUOTE_MARGIN]
        return {"sentence": sentence, "sentence_start": text.index(sentence)}
    starts, ends = zip(*spans_of(finding), strict=True)
    earliest = max(min(starts) - _QUOTE_MARGIN, 0)
    latest = min(max(ends) + _QUOTE_MARGIN, len(text))
    start, end = sentence_around(text, min(starts), max(ends))
    # People and their tools also break a line within a sentence.
    while start > earliest and _sentence_continues(text, start):
        start, _ = sentence_around(text, start - 1, start)
    while end < latest and _sentence_continues(text, end):
        _, end = sentence_around(text, end, end + 1)
    start = max(start, earliest)
    sentence = text[start : min(end, latest)].strip()
    return {"sentence": sentence, "sentence_start": text.index(sentence, start)}


def _sentence_continues(text: str, edge: int) -> bool:
    """Tells whether a small letter at `edge` follows a word with no punctuation."""
    before = text[max(edge - _LINE_BREAK_REACH, 0) : edge].rstrip()
    return text[edge].islower() and before[-1:].isalnum()
