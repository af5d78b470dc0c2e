"""Items that share more than the traits: finding them, and the traits that are left once they are allowed for.

Items are merged into clusters, greatest residual first, until the correlations between clusters fit. The traits are
fitted to those alone. What a cluster's items have in common beyond the traits becomes nuisance factors.
"""

import math
from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import approximate_chi_square_tail
from fa_cli.core.spi.nuisance import balanced, capped, item_basis, nuisance_loadings
from fa_cli.core.weighted_least_squares import fit_weighted

_WEIGHT_WITHIN = 0.005
"""Of a correlation within a cluster. It settles what the correlations between clusters leave open."""
_NEGLIGIBLE = 0.02
"""Residual correlations of about this size count as noise, however many rows there are."""
_LARGEST_SHARE = 0.72
"""No cluster holds more of a trait's items than this, or too little would be left to define the trait."""
_LEAST_UNIQUE = 0.5
"""An item keeps this share of the uniqueness that it has without clusters."""
_FITS = 0.5
"""The p value at which merging may stop. It is high, since a model that is barely accepted still misses much."""
_COHERENT = 0.35
"""Two clusters merge only if they share this much of what each shares within itself."""
_MOST_LINKS = 5
"""Each pair across clusters takes a nuisance factor, and the ordinal model's time grows as their cube."""
_EXTENDING = 1.4
_FEW_LEFT = 0.42
"""Of the items. Where no more than this are outside all clusters, they may well be one too."""
_BELONGS = 1.5
"""The standard errors by which an item must share something with the rest of its cluster."""


@dataclass(frozen=True)
class Allowance:
    """On the correlation scale, with uncorrelated factors."""

    clusters: list[Array]
    loadings: Array
    shared: Array
    """The loadings of the nuisance factors, (p, k)."""
    unexplained: float
    """The root mean square correlation of errors in different clusters, beyond chance."""


def residual_maker(loadings: Array, uniquenesses: Array) -> Array:
    """P such that `rows @ P` have unit errors and nothing of the factors."""
    basis = np.linalg.qr(loadings / np.sqrt(uniquenesses)[:, None])[0]
    return np.asarray((np.eye(len(basis)) - basis @ basis.T) / np.sqrt(uniquenesses)[:, None])


def allow_for_clusters(
    correlations: Array, loadings: Array, uniquenesses: Array, noise: Array, rejected: bool | None
) -> Allowance | None:
    """None if the fit (p, m) will do. `noise` (p, p) has the sampling variances of P'RP, for `residual_maker`'s P.

    `rejected` is the verdict of the test of fit, where there is one.
    """
    kept = residual_maker(loadings, uniquenesses) * np.sqrt(uniquenesses)[:, None]
    relative = noise / np.maximum(np.outer(diagonal(kept), diagonal(kept)) + kept**2, 1e-6) + _NEGLIGIBLE**2
    # Items that are nearly free of error would otherwise decide the traits alone.
    variances = relative * np.outer(*2 * [np.maximum(uniquenesses, np.median(uniquenesses) / 2)])
    search = _Search(correlations, variances, item_basis(loadings), 1 - _LEAST_UNIQUE * uniquenesses + _NEGLIGIBLE)
    start = search.fitted(np.eye(len(loadings)), loadings)
    if start.freedom <= 0:
        return None
    # One strong pair among many items may pass the test of the whole.
    if (
        not (start.p_value < 0.02 if rejected is None else rejected)
        and search.best_merger(start)[0] < search.chance + 1
    ):
        return None
    found, simpler = (search.pruned(search.merged(each)) for each in (start, search.seeded(start)))
    if simpler.freedom > found.freedom and simpler.aic < found.aic and search.is_proper(simpler):
        found = simpler
    found = search.linked(search.completed(found))
    if not (clusters := [np.flatnonzero(key) for key in found.keys if np.count_nonzero(key) > 1]):
        return None
    loadings, shared = balanced(correlations, found.loadings, clusters)
    loadings = capped(loadings, 1 - _LEAST_UNIQUE * uniquenesses)
    shared = nuisance_loadings(correlations, loadings, shared, clusters, typical := float(np.median(relative)))
    excess = max(found.chi_square / max(found.freedom, 1) - 1, 0)
    return Allowance(clusters, loadings, shared, math.sqrt(excess * typical))


@dataclass(frozen=True)
class _Partition:
    keys: Array
    """A row for each cluster or lone item: ±1 for a member, by the sign of what it shares."""
    loadings: Array
    residuals: Array
    """In standard errors."""
    chi_square: float
    freedom: int
    """Both of the correlations between clusters."""

    @property
    def p_value(self) -> float:
        return approximate_chi_square_tail(self.chi_square, self.freedom)

    @property
    def aic(self) -> float:
        return self.chi_square - 2 * self.freedom


@dataclass(frozen=True)
class _Search:
    correlations: Array
    variances: Array
    """Of each residual."""
    basis: Array
    """`item_basis` of the fit with no clusters."""
    most_common: Array
    """Past these communalities a trait has become one item, for want of others outside the clusters."""

    @property
    def chance(self) -> float:
        """About the largest residual that chance gives."""
        return math.sqrt(2 * math.log(len(self.basis) * (len(self.basis) - 1) / 2))

    def fitted(self, keys: Array, start: Array) -> _Partition:
        (size, factors), apart = start.shape, 1 - np.eye(len(start))
        between = np.abs(keys).T @ np.abs(keys) == 0
        weights = np.where(between, 1, _WEIGHT_WITHIN * apart) / self.variances
        loadings = fit_weighted(Covariances(self.correlations), start, weights, tol=1e-3, max_iter=100).loadings[0]
        residuals = (self.correlations - loadings @ loadings.T) / np.sqrt(self.variances) * apart
        freedom = int(between.sum()) // 2 - size * factors + factors * (factors - 1) // 2
        return _Partition(keys, loadings, residuals, (residuals[between] ** 2).sum() / 2, freedom)

    def seeded(self, start: _Partition) -> _Partition:
        """With one cluster from the leading residual factor, which merging pair by pair can split or turn inside out.

        That factor is known only up to a multiple of the traits. Least absolute deviations find its sparsest form.
        """
        leading = sparse = np.linalg.eigh(start.residuals)[1][:, -1]
        for _ in range(30):
            weights = (np.abs(sparse) + 0.003) ** -0.5
            sparse = leading - start.loadings @ np.linalg.lstsq(start.loadings * weights[:, None], leading * weights)[0]
        key = np.sign(sparse) * (np.abs(sparse) > 0.45 * np.abs(sparse).max())
        return self.fitted(np.vstack([key, start.keys[key == 0]]), start.loadings) if self._allowed(key) else start

    def merged(self, found: _Partition) -> _Partition:
        while found.freedom > 0:
            evidence, keys = self.best_merger(found)
            if evidence < (1 if found.p_value < _FITS else 0.8 * self.chance):
                break
            if not self.is_proper(trial := self.fitted(keys, found.loadings)):
                break
            found = trial
        return found

    def best_merger(self, found: _Partition) -> tuple[float, Array]:
        """The greatest mean residual between two clusters, in standard errors, and the keys once they merge."""
        keys, counts = found.keys, np.abs(found.keys).sum(axis=1)
        sums, pairs = keys @ found.residuals @ keys.T, np.outer(counts, counts)
        within = diagonal(sums) / (counts * (counts - 1)).clip(1)
        evidence = (
            np.triu(np.abs(sums), 1)
            / np.sqrt(pairs)
            * (np.abs(sums) / pairs > _COHERENT * np.maximum.outer(within, within))
        )
        # Items that correlate less than the traits imply are mostly a side effect of others that correlate more.
        centres = keys @ found.loadings / counts[:, None]
        evidence *= np.where(centres @ centres.T * np.sign(sums) < -0.15, 0.5 * (pairs == 1), 1)
        # There are fewer ways to extend a cluster than to start one.
        evidence *= np.where(pairs > 1, _EXTENDING, 1)
        for place in np.argsort(-evidence, axis=None)[: np.count_nonzero(evidence)]:
            first, second = divmod(int(place), len(keys))
            if self._allowed(key := keys[first] + np.sign(sums[first, second]) * keys[second]):
                return float(evidence[first, second]), np.vstack([key, np.delete(keys, [first, second], axis=0)])
        return 0.0, keys

    def pruned(self, found: _Partition) -> _Partition:
        """Without the members and clusters that only stood in for a cluster that was found later."""
        while True:
            keys, counts = found.keys, np.abs(found.keys).sum(axis=1, keepdims=True)
            by_item = keys @ found.residuals * keys
            weak = by_item.sum(axis=1, keepdims=True) < self.chance * np.sqrt(2 * counts * (counts - 1))
            if not (stray := (weak | (by_item < _BELONGS * np.sqrt(counts - 1))) & (keys != 0)).any():
                return found
            keys = np.vstack([keys * ~stray, np.diag(stray.any(axis=0))])
            found = self.fitted(keys[keys.any(axis=1)], found.loadings)

    def completed(self, found: _Partition) -> _Partition:
        """With the few items outside all clusters as one more. The trait leans on them, which hides what they share."""
        lone = found.keys[np.count_nonzero(found.keys, axis=1) == 1].any(axis=0)
        if not 3 <= (count := lone.sum()) <= _FEW_LEFT * len(lone):
            return found
        key = lone * np.sign(found.loadings @ found.loadings[lone.argmax()])
        trial = self.fitted(np.vstack([found.keys[~found.keys[:, lone].any(axis=1)], key]), found.loadings)
        shares = key @ trial.residuals @ key > self.chance * math.sqrt(2 * count * (count - 1))
        return trial if shares and trial.freedom > 0 and self.is_proper(trial) else found

    def linked(self, found: _Partition) -> _Partition:
        """With further pairs that reach across clusters, as when each item shares something with the next."""
        for _ in range(_MOST_LINKS):
            between = np.abs(found.keys).T @ np.abs(found.keys) == 0
            evidence = found.residuals * np.sign(found.loadings @ found.loadings.T) * between
            pair = np.isin(np.arange(len(between)), divmod(evidence.argmax(), len(between)))
            if found.freedom < 2 or evidence.max() < 0.8 * self.chance:
                break
            if not self.is_proper(trial := self.fitted(np.vstack([found.keys, pair]), found.loadings)):
                break
            found = trial
        return found

    def is_proper(self, found: _Partition) -> bool:
        return bool((np.vecdot(found.loadings, found.loadings) < self.most_common).all())

    def _allowed(self, key: Array) -> bool:
        return bool(np.linalg.norm(self.basis[key != 0], 2) ** 2 <= _LARGEST_SHARE)
