"""How well `fa vsp` recovers Z: Chen and Xu's Figure 1, regularization, the links, and counts.

python -m benchmarks.studies.vsp [figure] [regularization] [link] [counts]
"""

import sys
import warnings
from functools import partial

import numpy as np
from scipy import sparse

import fa_cli
from fa_cli.core.solution.matching import match_factors
from tests.vsp_data import binary, heavy_scores, noisy, score_error, sparse_scores, topic_counts


def table(header, rows):
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def errors(matrix, truth, *settings):
    return [score_error(fa_cli.vsp(matrix, factors=truth.shape[1], jobs=1, **each).scores, truth) for each in settings]


def figure(rounds=100):
    def row(name, draw, size):
        rng = np.random.default_rng(size)
        truths = [draw(rng, size, 5) for _ in range(rounds)]
        found = np.array([errors(noisy(rng, truth, size), truth, {}, {"rotation": "l1"}) for truth in truths])
        boxes = ["{1:.3f} ({0:.3f} to {2:.3f})".format(*np.quantile(each, (0.25, 0.5, 0.75))) for each in found.T]
        return [name, str(size), *boxes, f"{(found[:, 1] < found[:, 0]).sum()} of {rounds}"]

    settings = (("sparse", sparse_scores), ("t₅", heavy_scores))
    table(["Z", "n = d", "Varimax", "L1", "L1 better"], (row(*each, size) for each in settings for size in (100, 200)))


def regularization():
    rng = np.random.default_rng(0)
    matrix = noisy(rng, truth := sparse_scores(rng, 200, 5), 200)
    plain = fa_cli.vsp(matrix, factors=5).scores.to_numpy()

    def row(weight):
        result = fa_cli.vsp(matrix, factors=5, regularization=weight)
        gain = result.fit["plain_objective"] - result.fit["objective"]
        distance, error = score_error(result.scores, plain) ** 0.5, score_error(result.scores, truth)
        return [f"{weight:g}", f"{gain:.1e}", f"{distance:.1e}", f"{error:.3f}"]

    header = ["λ", "Gain in the objective", "RMS distance from the plain Z", "Error of Z"]
    table(header, map(row, (1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1)))


def link(rounds=9):
    def row(rows, columns, spread, intercept):
        rng = np.random.default_rng(rows)
        settings = ({"center": True}, {"link": "logit", "refine": False}, {"link": "logit"})
        found = [errors(*binary(rng, rows, columns, spread, intercept), *settings) for _ in range(rounds)]
        return [f"{rows:,} x {columns:,}", str(spread), str(intercept), *(f"{e:.3f}" for e in np.median(found, axis=0))]

    designs = [(rows, rows * 3 // 10, spread, 0) for spread in (1, 2) for rows in (300, 1000, 2000)]
    header = ["n x d", "Loadings' sd", "Intercept", "`--center`", "`--link logit --no-refine`", "`--link logit`"]
    table(header, (row(*design) for design in [*designs, (1000, 300, 1, -3), (3000, 20, 1, 0), (100, 1000, 1, 0)]))


def counts(rounds=20):
    def blocks(rng, spread):
        rows, columns = (np.eye(6)[rng.integers(6, size=size)] for size in (600, 400))
        degrees = np.outer(*(np.exp(spread * rng.standard_normal(len(side))) for side in (rows, columns)))
        return rng.poisson(0.1 * degrees * (0.1 + rows @ columns.T)), rows

    def placed(matrix, truth):
        fits = [fa_cli.vsp(sparse.csr_array(matrix), factors=6, transform=each, jobs=1) for each in ("none", None)]
        found = [scores[:, match_factors(truth, scores).other] for scores in (fit.scores.to_numpy() for fit in fits)]
        return *((each.argmax(1) == truth.argmax(1)).mean() for each in found), fits[1].settings["transform"] == "tfidf"

    def row(name, draw):
        found = np.mean([placed(*draw(np.random.default_rng(seed))) for seed in range(rounds)], axis=0)
        return [name, *(f"{each:.3f}" for each in found[:2]), f"{found[2] * rounds:.0f} of {rounds}"]

    topics = partial(topic_counts, documents=1000, words=2000, topics=6)
    designs = {f"Blocks, log degrees with sd {sd}": partial(blocks, spread=sd) for sd in (0, 1.5)}
    designs |= {f"Topics, log lengths with sd {sd}": partial(topics, spread=sd) for sd in (0, 1, 1.5)}
    designs["Topics, and five long documents with words of their own"] = partial(topics, bursts=5)
    table(["Design", "`--transform none`", "Default", "Tf-idf chosen"], (row(*each) for each in designs.items()))


if __name__ == "__main__":
    warnings.simplefilter("ignore", fa_cli.FaWarning)
    for study in (figure, regularization, link, counts):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            study()
