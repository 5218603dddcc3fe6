"""What `summarize` returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from keras_cabsa.src.data.files.cells import names_beside
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.reviews import table_files
from keras_cabsa.src.reviews.analysis import Analysis
from keras_cabsa.src.reviews.page.quotes import choose_quotes
from keras_cabsa.src.reviews.page.rendering import render
from keras_cabsa.src.reviews.reading.review_table import Reviews
from keras_cabsa.src.reviews.statistics.claims import make_claims
from keras_cabsa.src.reviews.statistics.counting import Tally, periods_of, within
from keras_cabsa.src.reviews.themes.problems import other_wordings
from keras_cabsa.src.reviews.themes.topics import OTHER, OVERALL, Topic
from keras_cabsa.src.utils.atomic import AnyPath, replacing
from keras_cabsa.src.utils.outputs import check_apart, keeping_edits

_TABLES = ("problems", "topics", "changes", "periods", "groups", "findings", "reviews")
_WORKING_COLUMNS = ["sentence_start", "fit", "cue", "saying"]
_PRINTED_PROBLEMS = 10


class Summary:
    """Problems, topics and changes. Print it, show it in a notebook, or `save` it.

    Args:
        read, analyzed, named, corrections: What `summarize` made. Call that function,
            and not this class.

    Attributes:
        problems, topics, changes, findings, reviews: DataFrames, as docs/reports.md
            describes them.
        periods, groups: The same, or None without dates or `by`.
        counts: The number of `reviews`, and of those that are `empty` and so on.
        reading: The choices that were made in reading the file, and its `warnings`.
        model: Of the one that read most reviews: its name, training data and any scores.
    """

    def __init__(
        self,
        read: Reviews,
        analyzed: Analysis,
        named: Sequence[Topic] | None,
        corrections: list[Any],
    ) -> None:
        self.read = read
        self.found = analyzed.findings
        self.labels = analyzed.labels
        self.models = analyzed.models
        self.model = analyzed.models[0]
        self.named = named
        self.corrections = corrections
        self.reading = read.choices | {"warnings": read.record.warnings}
        self.reading_record = read.record
        self.reviews = read.table.reset_index(drop=True)
        answered = {row for row, answers in read.answers.items() if answers}
        table = read.table.loc[sorted(answered - {*analyzed.unread})]
        self.counts = read.counts | {
            "other_language": len(analyzed.unread),
            "no_opinion": len(table) - self.found.row.nunique(),
            "findings": len(self.found),
        }
        self.tally = Tally(table, self.found, self._topic_names(), self.labels)
        self.problems = self.tally.by_problem()
        self.problems["examples"] = [
            other_wordings(x, self.found[self.found.problem == x])
            for x in self.problems.problem
        ]
        claims = make_claims(self.tally, self.problems, read.group_column)
        self.changes, self.groups, self.tested = claims
        self.topics = self._topic_table()
        self.periods = None
        if table.date.notna().any():
            periods = periods_of(table.date).items()
            self.periods = self.tally.by(
                "period", {k: within(table.date, x) for k, x in periods}
            )

    def _topic_names(self) -> list[str]:
        sizes = self.found.groupby("topic").row.nunique()
        renamed = {step["from"] for step in self.corrections if step["what"] == "topic"}
        asked = [topic.name for topic in self.named or () if topic.name not in renamed]
        names = [
            x for x in dict.fromkeys([*asked, *sizes.index]) if x not in (OTHER, OVERALL)
        ]
        names.sort(key=lambda name: -sizes.get(name, 0))
        return [*names, OTHER] if OTHER in sizes else names

    def _topic_table(self) -> pd.DataFrame:
        table = self.tally.by_topic()
        changes = self.changes
        own = changes[
            (changes.along == "date") & changes.problem.isna() & changes.group.isna()
        ]
        latest = (
            own.sort_values("from")
            .drop_duplicates("topic", keep="last")
            .set_index("topic")
        )
        table["change"] = pd.Series(
            [latest.direction.get(x) for x in table.topic], dtype=object
        )
        table["p_value"] = table.topic.map(latest.p_value).astype(float)
        # So that the sheet of topics, given back, keeps the user's own words.
        words = {topic.name: topic.examples for topic in self.named or ()}
        pairs = zip(table.topic, table.examples, strict=True)
        table["examples"] = [
            [*dict.fromkeys([*words.get(x, ()), *found])] for x, found in pairs
        ]
        quotes: dict[str, list[str]] = {name: [] for name in table.topic}
        for (topic, _), found in self.found.groupby(["topic", "kind"]):
            quotes.get(topic, []).extend(found.sentence[choose_quotes(found, 4)])
        return table.assign(quotes=list(quotes.values()))

    @property
    def findings(self) -> pd.DataFrame:
        first = ["row", "column", "kind", "topic", "problem"]
        ours = self.found[[*first, *self.found.columns.drop(first + _WORKING_COLUMNS)]]
        own = self.read.table.drop(columns=["row", "texts", "language"]).loc[ours.row]
        own = own.rename(columns=names_beside(own, ours)).set_axis(ours.index)
        return pd.concat([ours, own], axis=1)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Returns each of the DataFrames that it has, by name."""
        tables = {name: getattr(self, name) for name in _TABLES}
        return {name: table for name, table in tables.items() if table is not None}

    def save(self, path: AnyPath) -> None:
        """Writes a page, a workbook or JSON.

        Args:
            path: Its ending, .html, .xlsx or .json, chooses. It appears only when whole.
        """
        path = Path(path).expanduser()
        write = table_files.writer_for(path)
        check_apart(path, self.read.path)
        if write is None:
            with replacing(path) as draft:
                draft.write_text(self.to_html(), "utf-8", errors="replace")
            return
        about = {"model": self.model, "counts": self.counts, "reading": self.reading}
        with keeping_edits(path) as draft:  # People correct their topics in these.
            write(self.tables(), about, draft)

    def to_html(self) -> str:
        """Returns the whole page, which makes no request."""
        return render(self, whole_page=True)

    def _repr_html_(self) -> str:
        return render(self, whole_page=False)

    def __repr__(self) -> str:
        kinds = [
            f"{count:,} {kind.replace('_', ' ').replace('no ', 'with no ')}"
            for kind, count in self.counts.items()
            if count and kind not in ("reviews", "findings")
        ]
        lines = [
            f"{self.counts['findings']:,} findings in {self.counts['reviews']:,} reviews."
        ]
        lines += [f"Counted apart: {', '.join(kinds)}."] if kinds else []
        problems = self.problems[:_PRINTED_PROBLEMS].iloc[:, :5].dropna(axis=1, how="all")
        topics = self.topics[["topic", "reviews", "complaints", "praise", "change"]]
        for table in (problems, topics.dropna(axis=1, how="all")):
            shown = table.map(lambda cell: "" if pd.isna(cell) else printable(str(cell)))
            lines += ["", shown.to_string(index=False)] if len(table) else []
        return "\n".join(lines)
