"""How much each row moves polychoric and polyserial correlations, directly and through the thresholds.

With s the score in ρ, and t the row's influence on the first step's parameters, a row's influence on ρ is
(s - A t)/I. I sums s², and A sums s times the pair's scores in those parameters (Muthén 1984).
`classical` keeps to that, as WLSMV does, even in the two cases below where it inflates variances and so hides misfit.
"""

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.bivariate import Cuts, cell_derivatives, cell_probabilities
from fa_cli.core.moments.correlations.polychoric import correct_for_continuity, cross_counts, margins_of, thresholds_of
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_cdf, normal_density, normal_interval
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 200_000
_FAR = 40.0
_STRONGEST = 0.999


def cell_influence(first: Cuts, second: Cuts, rho: Array, tables: Array | None = None) -> tuple[Array, Array, Array]:
    """The influence on ρ of a row in cell (a, b) is `score[a, b] - through_first[a] - through_second[b]`.

    The shapes are (K, K, pairs) and (K, pairs), and the last two are known up to a constant. I and A are sums over
    `tables`, or without those are the expectations for one row.
    """
    size = len(first.thresholds) + 1
    occupied = np.zeros((size, size, 1), dtype=bool) if tables is None else tables > 0
    cells = np.maximum(cell_probabilities(first, second, rho, occupied), np.where(occupied, 1e-200, 1e-9))
    slope, _ = cell_derivatives(first, second, rho)
    score = slope / cells
    weighted = score if tables is None else score * (tables / cells)
    information = (weighted * slope).sum(axis=(0, 1)).clip(1e-9)
    through_first = _through_thresholds(weighted, first, second, rho)
    through_second = _through_thresholds(weighted.swapaxes(0, 1), second, first, rho)
    return score / information, through_first / information, through_second / information


def _through_thresholds(score: Array, own: Cuts, other: Cuts, rho: Array) -> Array:
    """(K, pairs): how much a row in each category lowers the score in ρ by raising the thresholds above it."""
    below = normal_cdf((other.thresholds - rho * own.thresholds[:, None]) / np.sqrt(1 - rho**2))
    at_threshold = np.diff(below, axis=1, prepend=0, append=1)
    jumps = ((score[:-1] - score[1:]) * at_threshold).sum(axis=1)
    return np.asarray(np.cumulative_sum(jumps[::-1], axis=0, include_initial=True)[::-1])


def polychoric_influences(rows: Cases, correlations: Array, classical: bool) -> Array:
    """(K + 1, p, K + 1, p): [a, i, b, j] is n times the influence on ρ_ij of a row with a on i and b on j.

    The values of `rows` are codes, -1 where missing, so the last category is the missing one. A row with only one item
    of a pair still moves that item's thresholds.
    """
    items, categories = (codes := rows.values).shape[1], int(codes.max()) + 1
    counts = cross_counts(codes, categories, rows.weights)
    margins = margins_of(counts)
    cuts, upper = Cuts.of(thresholds_of(margins), margins), np.triu_indices(items, 1)
    answered = margins.sum(axis=1).clip(1e-9)
    seen = margins.T if rows.weights is None else np.array([(codes == code).sum(axis=0) for code in range(categories)])
    lone = np.pad((seen == 1) & (seen.sum(axis=0) - seen.max(axis=0) == 1), ((0, 1), (0, 0)))
    influences = np.zeros((categories + 1, items) * 2, dtype=np.float32)
    for block in chunks(len(upper[0]), _CELLS_AT_ONCE // categories**2):
        i, j = upper[0][block], upper[1][block]
        tables = np.ascontiguousarray(counts[:, i, :, j].transpose(1, 2, 0), dtype=float)
        constant = correct_for_continuity(tables)[0]
        score, *through = cell_influence(cuts[i], cuts[j], correlations[i, j].clip(-_STRONGEST, _STRONGEST), tables)
        first, second = (
            (each - (each * margins[item].T).sum(axis=0) / answered[item]) / answered[item]
            for each, item in zip(through, (i, j), strict=True)
        )
        cells = np.zeros((categories + 1, categories + 1, len(i)))
        cells[:-1, :-1] = score * (tables > 0)
        cells[:-1] -= first[:, None]
        cells[:, :-1] -= second
        if not classical:
            # Where all but one row give an item the same answer, that row alone takes ρ from 0 to its estimate.
            decisive = lone[:, None, i] | lone[:, j]
            cells = np.where(decisive.any(axis=(0, 1)), decisive * correlations[i, j], cells)
        influences[:, i, :, j] = np.where(constant, 0, cells * len(codes)).transpose(2, 0, 1)
    return np.asarray(influences + influences.transpose(2, 3, 0, 1))


def polyserial_influences(
    rows: Cases, codes: Array, correlations: Array, classical: bool, steps: Array | None = None
) -> Array:
    """(n, q): n times each row's influence on the `correlations` of an item's `codes` with q standard scores.

    `steps` replace the first step's influences.
    """
    answered = codes >= 0
    both, z = ~np.isnan(rows.values) & answered[:, None], np.nan_to_num(rows.values)
    margins = np.bincount(codes[answered], rows.counts[answered])
    thresholds = thresholds_of(margins)
    edges = np.concatenate([[-_FAR], thresholds.clip(-_FAR, _FAR), [_FAR]])
    rho, places = correlations.clip(-_STRONGEST, _STRONGEST), codes.clip(0)
    root, lower, upper = np.sqrt(1 - rho**2), edges[places, None], edges[places + 1, None]
    _, at_lower, at_upper = normal_interval((lower - rho * z) / root, (upper - rho * z) / root)
    # The slopes of the row's log likelihood in its category's two thresholds.
    in_lower, in_upper = -at_lower * both / root, at_upper * both / root
    score = (in_upper * (rho * upper - z) + in_lower * (rho * lower - z)) / root**2
    in_z = -rho * (in_upper + in_lower)
    cuts, weighted = np.arange(len(thresholds)), rows.weighted(score)
    in_thresholds = (codes[:, None] == cuts).T @ (weighted * in_upper)
    in_thresholds += (codes[:, None] == cuts + 1).T @ (weighted * in_lower)
    below = answered[:, None] * ((codes[:, None] <= cuts) - margins.cumsum()[:-1] / margins.sum())
    moved = below / normal_density(thresholds) / margins.sum() @ in_thresholds
    # The scores of z's own normal density add nothing to A on average, but in a long tail one row of them swamps it.
    in_mean = (weighted * (classical * z - in_z)).sum(axis=0)
    in_spread = (weighted * (classical * (z * z - 1) - z * in_z)).sum(axis=0)
    steps = first_step_influences(rows) if steps is None else steps
    moved += (in_mean * steps[0] + in_spread * steps[1]) / len(codes)
    return np.asarray((score - moved) * len(codes) / (weighted * score).sum(axis=0).clip(1e-9))


def first_step_influences(rows: Cases, *, normal: bool = False) -> Array:
    """(2, n, q): n times each row's influence on the mean and the log standard deviation of each standardized variable.

    `normal` takes the information from the products of the scores, as WLSMV does. That holds only for normal data.
    """
    scores = np.nan_to_num(np.array([rows.values, rows.values**2 - 1]))
    if normal:
        inverses = np.linalg.inv(np.einsum("anq,bnq->qab", scores * rows.counts[:, None], scores) / len(rows))
        return np.asarray(np.einsum("qab,bnq->anq", inverses, scores))
    return np.asarray(
        scores * np.array([1, 0.5])[:, None, None] * len(rows) / rows.total(~np.isnan(rows.values)).clip(1e-9)
    )
