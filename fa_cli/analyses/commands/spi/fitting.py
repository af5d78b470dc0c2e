"""Fitting and orienting the factors, and choosing what stands behind their intervals."""

from dataclasses import dataclass, replace

import numpy as np

from fa_cli.analyses.commands.spi.units import Units
from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.result import fitted_model
from fa_cli.analyses.solution.rotation import Oriented, rotate_model
from fa_cli.analyses.solution.tables import model_tables
from fa_cli.core.likelihood import best_dense
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import BestFit, Search
from fa_cli.core.solution.scores import scoring
from fa_cli.core.spi.linear import LinearModel
from fa_cli.core.spi.orientation import Orientation, corner_rotation
from fa_cli.core.spi.predictions import Response
from fa_cli.files.columns import match_columns
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.errors import DataError, UsageError, counted
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import RotationRecord
from fa_cli.schema.table import Table, Tables, every_pair

_NO_SPREAD = 1e-7


@dataclass(frozen=True)
class Fitted:
    oriented: Oriented
    search: Search
    response: Response
    tables: Tables
    linear: LinearModel | None = None
    row_scores: Array | None = None
    """Where the response's estimates are those of groups."""


def orient(model: FactorModel, target: Table | None, settings: SpiSettings, run: Run) -> tuple[Oriented, Orientation]:
    """Rotate an orthogonal fit as the settings ask, and say how its refits are to follow."""
    if settings.rotation != "corner":
        oriented = rotate_model(model, target, settings, run)
        root = np.linalg.cholesky(oriented.model.factor_correlations)
        return oriented, Orientation(oriented.model.loadings @ root, root.T)
    factors = len(model.factors)
    names = [name for each in settings.anchors for name in match_columns([each], model.variables, "--anchors")]
    names = names or list(model.variables[:factors])
    if not len(names) == len(set(names)) == factors:
        raise UsageError(f"--anchors must name {counted(factors, 'different variable')}, one for each factor.")
    run.decided(anchors=tuple(names))
    anchors = np.array([model.variables.index(name) for name in names])
    matrix = corner_rotation(model.loadings, anchors)
    model = model.transformed(matrix)
    model.loadings[anchors] = np.tril(model.loadings[anchors])
    record = RotationRecord(name="corner", anchors=tuple(names))
    oriented = Oriented.named(model, None, record, matrix, run)
    return oriented, Orientation(model.loadings, oriented.order, anchors)


def best_fit(covariances: Covariances, factors: int, settings: SpiSettings, run: Run) -> BestFit:
    rng = run.rng("starts")
    return best_dense(covariances, factors, rng=rng, workers=run.workers, starts=settings.starts, **settings.limits())


def resample_groups(settings: SpiSettings) -> bool:
    return settings.response != "normal" and settings.method != "bonferroni"


def fit_linear(units: Units, factors: int, target: Table | None, settings: SpiSettings, run: Run) -> Fitted:
    """REML, with the Gaussian response for rows or, for groups, the one that the settings name."""
    sample, groups = units.sample, units.regression.groups
    found = best_fit(sample.covariances, factors, settings, run)
    # Regression scores are shrunk and take in other factors, which no number of rows in a group would average out.
    method = "regression" if groups is None else "bartlett"
    weights = scoring(method, found.loadings, np.eye(factors), found.uniquenesses, None)
    unrotated = fitted_model(sample, found.loadings, found.uniquenesses, weights)
    oriented, orientation = orient(unrotated, target, settings, run)
    model = replace(oriented.model, means=units.regression.projections[0] * units.basis[0, 0])
    assert model.scoring is not None and model.scoring.weights is not None
    usual = model_tables(model)
    tables = {name: usual[name] for name in ("weights", "determinacy")} | {"coefficients": _coefficients(units)}
    linear, row_scores = None, None
    if groups is None:
        linear = LinearModel(orientation, found.uniquenesses, units.basis, units.residuals)
        response = linear.response(with_truth=settings.compare == "best")
    else:
        row_scores = units.residuals @ model.scoring.weights
        response = groups.response(row_scores, resample=resample_groups(settings))
        if response.standard_errors.max(axis=0).min() < _NO_SPREAD:
            raise DataError(
                f"Scores do not vary within the groups of {settings.group_by}, so their errors cannot be measured. "
                "If a group's rows repeat each other, use --average-by; else fit fewer factors."
            )
    if settings.covariates or units.averaged:
        # Weights alone would not give a new row the score that these rows have.
        model = replace(model, scoring=None)
    return Fitted(replace(oriented, model=model), found.search, response, tables, linear, row_scores)


def _coefficients(units: Units) -> Table:
    regression = units.regression
    columns = {"estimate": regression.coefficients.T.ravel(), "se": regression.standard_errors.T.ravel()}
    return Table.of(every_pair(variable=units.variables, covariate=units.covariates), columns)
