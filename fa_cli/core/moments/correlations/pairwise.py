"""Pearson and Spearman correlations, each from the rows that have both of its variables."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal

FEWEST_SHARED_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class EstimatedCorrelations:
    matrix: Array
    """It may be indefinite. An undefined entry is 0."""
    means: Array
    deviations: Array
    pair_counts: Array
    """The number of rows that have both variables."""
    undefined: Array
    """Pairs that share too few rows, or rows in which one of them is constant."""
    information: Array | float = 1.0
    """For each variable, the share of a continuous variable's information about a correlation that it keeps."""
    corrected: Array | None = None
    """Polychoric pairs that were corrected for continuity."""
    thresholds: Array | None = None
    """Of the ordinal columns, as in `Polychoric`."""
    pearson: Array | None = None
    """Of the values themselves, where `matrix` is polychoric."""
    iterations: int | None = None
    converged: bool = True
    regularized: bool = False
    """Whether EM needed its prior."""


def pairwise_pearson(blocks: Iterable[Array], size: int) -> EstimatedCorrelations:
    """In one pass over blocks (rows, p), with NaN where missing. Means and deviations use all of a variable's cells."""
    counts, sums, squares, products = np.zeros((4, size, size))
    # Shifting a column by one of its values keeps a huge mean from costing digits, and makes a constant exactly 0.
    origin = np.full(size, np.nan)
    for block in filter(len, blocks):
        present = ~np.isnan(block)
        if np.isnan(origin).any():
            origin = np.where(np.isnan(origin), block[present.argmax(axis=0), np.arange(size)], origin)
        shifted = block - origin
        if present.all():
            gram = shifted.T @ shifted
            counts += len(block)
            sums += shifted.sum(axis=0)[:, None]
            squares += diagonal(gram)[:, None]
        else:
            shifted[~present] = 0.0
            gram, mask = shifted.T @ shifted, present.astype(float)
            counts += mask.T @ mask
            sums += shifted.T @ mask
            squares += np.square(shifted, out=shifted).T @ mask
        products += gram
    means = sums / np.maximum(counts, 1)
    scatter = squares - sums * means
    varies = (scatter > 1e-12 * squares) & (counts >= FEWEST_SHARED_ROWS)
    defined = varies & varies.T
    spread = np.sqrt(np.where(defined, scatter, np.inf))
    matrix = ((products - (sums * means.T + means * sums.T) / 2) / (spread * spread.T)).clip(-1, 1)
    diagonal(matrix)[...] = 1.0
    return EstimatedCorrelations(
        matrix=matrix,
        means=origin + diagonal(means),
        deviations=np.sqrt(diagonal(scatter).clip(0) / np.maximum(diagonal(counts) - 1, 1)),
        pair_counts=counts,
        undefined=~defined,
    )


def typical_rows(pair_counts: Array) -> float:
    """The harmonic mean over pairs: complete data of this many rows have the same mean squared error."""
    counts = pair_counts[np.triu(pair_counts, 1) > 0]
    return float(1 / (1 / counts).mean())


def rank_root(rows: Array) -> Array:
    """Centred midranks of complete rows, with columns of unit length: root'root is Spearman's matrix."""
    root = np.empty(rows.shape[::-1])
    for column, ranks in zip(rows.T, root, strict=True):
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:] = _centred_midranks(counts)[places]
        ranks /= max(np.sqrt(ranks @ ranks), 1e-300)
    return root.T


def pairwise_spearman(rows: Array) -> Array:
    """(p, p) from (n, p), with NaN where missing. Each pair is ranked afresh within the rows that it shares."""
    size = rows.shape[1]
    present = ~np.isnan(rows.T)
    matrix = np.eye(size)
    whole = np.flatnonzero(present.all(axis=1))
    root = rank_root(rows if len(whole) == size else rows[:, whole])
    matrix[np.ix_(whole, whole)] = root.T @ root
    if len(whole) < size:
        # Code 0 is a missing cell, and the rest number the distinct values in order.
        codes = np.zeros(present.shape, dtype=np.int32)
        for column, has, coded in zip(rows.T, present, codes, strict=True):
            coded[has] = np.unique(column[has], return_inverse=True)[1] + 1
        others = list(whole)
        for i in np.flatnonzero(~present.all(axis=1)):
            for start in range(0, len(others), step := max(1, 100_000 // len(rows))):
                some = others[start : start + step]
                matrix[i, some] = matrix[some, i] = _spearman_with(codes[i], codes[some])
            others.append(i)
    diagonal(matrix)[...] = 1.0
    return matrix


def _spearman_with(own: Array, others: Array) -> Array:
    ranks, squares = [], []
    for codes in (own * (others > 0), others * (own > 0)):
        levels = int(codes.max()) + 1
        places = codes + levels * np.arange(len(others))[:, None]
        counts = np.bincount(places.ravel(), minlength=levels * len(others)).reshape(-1, levels)
        counts[:, 0] = 0
        table = _centred_midranks(counts)
        table[:, 0] = 0.0
        ranks.append(table.ravel()[places])
        squares.append(np.vecdot(counts, table**2))
    return np.asarray(np.vecdot(*ranks) / np.maximum(np.sqrt(squares[0] * squares[1]), 1e-300))


def _centred_midranks(counts: Array) -> Array:
    """Of each distinct value, from how often each occurs."""
    running = counts.cumsum(axis=-1)
    return np.asarray(running - (counts + running[..., -1:]) / 2)
