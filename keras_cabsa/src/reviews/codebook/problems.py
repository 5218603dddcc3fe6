"""Files complaints and requests under a codebook's problems, and adds those it lacks."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from keras_cabsa.src.reviews.codebook.entries import PROBLEM_KINDS, Codebook, Problem
from keras_cabsa.src.reviews.codebook.naming import names_of, true_names
from keras_cabsa.src.reviews.codebook.phrases import (
    MARK,
    Phrases,
    holds,
    marked_words,
    plain,
    unmarked,
)
from keras_cabsa.src.reviews.codebook.troubles import VERDICT, Described, Describer

MAX_NEW = {"complaint": 60, "request": 20}
# The thresholds were chosen on the tuning lists of benchmarks/problems.
_DISTANCE = 0.7
_SPLIT_DISTANCE = 0.6
# The least likeness of a finding to a problem's centre, a bare name and an example.
_NEAR_CENTRE = 0.57
_NEAR_NAME = 0.38
_NEAR_EXAMPLE = 0.65
# A finding that the model doubts must be nearer, since it is often misread.
_DOUBT_WEIGHT = 0.5
_USUAL_CONFIDENCE = 0.95
# A finding that is this likely to be a verdict is in no problem.
_VERDICT = 0.2
_SAME_CENTRE = 0.6
# A part of a group that is split must have this share of its reviews.
_LEAST_PART = 0.15
_CLUSTERED = 4000
_PHRASES_IN_A_CENTRE = 200
_NUM_EXAMPLES = 5
_MANY_REVIEWS = 200
# In place of a problem's index: a finding that the codebook keeps out of all problems,
# and one that it does not know.
_NO_PROBLEM = -1
_UNKNOWN = -2


@dataclasses.dataclass
class _Placed:
    """Each finding's index among the problems, and whether an example put it there."""

    problems: np.ndarray
    is_example: np.ndarray


def unknown_wordings(codebook: Codebook, phrases: Phrases) -> list[str]:
    """Returns the wordings of the complaints and requests that a codebook has not met."""
    is_unknown = _look_up(codebook, phrases).problems == _UNKNOWN
    is_wanted = phrases.findings.kind.isin(PROBLEM_KINDS).to_numpy() & ~phrases.is_overall
    return phrases.wordings[is_unknown & is_wanted].tolist()


def file_problems(codebook: Codebook, phrases: Phrases, *, may_add: bool) -> pd.DataFrame:
    """Returns each finding's `problem` and `kind`, and records them in the codebook."""
    placed = _look_up(codebook, phrases)
    kinds = phrases.findings.kind.to_numpy(object, copy=True)
    # A codebook can hold a wording in one place only.
    is_complaint = pd.Index(phrases.wordings).isin(phrases.wordings[kinds == "complaint"])
    kinds[is_complaint & (kinds == "request")] = "complaint"
    # Whoever wrote the entry knew better than the model whether this is a request.
    for index, problem in enumerate(codebook.problems):
        kinds[placed.problems == index] = problem.kind
    for kind in PROBLEM_KINDS:
        members = np.flatnonzero(kinds == kind)
        if len(members):
            filer = _Filer(codebook, phrases, kind, members, placed)
            placed.problems[members] = filer.file(may_add=may_add)
    _remember(codebook, phrases.wordings, placed.problems)
    names = [codebook.problems[x].name if x >= 0 else None for x in placed.problems]
    return pd.DataFrame({"problem": names, "kind": kinds}, dtype=object)


def _indexed(codebook: Codebook) -> list[tuple[int, Problem]]:
    return [*enumerate(codebook.problems), (_NO_PROBLEM, codebook.no_problem)]


def _look_up(codebook: Codebook, phrases: Phrases) -> _Placed:
    """Places the findings that the codebook names, as examples or as filed before."""
    filed = {}
    examples = {}
    for index, entry in _indexed(codebook):
        filed.update(dict.fromkeys(entry.filed, index))
        examples.update({" ".join(x.lower().split()): index for x in entry.examples})
    problems = np.full(len(phrases.wordings), _UNKNOWN)
    for words in (phrases.sayings, phrases.wordings):
        _overrule(problems, [filed.get(x, _UNKNOWN) for x in words])
    chosen = np.full(len(problems), _UNKNOWN)
    plain_examples = {plain(x): index for x, index in examples.items() if MARK not in x}
    if plain_examples:
        clauses = [unmarked(wording) for wording in phrases.wordings]
        # Of two phrases that a clause holds, the longer decides.
        for example in sorted(plain_examples, key=len):
            chosen[holds(clauses, [example])] = plain_examples[example]
        for own in (map(marked_words, phrases.wordings), phrases.sayings):
            _overrule(chosen, [plain_examples.get(x, _UNKNOWN) for x in own])
    _overrule(chosen, [examples.get(x, _UNKNOWN) for x in phrases.wordings])
    _overrule(problems, chosen.tolist())
    problems[~phrases.findings.kind.isin(PROBLEM_KINDS).to_numpy()] = _UNKNOWN
    return _Placed(problems, chosen != _UNKNOWN)


def _overrule(problems: np.ndarray, others: Sequence[int]) -> None:
    new = np.array(others, int)
    problems[new != _UNKNOWN] = new[new != _UNKNOWN]


def _remember(codebook: Codebook, wordings: np.ndarray, problems: np.ndarray) -> None:
    met = set(wordings[problems != _UNKNOWN])
    for index, entry in _indexed(codebook):
        earlier = set(entry.filed) - met
        entry.filed = sorted(earlier.union(wordings[problems == index], entry.examples))


class _Filer:
    """Files the findings of one kind. Its arrays have a row for each of `members`."""

    def __init__(
        self,
        codebook: Codebook,
        phrases: Phrases,
        kind: str,
        members: np.ndarray,
        placed: _Placed,
    ) -> None:
        self.codebook = codebook
        self.phrases = phrases
        self.kind = kind
        self.members = members
        self.problems = placed.problems[members]
        self.is_example = placed.is_example[members]
        self.is_unknown = self.problems == _UNKNOWN
        self.rows = phrases.findings.row.to_numpy()[members]
        self.describe = Describer(phrases, kind, phrases.wordings[members].tolist())
        self.vectors, self.troubles = self.describe.own
        confidences = phrases.findings.confidence.to_numpy()[members]
        self.handicaps = _DOUBT_WEIGHT * (_USUAL_CONFIDENCE - confidences)
        is_verdict = phrases.is_overall[members] | (self.troubles[:, VERDICT] > _VERDICT)
        self.has_trouble = ~is_verdict

    def file(self, *, may_add: bool) -> np.ndarray:
        entries = {
            index: problem
            for index, problem in enumerate(self.codebook.problems)
            if problem.kind == self.kind
        }
        centres = {index: self._centre_of(entry) for index, entry in entries.items()}
        self.problems[self.is_unknown] = _NO_PROBLEM
        if entries:
            self._file_unknown(entries, centres)
        is_taught = self._follow_examples(entries, centres)
        if may_add:
            is_left = (self.problems == _NO_PROBLEM) & ~self.is_example & ~is_taught
            self._add_problems(np.flatnonzero(is_left & self.has_trouble))
        self._give_examples()
        return self.problems

    def _centre_of(self, entry: Problem) -> np.ndarray:
        step = len(entry.filed) // _PHRASES_IN_A_CENTRE + 1
        phrases = entry.filed[::step] or [entry.name]
        return _centre(self.describe([*phrases, *entry.examples]).vectors)

    def _nearest(
        self, some: np.ndarray, centres: np.ndarray, least: np.ndarray | float
    ) -> np.ndarray:
        """Returns the place of each finding's centre, or `_NO_PROBLEM` if it has none."""
        likeness = self.vectors[some] @ centres.T
        nearest = likeness.argmax(axis=1)
        needed = np.broadcast_to(least, len(centres))[nearest] + self.handicaps[some]
        return np.where(likeness.max(axis=1) > needed, nearest, _NO_PROBLEM)

    def _file_unknown(
        self, entries: dict[int, Problem], centres: dict[int, np.ndarray]
    ) -> None:
        """Files by the nearest centre. A bare name first moves to its findings.

        A bare name may also take what earlier reports left in no problem.
        """
        is_left = (self.problems == _NO_PROBLEM) & ~self.is_example
        some = np.flatnonzero(is_left & self.has_trouble)
        nearest = self._nearest(some, np.array(list(centres.values())), _NEAR_NAME)
        for place, (index, entry) in enumerate(entries.items()):
            near = some[nearest == place]
            if len(near) and not entry.filed:
                moved = centres[index] + _centre(self.vectors[near])
                centres[index] = _centre(moved[None])
        least = np.array(
            [_NEAR_CENTRE if x.filed else _NEAR_NAME for x in entries.values()]
        )
        nearest = self._nearest(some, np.array(list(centres.values())), least)
        is_bare = np.array([not entry.filed for entry in entries.values()])
        is_near = (nearest != _NO_PROBLEM) & (self.is_unknown[some] | is_bare[nearest])
        self.problems[some[is_near]] = np.array(list(entries))[nearest[is_near]]

    def _follow_examples(
        self, entries: dict[int, Problem], centres: dict[int, np.ndarray]
    ) -> np.ndarray:
        """Moves the findings that are more like another entry's example than their own.

        What was filed before moves only for an example that has been added since.
        """
        best = np.full(len(self.members), _NEAR_EXAMPLE)
        for index, centre in centres.items():
            own = self.problems == index
            best[own] = np.maximum(self.vectors[own] @ centre, _NEAR_EXAMPLE)
        is_taught = np.zeros(len(self.members), bool)
        for index, entry in [*entries.items(), (_NO_PROBLEM, self.codebook.no_problem)]:
            filed = set(entry.filed)
            examples = entry.examples or ([] if filed else [entry.name])
            examples = [example for example in examples if example]
            if not examples:
                continue
            likeness = self.vectors @ self.describe(examples).vectors.T
            is_added = np.array([example not in filed for example in examples])
            likeness = np.where(self.is_unknown[:, None] | is_added, likeness, 0)
            nearest = likeness.max(axis=1)
            follows = (nearest > best) & ~self.is_example & self.has_trouble
            self.problems[follows] = index
            best[follows] = nearest[follows]
            is_taught |= follows
        return is_taught

    def _add_problems(self, left: np.ndarray) -> None:
        least = 2 if len(set(self.rows)) < _MANY_REVIEWS else 3
        if len(left) < least or not self.is_unknown[left].any():
            return
        centres = [_centre(self.vectors[x]) for x in self._clusters(left, least)]
        known = [_centre(self.vectors[group]) for _, group in self._filed_groups()]
        # What lies at a known problem's edge is no new one.
        centres = [x for x in centres if all(x @ other < _SAME_CENTRE for other in known)]
        if not centres:
            return
        nearest = self._nearest(left, np.array(centres), _NEAR_CENTRE)
        groups = [left[nearest == place] for place in range(len(centres))]
        # What earlier reports left out makes no problem without enough that is new.
        groups = [
            group
            for group in groups
            if self._size(group) >= least and self.is_unknown[group].mean() > 0.5
        ]
        groups.sort(key=self._size, reverse=True)
        largest = groups[: MAX_NEW[self.kind]]
        groups = [part for group in largest for part in self._split(group, least)]
        groups.sort(key=self._size, reverse=True)
        for group in groups[: MAX_NEW[self.kind]]:
            described = Described(self.vectors[group], self.troubles[group])
            names = names_of(self.phrases, self.members[group], described)
            taken = {problem.name.casefold() for problem in self.codebook.problems}
            name = next((name for name in names if name.casefold() not in taken), None)
            if name:
                self.problems[group] = len(self.codebook.problems)
                self.codebook.get_or_add_problem(name, self.kind)

    def _clusters(self, some: np.ndarray, least: int) -> list[np.ndarray]:
        """Returns the clusters that enough reviews have, and that are no verdicts."""
        clusters = [some[part] for part in _cluster(self.vectors[some], _DISTANCE)]
        return [
            cluster
            for cluster in clusters
            if self._size(cluster) >= least and not self._is_mostly_verdicts(cluster)
        ]

    def _is_mostly_verdicts(self, group: np.ndarray) -> bool:
        """Tells whether most findings name no thing, and have no particular trouble."""
        is_aimless = self.phrases.subjects[self.members[group]] == ""
        is_verdict = self.troubles[group].argmax(axis=1) == VERDICT
        return bool(np.mean(is_aimless & is_verdict) > 0.5)

    def _split(self, group: np.ndarray, least: int) -> list[np.ndarray]:
        """Parts the troubles that many of a group have, if no one name is true of it."""
        described = Described(self.vectors[group], self.troubles[group])
        if true_names(self.phrases, self.members[group], described):
            return [group]
        vectors = self.describe.stressing_troubles(described)
        parts = [group[part] for part in _cluster(vectors, _SPLIT_DISTANCE)]
        least = max(least, round(_LEAST_PART * self._size(group)))
        return [part for part in parts if self._size(part) >= least] or [group]

    def _give_examples(self) -> None:
        """Gives its most typical wordings to each problem that has no example."""
        for problem, group in self._filed_groups():
            if not problem.examples:
                vectors = self.vectors[group]
                order = np.argsort(-vectors @ _centre(vectors), kind="stable")
                wordings = self.phrases.wordings[self.members[group[order]]]
                problem.examples = list(dict.fromkeys(wordings))[:_NUM_EXAMPLES]

    def _filed_groups(self) -> Iterator[tuple[Problem, np.ndarray]]:
        for index in np.unique(self.problems[self.problems >= 0]):
            yield self.codebook.problems[index], np.flatnonzero(self.problems == index)

    def _size(self, group: np.ndarray) -> int:
        return len(set(self.rows[group]))


def _cluster(vectors: np.ndarray, distance: float) -> list[np.ndarray]:
    """Clusters by average linkage. Of many vectors, a sample forms the clusters."""
    sample = np.arange(len(vectors))
    if len(sample) > _CLUSTERED:
        sample = np.random.default_rng(0).choice(sample, _CLUSTERED, replace=False)
    distances = (1 - vectors[sample] @ vectors[sample].T).clip(0)
    tree = hierarchy.linkage(squareform(distances, checks=False), "average")
    labels = hierarchy.fcluster(tree, distance, "distance")
    labels_by_size = [label for label, _ in Counter(labels).most_common()]
    if len(sample) == len(vectors):
        return [np.flatnonzero(labels == label) for label in labels_by_size]
    centres = np.array([_centre(vectors[sample[labels == x]]) for x in labels_by_size])
    nearest = np.concatenate(
        [(part @ centres.T).argmax(axis=1) for part in np.array_split(vectors, 20)]
    )
    return [np.flatnonzero(nearest == place) for place in np.unique(nearest)]


def _centre(vectors: np.ndarray) -> np.ndarray:
    mean = vectors.mean(axis=0)
    return mean / max(float(np.linalg.norm(mean)), 1e-9)
