"""Answers and findings as a DataFrame, beside the user's own columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.data.files.cells import names_beside
from keras_cabsa.src.data.findings.fields import Field, FieldType, as_cells


def frame(
    table: Any,
    texts: Sequence[str],
    groups: Sequence[Sequence[Mapping[str, Any]]],
    fields: Sequence[Field],
) -> pd.DataFrame:
    """Returns each row of a user's table with its index, once for each of its records."""
    if isinstance(table, pd.Series):
        table = table.to_frame(table.name or "text")
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame({"text": texts})
    if len(table) != len(texts):
        raise ValueError(
            "`as_frame` needs one row a text or aspect: no repeated header, and no lists "
            "of aspects."
        )
    cells = [as_cells(fields, record) for group in groups for record in group or [{}]]
    offsets = {x.name: "Int64" for x in fields if x.type is FieldType.OFFSET}
    answers = pd.DataFrame(cells, columns=[*as_cells(fields, {})]).astype(offsets)
    repeats = [max(len(group), 1) for group in groups]
    table = table.iloc[np.repeat(np.arange(len(table)), repeats)]
    answers = answers.set_axis(table.index)
    repeated = [
        name
        for name in ("aspect", "start", "end")
        if name in table and table[name].tolist() == answers[name].dropna().tolist()
    ]
    table = table.drop(columns=repeated)
    return pd.concat(
        [table.rename(columns=names_beside(table, answers)), answers], axis=1
    )
