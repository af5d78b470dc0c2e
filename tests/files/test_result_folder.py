"""A result folder is whole or plainly not, and writing one harms nothing else."""

import errno
import json
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fa_cli
from fa_cli.files.results import folder as folder_module
from fa_cli.schema.table import Streamed, Table
from tests.data import SAMPLES, items

FIT = ("mdfa", SAMPLES / "holzinger.csv", "--columns", "x1:x9", "-q")


@pytest.fixture(scope="module")
def two():
    return fa_cli.mdfa(items("holzinger"), factors=2, scores="exact")


@pytest.fixture(scope="module")
def three():
    return fa_cli.mdfa(items("holzinger"), factors=3)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def failing(result, error):
    def chunks():
        yield result.tables["scores"].whole()
        raise error

    return replace(result, tables={**result.tables, "scores": Streamed(chunks)})


def test_a_new_result_replaces_stale_tables_and_nothing_else(tmp_path, two, three):
    (tmp_path / "notes.txt").write_text("mine")
    fa_cli.save(two, tmp_path)
    fa_cli.save(three, tmp_path, "json")
    assert set(contents(tmp_path)) == {"notes.txt", "result.json", *(f"{name}.json" for name in three.tables)}


@pytest.mark.parametrize("name", ["loadings.csv", "result.json"])
def test_a_file_of_the_user_is_not_overwritten(fa, tmp_path, name):
    (tmp_path / name).write_text("{}")
    fa(*FIT, "-m", 3, "-o", tmp_path).refused(1, name, "not written by fa")
    assert contents(tmp_path) == {name: b"{}"}


def test_an_edited_table_is_the_users(fa, tmp_path, two):
    fa_cli.save(two, tmp_path)
    (tmp_path / "unique_scores.csv").write_text("edited")
    assert fa(*FIT, "-m", 3, "-o", tmp_path).code == 0
    assert (tmp_path / "unique_scores.csv").read_text() == "edited"
    (tmp_path / "loadings.csv").write_text("edited")
    fa(*FIT, "-m", 3, "-o", tmp_path).refused(1, "changed since")


def test_an_input_is_not_overwritten(fa, tmp_path, three):
    fa_cli.save(three, tmp_path)
    before = contents(tmp_path)
    fa("mdfa", tmp_path / "scores.csv", "-m", 1, "-o", tmp_path).refused(1, "is an input")
    fa("rotate", tmp_path, "-o", tmp_path).refused(1, "is an input")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("error", "raised"),
    [(OSError(errno.ENOSPC, "No space left on device"), fa_cli.DataError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_what_was_there(tmp_path, two, three, error, raised):
    fa_cli.save(two, tmp_path / "old")
    before = contents(tmp_path / "old")
    for name in ("old", "new/nested"):
        with pytest.raises(raised):
            fa_cli.save(failing(three, error), tmp_path / name)
    assert contents(tmp_path / "old") == before
    assert not (tmp_path / "new").exists()


def test_a_kill_at_any_step_leaves_the_old_result_or_the_new(tmp_path, two, three, monkeypatch):
    """A copy of the folder before each rename is what a kill there would leave."""
    fa_cli.save(two, tmp_path / "live")
    copies = []

    def copying(original):
        def step(source, target):
            copies.append(shutil.copytree(tmp_path / "live", tmp_path / str(len(copies))))
            return original(source, target)

        return step

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copying(Path.rename))
        patch.setattr(Path, "replace", copying(Path.replace))
        fa_cli.save(three, tmp_path / "live")
    assert len(copies) > len(three.tables)
    for copy in copies:
        if (copy / "result.json").exists():
            files = json.loads((copy / "result.json").read_text())["files"]
            assert all(folder_module.is_intact(copy / name, files) for name in files)
        assert fa_cli.load(copy).loadings.shape[1] == (2 if copy is copies[0] else 3)
        fa_cli.save(three, copy)
        assert contents(copy) == contents(tmp_path / "live")


def test_two_runs_into_one_folder_take_turns(tmp_path, two, three):
    threads = [threading.Thread(target=fa_cli.save, args=(each, tmp_path / "both")) for each in (two, three) * 3]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    loaded = fa_cli.load(tmp_path / "both")
    assert loaded.scores.shape[1] == loaded.loadings.shape[1]
    assert set(contents(tmp_path / "both")) == {"result.json", *(f"{name}.csv" for name in loaded.tables)}


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_the_lock_admits_one_run_at_a_time_although_its_file_comes_and_goes(tmp_path):
    count = """
import sys, pathlib
from fa_cli.files.results.folder import locked
path = pathlib.Path(sys.argv[1])
for _ in range(150):
    with locked(path.parent):
        path.write_text(str(int(path.read_text()) + 1))
"""
    (tmp_path / "count").write_text("0")
    runs = [subprocess.Popen([sys.executable, "-c", count, tmp_path / "count"]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert contents(tmp_path) == {"count": b"450"}


def test_the_lock_of_a_killed_run_blocks_nothing(tmp_path, two, three):
    die = """
import os, sys, pathlib
from fa_cli.files.results.folder import locked
with locked(pathlib.Path(sys.argv[1])):
    os._exit(9)
"""
    fa_cli.save(two, tmp_path)
    assert python(die, tmp_path).returncode == 9
    assert fa_cli.load(tmp_path).loadings.shape[1] == 2
    fa_cli.save(three, tmp_path)
    assert set(contents(tmp_path)) == {"result.json", *(f"{name}.csv" for name in three.tables)}


def test_reading_takes_no_lock_and_needs_no_permission_to_write(tmp_path, three, monkeypatch):
    fa_cli.save(three, tmp_path)
    monkeypatch.setitem(sys.modules, "filelock", None)
    before = tmp_path.stat().st_mtime_ns
    assert fa_cli.load(tmp_path).scores.shape == three.scores.shape
    monkeypatch.setattr(os, "access", lambda *_: False)
    (tmp_path / "scores.csv").write_text("edited")
    with pytest.raises(fa_cli.DataError, match="not whole"):
        fa_cli.load(tmp_path)
    assert tmp_path.stat().st_mtime_ns == before


def test_a_reader_never_sees_a_commit_half_done(tmp_path, two, three):
    fa_cli.save(two, tmp_path)
    writer = threading.Thread(target=lambda: [fa_cli.save(each, tmp_path) for each in (three, two) * 5])
    writer.start()
    while writer.is_alive():
        assert set(fa_cli.load(tmp_path).tables) in (set(two.tables), set(three.tables))
    assert set(contents(tmp_path)) == {"result.json", *(f"{name}.csv" for name in two.tables)}


def test_a_table_replaced_before_or_while_it_is_read_is_refused(tmp_path, two, three):
    fa_cli.save(two, tmp_path)
    opened, files = fa_cli.load(tmp_path), folder_module.listed_files(tmp_path / "result.json")
    with pytest.raises(fa_cli.DataError, match="replaced"), folder_module.unchanged(tmp_path / "scores.csv", files):
        fa_cli.save(three, tmp_path)
    with pytest.raises(fa_cli.DataError, match="replaced"):
        opened.table("scores")


def test_fitting_saving_and_loading_need_nothing_that_windows_lacks(tmp_path):
    program = """
import os, signal, sys
for module in ("fcntl", "pwd", "grp", "resource", "termios"):
    sys.modules[module] = None
for name in ("fork", "forkpty", "register_at_fork", "sched_getaffinity", "killpg", "getuid", "geteuid", "O_DIRECTORY"):
    vars(os).pop(name, None)
for name in ("SIGKILL", "SIGPIPE", "SIGALRM", "pthread_sigmask"):
    vars(signal).pop(name, None)

import fa_cli
from fa_cli.core.numerics import workers

workers.SECONDS_WORTH_A_FORK, workers._FEWEST_TO_FORK = 0, 2
data, out = sys.argv[1:]
fa_cli.mdfa(data, columns="A1:O5", factors=2, out=out)
fit = fa_cli.efa(data, columns="A1:O5", factors=3, bootstrap=600, jobs=2, out=out)
assert fa_cli.load(out).loadings.equals(fit.loadings)
"""
    run = python(program, SAMPLES / "bfi.csv", tmp_path)
    assert run.returncode == 0, run.stderr
    assert set(contents(tmp_path)) == {"result.json", *folder_module.listed_files(tmp_path / "result.json")}


def test_a_folder_that_cannot_be_written_is_refused(fa, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("mine")
    fa(*FIT, "-m", 3, "-o", tmp_path / "file" / "out").refused(1, "is a file")
    monkeypatch.setattr(os, "access", lambda *_: False)
    fa(*FIT, "-m", 3, "-o", tmp_path / "out").refused(1, "no permission")


@pytest.mark.parametrize("command", [["report"], ["rotate"], ["check", "rows.csv", "--baseline"]])
def test_a_missing_torn_or_newer_folder_is_named(fa, tmp_path, three, command):
    folder, out = tmp_path / "fit", ("-o", tmp_path / "out")
    fa(*command, folder, *out).refused(1, "fit")
    fa_cli.save(three, folder)
    record = (folder / "result.json").read_text()
    (folder / "scores.csv").write_text("id,F1")
    fa(*command, folder, *out).refused(1, "not whole", "scores.csv")
    (folder / "result.json").write_text(record.replace('"format_version": 1', '"format_version": 2'))
    fa(*command, folder, *out).refused(1, "newer fa")
    (folder / "result.json").write_text(record[:500])
    fa(*command, folder, *out).refused(1, "damaged")
    (folder / "result.json").unlink()
    fa(*command, folder, *out).refused(1, "no result.json")


def test_zeros_are_plain_and_formulas_are_inert(tmp_path, three):
    table = Table.of({"id": ["=1+1", "@x", "-7"]}, {"=sum": [0.0, -0.0, -1.5]})
    fa_cli.save(replace(three, tables={"made": table}), tmp_path)
    assert (tmp_path / "made.csv").read_text() == "id,'=sum\n'=1+1,0\n'@x,0\n-7,-1.5\n"


_NAMES = st.text(st.sampled_from("=+-@'\", \t\r\n07aNA<é"), min_size=1, max_size=4)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(_NAMES, st.floats()), min_size=1, max_size=4), _NAMES, st.sampled_from(["csv", "json"]))
def test_any_table_reads_back_equal(tmp_path_factory, three, rows, column, format):
    labels, values = zip(*rows, strict=True)
    columns = {column: values, "count": np.arange(len(rows)), "flag": True, "text": labels}
    table, frame = Table.of({"id": labels}, columns), pd.DataFrame(columns, index=pd.Index(labels, name="id"))
    folder = tmp_path_factory.mktemp("table")
    fa_cli.save(replace(three, tables={"made": table}), folder, format)
    pd.testing.assert_frame_equal(fa_cli.load(folder).made, frame, check_exact=True)


@pytest.mark.parametrize("value", [None, "text", [1]])
@pytest.mark.parametrize(
    "place", ["model", "model.variables", "model.loadings", "model.factor_correlations", "fit.starts", "data.variables"]
)
def test_a_value_of_the_wrong_type_or_shape_is_damage(fa, tmp_path, three, place, value):
    record = three.record()
    section, _, key = place.rpartition(".")
    (record[section] if section else record)[key] = value
    (tmp_path / "result.json").write_text(json.dumps(record))
    fa("rotate", tmp_path / "result.json").refused(1, "damaged")
