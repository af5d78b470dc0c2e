"""Sparse factor analysis by cardinality-constrained MDFA."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fa_cli.analyses.inputs.data import read_data
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_to_fit, warn_of_unlike_variances
from fa_cli.analyses.sample.factor_count import choose_factors
from fa_cli.analyses.solution.bootstrap import check_bootstrap, draws_to_search, loading_stability
from fa_cli.analyses.solution.criterion import correlated_or_not, criterion_of
from fa_cli.analyses.solution.fit_indices import fit_indices
from fa_cli.analyses.solution.mdfa_scores import exact_score_tables, mdfa_model, need_of_scores, require_exact_scores
from fa_cli.analyses.solution.naming import as_asked
from fa_cli.analyses.solution.result import factor_result
from fa_cli.analyses.solution.sparsity import sparsity_of, warn_of_collinear_factors, with_criteria
from fa_cli.analyses.solution.tables import model_tables
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import SERIAL
from fa_cli.core.solution.ordering import standard_order
from fa_cli.core.sparse import SparsePath, default_starts, fit_sparse, most_loadings
from fa_cli.core.sparse.criterion import RefitCriterion, Refitted
from fa_cli.core.sparse.reselection import reselect, searched
from fa_cli.core.sparse.starts import Starts
from fa_cli.schema.commands.sparse import SparseFit, SparseResult, SparseSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import UsageError, counted, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.limits import MOST_LOADINGS_IN_SEARCH, MOST_WORK_IN_SEARCH
from fa_cli.schema.table import ColumnLike, Table


def sparse(data: Source, settings: SparseSettings, run: Run) -> SparseResult:
    """Fit MDFA with exactly c nonzero loadings, and choose c by the maximum likelihood refit of each pattern.

    `data` is a DataFrame, an array or a file name, and holds rows or a correlation or covariance matrix.
    """
    _refuse_conflicts(settings)
    return fit(read_data(data, settings, run), settings, run)


def fit(data: Rows | Matrix, settings: SparseSettings, run: Run) -> SparseResult:
    sample = sample_to_fit(data, settings, run, need_of_scores(settings.scores))
    if settings.cardinality is None:
        sample.require_n_obs(f"Choosing the number of loadings by {settings.criterion.upper()}")
    factors = choose_factors(sample, settings, run)
    _refuse_sizes(settings, len(sample.variables), factors)
    warn_of_unlike_variances(sample, run, "the zeros will follow the units")
    if settings.scores == "exact":
        require_exact_scores(sample, factors)
    check_bootstrap(sample, factors, settings)
    criterion, oblique = criterion_of(sample, settings.criterion, factors, run), settings.oblique
    if oblique is None and (settings.cardinality or 0) > most_loadings(*criterion.shape, oblique=True):
        oblique, run.reasons["oblique"] = False, "so many loadings leave correlations unidentified"

    def search(oblique: bool) -> SparsePath:
        return fit_sparse(
            sample.matrix,
            criterion.n_obs,
            factors,
            rng=run.rng("fit"),
            oblique=oblique,
            criterion=criterion.name,
            robust_rows=criterion.robust_rows,
            cardinality=settings.cardinality,
            every=settings.all_cardinalities,
            workers=run.workers,
            starts=settings.starts,
            **settings.limits(),
        )

    path = correlated_or_not(search, oblique, sample, criterion, run)
    found, row = _estimates(path.estimates), path.chosen
    model = mdfa_model(sample, found["loadings"], found["uniquenesses"], settings.scores, found["factor_correlations"])
    order = standard_order(found["loadings"], found["factor_correlations"])
    model, asked = as_asked(model.transformed(order), run)
    refit = replace(model, scoring=None, **_estimates(path.refit)).transformed(order @ asked)
    by_refit = RefitCriterion(sample.covariances, criterion, path.oblique, SERIAL)
    starts, rng = settings.starts or default_starts(len(sample.variables)), run.rng("searches of draws")
    known = [
        searched(replace(by_refit, covariances=each), starts, settings.cardinality, rng)
        for each in draws_to_search(sample, settings, run)
    ]
    select = partial(
        reselect, by_refit, Refitted.joined([path.refit, *known]), starts, settings.cardinality is not None
    )
    draws, stability = loading_stability(sample, refit, select, settings, run)
    record = SparseFit(
        factors=factors,
        heywood=model.heywood_cases,
        search=path.search,
        cardinality=path.cardinalities[row],
        cardinalities_fitted=int(np.isfinite(path.loss).sum()),
        cardinalities_ruled_out=int(_ruled_out(path).sum()),
        sparsity=sparsity_of(model, run),
        indices=with_criteria(
            fit_indices(sample, refit, int(path.parameters[row]), run.workers), criterion, path.criteria, row
        ),
        bootstrap=draws,
    )
    warn_of_collinear_factors(model, criterion, run, "Use fewer factors or fewer loadings.")
    _warn_of_refit(model, refit, run)
    if not path.lowest_loss:
        run.note(
            "likelier_pattern",
            f"This pattern has the best {settings.criterion.upper()}, though another with as many loadings may have a "
            f"lower loss. --cardinality {record.cardinality} gives the lowest.",
        )
    elif path.search.starts_at_best == 1 < path.search.starts:
        run.note(
            "rare_pattern",
            "Only one start reached this pattern, so another --seed may give another that fits about as well. "
            "More --starts make the choice steadier.",
        )
    of_refit = model_tables(refit)
    tables = {
        "path": _path_table(path),
        **stability,
        **{f"refit_{name}": of_refit[name] for name in ("loadings", "uniquenesses", "factor_correlations")},
        **(exact_score_tables(sample, model, run) if settings.scores == "exact" else {}),
    }
    return factor_result(SparseResult, sample, model, run, record, tables)


def _estimates(fit: Starts) -> dict[str, Any]:
    return {name: getattr(fit, name)[0] for name in ("loadings", "uniquenesses", "factor_correlations")}


def _refuse_conflicts(settings: SparseSettings) -> None:
    if settings.cardinality is None:
        return
    if settings.all_cardinalities:
        raise UsageError("--cardinality fits one number of loadings, and --all-cardinalities every one. Give only one.")
    if settings.criterion not in ("ric", "bic"):
        raise UsageError("--criterion chooses the number of loadings, which --cardinality has fixed. Give only one.")


def _refuse_sizes(settings: SparseSettings, variables: int, factors: int) -> None:
    most = most_loadings(variables, factors, oblique=bool(settings.oblique))
    size = f"{variables:,} variables and {counted(factors, 'factor')}"
    if settings.cardinality is not None and settings.cardinality > most:
        raise UsageError(
            f"With {size}, at most {most:,} loadings are identified, not {settings.cardinality:,}. "
            f"Use --cardinality {most} or fewer."
        )
    starts = settings.starts or default_starts(variables)
    counts = most - variables + 1 if settings.all_cardinalities else min(2 * starts + 1, most)
    if (fits := starts * counts) * variables**3 > MOST_WORK_IN_SEARCH:
        raise UsageError(
            f"A search with {size} would make about {fits:,} fits, and the limit with so many variables is "
            f"{MOST_WORK_IN_SEARCH // variables**3:,.0f}. Drop --all-cardinalities and --starts, or use fa penalized."
        )
    if (held := 2 * fits * variables * factors) > MOST_LOADINGS_IN_SEARCH:
        raise UsageError(
            f"A search with {size} could hold {held:,} loadings, and the limit is {MOST_LOADINGS_IN_SEARCH:,}. "
            "Use fewer --starts or factors, one --cardinality, or fa penalized."
        )


def _warn_of_refit(model: FactorModel, refit: FactorModel, run: Run) -> None:
    if names := [name for name in refit.heywood_cases if name not in model.heywood_cases]:
        run.warn(
            "refit_heywood",
            f"Heywood case in the maximum likelihood refit: next to no unique variance is left for {listed(names)}, "
            "so the fit indices are approximate.",
        )


def _ruled_out(path: SparsePath) -> Array:
    return np.asarray(np.isnan(path.loss) & (path.bound > path.value))


def _path_table(path: SparsePath) -> Table:
    statuses = {"ruled_out": _ruled_out(path), "skipped": np.isnan(path.loss), "fitted": path.converged == 1}
    columns: dict[str, ColumnLike] = {
        "cardinality": path.cardinalities,
        "loss": path.loss,
        **{str(name): values for name, values in path.criteria.items()},
        "bound": path.bound,
        "status": np.select(list(statuses.values()), list(statuses), "not_converged"),
        "factors": path.factors,
        "candidate_loss": path.candidate_loss,
        "discrepancy": path.discrepancy,
        "parameters": path.parameters,
        "chosen": np.arange(len(path.loss)) == path.chosen,
        "screened": path.screened,
    }
    return Table.of({}, columns)
