"""Fitting MDFA from S: minimize ‖X - FΛ' - UD‖²/n over Λ, diagonal D, and scores with [F U]'[F U] = nI."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.arrays import Array, diagonal, to_correlation
from fa_cli.core.mdfa.criterion import Criterion
from fa_cli.core.mdfa.fixed_point import fixed_point
from fa_cli.core.mdfa.minimize import MAX_ITER, TOL, MdfaFits, minimize, same_loss
from fa_cli.core.parallel import SERIAL, Workers, chunks

_SMALL = 50
"""Up to this many variables, an eigendecomposition costs little."""
_MOST_DEFAULT_STARTS, _FEWEST_DEFAULT_STARTS = 32, 4
_LIKE_VARIANCES = 10
"""Past this ratio of variances, large variables can take factors for themselves, and optima multiply."""
_FIRST_HEAT_TOL, _FIRST_HEAT_MARGIN, _SECOND_HEAT_TOL = 1e-3, 5e-3, 1e-5
_CELLS_AT_ONCE = 10_000


@dataclass(frozen=True)
class MdfaFit:
    """The best of the starts. The loadings (p, m) are on their principal axes."""

    loadings: Array
    uniquenesses: Array
    loss: float
    converged: bool
    iterations: int
    starts: int
    starts_at_best: int


def fit_mdfa(
    covariances: Array,
    factors: int,
    *,
    rng: np.random.Generator,
    starts: int | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    workers: Workers = SERIAL,
) -> MdfaFit:
    """Fit a positive definite S. By default one start is enough if it ends at a regular optimum; else many compete."""
    variances = diagonal(covariances)
    if starts in (None, 1) and variances.max() <= _LIKE_VARIANCES * variances.min():
        fits = fixed_point(covariances[None], _quick_start(covariances, factors, rng), tol=tol, max_iter=max_iter)
        if fits.converged[0]:
            return _reported(fits, 1, 1)
    if starts is None:
        starts = int(
            np.clip(_MOST_DEFAULT_STARTS * _SMALL / len(variances), _FEWEST_DEFAULT_STARTS, _MOST_DEFAULT_STARTS)
        )
    criterion = Criterion.of(covariances)
    parts = chunks(starts, _CELLS_AT_ONCE // covariances.size)
    streams = rng.spawn(len(parts))

    def first_heat(index: int) -> MdfaFits:
        loadings, uniquenesses = _varied_starts(covariances, factors, parts[index], streams[index])
        return minimize(criterion, loadings, uniquenesses, tol=max(tol, _FIRST_HEAT_TOL), max_iter=max_iter)

    def continued(fits: MdfaFits, tol: float) -> MdfaFits:
        left = max(0, max_iter - int(fits.iterations.min()))
        better = minimize(criterion, fits.loadings, fits.uniquenesses, tol=tol, max_iter=left, fresh=False)
        better.iterations[...] += fits.iterations
        return better

    fits = MdfaFits.joined(workers.map(first_heat, range(len(parts)), "Starts"))
    fits = fits[fits.loss <= fits.loss.min() + _FIRST_HEAT_MARGIN * np.median(variances)]
    parts = chunks(len(fits.loss), _CELLS_AT_ONCE // covariances.size)
    fits = MdfaFits.joined(
        workers.map(lambda part: continued(fits[part], max(tol, _SECOND_HEAT_TOL)), parts, "Best starts")
    )
    at_best = int((fits.loss <= fits.loss.min() + 10 * same_loss(variances)).sum())
    # The loss is flat in these cases, so a small gradient is not yet a small error. Go further if rounding allows.
    best = continued(fits[fits.loss.argmin(axis=0, keepdims=True)], tol / 30)
    return _reported(best if best.converged[0] else continued(best, tol), starts, at_best)


def refit_mdfa(
    covariances: Array, loadings: Array, uniquenesses: Array, *, tol: float = 1e-6, max_iter: int = MAX_ITER
) -> MdfaFits:
    """Fit each S of a stack (B, p, p) from the one start given, or from a stack of starts."""
    count = len(covariances)
    loadings = np.broadcast_to(loadings, (count, *loadings.shape[-2:]))
    uniquenesses = np.broadcast_to(uniquenesses, loadings.shape[:2])
    parts = chunks(count, 4 * _CELLS_AT_ONCE // covariances[0].size)
    fits = MdfaFits.joined(
        [fixed_point(covariances[part], loadings[part], tol=tol, max_iter=max_iter) for part in parts]
    )
    if (hard := ~fits.converged).any():
        criterion = Criterion.of(covariances[hard])
        fits[hard] = minimize(criterion, loadings[hard], uniquenesses[hard], tol=tol, max_iter=max_iter)
    return fits


def _reported(fits: MdfaFits, starts: int, at_best: int) -> MdfaFit:
    loadings = fits.loadings[0]
    loadings = loadings @ np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1]
    loss, converged, iterations = float(fits.loss[0]), bool(fits.converged[0]), int(fits.iterations[0])
    return MdfaFit(loadings, fits.uniquenesses[0], loss, converged, iterations, starts, at_best)


def _quick_start(covariances: Array, factors: int, rng: np.random.Generator) -> Array:
    """A stack of one. With many variables, a few rounds of subspace iteration stand in for the eigenvectors."""
    variables = len(covariances)
    if variables <= _SMALL:
        return _principal_loadings(covariances, factors, _unexplained(covariances)[None])
    correlations = to_correlation(covariances)
    basis = rng.standard_normal((variables, min(variables, 2 * factors + 5)))
    for _ in range(2):
        basis = np.linalg.qr(correlations @ (correlations @ basis))[0]
    values, vectors = np.linalg.eigh(basis.T @ correlations @ basis)
    rest = (variables - values[-factors:].sum()) / (variables - factors)
    loadings: Array = basis @ vectors[:, -factors:] * np.sqrt(np.maximum(values[-factors:] - rest, 1e-3))
    return (loadings * np.sqrt(diagonal(covariances))[:, None])[None]


def _varied_starts(covariances: Array, factors: int, part: slice, rng: np.random.Generator) -> tuple[Array, Array]:
    """Principal components in random metrics. Rival optima differ mostly in which variables have a factor to
    themselves, so some variables get a large weight. The very first start is the plain one.
    """
    variances = diagonal(covariances)
    shape = (part.stop - part.start, len(variances))
    shares = rng.uniform(0.3, 1, shape) * np.where(rng.random(shape) < factors / (2 * len(variances)), 0.05, 1)
    # Between the metric that ignores the variables' units and the one that takes them as they are.
    shares /= (variances / variances.mean()) ** rng.random((shape[0], 1))
    if part.start == 0:
        shares[0] = 1.0
    loadings = _principal_loadings(covariances, factors, shares * _unexplained(covariances))
    return loadings, variances - np.vecdot(loadings, loadings)


def _unexplained(covariances: Array) -> Array:
    """Each variable's variance given all others."""
    unexplained: Array = diagonal(covariances) / diagonal(np.linalg.inv(to_correlation(covariances)))
    return unexplained


def _principal_loadings(covariances: Array, factors: int, metrics: Array) -> Array:
    """The most likely loadings if the uniquenesses were proportional to each row of `metrics`."""
    roots = np.sqrt(metrics)[:, :, None]
    values, vectors = np.linalg.eigh(covariances / roots / roots.mT)
    strengths = values[:, -factors:] - values[:, :-factors].mean(axis=1, keepdims=True)
    loadings: Array = roots * vectors[:, :, -factors:] * np.sqrt(np.maximum(strengths, 1e-3))[:, None, :]
    return loadings
