"""The `reproduce` command."""

import json
import statistics
import sys
from typing import Annotated, Any

from typer import Argument, Option

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options, settings
from keras_cabsa.src.experiments import published
from keras_cabsa.src.utils import framework

_METRICS = ("accuracy", "macro_f1")


def reproduce(
    data: Annotated[str, Argument(help=f"One of {', '.join(published.DATA)}.")],
    model: Annotated[str, Option(help="A model of the papers, such as c-lstm.")],
    seeds: Annotated[int, Option(min=1, help="How many models to train.")] = 3,
    assignments: options.Assignments = None,
    backbone: Annotated[str | None, Option(help="In place of the paper's.")] = None,
    vectors: Annotated[str | None, Option(help="In place of the paper's GloVe.")] = None,
    epochs: options.Epochs = None,
    as_json: options.AsJson = False,
) -> None:
    """Train with a paper's settings, and print its test scores beside ours.

    Each seed holds out another tenth of the training sentences, which chooses the epoch.
    """
    theirs = published.scores_of(model, data)
    sources = {"backbone": backbone, "vectors": vectors}
    changes: dict[str, Any] = {name: value for name, value in sources.items() if value}
    changes |= settings.parse(assignments or [])
    rows, test = cabsa.datasets.load(data)
    framework.start()
    recipe = settings.recipe_of(model, {"paper": True} | changes, epochs=epochs)
    if epochs:
        changes["epochs"] = epochs
    runs = []
    for seed in range(seeds):
        print(f"Seed {seed + 1} of {seeds}", file=sys.stderr)
        runs.append(_run(recipe, rows, test, seed))
    if as_json:
        described = {"data": data, "model": model, "changes": changes}
        print(json.dumps(described | {"published": theirs, "runs": runs}))
    else:
        print(f"{model} on the test set of {data}\n{_table(theirs, runs, changes)}")


def _run(recipe: Any, rows: Any, test: Any, seed: int) -> dict[str, Any]:
    """Trains one model, and returns its test scores in percent, or why it has none."""
    try:
        with options.progress_to_stderr():
            trained = cabsa.recipes.train(
                recipe, rows, seed=seed, verbose=options.verbosity()
            )
    except cabsa.recipes.CollapseError:  # The papers' settings have no warm-up.
        return {"seed": seed, "collapsed": True}
    report = cabsa.evaluation.score(trained.model, test)
    scores = {metric: 100 * getattr(report, metric) for metric in _METRICS}
    return {"seed": seed, "collapsed": False, "epoch": trained.epoch} | scores


def _table(
    theirs: dict[str, float], runs: list[dict[str, Any]], changes: dict[str, Any]
) -> str:
    finished = [run for run in runs if not run["collapsed"]]
    cells = {"": ["Accuracy", "Macro-F1"], "Published": _cells([theirs])}
    cells[f"Ours, mean of {len(finished)}"] = _cells(finished)
    for run in runs:
        cells[f"  seed {run['seed']}"] = _cells([run])
    lines = [f"{name:20}{left:14}{right}" for name, (left, right) in cells.items()]
    if len(finished) < len(runs):
        lines.append("A seed without scores collapsed to one label, and is left out.")
    if changes:
        lines.append(f"Changed from the paper's settings: {', '.join(changes)}.")
    return "\n".join(lines)


def _cells(runs: list[dict[str, Any]]) -> list[str]:
    """Returns each metric's mean, with its standard deviation if there are several."""
    cells = []
    for metric in _METRICS:
        values = [run[metric] for run in runs if metric in run]
        cell = f"{statistics.mean(values):.1f}" if values else "-"
        if len(values) > 1:
            cell += f" ± {statistics.stdev(values):.1f}"
        cells.append(cell)
    return cells
