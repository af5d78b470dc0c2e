"""From rows or a matrix to what a confirmatory model is fitted to: an estimator, and each group's moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fa_cli.analyses.confirm.groups import groups_in, rows_of_group, with_shared_categories
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of
from fa_cli.analyses.sample.census import take_census
from fa_cli.analyses.sample.choice import Need, suitable_correlation
from fa_cli.analyses.sample.estimate import NoMaximum, UnusableColumns
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.sample.variance import some_rows, unsmoothed_correlations
from fa_cli.core.cfa.fit import Group
from fa_cli.core.cfa.influences import far_from_normal, moment_influences, with_two_step_pearson
from fa_cli.core.cfa.least_squares import LeastSquares, MomentLayout
from fa_cli.core.cfa.likelihood import Likelihood
from fa_cli.core.cfa.unrestricted import Unrestricted
from fa_cli.core.moments.correlations.estimator import MOST_CATEGORIES, OrdinalLevels
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.columns import match_positions
from fa_cli.schema.data import Matrix, Rows
from fa_cli.schema.errors import DataError, UsageError, listed
from fa_cli.schema.limits import MOST_ORDINAL_MODEL_ITEMS
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.settings.common import DataOptions
from fa_cli.schema.settings.model import ModelOptions

_MOST_CELLS_OF_INFLUENCE, _MOST_WORK = 5e6, 2e11
"""Past these cells, or rows times moments², WLSMV's weights come from the sample's random rows."""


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
    correlation, need, reason = _correlation(data, settings, has_thresholds), Need("pearson", "", has_model=True), None
    names: list[str] = []
    parts = [data]
    if isinstance(data, Rows) and settings.group_by:
        names, codes = groups_in(data, settings, run)
        census = take_census((chunk.values for chunk in data.chunks()), len(data.variables))
        suitable, reason = suitable_correlation(census, None)
        correlation = suitable if correlation == "auto" else correlation
        reason = reason if correlation == suitable else None
    if isinstance(data, Rows) and correlation == "polychoric" and (settings.ordered or names):
        levels = _levels(data, settings)
        need = need._replace(continuous=tuple(at for at in range(len(data.variables)) if at not in levels))
        data = (
            with_shared_categories(data, names, codes, levels, settings.missing == "listwise", run) if names else data
        )
    if isinstance(data, Rows):
        parts = [rows_of_group(data, codes, group) for group in range(len(names))] or [data]
    n_obs = getattr(settings, "n_obs", None)
    options = DataOptions(reverse=settings.reverse, n_obs=n_obs, missing=settings.missing, correlation=correlation)
    samples = [_sample(part, name, options, need, run) for part, name in zip(parts, names or [""], strict=True)]
    estimator = "wlsmv" if samples[0].estimate.thresholds is not None else "mlr"
    estimator = "ml" if settings.estimator == "ml" or isinstance(data, Matrix) else estimator
    if settings.missing == "pairwise" and estimator != "wlsmv":
        raise UsageError("--missing pairwise is for WLSMV. Leave it out, and the likelihood uses every cell.")
    if estimator == "wlsmv" and len(data.variables) > MOST_ORDINAL_MODEL_ITEMS:
        raise DataError(f"WLSMV takes up to {MOST_ORDINAL_MODEL_ITEMS} items. Use fewer, or --estimator mlr.")
    groups: list[Any] = _least_squares(samples, run) if estimator == "wlsmv" else list(map(_likelihood, samples))
    return Observed(
        estimator=estimator,
        names=names,
        samples=samples,
        groups=groups,
        references=[] if estimator == "wlsmv" else list(map(Unrestricted, groups)),
        cuts=_cuts(samples[0]),
        rows=data if isinstance(data, Rows) else None,
        record=_joined(samples, sum(map(len, codes)), reason) if names else samples[0].record,
    )


def _correlation(data: Rows | Matrix, settings: ModelOptions, has_thresholds: bool) -> Any:
    """The value of --correlation that the estimator stands for."""
    if settings.reference is not None and not settings.group_by:
        raise UsageError("--reference names one of the groups of --group-by. Add that, or drop it.")
    of_rows = [
        *settings.given(("group_by", "ordered")),
        *[settings.estimator.upper()] * (settings.estimator in ("mlr", "wlsmv")),
    ]
    if isinstance(data, Matrix) and of_rows:
        raise UsageError(f"{of_rows[0]} needs rows of data, and this is a correlation or covariance matrix.")
    if settings.ordered and settings.estimator in ("ml", "mlr"):
        raise UsageError(f"--ordered is for WLSMV, and --estimator {settings.estimator} takes items as continuous.")
    if settings.estimator == "wlsmv" or settings.ordered:
        return "polychoric"
    if settings.estimator != "auto" or settings.missing == "em" or isinstance(data, Matrix):
        return "pearson"
    return "polychoric" if has_thresholds else "auto"


def _levels(rows: Rows, settings: ModelOptions) -> dict[int, Array]:
    ordinal = OrdinalLevels(len(rows.variables))
    for chunk in rows.chunks():
        ordinal.add(chunk.values)
    asked = match_positions(settings.ordered, rows.variables, "--ordered")
    if many := [rows.variables[at] for at in asked if at not in ordinal.levels]:
        raise DataError(f"--ordered: an ordinal item has up to {MOST_CATEGORIES} values, unlike {listed(many)}.")
    return {at: own for at, own in ordinal.levels.items() if at in asked or not asked}


def _sample(data: Rows | Matrix, group: str, options: DataOptions, need: Need, run: Run) -> Sample:
    own, prefix = replace(run, settings=options, notices=[]), f"In group {group}: " * bool(group)
    try:
        sample = sample_of(data, options, own, need)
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


def _joined(samples: Sequence[Sample], read: int, reason: str | None) -> DataRecord:
    first, estimates = samples[0].record, [each.record.estimate for each in samples if each.record.estimate]
    complete = sum(each.record.estimate.rows_complete if each.record.estimate else each.rows_used for each in samples)
    fewest = min((each.fewest_rows_of_a_pair for each in estimates), default=0)
    return replace(
        first,
        n_obs=sum(each.n_obs or 0 for each in samples),
        normal_theory=all(each.normal_theory for each in samples),
        correlation_reason=reason,
        rows_read=read,
        rows_used=sum(each.rows_used for each in samples),
        estimate=replace(estimates[0], rows_complete=complete, fewest_rows_of_a_pair=fewest) if estimates else None,
    )


def _means(sample: Sample) -> Array:
    """A reversed item is turned about the middle of its range."""
    if sample.rows is None or sample.means is None or sample.scales is None:
        return np.zeros(len(sample.variables))
    ends = 0.0 if sample.rows.ranges is None else sample.rows.ranges.sum(axis=0)
    return np.where(sample.scales < 0, ends - sample.means, sample.means)


def _likelihood(sample: Sample) -> Likelihood:
    rows = sample.rows_used
    widening = np.sqrt(rows / (rows - 1))

    def blocks() -> Iterator[Array]:
        return (block * widening for block in sample.usable_rows())

    units = sample.estimate.deviations / widening
    covariances = sample.matrix * units * units[:, None]
    return Likelihood(rows, _means(sample), covariances, blocks if sample.rows else None, not sample.normal_theory)


def _cuts(sample: Sample) -> Array:
    categories = sample.categories
    return (
        np.zeros(len(sample.variables), dtype=int)
        if categories is None
        else np.isfinite(categories.thresholds).sum(axis=1)
    )


def _least_squares(samples: Sequence[Sample], run: Run) -> list[LeastSquares]:
    layout = MomentLayout(_cuts(samples[0]))
    moments, own = layout.single + len(layout.pairs[0]), layout.continuous
    most = min(_MOST_CELLS_OF_INFLUENCE / len(layout.is_ordinal), _MOST_WORK / moments**2)
    held = [np.concatenate(list(each.usable_rows())) if each.rows_used <= most else some_rows(each) for each in samples]
    odd = far_from_normal(np.concatenate([rows[:, own] for rows in held]))
    if odd.any():
        run.note(
            "not_normal",
            f"These continuous items are far from normal: {listed(samples[0].names(own[odd]))}. Weights, errors and "
            "tests allow for that, so they differ from those of programs whose WLSMV assumes normality.",
        )
    groups = []
    for sample, rows in zip(samples, held, strict=True):
        categories, correlations = sample.categories, unsmoothed_correlations(sample)
        assert categories is not None and sample.scales is not None and sample.means is not None
        is_cut, counts = np.isfinite(categories.thresholds), (~np.isnan(rows)).mean(axis=0) * sample.rows_used
        middles = (categories.values[:, :-1] + categories.values[:, 1:]) / 2 - (np.sign(sample.scales) * sample.means)[
            :, None
        ]
        cuts, thresholds = (middles / np.abs(sample.scales)[:, None])[is_cut], categories.thresholds[is_cut]
        units = np.where(layout.is_ordinal, 1.0, sample.estimate.deviations * np.sqrt(1 - 1 / counts.clip(2)))
        if len(own) > 1 and not odd.any() and len(rows) == sample.rows_used:
            correlations = with_two_step_pearson(correlations, rows, own)
        influences = moment_influences(rows, layout, cuts, thresholds, correlations, units, normal=not odd.any())
        covariances, means = correlations * units * units[:, None], _means(sample) * ~layout.is_ordinal
        groups.append(LeastSquares(sample.rows_used, layout, thresholds, means, covariances, influences))
    return groups
