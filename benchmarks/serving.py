"""Times an export against the bare network on ready tokens, and watches its memory.

python benchmarks/serving.py MODEL.keras [--requests N] [--memory-rows N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

import keras_cabsa as cabsa


def latency(model, served, requests):
    _, test = cabsa.datasets.load("restaurant14")
    rng = np.random.default_rng(0)
    for size in (1, 8, 64):
        times = []
        for turn in range(-2, max(requests // size, 8)):
            rows = test[rng.integers(len(test), size=size)]
            texts, aspects = (
                tf.constant(rows.texts),
                tf.constant([row.aspect for row in rows]),
            )
            features = {
                name: tf.constant(x) for name, x in model.preprocessor(rows).items()
            }
            seconds = {}
            # Whichever goes second finds the shape's kernels warm, so they alternate.
            for who in ("export", "bare")[:: 1 if turn % 2 else -1]:
                started = time.perf_counter()
                if who == "export":
                    served(text=texts, aspect=aspects)
                else:
                    model.predictor.compiled()(features)
                seconds[who] = time.perf_counter() - started
            if turn >= 0:
                times.append((seconds["export"], seconds["bare"]))
        median, slow = np.percentile(times, [50, 99], axis=0)
        print(
            f"Batch {size:2}, {len(times)} requests, against the bare network: "
            f"median {median[0] / median[1]:.2f} ({median[0] * 1e3:.1f} ms), "
            f"99th percentile {slow[0] / slow[1]:.2f} ({slow[0] * 1e3:.1f} ms)",
            flush=True,
        )


def one_long_row(served, rounds=20):
    """Sends 63 short rows and one of 1,000 characters, together and apart."""
    _, test = cabsa.datasets.load("restaurant14")
    short = [row for row in test if len(row.text) < 60][:63]
    texts, aspects = [row.text for row in short], [row.aspect for row in short]
    texts, aspects = [*texts, " ".join(texts)[:1000]], [*aspects, aspects[0]]
    seconds = []
    for rows in [slice(64), slice(63), slice(63, 64)] * (rounds + 1):
        started = time.perf_counter()
        served(text=tf.constant(texts[rows]), aspect=tf.constant(aspects[rows]))
        seconds.append(time.perf_counter() - started)
    together, *apart = np.median(np.reshape(seconds, (-1, 3))[1:], axis=0)
    print(
        f"63 short rows and a long one: {together / sum(apart):.2f} times the two apart"
    )


def memory(served, rows):
    rng, batches = np.random.default_rng(0), rows // 100
    for batch in range(1, batches + 1):
        letters = rng.integers(ord("a"), ord("z") + 1, (100, 8), "uint8")
        words = tf.constant([row.tobytes() for row in letters])
        assert served(text=words + " food", aspect=words)["found"].numpy().all()
        if batch % max(batches // 5, 1) == 0:
            status = Path("/proc/self/status").read_text()
            resident = int(status.split("VmRSS:")[1].split()[0]) / 1e3
            print(
                f"After {batch * 100:,} rows of new words: {resident:,.0f} MB", flush=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--requests", type=int, default=400, help="at batch 1")
    parser.add_argument("--memory-rows", type=int, default=100_000)
    options = parser.parse_args()
    model = cabsa.models.load(options.model, compile=False)
    with tempfile.TemporaryDirectory() as folder:
        loaded = tf.saved_model.load(str(cabsa.serving.publish(model, folder)))
        one_long_row(loaded.signatures["serving_default"])
        if options.requests:
            latency(model, loaded.signatures["serving_default"], options.requests)
        memory(loaded.signatures["serving_default"], options.memory_rows)


if __name__ == "__main__":
    main()
