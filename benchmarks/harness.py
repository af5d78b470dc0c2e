"""Timing `fa` and its peers in one run."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PEERS = Path(__file__).parent / "peers"
FA = str(Path(sys.executable).with_name("fa"))
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@dataclass
class Row:
    """One line of the table. Rows of one `group` share a geometric mean, which is held against `target`."""

    group: str
    workload: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    """None where the peer is not installed."""
    quality: str = ""
    """Our answer beside the peer's."""
    target: float | None = None
    """The least ratio wanted of the group."""
    megabytes: float | None = None


def timed(work, patience=0.5):
    """The best time of `work()`, repeated until `patience` seconds are spent, and its value."""
    best, spent = float("inf"), 0.0
    while spent < patience:
        began = time.perf_counter()
        value = work()
        took = time.perf_counter() - began
        best, spent = min(best, took), spent + took
    return best, value


_MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def process(*arguments, repeats=1):
    """The best wall time of a whole process, and its peak memory in MB."""
    # A child's peak starts from its parent's, so a small parent stands between.
    command = [sys.executable, "-S", "-c", _MEASURE, *map(str, arguments)]
    plain = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    runs = [subprocess.run(command, capture_output=True, text=True, env=plain) for _ in range(repeats)]
    if runs[0].returncode:
        raise RuntimeError(f"{arguments} failed: {runs[0].stderr}")
    return min(tuple(map(float, run.stdout.split())) for run in runs)


missing_peers = set()


@cache
def rscript(*packages):
    """An Rscript that has these packages, from FA_BENCH_RSCRIPT (a list like PATH) or PATH. Else None."""
    candidates = [*os.environ.get("FA_BENCH_RSCRIPT", "").split(os.pathsep), "Rscript"]
    test = " && ".join(["TRUE", *(f'nzchar(system.file(package = "{name}"))' for name in packages)])
    for program in filter(None, map(shutil.which, candidates)):
        if subprocess.run([program, "-e", f"quit(status = !({test}))"], capture_output=True).returncode == 0:
            return program
    missing_peers.update(packages or ["R"])
    return None


def in_r(script, packages, *, timeout=None, **inputs):
    """Run `peers/<script>` on one thread, or give None if a package is not installed.

    The script sources `common.R`, finds these keywords in the list `input` (arrays as matrices), and ends
    with `answer(...)`, whose named values come back as a dict.
    """
    if (program := rscript("jsonlite", *packages)) is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder, "input.json"), Path(folder, "answer.json")
        question.write_text(json.dumps(inputs, default=lambda array: array.tolist()).replace("NaN", "null"))
        run = subprocess.run(
            [program, script, question, answer],
            cwd=PEERS,
            env=os.environ | ONE_THREAD,
            capture_output=True,
            timeout=timeout,
        )
        if run.returncode:
            raise RuntimeError(f"{script} failed: {run.stderr.decode()}")
        return json.loads(answer.read_text())
