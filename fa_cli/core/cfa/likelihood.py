"""One group's normal likelihood, from its moments and from its rows with gaps.

Rows are standardized and end in a 1. Their mean cross-products M then hold means and covariances together, and the
discrepancy is log|M| + tr(M⁻¹S) whether or not means are modelled. With gaps, EM's expected cross-products stand in
for S in the gradient.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fa_cli.core.cfa.sandwich import UnitSums
from fa_cli.core.cfa.structure import Entries, Implied
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.gaps import Gaps, Normal, held_precision
from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 200_000
_MOST_PATTERN_WORK = 1e9
"""Past this, modification indices take every row to have the mean of the patterns' inverses."""


class Patterns(NamedTuple):
    """Some rows, in order of their patterns of gaps."""

    precisions: Array
    """(patterns, p + 1, p + 1): the inverse of M among the cells that a pattern has, and 0 elsewhere."""
    counts: Array
    weighted: Array
    """(rows, p + 1): each row times its pattern's inverse."""
    rows: Cases

    @property
    def totals(self) -> Array:
        """Of each pattern's sampling weights."""
        return np.add.reduceat(self.rows.counts, self.counts.cumsum() - self.counts)

    @property
    def scatters(self) -> Array:
        """The cross-products of each pattern's weighted rows."""
        products = self.rows.weighted(self.weighted)[:, :, None] * self.weighted[:, None]
        return np.add.reduceat(products, self.counts.cumsum() - self.counts)


class Likelihood:
    """`means` and `covariances` are the unrestricted estimates. `blocks` gives the rows in those standard units.

    Their weights have a mean of 1, and every number of rows here is a sum of weights.
    """

    def __init__(
        self,
        rows: int,
        means: Array,
        covariances: Array,
        blocks: Callable[[], Iterable[Cases]] | None,
        has_gaps: bool,
        *,
        has_clusters: bool = False,
    ) -> None:
        self.has_clusters = has_clusters
        self.rows, self.means, self.covariances, self._blocks = rows, means, covariances, blocks
        self.deviations, self.has_gaps, size = np.sqrt(diagonal(covariances)), has_gaps, len(means) + 1
        self.unrestricted = np.eye(size)
        self.unrestricted[:-1, :-1] = to_correlation(covariances)
        self.complete = 0.0 if has_gaps else float(rows)
        self.scatter = self.complete * self.unrestricted
        self.incomplete: list[tuple[Cases, Gaps]] = []
        self.pair_counts = np.full((size, size), 0.0 if has_gaps else rows)
        for block in self.blocks() if has_gaps else ():
            missing = np.isnan(block.values)
            complete = block[~(partial := np.asarray(missing.any(axis=1)))]
            self.complete += complete.counts.sum()
            self.scatter += complete.products(complete.values)
            self.pair_counts += block.products(1.0 - missing)
            if partial.any():
                order = np.flatnonzero(partial)[np.lexsort(np.packbits(missing[partial], axis=1).T)]
                some = block[order]
                held = some.having(np.nan_to_num(some.values, copy=False).astype(held_precision(rows)))
                self.incomplete.append((held, Gaps(missing[order])))
        self.least = self.deviance(Normal.of(self.unrestricted))[0]

    def blocks(self) -> Iterator[Cases]:
        assert self._blocks is not None
        for block in self._blocks():
            yield block.having(np.column_stack([block.values, np.ones(len(block))]))

    @property
    def is_paired(self) -> Array:
        """(p, p): whether any row has both of two items."""
        return self.pair_counts[:-1, :-1] > 0

    @property
    def moments(self) -> int:
        """The means and covariances that the rows tell of."""
        return int(np.count_nonzero(np.triu(self.pair_counts))) - 1

    @property
    def log_likelihood(self) -> float:
        """Of the unrestricted model, in the data's units."""
        cells = self.pair_counts[-1, :-1] @ np.log(2 * np.pi * self.deviations**2)
        return float(self.rows - self.least - cells) / 2

    def deviance(self, model: Normal) -> tuple[float, Array]:
        """Minus twice the log likelihood, up to a constant, and the expected cross-products of the rows."""
        total, scatter, uncertainty = self.complete * model.log_determinant, self.scatter, np.zeros(1)
        for rows, gaps in self.incomplete:
            done = gaps.completed(rows.values.astype(float, copy=False), model, rows.weights)
            total, scatter = total + done.log_determinants, scatter + rows.products(done.rows)
            uncertainty = uncertainty + done.uncertainty
        return total + float(np.vdot(scatter, model.precision)), scatter + uncertainty

    def patterns(self, moments: Array, at_once: int) -> Iterator[Patterns]:
        """Of the incomplete rows, at most `at_once` rows at a time."""
        for rows, gaps in self.incomplete:
            for part in chunks(len(rows), max(at_once, 8)):
                missing = gaps.missing[part]
                starts = np.flatnonzero(np.append(True, (missing[1:] != missing[:-1]).any(axis=1)))
                both = ~(missing[starts, :, None] | missing[starts, None, :])
                precisions = np.linalg.inv(np.where(both, moments, np.eye(len(moments)))) * both
                counts = np.diff(starts, append=len(missing))
                weighted = np.matvec(precisions.repeat(counts, axis=0), rows.values[part])
                yield Patterns(precisions, counts, weighted, rows[part])

    def every_row(self, model: Normal, at_once: int) -> Iterator[Patterns]:
        """The complete rows as a pattern of their own, streamed, and then the others."""
        for block in self.blocks():
            rows = block[np.asarray(~np.isnan(block.values).any(axis=1))] if self.has_gaps else block
            for some in filter(len, (rows[part] for part in chunks(len(rows), max(at_once, 256)))):
                yield Patterns(model.precision[None], np.array([len(some)]), some.values @ model.precision, some)
        yield from self.patterns(model.covariances, _CELLS_AT_ONCE // model.precision.size)

    def at(self, implied: Implied) -> "LikelihoodAt":
        """Raises `LinAlgError` where the implied covariances are not positive definite."""
        return LikelihoodAt(self, implied)


class LikelihoodAt:
    """Half the χ² statistic and its derivatives in a model's entries."""

    def __init__(self, data: Likelihood, implied: Implied) -> None:
        self.data, self.implied, items = data, implied, len(data.means)
        shifts = data.unrestricted[-1].copy()
        if implied.entries.has_means:
            shifts[:-1] = (implied.means[:items] - data.means) / data.deviations
        moments = shifts[:, None] * shifts
        moments[:-1, :-1] += implied.covariances[:items, :items] / data.deviations / data.deviations[:, None]
        self.model = Normal.of(moments)
        deviance, scatter = data.deviance(self.model)
        self.value = (deviance - data.least) / 2
        self.vectors = implied.vectors()[: items + 1]
        self.vectors[:-1] /= data.deviations[:, None]
        self.vectors[:, implied.entries.size :] += shifts[:, None] * implied.means[items:]
        self._weighted = self.model.precision @ self.vectors
        self._metric = self.vectors.T @ self._weighted
        self._slopes = self._weighted.T @ (data.rows * moments - scatter) @ self._weighted

    def gradient(self, entries: Entries) -> Array:
        return np.asarray(self._slopes[entries.row, entries.partner] * entries.half)

    def rough_information(self, entries: Entries) -> Array:
        """As if no cell were missing. It guides the search."""
        return self.data.rows * _traces(self._metric, self._metric, entries, entries)

    def information(self, entries: Entries, *, observed: bool = False) -> Array:
        """The second derivatives, or else their expectation given the gaps."""
        metric, data = self._metric, self.data
        if not observed:
            pairs = self._metrics(len(entries) ** 2)
            return np.asarray(sum(_traces(*pair, entries, entries, alike=True) for pair in pairs))
        complete = 2 * self._weighted.T @ data.scatter @ self._weighted - data.complete * metric
        total = _traces(metric, complete, entries, entries) + self._curvature(entries)
        for some in data.patterns(self.model.covariances, 4 * _CELLS_AT_ONCE // len(entries) ** 2):
            other = 2 * some.scatters - some.totals[:, None, None] * some.precisions
            total += _traces(self._stacked(some.precisions), self._stacked(other), entries, entries)
        return np.asarray(total)

    def added_information(self, added: Entries) -> tuple[Array, Array]:
        """The expected information of each added entry on itself, and with each of the model's."""
        entries = self.implied.entries
        own, across = np.zeros(len(added)), np.zeros((len(added), len(entries)))
        a, b = added.row, added.partner
        for first, second in self._metrics(across.size):
            own += (first[a, a] * second[b, b] + first[a, b] * second[a, b]).reshape(len(a), -1).sum(axis=1)
            for part in chunks(len(added), max(_CELLS_AT_ONCE * len(first) ** 2 // first.size // len(entries), 1)):
                across[part] += _traces(first, second, added[part], entries, alike=True)
        return own * added.half**2, across

    def unit_scores(self) -> tuple[Array, Array | None]:
        """The cross-products of the units' gradients, and those gradients themselves where the units are clusters."""
        entries = self.implied.entries
        a, b = entries.row, entries.partner

        def of_rows(some: Patterns) -> Cases:
            projected = self.vectors.T @ some.weighted.T
            expected = self._stacked(some.precisions)[a, b]
            scores = projected[a] * projected[b]
            scores -= expected if len(some.counts) == 1 else expected.repeat(some.counts, axis=1)
            return some.rows.having(scores.T)

        sums = UnitSums(map(of_rows, self.data.every_row(self.model, _CELLS_AT_ONCE // len(entries))), len(entries))
        by_cluster = None if sums.by_cluster is None else sums.by_cluster * entries.half
        return sums.products * entries.half * entries.half[:, None], by_cluster

    def jacobian(self, entries: Entries) -> Array:
        """Of the upper triangle of M, without its last cell."""
        i, j = (each[:-1] for each in np.triu_indices(len(self.vectors)))
        a, b = self.vectors[:, entries.row] * entries.half, self.vectors[:, entries.partner]
        return np.asarray(a[i] * b[j] + a[j] * b[i])

    def _stacked(self, matrices: Array) -> Array:
        """V'XV for each X, with the stack as the last axis."""
        return np.ascontiguousarray((self.vectors.T @ matrices @ self.vectors).transpose(1, 2, 0))

    def _metrics(self, work: int) -> Iterator[tuple[Array, Array]]:
        """Each pattern's inverse among the vectors, and that times its number of rows."""
        data = self.data
        is_exact = work * sum(len(rows) for rows, _ in data.incomplete) <= _MOST_PATTERN_WORK
        total = data.complete * self._metric
        for some in data.patterns(self.model.covariances, _CELLS_AT_ONCE // self._metric.size):
            if is_exact:
                yield (stack := self._stacked(some.precisions)), stack * some.totals
            else:
                total += self.vectors.T @ np.tensordot(some.totals, some.precisions, 1) @ self.vectors
        yield self._metric if is_exact else total / data.rows, total

    def _curvature(self, entries: Entries) -> Array:
        """What the second derivatives of M add. Only a path changes another entry's a and b."""
        paths, slopes = entries[entries.is_path], self._slopes
        sources, targets = self.implied.vectors(about_zero=True)[paths.column], slopes[paths.row]
        through = sources[:, entries.partner] * targets[:, entries.row] * np.where(entries.is_path, 0.5, 1.0)
        half = np.zeros((len(entries), len(entries)))
        half[entries.is_path] = (sources[:, entries.row] * targets[:, entries.partner] + through) * entries.half
        return np.asarray(half + half.T)


def _traces(first: Array, second: Array, left: Entries, right: Entries, *, alike: bool = False) -> Array:
    """½ tr(P ∂M Q ∂M) for each pair of entries, from V'PV and V'QV, and summed over any last axis.

    `alike` says that Q is a multiple of P, which halves the work.
    """

    def crossed(one: Array, other: Array) -> Array:
        a, b = one.take(left.row, 0), other.take(left.partner, 0)
        pairs = [(a.take(c, 1), b.take(d, 1)) for c, d in ((right.row, right.partner), (right.partner, right.row))]
        products: list[Array] = [x * y if x.ndim == 2 else np.vecdot(x, y) for x, y in pairs]
        products[0] += products[1]
        return products[0]

    total = crossed(first, second)
    if not (alike or first is second):
        total = (total + crossed(second, first)) / 2
    return np.asarray(total * right.half * left.half[:, None])
