"""What every response model gives the command, and the linear one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fa_cli.analyses.commands.spi.traits import Evidence, Traits
from fa_cli.analyses.commands.spi.units import Units
from fa_cli.analyses.solution.tables import model_tables
from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.solution.scores import Scoring, scoring
from fa_cli.core.spi.clusters import residual_maker
from fa_cli.core.spi.linear import LinearModel
from fa_cli.core.spi.predictions import Response
from fa_cli.core.spi.responses.parts import RowSplitter
from fa_cli.schema.commands.spi import Predictor, SpiSettings
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.table import Table, Tables, every_pair

_ROWS_FOR_NOISE = 5000

FindTraits = Callable[[Evidence], Traits]


@dataclass(frozen=True)
class Fitted:
    traits: Traits
    model: FactorModel
    """As it is printed and saved."""
    response: Response
    """Of the rows."""
    tables: Tables
    predictor: Predictor
    rows: Cases
    """As in `Evidence`."""
    limits: Callable[[], Array]
    """Of the rows' responses, as `posterior_moments` takes them."""
    linear: LinearModel | None = None
    skewness: dict[str, float] | None = None


def fit_linear(units: Units, find_traits: FindTraits, settings: SpiSettings) -> Fitted:
    """REML, with the Gaussian response."""
    sample, rows = units.sample, units.rows.having(units.residuals)
    traits = find_traits(Evidence(sample, rows, lambda *fit: _residual_noise(units, *fit)))
    effects = sample.size.design_effect, sample.size.effect_on_means
    linear = LinearModel(traits.orientation, traits.uniquenesses, units.basis, units.residuals, *effects)
    model = replace(traits.oriented.model, means=units.regression.projections[0] * units.basis[0, 0])
    assert model.uniquenesses is not None
    if settings.group_by:
        # Regression scores are shrunk and take in other factors, which no number of rows in a group would average out.
        scores = scoring("bartlett", model.loadings, model.factor_correlations, model.uniquenesses, None)
    else:
        explained = model.factor_correlations - linear.fitted.error_covariances[0]
        scores = Scoring("regression", linear.fitted.weights[0], explained, explained)
    # Gaps in new rows are filled by the model, as those of these rows were.
    model = replace(model, scoring=scores, invertible=False)
    usual = model_tables(model)
    tables = {name: usual[name] for name in ("weights", "determinacy")} | {"coefficients": _coefficients(units)}
    predictor = predictor_of(units, traits, model, units.regression.projections / units.scales)
    if settings.covariates or units.averaged:
        # Weights alone would not give a new row the score that these rows have.
        model = replace(model, scoring=None)

    def limits() -> Array:
        return np.stack([np.nan_to_num(units.residuals.T, nan=end) for end in (-np.inf, np.inf)])

    response = linear.response(with_truth=settings.compare == "best")
    return Fitted(traits, model, response, tables, predictor, rows, limits, linear)


def predictor_of(units: Units, traits: Traits, model: FactorModel, effects: Array) -> Predictor:
    """Its critical value is filled in once it is known."""
    whole = FactorModel(
        variables=model.variables,
        loadings=traits.orientation.pattern,
        factor_correlations=traits.orientation.correlations,
        uniquenesses=traits.uniquenesses,
        means=model.means,
        scales=units.scales,
        scoring=model.scoring,
    )
    return Predictor(
        model=whole,
        categories=units.categories,
        to_basis=units.regression.to_coefficients,
        effects=effects,
        rows=len(units.basis),
        critical_value=np.nan,
    )


def _residual_noise(units: Units, loadings: Array, uniquenesses: Array) -> Array:
    """That of normal rows, or what these rows show if that is more."""
    some = units.residuals[:: -(-len(units.residuals) // _ROWS_FOR_NOISE)] / np.sqrt(units.sample.variances)
    maker = residual_maker(loadings, uniquenesses)
    errors, kept = RowSplitter.of(loadings, uniquenesses).filled(some) @ maker, maker * np.sqrt(uniquenesses)[:, None]
    seen = (errors**2).T @ errors**2 / len(errors) - (errors.T @ errors / len(errors)) ** 2
    pairs = units.sample.estimate.effective_rows
    rows = (len(units.basis) - len(units.covariates)) / units.sample.size.design_effect if pairs is None else pairs
    return np.asarray(np.maximum(seen, np.outer(diagonal(kept), diagonal(kept)) + kept**2) / rows)


def _coefficients(units: Units) -> Table:
    regression = units.regression
    # A filled cell adds nothing to the spread of the residuals, nor to the rows behind a coefficient.
    errors = regression.standard_errors / (1 - np.isnan(units.values).mean(axis=0))
    columns = {"estimate": regression.coefficients.T.ravel(), "se": errors.T.ravel()}
    return Table.of(every_pair(variable=units.variables, covariate=units.covariates), columns)
