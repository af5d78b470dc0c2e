"""`fa spi` against a loop over factanal, and on large or awkward inputs."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import FA, Row, in_r, process, timed
from tests.data import SAMPLES, planted
from tests.spi_rounds import quiet_spi

DRAWS = 500
DRAWS_IN_R = {(500, 20, 1): 500, (2436, 25, 5): 500, (20_000, 50, 3): 50}
"""Where R makes fewer, its time is scaled up: every draw costs the same."""


def simulated(n, p, m):
    return pd.DataFrame(planted(np.random.default_rng(0), n, p, m)[0]).add_prefix("v")


def gaussian(data, factors, **options):
    return timed(partial(quiet_spi, data, factors=factors, **{"response": "normal", "draws": DRAWS, **options}))


def against_r():
    for (n, p, m), draws in DRAWS_IN_R.items():
        data = simulated(n, p, m)
        seconds, result = gaussian(data, m)
        peer = in_r("spi.R", (), rows=data.to_numpy(), factors=m, draws=draws)
        quality = f"c = {result.fit['critical_value']:.2f}"
        if peer:
            quality += f"; R {np.quantile(peer['maxima'], 0.95):.2f} from {draws} draws"
        peer_seconds = peer and peer["seconds"] * DRAWS / draws
        yield Row("spi: 500 draws", f"{n:,} x {p} x {m}", seconds, "factanal loop", peer_seconds, quality, target=15)


def awkward():
    rng = np.random.default_rng(1)
    tall = simulated(20_000, 20, 2).assign(age=rng.normal(size=20_000), site=rng.choice(list("abcde"), 20_000))
    schools = simulated(20_000, 20, 2).assign(school=rng.integers(200, size=20_000))
    cases = {
        "1,000 x 500 x 3": (simulated(1000, 500, 3), 3, {}),
        "100 x 2,000 x 3": (simulated(100, 2000, 3), 3, {}),
        "300 x 12, 4 factors for 2, forced": (simulated(300, 12, 2), 4, {"force": True}),
        "20,000 x 20 x 2, 5 covariates, best": (tall, 2, {"covariates": "age,site", "compare": "best"}),
        "20,000 x 20 x 2 in 200 groups": (schools, 2, {"group_by": "school", "response": "auto"}),
    }
    for name, (data, factors, options) in cases.items():
        seconds, result = gaussian(data, factors, **options)
        yield Row("spi: large or awkward, 500 draws", name, seconds, quality=f"c = {result.fit['critical_value']:.2f}")


def whole_processes():
    seconds, megabytes = process(FA, "spi", SAMPLES / "judges.csv", "-m", 1, "--columns", "INTG:RTEN", repeats=3)
    yield Row("spi: whole process", "judges", seconds, megabytes=megabytes)
    with tempfile.TemporaryDirectory() as folder:
        simulated(100_000, 50, 3).round(4).to_csv(path := Path(folder, "rows.csv"), index=False)
        seconds, megabytes = process(FA, "spi", path, "-m", 3, "--response", "normal", "-o", Path(folder, "out"))
    yield Row(
        "spi: whole process", "100,000 x 50 x 3, 1,000 draws", seconds, quality="under 1 GB wanted", megabytes=megabytes
    )


def rows():
    yield from against_r()
    yield from awkward()
    yield from whole_processes()
    data = simulated(20_000, 50, 3)
    one, two = (gaussian(data, 3, jobs=jobs, draws=1000)[0] for jobs in (1, 2))
    yield Row("spi, second core", "20,000 x 50 x 3, jobs=2", two, "jobs=1", one, target=1.6)
