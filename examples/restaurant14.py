"""Trains on SemEval-2014's restaurants with Keras's `fit` and PosCE, and publishes."""

from options import parse

import keras_cabsa as cabsa

options = parse(__doc__)
train, test = cabsa.datasets.load("restaurant14")
train, valid = train.split(0.1, seed=0)
train, valid, test = (rows[: options.rows] for rows in (train, valid, test))

model = cabsa.models.create(options.model, train, posce=True, backbone=options.backbone)
epochs = options.epochs or model.default_epochs
update = cabsa.callbacks.PosCE.default_epoch(epochs)
callbacks = [
    cabsa.callbacks.PosCE(train, epochs=[update]),
    cabsa.callbacks.KeepBest(model.default_monitor, after_epoch=update),
]
model.fit(train, validation_data=valid, epochs=epochs, callbacks=callbacks)

model.compile()  # Drops Adam's state, which is twice the size of the trained weights.
model.save("restaurant14.keras")
print(cabsa.evaluation.score(model, test))
print("Published", cabsa.serving.publish(model, "saved_models/restaurant14"))
