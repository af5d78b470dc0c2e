"""The mean and covariances of each row's factors, given limits between which its latent responses lie.

The method is expectation propagation (Minka). Each answer's likelihood is replaced by the normal curve that gives the
same mean and variance as the answer itself would, given all the others. That is exact for one ordinal item, however
steep, and its cost grows as m³ where that of a quadrature grows exponentially. Rows lie along the last axis.
"""

from functools import cache

import numpy as np

from fa_cli.core.numerics.arrays import Array, swept
from fa_cli.core.numerics.distributions import normal_cdf, normal_density
from fa_cli.core.numerics.iteration import StackLoop
from fa_cli.core.numerics.workers import chunks

_LEAST_UNIQUENESS = 0.005
_RIDGE = 1e-9
"""A confirmatory model may make one factor a function of others."""
_CELLS_AT_ONCE = 25_000
_MOST_SWEEPS = 100
_FULL_SWEEPS = 6
"""Later sweeps go only half way, since steep items that all move at once can overshoot for ever."""
_TOLERANCE = 3e-3
_LOWEST, _DEEPEST, _HIGHEST, _STEP = -37.0, -30.0, 8.0, 1 / 128


def posterior_moments(
    lower: Array, upper: Array, loadings: Array, uniquenesses: Array, factor_correlations: Array
) -> tuple[Array, Array]:
    """Means (n, m) and covariances (n, m, m) of f ~ N(0, Φ), given that Λf + e lies within the limits (p, n).

    A missing cell has infinite limits. A continuous variable has its value as both limits, in every row that has it.
    Φ may be a stack, with one for each row.
    """
    (width, rows), size = lower.shape, loadings.shape[1]
    means, covariances = np.empty((rows, size)), np.empty((rows, size, size))
    unique = np.maximum(uniquenesses, _LEAST_UNIQUENESS)[:, None]
    inverses = np.linalg.inv(factor_correlations + _RIDGE * np.eye(size))
    priors = np.broadcast_to(inverses.reshape(-1, size**2).T, (size**2, rows))
    for block in chunks(rows, _CELLS_AT_ONCE // width):
        results = means[block], covariances[block]
        _propagate(lower[:, block], upper[:, block], loadings, unique, priors[:, block], results)
    return means, covariances


def _propagate(
    lower: Array, upper: Array, loadings: Array, unique: Array, prior: Array, results: tuple[Array, Array]
) -> None:
    """Each item's normal curve is in its common part λ'f, and is held as a precision and as that times its mean."""
    size, known = loadings.shape[1], lower == upper
    products = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
    precision, shift = known / unique, np.where(known, lower / unique, 0.0)
    fixed = np.vstack([products.T @ precision + prior, loadings.T @ shift])
    ordinal = ~known.any(axis=1)
    lower, upper, loadings, unique, products = (each[ordinal] for each in (lower, upper, loadings, unique, products))
    precision, shift = np.zeros((2, *lower.shape))
    before, loop = np.full(lower.shape, np.inf), StackLoop(lower.shape[1], _MOST_SWEEPS, results=results)
    for sweep in loop:
        covariances = -swept((fixed[:-size] + products.T @ precision).reshape(size, size, -1))[0]
        means = (covariances * (fixed[-size:] + loadings.T @ shift)).sum(axis=1)
        common, variance = loadings @ means, products @ covariances.reshape(size**2, -1)
        settled = np.abs(common - before).max(axis=0, initial=0) < _TOLERANCE
        loop.retire(settled, results=[means.T, covariances.T])
        state = lower, upper, fixed, precision, shift, common, variance
        lower, upper, fixed, precision, shift, before, variance = (each.compress(~settled, axis=1) for each in state)
        # The distribution of the item's common part, given only the other items.
        widening = 1 / (1 - precision * variance)
        centre, variance = (before - shift * variance) * widening, variance * widening
        spread = np.sqrt(unique + variance)
        mean, lost = _truncated((lower - centre) / spread, (upper - centre) / spread)
        wanted = lost / (unique + variance * (1 - lost))
        step = 1.0 if sweep <= _FULL_SWEEPS else 0.5
        shift += step * (wanted * centre + mean / spread * (1 + wanted * variance) - shift)
        precision += step * (wanted - precision)


def _truncated(lower: Array, upper: Array) -> tuple[Array, Array]:
    """The mean of a standard normal variable between limits, and the share of its variance that they take away."""
    # Mirrored into the lower tail, and moved up if it lies too deep there for the table.
    near, far = np.minimum(upper, -lower), np.minimum(lower, -upper)
    excess = np.minimum(near - _DEEPEST, 0)
    near, far = np.minimum(near - excess, _HIGHEST), np.maximum(far - excess, _LOWEST)
    ratio, hazard = np.exp((near * near - far * far) / 2), _hazard(near)
    at_near = hazard / (1 - ratio * hazard / _hazard(far))
    mean = at_near * (ratio - 1)
    lost = (mean * mean + at_near * (near - far * ratio)).clip(0, 1)
    return (mean + excess) * (1 - 2.0 * (lower > -upper)), lost


def _hazard(deviates: Array) -> Array:
    """Density over distribution function, to 2e-6. A table is several times faster than scipy, and needs no import."""
    values, rises = _hazard_table()
    position = (deviates - _LOWEST) / _STEP
    node = position.astype(np.intp)
    return np.asarray(values.take(node) + (position - node) * rises.take(node))


@cache
def _hazard_table() -> tuple[Array, Array]:
    grid = np.arange(_LOWEST, _HIGHEST + 2 * _STEP, _STEP)
    values = normal_density(grid) / normal_cdf(grid)
    return values, np.diff(values)
