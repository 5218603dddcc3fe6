"""Aspect-based sentiment for Keras 3: what a review says about each thing that it names.

With labelled rows of text, aspect and label, train and serve your own model::

    import keras_cabsa as cabsa

    train, valid = cabsa.datasets.read("rows.csv").split(0.1)
    model = cabsa.models.create("c-roberta", train)
    model.fit(train, validation_data=valid, epochs=4)
    cabsa.serving.publish(model, "saved_models/mine")

With reviews and no labels, use a ready model::

    model = cabsa.models.load("reviews-base")
    model.analyze(["Lovely room, but we queued for an hour."])
    cabsa.reviews.summarize("reviews.xlsx").save("report.html")

`keras-cabsa --help` shows the same from a shell. The framework loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from keras_cabsa.src.utils import framework, registration

if TYPE_CHECKING:
    from keras_cabsa import (
        backbones,
        callbacks,
        datasets,
        evaluation,
        findings,
        layers,
        models,
        preprocessing,
        recipes,
        reviews,
        serving,
        shapley,
        training,
    )
    from keras_cabsa.src.shapley.explanation import explain

__version__ = "0.3.0"
__all__ = [
    "backbones",
    "callbacks",
    "datasets",
    "evaluation",
    "explain",
    "findings",
    "layers",
    "models",
    "preprocessing",
    "recipes",
    "reviews",
    "serving",
    "shapley",
    "training",
]

framework.turn_off_telemetry()
registration.register_with_keras()


def __getattr__(name: str) -> Any:
    if name == "explain":
        module = importlib.import_module("keras_cabsa.src.shapley.explanation")
        return globals().setdefault(name, module.explain)
    if name in __all__:
        return importlib.import_module(f"keras_cabsa.{name}")
    raise AttributeError(f"module 'keras_cabsa' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
