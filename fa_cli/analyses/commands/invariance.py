"""Measurement invariance across groups."""

from collections.abc import Sequence

import numpy as np

from fa_cli.analyses.confirm.estimates import latent_table, named
from fa_cli.analyses.confirm.fitting import comparable_indices, review
from fa_cli.analyses.confirm.model import Stated, read_model_and_items
from fa_cli.analyses.confirm.observed import observe
from fa_cli.analyses.confirm.result import confirmed_result
from fa_cli.analyses.confirm.steps import Step, Steps
from fa_cli.analyses.confirm.verdict import in_words, incomparable, verdict_on
from fa_cli.analyses.run import Run
from fa_cli.core.cfa.inference import standardizing
from fa_cli.core.cfa.invariance import METRIC, SCALAR, STEPS
from fa_cli.schema.commands.invariance import InvarianceResult, InvarianceSettings, StepVerdict
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import DataError, UsageError, listed
from fa_cli.schema.table import Table


def invariance(data: Source, settings: InvarianceSettings, run: Run) -> InvarianceResult:
    """Test whether a model measures the same thing in every group, and compare the groups on what it does.

    `data` is a DataFrame or a file name, and `group_by` one of its columns. `model` is as for `cfa`.
    """
    if not settings.group_by:
        raise UsageError("fa invariance needs --group-by COLUMN, the column that names each row's group.")
    return fit(*read_model_and_items(data, settings, run), run)


def fit(data: Rows | Matrix, stated: Stated, settings: InvarianceSettings, run: Run) -> InvarianceResult:
    steps = Steps(stated, observe(data, settings, run), settings, settings.min_difference, share_if_passed=0.25)
    full, partial = steps.full(), list(steps.partial())
    if not (comparable := [step for step in partial if step.number == SCALAR]):
        raise DataError("Each factor has too few indicators for invariance to be tested.")
    shown = {STEPS[step.number]: step for step in full}
    if steps.needs_residuals and not comparable[0].freed:
        shown["scalar_with_residuals"] = comparable[0]
    shown |= {f"partial_{STEPS[step.number]}": step for step in partial if step.freed}
    compared = comparable[0].confirmed
    for name, step in shown.items():
        is_aside = name == "scalar" and steps.needs_residuals
        if not step.confirmed.found.search.converged:
            tell = run.note if is_aside else run.warn
            tell("step_not_converged", f"The {name} step did not converge, so its test is not final.")
        elif step.confirmed is not compared and not is_aside:
            review(step.confirmed, run, f" of the {name} step")
    verdicts = tuple(verdict_on(step, steps) for step in partial[1:])
    table, means = _step_table(shown), latent_table(compared, settings.level)
    tables = {
        "steps": table,
        "unequal_parameters": _unequal_table(partial),
        "latent_means": _comparable(means, verdicts, SCALAR if steps.needs_residuals else METRIC),
    }
    unconverged = [STEPS[step.number] for step in partial if not step.confirmed.found.search.converged]
    fields = {"verdict": in_words(verdicts, table, steps, unconverged), "steps": verdicts}
    if apart := incomparable(verdicts, SCALAR):
        run.warn(
            "not_comparable", f"Scores of {listed(apart)} cannot be compared between groups: each has its own unit."
        )
    return confirmed_result(InvarianceResult, compared, stated, settings, run, tables, apart=apart, **fields)


def _step_table(shown: dict[str, Step]) -> Table:
    indices = {id(step.confirmed): comparable_indices(step.confirmed.indices()) for step in shown.values()}
    rows = []
    for step in shown.values():
        own, wider = indices[id(step.confirmed)], indices.get(id(step.wider), {})
        row = {key: own[key] for key in ("chi_square", "df", "cfi", "rmsea", "srmr")}
        row |= dict(zip(("difference", "difference_df"), step.difference or (None, None), strict=False))
        row["p_value"] = step.p_value
        for key in ("cfi", "rmsea", "srmr"):
            row[f"{key}_change"] = None if None in (own[key], wider.get(key)) else own[key] - wider[key]
        freed = dict.fromkeys(step.confirmed.names[each.variable] for each in step.freed)
        rows.append(row | {"freed": ", ".join(freed) or None})
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    return Table.of({"step": list(shown)}, columns).assigned(freed=np.array(columns["freed"], dtype=object))


def _unequal_table(partial: Sequence[Step]) -> Table:
    """A row for each group's value of each parameter, as estimated once free, or else as expected."""
    first = partial[0].confirmed
    groups, none = range(len(first.observed.groups)), np.empty(0)
    columns = {"estimate": none, "standardized": none, "chi_square": none, "df": none.astype(int), "p_value": none}
    parts = [
        Table.of({"step": []}, {**named(first, first.structure.entries[:0], groups), **columns, "freed": none > 0})
    ]
    for step in partial:
        found = step.confirmed.found
        for unequal in (each for each in (*step.freed, *step.unfreed) if each.step == step.number):
            at, is_freed = unequal.entries, all(unequal is not each for each in step.unfreed)
            units = standardizing(found.points[0].implied, found.structure.entries[at])[0]
            values = found.structure.values[:, at] if is_freed else unequal.values / units
            figures = values.ravel(), (values * units).ravel(), *unequal.test[:2], unequal.p_value
            own = {
                **named(step.confirmed, found.structure.entries[at], groups),
                **dict(zip(columns, figures, strict=True)),
            }
            parts.append(Table.of({"step": STEPS[step.number]}, own | {"freed": is_freed}))
    return Table.joined(parts)


def _comparable(means: Table, verdicts: Sequence[StepVerdict], step_of_variances: int) -> Table:
    """Without the figures of a factor that failed a step which they rest on."""
    blanked = {}
    for name, cells in means.values.items():
        failed = incomparable(verdicts, step_of_variances if name.startswith("variance") else SCALAR)
        blanked[name] = np.where([factor in failed for factor in means["factor"]], np.nan, cells)
    return means.assigned(**blanked)
