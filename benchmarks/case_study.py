"""The counterpart of the complex-valued paper's Table 5, on Restaurant14.

    python benchmarks/case_study.py

That table shows test rows that a complex model gets right and its real twin wrong. This
prints our twins' answers on the same sentences, and counts such rows in both directions.
"""

import pandas as pd
from scipy import stats

import keras_cabsa as cabsa

SMALL = {"backbone": "hf://sentence-transformers/all-MiniLM-L6-v2"}
# Each pair, its settings, and words by which the paper's sentences are found.
PAIRS = [
    ("atae-lstm", "c-atae-lstm", {}, "tag-team|off-the-boat"),
    ("bert-spc", "c-bert", SMALL, "prefer not to go|pialla"),
]

train, test = cabsa.datasets.load("restaurant14")
for real, twin, settings, words in PAIRS:
    table = test.to_frame()
    for name in (real, twin):
        model = cabsa.recipes.train(
            cabsa.recipes.Recipe(name, settings), train, verbose=0
        ).model
        table[name] = [answer["label"] for answer in model.classify(test)]
    with pd.option_context("display.max_colwidth", 60):
        print(
            table[table.text.str.contains(words)]
            .drop(columns=["start", "end"])
            .to_string()
        )
    is_real_right, is_twin_right = (table[name] == table.label for name in (real, twin))
    won, lost = sum(is_twin_right & ~is_real_right), sum(is_real_right & ~is_twin_right)
    p_value = stats.binomtest(won, won + lost).pvalue
    print(
        f"Only {twin} is right on {won} rows, and only {real} on {lost} "
        f"(p = {p_value:.2f}).\n"
    )
