"""Why a model answered as it did."""

import dataclasses
import os
from typing import Any

import numpy as np

from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.shapley import colouring
from keras_cabsa.src.shapley.estimators import sentence_values
from keras_cabsa.src.shapley.game import WordGame
from keras_cabsa.src.utils.checks import check_choice, check_reads_text

EVALUATIONS_A_WORD = 40
MIN_DEFAULT_BUDGET = 512


@dataclasses.dataclass(frozen=True)
class Explanation:
    """Each word's Shapley value for one label: `baseline + sum(values) == probability`.

    It shows in colour in a notebook, through `show` in a terminal, and through
    `to_html` as a page.

    Args:
        aspect, start, end: The aspect as the text spells it, and its span, which is
            empty for a category.
        label, probability: What is explained, and the model's probability for it.
        values: One for each word. The aspect's own words get zero.
        evaluations: How many coalitions the model was run on.

    Attributes:
        baseline: The label's probability with the aspect alone.
        words: The words that the model read, as the text spells them. The aspect's
            are always present, and have the value 0.
        offsets: Each word's start and end in `text`.
        exact: Whether all coalitions were evaluated, rather than a sample.
        truncated: Whether the model read only a window of the text.
    """

    text: str
    aspect: str
    start: int
    end: int
    label: str
    probability: float
    baseline: float
    words: list[str]
    offsets: list[tuple[int, int]]
    values: list[float]
    exact: bool
    evaluations: int
    truncated: bool

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_html(self) -> str:
        """Returns a standalone page."""
        return colouring.html_page(self)

    def show(self) -> None:
        """Prints the text in colour, and the strongest words with their values."""
        import rich

        rich.get_console().print(self)

    def _repr_html_(self) -> str:
        return colouring.html_fragment(self)

    def __rich__(self) -> Any:
        return colouring.terminal_text(self)

    def __str__(self) -> str:
        return colouring.terminal_text(self).plain


def explain(
    model: AspectClassifier,
    text: str,
    aspect: str,
    *,
    start: int | None = None,
    label: str | None = None,
    budget: int | None = None,
    seed: int = 0,
    audio: str | os.PathLike[str] | None = None,
) -> Explanation:
    """Shares a label's probability among the words of `text`.

    Args:
        start: Picks one occurrence of `aspect`.
        label: The label to explain; by default the predicted one.
        budget: The most coalitions to evaluate. By default 40 a word, and at least
            512, which is exact for up to nine words.
        audio: The text's sound file, for a model that hears. It is always present.
        model: A trained `AspectClassifier`.
        seed: Repeats the sampling for a text that is too long to enumerate.
    """
    check_reads_text(model, "explain")
    if label is not None:
        check_choice("label", label, model.labels)
    row = {"text": [text], "aspect": [aspect], "start": [start], "audio": [audio]}
    rows = as_dataset(row, labelled=False, categories=model.categories)
    window = model.preprocessor.window(rows[0])
    game = WordGame(model, model.preprocessor.encode(rows))
    players = game.players(0)
    if budget is None:
        budget = max(EVALUATIONS_A_WORD * len(players), MIN_DEFAULT_BUDGET)
    result = sentence_values(game, budget=budget, seed=seed)
    column = result.full.argmax() if label is None else model.labels.index(label)
    values = np.zeros(len(window.words))
    values[players] = result.values[:, column]
    return Explanation(
        text=text,
        aspect=rows[0].aspect,
        start=rows[0].start,
        end=rows[0].end,
        label=model.labels[column],
        probability=float(result.full[column]),
        baseline=float(result.baseline[column]),
        words=[text[word.start : word.end] for word in window.words],
        offsets=[(word.start, word.end) for word in window.words],
        values=values.tolist(),
        exact=result.exact,
        evaluations=result.evaluations,
        truncated=window.truncated,
    )
