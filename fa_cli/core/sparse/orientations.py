"""Searching the orientations of a dense fit for the patterns that are worth fitting.

Screening has many local optima too, and the best often have narrow basins that random starts miss. So only the first
round starts at random. Each later one turns the best orientations so far until one more loading is zero.
"""

import numpy as np

from fa_cli.core.likelihood import BestFit
from fa_cli.core.mdfa.minimize import firmness
from fa_cli.core.numerics.arrays import Array, random_orthonormal
from fa_cli.core.numerics.workers import Workers, chunks
from fa_cli.core.sparse.screening import Screened, inverse, pattern_keys, ranks_within, screen
from fa_cli.core.sparse.starts import Starts, nearest_orientation, simple_orientations

_LEAST_GAIN = 0.002
_PARENTS, _PARENT_REACH = 3, 6
"""A new start comes from one of the 3 best orientations of a cardinality that is at most 6 places away."""
_TURNS_TRIED, _WIDEST_TURN = 3, 1.0
_CELLS_AT_ONCE = 40_000


class OrientationSearch:
    """The first orientations W are the simple rotations or, given a pattern to be `like`, the one nearest to it.

    `scales` (p, 1) multiply the variables' errors.
    """

    def __init__(
        self,
        dense: BestFit,
        rng: np.random.Generator,
        workers: Workers,
        *,
        oblique: bool,
        like: Starts | None = None,
        scales: Array | float = 1.0,
    ) -> None:
        self.dense, self.rng, self.workers, self.oblique = dense, rng, workers, oblique and dense.loadings.shape[1] > 1
        self.scales, self.target = scales, dense.loadings * scales
        if like is None:
            self.pool = simple_orientations(self.target, rng, oblique=self.oblique)
        else:
            self.pool = nearest_orientation(self.target, like)
        self.weights = firmness(self.target[None], dense.uniquenesses[None] * np.transpose(scales) ** 2)

    def quick_starts(self, cardinalities: Array) -> Starts:
        """One pattern for each cardinality, from the first orientations."""
        return self._starts(self._from_pool(self.pool, cardinalities))

    def best_starts(self, cardinalities: Array, starts: int, keep: int, patience: int) -> Starts:
        """Up to `keep` distinct patterns for each of the rising `cardinalities`, from `starts` starts each a round.

        The search ends when `patience` rounds in a row have gained nothing.
        """
        factors, places = self.target.shape[1], np.repeat(np.arange(len(cardinalities)), starts)
        trials = random_orthonormal(self.rng, len(places), factors, factors)
        kept = self._from_pool(self.pool, cardinalities)
        lowest, idle = kept.distance, 0
        for _ in range(4 * patience if factors > 1 else 0):
            own = self._screened(trials, cardinalities[places])
            shared = self._from_pool(own.mixing, cardinalities)
            kept, ranks = _best(Screened.joined([kept, own, shared]), max(keep, _PARENTS))
            first = np.flatnonzero(ranks == 0)
            gaining = kept.distance[first] < lowest * (1 - _LEAST_GAIN) - 1e-10 * (self.target**2).sum()
            lowest, idle = kept.distance[first], 0 if gaining.any() else idle + 1
            if idle == patience:
                break
            near = (places + self.rng.integers(-_PARENT_REACH, _PARENT_REACH + 1, len(places))) % len(first)
            choices = np.minimum(np.diff(first, append=len(ranks)), _PARENTS)
            trials = self._turned(kept[first[near] + self.rng.integers(choices[near])])
        return self._starts(_best(kept, keep)[0])

    def _starts(self, found: Screened) -> Starts:
        """Half of the variance that screening takes from the dense loadings is added to the uniquenesses."""
        loadings = found.loadings / self.scales
        lost = ((self.dense.loadings - loadings @ found.mixing) ** 2).sum(axis=2)
        return Starts(loadings, self.dense.uniquenesses + lost / 2, found.mixing)

    def _turned(self, parents: Screened) -> Array:
        """Turn a factor in its plane with another until a variable leaves it. The sparsest of a few turns counts."""
        each, factors = np.arange(len(parents)), self.target.shape[1]
        first = self.rng.integers(factors, size=(_TURNS_TRIED, len(each)))
        second = (first + self.rng.integers(1, factors, first.shape)) % factors
        values, kept = (self.target @ inverse(parents.mixing)).mT, parents.loadings.mT != 0
        x, y = values[each, first], values[each, second]
        row = (kept[each, first] * kept[each, second] + self.rng.random(x.shape)).argmax(axis=2, keepdims=True)
        angles = np.take_along_axis(np.arctan2(x * np.sign(y), np.abs(y)), row, 2).clip(-_WIDEST_TURN, _WIDEST_TURN)
        cos, sin = np.cos(angles), np.sin(angles)
        weakest = np.where(kept, parents.loadings.mT**2, np.inf).min(axis=(1, 2))[:, None]
        pairs = [(x, cos * x - sin * y), (y, sin * x + cos * y)][: 1 if self.oblique else 2]
        changes = np.sum([np.minimum(new**2, weakest) - np.minimum(old**2, weakest) for old, new in pairs], axis=(0, 3))
        first, second, cos, sin = (a[changes.argmin(axis=0), each] for a in (first, second, cos[..., 0], sin[..., 0]))
        turns = np.tile(np.eye(factors), (len(each), 1, 1))
        turns[each, first, first], turns[each, second, first] = cos, -sin
        if not self.oblique:
            turns[each, second, second], turns[each, first, second] = cos, sin
        mixing = np.linalg.solve(turns, parents.mixing)
        return np.asarray(mixing / np.linalg.norm(mixing, axis=2, keepdims=True))

    def _from_pool(self, pool: Array, cardinalities: Array) -> Screened:
        """Screen each cardinality from the orientation of `pool` in which the loadings it drops are smallest."""
        axes = inverse(pool)
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        squares = np.sort(((self.target @ axes) ** 2).reshape(len(pool), -1), axis=1)
        dropped = (squares.cumsum(axis=1) - squares)[:, -cardinalities]
        return self._screened(pool[dropped.argmin(axis=0)], cardinalities)

    def _screened(self, mixing: Array, cardinalities: Array) -> Screened:
        def work(part: slice) -> Screened:
            found = screen(self.target, mixing[part], cardinalities[part], oblique=self.oblique)
            # Errors along weak factors cost less, so this ranks patterns more as the loss itself would.
            found.distance[...] = ((self.target - found.loadings @ found.mixing) ** 2 * self.weights).sum(axis=(1, 2))
            return found

        parts = chunks(len(mixing), _CELLS_AT_ONCE // self.target.size)
        return Screened.joined(self.workers.map(work, parts, "Screening starts", pure=True))


def _best(found: Screened, keep: int) -> tuple[Screened, Array]:
    """The `keep` nearest distinct patterns of each cardinality, in order, and the rank of each from 0."""
    found = found[found.distance.argsort(kind="stable")]
    found = found[np.unique(pattern_keys(found.loadings), return_index=True)[1]]
    order, ranks = ranks_within(np.count_nonzero(found.loadings, axis=(1, 2)), found.distance)
    return found[order[ranks < keep]], ranks[ranks < keep]
