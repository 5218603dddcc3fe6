"""A labelled row, and a data set of them."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from keras_cabsa.src.data.datasets.labels import label_key, order_labels
from keras_cabsa.src.data.datasets.records import Opinion
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.text import spacing
from keras_cabsa.src.data.text.sentences import sentence_key

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """One aspect: `text[start:end]`, or a `category` with an empty span.

    Args:
        text: The whole text.
        start, end: The aspect's span, in code points. The end is exclusive.
        label: None for a row that is only to be predicted.

    Attributes:
        place: Where it was read, for errors.
        audio: The path of the text's sound, for the text and audio models.
        opinions: The words that judge this aspect, or None if its source marks none.
        cells: The other columns of its row, from which a `layers.Head` learns.
        fully_marked: Whether its source marks everything in the text, or None if the
            source does not say.
        category: An aspect from a fixed list, such as "price", which is no span.
    """

    text: str
    start: int
    end: int
    label: str | None = None
    place: str = dataclasses.field(default="", compare=False, repr=False)
    audio: str | None = None
    opinions: tuple[Opinion, ...] | None = dataclasses.field(default=None, repr=False)
    cells: Mapping[str, Any] = dataclasses.field(
        default_factory=dict, compare=False, repr=False
    )
    fully_marked: bool | None = dataclasses.field(default=None, compare=False, repr=False)
    category: str | None = None

    @property
    def aspect(self) -> str:
        """The category, or the words in the span."""
        return self.category or self.text[self.start : self.end]

    def in_text(self, text: str, moved: Callable[[int], int]) -> "Example":
        """Returns this row in an edited `text`. `moved` maps old offsets to new."""
        opinions = self.opinions
        if opinions:
            opinions = tuple(
                Opinion(moved(start), moved(end), label) for start, end, label in opinions
            )
        return dataclasses.replace(
            self,
            text=text,
            start=moved(self.start),
            end=moved(self.end),
            opinions=opinions,
        )


class AspectDataset:
    """Rows of text, aspect span and label, as `read` and `load` return them.

    Index it with a number for an `Example`, or with a slice or a list of
    numbers for a smaller data set. `+` joins two.

    Args:
        examples: The rows. The other arguments become the attributes below.

    Attributes:
        labels: The label set, in order. Parts of a data set keep the whole's.
        dropped: How many rows were left out on reading, by reason.
        unlabelled: What a finder still learns from among those: spans in conflict, and
            with an empty span, sentences with no aspect and opinions that name none.
        categories: The fixed list of aspects, if the rows are categories. Parts keep it.
        sources: The names of the files or data sets that the rows come from.
    """

    def __init__(
        self,
        examples: Iterable[Example],
        *,
        labels: Sequence[str] | None = None,
        dropped: Mapping[str, int] | None = None,
        unlabelled: Iterable[Example] = (),
        sources: Iterable[str] = (),
        categories: Iterable[str] = (),
    ) -> None:
        self.examples = tuple(examples)
        if labels is None:
            labels = order_labels(row.label for row in self if row.label is not None)
        self.labels = tuple(labels)
        self.dropped = dict(dropped or {})
        self.unlabelled = tuple(unlabelled)
        self.sources = tuple(dict.fromkeys(sources))
        in_rows = dict.fromkeys(row.category for row in self.examples + self.unlabelled)
        first_spellings: dict[str, str] = {}
        for category in [*categories, *in_rows]:
            if category:
                first_spellings.setdefault(label_key(category), category)
        self.categories = tuple(first_spellings[key] for key in sorted(first_spellings))

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int]) -> "AspectDataset": ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return self.examples[index]
        if isinstance(index, str):
            raise TypeError(f"Index by row number, or use `.to_frame()[{index!r}]`.")
        examples = [self.examples[row] for row in np.arange(len(self))[index]]
        texts = {example.text for example in examples}
        unlabelled = (each for each in self.unlabelled if each.text in texts)
        return self._part(examples, unlabelled)

    def _part(
        self, examples: Iterable[Example], unlabelled: Iterable[Example]
    ) -> "AspectDataset":
        """Returns some rows, with the labels, sources and categories of the whole."""
        return AspectDataset(
            examples,
            labels=self.labels,
            unlabelled=unlabelled,
            sources=self.sources,
            categories=self.categories,
        )

    def __add__(self, other: "AspectDataset") -> "AspectDataset":
        return AspectDataset(
            self.examples + other.examples,
            labels=order_labels(self.labels + other.labels),
            dropped=Counter(self.dropped) + Counter(other.dropped),
            unlabelled=self.unlabelled + other.unlabelled,
            sources=self.sources + other.sources,
            categories=self.categories + other.categories,
        )

    def __repr__(self) -> str:
        return f"<AspectDataset of {len(self):,} rows: {self.label_counts}>"

    @property
    def texts(self) -> list[str]:
        """Each row's text."""
        return [example.text for example in self]

    @property
    def sentences(self) -> list[str]:
        """Each distinct text once."""
        return list(dict.fromkeys(self.texts))

    @property
    def label_counts(self) -> dict[str, int]:
        """How many rows have each label."""
        counts = Counter(example.label for example in self)
        return {label: counts[label] for label in self.labels}

    def label_ids(self, labels: Sequence[str] | None = None) -> np.ndarray:
        """Returns each row's index in `labels`, such as a model's, ignoring case."""
        labels = self.labels if labels is None else labels
        index = {label_key(label): at for at, label in enumerate(labels)}
        for row, example in enumerate(self, 1):
            place = example.place or f"Row {row}"
            if example.label is None:
                raise DataError(
                    f"{place}: there is no label. Add a `label` column, or name yours "
                    "with `label_column` (--label-column)."
                )
            if label_key(example.label) not in index:
                raise DataError(
                    f"{place}: the label {example.label!r} is not one of the model's: "
                    f"{', '.join(labels)}. Say what it means with a label map: "
                    "`label_map` (--label-map OLD=NEW,OLD=NEW)."
                )
        return np.array([index[label_key(example.label)] for example in self], "int32")

    def with_labels(self, labels: Iterable[str]) -> "AspectDataset":
        """Returns the same rows with `labels`, one a row."""
        pairs = zip(self, labels, strict=True)
        examples = (dataclasses.replace(row, label=label) for row, label in pairs)
        return AspectDataset(
            examples,
            dropped=self.dropped,
            unlabelled=self.unlabelled,
            sources=self.sources,
            categories=self.categories,
        )

    def rewritten(
        self, edit: Callable[[str], tuple[str, Callable[[int], int]]]
    ) -> "AspectDataset":
        """Applies `edit`, which returns a new text and a map of offsets, to each text."""
        edit = functools.cache(edit)
        examples = [row.in_text(*edit(row.text)) for row in self.examples]
        unlabelled = [row.in_text(*edit(row.text)) for row in self.unlabelled]
        rows = self._part(examples, unlabelled)
        rows.dropped = self.dropped
        return rows

    def with_restored_spacing(self) -> "AspectDataset":
        """Returns pre-tokenised rows as typed: "do n't -LRB- x" becomes "don't (x"."""
        return self.rewritten(spacing.restored)

    def split(
        self, fraction: float, *, seed: int = 0
    ) -> tuple["AspectDataset", "AspectDataset"]:
        """Returns the rest and a held-out `fraction` of the sentences.

        All rows of a sentence go to one side, whatever its spacing and case.

        Args:
            fraction: The share of the sentences to hold out.
            seed: Chooses which they are.
        """
        if not 0 < fraction < 1:
            raise ValueError(f"`fraction` must be between 0 and 1, got {fraction!r}.")
        keys = self._sentence_keys()
        labelled, unlabelled = self._shuffled_sentences(keys, seed)
        if len(labelled) < 2:
            raise ValueError("Splitting needs at least two different sentences.")
        count = min(max(round(fraction * len(labelled)), 1), len(labelled) - 1)
        held_out = labelled[:count] + unlabelled[: round(fraction * len(unlabelled))]
        return self._hold_out(keys, set(held_out))

    def folds(
        self, count: int, *, seed: int = 0
    ) -> list[tuple["AspectDataset", "AspectDataset"]]:
        """Returns `count` pairs as `split` does, which hold out each sentence once.

        Args:
            count: How many folds.
            seed: Chooses their sentences.
        """
        keys = self._sentence_keys()
        labelled, unlabelled = self._shuffled_sentences(keys, seed)
        if count not in range(2, len(labelled) + 1):
            raise ValueError(
                f"The number of folds must be from 2 to the {len(labelled):,} different "
                f"sentences, got {count!r}."
            )
        order = labelled + unlabelled
        return [self._hold_out(keys, set(order[fold::count])) for fold in range(count)]

    def _sentence_keys(self) -> dict[str, str]:
        """Maps each text to the key that it shares with other copies of its sentence."""
        rows = self.examples + self.unlabelled
        return {row.text: sentence_key(row.text) for row in rows}

    def _shuffled_sentences(
        self, keys: Mapping[str, str], seed: int
    ) -> tuple[list[str], list[str]]:
        """Returns the distinct keys that have a labelled row, and the others."""
        labelled = dict.fromkeys(keys[text] for text in self.texts)
        unlabelled = [key for key in dict.fromkeys(keys.values()) if key not in labelled]
        rng = np.random.default_rng(seed)

        def shuffled(items: list[str]) -> list[str]:
            return [items[index] for index in rng.permutation(len(items))]

        return shuffled(list(labelled)), shuffled(unlabelled)

    def _hold_out(
        self, keys: Mapping[str, str], held_out: set[str]
    ) -> tuple["AspectDataset", "AspectDataset"]:
        """Returns the rows whose key is not `held_out`, and those whose key is."""

        def part(wanted: set[str]) -> AspectDataset:
            examples = [row for row in self.examples if keys[row.text] in wanted]
            unlabelled = [row for row in self.unlabelled if keys[row.text] in wanted]
            return self._part(examples, unlabelled)

        return part(set(keys.values()) - held_out), part(held_out)

    def to_frame(self) -> "pd.DataFrame":
        """Returns the rows as a DataFrame that `read` accepts."""
        import pandas as pd

        names = ["text", "aspect"]
        if not self.categories:
            names += ["start", "end"]
        if self.labels:
            names.append("label")
        if any(example.audio for example in self):
            names.append("audio")
        return pd.DataFrame(
            {name: [getattr(row, name) for row in self] for name in names}
        )
