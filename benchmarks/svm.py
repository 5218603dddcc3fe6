"""A linear SVM on surface features, after Kiritchenko et al. (NRC-Canada, 2014).

It is a simplification: theirs also had a dependency parser and sentiment lexicons
made from outside reviews, so expect a lower score.
"""

import itertools
import re

from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

WINDOWS = (3, 5, 7, 10)
COSTS = (0.01, 0.03, 0.1, 0.3, 1.0)


def words(text):
    return re.findall(r"\w+|[^\w\s]", text.lower())


def ngrams(kind, tokens):
    return [
        f"{kind} {it}" for it in (*tokens, *map(" ".join, itertools.pairwise(tokens)))
    ]


def features(rows, window):
    """Returns the n-grams of each aspect and its window, and word-aspect pairs."""
    found = []
    for row in rows:
        left = words(row.text[: row.start])[-window:]
        right, term = words(row.text[row.end :])[:window], words(row.aspect)
        names = ngrams("term", term) + ngrams("near", [*left, "<aspect>", *right])
        names += [f"pair {word} {' '.join(term)}" for word in left + right]
        found.append(dict.fromkeys(names, 1))
    return found


def pipeline(window, cost):
    extract = FunctionTransformer(features, kw_args={"window": window})
    return make_pipeline(extract, DictVectorizer(), LinearSVC(C=cost, random_state=0))


def train(rows, valid):
    """Returns the pipeline whose window and cost validate best."""
    fitted = (
        pipeline(*settings).fit(list(rows), rows.label_ids())
        for settings in itertools.product(WINDOWS, COSTS)
    )
    return max(fitted, key=lambda each: each.score(list(valid), valid.label_ids()))
