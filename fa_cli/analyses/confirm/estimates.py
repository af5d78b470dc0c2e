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
    columns = names_of(entries, confirmed.names)
    labels = as_column(list(confirmed.observed.names) or np.ones(1, dtype=int))[list(groups)]
    return {name: np.tile(own, len(groups)) for name, own in columns.items()} | {"group": labels.repeat(len(entries))}


def parameter_table(confirmed: Confirmed, estimates: Sequence[EntryEstimates], level: float) -> Table:
    values, errors, standardized, standardized_errors = np.hstack(estimates)
    columns = {"estimate": values, "se": errors, **z_test(values, errors), **limits(values, errors, level)}
    names = named(confirmed, confirmed.structure.entries, range(len(estimates)))
    return Table.of({}, {**names, **columns, "standardized": standardized, "standardized_se": standardized_errors})


def interval_tables(confirmed: Confirmed, estimates: EntryEstimates, level: float) -> dict[str, Table]:
    """Of standardized estimates. Those of correlations are taken on Fisher's z scale, where they can be."""
    entries, names = confirmed.structure.entries, confirmed.names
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
    tables = {}
    for name, (at, labels) in kinds.items():
        if at.any():
            ends = names[entries.row[at]], names[entries.column[at]]
            tables[name] = Table.of(dict(zip(labels, ends, strict=False)), whole.take(at).values)
    return tables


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
    """Each group's factor means and variances, where the first group's are 0 and 1."""
    means, errors, ratios, log_errors = confirmed.found.latent_moments()
    columns = {"mean": means, "se": errors, **limits(means, errors, level), "p_value": z_test(means, errors)["p_value"]}
    logs = limits(np.log(ratios), log_errors, level)
    bounds = {f"variance_{name}": np.exp(own.clip(max=100)) for name, own in logs.items()}
    labels = every_pair(group=confirmed.observed.names, factor=confirmed.factors)
    return Table.of(labels, {**columns, "variance": ratios, **bounds})
