"""Coverage of `fa spi` at its defaults on data that are not Gaussian.

    python -m benchmarks.studies.responses [main|more] [--rounds N] [--cache FILE]

With --cache, every finished round is kept in FILE, and a study that was stopped goes on where it was.
"""

import argparse
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

import fa_cli
from fa_cli.core.numerics.arrays import nearest_orthonormal
from tests.response_data import simulated

_ROUNDS_UNDER_NORMAL = 25
"""Enough to show how far the Gaussian bootstrap falls short. On Gaussian data it runs in every round."""


@dataclass(frozen=True)
class Design:
    kind: str
    rows: int
    factors: int
    items: int = 10
    covariates: bool = False
    oblique: bool = False
    compared: bool = False

    @property
    def name(self):
        extras = [f"{self.items} items"] * (self.items != 10) + ["3 covariates"] * self.covariates
        return ", ".join([self.kind, *extras, *["oblique"] * self.oblique])


_MAIN_KINDS = ("t5", "skewed", "five-point", "ceiling", "binary", "Gaussian")
STUDIES = {
    "main": [Design(kind, rows, factors) for rows in (200, 1000) for kind in _MAIN_KINDS for factors in (1, 2)],
    "more": [
        Design("ceiling", 200, 2, compared=True),
        Design("binary", 200, 2, compared=True),
        Design("skewed", 200, 2, compared=True),
        Design("multivariate t5", 200, 2, compared=True),
        Design("t5 factors", 200, 1, compared=True),
        Design("five-point", 200, 2, covariates=True, oblique=True, compared=True),
        Design("rare binary", 200, 1, compared=True),
        Design("ceiling", 60, 1, compared=True),
    ],
}


def one_round(design, number):
    rng = np.random.default_rng([crc32(repr(design).encode()), number])
    frame, factors, loadings = simulated(
        rng, design.kind, design.rows, design.factors, design.items, design.covariates, 0.4 * design.oblique
    )
    options = {"factors": design.factors, "seed": number, "force": True, "jobs": 1, "columns": "*"}
    if design.covariates:
        options |= {"covariates": "age,site", "columns": "V*"}
    if design.oblique:
        options |= {"rotation": "oblimin"}
    best = {"compare": "best", "direction": "high"} if design.compared else {}
    outcome = _judged(fa_cli.spi(frame, **best, **options), factors, loadings)
    if design.compared:
        outcome["pairwise"] = _pairs_covered(fa_cli.spi(frame, compare="pairwise", **options), factors, loadings)
    if outcome["response"] == "normal":
        return outcome | {"normal": outcome["scores"], "normal_length": outcome["length"]}
    if design.kind == "Gaussian" or number < _ROUNDS_UNDER_NORMAL:
        normal = _judged(fa_cli.spi(frame, response="normal", **options), factors, loadings)
        return outcome | {"normal": normal["scores"], "normal_length": normal["length"]}
    return outcome


def _truth(result, factors, loadings):
    """The true factors in the orientation nearest to the printed loadings."""
    root = np.linalg.cholesky(result.model.factor_correlations)
    return factors @ nearest_orthonormal(loadings.T @ result.model.loadings @ root) @ root.T


def _judged(result, factors, loadings):
    truth = _truth(result, factors, loadings)
    intervals, ranks = result.intervals, result.ranks
    lower, upper, single_lower, single_upper = (
        intervals[name].to_numpy().reshape(truth.shape) for name in ("lower", "upper", "cpi_lower", "cpi_upper")
    )
    first = truth[ranks.index.to_numpy(dtype=int) - 1, 0]
    places = 1 + np.argsort(np.argsort(-first))
    outcome = {
        "response": result.fit["response"],
        "supported": result.fit["supported"],
        "scores": bool(((lower <= truth) & (truth <= upper)).all()),
        "single": float(((single_lower <= truth) & (truth <= single_upper)).mean()),
        "length": float((upper - lower).mean()),
        "ranks": bool(((ranks["rank_lower"] <= places) & (places <= ranks["rank_upper"])).all()),
    }
    if "best" in result.tables:
        shortfalls, table = first - first.max(), result.comparisons
        outcome["best"] = bool(table["may_be_best"].iloc[first.argmax()] and (table["lower"] <= shortfalls).all())
    return outcome


def _pairs_covered(result, factors, loadings):
    truth, table = _truth(result, factors, loadings)[:, 0], result.comparisons
    gaps = truth[table.index.to_numpy(dtype=int) - 1] - truth[table["versus"].to_numpy(dtype=int) - 1]
    return bool(((table["lower"] <= gaps) & (gaps <= table["upper"])).all())


def summary(design, outcomes):
    every = pd.DataFrame(outcomes)
    given = every[every["supported"]]
    chosen = every["response"].value_counts(normalize=True)
    normal = every.iloc[: None if design.kind == "Gaussian" else _ROUNDS_UNDER_NORMAL]
    families = ["scores", *["pairwise", "best", "ranks"] * design.compared, "single"]
    return {
        "Data": design.name,
        "n": f"{design.rows:,}",
        "m": design.factors,
        "Rounds": len(every),
        "Chosen": f"{chosen.index[0]} {chosen.iloc[0]:.0%}",
        "Refused": len(every) - len(given),
        **{name.capitalize(): f"{given[name].astype(float).mean():.3f}" for name in families},
        "Length": f"{given['length'].mean():.2f}",
        "`normal`: scores": f"{normal['normal'].astype(float).mean():.2f}",
        "`normal`: length": f"{normal['normal_length'].mean():.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES, nargs="?", default="main")
    parser.add_argument("--rounds", type=int, default=500)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    cache = arguments.cache
    kept = dict(map(json.loads, cache.read_text().splitlines())) if cache and cache.exists() else {}
    for place, design in enumerate(STUDIES[arguments.study]):
        keys = [f"{design} {number}" for number in range(arguments.rounds)]
        for number, key in enumerate(keys):
            if key not in kept:
                kept[key] = one_round(design, number)
                if cache:
                    with cache.open("a") as file:
                        print(json.dumps([key, kept[key]]), file=file)
        row = summary(design, [kept[key] for key in keys])
        if not place:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
