"""Array types, and the few matrix helpers that every method needs. All work on stacks of matrices."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# The element type is left open: numpy's stubs lose it through most arithmetic.
Array: TypeAlias = NDArray[Any]


def diagonal(matrices: Array) -> Array:
    """The diagonals of a stack of square matrices, as a view that can be written to."""
    view = matrices.diagonal(0, -2, -1)
    view.setflags(write=matrices.flags.writeable)
    return view


def symmetric_power(matrices: Array, power: float) -> Array:
    """A power of each positive definite matrix, by its eigendecomposition."""
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray((vectors * np.maximum(values, 0)[..., None, :] ** power) @ vectors.mT)


def nearest_orthonormal(matrices: Array) -> Array:
    """The polar factor. For `A'B` it is the Procrustes rotation R that brings `AR` closest to B."""
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    return np.asarray(left @ right)


def random_orthonormal(rng: np.random.Generator, *shape: int) -> Array:
    """Uniformly random matrices with orthonormal columns."""
    basis, triangle = np.linalg.qr(rng.standard_normal(shape))
    # A plain QR is not uniform: its signs follow the algorithm.
    return np.asarray(basis * np.where(diagonal(triangle) < 0, -1.0, 1.0)[..., None, :])


def to_correlation(covariances: Array) -> Array:
    """Each covariance matrix rescaled to a unit diagonal."""
    deviations = np.sqrt(diagonal(covariances))
    result: Array = covariances / deviations[..., :, None] / deviations[..., None, :]
    diagonal(result)[...] = 1.0
    return result


def least_pivot(matrices: Array) -> float:
    """The least variance that a variable has beyond the earlier ones, or 0 if a matrix is not positive definite."""
    try:
        return float(diagonal(np.linalg.cholesky(matrices)).min(initial=np.inf) ** 2)
    except np.linalg.LinAlgError:
        return 0.0


def positive_inverse(matrix: Array) -> Array:
    """Of a symmetric matrix that should be positive definite. Only for a large one is scipy worth its import."""
    if len(matrix) > 500:
        from scipy.linalg import lapack

        root, failed = lapack.dpotrf(matrix.T)
        if not failed:
            half = lapack.dpotri(root, overwrite_c=True)[0]
            return np.asarray(half + np.triu(half, 1).T)
    return np.linalg.inv(matrix)


def swept(matrices: Array) -> tuple[Array, Array]:
    """The negated inverses, in place, and the log determinants of positive definite (m, m, B), by the sweep operator.

    With many small matrices this beats LAPACK, which spends its time on the calls. The stack is the last axis here.
    """
    pivots = np.empty(matrices.shape[1:])
    for k in range(len(matrices)):
        pivots[k] = matrices[k, k]
        row = matrices[k] / pivots[k]
        matrices -= matrices[k, :, None] * row
        row[k] = -1 / pivots[k]
        matrices[k] = matrices[:, k] = row
    return matrices, np.log(pivots).sum(axis=0)
