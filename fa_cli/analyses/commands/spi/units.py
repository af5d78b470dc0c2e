"""From a user's table to the rows that are fitted: complete, averaged or grouped, and adjusted for covariates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fa_cli.analyses.commands.spi.covariates import categories, design, require_full_rank
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of
from fa_cli.analyses.sample.census import Census, refuse_constant, refuse_empty, report_deletion
from fa_cli.analyses.sample.choice import Need
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.diagnostics.identification import SINGULAR
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks
from fa_cli.core.spi.groups import group_means
from fa_cli.core.spi.regression import Regression, regress
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.data import Chunk, Rows
from fa_cli.schema.errors import DataError, UsageError, counted, listed
from fa_cli.schema.table import is_missing

INTERCEPT = "(intercept)"
MOST_CELLS = 100_000_000
"""Of rows by variables and covariates, all of which are held in memory."""
_NEED = Need("pearson", "the response model deals with the shapes of the items", complete_rows=True)
_UNEQUAL_SIZES = 3
_FEWEST_WITHIN_GROUPS = 10


@dataclass(frozen=True, kw_only=True)
class Units:
    ids: Array
    """Of whatever gets an interval: rows, averages or groups."""
    sizes: Array | None
    """The rows behind each average or group."""
    averaged: bool
    values: Array
    """The fitted rows in the data's units, with reversed items negated."""
    residuals: Array
    """On the scale of `sample`."""
    sample: Sample
    """Of the residuals: S = R'R/(n - q), on which maximum likelihood is REML."""
    covariates: tuple[str, ...]
    regression: Regression
    score_ids: Array
    places: Array
    """Where each fitted row belongs among `score_ids`, which keep the rows that were left out."""
    answered: Array
    """The number of items that each of `score_ids` has."""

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
    score_ids, answered, places, values, carried = _complete_rows(rows, run)
    if len(carried) < len(carry):
        raise UsageError("A column is named twice among --covariates and the column of groups.")
    # The reader forgives letter case, and the settings have the user's spelling.
    text = dict(zip(carry, carried, strict=True))
    read, used = len(score_ids), len(places)
    names, covariates = design(text, places, settings, run)
    ids, sizes = score_ids[places], None
    if label:
        codes, ids = categories(label, text[label], settings)
        order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
        values, covariates, places = values[order], covariates[order], places[order]
    if settings.average_by and sizes is not None:
        _warn_of_unequal_sizes(sizes, settings.average_by, run)
        values, covariates = group_means(values, sizes), group_means(covariates, sizes)
        score_ids, places, answered = ids, np.arange(len(ids)), np.full(len(ids), values.shape[1])
    if settings.group_by:
        _require_groups(len(ids), len(values) - len(names), settings.group_by)
    require_rows(len(values), len(names) + 1, settings.factors or 1, "average" if settings.average_by else "usable row")
    _require_room(len(values), values.shape[1] + len(names))
    require_full_rank(names, covariates, sizes if settings.group_by else None)
    with np.errstate(over="ignore", invalid="ignore"):
        variances = (values - values[0]).var(axis=0)
    refuse_constant(rows.variables, variances, after_deletion=used < read)
    regression = regress(values, covariates, sizes if settings.group_by else None)
    sample = _residual_sample(rows, regression, variances, settings, run)
    assert sample.scales is not None
    values *= np.sign(sample.scales)
    return Units(
        ids=ids,
        sizes=sizes,
        averaged=settings.average_by is not None,
        values=values,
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


def _require_groups(groups: int, rows: int, column: str) -> None:
    if groups < 2:
        raise DataError(f"Column {column} has only one group in the rows used, so there is nothing to compare.")
    if rows - groups < _FEWEST_WITHIN_GROUPS:
        raise DataError(
            f"There are too few rows within the {groups:,} groups of {column} to measure their spread: "
            f"{_FEWEST_WITHIN_GROUPS} more rows than groups and covariates are needed. If it names the rows, use --id."
        )


def _complete_rows(rows: Rows, run: Run) -> tuple[Array, Array, Array, Array, list[Array]]:
    """All ids and counts of answers, and the places, values and carried text of the rows that lack nothing."""
    ids, answered, kept, values, texts, gaps = [], [], [], [], [], []
    read = 0
    for chunk in rows.chunks():
        absent = np.column_stack([np.isnan(chunk.values), *map(is_missing, chunk.carried)])
        complete = np.flatnonzero(~absent.any(axis=1))
        ids.append(chunk.ids())
        answered.append((~absent[:, : len(rows.variables)]).sum(axis=1))
        kept.append(read + complete)
        values.append(chunk.values[complete])
        texts.append([column[complete] for column in chunk.carried])
        gaps.append(absent.sum(axis=0))
        read += len(absent)
        _require_room(read, len(rows.variables))
    places = np.concatenate(kept)
    columns = [*rows.variables, *rows.carried]
    census = Census(read=read, complete=len(places), blank=0, missing=np.sum(gaps, axis=0))
    refuse_empty(columns, census)
    report_deletion(columns, census, run)
    carried = list(map(np.concatenate, zip(*texts, strict=True)))
    return np.concatenate(ids), np.concatenate(answered), places, np.concatenate(values), carried


def _warn_of_unequal_sizes(sizes: Array, column: str, run: Run) -> None:
    if sizes.max() >= _UNEQUAL_SIZES * sizes.min():
        run.warn(
            "unequal_groups",
            f"Group sizes range from {sizes.min():,} to {sizes.max():,} rows, yet every average gets the same "
            f"interval, so small groups will seem to differ by chance. --group-by {column} counts their sizes.",
        )


def _residual_sample(rows: Rows, regression: Regression, variances: Array, settings: SpiSettings, run: Run) -> Sample:
    residuals, (count, coefficients) = regression.residuals, regression.basis.shape
    if explained := [rows.variables[j] for j in np.flatnonzero(residuals.var(axis=0) <= SINGULAR * variances)]:
        raise DataError(f"The covariates explain all of {listed(explained)}. Leave it out with --exclude.")
    # A sample divides by n - 1.
    widening = np.sqrt((count - 1) / (count - coefficients))

    def widened() -> Iterator[Chunk]:
        for piece in chunks(count, 20_000):
            yield Chunk(residuals[piece] * widening, partial(np.arange, piece.start, piece.stop))

    singular = count - coefficients < len(rows.variables)
    return sample_of(
        replace(rows, chunks=widened, carried=(), as_read=rows), settings, run, _NEED, wide=True, singular=singular
    )
