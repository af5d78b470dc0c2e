"""A bootstrap for the linear model that takes the shapes of factors and errors from the data.

A simulated row has the factors of one real row, and each variable's error from another. Where some rows are noisier
than others on every variable, its errors are also multiplied by a scale that comes with the factors.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fa_cli.core.arrays import Array, nearest_orthonormal
from fa_cli.core.responses.parts import Split, standardized, uncorrelated
from fa_cli.core.spi.linear import LinearModel
from fa_cli.core.spi.predictions import Draws, Response

_REFERENCE_ROWS = 4000
_LEAST_SCALE_VARIATION = 0.002


@dataclass(frozen=True)
class RowScales:
    """Each row's error variance, as an inverse gamma variable whose mean over the rows is 1."""

    shape: float
    rates: Array

    @classmethod
    def of(cls, errors: Array, freedom: int, variation: float) -> Self:
        """The posteriors, for scales with this squared coefficient of variation, as in a multivariate t."""
        prior = 0.5 / variation
        return cls((prior + 2 + freedom) / 2, (prior + freedom * (errors**2).mean(axis=1)) / 2)

    @property
    def variances(self) -> Array:
        return self.rates / (self.shape - 1)


@dataclass(frozen=True)
class Population:
    """What simulated rows are made of."""

    loadings: Array
    factors: Array
    """Factors by rows."""
    errors: Array
    """Variables by rows."""
    scales: RowScales | None = None

    @classmethod
    def of(cls, model: LinearModel, rng: np.random.Generator) -> Self:
        # Shapes are taken along the printed factors, or the uncorrelated ones nearest to them.
        turn = nearest_orthonormal(model.orientation.to_printed)
        split = Split.of(model.loadings @ turn, model.uniquenesses)
        factors = (uncorrelated(split.factors(model.residuals).denoised()) @ turn.T).T.copy()
        errors = split.errors(model.residuals)
        independent = cls(model.loadings, factors, (errors.denoised() * split.deviations).T.copy())
        # Residuals share their outliers even when errors do not, so independent errors set the baseline.
        baseline = split.errors(independent.simulate(rng, 1, _REFERENCE_ROWS)[1][0])
        variation = _togetherness(errors.values) / _togetherness(baseline.values) - 1
        if variation < _LEAST_SCALE_VARIATION:
            return independent
        variables, size = model.loadings.shape
        scales = RowScales.of(standardized(errors.values), variables - size, variation)
        levelled = replace(errors, values=errors.values / np.sqrt(scales.variances)[:, None])
        return cls(model.loadings, factors, (levelled.denoised() * split.deviations).T.copy(), scales)

    def simulate(self, rng: np.random.Generator, count: int, rows: int) -> tuple[Array, Array]:
        """Factors (count, rows, m) and the rows that they give (count, rows, p)."""
        variables, observed = self.errors.shape
        chosen = rng.integers(observed, size=(count, rows))
        factors = self.factors.take(chosen, axis=1)
        data = np.empty((variables, count, rows))
        for column, errors in zip(data, self.errors, strict=True):
            errors.take(rng.integers(observed, size=(count, rows)), out=column, mode="clip")
        if self.scales is not None:
            data *= np.sqrt(self.scales.rates[chosen] / rng.standard_gamma(self.scales.shape, chosen.shape))
        data += np.tensordot(self.loadings, factors, 1)
        return np.moveaxis(factors, 0, -1), np.moveaxis(data, 0, -1)


def resampled_response(model: LinearModel, rng: np.random.Generator) -> Response:
    """The linear model's estimates and standard errors, calibrated on resampled rows."""
    population = Population.of(model, rng)

    def draws(rng: np.random.Generator, count: int, *, refit: bool) -> Draws:
        return model.draws_from_rows(*population.simulate(rng, count, len(model.residuals)), refit=refit)

    return replace(
        model.response(),
        bootstrap=partial(draws, refit=True),
        monte_carlo=partial(draws, refit=False),
        cells_per_draw=model.residuals.size,
    )


def _togetherness(errors: Array) -> float:
    """The mean product of the sizes of two errors in one row. It is E(s²)/E(s)² for a scale s that they share."""
    sizes = np.abs(standardized(errors))
    sizes /= np.maximum(sizes.mean(axis=0), 1e-9)
    width = errors.shape[1]
    return float((sizes.sum(axis=1) ** 2 - (sizes**2).sum(axis=1)).mean() / (width * (width - 1)))
