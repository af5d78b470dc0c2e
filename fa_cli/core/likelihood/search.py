"""The dense fit from several starts."""

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.likelihood.profile import fit_profile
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
_CLEAR_EIGENVALUE = 2.5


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

    This is the estimate of R's `factanal`. Without `starts` it tries one or two, and more only if their fits
    show signs of other optima.
    """
    correlations = Standardized.of(covariances, floor=floor)
    rows, variables = covariances.values.shape[-2:]

    def fit_all(points: Array) -> list[tuple[Fits, Array]]:
        parts = chunks(len(points), _CELLS_AT_ONCE // (covariances.values.size * factors))
        return workers.map(
            lambda part: fit_profile(correlations, factors, points[part], tol, max_iter), parts, "Starts", pure=True
        )

    ceilings = unexplained_shares(correlations)
    usual = np.stack([(1 - 0.5 * factors / variables) * ceilings, np.ones(variables)])
    first = min(starts or (2 if variables <= _FEW_VARIABLES else 1), 2)
    outcomes = fit_all(usual[:first])
    if starts is None:
        settled = _settled(Fits.joined([fits for fits, _ in outcomes]), outcomes[0][1][0], rows)
        starts = first if settled else 32 if variables <= 32 else 12 if variables <= _FEW_VARIABLES else 8
    if starts > first:
        outcomes += fit_all(np.vstack([usual[first:], random_starts(rng, ceilings, factors, starts - 2)]))
    return best_of(correlations.rescaled(Fits.joined([fits for fits, _ in outcomes])))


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


def _settled(fits: Fits, eigenvalues: Array, rows: int) -> bool:
    """Whether the first starts agree on a proper solution, whose last factor is clearly stronger than the next."""
    last, following = eigenvalues[-2:]
    variables = fits.uniquenesses.shape[1]
    if not fits.converged.all() or np.ptp(fits.objective) > _SAME_OBJECTIVE or fits.uniquenesses.min() < _NEAR_HEYWOOD:
        return False
    if variables > _FEW_VARIABLES:
        # Here optima differ by much only if a real factor was left out: one above the Marchenko-Pastur edge.
        return bool(following < 1.1 * (1 + np.sqrt(variables / rows)) ** 2)
    return bool(last > max(_CLEAR_EIGENVALUE, (1.3 if following < _CLEAR_EIGENVALUE else 4.0) * following))
