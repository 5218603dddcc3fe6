"""Pictures of the PosCE table and of attention, as Matplotlib figures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.shapley.table import offsets

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_posce(model: keras.Model, *, max_words: int = 30) -> "Figure":
    """Draws the first `max_words` positions of the table, and their mean by offset.

    Cells that no training sentence reached are grey, since their values are borrowed.

    Args:
        model: A model that was trained with PosCE.
        max_words: How many positions to show.
    """
    from matplotlib.figure import Figure

    table = _measured_cells(model)[:max_words, :max_words]
    offset = offsets(len(table))
    limit = abs(table.filled(0)).max() or 1
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.set_facecolor("#b8b8b8")
    image = left.imshow(table, cmap="PuOr_r", vmin=-limit, vmax=limit)
    figure.colorbar(image, ax=left)
    left.set(
        title="PosCE table (grey: not measured)",
        xlabel="Word position",
        ylabel="Aspect position",
    )
    reach = range(-(len(table) // 2), len(table) // 2 + 1)
    shown = [at for at in reach if table[offset == at].count()]
    right.bar(shown, [table[offset == at].mean() for at in shown], color="#0072b2")
    right.set(
        title="Profile by offset",
        xlabel="Words from the aspect's first word",
        ylabel="Standardised Shapley value",
    )
    right.spines[["top", "right"]].set_visible(False)
    return figure


def _measured_cells(model: keras.Model) -> np.ma.MaskedArray:
    """Returns the PosCE table, masked on the aspect and where no sentence reached."""
    tables = [
        keras.ops.convert_to_numpy(layer.table) for layer in PosCEEmbedding.within(model)
    ]
    if not tables or not tables[0].any():
        raise ValueError("The model has no PosCE table yet; see `callbacks.PosCE`.")
    table = tables[0]
    offset = offsets(len(table))
    is_hidden = offset == 0
    for each in np.unique(offset):
        # Each cell without data holds exactly its offset's mean, so its value repeats.
        diagonal = offset == each
        _, inverse, counts = np.unique(
            table[diagonal], return_inverse=True, return_counts=True
        )
        is_hidden[diagonal] |= counts[inverse] > 1
    return np.ma.masked_invalid(np.where(is_hidden, np.nan, table))


def plot_attention(
    models: Sequence[AspectClassifier] | AspectClassifier, rows: Any
) -> "Figure":
    """Draws each model's attention on each row's words, one under the other.

    It takes any model with an `AspectAttention` or `ComplexAttention` over its tokens.
    Give it an `atae-lstm` and a `c-atae-lstm` for the complex-valued paper's Figure 4.

    Args:
        models: Models with an `AspectAttention` or a `ComplexAttention`.
        rows: A data set, a DataFrame, a dict of columns or a path.
    """
    from matplotlib.figure import Figure

    rows = as_dataset(rows, labelled=False)
    models = [models] if isinstance(models, keras.Model) else models
    if not models or not all(isinstance(model, AspectClassifier) for model in models):
        raise ValueError("`models` must be one `AspectClassifier` or more.")
    if len({_word_spans(model, rows) for model in models}) > 1:
        raise ValueError("`models` must share one `max_length`, and split words alike.")
    weights = np.stack([model.attention_weights(rows) for model in models], axis=1)
    _, _, most_words = weights.shape
    width = max(7, 0.6 * most_words + 2)
    height = len(rows) * (1.2 + 0.4 * len(models))
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(len(rows), squeeze=False)[:, 0]
    for axis, example, grid in zip(axes, rows, weights, strict=True):
        words = models[0].preprocessor.window(example).words
        grid = grid[:, : len(words)]
        axis.imshow(grid, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (y, x), weight in np.ndenumerate(grid):
            colour = "white" if weight > 0.55 else "black"
            axis.text(x, y, f"{weight:.2f}", color=colour, ha="center", va="center")
        # Dollar signs in a review are not mathematics.
        names = [example.text[word.start : word.end] for word in words]
        axis.set_xticks(
            range(len(words)), names, rotation=30, ha="right", parse_math=False
        )
        axis.set_yticks(range(len(models)), [model.name for model in models])
        axis.set_title(f"Aspect: {example.aspect}", loc="left", parse_math=False)
    return figure


def _word_spans(
    model: AspectClassifier, rows: AspectDataset
) -> tuple[tuple[int, int], ...]:
    """Returns the start and end of every word that a model reads in `rows`."""
    windows = [model.preprocessor.window(row) for row in rows]
    return tuple((word.start, word.end) for window in windows for word in window.words)
