"""The rules on measurement and on the people, against the baseline."""

from typing import NamedTuple

import numpy as np

from fa_cli.analyses.commands.check.rules import unevaluated
from fa_cli.analyses.inputs.saved import Saved, warn_if_unconverged
from fa_cli.analyses.run import Run
from fa_cli.core.diagnostics.drift import Drift, ItemChanges, Wave, boundaries, drift_test
from fa_cli.core.diagnostics.identification import most_identified
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.schema.commands.check import CheckSettings, DriftRecord, Rules, Verdict
from fa_cli.schema.errors import listed
from fa_cli.schema.table import Table, Tables

_SALIENT = 0.25
_PLAUSIBLE_MEAN, _PLAUSIBLE_RATIO = 1.0, 2.0


class Drifted(NamedTuple):
    verdicts: list[Verdict]
    record: DriftRecord | None = None
    tables: Tables | None = None


def raw_moments(fitted: Saved, variables: tuple[str, ...]) -> tuple[Array, Array, Array] | None:
    """Means, standard deviations and Pearson correlations, with no item reversed. None without rows or S."""
    model, order = fitted.model, fitted.positions(variables)
    if model.means is None or model.scales is None or model.variances is None or model.covariances is None:
        return None
    return model.means[order], np.abs(model.scales * np.sqrt(model.variances))[order], _correlations(fitted, variables)


def drift_from(
    baseline: Saved, fitted: Saved, rules: Rules, settings: CheckSettings, run: Run, *, is_recoded: bool
) -> Drifted:
    """Ratings that were recoded no longer have the baseline's ends, and are taken as plain numbers."""
    warn_if_unconverged(baseline, run)
    model, variables = baseline.model, baseline.model.variables
    if reason := _obstacle(baseline, "the baseline") or _obstacle(fitted, "this result"):
        return Drifted([unevaluated("loadings", None, reason)])
    before, after = (raw_moments(each, variables) for each in (baseline, fitted))
    if not (has_means := before is not None and after is not None):
        message = (
            "One fit has no means, so only loadings and factor correlations are compared. A matrix is taken as normal."
        )
        run.note("drift_assumes_normality", message)
    units = before if has_means else None
    waves = [_wave(each, variables, units) for each in (baseline, fitted)]
    waves = [each._replace(ratings=None) for each in waves] if is_recoded else waves
    least = (
        settings.min_change if rules.max_loading_change is None else rules.max_loading_change,
        rules.max_intercept_change,
    )
    loadings = model.standardized_loadings * _keys(baseline, variables)[:, None]
    # A factor with no two items of its own could stand in for any change in one item, and often leaves no fit.
    strengths = np.sort(np.abs(loadings), axis=0)[-2]
    count = min(max(int((strengths >= _SALIENT).sum()), 1), most_identified(len(variables)))
    for kept in (np.sort(np.argsort(-strengths)[:size]) for size in range(count, 0, -1)):
        phi = smoothed(model.factor_correlations[np.ix_(kept, kept)])
        if drift := drift_test(waves, loadings[:, kept], phi, settings.false_alarm_rate, least):
            break
    else:
        return Drifted([unevaluated("loadings", None, "no common model of the two samples could be fitted")])
    names = [model.factors[at] for at in kept]
    if weak := [name for name, own in zip(model.factors, loadings.T, strict=True) if name not in names and own.any()]:
        tell, why = (run.note, "are too weak") if len(kept) == count else (run.warn, "changed too much")
        tell("factors_not_compared", f"These factors {why} to compare: {listed(weak)}. Their items may be misjudged.")
    labels = [name + " (reversed)" * bool(turned) for name, turned in zip(variables, drift.is_turned, strict=True)]
    slopes, table = _item_rule("loadings", drift.loadings, least[0], labels)
    # Fitting costs rows. Shuffling an item would undo what heavy tails add to its noise.
    fewest = min(each.rows for each in waves)
    drifted, reach = table["drifted"], np.nan_to_num(drift.loadings.reach, nan=np.inf)
    is_seen = reach / np.sqrt(waves[0].inflation[0] * (1 - len(variables) / fewest)) < drift.lengths
    enough_rows = bool(2 * is_seen.sum() > np.isfinite(reach).sum())
    if slopes.passed and not enough_rows:
        slopes = unevaluated("loadings", slopes.limit, _too_few(fewest))
    elif slopes.passed and (unseen := [variables[at] for at in np.flatnonzero(reach > drift.lengths)]):
        run.warn(
            "drift_low_power",
            f"There are too few rows, or too weak loadings, to tell whether these items have broken: {listed(unseen)}.",
        )
    levels, of_levels = _item_rule("intercepts", drift.intercepts, least[1], list(variables))
    columns = {**table.values, "length": drift.lengths}
    columns |= {f"intercept_{name}": cells for name, cells in of_levels.values.items() if has_means}
    order = np.argsort(-np.nan_to_num(table["change"] / table["limit"]), kind="stable")
    record = DriftRecord(
        p_value=min(len(variables) * np.nanmin(drift.loadings.p_values), 1.0),
        drifted=tuple(variables[at] for at in order if drifted[at]),
        enough_rows=enough_rows,
    )
    tables, people = {"drift": Table.of({"variable": variables}, columns).take(order)}, _people(drift, names, rules)
    if not has_means:
        return Drifted([slopes, *people[2:]], record, tables)
    changes = {"mean_change": drift.factor_means[0], "sd_ratio": np.exp(drift.factor_spreads[0])}
    return Drifted([slopes, levels, *people], record, tables | {"factor_changes": Table.of({"factor": names}, changes)})


def _item_rule(rule: str, found: ItemChanges, least: float, labels: list[str]) -> tuple[Verdict, Table]:
    """An item that no test can reach has no limit, and passes."""
    limits = np.maximum(found.noise, least)
    excess = np.nan_to_num(np.abs(found.changes) / limits)
    order, sign = np.argsort(-excess, kind="stable"), "+" * (rule == "intercepts")
    moved = [f"{labels[at]} by {found.changes[at]:{sign}.2f}" for at in order if excess[at] > 1]
    detail = f"the {rule} moved: {listed(moved)}" if moved else f"nearest to its limit: {labels[order[0]]}"
    verdict = Verdict(
        rule=rule, passed=not moved, value=abs(found.changes[order[0]]), limit=limits[order[0]], detail=detail
    )
    return verdict, Table.of({}, {"change": found.changes, "limit": limits, "drifted": excess > 1})


def _people(drift: Drift, names: list[str], rules: Rules) -> list[Verdict]:
    """Means and spreads first. With no limit in the rules, only a change that is clearly beyond belief fails."""
    (means, errors), (spreads, spread_errors) = drift.factor_means, drift.factor_spreads
    first, second = np.triu_indices(len(names), 1)
    old, new = to_correlation(drift.factor_covariances)[:, first, second]
    pairs = zip(first, second, old, new, strict=True)
    sizes = abs(means), np.exp(abs(spreads)), abs(new - old)
    given = rules.max_factor_mean_change, rules.max_factor_sd_ratio, rules.max_factor_correlation_change
    usual = _PLAUSIBLE_MEAN + 3 * errors, _PLAUSIBLE_RATIO * np.exp(3 * spread_errors.clip(max=3)), np.inf
    texts = {
        "factor_means": [f"{name} {mean:+z.2f} SD" for name, mean in zip(names, means, strict=True)],
        "factor_variances": [f"SD of {name} times {np.exp(log):.2f}" for name, log in zip(names, spreads, strict=True)],
        "factor_correlations": [f"{names[j]} with {names[k]} from {a:z.2f} to {b:z.2f}" for j, k, a, b in pairs],
    }
    verdicts = []
    for (rule, words), size, limit, otherwise in zip(texts.items(), sizes, given, usual, strict=True):
        limits = np.nan_to_num(otherwise if limit is None else limit, nan=np.inf, posinf=np.inf) + 0 * size
        if len(order := np.lexsort((-size, size <= limits))):
            value, bound, detail = size[order[0]], limits[order[0]], listed([words[at] for at in order], 5)
            verdicts.append(Verdict(rule=rule, passed=bool(value <= bound), value=value, limit=bound, detail=detail))
    return verdicts


def _wave(fitted: Saved, variables: tuple[str, ...], units: tuple[Array, Array, Array] | None) -> Wave:
    """Without the baseline's `units`, each sample is in its own."""
    model, data, order = fitted.model, fitted.result.data, fitted.positions(variables)
    inflation = np.ones(len(order)) if model.sampling_inflation is None else model.sampling_inflation[order]
    wave = Wave(data.n_obs or 0, np.zeros(len(order)), _correlations(fitted, variables), np.array([inflation] * 2))
    if units is None or (own := raw_moments(fitted, variables)) is None:
        return wave
    ratios = own[1] / units[1]
    wave = wave._replace(means=(own[0] - units[0]) / units[1], covariances=own[2] * np.outer(ratios, ratios))
    if model.tally is None:
        return wave._replace(inflation=wave.inflation.clip(1))
    answered = (max(data.rows_read or 0, data.rows_used or 0) * (1 - model.tally.missing[order])).clip(
        1, data.rows_used
    )
    answered /= data.design.effect_on_means if data.design else 1
    ratings, thresholds = boundaries(model.tally.ratings[order], units[1])
    return wave._replace(inflation=np.array([inflation, wave.rows / answered]), ratings=ratings, thresholds=thresholds)


def _too_few(rows: int) -> str:
    return f"too few rows to tell ({rows:,}); even a shuffled item would pass"


def _obstacle(fitted: Saved, role: str) -> str | None:
    rows, model = fitted.result.data.n_obs, fitted.model
    if model.covariances is None:
        return f"{role} has no saved correlation matrix"
    if rows is None:
        return f"{role} does not know its number of rows (give the fit --n-obs)"
    return _too_few(rows) if rows <= len(model.variables) else None


def _keys(fitted: Saved, variables: tuple[str, ...]) -> Array:
    return np.where(np.isin(variables, fitted.reversed_items), -1.0, 1.0)


def _correlations(fitted: Saved, variables: tuple[str, ...]) -> Array:
    """Pearson's. EM's are better than the pairwise ones, where the fit has both."""
    model, order, keys = fitted.model, fitted.positions(variables), _keys(fitted, variables)
    is_pearson = model.pearson_correlations is None or fitted.result.data.get("em_iterations")
    matrix = model.covariances if is_pearson else model.pearson_correlations
    assert matrix is not None
    return smoothed(to_correlation(matrix[np.ix_(order, order)]) * np.outer(keys, keys))
