"""Dividing what the items of a cluster share between the traits and nuisance factors."""

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation

_RIVAL_SHARES = (0.2, 0.35)
"""Of a trait's items. A smaller cluster is the odd one out, and a larger one has as good a claim as the rest."""
_SMALL_PART = 0.15
_CAUTION = 0.12
"""A trait midway between two parts is put this much further from both, to cover the less reliable one too."""
_MOST_SHARED = 0.95


def capped(loadings: Array, most: Array | float) -> Array:
    """With each row shortened, where need be, to this sum of squares."""
    return np.asarray(loadings * np.sqrt(most / np.vecdot(loadings, loadings).clip(most))[:, None])


def nuisance_loadings(
    correlations: Array, loadings: Array, shared: Array, clusters: list[Array], noise: float
) -> Array:
    """`shared` (p, k), and further factors for what each cluster's errors have in common.

    `noise` is the sampling variance of a correlation between errors.
    """
    room = _MOST_SHARED * (1 - np.vecdot(loadings, loadings))
    for sets in (clusters, _joined(clusters)):
        found = shared
        for members in sets:
            known = np.hstack([loadings, found])[members]
            axes = _principal_axes(correlations[np.ix_(members, members)] - known @ known.T, noise)
            found = np.hstack([found, np.eye(len(loadings))[:, members] @ axes])
        # An item in several clusters may have too little variance for a factor each. Joined, they can share factors.
        if (np.vecdot(found, found) < room + 1e-9).all():
            break
    return capped(found, room)


def _joined(clusters: list[Array]) -> list[Array]:
    """With those that overlap as one."""
    apart: list[set[int]] = []
    for members in map(set, clusters):
        touching = [each for each in apart if each & members]
        apart = [*(each for each in apart if not each & members), members.union(*touching)]
    return [np.array(sorted(each)) for each in apart]


def _principal_axes(errors: Array, noise: float) -> Array:
    """Of some errors' covariances: one for each eigenvalue that is beyond chance."""
    diagonal(errors)[...] = diagonal(errors).clip(1e-3)
    reduced, size = to_correlation(errors), len(errors)
    count = int(np.clip((np.linalg.eigvalsh(reduced) > 1 + 2 * np.sqrt(size * noise)).sum(), 1, size // 2))
    diagonal(reduced)[...] = np.abs(reduced - np.eye(size)).max(axis=1)
    for _ in range(20):
        values, vectors = np.linalg.eigh(reduced)
        axes = capped(vectors[:, -count:] * np.sqrt(values[-count:].clip(0)), _MOST_SHARED)
        diagonal(reduced)[...] = np.vecdot(axes, axes)
    return np.asarray(axes * np.sqrt(diagonal(errors))[:, None])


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
