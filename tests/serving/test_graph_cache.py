"""The cache of converted graphs, and the process that converts them."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from keras_cabsa.src.serving.int8 import graphs
from keras_cabsa.src.serving.int8.model import map_batches
from keras_cabsa.src.serving.subprocesses import SubprocessError, run_on_tensorflow

FILES = {"description.json": b"{}", "encode.onnx": b"graph"}


def test_the_versions_last_used_are_kept(tmp_path):
    for age, name in enumerate("abc"):
        graphs.store_folder(tmp_path / name, FILES)
        os.utime(tmp_path / name, (age, age))
    assert graphs.read_folder(tmp_path / "a") == FILES
    graphs.store_folder(tmp_path / "d", FILES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c", "d"]


def test_a_damaged_folder_is_not_read_and_two_runs_can_replace_it(tmp_path):
    folder = tmp_path / "a"
    graphs.store_folder(folder, FILES)
    (folder / "encode.onnx").write_bytes(b"grape")
    assert graphs.read_folder(folder) is None
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(graphs.store_folder, [folder] * 2, [FILES] * 2))
    assert graphs.read_folder(folder) == FILES


def test_threads_keep_to_the_limit_on_cores(monkeypatch):
    def thread_of(rows):
        time.sleep(0.005)  # So that a second thread would get its turn.
        return threading.get_ident()

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # It counts as a quota does.
    threads = {thread for _, thread in map_batches(np.arange(1, 9), thread_of)}
    assert len(threads) == 1


def test_a_subprocess_shows_its_progress_and_gives_the_cause_of_a_failure(capfd):
    run_on_tensorflow("builtins", "print", ["42% fetched"], shows_output=True)
    assert capfd.readouterr() == ("", "42% fetched\n")
    with pytest.raises(SubprocessError, match=r"invalid literal for int.*'many'"):
        run_on_tensorflow("builtins", "int", ["many"])
