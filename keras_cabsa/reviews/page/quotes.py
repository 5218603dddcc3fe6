"""Chooses quotes that the model is sure of, and that are unlike each other."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer

_CANDIDATES = 40


def choose_quotes(findings: pd.DataFrame, count: int) -> list[int]:
    """Returns the index of up to `count` like findings, from different reviews."""
    if findings.empty:
        return []
    lengths = findings.sentence.map(len)
    merit = (
        findings.confidence
        + findings.fit.clip(upper=1) / 4
        + 0.1 * findings.opinions.map(bool)
    )
    merit -= 0.1 * (lengths < 25) + 0.3 * (lengths > 160)
    best = findings.assign(merit=merit).nlargest(10 * _CANDIDATES, "merit")
    best = best.drop_duplicates("row")
    best = best[~best.sentence.map(str.casefold).duplicated()][:_CANDIDATES]
    spelling = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), alternate_sign=False
    )
    vectors = spelling.transform(best.sentence)
    likeness, chosen = (vectors @ vectors.T).toarray(), [0]
    while len(chosen) < min(count, len(best)):
        gains = best.merit.to_numpy(float) - likeness[chosen].max(axis=0)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
    return best.index[chosen].tolist()
