"""New rows or a saved fit as a gate: rules, and drift from a baseline."""

from collections.abc import Sequence

import numpy as np

from fa_cli.analyses.commands.check.rules import RuleSet, judge, no_warnings, read_rules, unevaluated
from fa_cli.analyses.commands.check.wave import NewRows, files_of, fit_wave, open_fit, open_wave
from fa_cli.analyses.inputs.saved import Saved
from fa_cli.analyses.run import Run
from fa_cli.files.results.folder import RECORD
from fa_cli.schema.commands.check import CheckData, CheckFit, CheckResult, CheckSettings, DriftRecord, Rules, Verdict
from fa_cli.schema.data import Source
from fa_cli.schema.errors import DataError, FaError, LostColumns, UnknownColumn, UsageError, listed
from fa_cli.schema.results.base import Result
from fa_cli.schema.table import Table, Tables

_LIMITS = {
    "max_repeated_share": "repeated_rows",
    "max_missing_rise": "missing_shares",
    "max_loading_change": "loadings",
    "max_intercept_change": "intercepts",
    "max_factor_correlation_change": "factor_correlations",
    "max_factor_mean_change": "factor_means",
    "max_factor_sd_ratio": "factor_variances",
}


def check(result: Source | Result, settings: CheckSettings, run: Run) -> CheckResult:
    """Judge a fit, or new rows. `fit["passed"]` is the verdict, and the `rules` table has a row for each rule.

    Rows need a `baseline`, with whose settings they are fitted. In Python, `rules` may also be a dict and `baseline` a
    Result.
    """
    if settings.rules is None and settings.baseline is None:
        raise UsageError("There is nothing to check. Give --rules FILE, --baseline RESULT, or both.")
    rules = RuleSet(Rules(), {}) if settings.rules is None else read_rules(settings.rules)
    if settings.baseline is None and (flags := settings.given(("false_alarm_rate", "min_change"))):
        raise UsageError(f"{flags[0]} is for the drift test. Add --baseline RESULT, or drop it.")
    if settings.baseline is None and (keys := [key for key in _LIMITS if rules.limits.given([key])]):
        raise UsageError(f"The rule {keys[0]} needs --baseline RESULT.")
    baseline = None if settings.baseline is None else open_fit(settings.baseline, run)
    if baseline is not None and baseline.result.fit.get("groups"):
        raise UsageError(f"{baseline.name} has a model for each group. A baseline is a fit without --group-by.")
    files = files_of(result)
    # Even what cannot be read must not be written over.
    run.inputs += [path / RECORD if path.is_dir() else path for path in files]
    try:
        wave = open_wave(result, baseline, settings, run)
    except (DataError, UnknownColumn) as error:
        rule = "columns" if isinstance(error, LostColumns | UnknownColumn) else "readable"
        name = listed([path.name for path in files], 3) or "the input"
        return _result([_failed(rule, error)], _record(name, None, baseline), run)
    return fit(wave, rules, baseline, settings, run)


def fit(
    wave: Saved | NewRows, rules: RuleSet, baseline: Saved | None, settings: CheckSettings, run: Run
) -> CheckResult:
    if isinstance(wave, Saved) and baseline is None:
        verdicts = judge(rules, wave, None) + no_warnings(rules, wave.result.warnings)
        return _result(verdicts, _record(wave.name, wave, None), run)
    # Imported late, as rules alone need no solver.
    from fa_cli.analyses.commands.check.baseline import Drifted, drift_from
    from fa_cli.analyses.commands.check.export import export_verdicts, same_columns

    assert baseline is not None
    verdicts, drift = [same_columns(baseline, wave if isinstance(wave, Saved) else wave.rows)], Drifted([])
    if isinstance(wave, Saved):
        fitted = wave
    else:
        try:
            fitted = fit_wave(wave, baseline, run)
        except FaError as error:
            run.read(wave.rows.origin)
            name = listed(wave.rows.origin.names, 3) or "the input"
            return _result([*verdicts, _failed("fitted", error)], _record(name, None, baseline), run)
        run.notices += fitted.result.notices
    if set(fitted.model.variables) == set(baseline.model.variables):
        verdicts += export_verdicts(baseline, fitted, rules.limits, settings.false_alarm_rate, run)
        is_recoded = any(each.rule in ("ranges", "coding") and not each.passed for each in verdicts)
        drift = drift_from(baseline, fitted, rules.limits, settings, run, is_recoded=is_recoded)
        verdicts += drift.verdicts
        unmet = {rule for key, rule in _LIMITS.items() if rules.limits.given([key])} - {each.rule for each in verdicts}
        verdicts += [unevaluated(rule, None, "the two fits do not have what it compares") for rule in sorted(unmet)]
        verdicts = [each for each in verdicts if each.rule not in rules.limits.ignore]
    verdicts += judge(rules, fitted, baseline) + no_warnings(rules, [*fitted.result.warnings, *run.notices])
    return _result(verdicts, _record(fitted.name, fitted, baseline), run, drift.record, drift.tables)


def _failed(rule: str, error: FaError) -> Verdict:
    # A fit's own remedy, such as --exclude, is no option of a check.
    cause = getattr(error, "cause", error) if rule == "fitted" else error
    return Verdict(rule=rule, passed=False, value=None, limit=None, detail=str(cause).replace("\n", " "))


def _record(name: str, fitted: Saved | None, baseline: Saved | None) -> CheckData:
    data = {} if fitted is None else fitted.result.data
    return CheckData(
        result=name,
        **{key: data.get(key) for key in ("checksum", "sources", "rows_read", "rows_used")},
        baseline=None if baseline is None else baseline.name,
        baseline_checksum=None if baseline is None else baseline.result.data.checksum,
    )


def _result(
    verdicts: Sequence[Verdict],
    data: CheckData,
    run: Run,
    drift: DriftRecord | None = None,
    tables: Tables | None = None,
) -> CheckResult:
    if not verdicts:
        raise UsageError("There is nothing to check: 'ignore' leaves out every rule that applies.")
    columns = {
        "passed": np.array([each.passed for each in verdicts]),
        "value": np.array([each.value for each in verdicts], dtype=float),
        "limit": np.array([each.limit for each in verdicts], dtype=float),
        "detail": np.array([each.detail or None for each in verdicts], dtype=object),
    }
    table = Table.of({"rule": [each.rule for each in verdicts]}, columns)
    record = CheckFit(passed=all(each.passed for each in verdicts), rules=tuple(verdicts), drift=drift)
    return run.result(CheckResult, data=data, fit=record, tables={"rules": table, **(tables or {})})
