import functools
import hashlib
import http.server
import os
import threading

import pytest

from keras_cabsa import datasets
from keras_cabsa.src.data.datasets import named

CONTENT = b"Good $T$\ntea\n1\nBad $T$\njam\n-1\n"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a stand-in for the Twitter files on loopback."""
    lines = ["name,split,file,sha256"]
    for split in ("train", "test"):
        (tmp_path / f"{split}.raw").write_bytes(CONTENT)
        lines.append(f"twitter,{split},{split}.raw,{hashlib.sha256(CONTENT).hexdigest()}")
    (tmp_path / "files.csv").write_text("\n".join(lines))
    monkeypatch.setattr(named, "_FILES", tmp_path / "files.csv")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setitem(
            named._URLS, "twitter", f"http://127.0.0.1:{server.server_port}/"
        )
        monkeypatch.delenv("KERAS_CABSA_DATA", raising=False)
        monkeypatch.setenv("KERAS_CABSA_CACHE", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def stop(server):
    server.shutdown()
    server.server_close()


def test_it_downloads_once(server):
    first, _ = datasets.load("twitter")
    stop(server)
    assert datasets.load("twitter")[0].texts == first.texts == ["Good tea", "Bad jam"]


def test_a_changed_file_is_refused_and_not_cached(server, tmp_path):
    (tmp_path / "train.raw").write_bytes(CONTENT * 2)
    with pytest.raises(datasets.DataError, match="SHA256"):
        datasets.load("twitter")
    assert not list((tmp_path / "cache").rglob("*.raw"))


def test_offline_it_says_which_file_to_put_where(server):
    stop(server)
    with pytest.raises(
        datasets.DataError, match=r"Put that file at .*twitter.train\.raw"
    ):
        datasets.load("twitter")


@pytest.mark.skipif("KERAS_CABSA_DATA" not in os.environ, reason="needs the benchmarks")
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("restaurant14", [[807, 637, 2164], [196, 196, 728]]),
        ("laptop14", [[870, 464, 994], [128, 169, 341]]),
        ("twitter", [[1560, 3127, 1561], [173, 346, 173]]),
        ("mams", [[2764, 5042, 3380], [329, 607, 400]]),
    ],
)
def test_the_benchmarks_have_their_published_counts(name, counts):
    assert [list(part.label_counts.values()) for part in datasets.load(name)] == counts


def test_a_split_keeps_each_sentence_on_one_side():
    rows, _ = datasets.load("sample")
    train, valid = rows.split(0.2, seed=1)
    assert not set(train.texts) & set(valid.texts)
    assert len(train) + len(valid) == len(rows)
    assert len(valid.sentences) == round(0.2 * len(rows.sentences))
    assert valid.texts == rows.split(0.2, seed=1)[1].texts != rows.split(0.2)[1].texts
