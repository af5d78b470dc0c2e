"""Estimates of the factors and errors behind each row, which are what non-normality is looked for in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fa_cli.core.moments.gaps import Gaps, Normal
from fa_cli.core.numerics.arrays import Array, diagonal, symmetric_power
from fa_cli.core.numerics.distributions import normal_quantile

_TINY = 1e-9
_MOSTLY_COMPLETE = 0.9
_DENOISING_STEPS = 6


@dataclass(frozen=True)
class NoisyColumns:
    """Columns that are each a variable of unit variance, seen through noise that is independent of it."""

    values: Array
    noise_variances: Array

    def denoised(self) -> Array:
        """The columns with the noise taken out of their quantiles, centred and of unit variance.

        Shrinking a whole column would shrink its outliers, which are not noise and which decide the critical value.
        Instead each squared quantile loses a multiple of the normal's, just enough to remove the variance of the
        noise. For a normal column the two ways agree.
        """
        rows = len(self.values)
        order = np.argsort(self.values, axis=0)
        ordered = np.take_along_axis(self.values, order, axis=0)
        ordered -= ordered[[(rows - 1) // 2, rows // 2]].mean(axis=0)
        wanted = ordered.var(axis=0) / (1 + self.noise_variances)
        normal = normal_deviates(rows)[:, None] ** 2
        # The floor keeps something of a column that is nearly all noise.
        squares, floor = ordered**2, 0.25 * ordered**2 / (1 + self.noise_variances)
        removed = wanted * self.noise_variances
        for _ in range(_DENOISING_STEPS):
            shrunk = np.sign(ordered) * np.sqrt(np.maximum(squares - normal * removed, floor))
            removed = removed + shrunk.var(axis=0) - wanted
        result = np.empty_like(ordered)
        np.put_along_axis(result, order, np.sort(shrunk, axis=0), axis=0)
        return standardized(result)


@dataclass(frozen=True)
class RowSplitter:
    """Takes rows apart into Bartlett scores, and each variable's residual from the scores of the others."""

    weights: Array
    loadings: Array
    """In units of each variable's error."""
    deviations: Array
    score_noise: Array
    leverages: Array

    @classmethod
    def of(cls, loadings: Array, uniquenesses: Array) -> Self:
        deviations = np.sqrt(uniquenesses)
        scaled = loadings / deviations[:, None]
        noise = np.linalg.inv(scaled.T @ scaled + _TINY * np.eye(scaled.shape[1]))
        weights = scaled @ noise
        return cls(weights, scaled, deviations, diagonal(noise), (weights * scaled).sum(axis=1).clip(max=1 - _TINY))

    def filled(self, rows: Array) -> Array:
        """The complete rows if nearly all are. Otherwise all, with each gap drawn from the normal model."""
        missing = np.isnan(rows)
        if (complete := ~missing.any(axis=1)).mean() > _MOSTLY_COMPLETE:
            return rows[complete]
        normal = Normal.of(self.loadings @ self.loadings.T + np.eye(len(self.loadings)))
        drawn = np.random.default_rng(0).standard_normal(rows.shape) @ np.linalg.cholesky(normal.covariances).T
        return np.asarray(
            (drawn + Gaps(missing).completed(rows / self.deviations - drawn, normal).rows) * self.deviations
        )

    def factors(self, rows: Array) -> NoisyColumns:
        return NoisyColumns(rows / self.deviations @ self.weights, self.score_noise)

    def errors(self, rows: Array) -> NoisyColumns:
        scaled = rows / self.deviations
        kept = 1 - self.leverages
        return NoisyColumns((scaled - scaled @ self.weights @ self.loadings.T) / kept, self.leverages / kept)


def normal_deviates(count: int) -> Array:
    """The normal quantiles at the middles of `count` equal shares."""
    return normal_quantile((np.arange(count) + 0.5) / count)


def standardized(columns: Array) -> Array:
    return np.asarray((columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), _TINY))


def uncorrelated(columns: Array) -> Array:
    """The nearest columns with an identity covariance matrix."""
    covariances = columns.T @ columns / len(columns) + _TINY * np.eye(columns.shape[1])
    return np.asarray(columns @ symmetric_power(covariances, -0.5))
