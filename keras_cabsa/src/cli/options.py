"""The arguments and options that several commands share."""

import contextlib
import dataclasses
import functools
import inspect
import re
import sys
import zipfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import keras_cabsa
from keras_cabsa.src.utils import framework

if TYPE_CHECKING:
    from keras_cabsa.src.data.datasets.dataset import AspectDataset
    from keras_cabsa.src.data.datasets.rows import RowReader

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
        path = Path(name or "").expanduser()
        stored = path / "preset.json" if path.is_dir() else path
        with contextlib.suppress(
            OSError, KeyError, zipfile.BadZipFile
        ):  # Loading says why.
            config = (
                stored if path.is_dir() else zipfile.Path(path, "config.json")
            ).read_bytes()
            if re.search(rb'"categories": \[', config):
                return dataclasses.replace(self, categories=True)
        return self

    def read(self, data: str, split: str) -> "AspectDataset":
        """Reads a file, or that split of a named data set."""
        from keras_cabsa import datasets
        from keras_cabsa.src.data.datasets.reading import gather

        source: Any = data
        if is_named(data):
            source = datasets.load_split(data, split)
            if not self.label_map:
                return source
            reading = dataclasses.replace(self, categories=bool(source.categories))
            return gather(reading.stream(source.to_frame()), self.renames())
        elif not Path(data).expanduser().exists():
            names = ", ".join(datasets.NAMES)
            raise ValueError(f"{data} is neither a file nor one of {names}.")
        return gather(self.stream(source), self.renames())

    def stream(self, source: Any) -> "RowReader":
        from keras_cabsa.src.data.datasets.rows import RowReader

        roles = ("aspect", "label", "start", "end", "audio")
        columns = {role: getattr(self, f"{role}_column") for role in roles}
        columns["text"] = self.text_column and self.text_column[0]
        return RowReader(
            source,
            columns,
            fully_marked=self.fully_marked,
            categories=self.categories,
            **self.of_file(),
        )

    def of_file(self) -> dict[str, Any]:
        names = ("skip_bad_rows", "sheet", "encoding")
        return {name: getattr(self, name) for name in names} | {
            "header": not self.no_header
        }

    def of_reviews(self) -> dict[str, Any]:
        """Returns the arguments of `reviews.summarize` that say how to read."""
        return self.of_file() | {
            x: getattr(self, x) for x in ("text_column", *_OF_REVIEWS)
        }

    def renames(self) -> dict[str, str]:
        pairs = [pair.split("=") for pair in (self.label_map or "").split(",") if pair]
        if any(len(pair) != 2 or not pair[1].strip() for pair in pairs):
            raise ValueError(
                f"--label-map must look like 0=negative,1=positive, got {self.label_map}."
            )
        return {old: new.strip() for old, new in pairs}


_OF_TEXTS = ("text_column", "skip_bad_rows", "sheet", "encoding", "no_header")
_OF_REVIEWS = ("date_column", "date_order", "today", "rating_column", "best_rating")
_OF_ASPECTS = (
    "aspect_column",
    "start_column",
    "end_column",
    "audio_column",
    "categories",
)
_OF_LABELS = ("label_column", "label_map", "fully_marked")


def _with_options(
    names: Collection[str], command: Callable[..., None]
) -> Callable[..., None]:
    """Replaces a command's `reading` argument by those of its options that apply."""
    known = inspect.signature(Reading).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in names})
        command(reading=reading, **arguments)

    own = [
        x for x in inspect.signature(command).parameters.values() if x.name != "reading"
    ]
    parameters = [*own, *(known[name] for name in names)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


with_text_reading = functools.partial(_with_options, _OF_TEXTS)
with_review_reading = functools.partial(_with_options, _OF_TEXTS + _OF_REVIEWS)
with_aspect_reading = functools.partial(_with_options, _OF_TEXTS + _OF_ASPECTS)
with_reading = functools.partial(_with_options, _OF_TEXTS + _OF_ASPECTS + _OF_LABELS)
with_any_reading = functools.partial(
    _with_options, _OF_TEXTS + _OF_REVIEWS + _OF_ASPECTS + _OF_LABELS
)


def is_named(data: str) -> bool:
    from keras_cabsa.src.data.datasets.named import NAMES

    return data in NAMES and not Path(data).is_file()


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
