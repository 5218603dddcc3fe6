"""Runs the manual's examples, and the last release's, and follows its links.

`report` and `predict` run as a user's do. To keep training quick, `reviews-small` stands
in there for the other ready models, a tiny checkpoint for each new model's backbone, and
the bundled sample for the public data sets.
"""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import keras_cabsa as cabsa
from keras_cabsa.src import cli
from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.data.datasets import named
from keras_cabsa.src.models import creation as names
from keras_cabsa.src.models.architectures import backbone_architecture
from keras_cabsa.src.models.architectures.backbone_architecture import BERT, ROBERTA
from keras_cabsa.src.utils.folders import ENGLISH_ENCODER, ready_names
from tests import tiny

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run: .* -->\n)?```(python|sh)\n((?s:.*?))```")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles]


def released_examples():
    """Returns the last release's pages that have an example no longer shown."""
    pages = json.loads((ROOT / "tests/fixtures/released-examples.json").read_bytes())
    today = {page.stem: runnable(page) for page in PAGES}
    for name, blocks in pages.items():
        if any(tuple(block) not in today.get(name, []) for block in blocks):
            yield pytest.param(blocks, id=f"released {name}")


def runnable(page):
    blocks = BLOCK.findall(page.read_text())
    return [
        (language, code)
        for skipped, language, code in blocks
        if not skipped and (language == "python" or "keras-cabsa" in code)
    ]


@pytest.fixture
def users_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The pages share one cache, so that each ready model is converted only once.
    monkeypatch.setenv(
        "KERAS_CABSA_CACHE", str(tmp_path_factory.getbasetemp() / "manual")
    )
    pd.read_csv(cli.commands.report.SAMPLE)[::3].to_excel("reviews.xlsx", index=False)
    tiny.ROWS[:24].to_frame().to_csv("rows.csv", index=False)
    tiny.TEST[:8].to_frame().to_csv("test.csv", index=False)
    base = str(ROOT / "tests/fixtures/format-2/base")
    opened = checkpoints.opened
    monkeypatch.setattr(
        checkpoints,
        "opened",
        lambda name, *more: opened(base if name in (BERT, ROBERTA) else name, *more),
    )
    load = cabsa.models.load

    def load_small(name, **options):
        return load("reviews-small" if name in ready_names() else name, **options)

    monkeypatch.setattr(cabsa.models, "load", load_small)
    monkeypatch.setattr("keras_cabsa.src.experiments.recipe.load", load_small)
    monkeypatch.setattr(backbone_architecture, "BERT", ENGLISH_ENCODER)  # For `adapt`.
    monkeypatch.setattr(names, "load_vectors", lambda *_, **__: tiny.vectors())
    for module in (named, cabsa.datasets):
        monkeypatch.setattr(module, "load_split", lambda name, split: tiny.ROWS)


@pytest.mark.slow
@pytest.mark.download
@pytest.mark.parametrize(
    "blocks",
    [
        *(pytest.param(runnable(x), id=x.stem) for x in PAGES if runnable(x)),
        *released_examples(),
    ],
)
def test_examples_run(blocks, users_folder):
    variables = {}
    for language, code in blocks:
        if language == "python":
            exec(code, variables)
        for line in re.findall(r"(?m)^keras-cabsa (.*)", code):
            assert not cli.app(shlex.split(line, comments=True), standalone_mode=False)
