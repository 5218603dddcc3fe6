"""Trains a model that finds aspects and opinions in whole reviews, and publishes it."""

from options import parse

import keras_cabsa as cabsa

options = parse(__doc__)
train, test = cabsa.datasets.load("dmaste")
valid = cabsa.datasets.load_split("dmaste", "validation")
train, valid, test = (rows[: options.rows] for rows in (train, valid, test))

model = cabsa.models.create(
    options.model, train, finder=True, lora_rank=16, backbone=options.backbone
)
best = cabsa.callbacks.KeepBest("val_triplet_f1")
model.fit(train, validation_data=valid, epochs=options.epochs or 3, callbacks=[best])
model.calibrate(valid)

model.save_to_preset("dmaste-preset")
print(cabsa.evaluation.score(model, test))
print(model.analyze(["The strap is comfortable, but it stopped working in a week."]))
print("Published", cabsa.serving.publish(model, "saved_models/dmaste"))
