"""What --correlation auto and --missing auto come to."""

from typing import Literal, NamedTuple

import numpy as np

from fa_cli.analyses.sample.census import MOST_CELLS_HELD, Census
from fa_cli.core.moments.correlations.estimator import OrdinalLevels
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.errors import counted

MOST_VARIABLES = 1_000
"""Past this, estimating S pair by pair or by EM takes too long to be done unasked."""
_FEW_CATEGORIES = 4
_SKEWED = 1.0
_VERY_SKEWED = 2.0
_COARSE_SHARE = 0.2
_MOST_POLYSERIAL_WORK = 5e7
"""Rows times pairs of an ordinal and a continuous column: about half a minute."""
FEWEST_ROWS = 100
"""With fewer, polychoric correlations add more error than they take away."""


class Need(NamedTuple):
    """What a method asks of S, and why. The reason completes the summary's line."""

    correlation: Literal["pearson", "polychoric"]
    reason: str
    complete_rows: bool = False
    has_model: bool = False
    """A stated model takes either kind, and can do without pairs of items that no row has."""
    continuous: tuple[int, ...] = ()
    """Columns that are not ordinal, however few values they have."""


def suitable_correlation(census: Census, need: Need | None) -> tuple[str, str]:
    """Polychoric where Pearson's would understate loadings or invent factors, and the reason for the choice."""
    if need is not None and need.correlation == "pearson":
        return "pearson", need.reason
    if (width := len(census.missing)) > MOST_VARIABLES:
        return "pearson", f"there are over {MOST_VARIABLES:,} variables"
    ordinal = OrdinalLevels(width)
    # A few rows are enough to rule out the continuous columns, which are slow to sort.
    for rows in np.split((some := census.some_rows).values, [200]):
        ordinal.add(rows)
    # So few answers that hardly any repeats do not make a column ordinal.
    answers = (~np.isnan(some.values)).sum(axis=0)
    items = [item for item, levels in ordinal.levels.items() if answers[item] >= max(2 * len(levels), 1)]
    if not items:
        return "pearson", "the variables are continuous"
    if need is not None:
        return "polychoric", need.reason
    categories = np.array([len(ordinal.levels[item]) for item in items])
    scores = some.standard_scores(items if len(items) < width else slice(None))
    skew = np.abs(some.mean(scores * scores * scores))
    coarse, are_enough = coarse_items(categories, skew, _COARSE_SHARE * width)
    if not are_enough:
        return "pearson", f"{'most' if coarse else 'the'} items have five or more points and are roughly symmetric"
    if (answered := census.read - census.blank) < max(FEWEST_ROWS, width + 1):
        return "pearson", f"{counted(answered, 'row')} are too few for polychoric ones"
    if census.read * len(categories) * (width - len(categories)) > _MOST_POLYSERIAL_WORK:
        return "pearson", "there are too many rows for polyserial ones"
    which = "every item has" if coarse == width else f"{coarse:,} of {width:,} items {'has' if coarse == 1 else 'have'}"
    return "polychoric", f"{which} under five points or a strong skew"


def coarse_items(categories: Array, skew: Array, enough: float) -> tuple[int, bool]:
    """How many ordinal items have few points or a strong skew, and whether they are `enough`, or one is extreme."""
    count = int(((categories <= _FEW_CATEGORIES) | (skew > _SKEWED)).sum())
    return count, count >= enough or bool(((categories == 2) | (skew > _VERY_SKEWED)).any())


def suitable_missing(census: Census, correlation: str, need: Need | None) -> str:
    """EM where it can be had, since it alone allows a cell to be missing because of other answers."""
    width = len(census.missing)
    if need is not None and need.has_model:
        return "em" if correlation == "pearson" else "pairwise"
    if (need is not None and need.complete_rows) or width > MOST_VARIABLES:
        return "listwise"
    too_large = census.partial * width > MOST_CELLS_HELD
    too_few = census.partial and census.read - census.blank <= 2 * width
    return "pairwise" if correlation != "pearson" or too_large or too_few else "em"
