"""Chen and Xu's regularized estimator, of which the plain one is the limit as λ falls to 0.

Over orthonormal U it maximizes ‖U'Ã‖² + λ varimax(U), with each term divided by its value at the plain
solution. Both terms are convex, so that the polar factor of the gradient is always a step up.
"""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.acceleration import Momentum
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.rotation import Rotation, rotate_stack
from fa_cli.core.vsp.matrix import Centred
from fa_cli.core.vsp.svd import Svd, from_product


@dataclass(frozen=True)
class Regularized:
    basis: Array
    """U, as rotated."""
    svd: Svd
    """Of UU'Ã."""
    objective: float
    """That of the plain solution is 1 + λ."""
    converged: bool
    iterations: int


def varimax_value(basis: Array) -> float:
    return float((basis * basis).var(axis=0).sum())


def regularize(matrix: Centred, plain: Array, weight: float, *, tol: float = 1e-8, max_iter: int = 2000) -> Regularized:
    """The estimate for λ = `weight`, from `plain` (n, m), the varimax rotation of the leading left singular vectors."""
    rows, factors = plain.shape
    basis, projected = plain, matrix.transposed_times(plain)
    fit_unit, simplicity_unit = (projected**2).sum(), varimax_value(plain) / weight
    ahead, momentum = plain, Momentum(plain, np.array(0))
    objective, step, iteration = 1 + weight, np.inf, 0
    while step > tol and iteration < max_iter:
        iteration += 1
        matrix.workers.progress("Regularizing", iteration, None)
        image = matrix.times(matrix.transposed_times(ahead) if momentum.age else projected)
        gradient = image / fit_unit + 2 * ahead * ahead * ahead / (rows * simplicity_unit)
        polar = from_product(gradient, np.eye(factors))
        new = polar.left @ polar.right.T
        # Only the penalty turns U within its own span, which is slow for a small λ. Varimax does it at once.
        new = rotate_stack(new, Rotation("varimax"), np.eye(factors)[None], tol=tol / 10, max_iter=3).loadings[0]
        new_projected = matrix.transposed_times(new)
        value = float((new_projected**2).sum() / fit_unit + varimax_value(new) / simplicity_unit)
        if momentum.age and value < objective * (1 - 1e-14):
            # The momentum overshot, so take a plain step from the last solution.
            ahead, momentum = basis, Momentum(basis, np.array(0))
            continue
        step = float(np.linalg.norm(new - ahead)) / np.sqrt(factors)
        ahead = new + momentum.push(new, new - ahead)
        basis, projected, objective = new, new_projected, value
    right, values, left, _ = from_product(projected, basis)
    return Regularized(basis, Svd(left, values, right), objective, step <= tol, iteration)


def with_penalty(linear: Array, cubic: Array, largest: float | None) -> Array:
    """The scores of any rows. At the optimum Z = ÃW + Z³K, cubed by entry, and `linear` is ÃW.

    A row beyond the `largest` fitted score may have no solution, so its cubes are held to that score's.
    """
    scores = linear
    for _ in range(1000):
        earlier, scores = scores, linear + scores.clip(-(largest or 0), largest) ** 3 @ cubic
        if np.abs(scores - earlier).max() < 1e-10:
            break
    return scores
