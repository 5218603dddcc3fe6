"""Completes partly marked texts with a model's own findings, so that it keeps them."""

from collections.abc import Iterable, Iterator

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example, Opinion
from keras_cabsa.src.data.datasets.marks import Marks, marks_by_text
from keras_cabsa.src.data.findings.fields import Finding
from keras_cabsa.src.data.text.spans import Span
from keras_cabsa.src.models.aspect_classifier import AspectClassifier


def with_own_findings(rows: AspectDataset, model: AspectClassifier) -> AspectDataset:
    """Adds what `model` finds beside the marks of each text that is not fully marked.

    The words outside any mark teach a finder to find less. Unless its own findings teach
    the opposite, it loses them. The added aspects have no label, so only the user's rows
    teach how an aspect is judged.
    """
    if not model.finds_aspects or model.categories:
        return rows
    marks = marks_by_text(rows)
    texts = [text for text in marks if not marks[text].fully_marked]
    found = model.analyze(texts)
    # A finder that has not learned opinions must not be taught that there are none.
    if not any(finding["opinions"] for findings in found for finding in findings):
        return rows
    own: list[Example] = []
    for text, findings in zip(texts, found, strict=True):
        own.append(Example(text, 0, 0, opinions=(), fully_marked=True))
        own += _beside_marks(text, findings, marks[text])
    return rows + AspectDataset([], unlabelled=own)


def _beside_marks(text: str, findings: list[Finding], marks: Marks) -> Iterator[Example]:
    """Yields a row without a label for each finding, less what the marks overrule."""
    marked_opinions = [opinion.span for opinion, _ in marks.opinions or ()]
    marked = [*marks.aspects, *marked_opinions]
    for finding in findings:
        start = finding["start"] or 0
        end = finding["end"] or 0
        if _overlapping((start, end), marked_opinions):
            continue
        start, end = _overlapping((start, end), marks.aspects) or (start, end)
        opinions = tuple(
            Opinion(opinion["start"], opinion["end"], finding["label"])
            for opinion in finding["opinions"]
            if not _overlapping((opinion["start"], opinion["end"]), marked)
        )
        cells = {"kind": finding.get("kind")}
        yield Example(text, start, end, opinions=opinions, cells=cells)


def _overlapping(span: Span, others: Iterable[Span]) -> Span | None:
    """Returns the first of `others` that shares a character with `span`."""
    start, end = span
    for other_start, other_end in others:
        if start < other_end and other_start < end:
            return other_start, other_end
    return None
