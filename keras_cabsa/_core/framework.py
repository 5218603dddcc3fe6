"""Starts Keras quietly, for a command or a report."""

import os
import sys

# Keras imports these if it can, for features that no command uses. It takes a second.
_UNUSED_BY_KERAS = ("sklearn", "matplotlib")


def start() -> None:
    """Imports Keras without the notices that TensorFlow prints whatever its log level."""
    if "keras" in sys.modules:
        return
    sys.stderr.flush()
    saved, hidden = os.dup(2), [x for x in _UNUSED_BY_KERAS if x not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        import keras  # noqa: F401
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        for name in hidden:
            del sys.modules[name]
