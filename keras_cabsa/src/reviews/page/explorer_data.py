"""The reviews and findings that the page's script searches, for `script/data.js`."""

import base64
import gzip
import json
from typing import Any

import pandas as pd

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.reviews.analysis import SPAN_COLUMNS, spans_of
from keras_cabsa.src.reviews.reading.review_table import OWN_COLUMNS
from keras_cabsa.src.reviews.themes.corrections import FORMAT_VERSION

# Of a topic or a problem, by which a correction finds it among new reviews.
_PHRASES = 60


def packed(summary: Any) -> str:
    """Returns compressed JSON in base64, in which no review can close a tag."""
    table = summary.tally.table
    found = summary.found
    read = summary.read
    columns = summary.reading["texts"]
    kept = [x for x in table if x not in (*OWN_COLUMNS, read.group_column)]
    named = summary.named and {topic.name: topic.examples for topic in summary.named}
    findings = found[SPAN_COLUMNS].itertuples(index=False)
    data = {
        "name": read.name,
        "columns": columns,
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
            **{name: _listed(found[name]) for name in ("kind", "topic", "problem")},
        },
        "topics": _phrases(found.cue, found.topic),
        "problems": _phrases(found.saying, found.problem),
        "saved": {
            "corrections_format": FORMAT_VERSION,
            "topics": named,
            "corrections": summary.corrections,
        },
    }
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=int)
    return base64.b64encode(
        gzip.compress(text.encode(errors="replace"), 4, mtime=0)
    ).decode()


def _listed(values: pd.Series) -> list[Any]:
    return values.astype(object).where(values.notna(), None).tolist()


def _phrases(words: pd.Series, names: pd.Series) -> list[tuple[Any, list[str]]]:
    return [
        (name, own.value_counts().index[:_PHRASES].tolist())
        for name, own in words.groupby(names)
    ]
