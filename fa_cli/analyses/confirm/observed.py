"""From rows or a matrix to what a confirmatory model is fitted to: an estimator, and each group's moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fa_cli.analyses.confirm.groups import groups_in, rows_of_group, with_shared_categories
from fa_cli.analyses.confirm.moments import least_squares_of, likelihood_of, threshold_counts
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of
from fa_cli.analyses.sample.census import Census, take_census
from fa_cli.analyses.sample.choice import Need, suitable_correlation
from fa_cli.analyses.sample.estimate import NoMaximum, UnusableColumns
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.cfa.fit import Group
from fa_cli.core.cfa.least_squares import LeastSquares
from fa_cli.core.cfa.unrestricted import Unrestricted
from fa_cli.core.moments.correlations.estimator import MOST_CATEGORIES, OrdinalLevels
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.columns import match_positions
from fa_cli.schema.data import Matrix, Rows
from fa_cli.schema.errors import DataError, UsageError, listed
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.settings.common import DataOptions
from fa_cli.schema.settings.model import ModelOptions


@dataclass(frozen=True, kw_only=True)
class Observed:
    estimator: str
    names: Sequence[str]
    """Of the groups. Empty without --group-by."""
    samples: Sequence[Sample]
    groups: Sequence[Group]
    references: Sequence[Unrestricted]
    """Of a likelihood fit."""
    cuts: Array
    """Each item's number of thresholds."""
    rows: Rows | None
    """All of them, for scores."""
    record: DataRecord

    @property
    def variables(self) -> tuple[str, ...]:
        return self.samples[0].variables

    @property
    def needs_means(self) -> bool:
        return bool(self.names) or any(isinstance(each, LeastSquares) or each.has_gaps for each in self.groups)


def observe(data: Rows | Matrix, settings: ModelOptions, run: Run, *, has_thresholds: bool = False) -> Observed:
    """With `settings.group_by`, the groups are the first carried column. `has_thresholds` calls for WLSMV."""
    options = DataOptions(
        reverse=settings.reverse,
        n_obs=getattr(settings, "n_obs", None),
        missing=settings.missing,
        correlation=_correlation(data, settings, has_thresholds),
    )
    names: list[str] = []
    if isinstance(data, Rows) and settings.group_by:
        data, names, samples, record = _in_groups(data, options, settings, run)
    else:
        continuous = _continuous(data, _levels(data, settings)) if isinstance(data, Rows) and settings.ordered else ()
        samples = [_sample(data, "", options, continuous, run)]
        record = samples[0].record
    cuts = threshold_counts(samples[0])
    estimator = "wlsmv" if cuts.any() else "ml" if settings.estimator == "ml" or isinstance(data, Matrix) else "mlr"
    if estimator == "ml" and not samples[0].is_simple:
        estimator = "mlr"
        run.note(
            "robust_for_design", "Using MLR: its estimates are ML's, and its errors and test allow for the design."
        )
    if settings.missing == "pairwise" and estimator != "wlsmv":
        raise UsageError("--missing pairwise is for WLSMV. Leave it out, and the likelihood uses every cell.")
    likelihoods = [] if cuts.any() else list(map(likelihood_of, samples))
    return Observed(
        estimator=estimator,
        names=names,
        samples=samples,
        groups=likelihoods or least_squares_of(samples, run),
        references=list(map(Unrestricted, likelihoods)),
        cuts=cuts,
        rows=data if isinstance(data, Rows) else None,
        record=record,
    )


def _in_groups(
    rows: Rows, options: DataOptions, settings: ModelOptions, run: Run
) -> tuple[Rows, list[str], list[Sample], DataRecord]:
    """The kind of correlation and the categories are settled on all the rows, so that every group has the same."""
    names, codes = groups_in(rows, settings, run)
    census = take_census(rows.counted(), len(rows.variables))
    suitable, reason = suitable_correlation(census, None)
    if options.correlation == "auto":
        options = replace(options, correlation="pearson" if suitable == "pearson" else "polychoric")
    levels = _levels(rows, settings) if options.correlation == "polychoric" else {}
    if levels:
        rows = with_shared_categories(rows, names, codes, levels, settings.missing == "listwise", run)
    continuous = _continuous(rows, levels)
    samples = [_sample(rows_of_group(rows, codes, at), name, options, continuous, run) for at, name in enumerate(names)]
    return rows, names, samples, _joined(samples, census, reason if options.correlation == suitable else None)


def _correlation(
    data: Rows | Matrix, settings: ModelOptions, has_thresholds: bool
) -> Literal["auto", "pearson", "polychoric"]:
    """The value of --correlation that the estimator stands for."""
    if settings.reference is not None and not settings.group_by:
        raise UsageError("--reference names one of the groups of --group-by. Add that, or drop it.")
    if isinstance(data, Matrix):
        of_rows = settings.given(("group_by", "ordered")) or {settings.estimator.upper()} - {"AUTO", "ML"}
        if of_rows:
            raise UsageError(f"{min(of_rows)} needs rows of data, and this is a correlation or covariance matrix.")
        return "pearson"
    if settings.ordered and settings.estimator in ("ml", "mlr"):
        raise UsageError(f"--ordered is for WLSMV, and --estimator {settings.estimator} takes items as continuous.")
    if settings.estimator == "wlsmv" or settings.ordered:
        return "polychoric"
    if settings.estimator != "auto" or settings.missing == "em":
        return "pearson"
    return "polychoric" if has_thresholds else "auto"


def _levels(rows: Rows, settings: ModelOptions) -> dict[int, Array]:
    ordinal = OrdinalLevels(len(rows.variables))
    for cases in rows.counted():
        ordinal.add(cases.values)
    asked = match_positions(settings.ordered, rows.variables, "--ordered")
    if many := [rows.variables[at] for at in asked if at not in ordinal.levels]:
        raise DataError(f"--ordered: an ordinal item has up to {MOST_CATEGORIES} values, unlike {listed(many)}.")
    return {at: own for at, own in ordinal.levels.items() if at in asked or not asked}


def _continuous(rows: Rows, levels: dict[int, Array]) -> tuple[int, ...]:
    return tuple(at for at in range(len(rows.variables)) if at not in levels)


def _sample(data: Rows | Matrix, group: str, options: DataOptions, continuous: tuple[int, ...], run: Run) -> Sample:
    own, prefix = replace(run, settings=options, notices=[]), f"In group {group}: " * bool(group)
    try:
        sample = sample_of(data, options, own, Need("pearson", "", has_model=True, continuous=continuous))
    except (UnusableColumns, NoMaximum) as error:
        remedy = "Leave the emptiest items" if isinstance(error, NoMaximum) else f"Leave {listed(error.columns)}"
        raise DataError(f"{prefix}{error.cause} {remedy} out of the model.") from error
    except DataError as error:
        raise DataError(f"{prefix}{error}") from error
    sample.require_n_obs(f"fa {run.command}")
    # WLSMV fits the correlations as they were estimated.
    kept = (notice for notice in own.notices if notice.code != "smoothed")
    run.notices += [replace(notice, message=prefix + notice.message) for notice in kept]
    return sample


def _joined(samples: Sequence[Sample], census: Census, reason: str | None) -> DataRecord:
    first, estimates = samples[0].record, [each.record.estimate for each in samples if each.record.estimate]
    complete = sum(each.record.estimate.rows_complete if each.record.estimate else each.rows_used for each in samples)
    fewest = min((each.fewest_rows_of_a_pair for each in estimates), default=0)
    used, design, clusters = sum(each.rows_used for each in samples), first.design, census.some_rows.clusters
    if design is not None:
        effect = used / sum(each.size.worth for each in samples)
        design = replace(design, effect=effect, clusters=None if clusters is None else len(np.unique(clusters)))
    return replace(
        first,
        design=design,
        n_obs=sum(each.n_obs or 0 for each in samples),
        normal_theory=all(each.normal_theory for each in samples),
        correlation_reason=reason,
        rows_read=census.read if design is None else first.rows_read,
        rows_used=used,
        estimate=replace(estimates[0], rows_complete=complete, fewest_rows_of_a_pair=fewest) if estimates else None,
    )
