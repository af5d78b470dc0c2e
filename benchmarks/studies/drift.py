"""False alarms and power of `fa check DATA`: `python -m benchmarks.studies.drift [ROUNDS [WORD]]`.

Every round writes a baseline and a wave of its own, and runs the command line on them. WORD picks designs by name.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tests.conftest import command_line
from tests.data import items
from tests.waves import wave

BFI = items("bfi")
CONFIRMED = "\n".join(f"f{at} =~ " + " + ".join(f"q{5 * at + own}" for own in range(1, 6)) for at in range(3))


def planted(kind="normal", old=1000, new=1000, both=None, **change):
    return lambda rng: (wave(rng, old, kind, **both or {}), wave(rng, new, kind, **both or {}, **change))


def real(new, broken=None):
    def draw(rng):
        rows = BFI.sample(frac=1, random_state=rng)
        fresh, item = rows.tail(new), rng.choice(rows.columns)
        fresh = fresh if broken is None else fresh.assign(**{item: broken(rng, fresh[item])})
        return (each.rename(columns={item: "q1"}) for each in (rows.head(1200), fresh))

    return draw


EFA, FIVE = ("efa", "-m", 3), ("efa", "-m", 5, "--columns", "*")
SAME = [
    ("No change", planted(), EFA),
    ("Φ from 0.3 to 0.6", planted(phi=0.6), EFA),
    ("Factors' SD falls to 0.8", planted(sd=0.8), EFA),
    ("Ceiling items, mean +0.5", planted("ceiling", mean=0.5), EFA),
    ("Ceiling items, mean -0.5", planted("ceiling", mean=-0.5), EFA),
    ("Symmetric items, mean +0.3", planted("symmetric", mean=0.3), EFA),
    ("Opposed items, mean +0.5", planted("opposed", mean=0.5), EFA),
    ("Binary items, mean +0.5", planted("binary", mean=0.5), EFA),
    ("Symptom items, 300 and 300 rows, mean +0.3", planted("symptom", 300, 300, mean=0.3), EFA),
    ("Symmetric items, 5,000 and 200 rows", planted("symmetric", 5000, 200), EFA),
    ("Ceiling items, 200 and 3,000 rows", planted("ceiling", 200, 3000), EFA),
    ("An item 70% missing", planted(gaps=0.7), EFA),
    ("A ceiling item 70% missing", planted("ceiling", gaps=0.7), EFA),
    ("A ceiling item 70% missing in both, 500 rows", planted("ceiling", 500, 500, {"gaps": 0.7}), EFA),
    ("One factor too many, 600 and 300 rows", planted(old=600, new=300), ("efa", "-m", 4)),
    (
        "A cfa with minor factors, Φ to 0.6, mean +0.3",
        planted("symmetric", both={"minor": 0.15}, phi=0.6, mean=0.3),
        ("cfa", "--model", CONFIRMED),
    ),
    *((f"bfi, 1,200 and {new:,} rows", real(new), FIVE) for new in (100, 200, 1000)),
]
BROKEN = [
    *(
        (f"A loading falls to 0.4, {kind}", planted(kind, first=0.4), EFA)
        for kind in ("normal", "symmetric", "ceiling")
    ),
    ("The same, symmetric, cfa", planted("symmetric", first=0.4), ("cfa", "--model", CONFIRMED)),
    ("The same, one factor too many", planted(first=0.4), ("efa", "-m", 4)),
    ("An intercept rises 0.4, symmetric", planted("symmetric", bias=0.4), EFA),
    ("bfi, an item shuffled, 500 rows", real(500, lambda rng, item: rng.permutation(item)), FIVE),
    ("bfi, an item reversed, 200 rows", real(200, lambda rng, item: 7 - item), FIVE),
]


def failures(draw, fit, rounds, folder):
    """How often each rule fails, how often any does, and how often q1 is named, alone or not."""
    rng, counts = np.random.default_rng(0), Counter()
    for _ in range(rounds):
        for rows, name in zip(draw(rng), ("old.csv", "new.csv"), strict=True):
            rows.to_csv(folder / name, index=False)
        (folder / "old.json").write_text(command_line(fit[0], folder / "old.csv", *fit[1:], "--json", "--jobs", 1).out)
        found = command_line("check", folder / "new.csv", "--baseline", folder / "old.json", "--json", "--jobs", 1)
        failed = {each["rule"]: each["detail"] for each in json.loads(found.out)["fit"]["rules"] if not each["passed"]}
        moved = [failed.get(rule, "") for rule in ("loadings", "intercepts")]
        counts.update([*failed, *["any"] * bool(failed.keys() - {"missing_shares"})])
        counts["named"] += any("q1 " in each for each in moved)
        counts["alone"] += any("q1 " in each for each in moved) and sum(each.count(" by ") for each in moved) == 1
    return counts


def main(rounds, word=""):
    for designs, keys in ((SAME, ("loadings", "intercepts", "any")), (BROKEN, ("named", "alone"))):
        print(f"\n| Design | {' | '.join(keys)} |\n|---|{'--:|' * len(keys)}")
        for name, draw, fit in (design for design in designs if word in design[0]):
            with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
                counts = failures(draw, fit, rounds, Path(folder))
            print(f"| {name} |", " | ".join(str(counts[key]) for key in keys), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400, *sys.argv[2:])
