"""Finding the pattern with the lowest MDFA loss at given cardinalities, for one number of factors.

Each fit that is among the best of its cardinality gives starts to that and the neighbouring cardinalities, by adding,
dropping or swapping loadings, until nothing improves.
"""

from dataclasses import dataclass, replace

import numpy as np

from fa_cli.core.mdfa import fit_mdfa
from fa_cli.core.mdfa.minimize import MdfaFits, MdfaLoss, firmness, minimize, same_loss
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import Workers, chunks
from fa_cli.core.sparse.orientations import OrientationSearch
from fa_cli.core.sparse.screening import largest, ranks_within, restricted
from fa_cli.core.sparse.starts import Starts

_SEARCH_TOL, _SEARCH_STEPS = 1e-3, 40
"""Enough to rank patterns. The error left in the loss is roughly p tol²."""
_PATH_TOL, _PATH_STEPS = 1e-4, 200
_FEWEST_THOROUGH_STARTS = 5
_ROUGH_CONDITION = 3e5
_CELLS_AT_ONCE = 40_000


@dataclass(frozen=True)
class PatternSearch:
    covariances: Array
    loss: MdfaLoss
    oblique: bool
    starts: int
    workers: Workers

    @property
    def thorough(self) -> bool:
        return self.starts >= _FEWEST_THOROUGH_STARTS

    @property
    def tie(self) -> float:
        """Searched fits whose losses are closer than this may be one optimum."""
        return same_loss(self.loss.variances) * (1 if self.thorough else 10 * len(self.covariances))

    def orientations(self, factors: int, rng: np.random.Generator, like: Starts | None = None) -> OrientationSearch:
        """Of the dense MDFA fit."""
        starts, tol = (None, _PATH_TOL / 100) if self.thorough else (1, _SEARCH_TOL)
        dense = fit_mdfa(self.covariances, factors, rng=rng, starts=starts, tol=tol, workers=self.workers)
        return OrientationSearch(dense, rng, self.workers, oblique=self.oblique, like=like)

    def fit(self, starts: Starts, tol: float = _SEARCH_TOL, steps: int = _SEARCH_STEPS, fresh: bool = True) -> MdfaFits:
        # A rough fit can afford the faster evaluation of the loss, which squares the condition number.
        sizes, variances = (self.loss.roots**2).sum(axis=1), self.loss.variances
        fast = tol >= _SEARCH_TOL and sizes.max() * variances.max() < _ROUGH_CONDITION * sizes.min() * variances.min()
        loss = replace(self.loss, well_conditioned=True) if fast else self.loss

        def work(part: slice) -> MdfaFits:
            start = starts.loadings[part], starts.uniquenesses[part], starts.mixing[part] if self.oblique else None
            return minimize(loss, *start, tol=tol, max_iter=steps, sparse=True, fresh=fresh)

        parts = chunks(len(starts), _CELLS_AT_ONCE // starts.loadings.shape[1] ** 2)
        return MdfaFits.joined(self.workers.map(work, parts, "Fitting patterns", pure=True))

    def screened(self, orientations: OrientationSearch, counts: Array, tries: int) -> Starts:
        """Patterns for each of the rising `counts`, from `tries` new orientations for each in each round."""
        return orientations.best_starts(counts, tries, self.starts, 3) if tries else orientations.quick_starts(counts)

    def lowest(self, starts: Starts) -> MdfaFits:
        """The best fit that is found at each cardinality among the `starts`, in rising order."""
        tried, kept = set[int](), 1 + self.thorough
        fits = new = self.fit(starts.untried(tried))
        while True:
            order, ranks = ranks_within(Starts.of(fits).counts, fits.loss)
            sources = fits[order[(ranks < kept) & (order >= len(fits) - len(new))]]
            best, fits = fits[order[ranks == 0]], fits[order[ranks < kept]]
            if not len(sources) or not len(starts := self._exchanges(sources, best).untried(tried)):
                return self.fit(Starts.of(best), _PATH_TOL, _PATH_STEPS, fresh=False) if self.thorough else best
            new = self.fit(starts)
            fits = MdfaFits.joined([fits, new])

    def finished(self, fits: MdfaFits, tol: float, steps: int) -> MdfaFits:
        """The fits taken on to `tol`, and settled."""
        better = self.fit(Starts.of(fits), tol, steps, fresh=False)
        better.iterations[...] += fits.iterations
        return self.settled(better, tol, steps)

    def settled(self, fits: MdfaFits, tol: float = _SEARCH_TOL, steps: int = _SEARCH_STEPS) -> MdfaFits:
        """The fits after the published step, which keeps the c largest loadings, has stopped changing their zeros."""
        fits, live = MdfaFits.joined([fits]), np.flatnonzero(fits.loadings.any(axis=(1, 2)))
        while len(live):
            now = Starts.of(fits[live])
            values = now.loadings + _loading_step(fits[live])
            masks = largest(values**2, now.counts)
            moving = (masks != (now.loadings != 0)).any(axis=(1, 2))
            if not moving.any():
                break
            trials = self.fit(Starts(restricted(values, masks), now.uniquenesses, now.mixing)[moving], tol, steps)
            live = live[moving]
            trials.iterations[...] += fits.iterations[live]
            better = trials.loss < fits.loss[live] - same_loss(self.loss.variances)
            fits[live[better]], live = trials[better], live[better]
        return fits

    def _exchanges(self, fits: MdfaFits, best: MdfaFits) -> Starts:
        """Each fit's pattern, cut or grown to nearby cardinalities, where it is predicted to beat the `best` there.

        The fitted scores adapt to the zeros, so the largest entries of X'F/n are nearly always the same pattern again.
        Dividing a zero's step by the firmness estimates the loading it would have once the scores had followed it.
        """
        reach, optimism = (2, 1.8) if self.thorough else (0, 1.0)
        nonzero, firm = fits.loadings != 0, firmness(fits.loadings, fits.uniquenesses)
        values = np.where(nonzero, fits.loadings, _loading_step(fits) / firm)
        # A loading's saliency is roughly how much lower the loss is with it than without it.
        saliency = values**2 * firm
        if not self.oblique:
            # A factor's only loading can pass to the uniqueness at no cost.
            saliency[nonzero & (nonzero.sum(axis=1, keepdims=True) == 1)] = 0
        counts = Starts.of(best).counts
        sources, rivals = np.nonzero(np.abs(Starts.of(fits).counts[:, None] - counts) <= reach)
        saliency, nonzero = saliency[sources], nonzero[sources]
        masks = largest(saliency, counts[rivals])
        costs, gains = ((saliency * cells).sum(axis=(1, 2)) for cells in (nonzero & ~masks, masks & ~nonzero))
        predicted = fits.loss[sources] + costs / optimism - gains * optimism
        promising = predicted < best.loss[rivals] - same_loss(self.loss.variances)
        sources, masks = sources[promising], masks[promising]
        # Most of the variance that the dropped loadings explained passes to the uniquenesses.
        uniquenesses = fits.uniquenesses[sources] + 0.7 * (fits.loadings[sources] ** 2 * ~masks).sum(axis=2)
        return Starts(restricted(values[sources], masks), uniquenesses, fits.mixing[sources])


def _loading_step(fits: MdfaFits) -> Array:
    """How far each loading would move on its own, with the scores held fixed."""
    return np.asarray((fits.with_common - fits.loadings @ fits.mixing) @ fits.mixing.mT)
