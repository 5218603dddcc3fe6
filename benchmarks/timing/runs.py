"""The work that `training_speed.py` times. Each function runs in a process of its own."""

import json
import random
import sys
import time

import numpy as np

import keras_cabsa as cabsa

BATCH_SIZE = 16
# A program counts as large if XLA is given this many characters of it.
LARGE_PROGRAM = 50_000


def restaurant_rows(count: int | None):
    """Returns Restaurant14, or a random part of it with about `count` training rows."""
    train, test = cabsa.datasets.load("restaurant14")
    if count is None:
        return train, test
    share = count / len(train)
    return train.split(share)[1], test.split(share)[1]


def usual_loop(checkpoint: str, count: int | None, epochs: int, dtype: str) -> dict:
    """Fine-tunes with `transformers` on shuffled pairs, and predicts the test rows."""
    import torch
    import transformers

    train, test = restaurant_rows(count)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    kind = transformers.AutoModelForSequenceClassification
    model = kind.from_pretrained(checkpoint, num_labels=3).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 2e-5, fused=True)
    precision = torch.autocast(device, torch.bfloat16, enabled=dtype != "float32")

    def tokenised(rows):
        labelled = zip(rows, rows.label_ids().tolist(), strict=True)
        return [{**tokenizer(x.text, x.aspect), "labels": label} for x, label in labelled]

    def outputs(items, size):
        for start in range(0, len(items), size):
            batch = tokenizer.pad(items[start : start + size], return_tensors="pt")
            with precision:
                output = model(**batch.to(device))
            yield output

    started = time.perf_counter()
    items = tokenised(train)
    model.train()
    for _ in range(epochs):
        random.shuffle(items)
        for output in outputs(items, BATCH_SIZE):
            output.loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        torch.cat([output.logits for output in outputs(tokenised(test), 64)]).cpu()
    return {"seconds": time.perf_counter() - started}


def our_run(
    checkpoint: str, count: int | None, epochs: int, dtype: str, posce=False
) -> dict:
    """Trains `c-roberta`, with any PosCE update, and predicts the test rows."""
    import keras

    from keras_cabsa.src.shapley.posce_callback import EVALUATIONS_A_ROW

    train, test = restaurant_rows(count)
    keras.utils.set_random_seed(0)
    model = cabsa.models.create(
        "c-roberta", train, backbone=checkpoint, training_dtype=dtype, posce=posce
    )
    marks = [time.perf_counter()]
    callbacks = [
        keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: marks.append(time.perf_counter())
        )
    ]
    if posce:
        update = cabsa.callbacks.PosCE.default_epoch(epochs)
        # A part of the rows gets its share of the whole set's default budget.
        budget = None if count is None else round(EVALUATIONS_A_ROW * len(train))
        callbacks.insert(0, cabsa.callbacks.PosCE(train, update, budget=budget))
    model.fit(train, epochs=epochs, callbacks=callbacks, verbose=0)
    model.predict(test, verbose=0)
    marks.append(time.perf_counter())
    return {"seconds": marks[-1] - marks[0], "parts": np.diff(marks).round(1).tolist()}


def store_model(checkpoint: str, count: int | None, path: str) -> dict:
    """Saves a `c-roberta`, as `train` would."""
    train, _ = restaurant_rows(count)
    cabsa.models.create("c-roberta", train, backbone=checkpoint).save(path)
    return {}


def posce_rate(checkpoint: str, count: int | None) -> dict:
    """Compares an update's tokens a second with those of bare forward passes.

    The bare passes have no padding, rows of the coalitions' mean length, the largest
    batch that prediction takes, and inputs that are on the device already.
    """
    from keras_cabsa.src.utils import backends

    train, _ = restaurant_rows(count)
    model = cabsa.models.create("c-roberta", train, backbone=checkpoint, posce=True)
    callback = cabsa.callbacks.PosCE(train, seed=0, verbose=False)
    callback.set_model(model)
    first = callback.update()  # It tokenises the rows, and compiles.
    cost = callback.update()
    width = round(cost["tokens"] / cost["coalitions"])
    size = model.predictor.budget.max_tokens // width
    encoded = model.preprocessor.encode(train)
    long_enough = np.resize(np.flatnonzero(encoded.lengths >= width), size)
    features = backends.to_device(encoded.pad(long_enough, width))
    run = model.predictor.compiled(use_training_dtype=True)
    backends.to_host([run(features)])
    repeats = max(cost["coalitions"] // size, 1)
    started = time.perf_counter()
    backends.to_host([run(features) for _ in range(repeats)])
    bare_rate = repeats * size * width / (time.perf_counter() - started)
    share = cost["tokens"] / cost["seconds"] / bare_rate
    return cost | {"share": share, "first_seconds": first["seconds"]}


def work_done(checkpoint: str, count: int | None) -> dict:
    """Counts the large programs of a run with PosCE, and each job's share of padding."""
    import keras

    programs = []
    if keras.backend.backend() == "jax":
        from jax._src import compiler

        usual = compiler.compile_or_get_cached

        def noting(backend, computation, *arguments, **options):
            programs.append(len(str(computation)))
            return usual(backend, computation, *arguments, **options)

        compiler.compile_or_get_cached = noting
    rows, test = restaurant_rows(count)
    train, valid = rows.split(0.1)
    model = cabsa.models.create("c-roberta", train, backbone=checkpoint, posce=True)
    posce = cabsa.callbacks.PosCE(train, 1)
    model.fit(train, validation_data=valid, epochs=2, callbacks=[posce], verbose=0)
    model.predict(test, verbose=0)
    large = sum(size > LARGE_PROGRAM for size in programs)
    (cost,) = posce.updates
    ratios = {"PosCE update": cost["padded_tokens"] / cost["tokens"]}
    plain = cabsa.models.create("c-roberta", train, backbone=checkpoint)
    for title, each in (("", plain), (" with PosCE", model)):
        batches = each.batches(train)
        ratios[f"training{title}"] = _computed_per_real(batches.plans, batches.encoded)
        encoded = each.preprocessor.encode(test)
        plans = each.predictor.budget.plans(each.predictor.job(encoded))
        ratios[f"prediction{title}"] = _computed_per_real(list(plans), encoded)
    return {"large_programs": large, "sizes": sorted(programs)[-6:], "ratios": ratios}


def _computed_per_real(plans, encoded) -> float:
    """A sentence that is encoded once for several rows counts once."""
    real = 0
    for plan in plans:
        rows = plan.rows
        if plan.first_slots is not None:
            rows = rows[np.unique(plan.first_slots, return_index=True)[1]]
        real += int(encoded.lengths[rows].sum())
    return sum(plan.computed_tokens for plan in plans) / real


if __name__ == "__main__":
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    print(json.dumps(globals()[name](**arguments)))
