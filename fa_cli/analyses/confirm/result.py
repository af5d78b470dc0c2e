"""From a confirmatory fit to its standardized models, its usual tables and its Result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fa_cli.analyses.confirm.estimates import interval_tables, parameter_table
from fa_cli.analyses.confirm.fitting import Confirmed, review
from fa_cli.analyses.confirm.model import Stated
from fa_cli.analyses.confirm.quality import quality_tables
from fa_cli.analyses.run import R, Run
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.sample.variance import unsmoothed_correlations
from fa_cli.analyses.solution.group_scores import group_score_tables
from fa_cli.analyses.solution.result import finished_model, fitted_model
from fa_cli.analyses.solution.scores import score_tables
from fa_cli.analyses.solution.tables import model_tables
from fa_cli.core.cfa.fit import Point, is_admissible
from fa_cli.core.cfa.likelihood import Likelihood
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.solution.scores import scoring
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.confirmed import ConfirmedFit
from fa_cli.schema.results.fit import GroupRecord
from fa_cli.schema.settings.model import ModelOptions
from fa_cli.schema.table import Streamed, Table, Tables


def confirmed_result(
    kind: type[R],
    confirmed: Confirmed,
    stated: Stated,
    settings: ModelOptions,
    run: Run,
    tables: Tables,
    **own_fields: Any,
) -> R:
    """`tables` and the fields of the fit's record are the command's own."""
    observed, found = confirmed.observed, confirmed.found
    estimates = [found.estimates(group) for group in range(len(found.points))]
    solutions = [_solution(confirmed, group, settings) for group in range(len(found.points))]
    models = [model for model, _ in solutions]
    by_group = [
        own | interval_tables(confirmed, each, settings.level)
        for (_, own), each in zip(solutions, estimates, strict=True)
    ]
    usual = _stacked(observed.names, by_group) if observed.names else by_group[0]
    groups = _group_records(confirmed, models) if observed.names else None
    admissible, incomplete = review(confirmed, run), observed.samples[0].scores_incomplete_rows
    if observed.rows is not None and admissible:
        rows = observed.rows
        usual |= (
            group_score_tables(rows, groups, incomplete=incomplete)
            if groups
            else score_tables(rows, models[0], incomplete=incomplete)
        )
    entries = confirmed.structure.entries
    is_fixed = entries.is_variance & (confirmed.structure.free < 0).all(axis=0) & (entries.row < entries.items)
    fixed = {observed.variables[at] for at in entries.row[is_fixed] if not observed.cuts[at]}
    record: Callable[..., ConfirmedFit] = kind.section("fit")
    fit = record(
        factors=len(confirmed.factors),
        heywood=tuple(dict.fromkeys(name for model in models for name in model.heywood_cases if name not in fixed)),
        search=found.search,
        estimator=observed.estimator,
        indices=confirmed.indices(),
        log_likelihood=confirmed.log_likelihood,
        admissible=admissible,
        groups=groups,
        **own_fields,
    )
    _warn_if_found_in_these_rows(stated, confirmed, settings, run)
    missing = observed.samples[0].estimate.missing
    run.decided(model=stated.text, estimator=observed.estimator, missing=missing, reverse=settings.reverse)
    tables = {**tables, "parameters": parameter_table(confirmed, estimates, settings.level), **usual}
    return run.result(kind, data=observed.record, model=models[0], fit=fit, tables=tables)


def _deviations(point: Point) -> Array:
    """Of every variable. NaN where its variance is negative."""
    return np.sqrt(np.where(point.implied.variances > 0, point.implied.variances, np.nan))


def _solution(
    confirmed: Confirmed, group: int, settings: ModelOptions
) -> tuple[FactorModel, dict[str, Table | Streamed]]:
    """One group's standardized model, and the tables that follow from it."""
    point, sample = confirmed.found.points[group], confirmed.observed.samples[group]
    implied, items, deviations = point.implied, len(sample.variables), _deviations(point)
    own, latent, products = slice(items), slice(items + 1, None), deviations * deviations[:, None]
    loadings, effects = (
        (each * deviations / deviations[:, None])[own, latent] for each in (implied.paths, implied.effects)
    )
    errors, phi = (implied.residual / products)[own, own], (implied.covariances / products)[latent, latent]
    uniquenesses, expected = diagonal(errors).copy(), (implied.covariances / products)[own, own]
    diagonal(errors)[...], diagonal(phi)[...] = 0.0, 1.0
    is_sound = is_admissible(implied)
    weights = scoring(settings.scores, loadings, phi, uniquenesses, expected) if is_sound else None
    model = fitted_model(sample, loadings, uniquenesses, weights and replace(weights, of_model=True), phi)
    model = replace(model, names=tuple(confirmed.factors), error_covariances=errors if errors.any() else None)
    is_paired = _paired(point)
    correlations = np.where(is_paired, unsmoothed_correlations(sample), expected)
    model = finished_model(model, sample) if np.isfinite(loadings).all() else model
    residuals = np.where(is_paired, correlations - expected, np.nan)
    return model, {
        **model_tables(model),
        "residuals": Table.of_matrix("variable", model.variables, model.variables, residuals),
        **quality_tables(sample, model, effects, correlations),
    }


def _paired(point: Point) -> Array:
    """Whether any row has both of two items."""
    if isinstance(data := point.data, Likelihood):
        return data.pair_counts[:-1, :-1] > 0
    return np.asarray(data.layout.matrices(data.weights[None])[0] + np.eye(len(data.means)) > 0)


def _stacked(names: Sequence[str], by_group: Sequence[Mapping[str, Table | Streamed]]) -> dict[str, Table | Streamed]:
    """The tables that every group has, one below the other."""

    def labelled(name: str, table: Table) -> Table:
        return Table(
            ("group", *table.names), (np.full(len(table), name, dtype=object), *table.columns), table.labels + 1
        )

    return {
        table: Table.joined([labelled(name, own[table].whole()) for name, own in zip(names, by_group, strict=True)])
        for table in by_group[0]
        if all(table in own for own in by_group)
    }


def _group_records(confirmed: Confirmed, models: Sequence[FactorModel]) -> tuple[GroupRecord, ...]:
    points, latent = confirmed.found.points, slice(len(models[0].variables) + 1, None)
    origin, unit = points[0].implied.means[latent], _deviations(points[0])[latent]
    return tuple(
        GroupRecord(
            name=name,
            rows=point.data.rows,
            model=model,
            factor_means=tuple((point.implied.means[latent] - origin) / unit),
            factor_deviations=tuple(_deviations(point)[latent] / unit),
        )
        for name, point, model in zip(confirmed.observed.names, points, models, strict=True)
    )


def _warn_if_found_in_these_rows(stated: Stated, confirmed: Confirmed, settings: ModelOptions, run: Run) -> None:
    if (source := stated.source) is None or source.origin.command in ("cfa", "invariance"):
        return
    ours, theirs, earlier = confirmed.observed.record, source.result.data, source.origin.settings
    overlap = None
    if ours.checksum == theirs.checksum or _has_same_rows(source.model, confirmed.observed.samples[0]):
        overlap = "These are the very rows"
    elif ours.sources and ours.sources == theirs.sources and earlier.get("where") in (None, settings.where):
        halves = {earlier.get("half"), settings.half}
        is_chosen = halves != {None} or earlier.get("where") != settings.where
        overlap = "These rows overlap those" if is_chosen and halves != {1, 2} else None
    if overlap:
        run.warn(
            "same_rows",
            f"{overlap} that gave the model ({source.name}), so they cannot confirm it: its fit will look too "
            "good. Find a model with --half 1 and confirm it with --half 2, or use new data.",
        )


def _has_same_rows(model: FactorModel, sample: Sample) -> bool:
    """Rows in memory, or saved again in another form, are known by their means."""
    if model.means is None or sample.means is None:
        return False
    means = dict(zip(model.variables, model.means.tolist(), strict=True))
    return bool(np.allclose([means.get(name, np.nan) for name in sample.variables], sample.means, rtol=1e-9, atol=0))
