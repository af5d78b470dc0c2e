"""Sparse factor analysis by penalized likelihood."""

from functools import partial

import numpy as np

from fa_cli.analyses.commands.penalized.cells import read_grid, requested_cells
from fa_cli.analyses.commands.penalized.tables import loading_path_table, path_table
from fa_cli.analyses.inputs.data import read_data
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_to_fit
from fa_cli.analyses.sample.factor_count import choose_factors
from fa_cli.analyses.solution.bootstrap import check_bootstrap, draws_to_search, loading_stability
from fa_cli.analyses.solution.criterion import correlated_or_not, criterion_of
from fa_cli.analyses.solution.fit_indices import fit_indices
from fa_cli.analyses.solution.naming import as_asked
from fa_cli.analyses.solution.result import factor_result, fitted_model
from fa_cli.analyses.solution.sparsity import sparsity_of, warn_of_collinear_factors, with_criteria
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.penalized import GAMMAS, PenalizedPath, fit_path, reselect
from fa_cli.core.solution.ordering import standard_order
from fa_cli.schema.commands.penalized import PenalizedFit, PenalizedResult, PenalizedSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import UsageError, counted
from fa_cli.schema.table import Table

_MOST_SHRINKAGE = 0.75


def penalized(data: Source, settings: PenalizedSettings, run: Run) -> PenalizedResult:
    """Minimize log|Σ| + tr(Σ⁻¹S) + 2ΣP(|λ|) over a grid of penalties, and report the fit with the best criterion.

    `data` is a DataFrame, an array or a file name, and holds rows or a correlation or covariance matrix.
    """
    return fit(read_data(data, settings, run), read_grid(settings, run), settings, run)


def fit(data: Rows | Matrix, grid: Table | None, settings: PenalizedSettings, run: Run) -> PenalizedResult:
    sample = sample_to_fit(data, settings, run, wide=True)
    n_obs = sample.criterion_rows or sample.require_n_obs(f"Choosing the penalty by {settings.criterion.upper()}")
    factors = choose_factors(sample, settings, run)
    if settings.penalty == "prenet" and factors == 1:
        raise UsageError("--penalty prenet acts on pairs of factors, so it needs -m 2 or more.")
    check_bootstrap(sample, factors, settings)
    rho, gamma = requested_cells(grid, settings, len(sample.variables), factors, n_obs)
    criterion = criterion_of(sample, settings.criterion, factors, run)

    def search(oblique: bool, covariances: Covariances = sample.covariances, stage: str = "fit") -> PenalizedPath:
        return fit_path(
            covariances,
            n_obs,
            factors,
            rng=run.rng(stage),
            oblique=oblique,
            penalty=settings.penalty,
            rho=rho,
            gamma=gamma,
            criterion=criterion.name,
            robust_rows=criterion.robust_rows,
            workers=run.workers,
            starts=settings.starts,
            **settings.limits(),
        )

    path = correlated_or_not(search, settings.oblique, sample, criterion, run)
    cell = path.chosen
    loadings, correlations = path.loadings[cell], path.factor_correlations[cell]
    model = fitted_model(sample, loadings, path.uniquenesses[cell].copy(), settings.scores, correlations)
    model = as_asked(model.transformed(standard_order(loadings, correlations)), run)[0]
    indices = fit_indices(sample, model, int(path.parameters[cell]), run.workers, maximum=path.shrinkage == 1)
    starts = [path.warm_start] + [
        search(path.warm_start.oblique, each, f"draw {number}").warm_start
        for number, each in enumerate(draws_to_search(sample, settings, run))
    ]
    draws, stability = loading_stability(sample, model, partial(reselect, starts, factors), settings, run)
    record = PenalizedFit(
        factors=factors,
        heywood=model.heywood_cases,
        search=path.search,
        rho=path.rho[cell],
        gamma=settings.options()["gamma"].record(float(path.gamma[cell])),
        criterion=settings.criterion,
        shrinkage=path.shrinkage,
        cells=len(path.rho),
        on_grid_edge=_warn_of_edge(path, settings, run),
        sparsity=sparsity_of(model, run),
        indices=with_criteria(indices, criterion, path.criteria, cell),
        bootstrap=draws,
    )
    _report_search(path, factors, settings.criterion, run)
    warn_of_collinear_factors(model, criterion, run, "Use a smaller --rho or fewer factors.")
    tables = {"path": path_table(path), "loading_path": loading_path_table(path, model), **stability}
    return factor_result(PenalizedResult, sample, model, run, record, tables)


def _warn_of_edge(path: PenalizedPath, settings: PenalizedSettings, run: Run) -> bool:
    """Warn if the choice, and every cell that ties with it, is the last of the grid in some direction."""
    values = path.criteria[settings.criterion]
    tied = values == values[path.chosen]
    alike = path.gamma == path.gamma[path.chosen]
    rho, peers = path.rho[path.chosen], alike if len(np.unique(path.rho[alike])) > 1 else np.ones_like(alike)
    lowest, highest = path.rho[peers].min(), path.rho[peers].max()
    counts = np.count_nonzero(path.loadings[path.chosen], axis=1)
    sparsest = counts.max() <= (settings.penalty == "prenet")
    edges = []
    if lowest < highest and (path.rho[tied & peers] == rho).all():
        if 0 < rho == lowest:
            edges.append(("smallest rho", "smaller --rho"))
        if rho == highest and not sparsest:
            edges.append(("largest rho", "larger --rho"))
    least = path.gamma.min()
    concave = settings.penalty in ("mcp", "scad") and GAMMAS[settings.penalty][-1] * 1.05 < least < path.gamma.max()
    if concave and rho > 0 and not sparsest and (path.gamma[tied] == least).all():
        edges.append(("smallest gamma", "smaller --gamma"))
    if edges:
        where, remedy = (" and ".join(words) for words in zip(*edges, strict=True))
        run.warn(
            "grid_edge",
            f"The choice (rho {rho:.4g}, gamma {path.gamma[path.chosen]:.4g}) lies on the edge of the grid, at its "
            f"{where}. A better {settings.criterion.upper()} may lie beyond: try {remedy}.",
        )
    return bool(edges)


def _report_search(path: PenalizedPath, factors: int, criterion: str, run: Run) -> None:
    if path.factors < factors:
        smaller = counted(path.factors, "factor")
        run.note("fewer_factors", f"{criterion.upper()} was lower with {smaller}, so the path is that model's.")
    if path.shrinkage < _MOST_SHRINKAGE:
        run.warn(
            "shrunken_factor",
            f"The penalty has shrunk a factor's loadings to about {path.shrinkage:.0%} of their size, so communalities "
            "are too low and scores too spread. The default --penalty, --rho and --gamma avoid this.",
        )
    if path.converged[path.chosen] and (failed := int((~path.converged).sum())):
        run.warn(
            "cells_not_converged",
            f"The chosen cell converged, but {failed:,} of {len(path.rho):,} did not; the path table marks them. "
            "Raise --max-iter.",
        )
