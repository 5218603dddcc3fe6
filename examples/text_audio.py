"""Trains a text and audio model on reviews that espeak-ng reads aloud.

Usage: python examples/text_audio.py [MODEL [DATA]]    (apt-get install espeak-ng)

Synthetic speech carries nothing that the text lacks. With real recordings, name
them in an `audio` column of your own file instead.
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import pooch

import keras_cabsa as cabsa

CACHE = Path(pooch.os_cache("keras_cabsa"), "speech")


def speak(text):
    path = CACHE / f"{hashlib.sha256(text.encode()).hexdigest()[:32]}.wav"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")
        command = ["espeak-ng", "-v", "en-us", "-s", "260", "--stdin", "-w", draft]
        subprocess.run(command, input=text.encode(), check=True)
        draft.replace(path)
    return str(path)


def with_speech(rows):
    if not shutil.which("espeak-ng"):
        sys.exit("This needs espeak-ng. On Debian: apt-get install espeak-ng")
    return cabsa.datasets.read(rows.to_frame().assign(audio=[*map(speak, rows.texts)]))


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "mdre"
    data = sys.argv[2] if len(sys.argv) > 2 else "laptop14"

    keras.utils.set_random_seed(0)
    train, test = map(with_speech, cabsa.datasets.load(data))
    train, valid = train.split(0.1, seed=0)

    model = cabsa.models.create(name, train, posce=True)
    epochs = model.default_epochs
    update = cabsa.callbacks.PosCE.default_epoch(epochs)
    callbacks = [
        cabsa.callbacks.PosCE(train, epochs=[update]),
        cabsa.callbacks.KeepBest(after_epoch=update),
    ]
    model.fit(train, validation_data=valid, epochs=epochs, callbacks=callbacks)

    print(cabsa.evaluation.score(model, test))
    print("Published", cabsa.serving.publish(model, "saved_models/text_audio"))
