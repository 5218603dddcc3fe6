"""The `export` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options
from keras_cabsa.src.utils.outputs import check_apart


def export(
    model: options.ModelFile,
    base: Annotated[
        Path, typer.Argument(file_okay=False, help="TF Serving's folder for the model.")
    ],
    backbone: options.Base = None,
) -> None:
    """Publish a SavedModel as the next version under BASE, and print its folder."""
    check_apart(base, model, backbone)
    print(f"Opening {model}.", file=sys.stderr)
    classifier = options.load_model(model, backbone)
    print("Tracing and writing the graph, which can take a minute.", file=sys.stderr)
    print(cabsa.serving.publish(classifier, base))
