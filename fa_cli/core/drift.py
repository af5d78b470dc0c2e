"""Whether any item's loadings moved between two samples by more than sampling explains.

Both correlation matrices get the same dense maximum likelihood fit, so that one null distribution serves every
method. An item's change is the distance between its rows of loadings after a Procrustes rotation.
"""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.arrays import Array, diagonal, nearest_orthonormal, symmetric_power, to_correlation
from fa_cli.core.likelihood import BestFit, best_dense, fit_dense
from fa_cli.core.parallel import SERIAL, Workers, chunks
from fa_cli.core.wishart import bartlett_factors

_TAIL_DRAWS = 20
"""Pairs of null fits beyond the limit, of which the number of draws follows."""
_PAIRINGS = 4
"""Fits are dear and pairing them is cheap, so each is paired with several of the other sample's."""
_FEWEST_DRAWS = 200
_CELLS_PER_CHUNK = 200_000
_SMALLEST_EIGENVALUE = 1e-6


@dataclass(frozen=True)
class Null:
    """The baseline's fit, and how far a new sample's may move by chance."""

    loadings: Array
    uniquenesses: Array
    scales: Array
    """Each item's root mean square change."""
    largest: Array
    """Sorted draws of the largest change over its scale."""
    limits: Array
    """With no drift, some item passes its limit at the false alarm rate."""


def null_distribution(
    correlations: Array,
    sizes: tuple[int, int],
    factors: int,
    inflation: Array,
    false_alarm_rate: float,
    rng: np.random.Generator,
    workers: Workers = SERIAL,
) -> Null:
    """From the baseline's correlations and `sampling_inflation`. `sizes` are its rows, then the new sample's."""
    population = _positive_definite(correlations)
    fit = best_dense(population, factors, rng=rng)
    draws = max(int(np.ceil(2 * _TAIL_DRAWS / _PAIRINGS / false_alarm_rate)), _FEWEST_DRAWS)
    changes = _null_changes(population, fit, sizes, inflation, draws, rng, workers)
    scales = np.sqrt((changes**2).mean(axis=0))
    largest = np.sort((changes / scales).max(axis=1))
    critical = largest[int(np.ceil((1 - false_alarm_rate) * (len(largest) + 1))) - 1]
    return Null(fit.loadings, fit.uniquenesses, scales, largest, scales * critical)


def observed_changes(correlations: Array, null: Null) -> tuple[Array, float]:
    """Each item's change from the baseline to these correlations, and the p-value of the largest."""
    loadings = null.loadings
    factors = loadings.shape[1]
    moved = fit_dense(_positive_definite(correlations), factors, null.uniquenesses).loadings[0]
    changes = _changes(moved, loadings)
    p_value = (1 + (null.largest >= (changes / null.scales).max()).sum()) / (len(null.largest) + 1)
    # An item that moved far drags the rotation, and would get innocent items named with it.
    steady = np.ones(len(loadings), dtype=bool)
    while (excess := steady * changes / null.limits).max() > 1 and steady.sum() > len(steady) / 2 + factors:
        steady[excess.argmax()] = False
        again = np.linalg.norm(moved @ nearest_orthonormal(moved[steady].T @ loadings[steady]) - loadings, axis=1)
        changes = np.where(steady, again, np.maximum(changes, again))
    return changes, float(p_value)


def _null_changes(
    population: Array,
    fit: BestFit,
    sizes: tuple[int, int],
    inflation: Array,
    draws: int,
    rng: np.random.Generator,
    workers: Workers,
) -> Array:
    """Changes between fits to independent samples of the two sizes, drawn from one population."""
    width, factors = fit.loadings.shape
    root = symmetric_power(population, 0.5)
    # Heavy tails act as fewer rows. What is left of each item's inflation then scales its change.
    freedoms = [max(round((size - 1) / inflation.mean()), factors + 2) for size in sizes]

    def changes(job: tuple[slice, np.random.Generator]) -> Array:
        part, stream = job
        fits = []
        for freedom in freedoms:
            halves = bartlett_factors(stream, part.stop - part.start, freedom, width) @ root
            fits.append(
                fit_dense(
                    to_correlation(halves.mT @ halves), factors, fit.uniquenesses, loadings=fit.loadings, tol=1e-3
                ).loadings
            )
        return np.stack(fits)

    parts = chunks(draws, _CELLS_PER_CHUNK // width**2)
    jobs = list(zip(parts, rng.spawn(len(parts)), strict=True))
    first, second = np.concatenate(workers.map(changes, jobs, "Simulating no drift"), axis=1)
    null = np.concatenate([_changes(np.roll(second, shift, axis=0), first) for shift in range(_PAIRINGS)])
    scaled: Array = null * np.sqrt(inflation / inflation.mean())
    return scaled


def _changes(loadings: Array, target: Array) -> Array:
    distances: Array = np.linalg.norm(loadings @ nearest_orthonormal(loadings.mT @ target) - target, axis=-1)
    return distances


def _positive_definite(correlations: Array) -> Array:
    """Pairwise correlations need not be."""
    clipped = symmetric_power(correlations, 1.0)
    diagonal(clipped)[...] += _SMALLEST_EIGENVALUE
    return to_correlation(clipped)
