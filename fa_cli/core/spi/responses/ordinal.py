"""Intervals for the factors behind Likert and binary items.

Given the items' parameters, a row's factors have a known posterior, whose quantiles are exact limits. The bootstrap
accounts for estimating the parameters. A draw takes each row's true factors from its posterior under the fit, and moves
the row's limits as a refit to reweighted rows would. That movement is taken to first order, as one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fa_cli.core.likelihood import Fits
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import normal_quantile
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks
from fa_cli.core.solution.posterior import posterior_moments
from fa_cli.core.spi.critical import bonferroni
from fa_cli.core.spi.orientation import Orientation, Refitter
from fa_cli.core.spi.predictions import Draws, Response, Spread
from fa_cli.core.spi.responses.items import Answers, ItemLikelihood, Items, category_limits
from fa_cli.core.spi.responses.latent import Latent, LatentFit
from fa_cli.core.spi.responses.posterior import DEVIATES, Posterior, interpolated, nearest_deviate
from fa_cli.core.spi.responses.skew import Skew, fit_skew

LEAST_UNIQUENESS = 0.03
"""The floor used in quantiles. Below it an item's curve is nearly a step, for which the tail formula fails."""
_MANY_SCORES = 100_000
_DRAWS_PER_REFIT = 4
_FEWEST_REFITS = 40
_SHIFTS_HELD = 10_000_000
_REFIT_TOLERANCE = 1e-3
_REFIT_CELLS_AT_ONCE = 60_000
_POSTERIOR_CELLS_AT_ONCE = 100_000


def default_draws(scores: int) -> int:
    """The largest of very many errors varies little, so half the draws fix its quantile as well as usual."""
    return Response.default_draws // (2 if scores > _MANY_SCORES else 1)


def replicates(latent: LatentFit, factors: int, draws: int, rng: np.random.Generator) -> Latent:
    """Estimates from reweighted rows, enough for so many `draws`.

    Exponential weights (the Bayesian bootstrap) never lose a rare category, as resampling would.
    """
    rows = len(latent.codes)
    count = max(min(draws // _DRAWS_PER_REFIT, _SHIFTS_HELD // (rows * factors)), _FEWEST_REFITS)
    if (clusters := latent.rows.clusters) is None:
        return latent.reweighted(rng.standard_exponential((count, rows)) * latent.rows.counts)
    return latent.reweighted(rng.standard_exponential((count, clusters.max() + 1))[:, clusters] * latent.rows.counts)


@dataclass(frozen=True)
class Posteriors:
    """Of each row's printed factors. Arrays are (rows, factors), and `quantiles` have `DEVIATES` as a third axis."""

    means: Array
    variances: Array
    quantiles: Array
    noise: Array
    """The mean square movement of the quantile at deviate z over the refits is noise[0] + z·noise[1] + z²·noise[2]."""

    def skewed(self, skews: Sequence[Skew | None]) -> Self:
        """With these priors. A shape is only an estimate, so it may move a limit outwards but never inwards."""
        means, variances, quantiles = self.means.copy(), self.variances.copy(), self.quantiles.copy()
        for factor, skew in enumerate(skews):
            if skew is not None:
                own, moves, ratios = skew.applied(before := quantiles[:, factor])
                quantiles[:, factor] = np.where(DEVIATES < 0, np.minimum(before, own), np.maximum(before, own))
                means[:, factor] += moves
                variances[:, factor] *= ratios
        return replace(self, means=means, variances=variances, quantiles=quantiles)

    @property
    def standard_errors(self) -> Array:
        return np.asarray(np.sqrt(self.variances + self.noise[0]))

    def spread(self, deviate: float) -> Spread:
        """For intervals that are best balanced at this normal deviate."""
        return Spread(*(np.asfortranarray(self._reach(side * deviate) / deviate, np.float32) for side in (-1, 1)))

    def single_limits(self, level: float) -> tuple[Array, Array]:
        z = float(normal_quantile((1 + level) / 2))
        return self.means - self._reach(-z), self.means + self._reach(z)

    def _reach(self, z: float) -> Array:
        """The distance from the mean to a quantile, widened for the noise in that quantile."""
        distance = np.maximum((interpolated(self.quantiles, np.full(self.means.shape, z)) - self.means) * np.sign(z), 0)
        return np.asarray(np.sqrt(distance**2 + z**2 * (self.noise[0] + z * self.noise[1] + z**2 * self.noise[2])))


@dataclass(frozen=True)
class Overall:
    """What the rows' posteriors say of each factor."""

    skews: list[Skew | None]
    error_covariances: Array
    noise: Array
    """The variance that refits add to a limit, over 1 + estimate²."""


def balancing_deviate(level: float, scores: int) -> float:
    return max(bonferroni(level, 2 * scores), 1.0)


def ordinal_items(pattern: Array, uniquenesses: Array, latent: Latent) -> Items:
    return Items.of(pattern, latent.effects, np.maximum(uniquenesses, LEAST_UNIQUENESS), latent.thresholds)


def row_blocks(rows: int, items: int, factors: int) -> list[slice]:
    return chunks(rows, _POSTERIOR_CELLS_AT_ONCE // (2 * items * factors))


@dataclass(frozen=True)
class OrdinalModel:
    """A factor model of the correlations of `latent`, with loadings (p, M) in `orientation` and (p,) `uniquenesses`."""

    latent: LatentFit
    orientation: Orientation
    uniquenesses: Array

    def response(self, level: float, weighted: Latent, workers: Workers = SERIAL) -> tuple[Response, Overall]:
        """Intervals that are best balanced at this simultaneous `level`, with a refit to each of `weighted`."""
        model, own = self.orientation, slice(self.orientation.printed)
        deviate = balancing_deviate(level, len(self.latent.codes) * model.printed)
        changes, floored, failed = self._refits(weighted, workers)
        quantiles, shifts, stretches = self._quantiles(changes, deviate, workers)
        lower, upper = self.limits
        means, covariances = posterior_moments(lower, upper, model.pattern, self.uniquenesses, model.correlations)
        pairs = (shifts, shifts), (shifts, stretches), (stretches, stretches)
        noise = np.stack([np.einsum("bkn,bkn->nk", *pair) for pair in pairs]) / len(shifts)
        noise[1] *= 2
        structure = model.pattern @ model.correlations
        skews = [
            fit_skew(self.latent.rows.having(quantiles[:, factor]), structure[:, factor])
            for factor in range(model.printed)
        ]
        found = Posteriors(means[:, own], diagonal(covariances)[:, own], quantiles, noise).skewed(skews)
        typical = (noise[0] + deviate**2 * noise[2]).mean(axis=0) / (1 + found.means**2).mean(axis=0)
        return _response(found, shifts, stretches, floored, failed, deviate), Overall(
            skews, self.latent.rows.mean(covariances[:, own, own]), typical
        )

    @property
    def limits(self) -> Array:
        """Of each row's latent residuals, (2, p, n)."""
        estimate = self.latent.estimate
        limits = category_limits(estimate.thresholds, self.latent.codes.T)
        limits -= estimate.effects @ self.latent.covariates.T
        return limits

    @property
    def _items(self) -> Items:
        return ordinal_items(self.orientation.pattern, self.uniquenesses, self.latent.estimate)

    def _refits(self, weighted: Latent, workers: Workers) -> tuple[Array, Array, Array]:
        """How far each refit's parameters are from the model's, whether it is a Heywood case, and whether it failed."""
        refitter = Refitter(self.orientation, self.uniquenesses, len(self.latent.codes))
        blocks = chunks(len(weighted.correlations), _REFIT_CELLS_AT_ONCE // len(self.uniquenesses) ** 2)
        pieces, turns, floored = zip(
            *workers.map(
                lambda block: refitter(Covariances(smoothed(weighted.correlations[block])), _REFIT_TOLERANCE),
                blocks,
                "Refits",
                pure=True,
            ),
            strict=True,
        )
        fits = Fits.joined(pieces)
        # An item's effect on a posterior levels off as its slope grows. A first-order movement would overstate it.
        own = np.maximum(self.uniquenesses, LEAST_UNIQUENESS)
        steepening = 1 + np.tanh(np.sqrt(own / fits.uniquenesses) - 1)
        items = ordinal_items(fits.loadings @ np.linalg.inv(np.concatenate(turns)).mT, own / steepening**2, weighted)
        changes = (items.parameters() - self._items.parameters()).astype(np.float32)
        return changes, np.concatenate(floored), ~fits.converged

    def _quantiles(self, changes: Array, deviate: float, workers: Workers) -> tuple[Array, Array, Array]:
        """Also shifts and stretches (refits, factors, rows): the quantile at deviate z moves by shift + z·stretch."""
        model, (rows, width) = self.orientation, self.latent.codes.shape
        likelihood = ItemLikelihood(self._items, len(model.to_printed))
        posterior = Posterior(likelihood, np.linalg.inv(model.correlations), model.printed)
        answers = Answers(self.latent.codes.T.copy(), self.latent.covariates.T.copy())
        shifts, stretches = np.empty((2, len(changes), model.printed, rows), dtype=np.float32)

        def predict(block: slice) -> Array:
            quantiles, movement = posterior.marginals(answers[block], deviate)
            lower, upper = np.moveaxis(np.tensordot(changes, movement, 1), 1, 0).mT
            shifts[..., block] = (upper + lower) / 2
            stretches[..., block] = (upper - lower) / (2 * nearest_deviate(deviate))
            return quantiles

        blocks = row_blocks(rows, width, model.printed)
        return np.concatenate(workers.map(predict, blocks, "Posteriors")), shifts, stretches


def _response(
    found: Posteriors, shifts: Array, stretches: Array, floored: Array, failed: Array, deviate: float
) -> Response:
    """Rows lie on the last axis in memory, where every later reduction runs."""
    spread, centres = found.spread(deviate), np.ascontiguousarray(found.means.T, np.float32)
    centred = np.ascontiguousarray((found.quantiles - found.means[..., None]).swapaxes(0, 1), np.float32)

    def draws(rng: np.random.Generator, count: int, *, refit: bool) -> Draws:
        deviates = rng.standard_normal((count, *centres.shape), dtype=np.float32)
        truth, unset = interpolated(centred, deviates), np.zeros(count, dtype=bool)
        if not refit:
            return Draws(-truth.mT, spread, unset, unset, (truth + centres).mT)
        which, errors = rng.integers(len(shifts), size=count), deviates
        errors *= stretches[which]
        errors += shifts[which]
        errors -= truth
        truth += centres
        return Draws(errors.mT, spread, floored[which], failed[which], truth.mT)

    return Response(
        estimates=found.means,
        standard_errors=found.standard_errors,
        spread=spread,
        single_limits=found.single_limits,
        bootstrap=partial(draws, refit=True),
        monte_carlo=partial(draws, refit=False),
        cells_per_draw=4 * found.means.size,
        default_draws=default_draws(found.means.size),
    )
