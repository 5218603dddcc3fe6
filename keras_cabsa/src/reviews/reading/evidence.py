"""Asks a model what a sample of texts says, where the cells alone leave doubt."""

import math
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_TEXTS_OF_A_COLUMN = 30
_RATED_REVIEWS = 120
_MAX_TEXT_LENGTH = 400


class ReviewText(NamedTuple):
    """One of a review's texts, and the question that it answers, if any."""

    column: str
    text: str
    question: str | None


# Gives the `kind` of each finding in each text, or None if no model can read them. It is
# called only in doubt, so it should open its model on the first call.
FindOpinions = Callable[[Sequence[ReviewText]], list[list[str]] | None]


class Agreement(NamedTuple):
    """How a column's values go with the opinions in their reviews.

    Attributes:
        correlation: Pearson's, between the values and the reviews' polarities.
        reviews: How many reviews it rests on.
    """

    correlation: float = 0
    reviews: int = 0

    @property
    def z_score(self) -> float:
        """Fisher's z, which is standard normal if the values go with nothing."""
        bounded = min(max(self.correlation, -0.95), 0.95)
        return math.atanh(bounded) * math.sqrt(max(self.reviews - 3, 0))


def _draw_order(text: str) -> int:
    """Orders texts as if at random, and the same whatever the order of the rows."""
    return zlib.crc32(text.encode(errors="replace"))


def _shortened(answer: ReviewText) -> ReviewText:
    text = answer.text[:_MAX_TEXT_LENGTH].encode(errors="replace").decode()
    return answer._replace(text=text)


def opinion_share(
    find_opinions: FindOpinions, column: str, texts: Sequence[str]
) -> float | None:
    """Returns the share of a column's texts that praise, complain or ask, if known."""
    sample = sorted(set(texts), key=_draw_order)[:_TEXTS_OF_A_COLUMN]
    found = find_opinions([_shortened(ReviewText(column, text, None)) for text in sample])
    if not found:
        return None
    return sum(bool(set(kinds) - {"mention"}) for kinds in found) / len(found)


def polarities(
    find_opinions: FindOpinions, reviews: Sequence[Sequence[ReviewText]]
) -> dict[int, float] | None:
    """Returns from -1 to 1 for a sample of the reviews with opinions, by their index."""
    rows = [row for row, answers in enumerate(reviews) if answers]
    if len(rows) <= 3:
        return {}  # No correlation of so few can count, so no model need open.
    rows.sort(key=lambda row: _draw_order(reviews[row][0].text))
    asked = [(row, answer) for row in rows[:_RATED_REVIEWS] for answer in reviews[row]]
    found = find_opinions([_shortened(answer) for _, answer in asked])
    if found is None:
        return None
    kinds_by_row: dict[int, list[str]] = {}
    for (row, _), kinds in zip(asked, found, strict=True):
        kinds_by_row.setdefault(row, []).extend(kinds)
    result = {}
    for row, kinds in kinds_by_row.items():
        praise = kinds.count("praise")
        complaints = kinds.count("complaint")
        if praise or complaints:
            result[row] = (praise - complaints) / (praise + complaints)
    return result


def agreement(values: Sequence[float | None], by_row: dict[int, float]) -> Agreement:
    """Correlates a column's values with the `polarities` of the same rows."""
    rows = [row for row in by_row if values[row] is not None]
    ratings = [values[row] for row in rows]
    opinions = [by_row[row] for row in rows]
    if len(set(ratings)) < 2 or len(set(opinions)) < 2:
        return Agreement()
    correlation = np.corrcoef(np.array(ratings), np.array(opinions))[0, 1]
    return Agreement(float(correlation), len(rows))
