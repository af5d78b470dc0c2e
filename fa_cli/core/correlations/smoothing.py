"""Making a matrix of separately estimated correlations positive definite."""

import numpy as np

from fa_cli.core.arrays import Array, diagonal, to_correlation

DEFINITE = 1e-8
"""A matrix with no eigenvalue this low is left as it is."""
EIGENVALUE_FLOOR = 1e-4
_TOLERANCE = 1e-7
_MOST_STEPS = 200


def smoothed(correlations: Array) -> Array:
    """Each matrix of a stack if it is positive definite, or else the nearest correlation matrix that is."""
    size = correlations.shape[-1]
    try:
        np.linalg.cholesky(correlations - DEFINITE * np.eye(size))
    except np.linalg.LinAlgError:
        result = correlations.copy()
        indefinite = np.linalg.eigvalsh(correlations)[..., 0] <= DEFINITE
        result[indefinite] = nearest_definite(correlations[indefinite])
        return result
    return correlations


def nearest_definite(correlations: Array) -> Array:
    """For a stack: the nearest correlation matrices in least squares, with no eigenvalue under the floor (Higham 2002).

    The answer is R + diag(y) with its low eigenvalues raised, for the y that leaves a unit diagonal. Finding y
    is a smooth convex problem, whose gradient is the excess of that diagonal; the steps are Barzilai-Borwein's.
    """
    nearest, shifted = np.empty_like(correlations), correlations.copy()
    going = np.arange(len(shifted))
    step = earlier = np.zeros(shifted.shape[:2])
    for _ in range(_MOST_STEPS):
        values, vectors = np.linalg.eigh(shifted)
        low = int((values < EIGENVALUE_FLOOR).sum(axis=1).max(initial=0))
        lift = vectors[..., :low] * np.sqrt(np.maximum(EIGENVALUE_FLOOR - values[:, None, :low], 0))
        nearest[going] = raised = shifted + lift @ lift.mT
        excess = diagonal(raised) - 1
        change = excess - earlier
        length = ((step * change).sum(axis=1) / np.maximum((change**2).sum(axis=1), 1e-300)).clip(1, 1e3)
        step = -length[:, None] * excess
        diagonal(shifted)[...] += step
        if not (unfinished := np.abs(excess).max(axis=1) > _TOLERANCE).any():
            break
        going, shifted, step, earlier = going[unfinished], shifted[unfinished], step[unfinished], excess[unfinished]
    return to_correlation(nearest)
