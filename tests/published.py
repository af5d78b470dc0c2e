"""Adachi's algorithms as published, with no acceleration: oracles for the tests, and baselines for the benchmarks."""

import numpy as np


def principal_start(covariances, factors):
    values, vectors = np.linalg.eigh(covariances)
    loadings = vectors[:, -factors:] * np.sqrt(values[-factors:])
    return loadings, np.sqrt(np.diag(covariances) - (loadings**2).sum(axis=1))


def from_rows(rows, factors, steps):
    """The alternation on centred rows: Z from the SVD of XB, then B from X'Z/n. Gives Λ, Ψ and the loss."""
    n = len(rows)
    loadings, deviations = principal_start(rows.T @ rows / n, factors)
    for _ in range(steps):
        left, _, right = np.linalg.svd(rows @ np.hstack([loadings, np.diag(deviations)]), full_matrices=False)
        scores = np.sqrt(n) * left @ right
        covariances = rows.T @ scores / n
        loadings, deviations = covariances[:, :factors], np.diag(covariances[:, factors:])
    errors = rows - scores @ np.hstack([loadings, np.diag(deviations)]).T
    return loadings, deviations**2, (errors**2).sum() / n


def step_from_matrix(root, loadings, deviations):
    """X'F/n and diag X'U/n from S = root root' alone, for one model or a stack."""
    both = np.concatenate([root.T @ loadings, root.T * deviations[..., None, :]], axis=-1)
    values, vectors = np.linalg.eigh(both @ both.mT)
    half = root @ vectors / np.maximum(values, 1e-16)[..., None, :] ** 0.25
    return half @ (half.mT @ loadings), np.vecdot(half, half) * deviations


def from_matrix(covariances, factors, finished, most_steps=20_000):
    """The alternation from S, until `finished(uniquenesses)`. Gives Λ, Ψ and the number of steps."""
    root = np.linalg.cholesky(covariances)
    loadings, deviations = principal_start(covariances, factors)
    steps = 0
    while steps < most_steps and not finished(deviations**2):
        loadings, deviations = step_from_matrix(root, loadings, deviations)
        steps += 1
    return loadings, deviations**2, steps


def loss(covariances, loadings, uniquenesses, factor_correlations=None):
    """tr S + tr Σ - 2 tr (S^½ Σ S^½)^½."""
    phi = np.eye(loadings.shape[1]) if factor_correlations is None else factor_correlations
    implied = loadings @ phi @ loadings.T + np.diag(uniquenesses)
    root = np.linalg.cholesky(covariances)
    return np.trace(covariances + implied) - 2 * np.sqrt(np.linalg.eigvalsh(root.T @ implied @ root).clip(0)).sum()


def with_cardinality(covariances, factors, cardinality, rng, starts=50, tol=1e-7):
    """The lowest loss of random starts, each run until its loss falls by less than `tol`. They run as one stack."""
    root, variables = np.linalg.cholesky(covariances), len(covariances)

    def sparse(values):
        cut = np.partition(np.abs(values).reshape(len(values), -1), -cardinality, axis=1)[:, -cardinality]
        return np.where(np.abs(values) >= cut[:, None, None], values, 0.0)

    loadings = sparse(rng.uniform(-0.7, 0.7, (starts, variables, factors)))
    deviations = rng.uniform(0.3, 0.9, (starts, variables))
    last, best = np.full(starts, np.inf), np.inf
    while len(last):
        loadings, deviations = step_from_matrix(root, loadings, deviations)
        loadings = sparse(loadings)
        losses = np.trace(covariances) - (loadings**2).sum(axis=(1, 2)) - (deviations**2).sum(axis=1)
        best, going = min(best, losses.min()), last - losses > tol
        loadings, deviations, last = loadings[going], deviations[going], losses[going]
    return best
