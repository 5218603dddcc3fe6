"""What `compare` found: tables, a text and a figure."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_cabsa.evaluation.paired import METRICS, Predictions, resampled
from keras_cabsa.text.characters import printable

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
