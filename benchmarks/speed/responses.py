"""The ordinal and resampling models of `fa spi`, against its own Gaussian bootstrap. No R package does this."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

import fa_cli
from benchmarks.harness import FA, Row, process, timed
from tests.data import SAMPLES, items
from tests.response_data import simulated

_NORMAL = "--response normal"
_AT_MOST_20_TIMES = 1 / 20
# Kind of data, rows, items, factors.
LARGE = [
    ("ceiling", 25_000, 25, 5),
    ("binary", 2000, 200, 5),
    ("ceiling", 60, 100, 1),
    ("t5", 2436, 25, 5),
    ("t5", 20_000, 50, 3),
]


def rows():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        bfi = items("bfi")
        yield against_normal("spi ordinal, bfi", "API, m = 5", bfi, 5, _AT_MOST_20_TIMES)
        command = [FA, "spi", SAMPLES / "bfi.csv", "-m", 5, "--columns", "A1:O5"]
        seconds, megabytes = process(*command, repeats=2)
        normal = process(*command, "--response", "normal", repeats=2)[0]
        yield Row("spi ordinal, bfi", "whole process", seconds, _NORMAL, normal, "", _AT_MOST_20_TIMES, megabytes)
        seconds, megabytes = process(*command, "--covariates", "gender,age")
        yield Row("spi responses, large", "bfi with 2 covariates, whole process", seconds, megabytes=megabytes)
        for kind, n, p, m in LARGE:
            frame = simulated(np.random.default_rng(0), kind, n, m, p)[0]
            yield against_normal("spi responses, large", f"{kind}, {n:,} x {p}, m = {m}", frame, m)
        with tempfile.TemporaryDirectory() as folder:
            simulated(np.random.default_rng(0), "ceiling", 100_000, 5, 25)[0].to_csv(
                path := Path(folder, "rows.csv"), index=False
            )
            seconds, megabytes = process(FA, "spi", path, "-m", 5, "-o", Path(folder, "out"))
        label = "ceiling, 100,000 x 25, m = 5, whole process"
        yield Row("spi responses, large", label, seconds, quality="under 1 GB wanted", megabytes=megabytes)
        for kind in ("ceiling", "t5"):
            frame = simulated(np.random.default_rng(0), kind, 10_000, 5, 25)[0]
            two, one = (run(frame, 5, jobs=jobs)[0] for jobs in (2, 1))
            yield Row("spi responses, second core", f"{kind}, 10,000 x 25, m = 5", two, "jobs=1", one, target=1.6)


def run(frame, factors, jobs=1, **options):
    return timed(lambda: fa_cli.spi(frame, factors=factors, columns="*", jobs=jobs, **options))


def against_normal(group, label, frame, factors, target=None):
    (seconds, result), normal = run(frame, factors), run(frame, factors, response="normal")[0]
    return Row(group, label, seconds, _NORMAL, normal, f"chose {result.fit['response']}", target)
