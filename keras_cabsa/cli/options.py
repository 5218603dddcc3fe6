"""The arguments and options that several commands share."""

import contextlib
import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import keras_cabsa
from keras_cabsa._core.files import is_stream
from keras_cabsa.cli import framework

if TYPE_CHECKING:
    from keras_cabsa.datasets import AspectDataset
    from keras_cabsa.datasets.rows import RowReader

ModelFile = Annotated[
    str,
    typer.Argument(
        help="A ready model such as reviews-base, a .keras file, or a preset's folder."
    ),
]
Base = Annotated[
    str | None, typer.Option(help="A folder with a preset's base, to work offline.")
]
Data = Annotated[
    str,
    typer.Argument(help="A file, or a named data set such as laptop14."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any setting, such as lora_rank=8."),
]
Epochs = Annotated[int | None, typer.Option(min=1, help="Default: the model's.")]
_Column = Annotated[
    str | None, typer.Option(metavar="HEADER", help="If its header is not a usual one.")
]


@dataclasses.dataclass
class Reading:
    """How to read a file: the arguments of `datasets.read`."""

    text_column: _Column = None
    aspect_column: _Column = None
    label_column: _Column = None
    start_column: _Column = None
    end_column: _Column = None
    audio_column: _Column = None
    label_map: Annotated[
        str | None, typer.Option(metavar="OLD=NEW,...", help="Rename labels.")
    ] = None
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Count bad rows instead of stopping.")
    ] = False
    sheet: Annotated[str | None, typer.Option(help="The xlsx sheet to read.")] = None
    encoding: Annotated[
        str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    no_header: Annotated[
        bool, typer.Option("--no-header", help="Columns are then named 1, 2 and so on.")
    ] = False
    whole_words: Annotated[
        bool, typer.Option("--whole-words", help='Do not find "tea" in "steak".')
    ] = False

    def read(self, data: str, split: str) -> "AspectDataset":
        """Reads a file, or that split of a named data set."""
        from keras_cabsa import datasets
        from keras_cabsa.datasets.reading import gather

        source: Any = data
        if is_named(data):
            source = datasets.load_split(data, split)
            if not self.label_map:
                return source
            source = source.to_frame()
        elif not Path(data).expanduser().exists():
            names = ", ".join(datasets.NAMES)
            raise ValueError(f"{data} is neither a file nor one of {names}.")
        return gather(self.stream(source), self.renames())

    def stream(self, source: Any) -> "RowReader":
        from keras_cabsa.datasets.rows import RowReader

        roles = ("text", "aspect", "label", "start", "end", "audio")
        columns = {role: getattr(self, f"{role}_column") for role in roles}
        options = self.skip_bad_rows, self.sheet, self.encoding, not self.no_header
        return RowReader(source, columns, *options, self.whole_words)

    def of_texts(self) -> dict[str, Any]:
        """Returns the arguments of `datasets.read_texts`."""
        names = ("text_column", "skip_bad_rows", "sheet", "encoding")
        return {name: getattr(self, name) for name in names} | {
            "header": not self.no_header
        }

    def renames(self) -> dict[str, str]:
        pairs = [pair.split("=") for pair in (self.label_map or "").split(",") if pair]
        if any(len(pair) != 2 or not pair[1].strip() for pair in pairs):
            raise ValueError(
                f"--label-map must look like 0=negative,1=positive, got {self.label_map}."
            )
        return {old: new.strip() for old, new in pairs}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's `reading` argument by the options that make it up."""
    shared = inspect.signature(Reading).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in shared})
        command(reading=reading, **arguments)

    own = [
        p for p in inspect.signature(command).parameters.values() if p.name != "reading"
    ]
    parameters = [*own, *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def is_named(data: str) -> bool:
    from keras_cabsa.datasets import NAMES

    return data in NAMES and not Path(data).is_file()


def check_apart(output: Path, *inputs: str | Path | None) -> None:
    """Refuses to write over an input, under any of its names, or over a file within."""
    if not output.exists():
        return
    for given in filter(None, inputs):
        path = Path(given).expanduser()
        within = path.iterdir() if path.is_dir() else ()
        if any(each.exists() and output.samefile(each) for each in (path, *within)):
            raise ValueError(
                f"Cannot write {output}: this command reads {given}, which would be "
                "lost. Name another place to write."
            )


def check_output(path: Path, *inputs: str | Path | None, is_folder: bool = False) -> None:
    check_apart(path, *inputs)
    if is_stream(path):
        return
    if path.is_dir() and not is_folder:
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: {path.parent} is not writable.")


def load_model(name: str, backbone: str | None) -> Any:
    framework.start()
    return keras_cabsa.models.load(name, compile=False, backbone=backbone)


def announce(model: Any) -> None:
    print(model.predictor.describe_device(), file=sys.stderr)


def progress_to_stderr() -> contextlib.AbstractContextManager[Any]:
    """Keras prints progress on standard output, which is for results."""
    return contextlib.redirect_stdout(sys.stderr)


def verbosity() -> int:
    """Returns Keras's `verbose`: a bar on a terminal, else a line an epoch."""
    return 1 if sys.stderr.isatty() else 2
