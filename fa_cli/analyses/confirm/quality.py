"""How well each factor is measured, and how distinct it is from the others."""

import numpy as np

from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.solution.bifactor import bifactor_tables
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.reliability import LEAST_LOADING, Summands
from fa_cli.schema.factors import FactorModel, stated_general
from fa_cli.schema.table import ColumnLike, Streamed, Table, Tables, as_column


def quality_tables(sample: Sample, model: FactorModel, effects: Array, correlations: Array) -> Tables:
    """`reliability`, `htmt` and any of a general factor. `effects` (p, m) are standardized total effects on the items.

    Omega is the share of the observed variance of the sum of a factor's items, each keyed by its sign, that the factor
    accounts for. For a general factor that is omega hierarchical.
    """
    effects = np.nan_to_num(effects) * (members := members_of(effects, model.factor_correlations))
    direct, counts, categories = members & (model.loadings != 0), members.sum(axis=0), sample.categories
    deviations = sample.estimate.deviations if categories is None else np.sqrt(sample.estimate.variances)
    summands = Summands(correlations, deviations, categories)

    def omegas(of: Summands) -> list[float]:
        return [of.share(np.sign(own), np.outer(own, own)) for own in effects.T]

    columns: dict[str, ColumnLike] = {"items": counts, "omega": omegas(summands)}
    columns["ave"] = (effects**2).sum(axis=0) / counts.clip(1)
    if categories is not None:
        columns["ordinal_omega"] = omegas(summands.latent)
    tables: dict[str, Table | Streamed] = {
        "reliability": Table.of({"factor": model.factors}, columns),
    }
    # A factor of factors can correlate with one that it does not load on, and is then no general one.
    if members[:, ~model.loadings.any(axis=0)][model.loadings.any(axis=1)].all():
        tables |= bifactor_tables(model, summands, stated_general(model), likelihood=True)
    # Factors that share items are alike by construction.
    is_scale = direct.sum(axis=0) > 1
    first, second = np.nonzero(np.triu((direct.T @ direct == 0) & is_scale & is_scale[:, None], 1))
    if len(first):
        names, sizes = as_column(model.factors), np.abs(correlations).clip(1e-300)
        means = _block_means(direct, sizes), np.exp(_block_means(direct, np.log(sizes)))
        htmt, htmt2 = (each[first, second] / np.sqrt(each[first, first] * each[second, second]) for each in means)
        columns = {"correlation": model.factor_correlations[first, second], "htmt": htmt, "htmt2": htmt2}
        tables["htmt"] = Table.of({"factor": names[first], "with_factor": names[second]}, columns)
    return tables


def members_of(effects: Array, correlations: Array) -> Array:
    """(p, m): each factor's items. A small cross-loading does not count, unless the factor is a general one."""
    sizes = np.abs(np.nan_to_num(effects))
    holds = (sizes == 0).T.astype(int) @ (sizes > 0) == 0
    # It has all the items of two other factors, or of one that is uncorrelated with it.
    is_general = (holds.sum(axis=1) > 2) | (holds & (correlations == 0)).any(axis=1)
    is_main = sizes >= (sizes * ~is_general).max(axis=1, keepdims=True)
    return np.asarray((sizes > 0) & (is_general | is_main | (sizes >= LEAST_LOADING)))


def _block_means(members: Array, matrix: Array) -> Array:
    """(m, m): the mean off the diagonal, in the rows of one factor's items and the columns of another's."""
    apart, members = 1 - np.eye(len(matrix)), members.astype(float)
    return np.asarray(members.T @ (matrix * apart) @ members / (members.T @ apart @ members).clip(1))
