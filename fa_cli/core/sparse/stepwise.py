"""Lowering the criterion by adding, dropping and swapping loadings, with likelihood steps alone.

Given the other rows of Λ, the likelihood of a variable is that of its regression on the factor scores from the other
variables. So every variable's best move is known at once, with no p x p factorization.
"""

from dataclasses import replace

import numpy as np

from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.sparse.criterion import RefitCriterion, Refitted
from fa_cli.core.sparse.screening import pattern_keys, restricted
from fa_cli.core.sparse.starts import Starts

_MOST_ROUNDS = 12
_LEAST_GAIN = 0.02
_FORCED_MOVES = 12
_RIDGE = 1e-6


def improved(criterion: RefitCriterion, fits: Refitted) -> Refitted:
    """Each fit after all its variables have made their best moves, round after round, while the criterion falls."""
    fits, live, least_share = Refitted.joined([fits]), np.arange(len(fits)), np.zeros(len(fits))
    for _ in range(_MOST_ROUNDS):
        gains, moved = _best_moves(_of(criterion, live), fits[live])
        moving = gains >= np.maximum(least_share[live, None] * gains.max(axis=1, keepdims=True), _LEAST_GAIN)
        moves = moving.sum(axis=1)
        starts, live, moves = _with_rows(fits[live], moved, moving)[moves > 0], live[moves > 0], moves[moves > 0]
        if not len(live):
            break
        trials = _of(criterion, live).refit(starts)
        better = trials.value < fits.value[live]
        fits[live[better]] = trials[better]
        # Moves that gain alone can clash, so after a failure only the best are made.
        least_share[live] = np.where(better, 0, least_share[live] + 0.5)
        if not len(live := live[better | (moves > 1)]):
            break
    return fits


def explored(criterion: RefitCriterion, fits: Refitted, width: int) -> Refitted:
    """The `width` best patterns that are found by also forcing the least costly moves on the best so far.

    A move that loses while the other rows stand still may gain once the factors have turned.
    """
    fits, expanded = best_distinct(fits, width), set[int]()
    for _ in range(_MOST_ROUNDS):
        if not len(new := fits.untried(expanded)):
            break
        gains, moved = _best_moves(criterion, new)
        rows = np.argsort(-gains, axis=1, kind="stable")[:, :_FORCED_MOVES]
        each = np.repeat(np.arange(len(new)), rows.shape[1])
        forced = _with_rows(new[each], moved[each], np.arange(gains.shape[1]) == rows.reshape(-1, 1))
        fits = best_distinct(Refitted.joined([fits, improved(criterion, criterion.refit(forced))]), width)
    return fits


def best_distinct(fits: Refitted, count: int) -> Refitted:
    fits = fits[fits.value.argsort(kind="stable")]
    return fits[np.sort(np.unique(pattern_keys(fits.loadings), return_index=True)[1])[:count]]


def _of(criterion: RefitCriterion, which: Array) -> RefitCriterion:
    values, is_root = criterion.covariances.values, criterion.covariances.is_root
    return criterion if values.ndim == 2 else replace(criterion, covariances=Covariances(values[which], is_root))


def _with_rows(fits: Starts, other: Starts, rows: Array) -> Starts:
    loadings = np.where(rows[..., None], other.loadings, fits.loadings)
    return Starts(loadings, np.where(rows, other.uniquenesses, fits.uniquenesses), fits.mixing)


def _best_moves(criterion: RefitCriterion, fits: Starts) -> tuple[Array, Starts]:
    """How far the criterion falls by each variable's best addition, removal or swap (B, p), and the rows after it."""
    factors = fits.loadings.shape[2]
    moments, kept = _score_moments(criterion.covariances, fits), np.moveaxis(fits.loadings != 0, 2, 0)
    swept, each = _swept(moments, kept), np.arange(factors)
    residual, slopes, between = swept[-1, -1], swept[-1, :-1], swept[:-1, :-1]
    pivots = between[each, each]
    single = residual - slopes**2 / pivots
    # Cell (k, l) drops k and adds l. The diagonal drops or adds one loading.
    swap, shares = kept[:, None] & ~kept, between / pivots[:, None]
    after = single[:, None] - (slopes - shares * slopes[:, None]) ** 2 / np.where(swap, pivots - shares * between, 1)
    after[each, each] = single
    counts = np.arange(factors + 1)
    prices, count = criterion.value(0.0, counts, counts, counts.clip(max=1)), kept.sum(axis=0)
    changes = criterion.value(np.log(np.maximum(after / residual, _RIDGE)), 0, 0, 0)
    singles = changes[each, each] + prices[count + 1 - 2 * kept] - prices[count]
    changes[~swap] = np.inf
    changes[each, each] = singles
    changes = changes.reshape(factors**2, *count.shape)
    first, second = np.divmod(changes.argmin(axis=0), factors)
    kept = kept ^ ((each[:, None, None] == first) | (each[:, None, None] == second))
    moved = _swept(moments, kept)[-1]
    loadings = np.moveaxis(restricted(moved[:-1], kept), 0, 2)
    return -changes.min(axis=0), Starts(loadings, fits.uniquenesses * moved[-1] / residual, fits.mixing)


def _score_moments(covariances: Covariances, fits: Starts) -> Array:
    """(m + 1, m + 1, B, p): the covariances of the factor scores from all variables but one, and that variable."""
    loadings, common, factors = fits.loadings.mT, (fits.loadings @ fits.mixing).mT, fits.loadings.shape[2]
    weighted = common / fits.uniquenesses[:, None]
    weights = fits.mixing @ np.linalg.solve(weighted @ common.mT + np.eye(factors), weighted)
    stack = Covariances(covariances.values.reshape(-1, *covariances.values.shape[-2:]), covariances.is_root)
    with_scores = stack.times(weights)
    of_scores = with_scores @ weights.mT
    # Leaving a variable out moves the scores by `pull` times its residual x - λ'f.
    pull = weights / (1 - (weights * loadings).sum(axis=1))[:, None]
    scores_residual = with_scores - of_scores @ loadings
    own_residual = covariances.variances - (loadings * with_scores).sum(axis=1)
    of_residual = own_residual - (loadings * scores_residual).sum(axis=1)
    half = pull.swapaxes(0, 1)[:, None] * (scores_residual - pull * of_residual[:, None] / 2).swapaxes(0, 1)
    moments = np.empty((factors + 1, factors + 1, *fits.uniquenesses.shape))
    diagonal(of_scores)[...] += _RIDGE
    moments[:-1, :-1] = of_scores.T[..., None] - half - half.swapaxes(0, 1)
    moments[-1, :-1] = moments[:-1, -1] = (with_scores - pull * own_residual[:, None]).swapaxes(0, 1)
    moments[-1, -1] = covariances.variances
    return moments


def _swept(moments: Array, kept: Array) -> Array:
    """The sweep operator on the `kept` predictors. The last row then has the coefficients and the residual variance."""
    moments = moments.copy()
    for k, chosen in enumerate(kept):
        column, inverse = moments[k].copy(), chosen / moments[k, k]
        row = column * inverse
        moments -= column[:, None] * row
        row[k] = -inverse
        moments[k] = moments[:, k] = np.where(chosen, row, column)
    return moments
