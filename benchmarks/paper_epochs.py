"""Trains `c-roberta` with the paper's settings, and scores every epoch.

    KERAS_BACKEND=torch python benchmarks/paper_epochs.py laptop14 restaurant14 twitter

It shows how much the choice of an epoch is worth. A run that is stopped resumes after
its last whole epoch, from the weights and Adam's state in `--work`. Any backend
will do, but PyTorch is the fastest on a CPU.
"""

import argparse
from pathlib import Path

import keras
import pandas as pd

import keras_cabsa as cabsa

RESULTS = Path(__file__).with_name("results") / "paper_epochs"
# With no warm-up, a run can fail to learn. On Twitter, seed 0 called every row neutral
# after an epoch, and its training loss was not falling.
SEEDS = {"twitter": 1}


class ConstantAdam(cabsa.training.ScheduledAdam):
    """Plain Adam, in one pass over each weight. On a CPU, Keras's takes half a step."""

    def plan(self, total_steps, done_steps=0):
        pass  # With no plan, the rate is constant.


class ScoreEpochs(keras.callbacks.Callback):
    """Writes a row an epoch. Nothing that trains or chooses reads the test scores."""

    def __init__(self, test, path, initial_rows):
        super().__init__()
        self.test, self.path, self.rows = test, path, initial_rows

    def on_epoch_end(self, epoch, logs=None):
        report = cabsa.evaluation.score(self.model, self.test)
        row = {"epoch": epoch + 1, "train_loss": logs["loss"]}
        row |= {f"valid_{x}": logs[f"val_{x}"] for x in ("loss", "accuracy", "macro_f1")}
        row |= {"test_accuracy": report.accuracy, "test_macro_f1": report.macro_f1}
        self.rows = [*self.rows[:epoch], row]
        pd.DataFrame(self.rows).round(4).to_csv(self.path, index=False)


def run(name, epochs, work):
    path = RESULTS / f"{name}.csv"
    finished = pd.read_csv(path).to_dict("records") if path.exists() else []
    if len(finished) >= epochs:
        return
    # With its first seed, a resumed run would repeat its first order and dropout.
    resumed_after = len(finished) if (work / name).exists() else 0
    keras.utils.set_random_seed(SEEDS.get(name, 0) + resumed_after)
    rows, test = cabsa.datasets.load(name)
    rows, valid = rows.split(0.1, seed=0)
    model = cabsa.models.create("c-roberta", rows, paper=True)
    model.compile(ConstantAdam(float(model.optimizer.learning_rate.numpy())))
    model.optimizer.build(model.trainable_variables)
    callbacks = [
        ScoreEpochs(test, path, finished),
        keras.callbacks.BackupAndRestore(work / name),
    ]
    model.fit(rows, validation_data=valid, epochs=epochs, callbacks=callbacks, verbose=2)


def summary(name):
    epochs = pd.read_csv(RESULTS / f"{name}.csv")
    latest_first = epochs[::-1]
    return {
        "data": name,
        "epochs": len(epochs),
        "last": epochs.test_accuracy.iloc[-1],
        "chosen on validation": epochs.test_accuracy[
            latest_first.valid_accuracy.idxmax()
        ],
        "highest on test (unfair)": epochs.test_accuracy.max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--work", type=Path, default=Path("build/paper_epochs"))
    options = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    for name in options.data:
        run(name, options.epochs, options.work)
    print(pd.DataFrame(map(summary, options.data)).to_string(index=False))


if __name__ == "__main__":
    main()
