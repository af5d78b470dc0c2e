"""A bootstrap for the linear model that takes the shapes of factors and errors from the data.

A simulated row has the factors of one real row, and each variable's error from another. Where some rows are noisier
than others on every variable, its errors are also multiplied by a scale that comes with the factors.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fa_cli.core.numerics.arrays import Array, nearest_orthonormal
from fa_cli.core.spi.linear import LinearModel
from fa_cli.core.spi.predictions import Draws, Response
from fa_cli.core.spi.responses.parts import NoisyColumns, RowSplitter, normal_deviates, standardized, uncorrelated

_REFERENCE_ROWS = 4000
_TAIL_SHARE = 0.05
_TAIL_STRETCH_SD = 0.8
_MOST_COPIES = 8
_CELLS_IN_COPIES = 4_000_000
_CELLS_SHUFFLED, _MOST_SHUFFLED = 4_000_000, 16
_WEAKEST_SPLIT = 0.5
"""A direction of the factors with less information than this is mostly noise in a row, and is drawn as normal."""
_SIGNIFICANT = 1.5
"""The errors of a row are given a shared scale only if the evidence for one exceeds this many standard errors."""


@dataclass(frozen=True)
class RowScales:
    """Each row's error variance, as an inverse gamma variable whose mean over the rows is 1."""

    shape: float
    rates: Array

    @classmethod
    def of(cls, errors: Array, freedom: int, variation: float) -> Self:
        """The posteriors, for scales with this squared coefficient of variation, as in a multivariate t."""
        prior = 0.5 / variation
        return cls((prior + 2 + freedom) / 2, (prior + freedom * (standardized(errors) ** 2).mean(axis=1)) / 2)

    def drawn(self, rng: np.random.Generator, rows: Array) -> Array:
        return np.asarray(np.sqrt(self.rates[rows] / rng.standard_gamma(self.shape, rows.shape)))

    def rescaled(self, errors: Array, freedom: int) -> Array:
        """Each error over the scale that the rest of its row suggests, so that a lone outlier stays one."""
        share = freedom / errors.shape[1] / 2
        return np.asarray(errors / np.sqrt((self.rates[:, None] - share * standardized(errors) ** 2) / self.shape))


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
    def of(cls, model: LinearModel) -> "Population":
        # Shapes are taken along the printed factors, or the uncorrelated ones nearest to them.
        turn = nearest_orthonormal(model.orientation.to_printed)
        unseen = turn[:, :0]
        if model.orientation.nuisance or model.orientation.confirmatory:
            information, axes = np.linalg.eigh(model.loadings.T / model.uniquenesses @ model.loadings)
            weak = min((information < _WEAKEST_SPLIT).sum(), len(axes) - 1)
            turn, unseen = axes[:, weak:] if weak else turn, axes[:, :weak]
        split = RowSplitter.of(model.loadings @ turn, model.uniquenesses)
        residuals = split.filled(model.residuals)
        (rows, variables), size = residuals.shape, turn.shape[1]
        copies = min(max(_CELLS_IN_COPIES // (rows * variables), 1), _MOST_COPIES)
        factors = uncorrelated(_with_longer_tails(split.factors(residuals), copies)) @ turn.T
        factors += np.random.default_rng(0).standard_normal((len(factors), unseen.shape[1])) @ unseen.T

        def population(errors: NoisyColumns, scales: RowScales | None = None) -> "Population":
            scaled = _with_longer_tails(errors, copies) * split.deviations
            return cls(model.loadings, factors.T.copy(), scaled.T.copy(), scales)

        errors = split.errors(residuals)
        independent = population(errors)
        # An outlier spreads over a row's residuals even if its errors are independent, so simulated independent
        # errors give the baseline. Their seed is fixed, so that the choice of model depends on the data alone.
        simulated = independent.simulator(max(_REFERENCE_ROWS, rows))(np.random.default_rng(0), 1)[1][0]
        seen, baseline = _shared_scale_statistic(errors.values), _shared_scale_statistic(split.errors(simulated).values)
        variation = float(seen.mean() / baseline.mean() - 1)
        if variation <= _SIGNIFICANT * seen.std() / np.sqrt(rows):
            return independent
        scales = RowScales.of(errors.values, variables - size, variation)
        rescaled = replace(errors, values=scales.rescaled(errors.values, variables - size))
        return population(rescaled, replace(scales, rates=np.tile(scales.rates, copies)))

    def simulator(self, rows: int) -> Callable[[np.random.Generator, int], tuple[Array, Array]]:
        """Makes factors (count, rows, M) and the rows that they give (count, rows, p), in single precision.

        Each variable's errors are shuffled once into a long ring. Copying a stretch is far faster than picking rows.
        """
        copies = int(np.clip(_CELLS_SHUFFLED // self.errors.size, 1, _MOST_SHUFFLED))
        ring = np.random.default_rng(0).permuted(np.tile(self.errors.astype(np.float32), copies), axis=1)
        return partial(self._simulate, sliding_window_view(np.pad(ring, ((0, 0), (0, rows - 1)), "wrap"), rows, axis=1))

    def _simulate(self, stretches: Array, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        variables, starts, rows = stretches.shape
        chosen = rng.integers(self.errors.shape[1], size=(count, rows))
        factors = self.factors.take(chosen, axis=1).swapaxes(0, 1).astype(np.float32)
        data = stretches[np.arange(variables), rng.integers(starts, size=(count, variables))]
        if self.scales is not None:
            data *= self.scales.drawn(rng, chosen).astype(np.float32)[:, None]
        loadings = self.loadings.astype(np.float32)
        data += loadings @ factors if len(self.factors) > 1 else loadings * factors
        return factors.mT, data.mT


def resampled_response(model: LinearModel) -> Response:
    """The linear model's estimates and standard errors, calibrated on resampled rows."""
    simulate = Population.of(model).simulator(len(model.residuals))

    def draws(rng: np.random.Generator, count: int, *, refit: bool) -> Draws:
        made = model.draws_from_rows(*simulate(rng, count), refit=refit)
        # The best unit lies in the tail, where a sample says least about the shape and simulated errors are too small.
        # So take the least favourable case: that the most underrated unit is the best.
        return replace(made, truth=-made.errors)

    return replace(
        model.response(),
        bootstrap=partial(draws, refit=True),
        monte_carlo=partial(draws, refit=False),
        cells_per_draw=model.residuals.size // 2,
    )


def _with_longer_tails(parts: NoisyColumns, copies: int) -> Array:
    """Copies of the denoised rows, one below another, with the tails of each stretched by a different amount.

    A sample's most extreme value is a poor guess at the population's, and plain resampling never goes past it.
    The stretches average 1, and vary less the more values a tail has.
    """
    values = parts.denoised()
    body = values.clip(*np.quantile(values, [_TAIL_SHARE, 1 - _TAIL_SHARE], axis=0))
    deviation = _TAIL_STRETCH_SD / (1 + np.log(max(_TAIL_SHARE * len(values), 1)))
    stretches = np.exp(deviation * normal_deviates(copies))
    return standardized(np.concatenate([body + stretch * (values - body) for stretch in stretches / stretches.mean()]))


def _shared_scale_statistic(errors: Array) -> Array:
    """Each row's mean product of the sizes of two of its errors. For a shared scale s, it averages E(s²)/E(s)²."""
    sizes = np.abs(standardized(errors))
    sizes /= np.maximum(sizes.mean(axis=0), 1e-9)
    width = errors.shape[1]
    products: Array = (sizes.sum(axis=1) ** 2 - (sizes**2).sum(axis=1)) / (width * (width - 1))
    # Subtract the part that follows the row's mean size, which is zero on average and is most of the noise.
    products -= 2 * (sizes.mean(axis=1) - 1)
    return products
