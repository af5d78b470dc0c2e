"""A fit against its baseline."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fa_cli.analyses.commands.check.rules import unevaluated
from fa_cli.analyses.inputs.saved import Saved, warn_if_unconverged
from fa_cli.analyses.run import Run
from fa_cli.core.diagnostics.drift import drift_test
from fa_cli.core.diagnostics.identification import most_identified
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.schema.commands.check import CheckSettings, DriftRecord, Verdict
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.settings.common import BootstrapOptions, SearchOptions
from fa_cli.schema.settings.input import ColumnOptions
from fa_cli.schema.table import Table

# These say how a file was read, how hard the fit searched, or what it added. None changes the model.
_FREE_TO_DIFFER = {
    *ColumnOptions.options(),
    *SearchOptions.options(),
    *BootstrapOptions.options(),
    *("n_obs", "scores", "rotation_starts", "draws", "all_cardinalities", "names", "align_to", "keep"),
    # These are chosen from the data unless they are given, and the test is of Pearson correlations either way.
    *("correlation", "missing"),
}


class Drifted(NamedTuple):
    """The verdict of the drift rule, and the details of the test if it could be made."""

    verdict: Verdict
    record: DriftRecord | None = None
    table: Table | None = None


def _require_comparable(fitted: Saved, baseline: Saved) -> None:
    ours, theirs = _model_settings(fitted), _model_settings(baseline)
    keys = ["command"] if ours["command"] != theirs["command"] else sorted(ours.keys() & theirs.keys())
    if differing := [f"{key} is {theirs[key]} there and {ours[key]} here" for key in keys if ours[key] != theirs[key]]:
        raise DataError(
            f"The baseline was fitted with other settings: {'; '.join(differing)}. Fit both in the same way."
        )
    if apart := sorted(set(fitted.model.variables) ^ set(baseline.model.variables)):
        raise DataError(f"The baseline has other variables: only one of the two fits has {listed(apart)}.")


def _model_settings(fitted: Saved) -> dict[str, object]:
    command, settings = fitted.origin.command, fitted.origin.settings
    # A later rotation's settings replace those of the fit.
    settings = {**settings, **fitted.result.settings, "command": command, "factors": len(fitted.model.factors)}
    settings["reverse"] = fitted.reversed_items
    # The sparse methods choose `oblique` from the data, and their default criterion was once another.
    chosen = {"oblique", "criterion"} if command in ("sparse", "penalized") else set()
    return {key: value for key, value in settings.items() if key not in _FREE_TO_DIFFER | chosen}


def drift_from(baseline: Saved, fitted: Saved, settings: CheckSettings, run: Run) -> Drifted:
    _require_comparable(fitted, baseline)
    warn_if_unconverged(baseline, run)
    variables = baseline.model.variables
    if reason := _obstacle(baseline, "the baseline") or _obstacle(fitted, "this result"):
        return Drifted(unevaluated("drift", None, reason))
    if (inflation := baseline.model.sampling_inflation) is None:
        inflation = np.ones(len(variables))
        run.note("drift_assumes_normality", "The baseline is of a matrix, so the drift test assumes normal data.")
    sizes = (baseline.result.data.n_obs or 0, fitted.result.data.n_obs or 0)
    drift = drift_test(
        np.stack([_pearson_correlations(each, variables) for each in (baseline, fitted)]),
        sizes,
        min(len(baseline.model.factors), most_identified(len(variables))),
        inflation,
        settings.false_alarm_rate,
        run.rng("drift"),
        run.workers,
    )
    changes, limits, lengths = drift.changes, np.maximum(drift.limits, settings.min_change), drift.lengths
    columns = {"change": changes, "limit": limits, "drifted": changes > limits, "length": lengths}
    table = Table.of({"variable": variables}, columns).take(np.argsort(-changes / limits, kind="stable"))
    drifted = tuple(table["variable"][table["drifted"]])
    verdict = partial(Verdict, rule="drift", value=table["change"][0], limit=table["limit"][0])
    enough_rows = bool(np.median(drift.limits) < np.median(lengths))
    if drifted:
        outcome = verdict(passed=False, detail=f"the loadings of {listed(drifted)} moved")
    elif not enough_rows:
        outcome = unevaluated("drift", table["limit"][0], _too_few(min(sizes)))
    else:
        outcome = verdict(passed=True, detail=f"nearest to its limit: {table['variable'][0]}")
        if unseen := list(table["variable"][table["length"] < table["limit"]]):
            run.warn(
                "drift_low_power",
                f"There are too few rows to tell whether these weakly loading items have broken: {listed(unseen)}.",
            )
    record = DriftRecord(p_value=drift.p_value, draws=drift.draws, drifted=drifted, enough_rows=enough_rows)
    return Drifted(outcome, record, table)


def _too_few(rows: int) -> str:
    return f"too few rows to tell ({rows:,}); even a shuffled item would pass"


def _obstacle(fitted: Saved, role: str) -> str | None:
    rows = fitted.result.data.n_obs
    if fitted.model.covariances is None:
        return f"{role} has no saved correlation matrix"
    if rows is None:
        return f"{role} does not know its number of rows (give the fit --n-obs)"
    return _too_few(rows) if rows <= len(fitted.model.variables) else None


def _pearson_correlations(fitted: Saved, variables: tuple[str, ...]) -> Array:
    model, order = fitted.model, fitted.positions(variables)
    matrix = model.covariances if model.pearson_correlations is None else model.pearson_correlations
    assert matrix is not None
    return to_correlation(matrix[np.ix_(order, order)])
