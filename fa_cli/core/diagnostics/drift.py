"""What changed between two samples: how the items measure, or the people.

Both get one model, whichever method made their results: every item loads on every factor, loadings and intercepts are
equal, and the factors' means and covariances and the unique variances are each sample's own. Score tests find the
items that do not fit it, which are freed one after another (Byrne, Shavelson and Muthén 1989).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fa_cli.core.cfa.fit import fit_structure
from fa_cli.core.cfa.inference import Inference
from fa_cli.core.cfa.likelihood import Likelihood
from fa_cli.core.cfa.structure import COVARIANCE, PATH, Entries, Structure
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import chi_square_tail, normal_cdf, normal_density, normal_quantile

_STRAIGHTENINGS = 3


class Wave(NamedTuple):
    """One sample, with every item in the baseline's standard units."""

    rows: int
    means: Array
    covariances: Array
    inflation: Array
    """(2, p): the sampling variance of each item's loadings and of its mean, over that in so many normal rows."""
    ratings: Array | None
    """(p, K): the distance between an item's whole numbers, at each boundary that has answers on both sides."""
    thresholds: Array | None
    """(p, K): the normal deviates of those boundaries."""


class ItemChanges(NamedTuple):
    """All are (p,), in the baseline's standard deviations."""

    changes: Array
    noise: Array
    """With no drift, some item's change passes this at the false alarm rate."""
    p_values: Array


class Drift(NamedTuple):
    loadings: ItemChanges
    """The standard deviation of the difference that the new loadings make to an item."""
    intercepts: ItemChanges
    lengths: Array
    """The change that shuffling each item would make."""
    is_turned: Array
    factor_means: Array
    """(2, m): the change in the baseline's standard deviations, and its standard error."""
    factor_spreads: Array
    """(2, m): the logarithm of the ratio of standard deviations, and its standard error."""
    factor_covariances: Array
    """(2, m, m): the baseline's and the new."""


def boundaries(ratings: Array, deviations: Array) -> tuple[Array, Array]:
    """`Wave.ratings` and `Wave.thresholds`, from how often each whole number occurs."""
    below = ratings.cumsum(axis=1) / ratings.sum(axis=1, keepdims=True).clip(1)
    is_inner = (below > 0) & (below < 1)
    return is_inner / deviations[:, None], normal_quantile(np.where(is_inner, below, 0.5))


def drift_test(waves: Sequence[Wave], loadings: Array, phi: Array, rate: float, least: Sequence[float]) -> Drift | None:
    """The baseline comes first, and its `loadings` and `phi` say what the factors are. None if no fit is found.

    Loadings and intercepts each get half of the false alarm `rate`, and must change by their entry of `least`.
    """
    model = _TwoSamples(waves, loadings, phi)
    everywhere = np.ones(len(loadings), dtype=bool)
    try:
        for _ in range(_STRAIGHTENINGS * any(each.ratings is not None and each.ratings.any() for each in waves)):
            model.straighten(model.fitted(~everywhere, ~everywhere))
        slopes, moved = model.unequal(None, rate / 2, least[0])
        levels, _ = model.unequal(moved, rate / 2, least[1])
    except np.linalg.LinAlgError:
        return None
    found = model.found
    (before, first, _), (after, second, means) = map(model.parts, found.structure.values)
    _, spread_errors, mean_errors = model.parts(found.estimates(1).errors)
    units = diagonal(first)
    if min(units.min(), diagonal(second).min()) <= 0:
        return None
    lengths = np.sqrt(np.vecdot(before @ first, before).clip(0))
    spreads = (
        np.log(diagonal(second) / units),
        np.hypot(diagonal(spread_errors) / diagonal(second), np.sqrt(2 / waves[0].rows)),
    )
    return Drift(
        loadings=slopes,
        intercepts=levels,
        lengths=lengths,
        is_turned=np.vecdot(before @ first, after) < -0.5 * lengths**2,
        factor_means=np.array([means, mean_errors]) / np.sqrt(units),
        factor_spreads=np.array(spreads) / 2,
        factor_covariances=np.array([first, second]),
    )


class _TwoSamples:
    """The entries are the loadings by item, the factors' covariances, their means, the intercepts and uniquenesses."""

    def __init__(self, waves: Sequence[Wave], loadings: Array, phi: Array) -> None:
        self.raw, self.waves, (size, factors) = waves, list(waves), loadings.shape
        items, latent, self.pairs = np.arange(size), size + 1 + np.arange(factors), np.triu_indices(factors)
        unique = (1 - np.vecdot(loadings @ phi, loadings)).clip(0.2)
        kinds = (
            (PATH, items.repeat(factors), np.tile(latent, size), loadings.ravel()),
            (COVARIANCE, latent[self.pairs[0]], latent[self.pairs[1]], phi[self.pairs]),
            (PATH, latent, size, 0.0),
            (PATH, items, size, 0.0),
            (COVARIANCE, items, items, unique),
        )
        columns = [np.concatenate(each) for each in zip(*(np.broadcast_arrays(*kind) for kind in kinds), strict=True)]
        self.entries, self.values = Entries(size, factors, *columns[:3]), np.tile(columns[3], (2, 1))
        self.places = np.split(np.arange(len(self.entries)), np.cumsum([len(kind[1]) for kind in kinds])[:-1])
        self.of_item = self.places[0].reshape(size, factors)
        # The rows of as many items as there are factors stay as they are in the baseline, which fixes the rotation.
        left, self.anchors = loadings.copy(), []
        for _ in range(factors):
            self.anchors.append(at := int(np.vecdot(left, left).argmax()))
            left -= np.outer(left @ left[at], left[at]) / (left[at] @ left[at])

    def parts(self, values: Array) -> tuple[Array, Array, Array]:
        """One sample's loadings, factor covariances and factor means."""
        phi = np.zeros((self.entries.factors,) * 2)
        phi[self.pairs] = phi.T[self.pairs] = values[self.places[1]]
        return values[self.of_item], phi, values[self.places[2]]

    def fitted(self, own_loadings: Array, own_intercepts: Array) -> Structure:
        """With these items apart in the second sample. It starts from the last fit."""
        keys, values = np.arange(self.values.size).reshape(2, -1), self.values.copy()
        keys[0, self.of_item[self.anchors]] = keys[0, self.places[2]] = -1
        tied = np.append(self.of_item[~own_loadings], self.places[3][~own_intercepts])
        keys[1, tied], values[1, tied] = keys[0, tied], values[0, tied]
        if own_intercepts.all():
            keys[1, self.places[2]], values[1, self.places[2]] = -1, 0.0
        groups = [Likelihood(each.rows, each.means, each.covariances, None, False) for each in self.waves]
        start = Structure(self.entries, values, keys).renumbered(keys)
        self.optimum = fit_structure(start, groups, starts=1, warm=True, tol=1e-4, max_iter=200)
        if not self.optimum.search.converged:
            raise np.linalg.LinAlgError
        self.values = self.optimum.structure.values
        return self.optimum.structure

    def straighten(self, structure: Structure) -> None:
        """A rating flattens near its ends, so a change in the people alone changes its slope, and its mean unevenly.

        Taking it as a normal response cut at one sample's thresholds, undo in the other what the factors predict.
        """
        known = int(self.raw[0].ratings is None)
        own, other = self.raw[known], self.raw[1 - known]
        assert own.ratings is not None and own.thresholds is not None
        (loadings, phi, means), (_, other_phi, other_means) = (
            self.parts(structure.values[at]) for at in (known, 1 - known)
        )
        is_rating, slope = own.ratings.any(axis=1), np.vecdot(own.ratings, normal_density(own.thresholds)).clip(1e-9)
        centres = (loadings @ (other_means - means) / slope).clip(-2, 2)
        spreads = np.sqrt((1 + np.vecdot(loadings @ (other_phi - phi), loadings) / slope**2).clip(0.3, 3))
        cuts = (own.thresholds - centres[:, None]) / spreads[:, None]
        rise = np.vecdot(own.ratings, normal_cdf(own.thresholds) - normal_cdf(cuts))
        ratio = np.where(is_rating, slope * spreads / np.vecdot(own.ratings, normal_density(cuts)).clip(1e-9), 1.0)
        straight = own.means + (other.means - own.means - rise) * ratio + slope * centres
        self.waves[1 - known] = other._replace(means=straight, covariances=other.covariances * np.outer(ratio, ratio))

    def unequal(self, moved: Array | None, rate: float, least: float) -> tuple[ItemChanges, Array]:
        """Of the loadings, or of the intercepts of the items whose loadings have not `moved`, and who was freed."""
        size, kind = self.entries.items, int(moved is not None)
        freed = np.zeros(size, dtype=bool) if moved is None else moved.copy()
        tests = ItemChanges(*np.full((3, size), np.nan))
        while True:
            values = self.fitted(*((freed, np.ones(size, dtype=bool)) if moved is None else (moved, freed))).values
            self.found, (loadings, phi, _) = Inference(self.optimum, robust=False), self.parts(values[0])
            weights = np.abs(values[:, self.places[4]]) / [[each.rows] for each in self.waves]
            inflation = np.average([each.inflation[kind] for each in self.waves], axis=0, weights=weights)
            for item, places in enumerate(self.of_item if moved is None else self.places[3][:, None]):
                change = values[1, places] - values[0, places]
                if not freed[item]:
                    # Most faults weaken an item's main loading, and a test of that alone finds them sooner.
                    parts = [places, places[[np.abs(loadings[item]).argmax()]]] if len(places) > 1 else [places]
                    found = [self.found.score_test(part) for part in parts]
                    change, chance = found[0].changes, rate / size / len(parts)
                    tested = [(each.statistic / inflation[item], each.freedom) for each in found if each.statistic > 0]
                    needed = min((_critical_value(df, chance) / value for value, df in tested), default=np.nan)
                    tests.p_values[item] = min((len(parts) * chi_square_tail(*each) for each in tested), default=1)
                tests.changes[item] = np.sqrt(abs(change @ phi @ change)) if moved is None else change[0]
                if not freed[item]:
                    tests.noise[item] = abs(tests.changes[item]) * np.sqrt(needed)
            is_out = ~freed & (np.abs(tests.changes) > np.maximum(tests.noise, least))
            if not is_out.any() or freed.sum() > size / 2 - self.entries.factors:
                return tests, freed
            # An item that moved far makes others seem to move, though less.
            clearness = np.where(is_out, np.abs(tests.changes) / tests.noise, 0)
            freed |= clearness >= 0.9 * clearness.max()


def _critical_value(freedom: int, chance: float) -> float:
    """Of χ², by Wilson and Hilferty's cube root. This far into the tail it errs a little on the high side."""
    variance = 2 / (9 * freedom)
    return float(freedom * (1 - variance - normal_quantile(chance) * np.sqrt(variance)) ** 3)
