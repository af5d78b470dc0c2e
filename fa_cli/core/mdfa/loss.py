"""The MDFA loss with the factor scores eliminated: tr S + tr Σ - 2 tr (S^½ Σ S^½)^½."""

import numpy as np

from fa_cli.core.arrays import Array


def loss_and_transport(root: Array, loadings: Array, deviations: Array) -> tuple[Array, Array]:
    """The loss of each model, and T = S^½ (S^½ Σ S^½)^-½ S^½, for S = root root' and Σ = ΛΛ' + D²."""
    both = np.concatenate([root.mT @ loadings, root.mT * deviations[:, None, :]], axis=2)
    values, vectors = np.linalg.eigh(both @ both.mT)
    values = np.sqrt(np.maximum(values, 1e-18 * values[:, -1:]))
    half = root @ (vectors / np.sqrt(values)[:, None, :])
    traces = (root**2).sum(axis=(-2, -1)) + (loadings**2).sum(axis=(1, 2)) + (deviations**2).sum(axis=1)
    return traces - 2 * values.sum(axis=1), half @ half.mT
