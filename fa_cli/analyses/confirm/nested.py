"""The difference test of two saved confirmatory fits, if one is a special case of the other."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fa_cli.analyses.confirm.fitting import comparable_indices
from fa_cli.analyses.confirm.model import Stated
from fa_cli.analyses.confirm.parameters import structure_of
from fa_cli.analyses.inputs.saved import Saved
from fa_cli.analyses.run import Run
from fa_cli.core.cfa.fit import Group, fit_structure, points_of
from fa_cli.core.cfa.least_squares import LeastSquares, MomentLayout
from fa_cli.core.cfa.likelihood import Likelihood
from fa_cli.core.cfa.structure import Implied, Structure
from fa_cli.core.cfa.testing import scaled_difference, shifted_difference, unweighted_jacobian
from fa_cli.core.numerics.distributions import chi_square_tail
from fa_cli.core.solution.indices import ChiSquare
from fa_cli.files.columns import Finder
from fa_cli.schema.commands.compare import DifferenceTest

_SHAPE_THE_TEST = ("estimator", "missing", "group_by", "ordered", "weights", "frequency_weights", "cluster")
_REPRODUCED = 1e-7
"""The discrepancy below which one model gives another's moments."""


class _Untestable(Exception):
    """Its text completes a sentence."""


class _Rebuilt(NamedTuple):
    structure: Structure
    implied: list[Group]
    """Each group's fitted moments, as data."""


def difference_test(first: Saved, second: Saved, run: Run) -> DifferenceTest | None:
    """None where there is none, after a warning that says why."""
    wider, narrower = sorted((first, second), key=lambda each: each.result.fit["df"])
    try:
        test = _test(wider, narrower)
    except _Untestable as error:
        run.warn("no_difference_test", f"There is no difference test of {first.name} and {second.name}: {error}.")
        return None
    changes = {}
    for name in ("cfi", "rmsea", "srmr"):
        ours, theirs = (comparable_indices(each.result.fit)[name] for each in (narrower, wider))
        changes[f"{name}_change"] = None if ours is None or theirs is None else ours - theirs
    chance = chi_square_tail(test.value, test.freedom)
    return DifferenceTest(
        narrower=narrower.name, wider=wider.name, chi_square=test.value, df=test.freedom, p_value=chance, **changes
    )


def _test(wider: Saved, narrower: Saved) -> ChiSquare:
    outer, inner = wider.result, narrower.result
    if differing := [key for key in _SHAPE_THE_TEST if outer.settings[key] != inner.settings[key]]:
        raise _Untestable(f"they differ in --{differing[0].replace('_', '-')}")
    facts = [
        (
            each.model.variables,
            each.result.data.checksum,
            each.result.data.rows_used,
            each.reversed_items,
            [group.name for group in each.result.fit.groups or ()],
        )
        for each in (wider, narrower)
    ]
    if facts[0] != facts[1]:
        raise _Untestable("they were not fitted to the same items and rows")
    if not (outer.converged and inner.converged):
        raise _Untestable("one did not converge")
    if outer.fit["df"] == inner.fit["df"]:
        raise _Untestable("they have equally many parameters, so neither is a special case of the other")
    larger, smaller = _rebuilt(wider), _rebuilt(narrower)
    # The wider model must be able to give the narrower one's moments exactly (Bentler and Satorra 2010).
    if fit_structure(larger.structure, smaller.implied, starts=4).search.objective > _REPRODUCED:
        raise _Untestable(f"{narrower.name} is not a special case of {wider.name}")
    plain, corrected = ([_statistic(each, scaled=scaled) for each in (wider, narrower)] for scaled in (False, True))
    if outer.settings["estimator"] != "wlsmv":
        return scaled_difference(*corrected)
    if "parameter_covariances" not in outer.tables:
        raise _Untestable(f"that of WLSMV needs the table parameter_covariances of {wider.name}")
    one, other = (
        unweighted_jacobian(each.structure, points_of(each.structure, each.implied)) for each in (larger, smaller)
    )
    inverse, covariances = (outer.tables[f"{name}_covariances"].whole().matrix for name in ("unadjusted", "parameter"))
    return shifted_difference(scaled_difference(*plain), one, other, inverse, covariances)


def _statistic(saved: Saved, *, scaled: bool) -> ChiSquare:
    fit = saved.result.fit
    scale = (fit["scaling_factor"] or 1.0) if scaled else 1.0
    return ChiSquare(fit["uncorrected"]["chi_square"] / scale, fit["df"], scale)


def _rebuilt(saved: Saved) -> _Rebuilt:
    """From the model's text and its table of parameters, whose rows are its entries."""
    result, variables = saved.result, saved.model.variables
    if "parameters" not in result.tables:
        raise _Untestable(f"it needs the tables of {saved.name}, so name its folder")
    table, groups = result.tables["parameters"].whole(), len(result.fit.groups or [None])
    cuts = np.array([((table["lhs"] == name) & (table["op"] == "|")).sum() // groups for name in variables])
    stated, finder = Stated.of(result.settings["model"]), Finder(variables)
    stated = stated.respelt({name: variables[finder.all(name)[0]] for name in stated.items})
    choices = {name: result.settings[name] for name in ("oblique", "identify")}
    structure = structure_of(stated, variables, cuts, groups, has_means=bool((table["op"] == "~1").any()), **choices)
    structure, items = replace(structure, values=table["estimate"].reshape(groups, -1).astype(float)), len(variables)
    implied: list[Group] = []
    for own in (Implied(structure.entries, values) for values in structure.values):
        means, covariances = own.means[:items], own.covariances[:items, :items]
        if cuts.any():
            blank = LeastSquares(1, layout := MomentLayout(cuts), np.zeros(cuts.sum()), means, covariances).at(own)
            implied.append(LeastSquares(1, layout, blank.thresholds, means * (cuts == 0), blank.covariances))
        else:
            implied.append(Likelihood(1, means, covariances, None, False))
    return _Rebuilt(structure, implied)
