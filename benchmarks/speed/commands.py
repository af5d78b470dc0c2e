"""Every command and major option, through the Python API and as a whole process, with no peer beside it."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fa_cli
from benchmarks.harness import FA, Row, process, timed
from tests.data import ROOT, SAMPLES, planted

BFI = {"data": SAMPLES / "bfi.csv", "columns": "A1:O5"}
FIVE = {**BFI, "factors": 5}


def flags(options):
    """Inputs are positional, and the other keywords become flags."""
    for name, value in options.items():
        flag = [] if name in ("data", "result", "first", "second") else ["--" + name.replace("_", "-")]
        yield from flag if value is True else [*flag, value]


def both_ways(label, command, options, folder):
    inputs = [value for name, value in options.items() if name in ("data", "result", "first", "second")]
    keywords = {name: value for name, value in options.items() if value not in inputs}
    out = folder / ("page.html" if command == "report" else "out")
    in_python, _ = timed(lambda: getattr(fa_cli, command)(*inputs, **keywords, out=out), patience=0.3)
    seconds, megabytes = process(FA, command, *flags(options), "-o", out)
    group = "Every command, file to result folder, on all cores"
    return Row(group, f"{command}: {label}", seconds, quality=f"{in_python:.3g} s from Python", megabytes=megabytes)


def start_up(folder):
    """Small runs that write their folder, against the imports that any of them must make."""
    imports = "numpy, typer, rich.table, pyarrow.csv"
    bare = process(sys.executable, "-c", f"import {imports}", repeats=15)[0]
    fit, rows = folder / "small", SAMPLES / "holzinger.csv"
    fa_cli.efa(**FIVE, out=fit)
    for label, limit, arguments in (
        ("mdfa on holzinger", 1.7, ["mdfa", rows, "-m", 3, "--columns", "x1:x9"]),
        ("rotate the box problem", 1.7, ["rotate", SAMPLES / "box.csv", "--rotation", "geomin"]),
        ("score bfi", 1.7, ["score", fit, BFI["data"]]),
        ("check by rules", 1.7, ["check", fit, "--rules", ROOT / "configs" / "checks.yaml"]),
        ("efa on bfi", 2.5, ["efa", *flags(FIVE)]),
    ):
        seconds, megabytes = process(FA, *arguments, "-o", folder / "out", repeats=15)
        quality = f"{seconds / bare:.2f} times as long; the limit is {limit}"
        yield Row("Start-up", label, seconds, f"importing {imports}", bare, quality, megabytes=megabytes)


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from start_up(folder)
        fit, other, large, large_fit = (folder / name for name in ("fit", "other", "large.csv", "large"))
        fa_cli.efa(**FIVE, out=fit)
        fa_cli.efa(**FIVE, seed=1, out=other)
        pd.DataFrame(planted(np.random.default_rng(7), 25_000, 100, 8)[0].round(4)).add_prefix("q").assign(
            site=["a", "b"] * 12_500
        ).to_csv(large, index=False)
        fa_cli.efa(large, factors=8, out=large_fit)
        big = {"data": large, "factors": 8}
        for label, command, options in (
            ("bfi", "diagnose", BFI),
            ("25,000 x 100", "diagnose", {"data": large}),
            ("bfi", "efa", FIVE),
            ("bfi, polychoric, pairwise", "efa", FIVE | {"correlation": "polychoric", "missing": "pairwise"}),
            ("bfi, EM, minres, no -m", "efa", BFI | {"missing": "em", "method": "minres"}),
            ("bfi, 500 bootstrap draws", "efa", FIVE | {"bootstrap": 500}),
            ("25,000 x 100", "efa", big),
            ("bfi", "mdfa", FIVE),
            ("bfi, exact scores", "mdfa", FIVE | {"scores": "exact"}),
            ("bfi, 500 bootstrap draws", "mdfa", FIVE | {"bootstrap": 500}),
            ("25,000 x 100", "mdfa", big),
            ("bfi", "sparse", FIVE),
            ("bfi, oblique", "sparse", FIVE | {"oblique": True}),
            ("bfi, 200 bootstrap draws", "sparse", FIVE | {"bootstrap": 200}),
            ("25,000 x 100", "sparse", big),
            ("bfi", "penalized", FIVE),
            ("bfi, oblique prenet", "penalized", FIVE | {"oblique": True, "penalty": "prenet"}),
            ("bfi, 200 bootstrap draws", "penalized", FIVE | {"bootstrap": 200}),
            ("25,000 x 100", "penalized", big),
            ("bfi, geomin", "rotate", {"result": fit, "rotation": "geomin"}),
            ("25,000 x 100, L1", "rotate", {"result": large_fit, "rotation": "l1"}),
            ("25,000 x 100", "vsp", big),
            ("bfi (ordinal)", "spi", FIVE),
            ("bfi, normal", "spi", FIVE | {"response": "normal"}),
            ("25,000 x 100, normal", "spi", big | {"response": "normal"}),
            ("bfi", "cfa", {"data": BFI["data"], "model": fit}),
            ("25,000 x 100", "cfa", {"data": large, "model": large_fit}),
            ("bfi, by gender", "invariance", {"data": BFI["data"], "model": fit, "group_by": "gender"}),
            ("25,000 x 100, 2 groups", "invariance", {"data": large, "model": large_fit, "group_by": "site"}),
            ("bfi", "scale", {"data": BFI["data"], "keys": SAMPLES / "bfi-keys.yaml"}),
            ("bfi, ordinal", "scale", {"data": BFI["data"], "keys": fit, "correlation": "polychoric"}),
            ("25,000 x 100", "scale", {"data": large, "keys": large_fit}),
            ("bfi", "score", {"result": fit, "data": BFI["data"]}),
            ("25,000 x 100", "score", {"result": large_fit, "data": large}),
            ("bfi", "compare", {"first": fit, "second": other}),
            ("bfi, rules", "check", {"result": fit, "rules": ROOT / "configs" / "checks.yaml"}),
            ("bfi, drift", "check", {"result": fit, "baseline": other}),
            ("bfi, rows against a baseline", "check", {"data": BFI["data"], "baseline": other}),
            ("bfi", "report", {"result": fit}),
            ("25,000 x 100", "report", {"result": large_fit}),
        ):
            yield both_ways(label, command, options, folder)
