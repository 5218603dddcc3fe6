"""Races the Shapley engine against `shap` and `shapiq`, and prices a PosCE update.

    pip install ".[benchmarks]"
    python benchmarks/shapley.py MODEL.keras [explain] [update]

The model is one trained on Restaurant14 with PosCE.
"""

import argparse
import time

import keras
import numpy as np

import keras_cabsa as cabsa
from keras_cabsa import shapley

BUDGETS = (10, 40)  # Evaluations a word.
EXACT_WORDS, REFERENCE_BUDGET = 12, 400


def masking_game(game, label):
    """Returns the game as the peers play it: whole rows, with absent words masked."""
    features, players = game.encoded.pad(np.array([0])), game.players(0)
    owns = features["word_ids"] == players[:, None]
    step = max(game.max_tokens // owns.shape[1], 1)

    def play(members):
        values = []
        for start in range(0, len(members), step):
            absent = ~np.asarray(members[start : start + step], bool)
            batch = {name: np.repeat(x, len(absent), 0) for name, x in features.items()}
            batch["padding_mask"] = (~(absent @ owns)).astype("int32")
            outputs = keras.ops.convert_to_numpy(game.model.predictor.compiled()(batch))[
                :, : len(game.model.labels)
            ]
            values.append(outputs[:, label])
        return np.concatenate(values).astype("float64")

    return play


def estimators(game, label):
    import shap
    import shapiq

    n, play = len(game.players(0)), masking_game(game, label)
    absent, present = np.zeros((1, n)), np.ones((1, n))

    def ours(budget, seed):
        return shapley.sentence_values(game, budget=budget, seed=seed).values[:, label]

    def permutation(budget, seed):
        explainer = shap.PermutationExplainer(play, absent, seed=seed)
        return explainer(
            present, max_evals=budget, batch_size=budget, silent=True
        ).values[0]

    def kernel(budget, seed):
        keras.utils.set_random_seed(seed)
        explainer = shap.KernelExplainer(play, absent)
        return explainer.shap_values(
            present[0], nsamples=budget - 2, l1_reg=False, silent=True
        )

    def paired_kernel(budget, seed):
        solver = shapiq.KernelSHAP(n, pairing_trick=True, random_state=seed)
        values = solver.approximate(budget, play)
        return np.array([values[(player,)] for player in range(n)])

    return {
        "keras_cabsa": ours,
        "shap permutation": permutation,
        "shap kernel": kernel,
        "shapiq paired KernelSHAP": paired_kernel,
    }


def race(model, rows, seeds):
    """Returns, by estimator, `(sentences * seeds, budgets, [error, seconds])`."""
    results = {}
    for row in range(len(rows)):
        game = shapley.WordGame(model, model.preprocessor.encode(rows[row : row + 1]))
        n, label = len(game.players(0)), rows.label_ids(model.labels)[row]
        budget = 2**n if n <= EXACT_WORDS else REFERENCE_BUDGET * n
        truth = shapley.sentence_values(game, budget=budget, seed=999).values[:, label]
        for name, estimate in estimators(game, label).items():
            if not row:
                estimate(4 * n, 0)  # Compiles.
            for seed in range(seeds):
                for per_word in BUDGETS:
                    started = time.perf_counter()
                    values = estimate(per_word * n, row * seeds + seed)
                    seconds = time.perf_counter() - started
                    results.setdefault(name, []).append(
                        (np.mean((values - truth) ** 2), seconds)
                    )
    return {
        name: np.reshape(runs, (-1, len(BUDGETS), 2)) for name, runs in results.items()
    }


def explain(model, sentences, seeds):
    _, test = cabsa.datasets.load("restaurant14")
    game = shapley.WordGame(model, model.preprocessor.encode(test))
    counts = np.array([len(game.players(row)) for row in range(len(test))])
    for low, high in ((10, EXACT_WORDS), (20, 30)):
        fitting = np.flatnonzero((low <= counts) & (counts <= high))
        rows = test[np.random.default_rng(0).permutation(fitting)[:sentences]]
        results = race(model, rows, seeds)
        ours = results["keras_cabsa"]
        print(f"\n{len(rows)} sentences of {low} to {high} words, as multiples of ours")
        for name, result in results.items():
            # Geometric means, since errors differ by orders between sentences.
            errors = np.exp(np.log(result[..., 0]).mean(0))
            our_errors = np.exp(np.log(ours[..., 0]).mean(0))
            seconds, our_seconds = result[..., 1].sum(0), ours[..., 1].sum(0)
            # Our time at the peer's error, on the log-log line through our two points.
            line = np.polyfit(np.log(our_errors), np.log(our_seconds), 1)
            matched = seconds / np.exp(np.polyval(line, np.log(errors)))
            print(
                f"{name:26} squared error {(errors / our_errors).round(2)}  "
                f"time {(seconds / our_seconds).round(2)}  "
                f"time at equal error {matched.round(2)}",
                flush=True,
            )


def update(model, part):
    train = cabsa.datasets.load("restaurant14")[0].split(0.1, seed=0)[0]
    layer, tables, costs = model.posce_layers()[0], [], []
    stored = keras.ops.convert_to_numpy(layer.table)
    for seed in (1, 2):
        callback = cabsa.callbacks.PosCE(train, seed=seed * 100)
        callback.set_model(model)
        costs.append(callback.update())
        tables.append(keras.ops.convert_to_numpy(layer.table))
        layer.table.assign(stored)
    game = shapley.WordGame(model, model.preprocessor.encode(train))
    used = np.zeros(stored.shape, bool)
    for row in range(len(train)):
        used[game.aspect_position(row), game.players(row)] = True
    clock = []
    timer = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: clock.append(time.perf_counter())
    )
    steps = len(train) / model.default_batch_size
    model.compile()
    layer.table.assign(tables[0])
    model.fit(train, steps_per_epoch=int(steps / part), callbacks=[timer], verbose=0)
    epoch, cost = np.diff(clock[3:]).mean() * steps, costs[1]
    forward = cost["forward_seconds"] / cost["seconds"]
    real = cost["tokens"] / cost["padded_tokens"]
    print(
        f"\nUpdate: {cost['seconds'] / epoch:.2f} training epochs, "
        f"{cost['coalitions'] / cost['seconds']:,.0f} coalitions a second\n"
        f"Forward passes over real tokens: {real * forward:.1%}\n"
        f"Two seeds' correlation over {used.sum():,} cells in use: "
        f"{np.corrcoef(tables[0][used], tables[1][used])[0, 1]:.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("parts", nargs="*", default=["explain", "update"])
    parser.add_argument("--sentences", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--part", type=int, default=1, help="time 1/PART of an epoch")
    options = parser.parse_args()
    model = cabsa.models.load(options.model, compile=False)
    if "explain" in options.parts:
        explain(model, options.sentences, options.seeds)
    if "update" in options.parts:
        update(model, options.part)


if __name__ == "__main__":
    main()
