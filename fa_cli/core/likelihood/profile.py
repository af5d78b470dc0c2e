"""The dense fit as a search over Ψ alone.

With w, V the top m eigenpairs of Ψ^-½ S Ψ^-½ (w at least 1), the best loadings are Λ = Ψ^½ V (w - 1)^½. Small
problems take Newton steps with the exact Hessian. Large ones take L-BFGS steps and find only the top pairs.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.descent import Point, descend
from fa_cli.core.numerics.eigen import INNER_REDUCTION, leading_eigenpairs, power_step, warmed_up, worth_iterating

_MOST_VARIABLES_FOR_NEWTON = 200
_LONGEST_STEP = 0.7
_NEARLY_THERE = 1e-4
"""Under this gradient, the last Hessian serves."""


def fit_profile(
    correlations: Standardized, factors: int, start: Array, tol: float, max_iter: int
) -> tuple[Fits, Array]:
    """Fits on the correlation scale from uniquenesses (B, p), and the top m + 1 eigenvalues at each."""
    rows, variables = correlations.values.shape[1:]
    floor = correlations.floor
    run = partial(descend, lower=floor, tol=tol, max_iter=max_iter, longest_step=_LONGEST_STEP, noise=1e-14 / floor)
    start, rounds = np.maximum(start, floor), 0
    if variables <= _MOST_VARIABLES_FOR_NEWTON and not worth_iterating(variables, factors):
        whole = replace(correlations, values=correlations.matrix, is_root=False)
        found = run(partial(_with_hessian, whole, factors), start)
    elif not worth_iterating(min(rows, variables), factors):
        found = run(partial(_from_all_pairs, correlations, factors), start)
    else:
        start, guess, rounds = warmed_up(partial(_plain_step, correlations, factors), start, factors, tol / 10)
        found = run(partial(_from_top_pairs, correlations, factors, tol / 10, INNER_REDUCTION), start, guess=guess)
        last = _from_top_pairs(
            correlations, factors, tol, 0.0, found.parameters, np.arange(len(start)), found.by_product
        )
        found.value[:], found.by_product[:] = last.value, last.by_product
    axes = found.by_product[:, : factors + 1]
    values = np.vecdot(axes, axes / found.parameters[:, None, :])
    loadings = axes[:, :factors] * np.sqrt(1 - 1 / np.maximum(values[:, :factors, None], 1))
    outcome = found.value, found.converged, found.iterations + rounds
    return Fits.uncorrelated(loadings.mT, found.parameters, *outcome), values


def profile_value(uniquenesses: Array, top: Array) -> Array:
    """F, given the top m eigenvalues."""
    return np.asarray((np.log(uniquenesses) + 1 / uniquenesses).sum(axis=1) + (np.log(top) - top + 1).sum(axis=1))


def _point(factors: int, uniquenesses: Array, values: Array, vectors: Array) -> Point:
    """From falling eigenvalues and eigenvectors as rows. The by-product is the axes Ψ^½ V w^½."""
    top = np.maximum(values[:, :factors], 1)
    squares, inverse, excess = vectors[:, :factors] ** 2, 1 / uniquenesses, top - 1
    slope = 1 - inverse + np.vecmat(excess, squares)
    left_over = np.maximum(1 - np.vecmat(np.sign(excess), squares), 1e-4)
    axes = vectors * np.sqrt(np.maximum(values, 1e-12)[:, :, None] * uniquenesses[:, None, :])
    return Point(profile_value(uniquenesses, top), slope * inverse, (left_over * inverse) ** 2, axes)


def _with_hessian(
    correlations: Standardized, factors: int, uniquenesses: Array, which: Array, earlier: Array | None
) -> Point:
    count, variables = uniquenesses.shape
    scaled = correlations[which].on_both_sides(np.multiply, uniquenesses**-0.5)
    values, vectors = np.linalg.eigh(scaled)
    values, vectors = values[:, ::-1], np.ascontiguousarray(vectors.mT[:, ::-1])
    point = _point(factors, uniquenesses, values[:, : factors + 1], vectors[:, : factors + 1])
    if earlier is not None and (point.gradient**2 / point.curvature).max() < _NEARLY_THERE**2:
        return point
    top, rest = values[:, :factors, None], values[:, None, factors:]
    lead = vectors[:, :factors] * (top > 1)
    hessian = (np.eye(variables) - lead.mT @ lead) * (scaled - lead.mT @ (top * lead))
    # What the turning of the leading eigenvectors adds. It vanishes where the model fits exactly.
    turning = ((rest - 1) * (rest + top) / np.minimum(rest - top, -1e-6)).reshape(count, -1, 1)
    pairs = (lead[:, :, None, :] * vectors[:, None, factors:]).reshape(count, -1, variables)
    hessian += pairs.mT @ (turning * pairs)
    # That is the Hessian in log Ψ. Of it and the one in Ψ, take the more curved: they agree at a solution.
    diagonal(hessian)[...] += np.maximum(-point.gradient * uniquenesses, 0)
    hessian /= uniquenesses[:, :, None] * uniquenesses[:, None, :]
    return point._replace(hessian=hessian)


def _from_all_pairs(
    correlations: Standardized, factors: int, uniquenesses: Array, which: Array, _: Array | None
) -> Point:
    scaled = correlations[which].on_both_sides(np.multiply, uniquenesses**-0.5)
    values, vectors = np.linalg.eigh(scaled @ scaled.mT if correlations.is_root else scaled)
    values, vectors = values[:, : -factors - 2 : -1], vectors.mT[:, : -factors - 2 : -1]
    if correlations.is_root:
        vectors = vectors @ scaled / np.sqrt(np.maximum(values, 1e-12))[:, :, None]
    return _point(factors, uniquenesses, values, vectors)


def _plain_step(correlations: Standardized, factors: int, unique: Array, axes: Array) -> tuple[Array, Array, Array]:
    scale = unique[:, None, :] ** -0.5
    values, vectors = power_step(lambda rows: correlations.times(rows * scale) * scale, axes * scale)
    point = _point(factors, unique, values, vectors)
    return values, (unique - point.gradient / point.curvature).clip(correlations.floor, 1), vectors / scale


def _from_top_pairs(
    correlations: Standardized,
    factors: int,
    tol: float,
    reduction: float,
    uniquenesses: Array,
    which: Array,
    axes: Array | None,
) -> Point:
    picked, scale = correlations[which], uniquenesses[:, None, :] ** -0.5
    assert axes is not None
    pairs = leading_eigenpairs(
        lambda rows: picked.times(rows * scale) * scale, axes * scale, factors, tol=tol, reduction=reduction
    )
    return _point(factors, uniquenesses, *pairs)
