"""Penalized maximum likelihood over a grid: minimize F + 2ΣP(|λ|) in each cell, and choose one by a criterion.

A cell is one (ρ, γ) of the `grid`. The `search` tries the starts of `moves` in it, each by a `descent` of EM steps.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fa_cli.core.likelihood import BestFit, best_dense, dense_parameters, fit_dense
from fa_cli.core.likelihood.criteria import Criteria, CriterionName, pattern_parameters
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import Search
from fa_cli.core.numerics.workers import SERIAL, Workers
from fa_cli.core.penalized.descent import Solutions
from fa_cli.core.penalized.grid import GAMMAS, PENALTIES, RHO_COUNT, PenaltyName, automatic_grid, default_gammas
from fa_cli.core.penalized.model import Specification
from fa_cli.core.penalized.moves import rotated_starts
from fa_cli.core.penalized.penalties import Penalty
from fa_cli.core.penalized.reselection import WarmStart
from fa_cli.core.penalized.search import SAME_OBJECTIVE, GridSearch

_CRITERION_DIGITS = 6
"""Cells that hold one solution should tie, so that rounding error never chooses among them."""
_CELLS_IN_A_DRAW = 8


@dataclass(frozen=True)
class PenalizedPath:
    """The solution in each of B cells, on the scale of S."""

    rho: Array
    gamma: Array
    loadings: Array
    """(B, p, m)."""
    uniquenesses: Array
    factor_correlations: Array
    objective: Array
    discrepancy: Array
    """F, which is the objective without its penalty."""
    parameters: Array
    criteria: dict[str, Array]
    gradient: Array
    """The largest violation of the stationarity conditions."""
    converged: Array
    chosen: int
    value: float
    """The chosen cell's criterion, with the handicap if it is inadmissible."""
    shrinkage: float
    """The share of its scale that the penalty leaves the chosen cell's most shrunken factor; 1 if none is shrunk."""
    search: Search
    """Of the chosen cell."""
    factors: int
    """The most that any cell was allowed. The columns past these are zero."""
    warm_start: WarmStart


class _Task(NamedTuple):
    spec: Specification
    n_obs: int
    name: PenaltyName
    rho: Array | None
    gamma: Array
    criterion: Criteria
    starts: int | None
    tol: float
    max_iter: int


def fit_path(
    covariances: Covariances,
    n_obs: int,
    factors: int,
    *,
    rng: np.random.Generator,
    oblique: bool = False,
    penalty: PenaltyName = "mcp",
    rho: Array | None = None,
    gamma: Array | None = None,
    criterion: CriterionName = "bic",
    robust_rows: int | None = None,
    starts: int | None = None,
    tol: float = 1e-4,
    max_iter: int = 5000,
    workers: Workers = SERIAL,
) -> PenalizedPath:
    """Minimize F + 2ΣP(|λ|; ρ, γ) in each cell, where F = log|Σ| + tr(Σ⁻¹S), Σ = ΛΦΛ' + Ψ, and Λ is (p, m).

    The cells are the pairs of `rho` and `gamma`, each (B,), or with no `rho`, the automatic grid for each `gamma`.
    The penalty is on standardized loadings. `starts` is the number of random starts in each round of the search.

    Source: Hirose and Yamamoto (2014), as described in Adachi, "A comparison of penalized and penalty-free procedures
    for sparse factor analysis".
    """
    # Once it has freed a block this large, glibc keeps smaller ones instead of faulting them in anew at every step.
    np.empty(2_000_000)
    spec = Specification(Standardized.of(covariances), oblique and factors > 1)
    gamma = default_gammas(penalty, covariances.size, factors, n_obs) if gamma is None else gamma
    chooser = Criteria(criterion, n_obs, (covariances.size, factors), robust_rows)
    task = _Task(spec, n_obs, penalty, rho, gamma, chooser, starts, tol, max_iter)
    dense = best_dense(spec.correlations, factors, rng=rng, workers=workers)
    path = _fit(task, dense, rng, workers)
    # A factor as such is not penalized, so a model with too many may split one in two instead of leaving one empty.
    # Smaller models therefore compete, from the smallest that could win upwards, for as long as they get better.
    smaller: list[PenalizedPath] = []
    for fewer in range(_fewest_factors(task, dense), factors) if rho is None else ():
        smaller.append(_fit(task, best_dense(spec.correlations, fewer, rng=rng, workers=workers), rng, workers))
        if len(smaller) > 1 and smaller[-1].criteria[criterion].min() >= smaller[-2].criteria[criterion].min():
            break
    return min([path, *smaller], key=lambda each: each.value)


def _fewest_factors(task: _Task, dense: BestFit) -> int:
    """How many factors remain if the last is dropped for as long as it improves F little more than chance would."""
    (variables, factors), objective, uniquenesses = dense.loadings.shape, dense.search.objective, dense.uniquenesses
    while factors > 1 + (task.name == "prenet"):
        smaller = fit_dense(task.spec.correlations, factors - 1, uniquenesses.clip(0.1), tol=0.05)
        # A factor of pure noise lowers nF by about 2p, and BIC counts at least one loading and its correlations.
        chance = 2 * variables + (factors if task.spec.oblique else 1) * np.log(task.n_obs)
        if task.n_obs * (smaller.objective[0] - objective) > chance:
            break
        factors, objective, uniquenesses = factors - 1, smaller.objective[0], smaller.uniquenesses[0]
    return int(factors)


def _fit(task: _Task, dense: BestFit, rng: np.random.Generator, workers: Workers) -> PenalizedPath:
    """The path with as many factors as `dense` has."""
    starts = rotated_starts(task.spec, dense, rng)
    if task.rho is None:
        grid = automatic_grid(task.name, task.gamma, task.spec, starts, task.n_obs)
    else:
        grid = PENALTIES[task.name](task.rho, task.gamma)

    def priorities(best: Solutions) -> Array:
        """Shares that favour the cells with the best criterion, since only those can be chosen."""
        shares, values = np.zeros(len(best)), _criteria(task, best[: len(grid)])[1][task.criterion.name]
        shares[: len(grid)] = 1 / (3 + values.argsort(kind="stable").argsort()) ** 1.5
        return shares / float(shares.sum())

    def contending(best: Solutions) -> Array:
        """A mask of the cells that could be chosen, given the error that `tol` leaves."""
        values = _values(task, best[: len(grid)])
        return np.asarray(values - values.min() <= 10 * task.n_obs * task.tol)

    search = GridSearch(task.spec, _with_neighbours(grid, task.name), dense, rng, workers)
    search.begin(starts, task.max_iter)
    search.explore(task.starts, task.tol, task.max_iter, priorities)
    search.converge(len(grid), task.tol, task.max_iter, contending)
    return _path_of(task, grid, search)


def _with_neighbours(grid: Penalty, name: PenaltyName) -> Penalty:
    """The grid, followed if it is small by extra cells around it, which are searched only to give it starts."""
    if len(grid) >= RHO_COUNT:
        return grid
    gamma = np.concatenate([np.tile(grid.gamma, 5), np.full(3 * len(grid), GAMMAS[name][0])])
    return replace(grid, rho=np.outer([1, 0.5, 0.7, 1.4, 2, 0.15, 0.4, 1], grid.rho).ravel(), gamma=gamma)


def _criteria(task: _Task, best: Solutions) -> tuple[Array, dict[str, Array]]:
    """The number of parameters of each solution, and each criterion."""
    loadings, discrepancy = best.models.loadings.mT != 0, best.discrepancy + task.spec.correlations.log_variances
    # With too few zeros to fix the rotation, a solution has no more parameters than the dense model.
    most = np.array([dense_parameters(best.models.variables, used) for used in range(best.models.factors + 1)])
    counts = np.minimum(pattern_parameters(loadings, oblique=task.spec.oblique), most[loadings.any(axis=1).sum(axis=1)])
    criteria = task.criterion.of(discrepancy, counts, loadings)
    return counts, {name: values.round(_CRITERION_DIGITS) for name, values in criteria.items()}


def _values(task: _Task, best: Solutions) -> Array:
    """The criterion that chooses, with the handicap of an inadmissible solution."""
    handicaps = task.criterion.handicaps(best.models.loadings.mT, best.models.factor_correlations)
    return np.asarray(_criteria(task, best)[1][task.criterion.name] + handicaps)


def _path_of(task: _Task, grid: Penalty, search: GridSearch) -> PenalizedPath:
    best, correlations = search.best[: len(grid)], task.spec.correlations
    parameters, criteria = _criteria(task, best)
    values = _values(task, best)
    chosen = int(values.argmin())
    reached = np.concatenate([objectives[cells == chosen] for cells, objectives in search.attempts])
    at_best = int((reached <= best.objective[chosen] + SAME_OBJECTIVE).sum())
    sizes = np.abs(best.models.loadings[chosen, None])
    # At a stationary point, a factor's expected variance exceeds 1 by the penalty's slope in its scale.
    scale_slope = np.vecdot(sizes, grid[chosen : chosen + 1].slopes(sizes)).max()
    fits = correlations.rescaled(best.as_fits(task.criterion.shape[1], task.tol))
    near, oblique = _around(grid, values == values[chosen]), task.spec.oblique
    return PenalizedPath(
        rho=grid.rho,
        gamma=grid.gamma,
        loadings=fits.loadings,
        uniquenesses=fits.uniquenesses,
        factor_correlations=fits.factor_correlations,
        objective=fits.objective,
        discrepancy=best.discrepancy + correlations.log_variances,
        parameters=parameters,
        criteria=criteria,
        gradient=best.gradient,
        converged=fits.converged,
        chosen=chosen,
        value=float(values[chosen]),
        shrinkage=float((1 + scale_slope) ** -0.5),
        search=Search(
            objective=float(fits.objective[chosen]),
            converged=bool(fits.converged[chosen]),
            iterations=int(best.iterations[chosen]),
            # The cell's own descent, from the first start or a borrowed solution, counts as one.
            starts=len(reached) + 1,
            starts_at_best=at_best + 1,
        ),
        factors=best.models.factors,
        warm_start=WarmStart(grid[near], best.models[near], oblique, partial(_values, task)),
    )


def _around(grid: Penalty, tied: Array) -> Array:
    """The cells with the γ of the first of the `tied`, and a ρ nearest to theirs."""
    alike = grid.gamma == grid.gamma[tied.argmax()]
    return np.lexsort((np.abs(grid.rho - grid.rho[tied & alike].mean()), ~alike))[:_CELLS_IN_A_DRAW]
