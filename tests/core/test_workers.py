import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import fa_cli
from fa_cli.analyses.api import workers_for
from fa_cli.core.numerics import forking
from fa_cli.core.numerics import workers as parallel
from fa_cli.core.numerics.workers import Workers
from fa_cli.schema.settings.common import OutputOptions
from tests.data import SAMPLES, items

FORKING = Workers(2, may_fork=True)
CAN_FORK = parallel._can_fork
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks")


@pytest.fixture(autouse=True)
def always_fork(monkeypatch):
    monkeypatch.setattr(parallel, "SECONDS_WORTH_A_FORK", 0)
    monkeypatch.setattr(parallel, "FEWEST_TO_FORK", 2)
    monkeypatch.setattr(parallel, "_can_fork", lambda: sys.platform == "linux")


@linux_only
def test_pure_work_comes_back_in_order_from_other_processes():
    told = []
    workers = Workers(2, lambda label, done, total: told.append(done), may_fork=True)
    squares, processes = zip(*workers.map(lambda x: (x * x, os.getpid()), range(7), "", pure=True), strict=True)
    assert squares == (0, 1, 4, 9, 16, 25, 36) and told == list(range(8))
    assert len(set(processes)) > 1
    for child in set(processes) - {os.getpid()}:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)


@linux_only
def test_arrays_keep_their_layout():
    turned = np.zeros((2, 3, 4)).mT
    assert {each.strides for each in FORKING.map(lambda _: turned, range(7), "", pure=True)} == {turned.strides}


def test_other_work_stays_in_this_process():
    seen = []
    FORKING.map(seen.append, range(7), "")
    assert sorted(seen) == list(range(7))


def processes_used(workers):
    return set(workers.map(lambda _: os.getpid(), range(7), "", pure=True))


def test_nothing_forks_unasked():
    assert processes_used(Workers(2)) == {os.getpid()}
    assert not workers_for(OutputOptions()).may_fork
    assert workers_for(OutputOptions(jobs=2)).may_fork and workers_for(OutputOptions(), own_process=True).may_fork


@linux_only
def test_threads_do_the_work_where_no_process_can_be_started(monkeypatch):
    def no_fork():
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(os, "fork", no_fork)
    assert processes_used(FORKING) == {os.getpid()}


@linux_only
def test_a_worker_of_the_callers_own_pool_uses_threads(monkeypatch):
    monkeypatch.setattr(parallel, "_can_fork", CAN_FORK)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert len(pool.apply(processes_used, [FORKING])) == 1


@linux_only
def test_an_error_in_a_child_is_raised_here_at_once_and_not_retried():
    parent, began = os.getpid(), time.monotonic()

    def work(item):
        if os.getpid() != parent:
            return 1 / 0 if item == 1 else time.sleep(60)
        return None

    with pytest.raises(ZeroDivisionError):
        FORKING.map(work, range(7), "", pure=True)
    assert time.monotonic() - began < 30 and not multiprocessing.active_children()


@linux_only
def test_a_killed_child_is_a_clear_error(fa, monkeypatch):
    monkeypatch.setattr(forking, "_run", killed)
    fit = fa("efa", SAMPLES / "bfi.csv", "--columns", "A1:O5", "-m", 3, "--bootstrap", 600, "--jobs", 2)
    fit.refused(1, "worker process was killed", "--jobs")


def killed(_):
    os.kill(os.getpid(), signal.SIGKILL)


_BUSY = """
import os, signal, time
from fa_cli.core.numerics.workers import Workers

def work(item):
    if item:
        os.write(1, b"busy\\n")
    time.sleep(600 if item else 0.1)

for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.default_int_handler)
try:
    Workers(2, may_fork=True).map(work, range(7), "", pure=True)
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@linux_only
@pytest.mark.parametrize(
    ("name", "send", "code"), [("SIGINT", "killpg", 130), ("SIGTERM", "kill", 130), ("SIGKILL", "kill", -9)]
)
def test_children_end_with_their_parent(name, send, code):
    pipe = subprocess.PIPE
    parent = subprocess.Popen([sys.executable, "-c", _BUSY], stdout=pipe, stderr=pipe, start_new_session=True)
    assert parent.stdout.readline() == parent.stdout.readline() == b"busy\n"
    getattr(os, send)(parent.pid, getattr(signal, name))
    # The children share these pipes, which therefore close only when all have ended.
    assert parent.communicate(timeout=30) == (b"", b"") and parent.returncode == code


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("efa", {"bootstrap": 600}),
        ("spi", {"draws": 400, "force": True}),
        ("spi", {"draws": 100, "force": True, "response": "resample", "compare": "pairwise"}),
        ("sparse", {}),
        ("penalized", {}),
    ],
)
def test_forks_give_the_result_of_one_core(command, options):
    rows = items("bfi").dropna().head(300)
    one, two = (getattr(fa_cli, command)(rows, factors=3, jobs=jobs, **options) for jobs in (1, 2))
    assert one.record() == two.record()
    assert all(one.table(name).equals(two.table(name)) for name in one.tables)
