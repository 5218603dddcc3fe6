"""The `keras-cabsa` command. Each command imports the framework when it runs."""

import os
import sys
import warnings
from typing import Any

import typer

from keras_cabsa.cli import reports, scoring, training

app = typer.Typer(
    help="Aspect-based sentiment: train, score, explain and export models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    training.train,
    reports.evaluate,
    scoring.predict,
    reports.explain,
    training.export,
    reports.inspect,
    training.adapt,
):
    app.command()(command)


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning
    try:
        app(prog_name="keras-cabsa")
    except (ValueError, OSError, RuntimeError) as error:
        sys.exit(f"Error: {error}")


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
