"""The `keras-cabsa` command. Each command imports the framework when it runs."""

import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer

import keras_cabsa
from keras_cabsa.src.cli.commands import (
    adapt,
    compare,
    evaluate,
    explain,
    export,
    inspect,
    predict,
    report,
    train,
)
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.utils import framework

app = typer.Typer(
    help="Aspect-based sentiment: sum up reviews, and train, explain and export models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    report.report,
    train.train,
    evaluate.evaluate,
    compare.compare,
    predict.predict,
    explain.explain,
    export.export,
    inspect.inspect,
    adapt.adapt,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"keras-cabsa {keras_cabsa.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Holds the options that come before a command."""


def main() -> None:
    """Runs a command, and ends with one plain line if its input is wrong."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    framework.tune_for_command()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # CSV has its own line ends, which Windows would otherwise translate again.
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    warnings.showwarning = _show_warning
    try:
        app(prog_name="keras-cabsa")
    except (ValueError, OSError, RuntimeError) as error:
        sys.exit(printable(f"Error: {error}", keep="\n"))


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    print(printable(f"Warning: {message}", keep="\n"), file=sys.stderr)
