"""Runs the right model over each review, through the cache."""

import contextlib
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from keras_cabsa.src.data.findings.fields import FieldType, kind_of
from keras_cabsa.src.data.text.language import is_foreign, languages_of
from keras_cabsa.src.data.text.sentences import sentence_around
from keras_cabsa.src.data.text.spans import MAX_TEXT_LENGTH
from keras_cabsa.src.reviews.findings_cache import FindingCache
from keras_cabsa.src.reviews.open_model import open_model
from keras_cabsa.src.reviews.reading.review_table import Reviews
from keras_cabsa.src.reviews.reading.source import Answer
from keras_cabsa.src.utils.folders import (
    ENGLISH_MODELS,
    MULTILINGUAL_MODEL,
    READY,
    ready_names,
)

CHARACTERS_AT_ONCE = 200_000
_LONGEST_QUOTE_MARGIN = 200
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
    model: Any,
    *,
    backbone: Any,
    exact: bool,
    cache: bool,
    progress: bool | None,
) -> Analysis:
    """With no `model`, or findings in the file, each language gets its ready model."""
    rows = [row for row, answers in reviews.answers.items() if answers]
    foreign = [row for row in rows if is_foreign(reviews.table.language[row])]
    model = reviews.stored if model is None else model
    if model is None:
        # Emoji alone are in no language, and need no second model.
        has_english = reviews.table.language.eq("en").any() or not foreign
        english = sorted({*rows} - {*foreign}) if has_english else []
        work = [
            (ENGLISH_MODELS[0], english),
            (MULTILINGUAL_MODEL, foreign if english else rows),
        ]
    else:
        work = [(model, rows)]
    tables, described, unread = [], [], []
    for name, own in (pair for pair in work if pair[1]):
        network = _loaded(name, backbone, exact)
        if foreign and model is not None and network.reads_english_only:
            unread, own = foreign, sorted({*own} - {*foreign})
            _warn_of_unread(network, len(foreign))
        if progress:
            print(
                f"{network.name}: {network.predictor.describe_device()}", file=sys.stderr
            )
        answers = [(row, answer) for row in own for answer in reviews.answers[row]]
        tables.append(_find_all(network, answers, cache, progress))
        described.append(_described(network) | {"reviews": len(own)})
    findings = pd.concat(tables).sort_values("row", kind="stable", ignore_index=True)
    described.sort(key=lambda each: -each["reviews"])
    return Analysis(findings, described, network.labels, unread)


def findings_by_review(
    model: Any, reviews: Sequence[Sequence[Answer]]
) -> list[tuple[list[Any], str | None]]:
    """Returns each review's findings, and its language if the model could not read it."""
    unread: list[str | None] = [None] * len(reviews)
    if model.reads_english_only:
        languages = languages_of(
            [" ".join(x.text for x in answers) for answers in reviews]
        )
        unread = [language if is_foreign(language) else None for language in languages]
    if any(unread):
        _warn_of_unread(model, sum(map(bool, unread)))
    asked = [
        (at, x) for at, answers in enumerate(reviews) for x in answers if not unread[at]
    ]
    found: list[list[Any]] = [[] for _ in reviews]
    keys = [(answer.text[:MAX_TEXT_LENGTH], answer.question) for _, answer in asked]
    for (at, answer), findings in zip(asked, _analyzed(model, keys), strict=True):
        found[at] += [{"column": answer.column} | each for each in findings]
    return [*zip(found, unread, strict=True)]


def _warn_of_unread(model: Any, count: int) -> None:
    warnings.warn(
        f"{model.name} reads English only, so {count:,} review(s) in other languages "
        f"were not read. {MULTILINGUAL_MODEL} reads them.",
        stacklevel=4,
    )


def _analyzed(model: Any, keys: Sequence[tuple[str, str | None]]) -> list[list[Any]]:
    with warnings.catch_warnings():  # The languages were told with more in view.
        warnings.filterwarnings("ignore", ".* reads English only, and")
        return model.analyze([text for text, _ in keys], questions=[x for _, x in keys])


def _loaded(model: Any, backbone: Any, exact: bool) -> Any:
    if isinstance(model, str | os.PathLike):
        model = open_model(model, backbone, exact=exact)
    if not model.finds_aspects:
        raise ValueError(
            f"{model.name} classifies the aspects that you name, and a report needs a "
            "model that finds them, such as reviews-base."
        )
    if not {"praise", "complaint"} <= {*map(kind_of, model.labels)}:
        raise ValueError(
            f"A report needs the labels negative and positive, and {model.name} has "
            f"{', '.join(model.labels)}. Train it with a label map (--label-map)."
        )
    return model


def _described(model: Any) -> dict[str, Any]:
    description = {"name": model.name, "training_data": list(model.training_data)}
    description["precision"] = model.predictor.precision()
    # A ready model that was trained further keeps its name, and not its scores.
    if model.name in ready_names() and len(model.training_data) == 1:
        description["scores"] = json.loads(
            (READY / model.name / "scores.json").read_bytes()
        )
    return description


def _find_all(
    model: Any, answers: Sequence[tuple[int, Answer]], cache: bool, progress: bool | None
) -> pd.DataFrame:
    # A report has no use for the others, and has many findings to hold.
    fields = [x for x in model.fields.finding if x.is_served or x.type is FieldType.QUOTE]
    names = [field.name for field in fields]

    def as_rows(text: str, findings: Sequence[Any]) -> list[tuple[Any, ...]]:
        quoted = (each | _quote(text, each) for each in findings)
        return [
            tuple(each[name] for name in (*names, "sentence_start")) for each in quoted
        ]

    distinct = dict.fromkeys((answer.text, answer.question) for _, answer in answers)
    store = FindingCache(fields, model.fingerprint() if cache else None)
    with contextlib.closing(store):
        stored = ((key, store.get(*key)) for key in distinct)
        found = {key: as_rows(key[0], own) for key, own in stored if own is not None}
        with tqdm(
            desc="Resuming" if found else "Reading",
            total=len(distinct),
            initial=len(found),
            unit=" texts",
            disable=progress if progress is None else not progress,
        ) as bar:
            for chunk in _chunks([key for key in distinct if key not in found]):
                new = dict(zip(chunk, _analyzed(model, chunk), strict=True))
                store.put(new)
                found |= {key: as_rows(key[0], own) for key, own in new.items()}
                bar.update(len(chunk))
    rows = [
        (row, x.column, *each) for row, x in answers for each in found[x.text, x.question]
    ]
    table = pd.DataFrame(
        rows, columns=["row", "column", *names, "sentence_start"], dtype=object
    )
    kinds = {"row": int, "start": "Int64", "end": "Int64", "confidence": float}
    return table.astype(kinds).round({"confidence": 6})


def _chunks(keys: Sequence[Any]) -> Iterator[list[Any]]:
    chunk, size = [], 0
    for key in keys:
        chunk.append(key)
        if (size := size + len(key[0])) >= CHARACTERS_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def spans_of(finding: Any) -> list[tuple[int, int]]:
    """Returns the aspect's span, if any, and each opinion's, or else the sentence's."""
    parts = [*([finding] if finding["aspect"] else []), *finding["opinions"]]
    if not parts:  # As for a category.
        start = finding["sentence_start"]
        return [(start, start + len(finding["sentence"]))]
    return [(part["start"], part["end"]) for part in parts]


def _quote(text: str, finding: Any) -> dict[str, Any]:
    """Returns the finding's sentence, or as much of it as makes a quote."""
    if not (finding["aspect"] or finding["opinions"]):
        sentence = (finding["sentence"] or text)[: 3 * _LONGEST_QUOTE_MARGIN]
        return {"sentence": sentence, "sentence_start": text.index(sentence)}
    spans = spans_of(finding)
    start, end = min(span[0] for span in spans), max(span[1] for span in spans)
    first, last = sentence_around(text, start, end)
    # People and their tools also break a line within a sentence.
    while first > max(start - _LONGEST_QUOTE_MARGIN, 0) and _runs_on(text, first):
        first = sentence_around(text, first - 1, first)[0]
    while last < min(end + _LONGEST_QUOTE_MARGIN, len(text)) and _runs_on(text, last):
        last = sentence_around(text, last, last + 1)[1]
    first, last = (
        max(first, start - _LONGEST_QUOTE_MARGIN),
        min(last, end + _LONGEST_QUOTE_MARGIN),
    )
    sentence = text[first:last].strip()
    return {"sentence": sentence, "sentence_start": text.index(sentence, first)}


def _runs_on(text: str, edge: int) -> bool:
    return text[edge].islower() and text[max(edge - 9, 0) : edge].rstrip()[-1:].isalnum()
