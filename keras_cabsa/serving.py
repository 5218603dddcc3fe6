"""SavedModels that take raw text, a client for their server, and scoring on Spark."""

from typing import TYPE_CHECKING, Any

from keras_cabsa.src.serving.client import Client
from keras_cabsa.src.serving.spark import analyze_spark, classify_spark

if TYPE_CHECKING:
    from keras_cabsa.src.serving.exporting import export, publish

__all__ = ["Client", "analyze_spark", "classify_spark", "export", "publish"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Only now, so that a client needs no framework.
    from keras_cabsa.src.serving import exporting

    return globals().setdefault(name, getattr(exporting, name))
