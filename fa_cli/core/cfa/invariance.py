"""The models of the steps of measurement invariance, each made from the one in which all groups are apart.

Ordinal items follow Wu and Estabrook (2016): equal thresholds give each latent response its origin and unit, which are
then free in all groups but the first. A binary item's one threshold cannot give both, so its loadings are held equal
only together with its intercept.
"""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from fa_cli.core.cfa.structure import SCALE, THRESHOLD, Structure
from fa_cli.core.numerics.arrays import Array

CONFIGURAL, THRESHOLDS, METRIC, SCALAR, STRICT = range(5)
STEPS = ("configural", "thresholds", "metric", "scalar", "strict")

Freed: TypeAlias = Collection[tuple[int, int]]
"""Each is a step, and a variable whose parameters that step leaves free."""


def entries_of_step(base: Structure, step: int, variable: int) -> Array:
    """The places of a variable's thresholds, loadings, intercept or residual variance."""
    entries = base.entries
    is_used = (base.free[0] >= 0) | (base.values[0] != 0)
    kinds = entries.kind == THRESHOLD, entries.is_loading & is_used, entries.is_intercept, entries.is_variance
    return np.flatnonzero(kinds[step - THRESHOLDS] & (entries.row == variable))


def held_equal(base: Structure, step: int, freed: Freed) -> Array:
    """(steps, variables): whose parameters of each step are equal across groups.

    Unequal thresholds leave nothing of an item to compare, and unequal loadings leave its intercept no meaning.
    """
    entries = base.entries
    equal, cuts = np.zeros((len(STEPS), entries.size), dtype=bool), _cuts(base)
    equal[THRESHOLDS : step + 1, : entries.items] = True
    equal[METRIC, entries.items + 1 :] = step >= METRIC
    for at, variable in freed:
        equal[at : {THRESHOLDS: STRICT, METRIC: SCALAR}.get(at, at) + 1, variable] = False
    equal[METRIC, cuts == 1] = equal[SCALAR, cuts == 1]
    return equal


def constrained(base: Structure, groups: int, step: int, freed: Freed = ()) -> Structure:
    """`base` is one group's model, with means. For the strict step, its ordinal items have residual variances."""
    entries, equal, cuts = base.entries, held_equal(base, step, freed), _cuts(base)
    row, is_free, is_set = entries.row, base.free[0] >= 0, base.values[0] != 0
    column, is_ordinal = entries.column * entries.is_loading, cuts[entries.row] > 0
    loadings = entries.is_loading & (is_free | is_set)
    tied = (entries.kind == THRESHOLD) & equal[THRESHOLDS, row] | loadings & equal[METRIC, row]
    tied |= entries.is_intercept & equal[SCALAR, row] | entries.is_variance & equal[STRICT, row]
    has_unit = np.bincount(column[loadings & tied], minlength=entries.size) > 0
    has_origin = np.bincount(column[loadings & equal[SCALAR, row]], minlength=entries.size) > 0
    # These are fixed in the first group, and in the others something that is held equal now does their work.
    is_spread = (entries.kind == SCALE) | entries.is_variance & is_set
    opened = loadings & has_unit[column] | entries.is_variance & is_set & has_unit[row]
    opened |= entries.is_intercept & (has_origin[row] | is_ordinal & equal[THRESHOLDS, row])
    opened |= is_spread & is_ordinal & equal[THRESHOLDS, row] & ((cuts[row] > 1) | equal[SCALAR, row])
    later = np.arange(groups)[:, None]
    keys = np.where(is_free, base.free[0], base.parameters + np.arange(len(entries))) + later * ~tied * 2 * len(entries)
    keys[~is_free & ~(opened & ~tied & (later > 0))] = -1
    return Structure(entries, base.values.repeat(groups, axis=0), keys).renumbered(keys)


def _cuts(base: Structure) -> Array:
    return np.bincount(base.entries.row[base.entries.kind == THRESHOLD], minlength=base.entries.size)
