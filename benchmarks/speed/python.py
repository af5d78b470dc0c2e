"""The Python API on small problems, and the estimator against scikit-learn's. Times are of whole calls."""

from importlib.util import find_spec

import numpy as np

import fa_cli
from benchmarks.harness import Row, in_r, missing_peers, timed
from benchmarks.speed.efa import against_peers, simulated
from tests.data import correlations, items, planted

SHIPPED = {"digits": 10, "wine": 3, "breast_cancer": 5}
SIMULATED = [(100_000, 100, 5), (200, 10_000, 5)]


def rows():
    # The first call imports, which could use up all the patience of `timed`.
    fa_cli.efa(correlations("bfi")[0], 5, n_obs=100).table("loadings")
    matrices = [(name, *correlations(name), factors) for name, factors in (("bfi", 5), ("harman74", 4))]
    for label, matrix, n, factors in (*matrices, simulated(500, 25, 5, 5)):
        yield against_factanal("efa of a matrix of 25 variables", label, matrix, factors, n)
    normal = planted(np.random.default_rng(25), 500, 25, 5, 0.3)[0]
    for label, data in (("500 x 25", normal), ("bfi's 2,436 complete rows", items("bfi").dropna().to_numpy(float))):
        yield against_factanal("efa of rows of 25 variables", label, data, 5)
    for method in ("minres", "paf"):
        yield against_peers(f"efa {method}, 100 variables", method, *simulated(500, 100, 5, 5), target=2)
    if find_spec("sklearn"):
        yield from against_scikit_learn()
    else:
        missing_peers.add("scikit-learn")


def against_factanal(group, label, data, factors, n=None):
    seconds, (result, _) = timed(lambda: (fit := fa_cli.efa(data, factors, n_obs=n, rotation=None), fit.loadings))
    if (peer := in_r("factanal.R", [], data=data, factors=factors, n=n)) is None:
        return Row(group, label, seconds, "factanal", target=1)
    quality = f"uniquenesses within {np.abs(result.model.uniquenesses - peer['value']).max():.0e}"
    return Row(group, label, seconds, "factanal", peer["seconds"], quality, 1)


def against_scikit_learn():
    from sklearn import datasets, decomposition

    from fa_cli.sklearn import FactorAnalysis

    problems = [(name, getattr(datasets, f"load_{name}")().data, m) for name, m in SHIPPED.items()]
    problems += [(f"{n:,} x {p:,}", planted(np.random.default_rng(p), n, p, m, 0.3)[0], m) for n, p, m in SIMULATED]
    for name, data, factors in problems:
        seconds, ours = timed(lambda: FactorAnalysis(factors, rotation=None).fit(data))  # noqa: B023
        peer_seconds, theirs = timed(lambda: decomposition.FactorAnalysis(factors).fit(data))  # noqa: B023
        # Its own `score` forms a p x p matrix, so both sets of estimates go through ours.
        level = ours.score(data)
        ours.components_, ours.noise_variance_, ours.mean_ = theirs.components_, theirs.noise_variance_, theirs.mean_
        quality = f"log likelihood of a row {level - ours.score(data):+.1e}"
        yield Row("The estimator", f"{name}, m = {factors}", seconds, "scikit-learn", peer_seconds, quality, 5)
