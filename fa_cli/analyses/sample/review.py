"""Checks on an estimate that is made pair by pair or by EM, and what to tell the user of it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.census import refuse_constant, refuse_too_many_cells
from fa_cli.analyses.sample.estimate import NoMaximum, UnusableColumns
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.em import MOST_ITERATIONS, PRIOR_SHARE
from fa_cli.core.moments.correlations.estimator import MOST_CATEGORIES, Estimator, OrdinalLevels
from fa_cli.core.moments.correlations.pairwise import FEWEST_SHARED_ROWS, EstimatedCorrelations
from fa_cli.core.moments.correlations.smoothing import DEFINITE, smoothed
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import normal_cdf
from fa_cli.schema.errors import DataError, counted, listed
from fa_cli.schema.results.data import EstimateRecord, Smoothing

MOST_INDICATORS = 12_000
"""Ordinal items times the most categories of any."""
_THIN_OVERLAP, _FEWEST_DISSENTERS = 30, 3
_TELLING_CHANGE = 0.05
"""Long questionnaires are often just indefinite, and smoothing that moves no correlation this far is only a note."""


def choose_levels(
    variables: Sequence[str], blocks: Iterable[Cases], rows: int, told: Sequence[int], run: Run
) -> dict[int, Array]:
    """The categories of the ordinal columns, with a note on any column that is taken as continuous unless `told`."""
    ordinal = OrdinalLevels(len(variables))
    for block in blocks:
        ordinal.add(block.values)
    if not (levels := {column: own for column, own in ordinal.levels.items() if column not in told}):
        raise DataError(
            f"Polychoric correlations are for ordinal items, and every column has over {MOST_CATEGORIES} distinct "
            "values. Use --correlation pearson or --correlation spearman."
        )
    if len(levels) * (categories := max(map(len, levels.values()))) > MOST_INDICATORS:
        raise DataError(
            f"There are {len(levels):,} items of up to {categories} categories, and the limit for polychoric "
            f"correlations is {MOST_INDICATORS // categories:,}. Choose fewer with --columns."
        )
    if len(levels) < len(variables):
        refuse_too_many_cells(rows * len(variables), "--correlation polychoric with continuous columns")
    if continuous := [name for column, name in enumerate(variables) if column not in (*levels, *told)]:
        run.note(
            "continuous_columns",
            f"Taken as continuous, for having over {MOST_CATEGORIES} distinct values: {listed(continuous)}. "
            "Their correlations with ordinal items are polyserial.",
        )
    return levels


def review(
    variables: Sequence[str], found: EstimatedCorrelations, estimator: Estimator, complete: int, run: Run
) -> EstimateRecord:
    """Refuse an estimate that cannot be used, warn of a weak one, and give the facts to record."""
    refuse_constant(variables, found.deviations)
    if found.undefined.any():
        raise _undefined(variables, found)
    fewest = int(found.pair_counts[is_paired := found.pair_counts > 0].min())
    record = EstimateRecord(rows_complete=complete, fewest_rows_of_a_pair=fewest)
    if fewest < min(_THIN_OVERLAP, found.pair_counts.max() / 2):
        run.warn(
            "thin_overlap",
            f"Some correlations rest on under {_THIN_OVERLAP} rows (as few as {fewest}), so they are mostly noise: "
            f"{_pairs(variables, is_paired & (found.pair_counts < _THIN_OVERLAP))}. "
            "Consider --exclude for the emptiest columns.",
        )
    if found.corrected is not None and found.thresholds is not None:
        items, shares = np.array(list(estimator.levels)), np.diff(normal_cdf(found.thresholds), prepend=0, append=1)
        dissenters = np.rint((1 - shares.max(axis=1)) * diagonal(found.pair_counts)[items])
        if rare := listed([variables[item] for item in items[dissenters < _FEWEST_DISSENTERS]]):
            run.warn(
                "rare_answers",
                f"All but one or two rows give the same answer to {rare}. Such an item's correlations are noise, "
                "which can distort the other loadings and the test of fit. Consider --exclude.",
            )
        continuous = tuple(name for column, name in enumerate(variables) if column not in estimator.levels)
        corrected = int(found.corrected.sum()) // 2
        record = replace(record, continuous=continuous, corrected_pairs=corrected)
        if corrected:
            run.warn(
                "empty_cells",
                f"Empty cells would put the polychoric correlation of {counted(corrected, 'pair')} at "
                f"1 or -1: {_pairs(variables, found.corrected)}. Half a row was moved into those cells. Look for "
                "rare answers, or items that imply each other.",
            )
    if estimator.missing == "em":
        record = replace(record, em_iterations=found.iterations, em_regularized=found.regularized)
        _review_em(found, run)
    return record


def _review_em(found: EstimatedCorrelations, run: Run) -> None:
    if not found.converged:
        raise NoMaximum(
            f"EM did not converge in {MOST_ITERATIONS} iterations: too many cells are missing.",
            "Use --missing pairwise, or leave the emptiest columns out with --exclude.",
        )
    if found.regularized:
        run.warn(
            "em_regularized",
            "EM found no maximum of the likelihood: too many cells are missing for this many variables, or one is a "
            f"total of others. A ridge prior was added, worth {PRIOR_SHARE:.0%} of the data, which shrinks the "
            "correlations a little.",
        )


def _undefined(variables: Sequence[str], found: EstimatedCorrelations) -> UnusableColumns:
    """Offers to drop the columns that are in most of the undefined pairs, and among equals the emptiest."""
    left, drop = found.undefined.copy(), []
    while left.any():
        worst = np.lexsort((diagonal(found.pair_counts), -left.sum(axis=1)))[0]
        left[worst] = left[:, worst] = False
        drop.append(variables[worst])
    cause = f"they share under {FEWEST_SHARED_ROWS} rows, or one is constant in the rows that they share."
    remedy = f"Leave out {listed(drop, 30)} with --exclude."
    # Columns that many people answered, but never together, are a design and not a fault of one column.
    counts = diagonal(found.pair_counts)[found.undefined.any(axis=0)]
    if not found.pair_counts[found.undefined].any() and counts.min() >= _THIN_OVERLAP:
        cause = "no row has both, as when each person is asked only some of the items."
        remedy = (
            "Such a design needs a model fitted by full information, and this command factors a whole matrix: "
            "use fa cfa. Dropping items would change what the factors measure."
        )
    return UnusableColumns(
        f"There is no correlation for {_pairs(variables, found.undefined)}: {cause}",
        remedy,
        drop,
        "undefined_correlations",
    )


def _pairs(variables: Sequence[str], which: Array) -> str:
    return listed([f"{variables[i]} with {variables[j]}" for i, j in np.argwhere(np.triu(which, 1))], 3)


def smooth(variables: Sequence[str], matrix: Array, run: Run) -> tuple[Array, float, Smoothing | None]:
    """The matrix made positive definite, its least eigenvalue before that, and the record of any change."""
    values = np.linalg.eigvalsh(matrix)
    if values[0] > DEFINITE:
        return matrix, values[0], None
    nearest = smoothed(matrix)
    changes = np.abs(nearest - matrix)
    i, j = sorted(np.unravel_index(changes.argmax(), changes.shape))
    typical = np.sqrt((changes**2).sum() / (changes.size - len(changes)))
    (run.warn if changes[i, j] >= _TELLING_CHANGE else run.note)(
        "smoothed",
        f"The estimated correlations are not positive definite (least eigenvalue {values[0]:.3g}), so they were "
        f"smoothed. The largest change is {changes[i, j]:.3g}, for {variables[int(i)]} with {variables[int(j)]}; "
        f"the root mean square change is {typical:.3g}.",
    )
    return nearest, values[0], Smoothing(least_eigenvalue=values[0], largest_change=changes[i, j], rms_change=typical)
