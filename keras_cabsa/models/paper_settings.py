"""The papers' own settings, which `create(..., paper=True)` starts from."""

from typing import Any, NamedTuple

import keras

from keras_cabsa.models.atae_lstm import ATAELSTMClassifier
from keras_cabsa.models.lstm import LSTMClassifier
from keras_cabsa.models.transformer import TransformerClassifier


class PaperSettings(NamedTuple):
    """From Zhao, Hou and Xu (2022), Sec. 5.3; the epochs are the PosCE paper's."""

    settings: dict[str, Any]
    learning_rate: float
    batch_size: int = 16
    epochs: int = 20

    def optimizer(self, learning_rate: float | None = None) -> Any:
        return keras.optimizers.Adam(learning_rate or self.learning_rate)

    def become_defaults_of(self, model: Any) -> None:
        """Sets the defaults themselves, so that a later `compile` keeps to them."""
        model.default_batch_size, model.default_epochs = self.batch_size, self.epochs
        model.default_optimizer = self.optimizer


def paper_settings(name: str, architecture: type) -> PaperSettings:
    if architecture in (LSTMClassifier, ATAELSTMClassifier):
        return PaperSettings({"dropout": 0.0}, 1e-4)
    if architecture is not TransformerClassifier:
        raise ValueError(
            f"`paper` (--paper) is for the complex models and their twins, not {name}."
        )
    settings = {"train_embeddings": True, "share_sentences": False}
    pooling = "aspect" if "roberta" in name else "first"
    return PaperSettings(settings | {"pooling": pooling}, 2e-5)
