"""Maximum likelihood means and covariances of normal rows with missing cells (Dempster, Laird and Rubin 1977)."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fa_cli.core.arrays import Array, diagonal, to_correlation
from fa_cli.core.correlations.pairwise import Correlations
from fa_cli.core.gaps import Gaps, Normal
from fa_cli.core.parallel import SERIAL, Workers, chunks

RIDGE = 1e-9
"""Added to standardized variances, so that a matrix which heads for singularity can still be inverted."""
COLLAPSED = 1e-6
"""A variable with no more than this share of its variance to itself has become dependent on others."""
MOST_ITERATIONS = 500
_TOLERANCE = 1e-8
_MEMORY = 8
_CELLS_AT_ONCE = 400_000


def em_correlations(blocks: Iterable[Array], start: Correlations, workers: Workers = SERIAL) -> Correlations:
    """From pairwise estimates as the `start`. Only the incomplete rows are held.

    Deviations have the divisor n - 1, so that complete rows give the usual ones.
    """
    size = len(start.means)
    count, sums, products = 0, np.zeros(size), np.zeros((size, size))
    held: list[tuple[Array, Gaps]] = []
    for block in blocks:
        for piece in chunks(len(block), max(_CELLS_AT_ONCE // size, size)):
            rows = (block[piece] - start.means) / start.deviations
            missing = np.isnan(rows)
            complete = rows[~(partial := missing.any(axis=1))]
            count, sums, products = count + len(rows), sums + complete.sum(axis=0), products + complete.T @ complete
            if partial.any():
                held.append((rows[partial], Gaps(missing[partial])))
    whole = count - sum(len(rows) for rows, _ in held)

    def step(point: Array) -> tuple[Array, float]:
        """One EM step from means (the first row) and covariances (the rest), and the deviance before it."""
        means, model = point[0], Normal.of(point[1:])

        def expect(piece: tuple[Array, Gaps]) -> tuple[Array, Array, Array, float]:
            done = piece[1].completed(piece[0] - means, model)
            return done.rows.sum(axis=0), done.rows.T @ done.rows, done.uncertainty, done.log_determinants

        shift = sums - whole * means
        totals = (shift, products - np.outer(sums, means) - np.outer(means, shift), 0.0, whole * model.log_determinant)
        for more in workers.stream(expect, held) if len(held) > 1 else map(expect, held):
            totals = tuple(map(np.add, totals, more))  # type: ignore[assignment]
        shift, scatter, uncertainty, log_determinants = (total / count for total in totals)
        covariances = scatter + uncertainty - np.outer(shift, shift) + RIDGE * np.eye(size)
        deviance = float(log_determinants + np.vdot(scatter, model.precision))
        return np.vstack([means + shift, (covariances + covariances.T) / 2]), deviance

    lift = max(0.0, 0.05 - np.linalg.eigvalsh(start.matrix)[0])
    first = np.vstack([np.zeros(size), (start.matrix + lift * np.eye(size)) / (1 + lift)])
    point, iterations, converged = _fixed_point(step, first, workers)
    return replace(
        start,
        matrix=to_correlation(point[1:]),
        means=start.means + point[0] * start.deviations,
        deviations=start.deviations * np.sqrt(diagonal(point[1:]) * count / (count - 1)),
        iterations=iterations,
        converged=converged,
    )


def _fixed_point(
    step: Callable[[Array], tuple[Array, float]], point: Array, workers: Workers
) -> tuple[Array, int, bool]:
    """Anderson's acceleration. A leap that lowers the likelihood, or is not definite, gives way to a plain step."""
    image, deviance = step(point)
    images: list[Array] = []
    changes: list[Array] = []
    for iteration in range(1, MOST_ITERATIONS):
        workers.progress("EM", iteration, None)
        change = (image - point).ravel()
        if np.abs(change).max() < _TOLERANCE:
            return image, iteration, True
        images, changes = [*images[-_MEMORY:], image], [*changes[-_MEMORY:], change]
        differences = np.diff(changes, axis=0)
        mix = np.linalg.lstsq(differences @ differences.T, differences @ change, rcond=1e-13)[0]
        point = image - np.tensordot(mix, np.diff(images, axis=0), axes=1)
        try:
            next_image, next_deviance = step(point)
        except np.linalg.LinAlgError:
            next_deviance = np.inf
        if not next_deviance <= deviance + 1e-10:
            point = image
            next_image, next_deviance = step(point)
        image, deviance = next_image, next_deviance
    return image, MOST_ITERATIONS, False
