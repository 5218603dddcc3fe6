"""The reviews and findings that the page's script searches, for `script/data.js`."""

import base64
import gzip
import json
from typing import Any

import pandas as pd

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.reviews.analysis import SPAN_COLUMNS, spans_of
from keras_cabsa.src.reviews.reading.review_table import OWN_COLUMNS


def packed(summary: Any) -> str:
    """Returns compressed JSON in base64, in which no review can close a tag."""
    table = summary.tally.table.sort_index()
    found = summary.found
    read = summary.read
    columns = summary.reading["texts"]
    kept = [x for x in table if x not in (*OWN_COLUMNS, read.group_column)]
    findings = found[SPAN_COLUMNS].itertuples(index=False)
    data = {
        "name": read.name,
        "columns": columns,
        "groupColumn": read.group_column,
        "reviews": {
            "row": table.row.tolist(),
            "texts": [[texts[name] or "" for name in columns] for texts in table.texts],
            "date": table.date.dt.strftime("%Y-%m-%d").fillna("").tolist(),
            "rating": _listed(table.rating),
            "group": _listed(table[read.group_column]) if read.group_column else [],
            "kept": {name: [*map(cell_text, table[name])] for name in kept},
        },
        "findings": {
            "review": table.index.get_indexer(found.row).tolist(),
            "column": pd.Index(columns).get_indexer(found.column).tolist(),
            "spans": [spans_of(finding._asdict()) for finding in findings],
            **{
                name: _listed(found[name])
                for name in ("kind", "topic", "problem", "wording")
            },
        },
        "codebook": summary.codebook,
    }
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=int)
    return base64.b64encode(
        gzip.compress(text.encode(errors="replace"), 4, mtime=0)
    ).decode()


def _listed(values: pd.Series) -> list[Any]:
    return values.astype(object).where(values.notna(), None).tolist()
