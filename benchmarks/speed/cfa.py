"""`cfa` and `invariance` from a DataFrame to every table as a DataFrame, and as whole processes.

The peers are spared modification indices, reliability and scores. FA_BENCH_SEMOPY names a Python that has semopy.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fa_cli
from benchmarks.harness import FA, ONE_THREAD, PEERS, Row, in_r, missing_peers, process, timed
from tests.cfa_data import CUTS, THREE, data_set, planted_rows, simple_model
from tests.data import items, planted

LONGEST = 100
"""Seconds, after which lavaan is stopped, and the ratio is a lower bound."""
FIVE = "\n".join(f"{name} =~ " + " + ".join(f"{name}{at}" for at in range(1, 6)) for name in "ACENO")


def workloads():
    """Each is a label, rows, a model, an estimator and a column of groups."""
    sets = [("holzinger, 9 x 3", items("holzinger"), THREE), ("bfi, 25 x 5", items("bfi").dropna(), FIVE)]
    for factors in (10, 27):
        # The cross-loadings that the model leaves out make it a little wrong.
        values = planted(np.random.default_rng(factors), 4000, 5 * factors, factors, 0.3, crossed=0.06)[0]
        rows = pd.DataFrame(values.round(4), columns=[f"x{at + 1}" for at in range(5 * factors)])
        sets.append((f"4,000 rows, {5 * factors} x {factors}", rows, simple_model(factors, 5)))
    for label, rows, model in sets:
        yield from ((f"{label}, {name.upper()}", rows, model, name, None) for name in ("ml", "mlr"))
        cut = ((rows - rows.mean()) / rows.std()).apply(lambda column: np.searchsorted(CUTS["symmetric"], column))
        yield f"{label}, WLSMV", rows if "bfi" in label else cut, model, "wlsmv", None
    yield "bfi with gaps, MLR", items("bfi"), FIVE, "mlr", None
    yield (
        "holzinger by school, invariance, MLR",
        items("holzinger").assign(school=data_set("holzinger")["school"]),
        THREE,
        "mlr",
        "school",
    )


def all_tables(rows, model, estimator, group):
    command = fa_cli.invariance if group else fa_cli.cfa
    result = command(rows, model=model, estimator=estimator, group_by=group, jobs=1)
    tables = {name: result.table(name) for name in result.tables}
    return tables["steps"].loc["strict", "chi_square"] if group else result.fit["chi_square"]


def lavaan(**inputs):
    """Its time within R, that of a whole process, and its χ²."""
    began = time.perf_counter()
    try:
        found = in_r("cfa.R", ["lavaan"], timeout=LONGEST, patience=1e-9, **inputs)
    except subprocess.TimeoutExpired:
        return LONGEST - 2, LONGEST, "none yet"
    whole = time.perf_counter() - began
    if found and found["seconds"] < 3:
        found = in_r("cfa.R", ["lavaan"], patience=3, **inputs)
    return (found["seconds"], whole, f"{found['chi_square']:.2f}") if found else (None, None, "")


def semopy(file, model):
    if not (python := os.environ.get("FA_BENCH_SEMOPY")):
        missing_peers.add("semopy")
        return None, np.nan
    output = subprocess.check_output([python, PEERS / "cfa_semopy.py", file, model], env=os.environ | ONE_THREAD)
    return tuple(map(float, output.split()))


def rows():
    beside_semopy, processes = [], []
    with tempfile.TemporaryDirectory() as name:
        file, out = Path(name, "rows.csv"), Path(name, "out")
        for label, data, model, estimator, group in workloads():
            data.to_csv(file, index=False)
            seconds, statistic = timed(lambda: all_tables(data, model, estimator, group), 1)  # noqa: B023
            within, whole, theirs = lavaan(file=str(file), model=model, estimator=estimator, group=group)
            yield Row(
                "cfa against lavaan", label, seconds, "lavaan", within, f"χ² {statistic:.2f} against {theirs}", 25
            )
            if estimator == "ml":
                peer, theirs = semopy(file, model)
                quality = f"χ² {statistic:.2f} against {theirs:.2f}"
                beside_semopy.append(Row("cfa against semopy", label, seconds, "semopy", peer, quality, 3))
            command = ("invariance", "--group-by", group) if group else ("cfa",)
            seconds, megabytes = process(
                FA, *command, file, "--model", model, "--estimator", estimator, "-o", out, repeats=2
            )
            processes.append(
                Row("cfa as a whole process", label, seconds, "Rscript", whole, target=1, megabytes=megabytes)
            )
        yield from (*beside_semopy, *processes)
        data = planted_rows(np.random.default_rng(1), 1_000_000, 5, 5, "symmetric").astype(int)
        for gaps, estimator in ((0, "ml"), (0, "mlr"), (0.05, "mlr")):
            data.astype("Int8").mask(np.random.default_rng(2).random(data.shape) < gaps).to_csv(file, index=False)
            seconds, megabytes = process(
                FA, "cfa", file, "--model", simple_model(5, 5), "--estimator", estimator, "-o", out
            )
            label = f"1,000,000 x 25, {estimator.upper()}" + f", {gaps:.0%} of cells missing" * bool(gaps)
            yield Row("cfa on a million rows", label, seconds, quality="the limit is 400 MB", megabytes=megabytes)
