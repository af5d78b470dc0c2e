"""What shows a faulty export: how often each rating occurs, and how many cells are missing and rows repeated."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array

POINTS = 11
"""A rating has whole numbers, and at most this many from its least to its greatest."""
_ROWS_COUNTED = 50_000
_ROWS_COMPARED = 200_000


@dataclass(frozen=True)
class Tally:
    rows: int
    """Those behind `missing` and `ratings`: of many, an evenly spaced part."""
    missing: Array
    """(p,): the share of cells."""
    ratings: Array
    """(p, at most POINTS): the weight of each whole number, from the variable's least up. Zeros for no rating."""
    copies: Array
    """(2, k): each number of times that a row of answers occurs, and how many distinct rows occur that often."""


def tally(blocks: Iterable[Cases], rows: int, ranges: Array) -> Tally:
    """Of `rows` rows in blocks (n, p), whose columns have these `ranges` (2, p)."""
    low, spans, width = ranges[0], ranges[1] - ranges[0], ranges.shape[1]
    step, is_rating = -(-rows // _ROWS_COUNTED), (low % 1 == 0) & (spans < POINTS)
    counted, missing, ratings, hashes = 0, np.zeros(width), np.zeros(width * (POINTS + 1)), []
    multipliers = np.random.PCG64(0).random_raw(width) | 1
    for cases in (each if each.weights is None else each[each.weights > 0] for each in blocks):
        absent = np.isnan(block := cases.values)
        counted, missing = counted + len(block[::step]), missing + absent[::step].sum(axis=0)
        some = block[::step].T[items := np.flatnonzero(is_rating)] - low[items, None]
        is_rating[items] = ~(np.floor(some) < some).any(axis=1)
        # A missing cell is counted in one more place, which is then dropped.
        places = np.fmin(some, POINTS).astype(int) + items[:, None] * (POINTS + 1)
        counts = None if cases.weights is None else np.tile(cases.weights[::step], len(items))
        ratings += np.bincount(places.ravel(), counts, len(ratings))
        # Equal rows have equal hashes, so those with a low hash are a sample that keeps all of a row's copies.
        bits = block.view(np.uint64)
        own = np.einsum("ij,j->i", bits ^ bits >> 32, multipliers)
        hashes.append(own[(own <= (2**64 - 1) // -(-rows // _ROWS_COMPARED)) & (absent.sum(axis=1) < width / 2)])
    copies = np.unique(np.unique(np.concatenate(hashes), return_counts=True)[1], return_counts=True)
    ratings = (ratings.reshape(width, -1) * is_rating[:, None])[:, : int(spans[is_rating].max(initial=0)) + 1]
    return Tally(counted, missing / counted, ratings, np.array(copies, dtype=float))
