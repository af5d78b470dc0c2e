"""Choosing the cardinality for one number of factors, by the maximum likelihood refit of each pattern."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fa_cli.core.arrays import Array
from fa_cli.core.likelihood import Fits, fit_pattern, information_criterion, pattern_parameters
from fa_cli.core.mdfa import MdfaFits
from fa_cli.core.sparse.search import Search, Starts

CriterionName = Literal["bic", "aic", "ebic"]

_REFIT_TOL, _REFIT_STEPS = 1e-5, 500
_GLANCES, _GLANCE_TOL, _RUNNER_UP_TOL, _ROUGH_STEPS = 12, 1e-3, 1e-4, 60
_AGREEING = 0.15
_CLEARLY_BETTER = 1.0
_CONTENDING, _MOST_CONTENDERS = 10.0, 12


@dataclass(frozen=True)
class Judge:
    """The information criterion. Fits with fewer factors than the `shape` (p, m) asked for are priced alike."""

    covariances: Array
    n_obs: int | None
    name: CriterionName
    shape: tuple[int, int]

    def value(self, discrepancy: Array, parameters: Array, counts: Array, name: CriterionName | None = None) -> Array:
        """Of fits with these numbers of `parameters`, of which `counts` are loadings."""
        if self.n_obs is None:
            return np.full(np.shape(counts), np.nan)
        name, none = name or self.name, np.zeros(self.shape)
        one = none.copy()
        one[0, 0] = 1.0
        surcharge = information_criterion(name, 0.0, self.n_obs, 0, loadings=one)
        value: Array = (
            information_criterion(name, discrepancy, self.n_obs, parameters, loadings=none) + surcharge * counts
        )
        return value


@dataclass(frozen=True)
class Refit:
    """What the criterion needs of one pattern's refit."""

    pattern: bytes
    discrepancy: float
    parameters: int
    converged: bool


class Selection:
    """A search, and the refit of its best pattern at each cardinality."""

    def __init__(self, search: Search, judge: Judge, least_discrepancy: float) -> None:
        self.search, self.judge, self.least_discrepancy = search, judge, least_discrepancy
        self.refits: dict[int, Refit] = {}

    def bound(self, counts: Array) -> Array:
        """No pattern fits better than the dense model, so none with all its factors in use scores below this."""
        size = self.search.factors
        parameters = counts + self.search.variables + self.search.oblique * size * (size - 1) // 2
        least = min([self.least_discrepancy, *(refit.discrepancy for refit in self.refits.values())])
        return self.judge.value(np.array(least), parameters, counts)

    def values(self, counts: Sequence[int], name: CriterionName | None = None) -> Array:
        discrepancy = np.array([self.refits[count].discrepancy for count in counts])
        parameters = np.array([self.refits[count].parameters for count in counts])
        return self.judge.value(discrepancy, parameters, np.array(counts), name)

    def winner(self) -> tuple[float, int]:
        """The lowest value of the criterion, and its cardinality."""
        counts = sorted(self.refits)
        return min(zip(self.values(counts).tolist(), counts, strict=True), default=(np.inf, 0))

    def cover(self, counts: Sequence[int]) -> None:
        """Search and refit those of `counts` that are new."""
        if new := [count for count in counts if count not in self.refits]:
            self.search.cover(new)
            self.refresh()

    def choose(self, rival: float) -> None:
        """Fit every cardinality from p up that the bound leaves a chance against `rival` and against the best here.

        Cardinalities below p leave variables with no loading. They are tried while the best fit points that way.
        """
        search = self.search
        lowest, guess, deepened = search.variables, self._guess() if rival == np.inf else np.inf, False
        if self.bound(np.array(lowest)) > rival:
            lowest = 1
        while True:
            counts = np.arange(lowest, search.most + 1)
            wanted = counts[self.bound(counts) <= min(rival, guess, self.winner()[0])].tolist()
            if guess < np.inf or not set(wanted) <= set(self.refits):
                self.cover(wanted)
                guess = np.inf
            elif not self.refits or self.winner()[0] > rival + _CONTENDING:
                return
            elif (fewest := self._fewest_worth_trying()) < lowest:
                lowest = fewest
            elif deepened or not search.effort.wide or self._starts_agree():
                return
            else:
                # The search decides the answer, so search harder where the answer may be.
                near = {count + step for count in self._contending() for step in (-1, 0, 1)}
                search.cover(sorted(near & set(self.refits)), deep=True)
                self.refresh()
                deepened = True

    def hear_runners_up(self) -> None:
        """Let one pattern that came close in loss take its cardinality's place, if it clearly wins by the criterion.

        Loss and likelihood rank near rivals differently. The loss must still not rise with the cardinality.
        """
        search, close = self.search, []
        for count in self._contending():
            ceiling = search.leaders[count - 1][0].loss[0] if count - 1 in search.leaders else -np.inf
            close += [
                fit for fit in search.also_ran[count] if search.leaders[count][0].loss[0] <= fit.loss[0] < ceiling
            ]
        if not close:
            return
        fits = MdfaFits.joined(close)
        values = self._judged(fits, _RUNNER_UP_TOL)
        if values.min() < self.winner()[0] - _CLEARLY_BETTER:
            best = close[values.argmin()]
            count = int(np.count_nonzero(best.loadings))
            search.leaders[count] = [best]
            search.polish([count], search.effort.tol)
            self.refresh()

    def refit(self, fits: MdfaFits | Starts, tol: float, max_iter: int) -> Fits:
        correlations = fits.mixing @ fits.mixing.mT if self.search.oblique else None
        start = (fits.loadings, fits.uniquenesses, correlations)
        return fit_pattern(self.judge.covariances, *start, tol=tol, max_iter=max_iter, workers=self.search.workers)

    def record(self, fits: MdfaFits, refits: Fits) -> None:
        parameters = pattern_parameters(fits.loadings, oblique=self.search.oblique)
        for at, loadings in enumerate(fits.loadings):
            facts = float(refits.objective[at]), int(parameters[at]), bool(refits.converged[at])
            self.refits[int(np.count_nonzero(loadings))] = Refit(_pattern(loadings), *facts)

    def refresh(self) -> None:
        """Refit wherever the search has changed its pattern."""
        stale = [
            count
            for count, fits in self.search.leaders.items()
            if count not in self.refits or self.refits[count].pattern != _pattern(fits[0].loadings[0])
        ]
        if stale:
            fits = self.search.best(stale)
            self.record(fits, self.refit(fits, _REFIT_TOL, _REFIT_STEPS))

    def _guess(self) -> float:
        """Roughly what the best value will be, so that the first sweep covers about the right cardinalities."""
        counts = np.unique(np.geomspace(self.search.variables, self.search.most, _GLANCES).round().astype(int))
        return float(self._judged(self.search.glance(counts), _GLANCE_TOL).min())

    def _judged(self, fits: MdfaFits | Starts, tol: float) -> Array:
        """The criterion after a rough refit."""
        parameters = pattern_parameters(fits.loadings, oblique=self.search.oblique)
        counts = np.count_nonzero(fits.loadings, axis=(1, 2))
        return self.judge.value(self.refit(fits, tol, _ROUGH_STEPS).objective, parameters, counts)

    def _fewest_worth_trying(self) -> int:
        loaded = int(self.search.best([self.winner()[1]]).loadings[0].any(axis=1).sum())
        stride = max(2, self.search.variables // 10)
        return max(1, min(loaded, self.winner()[1] - stride))

    def _starts_agree(self) -> bool:
        at_best, starts = np.sum([self.search.agreement(count) for count in self._contending()], axis=0)
        return bool(at_best > _AGREEING * starts)

    def _contending(self) -> list[int]:
        counts = np.array(sorted(self.refits))
        values = self.values(counts.tolist())
        order = values.argsort(kind="stable")[:_MOST_CONTENDERS]
        return sorted(counts[order[values[order] <= values.min() + _CONTENDING]].tolist())


def _pattern(loadings: Array) -> bytes:
    return np.packbits(loadings != 0).tobytes()
