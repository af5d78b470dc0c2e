"""Binary data with P(A_ij = 1) = f(intercept_j + [ZBY']_ij), for the logistic or the normal f.

The first estimate is Chen and Xu's: threshold the singular values to estimate the probabilities, and apply
the link. Every n x d array is made a block of rows at a time, so that a sparse matrix stays sparse.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy import special

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.eigen import first_guess, leading_eigenpairs, worth_iterating
from fa_cli.core.numerics.workers import Workers, chunks
from fa_cli.core.vsp.matrix import Centred
from fa_cli.core.vsp.svd import Svd, from_product, truncated_svd

_CLIP = 1e-4
_CELLS_IN_BLOCK = 50_000
_MOST_KEPT = 400
_WEAKEST = 0.01
"""A factor that moves the linear predictor by less than this (root mean square) is empty."""

_Block = TypeVar("_Block")


@dataclass(frozen=True)
class Linked:
    svd: Svd
    """Of the linear predictor less its column means."""
    intercepts: Array
    converged: bool = True
    iterations: int = 0
    items: Array | None = None
    modes: Array | None = None
    """Of a refined fit: intercepts and slopes for standard normal scores, and each row's most probable scores."""


@dataclass(frozen=True, eq=False)
class Binary:
    """A dense matrix of 0, 1 and NaN, or a CSR matrix of 0 and 1, with its link."""

    values: Any
    link: str
    workers: Workers

    def over_blocks(self, work: Callable[[slice], _Block], width: int = 0) -> Any:
        rows, columns = self.values.shape
        return self.workers.stream(work, chunks(rows, max(_CELLS_IN_BLOCK // max(columns, width), 32)))

    def signs(self, part: slice) -> Array:
        """1 for a one, -1 for a zero and 0 for a missing cell."""
        block = self.values[part]
        signs: Array = 2 * (block if isinstance(block, np.ndarray) else block.toarray()) - 1
        signs[np.isnan(signs)] = 0
        return signs

    def derivatives(self, signs: Array, predictor: Array) -> tuple[Array, Array]:
        """Each cell's slope of the log-likelihood, and its curvature negated."""
        margin = signs * predictor
        if self.link == "logit":
            miss = 0.5 - 0.5 * np.tanh(0.5 * margin)
            return signs * miss, signs * signs * miss * (1 - miss)
        mills = np.sqrt(2 / np.pi) / special.erfcx(-margin / np.sqrt(2))
        return signs * mills, signs * signs * mills * (mills + margin)

    def deviance(self, fit: Linked) -> float:
        """-2 log-likelihood for each observed cell."""
        log_chance = special.log_expit if self.link == "logit" else special.log_ndtr

        def of(part: slice) -> Array:
            signs = self.signs(part)
            margins = signs * (fit.svd.left[part] * fit.svd.values @ fit.svd.right.T + fit.intercepts)
            return np.array([log_chance(margins[signs != 0]).sum(), np.count_nonzero(signs)])

        total, cells = np.sum(list(self.over_blocks(of)), axis=0)
        return float(-2 * total / cells)


def thresholded(data: Binary, rank: int) -> Linked:
    """Chen and Xu's estimate of the intercepts (d,) and of ZBY', of the given rank, for n x d data."""
    rows, columns = data.values.shape
    chances = _probabilities(data, rank)
    inverse = special.logit if data.link == "logit" else special.ndtri

    def predictor(part: slice) -> Array:
        return np.asarray(inverse(np.clip(chances.left[part] * chances.values @ chances.right.T, _CLIP, 1 - _CLIP)))

    intercepts = sum(data.over_blocks(lambda part: predictor(part).sum(axis=0))) / rows

    def gram_times(vectors: Array | None) -> Array:
        def of(part: slice) -> Array:
            block = predictor(part) - intercepts
            return np.asarray((block.T if vectors is None else vectors @ block.T) @ block)

        return np.asarray(sum(data.over_blocks(of)))

    if columns > 600 and worth_iterating(columns, rank + 2):
        right = leading_eigenpairs(gram_times, first_guess(columns, rank)[None], rank, tol=1e-8)[1][0, :rank].T
    else:
        right = np.linalg.eigh(gram_times(None))[1][:, : -rank - 1 : -1]
    left = np.concatenate(list(data.over_blocks(lambda part: (predictor(part) - intercepts) @ right)))
    return Linked(without_empty_factors(from_product(left, right)), intercepts)


def _probabilities(data: Binary, rank: int) -> Svd:
    """The singular values that noise cannot reach, and at least rank + 1 of them."""
    values, share = data.values, 1.0
    if isinstance(values, np.ndarray) and (missing := np.isnan(values)).any():
        # Filling with the column's mean has the expectation of filling with 0 and rescaling, and less noise.
        means, share = np.nanmean(values, axis=0), 1 - missing.mean()
        values = means + np.where(missing, 0.0, values - means) / share
    matrix, most = Centred(values, workers=data.workers), min(*values.shape, _MOST_KEPT)
    threshold = 1.01 * np.sqrt(values.shape).sum() / 2 / np.sqrt(share)
    svd = truncated_svd(matrix, min(rank + 1, most))
    while svd.following > threshold and len(svd.values) < most:
        svd = truncated_svd(matrix, min(2 * len(svd.values), most))
    return svd.leading(max(rank + 1, int((svd.values > threshold).sum())))


def without_empty_factors(svd: Svd) -> Svd:
    floor = _WEAKEST * np.sqrt(len(svd.left) * len(svd.right))
    return svd._replace(values=np.where(svd.values > floor, svd.values, 0.0))
