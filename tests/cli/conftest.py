import sys
from pathlib import Path

import pytest

from keras_cabsa.src import cli
from tests import tiny


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in `tmp_path`, and returns its output or its error."""
    monkeypatch.chdir(tmp_path)
    tiny.ROWS.to_frame().to_csv("rows.csv", index=False)
    Path("vectors.txt").write_text("food 1 0\nservice 0 1\n")

    def run(line, *more, fails=False):
        monkeypatch.setattr(sys, "argv", ["keras-cabsa", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        assert bool(stopped.value.code) == fails, stopped.value.code
        return stopped.value.code if fails else capsys.readouterr().out

    return run
