"""Bias, the size of tests and coverage, where rows are drawn with unequal chances or in clusters.

python -m benchmarks.studies.weights [ROUNDS] [TEXT ...]   runs the rows whose names have every TEXT
"""

import sys
import warnings
from zlib import crc32

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fa_cli
from tests.cfa_data import simple_model
from tests.designs import survey

DESIGNS = {
    "chances follow the trait": ({"selection": 2.0}, {"weights": "w"}),
    "100 clusters of 10": ({"cluster": 10, "shared": 0.2}, {"cluster": "site"}),
    "50 clusters of 20": ({"cluster": 20, "shared": 0.2}, {"cluster": "site"}),
    "both": ({"selection": 2.0, "cluster": 10, "shared": 0.2}, {"weights": "w", "cluster": "site"}),
}
UNEVEN = {"50 groups of 20, lognormal weights": ({}, {}), "100 rows have 80% of the weight": ({}, {"dominant": True})}
ITEMS = {"normal": {}, "normal with gaps": {"gaps": 0.05}, "ceiling": {"kind": "ceiling"}}
MODEL = simple_model(3, 4)


def efa(rows, design, seed):
    result = fa_cli.efa(rows, columns="x*", factors=3, **design)
    figures = {"Rejected": result.fit["p_value"] < 0.05}
    figures["Loading"] = result.loadings.abs().max(axis=1).mean()
    figures["Three counted"] = fa_cli.efa(rows, columns="x*", rotation="none", **design).fit.factors == 3
    return figures


def bootstrap(rows, design, seed):
    table = fa_cli.efa(rows, columns="x*", factors=3, bootstrap=199, seed=seed, **design).loading_intervals
    table = table[table["estimate"].abs() > 0.35]
    return {"Loading": table["estimate"].mean(), "Covered": ((table["lower"] < 0.7) & (table["upper"] > 0.7)).mean()}


def cfa(rows, design, seed):
    result = fa_cli.cfa(rows, model=MODEL, **design)
    table = result.loading_intervals
    covered = ((table["lower"] < 0.7) & (table["upper"] > 0.7)).mean()
    return {"Rejected": result.fit["p_value"] < 0.05, "Loading": table["estimate"].mean(), "Covered": covered}


def invariance(rows, design, seed):
    """Every cluster has rows in both groups."""
    rows = rows.assign(group=np.arange(len(rows)) % 2)
    result = fa_cli.invariance(rows, model=MODEL, group_by="group", min_difference=9, **design)
    means = result.latent_means.iloc[3:]
    rejected = (result.steps["p_value"].dropna() < 0.05).mean()
    return {"Rejected": rejected, "Covered": ((means["lower"] < 0) & (means["upper"] > 0)).mean()}


def spi(rows, design, seed):
    """Five regions with equal means. The chances of being drawn follow the trait in only two of them."""
    rows = rows.assign(region=rows["site"] % 5)
    if "weights" in design:
        others = survey(np.random.default_rng(seed), 1000, 1, 8, **rows.attrs | {"selection": 0.0})
        others = others.assign(region=others["site"] % 5, w=rows["w"].mean())
        rows = pd.concat([rows[rows["region"] < 2], others[others["region"] >= 2]], ignore_index=True)
    result = fa_cli.spi(rows, columns="x*", factors=1, group_by="region", seed=seed, **design)
    covered = ((result.intervals["lower"] < 0) & (result.intervals["upper"] > 0)).all()
    rejected = result.fit["ranking"]["pairs_differing"] > 0
    return {"Loading": result.loadings["F1"].mean(), "Covered": covered, "Rejected": rejected}


def small_groups(rows, design, seed):
    """`spi` on equal groups, whose means rest on few heavy rows."""
    weights, groups = np.random.default_rng(seed).lognormal(size=len(rows)), np.arange(len(rows)) // 20
    if "dominant" in design:
        groups = np.digitize(np.arange(len(rows)), [100, 550])
        weights = np.where(groups, 1.0, 36.0)
    result = fa_cli.spi(rows.assign(w=weights, g=groups), columns="x*", factors=1, group_by="g", weights="w", seed=seed)
    covered = ((result.intervals["lower"] < 0) & (result.intervals["upper"] > 0)).all()
    return {"Covered": covered, "Rejected": result.fit["ranking"]["pairs_differing"] > 0}


def check(rows, design, seed):
    """A second sample of the same kind. No change is too small to count."""
    wave = survey(np.random.default_rng(seed), 1000, 3, 4, **rows.attrs)
    baseline = fa_cli.efa(rows, columns="x*", factors=3, **design)
    rules = {"max_loading_change": 0, "max_intercept_change": 0}
    return {"Rejected": not fa_cli.check(wave, baseline=baseline, rules=rules, false_alarm_rate=0.05).fit.passed}


def main():
    rounds, texts = int(sys.argv[1]) if sys.argv[1:] else 400, sys.argv[2:]
    columns = ["Loading", "Covered", "Rejected", "Three counted"]
    print(f"| Command | Items | Design | {' | '.join(columns)} |\n|---|---|---|{'--:|' * len(columns)}")
    for study in (efa, bootstrap, cfa, invariance, spi, small_groups, check):
        for items, shape in list(ITEMS.items())[
            :: {bootstrap: 3, small_groups: 3, check: 3, invariance: 2, spi: 2}.get(study, 1)
        ]:
            for label, (planted, design) in (UNEVEN if study is small_groups else DESIGNS).items():
                if all(text in (name := f"{study.__name__} | {items} | {label}") for text in texts or [""]):
                    rng = np.random.default_rng(crc32(name.encode()))
                    found, size = [], (1, 8) if study in (spi, small_groups) else (3, 4)
                    for seed in range(rounds):
                        (rows := survey(rng, 1000, *size, **shape, **planted)).attrs = shape | planted
                        found.append(study(rows, design, seed))
                    means = pd.DataFrame(found).astype(float).mean().reindex(columns)
                    print(f"| {name} | {' | '.join(f'{each:.3f}'.replace('nan', '') for each in means)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    with threadpool_limits(1):
        main()
