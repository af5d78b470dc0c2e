"""The tables that follow from a factor model alone."""

from collections.abc import Sequence

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.ordering import explained_variance
from fa_cli.schema.factors import FactorModel, factor_names
from fa_cli.schema.table import Streamed, Table, later


def by_variable(values: Array, variables: Sequence[str], factors: Sequence[str] = ()) -> Table:
    """A variables x factors table."""
    return Table.of_matrix("variable", variables, factors or factor_names(values.shape[1]), values)


def by_factor(values: Array, factors: Sequence[str] = ()) -> Table:
    """A factors x factors table."""
    names = factors or factor_names(len(values))
    return Table.of_matrix("factor", names, names, values)


def model_tables(model: FactorModel) -> dict[str, Table | Streamed]:
    unique = {} if model.uniquenesses is None else {"uniqueness": model.uniquenesses}
    variables = {"variable": model.variables}
    tables: dict[str, Table | Streamed] = {
        "loadings": by_variable(model.loadings, model.variables, model.factors),
        "uniquenesses": later(lambda: Table.of(variables, {**unique, "communality": model.communalities})),
        "factor_correlations": later(lambda: by_factor(model.factor_correlations, model.factors)),
        "structure": later(lambda: by_variable(model.structure, model.variables, model.factors)),
        "variance": later(lambda: variance_table(model)),
    }
    if model.covariances is not None and model.uniquenesses is not None:
        names = model.variables
        tables["residuals"] = later(
            lambda: Table.of_matrix("variable", names, names, model.covariances - model.implied_covariances)
        )
    if (scores := model.scoring) is not None:
        if (weights := scores.weights) is not None:
            tables["weights"] = later(lambda: by_variable(weights, model.variables, model.factors))
        quality, factors = ("determinacy", "prediction_error"), {"factor": model.factors}
        tables["determinacy"] = later(lambda: Table.of(factors, {name: getattr(scores, name) for name in quality}))
    return tables


def variance_table(model: FactorModel) -> Table:
    explained = explained_variance(model.loadings, model.factor_correlations)
    shares = explained / (len(model.variables) if model.variances is None else model.variances.sum())
    return Table.of(
        {"factor": model.factors}, {"variance": explained, "proportion": shares, "cumulative": shares.cumsum()}
    )
