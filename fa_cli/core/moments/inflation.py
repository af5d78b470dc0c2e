"""How much more each item's loadings vary from sample to sample than normal theory says."""

import numpy as np

from fa_cli.core.moments.sampling import Influences
from fa_cli.core.numerics.arrays import Array


def sampling_inflation(rows: Array, loadings: Array) -> Array:
    """The sandwich variance of each item's slope on its factors, over its normal-theory value.

    `rows` are standardized, with NaN for missing cells. With f what the other items say of an item's common part, and e
    what f leaves of the item, that is the mean of e²f² over the product of their mean squares.
    """
    items, others = np.array(rows.T, order="C"), loadings @ loadings.T - np.diag(np.vecdot(loadings, loadings))
    items[absent := np.isnan(items)] = 0
    common = others @ items
    common[absent] = 0
    spreads = np.vecdot(common, common).clip(1e-100)
    errors = items - common * (np.vecdot(common, items) / spreads)[:, None]
    common *= errors
    ratios = np.vecdot(common, common) * (len(rows) - absent.sum(1)) / spreads / np.vecdot(errors, errors).clip(1e-100)
    # Fourth moments are noisy, and the items of one survey are much alike.
    return np.asarray((ratios + ratios.mean()) / 2)


def cross_loading_inflation(loadings: Array, uniquenesses: Array, rows: Array | Influences) -> float:
    """The mean likelihood ratio of a cross-loading that is truly zero, which is 1 for Pearson's S of normal rows.

    The model is a standardized dense fit, with Λ'Ψ⁻¹Λ diagonal. `rows` are complete and standardized, or influences.
    The score of an item's loadings is its residual times the whitened factor scores, and that of its cross-loadings
    is the part at right angles to its own direction. This is its variance, over the normal-theory one.
    """
    weighted = loadings / uniquenesses[:, None]
    strengths = np.vecdot(weighted.T, loadings.T).clip(1e-12)
    weights, own = weighted / np.sqrt(strengths * (1 + strengths)), loadings * np.sqrt(1 + 1 / strengths)
    own /= np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12)
    if isinstance(rows, Influences):
        metric = np.diag(1 / uniquenesses) - weighted / strengths @ weighted.T
        scores = (metric @ (block @ weights) for block in rows)
        variances = sum((np.vecdot(each, each) - np.vecdot(each, own) ** 2).sum(axis=0) for each in scores) / rows.rows
    else:
        residuals, factors = rows / uniquenesses - rows @ weighted / strengths @ weighted.T, rows @ weights
        variances = (residuals**2 * (np.vecdot(factors, factors)[:, None] - (factors @ own.T) ** 2)).mean(axis=0)
    normal = (1 / uniquenesses - weighted**2 @ (1 / strengths)) * max((strengths > 1e-6).sum() - 1, 1)
    ratios = variances / normal.clip(1e-12)
    # One item that is nearly a factor, or that hardly varies, must not set the price of every loading.
    median = np.sort(ratios)[(len(ratios) - 1) // 2 : len(ratios) // 2 + 1].mean()
    return max(float(np.minimum(ratios, 3 * median).mean()), 1.0)
