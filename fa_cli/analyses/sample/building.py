"""From rows or a matrix to a Sample."""

from collections.abc import Sequence

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.choice import Need
from fa_cli.analyses.sample.estimate import Estimate, UnusableColumns
from fa_cli.analyses.sample.estimation import estimate
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.diagnostics.dependence import duplicate_pairs
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.columns import match_columns
from fa_cli.schema.data import Matrix, Rows
from fa_cli.schema.errors import DataError, counted, listed
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.settings.common import DataOptions

FEWEST_VARIABLES = 3
_UNLIKE_VARIANCES = 10
_WIDEST_UNITS = 1e60
"""Fits and rotations take the fourth power of a standard deviation, which must neither overflow nor vanish."""


def sample_to_fit(
    data: Rows | Matrix,
    settings: DataOptions,
    run: Run,
    need: Need | None = None,
    *,
    wide: bool = False,
    constant_sum: bool = False,
) -> Sample:
    """`sample_of`, with a warning of duplicate columns in wide data. `constant_sum` allows ranks and shares."""
    sample = sample_of(data, settings, run, need, wide=wide, singular=constant_sum)
    if sets := [members for members in sample.estimate.dependent if not _has_constant_sum(sample, members)]:
        raise _dependence(sample, sets)
    # With few rows, columns can be equal by chance, so here that is no error.
    if sample.covariances.is_root and len(pairs := duplicate_pairs(sample.covariances.values)):
        named = listed([" with ".join(sample.names(pair)) for pair in pairs], 3)
        run.warn(
            "duplicate_columns",
            f"These columns are duplicates, up to scale: {named}. "
            "Such a pair takes a factor for itself. Leave one of each out with --exclude.",
        )
    return sample


def sample_of(
    opened: Rows | Matrix,
    settings: DataOptions,
    run: Run,
    need: Need | None = None,
    *,
    wide: bool = False,
    singular: bool = False,
) -> Sample:
    """Estimate S. `wide` allows more variables than rows, and `singular` linearly dependent columns."""
    variables = opened.variables
    if len(variables) < FEWEST_VARIABLES:
        raise DataError(
            f"Factor analysis needs at least {FEWEST_VARIABLES} numeric columns, and there are only these: "
            f"{listed(variables) or 'none'}."
        )
    flips = np.ones(len(variables))
    if settings.reverse:
        flips[np.isin(variables, match_columns(settings.reverse, variables, "--reverse"))] = -1
    found = estimate(opened, settings, run, need)
    sample = _scaled(found, opened, flips, settings)
    least = max(1 / _WIDEST_UNITS, found.deviations.max() * np.finfo(float).eps)
    if not settings.standardize and (extreme := (found.deviations > _WIDEST_UNITS) | (found.deviations < least)).any():
        raise DataError(
            f"The units of {listed(sample.names(extreme))} are too large or too small to analyse as covariances. "
            "Rescale them, or leave out --no-standardize."
        )
    if not wide and sample.n_obs is not None and sample.n_obs <= len(variables):
        raise DataError(
            f"There are {len(variables):,} variables and only {counted(sample.n_obs, 'usable row')}"
            f"{_why_few(sample)}; fa {run.command} needs more rows than variables. "
            "fa efa, penalized, spi and vsp do not."
        )
    if found.dependent and not singular:
        raise _dependence(sample, found.dependent)
    return sample


def _why_few(sample: Sample) -> str:
    if sample.rows is None or (read := sample.record.rows_read or 0) <= len(sample.variables):
        return ""
    if not sample.is_simple:
        return f", after a design effect of {sample.size.design_effect:.3g}"
    if sample.scores_incomplete_rows:
        return " for a typical pair of them"
    return f" of {read:,} (--missing pairwise keeps incomplete rows)"


def _has_constant_sum(sample: Sample, members: Array) -> bool:
    if sample.rows is None:
        weights = sample.estimate.deviations[members]
        return bool(
            weights @ sample.estimate.correlations.matrix[np.ix_(members, members)] @ weights
            < 1e-6 * weights.min() ** 2
        )
    sums = next(sample.rows.chunks()).values[:, members].sum(axis=1)
    return len(sums := sums[~np.isnan(sums)]) > 1 and bool(
        np.ptp(sums) < 1e-2 * sample.estimate.deviations[members].min()
    )


def _dependence(sample: Sample, sets: Sequence[Array]) -> UnusableColumns:
    kind = "duplicates, up to scale" if max(map(len, sets)) == 2 else "linearly dependent (is one a total?)"
    if len(sets[0]) > 2 and _has_constant_sum(sample, sets[0]):
        kind = "ranks or shares with a constant sum, which only fa efa --method pca can take whole"
    groups = "; ".join(listed(sample.names(members), 30) for members in sets[:3])
    more = f"; and {counted(len(sets) - 3, 'more set')}" if len(sets) > 3 else ""
    spare = [sample.variables[members[-1]] for members in sets]
    remedy = f"Leave one {'of each set ' * (len(sets) > 1)}out with --exclude, such as {listed(spare, 30)}."
    return UnusableColumns(f"These columns are {kind}: {groups}{more}.", remedy, spare, "dependent_columns")


def _scaled(found: Estimate, opened: Rows | Matrix, flips: Array, settings: DataOptions) -> Sample:
    scales = flips * found.deviations if settings.standardize else flips
    rows, units = opened if isinstance(opened, Rows) else None, found.deviations / scales
    return Sample(
        variables=opened.variables,
        covariances=found.correlations if (units == 1).all() else found.correlations.scaled(units),
        scales=scales if rows else None,
        rows=rows,
        scores_incomplete_rows=found.missing != "listwise",
        standardized=settings.standardize,
        estimate=found,
        record=data_record(found, opened),
    )


def data_record(found: Estimate, opened: Rows | Matrix) -> DataRecord:
    rows = opened if isinstance(opened, Rows) else None
    return DataRecord(
        kind="rows" if rows else "matrix",
        sources=opened.origin.names,
        checksum=opened.origin.checksum(),
        variables=len(opened.variables),
        columns_left_out=opened.origin.left_out,
        item_texts=opened.origin.item_texts,
        answers=opened.origin.answers,
        n_obs=None if found.size is None else found.size.effective,
        normal_theory=found.normal_theory,
        correlation_reason=found.reason,
        rows_read=rows.design.rows if rows and rows.design else found.rows_read,
        design=found.design,
        rows_used=None if found.size is None else found.size.rows,
        estimate=found.record,
    )


def warn_of_unlike_variances(sample: Sample, run: Run, consequence: str) -> None:
    """For a step that depends on the variables' units."""
    if sample.variance_ratio > _UNLIKE_VARIANCES:
        largest, least = sample.names(np.array([sample.variances.argmax(), sample.variances.argmin()]))
        run.warn(
            "unlike_variances",
            f"The variance of {largest} is {sample.variance_ratio:.3g} times that of {least}, so {consequence}. "
            "Unless the units are meant to count, leave out --no-standardize.",
        )
