"""What a normal model says of the missing cells of rows, given the cells that they have."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 500_000
_MANY_ROWS = 100_000


@dataclass(frozen=True)
class Normal:
    covariances: Array
    precision: Array
    log_determinant: float

    @classmethod
    def of(cls, covariances: Array) -> "Normal":
        """Raises `LinAlgError` unless the matrix is positive definite."""
        return cls(covariances, np.linalg.inv(covariances), float(_log_determinants(covariances)))


@dataclass(frozen=True)
class Completed:
    rows: Array
    """With each missing cell replaced by its regression on the rest of the row."""
    uncertainty: Array
    """p x p: the conditional covariances of the missing cells, summed over rows."""
    log_determinants: float
    """Of the covariances of the cells that a row has, summed over rows."""


@dataclass(frozen=True)
class _Group:
    """Rows that miss equally many cells. Each inverts a matrix of its missing or its present cells, if fewer."""

    rows: Array
    patterns: Array
    """(distinct patterns, cells): the columns that are missing, or with `by_present` those that are not."""
    pattern_of_row: Array
    by_present: bool


class Gaps:
    """Where the cells of some rows are missing, sorted once so that like problems are solved together."""

    def __init__(self, missing: Array) -> None:
        self.missing = missing
        self.groups: list[_Group] = []
        counts, width = missing.sum(axis=1), missing.shape[1]
        packed = np.ascontiguousarray(np.packbits(missing, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        for count in sorted(set(counts.tolist()) - {0}):
            alike, size = np.flatnonzero(counts == count), min(count, width - count)
            for block in chunks(len(alike), _CELLS_AT_ONCE // max(size, 1) ** 2):
                _, first, inverse = np.unique(keys[alike[block]], return_index=True, return_inverse=True)
                cells = np.nonzero(missing[alike[block][first]] != (size < count))[1].reshape(len(first), size)
                self.groups.append(_Group(alike[block], cells, inverse, size < count))

    def completed(self, centred: Array, model: Normal, counts: Array | None = None) -> Completed:
        """The E step of EM, for rows (n, p) whose means are taken out. `counts` weight its sums."""
        rows, counts = np.where(self.missing, 0.0, centred), np.ones(len(self.missing)) if counts is None else counts
        width = rows.shape[1]
        scaled = rows @ model.precision
        uncertainty, known = np.zeros((2, width, width))
        log_determinants, from_present = 0.0, 0
        for group in self.groups:
            places = group.patterns[:, :, None] * width + group.patterns[:, None, :]
            blocks = (model.covariances if group.by_present else model.precision).ravel()[places]
            inverses, sizes = np.linalg.inv(blocks), np.bincount(group.pattern_of_row, counts[group.rows])
            log_determinants += float(sizes @ _log_determinants(blocks))
            total = np.bincount(places.ravel(), (inverses * sizes[:, None, None]).ravel(), width * width)
            cells = group.patterns[group.pattern_of_row]
            at = (group.rows[:, None], cells)
            solved = np.einsum("nij,nj->ni", inverses[group.pattern_of_row], (rows if group.by_present else scaled)[at])
            if group.by_present:
                weights = np.zeros((len(cells), width))
                np.put_along_axis(weights, cells, solved, axis=1)
                rows[group.rows] = weights @ model.covariances
                known += total.reshape(width, width)
                from_present += sizes.sum()
            else:
                rows[at] = -solved
                uncertainty += total.reshape(width, width)
        if from_present:
            uncertainty += from_present * model.covariances - model.covariances @ known @ model.covariances
        return Completed(rows, uncertainty, log_determinants + (counts.sum() - from_present) * model.log_determinant)


def held_precision(rows: float) -> type:
    """For incomplete rows that stay in memory. Of many, single precision rounds far below their sampling error."""
    return np.float32 if rows > _MANY_ROWS else float


def _log_determinants(matrices: Array) -> Array:
    return np.asarray(2 * np.log(np.linalg.cholesky(matrices).diagonal(axis1=-2, axis2=-1)).sum(axis=-1))
