"""Coverage of `fa spi` on Gaussian rows and on groups.

python -m benchmarks.studies.spi {table1,families,oblique,hard,groups} [--rounds N]
python -m benchmarks.studies.spi coffee --coffee coffee.csv
"""

import argparse

import numpy as np
import pandas as pd

from tests.spi_rounds import blocks, family_round, group_round, quiet_spi, table_one

PAPER = {
    (500, 0.7): [(0.949, 1.30, 0.13), (0.913, 1.26, 0.11), (0.924, 1.27, 0.10), (0, 0.57, 0.03)],
    (200, 0.7): [(0.965, 1.43, 0.27), (0.915, 1.35, 0.22), (0.930, 1.37, 0.19), (0, 0.57, 0.09)],
    (500, 0.5): [(0.940, 1.82, 0.31), (0.935, 1.78, 0.25), (0.935, 1.79, 0.25), (0, 0.85, 0.07)],
}
"""Table 1 of Wang, Tanaka and Hui: coverage, length and 100 x variance of width, for the three methods and the CPI."""
THREE, FOUR = [0.7] * 3, [0.7] * 4


def table1(rng, rounds):
    for (n, explained), paper in PAPER.items():
        found = table_one(rng, n, explained, rounds)
        for (method, row), theirs in zip(found.iterrows(), [*paper, paper[-1]], strict=True):
            yield {
                "Setting (n, VE)": f"{n}, {explained}",
                "Method": method.replace("_", " "),
                "Coverage (paper)": f"{row.coverage:.3f} ({theirs[0]:.3f})",
                "Length (paper)": f"{row.length:.3f} ({theirs[1]:.2f})",
                "100 x variance of width (paper)": f"{100 * row.variance:.2f} ({theirs[2]:.2f})",
            }


def every_family(rng, rounds, name, n, loadings, **options):
    runs = [family_round(rng, n, loadings, ("pairwise", "best", "1"), draws=199, **options) for _ in range(rounds)]
    held = pd.DataFrame([run for run in runs if run])
    order = ["scores", "pairwise", "against", "best", "best set", "ranks"]
    return {"Design": name, "Refused": 1 - len(held) / rounds, **held[order].mean().rename(str.capitalize)}


def families(rng, rounds):
    for factors in (2, 3):
        yield every_family(rng, rounds, f"n = 100, {factors} factors", 100, blocks(*[FOUR] * factors))


def oblique(rng, rounds):
    loadings = blocks(FOUR, FOUR) @ np.linalg.cholesky([[1, 0.4], [0.4, 1]])
    covariates = pd.DataFrame({"a": rng.exponential(size=150), "b": 1.0 * (np.arange(150) < 15)})
    name = "n = 150, 2 correlated factors, oblimin, 2 covariates"
    yield every_family(rng, rounds, name, 150, loadings, rotation="oblimin", covariates=covariates)


def hard(rng, rounds):
    designs = {
        "n = 100, a second factor of three loadings of 0.4": (100, blocks([0.7] * 6, [0.4] * 3), {}),
        "n = 300, the same": (300, blocks([0.7] * 6, [0.4] * 3), {}),
        "n = 32, 9 variables, 3 factors": (32, blocks(THREE, THREE, THREE), {}),
        "n = 32, 8 variables, 2 factors": (32, blocks(FOUR, FOUR), {}),
        "n = 32, 12 variables, 2 factors": (32, blocks(THREE * 2, THREE * 2), {}),
        "n = 32, 9 variables, 1 factor": (32, blocks(THREE * 3), {}),
        "n = 30, 40 variables, 2 factors": (30, blocks(FOUR * 5, FOUR * 5), {}),
        "n = 100, corner, anchors of one factor": (100, blocks(FOUR, FOUR), {"rotation": "corner"}),
        "n = 100, corner, an anchor of each": (100, blocks(FOUR, FOUR), {"rotation": "corner", "anchors": "V1,V5"}),
    }
    for name, (n, loadings, options) in designs.items():
        runs = [family_round(rng, n, loadings, **options) for _ in range(rounds)]
        printed = [run["scores"] for run in runs if run]
        yield {"Design": name, "Refused": 1 - len(printed) / rounds, "Printed, and miss": printed.count(False) / rounds}


def groups(rng, rounds):
    uneven, even = np.array([1, 1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 200]), np.full(12, 30)
    noisy_when_small = np.geomspace(1.5, 0.75, 12)
    designs = {
        "12 groups of 1 to 200": (uneven, {}),
        "the same, t₅ rows": (uneven, {"noise": "t5"}),
        "the same, skewed rows": (uneven, {"noise": "skewed"}),
        "the same, with a confounded covariate": (uneven, {"confounded": True}),
        "the same, the smallest twice as spread as the largest": (uneven, {"spreads": noisy_when_small}),
        "12 groups of 30, spreads up to twice another": (even, {"spreads": noisy_when_small}),
    }
    for name, (sizes, options) in designs.items():
        held = pd.DataFrame([group_round(rng, sizes, rng.normal(0, 0.5, 12), **options) for _ in range(rounds)])
        yield {
            "Design": name,
            **held[["scores", "pairwise", "best", "best set", "ranks", "pairs found"]].mean().rename(str.capitalize),
        }


def coffee(rng, rounds, path):
    lots = pd.read_csv(path).dropna(subset="Country.of.Origin").reset_index(drop=True)
    variants = {
        "--group-by": {"group_by": "Country.of.Origin"},
        "--group-by --response normal": {"group_by": "Country.of.Origin", "response": "normal"},
    }
    for name, options in variants.items():

        def differing(frame, seed, options=options):
            result = quiet_spi(frame, factors=1, columns="Aroma:Sweetness", seed=seed, **options)
            return result.fit["ranking"]["pairs_differing"]

        shuffles = (
            lots.assign(**{"Country.of.Origin": rng.permutation(lots["Country.of.Origin"])}) for _ in range(rounds)
        )
        alarms = np.mean([differing(frame, seed) > 0 for seed, frame in enumerate(shuffles)])
        yield {"Options": name, "Pairs that differ": differing(lots, 0), "Shuffles with a difference": alarms}


STUDIES = {table1: 1000, families: 500, oblique: 200, hard: 200, groups: 200, coffee: 400}


def main():
    by_name = {study.__name__: study for study in STUDIES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=by_name)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--coffee", help="the file of coffee lots; see configs/spi-coffee.yaml")
    given = parser.parse_args()
    study = by_name[given.study]
    if (study is coffee) != bool(given.coffee):
        parser.error("--coffee PATH goes with the coffee study, which needs it")
    rows = study(np.random.default_rng(2024), given.rounds or STUDIES[study], *filter(None, [given.coffee]))
    for number, row in enumerate(rows):
        if number == 0:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        cells = (f"{value:.3f}" if isinstance(value, float) else str(value) for value in row.values())
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
