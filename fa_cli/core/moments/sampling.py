"""The sampling variance of S, as each row's influence on it.

To first order, S less its limit is the mean of the rows' influences, which are independent. So Γ, the covariance of
√n S, is their covariance, and whatever is linear in S gets its variance by being applied to each of them. Γ itself,
with p⁴/4 entries, is never formed. Under a design, a row's influence counts by its weight, and it is the clusters' sums
that are independent (`by_unit`). Everything here is on the correlation scale.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.pairwise import pairwise_pearson
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 100_000
_LARGE_CLUSTER = 10
_COLUMNS_OF_DESIGN_EFFECT = 30


@dataclass(frozen=True)
class Influences:
    rows: int
    size: int
    of: Callable[[slice], Array]
    """(rows, p, p), symmetric, for some of the rows. Single precision is enough for a variance, and twice as fast."""
    total: Callable[[slice, Array], Array] | None = None
    """(p, p): the sum of some rows' times these factors, where that can be had without forming each."""

    @property
    def at_once(self) -> int:
        return max(_CELLS_AT_ONCE // self.size**2, 4)

    @property
    def blocks(self) -> list[slice]:
        return chunks(self.rows, self.at_once)

    def __iter__(self) -> Iterator[Array]:
        return map(self.of, self.blocks)

    def variances(self, rows: Cases | None = None) -> Array:
        """(p, p): n times the variance of each entry of S. With their `rows`, as if those had equal chances."""
        squares = self if rows is None else (rows[part].weighted(self.of(part), 0.5) for part in self.blocks)
        return np.asarray(sum(np.einsum("nij,nij->ij", each, each).astype(float) for each in squares) / self.rows)


def by_unit(influences: Influences, rows: Cases) -> Influences:
    """The independent influences: the weighted rows', or else the sums over each cluster, whose rows are adjacent."""

    def weighted(part: slice) -> Array:
        return rows[part].influential(influences.of(part))

    if rows.clusters is None:
        return replace(influences, of=weighted, total=None)
    numbers = np.cumulative_sum(np.diff(rows.clusters) != 0, include_initial=True)
    count = int(numbers[-1]) + 1

    def summed(part: slice) -> Array:
        first, stop, _ = part.indices(count)
        start, end = np.searchsorted(numbers, [first, stop]).tolist()
        totals = np.zeros((stop - first, influences.size, influences.size), dtype=np.float32)
        if influences.total is not None and len(rows) > _LARGE_CLUSTER * count:
            for at, own in enumerate(starmap(slice, pairwise(np.searchsorted(numbers, range(first, stop + 1))))):
                totals[at] = influences.total(own, rows[own].influential(np.ones(own.stop - own.start, np.float32)))
        else:
            for some in chunks(end - start, influences.at_once):
                own = slice(start + some.start, min(start + some.stop, end))
                Cases(rows.values[own], None, numbers[own] - first).add_by_cluster(totals, weighted(own))
        return totals * math.sqrt(count**2 / (count - 1) / len(rows))

    return Influences(count, influences.size, summed)


def cluster_effects(rows: Cases) -> tuple[float, float]:
    """How many times clusters multiply the variance of a typical correlation, and of a mean. Neither is under 1.

    Clusters may differ in what the items share or in what each has of its own, and the second figure is of the larger.
    """
    rows = in_clusters(rows.having(rows.values[:, :: -(-rows.values.shape[1] // _COLUMNS_OF_DESIGN_EFFECT)]))
    correlations, apart = pairwise_pearson([rows], rows.values.shape[1]).matrix, replace(rows, clusters=None)
    own = pairwise_influences(rows, correlations)
    of_pairs = [by_unit(own, each).variances().sum() for each in (rows, apart)]
    axes = np.nan_to_num(rows.standard_scores()) @ np.linalg.eigh(correlations)[1]
    of_axes = rows.variance_of_total(axes) / apart.variance_of_total(axes).clip(1e-100)
    return max(of_pairs[0] / max(of_pairs[1], 1e-100), 1.0), max(of_axes[-1], of_axes[:-1].mean(), 1.0)


def in_clusters(rows: Cases) -> Cases:
    """With the rows of any cluster adjacent, and the clusters in a random order."""
    if rows.clusters is None:
        return rows
    return rows[np.argsort(np.random.default_rng(0).permutation(rows.clusters.max() + 1)[rows.clusters], kind="stable")]


def pairwise_influences(rows: Cases, correlations: Array) -> Influences:
    """Of Pearson correlations that each use the `rows` which have both variables."""
    standardized = np.nan_to_num(rows.standard_scores()).astype(np.float32)
    mask, halves = (~np.isnan(rows.values)).astype(np.float32), (correlations / 2).astype(np.float32)
    widening = len(rows) / rows.products(mask).clip(1e-9)

    def of(part: slice) -> Array:
        z = standardized[part]
        squares = (z * z)[:, :, None] * mask[part, None, :]
        return np.asarray((z[:, :, None] * z[:, None, :] - halves * (squares + squares.mT)) * widening)

    def total(part: slice, factors: Array) -> Array:
        weighted = standardized[part].T * factors
        squares = (weighted * standardized[part].T) @ mask[part]
        return np.asarray((weighted @ standardized[part] - halves * (squares + squares.T)) * widening)

    return Influences(len(rows), len(correlations), of, total)


def em_influences(cases: Cases, correlations: Array) -> Influences:
    """Of EM's covariances of standardized rows, which is the sandwich of the two-stage method.

    With P a row's inverse of the covariances of the cells that it has, and z = Px, its score is zz' - P. The
    information, the mean of P ⊗ P, is taken as P̄ ⊗ P̄, rescaled for pairs that go missing together.
    """
    missing = np.isnan(rows := cases.values)
    precision, present = np.linalg.inv(correlations), (~missing).astype(float)
    scaled, incomplete = np.nan_to_num(rows) @ precision, np.asarray(missing.any(axis=1))

    def removed(part: slice) -> Array:
        """For the incomplete rows, R (rows, most gaps, p) with P = Σ⁻¹ - R'R."""
        gaps = missing[part][incomplete[part]]
        cells = np.argsort(~gaps, axis=1, kind="stable")[:, : gaps.sum(axis=1).max(initial=0)]
        real = np.take_along_axis(gaps, cells, axis=1)[:, :, None]
        blocks = np.where(real & real.mT, precision[cells[:, :, None], cells[:, None, :]], np.eye(cells.shape[1]))
        return np.asarray(np.linalg.solve(np.linalg.cholesky(blocks), precision[cells] * real))

    lost = np.zeros_like(precision)
    for part in chunks(len(rows), max(_CELLS_AT_ONCE // precision.size, 4)):
        roots = removed(part)
        lost += (flat := cases[part][incomplete[part]].weighted(roots, 0.5).reshape(-1, len(lost))).T @ flat
        given = np.nan_to_num(rows[part][incomplete[part]])
        scaled[part][incomplete[part]] -= np.vecmat(np.matvec(roots, given), roots)
    inverse = np.linalg.pinv(precision - lost / len(rows), rtol=1e-10, hermitian=True)
    shares = cases.total(present) / len(rows)
    rescaling = (np.outer(shares, shares) * len(rows) / cases.products(present).clip(1e-9)).astype(np.float32)
    diagonal(rescaling)[...] = 1.0
    z, single = scaled.astype(np.float32), precision.astype(np.float32)

    def of(part: slice) -> Array:
        scores = z[part, :, None] * z[part, None, :] - single
        roots = removed(part).astype(np.float32)
        scores[incomplete[part]] += roots.mT @ roots
        scores *= rescaling
        influences = on_both_sides(inverse, scores)
        # P̄ ⊗ P̄ counts a variable's gaps twice in the information on its own variance.
        diagonal(influences)[...] *= shares
        return influences

    return Influences(len(rows), len(correlations), of)


def latent_influences(cases: Cases, ordinal: Sequence[int], correlations: Array, classical: bool) -> Influences:
    """Of polychoric correlations among the `ordinal` columns, and polyserial and Pearson ones with the others."""
    from fa_cli.core.moments.correlations.latent_influence import polychoric_influences, polyserial_influences

    rows, size, items = cases.values, len(correlations), np.array(ordinal)
    codes = np.column_stack([np.unique(rows[:, item], return_inverse=True)[1] for item in ordinal])
    codes[np.isnan(rows[:, items])] = -1
    by_cell = polychoric_influences(cases.having(codes), correlations[np.ix_(items, items)], classical)
    places = codes % len(by_cell) * len(items) + np.arange(len(items))
    width = len(by_cell) * len(items)

    def among_items(part: slice) -> Array:
        return np.asarray(by_cell.take(places[part, :, None] * width + places[part, None, :]))

    if len(items) == size:
        return Influences(len(rows), len(correlations), among_items)
    others = np.setdiff1d(np.arange(size), items)
    pearson = pairwise_influences(cases, correlations)
    standardized = cases.having(cases.standard_scores(others))
    mixed = np.empty((len(rows), len(items), len(others)), dtype=np.float32)
    for at, item in enumerate(ordinal):
        mixed[:, at] = polyserial_influences(standardized, codes[:, at], correlations[item, others], classical)

    def of(part: slice) -> Array:
        influences = pearson.of(part)
        influences[:, items[:, None], items] = among_items(part)
        influences[:, items[:, None], others] = influences[:, others, items[:, None]] = mixed[part]
        return influences

    return Influences(len(rows), len(correlations), of)


def on_both_sides(matrix: Array, stack: Array) -> Array:
    """MXM for a symmetric M and each symmetric X. Two large products are much faster than many small ones."""
    matrix = matrix.astype(stack.dtype, copy=False)
    half = (stack.reshape(-1, len(matrix)) @ matrix).reshape(stack.shape)
    return np.asarray((half.mT.reshape(-1, len(matrix)) @ matrix).reshape(stack.shape))
