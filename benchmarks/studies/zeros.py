"""False and lost loadings of both sparse methods: `python -m benchmarks.studies.zeros STUDY [ROUNDS]`.

The studies are `defaults`, `criteria` and `stability`.
"""

import sys
import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment

import fa_cli
from tests.item_data import THRESHOLDS

COMMANDS = ("sparse", "penalized")
CUTS = THRESHOLDS | {"binary": [0.0]}
DESIGNS = {
    "Normal, simple structure": {"small": 0},
    "Ceiling, simple structure": {"shape": "ceiling", "small": 0},
    "Normal": {},
    "Ceiling": {"shape": "ceiling"},
    "Symptom": {"shape": "symptom"},
    "Binary": {"shape": "binary"},
    "Multivariate t₈": {"shape": "t8"},
    "10% of cells missing": {"missing": 0.1},
    "Uncorrelated factors": {"correlation": 0},
    "Small loadings of 0.2": {"small": 0.2},
    "60 items, 6 factors": {"items": 60, "factors": 6},
}


def planted(seed, shape="normal", small=0.3, correlation=0.4, items=15, factors=3, missing=0.0, n=400):
    """Rows and loadings of 0.7. Each factor has an item that loads only `small`, and one with 0.6 and `small`."""
    rng, loadings = np.random.default_rng(seed), np.kron(np.eye(factors), np.full((items // factors, 1), 0.7))
    if small:
        own = np.arange(factors)
        first = own * items // factors
        loadings[first, own], loadings[first + 1, own], loadings[first + 1, (own + 1) % factors] = small, 0.6, small
    matrix = loadings @ (correlation + (1 - correlation) * np.eye(factors)) @ loadings.T
    np.fill_diagonal(matrix, 1)
    rows = rng.standard_normal((n, items)) @ np.linalg.cholesky(matrix).T
    if shape in CUTS:
        rows = np.digitize(rows, CUTS[shape])
    elif shape == "t8":
        rows = rows / np.sqrt(rng.chisquare(8, (n, 1)) / 8)
    return np.where(rng.random(rows.shape) < missing, np.nan, rows), loadings


def errors(command, rows, loadings, **options):
    """False loadings, the shares of weak main and of cross-loadings lost, and whether the factors were correlated."""
    result = getattr(fa_cli, command)(rows, factors=loadings.shape[1], jobs=1, **options)
    found = result.model.loadings
    kept = found[:, linear_sum_assignment(-np.abs(loadings.T @ found))[1]] != 0
    small, alone = (loadings > 0) & (loadings < 0.5), np.count_nonzero(loadings, axis=1, keepdims=True) == 1
    lost = [1 - kept[which].mean() if which.any() else np.nan for which in (small & alone, small & ~alone)]
    return (kept & (loadings == 0)).sum(), *lost, result.settings["oblique"]


def mean_errors(command, design, seeds, **options):
    false, main, cross, oblique = np.mean([errors(command, *planted(seed, **design), **options) for seed in seeds], 0)
    return f"{false:.2f} | {main:.1%} | {cross:.1%}".replace("nan%", "-"), f"{oblique:.0%}"


def defaults(rounds=200):
    print("| Design | Rounds | Command | False loadings | Weak main lost | Cross lost | Correlated |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for name, design in DESIGNS.items():
        for command in COMMANDS:
            seeds = range(rounds // (10 if "items" in design else 1 if name.startswith(("Normal", "Ceiling")) else 2))
            print(
                f"| {name} | {len(seeds)} | {command} | {' | '.join(mean_errors(command, design, seeds))} |", flush=True
            )


def criteria(rounds=100):
    names = ("bic", "ric", "ebic")
    print(f"| Design | {' | '.join(f'{name.upper()}: false | main | cross' for name in names)} |\n|---|{'--:|' * 9}")
    for name in ("Normal", "Ceiling", "Symptom", "Multivariate t₈", "Small loadings of 0.2", "60 items, 6 factors"):
        seeds = range(1000, 1000 + (rounds // 5 if "items" in DESIGNS[name] else rounds))
        cells = [mean_errors("sparse", DESIGNS[name], seeds, criterion=each, oblique=True)[0] for each in names]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def stability(rounds=10, commands=COMMANDS):
    """Of the loadings kept in 90% of 200 draws: how many there are, and how many of them are true zeros."""
    print("| Design | Command | False in the fit | Stable | False among them | True ones that are stable |")
    print("|---|---|--:|--:|--:|--:|")
    for name, design in DESIGNS.items():
        for command in commands:
            counts = np.zeros(4, dtype=int)
            for seed in range(2000, 2000 + (rounds // 2 if "items" in design else rounds)):
                rows, loadings = planted(seed, **design)
                result = getattr(fa_cli, command)(rows, factors=loadings.shape[1], bootstrap=200, jobs=1)
                found = result.model.loadings
                true = loadings[:, linear_sum_assignment(-np.abs(found.T @ loadings))[1]] != 0
                stable = result.loading_stability.kept.to_numpy().reshape(true.shape) >= 0.9
                counts += np.count_nonzero(found[~true]), stable.sum(), stable[~true].sum(), true.sum()
            in_fit, stable, false, true = counts
            print(f"| {name} | {command} | {in_fit} | {stable} | {false} | {(stable - false) / true:.0%} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    {"defaults": defaults, "criteria": criteria, "stability": stability}[sys.argv[1]](*map(int, sys.argv[2:]))
