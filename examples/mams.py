"""Trains on MAMS, whose sentences all mix polarities, and publishes the model.

Usage: python examples/mams.py [MODEL [BACKBONE]]
"""

import sys

import keras

import keras_cabsa as cabsa

name = sys.argv[1] if len(sys.argv) > 1 else "c-roberta"
backbone = sys.argv[2] if len(sys.argv) > 2 else None

keras.utils.set_random_seed(0)
train, test = cabsa.datasets.load("mams")
valid = cabsa.datasets.load_split("mams", "validation")

model = cabsa.models.create(name, train, posce=True, backbone=backbone)
epochs = model.default_epochs
update = cabsa.callbacks.PosCE.default_epoch(epochs)
callbacks = [
    cabsa.callbacks.PosCE(train, epochs=[update]),
    cabsa.callbacks.KeepBest(model.default_monitor, after_epoch=update),
]
model.fit(train, validation_data=valid, epochs=epochs, callbacks=callbacks)

model.save("mams.keras")
print(cabsa.evaluation.score(model, test))
print("Published", cabsa.serving.publish(model, "saved_models/mams"))
