"""Planted factor models whose rows are not Gaussian, for tests and studies."""

import numpy as np
import pandas as pd

THRESHOLDS = {
    "five-point": [-1.2, -0.4, 0.4, 1.2],
    "ceiling": [-1.9, -1.3, -0.7, 0.0],
    "binary": [0.0],
    "rare binary": [1.0],
}


def _variates(rng, kind, rows, factors, items):
    """Factors and errors side by side, each with mean 0 and variance 1."""
    shape = (rows, factors + items)
    if kind in ("t5", "t10"):
        freedom = int(kind[1:])
        return rng.standard_t(freedom, shape) * np.sqrt(1 - 2 / freedom)
    if kind == "skewed":
        return rng.standard_exponential(shape) - 1
    values = rng.standard_normal(shape)
    if kind == "multivariate t5":
        values *= np.sqrt(3 / rng.chisquare(5, (rows, 1)))
    if kind == "t5 factors":
        values[:, :factors] *= np.sqrt(3 / rng.chisquare(5, (rows, factors)))
    return values


def simulated(rng, kind, rows, factors=1, items=10, covariates=False, correlation=0.0):
    """A frame of V1, V2, ... that load 0.7 on one factor each, with the uncorrelated factors and their loadings.

    Covariates are `age` (0.02 a year on every latent item) and a `site` of three (B adds 0.5, and C takes 0.3 away).
    """
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(factors))
    loadings = 0.7 * root[np.arange(items) * factors // items]
    truth, errors = np.hsplit(_variates(rng, kind, rows, factors, items), [factors])
    values = truth @ loadings.T + np.sqrt(0.51) * errors
    others = {}
    if covariates:
        age, site = rng.uniform(20, 70, rows), rng.choice(3, rows, p=[0.5, 0.3, 0.2])
        values += (0.02 * (age - 45) + np.array([0, 0.5, -0.3])[site])[:, None]
        others = {"age": age, "site": np.array(["A", "B", "C"])[site]}
    if kind in THRESHOLDS:
        values = 1 + np.searchsorted(THRESHOLDS[kind], values)
    frame = pd.DataFrame(values, columns=[f"V{item + 1}" for item in range(items)])
    return frame.assign(**others), truth, loadings
