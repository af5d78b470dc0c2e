"""Fits that minimize squared residuals: minres, principal axis factoring and principal components.

For a given Ψ, the loadings that minimize ‖S - Ψ - ΛΛ'‖² are the top m principal axes of S - Ψ. Components
stop there, with Ψ = 0. Iterated principal axes resets Ψ to diag(S - ΛΛ'), which is a gradient step on that
loss, so its limit is a minres solution. One accelerated solver serves both.
"""

from dataclasses import replace

import numpy as np

from fa_cli.core.likelihood import BestFit, Fits
from fa_cli.core.likelihood.search import best_of, random_starts, unexplained_shares
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.descent import Point, descend
from fa_cli.core.numerics.eigen import (
    INNER_REDUCTION,
    first_guess,
    leading_eigenpairs,
    power_step,
    warmed_up,
    worth_iterating,
)
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR

_CELLS_AT_ONCE = 200_000
_FINEST = 1e-12
_STARTS = 12
MOST_VARIANCE_RATIO = 1e7
"""Past this, the squared residuals of the smallest variable are lost in the rounding error of the largest."""


def fit_least_squares(
    covariances: Covariances, factors: int, uniquenesses: Array, *, tol: float = 1e-7, max_iter: int = 2000
) -> Fits:
    """Minimize ‖S - ΛΛ' - Ψ‖² for one S or a stack of B, from starting uniquenesses (B, p) or (p,).

    The objective is half the sum of squared residuals, with variances measured against their mean.
    """
    scaled = Standardized.of(covariances, one_unit=True)
    variances, unit = scaled.variances, scaled.deviations**2
    start = np.minimum(np.atleast_2d(uniquenesses) / unit, variances)
    # The solver works on each uniqueness less its floor, since every matrix has floors of its own.
    floors = np.broadcast_to(UNIQUENESS_FLOOR * variances, start.shape)
    tol = max(tol * float(variances.min()), _FINEST)

    def evaluate(excess: Array, which: Array, axes: Array | None) -> Point:
        unique, picked = excess + floors[which], scaled[which]
        pairs = _principal_axes(picked, factors, unique, axes, tol, INNER_REDUCTION)
        return _point(picked.variances, factors, unique, *pairs)

    def plain_step(unique: Array, axes: Array) -> tuple[Array, Array, Array]:
        values, axes = power_step(lambda rows: scaled.times(rows) - rows * unique[:, None, :], axes)
        point = _point(variances, factors, unique, values, axes)
        return values, np.maximum(unique - point.gradient / point.curvature, floors), axes

    guess, rounds = None, 0
    if worth_iterating(start.shape[1], factors):
        start, guess, rounds = warmed_up(plain_step, start, factors, tol / 3)
    found = descend(evaluate, start - floors, 0.0, tol=tol, max_iter=max_iter, longest_step=0.2, guess=guess)
    unique = found.parameters + floors
    values, axes = _principal_axes(scaled, factors, unique, found.by_product, tol, 0.0)
    gram = scaled.values @ scaled.values.mT if scaled.is_root else scaled.values
    loss = np.maximum(found.value + np.einsum("bij,bij->b", gram, gram) / 2, 0)
    loadings = _loadings(values, axes, factors) * scaled.deviations[:, :, None]
    return Fits.uncorrelated(loadings, unique * unit, loss, found.converged, found.iterations + rounds)


def best_least_squares(
    covariances: Covariances,
    factors: int,
    *,
    rng: np.random.Generator,
    starts: int | None = None,
    tol: float = 1e-7,
    max_iter: int = 2000,
    workers: Workers = SERIAL,
) -> BestFit:
    """The Λ (p, m) and diagonal Ψ that minimize ‖S - ΛΛ' - Ψ‖² for one S: the minres estimate.

    The first start is principal axis factoring's, squared multiple correlations. Of several starts on unequal
    variances, it is the fit to the correlations instead.
    """
    correlations = Standardized.of(covariances)
    ceilings = unexplained_shares(correlations)
    starts = starts or (1 if worth_iterating(len(ceilings), 1) else _STARTS)
    points = np.vstack([ceilings, *(random_starts(rng, ceilings, factors, starts - 1) if starts > 1 else ())])
    variances = correlations.deviations[0] ** 2
    if starts > 1 and not np.allclose(variances, variances[0], atol=0):
        # From a rough start, a factor would go to the error in a large uniqueness instead of to the small variables.
        points[0] = fit_least_squares(correlations, factors, ceilings).uniquenesses[0]
    points *= variances

    def fit(part: slice) -> Fits:
        return fit_least_squares(covariances, factors, points[part], tol=tol, max_iter=max_iter)

    fits = Fits.joined(workers.map(fit, chunks(starts, _CELLS_AT_ONCE // covariances.values.size), "Starts", pure=True))
    return best_of(fits, float(variances.min() / variances.mean()) ** 2)


def principal_components(covariances: Covariances, factors: int) -> Fits:
    """The loadings (B, p, m) of the top components of one S or a stack. The objective is the variance they leave."""
    scaled = Standardized.of(covariances, one_unit=True)
    count = len(scaled.values)
    values, axes = _principal_axes(scaled, factors, np.zeros_like(scaled.variances), None, 1e-10, 0.0)
    loadings = _loadings(values, axes, factors)
    left = np.maximum(scaled.variances - np.vecdot(loadings, loadings), 0)
    fits = Fits.uncorrelated(loadings, left, np.zeros(count), np.ones(count, dtype=bool), np.zeros(count, dtype=int))
    fits = scaled.rescaled(fits)
    return replace(fits, objective=fits.uniquenesses.sum(axis=1))


def _point(variances: Array, factors: int, unique: Array, values: Array, axes: Array) -> Point:
    top, squares = np.maximum(values[:, :factors], 0), axes[:, :factors] ** 2
    value = np.vecdot(unique, unique / 2 - variances) - np.vecdot(top, top) / 2
    curvature = np.maximum(1 - np.vecmat(np.sign(top), squares), 0.1) ** 2
    return Point(value, unique + np.vecmat(top, squares) - variances, curvature, axes)


def _principal_axes(
    scaled: Standardized, factors: int, uniquenesses: Array, guess: Array | None, tol: float, reduction: float
) -> tuple[Array, Array]:
    """At least m falling eigenvalues of S - Ψ, and their eigenvectors as rows."""
    count, variables = uniquenesses.shape
    if not worth_iterating(variables, factors):
        reduced = np.broadcast_to(scaled.matrix, (count, variables, variables)).copy()
        diagonal(reduced)[...] -= uniquenesses
        values, vectors = np.linalg.eigh(reduced)
        return values[:, : -factors - 1 : -1], vectors.mT[:, : -factors - 1 : -1]
    if guess is None:
        guess = np.tile(first_guess(variables, factors), (count, 1, 1))
    return leading_eigenpairs(
        lambda rows: scaled.times(rows) - rows * uniquenesses[:, None, :], guess, factors, tol=tol, reduction=reduction
    )


def _loadings(values: Array, axes: Array, factors: int) -> Array:
    """An axis whose eigenvalue is negative, or only rounding error, gives an empty factor."""
    top = np.where(values > 1e-14 * values[:, :1], values, 0)[:, :factors]
    return np.asarray((axes[:, :factors] * np.sqrt(np.maximum(top, 0))[:, :, None]).mT + 0.0)
