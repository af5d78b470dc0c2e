"""Weights and clusters: those of tests/reference/weights.R, and planted ones."""

import numpy as np
import pandas as pd

from tests.cfa_data import CUTS, data_set


def sampled(name):
    rows, size = data_set(name), 5 if name == "holzinger" else 14
    row, first = np.arange(1, len(rows) + 1), rows["x1" if size == 5 else "N1"]
    rows = rows.assign(w=0.3 + row * 7 % 11 / 5 + 1.5 * ~(first <= 4), site=(row - 1) // size)
    return rows.assign(site=rows["school"] + rows["site"].astype(str)) if size == 5 else rows


def survey(rng, n, factors=2, each=4, kind="normal", *, selection=0.0, cluster=1, shared=0.0, gaps=0.0):
    """Items that load 0.7 on factors that correlate 0.4, with the columns `w`, `site` and `trait`.

    A row's chance of being drawn grows with the first factor, by `selection`. Clusters of `cluster` rows have the
    share `shared` of the variance of every factor and every error.
    """
    size, pool = factors * each, n * (8 if selection else 1)
    site = np.arange(pool) // (pool // n * cluster)
    noise = np.sqrt(1 - shared) * rng.standard_normal((pool, factors + size))
    noise += np.sqrt(shared) * rng.standard_normal((site[-1] + 1, factors + size))[site]
    scores = noise[:, :factors] @ np.linalg.cholesky(0.4 + 0.6 * np.eye(factors)).T
    values = 0.7 * scores.repeat(each, axis=1) + np.sqrt(0.51) * noise[:, factors:]
    values = np.searchsorted(CUTS[kind], values) + 1.0 if kind in CUTS else values
    rows = pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(size)]).mask(rng.random(values.shape) < gaps)
    chances = 0.15 + 1 / (1 + np.exp(-selection * (scores[:, 0] - 1)))
    chances *= n / chances.sum()
    drawn = rows.assign(w=1 / chances, site=site, trait=scores[:, 0])[rng.random(pool) < chances + (not selection)]
    return drawn.reset_index(drop=True)
