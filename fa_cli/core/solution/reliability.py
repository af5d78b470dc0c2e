"""The reliability of each factor's scale: the sum of its items, each keyed by the sign of its loading."""

from dataclasses import dataclass, replace

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import normal_density
from fa_cli.core.solution.categories import Categories

LEAST_LOADING = 0.3
_STRONGEST = 0.995
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class Summands:
    """Items as they enter a sum."""

    correlations: Array
    """(p, p), as observed. For ordinal items, they are of the latent responses."""
    deviations: Array
    categories: Categories | None = None

    @property
    def latent(self) -> "Summands":
        """The standardized variables that the correlations are of."""
        return Summands(self.correlations, np.ones(len(self.deviations)))

    def share(self, keys: Array, common: Array) -> float:
        """Any omega: the share of the variance of one keyed sum (p,) that is due to `common`, a part of R (p, p)."""
        if len(at := np.flatnonzero(keys)) < 2:
            return np.nan
        keys, parts = keys[at], np.stack([each[np.ix_(at, at)] for each in (common, self.correlations)])
        if self.categories is not None:
            own = replace(self.categories, **{name: each[at] for name, each in vars(self.categories).items()})
            true, whole = answer_sums(keys, own, self.deviations[at] ** 2, parts)[0]
            return float(true / whole)
        true, whole = (weights := keys * self.deviations[at]) @ parts @ weights
        return float(true / whole) if whole > 0 else np.nan


def scale_keys(standardized_loadings: Array) -> Array:
    """(p, m) of -1, 0 and 1. An item goes to the factor of its largest loading, if that reaches `LEAST_LOADING`."""
    sizes = np.abs(standardized_loadings).round(6)
    home = np.arange(sizes.shape[1]) == sizes.argmax(axis=1)[:, None]
    return np.asarray(np.sign(standardized_loadings).astype(int) * (home & (sizes >= LEAST_LOADING)))


def alpha(keys: Array, item_variances: Array, scale_variances: Array) -> Array:
    """Cronbach's alpha. NaN for a scale of fewer than two items."""
    items = np.abs(keys).sum(axis=0)
    return np.asarray(omega(keys, item_variances, scale_variances) * items / np.maximum(items - 1, 1))


def omega(keys: Array, uniquenesses: Array, scale_variances: Array) -> Array:
    """McDonald's omega total: the share of a scale's variance that is not unique. NaN under two items."""
    usable = (np.abs(keys).sum(axis=0) > 1) & (scale_variances > 0)
    return np.asarray(1 - uniquenesses @ np.abs(keys) / np.where(usable, scale_variances, np.nan))


def answer_sums(keys: Array, categories: Categories, variances: Array, parts: Array) -> tuple[Array, Array, Array]:
    """The two terms of Green and Yang's omega: a sum's covariance with that of parallel items, and its variance.

    `variances` are those of the answers, while the `parts` (2, p, p), ΛΦΛ' and R, are of the latent responses. Where
    two of those correlate ρ, their answers have the covariance Σ aₙbₙρⁿ, with a and b their Hermite coefficients.
    The slopes of both terms in the parts and in the thresholds come after them.
    """
    latent = parts.clip(-_STRONGEST, _STRONGEST)
    diagonal(latent[1])[...] = 0.0
    cuts = np.nan_to_num(categories.thresholds)
    term = keys[:, None] * np.nan_to_num(np.diff(categories.values)) * normal_density(cuts)
    sums, by_part, by_cut = np.array([0.0, variances.sum()]), np.zeros_like(latent), np.zeros((2, *cuts.shape))
    before, lower, order = np.zeros_like(cuts), np.ones_like(latent), 1
    while np.abs(lower).max() > _NEGLIGIBLE:
        own = np.where(categories.continuous, keys * np.sqrt(variances) * (order == 1), term.sum(axis=1) / order**0.5)
        by_part += order * np.outer(own, own) * lower
        lower, (term, before) = lower * latent, ((cuts * term - (order - 1) ** 0.5 * before) / order**0.5, term)
        sums += (partners := lower @ own) @ own
        by_cut -= 2 * partners[:, :, None] * term
        order += 1
    diagonal(by_part[1])[...] = 0.0
    return sums, by_part, by_cut
