"""False alarms and power of the drift test: `python -m benchmarks.studies.drift [ROUNDS]`.

Every round has a baseline of its own, and a fresh sample from other rows. One round in four also breaks an item.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import fa_cli
from tests.data import items, planted

BFI = items("bfi").dropna()
# The source of rows, the number of factors, and the sizes of the baseline and the fresh sample.
DESIGNS = [
    *(("bfi", lambda rng: BFI.sample(frac=1, random_state=rng), 5, 1200, size) for size in (200, 500, 1000)),
    (
        "12 normal items, one factor too many",
        lambda rng: pd.DataFrame(planted(rng, 900, 12, 3, 0.3)[0]).add_prefix("q"),
        4,
        600,
        300,
    ),
]


def drifted(rows, baseline):
    fresh = fa_cli.efa(rows, factors=baseline.fit["factors"], rotation="none")
    return fa_cli.check(fresh, baseline=baseline).fit["drift"]["drifted"]


def main(rounds):
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    print("| Data | Baseline rows | New rows | False alarms | Shuffled item named | Reversed item named |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, source, factors, old, new in DESIGNS:
        rng = np.random.default_rng(new)
        alarms, shuffled, reversed_ = [], [], []
        for number in range(rounds):
            rows = source(rng).reset_index(drop=True)
            baseline, fresh = fa_cli.efa(rows.head(old), factors=factors, rotation="none"), rows.tail(new)
            alarms.append(bool(drifted(fresh, baseline)))
            if number % 4 == 0 and name == "bfi":
                item = rng.choice(fresh.columns)
                shuffled.append(item in drifted(fresh.assign(**{item: rng.permutation(fresh[item])}), baseline))
                reversed_.append(item in drifted(fresh.assign(**{item: 7 - fresh[item]}), baseline))
        counts = [f"{sum(found)} of {len(found)}" if found else "" for found in (alarms, shuffled, reversed_)]
        print(f"| {name} | {old:,} | {new:,} |", " | ".join(counts), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
