"""Times c-roberta on a CPU without each of its speed tricks, to see what each is worth.

python benchmarks/shortcuts.py hf://FacebookAI/roberta-base
"""

import contextlib
import itertools
import statistics
import sys
import time
from unittest import mock

import keras
from timing.runs import restaurant_rows

import keras_cabsa as cabsa
from keras_cabsa.src.backbones import block, transformers_format
from keras_cabsa.src.utils import fused_adam


def own_mask(self, shape):
    return keras.random.dropout(keras.ops.ones(shape), 0.1, seed=SEEDS)


SEEDS = keras.random.SeedGenerator(0)
STEP_VARIANTS = {
    "as it is": (contextlib.nullcontext(), {}),
    "without the fused Adam": (
        mock.patch.object(fused_adam, "supports", lambda _: False),
        {},
    ),
    "with a mask for each dropout": (
        mock.patch.object(block.SharedDropout, "mask", own_mask),
        {},
    ),
    "without clipping": (contextlib.nullcontext(), {"global_clipnorm": 0}),
}


def step_seconds(model, rows) -> float:
    """Returns the median time of a step, over the same batches each time."""
    marks = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: marks.append(time.perf_counter())
    )
    batches = model.batches(rows, seed=0)
    model.fit(batches, shuffle=False, callbacks=[clock], verbose=0)
    return statistics.median(b - a for a, b in itertools.pairwise(marks))


def timed(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(backbone: str) -> None:
    rows, _ = restaurant_rows(150)
    model = cabsa.models.create("c-roberta", rows, backbone=backbone)
    for run_eagerly in (True, False):
        model.predictor.run_eagerly = run_eagerly
        seconds = timed(lambda: model.classify(rows[:1]))
        print(f"A first answer with run_eagerly={run_eagerly}: {seconds:.2f} s")
    for title, patch in {
        "into zeros": contextlib.nullcontext(),
        "into random weights": mock.patch.object(
            transformers_format, "blank_matrices", contextlib.nullcontext
        ),
    }.items():
        with patch:
            print(
                f"Loading {title}: {timed(lambda: cabsa.backbones.load(backbone)):.2f} s"
            )
    for title, (patch, settings) in STEP_VARIANTS.items():
        model.change_optimizer(**settings)
        with patch:
            print(f"A step {title}: {step_seconds(model, rows):.2f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
