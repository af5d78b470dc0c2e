"""Confirmatory fits on planted data: optima beside lavaan's, coverage, and the size and power of invariance tests.

python -m benchmarks.studies.cfa [optima] [coverage] [invariance [KIND ...]]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fa_cli
from benchmarks.harness import in_r
from tests.cfa_data import planted_rows, simple_model, two_groups

PROBLEMS, ROUNDS = 500, 400
KINDS = ("normal", "skewed", "ceiling", "binary")
FAULTS = (
    "few rows",
    "weak, reversed markers",
    "too few factors",
    "too many factors",
    "items misplaced",
    "bifactor",
    "second order",
)


def hard_problem(rng, fault):
    """Covariances, their number of rows, and a model that is hard to fit in one way."""
    factors, each, rows = int(rng.integers(2, 5)), int(rng.integers(3, 6)), int(rng.integers(50, 200))
    factors = max(factors, 3 * (fault in ("bifactor", "second order")))
    size, stated = factors * each, factors
    loadings = np.repeat(np.eye(factors), each, axis=0) * rng.uniform(0.3, 0.85, (size, 1))
    home = np.arange(size) // each
    if fault == "few rows":
        rows = size + int(rng.integers(10, 40))
    elif fault == "weak, reversed markers":
        loadings[::each] *= rng.uniform(-0.4, 0.3, (factors, 1))
    elif fault == "too few factors":
        home = np.minimum(home, (stated := factors - 1) - 1)
    elif fault == "too many factors":
        loadings = loadings.sum(axis=1, keepdims=True) * (np.arange(factors) == 0)
    elif fault == "items misplaced":
        moved = rng.choice(size, size // 2, replace=False)
        home[moved] = rng.permutation(home[moved])
    correlation = rng.uniform(0, 0.6)
    common = loadings @ (correlation + (1 - correlation) * np.eye(factors)) @ loadings.T
    values = rng.multivariate_normal(np.zeros(size), common + np.diag(1 - common.diagonal()), rows) * rng.uniform(
        0.5, 3, size
    )
    names = np.array([f"x{at + 1}" for at in range(size)])
    lines = [f"f{k} =~ " + " + ".join(names[home == k]) for k in range(stated)]
    if fault == "second order":
        lines.append("g =~ " + " + ".join(f"f{k}" for k in range(factors)))
    if fault == "bifactor":
        lines.append("g =~ " + " + ".join(names))
        lines += [f"f{k} ~~ 0*g" + "".join(f" + 0*f{other}" for other in range(k)) for k in range(factors)]
    return pd.DataFrame(np.cov(values.T), names, names), rows, "\n".join(lines)


def optima(rng):
    faults = np.array([FAULTS[at % len(FAULTS)] for at in range(PROBLEMS)])
    matrices, rows, models = zip(*(hard_problem(rng, fault) for fault in faults), strict=True)
    fits = [
        fa_cli.cfa(matrix, model=model, n_obs=n).fit for matrix, n, model in zip(matrices, rows, models, strict=True)
    ]
    covariances, sizes = [matrix.to_numpy().ravel() for matrix in matrices], list(map(len, matrices))
    peer = in_r("cfa_optima.R", ["lavaan"], covariances=covariances, sizes=sizes, rows=rows, models=models)
    ours, theirs = np.array([fit["converged"] for fit in fits]), np.array(peer["converged"], dtype=bool)
    gap = np.array([fit["objective"] for fit in fits]) - np.array(peer["discrepancy"], dtype=float)
    print("| Fault | Problems | fa converges | lavaan converges | fa worse | fa better |\n|---|--:|--:|--:|--:|--:|")
    for fault in (*FAULTS, "all"):
        at = (faults == fault) | (fault == "all")
        counts = (at, ours, theirs, theirs & (gap > 1e-6), theirs & ours & (gap < -1e-6))
        print(f"| {fault} | " + " | ".join(str((each & at).sum()) for each in counts) + " |")


def coverage(rng):
    print("\n| Items | n | Estimator | Loadings | Standardized | Factor correlation | Rejected |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for kind, n, gaps in (
        ("normal", 300, 0),
        ("skewed", 500, 0),
        ("skewed", 500, 0.1),
        ("ceiling", 500, 0),
        ("ceiling", 500, 0.1),
        ("binary", 500, 0),
    ):
        found = []
        for _ in range(ROUNDS * 2):
            rows = planted_rows(rng, n, 3, 4, kind)
            result = fa_cli.cfa(rows.mask(rng.random(rows.shape) < gaps), model=simple_model(3, 4), as_is=True)
            raw = result.parameters.query("op == '=~' and se > 0")
            tables = (raw, 1.0), (result.loading_intervals, 0.7), (result.factor_correlation_intervals, 0.4)
            found.append(
                [
                    *(((each.lower < truth) & (truth < each.upper)).mean() for each, truth in tables),
                    result.fit["p_value"] < 0.05,
                ]
            )
        label = kind + f", {gaps:.0%} missing" * bool(gaps)
        print(
            f"| {label} | {n} | {result.fit.estimator.upper()} | "
            + " | ".join(f"{each:.3f}" for each in np.mean(found, 0))
            + " |",
            flush=True,
        )


def invariance(rng):
    """The second group's factors have a mean of 0.3 and an SD of 1.2. A bias is in x2, or in the marker x1."""
    print("\n| Items | Bias | Thresholds | Metric | Scalar | Strict | Item named | Another named | Means covered |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    biases = {
        "none": {},
        "x2 higher by 0.35": {"shifts": 0.35 * np.eye(8)[1]},
        "x2 higher by 0.5": {"shifts": 0.5 * np.eye(8)[1]},
        "x1 loads 0.35": {"loadings": 0.7 - 0.35 * np.eye(8)[0]},
    }
    for kind, stream in zip(KINDS, rng.spawn(len(KINDS)), strict=True):
        if set(KINDS) & set(sys.argv) and kind not in sys.argv:
            continue
        for label, bias in biases.items():
            found = []
            for _ in range(ROUNDS * 2 if label == "none" else ROUNDS // 2):
                rows = two_groups(stream, 500, kind, mean=0.3, spread=1.2, **bias)
                result = fa_cli.invariance(rows, model=simple_model(2, 4), group_by="group", as_is=True)
                chances = result.steps["p_value"].reindex(["thresholds", "metric", "scalar", "strict"])
                unequal, means = result.unequal_parameters, result.latent_means.loc["b"]
                named = {*unequal["lhs"], *unequal["rhs"]} & set(rows)
                covered = ((means["lower"] < 0.3) & (means["upper"] > 0.3)).mean()
                found.append(
                    [*(chances < 0.05).where(chances.notna()), label[:2] in named, bool(named - {label[:2]}), covered]
                )
            cells = ("" if np.isnan(each) else f"{each:.3f}" for each in np.mean(np.array(found, dtype=float), 0))
            print(f"| {kind} | {label} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    with threadpool_limits(1):
        for seed, study in enumerate((optima, coverage, invariance)):
            if study.__name__ in sys.argv or len(sys.argv) == 1:
                study(np.random.default_rng(seed + 100))
