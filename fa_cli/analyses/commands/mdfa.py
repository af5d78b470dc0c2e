"""Matrix decomposition factor analysis."""

from functools import cache, partial

from fa_cli.analyses.inputs.data import read_data, read_target
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_to_fit, warn_of_unlike_variances
from fa_cli.analyses.sample.factor_count import choose_factors
from fa_cli.analyses.solution.bootstrap import bootstrap, check_bootstrap
from fa_cli.analyses.solution.fit_indices import fit_indices
from fa_cli.analyses.solution.mdfa_scores import exact_score_tables, mdfa_model, need_of_scores, require_exact_scores
from fa_cli.analyses.solution.result import factor_result
from fa_cli.analyses.solution.rotation import rotate_model
from fa_cli.analyses.solution.tables import by_variable
from fa_cli.core.likelihood.criteria import dense_parameters
from fa_cli.core.mdfa import fit_mdfa, refit_mdfa, score_covariances
from fa_cli.schema.commands.mdfa import MdfaResult, MdfaSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import DenseFit
from fa_cli.schema.table import Table, Tables, later


def mdfa(data: Source, settings: MdfaSettings, run: Run) -> MdfaResult:
    """Fit X = FΛ' + UD + E by least squares, with the factor scores F and U as parameters.

    `data` is a DataFrame, an array or a file name, and holds rows or a correlation or covariance matrix.
    """
    return fit(read_data(data, settings, run), read_target(settings, run), settings, run)


def fit(data: Rows | Matrix, target: Table | None, settings: MdfaSettings, run: Run) -> MdfaResult:
    sample = sample_to_fit(data, settings, run, need_of_scores(settings.scores))
    factors = choose_factors(sample, settings, run)
    check_bootstrap(sample, factors, settings)
    warn_of_unlike_variances(sample, run, "the large variables decide the fit")
    if settings.scores == "exact":
        require_exact_scores(sample, factors)
    found = fit_mdfa(
        sample.matrix, factors, rng=run.rng("fit"), workers=run.workers, starts=settings.starts, **settings.limits()
    )
    unrotated = mdfa_model(sample, found.loadings, found.uniquenesses, settings.scores)
    oriented = rotate_model(unrotated, target, settings, run)
    model = oriented.model
    draws, intervals = bootstrap(
        sample, oriented, lambda stack: refit_mdfa(stack.matrix, found.loadings, found.uniquenesses), settings, run
    )
    record = DenseFit(
        factors=factors,
        heywood=model.heywood_cases,
        search=oriented.after(found.search),
        indices=fit_indices(sample, model, dense_parameters(*model.loadings.shape), run.workers, maximum=False),
        rotation=oriented.record,
        bootstrap=draws,
    )
    exact = exact_score_tables(sample, model, run) if settings.scores == "exact" else {}
    tables = {**oriented.tables, **intervals, **exact, **_covariance_tables(model)}
    return factor_result(MdfaResult, sample, model, run, record, tables)


def _covariance_tables(model: FactorModel) -> Tables:
    """X'F/n and X'U/n, where there are few enough variables for a square table."""
    if model.covariances is None or model.uniquenesses is None:
        return {}
    size, names = len(model.factors), model.variables
    both = cache(
        partial(score_covariances, model.covariances, model.loadings, model.uniquenesses, model.factor_correlations)
    )
    return {
        "common_covariances": later(lambda: by_variable(both()[:, :size], names, model.factors)),
        "unique_covariances": later(lambda: by_variable(both()[:, size:], names, names)),
    }
