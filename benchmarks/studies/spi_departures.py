"""`fa spi` at its defaults where the model is a little wrong, and where groups differ in other ways than their means.

python -m benchmarks.studies.spi_departures {scores,groups,power} [--rounds N] [--only REGEX]
"""

import argparse
import re
from zlib import crc32

import numpy as np
import pandas as pd

import fa_cli
from tests.spi_departures import GROUPS, SCORES, group_design, score_design
from tests.spi_rounds import quiet_spi

GAP = 0.35
"""Between one group and the rest, in the study of power, unless the design has its own."""


def fitted(frame, **options):
    """None if the fit is refused."""
    try:
        return quiet_spi(frame, columns="V*", **options)
    except fa_cli.DataError as error:
        assert "cannot support intervals" in str(error)
        return None


def scores(name, rng, seed):
    frame, truth = score_design(rng, **SCORES[name])
    if (result := fitted(frame, factors=truth.shape[1], seed=seed)) is None:
        return {"Refused": 1}
    table, size = result.intervals, truth.shape[1]
    truth = truth[table.index.to_numpy(int)[::size] - 1]
    closeness = table["estimate"].to_numpy().reshape(truth.shape).T @ truth
    nearest = np.abs(closeness).argmax(axis=1)
    truth = (truth[:, nearest] * np.sign(closeness[range(size), nearest])).ravel()
    return {
        "Refused": 0,
        "Allowed for": bool(result.fit.get("shared_errors") or result.fit.get("skewness")),
        "All at once": ((table["lower"] <= truth) & (truth <= table["upper"])).all(),
        "One at a time": ((table["cpi_lower"] <= truth) & (truth <= table["cpi_upper"])).mean(),
        "Length": (table["upper"] - table["lower"]).mean(),
    }


def groups(name, rng, seed, gap=0.0):
    frame, factors = group_design(rng, **GROUPS[name] | {"gap": gap})
    if (result := fitted(frame, factors=factors, group_by="group", seed=seed)) is None:
        return {"Refused": 1}
    if (own := result.loadings.loc["V1"].abs().idxmax()) != "F1":
        result = fitted(frame, factors=factors, group_by="group", seed=seed, rank_by=own)
    return {
        "Refused": 0,
        "Items named": bool((result.fit.get("grouping") or {}).get("unequal_items")),
        "A difference found": result.fit["ranking"]["pairs_differing"] > 0,
    }


def power(name, rng, seed):
    return groups(name, rng, seed, GROUPS[name].get("gap", GAP))


def main():
    studies = {"scores": (scores, SCORES), "groups": (groups, GROUPS)}
    studies["power"] = (power, [name for name in GROUPS if name.startswith("None")])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--only", default="", help="run the designs whose names match this regular expression")
    given = parser.parse_args()
    one_round, names = studies[given.study]
    for place, name in enumerate(name for name in names if re.search(given.only, name)):
        streams = (np.random.default_rng([crc32(name.encode()), seed]) for seed in range(given.rounds))
        found = pd.DataFrame([one_round(name, rng, seed) for seed, rng in enumerate(streams)]).astype(float).mean()
        if not place:
            print(f"| Design | {' | '.join(found.index)} |\n{'|---' * (len(found) + 1)}|")
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in found)} |", flush=True)


if __name__ == "__main__":
    main()
