"""General mixed parameters c'β + κ'f.

With X = QR, write c̃ = R⁻ᵀc (covariates x variables) and k = Q'κ (covariates x factors). The prediction variance
of Wang, Tanaka and Hui then reduces to tr V(κ'κ - k'k) + tr (c̃Λ - k)Φ(c̃Λ - k)' + tr c̃Ψc̃'.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.predictions import Draws, LinearFits


@dataclass(frozen=True)
class Targets:
    on_means: Array
    """c̃, of shape (targets, covariates, variables)."""
    owners: Array
    units: Array
    on_factors: Array
    """The rows of κ that are not empty: target `owners[r]` weighs the factors of `units[r]` by `on_factors[r]`."""
    along: Array
    """k."""
    across: Array
    """κ'κ - k'k."""

    @classmethod
    def of(cls, on_means: Array, basis: Array, terms: Array, weights: Array, factors: int) -> Self:
        """`terms` has the columns target, unit and factor, and a row for each of `weights`. Repeats add up."""
        pairs, row = np.unique(terms[:, :2], axis=0, return_inverse=True)
        owners, units = pairs.T
        on_factors = np.zeros((len(pairs), factors))
        np.add.at(on_factors, (row, terms[:, 2]), weights)
        along, whole = np.zeros((*on_means.shape[:2], factors)), np.zeros((len(on_means), factors, factors))
        np.add.at(along, owners, basis[units, :, None] * on_factors[:, None, :])
        np.add.at(whole, owners, on_factors[:, :, None] * on_factors[:, None, :])
        return cls(on_means, owners, units, on_factors, along, whole - along.mT @ along)

    @property
    def cells_per_draw(self) -> int:
        return self.on_factors.size + self.along.size

    def values(self, means: Array, scores: Array) -> Array:
        """The targets (draws, targets) for stacks of Q'Xβ and of scores, or their errors for stacks of errors."""
        values: Array = np.tensordot(means, self.on_means, axes=([1, 2], [1, 2]))
        np.add.at(values.T, self.owners, np.vecdot(scores[:, self.units], self.on_factors).T)
        return values

    def standard_errors(self, fits: LinearFits) -> Array:
        along = np.concatenate(self.along) @ fits.to_printed.mT
        gaps = self.on_means.reshape(-1, self.on_means.shape[2]) @ fits.loadings - along
        common = np.vecdot(gaps, gaps).reshape(len(gaps), len(self.along), -1).sum(axis=2)
        unique = fits.uniquenesses @ (self.on_means**2).sum(axis=1).T
        of_scores = np.tensordot(fits.error_covariances, self.across, axes=([1, 2], [1, 2]))
        return np.asarray(np.sqrt(of_scores + common + unique))

    def statistic(self, draws: Draws) -> Array:
        assert draws.fits is not None and draws.mean_errors is not None
        errors = self.values(draws.mean_errors, draws.errors)
        return np.asarray((np.abs(errors) / self.standard_errors(draws.fits)).max(axis=1))
