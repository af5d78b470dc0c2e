"""Maximum likelihood with some loadings fixed at zero."""

import numpy as np

from fa_cli.core.arrays import Array, diagonal, symmetric_power
from fa_cli.core.descent import Point, descend
from fa_cli.core.likelihood.covariances import Correlations
from fa_cli.core.likelihood.fits import UNIQUENESS_FLOOR, Fits
from fa_cli.core.likelihood.objective import likelihood
from fa_cli.core.parallel import SERIAL, Workers, chunks

_LOADINGS_AT_ONCE = 20_000
_LEAST_CURVATURE = 0.02


def fit_pattern(
    covariances: Array,
    loadings: Array,
    uniquenesses: Array,
    factor_correlations: Array | None = None,
    *,
    root: bool = False,
    tol: float = 1e-6,
    max_iter: int = 2000,
    workers: Workers = SERIAL,
) -> Fits:
    """Fit each start's pattern of zeros to one S (p, p), or to a root of it (rows, p).

    The starts are loadings (B, p, m), uniquenesses (B, p) and Φ (B, m, m); without Φ the factors stay
    uncorrelated. Φ is sought as WW', so it stays positive semidefinite and may end singular.
    """
    correlations = Correlations.of(covariances, root=root)
    count, variables, factors = loadings.shape
    uniquenesses = np.broadcast_to(uniquenesses, (count, variables))

    def fit(part: slice) -> Fits:
        mixing = None if factor_correlations is None else symmetric_power(factor_correlations[part], 0.5)
        return _fit_chunk(correlations, loadings[part], uniquenesses[part], mixing, tol, max_iter)

    return Fits.joined(list(workers.stream(fit, chunks(count, _LOADINGS_AT_ONCE // (variables * factors)))))


def _fit_chunk(
    correlations: Correlations, loadings: Array, uniquenesses: Array, mixing: Array | None, tol: float, max_iter: int
) -> Fits:
    count, variables, size = loadings.shape
    deviations = correlations.deviations[0]
    allowed = np.ascontiguousarray(loadings.mT != 0)
    cut = variables * (size + 1)

    def split(parameters: Array) -> tuple[Array, Array, Array]:
        rows = len(parameters)
        pattern = parameters[:, variables:cut].reshape(rows, size, variables)
        return parameters[:, :variables], pattern, parameters[:, cut:].reshape(rows, size, size * (mixing is not None))

    def evaluate(parameters: Array, which: Array, _: Array | None) -> Point:
        unique, pattern, mix = split(parameters)
        factors = pattern if mixing is None else mix.mT @ pattern
        at = likelihood(correlations, factors, unique)
        # Curvatures are the diagonal of the expected Hessian.
        determined = at.weights @ factors.mT
        if mixing is None:
            slopes = [at.by_loadings * allowed[which]]
            bends = [_loading_curvature(diagonal(determined), at.precisions, at.weights)]
        else:
            slopes = [mix @ at.by_loadings * allowed[which], pattern @ at.by_loadings.mT]
            crossed = pattern @ at.weights.mT
            strength = np.vecdot(
                pattern, pattern / unique[:, None, :] - (pattern / unique[:, None, :]) @ factors.mT @ at.weights
            )
            bends = [
                _loading_curvature(np.vecdot(mix @ determined, mix), at.precisions, mix @ at.weights),
                _loading_curvature(strength, diagonal(determined), crossed),
            ]
        gradient, curvature = _packed(at.by_uniquenesses, *slopes), _packed(at.precisions**2, *bends)
        return Point(at.value, gradient, curvature, np.empty((len(which), 0)))

    start = _packed(uniquenesses / deviations**2, loadings.mT / deviations, *([] if mixing is None else [mixing]))
    lower = np.where(np.arange(start.shape[1]) < variables, UNIQUENESS_FLOOR, -np.inf)
    found = descend(evaluate, start, lower, tol=tol, max_iter=max_iter)
    unique, pattern, mix = split(found.parameters)
    factor_correlations = np.tile(np.eye(size), (count, 1, 1))
    if mixing is not None:
        lengths = np.linalg.norm(mix, axis=2, keepdims=True)
        pattern, mix = pattern * lengths, mix / lengths * allowed.any(axis=2, keepdims=True)
        factor_correlations = mix @ mix.mT
        diagonal(factor_correlations)[...] = 1.0
    return Fits(
        np.where(allowed, pattern * deviations, 0.0).mT,
        unique * deviations**2,
        factor_correlations,
        found.value + correlations.log_variances,
        found.converged,
        found.iterations,
    )


def _loading_curvature(by_row: Array, by_column: Array, crossed: Array) -> Array:
    curvature: Array = 2 * (by_row[:, :, None] * by_column[:, None, :] + crossed**2) + _LEAST_CURVATURE
    return curvature


def _packed(*parts: Array) -> Array:
    return np.concatenate([part.reshape(len(part), part[0].size) for part in parts], axis=1)
