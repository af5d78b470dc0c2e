"""`fa sparse` against the published procedure, fanc, and release 0.1.0 if FA_BENCH_OLD names its folder."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np

import fa_cli
from benchmarks.fanc import fanc, workload
from benchmarks.harness import FA, ONE_THREAD, Row, in_r, process, timed
from tests import published
from tests.cases import labelled
from tests.data import FACTORS, SAMPLES, correlations, planted

TIMED_CARDINALITIES = 5
"""The published procedure takes minutes, so it is timed on this many, evenly spread, and scaled to the whole path."""


def run(name, oblique=False, jobs=1, **options):
    data, keywords = workload(name, oblique)
    keywords = keywords | {"oblique": oblique, "criterion": "bic", "correlation": "pearson"} | options
    with warnings.catch_warnings(action="ignore", category=fa_cli.FaWarning):
        return timed(lambda: fa_cli.sparse(data, **keywords, jobs=jobs), 0.8)


def against_published(name):
    seconds, result = run(name, all_cardinalities=True)
    losses = result.path.set_index("cardinality")["loss"]
    sampled = [int(np.median(part)) for part in np.array_split(losses.index.to_numpy(), TIMED_CARDINALITIES)]
    matrix, rng = correlations(name)[0], np.random.default_rng(0)
    took, theirs = timed(lambda: [published.with_cardinality(matrix, FACTORS[name], c, rng) for c in sampled], 0.01)
    quality = f"loss no worse at {(losses[sampled] <= np.add(theirs, 1e-5)).sum()} of {len(sampled)}"
    peer = f"50 starts each, scaled from {len(sampled)} of {len(losses)} cardinalities"
    return Row("sparse, whole path", name, seconds, peer, took * len(losses) / len(sampled), quality, 30)


def against_fanc(name, oblique):
    seconds, result = run(name, oblique)
    theirs = fanc(name, oblique)
    quality = f"BIC {result.fit['bic']:.2f}" + (f"; peer {theirs[1]['bic'].min():.2f}" if theirs else "")
    label = f"{name}, {'oblique' if oblique else 'orthogonal'}"
    return Row("sparse, by BIC", label, seconds, "fanc", theirs and theirs[0], quality, 3)


_OLD = """
import json, sys, time, warnings
import fa_cli, pandas as pd
warnings.simplefilter("ignore")
matrix, options = json.load(sys.stdin)
frame, search = pd.DataFrame(matrix).add_prefix("v").add_prefix("v", axis=0), fa_cli.sparse
search(frame.iloc[:9, :9], n_obs=500, factors=1)  # So that imports are not timed.
began = time.perf_counter()
print(search(frame, **options).fit["bic"], time.perf_counter() - began)
"""


def against_release(name, matrix, n, factors, oblique):
    options = {"n_obs": n, "factors": factors, "oblique": oblique, "criterion": "bic", "jobs": 1}
    with warnings.catch_warnings(action="ignore", category=fa_cli.FaWarning):
        seconds, result = timed(lambda: fa_cli.sparse(labelled(matrix), **options), 2)
    quality, theirs = f"BIC {result.fit['bic']:.2f}", None
    if folder := os.environ.get("FA_BENCH_OLD"):
        given, environment = json.dumps([matrix.tolist(), options]), os.environ | ONE_THREAD | {"PYTHONPATH": folder}
        printed = subprocess.check_output(
            [sys.executable, "-c", _OLD], input=given, text=True, cwd=folder, env=environment
        )
        bic, theirs = map(float, printed.split())
        quality += f", {result.fit['bic'] / bic - 1:+.4%}"
    label = f"{name}, {'oblique' if oblique else 'orthogonal'}"
    return Row("sparse, 100 to 500 variables", label, seconds, "0.1.0", theirs, quality, 6)


def wide_tables():
    for n, p, m, correlation in ((1000, 100, 5, 0), (1000, 100, 5, 0.3), (500, 200, 10, 0), (2000, 500, 5, 0)):
        rows = planted(np.random.default_rng(p), n, p, m, correlation)[0]
        yield against_release(f"planted {p}", np.corrcoef(rows.T), n, m, correlation > 0)
    if found := in_r("spi_items.R", ["psychTools"]):
        for oblique in (False, True):
            yield against_release("spi, 135 items", np.array(found["correlations"]), found["n"], 5, oblique)


def against_dense(n, p):
    data, loadings, _ = planted(np.random.default_rng(p), n, p, 5, 0.3)
    seconds, result = timed(lambda: fa_cli.sparse(data, factors=5, jobs=1), 0.01)
    dense = timed(lambda: fa_cli.mdfa(data, factors=5, jobs=1), 0.01)[0]
    quality = f"{result.fit['nonzero']:,} loadings kept, {np.count_nonzero(loadings):,} planted"
    return Row("sparse, large", f"planted {p}, defaults", seconds, "mdfa", dense, quality, 0.1)


def draws(name):
    one, every = run(name)[0], run(name, bootstrap=200)[0]
    return Row("sparse, 200 draws", name, every - one, "20 fits", 20 * one, target=1)


def rows():
    yield from map(against_published, FACTORS)
    for name in ("holzinger", "harman74", "bfi", "planted 60"):
        yield against_fanc(name, False)
    large = against_fanc("planted 200", False)
    yield large
    for name in ("holzinger", "harman74"):
        yield against_fanc(name, True)
    seconds, result = run("planted 200", jobs=2)
    yield Row(
        "sparse, second core", "planted 200, jobs=2", seconds, "jobs=1", large.seconds, f"BIC {result.fit['bic']:.2f}"
    )
    seconds, result = run("harman74", factors=6)
    quality = f"BIC {result.fit['bic']:.2f}, {len(result.fit['empty_factors'])} empty"
    yield Row("sparse, overfactored", "harman74, m=6", seconds, quality=quality)
    yield from wide_tables()
    yield against_dense(4000, 2000)
    yield from map(draws, ("bfi", "planted 60", "planted 200"))
    seconds, megabytes = process(FA, "sparse", SAMPLES / "bfi.csv", "--columns", "A1:O5", "-m", 5)
    yield Row("sparse process", "bfi", seconds, megabytes=megabytes)
