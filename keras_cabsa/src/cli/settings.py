"""`--set KEY=VALUE`, and the recipe that a command's options describe."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, get_args

from keras_cabsa.src.utils.checks import check_settings

if TYPE_CHECKING:
    from keras_cabsa.src.experiments.recipe import Recipe

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
}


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


def _literal(text: str) -> bool | int | float | str | None:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        return float(text)
    return text


def _check_type(name: str, value: Any, annotation: Any) -> None:
    """Refuses a value that the setting's annotation does not allow."""
    if annotation is Any:  # Of all the objects that it may take, a shell can give text.
        annotation = str
    allowed = get_args(annotation) or (annotation,)
    if type(value) in allowed or (type(value) is int and float in allowed):
        return
    wanted = " or ".join(_TYPE_NAMES.get(kind, "none") for kind in allowed)
    raise ValueError(f"The setting {name} must be {wanted}, got {value!r}.")


def recipe_of(
    model: str, settings: Mapping[str, Any], *, is_best: bool = False, **fields: Any
) -> "Recipe":
    """Returns a named or stored model's recipe, with the `fields` that are not None."""
    from keras_cabsa.src.experiments.recipe import Recipe, best
    from keras_cabsa.src.models import creation

    annotations: dict[str, Any] = {}
    if model in creation.architectures():
        annotations |= creation.settings_of(model)
        check_settings(model, settings, annotations)
    else:  # A stored model's own class checks the names, once it is loaded.
        for name in creation.architectures():
            annotations |= creation.settings_of(name)
    for name, value in settings.items():
        if name in annotations:
            _check_type(name, value, annotations[name])
    recipe = best(model, **settings) if is_best else Recipe(model, settings)
    given = {name: value for name, value in fields.items() if value is not None}
    return recipe.changed(**given)
