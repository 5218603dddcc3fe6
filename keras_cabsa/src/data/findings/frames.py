"""Answers and findings as a DataFrame, beside the user's own columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from keras_cabsa.src.data.files.cells import names_beside
from keras_cabsa.src.data.findings.fields import Field, FieldType, as_cells


def frame(
    table: Any,
    texts: Sequence[str],
    groups: Sequence[Sequence[Mapping[str, Any]]],
    fields: Sequence[Field],
) -> pd.DataFrame:
    """Returns each row of a user's table with its index, once for each of its records.

    Args:
        table: What the user gave. Unless it is of pandas, only its `texts` are shown.
        groups: Each row's answers or findings. A row with none gets empty cells.
    """
    if isinstance(table, pd.Series):
        table = table.to_frame(table.name or "text")
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame({"text": texts})
    if len(table) != len(texts):
        raise ValueError(
            "`as_frame` needs one row a text or aspect: no repeated header, and no lists "
            "of aspects."
        )
    cells = []
    source_rows = []
    for row, records in enumerate(groups):
        for record in records or [{}]:
            cells.append(as_cells(fields, record))
            source_rows.append(row)
    table = table.iloc[source_rows]
    answers = pd.DataFrame(cells, columns=list(as_cells(fields, {})))
    offsets = [field.name for field in fields if field.type is FieldType.OFFSET]
    answers = answers.astype(dict.fromkeys(offsets, "Int64")).set_axis(table.index)
    repeated = [
        name
        for name in ("aspect", "start", "end")
        if name in table and table[name].tolist() == answers[name].dropna().tolist()
    ]
    table = table.drop(columns=repeated)
    table = table.rename(columns=names_beside(table, answers))
    return pd.concat([table, answers], axis=1)
