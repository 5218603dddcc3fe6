"""What importing and starting the package does to the libraries round it."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
# Stops the process before ONNX Runtime could load with its telemetry on.
GUARD = """
import os, sys

class Guard:
    def find_spec(self, name, *details):
        if name == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            sys.exit("ONNX Runtime was about to load with its telemetry on.")

sys.meta_path.insert(0, Guard())
"""


def run_as_new_user(code, home):
    """Returns what `code` prints, in a process that has none of our settings."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not any(word in name for word in ("TELEMETRY", "DO_NOT_TRACK", "XDG_"))
    }
    environment["HOME"] = str(home)
    command = [sys.executable, "-c", GUARD + code]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_onnx_runtime_keeps_no_record_of_a_session(tmp_path):
    code = "from keras_cabsa.src.serving.int8 import graphs; graphs.quantization_range()"
    run_as_new_user(code, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_child_process_has_telemetry_off_too(tmp_path):
    child = "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    code = (
        f"import keras_cabsa, subprocess as s; s.run([sys.executable, '-c', {child!r}])"
    )
    assert run_as_new_user(code, tmp_path) == "1"


@pytest.mark.parametrize(
    "imports",
    ["keras_cabsa, huggingface_hub.constants", "huggingface_hub.constants, keras_cabsa"],
)
def test_the_hubs_telemetry_is_off_whichever_is_imported_first(imports, tmp_path):
    code = f"import {imports}; print(huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)"
    assert run_as_new_user(code, tmp_path) == "True"


def test_keras_still_plots_after_a_report_has_started_it(tmp_path):
    code = f"""
import keras_cabsa, pytest
with pytest.raises((ValueError, OSError)):
    keras_cabsa.reviews.summarize({{"review": ["The room was cold."]}}, model="no.keras")
keras = sys.modules["keras"]
images = keras.ops.zeros((1, 4, 4, 3))
keras.visualization.plot_image_gallery(images, path={str(tmp_path / "a.png")!r})
"""
    run_as_new_user(code, tmp_path)
    assert (tmp_path / "a.png").exists()
