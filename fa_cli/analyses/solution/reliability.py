"""Each factor's items as a scale, with its alpha and omega."""

import numpy as np

from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.solution.bifactor import bifactor_tables
from fa_cli.analyses.solution.tables import by_variable
from fa_cli.core.bifactor import factor_keys
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.solution.reliability import alpha, omega
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.table import ColumnLike, Table, Tables


def reliability_tables(sample: Sample, model: FactorModel, general: int | None, *, common_factors: bool) -> Tables:
    """`item_keys` and `reliability`. Omega needs `common_factors`, and raw alpha needs covariances.

    Polychoric correlations overstate the reliability of a sum of answers, so they give only the `ordinal_` columns.
    """
    assert model.uniquenesses is not None
    loadings = model.standardized_loadings
    keys = factor_keys(loadings, general)
    deviations = np.sqrt(sample.variances)

    def scale_variances(item_deviations: Array) -> Array:
        return diagonal(sample.covariances.of_sums(keys * (item_deviations / deviations)[:, None]))

    ones = np.ones(len(keys))
    estimator = sample.estimate.estimator
    raw = sample.estimate.deviations if estimator is None or estimator.correlation == "pearson" else ones
    standardized = scale_variances(ones)
    columns: dict[str, ColumnLike] = {
        "items": np.abs(keys).sum(axis=0),
        "omega": omega(keys, model.uniquenesses / sample.variances, standardized) if common_factors else np.nan,
        "alpha": alpha(keys, raw**2, scale_variances(raw)),
        "standardized_alpha": alpha(keys, ones, standardized),
    }
    if sample.categories is not None:
        assert sample.estimate.pearson is not None and sample.scales is not None
        columns |= {"ordinal_omega": columns["omega"], "ordinal_alpha": columns["alpha"]}
        for name, units in (("alpha", sample.scales), ("standardized_alpha", np.sign(sample.scales))):
            weights = keys * units[:, None]
            columns[name] = alpha(keys, units**2, diagonal(weights.T @ sample.estimate.pearson @ weights))
        if common_factors:
            summands, common = sample.summands, model.structure @ model.loadings.T
            columns["omega"] = [summands.share(own, common) for own in keys.T]
    if (
        general is not None
        and common_factors
        and (found := bifactor_tables(model, sample.summands, general, likelihood=False))
    ):
        columns |= {name: own for name, own in found["bifactor_indices"].whole().values.items() if "omega" in name}
    return {
        "item_keys": by_variable(keys, model.variables, model.factors),
        "reliability": Table.of({"factor": model.factors}, columns),
    }
