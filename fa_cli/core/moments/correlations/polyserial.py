"""Polyserial correlations: of continuous variables with the normal variable behind an ordinal item.

Means, deviations and thresholds come from each variable alone, and then the correlation by maximum
likelihood (the two-step estimator of Olsson, Drasgow and Dorans 1982).
"""

import numpy as np

from fa_cli.core.moments.correlations.newton import best_correlations
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_interval

_FAR = 40.0


def polyserial(standardized: Array, codes: Array, thresholds: Array, start: Array, weights: Array) -> Array:
    """Of (q, n) `standardized` variables, with NaN where missing, and one item's (n,) `codes`. Gives (q,)."""
    edges = np.concatenate([[-_FAR], thresholds.clip(-_FAR, _FAR), [_FAR]])
    answered = codes >= 0
    lower, upper = edges[codes[answered]], edges[codes[answered] + 1]
    values = standardized[:, answered]
    present = ~np.isnan(values)
    values[~present], counts = 0.0, present * weights[answered]

    def derivatives(which: Array, rho: Array) -> tuple[Array, Array]:
        z, r = values[which], rho[:, None]
        root = np.sqrt(1 - r**2)
        low, high = (lower - r * z) / root, (upper - r * z) / root
        _, at_low, at_high = normal_interval(low, high)
        slope, curvature = np.zeros((2, *z.shape))
        for ratio, edge, limit in ((at_high, upper, high), (-at_low, lower, low)):
            rate = (r * edge - z) / root**3
            slope += ratio * rate
            curvature += ratio * (edge / root**3 + rate * (3 * r / root**2 - limit * rate))
        return np.vecdot(slope, counts[which]), np.vecdot(slope**2 - curvature, counts[which])

    return best_correlations(derivatives, start)
