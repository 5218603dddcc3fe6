"""A reader's corrections, as the page saves them, applied to a new run.

Each names what it changes, and lists some of that thing's phrases. On the same reviews
the name finds it again. On new ones, where names shift, the phrases do.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.reviews.analysis import spans_of
from keras_cabsa.src.reviews.reading.review_table import Reviews
from keras_cabsa.src.reviews.themes.phrases import Phrases

FORMAT_VERSION = 1
_SHARED, _ALIKE = 0.3, 0.85
_KEYS = {
    "topic": {"from", "to", "phrases"},
    "problem": {"from", "to", "kind", "topic", "phrases"},
    "finding": {"text", "start", "topic", "problem"},
}


def split_corrections(given: Any) -> tuple[Any, list[dict[str, Any]]]:
    """Returns what `topics` holds beside corrections, and those."""
    content = given
    if isinstance(given, str | os.PathLike) and str(given).lower().endswith(".json"):
        try:
            content = json.loads(Path(given).expanduser().read_bytes())
        except (OSError, ValueError):  # The reader of topics will say what is wrong.
            return given, []
    if not (isinstance(content, Mapping) and "corrections_format" in content):
        return given, []
    name = given if content is not given else "`topics`"
    if content["corrections_format"] != FORMAT_VERSION:
        raise DataError(f"{name}: these corrections are from a later release. Upgrade.")
    steps = content.get("corrections")
    if not isinstance(steps, list) or not all(
        isinstance(x, dict) and x.keys() >= _KEYS.get(str(x.get("what")), {None})
        for x in steps
    ):
        raise DataError(
            f"{name}: these are not corrections as the report's page saves them."
        )
    return content.get("topics"), steps


def apply(
    steps: list[dict[str, Any]], table: pd.DataFrame, phrases: Phrases, reviews: Reviews
) -> None:
    """Changes the `topic` and `problem` of the findings in `table`, step by step."""
    for step in steps:
        if step["what"] == "topic":
            table.loc[_meant(step, table.topic, table.cue, phrases), "topic"] = step["to"]
        elif step["what"] == "problem":
            of_kind = table.problem.where(table.kind == step["kind"])
            meant = _meant(step, of_kind, table.saying, phrases)
            joined = table.topic[of_kind == step["to"]]
            topic = step["topic"] or next(iter(joined), None)
            table.loc[meant, "problem"] = step["to"]
            if topic:
                table.loc[meant, "topic"] = topic
        else:
            texts = reviews.table.texts
            rows = [row for row, own in texts.items() if step["text"] in own.values()]
            for at, finding in table[table.row.isin(rows)].iterrows():
                is_text = texts[finding.row][finding.column] == step["text"]
                if is_text and spans_of(finding)[0][0] == step["start"]:
                    table.loc[at, ["problem", "topic"]] = step["problem"], step["topic"]


def _meant(
    step: dict[str, Any], names: pd.Series, words: pd.Series, phrases: Phrases
) -> pd.Series:
    if (names == step["from"]).any() or not step["phrases"] or names.isna().all():
        return names == step["from"]
    groups = {
        name: own
        for name, own in words.groupby(names)
        if name not in ("other", "overall")
    }
    meant = [
        name
        for name, own in groups.items()
        if own.isin(step["phrases"]).mean() >= _SHARED
    ]
    if groups and not meant:
        wanted, *centres = map(phrases.centre, [step["phrases"], *groups.values()])
        likeness = np.array(centres) @ wanted
        meant = [[*groups][likeness.argmax()]] if likeness.max() >= _ALIKE else []
    return names.isin(meant)
