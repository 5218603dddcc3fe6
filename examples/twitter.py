"""Trains on Dong et al.'s tweets with class weights, explains an error, and publishes."""

import numpy as np
from options import parse

import keras_cabsa as cabsa

options = parse(__doc__)
train, test = cabsa.datasets.load("twitter")
train, valid = train.split(0.1, seed=0)
train, valid, test = (rows[: options.rows] for rows in (train, valid, test))

model = cabsa.models.create(options.model, train, backbone=options.backbone)
# Half of the tweets are neutral, so weigh the labels, and choose the epoch by macro-F1.
model.fit(
    train,
    validation_data=valid,
    epochs=options.epochs or model.default_epochs,
    class_weight="balanced",
    callbacks=[cabsa.callbacks.KeepBest("val_macro_f1")],
)
model.compile()  # Drops Adam's state.
model.save("twitter.keras")
print(cabsa.evaluation.score(model, test))

probabilities = model.predict(valid)
of_truth = probabilities[np.arange(len(valid)), valid.label_ids(model.labels)]
worst = valid[of_truth.argmin()]
print(f"The worst validation row is labelled {worst.label}, and the model reads it so:")
print(cabsa.explain(model, worst.text, worst.aspect))
print("Published", cabsa.serving.publish(model, "saved_models/twitter"))
