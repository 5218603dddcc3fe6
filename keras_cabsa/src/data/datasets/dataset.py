"""The container of examples."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from keras_cabsa.src.data.datasets.labels import label_key, order_labels
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.text import spacing
from keras_cabsa.src.data.text.sentences import sentence_key

if TYPE_CHECKING:
    import pandas as pd


class Opinion(NamedTuple):
    """The words from `start` to `end` of a text, which pass the judgement `label`."""

    start: int
    end: int
    label: str


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """One aspect: `text[start:end]`, or a `category` with an empty span.

    Args:
        text: The whole text.
        start, end: The aspect's span, in code points. The end is exclusive.
        label: None for a row that is only to be predicted.

    Attributes:
        place: Where it was read, for errors.
        audio: The path of the text's sound, for the models that hear.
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
        return self.category or self.text[self.start : self.end]

    def in_text(self, text: str, moved: Callable[[int], int]) -> "Example":
        """Returns this row in an edited `text`. `moved` maps old offsets to new."""
        opinions = self.opinions and tuple(
            Opinion(moved(start), moved(end), label)
            for start, end, label in self.opinions
        )
        start, end = moved(self.start), moved(self.end)
        return dataclasses.replace(
            self, text=text, opinions=opinions, start=start, end=end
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
            labels = order_labels(e.label for e in self if e.label is not None)
        self.labels = tuple(labels)
        self.dropped, self.unlabelled = dict(dropped or {}), tuple(unlabelled)
        self.sources = tuple(dict.fromkeys(sources))
        named = {each.category: None for each in (*self, *self.unlabelled)}
        spellings = {label_key(x): x for x in reversed([*categories, *named]) if x}
        self.categories = tuple(spellings[key] for key in sorted(spellings))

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
        return np.array([index[label_key(e.label)] for e in self], "int32")

    def with_labels(self, labels: Iterable[str]) -> "AspectDataset":
        """Returns the same rows with `labels`, one a row."""
        pairs = zip(self, labels, strict=True)
        examples = (dataclasses.replace(e, label=label) for e, label in pairs)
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
        examples, unlabelled = (
            [example.in_text(*edit(example.text)) for example in each]
            for each in (self.examples, self.unlabelled)
        )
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
        key, labelled, bare = self._sentence_keys()
        if len(labelled) < 2:
            raise ValueError("Splitting needs at least two different sentences.")
        count = min(max(round(fraction * len(labelled)), 1), len(labelled) - 1)
        rng, held = np.random.default_rng(seed), set[str]()
        for group, size in ((labelled, count), (bare, round(fraction * len(bare)))):
            held.update(group[at] for at in rng.permutation(len(group))[:size])
        return self._apart(key, held)

    def folds(
        self, count: int, *, seed: int = 0
    ) -> list[tuple["AspectDataset", "AspectDataset"]]:
        """Returns `count` pairs as `split` does, which hold out each sentence once.

        Args:
            count: How many folds.
            seed: Chooses their sentences.
        """
        key, labelled, bare = self._sentence_keys()
        if count not in range(2, len(labelled) + 1):
            raise ValueError(
                f"The number of folds must be from 2 to the {len(labelled):,} different "
                f"sentences, got {count!r}."
            )
        rng = np.random.default_rng(seed)
        order = [x[at] for x in (labelled, bare) for at in rng.permutation(len(x))]
        return [self._apart(key, set(order[at::count])) for at in range(count)]

    def _sentence_keys(self) -> tuple[dict[str, str], list[str], list[str]]:
        """Returns each text's key, the distinct keys that have a row, and the others."""
        key = {e.text: sentence_key(e.text) for e in (*self, *self.unlabelled)}
        labelled = dict.fromkeys(key[text] for text in self.texts)
        bare = [each for each in dict.fromkeys(key.values()) if each not in labelled]
        return key, [*labelled], bare

    def _apart(
        self, key: Mapping[str, str], held: set[str]
    ) -> tuple["AspectDataset", "AspectDataset"]:
        def part(is_held: bool) -> AspectDataset:
            examples, unlabelled = (
                [e for e in each if (key[e.text] in held) == is_held]
                for each in (self.examples, self.unlabelled)
            )
            return self._part(examples, unlabelled)

        return part(False), part(True)

    def to_frame(self) -> "pd.DataFrame":
        """Returns the rows as a DataFrame that `read` accepts."""
        import pandas as pd

        names = ["text", "aspect", *(() if self.categories else ("start", "end"))]
        names += ["label"] if self.labels else []
        names += ["audio"] if any(example.audio for example in self) else []
        return pd.DataFrame({n: [getattr(e, n) for e in self] for n in names})
