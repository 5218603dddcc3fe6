"""Trains a small model on the bundled sample, publishes it and asks the SavedModel."""

import keras
import tensorflow as tf

import keras_cabsa as cabsa

MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2"

keras.utils.set_random_seed(0)
train, valid = cabsa.datasets.load("sample")

model = cabsa.models.create("c-bert", train, backbone=MINILM, posce=True)
posce = cabsa.callbacks.PosCE(train, epochs=[2])
model.fit(train, validation_data=valid, epochs=5, callbacks=[posce])

folder = cabsa.serving.publish(model, "saved_models/quickstart")
served = tf.saved_model.load(str(folder))

text, aspects = "The pasta was delicious, but the waiter was rude.", ["pasta", "waiter"]
answers = served.signatures["serving_default"](
    text=tf.constant([text, text]), aspect=tf.constant(aspects)
)
print(f"\n{folder} reads: {text}")
for row, aspect in enumerate(aspects):
    label = answers["label"][row].numpy().decode()
    print(f"  {aspect}: {label} ({answers['probabilities'][row].numpy().max():.0%})")
