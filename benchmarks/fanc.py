"""The workloads that fanc is timed on. It is slow, so each runs once however many benchmarks ask for it."""

from functools import cache

import numpy as np
import pandas as pd

from benchmarks.harness import in_r
from tests.cases import labelled
from tests.data import FACTORS, correlations, items, planted

PLANTED = {"planted 60": (500, 60, 6), "planted 200": (500, 200, 10), "planted 1000": (100, 1000, 4)}
"""n, p and m."""


@cache
def workload(name, oblique=False):
    """The data of a sample set or a `PLANTED` one, and the keywords that `fa` needs for them."""
    if name in PLANTED:
        n, p, m = PLANTED[name]
        return pd.DataFrame(planted(np.random.default_rng(p), n, p, m, 0.3 * oblique)[0]).add_prefix("v"), {
            "factors": m
        }
    if name == "harman74":
        return labelled(correlations(name)[0]), {"factors": FACTORS[name], "n_obs": 145}
    return items(name).dropna(), {"factors": FACTORS[name]}


@cache
def fanc(name, oblique=False):
    """fanc's seconds, and a table of its cells (rho, gamma, objective, bic). None where it is not installed."""
    data, keywords = workload(name, oblique)
    return fanc_on(data.to_numpy(), keywords["factors"], oblique, keywords.get("n_obs"))


def fanc_on(values, factors, oblique, n_obs=None):
    """`fanc` for any rows or, with `n_obs`, any correlation matrix."""
    given = {"correlations" if n_obs else "rows": values, "n": n_obs or len(values)}
    found = in_r("fanc.R", ["fanc"], factors=factors, oblique=oblique, **given)
    if found is None:
        return None
    seconds, cells = found.pop("seconds"), pd.DataFrame(found, dtype=float)
    cells.insert(1, "gamma", 1 / cells.pop("inverse_gamma"))
    return seconds, cells
