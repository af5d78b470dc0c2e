"""From columns of numbers to ordered categories."""

import numpy as np

from fa_cli.core.moments.correlations.estimator import MOST_CATEGORIES
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_cdf

_ROWS_PER_VALUE = 3
_FIRST_LOOK = 200
_LEAST_PILE, _FEWEST_IN_PILE, _PILE_RATIO = 0.03, 8, 2
_SHARES = normal_cdf(np.linspace(-2, 2, MOST_CATEGORIES - 1))


def category_counts(values: Array) -> Array:
    """For each column of (rows, items), its number of categories, or 0 if it is continuous.

    A column in a small sample has few values whatever it is, so they must also be whole numbers or repeat.
    """
    counts = np.zeros(values.shape[1], dtype=int)
    # The first rows rule out a continuous column, without sorting it all.
    for item in np.flatnonzero((np.diff(np.sort(values[:_FIRST_LOOK], axis=0), axis=0) > 0).sum(0) < MOST_CATEGORIES):
        answers = values[~np.isnan(values[:, item]), item]
        levels = np.unique(answers)
        discrete = (levels == levels.round()).all() or len(answers) >= _ROWS_PER_VALUE * len(levels)
        counts[item] = len(levels) * (discrete and len(levels) <= MOST_CATEGORIES)
    return counts


def piled_up(values: Array) -> Array:
    """Which columns have many more rows at their least or greatest value than at the values next to it."""
    piled = np.zeros(values.shape[1], dtype=bool)
    at_ends = np.maximum(*((values == end(values, axis=0)).sum(axis=0) for end in (np.nanmin, np.nanmax)))
    for item in np.flatnonzero(at_ends >= max(_LEAST_PILE * len(values), _FEWEST_IN_PILE)):
        counts = np.unique(values[~np.isnan(values[:, item]), item], return_counts=True)[1]
        piled[item] = any(
            run[0] >= at_ends[item] and run[0] > _PILE_RATIO * run[1:4].mean() for run in (counts, counts[::-1])
        )
    return piled


def categorized(column: Array) -> tuple[Array, Array]:
    """Codes from 0 (-1 for a missing cell), and the largest value in each category but the last.

    A column with too many values is cut where a normal variable's cuts would be evenly spaced.
    """
    answers = column[~np.isnan(column)]
    levels = np.unique(answers)
    tops = levels[:-1]
    if len(levels) > MOST_CATEGORIES:
        tops = np.unique(np.minimum(np.quantile(answers, _SHARES, method="lower"), levels[-2]))
    return np.where(np.isnan(column), -1, np.searchsorted(tops, column)).astype(np.int8), tops
