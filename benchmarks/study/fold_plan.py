"""The comparisons that results/folds.md is made of."""

import contextlib
import dataclasses
import math
from pathlib import Path
from unittest import mock

import keras
import numpy as np

import keras_cabsa as cabsa
from keras_cabsa.src.experiments.folds import Run
from keras_cabsa.src.experiments.run_keys import run_key
from study import controls, robustness
from study.plan import MINILM

FOLDER = Path(__file__).parents[1] / "results" / "folds"


@dataclasses.dataclass(frozen=True)
class Recipe(cabsa.recipes.Recipe):
    """Predicts in bfloat16 where that is fast, or predicting would cost an epoch.

    With `steps`, it trains for as many epochs as reach that many batches.
    """

    steps: int | None = dataclasses.field(default=None, kw_only=True)

    def epochs_for(self, model, rows):
        if self.steps and not self.epochs:
            return math.ceil(self.steps * self.batch_size / len(rows))
        return super().epochs_for(model, rows)

    def build(self, rows):
        model = super().build(rows)
        model.mixed_precision = True
        return model

    def identity(self):
        """Knows a function by its name, so that every Python finds the stored runs."""
        fields = super().identity()
        return {name: getattr(value, "__name__", value) for name, value in fields.items()}

    @classmethod
    def of(cls, recipe):
        return cls(**vars(recipe) | {"partners": tuple(map(cls.of, recipe.partners))})


class OnFirstRelease(Recipe):
    """Started from a ready model of release 0.1.0, so it trains only in that release."""

    def start_digest(self):
        return None

    def fit(self, model, rows, **options):
        raise RuntimeError("This contender needs the ready models of release 0.1.0.")


@dataclasses.dataclass(frozen=True)
class Student(Recipe):
    """Learns the mean probabilities of the members of `STACKED` for the same fold."""

    teachers: tuple = ()

    def fit(self, model, rows, *, seed=0, **options):
        answers = [self.answers_of(name, rows) for name in self.teachers]
        return super().fit(model, rows, seed=seed, y=np.mean(answers, 0), **options)

    def answers_of(self, name, rows):
        parts = cabsa.datasets.load_split("laptop14", "train").folds(3, seed=0)
        fold = [run_key(kept) for kept, _ in parts].index(run_key(rows))
        run = Run(STACKED[name], rows, 0, fold)
        teacher = run.trained(run.path(FOLDER, ".weights.npz"), verbose=2)
        return teacher.predict(rows.with_restored_spacing(), verbose=0)


@dataclasses.dataclass
class Part:
    """One call of `compare`. `also` names its further sets."""

    title: str
    data: str
    contenders: dict
    also: tuple = ()
    seeds: int = 1
    folds: int = 3
    keep_members: bool = False

    def run(self, only=None, verbose=0):
        makers = {
            "joined": lambda: robustness.joined,
            "test": lambda: cabsa.datasets.load_split(self.data, "test"),
        }
        return cabsa.evaluation.compare(
            {name: self.contenders[name] for name in only or self.contenders},
            self.data,
            seeds=self.seeds,
            folds=self.folds,
            also={name: makers[name]() for name in self.also},
            folder=FOLDER,
            keep_members=self.keep_members,
            verbose=verbose,
        )

    def finished(self):
        """Returns the contenders that need no more training or predicting."""
        done = []
        with mock.patch.object(Recipe, "build", side_effect=InterruptedError):
            for name in self.contenders:
                with contextlib.suppress(InterruptedError):
                    self.run([name])
                    done.append(name)
        return done


def distance_table(rows, epochs):
    return [controls.DistanceTable(rows, cabsa.callbacks.PosCE.default_epoch(epochs))]


def tnet_from_small_weights(rows, **settings):
    """Starts as the code of TNet's authors does: weights within 0.01, and no biases."""
    model = cabsa.models.create("tnet-lf", rows, **settings)
    for weight in model.trainable_weights:
        weight.assign(keras.random.uniform(weight.shape, -0.01, 0.01) * (weight.ndim > 1))
    return model


def tnet_as_published(rows):
    model = tnet_from_small_weights(rows, dropout=0.3)
    model.change_optimizer(learning_rate=1e-3, warmup=None)
    return model


SMALL = Recipe("c-roberta", MINILM)
EVIDENCE = {
    "c-roberta": SMALL,
    "real head": SMALL.changed(model="roberta-mlp"),
    "PosCE": SMALL.changed({"posce": True}),
    "distance": SMALL.changed({"posce": True}, callbacks=distance_table),
}
LEADS = {
    "c-roberta": SMALL,
    "restored spacing": SMALL.changed(restore_spacing=True),
    "joins": SMALL.changed(joins=0.5),
    "clipping": SMALL.changed({"global_clipnorm": 1.0}),
    "dropout, 8 epochs": SMALL.changed({"token_dropout": 0.5}, epochs=8),
    "pair input": SMALL.changed({"input_form": "pair"}),
    "started on reviews-small": OnFirstRelease.of(SMALL).changed(
        {"start": "reviews-small"}
    ),
    "soft labels": Student(**vars(SMALL), teachers=("roberta-large", "and PosCE")),
}
BASE = Recipe("c-roberta", {"global_clipnorm": 1.0}, batch_size=32, restore_spacing=True)
STARTED = OnFirstRelease.of(BASE).changed({"start": "reviews-base"}, epochs=3)
LARGE = BASE.changed(
    {"lora_rank": 32, "learning_rate": 3e-4, "backbone": "hf://FacebookAI/roberta-large"},
    steps=380,
    batch_size=16,
)
STACKED = {
    "started on reviews-base": STARTED,
    "and joins": STARTED.changed(joins=0.5),
    "and PosCE": STARTED.changed({"posce": True}),
    "roberta-large": LARGE,
    "with roberta-large as partner": STARTED.changed(partners=(LARGE,)),
    "joins, with roberta-large as partner": STARTED.changed(joins=0.5, partners=(LARGE,)),
    "joins, with PosCE as partner": STARTED.changed(
        joins=0.5, partners=(STARTED.changed({"posce": True}),)
    ),
}
WHOLE = BASE.changed({"start": "reviews-base"}, epochs=3, partners=(LARGE,))
BEST = {
    "its members on reviews-base": WHOLE.changed(partners=()),
    "its members on roberta-large": LARGE,
    "best": WHOLE,
}
TNET = Recipe("tnet-lf")
TNETS = {
    "dropout 0.5, rate 2e-3": TNET.changed({"dropout": 0.5, "learning_rate": 2e-3}),
    "dropout 0.3, rate 1e-3": TNET.changed({"dropout": 0.3, "learning_rate": 1e-3}),
    "30 epochs": TNET.changed(epochs=30),
    "reach 12": TNET.changed({"reach": 12}),
    "reach 20, 150 wide": TNET.changed({"reach": 20, "hidden_dim": 150, "filters": 150}),
    "small first weights": Recipe(tnet_from_small_weights),
    "the authors' training": Recipe(tnet_as_published, epochs=20, batch_size=64),
}
BASELINES = {name: Recipe(name, MINILM) for name in ("bert-spc", "lcf-atepc", "aen-bert")}
BASELINES |= {
    f"tagging weight {weight:g}": BASELINES["lcf-atepc"].changed(
        {"tagging_weight": weight}
    )
    for weight in (10.0, 0.01)
}
ON_MINILM = "Each is fine-tuned whole on all-MiniLM-L6-v2."
WITH_ADAPTERS = "Adapters on `reviews-base`, with partners on roberta-large."
PARTS = {
    # No choice rests on the parts that see a test set.
    **{
        f"best-{data}": Part(WITH_ADAPTERS, data, BEST, ("test",), keep_members=True)
        for data in ("laptop14", "restaurant14", "twitter")
    },
    "start-twitter": Part(
        "On Twitter, the two kinds of member with the `reviews-base` of release 0.1.0.",
        "twitter",
        {
            "started on reviews-base": STARTED,
            "roberta-large": LARGE,
            "both": STARTED.changed(partners=(LARGE,)),
        },
        ("test",),
    ),
    "stacked-laptop14": Part(
        "Recipes for `c-roberta` on Laptop14, with adapters.",
        "laptop14",
        STACKED,
        ("joined",),
        keep_members=True,
    ),
    "joins-twitter": Part(
        "Joins on Twitter, where a row is a whole tweet about one name.",
        "twitter",
        {"started on reviews-base": STARTED, "and joins": STARTED.changed(joins=0.5)},
        keep_members=True,
    ),
    "leads-laptop14": Part(
        f"One change at a time. {ON_MINILM}", "laptop14", LEADS, ("joined",)
    ),
    "evidence-laptop14": Part(
        f"Complex values and PosCE. {ON_MINILM}", "laptop14", EVIDENCE
    ),
    "evidence-restaurant14": Part(
        f"Complex values and PosCE. {ON_MINILM}", "restaurant14", EVIDENCE
    ),
    "baselines": Part(
        f"Baselines on Laptop14. The last two are `lcf-atepc` too. {ON_MINILM}",
        "laptop14",
        BASELINES,
    ),
    "baselines-seeds": Part(
        "The first two of those, with more seeds.",
        "laptop14",
        {name: BASELINES[name] for name in ("bert-spc", "lcf-atepc")},
        seeds=3,
    ),
    "tnet": Part(
        "Attempts to bring `tnet-lf` up to its published score on Laptop14. None does.",
        "laptop14",
        TNETS,
        keep_members=True,
    ),
    "tnet-start": Part(
        "The best of those against the first, with more seeds.",
        "laptop14",
        {name: TNETS[name] for name in ("dropout 0.5, rate 2e-3", "small first weights")},
        seeds=3,
    ),
}
