"""Says how long a costly recipe will take on this CPU, from a timing of a few steps."""

import time
import warnings

import keras

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.experiments.recipe import ROBERTA_LARGE, Recipe
from keras_cabsa.src.utils import backends


def announce_duration(recipe: Recipe, rows: AspectDataset, *, repeats: float) -> None:
    """Prints an estimate for a recipe with a first training, or on roberta-large.

    Args:
        repeats: How many times over its members train on `rows`: 4 for five folds.
    """
    backbone = recipe.settings.get("backbone")
    is_costly = recipe.trains_first or backbone == ROBERTA_LARGE
    # The timing would train a backbone that is given as an object.
    if not is_costly or backends.has_gpu() or isinstance(backbone, keras.Model):
        return
    print("There is no GPU. Timing a few steps, to say how long this takes.", flush=True)
    # A model of its own, so that the timing teaches the real ones nothing.
    model = recipe.changed(first_training=False).build(rows)
    batch_size = recipe.batch_size or model.default_batch_size
    sample = rows[:: max(len(rows) // batch_size, 1)][:batch_size]
    rate = _seconds_an_epoch(model, sample, batch_size) / _characters(sample)
    seconds = rate * _characters(rows) * repeats * recipe.epochs_for(model, rows)
    note = ""
    if recipe.trains_first:
        first = recipe.plan_first_training(rows)
        if not first.path.exists():
            epochs = first.recipe.epochs_for(model, first.rows)
            first_seconds = rate * _characters(first.rows) * epochs
            seconds += first_seconds
            note = f", of which the first training takes {_in_words(first_seconds)}, once"
    print(
        f"On this CPU, training will take roughly {_in_words(seconds)}{note}. The quick "
        "way is --folds 5 without --recipe best.",
        flush=True,
    )


def _seconds_an_epoch(model: keras.Model, rows: AspectDataset, batch_size: int) -> float:
    """Times the second of two epochs, since the first also traces the step."""
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: ends.append(time.perf_counter())
    )
    with warnings.catch_warnings(action="ignore"):  # That it has not learned yet.
        model.fit(rows, batch_size=batch_size, epochs=2, callbacks=[clock], verbose=0)
    first_end, second_end = ends
    return second_end - first_end


def _characters(rows: AspectDataset) -> int:
    return sum(map(len, rows.texts))


def _in_words(seconds: float) -> str:
    minutes = seconds / 60
    if minutes < 1.5:
        return "a minute"
    if minutes < 90:
        return f"{minutes:.0f} minutes"
    return f"{minutes / 60:.0f} hours"
