"""A progress bar that shows PosCE's cost only in the epochs that had one."""

from typing import Any

import keras

_POSCE_LOGS = ("posce_seconds", "posce_evaluations")


class ProgressBar(keras.callbacks.ProgbarLogger):
    """Hides the zeros that `CSVLogger` and `History` need to keep their columns whole."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        shown = {
            name: value
            for name, value in (logs or {}).items()
            if value or name not in _POSCE_LOGS
        }
        super().on_epoch_end(epoch, shown)


def with_progress_bar(callbacks: Any) -> Any:
    """Adds a `ProgressBar`, unless the user has brought a bar or a `CallbackList`."""
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return callbacks
    if any(isinstance(each, keras.callbacks.ProgbarLogger) for each in callbacks):
        return callbacks
    return [*callbacks, ProgressBar()]
