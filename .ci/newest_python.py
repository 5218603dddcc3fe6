"""Prints the path of the newest Python at hand for which TensorFlow has a build."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PRINT_VERSION = "import ensurepip, sys; print(*sys.version_info[:2])"


def candidates() -> Iterator[Path]:
    """Yields this Python, and those on `PATH` and in pyenv."""
    yield Path(sys.executable)
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for folder in [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]:
        for path in folder.glob("python3.*"):
            if re.fullmatch(r"python3\.\d+", path.name):
                yield path


def version_of(python: Path) -> tuple[int, ...]:
    """Returns an empty tuple for a Python that cannot run or make an environment."""
    done = subprocess.run([python, "-c", PRINT_VERSION], capture_output=True, text=True)
    return tuple(map(int, done.stdout.split()))


def has_tensorflow(version: tuple[int, ...]) -> bool:
    command = [sys.executable, "-m", "pip", "index", "versions", "tensorflow"]
    command += ["--only-binary", ":all:", "--python-version", ".".join(map(str, version))]
    return subprocess.run(command, capture_output=True).returncode == 0


def main() -> None:
    pythons = {version_of(python): python for python in candidates()}
    for version in sorted(filter(None, pythons), reverse=True):
        if has_tensorflow(version):
            print(pythons[version])
            return
    sys.exit("pip finds no TensorFlow for any Python at hand.")


if __name__ == "__main__":
    main()
