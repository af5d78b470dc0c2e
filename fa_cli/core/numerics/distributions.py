"""The normal, χ² and Wishart distributions. Importing scipy takes longer than a small fit, so few of these use it."""

import math
from functools import lru_cache

import numpy as np

from fa_cli.core.numerics.arrays import Array

_MOST_NEWTON_STEPS = 50


def normal_density(deviates: Array) -> Array:
    return np.asarray(np.exp(-0.5 * deviates**2) / np.sqrt(2 * np.pi))


def normal_cdf(deviates: Array | float) -> Array:
    """Accurate far into the lower tail. For large arrays, `scipy.special.ndtr` repays its import."""
    return np.asarray(np.vectorize(math.erfc, otypes=[float])(-deviates / math.sqrt(2)) / 2)


def normal_quantile(shares: Array | float) -> Array:
    """Of shares strictly between 0 and 1."""
    from statistics import NormalDist

    return np.asarray(np.vectorize(NormalDist().inv_cdf, otypes=[float])(shares))


def normal_interval(lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """log P for P = Φ(upper) - Φ(lower), and the normal density at each end over P."""
    from scipy.special import log_ndtr

    # Mirrored into the lower tail, where the difference of two probabilities keeps its digits.
    mirrored = lower > -upper
    near, far = log_ndtr(np.where(mirrored, -lower, upper)), log_ndtr(np.where(mirrored, -upper, lower))
    value = near + np.log1p(-np.exp(far - near))
    at_lower, at_upper = (np.exp(-0.5 * edge**2 - value) / np.sqrt(2 * np.pi) for edge in (lower, upper))
    return value, at_lower, at_upper


def chi_square_tail(statistic: float, freedom: int) -> float:
    """The probability of a larger value: a test's p value."""
    if statistic <= 0:
        return 1.0
    mean, top = statistic / 2, freedom / 2 - 1
    if top > mean + _reach(mean):
        return 1.0
    count = min(freedom // 2, math.ceil(top - min(top, mean) + _reach(mean)))
    rest = math.erfc(math.sqrt(mean)) if freedom % 2 else 0.0
    return min(rest + float(_poisson(top - count + 1, count, mean).sum()), 1.0)


@lru_cache(4)
def _poisson(first: float, count: int, mean: float) -> Array:
    """exp(-mean) mean^k / Γ(k + 1) for k = first, first + 1, ... Sums of these are χ² probabilities."""
    steps = np.arange(first, first + count - 0.5)
    steps[:1] = 1
    logs = np.log(mean / steps)
    logs[:1] = first * math.log(mean) - mean - math.lgamma(first + 1)
    return np.asarray(np.exp(logs.cumsum()))


def _reach(mean: float) -> float:
    """Poisson terms further than this from their mean are below rounding error."""
    return 9 * math.sqrt(mean) + 30


def approximate_chi_square_tail(statistic: float, freedom: float) -> float:
    """By Wilson and Hilferty's cube root, which needs no scipy."""
    variance = 2 / (9 * freedom)
    return float(normal_cdf(-((statistic / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance)))


def chi_square_noncentrality(statistic: float, freedom: int, below: float) -> float:
    """The noncentrality at which χ² is under `statistic` with probability `below`, or 0 if there is none.

    That probability is Σ_j term(freedom/2 + j) Pr(J ≤ j), where J is Poisson with half the noncentrality as its mean.
    """
    centre, reach = (statistic - freedom) / 2, _reach(statistic / 2)
    first = max(math.floor(centre - reach), 0)
    if not first and 1 - chi_square_tail(statistic, freedom) <= below:
        return 0.0
    terms = _poisson(freedom / 2 + first, math.ceil(centre + reach) - first, statistic / 2)
    # The start is Cornish and Fisher's approximation, with Tukey's formula for the normal quantile.
    mean, deviate = max(centre, 0), 4.91 * (below**0.14 - (1 - below) ** 0.14)
    for _ in range(4):
        variance = freedom / 2 + 2 * mean
        mean = max(centre - deviate * variance**0.5 - (deviate**2 - 1) * (variance + mean) / (3 * variance), 0.1)
    for _ in range(_MOST_NEWTON_STEPS):
        chances = _poisson(first, len(terms), mean)
        earlier = chi_square_tail(2 * mean, 2 * first) if first and chances[0] > 1e-14 else 0.0
        excess = terms @ (chances.cumsum() + earlier) - below
        step = min(max(float(excess / (terms @ chances)), -0.9 * mean), math.sqrt(statistic) + 1)
        mean += step
        # Newton's method squares the error, so the last step leaves about 1e-8.
        if abs(step) < 1e-4 * min(mean, 1 + math.sqrt(mean)):
            break
    return 2 * mean


def bartlett_factors(rng: np.random.Generator, draws: int, freedom: int, size: int) -> Array:
    """Upper triangular U, of shape (draws, min(freedom, size), size), with U'U ~ Wishart(freedom, I)."""
    rows = min(freedom, size)
    steps = np.arange(rows)
    above = np.triu_indices(rows, 1, size)
    factors = np.zeros((draws, rows, size))
    factors[:, above[0], above[1]] = rng.standard_normal((draws, len(above[0])))
    factors[:, steps, steps] = np.sqrt(rng.chisquare(freedom - steps, (draws, rows)))
    return factors


def wishart(rng: np.random.Generator, draws: int, freedom: int, root: Array) -> Array:
    """(draws, p, p): the scatter of `freedom` normal rows of covariance root'root, at a cost free of `freedom`."""
    rows = bartlett_factors(rng, draws, freedom, len(root)) @ root
    return np.asarray(rows.mT @ rows)
