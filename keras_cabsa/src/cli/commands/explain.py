"""The `explain` command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options
from keras_cabsa.src.utils.outputs import check_output


def explain(
    model: options.ModelFile,
    text: Annotated[str, Option()],
    aspect: Annotated[str, Option()],
    start: Annotated[int | None, Option(help="Picks one occurrence.")] = None,
    label: Annotated[str | None, Option(help="Default: the predicted one.")] = None,
    budget: Annotated[int | None, Option(help="The most evaluations to spend.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    as_json: options.AsJson = False,
    html: Annotated[Path | None, Option(help="Also write a page here.")] = None,
    audio: Annotated[Path | None, Option(help="For a model that takes sound.")] = None,
    backbone: options.Base = None,
) -> None:
    """Show how much each word contributes to a label."""
    if html:
        check_output(html, model, audio, backbone)
    classifier = options.load_model(model, backbone)
    explanation = cabsa.explain(
        classifier,
        text,
        aspect,
        start=start,
        label=label,
        budget=budget,
        seed=seed,
        audio=audio,
    )
    if html:
        html.write_text(explanation.to_html(), "utf-8")
    if as_json:
        print(json.dumps(explanation.to_dict()))
    else:
        explanation.show()
