"""One way from rows to correlations, which resampled and permuted rows can be put through again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.em import em_correlations
from fa_cli.core.moments.correlations.pairwise import EstimatedCorrelations, pairwise_pearson, pairwise_spearman
from fa_cli.core.moments.correlations.polychoric import cross_counts, from_counts, margins_of, normal_scores
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks

MOST_CATEGORIES = 12
"""A column with more distinct values is continuous."""
_CELLS_AT_ONCE = 50_000

Blocks = Callable[[], Iterable[Cases]]
"""Every call gives all the rows again, in pieces."""


class OrdinalLevels:
    """Gathers the distinct values, in order, of each column that has few enough to be ordinal."""

    def __init__(self, size: int) -> None:
        self.levels = dict.fromkeys(range(size), np.empty(0))

    def add(self, rows: Array) -> None:
        columns, known = list(self.levels), self.levels
        cells = np.full((len(columns), 1 + MOST_CATEGORIES + len(rows)), np.nan)
        cells[:, 0], cells[:, 1 + MOST_CATEGORIES :] = -np.inf, rows.T[columns]
        for own, column in zip(cells, columns, strict=True):
            own[1 : 1 + len(known[column])] = known[column]
        cells.sort()
        is_new = cells[:, 1:] > cells[:, :-1]
        found = ((column, own[new]) for column, own, new in zip(columns, cells[:, 1:], is_new, strict=True))
        self.levels = {column: values for column, values in found if len(values) <= MOST_CATEGORIES}


@dataclass(frozen=True)
class Estimator:
    size: int
    correlation: str
    missing: str
    """With `listwise`, the rows that it is given are already complete."""
    levels: dict[int, Array]
    """Of the ordinal columns, for `polychoric`."""
    continuous: tuple[int, ...] = ()
    """Columns that are not to be given levels."""
    allows_unpaired: bool = False
    """Whether to go on where no row has both of a pair. That entry then means nothing."""

    def usable(self, rows: Cases) -> Cases:
        """The rows that count: the complete ones, or all that have a cell."""
        missing = np.isnan(rows.values)
        unused = missing.any(axis=1) if self.missing == "listwise" else missing.all(axis=1)
        return rows[np.asarray(~unused)] if unused.any() else rows

    def __call__(self, blocks: Blocks, workers: Workers = SERIAL) -> EstimatedCorrelations:
        """The (p, p) estimate from usable rows. If some correlation is undefined, it is Pearson's, which says which."""
        found = pairwise_pearson(blocks(), self.size)
        if self.allows_unpaired:
            found = replace(found, undefined=found.undefined & (found.pair_counts > 0))
        if found.undefined.any():
            return found
        if self.missing == "em":
            return em_correlations(blocks(), found, workers)
        if self.correlation == "spearman":
            return replace(found, matrix=pairwise_spearman(Cases.joined(blocks())))
        return self._latent(blocks, found, workers) if self.correlation == "polychoric" else found

    def _codes(self, rows: Array) -> Array:
        """(rows, ordinal columns), and -1 where a cell is missing."""
        cuts = np.full((max(map(len, self.levels.values())), len(self.levels)), np.inf)
        for at, levels in enumerate(self.levels.values()):
            cuts[: len(levels), at] = levels
        values = rows if len(self.levels) == self.size else rows[:, list(self.levels)]
        codes = np.full(values.shape, -1, dtype=np.int8)
        for cut in cuts:
            codes += values >= cut
        return codes

    def _latent(self, blocks: Blocks, pearson: EstimatedCorrelations, workers: Workers) -> EstimatedCorrelations:
        ordinal, categories = list(self.levels), max(map(len, self.levels.values()))
        tables = workers.stream(lambda rows: cross_counts(self._codes(rows.values), categories, rows.weights), blocks())
        counts = reduce(iadd, tables)
        fit = from_counts(counts, workers)
        matrix, information = pearson.matrix.copy(), np.ones(self.size)
        corrected = np.zeros_like(pearson.undefined)
        matrix[np.ix_(ordinal, ordinal)], corrected[np.ix_(ordinal, ordinal)] = fit.correlations, fit.corrected
        information[ordinal] = normal_scores(fit.thresholds, margins_of(counts))[1]
        found = replace(pearson, matrix=matrix, information=information, corrected=corrected)
        if len(ordinal) < self.size:
            self._add_polyserial(Cases.joined(blocks()), found, fit.thresholds, information, workers)
        return replace(found, thresholds=fit.thresholds, pearson=pearson.matrix)

    def _add_polyserial(
        self, rows: Cases, found: EstimatedCorrelations, thresholds: Array, information: Array, workers: Workers
    ) -> None:
        """Replace, in place, the Pearson correlations of ordinal with continuous columns."""
        from fa_cli.core.moments.correlations.polyserial import polyserial

        ordinal = list(self.levels)
        continuous = np.setdiff1d(np.arange(self.size), ordinal)
        standardized = np.ascontiguousarray(rows.standard_scores(continuous).T)
        codes = self._codes(rows.values)

        def solve(job: tuple[int, slice]) -> None:
            at, some = job
            item, others = ordinal[at], continuous[some]
            start = found.matrix[item, others] / np.sqrt(information[item])
            rho = polyserial(standardized[some], codes[:, at], thresholds[at], start, rows.counts)
            found.matrix[item, others] = found.matrix[others, item] = rho

        pieces = chunks(len(continuous), _CELLS_AT_ONCE // len(rows))
        workers.map(solve, [(at, some) for at in range(len(ordinal)) for some in pieces], "Polyserial correlations")
