"""Rotating refits as the fit was rotated, so that their factors correspond to its own."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array, nearest_orthonormal, to_correlation
from fa_cli.core.rotation import Rotation, rotate_stack
from fa_cli.core.solution.matching import best_partners, congruences

_TOLERANCE = 1e-5
_RIDGE = 0.02
"""Keeps a factor where it is in any direction that its zeros do not fix."""


@dataclass(frozen=True)
class Aligned:
    loadings: Array
    factor_correlations: Array
    converged: Array
    congruence: Array
    """(B, m): of each factor with the fit's."""


def align(
    refits: Array,
    loadings: Array,
    factor_correlations: Array,
    rotation: Rotation | None,
    units: Array,
    reordered: Array | None = None,
) -> Aligned:
    """Uncorrelated refits (B, p, m), each at the optimum of `rotation` nearest to the fit's rotated `loadings`.

    Rotating them to the fit as a target would hide how much the criterion's own answer varies. Factors are
    compared after dividing each variable by its entry of `units`. If the factors were `reordered` after the rotation,
    that is undone for it, since a target or a general factor has its own place.
    """
    count, _, size = refits.shape
    reference = loadings / units[:, None]
    correlations, converged = np.tile(np.eye(size), (count, 1, 1)), np.ones(count, dtype=bool)
    if rotation is not None:
        mixing = np.linalg.cholesky(factor_correlations)
        starts = nearest_orthonormal((refits / units[:, None]).mT @ reference @ mixing) @ np.linalg.inv(mixing)
        rotated = rotate_stack(refits, rotation, starts if reordered is None else starts @ reordered.T, tol=_TOLERANCE)
        refits, correlations, converged = rotated.loadings, rotated.factor_correlations, rotated.converged
    cosines = congruences(refits / units[:, None], reference)
    partners = best_partners(np.abs(cosines.mT))
    order = (partners[:, None, :] == np.arange(size)[:, None]) * np.where(cosines < 0, -1.0, 1.0)
    return Aligned(refits @ order, order.mT @ correlations @ order, converged, (order * cosines).sum(axis=1))


def correlations_given_zeros(loadings: Array, factor_correlations: Array, zeros: Array) -> Array:
    """Φ (B, m, m) after each column of standardized loadings is freed of the others, by regression on its `zeros`."""
    identity = np.eye(zeros.shape[1])
    turns = np.empty_like(factor_correlations)
    for factor, rows in enumerate(zeros.T):
        others = loadings[:, rows] * (1 - identity[factor])
        slopes = np.linalg.solve(others.mT @ others + _RIDGE * identity, others.mT @ loadings[:, rows, factor, None])
        turns[:, :, factor] = identity[factor] - slopes[..., 0]
    inverses = np.linalg.inv(turns)
    return to_correlation(inverses @ factor_correlations @ inverses.mT)
