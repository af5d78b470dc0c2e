"""Polychoric correlations under many sets of row weights, at the cost of one matrix product."""

from dataclasses import replace

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.bivariate import Cuts
from fa_cli.core.moments.correlations.latent_influence import cell_influence
from fa_cli.core.moments.correlations.polychoric import Polychoric, thresholds_of
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 500_000


def reweighted(fit: Polychoric, rows: Cases, weights: Array) -> Polychoric:
    """The stack of fits to `rows` of codes under `weights` (B, n), given the `fit` under their own.

    Thresholds are exact. Correlations are exact to first order, on Fisher's z scale: each row moves them by
    its influence function, which allows for the thresholds moving too.
    """
    items, categories = fit.thresholds.shape[0], fit.thresholds.shape[1] + 1
    codes = rows.values
    margins = np.array([np.bincount(column + 1, rows.weights, categories + 1)[1:] for column in codes.T])
    i, j = np.triu_indices(items, 1)
    rho = fit.correlations[i, j]
    cuts = Cuts.of(fit.thresholds, margins)
    score, through_first, through_second = cell_influence(cuts[i], cuts[j], rho)
    # The last category stands for a missing cell. The fewer rows have a pair or an item, the more each counts.
    present = (codes >= 0).astype(np.float32)
    shares = np.maximum(rows.products(present), 1e-9) / len(codes)
    by_cell = np.pad(score / shares[i, j], ((0, 1), (0, 1), (0, 0)))
    for through, item, cells in ((through_first, i, by_cell), (through_second, j, by_cell.swapaxes(0, 1))):
        centre = (through * margins[item].T).sum(axis=0) / margins[item].sum(axis=1)
        cells[:-1] -= ((through - centre) / shares[item, item])[:, None]
    shifts, mean = np.zeros((len(weights), len(rho))), np.zeros(len(rho))
    weighted = np.zeros((len(weights), items * categories))
    for block in chunks(len(codes), max(_CELLS_AT_ONCE // (len(rho) + margins.size), 64)):
        some = codes[block]
        influence = by_cell[some[:, i], some[:, j], np.arange(len(rho))]
        shifts += weights[:, block] @ influence
        mean += rows[block].total(influence) / len(codes)
        weighted += weights[:, block] @ (some[:, :, None] == np.arange(categories)).reshape(len(some), -1).astype(float)
    shifts = shifts / weights.sum(axis=1, keepdims=True) - mean
    correlations = np.empty((len(weights), items, items))
    correlations[:, i, j] = correlations[:, j, i] = np.tanh(np.arctanh(rho) + shifts / (1 - rho**2))
    diagonal(correlations)[...] = 1.0
    return replace(fit, correlations=correlations, thresholds=thresholds_of(weighted.reshape(-1, items, categories)))
