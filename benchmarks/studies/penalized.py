"""How well `fa penalized` finds planted structure: `python -m benchmarks.studies.penalized [DATA_SETS]`."""

import sys
import warnings

import numpy as np

import fa_cli
from tests.data import planted

N, P, M = 500, 60, 6


def recovery(seed, correlation, command="penalized", **options):
    """The shares of zeros and of nonzeros found, that of both, and the mean squared error of Φ."""
    rows, loadings, phi = planted(np.random.default_rng(seed), N, P, M, correlation)
    model = getattr(fa_cli, command)(rows, factors=M, oblique=correlation > 0, jobs=1, **options).model
    order = np.abs(loadings.T @ model.loadings).argmax(axis=1)
    kept, planted_there = model.loadings[:, order] != 0, loadings != 0
    errors = (model.factor_correlations[np.ix_(order, order)] - phi)[np.triu_indices(M, 1)]
    return (
        1 - kept[~planted_there].mean(),
        kept[planted_there].mean(),
        (kept == planted_there).mean(),
        (errors**2).mean(),
    )


def main(count):
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    print("| Factor correlation | Criterion | Zeros found | Nonzeros found | Both | Worst data set | RMS error of Φ |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    for criterion in ("bic", "ebic"):
        for correlation in (0.0, 0.3):
            zeros, nonzeros, both, squares = np.array(
                [recovery(seed, correlation, criterion=criterion) for seed in range(count)]
            ).T
            shares = " | ".join(f"{share:.2%}" for share in (zeros.mean(), nonzeros.mean(), both.mean(), both.min()))
            error = f"{np.sqrt(squares.mean()):.3f}" if correlation else "-"
            print(f"| {correlation} | {criterion.upper()} | {shares} | {error} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
