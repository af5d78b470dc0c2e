"""The tables of one group's estimates: parameters, standardized intervals and modification indices."""

from collections.abc import Sequence

import numpy as np

from fa_cli.analyses.confirm.fitting import Confirmed
from fa_cli.analyses.confirm.parameters import names_of
from fa_cli.core.cfa.inference import EntryEstimates
from fa_cli.core.cfa.structure import Entries
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_cdf, normal_quantile
from fa_cli.schema.table import Table, as_column, every_pair


def limits(values: Array, errors: Array, level: float) -> dict[str, Array]:
    reach = normal_quantile((1 + level) / 2) * errors
    return {"lower": values - reach, "upper": values + reach}


def z_test(values: Array, errors: Array) -> dict[str, Array]:
    """Both are empty for a fixed value."""
    z = values / np.where(errors > 0, errors, np.nan)
    return {"z": z, "p_value": np.where(np.isnan(z), np.nan, 2 * normal_cdf(-np.abs(np.nan_to_num(z))))}


def named(confirmed: Confirmed, entries: Entries, groups: Sequence[int]) -> dict[str, Array]:
    """The columns `lhs`, `op`, `rhs` and `group` of these entries in each of these groups. A lone group is number 1."""
    columns = names_of(entries, confirmed.observed.variables, confirmed.factors)
    labels = as_column(list(confirmed.observed.names) or np.ones(1, dtype=int))[list(groups)]
    return {name: np.tile(own, len(groups)) for name, own in columns.items()} | {"group": labels.repeat(len(entries))}


def parameter_table(confirmed: Confirmed, estimates: Sequence[EntryEstimates], level: float) -> Table:
    values, errors, standardized, standardized_errors = np.hstack(estimates)
    columns = {"estimate": values, "se": errors, **z_test(values, errors), **limits(values, errors, level)}
    names = named(confirmed, confirmed.structure.entries, range(len(estimates)))
    return Table.of({}, {**names, **columns, "standardized": standardized, "standardized_se": standardized_errors})


def interval_tables(confirmed: Confirmed, estimates: EntryEstimates, level: float) -> dict[str, Table]:
    """Of standardized estimates. Those of correlations are taken on Fisher's z scale, where they can be."""
    entries, names = confirmed.structure.entries, as_column([*confirmed.observed.variables, None, *confirmed.factors])
    values, errors, is_item = estimates.standardized, estimates.standardized_errors, entries.row < entries.items
    is_correlation = entries.is_covariance & ~entries.is_variance & ~is_item
    bounds, at = limits(values, errors, level), is_correlation & (np.abs(values) < 0.99)
    for name, own in limits(np.arctanh(values[at]), errors[at] / (1 - values[at] ** 2), level).items():
        bounds[name][at] = np.tanh(own)
    whole = Table.of({}, {"estimate": values, "se": errors, **bounds})
    kinds = {
        "loading_intervals": (entries.is_loading, ("variable", "factor")),
        "uniqueness_intervals": (entries.is_variance & is_item, ("variable",)),
        "factor_correlation_intervals": (is_correlation, ("factor", "with_factor")),
    }
    return {
        name: Table.of(
            dict(zip(labels, (names[entries.row[at]], names[entries.column[at]]), strict=False)), whole.take(at).values
        )
        for name, (at, labels) in kinds.items()
        if at.any()
    }


def modification_table(confirmed: Confirmed) -> Table:
    """For every fixed entry, and every loading and covariance that is left out, the largest first."""
    structure, entries = confirmed.structure, confirmed.structure.entries
    items, place = entries.items, np.arange(entries.size)
    is_item, is_factor = place < items, place > items
    is_higher = np.zeros(entries.size, dtype=bool)
    is_higher[entries.column[entries.is_loading & (entries.row > items)]] = True
    paths = is_item[:, None] & is_factor
    paths |= (is_factor & ~is_higher)[:, None] & is_higher
    covariances = np.triu((is_item[:, None] & is_item) | (is_factor[:, None] & is_factor), 1)
    paths[entries.row[entries.is_path], entries.column[entries.is_path]] = False
    covariances[entries.row[entries.is_covariance], entries.column[entries.is_covariance]] = False
    # The first axis is the kind of entry.
    absent, is_fixed = np.nonzero([paths, covariances]), structure.free < 0
    stated = entries[at := np.flatnonzero(is_fixed.any(axis=0))]
    added = Entries(items, entries.factors, *np.hstack([[stated.kind, stated.row, stated.column], absent]))
    indices, changes, standardized = np.hstack(confirmed.found.modification_indices(added))
    is_fixed = np.pad(is_fixed[:, at], ((0, 0), (0, len(absent[0]))), constant_values=True)
    kept = np.flatnonzero(is_fixed.ravel() & ~np.isnan(indices))
    columns = {"mi": indices, "epc": changes, "standardized_epc": standardized}
    table = Table.of({}, named(confirmed, added, range(len(is_fixed))) | columns)
    return table.take(kept[np.argsort(-indices[kept].round(8), kind="stable")])


def covariance_tables(confirmed: Confirmed) -> dict[str, Table]:
    """Of the free parameters, each under the name of its first entry. The difference test of WLSMV needs both."""
    structure, found = confirmed.structure, confirmed.found
    columns = named(confirmed, structure.entries, range(len(structure.free)))
    first = np.zeros(structure.parameters + 1, dtype=int)
    first[structure.free.ravel()[::-1]] = np.arange(structure.free.size)[::-1]
    parts = zip(*(column[first[:-1]].tolist() for column in columns.values()), strict=True)
    names = [f"{lhs}{op}{rhs or ''}" + f" ({group})" * bool(confirmed.observed.names) for lhs, op, rhs, group in parts]
    matrices = {"parameter_covariances": found.covariances, "unadjusted_covariances": found.inverse}
    return {name: Table.of_matrix("parameter", names, names, matrix) for name, matrix in matrices.items()}


def latent_table(confirmed: Confirmed, level: float) -> Table:
    """Each group's factor means and variances, where the first group's are 0 and 1.

    The mean of a higher-order factor is empty, since those of its indicators are free.
    """
    found, entries, latent = (
        confirmed.found,
        confirmed.structure.entries,
        slice(confirmed.structure.entries.items + 1, None),
    )
    implied = [point.implied for point in found.points]
    variances = np.array([np.where(each.variances > 0, each.variances, np.nan)[latent] for each in implied])
    means = np.array([each.means[latent] - implied[0].means[latent] for each in implied]) / np.sqrt(variances[0])
    moved = np.array([found.structure.spread(at, each.mean_slopes(entries)[latent]) for at, each in enumerate(implied)])
    logs = np.array(
        [found.structure.spread(at, each.variance_slopes(entries)[latent]) for at, each in enumerate(implied)]
    )
    logs /= variances[:, :, None]
    slopes = (moved - moved[0]) / np.sqrt(variances[0])[:, None] - means[:, :, None] * logs[0] / 2, logs - logs[0]
    errors, log_errors = (found.errors(each.reshape(means.size, -1)) for each in slopes)
    means[:, ~moved.any(axis=(0, 2))] = np.nan
    means, ratios = means.ravel(), (variances / variances[0]).ravel()
    errors[np.isnan(means)] = np.nan
    columns = {"mean": means, "se": errors, **limits(means, errors, level), "p_value": z_test(means, errors)["p_value"]}
    bounds = {f"variance_{name}": np.exp(own) for name, own in limits(np.log(ratios), log_errors, level).items()}
    return Table.of(
        every_pair(group=confirmed.observed.names, factor=confirmed.factors), {**columns, "variance": ratios, **bounds}
    )
