import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def train(backend, *processes):
    pytest.importorskip(backend)
    command = [sys.executable, "-m", "tests.shapley.distributed_fit"]
    options = {
        "env": os.environ | {"KERAS_BACKEND": backend},
        "cwd": Path(__file__).parents[2],
    }
    jobs = [
        subprocess.Popen(command + each, stdout=subprocess.PIPE, **options)
        for each in processes
    ]
    try:
        outputs = [job.communicate(timeout=400)[0] for job in jobs]
    finally:
        for job in jobs:
            job.kill()
    assert [job.returncode for job in jobs] == [0] * len(jobs)
    results = [json.loads(output.splitlines()[-1]) for output in outputs]
    for result in results:
        assert np.any(result["table"])
        assert result["accuracy"] == pytest.approx(result["predicted_accuracy"])
    return results


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_two_devices(backend):
    (result,) = train(backend, [])
    assert 170 < result["coalitions"] <= 200


def test_two_processes_share_the_work_and_the_table():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    first, second = train("jax", [address, "0"], [address, "1"])
    assert first["table"] == second["table"]
    assert min(first["coalitions"], second["coalitions"]) > 60
    assert first["coalitions"] + second["coalitions"] <= 200
