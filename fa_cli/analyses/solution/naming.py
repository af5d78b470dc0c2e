"""--align-to and --names: the order, signs and names that the user wants for the factors."""

from dataclasses import replace
from itertools import count

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.matching import match_factors
from fa_cli.schema.errors import BadValue, DataError, counted, listed
from fa_cli.schema.factors import FactorModel

_OTHER_COLUMNS = ("id", "variable", "factor", "answered", "rho")
_LEAST_CONGRUENCE = 0.85


def as_asked(model: FactorModel, run: Run) -> tuple[FactorModel, Array]:
    """The model with its factors aligned and then named, and the signed permutation that did it."""
    order, names = (
        (np.eye(len(model.factors)), None) if run.aligned_to is None else _aligned(model, run.aligned_to, run)
    )
    if given := getattr(run.settings, "names", ()):
        if len(given) != len(order):
            raise BadValue("names", f"has {counted(len(given), 'name')} for {counted(len(order), 'factor')}. See -m.")
        order = order * [-1 if name.startswith("-") else 1 for name in given]
        names = tuple(name.removeprefix("-").strip() for name in given)
        if len({name.casefold() for name in names} - {""}) < len(names) or {*names} & {*_OTHER_COLUMNS}:
            raise BadValue("names", f"must differ from each other, and from {listed(_OTHER_COLUMNS)}.")
    return replace(model if names is None else model.transformed(order), names=names), order


def _aligned(model: FactorModel, earlier: FactorModel, run: Run) -> tuple[Array, tuple[str, ...]]:
    """Factors that the earlier fit lacks come last, under names that it has not used."""
    _, ours, theirs = np.intersect1d(model.variables, earlier.variables, return_indices=True)
    if len(ours) < 2:
        raise DataError("The fit in --align-to shares fewer than two variable names with this one.")
    loadings = model.standardized_loadings[ours]
    if model.scales is not None and earlier.scales is not None:
        loadings = loadings * np.sign(model.scales[ours] * earlier.scales[theirs])[:, None]
    found, size = match_factors(earlier.standardized_loadings[theirs], loadings), len(model.factors)
    names, surplus = (
        [earlier.factors[at] for at in found.reference],
        [at for at in range(size) if at not in found.other],
    )
    pairs = zip(names, found.congruence, strict=True)
    if unlike := [f"{name} ({value:.2f})" for name, value in pairs if value < _LEAST_CONGRUENCE]:
        run.warn(
            "poor_alignment",
            f"These factors are unlike those of --align-to, so their names may mislead: {listed(unlike)}.",
        )
    if size != len(earlier.factors):
        run.warn(
            "factors_unmatched",
            f"This fit has {counted(size, 'factor')}, and that of --align-to {len(earlier.factors)}.",
        )
    unused = (name for number in count(len(names) + 1) if (name := f"F{number}") not in earlier.factors)
    order = np.eye(size)[:, [*found.other, *surplus]] * [*found.signs, *[1] * len(surplus)]
    return order, (*names, *(next(unused) for _ in surplus))
