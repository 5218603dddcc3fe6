"""From a file of reviews to what to fix first, with the reviews behind each number."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keras_cabsa.reviews.summarizing import summarize
    from keras_cabsa.reviews.summary import Summary

__all__ = ["Summary", "summarize"]


def __getattr__(name: str) -> Any:
    """`predict` and `inspect` only read reviews, and should not wait for SciPy."""
    if name in __all__:
        module = importlib.import_module(f"{__name__}.summarizing")
        return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
