"""Maximum likelihood with some loadings fixed at zero.

The parameters are Ψ, the free loadings and, for correlated factors, any m x m matrix W with Φ = WW'. That
needs no constraint and no Φ⁻¹, so a singular Φ is no obstacle. W's rows are brought to unit length at the end.
"""

from functools import partial

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.likelihood.objective import likelihood
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal, symmetric_power
from fa_cli.core.numerics.descent import Point, descend
from fa_cli.core.numerics.stacks import packed
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR

_LOADINGS_AT_ONCE = 20_000
_LEAST_CURVATURE = 0.02
_SADDLE_DISTANCE = 0.01
"""A factor with no loadings, or a singular Φ, is a stationary point. Starts are kept this far from both."""


def fit_pattern(
    covariances: Covariances,
    loadings: Array,
    uniquenesses: Array,
    factor_correlations: Array | None = None,
    *,
    tol: float = 1e-6,
    max_iter: int = 2000,
    workers: Workers = SERIAL,
) -> Fits:
    """Minimize F = log|Σ| + tr(Σ⁻¹S) with Σ = ΛΦΛ' + Ψ, keeping the zeros of each start's Λ.

    There is one S, or a stack with one for each start.
    The starts are loadings (B, p, m), uniquenesses (B, p) or (p,), and Φ (B, m, m); without Φ the factors
    stay uncorrelated. The error left in F is about 100 tol². An empty factor ends uncorrelated with the rest.
    """
    correlations = Standardized.of(covariances)
    count, variables, factors = loadings.shape
    patterns = np.ascontiguousarray(loadings.mT) / correlations.deviations[:, None]
    lengths = np.linalg.norm(patterns, axis=2, keepdims=True)
    patterns *= np.maximum(_SADDLE_DISTANCE**0.5 / np.where(lengths > 0, lengths, 1.0), 1.0)
    parts = [np.broadcast_to(uniquenesses / correlations.deviations**2, (count, variables)), patterns]
    if factor_correlations is not None:
        parts.append(symmetric_power(factor_correlations + _SADDLE_DISTANCE * np.eye(factors), 0.5))
    starts = packed(*parts)

    def fit(part: slice) -> Fits:
        return _fit_chunk(correlations[part], patterns[part] != 0, starts[part], tol, max_iter)

    fits = workers.map(fit, chunks(count, _LOADINGS_AT_ONCE // (variables * factors)), "Refits", pure=True)
    return correlations.rescaled(Fits.joined(fits))


def _fit_chunk(correlations: Standardized, allowed: Array, starts: Array, tol: float, max_iter: int) -> Fits:
    lower = np.where(np.arange(starts.shape[1]) < allowed.shape[2], UNIQUENESS_FLOOR, -np.inf)
    found = descend(partial(_evaluate, correlations, allowed), starts, lower, tol=tol, max_iter=max_iter)
    uniquenesses, pattern, mixing = _unpacked(found.parameters, *allowed.shape[1:])
    outcome = (found.value, found.converged, found.iterations)
    if mixing is None:
        return Fits.uncorrelated(pattern.mT + 0.0, uniquenesses, *outcome)
    lengths = np.linalg.norm(mixing, axis=2, keepdims=True)
    mixing = mixing / lengths * allowed.any(axis=2, keepdims=True)
    factor_correlations = mixing @ mixing.mT
    diagonal(factor_correlations)[...] = 1.0
    return Fits((pattern * lengths).mT + 0.0, uniquenesses, factor_correlations, *outcome)


def _evaluate(correlations: Standardized, allowed: Array, parameters: Array, which: Array, _: Array | None) -> Point:
    """F, its gradient, and the diagonal of its expected Hessian."""
    uniquenesses, pattern, mixing = _unpacked(parameters, *allowed.shape[1:])
    factors = pattern if mixing is None else mixing.mT @ pattern
    at = likelihood(correlations[which], factors, uniquenesses)
    determined = at.weights @ factors.mT
    if mixing is None:
        slopes = [at.by_loadings * allowed[which]]
        curvatures = [_curvature(diagonal(determined), at.precisions, at.weights)]
    else:
        weighted = pattern / uniquenesses[:, None, :]
        crossed = pattern @ at.weights.mT
        strengths = np.vecdot(pattern, weighted) - np.vecdot(weighted @ factors.mT, crossed)
        slopes = [mixing @ at.by_loadings * allowed[which], pattern @ at.by_loadings.mT]
        curvatures = [
            _curvature(np.vecdot(mixing @ determined, mixing), at.precisions, mixing @ at.weights),
            _curvature(strengths, diagonal(determined), crossed),
        ]
    gradient = packed(at.by_uniquenesses, *slopes)
    return Point(at.value, gradient, packed(at.precisions**2, *curvatures), np.empty((len(which), 0)))


def _curvature(by_row: Array, by_column: Array, crossed: Array) -> Array:
    """tr(Σ⁻¹DΣ⁻¹D) for D = xy' + yx', from x'Σ⁻¹x, y'Σ⁻¹y and x'Σ⁻¹y."""
    return np.asarray(2 * (by_row[:, :, None] * by_column[:, None, :] + crossed**2) + _LEAST_CURVATURE)


def _unpacked(parameters: Array, factors: int, variables: int) -> tuple[Array, Array, Array | None]:
    """Uniquenesses, loadings with a factor in each row, and W if there is one."""
    cut = variables * (factors + 1)
    mixing = parameters[:, cut:].reshape(-1, factors, factors) if parameters.shape[1] > cut else None
    return parameters[:, :variables], parameters[:, variables:cut].reshape(-1, factors, variables), mixing
