"""Trains several models on the same folds, and keeps what they predict.

What `compare` found: tables, a text and a figure.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.named import NAMES, load_split
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.data.text.sentences import sentence_key
from keras_cabsa.src.experiments import backups
from keras_cabsa.src.experiments.folds import (
    Run,
    checked_members,
    helpful,
    runs_of,
)
from keras_cabsa.src.experiments.paired import METRICS, Predictions, resampled
from keras_cabsa.src.experiments.recipe import Recipe
from keras_cabsa.src.experiments.run_keys import run_key
from keras_cabsa.src.models.prediction.calibration import (
    best_temperature,
    with_temperature,
)
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.checks import check_positive

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUT_OF_FOLD = "out of fold"
# Each metric's title, the factor that it is shown with, and its decimals.
_SHOWN = {
    "accuracy": ("Accuracy", 100, 1),
    "macro_f1": ("Macro-F1", 100, 1),
    "log_loss": ("Log loss", 1, 3),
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

        self.predictions, self.folds = predictions, folds
        self.baseline, runs = next(iter(predictions[OUT_OF_FOLD].items()))
        self.seeds, means, differences = len(runs), [], []
        for on, by_model in predictions.items():
            scores, draws = resampled(by_model)
            ends = np.percentile(draws - draws[:, :1], [2.5, 97.5], axis=0)
            for at, (model, runs) in enumerate(by_model.items()):
                spread = scores[at].std(axis=0, ddof=1) if runs[1:] else [np.nan] * 3
                means.append([on, model, len(runs[0].rows), *scores[at].mean(0), *spread])
                gains = (scores[at] - scores[0]).mean(axis=0)
                for row in zip(METRICS, gains, *ends[:, at], strict=True) if at else ():
                    differences.append([on, model, *row])
        columns = ["on", "model", "rows", *METRICS, *(f"{x}_sd" for x in METRICS)]
        self.means = pd.DataFrame(means, columns=columns)
        columns = ["on", "model", "metric", "difference", "low", "high"]
        self.differences = pd.DataFrame(differences, columns=columns)

    def to_dict(self) -> dict[str, Any]:
        tables = {"means": self.means, "differences": self.differences}
        return {"baseline": self.baseline, "seeds": self.seeds, "folds": self.folds} | {
            name: table.replace(np.nan, None).to_dict("records")
            for name, table in tables.items()
        }

    def table(self, on: str = OUT_OF_FOLD) -> Any:
        """Returns the scores `on` one set and their differences, as a text table."""
        import pandas as pd

        gains = self.differences.set_index(["on", "model", "metric"])
        cells: dict[str, dict[str, str]] = {}
        for row in self.means[self.means["on"] == on].to_dict("records"):
            line = cells[printable(row["model"])] = {}
            for metric, (title, factor, places) in _SHOWN.items():
                line[title] = f"{factor * row[metric]:.{places}f}"
                if self.seeds > 1:
                    line[title] += f" ± {factor * row[f'{metric}_sd']:.{places}f}"
                if metric != "macro_f1" and len(gains):
                    line[f"{title} difference"] = ""
                    if (key := (on, row["model"], metric)) in gains.index:
                        ends = (f"{factor * x:+.{places}f}" for x in gains.loc[key])
                        line[f"{title} difference"] = "{} ({} to {})".format(*ends)
        return pd.DataFrame.from_dict(cells, orient="index")

    def __str__(self) -> str:
        parts = [
            f"{printable(on).capitalize()}\n{self.table(on).to_string()}"
            for on in self.predictions
        ]
        seeds = f"{self.seeds} seeds" if self.seeds > 1 else "one seed"
        return "\n\n".join(parts) + (
            f"\n\nMeans over {seeds} of {self.folds} folds. A lower log loss is better. "
            f"Differences are from {printable(self.baseline)},\nwith 95% intervals: one "
            "that holds zero shows no measurable difference."
            + " With one seed,\nthey leave out how much seeds vary."
            * (self.seeds == 1)
        )

    __repr__ = __str__

    def plot(self, on: str = OUT_OF_FOLD) -> "Figure":
        """Draws each model's difference from the first `on` one set."""
        from matplotlib.figure import Figure

        names = [*self.predictions[on]]
        figure = Figure(figsize=(9, 1.4 + 0.35 * len(names)), layout="constrained")
        axes = figure.subplots(1, 2, sharey=True)
        rows = self.differences[self.differences["on"] == on]
        titles = "Accuracy, in points (right is better)", "Log loss (left is better)"
        for axis, metric, title in zip(axes, METRICS[::2], titles, strict=True):
            own, places = rows[rows["metric"] == metric], range(1, len(names))
            gain, low, high = (
                own[name] * _SHOWN[metric][1] for name in ("difference", "low", "high")
            )
            axis.axvline(0, color="#777777", linewidth=1)
            axis.hlines(places, low, high, color="#0072b2")
            axis.plot([0, *gain], [0, *places], "o", color="#0072b2")
            axis.set_xlabel(title)
            axis.spines[["top", "right"]].set_visible(False)
        axes[0].set_yticks(range(len(names)), names, parse_math=False)
        axes[0].set_ylim(len(names) - 0.5, -0.5)
        heading = f"Differences from {self.baseline}, {on}, with 95% intervals"
        figure.suptitle(heading, parse_math=False)
        return figure


MIXED = "mixed sentences"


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
    given, rows, also = _recipes(contenders), _training_rows(data), dict(also or {})
    recipes = {
        name: [
            each if each.epochs else each.changed(epochs=epochs)
            for each in checked_members(recipe, rows)
        ]
        for name, recipe in given.items()
    }
    if taken := also.keys() & {OUT_OF_FOLD, MIXED}:
        raise ValueError(f"`also` must use other names than {taken}.")
    fixed = {k: as_dataset(x, labelled=True) for k, x in also.items() if not callable(x)}
    makers: dict[str, Callable[[AspectDataset], AspectDataset]] = {
        OUT_OF_FOLD: lambda held: held,
        **{name: make for name, make in also.items() if callable(make)},
    }
    results: dict[str, dict[str, list[Predictions]]] = {}
    for seed in range(seeds):
        parts = rows.folds(folds, seed=seed)
        scored = [
            {name: make(held) for name, make in makers.items()} | fixed
            for _, held in parts
        ]
        for name, members in recipes.items():
            answers = []
            for at, ((kept, _), sets) in enumerate(zip(parts, scored, strict=True)):
                title = (
                    f"{printable(name)}: seed {seed + 1}/{seeds}, fold {at + 1}/{folds}"
                )
                answers.append(
                    [
                        _predicted(run, sets, folder, keep_members, verbose, title)
                        for run in runs_of(members, kept, seed, at, name)
                    ]
                )
            label_ids = np.concatenate([held.label_ids(rows.labels) for _, held in parts])
            chosen = _chosen(answers, label_ids)
            if verbose and len(chosen) < len(members):
                print(_describe_choice(name, seed, chosen, len(members)), flush=True)
            predicted = [_averaged([fold[at] for at in chosen]) for fold in answers]
            for on, each in _gathered(scored, predicted, fixed, rows.labels).items():
                results.setdefault(on, {}).setdefault(name, []).append(each)
    return Comparison(results, folds=folds)


def _recipes(contenders: Any) -> dict[str, Recipe]:
    if not isinstance(contenders, Mapping):
        names = [contenders] if isinstance(contenders, str) else contenders
        contenders = {str(name): name for name in names}
    if not contenders:
        raise ValueError("`contenders` must hold one model or more.")
    return {k: x if isinstance(x, Recipe) else Recipe(x) for k, x in contenders.items()}


def _training_rows(data: Any) -> AspectDataset:
    is_named = isinstance(data, str) and data in NAMES
    rows = load_split(data, "train") if is_named else as_dataset(data, labelled=True)
    rows.label_ids()
    return rows


def _predicted(
    run: Run,
    sets: Mapping[str, AspectDataset],
    folder: AnyPath | None,
    keep: bool,
    verbose: Any,
    title: str,
) -> dict[str, np.ndarray]:
    """Returns one member's probabilities for each set, by `run.rows.labels`."""
    path = run.path(folder, ".npz")
    keys = {name: run_key(rows) for name, rows in sets.items()}
    for each in sets.values():
        each.label_ids(run.rows.labels)
    stored = {}
    if path and path.exists():
        with np.load(path) as file:
            stored = dict(file)
    missing = [name for name, key in keys.items() if key not in stored]
    if verbose:
        print(title + ", done already" * (not missing), flush=True)
    if missing:
        backup = run.path(folder, ".weights.npz")
        is_kept = bool(backup and backup.exists())
        model = run.trained(backup if keep or is_kept else None, verbose)
        labels = AspectDataset(Example("", 0, 0, label) for label in run.rows.labels)
        columns = labels.label_ids(model.labels)
        # A member that has trained anew is another model, so nothing old stands.
        stored, missing = (stored, missing) if is_kept else ({}, [*sets])
        for name in missing:
            predicted = model.predict(sets[name], verbose=0)[:, columns]
            stored[keys[name]] = np.log(predicted + 1e-20).astype("float16")
        if path:
            backups.write_arrays(path, stored)
    return {name: np.exp(stored[key].astype("float64")) for name, key in keys.items()}


def _chosen(
    answers: list[list[dict[str, np.ndarray]]], label_ids: np.ndarray
) -> list[int]:
    """Returns which of each fold's members `train_folds` would keep."""
    by_recipe = zip(*answers, strict=True)
    return helpful(
        [np.concatenate([x[OUT_OF_FOLD] for x in folds]) for folds in by_recipe],
        label_ids,
    )


def _describe_choice(name: str, seed: int, chosen: list[int], count: int) -> str:
    left_out = " and ".join(
        f"partner {at}" if at else "the recipe's own members"
        for at in range(count)
        if at not in chosen
    )
    return f"{printable(name)}: seed {seed + 1} is better out of fold without {left_out}"


def _averaged(members: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.mean([x[name] for x in members], axis=0) for name in members[0]}


def _gathered(
    scored: list[dict[str, AspectDataset]],
    predicted: list[dict[str, np.ndarray]],
    fixed: Mapping[str, AspectDataset],
    labels: tuple[str, ...],
) -> dict[str, Predictions]:
    """Joins the folds of one seed, and applies the temperature that suits them."""
    joined = {}
    for name in scored[0]:
        rows = AspectDataset((x for sets in scored for x in sets[name]), labels=labels)
        joined[name] = rows, np.concatenate([each[name] for each in predicted])
        if name in fixed:
            mean = np.mean([each[name] for each in predicted], axis=0)
            joined[f"{name}, ensemble"] = AspectDataset(fixed[name], labels=labels), mean
    rows, probabilities = joined[OUT_OF_FOLD]
    temperature, seen = (
        best_temperature(probabilities, rows.label_ids()),
        dict[str, set](),
    )
    for row in rows:
        seen.setdefault(sentence_key(row.text), set()).add(row.label)
    mixed = [at for at, x in enumerate(rows.texts) if len(seen[sentence_key(x)]) > 1]
    if mixed:
        joined[MIXED] = rows[mixed], probabilities[mixed]
    return {
        name: Predictions(rows, with_temperature(probabilities, temperature))
        for name, (rows, probabilities) in joined.items()
        if rows
    }
