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
_MOST_LOADINGS = 1000
"""A fit takes the cube of its parameters, so past this each item keeps only its largest loadings."""


class Wave(NamedTuple):
    """One sample, with every item in the baseline's standard units."""

    rows: int
    means: Array
    covariances: Array
    inflation: Array
    """(2, p): the sampling variance of each item's loadings and of its mean, over that in so many normal rows."""
    ratings: Array | None = None
    """(p, K): the distance between an item's whole numbers, at each boundary that has answers on both sides."""
    thresholds: Array | None = None
    """(p, K): the normal deviates of those boundaries."""


class ItemChanges(NamedTuple):
    """All are (p,), in the baseline's standard deviations."""

    changes: Array
    noise: Array
    """With no drift, some item's change passes this at the false alarm rate."""
    reach: Array
    """The same for a change in the main loading alone: what the test can find."""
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
        loadings=slopes._replace(changes=np.abs(slopes.changes)),
        intercepts=levels,
        lengths=lengths,
        is_turned=np.vecdot(before @ first, after) < -0.5 * lengths**2,
        factor_means=np.array([means, mean_errors]) / np.sqrt(units),
        factor_spreads=np.array(spreads) / 2,
        factor_covariances=np.array([first, second]),
    )


class _TwoSamples:
    """The entries are each item's loadings, largest first, then Φ, the factors' means, intercepts and uniquenesses."""

    def __init__(self, waves: Sequence[Wave], loadings: Array, phi: Array) -> None:
        self.raw, self.waves, (size, factors) = waves, list(waves), loadings.shape
        items, latent, self.pairs = np.arange(size), size + 1 + np.arange(factors), np.triu_indices(factors)
        unique = (1 - np.vecdot(loadings @ phi, loadings)).clip(0.2)
        each = factors if loadings.size <= _MOST_LOADINGS else max(min(_MOST_LOADINGS // size, factors // 2), 1)
        self.cells = items[:, None], np.argsort(-np.abs(loadings), kind="stable")[:, :each]
        kinds = (
            (PATH, items.repeat(each), latent[self.cells[1]].ravel(), loadings[self.cells].ravel()),
            (COVARIANCE, latent[self.pairs[0]], latent[self.pairs[1]], phi[self.pairs]),
            (PATH, latent, size, 0.0),
            (PATH, items, size, 0.0),
            (COVARIANCE, items, items, unique),
        )
        columns = [np.concatenate(parts) for parts in zip(*(np.broadcast_arrays(*kind) for kind in kinds), strict=True)]
        self.entries, self.values = Entries(size, factors, *columns[:3]), np.tile(columns[3], (2, 1))
        self.places = np.split(np.arange(len(self.entries)), np.cumsum([len(kind[1]) for kind in kinds])[:-1])
        self.of_item = self.places[0].reshape(size, each)
        self.anchors = self.of_item[_distinct_rows(loadings)].ravel()
        if each < factors:
            # The zeros fix the rotation, and each factor needs only a unit.
            sizes = np.abs(loadings[self.cells]).ravel()
            self.anchors = np.array([(sizes * (self.cells[1].ravel() == at)).argmax() for at in range(factors)])

    def parts(self, values: Array) -> tuple[Array, Array, Array]:
        """One sample's loadings, factor covariances and factor means."""
        loadings, phi = np.split(np.zeros((self.entries.size - 1, self.entries.factors)), [self.entries.items])
        loadings[self.cells] = values[self.of_item]
        phi[self.pairs] = phi.T[self.pairs] = values[self.places[1]]
        return loadings, phi, values[self.places[2]]

    def fitted(self, own_loadings: Array, own_intercepts: Array) -> Structure:
        """With these items apart in the second sample. It starts from the last fit."""
        keys, values = np.arange(self.values.size).reshape(2, -1), self.values.copy()
        keys[0, self.anchors] = keys[0, self.places[2]] = -1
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
        tests = ItemChanges(*(rows := np.full((4, size), np.nan)))
        while True:
            values = self.fitted(*((freed, np.ones(size, dtype=bool)) if moved is None else (moved, freed))).values
            self.found, phi = Inference(self.optimum, robust=False), self.parts(values[0])[1]
            weights = np.abs(values[:, self.places[4]]) / [[each.rows] for each in self.waves]
            inflation = np.average([each.inflation[kind] for each in self.waves], axis=0, weights=weights)
            for item, places in enumerate(self.of_item if moved is None else self.places[3][:, None]):
                metric = phi[np.ix_(*[self.cells[1][item]] * 2)] if moved is None else np.ones((1, 1))
                if freed[item]:
                    # A score test overstates a gross change and its noise alike, so the two must shrink together.
                    change = _size(values[1, places] - values[0, places], metric)
                    if abs(change) < abs(tests.changes[item]):
                        rows[1:3, item] *= abs(change / tests.changes[item])
                    tests.changes[item] = change
                else:
                    rows[:, item] = self._tested(places, metric, inflation[item], rate / size)
            is_out = ~freed & (np.abs(tests.changes) > np.maximum(tests.noise, least))
            if not is_out.any() or freed.sum() > size / 2 - self.entries.factors:
                return tests, freed
            # An item that moved far makes others seem to move, though less.
            clearness = np.where(is_out, np.abs(tests.changes) / tests.noise, 0)
            freed |= clearness >= 0.9 * clearness.max()

    def _tested(self, places: Array, metric: Array, inflation: float, chance: float) -> tuple[float, ...]:
        """One item's `ItemChanges`. Most faults weaken the main loading, and a test of that alone finds them sooner."""
        found = [self.found.score_test(places[:count]) for count in sorted({len(places), 1})]
        if found[0].statistic <= 0:
            return 0.0, np.nan, np.nan, 1.0
        # How many times larger each change would have to be for its test to fail.
        needed = [np.sqrt(_critical_value(df, chance / len(found)) * inflation / value) for value, df, _ in found]
        change, main = _size(found[-1].changes, metric), _size(found[0].changes, metric[:1, :1])
        p_value = len(found) * min(chi_square_tail(value / inflation, df) for value, df, _ in found)
        return change, abs(change) * min(needed), abs(main) * needed[0], p_value


def _size(change: Array, metric: Array) -> float:
    """What a change does to an item. That of one number keeps its sign."""
    return float(np.sqrt(abs(change @ metric @ change)) * (np.sign(change[0]) if len(change) == 1 else 1))


def _distinct_rows(loadings: Array) -> list[int]:
    """As many long and unlike rows as there are factors. Keeping these as they are fixes the rotation."""
    left, rows = loadings.copy(), []
    for _ in loadings.T:
        rows.append(at := int(np.vecdot(left, left).argmax()))
        left -= np.outer(left @ left[at], left[at]) / (left[at] @ left[at])
    return rows


def _critical_value(freedom: int, chance: float) -> float:
    """Of χ², by Wilson and Hilferty's cube root. This far into the tail it errs a little on the high side."""
    variance = 2 / (9 * freedom)
    return float(freedom * (1 - variance - normal_quantile(chance) * np.sqrt(variance)) ** 3)
