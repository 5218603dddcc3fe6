"""A model as a game whose players are a sentence's context words."""

import dataclasses
import time
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from keras_cabsa.src.data.preprocessing.features import (
    Encoded,
    padding_of,
    token_places,
)
from keras_cabsa.src.data.preprocessing.packing import BatchPlan
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.prediction.budget import Job, TokenBudget
from keras_cabsa.src.models.prediction.predictor import Predictor, in_row_order
from keras_cabsa.src.shapley.designs import Design
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.checks import check_positive

_ALWAYS_PRESENT = -1


@dataclasses.dataclass
class Cost:
    """What a game has evaluated so far.

    Args:
        coalitions: How many were evaluated.
        tokens, padded_tokens: Their tokens, and all that were computed for them.
        forward_seconds: The time from the first batch until the device has finished.
    """

    coalitions: int = 0
    tokens: int = 0
    padded_tokens: int = 0
    forward_seconds: float = 0.0


class Group(NamedTuple):
    """Rows with equally many players, which all use one design.

    Attributes:
        roles: `(rows, players)`. Which of the design's players each word stands for.
    """

    design: Design
    rows: np.ndarray
    roles: np.ndarray


class Players:
    """The context words of all rows, numbered end to end.

    Attributes:
        counts, starts: Each row's number of players, and its first one.
        words, pieces: Each player's position in its sentence, and its number of tokens.
        of_token: Each token's player. It is -1 for the aspect and the special tokens.
    """

    def __init__(self, encoded: Encoded) -> None:
        rows, _ = token_places(encoded.lengths)
        word_ids = encoded.tokens["word_ids"]
        stride = int(word_ids.max(initial=0)) + 1
        plays = (word_ids >= 0) & (encoded.tokens["aspect_mask"] == 0)
        keys, players = np.unique((rows * stride + word_ids)[plays], return_inverse=True)
        self.words = keys % stride
        self.counts = np.bincount(keys // stride, minlength=len(encoded))
        self.starts = np.cumsum(self.counts) - self.counts
        self.pieces = np.bincount(players, minlength=len(keys))
        self.of_token = np.full(len(word_ids), _ALWAYS_PRESENT)
        self.of_token[plays] = players

    def of_rows(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Returns `(rows, count)` players, for rows that each have `count` of them."""
        return self.starts[rows, None] + np.arange(count)


class _Coalitions:
    """All coalitions of some groups, as rows whose tokens are looked up batch by batch.

    Their order is by group, then by row, then by coalition.
    """

    def __init__(
        self, encoded: Encoded, players: Players, groups: Sequence[Group], in_place: bool
    ) -> None:
        self._encoded = encoded
        self._in_place = in_place
        # The last entry serves the tokens that are always present.
        roles = np.full(len(players.words) + 1, _ALWAYS_PRESENT)
        tables = []
        table_starts = []
        rows = []
        lengths = []
        start = 0
        for design, own_rows, own_roles in groups:
            members = design.members
            count = members.shape[1]
            own_players = players.of_rows(own_rows, count)
            roles[own_players] = own_roles
            pieces = np.zeros(own_roles.shape)
            np.put_along_axis(pieces, own_roles, players.pieces[own_players], axis=1)
            absent_tokens = (pieces @ ~members.T).astype(int)
            lengths.append((encoded.lengths[own_rows, None] - absent_tokens).ravel())
            rows.append(np.repeat(own_rows, len(members)))
            starts = start + count * np.arange(len(members))
            table_starts.append(np.tile(starts, len(own_rows)))
            tables.append(members.ravel())
            start += members.size
        self._role_of_token = roles[players.of_token]
        self._members = np.concatenate([*tables, [True]])
        self._table_starts = np.concatenate(table_starts)
        self._rows = np.concatenate(rows)
        self.lengths = (
            encoded.lengths[self._rows] if in_place else np.concatenate(lengths)
        )

    def pad(
        self, coalitions: np.ndarray, width: int, names: Collection[str] | None
    ) -> dict[str, np.ndarray]:
        """Returns the features of some coalitions, whose tokens keep their positions."""
        encoded = self._encoded
        rows = self._rows[coalitions]
        owner, step = token_places(encoded.lengths[rows])
        tokens = encoded.starts[rows][owner] + step
        roles = self._role_of_token[tokens]
        is_member = self._members[self._table_starts[coalitions][owner] + roles]
        is_present = is_member | (roles == _ALWAYS_PRESENT)
        kept = tokens if self._in_place else tokens[is_present]
        features = {}
        for name in encoded.tokens if names is None else encoded.tokens.keys() & names:
            features[name] = encoded.tokens[name][kept]
            if self._in_place:
                features[name][~is_present] = padding_of(name)
        subset = Encoded(features, self.lengths[coalitions], encoded.truncated[rows])
        padded = subset.pad(np.arange(len(rows)), width)
        return padded | encoded.features_by_row(rows, names)


class WordGame:
    """Evaluates coalitions of words on the model's device, with dropout off.

    A coalition's tokens are gathered to the left and keep their positions. The
    aspect and the special tokens are always present.

    Args:
        model, encoded: The network, and the rows that its preprocessor has encoded.
        max_tokens: The most tokens in one forward pass. By default, as in prediction.
        use_training_dtype: Whether a backbone may compute in its training precision.
        in_place: Whether an absent word becomes padding where it stands, for a model
            that numbers its tokens itself.

    Attributes:
        cost: What it has evaluated so far.
    """

    def __init__(
        self,
        model: AspectClassifier | Predictor,
        encoded: Encoded,
        *,
        max_tokens: int | None = None,
        use_training_dtype: bool = False,
        in_place: bool = False,
    ) -> None:
        self.model = model
        self.encoded = encoded
        self.use_training_dtype = use_training_dtype
        self.cost = Cost()
        self.all_players = Players(encoded)
        self._predictor = model if isinstance(model, Predictor) else model.predictor
        # A backbone that runs through its own layers numbers its tokens itself.
        encoders = self._predictor.encoders
        self.in_place = in_place or not all(encoder.can_pack for encoder in encoders)
        self._budget = self._predictor.budget
        if max_tokens is not None:
            check_positive("max_tokens", max_tokens)
            self._budget = TokenBudget(max_tokens)

    def players(self, row: int) -> np.ndarray:
        """Returns the positions of the context words of `row`."""
        start = self.all_players.starts[row]
        return self.all_players.words[start : start + self.all_players.counts[row]]

    def aspect_position(self, row: int) -> int:
        """Returns the position of the first word of the aspect of `row`."""
        start = self.encoded.starts[row]
        marks = self.encoded.tokens["aspect_mask"][start:][: self.encoded.lengths[row]]
        return int(self.encoded.tokens["word_ids"][start + marks.argmax()])

    def evaluate(
        self, groups: Sequence[Group], progress: Callable[[int], object] | None = None
    ) -> list[np.ndarray]:
        """Returns each group's probabilities, as `(rows, coalitions, labels)`.

        The host gathers each batch's tokens while the device works on earlier ones.

        Args:
            groups: No row may be in two of them.
            progress: Is told the size of each batch that has been sent.
        """
        predictor = self._predictor
        coalitions = _Coalitions(self.encoded, self.all_players, groups, self.in_place)
        job = Job(
            coalitions.lengths, predictor.network.can_pack, None, predictor.max_rows
        )
        run = predictor.compiled(self.use_training_dtype)

        def forward(plan: BatchPlan) -> Tensor:
            return run(plan.features(coalitions, predictor.network.feature_names))

        started = time.perf_counter()
        batches = []
        for plan, outputs in self._budget.run(job, forward):
            batches.append((plan, outputs))
            self.cost.padded_tokens += plan.computed_tokens
            if progress:
                progress(len(plan.rows))
        probabilities = in_row_order(batches)[:, : predictor.classes]
        self.cost.forward_seconds += time.perf_counter() - started
        self.cost.coalitions += len(probabilities)
        self.cost.tokens += int(coalitions.lengths.sum())
        ends = np.cumsum([len(group.rows) * len(group.design) for group in groups])
        return [
            part.reshape(len(group.rows), len(group.design), -1)
            for group, part in zip(
                groups, np.split(probabilities, ends[:-1]), strict=True
            )
        ]
