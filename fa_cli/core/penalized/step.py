"""One step of EM for the penalized likelihood (Hirose and Yamamoto), with its three slow directions made fast.

They are a uniqueness near zero, the scale of a factor, and rotation. The first gets a longer step. The other two are
moved by parameter expansion (Liu, Rubin and Wu): Λ becomes ΛT, on the loadings that are not zero. Entry (k, l) of T
adds some of factor k's loadings to factor l's. Along it, `slope` is the derivative of ΣP, and `resistance` is the
curvature that comes from l's zeros, which cannot move. `information` is the diagonal of Λ'Ψ⁻¹Λ, as a column.
"""

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.penalized.model import Expectation, Models, Specification, identity, ones
from fa_cli.core.penalized.penalties import Penalty
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR

_ROTATION_STIFFNESS = 3.0
"""The curvature taken for a rotation that no zero resists."""


def em_step(spec: Specification, penalty: Penalty, models: Models, at: Expectation, relaxation: Array) -> Models:
    """The next models. `relaxation` (B,) lengthens each one's step, from 0, which is plain EM, to 1."""
    share = np.minimum(np.maximum(2 * at.unique_share, 1 - relaxation[:, None]), 1)
    uniquenesses = floored(models.uniquenesses + at.uniqueness_gap / share**2, models.uniquenesses)
    # The loadings' step allows for the change in the uniquenesses. Two independent steps would oscillate.
    updated = 1 / (models.uniquenesses + share * (uniquenesses - models.uniquenesses))
    precisions, relaxation = (share * updated)[:, None], relaxation[:, None, None]
    curvatures = _curvatures(models.loadings, at.moments, relaxation)
    curvatures *= precisions
    linear = at.residuals * updated[:, None]
    linear += curvatures * models.loadings
    loadings = penalty.minimizer(linear, curvatures, models.loadings)
    # At the minimizer, linear - curvature·λ is the penalty's subgradient.
    curvatures *= loadings
    linear -= curvatures
    nonzero, weights = (loadings != 0).astype(loadings.dtype), loadings * loadings
    weights *= precisions
    information = (weights @ ones(models.variables, weights.dtype))[:, :, None]
    slope, resistance = loadings @ linear.mT, information - weights @ nonzero.mT
    stepped = Models(np.empty_like(models.parameters), models.factors)
    if spec.oblique:
        change, stepped.roots[...] = _oblique_expansion(models.roots, at, slope, resistance, information, relaxation)
    else:
        change, stepped.roots[...] = _orthogonal_expansion(at, slope, resistance, relaxation), models.roots
    np.multiply(change.mT @ loadings, nonzero, out=stepped.loadings)
    stepped.uniquenesses[...] = uniquenesses
    return stepped


def floored(uniquenesses: Array, earlier: Array) -> Array:
    """At least the floor, and half of what they were, so that one long step cannot make a false Heywood case."""
    return np.asarray(np.maximum(uniquenesses, np.maximum(earlier / 2, UNIQUENESS_FLOOR)))


def _curvatures(loadings: Array, moments: Array, relaxation: Array) -> Array:
    """A_kk plus |A_kl| for a variable's other factors (Gershgorin's bound), so that all loadings can move at once."""
    ties = np.abs(moments) * (1 - 0.3 * relaxation)
    diagonal(ties)[...] = 0
    curvatures: Array = ties @ (loadings != 0).astype(loadings.dtype)
    curvatures += moments.diagonal(0, 1, 2)[:, :, None]
    return curvatures


def _orthogonal_expansion(at: Expectation, slope: Array, resistance: Array, relaxation: Array) -> Array:
    """T: a Newton step for each of its entries alone."""
    unit = identity(slope.shape[1], slope.dtype)
    spread = np.maximum(at.moments.diagonal(0, 1, 2), 1) + slope.diagonal(0, 1, 2) / 2
    stiffness = (spread[:, :, None] + spread[:, None]) * (_ROTATION_STIFFNESS / 2)
    diagonal(stiffness)[...] = 2 * spread
    return np.asarray(unit + relaxation * (at.root_score - slope) / (stiffness + 2 * resistance))


def _oblique_expansion(
    roots: Array, at: Expectation, slope: Array, resistance: Array, information: Array, relaxation: Array
) -> tuple[Array, Array]:
    """T and W: a scoring step for Φ with a free diagonal, a rotation that keeps ΛΦΛ', then unit variances again."""
    unit, correlations = identity(slope.shape[1], slope.dtype), roots @ roots.mT
    scale_slope = np.abs(slope.diagonal(0, 1, 2))[:, :, None]
    variances = np.maximum(at.moments.diagonal(0, 1, 2)[:, :, None], 1 + correlations**2 @ scale_slope)
    spread = variances.max(axis=1, keepdims=True)
    # EM's own metric is Φ, whose steps vanish as it nears a singular matrix. The likelihood's is Φ + (Λ'Ψ⁻¹Λ)⁻¹.
    metric = (correlations + 1.5 * unit / (1 + information)) * (relaxation / (3 * spread))
    roots = roots + metric @ (at.root_score - scale_slope * roots)
    stiffness = _ROTATION_STIFFNESS * spread**2 + 2 * resistance
    rotation = relaxation * (scale_slope * correlations - slope) / stiffness
    diagonal(rotation)[...] -= np.vecdot(rotation, correlations)
    roots -= rotation @ roots
    lengths = np.sqrt(np.vecdot(roots, roots))
    return (unit + rotation) * lengths[:, None], roots / lengths[:, :, None]
