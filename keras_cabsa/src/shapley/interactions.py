"""Corrects paired Leverage SHAP for interactions of three and more players.

What its regression leaves unexplained is interpolated by a Gaussian process over all
odd interactions, whose Shapley values have a closed form. A set's prior variance is
the product of its players' strengths, so words that matter are expected to interact.
"""

import dataclasses

import numpy as np

from keras_cabsa.src.shapley.designs import Design

# The solve is cubic in the number of pairs.
MAX_PAIRS = 4096
# Chosen on validation sentences, where totals from 3 to 6 did about as well.
TOTAL_STRENGTH = 4.0
LEAST_SHARE = 0.1
# Keeps `arctanh` finite.
MAX_STRENGTH = 0.9
# The prior variance of a single player's term: large enough to leave it free.
MAIN_EFFECT = 100.0


def applies_to(design: Design) -> bool:
    """Tells whether a design is of pairs, and few enough to solve for."""
    return design.paired and len(design) // 2 <= MAX_PAIRS


def with_interactions(design: Design, first_values: np.ndarray) -> Design:
    """Returns the same coalitions with better weights, given the design's own values.

    The new values still add up, and are still exact for pairwise games.
    """
    n = len(design.weights)
    pairs = len(design) // 2 - 1
    # The two sides of each pair's difference. The last is the full less the empty one.
    plus = np.append(np.arange(1, pairs + 1), len(design) - 1)
    minus = np.append(np.arange(pairs + 1, 2 * pairs + 1), 0)
    signs = np.where(design.members[plus], 1.0, -1.0)
    sizes = np.linalg.norm(np.reshape(first_values, (n, -1)).astype("float64"), axis=1)
    shares = sizes / (sizes.mean() or 1.0) + LEAST_SHARE
    strengths = np.minimum(TOTAL_STRENGTH * shares / shares.sum(), MAX_STRENGTH)
    kernel = _kernel(signs, strengths) + 1e-8 * np.eye(len(signs))
    fit = np.linalg.solve(kernel, _kernel_values(signs, strengths)).T
    fit -= fit.mean(axis=0)
    # The fit acts on the differences, less what the first values predict for them.
    weights = design.weights - fit @ signs @ design.weights
    weights[:, plus] += fit
    weights[:, minus] -= fit
    return dataclasses.replace(design, weights=weights)


def _kernel(signs: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Returns the odd part of `prod(1 + strength * x * y)`, for each two rows x and y."""
    odd = np.sinh((signs * np.arctanh(strengths)) @ signs.T)
    return np.sqrt(np.prod(1 - strengths**2)) * odd + MAIN_EFFECT * signs @ signs.T


def _kernel_values(signs: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Returns the Shapley values of each row's kernel, by Owen's integral."""
    terms = signs * strengths
    means = np.zeros(signs.shape)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    for node, weight in zip(nodes, weights, strict=True):
        factors = 1 + node * terms
        means += weight / 2 * factors.prod(axis=1, keepdims=True) / factors
    return terms * means + MAIN_EFFECT * signs
