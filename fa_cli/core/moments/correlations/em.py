"""Maximum likelihood means and covariances of normal rows with missing cells (Dempster, Laird and Rubin 1977)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.pairwise import EstimatedCorrelations
from fa_cli.core.moments.gaps import Gaps, Normal, held_precision
from fa_cli.core.numerics.acceleration import Anderson
from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks

MOST_ITERATIONS = 300
PRIOR_SHARE = 0.02
"""Where the likelihood has no maximum, uncorrelated rows are added: this share of the rows that a pair has."""
_RIDGE = 1e-9
"""The prior's weight otherwise. It lets a matrix with dependent columns be inverted."""
_COLLAPSING = 1e-3
"""With too few complete rows, a variable that keeps less of its variance to itself is on its way to none."""
_TOLERANCE = 1e-8
_DEPTH = 9
_CELLS_AT_ONCE = 400_000


def em_correlations(
    blocks: Iterable[Cases], start: EstimatedCorrelations, workers: Workers = SERIAL
) -> EstimatedCorrelations:
    """From pairwise estimates as the `start`. Deviations have the divisor n - 1, as those of complete rows do.

    With no more complete rows than variables the likelihood is unbounded at singular matrices, and may have no
    other maximum. If EM heads for one, it is run again with a ridge prior.
    """
    data = _Data.of(blocks, start)
    size = len(start.means)
    lift = max(0.0, 0.05 - np.linalg.eigvalsh(start.matrix)[0])
    first = np.vstack([np.zeros(size), (start.matrix + lift * np.eye(size)) / (1 + lift)])
    for prior in (_RIDGE, PRIOR_SHARE * start.pair_counts.mean() / data.count):
        floor = _COLLAPSING if data.complete <= size and prior == _RIDGE else 0.0
        point, iterations, converged = _maximize(data, first, prior, floor, workers)
        if converged:
            break
    return replace(
        start,
        matrix=to_correlation(point[1:]),
        means=start.means + point[0] * start.deviations,
        deviations=start.deviations * np.sqrt(diagonal(point[1:]) * data.count / (data.count - 1)),
        iterations=iterations,
        converged=converged,
        regularized=prior != _RIDGE,
    )


@dataclass
class _Data:
    """Standardized rows: sums for the complete ones, and the others themselves."""

    sums: Array
    products: Array
    incomplete: list[tuple[Cases, Gaps]]
    count: int = 0
    complete: int = 0
    weight: float = 0.0
    complete_weight: float = 0.0

    @classmethod
    def of(cls, blocks: Iterable[Cases], start: EstimatedCorrelations) -> "_Data":
        size = len(start.means)
        data = cls(np.zeros(size), np.zeros((size, size)), [])
        for block in blocks:
            for piece in chunks(len(block), max(_CELLS_AT_ONCE // size, size)):
                rows = block[piece].having((block.values[piece] - start.means) / start.deviations)
                missing = np.isnan(rows.values)
                complete = rows[~(partial := np.asarray(missing.any(axis=1)))]
                data.count, data.complete = data.count + len(rows), data.complete + len(complete)
                data.weight += rows.counts.sum()
                data.complete_weight += complete.counts.sum()
                data.sums += complete.total(complete.values)
                data.products += complete.products(complete.values)
                if partial.any():
                    held = rows[partial].having(rows.values[partial].astype(held_precision(start.pair_counts.max())))
                    data.incomplete.append((held, Gaps(missing[partial])))
        return data

    def step(self, point: Array, prior: float, workers: Workers) -> tuple[Array, float, float]:
        """One EM step from means (the first row of `point`) and covariances (the rest).

        Also gives, at `point`, the deviance per row and the least variance that a variable has to itself.
        """
        means, model, identity = point[0], Normal.of(point[1:]), np.eye(len(point[0]))

        def expect(piece: tuple[Cases, Gaps]) -> list[Array]:
            rows, gaps = piece
            done = gaps.completed(rows.values - means, model, rows.weights)
            return [rows.total(done.rows), rows.products(done.rows), done.uncertainty, np.array(done.log_determinants)]

        shift = self.sums - self.complete_weight * means
        scatter = self.products - np.outer(self.sums, means) - np.outer(means, shift)
        totals = [shift, scatter, 0 * identity, np.array(self.complete_weight * model.log_determinant)]
        for more in (workers if len(self.incomplete) > 1 else SERIAL).stream(expect, self.incomplete):
            totals = [*map(np.add, totals, more)]
        shift, scatter, uncertainty, log_determinants = (total / self.weight for total in totals)
        covariances = (1 - prior) * (scatter + uncertainty - np.outer(shift, shift)) + prior * identity
        deviance = (1 - prior) * (log_determinants + np.vdot(scatter, model.precision))
        deviance += prior * (model.log_determinant + np.trace(model.precision))
        image = np.vstack([means + shift, (covariances + covariances.T) / 2])
        return image, float(deviance), 1 / diagonal(model.precision).max()


def _maximize(data: _Data, point: Array, prior: float, floor: float, workers: Workers) -> tuple[Array, int, bool]:
    """Anderson's acceleration. A leap that lowers the likelihood, or is not definite, gives way to a plain step."""
    image, deviance, own_variance = data.step(point, prior, workers)
    anderson = Anderson.of(1, point.size, _DEPTH)
    for iteration in range(1, MOST_ITERATIONS + 1):
        workers.progress("EM", iteration, None)
        remembered, change = anderson.slots(point.shape)
        remembered[...], change[...] = image, image - point
        if own_variance < floor:
            break
        if np.abs(change).max() < _TOLERANCE:
            return image, iteration, True
        anderson.mix_into(point := np.empty(point.shape))
        try:
            outcome = data.step(point, prior, workers)
        except np.linalg.LinAlgError:
            outcome = (image, np.inf, 0.0)
        if not outcome[1] <= deviance + 1e-10:
            point, outcome = image, data.step(image, prior, workers)
        image, deviance, own_variance = outcome
    return image, iteration, False
