"""Scores a Spark DataFrame with an exported model."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_cabsa.src.data.findings.fields import FieldType
from keras_cabsa.src.utils.migrations import upgraded_export

_SPARK_TYPES = {
    FieldType.CHOICE: "string",
    FieldType.NUMBER: "float",
    FieldType.OFFSET: "int",
    FieldType.FLAG: "boolean",
    FieldType.SPANS: "array<struct<start: int, end: int>>",
    FieldType.BY_CHOICE: "map<string, float>",
}


def classify_spark(
    frame: Any,
    saved_model: str | os.PathLike[str],
    *,
    text_column: str = "text",
    aspect_column: str = "aspect",
    output_column: str = "prediction",
    batch_size: int = 64,
) -> Any:
    """Adds a struct of the export's outputs, such as `label` and `found`, to `frame`.

    Each worker loads the model once, and needs TensorFlow but not this package. A bad
    row has `found` false, and does not fail the job.

    Args:
        saved_model: A folder from `export` or `publish`, at a path that the driver
            and every worker can read.
        text_column, aspect_column: The frame's columns to read.
        output_column: The column to add.
        batch_size: The rows in one call of the model.
    """
    path, details = _described(saved_model)
    fields, labels = details["fields"]["serving_default"], details["labels"]

    def convert(row: dict[str, Any]) -> dict[str, Any]:
        return row | {
            "probabilities": dict(zip(labels, row["probabilities"], strict=True))
        }

    inputs = {"text": frame[text_column], "aspect": frame[aspect_column]}
    answer = _scored(
        path, details, "serving_default", inputs, convert, batch_size, _struct(fields)
    )
    return frame.withColumn(output_column, answer)


def analyze_spark(
    frame: Any,
    saved_model: str | os.PathLike[str],
    *,
    text_column: str = "text",
    output_column: str = "analysis",
    batch_size: int = 64,
) -> Any:
    """Adds a struct of `findings`, `capped` and `usable` to a frame of bare texts.

    Each finding has the fields that the export gives, and its `opinions` are a list of
    `start` and `end`. An implicit aspect's span is -1. It runs as `classify_spark` does.
    The struct also names the `column` and the `model`, so that `reviews.summarize` can
    sum up the frame once it is written as Parquet.

    Args:
        frame, saved_model, text_column, output_column, batch_size: As in
            `classify_spark`.
    """
    path, details = _described(saved_model)
    if not (fields := details["fields"].get("analyze")):
        raise ValueError(f"{path} does not find aspects. Use `classify_spark`.")

    name = details["model"]

    def convert(row: dict[str, Any]) -> dict[str, Any]:
        findings: list[dict[str, Any]] = [
            {key: row[key][at] if key in row else [] for key in fields}
            for at in range(row["count"])
        ]
        for at in range(row["opinion_count"]):
            span = {side: row[f"opinion_{side}"][at] for side in ("start", "end")}
            findings[row["opinion_finding"][at]]["opinions"].append(span)
        flags = {"capped": row["capped"], "usable": row["usable"]}
        return {"findings": findings, "column": text_column, "model": name} | flags

    inputs = {"text": frame[text_column]}
    schema = f"findings array<{_struct(fields)}>, capped boolean, usable boolean"
    schema += ", column string, model string"
    answer = _scored(path, details, "analyze", inputs, convert, batch_size, schema)
    return frame.withColumn(output_column, answer)


def _struct(fields: Mapping[str, FieldType]) -> str:
    members = (f"`{name}`: {_SPARK_TYPES[kind]}" for name, kind in fields.items())
    return f"struct<{', '.join(members)}>"


def _described(saved_model: str | os.PathLike[str]) -> tuple[Path, dict[str, Any]]:
    path = Path(saved_model).resolve()
    description = path / "assets.extra" / "model.json"
    if not description.is_file():
        raise ValueError(f"`saved_model` must be an exported model's folder, got {path}.")
    details = upgraded_export(json.loads(description.read_bytes()))
    if "sample_rate" in details:
        raise ValueError(f"{path} needs sound too, and Spark scoring takes text only.")
    return path, details


def _scored(
    path: Path,
    details: dict[str, Any],
    signature: str,
    inputs: Mapping[str, Any],
    convert: Callable[[dict[str, Any]], dict[str, Any]],
    batch_size: int,
    schema: str,
) -> Any:
    """Returns the column of answers. Workers get closures, and not this package."""
    from pyspark.ml.functions import predict_batch_udf
    from pyspark.sql import functions as sql
    from pyspark.sql.types import StringType

    names = [*inputs]

    def load() -> Any:
        import tensorflow as tf

        if details.get("needs_tensorflow_text"):
            import tensorflow_text  # noqa: F401
        model = tf.saved_model.load(str(path))

        def run(*columns: np.ndarray) -> np.ndarray:
            strings = (tf.constant([*map(bytes, x)], tf.string) for x in columns)
            outputs = model.signatures[signature](
                **dict(zip(names, strings, strict=True))
            )
            values = zip(*(x.numpy().tolist() for x in outputs.values()), strict=True)
            rows = (convert(dict(zip(outputs, each, strict=True))) for each in values)
            # As JSON, since `predict_batch_udf` returns neither flags nor nested lists.
            return np.array([json.dumps(x, default=bytes.decode) for x in rows], object)

        # Spark counts the arguments.
        return (lambda a: run(a)) if len(names) == 1 else (lambda a, b: run(a, b))

    udf = predict_batch_udf(load, return_type=StringType(), batch_size=batch_size)
    # As bytes, so that invalid UTF-8 reaches the model, and is answered there.
    columns = (sql.coalesce(x.cast("string"), sql.lit("")) for x in inputs.values())
    return sql.from_json(udf(*(x.cast("binary") for x in columns)), schema)
