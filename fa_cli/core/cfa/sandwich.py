"""The middle of a sandwich: the cross-products of what the independent units add to a sum."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array


class UnitSums:
    """From pieces whose values are each row's part. A unit is a row times its weight, or a cluster of such rows."""

    def __init__(self, pieces: Iterable[Cases], size: int) -> None:
        held: list[Array] = []
        totals, self._folded = np.zeros((0, size), dtype=np.float32), None
        for piece in filter(len, pieces):
            parts = piece.influential(piece.values)
            if piece.clusters is not None:
                totals = _with_rows(totals.astype(parts.dtype, copy=False), piece.clusters.max() + 1, spare=2)
                piece.add_by_cluster(totals, parts)
            elif sum(map(len, held := [*held, parts])) > size:
                stack, held = held[0] if len(held) == 1 else np.concatenate(held), []
                self._folded = (0.0 if self._folded is None else self._folded) + (stack.T @ stack).astype(float)
        count = int(np.count_nonzero(totals.any(axis=1)))
        self.by_cluster = totals * (count / (count - 1)) ** 0.5 if count else None
        """By the clusters' numbers, with the usual correction for how few they are."""
        self._rows = np.concatenate([totals, *held]) if self.by_cluster is None else self.by_cluster

    @property
    def root(self) -> Array | None:
        """A row for each unit, unless there are more of them than columns."""
        rows = self._rows if self.by_cluster is None else self._rows[self._rows.any(axis=1)]
        return rows if self._folded is None and len(rows) <= rows.shape[1] else None

    @cached_property
    def products(self) -> Array:
        return np.asarray((0.0 if self._folded is None else self._folded) + (self._rows.T @ self._rows).astype(float))


def aligned(by_group: list[Array]) -> list[Array]:
    """Each group's sums by cluster, with a row for every cluster of any group."""
    return [_with_rows(each, max(map(len, by_group))) for each in by_group]


def _with_rows(matrix: Array, rows: int, spare: int = 1) -> Array:
    if len(matrix) >= rows:
        return matrix
    return np.pad(matrix, ((0, max(rows, spare * len(matrix)) - len(matrix)), (0, 0)))
