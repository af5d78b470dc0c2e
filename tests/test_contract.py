"""What holds for every command."""

import json
import pickle
import re
import subprocess
import sys
from importlib.resources import files
from inspect import get_annotations

import jsonschema
import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests import cases
from tests.data import ROOT, SAMPLES, items

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

SCHEMA = json.loads(files("fa_cli.files.results").joinpath("result.schema.json").read_text())
AWKWARD = ["<script>", "[bold]", "$x_1$", "=1+1", "a,b", 'say "so"', "Größe", "variable", "007"]
ROWS = items("holzinger").set_axis(AWKWARD, axis=1)

MODEL = "\n".join(f"`={at}` =~ " + " + ".join(f"`{name}`" for name in AWKWARD[at : at + 3]) for at in (0, 3, 6))
# The commands that read a table of rows, with options that keep each quick.
READERS = {
    "diagnose": {},
    "efa": {"factors": 3},
    "mdfa": {"factors": 3},
    "sparse": {"factors": 3},
    "penalized": {"factors": 3, "rho": "0.03,0.1", "gamma": "inf,2"},
    "spi": {"factors": 3, "draws": 100, "response": "normal", "force": True},
    "vsp": {"factors": 3},
}
FITTERS = [name for name in READERS if name not in ("diagnose", "vsp")]
WRITERS = [name for name in fa_cli.COMMANDS if name != "report"]


def flags(options):
    pairs = [(f"--{name.replace('_', '-')}", value) for name, value in options.items()]
    return [part for flag, value in pairs for part in ([flag] if value is True else [flag, value])]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The positional arguments and options of a run of each command."""
    folder = tmp_path_factory.mktemp("inputs")
    data, first, second, rules = (folder / name for name in ("rows.csv", "first", "second", "rules.yaml"))
    ROWS.assign(id=[f"=row {at:03}" for at in range(len(ROWS))]).to_csv(data, index=False)
    ROWS.assign(school=["=a"] * 150 + ["<b>"] * 151).to_csv(grouped := folder / "groups.csv", index=False)
    fa_cli.efa(data, factors=3, out=first)
    fa_cli.efa(ROWS.head(250), factors=3, out=second)
    rules.write_text("converged: true\nmin_communality: 0.1\n")
    return {
        **{name: ([data], options) for name, options in READERS.items()},
        "cfa": ([data], {"model": MODEL}),
        "invariance": ([grouped], {"model": MODEL, "group_by": "school"}),
        "scale": ([data], {"keys": json.dumps({"=a": AWKWARD[:3], "<b>": AWKWARD[3:]})}),
        "rotate": ([first], {"rotation": "geomin"}),
        "score": ([first, data], {}),
        "compare": ([first, second], {}),
        "check": ([second], {"rules": rules, "baseline": first, "false_alarm_rate": 0.1}),
    }


@pytest.fixture(scope="module", params=WRITERS)
def ran(request, fa, inputs, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("out")
    arguments, options = inputs[name]
    outcome = fa(name, *arguments, *flags(options), "-o", folder, "--jobs", 1)
    assert outcome.code == 0, outcome.err
    return name, folder, outcome


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_result_json_is_strict_and_follows_the_schema(ran):
    def refuse(token):
        raise AssertionError(token)

    name, folder, _ = ran
    text = (folder / "result.json").read_text()
    record = json.loads(text, parse_constant=refuse)
    jsonschema.validate(record, SCHEMA)
    assert record["command"] == name
    assert {*record["files"], "result.json"} == set(contents(folder))
    assert str(folder.parent) not in text


def test_a_rerun_from_the_recorded_settings_on_two_threads_writes_the_same_files(ran, fa, inputs, tmp_path):
    name, folder, _ = ran
    arguments, options = inputs[name]
    settings = json.loads((folder / "result.json").read_text())["settings"]
    (tmp_path / "settings.yaml").write_text(json.dumps(settings))
    paths = flags({key: value for key, value in options.items() if key not in settings})
    outcome = fa(
        name, *arguments, *paths, "-c", tmp_path / "settings.yaml", "-o", tmp_path / "out", "--jobs", 2, "--json"
    )
    assert contents(tmp_path / "out") == contents(folder), outcome.err
    assert outcome.out == (folder / "result.json").read_text()


def test_python_gives_the_result_that_every_format_reads_back(ran, inputs, tmp_path):
    name, folder, outcome = ran
    arguments, options = inputs[name]
    result = getattr(fa_cli, name)(*arguments, **options, out=tmp_path, format="json")
    fa_cli.save(result, tmp_path / "parquet", "parquet")
    for saved in (*map(fa_cli.load, (folder, tmp_path, tmp_path / "parquet")), pickle.loads(pickle.dumps(result))):
        assert saved.record() == result.record()
        assert list(saved.tables) == list(result.tables)
        for table in result.tables:
            if len(expected := result.table(table)):
                expected = expected.reset_index(drop=True) if expected.index.names == [None] else expected
                pd.testing.assert_frame_equal(
                    saved.table(table), expected, rtol=1e-6, check_dtype=False, check_index_type=False, obj=table
                )
    assert outcome.out.startswith(fa_cli.summary(result))


def test_the_result_is_typed_and_frozen_and_declares_every_table(ran):
    name, folder, _ = ran
    result, record = fa_cli.load(folder), json.loads((folder / "result.json").read_text())
    assert type(result) is getattr(fa_cli, f"{name.capitalize()}Result")
    assert set(result.tables) <= {table for kind in type(result).__mro__ for table in get_annotations(kind)}
    for section in ("fit", "data"):
        typed = getattr(result, section)
        assert json.loads(json.dumps(typed)) == record[section]
        # Built again from its fields alone, so a key that no field holds would be missed.
        assert type(typed)(**vars(typed)) == record[section]
        with pytest.raises(AttributeError):
            typed["converged"] = False


def test_no_command_loads_pandas_on_a_csv_file(inputs, tmp_path):
    lines = [[name, *given, *flags(options), "-o", tmp_path / name] for name, (given, options) in inputs.items()]
    rows, box, grid = inputs["efa"][0][0], SAMPLES / "box.csv", tmp_path / "grid.csv"
    grid.write_text("rho,gamma\n0.1,inf\n")
    lines += [["report", tmp_path / name, "-o", tmp_path / f"{name}.html"] for name in ("diagnose", "spi", "penalized")]
    lines += [
        ["rotate", box, "--rotation", "target", "--target", box, "--format", "json", "-o", tmp_path / "json"],
        ["rotate", tmp_path / "json", "--print", "loadings"],
        ["penalized", rows, "-m", 2, "--grid", grid],
        ["efa", rows, "-m", 2, "--half", 1, "--where", "007 > 3", "--format", "parquet", "-o", tmp_path / "parquet"],
        ["efa", SAMPLES / "holzinger.csv", "-m", 1, "--columns", "x4:x6", "--by", "sex", "--keep", "ageyr"],
        ["efa", SAMPLES / "harman74.csv", "-m", 4, "--n-obs", 145, "--bootstrap", 20],
        ["efa", SAMPLES / "bfi.csv", "--columns", "A1:O5", "--correlation", "polychoric", "--missing", "pairwise"],
        ["spi", SAMPLES / "holzinger.csv", "-m", 1, "--columns", "x4:x6", "--covariates", "ageyr", "--group-by", "sex"],
    ]
    script = (
        "import json, sys; from fa_cli.cli.app import run\n"
        "for line in json.loads(sys.argv[1]): assert run(line) == 0 and 'pandas' not in sys.modules, line"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, json.dumps([[*map(str, line)] for line in lines])],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_the_summary_fits_80_columns_and_names_stay_text(ran):
    name, folder, outcome = ran
    assert max(map(len, outcome.out.split("\n"))) <= 80
    assert "\x1b" not in outcome.out
    if name in (*FITTERS, "rotate", "diagnose"):
        assert all(variable in outcome.out for variable in AWKWARD)
    for path in folder.glob("*.csv"):
        assert not re.search(r'(^|,)"?(?!=~")[=@]', path.read_text(), re.MULTILINE), path.name


def test_the_report_is_inert_and_needs_no_network(ran, fa, tmp_path):
    name, folder, _ = ran
    assert fa("report", folder, "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page and "http" not in page.replace("http-equiv", "")
    assert not re.search(r'(src|href)="(?!#|data:)', page)
    if name not in ("score", "compare", "diagnose"):
        drawn = re.findall(r"<text[^>]*>([^<]*)</text>", page)
        assert {"&lt;script&gt;", "[bold]", "$x_1$", "=1+1"} <= set(drawn)


def test_an_unknown_table_or_key_writes_nothing(fa, inputs, tmp_path):
    (tmp_path / "bad.yaml").write_text("sead: 1")
    for name, (arguments, options) in inputs.items():
        fa(name, *arguments, "-c", tmp_path / "bad.yaml", "-o", tmp_path / "out").refused(2, "sead")
        fa(name, *arguments, *flags(options), "--print", "absent", "-o", tmp_path / "out").refused(2, "It has")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", READERS)
def test_unusable_data_get_a_short_message_and_nothing_is_written(fa, tmp_path, name):
    data, plain = tmp_path / "rows.csv", items("holzinger")

    def refused(code, words, *more):
        fa(name, data, *flags(READERS[name]), *more, "-o", tmp_path / "out").refused(code, words)
        assert not (tmp_path / "out").exists()

    refused(1, "rows.csv")
    data.write_text("")
    refused(1, "empty")
    plain.to_csv(data, index=False)
    refused(2, "x11", "--columns", "x1,x2,x11")
    plain.astype(object).mask((np.arange(301) == 200)[:, None] & (plain.columns == "x4"), "absent").to_csv(
        data, index=False
    )
    refused(1, "absent")
    if name in FITTERS:
        plain.assign(x5=1.5).to_csv(data, index=False)
        refused(1, "x5")
        plain.assign(x5=np.where(plain.index == 0, 2, 1), x6=plain["x6"].where(plain.index > 0)).to_csv(
            data, index=False
        )
        refused(1, "x5")
        plain.assign(x10=plain.iloc[:, :6].sum(axis=1)).to_csv(data, index=False)
        refused(1, "x1, x2, x3, x4, x5, x6, x10")
        plain.iloc[:, :4].to_csv(data, index=False)
        refused(2, "at most 1", "-m", 2)


@pytest.mark.parametrize("name", FITTERS)
def test_scores_stay_with_their_rows(name):
    rows = items("holzinger").head(80).assign(id=[f"{at:03}" for at in range(80)])
    rows.loc[[1, 4], "x3"] = np.nan
    options = READERS[name] | {"factors": 2, "missing": "listwise"}
    options["id"] = "id"
    scores = getattr(fa_cli, name)(rows, **options).scores
    assert list(scores.index) == list(rows["id"])
    assert list(scores.index[scores["F1"].isna()]) == ["001", "004"]
    np.testing.assert_allclose(scores.dropna(), getattr(fa_cli, name)(rows.dropna(), **options).scores, atol=1e-6)


@pytest.mark.parametrize("name", FITTERS)
def test_correlations_and_scores_follow_the_order_of_the_loadings(name):
    rows = np.random.default_rng(0).standard_normal((2000, 9))
    rows -= rows.mean(axis=0)
    rows = np.linalg.qr(rows)[0] @ np.linalg.cholesky(cases.O3).T
    oblique = {"oblique": True} if name in ("sparse", "penalized") else {"rotation": "oblimin"}
    result = getattr(fa_cli, name)(rows, **READERS[name], **oblique)
    order = [1, 2, 0]
    np.testing.assert_allclose(result.loadings, cases.O3_LOADINGS[:, order], atol=2e-3)
    np.testing.assert_allclose(result.factor_correlations, cases.O3_PHI[np.ix_(order, order)], atol=2e-3)
    blocks = rows.reshape(-1, 3, 3).sum(axis=2)
    assert list(np.corrcoef(result.scores.T, blocks.T)[:3, 3:].argmax(axis=1)) == order


@pytest.mark.parametrize("name", [name for name in FITTERS if name != "spi"])
def test_a_correlation_matrix_is_not_read_as_people(fa, tmp_path, name):
    cases.U4.to_csv(tmp_path / "matrix.csv", index=False)
    outcome = fa(name, tmp_path / "matrix.csv", "-m", 1, "--n-obs", 5000, "--print", "loadings")
    np.testing.assert_allclose(outcome.table, cases.U4_LOADINGS, atol=1e-3)


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests" / "formats").glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_folders_of_every_released_format_open_whole(fa, tmp_path, folder):
    record = json.loads((folder / "result.json").read_text())
    result = fa_cli.load(folder)
    assert len(result.tables) == len(record["files"])
    assert (result.fit, result.data) == (record["fit"], record["data"])
    rebuilt = type(result.fit)(**vars(result.fit))
    # A flag that no test needs any more stays in the dict, but has no field.
    assert all(rebuilt[key] == value for key, value in record["fit"].items() if key != "test_inflated")
    assert all(len(result.table(name).columns) for name in result.tables)
    assert fa("report", folder, "-o", tmp_path / "page.html").code == 0
    if "loadings" in result.tables:
        np.testing.assert_allclose(result.loadings, record["model"]["loadings"])
        assert fa_cli.compare(folder, folder).congruence["congruence"].min() == pytest.approx(1)
