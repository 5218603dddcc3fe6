"""Trains a ready model, and writes it into the package.

    python preset_training/build.py reviews-base

The first stage learns from DMASTE and MAMS, and the second from many domains. The third
gives complaints no extra weight, and adds requests, narration and translations. A run
that is stopped resumes after its last whole epoch, from `--work`. The last epoch is kept,
and validation sentences choose the thresholds, biases and temperature. Build reviews-base
before reviews-small, which also learns from its findings.
"""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import first_stage
import keras
import labelled
import numpy as np
import second_stage
from labelling import sources
from tuning import tune

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.marks import Marks, marks_by_sentence, rows_of
from keras_cabsa.src.data.findings.assembling import prefix_of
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
    third_epochs: int
    is_multilingual: bool = False
    taught_sentences: int = 0
    # The third stage's share in the final weights. The rest is the second stage's.
    third_share: float = 0.6


PLANS = {
    "reviews-small": Plan(
        "sentence-transformers/all-MiniLM-L6-v2",
        96,
        0,
        1e-3,
        5,
        3,
        4,
        2,
        taught_sentences=16_000,
    ),
    "reviews-base": Plan("FacebookAI/roberta-base", 32, 3, 7e-4, 3, 4, 3, 1),
    "reviews-multilingual": Plan(
        "FacebookAI/xlm-roberta-base",
        36,
        4,
        7e-4,
        3,
        5,
        3,
        2,
        is_multilingual=True,
        third_share=0.8,
    ),
}
NOTE = (
    "DMASTE, MAMS and the other public sets that its card lists, and real, written and "
    "translated sentences that a language model labelled for this project"
)
# As a share of the plan's rate. A user who trains on gets the last one.
SECOND_RATE = 0.8
CLOSING_RATE = 0.4
THIRD_RATE = 0.6
LAST_RATE = 0.3
# A source of which an epoch holds only a part goes on from where the second stage ended.
FIRST_TURN_OF_THIRD = 4
# The multilingual model ends on short sentences, which get this share in its weights.
SHORT_EPOCHS = 2
SHORT_SHARE = 0.6
# A complaint that is called neutral is lost, which costs more than the reverse.
SECOND_NEUTRAL_ODDS = 0.65
THIRD_NEUTRAL_ODDS = 0.5
# The second stage's share in its own weights. The rest is the first stage's.
SECOND_SHARE = 0.7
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


def trained_weights(model: Any) -> dict[str, np.ndarray]:
    return {k: x.numpy() for k, x in weights_by_path(model).items() if x.trainable}


def blend(model: Any, earlier: dict[str, np.ndarray], own_share: float) -> None:
    """Averages the weights with an earlier stage's, which keeps what that stage knew."""
    for path, weight in weights_by_path(model).items():
        if path in earlier:
            weight.assign(own_share * weight.numpy() + (1 - own_share) * earlier[path])


def scale_neutral_odds(model: Any, factor: float) -> None:
    shift = np.zeros(len(model.labels), "float32")
    shift[model.labels.index("neutral")] = np.log(factor)
    model.get_layer("classifier").bias.assign_add(shift)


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
    first = trained_weights(model)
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
    blend(model, first, SECOND_SHARE)
    scale_neutral_odds(model, SECOND_NEUTRAL_ODDS)
    return model.with_settings(force_best_opinion=True)


def train_third(plan: Plan, work: Path) -> Any:
    keras.utils.set_random_seed(0)
    model = cabsa.models.load(work / "second")
    second = trained_weights(model)
    model.change_optimizer(learning_rate=plan.learning_rate * THIRD_RATE)
    model.predictor.temperature = 1.0
    shares = second_stage.mixture("third", is_multilingual=plan.is_multilingual)

    def rows_for(epoch: int) -> Any:
        return second_stage.epoch_rows(FIRST_TURN_OF_THIRD + epoch, shares, [])

    fit_epochs(model, rows_for, plan.third_epochs, work / "third.npz", 32, 1.0)
    blend(model, second, plan.third_share)
    if plan.is_multilingual:
        before_short = trained_weights(model)
        model.change_optimizer(learning_rate=plan.learning_rate * THIRD_RATE)
        short_rows = functools.partial(second_stage.short_rows, shares=shares)
        fit_epochs(model, short_rows, SHORT_EPOCHS, work / "short.npz", 32, 1.0)
        blend(model, before_short, SHORT_SHARE)
    scale_neutral_odds(model, THIRD_NEUTRAL_ODDS)
    model.change_optimizer(learning_rate=plan.learning_rate * LAST_RATE)
    return model


def validation_sentences(plan: Plan) -> dict[str, Marks]:
    """Returns sentences that were drawn at random from real files, or their translations.

    For English, most are DMASTE's, so that thresholds suit the marks that people make.
    """
    if plan.is_multilingual:
        held = [x for x in labelled.translated() if x.split == "validation"]
        truth = {}
    else:
        real = (*sources.TRAINED_ON, sources.APPS)
        held = [
            x for x in labelled.real() if x.split == "validation" and x.source in real
        ]
        reviews = cabsa.datasets.load_split("dmaste", "unseen-validation")
        truth = marks_by_sentence(reviews.split(0.45)[1])
    for sentence in held:
        prefix = prefix_of(sentence.question)
        text = prefix + sentence.text
        truth[text] = sentence.marks.moved(len(prefix), len(text))
    return truth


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
    if not (work / "second").exists():
        model = train_second(plan, work, options.out)
        model.save_to_preset(work / "second", dtype="float16")
    model = train_third(plan, work)
    validation = validation_sentences(plan)
    print("Validation:", tune(model, validation))
    print("Temperature:", model.calibrate(rows_of(validation)))
    if not plan.is_multilingual:
        model.preprocessor.tokenizer.emoji_words = EMOJI_WORDS
    model.name, folder = options.name, options.out / options.name
    model.save_to_preset(folder, training_data=NOTE, dtype="float16")


if __name__ == "__main__":
    main()
