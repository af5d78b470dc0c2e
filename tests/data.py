"""The sample data as arrays, and planted models, for tests and benchmarks."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
REFERENCE = ROOT / "tests" / "reference"
FACTORS = {"holzinger": 3, "harman74": 4, "bfi": 5}
_COLUMNS = {"holzinger": slice("x1", "x9"), "bfi": slice("A1", "O5"), "judges": slice("INTG", "RTEN")}


def items(name):
    """The analysed columns of holzinger, bfi or judges, missing cells included."""
    return pd.read_csv(SAMPLES / f"{name}.csv").loc[:, _COLUMNS[name]]


@cache
def correlations(name):
    """The correlation matrix of complete rows, and their number."""
    if name == "harman74":
        return pd.read_csv(SAMPLES / "harman74.csv", index_col=0).to_numpy(), 145
    complete = items(name).dropna()
    return complete.corr().to_numpy(), len(complete)


def planted(rng, n, p, m, correlation=0.0, crossed=0.15):
    """Rows, loadings and Φ: main loadings of 0.55 to 0.8, and some cross-loadings of 0.3 to 0.4."""
    main = np.arange(p) * m // p
    loadings = np.zeros((p, m))
    loadings[np.arange(p), main] = rng.uniform(0.55, 0.8, p)
    if m > 1:
        rows = rng.choice(p, round(crossed * p), replace=False)
        loadings[rows, (main[rows] + rng.integers(1, m, len(rows))) % m] = rng.uniform(0.3, 0.4, len(rows))
    phi = np.full((m, m), correlation) + (1 - correlation) * np.eye(m)
    uniquenesses = np.maximum(1 - ((loadings @ phi) * loadings).sum(axis=1), 0.05)
    factors = rng.standard_normal((n, m)) @ np.linalg.cholesky(phi).T
    return factors @ loadings.T + rng.standard_normal((n, p)) * np.sqrt(uniquenesses), loadings, phi
