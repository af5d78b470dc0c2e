"""Choosing the zeros again for bootstrap draws of S, by likelihood steps from the choices on similar data."""

from dataclasses import replace

import numpy as np

from fa_cli.core.likelihood import BestFit, best_dense, fit_dense
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.search import Search
from fa_cli.core.sparse.criterion import RefitCriterion, Refitted
from fa_cli.core.sparse.orientations import OrientationSearch
from fa_cli.core.sparse.pilot import likeliest
from fa_cli.core.sparse.starts import Starts
from fa_cli.core.sparse.stepwise import best_distinct, improved

_TOL, _MAX_ITER = 3e-4, 1000


def searched(criterion: RefitCriterion, starts: int, cardinality: int | None, rng: np.random.Generator) -> Refitted:
    """The best pattern of a whole search by likelihood steps. S may be singular, as with few rows resampled."""
    if cardinality is None:
        return likeliest(criterion, rng, starts)[0][:1]
    dense = best_dense(criterion.covariances, criterion.formula.shape[1], rng=rng, starts=1, tol=1e-3)
    screening = OrientationSearch(dense, rng, criterion.workers, oblique=criterion.oblique)
    return best_distinct(criterion.refit(screening.best_starts(np.array([cardinality]), 2 * starts, starts, 2)), 1)


def reselect(
    criterion: RefitCriterion, known: Starts, tries: int, fixed: bool, draws: Covariances, rng: np.random.Generator
) -> Refitted:
    """The maximum likelihood fit of the best pattern for each S of a stack, from `tries` of the `known` fits each.

    If the cardinality is `fixed`, each draw's dense fit is screened for as many loadings as those fits have.
    """
    criterion, count = replace(criterion, covariances=draws), len(draws.values)
    found = []
    for choice in rng.random((len(known), count)).argsort(axis=0)[: 1 if fixed else tries]:
        starts = Starts.of(known[choice])
        if fixed:
            dense = fit_dense(draws, known.loadings.shape[2], starts.uniquenesses, tol=1e-3)
            for at in range(count):
                start, fit = starts[at : at + 1], BestFit(dense.loadings[at], dense.uniquenesses[at], Search(0.0))
                screening = OrientationSearch(fit, rng, criterion.workers, oblique=criterion.oblique, like=start)
                starts[at : at + 1] = screening.quick_starts(start.counts)
        found.append(criterion.refit(starts) if fixed else improved(criterion, criterion.refit(starts)))
    best = np.argmin([fits.value for fits in found], axis=0)
    return criterion.refit(Refitted.joined(found)[best * count + np.arange(count)], _TOL, _MAX_ITER)
