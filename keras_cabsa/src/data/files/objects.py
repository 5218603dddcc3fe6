"""Reads tables with typed cells: DataFrames, JSON and Parquet."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from keras_cabsa.src.data.files.cells import Row, as_headers
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.decoding import check_size
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import find_roles

# JSON escapes an emoji as a pair. An export that cuts a text short may leave one half.
_HALF_PAIR = re.compile(
    r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)
_PARQUET_BATCH_ROWS = 256


def read_memory(table: Any, choices: Choices) -> Iterator[Row]:
    """Reads a DataFrame, a mapping of columns, one row or a list of rows."""
    name = choices.name
    if hasattr(table, "columns") and hasattr(table, "notna"):
        table = table.astype(object).where(table.notna(), None)
        headers, rows = list(table.columns), table.itertuples(index=False, name=None)
    elif isinstance(table, Mapping) and _holds_columns(table, choices):
        lengths = {k: len(v) if _is_column(v) else None for k, v in table.items()}
        if len(set(lengths.values())) > 1:
            raise DataError(f"{name}: columns must be equally long lists: {lengths}.")
        headers, rows = list(table), zip(*table.values(), strict=True)
    else:
        objects = [table] if isinstance(table, Mapping) else table
        for at, each in enumerate(objects, 1):
            yield _object_row(f"{name}, row {at}", each)
        return
    names = as_headers(headers)
    for at, cells in enumerate(rows, 1):
        yield Row(f"{name}, row {at}", names, cells)


def _holds_columns(table: Mapping[Any, Any], choices: Choices) -> bool:
    """One row may hold lists too, but then its text is a string."""
    values, at = [*table.values()], find_roles([*table], choices.named).get("text")
    return any(map(_is_column, values if at is None else [values[at]]))


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _object_row(place: str, value: Any) -> Row:
    if isinstance(value, Mapping):
        value = _flattened(value)
        return Row(place, as_headers(value), [*value.values()], is_object=True)
    problem = f"a row needs a named text and aspect, not a {type(value).__name__}"
    if isinstance(value, str):
        problem += "; to find aspects, use `analyze` of a model such as reviews-base"
    return Row(place, problem=problem)


def _flattened(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Lifts a Label Studio task's `data` and the spans of its annotations."""
    if not isinstance(row.get("data"), Mapping):
        return row
    lifted = {key: value for key, value in row.items() if key != "data"} | {**row["data"]}
    with contextlib.suppress(KeyError, TypeError, AttributeError):
        done = [each for each in row["annotations"] if not each.get("was_cancelled")]
        values = [part.get("value", {}) for each in done for part in each["result"]]
        lifted["annotations"] = [value for value in values if "start" in value]
    return lifted


def _parsed_json(text: str) -> Any:
    """Parses JSON. Half of a surrogate pair becomes the replacement character."""
    return json.loads(_HALF_PAIR.sub(lambda escape: escape[1] or "\ufffd", text))


def read_json_lines(lines: Iterable[str], choices: Choices) -> Iterator[Row]:
    choices.made["format"] = "JSON Lines"
    for at, line in enumerate(lines, 1):
        if line.strip():
            place = f"{choices.name}, line {at}"
            try:
                yield _object_row(place, _parsed_json(line))
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                yield Row(place, problem=f"this is not JSON ({cause})")


def read_json(text: str, choices: Choices) -> Iterator[Row]:
    choices.made["format"] = "JSON"
    try:
        table = _parsed_json(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{choices.name}: this is not JSON ({error}).") from None
    if not isinstance(table, dict | list):
        raise DataError(
            f"{choices.name}: the JSON must be a list of rows or named columns."
        )
    return read_memory(_unwrapped(table, choices), choices)


def _unwrapped(table: Any, choices: Choices) -> Any:
    """Returns a JSON object's rows or columns, in any layout that pandas writes."""
    if isinstance(table, list):
        return table
    values, roles = [*table.values()], find_roles([*table], choices.named)
    rows = max(
        _lists_of_objects(table),
        key=lambda x: ("text" in find_roles([*x[0]] if x else [], choices.named), len(x)),
        default=None,
    )
    has_own_text = "text" in roles and values[roles["text"]] is not rows
    if rows and not has_own_text and "annotations" not in table:
        return rows  # As in {"data": {"reviews": [...]}}.
    if all(isinstance(each, dict) for each in values):
        if "text" not in roles:
            choices.repeats_texts = True
            return values  # Rows, keyed by id.
        index = dict.fromkeys(at for column in values for at in column)
        return {key: [column.get(at) for at in index] for key, column in table.items()}
    if "text" in roles and isinstance(values[roles["text"]], str):
        return [table]
    if isinstance(table.get("data"), dict):
        return [table]
    names, rows = table.get("columns"), table.get("data")
    if isinstance(names, list) and isinstance(rows, list):
        return [
            dict(zip(map(str, names), row, strict=False))
            if isinstance(row, list)
            else row
            for row in rows
        ]
    return table


def _lists_of_objects(wrapper: Mapping[str, Any], depth: int = 0) -> Iterator[list[Any]]:
    """Yields the lists within a wrapper. An object with a text is a row instead."""
    for value in wrapper.values():
        if isinstance(value, list) and all(isinstance(row, dict) for row in value):
            yield value
        elif (
            isinstance(value, dict)
            and depth < 3
            and "text" not in find_roles([*value], {})
        ):
            yield from _lists_of_objects(value, depth + 1)


def read_parquet(path: Path, choices: Choices) -> Iterator[Row]:
    """Reads one file, or a folder of them as Spark writes it."""
    choices.made["format"] = "Parquet"
    return read_memory(_parquet_rows(path), choices)


def check_parquet_size(path: Path) -> None:
    """Refuses a table that is too large once unpacked, which no metadata tells."""
    size = 0
    with _parquet_batches(path) as batches:
        for batch in batches:
            size += sum(map(_unpacked_size, batch.columns))
            check_size(path, size)


def _unpacked_size(column: Any) -> int:
    """Counts a column's bytes. A categorical's value counts in each row that has it."""
    is_categorical = hasattr(column, "dictionary_decode")
    return (column.dictionary_decode() if is_categorical else column).nbytes


def _parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    with _parquet_batches(path) as batches:
        for batch in batches:
            yield from batch.to_pylist()


@contextlib.contextmanager
def _parquet_batches(path: Path) -> Iterator[Iterator[Any]]:
    """Gives a table's record batches, and turns their errors into a `DataError`."""
    import pyarrow as pa
    import pyarrow.dataset

    try:
        table = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
        yield table.to_batches(
            batch_size=_PARQUET_BATCH_ROWS, batch_readahead=1, fragment_readahead=1
        )
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise DataError(f"{path}: this Parquet file is damaged ({error}).") from None
