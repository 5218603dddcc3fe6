"""A hub's failures and revisions, on a stand-in server."""

import errno
import hashlib
import http.server
import json
import os
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

import keras_cabsa as cabsa
from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.reviews.phrase_encoder import PhraseEncoder
from keras_cabsa.src.utils.atomic import replacing
from tests import tiny

BASE = Path(__file__).parents[1] / "fixtures" / "format-2" / "base"
OLD, NEW, NAME = "a" * 40, "b" * 40, "hf://owner/name"


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        revision, name = self.path.split("/resolve/")[1].split("/", 1)
        commit = self.server.main if revision == "main" else revision
        path = self.server.folder / commit / name
        content = path.read_bytes() if path.is_file() else b""
        self.send_response(self.server.failures.get(name, 200 if content else 404))
        if self.server.error_code:
            self.send_header("X-Error-Code", self.server.error_code)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for commit in (OLD, NEW):
        shutil.copytree(BASE, tmp_path / commit)
    tensors = safetensors.numpy.load_file(BASE / "model.safetensors")
    changed = {name: array + 1 for name, array in tensors.items()}
    safetensors.numpy.save_file(changed, tmp_path / NEW / "model.safetensors")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.main, server.failures = tmp_path, OLD, {}
        server.error_code = None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        yield server
        server.shutdown()


@pytest.mark.parametrize("status", [429, 503])
def test_a_failure_is_not_taken_for_a_missing_file(hub, status):
    hub.failures["tokenizer_config.json"] = status
    with (
        pytest.raises(
            ValueError, match=f"tokenizer_config.json cannot be fetched.*{status}"
        ),
        checkpoints.opened(NAME) as checkpoint,
    ):
        checkpoint.tokenizer()
    assert Source(NAME).file("no-such-file") is None


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (401, "RepoNotFound", "no repository owner/name, or it is private.*HF_TOKEN"),
        (401, "GatedRepo", "is gated.*HF_TOKEN"),
        (404, "RevisionNotFound", "has no revision v2"),
    ],
)
def test_a_refusal_by_the_hub_names_its_cause(hub, status, code, cause):
    hub.failures = dict.fromkeys(["config.json", "preset.json"], status)
    hub.error_code = code
    for load in (cabsa.backbones.load, cabsa.models.load):
        with pytest.raises(ValueError, match=cause):
            load(f"{NAME}@v2")


def test_offline_a_pin_that_is_not_cached_falls_back_on_what_is(hub, monkeypatch):
    hub.error_code = "EntryNotFound"  # With it, the client remembers an absent file.
    with checkpoints.opened(NAME) as checkpoint:
        vocabulary = checkpoint.tokenizer().vocabulary
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with checkpoints.opened(NAME, NEW) as checkpoint:
        assert checkpoint.source.commit == OLD
        assert checkpoint.tokenizer().vocabulary == vocabulary
    with (
        pytest.warns(UserWarning, match="lacks modules.json"),
        checkpoints.opened(NAME) as checkpoint,
    ):
        assert checkpoint.source.json("modules.json") == {}
    with pytest.raises(ValueError, match=r"cannot be reached.*lacks model\.safetensors"):
        cabsa.backbones.load(NAME)
    with pytest.raises(ValueError, match="not cached"):
        cabsa.backbones.load("hf://owner/other")


def test_offline_a_tokenizers_rules_are_not_guessed(hub, monkeypatch):
    (hub.folder / OLD / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\nGood\n")
    for name in ("config.json", "vocab.txt"):
        Source(NAME).file(name)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match=r"are unknown.*tokenizer_config\.json"):
        cabsa.backbones.load(NAME)


@pytest.mark.parametrize("is_preset", [True, False])
def test_a_stored_model_loads_from_the_hub(hub, is_preset):
    model = tiny.model("lstm")
    hub.main = "d" * 40
    if is_preset:
        model.save_to_preset(hub.folder / hub.main)
    else:  # Keras uploads these files for `save("hf://...")`.
        model.save(hub.folder / hub.main, zipped=False)
    loaded = cabsa.models.load(NAME)
    for ours, theirs in zip(model.get_weights(), loaded.get_weights(), strict=True):
        assert np.array_equal(ours, theirs)


def test_a_full_cache_is_named_even_within_a_save(hub, tmp_path, monkeypatch):
    def download(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    message = re.escape(f"Cannot write in {tmp_path / 'cache'}:")
    with pytest.raises(ValueError, match=message), replacing(tmp_path / "model"):
        cabsa.backbones.load(NAME)


def test_all_files_come_from_one_commit_which_may_be_named(hub):
    source = Source(NAME)
    source.file("config.json")
    hub.main = NEW
    assert source.file("model.safetensors").parent.name == OLD
    assert Source(f"{NAME}@{NEW}").file("model.safetensors").parent.name == NEW


def test_a_preset_outlives_a_change_upstream_and_a_mirror_without_history(hub, tmp_path):
    model = cabsa.models.create("c-bert", tiny.ROWS, backbone=NAME, lora_rank=2)
    model.save_to_preset(tmp_path / "preset")
    expected = model.backbone.weights[0].numpy()

    def first_weight():
        shutil.rmtree(tmp_path / "cache")
        return cabsa.models.load(tmp_path / "preset").backbone.weights[0].numpy()

    hub.main = NEW
    assert np.array_equal(first_weight(), expected)
    hub.main = (tmp_path / OLD).rename(tmp_path / ("c" * 40)).name
    assert np.array_equal(first_weight(), expected)


def test_a_sentence_encoder_pools_as_its_files_say(tmp_path):
    folder = shutil.copytree(BASE, tmp_path / "encoder")
    by_mean = PhraseEncoder(folder)(["good food"])
    (config := folder / "1_Pooling" / "config.json").parent.mkdir()
    config.write_text(json.dumps({"pooling_mode_cls_token": True}))
    backbone, tokenizer = cabsa.backbones.load(folder)
    ids = np.array([[*tokenizer.start_ids, *tokenizer("good food"), *tokenizer.end_ids]])
    inputs = {"token_ids": ids, "padding_mask": ids * 0 + 1, "segment_ids": ids * 0}
    outputs = backbone({name: inputs[name] for name in backbone.input})
    tokens = tiny.numpy(
        outputs["sequence_output"] if isinstance(outputs, dict) else outputs
    )[0]
    for vector, expected in (
        (PhraseEncoder(folder)(["good food"]), tokens[0]),
        (by_mean, tokens.mean(0)),
    ):
        assert vector[0] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
    config.write_text(json.dumps({"pooling_mode_weightedmean_tokens": True}))
    with pytest.raises(ValueError, match="pools by"):
        PhraseEncoder(folder)
