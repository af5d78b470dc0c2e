"""Each row's influence on the moments that WLSMV fits."""

from collections.abc import Iterator

import numpy as np

from fa_cli.core.cfa.least_squares import MomentLayout
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.latent_influence import first_step_influences, polyserial_influences
from fa_cli.core.moments.correlations.newton import best_correlations
from fa_cli.core.moments.sampling import latent_influences
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import normal_cdf, normal_density

_MOST_SKEW, _MOST_KURTOSIS, _MOST_JOINT_KURTOSIS = 1.0, 2.0, 1.15


def far_from_normal(rows: Cases) -> Array:
    """A mask of the columns that WLSMV must not take to be normal. All are, if rows tend to be extreme as a whole."""
    standardized, present = np.nan_to_num(rows.standard_scores()), 1.0 - np.isnan(rows.values)
    counts, squares = rows.products(present).clip(1), standardized**2
    joint = rows.products(squares) / counts / (1 + 2 * (rows.products(standardized) / counts) ** 2)
    skew, kurtosis = rows.total(squares * standardized) / diagonal(counts), 3 * diagonal(joint) - 3
    together = joint[np.triu(counts > 1, 1)]
    is_joint = together.sum() > _MOST_JOINT_KURTOSIS * len(together)
    return np.asarray((np.abs(skew) > _MOST_SKEW) | (kurtosis > _MOST_KURTOSIS) | is_joint)


def with_two_step_pearson(correlations: Array, rows: Cases, continuous: Array) -> Array:
    """With those among continuous items as likely as can be, given each item's own mean and variance.

    The others are estimated in that way too. Without gaps this is Pearson's correlation.
    """
    z, present = np.nan_to_num(rows.standard_scores(continuous)), 1.0 - np.isnan(rows.values[:, continuous])
    at, own = np.nonzero(np.triu(counts := rows.products(present), 1)), rows.weighted(z * z).T @ present
    products, squares = rows.products(z)[at] / counts[at], (own + own.T)[at] / counts[at]

    def derivatives(which: Array, rho: Array) -> tuple[Array, Array]:
        score = rho * (1 - rho**2 - squares[which]) + (1 + rho**2) * products[which]
        return score, 3 * rho**2 - 1 + squares[which] - 2 * rho * products[which]

    found, (i, j) = correlations.copy(), (continuous[at[0]], continuous[at[1]])
    found[i, j] = found[j, i] = best_correlations(derivatives, correlations[i, j])
    return found


def moment_influences(
    cases: Cases,
    layout: MomentLayout,
    cuts: Array,
    thresholds: Array,
    correlations: Array,
    units: Array,
    *,
    normal: bool,
) -> Iterator[Cases]:
    """In pieces (rows, moments). An answer up to its `cut` lies below that threshold.

    `units` are the continuous items' standard deviations, and 1 for the others. `normal` takes those items to be
    normal, as Muthén (1984) does.
    """
    ordinal, own, (i, j) = np.flatnonzero(layout.is_ordinal), layout.continuous, layout.pairs
    influences = latent_influences(cases, ordinal.tolist(), correlations, normal)
    rows, standardized = cases.values, cases.having(cases.standard_scores(own))
    steps, present = first_step_influences(standardized, normal=normal), ~np.isnan(rows)
    replaced = _classical(rows, layout, standardized, steps, correlations) if normal and len(own) else None
    shares, slopes = (
        normal_cdf(thresholds),
        len(rows) / normal_density(thresholds) / cases.total(present)[layout.cut_items],
    )
    for part in influences.blocks:
        block = influences.of(part)
        if replaced is not None:
            block[:, :, own], block[:, own] = replaced[part], replaced[part].mT
        pairs = block.reshape(len(block), -1).take(i * len(units) + j, axis=1)
        if len(own):
            spread = np.zeros((len(block), len(units)))
            spread[:, own] = steps[1, part]
            pairs = (pairs + correlations[i, j] * (spread[:, i] + spread[:, j])) * (units[i] * units[j]) * (pairs != 0)
        below = ((rows[part, layout.cut_items] <= cuts) - shares) * present[part, layout.cut_items] * slopes
        singles = below, steps[0, part] * units[own], steps[1, part] * 2 * units[own] ** 2
        yield cases[part].having(np.hstack([*singles, pairs], dtype=np.float32))


def _classical(rows: Array, layout: MomentLayout, standardized: Cases, steps: Array, correlations: Array) -> Array:
    """(n, p, q): the influences on the correlations of every item with each continuous one, all from their scores."""
    own, found = layout.continuous, np.zeros((*rows.shape, len(layout.continuous)), dtype=np.float32)
    for item in np.flatnonzero(layout.is_ordinal):
        codes = np.where(np.isnan(rows[:, item]), -1, np.unique(rows[:, item], return_inverse=True)[1])
        found[:, item] = polyserial_influences(standardized, codes, correlations[item, own], True, steps)
    for at, item in enumerate(own):
        x, y, rho = (
            standardized.values[:, [at]],
            standardized.values,
            np.where(own == item, 0.0, correlations[item, own]),
        )
        first, second = (x - rho * y) / (1 - rho**2), (y - rho * x) / (1 - rho**2)
        score = np.nan_to_num(first * second + rho / (1 - rho**2))
        weighted = standardized.weighted(score)
        slopes = np.nansum(weighted * np.array([[first, x * first - 1], [second, y * second - 1]]), axis=2)[:, :, None]
        moved = (slopes[0] * steps[:, :, [at]] + slopes[1] * steps).sum(axis=0)
        found[:, item] = (score * len(rows) - moved) / (weighted * score).sum(axis=0).clip(1e-9)
    return found
