"""Maximum likelihood with every loading free, for a stack of matrices or of starts."""

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.likelihood.profile import fit_profile, profile_value
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.iteration import StackLoop
from fa_cli.core.numerics.workers import chunks
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR

_CELLS_AT_ONCE = 500_000
_MOST_ROUNDS = 40
_ROUNDS_TO_HALVE = 4
"""A problem is given up when this many rounds have not halved its step."""
_MOST_VARIABLES_COUPLED = 200
_RIDGE = 1e-3


def fit_dense(
    covariances: Covariances,
    factors: int,
    uniquenesses: Array,
    *,
    loadings: Array | None = None,
    tol: float = 1e-6,
    max_iter: int = 500,
    floor: float = UNIQUENESS_FLOOR,
) -> Fits:
    """Minimize F = log|Σ| + tr(Σ⁻¹S), with Σ = ΛΛ' + Ψ, from starting uniquenesses (B, p) or (p,).

    `covariances` is one S or a stack of B, and may be singular. Where every S is near one whose fit is known, as in
    a bootstrap, that fit's `loadings` (p, m), in any rotation, make this several times faster. `tol` is about the
    error left in a standardized parameter. In the B fits Λ'Ψ⁻¹Λ is diagonal, and signs are arbitrary.
    """
    correlations = Standardized.of(covariances, floor=floor)
    start = np.clip(np.atleast_2d(uniquenesses) / correlations.deviations**2, floor, 1.0)
    count, cells = len(start), correlations.values[0].size
    if loadings is None:
        fits = _with_safeguards(correlations, factors, start, tol, max_iter)
    else:
        known = loadings / np.sqrt((start * correlations.deviations**2).mean(axis=0))[:, None]
        parts = chunks(count, _CELLS_AT_ONCE // cells)
        fits = Fits.joined([_nearby(correlations[part], known, start[part], tol, max_iter) for part in parts])
        if len(hard := np.flatnonzero(~fits.converged)):
            fits[hard] = _with_safeguards(correlations[hard], factors, start[hard], tol, max_iter)
    return correlations.rescaled(fits)


def _with_safeguards(correlations: Standardized, factors: int, start: Array, tol: float, max_iter: int) -> Fits:
    parts = chunks(len(start), _CELLS_AT_ONCE // (correlations.values[0].size * factors))
    return Fits.joined([fit_profile(correlations[part], factors, start[part], tol, max_iter)[0] for part in parts])


def _nearby(correlations: Standardized, loadings: Array, uniquenesses: Array, tol: float, max_iter: int) -> Fits:
    """Fits on the correlation scale, from one start's loadings (p, m) and each problem's uniquenesses (B, p).

    `loadings` must be in units of that start's unique deviations, Ψ^-½ Λ. Only converged fits mean anything.
    A round is one step of subspace iteration for the weights W (Λ' spans WS - WΨ) and one of Fisher scoring for Ψ,
    with the information of the known fit, so no p x p matrix is factorized. It has no line search. It is fast where
    every factor is well determined, and gives up on the other problems.
    """
    count, variables = uniquenesses.shape
    basis = np.linalg.qr(loadings)[0]
    projection = np.eye(variables) - basis @ basis.T if variables <= _MOST_VARIABLES_COUPLED else None
    if projection is None:
        inverse = 1 / ((1 - (basis**2).sum(axis=1)) ** 2 + _RIDGE)
    else:
        inverse = np.linalg.inv(projection**2 + _RIDGE * np.eye(variables))
    weights = basis.T / np.sqrt(uniquenesses)[:, None, :]
    unique, current, earlier_size = uniquenesses, correlations, np.full(count, np.inf)
    first_weights, final_weights, final_unique = weights.copy(), weights.copy(), unique.copy()
    loop = StackLoop(count, min(max_iter, _MOST_ROUNDS), results=(final_weights, final_unique))
    for iteration in loop:
        spread = weights * unique[:, None, :]
        common = current.times(weights) - spread
        try:
            undo = np.linalg.inv(common @ weights.mT)
        except np.linalg.LinAlgError:
            break
        residuals = (1 - np.einsum("bkj,bkj->bj", undo @ common, common)) / unique - 1
        step = np.clip(residuals * inverse if projection is None else residuals @ inverse, -0.5, 1.0)
        unique = unique * (1 + step)
        common -= spread * step[:, None, :]
        # The m x m factor changes no span. It keeps W from drifting within its span, so that W converges.
        moved = (spread @ weights.mT @ undo) @ common
        moved /= unique[:, None, :]
        weights -= moved
        size = np.sqrt((np.einsum("bkj,bkj->bj", weights, weights) * unique + step**2).max(axis=1))
        weights = moved
        failed = ~(size < 10) | (unique.min(axis=1) < correlations.floor)
        if iteration % _ROUNDS_TO_HALVE == 1:
            failed |= size > earlier_size / 2
            earlier_size = size
        loop.retire((size < tol) & ~failed, failed, results=(weights, unique))
        weights, unique, earlier_size, current = loop.remaining(weights, unique, earlier_size, current)
    # A problem that failed may have ended at NaN, which would make the factorizations below fail for the whole stack.
    failed = ~loop.converged
    final_weights[failed], final_unique[failed] = first_weights[failed], uniquenesses[failed]
    return _best_in_span(correlations, final_weights, final_unique, loop.converged, loop.iterations)


def _best_in_span(
    correlations: Standardized, weights: Array, uniquenesses: Array, converged: Array, iterations: Array
) -> Fits:
    """The canonical loadings among those that ΨW' spans (Rayleigh-Ritz), and their exact F."""
    spread = weights * uniquenesses[:, None, :]
    whiten = np.linalg.inv(np.linalg.cholesky(spread @ weights.mT))
    values, turn = np.linalg.eigh(whiten @ (correlations.times(weights) @ weights.mT) @ whiten.mT)
    top = np.maximum(values[:, ::-1], 1)
    loadings = (np.sqrt(top - 1)[:, :, None] * turn.mT[:, ::-1]) @ whiten @ spread
    value = profile_value(uniquenesses, top)
    return Fits.uncorrelated(loadings.mT, uniquenesses, value, converged & (top[:, -1] > 1), iterations)
