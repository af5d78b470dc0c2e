"""Reading rules, and judging a fit by them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fa_cli.analyses.commands.check.measures import MEASURES, Measured, Unmeasurable, congruence
from fa_cli.analyses.inputs.saved import Saved
from fa_cli.files.columns import match_columns
from fa_cli.files.config import read_yaml
from fa_cli.schema.commands.check import Rules, Verdict
from fa_cli.schema.errors import BadValue, Notice, UnknownColumn, UsageError, listed, suggestion
from fa_cli.schema.options import Option

_ITEMS = Option("together", str, is_list=True, default=(), help="")
_TIE = 0.02
"""Loadings this close are tied for an item's largest. A few more rows would swap them."""


class RuleSet(NamedTuple):
    limits: Rules
    together: dict[str, tuple[str, ...]]
    """The named sets of items that belong on one factor."""


def unevaluated(rule: str, limit: float | None, reason: str) -> Verdict:
    return Verdict(rule=rule, passed=False, value=None, limit=limit, detail=f"cannot be evaluated: {reason}")


def read_rules(source: Path | Mapping[str, Any]) -> RuleSet:
    if not isinstance(source, Path | Mapping):
        raise UsageError("The rules must be the name of a YAML file, or a dict.")
    given, where = (read_yaml(source), str(source)) if isinstance(source, Path) else (dict(source), "The rule set")
    known = [*Rules.options(), "together"]
    for key, value in given.items():
        if key not in known:
            raise UsageError(f"{where} has the unknown rule '{key}'.{suggestion(str(key), known)}")
        if value is None or value in ([], {}):
            raise UsageError(f"{where} gives no value for the rule '{key}'. Give one, or remove the line.")
    sets = given.pop("together", {})
    if not isinstance(sets, Mapping):
        is_list = isinstance(sets, Iterable) and not isinstance(sets, str)
        sets = {str(at): items for at, items in enumerate(sets if is_list else [sets], 1)}
    try:
        rules, together = Rules.of(given), {str(name): _ITEMS.convert(items) for name, items in sets.items()}
    except BadValue as error:
        raise UsageError(f"{where}: the rule {error.option} {error.problem}") from error
    if empty := [name for name, items in together.items() if not items]:
        raise UsageError(f"{where} names no items for the set {listed(empty)} under 'together'.")
    if not rules.given(Rules.options()) and not together:
        raise UsageError(f"{where} has no rules. The rules are: {', '.join(known)}.")
    return RuleSet(rules, together)


def judge(rule_set: RuleSet, fitted: Saved, baseline: Saved | None) -> list[Verdict]:
    rules, together = rule_set
    verdicts = [_converged(fitted)] if rules.converged else []
    verdicts += [_no_heywood(fitted)] if rules.no_heywood else []
    measures: dict[str, Callable[[Saved], Measured]] = {**MEASURES, "min_congruence": partial(congruence, baseline)}
    for rule, measure in measures.items():
        if (limit := getattr(rules, rule)) is not None:
            verdicts.append(_bounded(rule, limit, measure, fitted))
    return verdicts + _together(together, fitted)


def no_warnings(rule_set: RuleSet, notices: Iterable[Notice]) -> list[Verdict]:
    found = {each.code: f"{each.code}: {each.message}" for each in notices if each.level == "warning"}
    verdict = Verdict(rule="no_warnings", passed=not found, value=len(found), limit=0, detail=" ".join(found.values()))
    return [verdict] * rule_set.limits.no_warnings


def _converged(fitted: Saved) -> Verdict:
    converged = fitted.result.converged
    return Verdict(rule="converged", passed=converged, value=int(converged), limit=1)


def _no_heywood(fitted: Saved) -> Verdict:
    if fitted.model.uniquenesses is None or fitted.model.variances is None:
        return unevaluated("no_heywood", 0, "this result has no uniquenesses")
    cases = fitted.model.heywood_cases if fitted.result.fit.heywood is None else fitted.result.fit.heywood
    return Verdict(rule="no_heywood", passed=not cases, value=len(cases), limit=0, detail=listed(cases))


def _in_every_group(measure: Callable[[Saved], Measured], fitted: Saved) -> Measured:
    """A fit with groups has a model for each. A figure of the whole fit is the same in all, and keeps its name."""
    if not (groups := fitted.result.fit.groups):
        return measure(fitted)
    found = {each.name: measure(replace(fitted, result=replace(fitted.result, model=each.model))) for each in groups}
    if all(own == found[groups[0].name] for own in found.values()):
        return found[groups[0].name]
    return {f"{name} in {group}".strip(): value for group, own in found.items() for name, value in own.items()}


def _bounded(rule: str, limit: float, measure: Callable[[Saved], Measured], fitted: Saved) -> Verdict:
    try:
        values = _in_every_group(measure, fitted)
    except Unmeasurable as error:
        return unevaluated(rule, limit, error.reason)
    direction = 1 if rule.startswith("min_") else -1
    worst_first = sorted(values, key=lambda name: direction * values[name])
    beyond = [name for name in worst_first if not direction * values[name] >= direction * limit]
    detail = listed([f"{name} ({values[name]:.3f})" for name in beyond if name]) or worst_first[0]
    return Verdict(rule=rule, passed=not beyond, value=values[worst_first[0]], limit=limit, detail=detail)


def _together(together: dict[str, tuple[str, ...]], fitted: Saved) -> list[Verdict]:
    """A set's factor is the one on which most of its items have their largest loading."""
    model = fitted.model
    sizes = np.abs(model.standardized_loadings)
    homes = np.where(sizes.any(axis=1), sizes.argmax(axis=1), -1)
    names = [*model.factors, "no factor"]
    taken: dict[int, str] = {}
    verdicts = []
    for name, patterns in together.items():
        rule = f"together: {name}"
        try:
            items = match_columns(patterns, model.variables, "together")
        except UnknownColumn as error:
            verdicts.append(unevaluated(rule, 0, error.cause))
            continue
        if len(items) == 1:
            verdicts.append(unevaluated(rule, 0, f"{items[0]} is alone in its set; write a set as 'name: [a, b, c]'"))
            continue
        own = homes[fitted.positions(items)]
        if not (own >= 0).any():
            verdicts.append(unevaluated(rule, 0, "none of its items has a loading"))
            continue
        home = int(np.bincount(own[own >= 0]).argmax())
        largest = sizes[fitted.positions(items)]
        at_home = largest[:, home] > np.maximum(largest.max(axis=1) - _TIE, 0)
        strays = [f"{item} is on {names[at]}" for item, at, stays in zip(items, own, at_home, strict=True) if not stays]
        if taken.setdefault(home, name) != name:
            astray, detail = len(items), f"on {names[home]}, as is {taken[home]}"
        else:
            astray, detail = len(strays), f"on {names[home]}" + (f", but {listed(strays)}" if strays else "")
        verdicts.append(Verdict(rule=rule, passed=not astray, value=astray, limit=0, detail=detail))
    return verdicts
