"""Which of many starts deserve an exact fit. A round here needs no p x p factorization, so it costs a few percent."""

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.likelihood.objective import likelihood
from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR

_ROUNDS, _ROUNDS_AT_THE_START = 40, 10
_MOMENTUM = 0.7
_MOST_STRETCH = 60
_SAME_PLACE = 0.15
_MOST_LEFT_TO_GAIN = 0.1
_MOST_FITTED = 10


def screened(
    correlations: Standardized, factors: int, starts: Array, known: Fits, rng: np.random.Generator
) -> tuple[Array, Array]:
    """From uniquenesses (B, p): the best few places that they lead to, apart from one `known` fit.

    Also gives how many of the starts led to the known one, and to each of those.
    """
    ends, values = _rough_fits(correlations, factors, starts, rng)
    in_reach = (values < min(values.min(), known.objective[0]) + _MOST_LEFT_TO_GAIN).sum()
    ends = np.vstack([known.uniquenesses, ends[np.argsort(values, kind="stable")[:in_reach]]])
    places: list[Array] = []
    counts = []
    while len(ends) and len(places) <= _MOST_FITTED:
        is_near = np.abs(ends - ends[0]).max(axis=1) < _SAME_PLACE
        places.append(ends[0])
        counts.append(is_near.sum())
        ends = ends[~is_near]
    return np.array(places)[1:], np.array(counts)


def _rough_fits(
    correlations: Standardized, factors: int, unique: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Uniquenesses and F after some rounds of parameter-expanded EM (Liu, Rubin and Wu 1998), with momentum."""
    unique, identity = np.maximum(unique, UNIQUENESS_FLOOR), np.eye(factors)
    ahead = loadings = 0.1 * rng.standard_normal((len(unique), factors, unique.shape[1]))
    for turn in range(_ROUNDS):
        weighted = ahead / unique[:, None]
        errors = np.linalg.inv(weighted @ ahead.mT + identity)
        spread = correlations.times(weights := errors @ weighted)
        moved = np.linalg.inv(np.linalg.cholesky(errors + spread @ weights.mT)) @ spread
        # The loadings first take the shape that suits the start, or the start would have no say in the outcome.
        if turn >= _ROUNDS_AT_THE_START:
            # EM's step falls short of Newton's by the square of the share of a residual that the factors leave.
            stretch = np.minimum((1 - np.einsum("bkj,bkj->bj", weights, ahead)) ** -2 * 0.8 + 0.2, _MOST_STRETCH)
            ratios = (1 - np.einsum("bkj,bkj->bj", moved, moved)).clip(1e-12) / unique
            unique = (unique * (ratios**stretch).clip(0.5, 2)).clip(UNIQUENESS_FLOOR, 1)
        ahead, loadings = moved + _MOMENTUM * (turn > 2) * (moved - loadings), moved
    return unique, likelihood(correlations, loadings, unique).value
