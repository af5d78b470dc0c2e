"""Finding the patterns with the lowest criterion by likelihood steps, which cost far less than a fit of the loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fa_cli.core.likelihood import BestFit, best_dense
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.sparse.criterion import RefitCriterion, Refitted
from fa_cli.core.sparse.orientations import OrientationSearch
from fa_cli.core.sparse.starts import Starts, most_loadings, padded
from fa_cli.core.sparse.stepwise import best_distinct, explored, improved

_ERROR, _ERROR_PER_CROSS_LOADING = 10.0, 1.5
"""About how much further than its pilot a full search may get."""
_LEAST_UNIQUENESS = 0.1
_FEW_VARIABLES = 64
_FEW_CROSS_LOADINGS = 0.3
"""For each variable. With fewer, the simple rotations are as good as any orientation."""
_TRIES_PER_CROSS_LOADING = 6
_FEWEST_STARTS_EXPLORED = 3


def likeliest(
    criterion: RefitCriterion, rng: np.random.Generator, starts: int
) -> tuple[Refitted, tuple[int, int], dict[int, float]]:
    """The best few patterns with m factors or fewer, how many starts there were and how many of them reached the best,
    and the dense discrepancy of each number of factors that was looked at.
    """
    variables, factors = criterion.formula.shape
    # Without this model, pure noise would get one loading, of any size, that only stands in for a uniqueness.
    none = Starts(np.zeros((1, variables, factors)), criterion.covariances.variances[None], np.eye(factors)[None])
    ends, explore = list[Array](), starts >= _FEWEST_STARTS_EXPLORED

    def search(dense: BestFit) -> Refitted:
        orientations, fits = _pilot(criterion, dense, rng)
        count = int(fits.counts[fits.value.argmin()])
        crossed = min(count / variables - 1, 3)
        if dense.loadings.shape[1] > 1 and (explore or crossed > _FEW_CROSS_LOADINGS):
            # Sparser patterns have wider basins, so their orientations lead the way.
            counts = np.rint(count * np.linspace(0.7, 1.1, 2 * starts + 2)).astype(int)
            counts = np.unique(counts.clip(1, most_loadings(*dense.loadings.shape, oblique=criterion.oblique)))
            tries = max(2 * starts, round(_TRIES_PER_CROSS_LOADING * crossed))
            screened = criterion.refit(orientations.best_starts(counts, tries, max(starts, 3), 3 if tries > 4 else 1))
            fits = Refitted.joined([fits, improved(criterion, best_distinct(screened, max(2 * starts**2, tries)))])
            ends.append(fits.value)
        return explored(criterion, fits, starts) if explore else fits

    fits, discrepancies = _of_each_size(criterion, rng, search)
    fits = fits[fits.counts <= most_loadings(variables, factors, oblique=criterion.oblique)]
    best = best_distinct(Refitted.joined([criterion.refit(none), fits]), starts if explore else 1)
    values = min(ends, key=lambda each: each.min(), default=best.value)
    return best, (len(values), max(1, int((values < best.value[0] + 0.1).sum()))), discrepancies


def forecast(kinds: list[RefitCriterion], rng: np.random.Generator) -> tuple[list[float], float]:
    """The criterion with each of the two `kinds` of factors, and how far the worse may yet fall."""
    pilots: list[list[Refitted]] = [[], []]

    def search(dense: BestFit) -> Refitted:
        for kind, found in zip(kinds, pilots, strict=True):
            found.append(padded(_pilot(kind, dense, rng)[1], kind.formula.shape[1]))
        return Refitted.joined([found[-1] for found in pilots])

    _of_each_size(kinds[0], rng, search)
    best = [best_distinct(Refitted.joined(found), 1) for found in pilots]
    values = [float(fit.value[0]) for fit in best]
    worse, variables = int(values[1] > values[0]), kinds[0].covariances.size
    borrowed = float(kinds[worse].refit(best[1 - worse]).value[0])
    crossed = int(best[worse].counts[0]) - variables
    # Where one simple pattern suits both kinds, a full search gains as much for one as for the other.
    alike = borrowed < values[worse] + 0.5 and crossed < variables / 2
    values[worse] = min(values[worse], borrowed)
    return values, _ERROR + (0 if alike else _ERROR_PER_CROSS_LOADING * max(crossed, 0))


def _of_each_size(
    criterion: RefitCriterion, rng: np.random.Generator, search: Callable[[BestFit], Refitted]
) -> tuple[Refitted, dict[int, float]]:
    """Search from the dense fit with m factors, and then with one fewer for as long as that could win."""
    (variables, factors), found, discrepancies = criterion.formula.shape, list[Refitted](), {}
    for size in range(factors, 0, -1):
        # With many variables, other optima only leave out another factor, and their starts are slow to converge.
        limits: dict[str, Any] = {"max_iter": 25, "starts": 1 if found else None} if variables > _FEW_VARIABLES else {}
        dense = best_dense(criterion.covariances, size, rng=rng, tol=1e-3, workers=criterion.workers, **limits)
        discrepancies[size] = dense.search.objective
        if found:
            best = best_distinct(Refitted.joined(found), 1)
            if criterion.bound(dense.search.objective, 0, best.loadings.any(axis=2).sum()) > best.value[0]:
                break
        found.append(padded(search(dense), factors))
    return Refitted.joined(found), discrepancies


def _pilot(criterion: RefitCriterion, dense: BestFit, rng: np.random.Generator) -> tuple[OrientationSearch, Refitted]:
    """Improve a few patterns. The fullest has every loading that is worth its price in a simple rotation."""
    variables, factors = dense.loadings.shape
    scales = np.maximum(dense.uniquenesses, _LEAST_UNIQUENESS * criterion.covariances.variances)[:, None] ** -0.5
    orientations = OrientationSearch(dense, rng, criterion.workers, oblique=criterion.oblique, scales=scales)
    # A loading lowers the discrepancy by about its square over the uniqueness.
    squares = (orientations.target @ np.linalg.inv(orientations.pool)) ** 2
    worth = (criterion.value(-squares, 1, 1, 0) < 0).sum(axis=(1, 2)).min()
    most = np.clip(worth, 1, most_loadings(variables, factors, oblique=criterion.oblique))
    counts = np.array([count for count in (most * 3 // 5, most * 4 // 5) if count > variables] + [most])
    return orientations, improved(criterion, criterion.refit(orientations.quick_starts(counts)))
