import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa import preprocessing
from tests import tiny


def preprocess(rows, max_seconds=0.2):
    tokenizer = tiny.tokenizer("words")
    encoded = preprocessing.AudioPreprocessor(tokenizer, max_seconds=max_seconds).encode(
        rows
    )
    return encoded.pad(np.arange(len(encoded))), encoded.truncated


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.wav", 8_000, 1), ("a.flac", 44_100, 2), ("a.wav", 48_000, 2)],
)
def test_any_rate_becomes_16_khz_mono_beside_its_table(name, rate, channels, tmp_path):
    sound = tiny.tone(300, rate=rate)
    soundfile.write(
        tmp_path / name, np.c_[sound * 1.5, sound / 2] if channels > 1 else sound, rate
    )
    (tmp_path / "rows.csv").write_text(
        f"text,aspect,Audio file\ngood food,food, {name}\n"
    )
    features, cut = preprocess(tmp_path / "rows.csv")
    assert (features["waveform_length"].tolist(), cut.tolist()) == ([1600], [False])
    assert_allclose(features["waveform"][0, 50:1550], tiny.tone(300)[50:1550], atol=2e-3)
    assert preprocess(tmp_path / "rows.csv", 0.05)[1].all()


@pytest.mark.parametrize(
    ("audio", "message"),
    [(None, "needs a sound file"), ("no.wav", "No such file"), (__file__, "WAV, FLAC")],
)
def test_a_bad_sound_is_reported_with_its_row(audio, message):
    with pytest.raises(cabsa.datasets.DataError, match=f"row 1: .*{message}"):
        preprocess({"text": ["good food"], "aspect": ["food"], "audio": [audio]})


@pytest.mark.parametrize("name", ["mdre", "mcnn-lstm", "mha-2"])
def test_the_sound_changes_the_answer(name, tmp_path):
    rows = tiny.with_sounds(tiny.ROWS[:8], tmp_path)
    both = {"text": ["good food"] * 2, "aspect": ["food"] * 2}
    both["audio"] = [rows[0].audio, rows[7].audio]
    first, second = tiny.model(name).predict(both, verbose=0)
    assert abs(first - second).max() > 1e-4


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", 'Good, "hot" tea\r\n\r\nFeedback\r\n'),
        ("a.csv", 'id,review\n1,"Good, ""hot"" tea"\n2,Feedback\n'),
        ("a.jsonl", '{"text": "Good, \\"hot\\" tea"}\n{"text": "Feedback"}'),
        ("a.seg", '$T$, "hot" tea\nGood\n1\nGood, "hot" $T$\ntea\n1\n$T$\nFeedback\n0'),
    ],
)
def test_bare_texts(name, content, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert cabsa.datasets.read_texts(tmp_path / name) == ['Good, "hot" tea', "Feedback"]
