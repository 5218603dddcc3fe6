"""Trains a ready model, and writes it into the package.

    python preset_training/build.py reviews-base

The first stage learns from DMASTE and MAMS, and the second from many domains. A run that
is stopped resumes after its last whole epoch, from `--work`. The last epoch is kept, and
the thresholds and the temperature come from validation sentences. Build reviews-base
before reviews-small, which also learns from its findings.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import first_stage
import keras
import labelled
import numpy as np
import second_stage
from sklearn import metrics
from thresholds import tune_thresholds

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.marks import implicit_rows, rows_of
from keras_cabsa.src.models.storage.weights import weights_by_path
from keras_cabsa.src.models.training.arguments import Data, WeightedRows


class Plan(NamedTuple):
    backbone: str
    lora_rank: int
    frozen_blocks: int
    learning_rate: float
    first_epochs: int
    mams_parts: int
    second_epochs: int
    is_multilingual: bool = False
    taught_sentences: int = 0
    # The second stage's share in the final weights. The rest is the first stage's.
    blend: float = 0.7


PLANS = {
    "reviews-small": Plan(
        "sentence-transformers/all-MiniLM-L6-v2",
        96,
        0,
        1e-3,
        5,
        3,
        4,
        taught_sentences=16_000,
    ),
    "reviews-base": Plan("FacebookAI/roberta-base", 32, 3, 7e-4, 3, 4, 3),
    "reviews-multilingual": Plan(
        "FacebookAI/xlm-roberta-base", 36, 4, 7e-4, 3, 5, 3, is_multilingual=True
    ),
}
NOTE = (
    "DMASTE, MAMS and the other public sets that its card lists, and real and written "
    "sentences that a language model labelled for this project"
)
# As a share of the plan's rate. A user who trains on gets the last one.
SECOND_RATE, CLOSING_RATE, LAST_RATE = 0.8, 0.4, 0.3
# A complaint that is called neutral is lost, which costs more than the reverse.
NEUTRAL_ODDS = 0.65
# The English bases see every emoji as unknown, or as bytes that nearly all share.
EMOJI_WORDS = {
    "good": "👍👌✅✔🙂😊☺😀😃😄😁",
    "great": "👏🙌💯🔥🎉😎🤩😋",
    "love": "😍🥰😘❤♥💕💖💗💙💚💛💜🧡🫶",
    "bad": "👎❌🚫⛔💔😞😔😟😕🙁☹😢😥😭😒🙄😑🤦😩😫😖😣",
    "worst": "😡😠🤬😤👿🖕🤢🤮💩🗑",
}
PACKAGE = Path(__file__).parents[1] / "keras_cabsa" / "presets"


def fit_epochs(
    model: Any,
    rows_for: Callable[[int], Any],
    epochs: int,
    progress: Path,
    size: int,
    weight: float,
) -> None:
    """Each epoch has its own rows, and all share one schedule of the rate.

    Complaints, which users most need to have right, count `weight` times.
    """
    model.optimizer.build(model.trainable_variables)
    state, done = [*model.trainable_variables, *model.optimizer.variables], 0
    if progress.exists():
        done, *values = np.load(progress).values()
        for variable, value in zip(state, values, strict=True):
            variable.assign(value)
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: setattr(model, "stop_training", True)
    )
    for epoch in range(done, epochs):
        rows = rows_for(epoch)
        weights = WeightedRows.read(
            Data(rows), model.labels, (), {"negative": weight}
        ).weights
        batches = model.batches(rows, weights, batch_size=size, seed=epoch)
        model.fit(batches, epochs=epochs, initial_epoch=epoch, callbacks=[stop])
        draft = progress.with_suffix(".draft.npz")
        np.savez(draft, epoch + 1, *(variable.numpy() for variable in state))
        draft.replace(progress)


def train_first(plan: Plan, work: Path) -> Any:
    keras.utils.set_random_seed(0)
    model = cabsa.models.create(
        "c-roberta",
        first_stage.epoch_rows(0, plan.mams_parts),
        backbone=f"hf://{plan.backbone}",
        finder=True,
        lora_rank=plan.lora_rank,
        frozen_blocks=plan.frozen_blocks,
        learning_rate=plan.learning_rate,
        global_clipnorm=1.0,
    )
    rows_for = lambda epoch: first_stage.epoch_rows(epoch, plan.mams_parts)  # noqa: E731
    fit_epochs(model, rows_for, plan.first_epochs, work / "first.npz", 16, 2.0)
    keras.utils.set_random_seed(0)
    model.change_optimizer(learning_rate=plan.learning_rate * LAST_RATE)
    model.fit(first_stage.last_rows(), batch_size=16, class_weight={"negative": 1.5})
    return model


def train_second(plan: Plan, work: Path, out: Path) -> Any:
    taught = []
    if plan.taught_sentences:
        teacher = cabsa.models.load(out / "reviews-base")
        teacher.mixed_precision = True
        taught = second_stage.taught_by(teacher, plan.taught_sentences)
    keras.utils.set_random_seed(0)
    model = cabsa.models.load(work / "first")
    first = {k: x.numpy() for k, x in weights_by_path(model).items() if x.trainable}
    model = model.with_settings(
        requests=True, learning_rate=plan.learning_rate * SECOND_RATE
    )
    model.predictor.temperature = 1.0

    def rows_for(epoch: int) -> Any:
        shares = second_stage.mixture(
            "later" if epoch else "first", is_multilingual=plan.is_multilingual
        )
        return second_stage.epoch_rows(epoch, shares, taught[epoch % 2 :: 2])

    fit_epochs(model, rows_for, plan.second_epochs, work / "second.npz", 32, 1.3)
    keras.utils.set_random_seed(0)
    model.change_optimizer(learning_rate=plan.learning_rate * CLOSING_RATE)
    shares = second_stage.mixture("closing", is_multilingual=plan.is_multilingual)
    closing = second_stage.closing_rows(shares, taught[::8])
    fit_epochs(model, lambda _: closing, 1, work / "closing.npz", 32, 1.3)
    for path, weight in weights_by_path(model).items():
        if path in first:
            weight.assign(plan.blend * weight.numpy() + (1 - plan.blend) * first[path])
    shift = [np.log(NEUTRAL_ODDS) * (label == "neutral") for label in model.labels]
    model.get_layer("classifier").bias.assign_add(np.array(shift, "float32"))
    return model.with_settings(
        force_best_opinion=True, learning_rate=plan.learning_rate * LAST_RATE
    )


def own_validation_rows(plan: Plan) -> Any:
    known = second_stage.mixture("later", is_multilingual=plan.is_multilingual)
    held = (x for x in labelled.sentences() if x.split == "validation" and not x.question)
    ours = {x.text: x.marks for x in held if x.marks.fully_marked and x.source in known}
    return rows_of(ours)


def validation_rows(plan: Plan) -> Any:
    """Half are DMASTE's, so that thresholds suit people's marks as well as ours."""
    theirs = cabsa.datasets.load_split("dmaste", "validation").split(0.3)[1]
    return own_validation_rows(plan) + theirs


def tune_requests(model: Any, rows: Any) -> float:
    """Moves the request head's bias to where validation has the best F1."""
    rows = rows + implicit_rows(rows)
    truth = np.array([row.cells.get("kind") == "request" for row in rows])
    network, parts = model.predictor.network, range(0, len(rows), 64)
    logits = np.concatenate(
        [network(model.preprocessor(rows[at : at + 64])).of_heads[0] for at in parts]
    )
    margins = logits[:, 1] - logits[:, 0]
    scores = {x: metrics.f1_score(truth, margins + x > 0) for x in np.arange(0, 4, 0.25)}
    best = max(scores, key=scores.__getitem__)
    network.heads[0].dense.bias.assign_add(np.array([0, best], "float32"))
    return scores[best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=PLANS)
    parser.add_argument("--out", type=Path, default=PACKAGE, help="the presets' folder")
    parser.add_argument("--work", type=Path, default=Path("build"), help="for resuming")
    options = parser.parse_args()
    plan, work = PLANS[options.name], options.work / options.name
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "first").exists():
        train_first(plan, work).save_to_preset(work / "first", dtype="float16")
    model, validation = train_second(plan, work, options.out), validation_rows(plan)
    model.mixed_precision = True
    print("Validation:", tune_thresholds(model, validation))
    print("Thresholds:", model.span_finder.thresholds.numpy())
    print("Requests:", tune_requests(model, own_validation_rows(plan)))
    print("Temperature:", model.calibrate(validation))
    if not plan.is_multilingual:
        model.preprocessor.tokenizer.emoji_words = EMOJI_WORDS
    model.name, folder = options.name, options.out / options.name
    model.save_to_preset(folder, training_data=NOTE, dtype="float16")


if __name__ == "__main__":
    main()
