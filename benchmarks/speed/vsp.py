"""`fa vsp` against the same steps in R: readMM, scaling, RSpectra's svds and stats::varimax."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import io, sparse

import fa_cli
from benchmarks.harness import FA, Row, in_r, process, timed
from tests.vsp_data import binary

FACTORS = 20


def counts(rng, rows, columns, draws, topics):
    """Documents by words. Lengths and word frequencies are log-normal, and 70% of words are of the own topic."""

    def uneven(size, spread):
        weights = rng.lognormal(0, spread, size)
        return rng.choice(size, draws, p=weights / weights.sum())

    row = uneven(rows, 0.5)
    topic = np.where(rng.random(draws) < 0.7, row % topics, rng.integers(topics, size=draws))
    column = uneven(columns // topics, 0.7) * topics + topic
    return sparse.coo_array((1 + rng.poisson(0.5, draws), (row, column)), shape=(rows, columns)).tocsr()


def against_r(group, target, label, matrix, path):
    io.mmwrite(path, matrix)
    seconds, result = timed(lambda: fa_cli.vsp(path, factors=FACTORS), 3)
    simplicity = float((result.scores**2).var().sum())
    row = Row(group, label, seconds, "R, RSpectra", quality=f"varimax value {simplicity:.4f}", target=target)
    if peer := in_r("vsp.R", ["Matrix", "RSpectra"], path=str(path), factors=FACTORS):
        gap = np.abs(result.singular_values["singular_value"] - peer["singular_values"]).max()
        row.peer_seconds = peer["seconds"]
        row.quality += f" against {peer['simplicity']:.4f}; singular values within {gap:.0e}"
    return row


def rows():
    rng = np.random.default_rng(0)
    large = counts(rng, 200_000, 20_000, 4_050_000, FACTORS)
    with tempfile.TemporaryDirectory() as folder:
        path, label = Path(folder, "counts.mtx"), "200,000 x 20,000, 4 million entries, m = 20"
        yield against_r("vsp", 3, f"{label}, from the file", large, path)
        seconds, megabytes = process(FA, "vsp", path, "-m", FACTORS, "-o", Path(folder, "out"))
        yield Row("vsp, whole process", f"{label}, files written", seconds, megabytes=megabytes)
        crowded = counts(rng, 50_000, 5_000, 1_000_000, FACTORS // 2)
        yield against_r("vsp, overfactored", 2, "50,000 x 5,000 with 10 topics, m = 20", crowded, path)
    (one, first), (both, second) = (timed(lambda j=jobs: fa_cli.vsp(large, factors=FACTORS, jobs=j)) for jobs in (1, 2))
    same = "identical" if first.scores.equals(second.scores) else "DIFFERENT"
    yield Row("vsp, second core", f"{label}, in memory, 2 jobs", both, "1 job", one, same)
    answers = binary(rng, 1000, 300)[0]
    yield Row("vsp, link", "1,000 x 300, logit, m = 3", timed(lambda: fa_cli.vsp(answers, factors=3, link="logit"))[0])
