"""A model as a game whose players are a sentence's context words."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from keras import ops

from keras_cabsa.src.data.preprocessing.features import (
    TOKEN_FEATURES,
    Encoded,
    is_by_token,
)
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.prediction.budget import TokenBudget
from keras_cabsa.src.models.prediction.predictor import Predictor
from keras_cabsa.src.shapley.designs import Design
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.devices import round_width

ALWAYS_PRESENT = -1


@dataclasses.dataclass
class Cost:
    """What a game has evaluated so far.

    Args:
        coalitions: How many were evaluated.
        tokens, padded_tokens: Their tokens, without and with padding.
        forward_seconds: The time from the first batch until the device has finished.
    """

    coalitions: int = 0
    tokens: int = 0
    padded_tokens: int = 0
    forward_seconds: float = 0.0


class WordGame:
    """Evaluates coalitions of words on the model's device, with dropout off.

    A coalition's tokens are gathered to the left and keep their positions. The
    aspect and the special tokens are always present.

    Args:
        model, encoded: The network, and the rows that its preprocessor has encoded.
        max_tokens: The most tokens in one forward pass. By default, as in prediction.
        rough: Whether a backbone may compute in its faster training precision.
        in_place: Whether an absent word becomes padding where it stands, for a model
            that numbers its tokens itself.
    """

    def __init__(
        self,
        model: AspectClassifier | Predictor,
        encoded: Encoded,
        *,
        max_tokens: int | None = None,
        rough: bool = False,
        in_place: bool = False,
    ) -> None:
        if max_tokens is not None and max_tokens < 1:
            raise ValueError(f"`max_tokens` must be positive, got {max_tokens!r}.")
        self.model, self.encoded, self.rough = model, encoded, rough
        self._predictor: Predictor = getattr(model, "predictor", model)
        self._budget = TokenBudget(max_tokens) if max_tokens else self._predictor.budget
        self.cost, self.in_place = Cost(), in_place

    @property
    def max_tokens(self) -> int:
        return self._budget.max_tokens

    @max_tokens.setter
    def max_tokens(self, value: int) -> None:
        self._budget = TokenBudget(value)

    def players(self, row: int) -> np.ndarray:
        """Returns the positions of the context words of `row`."""
        words = self._tokens(row, "word_ids")
        return np.unique(words[(words >= 0) & (self._tokens(row, "aspect_mask") == 0)])

    def aspect_position(self, row: int) -> int:
        """Returns the position of the first word of the aspect of `row`."""
        return int(
            self._tokens(row, "word_ids")[self._tokens(row, "aspect_mask").argmax()]
        )

    def _tokens(self, row: int, name: str) -> np.ndarray:
        start = self.encoded.starts[row]
        return self.encoded.tokens[name][start : start + self.encoded.lengths[row]]

    def solve(
        self,
        rows: Sequence[int],
        designs: Sequence[Design],
        progress: Callable[[int], object] | None = None,
    ) -> list[np.ndarray]:
        """Is `evaluate` of `rows`, `designs` and `progress`, and then `combine`."""
        return self.combine(*self.evaluate(rows, designs, progress), designs)

    def combine(
        self, outputs: np.ndarray, places: np.ndarray, designs: Sequence[Design]
    ) -> list[np.ndarray]:
        """Returns for each design `(players + 2, labels)`, from what `evaluate` gave.

        Those are the players' values, then the empty and the full coalition's.

        Args:
            outputs, places: What `evaluate` returned.
            designs: What it was given.
        """
        ends = np.cumsum([*map(len, designs)])
        by_design = np.split(outputs[places], ends[:-1])
        return [
            np.concatenate([design.weights @ own, own[[0, -1]]]).astype("float32")
            for design, own in zip(designs, by_design, strict=True)
        ]

    def evaluate(
        self,
        rows: Sequence[int],
        designs: Sequence[Design],
        progress: Callable[[int], object] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns all coalitions' probabilities, and where each one stands in them.

        Args:
            rows, designs: Rows by index, and the coalitions of each.
            progress: Is told the size of each finished batch.
        """
        width = round_width(self.encoded.lengths[rows].max())
        names = {*self._predictor.network.feature_names, "padding_mask"}
        ranks, plan, lengths = self._plan(rows, designs, width)
        features = self.encoded.pad(_few_sizes(np.asarray(rows)), width, names)
        features, ranks = backends.to_device((features, _few_sizes(ranks)))
        run, started = self._predictor.compiled(self.rough), time.perf_counter()
        gather = self._predictor.compile_once("shapley_gather", self._gather)

        def forward(items: np.ndarray, width: int) -> Tensor:
            slots = np.arange(width, dtype="int32")
            batch = run(gather(features, ranks, plan[items], slots))
            self.cost.padded_tokens += len(items) * width
            return batch

        batches, places, filled = [], np.zeros(len(plan), int), 0
        for items, batch in self._budget.run(lengths, forward, self._predictor.max_rows):
            batches.append(batch)
            places[items] = filled + np.arange(len(items))
            filled += len(batch)
            if progress:
                progress(len(items))
        outputs = backends.to_host(batches)[:, : self._predictor.classes]
        self.cost.forward_seconds += time.perf_counter() - started
        self.cost.coalitions += len(plan)
        self.cost.tokens += int(lengths.sum())
        return outputs, places

    def _plan(
        self, rows: Sequence[int], designs: Sequence[Design], width: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns token ranks, each coalition's (row, ranks, cutoff), and its length."""
        ranks, plans, lengths, done = [], [], [], 0
        for at, (row, design) in enumerate(zip(rows, designs, strict=True)):
            words, players = self._tokens(row, "word_ids"), self.players(row)
            plays = np.isin(words, players)
            owners = np.searchsorted(players, words[plays])
            by_token = np.full((len(design.ranks), width), ALWAYS_PRESENT, "int32")
            by_token[:, np.flatnonzero(plays)] = design.ranks[:, owners]
            pieces = np.bincount(owners, minlength=len(players))
            ranks.append(by_token)
            plans.append(
                np.c_[np.full(len(design), at), design.order + done, design.cutoff]
            )
            kept = design.members | self.in_place
            lengths.append(kept @ pieces + (~plays).sum())
            done += len(by_token)
        plan = np.concatenate(plans).astype("int32")
        return np.concatenate(ranks), plan, np.concatenate(lengths)

    def _gather(
        self, features: Mapping[str, Tensor], ranks: Tensor, plan: Tensor, slots: Tensor
    ) -> dict[str, Tensor]:
        batch = {name: ops.take(x, plan[:, 0], axis=0) for name, x in features.items()}
        present = ops.take(ranks, plan[:, 1], axis=0) < plan[:, 2:]
        shown = batch["padding_mask"] * ops.cast(present, "int32")
        counted = ops.cumsum(batch["padding_mask"] if self.in_place else shown, axis=1)
        # Slot k takes the token at which the running count first passes k.
        source = ops.sum(ops.cast(counted[:, None] <= slots[:, None], "int32"), axis=2)
        real = slots < counted[:, -1:]
        source = ops.where(real, source, 0)
        real &= ops.take_along_axis(shown, source, axis=1) > 0
        for name in filter(is_by_token, features):
            taken = ops.take_along_axis(batch[name], source, axis=1)
            batch[name] = ops.where(real, taken, TOKEN_FEATURES.get(name, 0))
        return batch


def _few_sizes(rows: np.ndarray) -> np.ndarray:
    """Repeats rows up to a power of eight, where each shape would be compiled."""
    if not backends.compiles_each_shape():
        return rows
    size = 8 ** -(-(len(rows) - 1).bit_length() // 3)
    return rows[np.arange(size) % len(rows)]
