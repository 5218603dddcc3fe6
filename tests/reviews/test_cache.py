import sqlite3
from pathlib import Path

import numpy as np
import pytest

from keras_cabsa.src.reviews import cache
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
    assert found[TEXT, None]
    assert dict(store.get([(TEXT, "Cons"), (TEXT, None)])) == found
    assert not dict(cache.FindingCache(model.fields.finding, b"b").get(found))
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
        other.executescript("UPDATE entries SET value = '[[1]]'")
    else:
        monkeypatch.setenv("KERAS_CABSA_CACHE", str(path / "folder"))
    with pytest.warns(UserWarning, match="Cannot use the cache") as caught:
        store = cache.FindingCache(model.fields.finding, b"a")
        assert not dict(store.get(found))
        store.put(found)
    assert len(caught) == 1


def test_a_folder_that_refuses_chmod_still_has_a_cache(model, found, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "chmod", refuse)
    cache.FindingCache(model.fields.finding, b"a").put(found)
    assert dict(cache.FindingCache(model.fields.finding, b"a").get(found)) == found


def test_only_the_models_last_used_keep_their_findings(model, found, monkeypatch):
    def open_cache(fingerprint):
        return cache.FindingCache(model.fields.finding, fingerprint)

    monkeypatch.setattr(cache, "MAX_MODELS_KEPT", 2)
    for fingerprint in (b"a", b"b", b"a", b"c"):
        open_cache(fingerprint).put(found)
    database = sqlite3.connect(cache_folder() / "findings.sqlite")
    assert database.execute("SELECT COUNT(*) FROM entries").fetchone() == (2,)
    assert dict(open_cache(b"a").get(found)) == found
    assert not dict(open_cache(b"b").get(found))


def test_only_phrases_that_the_last_report_lacked_are_encoded():
    def report(*phrases):
        asked = []

        def embed(new):
            asked.extend(new)
            return np.array([[len(phrase), 0.5] for phrase in new])

        encoder = cache.CachedEncoder(embed, b"a")
        assert encoder(phrases).tolist() == [[len(phrase), 0.5] for phrase in phrases]
        encoder.forget_unused()
        encoder.close()
        return asked

    assert report("bed", "pillow", "bed") == ["bed", "pillow"]
    assert report("wifi", "pillow") == ["wifi"]
    assert report("bed", "wifi") == ["bed"]
    assert b"pillow" not in (cache_folder() / "findings.sqlite").read_bytes()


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
