"""A saved fit as a gate: rules, and drift from a baseline."""

from dataclasses import asdict

import pandas as pd

from fa_cli.analyses.check.baseline import drift_outcome, require_comparable
from fa_cli.analyses.check.rules import judge, read_rules
from fa_cli.analyses.run import Run, analysis
from fa_cli.analyses.saved import open_saved
from fa_cli.model.data import FileName
from fa_cli.model.errors import UsageError
from fa_cli.model.result import Result, Table
from fa_cli.model.settings.check import CheckSettings


@analysis(CheckSettings)
def check(result: FileName | Result, settings: CheckSettings, run: Run) -> Result:
    """Judge a fit. `fit["passed"]` is the verdict, and the `rules` table has a row for each rule.

    In Python, `rules` may also be a dict and `baseline` a Result.
    """
    if settings.rules is None and settings.baseline is None:
        raise UsageError("There is nothing to check. Give --rules FILE, --baseline RESULT, or both.")
    rules = None if settings.rules is None else read_rules(settings.rules)
    fitted = open_saved(result, run)
    baseline = None if settings.baseline is None else open_saved(settings.baseline, run)
    if baseline is not None:
        require_comparable(fitted, baseline)
    outcomes = [] if rules is None else judge(*rules, fitted, baseline)
    tables: dict[str, Table] = {}
    fit: dict[str, object] = {}
    if baseline is not None:
        outcome, fit, tables = drift_outcome(fitted, baseline, settings, run)
        outcomes.append(outcome)
    records = [asdict(outcome) for outcome in outcomes]
    table = pd.DataFrame(records).set_index("rule").astype({"value": float, "limit": float})
    table["detail"] = table["detail"].mask(table["detail"] == "")
    return run.result(
        data={
            "result": fitted.name,
            "checksum": fitted.result.data.get("checksum"),
            "baseline": baseline and baseline.name,
            "baseline_checksum": baseline and baseline.result.data.get("checksum"),
        },
        fit={"passed": all(outcome.passed for outcome in outcomes), "rules": records, **fit},
        tables={"rules": table, **tables},
    )
