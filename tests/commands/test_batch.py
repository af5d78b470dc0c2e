"""--each and --by, against separate runs."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.files.escaping import file_names
from tests.data import ROOT, SAMPLES, items, planted

HOLZINGER = SAMPLES / "holzinger.csv"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"wave{number}.csv" for number in range(3)]
    for seed, path in enumerate(paths):
        items("holzinger").sample(200, random_state=seed).to_csv(path, index=False)
    return paths


def test_each_file_gets_the_bytes_of_its_own_run_and_a_bad_one_stops_nothing(fa, files, tmp_path):
    files[1].write_text("")
    outcome = fa("efa", *files, "-m", 3, "--each", "-o", tmp_path / "out", "-q")
    assert outcome.code == 1 and outcome.err.startswith("Error: wave1: ")
    summary = pd.read_csv(tmp_path / "out" / "summary.csv", index_col="name")
    assert summary["exit_code"].to_dict() == {"wave0": 0, "wave1": 1, "wave2": 0}
    assert "empty" in summary.loc["wave1", "error"] and not (tmp_path / "out" / "wave1").exists()
    for path in files[::2]:
        alone = fa("efa", path, "-m", 3, "-o", tmp_path / "alone", "--json").json
        assert contents(tmp_path / "out" / path.stem) == contents(tmp_path / "alone")
        assert summary.loc[path.stem, "rmsea"] == pytest.approx(alone["fit"]["rmsea"], rel=1e-12)
    assert list(fa_cli.load(tmp_path / "out").table("summary").index) == list(summary.index)


def test_a_rerun_tells_of_older_folders_and_keeps_a_summary_that_is_not_its_own(fa, files, tmp_path):
    fa("efa", *files, "-m", 3, "--each", "-o", tmp_path / "out")
    files[0].write_text("")
    again = fa("efa", *files[:2], "-m", 3, "--each", "-o", tmp_path / "out", "--json")
    assert "earlier run: wave0, wave2" in again.err and json.loads(again.out)["fit"]["exit_code"] == 1
    (tmp_path / "out" / "summary.csv").write_text("mine")
    fa("efa", *files[1:], "-m", 3, "--each", "-o", tmp_path / "out").refused(1, "summary.csv")
    assert (tmp_path / "out" / "summary.csv").read_text() == "mine"


@pytest.mark.parametrize("command", ["diagnose", "mdfa", "vsp", "spi", "score", "cfa", "invariance"])
def test_a_group_gets_the_bytes_of_its_where(fa, tmp_path, command):
    options = ["--columns", "x4:x6", *["-m", 1] * (command != "diagnose")]
    options += ["--draws", 100, "--response", "normal"] * (command == "spi")
    if command in ("cfa", "invariance"):
        options = ["--model", "f =~ x1 + x4 + x5 + x6", "--group-by", "sex"]
    before = []
    if command == "score":
        fa("efa", HOLZINGER, *options, "-o", tmp_path / "fit")
        before, options = [tmp_path / "fit"], []
    outcome = fa(command, *before, HOLZINGER, *options, "--by", "school", "--half", 1, "-o", tmp_path / "out")
    assert outcome.code == 0, outcome.err
    for school in ("Pasteur", "Grant-White"):
        where = f"'school' == '{school}'"
        fa(command, *before, HOLZINGER, *options, "--where", where, "--half", 1, "-o", tmp_path / "alone")
        assert contents(tmp_path / "out" / school) == contents(tmp_path / "alone")


def test_groups_from_a_pipe_cannot_leave_the_folder_or_collide(fa, tmp_path):
    groups = ["../up", "/root", "a/b", "a_b", "A_B", "..", "summary.csv", "it's", "=1+1", "1", "1.0", "007", "7", None]
    rows = pd.DataFrame(planted(np.random.default_rng(0), 50 * len(groups), 4, 1)[0]).add_prefix("q")
    piped = rows.assign(site=groups * 50).to_csv(index=False).encode()
    outcome = fa("mdfa", "-", "-m", 1, "--by", "site", "-o", tmp_path / "deep" / "out", stdin=piped)
    assert outcome.code == 0 and "50 lack a cell" in outcome.err
    summary = fa_cli.load(tmp_path / "deep" / "out").table("summary")
    assert dict(zip(summary["source"], summary["rows_used"], strict=True)) == {
        group: 100 if group == "1" else 50 for group in groups[:-1] if group != "1.0"
    }
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]
    assert len({path.parent.name.casefold() for path in (tmp_path / "deep" / "out").glob("*/result.json")}) == 12
    assert summary.loc["007", "source"] == "007"


def test_file_names_are_plain_and_distinct():
    rng = np.random.default_rng(0)
    pieces = ["..", "/", "\\", "a", "A", "-2", "_", " ", "\0", "é", "e\u0301", "con", ".", "\n", "字" * 100]
    texts = ["".join(rng.choice(pieces, rng.integers(0, 4))) for _ in range(2000)]
    names = file_names(texts)
    assert len({name.casefold() for name in names}) == len(texts)
    assert all(name[0] not in ".-" and name != "con" and len(name.encode()) < 255 for name in names)
    assert not {*"".join(names)} & {*"/\\\0\n "}


def test_files_of_one_name_are_told_apart_by_their_folders(fa, files, tmp_path):
    paths = [tmp_path / site / "data.csv" for site in ("oslo", "rome")]
    for path, source in zip(paths, files, strict=False):
        path.parent.mkdir()
        source.rename(path)
    summary = fa("efa", *paths, "-m", 3, "--each", "--print", "summary").table
    assert list(summary.index) == ["oslo_data", "rome_data"]


def test_forks_share_rows_that_were_spooled_to_disk(fa, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(planted(rng, 150_000, 5, 1)[0].round(2)).add_prefix("q")
    rows.assign(site=rng.integers(0, 8, len(rows))).to_csv(tmp_path / "rows.csv", index=False)
    line = ["mdfa", str(tmp_path / "rows.csv"), "-m", "1", "--by", "site", "--print", "summary"]
    program = (
        "from fa_cli.files.reading.rows import spool; from fa_cli.core.numerics import workers\n"
        "spool.MEMORY_BYTES = workers.SECONDS_WORTH_A_FORK = 0\n"
        "from fa_cli.cli.app import main; main()"
    )
    forked = subprocess.run(
        [sys.executable, "-c", program, *line, "--jobs", "2"], capture_output=True, text=True, cwd=ROOT
    )
    assert forked.stdout == fa(*line, "--jobs", 1).out and forked.stdout.count("\n") == 9, forked.stderr


def test_options_that_do_not_go_together_are_refused(fa):
    fa("efa", HOLZINGER, "--each", "--by", "sex").refused(2, "only one")
    fa("efa", HOLZINGER, "--each", "--print", "loadings").refused(2, "summary")
    fa("efa", HOLZINGER, "--by", "shcool").refused(2, "--by", "'school'")
    fa("efa", SAMPLES / "harman74.csv", "--by", "sex").refused(2, "--by", "matrix")


@pytest.mark.parametrize("name", [name for name in fa_cli.COMMANDS if name != "check"])
def test_with_json_an_error_is_json(fa, name):
    for arguments, codes in ((["absent", "absent"][: 1 + (name in ("score", "compare"))], (1, 2)), (["--nope"], (2,))):
        outcome = fa(name, *arguments, "--json")
        error = json.loads(outcome.out)["error"]
        assert error["exit_code"] == outcome.code and outcome.code in codes and error["message"] in outcome.err


def test_a_config_can_ask_for_json_errors(fa, tmp_path):
    (tmp_path / "run.yaml").write_text("json: true\ndata: absent.csv")
    assert json.loads(fa("efa", "-c", tmp_path / "run.yaml").out)["error"]["code"] == "bad_data"
