"""The counterpart of the PosCE paper's Figure 1: one laptop review, word by word.

    python benchmarks/worked_example.py

It prints what the table gives each position, beside each word's own Shapley value.
"""

import pandas as pd

import keras_cabsa as cabsa

TEXT, ASPECT = "I love the easy to see screen, which works well for work.", "screen"

train, _ = cabsa.datasets.load("laptop14")
recipe = cabsa.recipes.Recipe("lstm", {"posce": True})
model = cabsa.recipes.train(recipe, train, verbose=0).model
why = cabsa.explain(model, TEXT, ASPECT, label="positive", budget=2**14)
table = model.posce_layers()[0].table.numpy()[why.words.index(ASPECT), : len(why.words)]
print(
    pd.DataFrame({"table": table, "own value": why.values}, why.words)
    .round(3)
    .T.to_string()
)
print(f"Positive: {why.baseline:.2f} for the aspect alone, {why.probability:.2f} in all.")
