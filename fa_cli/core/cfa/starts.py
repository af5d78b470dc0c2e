"""Starting values: each factor from the first principal axis of its own indicators."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import TypeAlias

import numpy as np

from fa_cli.core.cfa.least_squares import LeastSquares
from fa_cli.core.cfa.likelihood import Likelihood
from fa_cli.core.cfa.structure import SCALE, THRESHOLD, Implied, Structure
from fa_cli.core.numerics.arrays import Array, diagonal, least_pivot, to_correlation

Group: TypeAlias = Likelihood | LeastSquares
_LARGEST = 0.9
"""Of a starting communality or factor correlation."""


def lowest_first(structure: Structure) -> dict[int, Array]:
    """The entries of each factor's loadings, with a factor after those that indicate it, and large ones early."""
    entries = structure.entries
    used = entries.is_loading & ((structure.free >= 0) | (structure.values != 0)).any(axis=0)
    own = {at: np.flatnonzero(used & (entries.column == at)) for at in range(entries.items + 1, entries.size)}
    by_size = sorted(own, key=lambda at: -len(own[at]))
    below = {at: [row for row in entries.row[own[at]].tolist() if row in own] for at in by_size}
    return {at: own[at] for at in TopologicalSorter(below).static_order()}


def started(structure: Structure, groups: Sequence[Group], rng: np.random.Generator | None = None) -> Structure:
    """With a value for every free entry. With `rng`, each factor's axis is turned towards its second at random."""
    return _in_units(structure, groups, *_standardized(structure, to_correlation(_pooled(groups)), rng))


def at_random(structure: Structure, groups: Sequence[Group]) -> Structure:
    """With values that take only their units from the data, and of which none is zero or like another by chance."""
    rng, entries = np.random.default_rng(0), structure.entries
    paths, residual = rng.uniform(0.25, 0.6, (entries.size,) * 2), rng.uniform(0.1, 0.2, (entries.size,) * 2)
    residual[entries.observed] /= 10
    diagonal(residual)[...] += 0.7
    values = _in_units(structure, groups, paths, residual).values
    sizes = np.where(entries.is_intercept, Implied(entries, values[0]).deviations[entries.row], values)
    return _definite(_with_values(structure, values + rng.uniform(0.02, 0.1, values.shape) * np.nan_to_num(sizes)))


def _pooled(groups: Sequence[Group]) -> Array:
    return np.average([group.covariances for group in groups], axis=0, weights=[group.rows for group in groups])


def _with_values(structure: Structure, values: Array) -> Structure:
    """The fixed entries stay, and equal ones get their mean."""
    return structure.with_parameters(replace(structure, values=values).estimates)


def _in_units(structure: Structure, groups: Sequence[Group], paths: Array, residual: Array) -> Structure:
    """From standardized values. A factor or a latent response takes the unit that its fixed entries give it."""
    entries, fixed = structure.entries, np.where(structure.free[0] < 0, structure.values[0], 0.0)
    row, column, units = entries.row, entries.column * (entries.kind < THRESHOLD), np.ones(entries.size)
    units[entries.observed] = np.sqrt(diagonal(_pooled(groups)))
    is_latent = np.arange(entries.size) > entries.items
    is_latent[row[entries.kind == THRESHOLD]] = True
    at = entries.is_variance & (fixed > 0) & is_latent[row]
    units[row[at]] = np.sqrt(fixed[at] / diagonal(residual)[row[at]])
    for factor, own in lowest_first(structure).items():
        if (given := fixed[own] / units[row[own]]).any() and (match := given @ paths[row[own], factor]):
            units[factor] = match / (given @ given)
    sizes = np.where(entries.is_path, paths[row, column] / units[column], residual[row, column] * units[column])
    values = np.tile(np.where(entries.kind == SCALE, 1.0, units[row] * sizes), (len(groups), 1))
    at = entries.is_intercept & (row < entries.items)
    for own, group in zip(values, groups, strict=True):
        own[at] = group.means[row[at]]
        if isinstance(group, LeastSquares):
            own[entries.kind == THRESHOLD] = group.thresholds * units[group.layout.cut_items]
    return _definite(_with_values(structure, values))


def _standardized(structure: Structure, correlations: Array, rng: np.random.Generator | None) -> tuple[Array, Array]:
    """Paths and residual covariances among variables of unit variance."""
    entries, items = structure.entries, structure.entries.items
    covary = np.zeros((entries.size, entries.size), dtype=bool)
    at = entries.is_covariance & ~entries.is_variance & (structure.free >= 0).any(axis=0)
    covary[entries.row[at], entries.column[at]] = covary[entries.column[at], entries.row[at]] = True
    among, paths = np.eye(entries.size), np.zeros((entries.size, entries.size))
    among[:items, :items] = correlations
    for factor, own in lowest_first(structure).items():
        members = entries.row[own]
        earlier = paths[members] * ~covary[factor]
        block = among[members[:, None], members] - earlier @ earlier.T
        diagonal(block)[...] = 0.0
        diagonal(block)[...] = np.abs(block).max(axis=1) if len(own) > 1 else _LARGEST
        sizes, axes = np.linalg.eigh(block)
        axis = axes[:, -1] if rng is None else axes[:, -2:] @ rng.standard_normal(min(len(own), 2))
        loadings = axis * np.copysign(np.sqrt(max(sizes[-1], 0.01 * len(own)) / (axis @ axis)), axis[0])
        among[factor] = among[:, factor] = (loadings @ among[members] / (loadings @ loadings)).clip(-_LARGEST, _LARGEST)
        among[factor, factor], paths[members, factor] = 1.0, loadings
    residual = np.where(covary, among * _LARGEST, 0.0)
    residual[:items] = residual[:, :items] = 0.0
    communalities = np.vecdot(paths @ (residual + np.eye(entries.size)), paths).clip(1e-9)
    paths *= np.sqrt(np.minimum(_LARGEST / communalities, 1))[:, None]
    unique = 1 - communalities.clip(max=_LARGEST)
    residual *= np.sqrt(unique * unique[:, None])
    diagonal(residual)[...] = unique
    return paths, residual


def _definite(structure: Structure) -> Structure:
    """With larger free variances and smaller covariances, until every group's covariances are positive definite."""
    entries, items = structure.entries, structure.entries.items
    is_item = entries.row < items
    change = np.where(entries.is_variance, np.where(is_item, 2.0, 1.0), np.where(entries.is_covariance, 0.5, 1.0))
    for _ in range(20):
        if all(least_pivot(Implied(entries, own).covariances[:items, :items]) > 0 for own in structure.values):
            break
        structure = _with_values(structure, structure.values * change)
    return structure
