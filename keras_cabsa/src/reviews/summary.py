"""What `summarize` returns."""

from pathlib import Path

import pandas as pd

from keras_cabsa.src.data.files.cells import names_beside
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.reviews import table_files
from keras_cabsa.src.reviews.analysis import Analysis
from keras_cabsa.src.reviews.codebook.entries import OTHER, OVERALL
from keras_cabsa.src.reviews.codebook.filing import Filing
from keras_cabsa.src.reviews.codebook.naming import other_wordings
from keras_cabsa.src.reviews.codebook.phrases import MARK
from keras_cabsa.src.reviews.page.quotes import choose_quotes
from keras_cabsa.src.reviews.page.rendering import render
from keras_cabsa.src.reviews.reading.review_table import Reviews
from keras_cabsa.src.reviews.statistics.claims import make_claims
from keras_cabsa.src.reviews.statistics.counting import Tally, periods_of, within
from keras_cabsa.src.utils.atomic import AnyPath, replacing
from keras_cabsa.src.utils.outputs import check_apart, keeping_edits

_TABLES = ("problems", "topics", "changes", "periods", "groups", "findings", "reviews")
_WORKING_COLUMNS = ["sentence_start", "fit", "cue", "saying", "wording"]
_PRINTED_PROBLEMS = 10


class Summary:
    """Problems, topics and changes. Print it, show it in a notebook, or `save` it.

    Args:
        read, analyzed, filing: What `summarize` made. Call that function,
            and not this class.

    Attributes:
        problems, topics, changes, findings, reviews: DataFrames, as docs/reports.md
            describes them.
        periods, groups: The same, or None without dates or `by`.
        codebook: What decided each finding's problem and topic, as `topics` takes it.
        counts: The number of `reviews`, and of those that are `empty` and so on.
        reading: The choices that were made in reading the file, and its `warnings`.
        model: Of the one that read most reviews: its name, training data and any scores.
    """

    def __init__(
        self,
        read: Reviews,
        analyzed: Analysis,
        filing: Filing,
    ) -> None:
        self.read = read
        self.found = filing.findings
        self.labels = analyzed.labels
        self.models = analyzed.models
        self.model = analyzed.models[0]
        self.filing = filing
        self.codebook = filing.codebook.to_dict()
        self.reading = read.choices | {"warnings": read.record.warnings}
        self.reading_record = read.record
        self.reviews = read.table.reset_index(drop=True)
        answered = {row for row, answers in read.answers.items() if answers}
        answered.difference_update(analyzed.unread)
        table = read.table.loc[filing.rows[filing.rows.isin(answered)]]
        self.counts = read.counts | {
            "other_language": len(analyzed.unread),
            "no_opinion": len(table) - self.found.row.nunique(),
            "findings": len(self.found),
            "site_text": filing.num_site_text,
        }
        if filing.num_asked is not None:
            self.counts["sent_to_chat_model"] = filing.num_asked
        self.tally = Tally(table, self.found, self._topic_names(), self.labels)
        counted = self.tally.by_problem()
        self.problems = self._problem_table(counted)
        claims = make_claims(self.tally, counted, read.group_column)
        self.changes, self.groups, self.tested = claims
        self.topics = self._topic_table()
        self.periods = None
        if table.date.notna().any():
            periods = periods_of(table.date).items()
            self.periods = self.tally.by(
                "period", {k: within(table.date, x) for k, x in periods}
            )

    def _problem_table(self, counted: pd.DataFrame) -> pd.DataFrame:
        """Adds the entries that no review has, other wordings, and which are new."""
        named = {problem.name: problem for problem in self.filing.codebook.problems}
        names = list(dict.fromkeys([*counted.problem, *named]))
        table = counted.set_index("problem").reindex(names).reset_index()
        table["kind"] = [named[name].kind for name in names]
        table["topic"] = table.topic.where(
            table.reviews > 0, [named[x].topic for x in names]
        )
        table["reviews"] = table.reviews.fillna(0).astype(int)
        found = self.found
        table["examples"] = [
            other_wordings(named[x], found[found.problem == x]) for x in names
        ]
        given = [problem.name for problem in self.filing.given.problems]
        table["new"] = ~table.problem.isin(given) & bool(given)
        return table

    def _topic_names(self) -> list[str]:
        sizes = self.found.groupby("topic").row.nunique()
        given = self.filing.given
        asked = [] if given.adds_topics else [topic.name for topic in given.topics]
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
        words = {
            topic.name: [example for example in topic.examples if MARK not in example]
            for topic in self.filing.given.topics
        }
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
        ours = ours.sort_values("row", kind="stable", ignore_index=True)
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
        about = {
            "model": self.model,
            "counts": self.counts,
            "reading": self.reading,
            "codebook": self.codebook,
        }
        with keeping_edits(path) as draft:  # People correct their codebook in these.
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
            if count
            and kind not in ("reviews", "findings", "site_text", "sent_to_chat_model")
        ]
        lines = [
            f"{self.counts['findings']:,} findings in {self.counts['reviews']:,} reviews."
        ]
        lines += [f"Counted apart: {', '.join(kinds)}."] if kinds else []
        if self.filing.num_asked is not None:
            lines.append(f"A chat model was sent {self.filing.num_asked:,} clauses.")
        problems = self.problems[:_PRINTED_PROBLEMS]
        sure_costs = problems.rating_cost.where(problems.rating_cost_low > 0)
        problems = problems[["problem", "kind", "topic", "reviews"]]
        problems = problems.assign(rating_cost=sure_costs).dropna(axis=1, how="all")
        topics = self.topics[["topic", "reviews", "complaints", "praise", "change"]]
        for table in (problems, topics.dropna(axis=1, how="all")):
            shown = table.map(lambda cell: "" if pd.isna(cell) else printable(str(cell)))
            lines += ["", shown.to_string(index=False)] if len(table) else []
        return "\n".join(lines)
