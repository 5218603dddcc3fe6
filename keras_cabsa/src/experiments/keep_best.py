"""The callback that ends training with the best epoch, and can resume a run."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

import keras

from keras_cabsa.src.models.storage.keras_files import save_weights
from keras_cabsa.src.utils.atomic import replacing


class KeepBest(keras.callbacks.Callback):
    """Ends training with the best epoch's weights, and can resume after a kill.

    Of equally good epochs the latest wins, since it has trained at a lower rate.

    Args:
        monitor: A logged value; lower is better if its name ends in "loss".
        after_epoch: Choose among later epochs only, such as those that follow a
            PosCE update. If there is none, the last weights stay.
        folder: Where to back up each epoch, instead of holding the best in memory.
            Pass `initial_epoch=callback.finished_epochs` to `fit` to go on from it.

    Attributes:
        best_epoch: The chosen epoch, counting from 1, or 0 if there is none.
        history: The logs of each finished epoch, those before a kill included.
    """

    def __init__(
        self,
        monitor: str = "val_accuracy",
        *,
        after_epoch: int = 0,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        self.monitor = monitor
        self.after_epoch = after_epoch
        self.folder = Path(folder) if folder else None
        self.history: list[dict[str, float]] = []
        self._weights: list[Any] = []
        if self.folder and (self.folder / "history.json").exists():
            self.history = json.loads((self.folder / "history.json").read_bytes())

    @property
    def finished_epochs(self) -> int:
        return int(self.history[-1]["epoch"]) if self.history else 0

    @property
    def best_epoch(self) -> int:
        sign = -1 if self.monitor.endswith("loss") else 1
        scores = [
            (sign * logs[self.monitor], int(logs["epoch"]))
            for logs in self.history
            if logs["epoch"] > self.after_epoch and self.monitor in logs
        ]
        _, epoch = max(scores, default=(0, 0))
        return epoch

    def on_train_begin(self, logs: Any = None) -> None:
        if not self.folder:
            self.history = []
        elif self.history:
            self.model.load_weights(self._path(self.finished_epochs))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        values = {name: float(value) for name, value in logs.items()}
        self.history.append(values | {"epoch": epoch + 1})
        if not self.folder:
            if self.best_epoch == self.finished_epochs:
                self._weights = self.model.get_weights()
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        save_weights(self.model, self._path(self.finished_epochs))
        # Written last, so that it only ever names whole backups.
        with replacing(self.folder / "history.json") as draft:
            draft.write_text(json.dumps(self.history), "utf-8")
        for path in self.folder.glob("epoch-*.weights.h5"):
            if path not in (
                self._path(self.finished_epochs),
                self._path(self.best_epoch),
            ):
                path.unlink()

    def on_train_end(self, logs: Any = None) -> None:
        if self.history and not any(self.monitor in each for each in self.history):
            warnings.warn(
                f"The last epoch was kept: {self.monitor!r} is not among the logs "
                f"{list(self.history[-1])}.",
                stacklevel=2,
            )
        if self.best_epoch not in (0, self.finished_epochs):
            if self.folder:
                self.model.load_weights(self._path(self.best_epoch))
            else:
                self.model.set_weights(self._weights)
        self._weights = []

    def _path(self, epoch: int) -> Path:
        assert self.folder
        return self.folder / f"epoch-{epoch}.weights.h5"
