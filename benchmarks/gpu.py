"""Checks training, a PosCE update and prediction on a GPU against the CPU's answers.

    python benchmarks/gpu.py

It needs no network and no TensorFlow: the weights are random, and the rows are the
bundled sample. KERAS_BACKEND chooses the framework, and the default is PyTorch if that is
installed, and else JAX. Without a GPU, it checks the CPU's fastest precision instead.
On PyTorch, it also checks replayed training steps against ordinary ones.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import keras_cabsa as cabsa

ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}
# Blocks, heads, width and inner width.
SIZE = 2, 4, 128, 512
# The most that an answer may differ from the CPU's in float32. Tables are standardised.
TOLERANCES = {"prediction": 0.02, "training loss": 0.05, "PosCE table": 0.25}
MODELS = {
    "c-roberta": ("c-roberta", {}),
    "c-roberta with PosCE": ("c-roberta", {"posce": True}),
    "c-roberta with a finder": ("c-roberta", {"finder": True, "lora_rank": 4}),
    "c-atae-lstm": ("c-atae-lstm", {}),
}


def new_model(name, rows, dropout=0.0, **settings):
    """Returns a model whose weights are the same on any device."""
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
            "backbone": keras_hub.models.RobertaBackbone(
                len(pieces), *SIZE, dropout=dropout
            ),
            "tokenizer": cabsa.preprocessing.WordPieceTokenizer(pieces),
            "learning_rate": 3e-4,
        }
    model = cabsa.models.create(name, rows, dropout=dropout, **settings)
    for weight in model.trainable_weights + model.non_trainable_weights:
        if weight.ndim > 1 and weight.name not in ("table", "vector", "bias"):
            weight.assign(rng.normal(size=weight.shape) * 0.06)
    return model


def answers(rows, training_dtype):
    """Returns what the small models predict, lose in training and put in the table."""
    import keras

    found = {}
    for title, (name, settings) in MODELS.items():
        keras.utils.set_random_seed(0)
        model = new_model(name, rows, training_dtype=training_dtype, **settings)
        model.mixed_precision = True
        found[f"{title}: prediction"] = model.predict(rows, verbose=0)
        for layer in model.posce_layers():
            updater(model, rows, 4000).update()
            found[f"{title}: PosCE table"] = layer.table.numpy()[:12, :12]
        # One batch an epoch, since a GPU would group the rows differently.
        history = model.fit(rows, batch_size=len(rows), epochs=12, verbose=0).history
        found[f"{title}: training loss"] = np.array(history["loss"])
    return found


def updater(model, rows, budget=None):
    callback = cabsa.callbacks.PosCE(rows, budget=budget, seed=0, verbose=False)
    callback.set_model(model)
    return callback


def replay_faults(rows):
    """Yields what is wrong with PyTorch's replayed steps, beside its ordinary ones."""
    import keras
    import torch

    class Meddle(keras.callbacks.Callback):
        """Changes the rate, restores earlier weights, and counts the replays."""

        def on_epoch_end(self, epoch, logs=None):
            self.replays = getattr(self.model.train_function, "replays", 0)
            if epoch == 0:
                self.model.optimizer.learning_rate = (
                    self.model.optimizer.learning_rate * 2
                )
                self.weights = self.model.get_weights()
            if epoch == 2:
                self.model.set_weights(self.weights)

    class Waits(keras.regularizers.Regularizer):
        """Passes the watch on the first step, and then breaks the recording."""

        def __call__(self, weight):
            torch.cuda.synchronize()
            return 0 * keras.ops.sum(weight)

    def run(name, settings, *, run_eagerly, dropout=0.0, waits=False):
        keras.utils.set_random_seed(0)
        model = new_model(name, rows, dropout, training_dtype="float32", **settings)
        if waits:
            model.get_layer("classifier").kernel.regularizer = Waits()
        model.compile(run_eagerly=run_eagerly)
        callbacks = [Meddle()]
        if model.posce_layers():
            callbacks.append(cabsa.callbacks.PosCE(rows, 2, budget=4000, seed=0))
        history = model.fit(rows, epochs=6, callbacks=callbacks, verbose=0)
        return np.array(history.history["loss"]), callbacks[0].replays

    cases = {title: (*model, {}) for title, model in MODELS.items()}
    cases["a failed recording"] = "c-roberta", {}, {"dropout": 0.1, "waits": True}
    cases["dropout"] = "c-roberta", {}, {"dropout": 0.1}
    for title, (name, settings, options) in cases.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            losses, replays = run(name, settings, run_eagerly=False, **options)
        said = [str(x.message) for x in caught if "replayed" in str(x.message)]
        expected, _ = run(name, settings, run_eagerly=True, **options)
        gap = abs(losses / expected - 1).max()
        print(f"{title:26}{replays:4} replays; the losses differ by {gap:.2%}", *said)
        if not gap < (0.1 if "dropout" in options else 0.01):
            yield f"With {title}, the losses differ."
        should_fail = "waits" in options
        if bool(replays) == should_fail or len(said) != should_fail:
            yield f"With {title}, there were {replays} replays and {len(said)} warnings."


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
    faults = []
    for name, found in answers(rows[:128], "auto").items():
        gap = abs(found - expected[name]).max()
        most = TOLERANCES[name.partition(": ")[2]]
        print(f"{name:42} differs by {gap:.4f}, where {most} is allowed", flush=True)
        if not gap <= most:
            faults.append(f"{name} differs from the CPU's.")
    if not backends.has_gpu():
        print("No GPU was used.")
    elif os.environ["KERAS_BACKEND"] == "torch":
        faults += replay_faults(rows[:128])
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
