"""The leading eigenpairs of large matrices that are known only through their products."""

from collections.abc import Callable

import numpy as np

from fa_cli.core.numerics.arrays import Array

INNER_REDUCTION = 0.25
"""The `reduction` that is enough inside another solver, where each call starts from the last one's vectors."""
_MOST_ROUNDS = 200
_MOST_INNER_STEPS = 12
_MOST_WARM_ROUNDS = 20
_WIDE_GAP = 3
_SPARE_VECTORS = 2
_SMALL = 64
_ROUGHEST = 0.01
_TINY = 1e-300


def worth_iterating(size: int, wanted: int) -> bool:
    """Whether `leading_eigenpairs` beats a full decomposition."""
    return size > max(10 * wanted, _SMALL)


def first_guess(size: int, wanted: int) -> Array:
    """Any fixed rows serve, if they have no structure that an eigenvector could be orthogonal to."""
    return np.random.default_rng(0).standard_normal((wanted + _SPARE_VECTORS, size))


def power_step(times: Callable[[Array], Array], rows: Array) -> tuple[Array, Array]:
    """From any rows (B, k, p): falling eigenvalues in their span, and the eigenvectors after one multiplication."""
    sizes, axes = np.linalg.eigh(rows @ rows.mT)
    whiten, images = axes.mT / np.sqrt(np.maximum(sizes, 1e-14 * sizes[:, -1:]))[:, :, None], times(rows)
    values, mixing = np.linalg.eigh(whiten @ (rows @ images.mT) @ whiten.mT)
    vectors = mixing.mT[:, ::-1] @ whiten @ images
    return values[:, ::-1], vectors / np.sqrt(np.vecdot(vectors, vectors) + _TINY)[:, :, None]


def warmed_up(
    step: Callable[[Array, Array], tuple[Array, Array, Array]], start: Array, wanted: int, tol: float
) -> tuple[Array, Array, int]:
    """A better start (B, p) for a fit whose every point needs leading eigenvectors, a guess at those, and the rounds.

    `step` takes a point and rows, and gives the values of a `power_step`, the next point and the next rows. Where the
    wanted eigenvalues stand far above the rest, the point and the vectors converge together, at one product a round.
    Elsewhere the start is kept, so that it still decides which optimum is found.
    """
    rows, size = np.tile(first_guess(start.shape[1], wanted), (len(start), 1, 1)), np.inf
    for turn in range(_MOST_WARM_ROUNDS):
        values, moved, rows = step(start, rows)
        if turn < 2:
            continue
        earlier, size = size, np.abs(moved - start).max()
        if size > earlier / 2 or (values[:, wanted - 1] < _WIDE_GAP * np.abs(values[:, wanted:]).max(axis=1)).any():
            break
        start = moved
        if size * (size / earlier or 1) < tol:
            break
    return start, rows, turn


def leading_eigenpairs(
    times: Callable[[Array], Array], guess: Array, wanted: int, *, tol: float, reduction: float = 0.0
) -> tuple[Array, Array]:
    """Falling eigenvalues (B, k) and eigenvectors as rows (B, k, p), by a block Jacobi-Davidson method.

    `times` multiplies rows by the symmetric matrices. It stops when the first `wanted` residuals, relative to
    their eigenvalues, are under `tol` or have shrunk to `reduction` times those of `guess`. The later rows
    only speed that up. No eigenvalue is below its value in the span of `guess`. Needs 2k ≤ p.
    """
    size = guess.shape[1]
    basis = np.linalg.qr(guess.mT)[0].mT
    images = times(basis)
    limits = None
    for _ in range(_MOST_ROUNDS):
        values, mixing = np.linalg.eigh(basis @ images.mT)
        values, mixing = values[:, : -size - 1 : -1], mixing.mT[:, : -size - 1 : -1]
        basis, images = mixing @ basis, mixing @ images
        residuals = images - values[:, :, None] * basis
        squares, units = np.vecdot(residuals, residuals), np.maximum(values**2, 1)
        if limits is None:
            first = np.sqrt(squares / units)[:, :wanted].max(axis=1, keepdims=True)
            limits = np.maximum(tol, np.minimum(reduction * first, _ROUGHEST)) ** 2
        allowed = (limits * units)[:, :wanted]
        if (squares[:, :wanted] <= allowed).all():
            break
        corrections = _corrections(times, basis, values, residuals, allowed / 2)
        fresh = np.linalg.qr(np.concatenate([basis, corrections], axis=1).mT)[0].mT[:, size:]
        basis, images = np.concatenate([basis, fresh], axis=1), np.concatenate([images, times(fresh)], axis=1)
    return values, basis[:, :size]


def _corrections(
    times: Callable[[Array], Array], basis: Array, values: Array, residuals: Array, allowed: Array
) -> Array:
    """Rough solutions of (θ - A)t = r outside `basis`, by conjugate gradients.

    A direction of negative curvature has a Rayleigh quotient above θ, so a row that meets one keeps it. That also
    stops a row from settling on an eigenvalue that is not among the largest.
    """
    solution, direction = np.zeros_like(residuals), residuals
    squares = np.vecdot(residuals, residuals)
    for _ in range(_MOST_INNER_STEPS):
        image = values[:, :, None] * direction - times(direction)
        image -= image @ basis.mT @ basis
        curvatures = np.vecdot(direction, image)
        convex = curvatures > 1e-6 * squares
        lengths = (squares / np.maximum(np.where(convex, curvatures, 1e-6 * squares), _TINY))[:, :, None]
        solution += lengths * direction
        residuals = (residuals - lengths * image) * convex[:, :, None]
        earlier, squares = squares, np.vecdot(residuals, residuals)
        if (squares[:, : allowed.shape[1]] <= allowed).all():
            break
        direction = residuals + (squares / np.maximum(earlier, _TINY))[:, :, None] * direction
    return solution
