"""How far standardized rows lie from the rest, and how much a correlation depends on one of them."""

import numpy as np

from fa_cli.core.arrays import Array
from fa_cli.core.gaps import Gaps, Normal


def squared_distances(rows: Array, model: Normal) -> Array:
    """Mahalanobis's, on the cells that each row has."""
    if (missing := np.isnan(rows)).any():
        # Cells that are filled with their regression add nothing to the distance.
        rows = Gaps(missing).completed(rows, model).rows
    distances: Array = np.vecdot(rows @ model.precision, rows)
    return distances


def distance_p_values(distances: Array, cells: Array, n_obs: int) -> Array:
    """For one of `n_obs` normal rows whose own moments the distances use. Their law is a scaled beta (Wilks 1963)."""
    from scipy.special import betainc

    rest = np.clip(1 - distances * n_obs / (n_obs - 1) ** 2, 0, 1)
    return betainc((n_obs - cells - 1) / 2, cells / 2, rest)


def largest_change(row: Array, correlations: Array, pair_counts: Array | int) -> tuple[float, int, int]:
    """The most that leaving the row out changes a Pearson correlation, and which. Exact for complete rows."""
    products = np.nan_to_num(np.outer(row, row))
    weights = pair_counts / (pair_counts - 1.0) ** 2
    left = np.maximum(1 - weights * np.diagonal(products) * ~np.isnan(row)[:, None], 1e-12)
    without = ((correlations - weights * products) / np.sqrt(left * left.T)).clip(-1, 1)
    changes = np.triu(without - correlations, 1)
    first, second = np.unravel_index(np.abs(changes).argmax(), changes.shape)
    return float(changes[first, second]), int(first), int(second)
