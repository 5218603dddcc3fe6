"""Checks training, a PosCE update and prediction on a GPU against the CPU's answers.

    python benchmarks/gpu.py

It needs no network and no TensorFlow: the weights are random, and the rows are the
bundled sample. KERAS_BACKEND chooses the framework, and the default is PyTorch if that is
installed, and else JAX. Without a GPU, it checks the CPU's fastest precision instead.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import keras_cabsa as cabsa

ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}
# Blocks, heads, width and inner width.
SMALL, BASE = (2, 4, 128, 512), (12, 12, 768, 3072)
# The most that an answer may differ from the CPU's in float32. Tables are standardised.
TOLERANCES = {"prediction": 0.02, "training loss": 0.05, "PosCE table": 0.25}
TARGET_SHARE = 0.8


def new_model(name, rows, size=SMALL, **settings):
    """Returns a model without dropout, whose weights are the same on any device."""
    import keras_hub

    rng = np.random.default_rng(0)
    words = sorted(cabsa.preprocessing.WordTokenizer([]).distinct_words(rows.texts))
    if "lstm" in name:
        matrix = rng.normal(size=(len(words), 32)).astype("float32")
        settings = {
            "vectors": cabsa.datasets.WordVectors(words, matrix),
            "hidden_dim": 32,
        }
    else:
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words]
        settings |= {
            "backbone": keras_hub.models.RobertaBackbone(len(pieces), *size, dropout=0.0),
            "tokenizer": cabsa.preprocessing.WordPieceTokenizer(pieces),
            "learning_rate": 3e-4,
        }
    model = cabsa.models.create(name, rows, dropout=0.0, **settings)
    for weight in model.trainable_weights + model.non_trainable_weights:
        if weight.ndim > 1 and weight.name not in ("table", "vector", "bias"):
            weight.assign(rng.normal(size=weight.shape) * 0.06)
    return model


def answers(rows, training_dtype):
    """Returns what three small models predict, lose in training and put in the table."""
    import keras

    found = {}
    for title, name, posce in (
        ("c-roberta", "c-roberta", False),
        ("c-roberta with PosCE", "c-roberta", True),
        ("c-atae-lstm", "c-atae-lstm", False),
    ):
        keras.utils.set_random_seed(0)
        model = new_model(name, rows, posce=posce, training_dtype=training_dtype)
        model.mixed_precision = True
        found[f"{title}: prediction"] = model.predict(rows, verbose=0)
        for layer in model.posce_layers():
            updater(model, rows).update()
            found[f"{title}: PosCE table"] = layer.table.numpy()[:12, :12]
        # One batch an epoch, since a GPU would group the rows differently.
        history = model.fit(rows, batch_size=len(rows), epochs=12, verbose=0).history
        found[f"{title}: training loss"] = np.array(history["loss"])
    return found


def updater(model, rows, budget=None):
    callback = cabsa.callbacks.PosCE(rows, budget=budget, seed=0, verbose=False)
    callback.set_model(model)
    return callback


def coalition_rates(rows, has_gpu):
    """Returns coalitions a second in an update, and in bare forward passes as long."""
    from keras_cabsa.src.utils import backends

    model = new_model("c-roberta", rows, BASE if has_gpu else SMALL, posce=True)
    callback = updater(model, rows, 400_000 if has_gpu else 20_000)
    cost = [callback.update() for _ in range(2)][-1]  # The first one compiles.
    length = cost["tokens"] / cost["coalitions"]
    width, run = round(length), model.predictor.compiled(rough=True)
    count = model.predictor.budget.max_tokens // width
    features = backends.to_device(
        model.preprocessor.encode(rows).pad(np.arange(count) % len(rows), width)
    )
    backends.to_host([run(features)])
    repeats, started = cost["coalitions"] // count, time.perf_counter()
    backends.to_host([run(features) for _ in range(repeats)])
    plain = repeats * count * width / length / (time.perf_counter() - started)
    return cost["coalitions"] / cost["seconds"], plain


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reference", type=Path, help=argparse.SUPPRESS)
    reference = parser.parse_args().reference
    installed = "torch" if importlib.util.find_spec("torch") else "jax"
    os.environ.setdefault("KERAS_BACKEND", installed)
    rows = cabsa.datasets.load_split("sample", "train")
    if reference:
        np.savez(reference, **answers(rows[:128], "float32"))
        return
    with tempfile.TemporaryDirectory() as folder:
        reference = Path(folder, "answers.npz")
        command = [sys.executable, __file__, "--reference", reference]
        subprocess.run(command, env=os.environ | ON_THE_CPU, check=True)
        expected = dict(np.load(reference))
    from keras_cabsa.src.utils import backends, devices

    print(devices.describe(devices.fast_dtype()))
    failed = False
    for name, found in answers(rows[:128], "auto").items():
        gap, most = abs(found - expected[name]).max(), TOLERANCES[name.split(": ")[1]]
        failed |= not gap <= most
        print(f"{name:40} differs by {gap:.4f}, where {most} is allowed")
    ours, plain = coalition_rates(rows, backends.has_gpu())
    print(
        f"An update evaluates {ours:,.0f} coalitions a second: {ours / plain:.0%} of "
        f"the plain forward rate, where the target is {TARGET_SHARE:.0%}."
    )
    if not backends.has_gpu():
        print("No GPU was used.")
    sys.exit(failed and "Some answers differ from the CPU's.")


if __name__ == "__main__":
    main()
