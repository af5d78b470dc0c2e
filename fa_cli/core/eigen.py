"""The leading eigenpairs of large matrices that are known only through their products."""

from collections.abc import Callable

import numpy as np

from fa_cli.core.arrays import Array

_MOST_ROUNDS = 500
_SPARE_VECTORS = 2
_SMALL = 64


def worth_iterating(size: int, wanted: int) -> bool:
    """Whether `leading_eigenpairs` beats a full decomposition."""
    return size > max(10 * wanted, _SMALL)


def first_guess(size: int, wanted: int) -> Array:
    """Any fixed rows serve, if they have no structure that an eigenvector could be orthogonal to."""
    return np.random.default_rng(0).standard_normal((wanted + _SPARE_VECTORS, size))


def leading_eigenpairs(
    times: Callable[[Array], Array], guess: Array, wanted: int, *, tol: float, reduction: float = 0.0
) -> tuple[Array, Array]:
    """Falling eigenvalues (B, k) and eigenvectors as rows (B, k, p), by LOBPCG (Knyazev 2001).

    `times` multiplies rows by the symmetric matrices. It stops when the first `wanted` residuals, relative to
    their eigenvalues, are under `tol` or have shrunk to `reduction` times those of `guess`. The later rows
    only speed that up. Needs 3k ≤ p.
    """
    size = guess.shape[1]
    basis = np.linalg.qr(guess.mT)[0].mT
    images = times(basis)
    for round in range(_MOST_ROUNDS):
        values, mixing = np.linalg.eigh(basis @ images.mT)
        values, mixing = values[:, : -size - 1 : -1], mixing[:, :, : -size - 1 : -1]
        if round:
            # Keep the best vectors, and the part of the earlier ones that they leave out.
            earlier = np.broadcast_to(np.eye(mixing.shape[1], size), mixing.shape)
            mixing = np.linalg.qr(np.concatenate([mixing, earlier], axis=2))[0]
        basis, images = mixing.mT @ basis, mixing.mT @ images
        residuals = images[:, :size] - values[:, :, None] * basis[:, :size]
        errors = (np.sqrt(np.vecdot(residuals, residuals)) / np.maximum(np.abs(values), 1))[:, :wanted].max(axis=1)
        if not round:
            limits = np.maximum(tol, reduction * errors)
        if (errors <= limits).all():
            break
        fresh = np.linalg.qr(np.concatenate([basis, residuals], axis=1).mT)[0].mT[:, -size:]
        basis, images = np.concatenate([basis, fresh], axis=1), np.concatenate([images, times(fresh)], axis=1)
    return values, basis[:, :size]
