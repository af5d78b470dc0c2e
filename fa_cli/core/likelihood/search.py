"""The dense fit from several starts."""

from dataclasses import replace

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.likelihood.profile import fit_profile
from fa_cli.core.likelihood.screening import screened
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal, least_pivot
from fa_cli.core.numerics.search import BestFit, Search
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR

_SAME_OBJECTIVE = 1e-7
_ROUNDING = 1e-13
_MOST_VARIABLES_INVERTED = 500
_CELLS_AT_ONCE = 100_000
_FEW_VARIABLES = 64
_NEAR_HEYWOOD = 0.02
_CLEAR_EIGENVALUE, _STRONG_EIGENVALUE = 2.5, 3.0
_CLEAR_LEAD = 1.7


def best_dense(
    covariances: Covariances,
    factors: int,
    *,
    rng: np.random.Generator,
    starts: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 500,
    floor: float = UNIQUENESS_FLOOR,
    workers: Workers = SERIAL,
) -> BestFit:
    """The Λ (p, m) and diagonal Ψ that minimize F = log|Σ| + tr(Σ⁻¹S) for one S, with Σ = ΛΛ' + Ψ.

    This is the estimate of R's `factanal`. Without `starts` it tries one, and screens many more if that fit
    shows signs of other optima.
    """
    correlations = Standardized.of(covariances, floor=floor)
    rows, variables = covariances.values.shape[-2:]

    def fit_all(points: Array) -> list[Fits]:
        parts = chunks(len(points), _CELLS_AT_ONCE // (covariances.values.size * factors)) if len(points) else []
        return workers.map(
            lambda part: fit_profile(correlations, factors, points[part], tol, max_iter)[0], parts, "Starts", pure=True
        )

    ceilings = unexplained_shares(correlations)
    usual = np.array([(1 - 0.5 * factors / variables) * ceilings, np.ones(variables)])
    if starts is None:
        first, eigenvalues = fit_profile(correlations, factors, usual[:1], tol, max_iter)
        if _settled(first, eigenvalues[0], rows):
            return best_of(correlations.rescaled(first))
        # A last factor that is mostly noise has many rivals.
        count = 8 if variables > _FEW_VARIABLES else 64 if eigenvalues[0, -2] < _STRONG_EIGENVALUE else 24
    points = np.vstack([usual, random_starts(rng, ceilings, factors, max((starts or count) - 2, 0))])
    if starts is not None:
        return best_of(correlations.rescaled(Fits.joined(fit_all(points[:starts]))))
    points, reached = points[1:], np.ones(count, dtype=int)
    if variables <= _FEW_VARIABLES:
        points, reached = screened(correlations, factors, points, first, rng)
    fits = Fits.joined([first, *fit_all(points)])[np.arange(len(reached)).repeat(reached)]
    best = best_of(correlations.rescaled(fits))
    return replace(best, search=replace(best.search, starts=count))


def best_of(fits: Fits, unit: float = 1.0) -> BestFit:
    """The earliest of the starts that reached the lowest objective, so that rounding error never decides.

    `unit` is the size of the objective's smallest terms.
    """
    at_best = fits.objective <= fits.objective.min() + max(_SAME_OBJECTIVE * unit, _ROUNDING)
    best = int((at_best * (1 + fits.converged)).argmax())
    outcome = float(fits.objective[best]), bool(fits.converged[best]), int(fits.iterations[best])
    return BestFit(fits.loadings[best], fits.uniquenesses[best], Search(*outcome, len(at_best), int(at_best.sum())))


def unexplained_shares(correlations: Standardized) -> Array:
    """1 - R² of each variable on the rest or, where that is costly or undefined, on its closest neighbour."""
    matrix = correlations.values[0]
    if correlations.is_root:
        return np.full(matrix.shape[1], 0.5)
    if len(matrix) <= _MOST_VARIABLES_INVERTED and least_pivot(matrix) > 1e-10:
        return 1 / diagonal(np.linalg.inv(matrix))
    squares = matrix**2
    diagonal(squares)[...] = 0
    return np.asarray(np.maximum(1 - squares.max(axis=1), UNIQUENESS_FLOOR))


def random_starts(rng: np.random.Generator, ceilings: Array, factors: int, count: int) -> Array:
    """Uniquenesses to start from, (count, p).

    With few variables, local optima mostly differ in their Heywood cases, so every other start gives some
    variables a factor each. With many, they differ in which factor is left out, and a jitter finds those best.
    """
    if len(ceilings) > _FEW_VARIABLES:
        return ceilings * rng.lognormal(0.0, 0.3, (count, len(ceilings)))
    shares = rng.uniform(0.02, 1.0, (count, len(ceilings)))
    has_own_factor = shares.argsort(axis=1) < rng.integers(1, factors + 1, (count, 1))
    shares[1::2] = np.where(has_own_factor, 0.03, 0.9)[1::2]
    return np.asarray(shares * ceilings)


def _settled(fit: Fits, eigenvalues: Array, rows: int) -> bool:
    """Whether one start gave a proper solution, whose last factor is clearly stronger than the next."""
    last, following = eigenvalues[-2:]
    variables = fit.uniquenesses.shape[1]
    if not fit.converged[0] or fit.uniquenesses.min() < _NEAR_HEYWOOD:
        return False
    if variables > _FEW_VARIABLES:
        # Here optima differ by much only if a real factor was left out: one above the Marchenko-Pastur edge.
        return bool(following < 1.1 * (1 + np.sqrt(variables / rows)) ** 2)
    # The next factor has not lowered its variables' uniquenesses, so the last is measured as if it had not either.
    squares = fit.loadings[0, :, -1] ** 2
    is_clear = (squares / (squares + fit.uniquenesses[0])).sum() > _CLEAR_LEAD * (following - 1)
    return bool(is_clear and last > max(_CLEAR_EIGENVALUE, 4.0 * following * (following > _CLEAR_EIGENVALUE)))
