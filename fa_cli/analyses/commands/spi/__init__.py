"""Simultaneous prediction intervals for factor scores."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fa_cli.analyses.commands.spi import support
from fa_cli.analyses.commands.spi.calibration import Calibration, calibrate, critical_value_of_rows
from fa_cli.analyses.commands.spi.fitting import FindTraits, Fitted, fit_linear
from fa_cli.analyses.commands.spi.groups import compare_groups
from fa_cli.analyses.commands.spi.questions import Family, ask, check_settings, require_direction, require_room
from fa_cli.analyses.commands.spi.responses import choose_response
from fa_cli.analyses.commands.spi.tables import Intervals, score_table, with_unjudged
from fa_cli.analyses.commands.spi.targets import read_terms, targets_of
from fa_cli.analyses.commands.spi.traits import explore
from fa_cli.analyses.commands.spi.units import Units, carried_columns, require_rows, units_of
from fa_cli.analyses.inputs.data import read_data, read_target
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.factor_count import choose_factors
from fa_cli.analyses.solution.result import factor_result
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.scores import bartlett_from_available
from fa_cli.core.spi.predictions import Response
from fa_cli.core.spi.responses.resampling import resampled_response
from fa_cli.schema.commands.spi import SpiFit, SpiResult, SpiSettings
from fa_cli.schema.data import Rows, Source
from fa_cli.schema.errors import DataError, FaError, counted
from fa_cli.schema.table import Table

if TYPE_CHECKING:
    from fa_cli.analyses.confirm.model import Stated


def spi(data: Source, settings: SpiSettings, run: Run) -> SpiResult:
    """Simultaneous prediction intervals for factor scores, their differences and their ranks.

    The model is y = β'x + Λf + ε, fitted by REML (Wang, Tanaka and Hui). All intervals of a family hold at once
    with probability `level`. The main tables are `intervals`, `ranks` and, with `compare`, `comparisons`.
    """
    check_settings(settings)
    if settings.model is None:
        rows, stated = read_data(data, settings, run, carried_columns(settings)), None
    else:
        # The confirmatory code is slow to load.
        from fa_cli.analyses.commands.spi.stated import read_stated

        rows, stated = read_stated(data, settings, carried_columns(settings), run)
        settings = replace(settings, reverse=tuple(run.settings.record()["reverse"]))
    if not isinstance(rows, Rows):
        raise DataError("Intervals for units need the rows of data, and this is a correlation or covariance matrix.")
    result = fit(rows, read_target(settings, run), read_terms(settings, run), settings, run, stated)
    if rows.design and result.fit.predictor and not all(chunk.cases.counts.all() for chunk in rows.chunks()):
        from fa_cli.analyses.commands.spi.new_rows import with_uncounted_rows

        return with_uncounted_rows(result, rows)
    return result


def fit(
    rows: Rows,
    target: Table | None,
    terms: Table | None,
    settings: SpiSettings,
    run: Run,
    stated: "Stated | None" = None,
) -> SpiResult:
    """`target` is that of the rotation, and `terms` those of --targets."""
    units = units_of(rows, settings, run)
    # What covariates or groups leave of an item is no longer ordinal.
    counting = replace(settings, correlation="pearson") if carried_columns(settings) else settings
    factors = len(stated.factors) if stated else choose_factors(units.sample, counting, run)
    attempt = partial(_fit, units, target, terms, stated, settings)
    try:
        return attempt(factors, replace(run, notices=[*run.notices]))
    except support.Overfitted:
        if stated or settings.factors:
            raise
        notices = [notice for notice in run.notices if notice.code != "factors_chosen"]
        for fewer in range(factors - 1, 0, -1):
            reason = f"the count finds {factors}, but no more than {fewer} can support intervals"
            again = replace(run, notices=[*notices], factors_reason=reason)
            again.note("factors_chosen", f"Using {counted(fewer, 'factor')}: {reason}. Set the number with -m.")
            again.decided(factors=fewer)
            with suppress(FaError):
                return attempt(fewer, again)
        raise


def _fit(
    units: Units,
    target: Table | None,
    terms: Table | None,
    stated: "Stated | None",
    settings: SpiSettings,
    factors: int,
    run: Run,
) -> SpiResult:
    require_rows(len(units.values), len(units.covariates), factors)
    require_room(len(units.ids), factors)
    find_traits = partial(explore, factors=factors, target=target, settings=settings, run=run)
    if stated:
        from fa_cli.analyses.commands.spi.stated import confirm_traits

        find_traits = partial(confirm_traits, stated=stated, settings=settings, run=run)
    kind, reason = choose_response(units, factors, settings, run)
    fitted = _fit_response(kind, units, factors, find_traits, settings, run)
    traits, model, names = fitted.traits, fitted.model, fitted.model.factors

    question = ask(units.ids, names, settings)
    families = question.families(len(units.ids), factors)
    targets = None if terms is None else targets_of(terms, units, names)
    require_direction(model, question, settings)
    groups = None
    if settings.group_by:
        from fa_cli.analyses.commands.spi.stated import unequal_items

        groups = compare_groups(units, fitted, unequal_items(units, fitted, stated, run), settings, run)
    response = fitted.response if groups is None else groups.response
    if targets is not None:
        families["targets"] = targets.family
        response = replace(response, cells_per_draw=response.cells_per_draw + targets.targets.cells_per_draw)

    scores, errors = _row_scores(units, fitted, settings)
    support.warn_of_outlier(units, scores, run)
    calibration, supported = _calibrate_if_supported(fitted, response, families, kind, settings, run)
    of_rows = critical_value_of_rows(fitted.response, settings, run) if groups else calibration.record.critical_value

    intervals = Intervals(units, names, response, question, calibration.critical_values, settings.level)
    ranking, comparison, tables = intervals.tables()
    tables["scores"] = score_table(units, names, scores)
    tables["score_errors"] = score_table(units, names, errors, answered=units.answered)
    if groups is not None and len(groups.too_small):
        tables["intervals"] = with_unjudged(tables["intervals"].whole(), groups.too_small)
    if targets is not None and fitted.linear is not None:
        critical_value = calibration.critical_values["targets"]
        tables["target_intervals"] = targets.table(units, fitted.linear, critical_value, settings.level)
    record = SpiFit(
        factors=factors,
        heywood=model.heywood_cases,
        search=traits.oriented.after(traits.search),
        indices=traits.indices,
        rotation=traits.oriented.record,
        response=kind,
        response_reason=reason,
        units=len(units.ids),
        supported=supported,
        calibration=calibration.record,
        ranking=ranking,
        comparison=comparison,
        shared_errors=traits.shared,
        skewness=fitted.skewness,
        grouping=groups.record if groups else None,
        predictor=None if units.averaged else replace(fitted.predictor, critical_value=of_rows),
    )
    tables = {**fitted.tables, **traits.oriented.tables, **tables}
    return factor_result(SpiResult, units.sample, model, run, record, tables)


def _fit_response(kind: str, units: Units, factors: int, find: FindTraits, settings: SpiSettings, run: Run) -> Fitted:
    if kind == "ordinal":
        # Only this model needs scipy.
        from fa_cli.analyses.commands.spi.ordinal import fit_ordinal

        return fit_ordinal(units, factors, find, settings, run)
    fitted = fit_linear(units, find, settings)
    if kind == "resample" and fitted.linear is not None:
        return replace(fitted, response=resampled_response(fitted.linear))
    return fitted


def _row_scores(units: Units, fitted: Fitted, settings: SpiSettings) -> tuple[Array, Array]:
    """With their standard errors. Beside a linear model's groups they are Bartlett's, which average to latent means."""
    if not settings.group_by or fitted.linear is None:
        return fitted.response.estimates, fitted.response.standard_errors
    assert fitted.model.uniquenesses is not None
    scores, variances = bartlett_from_available(units.residuals, fitted.model.loadings, fitted.model.uniquenesses)
    return scores, np.sqrt(variances)


def _calibrate_if_supported(
    fitted: Fitted, response: Response, families: dict[str, Family], kind: str, settings: SpiSettings, run: Run
) -> tuple[Calibration, bool]:
    # A group's error is measured by the spread of its rows, so it does not lean on the uniquenesses.
    judged = not settings.group_by
    rows, factors = response.estimates.shape
    fault, better = fitted.traits.fault or (None, None)
    if judged and not fault:
        fault = support.fault_of_fit(fitted.traits, rows)
    if fault:
        support.refuse(fault, factors, settings, run, better)
    calibration = calibrate(response, families, settings, run)
    if judged and not fault and (fault := support.fault_of_refits(calibration, kind)):
        support.refuse(fault, factors, settings, run)
    if not np.isfinite(list(calibration.critical_values.values())).all():
        raise DataError("So many bootstrap refits failed that no interval is finite. Fit fewer factors.")
    if not fault:
        support.warn_of_estimation_error(calibration, settings, run)
    return calibration, fault is None
