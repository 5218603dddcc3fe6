"""Trains on MAMS, counts the sentences whose aspects it tells apart, and publishes."""

from options import parse

import keras_cabsa as cabsa

options = parse(__doc__)
train, test = cabsa.datasets.load("mams")
valid = cabsa.datasets.load_split("mams", "validation")
train, valid, test = (rows[: options.rows] for rows in (train, valid, test))

model = cabsa.models.create(options.model, train, backbone=options.backbone)
epochs = options.epochs or model.default_epochs
best = cabsa.callbacks.KeepBest(model.default_monitor)
model.fit(train, validation_data=valid, epochs=epochs, callbacks=[best])
model.compile()  # Drops Adam's state.
model.save("mams.keras")
print(cabsa.evaluation.score(model, test))

# Every sentence mixes polarities, so a model that ignored the aspect would score 0 here.
answers = model.classify(test, as_frame=True)
is_told_apart = answers.groupby("text")["label"].nunique() > 1
print(f"{is_told_apart.mean():.0%} of the test sentences get more than one label.")
print("Published", cabsa.serving.publish(model, "saved_models/mams"))
