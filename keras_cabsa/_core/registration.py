"""Registers our classes with Keras, without importing it.

Keras imports no third-party module on its own, and `import keras_cabsa` must not import
Keras. So once Keras is there, each class gets a placeholder that imports the real one.
"""

import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import wrapt

PACKAGE = "keras_cabsa"
Class = TypeVar("Class", bound=type)


def serializable(kind: Class) -> Class:
    """Lets Keras store a class. Stored files hold its name, so never rename it."""

    def register(keras: ModuleType) -> None:
        keras.saving.register_keras_serializable(PACKAGE)(kind)

    wrapt.register_post_import_hook(register, "keras")
    return kind


def register_with_keras() -> None:
    wrapt.register_post_import_hook(_add_placeholders, "keras")


def _add_placeholders(keras: ModuleType) -> None:
    # The source is searched, because one of its modules may be what imports Keras now.
    registry = keras.saving.get_custom_objects()
    for path in Path(__file__).parents[1].glob("*/*.py"):
        module = f"{PACKAGE}.{path.parent.name}.{path.stem}"
        for name in re.findall(r"@serializable\nclass (\w+)", path.read_text("utf-8")):
            registry.setdefault(f"{PACKAGE}>{name}", _placeholder(module, name))


def _placeholder(module: str, name: str) -> type:
    class Placeholder:
        @staticmethod
        def from_config(config: dict[str, Any]) -> Any:
            return getattr(importlib.import_module(module), name).from_config(config)

    return Placeholder
