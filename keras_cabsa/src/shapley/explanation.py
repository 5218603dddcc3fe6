"""Explains one answer by the Shapley values of its words, and shows them in colour."""

import dataclasses
import html
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from rich.text import Text

from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.shapley.estimators import sentence_values
from keras_cabsa.src.shapley.game import WordGame
from keras_cabsa.src.utils.checks import check_choice, check_reads_text

EVALUATIONS_A_WORD = 40
MIN_DEFAULT_BUDGET = 512

Colour = tuple[int, int, int]
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_BLUE = (86, 180, 233)
_ORANGE = (230, 159, 0)
_PURPLE = (204, 121, 167)
_GREY = (170, 170, 170)
# For a label and against it. Blue always reads as praise, and orange as complaint.
_COLOURS = {"positive": (_BLUE, _ORANGE), "negative": (_ORANGE, _BLUE)}
# Values stay pale below this, so that noise does not look like evidence.
MIN_FULL_COLOUR = 0.05
_LISTED_WORDS = 8
_BOX = "display:inline-block;vertical-align:top;text-align:center;border-radius:4px"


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
        """Returns the fields as plain values, for JSON."""
        return dataclasses.asdict(self)

    def to_html(self) -> str:
        """Returns a standalone page."""
        return _html_page(self)

    def show(self) -> None:
        """Prints the text in colour, and the strongest words with their values."""
        import rich

        rich.get_console().print(self)

    def _repr_html_(self) -> str:
        return _html_fragment(self)

    def __rich__(self) -> Text:
        return _terminal_text(self)

    def __str__(self) -> str:
        return _terminal_text(self).plain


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
        audio: The text's sound file, for a model with audio. It is always present.
        model: A trained `AspectClassifier`.
        seed: Repeats the sampling for a text that is too long to enumerate.
    """
    check_reads_text(model, "explain")
    if label is not None:
        check_choice("label", label, model.labels)
    row = {"text": [text], "aspect": [aspect], "start": [start], "audio": [audio]}
    rows = as_dataset(row, labelled=False, categories=model.categories)
    example = rows[0]
    window = model.preprocessor.window(example)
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
        aspect=example.aspect,
        start=example.start,
        end=example.end,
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


class _Part(NamedTuple):
    """A stretch of the text. Only a word outside the aspect has a value."""

    text: str
    value: float | None = None
    is_aspect: bool = False


def _terminal_text(explanation: Explanation) -> Text:
    """Returns the text in colour, and then its strongest words with their values."""
    title = f"{explanation.aspect}: {explanation.label}, {explanation.probability:.1%}"
    text = Text(_one_line(title) + "\n\n")
    text.stylize("bold")
    for part in _parts(explanation):
        if part.is_aspect:
            style = "bold underline"
        elif part.value is None:
            style = ""
        else:
            style = f"#000000 on {_background(part.value, explanation)}"
        text.append(_one_line(part.text), style)
    text.append("\n\n")

    values = explanation.values
    ranked = sorted(range(len(values)), key=lambda index: -abs(values[index]))
    for index in ranked[:_LISTED_WORDS]:
        value = values[index]
        if value:
            line = f"{_points(value):>5} {_side(value):7} {explanation.label} "
            text.append(_one_line(line), f"#000000 on {_background(value, explanation)}")
            text.append(f" {_one_line(explanation.words[index])}\n")
    return text.append("\n" + _summary(explanation))


def _html_fragment(explanation: Explanation) -> str:
    """Returns the text in colour as one `div` with inline styles, for a notebook."""
    words = "".join(_html_part(part, explanation) for part in _parts(explanation))
    label = html.escape(explanation.label)
    sides = zip(("Points for", "Points against"), _colours(explanation), strict=True)
    legend = " ".join(
        f'<span style="{_BOX};padding:0 6px;background:rgb{colour}">{side} {label}</span>'
        for side, colour in sides
    )
    return (
        '<div style="font:15px/1.5 system-ui,sans-serif;color:#111;background:#fff;'
        'padding:16px;max-width:52em;overflow-wrap:anywhere">'
        f'<div style="font-size:18px"><b>{html.escape(explanation.aspect)}</b>: {label}, '
        f"{explanation.probability:.1%}</div>"
        f'<p dir="auto" style="font-size:20px">{words}</p>'
        f"<div>{legend}<br>{_summary(explanation)}</div></div>"
    )


def _html_page(explanation: Explanation) -> str:
    """Returns `_html_fragment` as a whole page."""
    title = html.escape(f"{explanation.aspect}: {explanation.label}")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n"
        f"{_html_fragment(explanation)}\n</html>\n"
    )


def _html_part(part: _Part, explanation: Explanation) -> str:
    text = html.escape(part.text)
    if part.is_aspect:
        return f'<b style="text-decoration:underline">{text}</b>'
    if part.value is None:
        return text
    return (
        f'<span style="{_BOX};padding:0 4px;margin-bottom:6px;background:'
        f'{_background(part.value, explanation)}">{text}<small style="display:block;'
        f'font-size:12px">{_points(part.value)} {_side(part.value)}</small></span>'
    )


def _parts(explanation: Explanation) -> Iterator[_Part]:
    """Yields the text in order: words with values, and the gaps between them."""
    text = explanation.text
    position, _ = explanation.offsets[0]
    if text[:position].strip():
        yield _Part("… ")
    for (start, end), value in zip(explanation.offsets, explanation.values, strict=True):
        yield _Part(text[position:start])
        if explanation.start <= start < explanation.end:
            yield _Part(text[start:end], is_aspect=True)
        else:
            yield _Part(text[start:end], value)
        position = end
    if text[position:].strip():
        yield _Part(" …")


def _one_line(text: str) -> str:
    return printable(re.sub(r"\s", " ", text))


def _colours(explanation: Explanation) -> tuple[Colour, Colour]:
    """Returns the colour of evidence for the label, and that of evidence against it."""
    return _COLOURS.get(explanation.label.lower(), (_PURPLE, _GREY))


def _background(value: float, explanation: Explanation) -> str:
    """Returns a hex colour, from white for no effect to full for the strongest word."""
    strongest = max(abs(each) for each in explanation.values)
    strength = abs(value) / max(strongest, MIN_FULL_COLOUR)
    colour_for, colour_against = _colours(explanation)
    full = colour_against if value < 0 else colour_for
    channels = [round(255 + (channel - 255) * strength) for channel in full]
    return "#" + bytes(channels).hex()


def _points(value: float) -> str:
    """Returns unsigned percentage points: "+25" beside "rude" would read as praise."""
    return f"{100 * abs(value):.1f}"


def _side(value: float) -> str:
    return "against" if value < 0 else "for"


def _summary(explanation: Explanation) -> str:
    method = "Exact" if explanation.exact else "Estimated"
    return (
        f"The aspect alone gives {explanation.baseline:.1%}, and the words add "
        f"{100 * sum(explanation.values):+.1f} points. {method} Shapley values, from "
        f"{explanation.evaluations:,} evaluations."
    )
