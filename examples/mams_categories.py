"""Trains a model that detects and labels MAMS's eight categories, and publishes it."""

from options import parse

import keras_cabsa as cabsa

options = parse(__doc__)
train, test = cabsa.datasets.load("mams-categories")
valid = cabsa.datasets.load_split("mams-categories", "validation")
train, valid, test = (rows[: options.rows] for rows in (train, valid, test))

model = cabsa.models.create(options.model, train, backbone=options.backbone)
best = cabsa.callbacks.KeepBest(model.default_monitor)
epochs = options.epochs or model.default_epochs
model.fit(train, validation_data=valid, epochs=epochs, callbacks=[best])

print(cabsa.evaluation.score(model, test))
print(model.classify("We paid far too much.", "price"))
if model.finds_aspects:
    print(model.analyze(["We paid far too much, but the pasta was lovely."]))
print("Published", cabsa.serving.publish(model, "saved_models/mams-categories"))
