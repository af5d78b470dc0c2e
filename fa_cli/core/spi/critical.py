"""Critical values: quantiles of each family's statistic over many draws."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_quantile
from fa_cli.core.numerics.workers import SERIAL, Workers
from fa_cli.core.spi.predictions import Draws, Sampler

Statistic = Callable[[Draws], Array]
"""One value a draw, or one for each of several cases of which the least favourable counts."""

_CELLS_AT_ONCE = 400_000


@dataclass(frozen=True)
class CriticalValue:
    value: float
    monte_carlo_error: float


@dataclass(frozen=True)
class Simulation:
    statistics: dict[str, Array]
    draws: int
    floored: int
    failed: int

    def critical_value(self, family: str, level: float) -> CriticalValue:
        """Order statistic ⌈level·(B + 1)⌉. Its error is read from the order statistics around it."""
        ordered = np.sort(self.statistics[family].reshape(self.draws, -1), axis=0)
        place = _place(level, self.draws) - 1
        ordered = ordered[:, ordered[place].argmax()]
        deviation = math.sqrt(self.draws * level * (1 - level))
        step = math.ceil(2 * deviation)
        first, last = max(place - step, 0), min(place + step, self.draws - 1)
        width = float(ordered[last]) - float(ordered[first])
        return CriticalValue(float(ordered[place]), width * deviation / (last - first))


def _place(level: float, draws: int) -> int:
    return math.ceil(level * (draws + 1) - 1e-9)


def fewest_draws(level: float) -> int:
    """Below this, not even the largest draw reaches the level."""
    return max(2, math.ceil(level / (1 - level) - 1e-9))


def bonferroni(level: float, tails: int) -> float:
    """The normal quantile that shares the error among so many one-sided statements."""
    return -float(normal_quantile((1 - level) / tails))


def simulate(
    sampler: Sampler,
    families: Mapping[str, Statistic],
    draws: int,
    cells_per_draw: int,
    rng: np.random.Generator,
    workers: Workers = SERIAL,
    label: str = "Bootstrap",
) -> Simulation:
    """Every family's statistic on the same draws. None is dropped: one that is not finite counts as a miss."""

    def work(stream: np.random.Generator, count: int) -> tuple[list[Array], int, int]:
        made = sampler(stream, count)
        values = [statistic(made) for statistic in families.values()]
        broken = [~np.isfinite(value).reshape(len(value), -1).all(axis=1) for value in values]
        return values, int(made.floored.sum()), int(np.any([made.failed, *broken], axis=0).sum())

    values, floored, failed = zip(
        *workers.simulate(work, draws, _CELLS_AT_ONCE // cells_per_draw, rng, label), strict=True
    )
    joined = (np.concatenate(pieces) for pieces in zip(*values, strict=True))
    statistics = {name: np.where(np.isnan(each), np.inf, each) for name, each in zip(families, joined, strict=True)}
    return Simulation(statistics, draws, sum(floored), sum(failed))
