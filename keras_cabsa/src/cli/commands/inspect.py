"""The `inspect` command, which shows what was made of a file."""

import json
import zipfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from keras_cabsa.src.cli import options
from keras_cabsa.src.data.text.characters import printable

SHOWN_ROWS = 10


@options.with_any_reading
def inspect(
    reading: options.Reading,
    file: Annotated[str, Argument(help="Labelled rows, bare reviews or a model.")],
    as_json: options.AsJson = False,
    backbone: options.Base = None,
) -> None:
    """Show how a file is read: its format, columns and rows, and what is left out."""
    facts = _of_model(file, backbone) if _is_model(file) else _of_rows(file, reading)
    if as_json:
        print(json.dumps(facts, default=str))
        return
    examples = facts.pop("examples", [])
    if "sentences" in facts:
        facts["rows"] = f"{facts['rows']:,}, from {facts.pop('sentences'):,} sentences"
    if scale := facts.get("rating_scale"):
        facts["rating_scale"] = "{worst:g} is worst and {best:g} is best".format(**scale)
        if scale["best"] < scale["worst"]:
            facts["rating_scale"] += ". Below and in reports, the scale is turned"
    width = max(map(len, facts)) + 2
    for name, value in facts.items():
        print(
            f"{name.capitalize().replace('_', ' '):{width}}{printable(_in_words(value))}"
        )
    print(end="\n" if examples else "")
    for row in examples:
        if "aspect" not in row:
            texts = " | ".join(repr(x[:70]) for x in row["texts"].values() if x)
            print(
                *(row[x] for x in ("date", "rating", "language") if row[x] is not None),
                texts,
                sep="  ",
            )
            continue
        before, after = row["text"][: row["start"]][-40:], row["text"][row["end"] :][:40]
        marked = f"{before}[{row['aspect']}]{after}"
        print(f"{row['label']!r:12}{row['start']:>5}  {marked!r}")


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        value = [
            f"{key!r} {x:,}" if type(x) is int else f"{key}: {x!r}"
            for key, x in value.items()
        ]
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return f"{value:,}" if type(value) is int else str(value)


def _is_model(name: str) -> bool:
    from keras_cabsa.src.utils.folders import ready_names

    path = Path(name).expanduser()
    if path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "config.json" in archive.namelist()
    is_ready = name in ready_names() and not path.exists()
    return is_ready or path.suffix == ".keras" or (path / "preset.json").is_file()


def _of_model(name: str, backbone: str | None) -> dict[str, Any]:
    model = options.load_model(name, backbone)
    origins = [
        getattr(each.backbone, "origin", None) for each in model.predictor.encoders
    ]
    return {
        "format": ".keras file" if Path(name).expanduser().is_file() else "preset",
        "model": model.name,
        "labels": list(model.labels),
        "base": [*dict.fromkeys(origin.name for origin in origins if origin)],
        "categories": list(model.categories),
        "finds_aspects": model.finds_aspects,
        "posce": bool(model.posce_layers()),
        "context": model.preprocessor.context,
        "max_tokens": model.preprocessor.max_length,
        "weights": model.count_params(),
        "training_data": list(model.training_data),
    }


def _of_rows(name: str, reading: options.Reading) -> dict[str, Any]:
    from keras_cabsa.src.data.datasets.reading import gather

    reader = reading.stream(name)
    if options.is_named(name) or not Path(name).expanduser().exists():
        rows, made = reading.read(name, "train"), {"format": "named data set"}
    elif reading.stream(name).names_aspects():
        rows, made = gather(reader, reading.renames()), reader.choices.detected
    else:
        return _of_reviews(name, reading)
    names = ("text", "aspect", "start", "end", "label")
    return _in_order(made) | {
        "rows": len(rows),
        "sentences": len(rows.sentences),
        "labels": rows.label_counts,
        **({"categories": list(rows.categories)} if rows.categories else {}),
        "dropped": rows.dropped,
        "examples": [{x: getattr(row, x) for x in names} for row in rows[:SHOWN_ROWS]],
    }


def _of_reviews(name: str, reading: options.Reading) -> dict[str, Any]:
    from keras_cabsa.src.reviews.reading.review_table import read_reviews
    from keras_cabsa.src.reviews.table_files import plain_rows

    read = read_reviews(name, **reading.of_reviews())
    facts = _in_order(read.choices) | {
        x: read.choices.get(x, []) for x in ("date", "rating")
    }
    if (days := read.table.date.dropna()).size:
        facts["dates"] = f"{days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}"
    counts = {kind: count for kind, count in read.counts.items() if count}
    facts |= {"reviews": counts.pop("reviews"), "set_aside": counts}
    examples = plain_rows(read.table.head(SHOWN_ROWS))
    return facts | {"examples": [dict(zip(read.table, x, strict=True)) for x in examples]}


def _in_order(made: dict[str, Any]) -> dict[str, Any]:
    return {"format": made["format"]} | made
