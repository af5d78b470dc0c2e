"""EM for the likelihood of binary data, from the thresholded estimate.

Thresholding loses rare events to its clip, and can take a pattern of missing cells for a factor. This does
neither. Scores have a standard normal prior, and each row's posterior is taken as normal about its mode.
"""

from typing import Any

import numpy as np

from fa_cli.core.numerics.acceleration import Momentum
from fa_cli.core.numerics.arrays import Array, diagonal, nearest_orthonormal, symmetric_power
from fa_cli.core.vsp.link import Binary, Linked, without_empty_factors
from fa_cli.core.vsp.svd import from_product

_INTERCEPT_SD = 10.0
_SLOPE_SD = (0.5, 4.0)
"""The range of the slopes' normal prior, in logits. It keeps a perfectly predicted column finite."""
_PROBITS_IN_LOGIT = 1 / 1.7
_LONGEST_STEP = 1.0


def refined(data: Binary, start: Linked, *, tol: float = 1e-5, max_iter: int = 1000) -> Linked:
    """EM for P(A_ij = 1) = f(a_j + z_i'b_j), until the a_j and b_j move by less than `tol` (root mean square)."""
    (rows, rank), unit = start.svd.left.shape, 1.0 if data.link == "logit" else _PROBITS_IN_LOGIT
    scores = start.svd.left * np.sqrt(rows)
    # Clipping exaggerates the slopes, and Newton's method is safer from below.
    slopes = start.svd.right * start.svd.values / np.sqrt(rows)
    slopes *= unit / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), unit)
    items = ahead = np.column_stack([np.clip(start.intercepts, -3 * unit, 3 * unit), slopes])
    momentum = Momentum(items, np.array(0), delay=2)
    moved, variance, iteration = np.inf, np.inf, 0
    while moved > tol and iteration < max_iter:
        iteration += 1
        data.workers.progress("Refining", iteration, None)
        deviations = np.array([_INTERCEPT_SD, *[np.clip(np.sqrt(variance) / unit, *_SLOPE_SD)] * rank])
        scores, items, variance = _em_step(data, scores, ahead, (unit * deviations) ** -2)
        # The likelihood does not fix the orientation, so a turn is no change.
        turn = nearest_orthonormal(items[:, 1:].T @ ahead[:, 1:])
        scores, items[:, 1:] = scores @ turn, items[:, 1:] @ turn
        moved = float(np.linalg.norm(items - ahead)) / np.sqrt(len(items))
        ahead = items + momentum.push(items, items - ahead)
    scores = modes(data, items)
    centre = scores.mean(axis=0)
    basis, triangle = np.linalg.qr(items[:, 1:])
    svd = without_empty_factors(from_product((scores - centre) @ triangle.T, basis))
    return Linked(svd, items[:, 0] + items[:, 1:] @ centre, bool(moved <= tol), iteration, items, scores)


def modes(data: Binary, items: Array) -> Array:
    """Each row's most probable scores (n, m), given the intercepts and slopes (d, 1 + m)."""
    rank, products = items.shape[1] - 1, _products(items)

    def of(part: slice) -> Array:
        signs = data.signs(part)
        scores = np.zeros((len(signs), rank))
        for step in range(200):
            # Full steps can jump to and fro across a steep slope for ever, so the longest allowed keeps falling.
            move = _newton_step(data, signs, scores, items, products)[0]
            scores += _shortened(move, _LONGEST_STEP / (1 + step / 5))
            if np.abs(move).max() < 1e-7:
                break
        return scores

    return np.concatenate(list(data.over_blocks(of, rank**2)))


def _products(items: Array) -> Array:
    return np.asarray((items[:, 1:, None] * items[:, None, 1:]).reshape(len(items), -1))


def _newton_step(data: Binary, signs: Array, scores: Array, items: Array, products: Array) -> tuple[Array, Array]:
    """Towards each row's mode, with the inverse of its curvature."""
    rank, slopes = scores.shape[1], items[:, 1:]
    residuals, weights = data.derivatives(signs, scores @ slopes.T + items[:, 0])
    spread = np.linalg.inv((weights @ products).reshape(-1, rank, rank) + np.eye(rank))
    return np.matvec(spread, residuals @ slopes - scores), spread


def _em_step(data: Binary, scores: Array, items: Array, prior: Array) -> tuple[Array, Array, float]:
    """One Newton step for every row's scores, then one for every column's intercept and slopes.

    Also gives the variance of the slopes, which is the next step's prior.
    """
    (rows, rank), slopes = scores.shape, items[:, 1:]
    products, new = _products(items), np.empty_like(scores)

    def of(part: slice) -> tuple[Array, Array, Array, Array]:
        signs = data.signs(part)
        move, spread = _newton_step(data, signs, scores[part], items, products)
        new[part] = scores[part] + _shortened(move)
        design = np.column_stack([np.ones(len(signs)), new[part]])
        residuals, weights = data.derivatives(signs, design @ items.T)
        moments = design[:, :, None] * design[:, None, :]
        moments[:, 1:, 1:] += spread
        uncertainty = (weights.T @ spread.reshape(len(signs), -1)).reshape(-1, rank, rank)
        return residuals.T @ design, uncertainty, weights.T @ moments.reshape(len(signs), -1), moments.sum(axis=0)

    totals: list[Any] = [0.0] * 4
    for sums in data.over_blocks(of, rank**2):
        totals = [total + each for total, each in zip(totals, sums, strict=True)]
    gradients, hessians = totals[0] - prior * items, totals[2].reshape(-1, rank + 1, rank + 1)
    gradients[:, 1:] -= np.matvec(totals[1], slopes)
    diagonal(hessians)[...] += prior
    covariances = np.linalg.inv(hessians)
    items = items + _shortened(np.matvec(covariances, gradients))
    # Standardizing the scores removes EM's slowest directions.
    centre = totals[3][0, 1:] / rows
    root = symmetric_power(totals[3][1:, 1:] / rows - np.outer(centre, centre), 0.5)
    items = np.column_stack([items[:, 0] + items[:, 1:] @ centre, items[:, 1:] @ root])
    return (new - centre) @ np.linalg.inv(root), items, float((items**2 + diagonal(covariances))[:, 1:].mean())


def _shortened(steps: Array, longest: float = _LONGEST_STEP) -> Array:
    return np.asarray(steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True) / longest, 1))
