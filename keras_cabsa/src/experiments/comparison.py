"""Trains several models on the same folds, and shows how their scores differ."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.named import NAMES, load_split
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.data.text.sentences import sentence_key
from keras_cabsa.src.experiments import backups
from keras_cabsa.src.experiments.bootstrap import METRICS, Predictions, paired_scores
from keras_cabsa.src.experiments.folds import (
    WEIGHTS_SUFFIX,
    Run,
    checked_members,
    member_name,
    select_members,
)
from keras_cabsa.src.experiments.recipe import Recipe
from keras_cabsa.src.experiments.run_keys import run_key
from keras_cabsa.src.models.prediction.calibration import (
    best_temperature,
    with_temperature,
)
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.checks import check_positive

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

OUT_OF_FOLD = "out of fold"
MIXED = "mixed sentences"
# One member's probabilities for each set of rows, by the set's name.
_Answers = dict[str, np.ndarray]


class _Display(NamedTuple):
    """How a table shows one metric."""

    title: str
    factor: int
    decimals: int
    shows_difference: bool = True

    def number(self, value: float, sign: str = "") -> str:
        return f"{self.factor * value:{sign}.{self.decimals}f}"


_DISPLAYS = {
    "accuracy": _Display("Accuracy", factor=100, decimals=1),
    "macro_f1": _Display("Macro-F1", factor=100, decimals=1, shows_difference=False),
    "log_loss": _Display("Log loss", factor=1, decimals=3),
}
_AXIS_TITLES = {
    "accuracy": "Accuracy, in points (right is better)",
    "log_loss": "Log loss (left is better)",
}


class Comparison:
    """The result of `compare`. Print it for tables.

    The column `on` names what was scored: "out of fold"; "mixed sentences", which are
    those among them whose aspects differ in label; and each set of `also`. Fixed rows are
    scored by each member alone, and as "NAME, ensemble" by their mean probabilities.

    Args:
        predictions: By `on` and then by model, each seed's rows and probabilities. Those
            have had the temperature that suits the seed's out-of-fold rows.
        folds: How many there were.

    Attributes:
        means: A DataFrame of each model's accuracy, macro-F1 and log loss, as means over
            seeds, with their standard deviations.
        differences: A DataFrame of each model's score minus the first model's, from `low`
            to `high` with 95% confidence. The interval resamples seeds and sentences.
    """

    def __init__(
        self,
        predictions: Mapping[str, Mapping[str, Sequence[Predictions]]],
        *,
        folds: int,
    ) -> None:
        import pandas as pd

        self.predictions = predictions
        self.folds = folds
        self.baseline = next(iter(predictions[OUT_OF_FOLD]))
        self.seeds = len(predictions[OUT_OF_FOLD][self.baseline])
        means = []
        differences = []
        for on, by_model in predictions.items():
            observed, resampled = paired_scores(list(by_model.values()))
            for index, (model, runs) in enumerate(by_model.items()):
                scores = observed[index]
                deviations = np.full(len(METRICS), np.nan)
                if len(runs) > 1:
                    deviations = scores.std(axis=0, ddof=1)
                num_rows = len(runs[0].rows)
                means.append([on, model, num_rows, *scores.mean(axis=0), *deviations])
                if index == 0:
                    continue
                gains = (scores - observed[0]).mean(axis=0)
                resampled_gains = resampled[:, index] - resampled[:, 0]
                lows, highs = np.percentile(resampled_gains, [2.5, 97.5], axis=0)
                for row in zip(METRICS, gains, lows, highs, strict=True):
                    differences.append([on, model, *row])
        deviation_columns = [f"{metric}_sd" for metric in METRICS]
        self.means = pd.DataFrame(
            means, columns=["on", "model", "rows", *METRICS, *deviation_columns]
        )
        self.differences = pd.DataFrame(
            differences, columns=["on", "model", "metric", "difference", "low", "high"]
        )

    def to_dict(self) -> dict[str, Any]:
        """Returns both tables as plain values, with None where there is no number."""
        return {
            "baseline": self.baseline,
            "seeds": self.seeds,
            "folds": self.folds,
            "means": self.means.replace(np.nan, None).to_dict("records"),
            "differences": self.differences.replace(np.nan, None).to_dict("records"),
        }

    def table(self, on: str = OUT_OF_FOLD) -> "pd.DataFrame":
        """Returns the scores `on` one set and their differences, as a text table."""
        import pandas as pd

        lines = {}
        for row in self.means[self.means["on"] == on].to_dict("records"):
            cells = {}
            for metric, display in _DISPLAYS.items():
                cells[display.title] = display.number(row[metric])
                if self.seeds > 1:
                    cells[display.title] += f" ± {display.number(row[f'{metric}_sd'])}"
                if display.shows_difference and len(self.differences):
                    difference = self._difference_cell(on, row["model"], metric)
                    cells[f"{display.title} difference"] = difference
            lines[printable(row["model"])] = cells
        return pd.DataFrame.from_dict(lines, orient="index")

    def _difference_cell(self, on: str, model: str, metric: str) -> str:
        differences = self.differences.set_index(["on", "model", "metric"])
        if (on, model, metric) not in differences.index:  # As for the baseline.
            return ""
        values = differences.loc[on, model, metric]
        gain, low, high = (_DISPLAYS[metric].number(value, "+") for value in values)
        return f"{gain} ({low} to {high})"

    def __str__(self) -> str:
        tables = [
            f"{printable(on).capitalize()}\n{self.table(on).to_string()}"
            for on in self.predictions
        ]
        seeds = f"{self.seeds} seeds" if self.seeds > 1 else "one seed"
        note = (
            f"Means over {seeds} of {self.folds} folds. A lower log loss is better. "
            f"Differences are from {printable(self.baseline)},\nwith 95% intervals: one "
            "that holds zero shows no measurable difference."
        )
        if self.seeds == 1:
            note += " With one seed,\nthey leave out how much seeds vary."
        return "\n\n".join([*tables, note])

    __repr__ = __str__

    def plot(self, on: str = OUT_OF_FOLD) -> "Figure":
        """Draws each model's difference from the first `on` one set."""
        from matplotlib.figure import Figure

        names = list(self.predictions[on])
        figure = Figure(figsize=(9, 1.4 + 0.35 * len(names)), layout="constrained")
        axes = figure.subplots(1, len(_AXIS_TITLES), sharey=True)
        differences = self.differences[self.differences["on"] == on]
        heights = range(1, len(names))  # The baseline stands at 0.
        for axis, (metric, title) in zip(axes, _AXIS_TITLES.items(), strict=True):
            rows = differences[differences["metric"] == metric]
            shown = rows[["difference", "low", "high"]] * _DISPLAYS[metric].factor
            axis.axvline(0, color="#777777", linewidth=1)
            axis.hlines(heights, shown["low"], shown["high"], color="#0072b2")
            axis.plot([0, *shown["difference"]], [0, *heights], "o", color="#0072b2")
            axis.set_xlabel(title)
            axis.spines[["top", "right"]].set_visible(False)
        axes[0].set_yticks(range(len(names)), names, parse_math=False)
        axes[0].set_ylim(len(names) - 0.5, -0.5)
        heading = f"Differences from {self.baseline}, {on}, with 95% intervals"
        figure.suptitle(heading, parse_math=False)
        return figure


def compare(
    contenders: Mapping[str, Any] | Iterable[str],
    data: Any,
    *,
    seeds: int = 3,
    folds: int = 3,
    epochs: int | None = None,
    also: Mapping[str, Any] | None = None,
    folder: AnyPath | None = None,
    keep_members: bool = False,
    verbose: Any = "auto",
) -> Comparison:
    """Scores each contender out of fold on every training row, paired with the first.

    Each one trains `seeds * folds` times, on the same folds as the others.

    Args:
        contenders: By name: a `recipes.Recipe`, one of `models.NAMES`, a stored model to
            train on from, or a function from the training rows to a new model. A list
            of names will do too.
        data: Labelled rows, a file, or a named data set, whose test split stays unseen.
        seeds: How often to draw new folds and train anew.
        folds: How many parts the sentences are split into.
        epochs: For the contenders that name none. By default, each model's.
        also: More to score, by name: labelled rows such as a test set, or a function that
            makes them from a fold's held-out rows.
        folder: Where to keep predictions, so that the same call resumes after a kill. A
            contender whose settings, code or rows have changed trains anew.
        keep_members: Whether the folder holds the trained weights too, so that a later
            call can add to `also` without training again.
        verbose: As in Keras's `fit`.
    """
    check_positive("seeds", seeds)
    recipes = _as_recipes(contenders)
    rows = _training_rows(data)
    members_by_name = {
        name: [
            member if member.epochs else member.changed(epochs=epochs)
            for member in checked_members(recipe)
        ]
        for name, recipe in recipes.items()
    }
    also = also or {}
    reserved = also.keys() & {OUT_OF_FOLD, MIXED}
    if reserved:
        raise ValueError(f"`also` must use other names than {reserved}.")
    makers = {name: value for name, value in also.items() if callable(value)}
    fixed_sets = {
        name: as_dataset(value, labelled=True)
        for name, value in also.items()
        if not callable(value)
    }
    scored = sum(fixed_sets.values(), start=rows)
    for name, members in members_by_name.items():
        members_by_name[name] = [x.started(scored, verbose=verbose) for x in members]

    results: dict[str, dict[str, list[Predictions]]] = {}
    for seed in range(seeds):
        splits = []
        for training_rows, held_out in rows.folds(folds, seed=seed):
            made_sets = {name: make(held_out) for name, make in makers.items()}
            sets = {OUT_OF_FOLD: held_out} | made_sets | fixed_sets
            splits.append(_Split(training_rows, sets))
        for name, members in members_by_name.items():
            prefix = f"{printable(name)}: seed {seed + 1}"
            answers_by_member: list[list[_Answers]] = [[] for _ in members]
            for fold, split in enumerate(splits):
                for index, member in enumerate(members):
                    run = Run(
                        member, split.training, seed, fold, member_name(name, index)
                    )
                    title = f"{prefix}/{seeds}, fold {fold + 1}/{folds}"
                    answers_by_member[index].append(
                        _predict(run, split.sets, folder, keep_members, verbose, title)
                    )
            selected = _select(answers_by_member, splits, rows.labels)
            if verbose and len(selected) < len(members):
                left_out = _describe_left_out(selected, len(members))
                print(f"{prefix} is better out of fold without {left_out}", flush=True)
            answers = _average([answers_by_member[index] for index in selected])
            joined = _join_folds(splits, answers, fixed_sets, rows.labels)
            for on, predictions in joined.items():
                results.setdefault(on, {}).setdefault(name, []).append(predictions)
    return Comparison(results, folds=folds)


class _Split(NamedTuple):
    """One fold's training rows, and by name, the sets that its members predict."""

    training: AspectDataset
    sets: dict[str, AspectDataset]


def _as_recipes(contenders: Mapping[str, Any] | Iterable[str]) -> dict[str, Recipe]:
    if isinstance(contenders, str):
        contenders = [contenders]
    if not isinstance(contenders, Mapping):
        contenders = {str(name): name for name in contenders}
    if not contenders:
        raise ValueError("`contenders` must hold one model or more.")
    return {
        name: contender if isinstance(contender, Recipe) else Recipe(contender)
        for name, contender in contenders.items()
    }


def _training_rows(data: Any) -> AspectDataset:
    is_named = isinstance(data, str) and data in NAMES
    rows = load_split(data, "train") if is_named else as_dataset(data, labelled=True)
    rows.label_ids()  # Refuses a row without a label.
    return rows


def _predict(
    run: Run,
    sets: Mapping[str, AspectDataset],
    folder: AnyPath | None,
    keep_member: bool,
    verbose: Any,
    title: str,
) -> _Answers:
    """Returns one member's probabilities for each set, in the order of the labels.

    The member trains only if `folder` holds neither all of them nor its weights.
    """
    for rows in sets.values():
        rows.label_ids(run.rows.labels)  # Refuses a label that training lacks.
    keys = {name: run_key(rows) for name, rows in sets.items()}
    path = run.path(folder, ".npz")
    log_probabilities = {}
    if path and path.exists():
        with np.load(path) as file:
            log_probabilities = dict(file)
    is_done = all(key in log_probabilities for key in keys.values())
    if verbose:
        print(f"{title}, done already" if is_done else title, flush=True)
    if not is_done:
        backup = run.path(folder, WEIGHTS_SUFFIX)
        has_backup = bool(backup and backup.exists())
        model = run.trained(backup if keep_member or has_backup else None, verbose)
        if not has_backup:  # It has trained anew, so the old answers are another model's.
            log_probabilities = {}
        one_of_each = AspectDataset(Example("", 0, 0, label) for label in run.rows.labels)
        columns = one_of_each.label_ids(model.labels)
        for name, key in keys.items():
            if key not in log_probabilities:
                predicted = model.predict(sets[name], verbose=0)[:, columns]
                log_probabilities[key] = np.log(predicted + 1e-20).astype("float16")
        if path:
            backups.write_arrays(path, log_probabilities)
    return {
        name: np.exp(log_probabilities[key].astype("float64"))
        for name, key in keys.items()
    }


def _select(
    answers_by_member: list[list[_Answers]], splits: list[_Split], labels: Sequence[str]
) -> list[int]:
    """Returns the indices of the members that `train_folds` would keep."""
    label_ids = [split.sets[OUT_OF_FOLD].label_ids(labels) for split in splits]
    probabilities = [
        np.concatenate([answers[OUT_OF_FOLD] for answers in by_fold])
        for by_fold in answers_by_member
    ]
    return select_members(probabilities, np.concatenate(label_ids))


def _describe_left_out(selected: list[int], num_members: int) -> str:
    return " and ".join(
        f"partner {index}" if index else "the recipe's own members"
        for index in range(num_members)
        if index not in selected
    )


def _average(answers_by_member: list[list[_Answers]]) -> list[_Answers]:
    """Returns for each fold the mean of its members' answers."""
    return [
        {name: np.mean([each[name] for each in members], axis=0) for name in members[0]}
        for members in zip(*answers_by_member, strict=True)
    ]


def _join_folds(
    splits: list[_Split],
    answers_by_fold: list[_Answers],
    fixed_sets: Mapping[str, AspectDataset],
    labels: tuple[str, ...],
) -> dict[str, Predictions]:
    """Joins the folds of one seed, and applies the temperature that suits them."""
    joined = {}
    for name in splits[0].sets:
        examples = (row for split in splits for row in split.sets[name])
        by_fold = [answers[name] for answers in answers_by_fold]
        joined[name] = Predictions(
            AspectDataset(examples, labels=labels), np.concatenate(by_fold)
        )
        if name in fixed_sets:
            joined[f"{name}, ensemble"] = Predictions(
                AspectDataset(fixed_sets[name], labels=labels), np.mean(by_fold, axis=0)
            )
    rows, probabilities = joined[OUT_OF_FOLD]
    temperature = best_temperature(probabilities, rows.label_ids())
    mixed = _rows_of_mixed_sentences(rows)
    if mixed:
        joined[MIXED] = Predictions(rows[mixed], probabilities[mixed])
    return {
        name: Predictions(each.rows, with_temperature(each.probabilities, temperature))
        for name, each in joined.items()
        if each.rows
    }


def _rows_of_mixed_sentences(rows: AspectDataset) -> list[int]:
    """Returns the indices of the rows whose sentence has aspects of several labels."""
    keys = [sentence_key(text) for text in rows.texts]
    labels_by_sentence = defaultdict(set)
    for key, row in zip(keys, rows, strict=True):
        labels_by_sentence[key].add(row.label)
    return [index for index, key in enumerate(keys) if len(labels_by_sentence[key]) > 1]
