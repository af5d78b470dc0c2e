"""Choosing the zeros again for bootstrap draws of S, from the solutions of a whole search on similar data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks
from fa_cli.core.penalized.descent import Solutions, descend
from fa_cli.core.penalized.model import Models, Specification
from fa_cli.core.penalized.moves import pruned, with_a_cross_loading_turned_away
from fa_cli.core.penalized.penalties import Penalty

_ENTRIES_AT_ONCE = 400_000
_ROUND_STEPS, _RELAXED_STEPS, _RELAXATION = 12, 4, 0.4
_MOST_LOADINGS_TURNED = 300
"""With more, the zeros fix the rotation so well that turning one cross-loading away seldom gains."""
_TOL, _MAX_ITER = 1e-3, 2000


@dataclass(frozen=True)
class WarmStart:
    """The cells around a search's choice, with their solutions."""

    penalty: Penalty
    models: Models
    oblique: bool
    criterion: Callable[[Solutions], Array]


def reselect(starts: Sequence[WarmStart], factors: int, draws: Covariances, rng: np.random.Generator) -> Fits:
    """The chosen fit to each S of a stack. The `starts` take equal shares of the draws."""
    fits = []
    shares = np.array_split(draws.values, min(len(starts), len(draws.values)))
    for own, turn in zip(shares, rng.permutation(len(starts)), strict=False):
        for part in chunks(len(own), _ENTRIES_AT_ONCE // (len(starts[turn].penalty) * own[0].size)):
            fits.append(_choose(starts[turn], factors, Standardized.of(Covariances(own[part], draws.is_root)), rng))
    return Fits.joined(fits)


def _choose(start: WarmStart, factors: int, draws: Standardized, rng: np.random.Generator) -> Fits:
    """A short search in which, as in the whole one, each of a draw's cells takes the best of all their solutions."""
    count, size = len(draws.values), len(start.penalty)
    owners, cells = np.divmod(np.arange(count * size), size)
    repeated = draws if count == 1 else replace(draws, values=draws.values[owners], deviations=draws.deviations[owners])
    spec, penalty = Specification(repeated, start.oblique), start.penalty[cells]
    best = Solutions.unfitted(len(cells), start.models.factors, draws.size)

    def attempt(models: Models) -> None:
        found = descend(spec, penalty, models, tol=_TOL, max_iter=_ROUND_STEPS, to_beat=best.objective, least_gain=1e-4)
        objectives = found.discrepancy[:, None] + 2 * start.penalty.cross_totals(np.abs(found.models.loadings))
        objectives = objectives.reshape(count, size, size)
        sources, lowest = objectives.argmin(axis=1).ravel() + size * owners, objectives.min(axis=1).ravel()
        taken = np.flatnonzero(lowest < best.objective)
        best[taken], best.objective[taken] = found[sources[taken]], lowest[taken]

    def relaxed(models: Models) -> Models:
        """A zero is a local minimum even where a loading would be better, until a weaker penalty lets that in."""
        weaker = replace(penalty, rho=_RELAXATION * penalty.rho)
        return descend(spec, weaker, models, tol=_TOL, max_iter=_RELAXED_STEPS).models

    attempt(relaxed(start.models[cells]))
    if best.models.loadings[0].size <= _MOST_LOADINGS_TURNED:
        attempt(with_a_cross_loading_turned_away(spec, best.models, rng))
        attempt(relaxed(with_a_cross_loading_turned_away(spec, best.models, rng)))
    attempt(pruned(best.models, rng))
    chosen = start.criterion(best).reshape(count, size).argmin(axis=1) + size * np.arange(count)
    spec = Specification(draws, start.oblique)
    final = descend(spec, penalty[chosen], best.models[chosen], tol=_TOL, max_iter=_MAX_ITER)
    return draws.rescaled(final.as_fits(factors, _TOL))
