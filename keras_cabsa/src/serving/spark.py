"""Scores a Spark DataFrame with an exported model."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_cabsa.src.data.findings.fields import FieldType
from keras_cabsa.src.serving.versions import read_description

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
    path, description = _read_description(saved_model)
    fields = description["fields"]["serving_default"]
    labels = description["labels"]

    def convert(row: dict[str, Any]) -> dict[str, Any]:
        by_label = dict(zip(labels, row["probabilities"], strict=True))
        return row | {"probabilities": by_label}

    inputs = {"text": frame[text_column], "aspect": frame[aspect_column]}
    answer = _scored_column(
        path, description, "serving_default", inputs, convert, batch_size, _struct(fields)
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
    path, description = _read_description(saved_model)
    fields = description["fields"].get("analyze")
    if not fields:
        raise ValueError(f"{path} does not find aspects. Use `classify_spark`.")

    name = description["model"]

    def convert(row: dict[str, Any]) -> dict[str, Any]:
        findings: list[dict[str, Any]] = [
            # The export has no table of `opinions`, which are gathered below.
            {key: row[key][index] if key in row else [] for key in fields}
            for index in range(row["count"])
        ]
        for index in range(row["opinion_count"]):
            finding = findings[row["opinion_finding"][index]]
            span = {
                "start": row["opinion_start"][index],
                "end": row["opinion_end"][index],
            }
            finding["opinions"].append(span)
        flags = {"capped": row["capped"], "usable": row["usable"]}
        return {"findings": findings, "column": text_column, "model": name} | flags

    inputs = {"text": frame[text_column]}
    schema = f"findings array<{_struct(fields)}>, capped boolean, usable boolean"
    schema += ", column string, model string"
    answer = _scored_column(
        path, description, "analyze", inputs, convert, batch_size, schema
    )
    return frame.withColumn(output_column, answer)


def _struct(fields: Mapping[str, FieldType]) -> str:
    members = (f"`{name}`: {_SPARK_TYPES[kind]}" for name, kind in fields.items())
    return f"struct<{', '.join(members)}>"


def _read_description(saved_model: str | os.PathLike[str]) -> tuple[Path, dict[str, Any]]:
    path = Path(saved_model).resolve()
    description = read_description(path)
    if "sample_rate" in description:
        raise ValueError(f"{path} needs sound too, and Spark scoring takes text only.")
    return path, description


def _scored_column(
    path: Path,
    description: dict[str, Any],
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

    names = list(inputs)

    def load() -> Any:
        import tensorflow as tf

        if description.get("needs_tensorflow_text"):
            import tensorflow_text  # noqa: F401
        model = tf.saved_model.load(str(path))

        def run(*columns: np.ndarray) -> np.ndarray:
            tensors = {
                name: tf.constant([bytes(cell) for cell in column], tf.string)
                for name, column in zip(names, columns, strict=True)
            }
            outputs = model.signatures[signature](**tensors)
            output_columns = [tensor.numpy().tolist() for tensor in outputs.values()]
            # As JSON, since `predict_batch_udf` returns neither flags nor nested lists.
            answers = []
            for values in zip(*output_columns, strict=True):
                row = convert(dict(zip(outputs, values, strict=True)))
                answers.append(json.dumps(row, default=bytes.decode))
            return np.array(answers, object)

        # Spark counts the function's arguments.
        if len(names) == 1:
            return lambda text: run(text)
        return lambda text, aspect: run(text, aspect)

    udf = predict_batch_udf(load, return_type=StringType(), batch_size=batch_size)
    # As bytes, so that invalid UTF-8 reaches the model, and is answered there.
    columns = [
        sql.coalesce(column.cast("string"), sql.lit("")).cast("binary")
        for column in inputs.values()
    ]
    return sql.from_json(udf(*columns), schema)
