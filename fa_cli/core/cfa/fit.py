"""The search for a model's estimates.

Steps are BFGS's, begun again from the information every few steps. No loading is held at 1 during the search: the
largest one sets its factor's unit, so a weak or reversed marker does no harm. Variances are not bounded.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from fa_cli.core.cfa.least_squares import LeastSquaresAt
from fa_cli.core.cfa.likelihood import LikelihoodAt
from fa_cli.core.cfa.starts import Group as Group
from fa_cli.core.cfa.starts import lowest_first, started
from fa_cli.core.cfa.structure import Implied, Structure
from fa_cli.core.numerics.arrays import Array, diagonal, least_pivot, positive_inverse
from fa_cli.core.numerics.search import Search

Point: TypeAlias = LikelihoodAt | LeastSquaresAt

_STEPS_BETWEEN_RESTARTS = 8
_STARTS_IF_IN_DOUBT = 8
_SAME_OPTIMUM = 1e-8
_RUNAWAY, _LOST = 10, 1e4
"""A residual variance that is minus this many times its variable's variance is on its way to infinity."""
_UNEXPLAINED, _FEW_ITEMS = 0.95, 20


class Optimum(NamedTuple):
    structure: Structure
    points: list[Point]
    search: Search
    """Its objective is the discrepancy: the uncorrected χ² over the number of rows."""


class _Markers(NamedTuple):
    entries: dict[int, int]
    """By factor."""
    is_apart: bool
    """Whether nothing links the groups' units, so that each has markers of its own."""


def points_of(structure: Structure, groups: Sequence[Group]) -> list[Point]:
    return [group.at(Implied(structure.entries, own)) for group, own in zip(groups, structure.values, strict=True)]


def fit_structure(
    structure: Structure,
    groups: Sequence[Group],
    *,
    seed: int = 0,
    starts: int | None = None,
    warm: bool = False,
    tol: float = 1e-7,
    max_iter: int = 500,
) -> Optimum:
    """The best of `starts` searches. By default there are more only if the first ends badly.

    `warm` starts from the structure's own values. Raises `LinAlgError` if its fixed values allow no start.
    """
    released, markers = _released(structure)
    first = released.with_parameters(released.estimates) if warm else started(released, groups)
    fits = [_descend(first, groups, markers, tol, max_iter)]
    is_sound = fits[0].search.converged and not any(_is_in_doubt(point.implied) for point in fits[0].points)
    for start in range(1, starts or (1 if is_sound else _STARTS_IF_IN_DOUBT)):
        with suppress(np.linalg.LinAlgError):
            other = started(released, groups, np.random.default_rng([seed, start]))
            fits.append(_descend(other, groups, markers, tol, max_iter))
    least = min((not each.search.converged, each.search.objective) for each in fits)
    at_best = [each for each in fits if (not each.search.converged, each.search.objective - _SAME_OPTIMUM) <= least]
    values = at_best[0].structure.values
    for factor, marker in markers.entries.items():
        ratios = structure.values[0, marker] / values[:, marker]
        ratios = np.where(structure.free[:, marker] < 0, ratios, ratios[0])
        values = values * ratios[:, None] ** structure.entries.powers(factor)
    rescaled = structure.with_parameters(replace(structure, values=values).estimates)
    found = _oriented(rescaled)
    search = replace(at_best[0].search, starts=len(fits), starts_at_best=len(at_best))
    is_as_fitted = found is rescaled and not markers.entries
    return Optimum(found, at_best[0].points if is_as_fitted else points_of(found, groups), search)


def _oriented(structure: Structure) -> Structure:
    """With each factor's first loading positive where its sign is open: in every group, or else in the first."""
    for factor, own in lowest_first(structure).items():
        if len(own) and (is_turned := structure.values[:, own[:1]] < 0).any():
            for which in (is_turned, is_turned[:1]):
                values = np.where(which & (structure.entries.powers(factor) % 2 == 1), -1, 1) * structure.values
                turned = structure.with_parameters(replace(structure, values=values).estimates)
                if np.allclose(turned.values, values, atol=0):
                    structure = turned
                    break
    return structure


def is_admissible(implied: Implied) -> bool:
    """Whether the factors and errors have covariances that real variables could have."""
    varies = np.flatnonzero(diagonal(implied.residual) != 0)
    return least_pivot(implied.residual[varies[:, None], varies]) > 0


def _is_in_doubt(implied: Implied) -> bool:
    """Indicators that a factor hardly explains may belong together, and another start could follow them instead.

    That takes a third of the factor's. A small model is cheap to fit again, so there one such indicator, or an
    inadmissible solution, is reason enough.
    """
    entries = implied.entries
    is_left = entries.is_loading & (diagonal(implied.residual) > _UNEXPLAINED * implied.variances)[entries.row]
    if entries.items <= _FEW_ITEMS:
        return bool(is_left.any() or not is_admissible(implied))
    left, indicators = (np.bincount(entries.column, each) for each in (is_left, entries.is_loading))
    return bool((left >= np.maximum(indicators / 3, 2)).any())


def _released(structure: Structure) -> tuple[Structure, _Markers]:
    """With those markers free that only set their factor's unit."""
    entries, free, values = structure.entries, structure.free, structure.values
    is_set = ((free < 0) & (values != 0)).any(axis=0)
    is_uniform = (free[0] < 0) & ((values == values[0]) | (free >= 0)).all(axis=0)
    markers = {}
    for factor, own in lowest_first(structure).items():
        if len(fixed := own[is_set[own]]) == 1 and is_uniform[fixed[0]]:
            markers[factor] = int(fixed[0])
    if not markers:
        return structure, _Markers({}, False)
    powers = entries.powers(np.array(list(markers)))
    # An entry must scale as the others of its parameter do. This gives each the place of one of them.
    places = np.zeros(structure.parameters + 1, dtype=int)
    places[free] = np.arange(len(entries))
    is_free = ~((powers[:, None] != powers[:, places[free]]) & (free >= 0)).any(axis=(1, 2))
    chosen = np.array(list(markers.values()))
    for _ in markers:
        others = is_set.copy()
        others[chosen[is_free]] = False
        if (still := is_free & ~powers[:, others].any(axis=1)).sum() == is_free.sum():
            break
        is_free = still
    chosen, keys, scaled = chosen[is_free], free.copy(), free[:, powers[is_free].any(axis=0)]
    used = [set(each[each >= 0].tolist()) for each in scaled]
    is_apart = sum(map(len, used)) == len(set().union(*used)) and (free[:, chosen] < 0).all()
    numbers = np.arange(len(free))[:, None] * len(chosen) * is_apart + np.arange(len(chosen))
    keys[:, chosen] = np.where(free[:, chosen] < 0, structure.parameters + numbers, free[:, chosen])
    return replace(structure, free=keys), _Markers(dict(compress(markers.items(), is_free)), bool(is_apart))


@np.errstate(all="ignore")
def _descend(start: Structure, groups: Sequence[Group], markers: _Markers, tol: float, max_iter: int) -> Optimum:
    entries, rows = start.entries, sum(group.rows for group in groups)

    def evaluated(parameters: Array) -> tuple[float, list[Point]]:
        try:
            points = points_of(start.with_parameters(parameters), groups)
        except np.linalg.LinAlgError:
            return np.inf, []
        return sum(point.value for point in points), points

    def slopes(points: list[Point]) -> Array:
        return start.summed(point.gradient(entries) for point in points)

    parameters, points = start.estimates, points_of(start, groups)
    value, gradient = sum(point.value for point in points), slopes(points)
    # The means are linear in the intercepts. Settling those first keeps a poor start from being taken for variance.
    is_intercept = start.summed(np.broadcast_to(entries.is_intercept, start.free.shape)) > 0
    if is_intercept.any() and np.abs(gradient * parameters)[is_intercept].max() > 0.1 * rows:
        parameters = parameters - _inverse(start, points, is_intercept, exact=False) @ gradient
        value, points = evaluated(parameters)
        gradient = slopes(points)
    age, converged, inverse = _STEPS_BETWEEN_RESTARTS, False, np.empty((0, 0))
    for iteration in range(max_iter + 1):
        if age >= _STEPS_BETWEEN_RESTARTS:
            worst = min((diagonal(at.implied.residual) / abs(at.implied.variances).clip(1e-300)).min() for at in points)
            if worst < -_RUNAWAY and (beyond := evaluated(jump := _past_infinity(start, points)))[0] < value:
                parameters, (value, points) = jump, beyond
                gradient = slopes(points)
            elif worst < -_LOST:
                break
            inverse, age = _inverse(start, points, _moving(start, points, markers), exact=iteration > 0), 0
        step = -inverse @ gradient
        decrease = -float(step @ gradient)
        if (converged := decrease < tol**2 * rows) or iteration == max_iter:
            break
        for length in 0.4 ** np.arange(25.0):
            lower, reached = evaluated(parameters + length * step)
            # Near the optimum, the gradient is more exact than the value.
            if lower <= value - 0.1 * length * decrease + 1e-13 * rows * entries.size:
                break
        else:
            if age == 0:
                break
            age = _STEPS_BETWEEN_RESTARTS
            continue
        step, change = length * step, slopes(reached) - gradient
        parameters, value, points, gradient = parameters + step, lower, reached, gradient + change
        age += 1 if length == 1 else _STEPS_BETWEEN_RESTARTS // 2
        if (curvature := float(step @ change)) > 1e-3 * length**2 * decrease:
            image = inverse @ change / curvature
            other = step * ((1 + image @ change) / curvature / 2) - image
            inverse += np.array([step, other]).T @ np.array([other, step])
    return Optimum(start.with_parameters(parameters), points, Search(max(2 * value / rows, 0), converged, iteration))


def _past_infinity(structure: Structure, points: list[Point]) -> Array:
    """Where a factor's variance and minus one indicator's grow without end, the fit goes on improving on the other
    side, with the signs of that variance and of the other loadings changed. The optimum there is not admissible.
    """
    entries, values = structure.entries, np.array([point.implied.values for point in points])
    for own, implied in zip(values, (point.implied for point in points), strict=True):
        for at in np.flatnonzero(diagonal(implied.residual) < -_RUNAWAY * abs(implied.variances)):
            common = implied.paths[at] ** 2 * implied.variances
            factor = np.abs(common).argmax()
            own[entries.is_loading & (entries.column == factor) & (entries.row != at)] *= -1
            own[entries.is_variance & (entries.row == factor)] -= 2 * implied.variances[factor]
            own[entries.is_variance & (entries.row == at)] += 2 * common[factor]
    return replace(structure, values=values).estimates


def _moving(structure: Structure, points: list[Point], markers: _Markers) -> Array:
    """All parameters but the largest standardized loading of each released factor, in each group with its own unit."""
    entries, moving = structure.entries, np.ones(structure.parameters, dtype=bool)
    if not markers.entries:
        return moving
    own = entries.is_loading & (entries.column == np.array(list(markers.entries))[:, None])
    for free, point in zip(structure.free, points if markers.is_apart else points[:1], strict=False):
        sizes = point.implied.values**2 / np.abs(point.implied.variances[entries.row]).clip(1e-300) * (free >= 0)
        moving[free[np.where(own, sizes, -1).argmax(axis=1)]] = False
    return moving


def _inverse(structure: Structure, points: list[Point], moving: Array, *, exact: bool) -> Array:
    """Of the information on the moving parameters, with zeros for the rest. A ridge lets it be singular."""
    used = ((structure.free >= 0) & np.append(moving, False)[structure.free]).any(axis=0)
    entries = structure.entries[used]
    exact = exact and all(isinstance(point, LikelihoodAt) and not point.data.has_gaps for point in points)
    for is_exact in (True, False)[1 - exact :]:
        blocks = (
            each.information(entries, observed=True) if is_exact else each.rough_information(entries) for each in points
        )
        information = structure.summed(blocks, used)
        sizes = diagonal(information)
        scales = np.divide(1, np.sqrt(np.abs(sizes)), out=np.zeros(len(sizes)), where=moving & (sizes != 0))
        scaling = scales * scales[:, None]
        information = information * scaling
        diagonal(information)[...] += np.where(scales > 0, 1e-10, 1.0)
        if not is_exact or least_pivot(information) > 0:
            break
    return np.asarray(positive_inverse(information) * scaling)
