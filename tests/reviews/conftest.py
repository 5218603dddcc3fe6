"""Real browsers: Chromium, and WebKit on a virtual display."""

import contextlib
import os
import shutil
import subprocess

import pytest


def _found(*programs):
    paths = [*map(shutil.which, programs)]
    if not all(paths):
        pytest.skip(f"needs {' and '.join(programs)} on PATH")
    return paths


@pytest.fixture(scope="module")
def chromium():
    from selenium import webdriver

    browser, driver = _found("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = """headless disable-gpu disable-quic no-first-run disable-sync
        disable-background-networking disable-component-update""".split()  # noqa: SIM905
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in flags + ["no-sandbox"] * is_root:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


@contextlib.contextmanager
def _display(xvfb):
    command = [xvfb, "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def webkit():
    from selenium import webdriver

    driver, xvfb = _found("WebKitWebDriver", "Xvfb")
    with _display(xvfb) as display:
        service = webdriver.WebKitGTKService(
            driver, env=os.environ | {"DISPLAY": display}
        )
        with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as running:
            yield running
