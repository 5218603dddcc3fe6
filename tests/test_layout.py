import subprocess
import sys
from collections import Counter
from pathlib import Path

import keras_cabsa

PACKAGE = Path(keras_cabsa.__file__).parent
MODULES = [path for path in PACKAGE.rglob("*.py") if path.stem != "__init__"]


def test_the_lower_packages_import_without_a_framework():
    names = [
        f"keras_cabsa.{path.parent.name}.{path.stem}"
        for path in MODULES
        if path.parent.name in ("text", "files", "datasets", "findings", "preprocessing")
    ]
    blocked = "import sys; sys.modules.update(keras=None, tensorflow=None)"
    subprocess.run(
        [sys.executable, "-c", f"{blocked}; import {', '.join(names)}"], check=True
    )


def test_no_two_modules_have_one_name():
    assert [x for x, count in Counter(x.stem for x in MODULES).items() if count > 1] == []
