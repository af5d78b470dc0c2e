"""Polychoric correlations given covariates.

Each item has its own probit regression. Each pair's correlation then maximizes the likelihood of the rectangles in
which the rows' latent residuals lie. Refits to weighted rows are one scoring step through both stages.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from fa_cli.core.moments.correlations.bivariate import FAR, Cuts, cell_derivatives, cell_probabilities
from fa_cli.core.moments.correlations.newton import best_correlations
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_density, normal_interval
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks
from fa_cli.core.spi.responses.latent import Latent, LatentFit
from fa_cli.core.spi.responses.probit import Probit

_RECTANGLES_AT_ONCE = 8_000
_MIDDLE = (np.arange(9) == 4).reshape(3, 3, 1)
"""A row's limits cut the plane into nine cells, and it lies in the middle one."""
_UNDERFLOW = 1e-150


def fit_conditional(probits: Sequence[Probit], workers: Workers = SERIAL) -> LatentFit:
    """From the regressions of p items on the same rows and covariates."""
    rows, covariates = probits[0].covariates.shape
    rectangles, own = _Rectangles(probits), probits[0].rows.counts
    first, second = np.triu_indices(len(probits), 1)
    blocks = chunks(len(first), _RECTANGLES_AT_ONCE // rows)
    rho = np.concatenate(workers.map(lambda at: rectangles.best(first[at], second[at]), blocks, "Correlations"))

    def assembled(correlations: Array, parameters: Sequence[Array]) -> Latent:
        stack = correlations.shape[:-1]
        matrices = np.ones((*stack, len(probits), len(probits)))
        matrices[..., first, second] = matrices[..., second, first] = correlations
        thresholds = np.full((*stack, len(probits), max(len(each.thresholds) for each in probits)), np.inf)
        for item, values in enumerate(parameters):
            thresholds[..., item, : values.shape[-1] - covariates] = values[..., :-covariates]
        return Latent(matrices, thresholds, np.stack([values[..., -covariates:] for values in parameters], axis=-2))

    def under(weights: Array) -> Latent:
        excess = weights / weights.mean(axis=1, keepdims=True) - own
        moves = []
        for probit in probits:
            scores, information = probit.derivatives()
            moves.append(np.linalg.solve(information, (excess @ scores).T).T)

        def shifts(at: slice) -> Array:
            scores, *cross = rectangles.scores(first[at], second[at], rho[at])
            cross = [each * own for each in cross]
            totals = excess @ scores.T
            for items, by_limits in zip((first[at], second[at]), cross, strict=True):
                for pair, item in enumerate(items):
                    lower, upper = probits[item].designs()
                    totals[:, pair] -= moves[item] @ (by_limits[1, pair] @ upper - by_limits[0, pair] @ lower)
            return np.asarray(totals / np.maximum(scores**2 @ own, 1e-9))

        # On Fisher's scale, where a step cannot pass ±1.
        moved = np.tanh(np.arctanh(rho) + np.hstack(workers.map(shifts, blocks, "Reweighting")) / (1 - rho**2))
        return assembled(moved, [probit.parameters + move for probit, move in zip(probits, moves, strict=True)])

    codes = probits[0].rows.having(np.column_stack([probit.codes for probit in probits]))
    return LatentFit(codes, probits[0].covariates, assembled(rho, [probit.parameters for probit in probits]), under)


class _Rectangles:
    """Pairs are given as arrays of their first and of their second items."""

    def __init__(self, probits: Sequence[Probit]) -> None:
        limits = np.stack([probit.limits() for probit in probits], axis=1)
        _, at_lower, at_upper = normal_interval(*limits)
        means = at_lower - at_upper
        self._scaled_means = means / (means**2).mean(axis=1, keepdims=True)
        self._limits, self._weights = limits.clip(-FAR, FAR), probits[0].rows.counts
        self._cumulative = np.pad(ndtr(limits), ((1, 1), (0, 0), (0, 0)), constant_values=((0, 1), (0, 0), (0, 0)))

    def best(self, first: Array, second: Array) -> Array:
        def derivatives(which: Array, rho: Array) -> tuple[Array, Array]:
            _, slope, curvature = self._terms(first[which], second[which], rho)
            return slope @ self._weights, (slope**2 - curvature) @ self._weights

        # The start is one step of Fisher scoring from ρ = 0.
        return best_correlations(derivatives, (self._scaled_means[first] * self._scaled_means[second]).mean(axis=1))

    def scores(self, first: Array, second: Array, rho: Array) -> tuple[Array, Array, Array]:
        """Each row's score in ρ (pairs, rows), and that times the density on each edge of its rectangle."""
        probabilities, scores, _ = self._terms(first, second, rho)

        def on_edges(own: Array, other: Array) -> Array:
            across = ndtr((other[:, None] - rho[:, None] * own) / np.sqrt(1 - rho[:, None] ** 2))
            density = normal_density(own) * (across[1] - across[0])
            return np.asarray(scores * density / probabilities)

        one, two = self._limits[:, first], self._limits[:, second]
        return scores, on_edges(one, two), on_edges(two, one)

    def _terms(self, first: Array, second: Array, rho: Array) -> tuple[Array, Array, Array]:
        """The probability of each rectangle (pairs, rows), and its two derivatives in ρ over it."""
        one, two = (
            Cuts(self._limits[:, items].reshape(2, -1), self._cumulative[:, items].reshape(4, -1))
            for items in (first, second)
        )
        each = np.repeat(rho, self._limits.shape[-1])
        probabilities = np.maximum(cell_probabilities(one, two, each, _MIDDLE)[1, 1], _UNDERFLOW).reshape(len(rho), -1)
        slope, curvature = (
            cells[1, 1].reshape(len(rho), -1) / probabilities for cells in cell_derivatives(one, two, each)
        )
        # A rectangle that is impossible at this ρ pushes it towards 0.
        impossible = probabilities <= _UNDERFLOW
        return probabilities, np.where(impossible, -1e3 * rho[:, None], slope), np.where(impossible, 0.0, curvature)
