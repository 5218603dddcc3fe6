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
