"""Many small files in one process, against a loop inside one R process."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import FA, Row, in_r, process
from tests.data import planted


def rows():
    with tempfile.TemporaryDirectory() as name:
        rng, folder = np.random.default_rng(0), Path(name)
        files = [str(folder / f"wave{number}.csv") for number in range(1000)]
        for file in files:
            ratings = 1 + np.digitize(planted(rng, 300, 20, 4, 0.3)[0], [-1.2, -0.4, 0.4, 1.2])
            pd.DataFrame(ratings).add_prefix("q").to_csv(file, index=False)
        runs = [process(FA, "efa", *files[:200], "-m", 4, "--each", "-o", folder / f"out{at}") for at in range(3)]
        loop = in_r("batch.R", ("psych", "GPArotation"), files=files[:200], factors=4)
        workload = "efa --each, 200 files of 300 x 20, folders written"
        yield Row("Batches", workload, min(runs)[0], "a loop over psych::fa", loop and loop["seconds"], target=2)
        for count in (200, 1000):
            seconds, megabytes = process(
                FA, "efa", *files[:count], "-m", 4, "--each", "--jobs", 1, "-o", folder / "one"
            )
            yield Row("Batches", f"{count:,} such files on one core", seconds, target=2, megabytes=megabytes)
