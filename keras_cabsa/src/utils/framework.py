"""Starts Keras quietly, and keeps the libraries from reporting on their use."""

import atexit
import gc
import os
import sys

# Keras imports these if it can, for features that no command uses. It takes a second.
_UNUSED_BY_COMMANDS = ("sklearn", "matplotlib")
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_hidden_from_keras: set[str] = set()


def turn_off_telemetry() -> None:
    """Turns off the telemetry of ONNX Runtime and of Hugging Face's client.

    Each reads its variable on its first import, here or in a child process, so this has
    to run before that. A variable that the user has set stands.
    """
    if "ORT_DISABLE_TELEMETRY" not in os.environ:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        runtime = sys.modules.get("onnxruntime")
        if runtime:
            runtime.disable_telemetry_events()
    if "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        constants = sys.modules.get("huggingface_hub.constants")
        if constants:
            vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True


def tune_for_command() -> None:
    """Makes a process start and end faster, in ways that only suit a command.

    Keras loses its plots and scikit-learn wrappers. The garbage collector runs less
    often, and not at the exit: walking a framework's objects would take a second.
    """
    _hidden_from_keras.update(_UNUSED_BY_COMMANDS)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def start() -> None:
    """Imports Keras without the notices that TensorFlow prints whatever its log level."""
    if "keras" in sys.modules:
        return
    sys.stderr.flush()
    saved = os.dup(2)
    hidden = _hidden_from_keras - sys.modules.keys()
    # Python refuses to import a module whose entry is None.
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
