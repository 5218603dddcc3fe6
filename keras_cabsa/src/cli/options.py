"""The arguments and options that several commands share."""

import contextlib
import dataclasses
import functools
import inspect
import json
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import keras_cabsa
from keras_cabsa.src.serving.versions import find_version, read_description
from keras_cabsa.src.utils import framework

if TYPE_CHECKING:
    from keras_cabsa.src.data.datasets.dataset import AspectDataset
    from keras_cabsa.src.data.datasets.rows import RowReader
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier
    from keras_cabsa.src.reviews.open_model import Model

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
    str | None, typer.Option(metavar="HEADER", help="If it is not found.")
]


@dataclasses.dataclass
class Reading:
    """How to read a file, as in `datasets.read` and `reviews.summarize`."""

    text_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADER", help="If it is not found. Reviews may have several."
        ),
    ] = None
    date_column: _Column = None
    date_order: Annotated[
        str | None,
        typer.Option(metavar="dmy|mdy|ymd", help="For dates such as 03/04/25."),
    ] = None
    today: Annotated[
        str | None, typer.Option(metavar="DATE", help='For dates such as "3 weeks ago".')
    ] = None
    rating_column: _Column = None
    best_rating: Annotated[
        float | None, typer.Option(help="The best value on the ratings' scale.")
    ] = None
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
    encoding: Annotated[str | None, typer.Option(help="If it is not recognised.")] = None
    no_header: Annotated[
        bool, typer.Option("--no-header", help="Columns are then named 1, 2 and so on.")
    ] = False
    fully_marked: Annotated[
        bool,
        typer.Option("--fully-marked", help="The rows mark every aspect of their texts."),
    ] = False
    categories: Annotated[
        bool,
        typer.Option("--categories", help="Aspects are from a fixed list, and no spans."),
    ] = False

    def for_model(self, name: str | None) -> "Reading":
        """Returns these options, with `categories` if a stored model takes those."""
        if name and _has_categories(_stored_config(Path(name).expanduser())):
            return dataclasses.replace(self, categories=True)
        return self

    def read(self, data: str, split: str) -> "AspectDataset":
        """Reads a file, or that split of a named data set."""
        from keras_cabsa.src.data.datasets import named
        from keras_cabsa.src.data.datasets.reading import gather

        if is_named(data):
            rows = named.load_split(data, split)
            if not self.label_map:
                return rows
            reading = dataclasses.replace(self, categories=bool(rows.categories))
            return gather(reading.stream(rows.to_frame()), self.renames())
        if not Path(data).expanduser().exists():
            names = ", ".join(named.NAMES)
            raise ValueError(f"{data} is neither a file nor one of {names}.")
        return gather(self.stream(data), self.renames())

    def stream(self, source: Any) -> "RowReader":
        """Returns a reader of a file's or a table's rows of text and aspect."""
        from keras_cabsa.src.data.datasets.rows import RowReader

        columns = {
            "aspect": self.aspect_column,
            "label": self.label_column,
            "start": self.start_column,
            "end": self.end_column,
            "audio": self.audio_column,
            "text": self.text_column[0] if self.text_column else None,
        }
        return RowReader(
            source,
            columns,
            fully_marked=self.fully_marked,
            categories=self.categories,
            **self.of_file(),
        )

    def of_file(self) -> dict[str, Any]:
        """Returns the arguments that every reader of a file takes."""
        return {
            "skip_bad_rows": self.skip_bad_rows,
            "sheet": self.sheet,
            "encoding": self.encoding,
            "header": not self.no_header,
        }

    def of_reviews(self) -> dict[str, Any]:
        """Returns the arguments of `reviews.summarize` that say how to read."""
        names = ("text_column", *_REVIEW_OPTIONS)
        return self.of_file() | {name: getattr(self, name) for name in names}

    def renames(self) -> dict[str, str]:
        """Returns `label_map` as a dict from each old label to its new name."""
        renames = {}
        for pair in filter(None, (self.label_map or "").split(",")):
            old, _, new = pair.partition("=")
            if not new.strip() or "=" in new:
                raise ValueError(
                    "--label-map must look like 0=negative,1=positive, got "
                    f"{self.label_map}."
                )
            renames[old] = new.strip()
        return renames


def _stored_config(path: Path) -> Any:
    """Reads a stored model's or an export's config without Keras, or returns None."""
    try:
        version = find_version(path)
        if version:
            return read_description(version)
        if path.is_dir():
            return json.loads((path / "preset.json").read_bytes())
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("config.json"))
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return None  # Loading the model will say what is wrong.


def _has_categories(config: Any) -> bool:
    """Tells whether a config holds a list of categories, at any depth."""
    if isinstance(config, list):
        return any(map(_has_categories, config))
    if not isinstance(config, dict):
        return False
    if isinstance(config.get("categories"), list):
        return True
    return any(map(_has_categories, config.values()))


_TEXT_OPTIONS = ("text_column", "skip_bad_rows", "sheet", "encoding", "no_header")
_REVIEW_OPTIONS = ("date_column", "date_order", "today", "rating_column", "best_rating")
_ASPECT_OPTIONS = (
    "aspect_column",
    "start_column",
    "end_column",
    "audio_column",
    "categories",
)
_LABEL_OPTIONS = ("label_column", "label_map", "fully_marked")
_Command = Callable[..., None]


def _with_options(*names: str) -> Callable[[_Command], _Command]:
    """Returns a decorator that gives a command these fields of `Reading` as options.

    Typer sees one parameter for each, and the command gets them as its `reading`.
    """
    fields = inspect.signature(Reading).parameters

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            reading = Reading(**{name: arguments.pop(name) for name in names})
            command(reading=reading, **arguments)

        own = dict(inspect.signature(command).parameters)
        del own["reading"]
        parameters = [*own.values(), *(fields[name] for name in names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


with_text_reading = _with_options(*_TEXT_OPTIONS)
with_review_reading = _with_options(*_TEXT_OPTIONS, *_REVIEW_OPTIONS)
with_aspect_reading = _with_options(*_TEXT_OPTIONS, *_ASPECT_OPTIONS)
with_reading = _with_options(*_TEXT_OPTIONS, *_ASPECT_OPTIONS, *_LABEL_OPTIONS)
with_any_reading = _with_options(
    *_TEXT_OPTIONS, *_REVIEW_OPTIONS, *_ASPECT_OPTIONS, *_LABEL_OPTIONS
)


def is_named(data: str) -> bool:
    """Tells whether `data` names a data set. A file of that name comes first."""
    from keras_cabsa.src.data.datasets.named import NAMES

    return data in NAMES and not Path(data).is_file()


def load_model(name: str, backbone: str | None) -> "AspectClassifier":
    """Starts Keras, and opens a stored model to predict with."""
    framework.start()
    return keras_cabsa.models.load(name, compile=False, backbone=backbone)


def announce(model: "Model") -> None:
    """Says on which device, and in which precision, the model runs."""
    print(model.predictor.describe_device(), file=sys.stderr)


def progress_to_stderr() -> contextlib.AbstractContextManager[Any]:
    """Sends Keras's progress to standard error, since standard output is for results."""
    return contextlib.redirect_stdout(sys.stderr)


def verbosity() -> int:
    """Returns Keras's `verbose`: a bar on a terminal, else a line an epoch."""
    return 1 if sys.stderr.isatty() else 2
