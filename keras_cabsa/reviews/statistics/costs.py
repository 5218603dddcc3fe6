"""What each problem costs in stars, other problems held equal."""

import numpy as np

_MIN_RATED, _MIN_WITH_PROBLEM = 20, 5


def rating_costs(ratings: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Returns `(problems, 3)`: each one's cost and its 95% interval, or NaN.

    A linear model gives a review's rating from its problems. A cost is a problem's effect
    there, times the share of rated reviews that have it. The errors are robust (HC3).
    """
    costs = np.full((flags.shape[1], 3), np.nan)
    flags, ratings = flags[~np.isnan(ratings)], ratings[~np.isnan(ratings)]
    counts = flags.sum(axis=0)
    told = (counts >= _MIN_WITH_PROBLEM) & (len(ratings) - counts >= _MIN_WITH_PROBLEM)
    if len(ratings) < _MIN_RATED or not told.any() or ratings.std() == 0:
        return costs
    design = np.c_[flags[:, told], flags[:, ~told].any(axis=1), np.ones(len(ratings))]
    inverse = np.linalg.pinv(gram := design.T @ design, hermitian=True)
    solver = inverse @ design.T
    effects = solver @ ratings
    leverage = np.einsum("ij,ji->i", design, solver).clip(max=0.99)
    errors = np.sqrt(solver**2 @ ((ratings - design @ effects) / (1 - leverage)) ** 2)
    ends = -effects[:, None] + 1.96 * errors[:, None] * np.array([0, -1, 1])
    # Two problems that always come together cannot be told apart.
    ends[np.diag(inverse @ gram) < 0.999] = np.nan
    costs[told] = ends[:-2] * (counts[told] / len(ratings))[:, None]
    return costs
