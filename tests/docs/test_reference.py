"""Every public argument is described where the API reference will show it."""

import enum
import inspect
import re

import keras
import pytest

import keras_cabsa as cabsa

# Keras calls these, or documents their arguments itself.
KERAS_OWN = re.compile(
    r"build|call|compute_\w+|\w+_config|on_\w+|update_st\w+|result|reset_state|\w+_own_variables"
)


def public_callables():
    for module in (getattr(cabsa, name) for name in cabsa.__all__ if name != "explain"):
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                yield name, thing
            for method in vars(thing) if inspect.isclass(thing) else ():
                is_public = not (method.startswith("_") or KERAS_OWN.fullmatch(method))
                if is_public and callable(getattr(thing, method)):
                    yield f"{name}.{method}", getattr(thing, method)


def undocumented(thing):
    # A class's arguments may be described by the base class of ours that takes them.
    bases = [x for x in getattr(thing, "__mro__", ()) if "keras_cabsa" in x.__module__]
    text = "\n".join(inspect.getdoc(x) or "" for x in bases or [thing])
    if inspect.isclass(thing) and issubclass(thing, Exception | dict | enum.Enum):
        return []
    # A method of Keras's need only describe the arguments that it adds.
    keras_own = getattr(keras.Model, thing.__name__, None)
    inherited = inspect.signature(keras_own).parameters if keras_own else {}
    return [
        name
        for name, each in inspect.signature(thing).parameters.items()
        if name not in ("self", *inherited)
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and not re.search(rf"`{name}\b|(?m:^ +(\w+, )*{name}(, \w+)*:)", text)
    ]


@pytest.mark.parametrize(
    "thing", [pytest.param(x, id=name) for name, x in public_callables()]
)
def test_each_argument_is_described(thing):
    assert undocumented(thing) == []
