"""Finding which variables are linear combinations of others."""

import numpy as np

from fa_cli.core.diagnostics.identification import SINGULAR
from fa_cli.core.numerics.arrays import Array, least_pivot


def dependent_sets(correlations: Array, tolerance: float = SINGULAR) -> list[Array]:
    """For each variable that earlier ones explain to within `tolerance` of its variance: those, and then itself.

    Leaving out the last member of every set leaves no dependence.
    """
    if least_pivot(correlations) > tolerance:
        return []
    # Gram-Schmidt in the inner product R. Each row of `basis` combines variables into an orthonormal one.
    basis, sets, rank = np.zeros_like(correlations), [], 0
    for column in range(len(correlations)):
        earlier = basis[:rank, :column]
        projections = earlier @ correlations[column, :column]
        weights = projections @ earlier
        if (rest := 1 - projections @ projections) > tolerance:
            basis[rank, : column + 1] = np.append(-weights, 1.0) / np.sqrt(rest)
            rank += 1
        else:
            needed = np.abs(weights) > min(max(3 * np.sqrt(max(rest, 0)), 1e-6), np.abs(weights).max() / 2)
            sets.append(np.append(np.flatnonzero(needed), column))
    return sets


def duplicate_pairs(root: Array) -> Array:
    """(k, 2) columns that are equal up to scale, without forming root'root: one projection sorts them together."""
    lengths = np.sqrt(np.einsum("ij,ij->j", root, root))
    keys = np.abs(np.random.default_rng(0).standard_normal(len(root)) @ root) / lengths
    order = np.argsort(keys, kind="stable")
    pairs = np.column_stack([order[:-1], order[1:]])[np.diff(keys[order]) < 1e-5]
    same = np.abs(np.vecdot(*root.T[pairs.T])) > (1 - 1e-12) * lengths[pairs].prod(axis=1)
    return np.asarray(np.sort(pairs[same], axis=1))
