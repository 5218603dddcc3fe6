"""Trains and scores a model on your own file of texts, aspects and labels.

Usage: python examples/own_data.py reviews.xlsx
"""

import sys

import keras

import keras_cabsa as cabsa

MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2"

if len(sys.argv) != 2:
    sys.exit(__doc__)

# For unusual headers or labels, add `text_column="Body"` or `label_map={1: "bad"}`.
rows = cabsa.datasets.read(sys.argv[1])
print(rows, "Dropped:", rows.dropped)
rest, test = rows.split(0.2)

keras.utils.set_random_seed(0)
model = cabsa.models.create("c-bert", rest, backbone=MINILM)
model.fit(
    rest,
    validation_split=0.1,
    epochs=6,
    class_weight="balanced",
    callbacks=[cabsa.callbacks.KeepBest()],
)
model.compile()  # Drops Adam's state.
model.save("own_data.keras")

print(cabsa.evaluation.score(model, test))
cabsa.explain(model, test[0].text, test[0].aspect, start=test[0].start).show()
