"""Dividing what the items of a cluster share between the traits and nuisance factors."""

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation

_RIVAL_SHARES = (0.2, 0.35)
"""Of a trait's items. A smaller cluster is the odd one out, and a larger one has as good a claim as the rest."""
_SMALL_PART = 0.15
_CAUTION = 0.12
"""A trait midway between two parts is put this much further from both, to cover the less reliable one too."""
_MOST_SHARED = 0.95


def nuisance_loadings(errors: Array, members: Array, size: int, edge: float) -> Array:
    """Principal axes (size, k) of the covariances of some items' `errors`: one for each eigenvalue above `edge`."""
    diagonal(errors)[...] = diagonal(errors).clip(1e-3)
    reduced = to_correlation(errors)
    count = int(np.clip((np.linalg.eigvalsh(reduced) > edge).sum(), 1, len(members) // 2))
    diagonal(reduced)[...] = np.abs(reduced - np.eye(len(members))).max(axis=1)
    for _ in range(20):
        values, vectors = np.linalg.eigh(reduced)
        axes = vectors[:, -count:] * np.sqrt(values[-count:].clip(0))
        axes *= np.sqrt(_MOST_SHARED / np.vecdot(axes, axes).clip(_MOST_SHARED))[:, None]
        diagonal(reduced)[...] = np.vecdot(axes, axes)
    loadings = np.zeros((size, count))
    loadings[members] = axes * np.sqrt(diagonal(errors))[:, None]
    return loadings


def item_basis(loadings: Array) -> Array:
    """An orthonormal basis of the traits in which items count about equally, but for those that hardly load."""
    return np.asarray(np.linalg.qr(loadings / np.linalg.norm(loadings, axis=1, keepdims=True).clip(0.2))[0])


def balanced(correlations: Array, loadings: Array, clusters: list[Array]) -> tuple[Array, Array]:
    """Traits that lie midway between a large cluster and the other items, and nuisance factors for those others.

    Two parts of a scale cannot show which of them has something besides the trait: one's loadings may grow as the
    other's shrink. Intervals for the trait midway also cover either part's own. Three parts do show it, and a small
    cluster is taken to be the odd one.
    """
    size, shared = len(loadings), np.empty((len(loadings), 0))
    members = np.array([np.isin(np.arange(size), cluster) for cluster in clusters])
    for at in np.argsort(-members.sum(axis=1), kind="stable"):
        inside, basis = members[at], item_basis(loadings)
        shares, directions = np.linalg.eigh(basis[inside].T @ basis[inside])
        # The traits of which this cluster holds a large share, as columns of unit length.
        held = basis @ directions[:, shares > _RIVAL_SHARES[0]]
        if inside.sum() < 3 or not held.size:
            continue
        axes = np.linalg.qr(loadings[inside].T @ held[inside])[0]
        by_cluster = members @ (held**2).mean(axis=1)
        rival = np.where(np.arange(len(members)) == at, 0, by_cluster)
        sizes = np.linalg.norm(held, axis=1)
        left = correlations - loadings @ loadings.T - shared @ shared.T
        parts = inside, ~inside & (sizes > np.median(sizes[inside]) / 2), members[rival.argmax()]
        own, others, second = (_log_excess(left[np.ix_(part, part)], loadings[part] @ axes) for part in parts)
        if min(rival.max(), 1 - by_cluster[at] - rival.max()) > _SMALL_PART and second.trace() > 0.4 * own.trace():
            continue
        shifts, turn = np.linalg.eigh(np.interp(shares[-1], _RIVAL_SHARES, (0, 1)) * (own - others) / 2)
        axes, shifts = axes @ turn[:, shifts > 0.01], shifts[shifts > 0.01]
        along = loadings @ axes
        loadings = loadings + along * np.expm1((np.where(inside, 0.5, -0.5) - _CAUTION)[:, None] * shifts) @ axes.T
        shared = np.hstack([shared, along * ~inside[:, None] * np.sqrt(-np.expm1(-(1 + 2 * _CAUTION) * shifts))])
    return loadings, shared


def _log_excess(residuals: Array, loadings: Array) -> Array:
    """log(I + K), where ΛKΛ' fits the residuals off the diagonal: how much more the items share than Λ implies."""
    inverse, excess = np.linalg.pinv(loadings), np.zeros((loadings.shape[1],) * 2)
    for _ in range(10):
        diagonal(residuals)[...] = np.vecdot(loadings @ excess, loadings)
        excess = inverse @ residuals @ inverse.T
    values, vectors = np.linalg.eigh(excess)
    return np.asarray((vectors * np.log1p(values.clip(0))) @ vectors.T)
