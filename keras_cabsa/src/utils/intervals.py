"""How far a share that was counted may be from the true one."""

import numpy as np
from scipy import stats


@np.vectorize(otypes=[float, float])
def wilson_interval(hits: float, total: int) -> tuple[float, float]:
    """Returns the ends of Wilson's 95% interval for `hits / total`."""
    if not total:
        return 0.0, 1.0
    return stats.binomtest(round(hits), total).proportion_ci(method="wilson")
