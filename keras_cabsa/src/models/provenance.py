"""Where a model comes from, and how it scored when it was trained."""

import dataclasses
from pathlib import Path
from typing import TypedDict

import keras

from keras_cabsa.src.models.storage.weights import weights_digest
from keras_cabsa.src.utils.atomic import AnyPath


class Parent(TypedDict):
    """The stored model that another was made from."""

    name: str
    weights_sha256: str


@dataclasses.dataclass(eq=False)
class Provenance:
    """What a stored model and a published version say about their origin.

    Attributes:
        parent: The stored model that this one was trained on from, if any.
        validation: Its scores on held-out rows, which the next `fit` clears.
        opened_as: The name that it was loaded by, until it changes. It is not stored.
    """

    parent: Parent | None = None
    validation: dict[str, float | str] | None = None
    opened_as: str | None = None

    def note_source(self, path: AnyPath) -> None:
        """Remembers the stored model's name, without the folders of a local path."""
        is_local = Path(path).expanduser().exists()
        self.opened_as = Path(path).resolve().name if is_local else str(path)

    def of_child(self, model: keras.Model) -> "Provenance":
        """Returns the provenance of what is about to be made from `model`."""
        if self.opened_as is None:
            return Provenance(self.parent)
        parent = Parent(name=self.opened_as, weights_sha256=weights_digest(model))
        return Provenance(parent)

    def to_dict(self) -> dict[str, object]:
        """Returns what is stored."""
        return {"parent": self.parent, "validation": self.validation}
