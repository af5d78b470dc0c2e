"""Intervals for the factors behind Likert and binary items.

Given the items' parameters, a row's factors have a known posterior, whose quantiles are exact limits. The bootstrap
accounts for estimating the parameters. A draw takes each row's true factors from its posterior under the fit, and moves
the row's limits as a refit to reweighted rows would. That movement is taken to first order, as one matrix product.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fa_cli.core.arrays import Array
from fa_cli.core.correlations.polychoric import Polychoric
from fa_cli.core.correlations.reweighting import reweighted
from fa_cli.core.correlations.smoothing import smoothed
from fa_cli.core.likelihood import UNIQUENESS_FLOOR, Fits, fit_dense
from fa_cli.core.parallel import SERIAL, Workers, chunks
from fa_cli.core.responses.items import Items, Likelihood
from fa_cli.core.responses.posterior import Posterior, interpolated, watched_deviate
from fa_cli.core.spi.orientation import Orientation
from fa_cli.core.spi.predictions import Draws, Response, Spread

LEAST_UNIQUENESS = 0.05
_DRAWS_PER_REFIT = 4
_FEWEST_REFITS = 40
_SHIFTS_HELD = 20_000_000
_REFIT_CELLS_AT_ONCE = 30_000
_POSTERIOR_CELLS_AT_ONCE = 100_000


@dataclass(frozen=True)
class OrdinalModel:
    codes: Array
    """Rows by items, each from 0 upwards with no category unused."""
    polychoric: Polychoric
    orientation: Orientation
    uniquenesses: Array

    def response(self, level: float, draws: int, rng: np.random.Generator, workers: Workers = SERIAL) -> Response:
        """Intervals that are best balanced at this simultaneous `level`, with refits enough for so many `draws`."""
        rows, size = len(self.codes), self.orientation.loadings.shape[1]
        count = max(min(draws // _DRAWS_PER_REFIT, _SHIFTS_HELD // (rows * size)), _FEWEST_REFITS)
        refits, changes = self._refits(count, rng, workers)
        deviate = max(-NormalDist().inv_cdf((1 - level) / (2 * rows * size)), 1.0)
        return self._predictions(changes, deviate, workers).response(refits, deviate)

    def _items(self, loadings: Array, to_printed: Array, uniquenesses: Array, thresholds: Array) -> Items:
        return Items.of(loadings @ np.linalg.inv(to_printed).mT, np.maximum(uniquenesses, LEAST_UNIQUENESS), thresholds)

    @property
    def items(self) -> Items:
        """For the printed factors."""
        turn = self.orientation.to_printed
        return self._items(self.orientation.loadings, turn, self.uniquenesses, self.polychoric.thresholds)

    def _refits(self, count: int, rng: np.random.Generator, workers: Workers) -> tuple[Fits, Array]:
        """Fits to reweighted rows, and how far the parameters of each are from the model's.

        Exponential weights (the Bayesian bootstrap) never lose a rare category, as resampling would.
        """
        width, size = self.orientation.loadings.shape
        weighted = reweighted(self.polychoric, self.codes, rng.standard_exponential((count, len(self.codes))))

        def refit(block: slice) -> Fits:
            correlations = smoothed(weighted.correlations[block])
            return fit_dense(correlations, size, np.tile(self.uniquenesses, (len(correlations), 1)), tol=1e-3)

        fits = Fits.joined(workers.map(refit, chunks(count, _REFIT_CELLS_AT_ONCE // width**2), "Refits"))
        items = self._items(fits.loadings, self.orientation.align(fits.loadings), fits.uniquenesses, weighted.thresholds)
        return fits, (items.parameters() - self.items.parameters()).astype(np.float32)

    def _predictions(self, changes: Array, deviate: float, workers: Workers) -> "_Predictions":
        turn, (rows, width) = self.orientation.to_printed, self.codes.shape
        posterior = Posterior(Likelihood(self.items), np.linalg.inv(turn.T @ turn))
        shifts, stretches = np.empty((2, len(changes), rows, len(turn)), dtype=np.float32)

        def predict(block: slice) -> Array:
            quantiles, movement = posterior.marginals(np.ascontiguousarray(self.codes[block].T), deviate)
            lower, upper = np.moveaxis(np.tensordot(changes, movement, 1), 1, 0)
            shifts[:, block] = (upper + lower) / 2
            stretches[:, block] = (upper - lower) / (2 * watched_deviate(deviate))
            return quantiles

        blocks = chunks(rows, _POSTERIOR_CELLS_AT_ONCE // (2 * width * len(turn)))
        return _Predictions(np.concatenate(workers.map(predict, blocks, "Posteriors")), shifts, stretches)


@dataclass(frozen=True)
class _Predictions:
    quantiles: Array
    """Of each posterior: rows by factors by deviates."""
    shifts: Array
    stretches: Array
    """Refits by rows by factors. Under a refit, the quantile at deviate z moves by shift + z·stretch."""

    def response(self, refits: Fits, deviate: float) -> Response:
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        values = self._at(nodes)
        means = np.average(values, axis=0, weights=weights)
        variances = np.average((values - means) ** 2, axis=0, weights=weights)
        spread = Spread(*(self._reach(means, side * deviate) / deviate for side in (-1, 1)))
        centred = (self.quantiles - means[..., None]).astype(np.float32)
        floored = (refits.uniquenesses <= UNIQUENESS_FLOOR * (1 + 1e-6)).any(axis=1)

        def single_limits(level: float) -> tuple[Array, Array]:
            z = NormalDist().inv_cdf((1 + level) / 2)
            return means - self._reach(means, -z), means + self._reach(means, z)

        def bootstrap(rng: np.random.Generator, count: int) -> Draws:
            which = rng.integers(len(self.shifts), size=count)
            deviates = rng.standard_normal((count, *means.shape), dtype=np.float32)
            errors = self.shifts[which] + self.stretches[which] * deviates - interpolated(centred, deviates)
            return Draws(errors, spread, floored[which], ~refits.converged[which])

        return Response(
            estimates=means,
            standard_errors=np.sqrt(variances + self._noise(0.0)),
            spread=spread,
            single_limits=single_limits,
            bootstrap=bootstrap,
            monte_carlo=None,
            cells_per_draw=4 * means.size,
        )

    def _at(self, deviates: Array) -> Array:
        return interpolated(self.quantiles, deviates[:, None, None] + np.zeros(self.quantiles.shape[:2]))

    def _noise(self, deviate: float) -> Array:
        """The mean square movement of a quantile over the refits."""
        moved = self.shifts + deviate * self.stretches
        noise: Array = np.einsum("bnk,bnk->nk", moved, moved) / len(moved)
        return noise

    def _reach(self, means: Array, deviate: float) -> Array:
        """The distance from the mean to a quantile, widened for the noise in that quantile."""
        distance = np.maximum((self._at(np.array([deviate]))[0] - means) * np.sign(deviate), 0.0)
        reach: Array = np.sqrt(distance**2 + deviate**2 * self._noise(deviate))
        return reach
