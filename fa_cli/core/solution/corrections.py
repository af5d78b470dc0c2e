"""The mean and variance of a test statistic when S is not a Pearson matrix of normal rows.

n times the discrepancy of a true model tends to a weighted sum of χ²₁, whose weights are the eigenvalues of UΓ.
Γ is the covariance of √n S, and U measures what is left of a change in S once the model is refitted (Satorra and
Bentler 1994).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.sampling import Influences
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks
from fa_cli.core.solution.tangent import Projection

_GRAM_WORK = 1e10
_GRAM_CELLS = 15_000_000
_CELLS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Traces:
    first: float
    """tr UΓ, the statistic's mean."""
    baseline: float
    """The mean variance of √n times a covariance: the scaling factor of the model of independence."""
    second: float = np.nan
    """tr (UΓ)², from products of different rows. It is half the variance of the statistic less `first`."""
    own: float = np.nan
    """The mean square of each row's product with itself, which biases the plug-in estimate upwards."""

    def plug_in_second(self, rows: int) -> float:
        """tr (UΓ̂)² with Γ̂ from this many rows, as WLSMV has it."""
        return self.second + (self.own - self.second) / rows


def complete_traces(blocks: Iterable[Array], correlations: Array, metric: Array, projection: Projection) -> Traces:
    """For complete rows (n, p) of mean 0 and mean square 1, in one pass.

    A row's influence is xx' - S, so nothing of size p x p is needed for it.
    """
    tangent, inverse, size = projection.tangent, projection.inverse_information, len(metric)
    rows, lengths, products = 0, 0.0, 0.0
    for block in (whole[part] for whole in blocks for part in chunks(len(whole), max(_CELLS_AT_ONCE // size, 200))):
        # Blocks lie column by column in memory, and so does this product.
        weighed, squares = (metric @ block.T).T, block * block
        scores, distances, totals = tangent.row_scores(weighed), np.einsum("ij,ij->i", weighed, block), squares.sum(1)
        lengths += distances @ distances / 2 - np.vdot(scores.T @ scores, inverse)
        products += totals @ totals - np.vdot(squares.T, squares.T)
        rows += len(block)
    mean = np.vdot(*projection(correlations[None])) / 2
    baseline = (products / rows - np.vdot(correlations, correlations) + size) / (size * (size - 1))
    return Traces(float(lengths / rows - mean), float(baseline))


def traces(
    influences: Influences,
    projection: Callable[[Array], tuple[Array, Array]],
    *,
    second: bool,
    workers: Workers = SERIAL,
) -> Traces:
    """From each row's influence. The `second` needs one Gram matrix, of rows or of moments, whichever are fewer."""
    size = influences.size
    upper = np.flatnonzero(np.triu(np.ones((size, size))))
    halves = np.where(upper % (size + 1), 1, 0.5).astype(np.float32)
    affordable = max(np.sqrt(_GRAM_WORK / len(upper)), _GRAM_WORK / len(upper) ** 2)
    kept = second * min(influences.rows, int(min(affordable, _GRAM_CELLS / len(upper))))
    left, right = np.empty((2, kept, len(upper)), dtype=np.float32)

    def sums(part: slice) -> Array:
        changes = influences.of(part)
        weighed, residuals = (each.reshape(len(changes), -1) for each in projection(changes))
        if (count := len(left[part])) > 0:
            left[part], right[part] = weighed[:count].take(upper, 1) * halves, residuals[:count].take(upper, 1)
        flat, own = changes.reshape(len(changes), -1), diagonal(changes)
        return np.stack([np.vecdot(weighed, residuals) / 2, np.vecdot(flat, flat) - np.vecdot(own, own)], dtype=float)

    lengths, squares = np.hstack(workers.map(sums, influences.blocks, "Test of fit"))
    first, baseline = float(lengths.mean()), float(squares.mean()) / (size * (size - 1))
    if not second:
        return Traces(first, baseline)
    gram = (left @ right.T if kept <= len(upper) else left.T @ right).astype(float)
    between = (np.vdot(gram, gram.T) - lengths[:kept] @ lengths[:kept]) / (kept * (kept - 1))
    return Traces(first, baseline, float(between), float(lengths @ lengths / len(lengths)))
