"""The `keras-cabsa` command. Each command imports the framework when it runs."""

import importlib
import io
import os
import sys
import warnings
from pathlib import Path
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
    reproduce,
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
    reproduce.reproduce,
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
    modules: Annotated[
        list[str] | None,
        typer.Option(
            "--import", metavar="MODULE", help="A module or .py file of your own classes."
        ),
    ] = None,
) -> None:
    """Holds the options that come before a command."""
    for module in modules or ():
        _import_own(module)


def _import_own(name: str) -> None:
    """Imports a .py file, or a module that is installed or in the working folder."""
    path = Path(name).expanduser()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise ValueError(f"Cannot import {name}: there is no such file.")
    framework.start()
    # An export's subprocess imports the module again, from the same search path.
    if is_file:
        sys.path.insert(0, str(path.resolve().parent))
    else:
        sys.path.append(str(Path.cwd()))
    try:
        importlib.import_module(path.stem if is_file else name)
    except ImportError as error:
        raise ValueError(f"Cannot import {name}: {error}.") from error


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
