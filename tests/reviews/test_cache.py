import sqlite3

import numpy as np
import pytest

from keras_cabsa.src.reviews import findings_cache as cache
from keras_cabsa.src.utils.folders import cache_folder
from tests import tiny

TEXT = " ".join(tiny.ROWS.sentences[:4])


@pytest.fixture(scope="module")
def model():
    return tiny.find_at_random(tiny.model("c-roberta", finder=True))


@pytest.fixture(scope="module")
def found(model):
    return {(TEXT, None): model.analyze([TEXT])[0]}


def test_findings_come_back_whole_from_a_private_file_without_words(model, found):
    store = cache.FindingCache(model.fields.finding, b"a")
    store.put(found)
    assert store.get(TEXT) == found[TEXT, None] != []
    assert store.get(TEXT, "Cons") is None
    assert cache.FindingCache(model.fields.finding, b"b").get(TEXT) is None
    assert found[TEXT, None][0]["sentence"].encode() not in store.path.read_bytes()
    assert store.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("fault", ["damaged", "locked", "bad entry", "no folder"])
def test_a_cache_that_fails_gives_one_warning(model, found, fault, monkeypatch):
    monkeypatch.setattr(cache, "LOCK_SECONDS", 0.01)
    cache.FindingCache(model.fields.finding, b"a").put(found)
    other = sqlite3.connect(path := cache_folder() / "findings.sqlite")
    if fault == "damaged":
        path.write_bytes(b"damaged" * 999)
    elif fault == "locked":
        other.execute("BEGIN EXCLUSIVE")
    elif fault == "bad entry":
        other.executescript("UPDATE answers SET found = '[[1]]'")
    else:
        monkeypatch.setenv("KERAS_CABSA_CACHE", str(path / "folder"))
    with pytest.warns(UserWarning, match="Cannot use the cache") as caught:
        store = cache.FindingCache(model.fields.finding, b"a")
        assert store.get(TEXT) is None
        store.put(found)
    assert len(caught) == 1


def test_whatever_changes_an_answer_changes_the_fingerprint():
    model = tiny.model("c-bert", training_dtype="bfloat16", **tiny.backbone("bert"))
    seen = [model.fingerprint()]
    assert model.fingerprint() == seen[0]
    tokenizer = model.preprocessor.tokenizer
    try:
        for owner, name, value in (
            (model, "mixed_precision", True),
            (model.predictor, "temperature", 2.0),
            (tokenizer, "lowercase", False),
        ):
            setattr(owner, name, value)
            seen.append(model.fingerprint())
    finally:
        tokenizer.lowercase = True
    model.weights[-1].assign_add(np.ones(3, "f"))
    assert len({*seen, model.fingerprint()}) == 5
