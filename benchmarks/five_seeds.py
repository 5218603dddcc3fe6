"""The study of RoBERTa over five seeds: prints its tables, or repeats its runs.

    python benchmarks/five_seeds.py
    KERAS_BACKEND=jax python benchmarks/five_seeds.py --folder again --run large-start

The tables come from the predictions in results/five_seeds, and need no framework. A file
holds one run: `answers`, by epoch and row, the rows' `truth`, and in `valid`, how many of
the rows are validation rows, which come before the test rows. `--run` trains the runs
that the folder lacks, and needs a GPU to finish in hours.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import f1_score

RESULTS = Path(__file__).with_name("results") / "five_seeds"
DATA = ("restaurant14", "laptop14", "twitter")
POSCE_EPOCH = 2


@dataclasses.dataclass(frozen=True)
class Plan:
    """How one row of the table is trained.

    Attributes:
        posce_budget: The coalitions for each row in PosCE's one update, if it has one.
        tuned: Batches of 32, restored spacing in all rows, and the last epoch kept.
        mixture: Another first training, from starts.py.
    """

    settings: dict
    model: str = "c-roberta"
    seeds: int = 5
    epochs: int = 4
    posce_budget: float = 0.0
    tuned: bool = False
    first_training: bool = False
    mixture: str | None = None


UNCLIPPED = {"global_clipnorm": 0}
ALONE = {"share_sentences": False}
TUNED = ALONE | {"global_clipnorm": 1.0, "max_length": 96}
PAIR = TUNED | {"input_form": "pair"}
LARGE = TUNED | {"backbone": "hf://FacebookAI/roberta-large", "learning_rate": 1.5e-5}
PLANS = {
    "default": Plan(UNCLIPPED),
    "complex": Plan(UNCLIPPED | ALONE),
    "real": Plan(UNCLIPPED | ALONE, model="roberta-mlp"),
    "posce": Plan(UNCLIPPED | {"posce": True}, posce_budget=2.5),
    "posce-all-rows": Plan(UNCLIPPED | {"posce": True}, seeds=3, posce_budget=45),
    "paper": Plan({"paper": "complex"}, seeds=3, epochs=10),
    "base-pair": Plan(PAIR, tuned=True),
    "base-pair-start": Plan(PAIR, tuned=True, first_training=True),
    "large": Plan(LARGE, tuned=True),
    "large-pair": Plan(LARGE | PAIR, tuned=True),
    "large-start": Plan(LARGE, tuned=True, first_training=True),
    "large-pair-start": Plan(LARGE | PAIR, tuned=True, first_training=True),
    "large-devices": Plan(LARGE, tuned=True, mixture="devices"),
    "large-mentions": Plan(LARGE, tuned=True, mixture="mentions"),
}
PAIRED = (
    ("complex", "real"),
    ("posce-all-rows", "complex"),
    ("large-start", "large"),
    ("base-pair-start", "base-pair"),
    ("large-devices", "large-start"),
    ("large-mentions", "large-start"),
)


class Run:
    """One stored run: its accuracies by epoch in percent, and the epoch that it keeps."""

    def __init__(self, path, plan):
        with np.load(path) as stored:
            answers = stored["answers"].astype("float32")
            truth = stored["truth"]
            num_valid = int(stored["valid"])
        is_right = answers.argmax(axis=-1) == truth
        self.validation = 100 * is_right[:, :num_valid].mean(axis=1)
        self.test = 100 * is_right[:, num_valid:].mean(axis=1)
        skipped = POSCE_EPOCH if plan.posce_budget else 0
        self.kept = skipped + self.validation[skipped:].argmax()
        self.test_truth = truth[num_valid:]
        self.test_answers = answers[self.kept, num_valid:]


def read(folder, name):
    """Returns the runs of one plan that the folder has, by data set and seed."""
    plan = PLANS[name]
    runs = {}
    for data in DATA:
        for seed in range(plan.seeds):
            path = folder / f"{name}_{data}_{seed}.npz"
            if path.exists():
                runs[data, seed] = Run(path, plan)
    return runs


def on_set(runs, data):
    return [run for (name, _), run in runs.items() if name == data]


def cell(runs):
    """Returns accuracy with its deviation, macro-F1, and the seeds' joint accuracy."""
    if len(runs) < 2:
        return "not run"
    accuracies = [run.test[run.kept] for run in runs]
    truth = runs[0].test_truth
    f1 = [f1_score(truth, x.test_answers.argmax(axis=1), average="macro") for x in runs]
    averaged = np.mean([run.test_answers for run in runs], axis=0).argmax(axis=1)
    return (
        f"{np.mean(accuracies):.1f} ± {np.std(accuracies, ddof=1):.1f}, "
        f"F1 {100 * np.mean(f1):.1f}, averaged {100 * np.mean(averaged == truth):.1f}"
    )


def paired(runs, others, part):
    """Returns the last epochs' mean difference, with Student's interval over runs."""
    gains = [
        getattr(run, part)[-1] - getattr(others[key], part)[-1]
        for key, run in runs.items()
        if key in others
    ]
    if len(gains) < 2:
        return "not run"
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return f"{np.mean(gains):+.2f} ({low:+.2f} to {high:+.2f}), {len(gains)} pairs"


def print_table(header, rows):
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(cells)} |")
    print()


def print_tables(folder):
    study = {name: read(folder, name) for name in PLANS}
    rows = []
    for name, runs in study.items():
        if runs:
            validation = np.mean([run.validation[-1] for run in runs.values()])
            cells = [cell(on_set(runs, data)) for data in DATA]
            rows.append([name, f"{validation:.1f}", *cells])
    print_table(["Run", "Validation", *DATA], rows)

    rows = []
    for name, other in PAIRED:
        gains = [paired(study[name], study[other], x) for x in ("validation", "test")]
        rows.append([f"{name} less {other}", *gains])
    print_table(["Difference", "Validation", "Test"], rows)

    choices = {
        "last": lambda run: run.test[-1],
        "chosen on validation": lambda run: run.test[run.kept],
        "highest on test (unfair)": lambda run: run.test.max(),
    }
    by_set = [on_set(study["paper"], data) for data in DATA]
    if all(by_set):
        rows = [
            [name, *(f"{np.mean(list(map(choose, runs))):.1f}" for runs in by_set)]
            for name, choose in choices.items()
        ]
        print_table(["The paper's settings, by epoch", *DATA], rows)


def train(plan, data, seed, path, backbone=None):
    """Trains one run, and stores its probabilities. Nothing here reads a test score."""
    import keras
    import starts

    import keras_cabsa as cabsa

    def posce_update(rows, epochs):
        budget = round(plan.posce_budget * len(rows))
        return [cabsa.callbacks.PosCE(rows, POSCE_EPOCH, budget=budget, seed=seed)]

    recipe = cabsa.recipes.Recipe(
        plan.model,
        plan.settings | ({"backbone": backbone} if backbone else {}),
        epochs=plan.epochs,
        batch_size=32 if plan.tuned else 16,
        callbacks=posce_update if plan.posce_budget else None,
        first_training=plan.first_training,
    )
    rows, test = cabsa.datasets.load(data)
    if plan.tuned:
        test = test.with_restored_spacing()
    recipe = recipe.started(rows + test)
    if plan.mixture:
        start = path.with_name(f"start-{plan.mixture}.keras")
        recipe = starts.started(recipe, plan.mixture, start)
    rows, validation = rows.split(0.1, seed=seed)
    if plan.tuned:
        rows = rows.with_restored_spacing()
        validation = validation.with_restored_spacing()
    scored = validation + test
    keras.utils.set_random_seed(seed)
    model = recipe.build(rows)
    answers = []

    class Predict(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            if epoch + 1 == plan.epochs or not plan.tuned:
                answers.append(self.model.predict(scored, verbose=0))

    try:
        recipe.fit(model, rows, seed=seed, callbacks=[Predict()], verbose=2)
    except cabsa.recipes.CollapseError as error:  # Such a run still counts.
        print(error)
    np.savez_compressed(
        path,
        answers=np.array(answers, "float16"),
        truth=scored.label_ids(model.labels),
        valid=len(validation),
    )
    keras.utils.clear_session()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run", nargs="+", choices=PLANS, default=[])
    parser.add_argument("--folder", type=Path, default=RESULTS)
    parser.add_argument("--backbone", help="a small one, to try the script")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.run:
        for seed in range(PLANS[name].seeds):
            for data in DATA:
                path = options.folder / f"{name}_{data}_{seed}.npz"
                if not path.exists():
                    train(PLANS[name], data, seed, path, options.backbone)
    print_tables(options.folder)


if __name__ == "__main__":
    main()
