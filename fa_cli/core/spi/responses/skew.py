"""A skewed trait behind ordinal items: estimating its shape, and what that does to each row's posterior.

The trait is taken to be a shifted lognormal, mirrored if it leans to the left. A posterior under that prior is the one
under the normal prior, weighted by the ratio of the two densities. So the rows' quantiles are all that is needed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks
from fa_cli.core.spi.responses.posterior import DEVIATES, interpolated

_LEAST_GAIN = 1.5
"""In log likelihood. A normal trait reaches it about one time in twenty, since thresholds absorb some chance skew."""
_NORMAL_SHARE = 0.02
"""Of the prior stays normal, so that no value of the trait is ruled out."""
_MOST_ROWS = 3000
_MOST_SLANT = 0.7
_FINE = np.linspace(-12, 12, 97)


@dataclass(frozen=True)
class Skew:
    """A slant is the deviation of the logarithm, and about a third of the skewness."""

    location: float
    log_scale: float
    slant: float
    absorbed: float = 0.0
    """The further slant that is hidden in the thresholds, which were set to make each item's latent response normal."""

    @property
    def skewness(self) -> float:
        rate = _rate(self.slant + self.absorbed)
        return rate * (3 + rate**2)

    def density_ratio(self, values: Array) -> Array:
        """Of this prior to the standard normal one."""
        slant = self.slant or 1e-6
        rate, scale = _rate(slant), np.exp(self.log_scale)
        lognormal = np.maximum(1 + rate * (values - self.location) / scale, 1e-9)
        deviates = (np.log(lognormal) + slant**2 / 2) / slant
        exponent = np.minimum((values**2 - deviates**2) / 2, 300)
        return np.asarray(_NORMAL_SHARE + (1 - _NORMAL_SHARE) * np.exp(exponent) * rate / (slant * scale * lognormal))

    def standardized(self, values: Array) -> Array:
        """On the trait's own scale. What the thresholds hide is a parabola among them, and a straight line beyond."""
        values = (values - self.location) / np.exp(self.log_scale)
        inner = values.clip(-2, 2)
        bent = values + self.absorbed / 2 * (inner * (2 * values - inner) - 1)
        return np.asarray(bent / np.sqrt(1 + 3 * self.absorbed * self.slant))

    def applied(self, quantiles: Array) -> tuple[Array, Array, Array]:
        """From `quantiles` (rows, `DEVIATES`): the new ones, each mean's change, and each variance's ratio."""
        pieces = [self._applied(quantiles[block]) for block in chunks(len(quantiles), 1000)]
        quantiles, moves, ratios = map(np.concatenate, zip(*pieces, strict=True))
        return quantiles, moves, ratios

    def _applied(self, quantiles: Array) -> tuple[Array, Array, Array]:
        before = interpolated(quantiles, _FINE[:, None] + np.zeros(len(quantiles)))
        after, plain = self.standardized(before), _normal_weights(_FINE)[:, None]
        weights = plain * self.density_ratio(before)
        weights /= weights.sum(axis=0)
        means = (plain * before).sum(axis=0), (weights * after).sum(axis=0)
        ratios = (weights * (after - means[1]) ** 2).sum(axis=0) / (plain * (before - means[0]) ** 2).sum(axis=0)
        reached, edges = ndtri(weights.cumsum(axis=0)[:-1].clip(1e-15, 1 - 1e-15)), (after[1:] + after[:-1]) / 2
        places = (reached[:, None] < DEVIATES[:, None]).sum(axis=0).clip(1, len(reached) - 1)
        low, high, start, end = (np.take_along_axis(a, places - k, axis=0) for a in (reached, edges) for k in (1, 0))
        shares = ((DEVIATES[:, None] - low) / np.maximum(high - low, 1e-9)).clip(0, 1)
        return (start + shares * (end - start)).T, means[1] - means[0], ratios


def fit_skew(quantiles: Cases, loadings: Array) -> Skew | None:
    """By marginal likelihood, from one factor's posteriors (rows, `DEVIATES`) and its `loadings`. None if normal."""
    some = quantiles[:: -(-len(quantiles) // _MOST_ROWS)]
    # Weights that add up to the effective n leave the likelihood ratio its usual size.
    nodes, weights, counts = (
        some.values,
        _normal_weights(DEVIATES),
        some.counts * some.counts.sum() / (some.counts @ some.counts),
    )

    def by_row(parameters: Array) -> Array:
        return np.asarray(np.log(Skew(*parameters).density_ratio(nodes) @ weights))

    parameters, values = np.zeros(3), np.zeros(len(nodes))
    for _ in range(20):
        scores = np.stack([by_row(parameters + 1e-4 * unit) - values for unit in np.eye(3)]) / 1e-4
        step = np.linalg.solve(scores * counts @ scores.T + np.eye(3), scores @ counts)
        for length in (1, 0.4, 0.1):
            trial = (parameters + length * step).clip(-_MOST_SLANT, _MOST_SLANT)
            if (gain := ((reached := by_row(trial)) - values) @ counts) > 0:
                parameters, values = trial, reached
                break
        if gain < 0.02:
            break
    if values @ counts < _LEAST_GAIN or abs(parameters[2]) < 0.05:
        return None
    # An item's latent response has λ³ of the trait's skewness, so making it normal takes λ⁴ of that from the trait.
    # In simulations the fitted slant fell short by about half as much.
    hidden = float((loadings**6).sum() / (loadings**2).sum()) / 2
    location, log_scale, slant = parameters.tolist()
    return Skew(location, log_scale, slant, slant * hidden / (1 - hidden))


def _rate(slant: float) -> float:
    return float(np.sign(slant) * np.sqrt(np.expm1(slant**2)))


def _normal_weights(deviates: Array) -> Array:
    return np.asarray((weights := np.exp(-(deviates**2) / 2)) / weights.sum())
