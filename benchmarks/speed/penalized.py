"""`fa penalized` against fanc, each on its default grid of 270 cells, with --bootstrap, and on large inputs."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fa_cli
from benchmarks.fanc import fanc, fanc_on, workload
from benchmarks.harness import FA, Row, process, timed
from tests.data import FACTORS, SAMPLES, correlations, items, planted

AGAINST_FANC = [
    *((name, oblique) for name in (*FACTORS, "planted 60") for oblique in (False, True)),
    ("planted 200", False),
    ("planted 1000", False),
]


def beside_fanc(group, label, data, keywords, peer, target):
    """Our own grid is timed. A second run, on fanc's own cells, compares the objectives."""
    keywords = {"oblique": False, "criterion": "bic", "correlation": "pearson"} | keywords
    seconds, result = timed(lambda: fa_cli.penalized(data, jobs=1, **keywords), patience=1)
    if peer is None:
        return Row(group, label, seconds, "fanc", None, f"BIC {result.fit['bic']:.2f}", target)
    peer_seconds, cells = peer
    gap = fa_cli.penalized(data, jobs=1, grid=cells, **keywords).path.objective - cells.objective
    quality = (
        f"BIC {result.fit['bic']:.2f} against {cells.bic.min():.2f}; "
        f"lower in {(gap < -1e-4).sum()} cells, higher in {(gap > 1e-4).sum()}"
    )
    return Row(group, label, seconds, "fanc", peer_seconds, quality, target)


def rows():
    for name, oblique in AGAINST_FANC:
        data, keywords = workload(name, oblique)
        label = f"{name}, m = {keywords['factors']}" + ", oblique" * oblique
        yield beside_fanc("penalized", label, data, {**keywords, "oblique": oblique}, fanc(name, oblique), 40)

    group = "penalized, awkward data"
    judges = items("judges")
    yield beside_fanc(group, "judges, m = 3 (Heywood)", judges, {"factors": 3}, fanc_on(judges.to_numpy(), 3, False), 8)
    peer = fanc_on(correlations("harman74")[0], 6, False, 145)
    yield beside_fanc(group, "harman74, m = 6", workload("harman74", False)[0], {"factors": 6, "n_obs": 145}, peer, 8)

    for name in ("holzinger", "bfi", "planted 60", "planted 200"):
        data, keywords = workload(name)
        run = partial(fa_cli.penalized, data, jobs=1, **keywords)
        one, (seconds, result) = timed(run)[0], timed(partial(run, bootstrap=200))
        stable = f"{(result.loading_stability.kept >= 0.9).sum()} of {result.fit['nonzero']} loadings are stable"
        yield Row("penalized, 200 draws", name, seconds - one, "20 fits", 20 * one, stable, 1)

    group = "penalized, large data"
    for n, p, m in ((5_000, 500, 5), (200, 2_000, 4)):
        data = planted(np.random.default_rng(p), n, p, m)[0]
        seconds, result = timed(lambda data=data, m=m: fa_cli.penalized(data, factors=m, jobs=1))
        yield Row(group, f"n = {n:,}, p = {p:,}, m = {m}", seconds, quality=f"BIC {result.fit['bic']:.2f}")
    with_two, threaded = timed(lambda: fa_cli.penalized(data, factors=m, jobs=2))
    same = "identical" if threaded.path.equals(result.path) else "DIFFERENT"
    yield Row("penalized, second core", f"n = {n:,}, p = {p:,}, m = {m}", with_two, "jobs=1", seconds, same, 1.6)

    group = "penalized, whole process"
    seconds, megabytes = process(FA, "penalized", SAMPLES / "bfi.csv", "--columns", "A1:O5", "-m", 5, repeats=3)
    yield Row(group, "bfi, m = 5", seconds, megabytes=megabytes)
    with tempfile.TemporaryDirectory() as folder:
        wide = Path(folder, "wide.csv")
        values = planted(np.random.default_rng(0), 200, 10_000, 4)[0]
        pd.DataFrame(values.round(4)).add_prefix("v").to_csv(wide, index=False)
        seconds, megabytes = process(FA, "penalized", wide, "-m", 4, "-o", Path(folder, "out"))
    yield Row(group, "n = 200, p = 10,000, m = 4", seconds, quality="limit 1,000 MB", megabytes=megabytes)
