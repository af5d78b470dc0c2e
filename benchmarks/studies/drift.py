"""False alarms and power of the drift test on bfi: `python -m benchmarks.studies.drift [BASELINES]`.

Each baseline is 1,200 random complete rows, and its fresh samples come from the other rows. The null distribution
depends only on the baseline and the sizes, so it is drawn once for the samples that share them.
"""

import sys
import warnings

import numpy as np

import fa_cli
from fa_cli.analyses.check.baseline import baseline_null
from fa_cli.analyses.saved import Saved
from fa_cli.core.drift import observed_changes
from tests.data import items

SIZES = (200, 500, 1000)
SAMPLES_PER_BASELINE = 20
RATE = 0.01


def outcomes(rows, null, rng):
    """Whether the test fails on the rows as they are, and names an item that is shuffled, and one reversed."""
    item = rng.integers(rows.shape[1])
    shuffled, reversed_ = rows.copy(), rows.copy()
    shuffled[:, item] = rng.permutation(rows[:, item])
    reversed_[:, item] *= -1
    plain, *broken = (
        observed_changes(np.corrcoef(each, rowvar=False), null)[0] > np.maximum(null.limits, 0.1)
        for each in (rows, shuffled, reversed_)
    )
    return plain.any(), *(named[item] for named in broken)


def main(baselines):
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    complete, rng = items("bfi").dropna(), np.random.default_rng(0)
    found = {size: [] for size in SIZES}
    for _ in range(baselines):
        order = rng.permutation(len(complete))
        result = fa_cli.efa(complete.iloc[order[:1200]], factors=5, rotation="none")
        others = complete.to_numpy()[order[1200:]]
        for size in SIZES:
            null = baseline_null(Saved("baseline", result, result.model), size, RATE, rng)
            for _ in range(SAMPLES_PER_BASELINE):
                found[size].append(outcomes(rng.permutation(others)[:size], null, rng))
    print("| New rows | Samples | False alarms | Shuffled item named | Reversed item named |\n|--:|--:|--:|--:|--:|")
    for size, rounds in found.items():
        print(f"| {size:,} | {len(rounds):,} |", " | ".join(f"{share:.1%}" for share in np.mean(rounds, axis=0)), "|")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 60)
