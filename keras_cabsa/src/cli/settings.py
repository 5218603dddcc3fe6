"""`--set KEY=VALUE`, and the recipe that a command's options describe."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

import keras_cabsa as cabsa
from keras_cabsa.src.utils.checks import check_settings

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def parse(assignments: Iterable[str]) -> dict[str, Any]:
    """Reads numbers, true, false and none as such, and any other value as text."""
    settings = {}
    for assignment in assignments:
        name, equals, value = map(str.strip, assignment.partition("="))
        if not (name and equals):
            raise ValueError(f"--set must look like lora_rank=8, got {assignment!r}.")
        settings[name.replace("-", "_")] = _literal(value)
    return settings


def split_off(text: str) -> tuple[str, dict[str, Any]]:
    """Reads "c-bert:posce=true" as a model and its settings. Paths may hold colons."""
    model, *assignments = re.split(r":(?=[\w-]+=)", text)
    return model, parse(assignments)


def _literal(text: str) -> Any:
    words = {"true": True, "false": False, "none": None, "null": None}
    for read in (lambda: words[text.lower()], lambda: int(text), lambda: float(text)):
        try:
            return read()
        except (KeyError, ValueError):
            continue
    return text


def _check(owner: str, settings: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    check_settings(owner, settings, known)
    for name, value in settings.items():
        kinds = get_args(known[name]) or (str if known[name] is Any else known[name],)
        if type(value) not in kinds and not (type(value) is int and float in kinds):
            wanted = " or ".join(_KINDS.get(kind, "none") for kind in kinds)
            raise ValueError(f"The setting {name} must be {wanted}, got {value!r}.")


def recipe_of(
    model: str, settings: Mapping[str, Any], *, is_best: bool = False, **fields: Any
) -> Any:
    """Returns a named or stored model's recipe, with the `fields` that are not None."""
    from keras_cabsa.src.models import creation

    if model in creation.architectures():
        _check(model, settings, creation.settings_of(model))
    else:
        known: dict[str, Any] = {}
        for name in cabsa.models.NAMES:  # Its own class checks the names, once loaded.
            known |= creation.settings_of(name)
        _check(model, {k: x for k, x in settings.items() if k in known}, known)
    recipes = cabsa.recipes
    recipe = (
        recipes.best(model, **settings) if is_best else recipes.Recipe(model, settings)
    )
    return recipe.changed(**{k: x for k, x in fields.items() if x is not None})
