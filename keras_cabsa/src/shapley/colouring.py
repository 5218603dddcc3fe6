"""An explanation as coloured text, for terminals and browsers."""

import html
import re
from collections.abc import Iterator
from typing import Any

from rich.text import Text

from keras_cabsa.src.data.text.characters import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_BLUE, _ORANGE, _PURPLE, _GREY = (
    (86, 180, 233),
    (230, 159, 0),
    (204, 121, 167),
    (170,) * 3,
)
# For a label and against it. Blue always reads as praise, and orange as complaint.
_COLOURS = {"positive": (_BLUE, _ORANGE), "negative": (_ORANGE, _BLUE)}
# Values stay pale below this, so that noise does not look like evidence.
MIN_FULL_COLOUR = 0.05


def _one_line(text: str) -> str:
    return printable(re.sub(r"\s", " ", text))


def _parts(explanation: Any) -> Iterator[tuple[str, float | None, bool]]:
    """Yields the text in order: words with values, and the gaps between them."""
    at = explanation.offsets[0][0]
    if explanation.text[:at].strip():
        yield "… ", None, False
    for (start, end), value in zip(explanation.offsets, explanation.values, strict=True):
        yield explanation.text[at:start], None, False
        is_aspect = explanation.start <= start < explanation.end
        yield explanation.text[start:end], None if is_aspect else value, is_aspect
        at = end
    if explanation.text[at:].strip():
        yield " …", None, False


def _colours(explanation: Any) -> tuple[tuple[int, ...], ...]:
    return _COLOURS.get(explanation.label.lower(), (_PURPLE, _GREY))


def _share(value: float) -> str:
    """Has no sign, since "+25" beside "rude" would read as praise."""
    return f"{100 * abs(value):.1f} {'against' if value < 0 else 'for'}"


def _colour(value: float, explanation: Any) -> str:
    strength = abs(value) / max(*map(abs, explanation.values), MIN_FULL_COLOUR)
    full = _colours(explanation)[int(value < 0)]
    return "#" + "".join(f"{round(255 + (x - 255) * strength):02x}" for x in full)


def _summary(explanation: Any) -> str:
    method = "Exact" if explanation.exact else "Estimated"
    return (
        f"The aspect alone gives {explanation.baseline:.1%}, and the words add "
        f"{100 * sum(explanation.values):+.1f} points. {method} Shapley values, from "
        f"{explanation.evaluations:,} evaluations."
    )


def terminal_text(explanation: Any) -> Text:
    text = Text(
        _one_line(
            f"{explanation.aspect}: {explanation.label}, {explanation.probability:.1%}"
        )
        + "\n\n"
    )
    text.stylize("bold")
    for part, value, is_aspect in _parts(explanation):
        style = "" if value is None else f"#000000 on {_colour(value, explanation)}"
        text.append(_one_line(part), "bold underline" if is_aspect else style)
    text.append("\n\n")
    ranked = sorted(
        zip(explanation.values, explanation.words, strict=True), key=lambda x: -abs(x[0])
    )
    for value, word in ranked[:8]:
        if value:
            points, side = _share(value).split()
            share = _one_line(f"{points:>5} {side:7} {explanation.label} ")
            text.append(share, f"#000000 on {_colour(value, explanation)}")
            text.append(f" {_one_line(word)}\n")
    return text.append("\n" + _summary(explanation))


def html_fragment(explanation: Any) -> str:
    box = "display:inline-block;vertical-align:top;text-align:center;border-radius:4px"
    words = []
    for part, value, is_aspect in _parts(explanation):
        part = html.escape(part)
        if is_aspect:
            part = f'<b style="text-decoration:underline">{part}</b>'
        elif value is not None:
            part = (
                f'<span style="{box};padding:0 4px;margin-bottom:6px;background:'
                f'{_colour(value, explanation)}">{part}<small style="display:block;'
                f'font-size:12px">{_share(value)}</small></span>'
            )
        words.append(part)
    label = html.escape(explanation.label)
    legend = " ".join(
        f'<span style="{box};padding:0 6px;background:rgb{colour}">{side} {label}</span>'
        for side, colour in zip(
            ("Points for", "Points against"), _colours(explanation), strict=True
        )
    )
    return (
        '<div style="font:15px/1.5 system-ui,sans-serif;color:#111;background:#fff;'
        'padding:16px;max-width:52em;overflow-wrap:anywhere">'
        f'<div style="font-size:18px"><b>{html.escape(explanation.aspect)}</b>: {label}, '
        f"{explanation.probability:.1%}</div>"
        f'<p dir="auto" style="font-size:20px">{"".join(words)}</p>'
        f"<div>{legend}<br>{_summary(explanation)}</div></div>"
    )


def html_page(explanation: Any) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(f'{explanation.aspect}: {explanation.label}')}</title>\n"
        f"{html_fragment(explanation)}\n</html>\n"
    )
