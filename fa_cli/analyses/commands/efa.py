"""Classical exploratory factor analysis."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from fa_cli.analyses.inputs.data import read_data, read_target
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_to_fit, warn_of_unlike_variances
from fa_cli.analyses.sample.choice import Need
from fa_cli.analyses.sample.factor_count import choose_factors
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.sample.variance import unsmoothed_correlations, wlsmv_weights
from fa_cli.analyses.solution.bootstrap import bootstrap, check_bootstrap
from fa_cli.analyses.solution.fit_indices import fit_indices, srmr
from fa_cli.analyses.solution.reliability import reliability_tables
from fa_cli.analyses.solution.result import factor_result, fitted_model
from fa_cli.analyses.solution.rotation import rotate_model
from fa_cli.core.least_squares import MOST_VARIANCE_RATIO, best_least_squares, fit_least_squares, principal_components
from fa_cli.core.likelihood import BestFit, Fits, best_dense, dense_parameters, fit_dense
from fa_cli.core.likelihood.search import best_of
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.reliability import LEAST_LOADING
from fa_cli.core.solution.scores import component_scoring
from fa_cli.core.weighted_least_squares import best_weighted, fit_weighted
from fa_cli.schema.commands.efa import EfaFit, EfaResult, EfaSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import DataError, UsageError, listed
from fa_cli.schema.factors import FactorModel, rotated_general
from fa_cli.schema.limits import MOST_VARIABLES_WITH_INFLUENCES
from fa_cli.schema.results.fit import FitIndices
from fa_cli.schema.settings.common import Limits
from fa_cli.schema.table import Table, Tables, later

_DRAW_TOLERANCE = 1e-5
_NEEDS = {
    "pca": Need("pearson", "components are sums of the variables as they stand"),
    "wlsmv": Need("polychoric", "WLSMV is for ordinal items"),
}
_UNUSED = {"paf": ("starts",), "pca": ("starts", "tol", "max_iter", "scores")}


def efa(data: Source, settings: EfaSettings, run: Run) -> EfaResult:
    """Fit Σ = ΛΦΛ' + Ψ by maximum likelihood, minres, principal axes or WLSMV, or take principal components.

    `data` is a DataFrame, an array or a file name, and holds rows or a correlation or covariance matrix.
    """
    if unused := settings.given(_UNUSED.get(settings.method, ())):
        why = "has one start" if settings.method == "paf" else "has a closed form, and exact scores"
        raise UsageError(f"{unused[0]} does not apply to --method {settings.method}, which {why}. Drop it.")
    if settings.method != "ml" and settings.given(["min_uniqueness"]):
        raise UsageError("--min-uniqueness applies only to --method ml. Drop it.")
    return fit(read_data(data, settings, run), read_target(settings, run), settings, run)


def fit(data: Rows | Matrix, target: Table | None, settings: EfaSettings, run: Run) -> EfaResult:
    common_factors = settings.method != "pca"
    sample = sample_to_fit(
        data, settings, run, _NEEDS.get(settings.method), wide=True, constant_sum=settings.method == "pca"
    )
    factors = choose_factors(sample, settings, run, most=None if common_factors else len(sample.variables))
    check_bootstrap(sample, factors, settings)
    weights = _weights(sample) if settings.method == "wlsmv" else None
    found, refit = _extract(sample, factors, weights, settings, run)
    _refuse_empty(found.loadings, sample)
    scores = settings.scores if common_factors else component_scoring(found.loadings)
    oriented = rotate_model(fitted_model(sample, found.loadings, found.uniquenesses, scores), target, settings, run)
    model = oriented.model
    if settings.method != "ml":
        warn_of_unlike_variances(sample, run, "the large variables decide the fit")
    elif oriented.rotation is not None and not oriented.rotation.kaiser:
        warn_of_unlike_variances(sample, run, "the large variables decide the rotation (--kaiser evens them out)")
    draws, intervals = bootstrap(sample, oriented, refit, settings, run, common_factors=common_factors)
    if common_factors:
        _warn_of_weak_factors(model, run)
        parameters, maximum = dense_parameters(*found.loadings.shape), settings.method == "ml"
        value = found.search.objective if maximum else None
        indices = fit_indices(sample, model, parameters, run.workers, maximum=maximum, weights=weights, value=value)
    else:
        indices = FitIndices(srmr=srmr(sample, model), at_maximum_likelihood=False)
    record = EfaFit(
        factors=factors,
        # That components explain all of a variable is no fault.
        heywood=model.heywood_cases if common_factors else (),
        method=settings.method,
        search=oriented.after(found.search),
        indices=indices,
        rotation=oriented.record,
        bootstrap=draws,
    )
    general = rotated_general(model, settings.rotation)
    scales = cache(lambda: reliability_tables(sample, model, general, common_factors=common_factors))
    tables = {
        **oriented.tables,
        "item_keys": later(lambda: scales()["item_keys"].whole()),
        "reliability": later(lambda: scales()["reliability"].whole()),
        **_eigenvalues(model, standardized=sample.standardized, reduced=common_factors),
        **intervals,
    }
    return factor_result(EfaResult, sample, model, run, record, tables)


def _weights(sample: Sample) -> Array:
    sample.require_rows("--method wlsmv")
    if not sample.standardized:
        raise UsageError("--method wlsmv fits correlations, so --no-standardize does not apply. Drop it.")
    if len(sample.variables) > min(MOST_VARIABLES_WITH_INFLUENCES, sample.rows_used - 1):
        raise DataError(
            f"--method wlsmv needs more rows than variables, and at most {MOST_VARIABLES_WITH_INFLUENCES} of those. "
            "Use --method minres, which is the same fit with equal weights."
        )
    return wlsmv_weights(sample)


def _extract(
    sample: Sample, factors: int, weights: Array | None, settings: EfaSettings, run: Run
) -> tuple[BestFit, Callable[[Covariances], Fits]]:
    """The unrotated fit, and the way to fit a stack of matrices near its own."""
    if settings.method == "pca":
        extract = partial(principal_components, factors=factors)
        return best_of(extract(sample.covariances)), extract
    rng, limits = run.rng("fit"), settings.limits()
    of_draws = Limits(tol=_DRAW_TOLERANCE) | limits
    if settings.method == "ml":
        search = partial(best_dense, floor=settings.min_uniqueness)
        refit = partial(fit_dense, factors=factors, floor=settings.min_uniqueness)
        found = search(sample.covariances, factors, rng=rng, workers=run.workers, starts=settings.starts, **limits)
        return found, partial(refit, uniquenesses=found.uniquenesses, loadings=found.loadings, **of_draws)
    if weights is not None:
        observed = Covariances(unsmoothed_correlations(sample))
        found = best_weighted(observed, factors, weights, rng=rng, starts=settings.starts, **limits)
        return found, partial(fit_weighted, loadings=found.loadings, weights=weights, **of_draws)
    if sample.variance_ratio > MOST_VARIANCE_RATIO:
        raise DataError(
            f"The variances differ by a factor of {sample.variance_ratio:.3g}, and least squares cannot see the small "
            f"variables past {MOST_VARIANCE_RATIO:g}. Leave out --no-standardize, or use --method ml."
        )
    starts = 1 if settings.method == "paf" else settings.starts
    found = best_least_squares(sample.covariances, factors, rng=rng, workers=run.workers, starts=starts, **limits)
    return found, partial(fit_least_squares, factors=factors, uniquenesses=found.uniquenesses, **of_draws)


def _refuse_empty(loadings: Array, sample: Sample) -> None:
    """A matrix that fewer factors fit exactly, such as a made-up one, leaves nothing to rotate or score."""
    real = int((np.abs(loadings / np.sqrt(sample.variances)[:, None]).max(axis=0) > 1e-6).sum())
    if real == 0:
        raise DataError("The variables are uncorrelated, so there is no factor to find.")
    if real < loadings.shape[1]:
        raise DataError(f"Fewer factors take up all the common variance, and the rest are empty. Use -m {real}.")


def _warn_of_weak_factors(model: FactorModel, run: Run) -> None:
    salient = (np.abs(model.standardized_loadings) >= LEAST_LOADING).sum(axis=0).tolist()
    if weak := [name for name, count in zip(model.factors, salient, strict=True) if count < 2]:
        run.warn(
            "weak_factor",
            f"Fewer than two variables load {LEAST_LOADING} or more on {listed(weak)}. Such a factor is barely "
            "determined: there may be too many factors.",
        )


def _eigenvalues(model: FactorModel, *, standardized: bool, reduced: bool) -> Tables:
    """Those of S and of S - Ψ, where S was kept."""

    def table() -> Table:
        assert model.covariances is not None and model.uniquenesses is not None
        matrices = {"correlation" if standardized else "covariance": model.covariances}
        if reduced:
            matrices["reduced"] = model.covariances - np.diag(model.uniquenesses)
        columns = {f"{name}_eigenvalue": np.linalg.eigvalsh(matrix)[::-1] for name, matrix in matrices.items()}
        return Table.of({"number": np.arange(1, len(model.variables) + 1)}, columns)

    return {} if model.covariances is None else {"eigenvalues": later(table)}
