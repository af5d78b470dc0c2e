"""Pearson and Spearman correlations, each from the rows that have both of its variables."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array, diagonal

FEWEST_SHARED_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class EstimatedCorrelations:
    matrix: Array
    """It may be indefinite. An undefined entry is 0."""
    means: Array
    deviations: Array
    covariances: Array
    """Each from the rows of its own pair, and about their means."""
    pair_counts: Array
    """The number of rows that have both variables, whatever their weights."""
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


def pairwise_pearson(blocks: Iterable[Cases], size: int) -> EstimatedCorrelations:
    """In one pass over the blocks. Means and deviations use all of a variable's cells."""
    counts, totals, sums, squares, products = np.zeros((5, size, size))
    # Shifting a column by one of its values keeps a huge mean from costing digits, and makes a constant exactly 0.
    origin = np.full(size, np.nan)
    for cases in filter(len, blocks):
        present = ~np.isnan(block := cases.values)
        if np.isnan(origin).any():
            origin = np.where(np.isnan(origin), block[present.argmax(axis=0), np.arange(size)], origin)
        shifted = block - origin
        if is_complete := present.all():
            counts, totals = counts + len(block), totals + cases.counts.sum()
            sums += cases.total(shifted)[:, None]
        else:
            shifted[~present] = 0.0
            weighted = cases.weighted(mask := present.astype(float))
            counts += (shared := mask.T @ mask)
            totals += shared if weighted is mask else mask.T @ weighted
            sums += shifted.T @ weighted
            squares += np.square(shifted).T @ weighted
        products += (gram := cases.products(shifted))
        squares += diagonal(gram)[:, None] * is_complete
    totals[counts == 0] = 1.0
    means = sums / totals
    scatter = squares - sums * means
    varies = (scatter > 1e-12 * squares) & (counts >= FEWEST_SHARED_ROWS)
    defined = varies & varies.T
    spread = np.sqrt(np.where(defined, scatter, np.inf))
    products -= (sums * means.T + means * sums.T) / 2
    matrix = (products / (spread * spread.T)).clip(-1, 1)
    diagonal(matrix)[...] = 1.0
    return EstimatedCorrelations(
        matrix=matrix,
        means=origin + diagonal(means),
        deviations=np.sqrt(diagonal(scatter).clip(0) / diagonal(totals) / (1 - 1 / diagonal(counts).clip(2))),
        covariances=products / totals / (1 - 1 / counts.clip(2)),
        pair_counts=counts,
        undefined=~defined,
    )


def typical_rows(pair_counts: Array) -> float:
    """The harmonic mean over pairs: complete data of this many rows have the same mean squared error."""
    counts = pair_counts[np.triu(pair_counts, 1) > 0]
    return float(1 / (1 / counts).mean())


def midranks(rows: Cases) -> Array:
    """Centred, among each column's own cells."""
    ranks = rows.values.T.copy()
    for column, present in zip(ranks, ~np.isnan(ranks), strict=True):
        places = np.unique(column[present], return_inverse=True)[1]
        column[present] = _centred_midranks(np.bincount(places, rows.counts[present]))[places]
    return ranks.T


def rank_root(rows: Cases) -> Array:
    """Of complete rows, with columns of unit length: root'root is Spearman's matrix."""
    root = rows.weighted(midranks(rows), 0.5)
    return np.asarray(root / np.linalg.norm(root, axis=0).clip(1e-300))


def pairwise_spearman(cases: Cases) -> Array:
    """Each pair is ranked afresh within the rows that it shares."""
    rows, size = cases.values, cases.values.shape[1]
    present = ~np.isnan(rows.T)
    matrix = np.eye(size)
    whole = np.flatnonzero(present.all(axis=1))
    root = rank_root(cases if len(whole) == size else cases.having(rows[:, whole]))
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
                matrix[i, some] = matrix[some, i] = _spearman_with(codes[i], codes[some], cases.weights)
            others.append(i)
    diagonal(matrix)[...] = 1.0
    return matrix


def _spearman_with(own: Array, others: Array, weights: Array | None) -> Array:
    ranks, squares, each = [], [], None if weights is None else np.tile(weights, len(others))
    for codes in (own * (others > 0), others * (own > 0)):
        levels = int(codes.max()) + 1
        places = codes + levels * np.arange(len(others))[:, None]
        counts = np.bincount(places.ravel(), each, levels * len(others)).reshape(-1, levels)
        counts[:, 0] = 0
        table = _centred_midranks(counts)
        table[:, 0] = 0.0
        ranks.append(table.ravel()[places])
        squares.append(np.vecdot(counts, table**2))
    return np.asarray(
        np.vecdot(ranks[0], ranks[1] if weights is None else ranks[1] * weights)
        / np.maximum(np.sqrt(squares[0] * squares[1]), 1e-300)
    )


def _centred_midranks(counts: Array) -> Array:
    """Of each distinct value, from how often each occurs."""
    running = counts.cumsum(axis=-1)
    return np.asarray(running - (counts + running[..., -1:]) / 2)
