"""What weights add to the time and memory of a million rows, against the same file with that column left out."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import FA, Row, process
from tests.data import planted


def rows():
    rng = np.random.default_rng(0)
    values = planted(rng, 1_000_000, 50, 5)[0].round(4)
    design = {"w": rng.lognormal(0, 0.5, len(values)).round(6), "site": rng.integers(2000, size=len(values))}
    with tempfile.TemporaryDirectory() as name:
        for label, cells in (("continuous", values), ("binary", (values > 0).astype(np.int8))):
            columns = {f"x{at + 1}": column for at, column in enumerate(cells.T)}
            csv.write_csv(pa.table(columns | design), path := Path(name, "rows.csv"))
            command = FA, "efa", path, "-m", 5, "--columns", "x*", "-o", Path(name, "out"), "-q"
            plain, memory = process(*command, repeats=3)
            for flags in (("--weights", "w"), ("--weights", "w", "--cluster", "site"))[: 1 + (label == "continuous")]:
                seconds, megabytes = process(*command, *flags, repeats=3 if len(flags) == 2 else 1)
                workload, quality = (
                    f"efa {' '.join(flags)}, {label}",
                    f"{seconds / plain - 1:+.0%}; {memory:.0f} MB without",
                )
                yield Row(
                    "Weights, 1,000,000 x 50", workload, seconds, "no weights", plain, quality, megabytes=megabytes
                )
