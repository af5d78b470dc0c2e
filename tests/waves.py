"""Planted survey waves, for the tests and the study of `fa check`."""

import numpy as np
import pandas as pd

_CEILING = np.array([-1.9, -1.3, -0.7, 0])
THRESHOLDS = {
    "symmetric": lambda item: np.array([-1.2, -0.4, 0.4, 1.2]),
    "six points": lambda item: np.array([-1.8, -1.2, -0.6, 0.1, 0.9]),
    "ceiling": lambda item: _CEILING,
    "opposed": lambda item: _CEILING if item % 2 else -_CEILING[::-1],
    "symptom": lambda item: np.array([0.5, 1.2, 1.8]),
    "binary": lambda item: np.array([item % 5 / 2 - 1]),
}


def wave(rng, rows, items="normal", *, phi=0.3, mean=0.0, sd=1.0, first=0.7, bias=0.0, gaps=0.0, minor=0.0):
    """Three factors of five items that load 0.7. `first`, `bias` and `gaps` are q1's loading, intercept and gaps.

    `minor` adds cross-loadings and correlated errors of about that size, which are the same in every wave.
    """
    loadings = np.kron(np.eye(3), np.full((5, 1), 0.7))
    loadings[0, 0] = first
    unique = np.sqrt(1 - (loadings**2).sum(axis=1))
    fixed = np.random.default_rng(0)
    loadings += minor * fixed.standard_normal((15, 3)) / 2
    factors = mean + sd * rng.standard_normal((rows, 3)) @ np.linalg.cholesky(phi + (1 - phi) * np.eye(3)).T
    values = factors @ loadings.T + unique * rng.standard_normal((rows, 15))
    values += minor * rng.standard_normal((rows, 10)) @ fixed.standard_normal((10, 15)) / 2
    values[:, 0] += bias
    if items != "normal":
        values = np.column_stack([1.0 + np.digitize(own, THRESHOLDS[items](at)) for at, own in enumerate(values.T)])
    values[rng.random(rows) < gaps, 0] = np.nan
    return pd.DataFrame(values.round(4), columns=[f"q{number}" for number in range(1, 16)])
