"""How often the intervals of `fa scale` hold the reliability of the population.

python -m benchmarks.studies.scale [ROUNDS]
"""

import sys
import warnings

import numpy as np

import fa_cli
from tests.item_data import shaped_rows

ROWS = 200
LOADINGS = {4: [0.5, 0.6, 0.7, 0.8], 10: np.linspace(0.4, 0.85, 10)}
SHAPES = ("normal", "t8", "symmetric", "ceiling", "symptom", "opposed", "binary", "spread")
DESIGNS = [
    *((shape, size, 1, 0.0) for shape in SHAPES for size in LOADINGS),
    ("symmetric", 10, 1, 0.15),
    ("ceiling", 4, 1, 0.15),
    ("symmetric", 4, 2, 0.0),
]
FIGURES = ("alpha", "omega", "sem")


def coverage(shape, size, factors, missing, rounds):
    """The population's values are those of 400,000 rows, by the kind of omega that each sample chose."""
    rng = np.random.default_rng([size, factors, *shape.encode()])

    def reliability(rows, **options):
        result = fa_cli.scale(shaped_rows(rng, shape, rows, size, factors, LOADINGS[size], 0.6, missing), **options)
        return "polychoric" if "ordinal_omega" in result.reliability else "pearson", result.reliability.iloc[0]

    truth, hits = {}, []
    for kind, found in (reliability(ROWS, jobs=1) for _ in range(rounds)):
        if kind not in truth:
            truth[kind] = reliability(400_000, correlation=kind, jobs=1)[1]
        hits.append([found[f"{name}_lower"] <= truth[kind][name] <= found[f"{name}_upper"] for name in FIGURES])
    return np.mean(hits, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Items | Number | Factors | Missing | Alpha | Omega | SEM |\n|---|--:|--:|--:|--:|--:|--:|")
    for shape, size, factors, missing in DESIGNS:
        shares = coverage(shape, size, factors, missing, int(sys.argv[1]) if sys.argv[1:] else 1000)
        cells = [shape, size * factors, factors, f"{missing:.0%}", *(f"{share:.3f}" for share in shares)]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
