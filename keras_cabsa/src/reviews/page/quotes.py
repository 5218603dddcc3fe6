"""Chooses quotes that the model is sure of, and that are unlike each other."""

import numpy as np
import pandas as pd

_CANDIDATES = 40


def choose_quotes(findings: pd.DataFrame, count: int) -> list[int]:
    """Returns the index of up to `count` like findings, from different reviews."""
    sentences = findings.sentence.tolist()
    rows = findings.row.tolist()
    lengths = np.array([*map(len, sentences)])
    merits = findings.confidence.to_numpy() + findings.fit.to_numpy().clip(max=1) / 4
    merits += 0.1 * np.array([*map(bool, findings.opinions)])
    merits -= 0.1 * (lengths < 25) + 0.3 * (lengths > 160)
    best = np.argsort(-merits, kind="stable")[:_CANDIDATES].tolist()
    letters = {at: _runs_of_letters(sentences[at]) for at in best}
    chosen: list[int] = []

    def likeness(a: int, b: int) -> float:
        return len(letters[a] & letters[b]) / len(letters[a] | letters[b])

    def gain(at: int) -> float:
        return merits[at] - max((likeness(at, x) for x in chosen), default=0)

    while best and len(chosen) < count:
        last = max(best, key=gain)
        chosen.append(last)
        best = [at for at in best if rows[at] != rows[last] and likeness(at, last) < 1]
    return findings.index[chosen].tolist()


def _runs_of_letters(sentence: str) -> set[str]:
    text = f" {sentence.casefold()} "
    return {text[at : at + 3] for at in range(len(text) - 1)}
