"""The `inspect` command, which shows what was made of a file."""

import json
import zipfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from keras_cabsa.src.cli import options
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.serving.versions import find_version, read_description

SHOWN_ROWS = 10


@options.with_any_reading
def inspect(
    reading: options.Reading,
    file: Annotated[
        str, Argument(help="Labelled rows, bare reviews, a model or an export.")
    ],
    as_json: options.AsJson = False,
    backbone: options.Base = None,
) -> None:
    """Show how a file is read: its format, columns and rows, and what is left out."""
    version = find_version(file)
    if version:
        facts = _of_version(version)
    elif _is_model(file):
        facts = _of_model(file, backbone)
    else:
        facts = _of_rows(file, reading)
    if as_json:
        print(json.dumps(facts, default=str))
        return
    examples = facts.pop("examples", [])
    _print_facts(facts)
    if examples:
        print()
    for row in examples:
        print(_labelled_line(row) if "aspect" in row else _review_line(row))


def _print_facts(facts: dict[str, Any]) -> None:
    if "sentences" in facts:
        facts["rows"] = f"{facts['rows']:,}, from {facts.pop('sentences'):,} sentences"
    scale = facts.get("rating_scale")
    if scale:
        facts["rating_scale"] = "{worst:g} is worst and {best:g} is best".format(**scale)
        if scale["best"] < scale["worst"]:
            facts["rating_scale"] += ". Below and in reports, the scale is turned"
    width = max(map(len, facts)) + 2
    for name, value in facts.items():
        title = name.capitalize().replace("_", " ")
        print(f"{title:{width}}{printable(_in_words(value))}")


def _labelled_line(row: dict[str, Any]) -> str:
    before = row["text"][: row["start"]][-40:]
    after = row["text"][row["end"] :][:40]
    marked = f"{before}[{row['aspect']}]{after}"
    return f"{row['label']!r:12}{row['start']:>5}  {marked!r}"


def _review_line(row: dict[str, Any]) -> str:
    values = [row[name] for name in ("date", "rating", "language")]
    parts = [str(value) for value in values if value is not None]
    parts.append(" | ".join(repr(text[:70]) for text in row["texts"].values() if text))
    return "  ".join(parts)


def _in_words(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, dict):
        value = [
            f"{key!r} {item:,}" if type(item) is int else f"{key}: {item!r}"
            for key, item in value.items()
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
        "parent": model.provenance.parent,
        "validation": model.provenance.validation,
    }


def _of_version(folder: Path) -> dict[str, Any]:
    description = read_description(folder)
    fields = description.pop("fields")
    facts = {"format": "SavedModel", "folder": str(folder)} | description
    return facts | {"finds_aspects": "analyze" in fields}


def _of_rows(name: str, reading: options.Reading) -> dict[str, Any]:
    from keras_cabsa.src.data.datasets.reading import gather

    reader = reading.stream(name)
    if options.is_named(name) or not Path(name).expanduser().exists():
        rows = reading.read(name, "train")
        detected = {"format": "named data set"}
    elif reader.restarted().names_aspects():
        rows = gather(reader, reading.renames())
        detected = reader.choices.detected
    else:
        return _of_reviews(name, reading)
    facts = _format_first(detected)
    facts["rows"] = len(rows)
    facts["sentences"] = len(rows.sentences)
    facts["labels"] = rows.label_counts
    if rows.categories:
        facts["categories"] = list(rows.categories)
    facts["dropped"] = rows.dropped
    fields = ("text", "aspect", "start", "end", "label")
    facts["examples"] = [
        {field: getattr(row, field) for field in fields} for row in rows[:SHOWN_ROWS]
    ]
    return facts


def _of_reviews(name: str, reading: options.Reading) -> dict[str, Any]:
    from keras_cabsa.src.reviews.opinion_probe import OpinionProbe
    from keras_cabsa.src.reviews.reading.review_table import read_reviews
    from keras_cabsa.src.reviews.table_files import plain_rows

    read = read_reviews(name, find_opinions=OpinionProbe(), **reading.of_reviews())
    facts = _format_first(read.choices)
    facts["date"] = read.record.date_columns
    facts["rating"] = read.record.rating_columns
    days = read.table.date.dropna()
    if days.size:
        facts["dates"] = f"{days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}"
    counts = {kind: count for kind, count in read.counts.items() if count}
    facts["reviews"] = counts.pop("reviews")
    facts["set_aside"] = counts
    rows = plain_rows(read.table.head(SHOWN_ROWS))
    facts["examples"] = [dict(zip(read.table, row, strict=True)) for row in rows]
    return facts


def _format_first(detected: dict[str, Any]) -> dict[str, Any]:
    return {"format": detected["format"]} | detected
