"""Checks of arguments. Each error names the argument, the rule and the value."""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any


class SettingError(TypeError, ValueError):
    """A setting that does not exist: a TypeError in Python, bad input in a command."""


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuses a value that is not among `choices`."""
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {tuple(choices)}, got {value!r}.")


def check_positive(name: str, value: float) -> None:
    """Refuses zero, a negative number and NaN."""
    if not value > 0:
        raise ValueError(f"`{name}` must be positive, got {value!r}.")


def check_share(name: str, value: float) -> None:
    """Refuses a rate, such as dropout's, that is not from 0 to below 1."""
    if not 0 <= value < 1:
        raise ValueError(f"`{name}` must be from 0 to below 1, got {value!r}.")


def keyword_settings(function: Callable[..., Any]) -> dict[str, Any]:
    """Returns the annotation of each keyword-only argument."""
    parameters = inspect.signature(function).parameters.values()
    return {
        parameter.name: parameter.annotation
        for parameter in parameters
        if parameter.kind is parameter.KEYWORD_ONLY
    }


def check_settings(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuses a setting that is not `known`, and suggests the nearest one."""
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise SettingError(
                f"{owner} has no setting {name}.{hint} Its settings are: "
                f"{', '.join(sorted(known))}."
            )


def check_reads_text(model: Any, job: str) -> None:
    """Refuses a plain Keras model where `job` needs an `AspectClassifier`."""
    if not hasattr(model, "predictor"):
        raise TypeError(
            f"`{job}` needs a model that reads raw text, got a {type(model).__name__}. "
            "Wrap your graph: `models.AspectClassifier(model.input, model.output, "
            "preprocessor=..., labels=...)`."
        )
