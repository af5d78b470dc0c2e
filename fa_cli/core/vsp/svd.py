"""The leading singular values and vectors."""

from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.vsp.matrix import Centred

_SMALL_DENSE, _SMALL_SPARSE = 600, 150
"""Up to this length of the shorter side, Ã'Ã is formed and decomposed whole."""
_RESOLVED = 1e-3
"""Going through Ã'Ã loses digits of singular values below this share of the first."""
_TOLERANCE = 1e-9
_NEXT_VALUE_STAGES = ((0.05, 0.1), (1e-3, 1e-4), (_TOLERANCE, 0.0))
"""Tolerances for the next eigenvalue, each with how far below the last kept one it must lie for that to suffice."""


class Svd(NamedTuple):
    """U (n x m), the falling singular values, and V (d x m)."""

    left: Array
    values: Array
    right: Array
    following: float = 0.0
    """The next singular value. It may be a little low unless it is close to the last."""

    def leading(self, rank: int) -> "Svd":
        following = float(self.values[rank]) if rank < len(self.values) else self.following
        return Svd(self.left[:, :rank], self.values[:rank], self.right[:, :rank], following)


def truncated_svd(matrix: Centred, rank: int) -> Svd:
    """Ã ≈ U diag(values) V' for an n x d matrix. Values that are only rounding error are 0, with arbitrary vectors."""
    rows, columns = matrix.shape
    if rows < columns:
        right, values, left, following = truncated_svd(matrix.transposed, rank)
        return Svd(left, values, right, following)
    if columns <= max(_SMALL_DENSE if matrix.is_dense else _SMALL_SPARSE, 4 * rank):
        squares, vectors = np.linalg.eigh(matrix.gram())
        right, following = vectors[:, : -rank - 1 : -1], squares[-rank - 1] if rank < columns else 0.0
    else:
        right, following = _lanczos(matrix, rank)
    svd = from_product(matrix.times(right), right)._replace(following=max(following, 0.0) ** 0.5)
    # Centring a sparse matrix subtracts inside the products, so its rounding error is that of the uncentred one.
    floor = 1e-7 * max(svd.values[0], 0 if matrix.is_dense else np.linalg.norm(matrix.values.data))
    if matrix.is_dense and svd.values[-1] < _RESOLVED * svd.values[0]:
        left, values, right = np.linalg.svd(matrix.values, full_matrices=False)
        svd, floor = Svd(left, values, right.T).leading(rank), 1e-11 * values[0]
    return svd._replace(values=np.where(svd.values > max(floor, 1e-14 * matrix.subtracted), svd.values, 0.0))


def from_product(left: Array, right: Array) -> Svd:
    """The SVD of `left @ right.T`, where `right` has orthonormal columns."""
    squares, turn = np.linalg.eigh(left.T @ left)
    if squares[0] <= _RESOLVED**2 * squares[-1]:
        left, values, turn = np.linalg.svd(left, full_matrices=False)
        return Svd(left, values, right @ turn.T)
    values, turn = np.sqrt(squares[::-1]), turn[:, ::-1]
    return Svd(((turn / values).T @ left.T).T, values, right @ turn)


def _lanczos(matrix: Centred, rank: int) -> tuple[Array, float]:
    """The leading eigenvectors of Ã'Ã, and the next eigenvalue.

    Lanczos can miss a copy of a repeated eigenvalue, as identical blocks have. So the largest of what it
    leaves is looked at too, and takes the place of the last if it is larger.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    size, rng = matrix.shape[1], np.random.default_rng(0)
    # Before scipy 1.17, ARPACK restarts from a stream of its own.
    seeded: dict[str, Any] = {"rng": rng} if "rng" in signature(eigsh).parameters else {}
    # The shift keeps the operator regular, whatever the rank, and its eigenvalues of order 1.
    unit, steps = matrix.sum_of_squares or 1.0, 0

    def leading(count: int, known: Array, tol: float, start: Array) -> tuple[Array, Array]:
        def product(vector: Array) -> Array:
            nonlocal steps
            matrix.workers.progress("Decomposing", steps := steps + 1, None)
            image = matrix.gram_times(vector - known @ (vector @ known)) / unit
            return np.asarray(image - known @ (image @ known) + vector / size)

        operator = LinearOperator((size, size), product, dtype=float)
        spare = 9 if count == 1 else max(count, 20)
        values, vectors = eigsh(operator, count, which="LA", ncv=count + spare, tol=tol, v0=start, **seeded)
        return (values - 1 / size) * unit, vectors

    squares, vectors = leading(rank, np.empty((size, 0)), _TOLERANCE, rng.standard_normal(size))
    while True:
        vector = rng.standard_normal((size, 1))
        for tol, clearance in _NEXT_VALUE_STAGES:
            (following,), vector = leading(1, vectors, tol, vector[:, 0])
            if following < (1 - clearance) * squares.min():
                break
        if following <= squares.min() + 1e-9 * squares.max() + 1e-14 * unit:
            return vectors, float(following)
        last = squares.argmin()
        squares[last], vectors[:, last] = following, vector[:, 0]
