"""Rows together with the way in which they were sampled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Cases:
    """Weights and clusters stay with their rows through every choice of them."""

    values: Array
    """(n, p), with NaN for a missing cell."""
    weights: Array | None = None
    """Sampling weights, with a mean near 1. None where they are equal."""
    clusters: Array | None = None
    """The number of each row's cluster. None where rows were drawn one by one."""
    thinning: Array | None = None
    """Where these are some of a sample's rows: what a weight must be multiplied by to give that sample's variances."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: Array | slice) -> "Cases":
        design = (None if each is None else each[which] for each in (self.weights, self.clusters, self.thinning))
        return Cases(self.values[which], *design)

    @classmethod
    def joined(cls, pieces: Iterable["Cases"]) -> "Cases":
        parts: Any = zip(*((each.values, each.weights, each.clusters) for each in pieces), strict=True)
        values, weights, clusters = (
            own[0] if len(own) == 1 or own[0] is None else np.concatenate(own) for own in parts
        )
        return cls(values, weights, clusters)

    def having(self, values: Array) -> "Cases":
        """The same rows with other values."""
        return Cases(values, self.weights, self.clusters, self.thinning)

    def normalized(self) -> "Cases":
        """With weights whose mean is 1."""
        return self if self.weights is None else replace(self, weights=self.weights / self.weights.mean())

    @property
    def is_simple(self) -> bool:
        return self.weights is None and self.clusters is None

    @property
    def counts(self) -> Array:
        """The weights, also where they are equal."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def weighted(self, by_row: Array, power: float = 1) -> Array:
        """Each row's part times its weight. With a `power` of ½, cross-products of the outcome are weighted."""
        if self.weights is None:
            return by_row
        factors = (self.weights**power).astype(np.result_type(by_row.dtype, np.float32))
        return np.asarray(by_row * factors.reshape(-1, *[1] * (by_row.ndim - 1)))

    def influential(self, by_row: Array) -> Array:
        """Each row's part as it enters a sandwich."""
        return (self if self.thinning is None else replace(self, weights=self.counts * self.thinning)).weighted(by_row)

    def total(self, by_row: Array) -> Array:
        """The weighted sum over the rows."""
        return np.asarray(by_row.sum(axis=0) if self.weights is None else np.tensordot(self.weights, by_row, 1))

    def products(self, by_row: Array) -> Array:
        """The weighted cross-products of (n, k) parts."""
        root = self.weighted(by_row, 0.5)
        return np.asarray(root.T @ root)

    def mean(self, by_row: Array) -> Array:
        """Of the cells that each column has, or 0 if it has none."""
        if len(self) and not np.isnan(totals := self.total(by_row)).any():
            return np.asarray(totals / self.counts.sum().clip(1e-100))
        present = ~np.isnan(by_row)
        return np.asarray(self.total(np.where(present, by_row, 0)) / self.total(present).clip(1e-100))

    def standard_scores(self, columns: Array | list[int] | slice = slice(None)) -> Array:
        """Each column by the cells that it has. In a sample of the rows it may have none, or be constant."""
        deviations = (values := self.values[:, columns]) - self.mean(values)
        return np.asarray(deviations / np.sqrt(self.mean(deviations**2)).clip(1e-100))

    def add_by_cluster(self, totals: Array, by_row: Array) -> None:
        """Add each row's part to the total of its cluster."""
        assert self.clusters is not None
        order = np.argsort(self.clusters, kind="stable")
        distinct, starts = np.unique(self.clusters[order], return_index=True)
        if len(order):
            totals[distinct] += np.add.reduceat(by_row[order], starts)

    def variance_of_total(self, by_row: Array) -> Array:
        """Of each column's weighted sum, for (n, k) parts whose sum is zero: the sandwich, or linearization."""
        units = self.weighted(by_row)
        if self.clusters is not None:
            totals = np.zeros((self.clusters.max() + 1, by_row.shape[1]))
            self.add_by_cluster(totals, units)
            units = totals[np.unique(self.clusters)]
        return np.asarray(np.vecdot(units.T, units.T) * len(units) / (len(units) - 1))

    def resampled(self, picks: Array) -> "Cases":
        """The rows that a bootstrap draw picks, or all the rows of the clusters that it picks, by their numbers."""
        if self.clusters is None:
            return self[picks]
        times = np.bincount(picks, minlength=self.clusters.max() + 1)[self.clusters]
        return Cases(self.values, self.counts * times)[times > 0].normalized()
