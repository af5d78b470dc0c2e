"""From a stated model to its whole table of parameters, with lavaan's defaults for what it leaves unsaid."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from fa_cli.analyses.confirm.model import Stated
from fa_cli.core.cfa.structure import COVARIANCE, PATH, SCALE, THRESHOLD, Entries, Structure
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.model_syntax import Modifier, Term, refuse_line
from fa_cli.schema.errors import UsageError, counted
from fa_cli.schema.limits import MOST_MODEL_ENTRIES
from fa_cli.schema.table import as_column

_Place: TypeAlias = tuple[int, int, int]
"""An entry's kind, row and column."""
_Cells: TypeAlias = dict[_Place, float | None]
"""The value of each entry, or None where it is free."""


@dataclass
class _Said:
    """What the model says of an entry, by group."""

    line: int
    values: dict[int, float | None] = field(default_factory=dict)
    """None frees it."""
    labels: dict[int, str] = field(default_factory=dict)


def names_of(entries: Entries, names: Array) -> dict[str, Array]:
    """The columns `lhs`, `op` and `rhs`, from the names of the variables."""
    is_threshold = entries.kind == THRESHOLD
    rows, columns = names[entries.row], names[np.where(is_threshold, 0, entries.column)]
    columns[is_threshold] = [f"t{number + 1}" for number in entries.column[is_threshold].tolist()]
    lhs, rhs = np.where(entries.is_loading, [columns, rows], [rows, columns])
    return {
        "lhs": lhs,
        "op": as_column(["=~", "~~", "|", "~*~", "~1"])[entries.kind + 4 * entries.is_intercept],
        "rhs": rhs,
    }


def structure_of(
    stated: Stated,
    variables: Sequence[str],
    cuts: Array,
    groups: int,
    *,
    has_means: bool,
    oblique: bool,
    identify: str,
    by_residual: bool = False,
) -> Structure:
    """`cuts` are the numbers of the items' thresholds.

    An ordinal item's latent response has the variance 1. With `by_residual`, or if the model states the residual
    variance of any such item, it is the residual variances that are 1.
    """
    items = len(variables)
    number = {name: at + (at >= items) for at, name in enumerate([*variables, *stated.factors])}
    said: dict[_Place, _Said] = {}
    for term in stated.terms:
        _record(term, said.setdefault(_place(term, number, cuts), _Said(term.line)), groups)
    ordinal, factors = np.flatnonzero(cuts).tolist(), range(items + 1, items + 1 + len(stated.factors))
    own = [said.get((COVARIANCE, at, at)) for at in ordinal]
    if lines := [each.line for each in own if each is not None and (each.values or each.labels)]:
        by_residual = True
        if stated.uses("~*~"):
            refuse_line(lines[0], "ordinal items can have scales (~*~) or residual variances (~~), but not both")
    defaults = _covariance_defaults(said, cuts, factors, oblique=oblique, identify=identify)
    for at in ordinal:
        defaults[COVARIANCE, at, at] = float(by_residual)
        defaults |= {} if by_residual else {(SCALE, at, at): None if (SCALE, at, at) in said else 1.0}
    for at in (*range(items), *factors) if has_means else ():
        defaults[PATH, at, items] = None if (PATH, at, items) in said or (at < items and not cuts[at]) else 0.0
    if len(defaults) * groups > MOST_MODEL_ENTRIES:
        raise UsageError(
            f"The model has {len(defaults) * groups:,} free and fixed parameters in {counted(groups, 'group')}, and "
            f"the limit is {MOST_MODEL_ENTRIES:,}."
        )
    cells = [_in_group(group, defaults, said, items) for group in range(groups)]
    return _numbered(Entries(items, len(factors), *np.array(list(defaults)).T), cells, said)


def _covariance_defaults(
    said: dict[_Place, _Said], cuts: Array, factors: range, *, oblique: bool, identify: str
) -> _Cells:
    """The loadings, thresholds, variances and covariances, in the order of the table."""
    loadings = [place for place in said if place[0] == PATH and place[2] in factors]
    defaults: _Cells = dict.fromkeys(loadings)
    defaults |= {(THRESHOLD, at, cut): None for at, count in enumerate(cuts) for cut in range(count)}
    defaults |= {place: None for place in said if place[0] == COVARIANCE and place[1] != place[2]}
    defaults |= {(COVARIANCE, at, at): None for at in (*range(len(cuts)), *factors)}
    uses = Counter(row for _, row, _ in loadings)
    for factor in factors:
        first, *others = (place for place in loadings if place[2] == factor)
        error = (COVARIANCE, first[1], first[1])
        if not others and uses[first[1]] == 1 and error not in said:
            defaults[error] = 0.0
        if identify == "marker":
            defaults[first] = 1.0
        elif not any(any(said[place].values.values()) for place in (first, *others)):
            defaults[COVARIANCE, factor, factor] = 1.0
    for pair in combinations([factor for factor in factors if factor not in uses], 2):
        defaults.setdefault((COVARIANCE, *pair), None if oblique else 0.0)
    return defaults


def _in_group(group: int, defaults: _Cells, said: dict[_Place, _Said], items: int) -> _Cells:
    cells = defaults | {place: each.values[group] for place, each in said.items() if group in each.values}
    for (kind, _, factor), each in said.items() if group else ():
        # A loading that equals the first group's gives its factor a unit, so the variance need not.
        is_tied = kind == PATH and factor > items and each.labels.get(group) == each.labels.get(0, "")
        if is_tied and defaults[COVARIANCE, factor, factor] and (COVARIANCE, factor, factor) not in said:
            cells[COVARIANCE, factor, factor] = None
    return cells


def _place(term: Term, number: dict[str, int], cuts: Array) -> _Place:
    left, items = number[term.lhs], len(cuts)
    if term.op in ("|", "~*~"):
        if left > items or not cuts[left]:
            refuse_line(term.line, f"{term.op} is for the ordinal items of a WLSMV fit, and {term.lhs} is not one")
        if term.op == "~*~":
            if term.rhs != term.lhs:
                refuse_line(term.line, f"a scale has one name on both sides, as in {term.lhs} ~*~ {term.lhs}")
            return SCALE, left, left
        if not re.fullmatch("t[1-9][0-9]?", term.rhs) or int(term.rhs[1:]) > cuts[left]:
            refuse_line(term.line, f"{term.lhs} has the thresholds t1 to t{cuts[left]}, and no {term.rhs}")
        return THRESHOLD, left, int(term.rhs[1:]) - 1
    if term.op == "~1":
        return PATH, left, items
    right = number[term.rhs]
    if term.op == "=~":
        return PATH, right, left
    if (left > items) != (right > items):
        refuse_line(term.line, f"a covariance of a factor with an item ({term.lhs} ~~ {term.rhs}) is not supported")
    return COVARIANCE, min(left, right), max(left, right)


def _record(term: Term, said: _Said, groups: int) -> None:
    name = f"{term.lhs} {term.op} {term.rhs}".strip()
    for modifier in term.modifiers:
        if len(modifier) not in (1, groups):
            hint = " Name their column with --group-by." * (groups == 1)
            refuse_line(term.line, f"c(...) has {len(modifier)} values for {counted(groups, 'group')}.{hint}")
        for group in range(groups):
            value: Modifier = modifier[group % len(modifier)]
            known: dict[int, Any] = said.labels if isinstance(value, str) else said.values
            if known.setdefault(group, value) != value:
                refuse_line(term.line, f"{name} is given two different values or labels")
            if term.op == "~*~" and isinstance(value, float) and value <= 0:
                refuse_line(term.line, f"the scale of {term.lhs} must be above 0")


def _numbered(entries: Entries, cells: list[_Cells], said: dict[_Place, _Said]) -> Structure:
    """Entries with one label are one parameter. If any of them is fixed, all are."""
    values = np.array([list(own.values()) for own in cells], dtype=float)
    keys, position = np.arange(values.size).reshape(values.shape), {place: at for at, place in enumerate(cells[0])}
    labelled: dict[str, list[tuple[int, int, int]]] = {}
    for place, each in said.items():
        for group, label in each.labels.items():
            labelled.setdefault(label, []).append((group, position[place], each.line))
    for label, members in labelled.items():
        group, at, lines = np.array(members).T
        if len(fixed := {value for value in values[group, at].tolist() if not np.isnan(value)}) > 1:
            refuse_line(lines.max(), f"the label {label} is on parameters that are fixed to different values")
        values[group, at], keys[group, at] = min(fixed, default=np.nan), keys[group, at].min()
    return Structure(entries, np.nan_to_num(values), keys).renumbered(np.where(np.isnan(values), keys, -1))
