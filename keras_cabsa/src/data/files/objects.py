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
    if hasattr(table, "columns") and hasattr(table, "notna"):
        table = table.astype(object).where(table.notna(), None)
        headers = as_headers(table.columns)
        rows = table.itertuples(index=False, name=None)
    elif isinstance(table, Mapping) and _holds_columns(table, choices):
        _check_equal_lengths(table, choices)
        headers = as_headers(table)
        rows = zip(*table.values(), strict=True)
    else:
        objects = [table] if isinstance(table, Mapping) else table
        for number, value in enumerate(objects, 1):
            yield _object_row(f"{choices.name}, row {number}", value)
        return
    for number, cells in enumerate(rows, 1):
        yield Row(f"{choices.name}, row {number}", headers, cells)


def _check_equal_lengths(table: Mapping[Any, Any], choices: Choices) -> None:
    lengths = {
        name: len(column) if _is_column(column) else None
        for name, column in table.items()
    }
    if len(set(lengths.values())) > 1:
        raise DataError(f"{choices.name}: columns must be equally long lists: {lengths}.")


def _text_key(row: Mapping[Any, Any], named: Mapping[str, str]) -> Any:
    """Returns the key that is headed as the text, or None."""
    keys = list(row)
    index = find_roles(keys, named).get("text")
    return None if index is None else keys[index]


def _holds_columns(table: Mapping[Any, Any], choices: Choices) -> bool:
    """Tells a mapping of columns from one row, which may hold lists beside its text."""
    text_key = _text_key(table, choices.named)
    if text_key is not None:
        return _is_column(table[text_key])
    return any(map(_is_column, table.values()))


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _object_row(place: str, value: Any) -> Row:
    if isinstance(value, Mapping):
        value = _lift_label_studio_task(value)
        return Row(place, as_headers(value), list(value.values()), is_object=True)
    problem = f"a row needs a named text and aspect, not a {type(value).__name__}"
    if isinstance(value, str):
        problem += "; to find aspects, use `analyze` of a model such as reviews-base"
    return Row(place, problem=problem)


def _lift_label_studio_task(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Lifts a Label Studio task's `data` and the spans of its annotations."""
    if not isinstance(row.get("data"), Mapping):
        return row
    lifted = {key: value for key, value in row.items() if key != "data"}
    lifted.update(row["data"])
    with contextlib.suppress(KeyError, TypeError, AttributeError):
        done = [each for each in row["annotations"] if not each.get("was_cancelled")]
        results = [result for annotation in done for result in annotation["result"]]
        values = [result.get("value", {}) for result in results]
        lifted["annotations"] = [value for value in values if "start" in value]
    return lifted


def _parsed_json(text: str) -> Any:
    """Parses JSON. Half of a surrogate pair becomes the replacement character."""
    return json.loads(_HALF_PAIR.sub(lambda escape: escape[1] or "\ufffd", text))


def read_json_lines(lines: Iterable[str], choices: Choices) -> Iterator[Row]:
    """Reads one JSON object a line."""
    for at, line in enumerate(lines, 1):
        if line.strip():
            place = f"{choices.name}, line {at}"
            try:
                yield _object_row(place, _parsed_json(line))
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                yield Row(place, problem=f"this is not JSON ({cause})")


def read_json(lines: Iterable[str], choices: Choices) -> Iterator[Row]:
    """Reads one JSON document, which must fit in memory."""
    path = Path(choices.name)
    check_size(path, path.stat().st_size)
    text = "".join(lines)
    try:
        table = _parsed_json(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{choices.name}: this is not JSON ({error}).") from None
    if not isinstance(table, dict | list):
        raise DataError(
            f"{choices.name}: the JSON must be a list of rows or named columns."
        )
    return read_memory(_unwrapped(table, choices), choices)


def _unwrapped(document: dict[str, Any] | list[Any], choices: Choices) -> Any:
    """Returns a JSON document's rows or columns, in any layout that pandas writes."""
    if isinstance(document, list):
        return document
    text_key = _text_key(document, choices.named)
    rows = _likeliest_rows(document, choices)
    has_own_text = text_key is not None and document[text_key] is not rows
    if rows and not has_own_text and "annotations" not in document:
        return rows  # As in {"data": {"reviews": [...]}}.
    if all(isinstance(value, dict) for value in document.values()):
        if text_key is None:
            choices.repeats_texts = True
            return list(document.values())  # Rows, keyed by id.
        return _aligned_columns(document)
    has_one_text = text_key is not None and isinstance(document[text_key], str)
    if has_one_text or isinstance(document.get("data"), dict):
        return [document]
    headers = document.get("columns")
    rows = document.get("data")
    if isinstance(headers, list) and isinstance(rows, list):
        return [_with_headers(row, headers) for row in rows]
    return document


def _likeliest_rows(document: Mapping[str, Any], choices: Choices) -> list[Any] | None:
    """Returns the longest list of objects, preferring one whose objects have a text."""
    lists = [rows for rows in _lists_of_objects(document) if rows]
    with_text = [rows for rows in lists if _text_key(rows[0], choices.named) is not None]
    return max(with_text or lists, key=len, default=None)


def _aligned_columns(columns: Mapping[str, Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Turns columns that are keyed by row, as pandas writes them, into lists."""
    row_keys = dict.fromkeys(key for column in columns.values() for key in column)
    return {
        name: [column.get(key) for key in row_keys] for name, column in columns.items()
    }


def _with_headers(row: Any, headers: list[Any]) -> Any:
    if not isinstance(row, list):
        return row
    return dict(zip(map(str, headers), row, strict=False))


def _lists_of_objects(wrapper: Mapping[str, Any], depth: int = 0) -> Iterator[list[Any]]:
    """Yields the lists within a wrapper. An object with a text is a row instead."""
    for value in wrapper.values():
        if isinstance(value, list) and all(isinstance(row, dict) for row in value):
            yield value
        elif isinstance(value, dict) and depth < 3 and _text_key(value, {}) is None:
            yield from _lists_of_objects(value, depth + 1)


def read_parquet(path: Path, choices: Choices) -> Iterator[Row]:
    """Reads one file, or a folder of them as Spark writes it."""
    choices.detected["format"] = "Parquet"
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
            for row in batch.to_pylist():
                yield {name: _decoded(cell) for name, cell in row.items()}


def _decoded(cell: Any) -> Any:
    """Returns bytes as text if they are UTF-8, as some writers store all strings."""
    if isinstance(cell, bytes):
        with contextlib.suppress(UnicodeError):
            return cell.decode()
    return cell


@contextlib.contextmanager
def _parquet_batches(path: Path) -> Iterator[Iterator[Any]]:
    """Gives a table's record batches, and turns their errors into a `DataError`."""
    import pyarrow as pa
    import pyarrow.dataset

    if (path / "_delta_log").is_dir():
        raise DataError(
            f"{path}: this is a Delta table, whose files may hold deleted rows. Write "
            "its current rows as plain Parquet."
        )
    try:
        table = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
        # The library takes the first part's columns for those of all parts.
        schemas = [part.physical_schema for part in table.get_fragments()]
        schema = pa.unify_schemas([table.schema, *schemas], promote_options="permissive")
        table = table.replace_schema(schema)
        yield table.to_batches(
            batch_size=_PARQUET_BATCH_ROWS, batch_readahead=1, fragment_readahead=1
        )
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise DataError(f"{path}: this Parquet file is damaged ({error}).") from None
