"""What a covariance matrix can support."""

import numpy as np

from fa_cli.core.arrays import Array

SINGULAR = 1e-10
"""A variable that earlier ones explain to within this share of its variance is dependent on them."""


def degrees_of_freedom(variables: int, factors: int) -> int:
    """Of the dense model: distinct covariances less free parameters."""
    return ((variables - factors) ** 2 - variables - factors) // 2


def most_identified(variables: int) -> int:
    """The largest number of factors with no negative degrees of freedom (Ledermann's bound)."""
    return int((2 * variables + 1 - np.sqrt(8 * variables + 1)) / 2 + 1e-9)


def dependent_columns(correlations: Array) -> Array:
    """Indices of the variables that take part in an exact linear dependence. Empty if there is none."""
    try:
        if np.linalg.cholesky(correlations).diagonal().min() ** 2 > SINGULAR:
            return np.array([], dtype=int)
    except np.linalg.LinAlgError:
        pass
    values, vectors = np.linalg.eigh(correlations)
    null = vectors[:, values <= max(values[0], SINGULAR)]
    weight = np.linalg.norm(null, axis=1)
    return np.flatnonzero(weight > 1e-3 * weight.max())
