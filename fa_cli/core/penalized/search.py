"""The search for the lowest objective in each cell of the grid, whose local minima are many.

The cells share what they find: every solution is evaluated under every cell's penalty, and taken wherever it is the
best so far. In each round, some cells also descend from a neighbour's solution, or from a random change to their own.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fa_cli.core.likelihood import BestFit
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import Workers, chunks
from fa_cli.core.penalized import moves
from fa_cli.core.penalized.descent import Solutions, descend
from fa_cli.core.penalized.model import Models, Specification
from fa_cli.core.penalized.penalties import Penalty

SAME_OBJECTIVE = 1e-4
_SINGULAR = 0.01
"""An eigenvalue of Φ below this counts as zero."""
_LEAST_GAIN = 2e-5
"""A cell takes another solution only for a larger gain, because it must then converge again."""
_LOADINGS_AT_ONCE = 120_000
_FEWEST_FACTORS_AT_ONCE = 20
"""A product of S with fewer rows than this is limited by the speed of memory."""
_ROUGH_TOL = 1e-2
_NEIGHBOURS = 10
_STEPS_BETWEEN_SHARING = (24, 96, 96, 192)
_TIGHTENING_STEPS = 200
_STARTS_PER_ROUND, _MOST_ROUNDS, _ROUND_STEPS = 100, 14, 16
_FEW_IMPROVED, _MANY_IMPROVED = 0.06, 0.3
"""Shares of the cells. If the first round improves few, the starts are halved, and if many, they are doubled."""
_MOST_RELATIVE_COST = 0.3
_NONE = np.zeros(0, dtype=int)


class GridSearch:
    """Holds the `best` solution of each cell of `penalty`. Call `begin`, `explore` and `converge` in that order."""

    def __init__(
        self, spec: Specification, penalty: Penalty, dense: BestFit, rng: np.random.Generator, workers: Workers
    ) -> None:
        self.spec, self.penalty, self.dense, self.rng, self.workers = spec, penalty, dense, rng, workers
        self.best = Solutions.unfitted(len(penalty), *dense.loadings.T.shape)
        self.attempts: list[tuple[Array, Array]] = []
        """Cells that were given a new start, and the objectives that those starts reached."""
        self._objectives = np.zeros((len(penalty), len(penalty)))
        """The objective of each cell's best solution (rows) under every cell's penalty (columns)."""
        self._neighbours = _nearest(penalty)
        self._untried = np.ones(self._neighbours.shape, dtype=bool)

    def begin(self, starts: Models, max_iter: int) -> None:
        """Give each cell the best of `starts`, and descend a few steps from the first in every third cell."""
        # Starts that differ only by rotation tie where there is no penalty, and then the first should win.
        for some in (starts[:1], starts[1:]):
            self._advance("Starting", 0, 0, cells=np.zeros(len(some), dtype=int), starts=some)
        cells, steps = np.arange(len(self.penalty))[::3], min(max_iter, _ROUND_STEPS // 2)
        self._advance("Starting", _ROUGH_TOL / 10, steps, cells=cells, starts=starts[np.zeros_like(cells)])

    def explore(self, starts: int | None, tol: float, max_iter: int, priorities: Callable[[Solutions], Array]) -> None:
        """Run rounds of `starts` random starts and some from neighbours, until a round improves few cells.

        Three quarters of the random starts go to cells near recent gains, and the rest by the shares in `priorities`.
        """
        count = len(self.penalty)
        # A large model gets fewer starts and rounds: they cost more, and its minima lie further apart.
        effort = float(np.clip(10 / np.sqrt(self.dense.loadings.size), 0.2, 1))
        each, weights = starts or round(_STARTS_PER_ROUND * effort), self._weights()
        recent_gains, improved = np.ones(count), np.ones(count, dtype=bool)
        # Correlated factors and Heywood cases bring many more local minima, so the search goes on for longer.
        few = _FEW_IMPROVED * (0.4 if self.spec.oblique or self.dense.uniquenesses.min() < 0.02 else 1)
        for number in range(round(_MOST_ROUNDS * effort)):
            chances = 0.75 * recent_gains * weights / (recent_gains @ weights) + 0.25 * priorities(self.best)
            changed = self.rng.choice(count, each, p=chances)
            targets, sources = self._promising_neighbours(each + each // 2, weights) if number else (_NONE, _NONE)
            improved = self._advance(
                f"Searching, round {number + 1}",
                tol,
                min(max_iter, _ROUND_STEPS),
                # A cell that took a solution only slightly better than its own can wait for `converge`.
                resumed=np.flatnonzero(improved | (np.nan_to_num(self.best.gradient, posinf=0) > _ROUGH_TOL)),
                cells=np.concatenate([targets, changed]),
                starts=Models.joined([self.best.models[sources], self._changed(changed)]),
                least_gain=2 * SAME_OBJECTIVE * bool(number),
            )
            weights = self._weights()
            self._untried |= improved[self._neighbours]
            recent_gains = recent_gains / 2 + 0.05 + improved + improved[self._neighbours].sum(axis=1) / _NEIGHBOURS
            share = improved @ weights / count
            if number and share <= few:
                break
            if not number and not starts:
                each = each // 2 if share < _FEW_IMPROVED else each * 2 if share > _MANY_IMPROVED else each

    def converge(self, count: int, tol: float, max_iter: int, contending: Callable[[Solutions], Array]) -> None:
        """Take the first `count` cells to stationary points, with a few pauses to take any better solution.

        The `contending` cells aim at a tighter tolerance. If they run out of steps, the last descent restores `tol`.
        """
        tight = min(tol, max(tol / 1000, 1e-10))

        def stage(steps: int, *, tighten: bool, share: bool = False) -> None:
            tols = np.where(contending(self.best), tight, tol) if tighten else np.full(count, tol)
            if len(cells := np.flatnonzero(self.best.gradient[:count] > tols)):
                self._advance("Converging", tols[cells], min(steps, max_iter), resumed=cells, share=share)

        for number, steps in enumerate(_STEPS_BETWEEN_SHARING):
            stage(steps, tighten=number == 1, share=True)
        stage(max_iter, tighten=False)
        stage(_TIGHTENING_STEPS, tighten=True)
        stage(max_iter, tighten=False)

    def _advance(
        self,
        label: str,
        tol: Array | float,
        max_iter: int,
        *,
        resumed: Array = _NONE,
        cells: Array = _NONE,
        starts: Models | None = None,
        least_gain: float | None = None,
        share: bool = True,
    ) -> Array:
        """Descend in `resumed` from their best, and in `cells` from `starts`. Return a mask of cells that improved.

        With `least_gain`, a descent stops once it has less left to gain, or is unlikely to beat its cell's best.
        """
        best, first_new, all_cells = self.best, len(resumed), np.concatenate([resumed, cells])
        to_beat = np.concatenate([np.full(first_new, np.inf), best.objective[cells] - _LEAST_GAIN])
        fit = partial(descend, self.spec, max_iter=max_iter, least_gain=least_gain or 0.0)
        tols = np.broadcast_to(tol, len(all_cells))

        def work(part: slice) -> tuple[Solutions, Array]:
            models = best.models[resumed[part]]
            if starts is not None:
                models = Models.joined([models, starts[max(part.start - first_new, 0) : max(part.stop - first_new, 0)]])
            found = fit(
                self.penalty[all_cells[part]],
                models,
                tol=tols[part],
                to_beat=None if least_gain is None else to_beat[part],
            )
            return found, found.discrepancy[:, None] + 2 * self.penalty.cross_totals(np.abs(found.models.loadings))

        at_once = max(_LOADINGS_AT_ONCE // best.models.variables, _FEWEST_FACTORS_AT_ONCE) // best.models.factors
        parts = chunks(len(all_cells), at_once)
        outcomes = self.workers.map(work, parts, label, pure=True)
        for part, (found, objectives) in zip(parts, outcomes, strict=True):
            own = resumed[part]
            found.iterations[: len(own)] += best.iterations[own]
            best[own], self._objectives[own] = found[: len(own)], objectives[: len(own)]
        if least_gain is not None:
            self.attempts.append((cells, np.concatenate([found.objective for found, _ in outcomes])[first_new:]))
        before = best.objective.copy()
        for found, objectives in outcomes if share else ():
            source, lowest = objectives.argmin(axis=0), objectives.min(axis=0)
            taken = np.flatnonzero(lowest < best.objective - _LEAST_GAIN)
            for some in (taken[part] for part in chunks(len(taken), at_once)):
                best[some], self._objectives[some] = found[source[some]], objectives[source[some]]
            best.objective[taken], best.gradient[taken] = lowest[taken], np.inf
        return np.asarray(best.objective < before - SAME_OBJECTIVE)

    def _weights(self) -> Array:
        """Each cell's relative claim on further starts, which is lower where its solution is of little interest."""
        models = self.best.models
        weights = np.where(models.loadings.any(axis=(1, 2)), 1, 0.3)
        if self.spec.oblique:
            # A strong penalty makes Φ singular, with countless local minima that all fit too badly to be chosen.
            poor = self.best.discrepancy > 0.85 * self.best.discrepancy.min() + 0.15 * models.variables
            weights[poor & (np.linalg.eigvalsh(models.factor_correlations)[:, 0] < _SINGULAR)] = 0.1
        return weights

    def _promising_neighbours(self, most: int, weights: Array) -> tuple[Array, Array]:
        """Up to `most` cells, and for each a neighbour from whose solution it may descend to a lower minimum.

        A neighbour's solution is promising if its loadings are far from the cell's own, so that it lies near another
        minimum, while its objective in this cell is hardly higher. It is more so if the exchange is lopsided: the
        cell's own solution does much worse under the neighbour's penalty.
        """
        # Sorting each variable's loadings makes the distance blind to the order and signs of factors.
        sizes = np.abs(self.best.models.loadings)
        sizes.sort(axis=1)
        sizes = sizes.reshape(len(sizes), -1)
        products = sizes @ sizes.T
        cells, slots = np.nonzero(self._untried)
        others = self._neighbours[cells, slots]
        distance = products[cells, cells] + products[others, others] - 2 * products[cells, others]
        excess = np.maximum(self._objectives[others, cells] - self.best.objective[cells], 0) + _LEAST_GAIN
        reverse = np.maximum(self._objectives[cells, others] - self.best.objective[others], 0) + _LEAST_GAIN
        cost = excess / np.maximum(distance, 1e-12) * (excess / reverse) ** 2 / weights[cells] ** 2
        # Several neighbours often hold the same solution, so each further candidate of a cell costs twice as much.
        cost[np.lexsort((cost, cells))] *= 2.0 ** (np.arange(len(cells)) - np.searchsorted(cells, cells))
        chosen = np.argsort(cost, kind="stable")[: min(most, int((cost < _MOST_RELATIVE_COST).sum()))]
        self._untried[cells[chosen], slots[chosen]] = False
        return cells[chosen], others[chosen]

    def _changed(self, cells: Array) -> Models:
        """Each cell's solution after one move. The moves take turns."""
        available: list[Callable[[Models, np.random.Generator], Models]] = [
            partial(moves.random_rotation, self.dense),
            partial(moves.with_a_new_factor, self.spec),
            partial(moves.with_a_cross_loading_turned_away, self.spec),
            moves.without_a_factor,
            moves.with_a_pair_turned,
            moves.pruned,
            *[moves.with_a_factor_split] * self.spec.oblique,
        ]
        models = self.best.models[cells]
        for move, turn in zip(available, self.rng.permutation(len(available)), strict=True):
            if turn < len(cells):
                models[turn :: len(available)] = move(models[turn :: len(available)], self.rng)
        return models


def _nearest(penalty: Penalty) -> Array:
    """For each cell, the others whose penalties are closest to its own on loadings of several sizes."""
    probes = np.array([0.03, 0.15, 0.4, 0.8])[:, None, None] * np.ones((2, 1))
    distances = np.zeros((len(penalty), len(penalty)))
    for logs in np.log(penalty.cross_totals(probes) + 1e-12):
        distances += (logs[:, None] - logs) ** 2
    np.fill_diagonal(distances, np.inf)
    count = min(_NEIGHBOURS, len(penalty) - 1)
    return distances.argpartition(count, axis=1)[:, :count]
