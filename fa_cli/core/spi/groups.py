"""Latent means of groups of rows, with errors from the spread within groups and from each group's size."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array, diagonal, symmetric_power
from fa_cli.core.solution.posterior import posterior_moments
from fa_cli.core.spi.critical import bonferroni
from fa_cli.core.spi.predictions import Draws, Response, Spread

FEWEST_FOR_VERDICT = 5
"""A smaller group cannot show its own spread, and another group's is no guide to it."""
_BORROWED_ROWS = 2
"""A group's variance is drawn towards that of a typical group, which counts as this many more rows."""
_MEAN_PRECISION = 0.05
"""Of a weak prior, which keeps the mean finite where a whole group gave the top answers."""
_LEAST_OF_EXPECTED = 0.25
_MOST_ROUNDS = 60
_AMPLE_UNITS = 60
"""A group whose weights are worth more units than this keeps the plain linearized error."""


def group_sums(values: Array, sizes: Array) -> Array:
    """Sums over consecutive groups of the last axis."""
    return np.asarray(np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=-1))


def group_means(rows: Array, sizes: Array, weights: Array | None = None) -> Array:
    if weights is None:
        return np.asarray((group_sums(rows.T, sizes) / sizes).T)
    return np.asarray((group_sums(rows.T * weights, sizes) / group_sums(weights, sizes)).T)


def independent_units(rows: Cases, sizes: Array) -> tuple[Array, Array]:
    """The number of each row's unit, which is itself or its cluster's part of its group, and each group's units."""
    if rows.clusters is None:
        return np.arange(len(rows)), sizes
    span = int(rows.clusters.max()) + 1
    keys = np.repeat(np.arange(len(sizes)), sizes) * span + rows.clusters
    distinct, numbers = np.unique(keys, return_inverse=True)
    return numbers, np.bincount(distinct // span)


def within_groups(rows: Array, sizes: Array, weights: Array | None = None) -> Array:
    """Each row less the mean of its group."""
    return np.asarray(rows - np.repeat(group_means(rows, sizes, weights), sizes, axis=0))


def latent_contributions(
    limits: Array, pattern: Array, uniquenesses: Array, correlations: Array, printed: int, groups: "Groups"
) -> tuple[Array, Array]:
    """Values (n, m) whose mean in each group is its latent mean, and whose spread gives that mean's error.

    `limits` (2, p, n) are as in `posterior_moments`. Each group has its own means and covariances of the first
    `printed` factors, by maximum likelihood. A row's value is its group's mean plus its influence on that mean, which
    for a complete row of continuous variables is its Bartlett score. Also gives the variance (groups, m) that the
    model expects of those values.
    """
    sizes, weights = groups.sizes, groups.rows.weights
    own, counts, rows = slice(printed), sizes[:, None, None], np.repeat(np.arange(len(sizes)), sizes)
    means, covariances = np.zeros((len(sizes), printed)), np.tile(correlations, (len(sizes), 1, 1))

    def summed(values: Array) -> Array:
        return np.asarray((group_means(values, sizes, weights).T * sizes).T)

    for _ in range(_MOST_ROUNDS):
        lower, upper = limits - pattern[:, own] @ means[rows].T
        centres, spreads = posterior_moments(lower, upper, pattern, uniquenesses, covariances[rows])
        centres, spreads, precisions = (
            centres[:, own],
            summed(spreads[:, own, own]),
            np.linalg.inv(covariances[:, own, own]),
        )
        scores = np.vecdot(precisions[rows], centres[:, None])
        information = counts * precisions - precisions @ spreads @ precisions
        inverse = np.linalg.inv(information + _MEAN_PRECISION * np.eye(printed))
        steps = np.vecdot(inverse, (summed(scores) - _MEAN_PRECISION * means)[:, None])
        if np.abs(steps * np.sqrt(sizes)[:, None]).max() < 0.01:
            break
        means += steps.clip(-1, 1)
        centres = within_groups(centres, sizes, weights)
        scatter = summed(centres[:, :, None] * centres[:, None]) + spreads
        typical = scatter.sum(axis=0) / len(rows)
        covariances[:, own, own] = (scatter + _BORROWED_ROWS * typical) / (counts + _BORROWED_ROWS)
    influences = np.vecdot((counts * np.linalg.pinv(information))[rows], scores[:, None])
    return means[rows] + influences, diagonal(counts * inverse)


@dataclass(frozen=True)
class Groups:
    """Rows are sorted by group. Slopes on covariates are estimated within groups, as in analysis of covariance."""

    sizes: Array
    rows: Cases
    """Their values are the covariates less their group means, in a basis that is orthonormal under the weights."""
    offsets: Array
    """Each group's mean covariates less the overall mean, in that basis."""

    @property
    def within(self) -> Array:
        return self.rows.values

    def means(self, values: Array) -> Array:
        return group_means(values, self.sizes, self.rows.weights)

    @cached_property
    def _units(self) -> tuple[Array, Array]:
        return independent_units(self.rows, self.sizes)

    @property
    def independent_sizes(self) -> Array:
        return self._units[1]

    def _linearized(self, scores: Array, expected: Array, *, resample: bool) -> Response:
        """That of groups of independent units of equal weight, with the same means and their sandwich errors.

        A unit's value is its group's mean plus its influence on that mean.
        """
        (numbers, counts), means, totals = self._units, self.means(scores), group_sums(self.rows.counts, self.sizes)
        of_rows = self.rows.counts / np.repeat(totals, self.sizes)
        parts = (scores - np.repeat(means, self.sizes, axis=0)).T * of_rows
        shares, influences = np.bincount(numbers, of_rows), np.array([np.bincount(numbers, each) for each in parts])
        row_squares = group_sums(of_rows**2, self.sizes)
        variances = _sandwich(influences, shares, counts, row_squares)
        scales = np.sqrt(variances * counts * (counts - 1) / group_sums(influences**2, counts).clip(1e-100))
        values = np.repeat(means, counts, axis=0) + (influences * np.repeat(scales, counts, axis=1)).T
        # The slopes get the design effect of the means. Their draws need only some basis with as many columns.
        noise = np.random.default_rng(0).standard_normal((len(values), self.within.shape[1]))
        basis = np.linalg.qr(within_groups(noise, counts))[0]
        alike = Groups(counts, Cases(basis), self.offsets * (len(scores) / len(values)) ** 0.5)
        response = alike.response(values, expected * (counts * row_squares)[:, None], resample=resample)
        # The origin is the mean of all rows. Where a group with few rows has much of the weight, that is far from sure.
        sizes = totals / totals.sum()
        centring = (variances @ sizes**2 - 2 * (variances * sizes).T).clip(0)[self.judged]
        spread = replace(response.spread, centring=centring)
        return replace(response, spread=spread, standard_errors=spread.of_units()[0])

    @cached_property
    def freedom(self) -> Array:
        """Of each group's residuals."""
        return np.asarray(np.maximum(self.sizes - 1 - group_sums((self.within**2).sum(axis=1), self.sizes), 0))

    def adjusted(self, values: Array) -> Array:
        """Values (rows, k) less the effects of the covariates."""
        centred = self.within + np.repeat(self.offsets, self.sizes, axis=0)
        return np.asarray(values - centred @ (self.within.T @ self.rows.weighted(values)))

    @property
    def judged(self) -> Array:
        return np.asarray(self.independent_sizes >= FEWEST_FOR_VERDICT)

    def response(self, scores: Array, expected: Array, *, resample: bool) -> Response:
        """Of the `judged` groups, for `scores` (rows, factors) from which the slopes are already taken out.

        `expected` (groups, factors) is their variance by the model, which counts where all rows are at a ceiling.
        """
        if not self.rows.is_simple:
            return self._linearized(scores, expected, resample=resample)
        residuals = within_groups(scores, self.sizes).T
        squares = group_sums(residuals**2, self.sizes)
        # Rescaled to the variance of an error. A group of one says nothing of the spread.
        kept = np.repeat(self.freedom / self.sizes, self.sizes)
        pool = residuals[:, kept > 1e-8] / np.sqrt(kept[kept > 1e-8])
        # Borrowing may only widen an interval, so it guards against tied rows and hides no group's own spread.
        typical = (pool**2).mean(axis=1, keepdims=True)
        borrowed = (squares + _BORROWED_ROWS * typical) * self.freedom / (self.freedom + _BORROWED_ROWS)
        spread = self._spread(np.max([squares, borrowed, _LEAST_OF_EXPECTED * expected.T * self.freedom], axis=0))
        sampler = partial(self._draws, pool, resample)
        return Response(
            estimates=group_means(scores, self.sizes)[self.judged],
            standard_errors=spread.of_units()[0],
            spread=spread,
            bootstrap=sampler,
            monte_carlo=partial(sampler, fixed=self._spread(typical * self.freedom)),
            cells_per_draw=scores.size,
        )

    def _draws(
        self, pool: Array, resample: bool, rng: np.random.Generator, count: int, fixed: Spread | None = None
    ) -> Draws:
        """Every group draws from all groups' residuals: a small one has too few of its own to show their tails."""
        rows = len(self.within)
        if resample:
            noise = np.moveaxis(pool.take(rng.integers(pool.shape[1], size=(count, rows)), axis=1), 0, 1)
        else:
            mixing = symmetric_power(pool @ pool.T / pool.shape[1], 0.5)
            noise = mixing @ rng.standard_normal((count, mixing.shape[1], rows))
        errors = means = group_sums(noise, self.sizes) / self.sizes
        if self.within.shape[1]:
            slopes = noise @ self.within
            noise = noise - slopes @ self.within.T
            errors = means - slopes @ self.offsets.T
        spread = fixed or self._spread(np.maximum(group_sums(noise**2, self.sizes) - self.sizes * means**2, 0))
        unset = np.zeros(count, dtype=bool)
        return Draws(errors[..., self.judged].mT, spread, unset, unset)

    @cached_property
    def _widening(self) -> Array:
        """Student's quantile for each judged group, over the largest group's. Small groups then pay their own way."""
        freedom, z = self.freedom[self.judged].clip(2), bonferroni(0.95, 2 * int(self.judged.sum()))
        quantiles = np.sqrt(freedom * np.expm1(z**2 * (freedom - 1.5) / (freedom - 1) ** 2))
        return np.asarray(quantiles / quantiles.min())

    def _spread(self, squares: Array) -> Spread:
        """From residual sums of squares (..., factors, groups)."""
        variances = (squares / (self.freedom.clip(1) * self.sizes))[..., self.judged]
        scale = (np.sqrt(variances.clip(1e-30)) * self._widening).mT
        if not self.within.shape[1]:
            return Spread(scale, scale)
        return Spread(scale, scale, squares.sum(axis=-1)[..., None, :] / self.freedom.sum(), self.offsets[self.judged])


def _sandwich(influences: Array, shares: Array, counts: Array, row_squares: Array) -> Array:
    """The variances (factors, groups) of weighted means, from their units' influences (factors, units) and shares.

    `row_squares` are each group's squared shares, summed over its rows.
    """
    squares = group_sums(shares**2, counts)
    is_thin = squares > 1 / _AMPLE_UNITS
    # A heavy unit pulls the mean towards itself, and so hides its own error.
    kept = np.where(is_thin.repeat(counts), 1 - 2 * shares + squares.repeat(counts), 1 - 1 / counts.repeat(counts))
    variances = group_sums(influences**2 / kept.clip(1e-9), counts)
    # A few heavy units are also a poor guide to the spread, so the group borrows from the others.
    freedom, typical = squares**2 / group_sums(shares**4, counts), (variances / row_squares) @ counts / counts.sum()
    shortfall = (np.outer(typical, row_squares) - variances).clip(0)
    return np.asarray(variances + is_thin * shortfall * _BORROWED_ROWS / (freedom + _BORROWED_ROWS))


def shrunken(estimates: Array, standard_errors: Array) -> Array:
    """Empirical Bayes estimates (groups, factors), drawn towards the overall mean of 0 by their errors.

    The variance among groups is a moment estimate, kept positive so that the groups keep an order.
    """
    precisions = standard_errors**-2
    excess = np.maximum((precisions * estimates**2).sum(axis=0) - (len(estimates) - 1), 1)
    total = precisions.sum(axis=0)
    among = excess / (total - (precisions**2).sum(axis=0) / total)
    return np.asarray(estimates * among / (among + standard_errors**2))
