"""From a user's table to the rows that are fitted: usable, averaged or grouped, and adjusted for covariates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fa_cli.analyses.commands.spi.covariates import categories, design, require_full_rank
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of
from fa_cli.analyses.sample.census import Census, refuse_constant, refuse_empty, report_deletion
from fa_cli.analyses.sample.choice import MOST_VARIABLES, Need
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.diagnostics.identification import SINGULAR
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.estimator import Estimator
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.moments.gaps import Gaps, Normal
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks
from fa_cli.core.spi.groups import FEWEST_FOR_VERDICT, group_means, independent_units
from fa_cli.core.spi.regression import Regression, regress
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.data import Chunk, Rows
from fa_cli.schema.errors import DataError, UsageError, counted, listed
from fa_cli.schema.table import is_missing

INTERCEPT = "(intercept)"
MOST_CELLS = 100_000_000
"""Of rows by variables and covariates, all of which are held in memory."""
_NEED = Need("pearson", "the response model deals with the shapes of the items")
_UNEQUAL_SIZES = 3
_FEWEST_WITHIN_GROUPS = 10


@dataclass(frozen=True, kw_only=True)
class Units:
    ids: Array
    """Of whatever gets an interval: rows, averages, or the groups that are large enough."""
    sizes: Array | None
    """The rows behind each average or group."""
    averaged: bool
    rows: Cases
    """The fitted rows in the data's units, with reversed items negated and NaN for a missing cell."""
    residuals: Array
    """On the scale of `sample`."""
    sample: Sample
    """Of the residuals: S = R'R/(n - q), on which maximum likelihood is REML."""
    covariates: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    """Of the covariates that are not numbers."""
    regression: Regression
    group_names: Array
    lost_groups: tuple[str, ...]
    score_ids: Array
    places: Array
    """Where each fitted row belongs among `score_ids`, which keep the rows that were left out."""
    answered: Array
    """The number of items that each of `score_ids` has."""

    @property
    def values(self) -> Array:
        return self.rows.values

    @property
    def variables(self) -> tuple[str, ...]:
        return self.sample.variables

    @property
    def scales(self) -> Array:
        assert self.sample.scales is not None
        return self.sample.scales

    @property
    def basis(self) -> Array:
        return self.regression.basis


def carried_columns(settings: SpiSettings) -> list[str]:
    """Those that are read beside the variables."""
    return [*settings.covariates, *filter(None, [settings.group_by or settings.average_by])]


def units_of(rows: Rows, settings: SpiSettings, run: Run) -> Units:
    label, carry = settings.group_by or settings.average_by, carried_columns(settings)
    if settings.missing == "auto" and (settings.average_by or settings.targets is not None):
        settings = replace(settings, missing="listwise")
    score_ids, answered, places, cases, carried = _usable_rows(rows, settings.missing == "listwise", run)
    if len(carried) < len(carry):
        raise UsageError("A column is named twice among --covariates and the column of groups.")
    # The reader forgives letter case, and the settings have the user's spelling.
    text = {name: column[places] for name, column in zip(carry, carried, strict=True)}
    lost = tuple(sorted(set(carried[-1][~is_missing(carried[-1])]) - set(text[label]))) if label else ()
    if lost:
        run.warn("groups_lost", f"No usable row is left in these groups of {label}: {listed(lost, 12)}.")
    read, used = len(score_ids), len(places)
    names, covariates, known = design(text, places, settings, run)
    ids, sizes = score_ids[places], None
    if label:
        codes, ids = categories(label, text[label], settings)
        order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
        cases, covariates, places = cases[order], covariates[order], places[order]
    if settings.average_by and sizes is not None:
        _warn_of_unequal_sizes(sizes, settings.average_by, run)
        averages, covariates = (group_means(each, sizes, cases.weights) for each in (cases.values, covariates))
        cases = Cases(averages)
        score_ids, places, answered = ids, np.arange(len(ids)), np.full(len(ids), averages.shape[1])
    values = cases.values
    if settings.group_by:
        assert sizes is not None
        _require_groups(independent_units(cases, sizes)[1], len(names), settings)
    require_rows(len(values), len(names) + 1, settings.factors or 1, "average" if settings.average_by else "usable row")
    _require_room(len(values), values.shape[1] + len(names))
    require_full_rank(names, covariates, sizes if settings.group_by else None)
    with np.errstate(over="ignore", invalid="ignore"):
        variances = np.nanvar(values - np.fmax.reduce(values), axis=0)
    refuse_constant(rows.variables, variances, after_deletion=used < read)
    missing = np.isnan(values)
    regression = regress(
        _filled(cases, covariates, run) if missing.any() else cases, covariates, sizes if settings.group_by else None
    )
    regression.residuals[missing] = np.nan
    sample = _residual_sample(rows, cases, regression, variances, settings, run)
    assert sample.scales is not None
    values *= np.sign(sample.scales)
    judged = slice(None) if regression.groups is None else regression.groups.judged
    return Units(
        ids=ids[judged],
        sizes=None if sizes is None else sizes[judged],
        group_names=ids,
        lost_groups=lost,
        categories=known,
        averaged=settings.average_by is not None,
        rows=cases,
        residuals=regression.residuals / sample.scales,
        sample=replace(sample, record=replace(sample.record, rows_read=read, rows_used=used)),
        covariates=(INTERCEPT, *names),
        regression=regression,
        score_ids=score_ids,
        places=places,
        answered=answered,
    )


def require_rows(rows: int, coefficients: int, factors: int, noun: str = "usable row") -> None:
    if rows < (needed := coefficients + factors + 2):
        adjusted = f" and {counted(coefficients - 1, 'covariate')}" if coefficients > 1 else ""
        raise DataError(
            f"There are too few rows: {counted(rows, noun)}, where a fit with {counted(factors, 'factor')}{adjusted} "
            f"needs at least {needed}, and sound intervals need many more."
        )


def _require_room(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise DataError(f"fa spi holds its rows in memory, and the limit is {MOST_CELLS:,} cells. Use fewer rows.")


def _require_groups(sizes: Array, covariates: int, settings: SpiSettings) -> None:
    column, units = settings.group_by, "clusters" if settings.cluster else "rows"
    if (groups := len(sizes)) < 2:
        raise DataError(f"Column {column} has only one group in the rows used, so there is nothing to compare.")
    if sizes.sum() - covariates - groups < _FEWEST_WITHIN_GROUPS:
        raise DataError(
            f"There are too few {units} within the {groups:,} groups of {column} to measure their spread: "
            f"{_FEWEST_WITHIN_GROUPS} more than groups and covariates are needed. If it names the rows, use --id."
        )
    if (sizes >= FEWEST_FOR_VERDICT).sum() < 2:
        raise DataError(
            f"Fewer than two groups of {column} have the {FEWEST_FOR_VERDICT} {units} that a verdict needs. "
            "Merge groups, or fit their averages with --average-by."
        )


def _usable_rows(rows: Rows, listwise: bool, run: Run) -> tuple[Array, Array, Array, Cases, list[Array]]:
    """All ids and counts of answers, the places and values of the rows that can be fitted, and all carried text.

    Those rows have every carried column, and every variable if `listwise` or else at least one. A row comes as
    often as a frequency says, and not at all if its weight is zero.
    """
    ids, answered, kept, values, texts, gaps = [], [], [], [], [], []
    read = complete = used = 0
    width, repeats = len(rows.variables), rows.design is not None and rows.design.repeats
    for chunk in rows.chunks():
        absent = np.column_stack([np.isnan(chunk.values), *map(is_missing, chunk.carried)])
        answered.append(width - absent[:, :width].sum(axis=1))
        usable = (answered[-1] >= (width if listwise else 1)) & ~absent[:, width:].any(axis=1)
        ids.append(chunk.ids())
        times = usable * rows.times(chunk)
        _require_room(used := used + int(times.sum()), width)
        kept.append(read + (at := np.repeat(np.arange(len(times)), times)))
        values.append(replace(chunk.cases, weights=None)[at] if repeats else chunk.cases[at])
        complete += int(usable.sum())
        texts.append(chunk.carried)
        gaps.append([absent.sum(axis=0), absent[~usable].sum(axis=0)])
        read += len(absent)
        _require_room(read, width)
    places, counts, (everywhere, left_out) = np.concatenate(kept), np.concatenate(answered), np.sum(gaps, axis=0)
    columns = [*rows.variables, *rows.carried]
    census = Census(read=read, complete=complete, blank=int((counts == 0).sum()), missing=left_out)
    refuse_empty(columns, replace(census, missing=everywhere))
    report_deletion(columns, census, run)
    carried = list(map(np.concatenate, zip(*texts, strict=True)))
    return np.concatenate(ids), counts, places, Cases.joined(values).normalized(), carried


def _filled(cases: Cases, covariates: Array, run: Run) -> Cases:
    """With each gap at its expectation given the rest of the row, so that least squares is maximum likelihood."""
    both = np.hstack([values := cases.values, covariates])
    width = both.shape[1]
    if width > MOST_VARIABLES:
        return cases.having(np.where(np.isnan(values), cases.mean(values), values))
    found = Estimator(width, "pearson", "em" if len(both) > 2 * width else "pairwise", {})(
        lambda: [cases.having(both)], run.workers
    )
    deviations = np.where(found.deviations > 0, found.deviations, 1.0)
    completed = Gaps(np.isnan(both)).completed((both - found.means) / deviations, Normal.of(smoothed(found.matrix)))
    return cases.having((completed.rows * deviations + found.means)[:, : values.shape[1]])


def _warn_of_unequal_sizes(sizes: Array, column: str, run: Run) -> None:
    if sizes.max() >= _UNEQUAL_SIZES * sizes.min():
        run.warn(
            "unequal_groups",
            f"Group sizes range from {sizes.min():,} to {sizes.max():,} rows, yet every average gets the same "
            f"interval, so small groups will seem to differ by chance. --group-by '{column}' counts their sizes.",
        )


def _residual_sample(
    rows: Rows, cases: Cases, regression: Regression, variances: Array, settings: SpiSettings, run: Run
) -> Sample:
    residuals, (count, coefficients) = regression.residuals, regression.basis.shape
    if explained := [rows.variables[j] for j in np.flatnonzero(np.nanvar(residuals, axis=0) <= SINGULAR * variances)]:
        raise DataError(f"The covariates explain all of {listed(explained)}. Leave it out with --exclude.")
    # A sample divides by n - 1.
    widening = np.sqrt((count - 1) / (count - coefficients))

    singular = count - coefficients < len(rows.variables)
    derived = replace(as_rows(rows, cases.having(residuals), widening=widening), ranges=rows.ranges, as_read=rows)
    return sample_of(derived, settings, run, _NEED, wide=True, singular=singular)


def as_rows(like: Rows, rows: Cases, groups: Array | None = None, widening: float = 1.0) -> Rows:
    """Other values of the same variables, for the code that reads rows. `groups` are text."""

    def pieces() -> Iterator[Chunk]:
        for piece in chunks(len(rows), 20_000):
            own, carried = rows[piece], () if groups is None else (groups[piece],)
            yield Chunk(
                own.values * widening, partial(np.arange, piece.start, piece.stop), carried, own.weights, own.clusters
            )

    design, carried = like.design and like.design._replace(repeats=False), () if groups is None else ("group",)
    return replace(like, chunks=pieces, carried=carried, ranges=None, as_read=None, design=design)
