"""From a fit's arrays to its model, and from the model to a Result."""

from dataclasses import replace

import numpy as np

from fa_cli.analyses.run import R, Run
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.solution.bifactor import bifactor_tables
from fa_cli.analyses.solution.drift_reference import with_drift_reference
from fa_cli.analyses.solution.scores import score_tables, with_posterior_means
from fa_cli.analyses.solution.tables import model_tables
from fa_cli.analyses.solution.validity import with_observed_validity
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.scores import Scoring, scoring
from fa_cli.schema.errors import listed
from fa_cli.schema.factors import FactorModel, rotated_general
from fa_cli.schema.limits import MOST_VARIABLES_WRITTEN_SQUARE
from fa_cli.schema.results.fit import FactorFit
from fa_cli.schema.table import Tables

_CELLS_FOR_DETERMINACY = 75_000
_FEWEST_ROWS = 500


def fitted_model(
    sample: Sample,
    loadings: Array,
    uniquenesses: Array,
    scores: str | Scoring | None,
    factor_correlations: Array | None = None,
) -> FactorModel:
    """The model of a fit to `sample`. `scores` names a method, or gives the weights of the fit's own."""
    if factor_correlations is None:
        factor_correlations = np.eye(loadings.shape[1])
    if isinstance(scores, str):
        covariances = sample.matrix if sample.estimate.invertible else None
        scores = scoring(scores, loadings, factor_correlations, uniquenesses, covariances)
    return FactorModel(
        variables=sample.variables,
        loadings=loadings,
        factor_correlations=factor_correlations,
        uniquenesses=uniquenesses,
        variances=sample.variances,
        covariances=sample.matrix if len(sample.variables) <= MOST_VARIABLES_WRITTEN_SQUARE else None,
        invertible=sample.estimate.invertible,
        means=sample.means,
        scales=sample.scales,
        scoring=scores,
    )


def factor_result(kind: type[R], sample: Sample, model: FactorModel, run: Run, fit: FactorFit, tables: Tables) -> R:
    """The Result of a model that is already rotated, ordered and signed. `tables` add to or replace the usual."""
    model = finished_model(model, sample)
    usual = model_tables(model)
    if sample.rows is not None and model.scoring is not None:
        usual |= score_tables(sample.rows, model, incomplete=sample.scores_incomplete_rows)
    general, method = rotated_general(model, fit.get("rotation", {}).get("name")), fit.get("method")
    if (model.is_oblique or general is not None) and model.covariances is not None and method != "pca":
        usual |= bifactor_tables(model, sample.summands, general, likelihood=method == "ml")
    if model.covariances is None:
        run.note("no_residuals", f"The residuals table is left out past {MOST_VARIABLES_WRITTEN_SQUARE:,} variables.")
    if fit.heywood:
        run.warn(
            "heywood",
            f"Heywood case: next to no unique variance is left for {listed(fit.heywood)}. There may be too many "
            "factors, too few rows, or a factor with only one or two variables.",
        )
    return run.result(kind, data=sample.record, model=model, fit=fit, tables={**usual, **tables})


def finished_model(model: FactorModel, sample: Sample) -> FactorModel:
    """With what later commands need to know of its rows."""
    if sample.rows is None:
        return model
    return _with_final_scoring(with_drift_reference(replace(model, ranges=sample.rows.ranges), sample), sample)


def _with_final_scoring(model: FactorModel, sample: Sample) -> FactorModel:
    """Regression and determinate scores stand for the factors' means given a row. For ordinal items, no sum does."""
    categories, estimate = sample.categories, sample.estimate
    if categories is None or model.scoring is None or model.scoring.method not in ("regression", "determinate"):
        return with_observed_validity(model, sample)
    assert estimate.estimator is not None and estimate.some_rows is not None
    most = max(_CELLS_FOR_DETERMINACY // len(model.variables), _FEWEST_ROWS)
    return with_posterior_means(model, categories, estimate.estimator.usable(estimate.some_rows)[:most])
