"""From a confirmatory fit to its standardized models, its usual tables and its Result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fa_cli.analyses.confirm.estimates import interval_tables, parameter_table
from fa_cli.analyses.confirm.fitting import Confirmed, review
from fa_cli.analyses.confirm.model import Stated
from fa_cli.analyses.confirm.overlap import warn_if_found_in_these_rows
from fa_cli.analyses.confirm.quality import quality_tables
from fa_cli.analyses.run import R, Run
from fa_cli.analyses.sample.variance import unsmoothed_correlations
from fa_cli.analyses.solution.group_scores import group_score_tables
from fa_cli.analyses.solution.result import finished_model, fitted_model
from fa_cli.analyses.solution.tables import model_tables
from fa_cli.core.cfa.fit import is_admissible
from fa_cli.core.cfa.inference import EntryEstimates
from fa_cli.core.numerics.arrays import diagonal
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
    apart: Sequence[str] = (),
    **own_fields: Any,
) -> R:
    """`tables` and the fields of the fit's record are the command's own.

    The factors that are `apart` are scored in each group's own units.
    """
    observed, found = confirmed.observed, confirmed.found
    estimates = [found.estimates(group) for group in range(len(found.points))]
    models, by_group = zip(*(_solution(confirmed, *each, settings) for each in enumerate(estimates)), strict=True)
    groups = _group_records(confirmed, models, apart) if observed.names else None
    tables = {**tables, "parameters": parameter_table(confirmed, estimates, settings.level)}
    tables |= _stacked(observed.names, by_group) if groups else by_group[0]
    admissible, sample = review(confirmed, run), observed.samples[0]
    if observed.rows is not None and admissible:
        tables |= group_score_tables(observed.rows, models[0], groups, incomplete=sample.scores_incomplete_rows)
        if not groups and found.points[0].implied.means[confirmed.structure.entries.latent].any():
            run.warn(
                "scores_standardized",
                "Each factor's scores are standardized, so they do not show the factors' means. See the parameters.",
            )
    record: Callable[..., ConfirmedFit] = kind.section("fit")
    fit = record(
        factors=len(confirmed.factors),
        heywood=_heywood_cases(confirmed, models),
        search=found.search,
        estimator=observed.estimator,
        indices=confirmed.indices(),
        log_likelihood=confirmed.log_likelihood,
        admissible=admissible,
        groups=groups,
        **own_fields,
    )
    if stated.source is not None:
        warn_if_found_in_these_rows(stated.source, observed, settings, run)
    run.decided(model=stated.text, estimator=observed.estimator, missing=sample.estimate.missing)
    return run.result(kind, data=observed.record, model=models[0], fit=fit, tables=tables)


def _solution(
    confirmed: Confirmed, group: int, estimates: EntryEstimates, settings: ModelOptions
) -> tuple[FactorModel, dict[str, Table | Streamed]]:
    """One group's standardized model, and the tables that follow from it."""
    point, sample = confirmed.found.points[group], confirmed.observed.samples[group]
    implied, items, factors = point.implied, point.implied.entries.observed, point.implied.entries.latent
    ratios, products = implied.deviations / implied.deviations[:, None], np.outer(*[implied.deviations] * 2)
    loadings, effects = (implied.paths * ratios)[items, factors], (implied.effects * ratios)[items, factors]
    correlations, errors = implied.covariances / products, (implied.residual / products)[items, items]
    expected, phi, uniquenesses = correlations[items, items], correlations[factors, factors], diagonal(errors).copy()
    diagonal(errors)[...], diagonal(phi)[...] = 0.0, 1.0
    weights = scoring(settings.scores, loadings, phi, uniquenesses, expected) if is_admissible(implied) else None
    model = fitted_model(sample, loadings, uniquenesses, weights and replace(weights, of_model=True), phi)
    model = replace(model, names=tuple(confirmed.factors), error_covariances=errors if errors.any() else None)
    model = finished_model(model, sample) if np.isfinite(loadings).all() else model
    seen, is_paired = unsmoothed_correlations(sample), point.data.is_paired
    residuals = np.where(is_paired, seen - expected, np.nan)
    return model, {
        **model_tables(model),
        "residuals": Table.of_matrix("variable", model.variables, model.variables, residuals),
        **quality_tables(sample, model, effects, np.where(is_paired, seen, expected)),
        **interval_tables(confirmed, estimates, settings.level),
    }


def _heywood_cases(confirmed: Confirmed, models: Sequence[FactorModel]) -> tuple[str, ...]:
    """An error variance that the model itself fixes is none."""
    entries = confirmed.structure.entries
    rows = entries.row[entries.is_variance & (confirmed.structure.free < 0).all(axis=0)]
    fixed = {confirmed.names[at] for at in rows if at < entries.items and not confirmed.observed.cuts[at]}
    return tuple(dict.fromkeys(name for model in models for name in model.heywood_cases if name not in fixed))


def _stacked(names: Sequence[str], by_group: Sequence[Mapping[str, Table | Streamed]]) -> dict[str, Table | Streamed]:
    """The tables that every group has, one below the other."""

    def labelled(name: str, table: Table) -> Table:
        group = np.full(len(table), name, dtype=object)
        return Table(("group", *table.names), (group, *table.columns), table.labels + 1)

    return {
        table: Table.joined([labelled(name, own[table].whole()) for name, own in zip(names, by_group, strict=True)])
        for table in by_group[0]
        if all(table in own for own in by_group)
    }


def _group_records(
    confirmed: Confirmed, models: Sequence[FactorModel], apart: Sequence[str]
) -> tuple[GroupRecord, ...]:
    is_apart = [name in apart for name in confirmed.factors]
    points, latent = confirmed.found.points, confirmed.structure.entries.latent
    origin, unit = points[0].implied.means[latent], points[0].implied.deviations[latent]
    return tuple(
        GroupRecord(
            name=name,
            rows=point.data.rows,
            model=model,
            factor_means=tuple(np.where(is_apart, 0.0, (point.implied.means[latent] - origin) / unit)),
            factor_deviations=tuple(np.where(is_apart, 1.0, point.implied.deviations[latent] / unit)),
        )
        for name, point, model in zip(confirmed.observed.names, points, models, strict=True)
    )
