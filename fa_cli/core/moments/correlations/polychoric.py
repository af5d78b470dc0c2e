"""Polychoric correlations: those of normal variables that thresholds cut into the observed categories.

The estimator has two steps (Olsson 1979): thresholds from each item's own counts, then each pair's
correlation by maximum likelihood. For two binary items it is the tetrachoric correlation.

`codes` are integers of shape (rows, p), from 0 to `categories` - 1, and negative where a cell is
missing. An item need not use every category.
"""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.correlations.bivariate import Cuts, cell_derivatives, cell_probabilities, cumulative_shares
from fa_cli.core.moments.correlations.newton import best_correlations
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_density, normal_quantile
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks

_INDICATORS_AT_ONCE = 1_000_000
_CELLS_AT_ONCE = 60_000
_UNDERFLOW = 1e-280


@dataclass(frozen=True)
class Polychoric:
    """One estimate, or a stack of estimates under different row weights."""

    correlations: Array
    """(..., p, p). It may be indefinite."""
    thresholds: Array
    """(..., p, categories - 1). Infinite past the categories that an item uses."""
    corrected: Array
    """(p, p): pairs whose estimate would have been ±1, and was corrected for continuity."""


def polychoric(codes: Array, categories: int, workers: Workers = SERIAL, weights: Array | None = None) -> Polychoric:
    """Each pair is estimated from the rows that have both of its items. It gets 0 if either never varies there."""
    return from_counts(cross_counts(codes, categories, weights), workers)


def cross_counts(codes: Array, categories: int, weights: Array | None = None) -> Array:
    """Every contingency table, as (K, p, K, p): [a, i, b, j] counts the rows with a on i and b on j."""
    rows, items = codes.shape
    size = categories * items
    levels = np.arange(categories, dtype=np.int8)[:, None, None]
    counts = np.zeros((size, size), dtype=np.int32 if weights is None else float)
    for block in chunks(rows, max(_INDICATORS_AT_ONCE // size, 2048)):
        across = np.ascontiguousarray(codes[block].T, dtype=np.int8)
        chosen = (across == levels).reshape(size, -1)
        # Single precision is twice as fast, and exact for counts of this size.
        indicators = chosen.astype(np.float32) if weights is None else chosen * np.sqrt(weights[block])
        counts += (indicators @ indicators.T).astype(counts.dtype, copy=False)
    return counts.reshape(categories, items, categories, items)


def thresholds_of(margins: Array) -> Array:
    """The (..., K - 1) normal quantiles that give these (..., K) counts."""
    shares = cumulative_shares(margins)[..., 1:-1]
    inner = (shares > 0) & (shares < 1)
    thresholds = np.where(shares > 0, np.inf, -np.inf)
    distinct, places = np.unique(shares[inner], return_inverse=True)
    thresholds[inner] = normal_quantile(distinct)[places]
    return thresholds


def normal_scores(thresholds: Array, margins: Array) -> tuple[Array, Array]:
    """The normal variable's mean in each category (..., K), and the share of its variance that they keep (...)."""
    heights = np.zeros((*margins.shape[:-1], margins.shape[-1] + 1))
    heights[..., 1:-1] = normal_density(thresholds)
    shares = np.diff(cumulative_shares(margins))
    means = -np.diff(heights) / np.where(shares > 0, shares, 1)
    return means, (shares * means**2).sum(axis=-1)


def margins_of(counts: Array) -> Array:
    """Each item's own (p, K) counts, from `cross_counts`."""
    return np.asarray(np.einsum("aiai->ia", counts))


def from_counts(counts: Array, workers: Workers = SERIAL) -> Polychoric:
    """`polychoric` from `cross_counts`, which may be summed over chunks of rows."""
    categories, items = counts.shape[:2]
    margins = margins_of(counts)
    thresholds = thresholds_of(margins)
    means, kept = normal_scores(thresholds, margins)
    slopes = (means / np.maximum(kept, 1e-12)[:, None]).T
    cuts = Cuts.of(thresholds, margins)
    upper = np.triu_indices(items, 1)
    correlations, corrected = np.eye(items), np.zeros((items, items), dtype=bool)

    def solve(block: slice) -> None:
        i, j = upper[0][block], upper[1][block]
        tables = np.ascontiguousarray(counts[:, i, :, j].transpose(1, 2, 0), dtype=float)
        constant, perfect = correct_for_continuity(tables)
        # The start is one step of Fisher scoring from ρ = 0.
        start = np.einsum("abn,an,bn->n", tables, slopes[:, i], slopes[:, j])
        rho = _maximize(tables, cuts[i], cuts[j], start / np.maximum(tables.sum(axis=(0, 1)), 1))
        correlations[i, j] = correlations[j, i] = np.where(constant, 0, rho)
        corrected[i, j] = corrected[j, i] = perfect

    if items > 1:
        workers.map(solve, chunks(len(upper[0]), _CELLS_AT_ONCE // categories**2), "Correlations")
    return Polychoric(correlations, thresholds, corrected)


def correct_for_continuity(tables: Array) -> tuple[Array, Array]:
    """Correct, in place, the (K, K, pairs) tables whose likelihood peaks at ±1.

    Those are the tables with no discordant, or no concordant, pair of rows. Each moves towards independence,
    keeping its margins, until its empty cells hold half a row in all. For 2 x 2 it is the usual correction.
    Gives the pairs in which an item is constant, and those that were corrected.
    """
    concordant = discordant = np.zeros(tables.shape[-1], dtype=bool)
    occupied = tables > 0
    earlier = occupied[0]
    for row in occupied[1:]:
        concordant = concordant | (row[1:] & np.logical_or.accumulate(earlier[:-1])).any(axis=0)
        discordant = discordant | (earlier[1:] & np.logical_or.accumulate(row[:-1])).any(axis=0)
        earlier = earlier | row
    if (perfect := concordant != discordant).any():
        seen = tables[..., perfect]
        expected = seen.sum(axis=1)[:, None] * seen.sum(axis=0) / seen.sum(axis=(0, 1))
        share = np.minimum(0.5 / (expected * (seen == 0)).sum(axis=(0, 1)), 1)
        tables[..., perfect] += share * (expected - seen)
    constant = ~(concordant | discordant)
    tables[..., constant] = 0
    return constant, perfect


def _maximize(tables: Array, first: Cuts, second: Cuts, start: Array) -> Array:
    def derivatives(which: Array, rho: Array) -> tuple[Array, Array]:
        seen, one, other = (
            (tables, first, second)
            if len(which) == len(start)
            else (tables.take(which, axis=-1), first[which], second[which])
        )
        occupied = seen > 0
        cells = cell_probabilities(one, other, rho, occupied)
        possible = cells > _UNDERFLOW
        inverse = (occupied & possible) / np.maximum(cells, _UNDERFLOW)
        slope, curvature = cell_derivatives(one, other, rho)
        slope *= inverse
        score = np.einsum("abn,abn->n", seen, slope)
        information = np.einsum("abn,abn->n", seen, slope * slope - curvature * inverse)
        too_strong = (occupied & ~possible).any(axis=(0, 1))
        return np.where(too_strong, -rho, score), np.where(too_strong, 0, information)

    return best_correlations(derivatives, start)
