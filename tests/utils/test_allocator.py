import os
import platform
import subprocess
import sys

import pytest

from keras_cabsa.src.utils import allocator
from tests import tiny

COUNT_FAULTS = """
import resource
from keras_cabsa.src.utils import allocator

allocator.keep_freed_memory()
b"x" * int("50_000_000")
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(5):
    b"x" * int("50_000_000")
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is tuned")
@pytest.mark.parametrize(
    ("settings", "is_kept"),
    [({}, True), ({allocator.SWITCH: "0"}, False), ({"MALLOC_TOP_PAD_": "4096"}, False)],
)
def test_freed_memory_is_kept_unless_the_owner_says_otherwise(settings, is_kept):
    clean = {k: x for k, x in os.environ.items() if "ALLOC" not in k and "GLIBC" not in k}
    faults = subprocess.check_output(
        [sys.executable, "-c", COUNT_FAULTS], env=clean | settings
    )
    assert (int(faults) < 50) == is_kept


def test_only_training_changes_the_process(monkeypatch):
    calls = []
    monkeypatch.setattr(allocator, "keep_freed_memory", lambda: calls.append(1))
    model = tiny.model("lstm")
    model.predict(tiny.PAIR, verbose=0)
    assert not calls
    model.fit(tiny.ROWS[:4], verbose=0)
    assert calls


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is tuned")
def test_the_setting_outlasts_tensorflows_first_fit():
    code = COUNT_FAULTS.replace(
        "allocator.keep_freed_memory()",
        "from tests import tiny; tiny.model('lstm').fit(tiny.ROWS, verbose=0)",
    )
    clean = {k: x for k, x in os.environ.items() if "ALLOC" not in k and "GLIBC" not in k}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=clean)) < 1000
