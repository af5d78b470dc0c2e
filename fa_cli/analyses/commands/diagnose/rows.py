"""Rows that lie far from the rest, and how much the correlations depend on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.diagnostics.dependence import dependent_sets
from fa_cli.core.diagnostics.influence import distance_p_values, largest_change, squared_distances
from fa_cli.core.moments.correlations.pairwise import pairwise_pearson
from fa_cli.core.moments.gaps import Normal
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.schema.errors import counted
from fa_cli.schema.table import Streamed, Table, Tables

FALSE_ALARM = 0.01
"""The chance that normal data have any outlying row."""
_MOST_LISTED = 50
_LARGE_CHANGE = 0.05


@dataclass(frozen=True)
class _Distances:
    """Pearson correlations: other kinds do not describe the values as they were given."""

    sample: Sample
    correlations: Array
    pair_counts: Array | int
    model: Normal

    def measured(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Each chunk's ids, standardized rows, numbers of cells used (0 for a row left out) and squared distances."""
        for chunk in self.sample.analysed_chunks():
            cells = chunk.values.shape[1] - np.isnan(chunk.values).sum(axis=1)
            if not self.sample.scores_incomplete_rows:
                cells[cells < chunk.values.shape[1]] = 0
            cells[chunk.cases.counts == 0] = 0
            distances = np.full(len(cells), np.nan)
            used = slice(None) if cells.all() else cells > 0
            distances[used] = squared_distances(chunk.values[used], self.model)
            yield chunk.ids(), chunk.values, cells, distances

    def table(self, ids: Array, cells: Array, distances: Array) -> Table:
        p_values = distance_p_values(distances, cells, self.sample.rows_used)
        return Table.of({"id": ids}, {"cells": cells, "squared_distance": distances, "p_value": p_values})


def unusual_rows(sample: Sample, run: Run) -> tuple[int | None, Tables]:
    """How many rows are outlying, and the tables."""
    if (measure := _distances_of(sample)) is None:
        return None, {}
    limit, outlying = FALSE_ALARM / sample.rows_used, 0
    pieces, values = [], []
    for ids, rows, cells, distances in measure.measured():
        # A row nearer than its expected distance is of no interest, and p values are slow.
        far = np.flatnonzero(distances > cells)
        table = measure.table(ids[far], cells[far], distances[far])
        outlying += int((table["p_value"] < limit).sum())
        best = _farthest(table)
        pieces.append(table.take(best))
        values.append(rows[far[best]])
    best = _farthest(candidates := Table.joined(pieces))
    changes = [largest_change(row, measure.correlations, measure.pair_counts) for row in np.concatenate(values)[best]]
    farthest = candidates.take(best).assigned(
        outlying=candidates["p_value"][best] < limit,
        largest_change=np.array([change for change, _, _ in changes]),
        first=[sample.variables[first] for _, first, _ in changes],
        second=[sample.variables[second] for _, _, second in changes],
    )
    _warn_of_influence(farthest, run)
    distances_table = Streamed(lambda: (measure.table(ids, *rest) for ids, _, *rest in measure.measured()))
    return outlying, {"influential_rows": farthest, "distances": distances_table}


def _farthest(table: Table) -> Array:
    return np.lexsort((-table["squared_distance"], table["p_value"]))[:_MOST_LISTED]


def _distances_of(sample: Sample) -> _Distances | None:
    estimator, size = sample.estimate.estimator, len(sample.variables)
    if estimator is None or sample.n_obs is None or sample.n_obs <= size + 1:
        return None
    correlations: Array = sample.matrix
    counts: Array | int = sample.n_obs
    if not sample.normal_theory:
        found = pairwise_pearson(sample.usable_rows(), size)
        correlations, counts = correlations if estimator.missing == "em" else found.matrix, found.pair_counts
    steadied = correlations
    if estimator.missing == "pairwise" or dependent_sets(correlations):
        # Eigenvalues within the error of pairwise estimates would make ordinary rows look far.
        floor = np.sqrt(size * max(1 / sample.n_obs - 1 / sample.rows_used, 1e-12))
        values, vectors = np.linalg.eigh(correlations)
        steadied = to_correlation((vectors * np.maximum(values, floor)) @ vectors.T)
    return _Distances(sample, correlations, counts, Normal.of(steadied))


def _warn_of_influence(farthest: Table, run: Run) -> None:
    sizes = np.abs(farthest["largest_change"]) * farthest["outlying"]
    if count := int((sizes > _LARGE_CHANGE).sum()):
        worst = {name: farthest[name][sizes.argmax()] for name in farthest.names}
        others = f" {counted(count - 1, 'more row')} can move one by over {_LARGE_CHANGE}." if count > 1 else ""
        run.warn(
            "influential_rows",
            f"Row {worst['id']} lies far from the rest: without it, the Pearson correlation of {worst['first']} with "
            f"{worst['second']} changes by {worst['largest_change']:+.2f}.{others} Check for errors of entry.",
        )
