"""`fa check` on new rows, against planted faults and planted changes in the people."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.core.diagnostics import drift
from fa_cli.core.moments import tally
from fa_cli.core.moments.cases import Cases
from tests.data import SAMPLES, items
from tests.waves import wave

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

BFI = items("bfi").sample(frac=1, random_state=0).reset_index(drop=True)
OLD, NEW = BFI.head(1400), BFI.tail(700)
MODEL = "a =~ q1 + q2 + q3 + q4 + q5; b =~ q6 + q7 + q8 + q9 + q10; c =~ q11 + q12 + q13 + q14 + q15"


def failed(result):
    return {each.rule: each.detail for each in result.fit.rules if not each.passed}


def checked(items="normal", rows=1000, rules=None, **change):
    rng = np.random.default_rng(1)
    baseline = fa_cli.cfa(wave(rng, rows, items), model=MODEL)
    return fa_cli.check(wave(rng, rows, items, **change), baseline=baseline, rules=rules)


@pytest.fixture(scope="module")
def baselines():
    """Of this release, and with only what 0.1.0 saved."""
    older = fa_cli.efa(OLD, factors=5, missing="listwise")
    return fa_cli.efa(OLD, factors=5), replace(older, model=replace(older.model, tally=None, ranges=None))


@pytest.mark.parametrize(
    ("recode", "words", "older_words"),
    [
        (lambda rows: rows, None, None),
        (lambda rows: rows.assign(age=np.arange(700) % 60 + 18, town="Oslo").iloc[:, ::-1], None, None),
        (lambda rows: rows - 1, "was 1 to 6 and is now 0 to 5", "shifted"),
        (lambda rows: (rows - 1) * 2, "was 1 to 6 and is now 0 to 10", "rescaled"),
        (lambda rows: 7 - rows, "scale seems reversed", "scale seems reversed"),
        (lambda rows: pd.concat([rows, rows], ignore_index=True), "50% of the rows are copies", "50% of the rows"),
        (lambda rows: rows.drop(columns=["C2", "O5"]), "C2, O5", "C2, O5"),
        (lambda rows: rows.assign(mood=rows["N1"].to_numpy()[::-1]), "added the items mood", "added the items mood"),
        (lambda rows: rows.assign(E3=rows["E3"].mask(rows.index % 10 < 7)), "missing in E3 (70%", "missing in E3"),
        (lambda rows: rows.assign(E3=7 - rows["E3"]), "E3 (reversed)", "E3 (reversed)"),
        (lambda rows: rows.assign(E3=3), "E3 is constant", "E3 is constant"),
    ],
)
def test_the_first_failed_rule_names_the_fault(baselines, recode, words, older_words):
    for baseline, wanted in zip(baselines, (words, older_words), strict=True):
        details = list(failed(fa_cli.check(recode(NEW), baseline=baseline)).values())
        assert wanted in details[0] if wanted else not details
        assert not any("--exclude" in each for each in details)


@pytest.mark.parametrize(
    ("recode", "words"),
    [
        (lambda item: item.replace(3, 4), "the answer 3 is gone in E3"),
        (lambda item: item.mask(item.index == item.index[5], 7), "is now 1 to 7 in E3"),
        (lambda item: item.mask(item.index % 20 == 0, 3.7), "fractions in E3"),
    ],
)
def test_other_categories_fail(baselines, recode, words):
    found = fa_cli.check(NEW.assign(E3=recode(NEW["E3"])), baseline=baselines[0], not_na=7)
    assert words in failed(found)["ranges"]


@pytest.mark.parametrize("item", ["x1", "x4", "x7", "x9"])
@pytest.mark.parametrize(("times", "plus"), [(10, 0), (0.1, 0), (2.2, 0), (1, 2)])
def test_one_measurement_in_another_unit_is_named_in_a_small_sample(item, times, plus):
    old, new = (items("holzinger").sample(frac=1, random_state=0)[start::2] for start in (0, 1))
    baseline = fa_cli.efa(old, factors=3)
    assert "coding" not in failed(fa_cli.check(new, baseline=baseline))
    assert item in failed(fa_cli.check(new.assign(**{item: times * new[item] + plus}), baseline=baseline))["coding"]


def test_a_gross_change_does_not_hide_behind_its_own_noise():
    rows = pd.read_csv(SAMPLES / "holzinger.csv")
    baseline = fa_cli.efa(rows[rows["sex"] == 1].loc[:, "x1":"x9"], factors=3)
    assert fa_cli.check(rows.assign(x3=10 * rows["x3"]), baseline=baseline).fit.drift.drifted == ("x3",)


def test_a_rare_answer_that_a_small_baseline_lacked_is_no_fault():
    rng = np.random.default_rng(0)
    old = wave(rng, 100, "ceiling", mean=0.8)
    assert (old.min() > 1).any()
    found = fa_cli.check(wave(rng, 3000, "ceiling", mean=0.8), baseline=fa_cli.efa(old, factors=3))
    assert found.rules.loc["ranges", "passed"]


@pytest.mark.parametrize("columns", [5, 15])
@pytest.mark.parametrize("kind", ["binary", "symptom"])
def test_rows_that_are_alike_by_nature_are_no_copies(kind, columns):
    rng = np.random.default_rng(0)
    old, new = (wave(rng, rows, kind, mean=mean).iloc[:, :columns] for rows, mean in ((400, 0), (3000, -0.3)))
    baseline = fa_cli.efa(old, factors=columns // 5)
    assert fa_cli.check(new, baseline=baseline).rules.loc["repeated_rows", "value"] == 0
    assert "repeated_rows" in failed(fa_cli.check(pd.concat([new, new]), baseline=baseline))


def test_the_tally_agrees_with_pandas_and_finds_copies_in_a_sample(monkeypatch):
    rows = pd.concat([BFI, BFI.head(100)])
    ranges = np.array([rows.min(), rows.max()])
    found = tally.tally(map(Cases, np.array_split(rows.to_numpy(), 3)), len(rows), ranges)
    assert np.array_equal(found.ratings, rows.apply(pd.Series.value_counts).sort_index().T)
    np.testing.assert_allclose(found.missing, rows.isna().mean())
    copies = rows[rows.isna().sum(axis=1) < 12.5].value_counts(dropna=False).value_counts()
    assert dict(zip(*found.copies, strict=True)) == copies.to_dict()
    monkeypatch.setattr(tally, "_ROWS_COMPARED", 1000)
    times, counts = tally.tally([Cases(BFI.to_numpy())] * 2, 5600, ranges).copies
    assert not (times % 2).any() and 350 < counts.sum() < 600


@pytest.mark.parametrize("kind", ["normal", "ceiling", "opposed", "binary"])
def test_a_change_in_the_people_is_measured_and_passes(kind):
    found = checked(kind, 10_000, mean=0.5, sd=0.8, phi=0.6, rules={"max_loading_change": 0.05})
    assert not failed(found)
    np.testing.assert_allclose(found.factor_changes, [[0.5, 0.8]] * 3, atol=0.06)
    assert found.rules.loc["factor_correlations", "value"] == pytest.approx(0.3, abs=0.06)


def test_rules_limit_the_people_or_excuse_a_fault():
    limits = {"max_factor_mean_change": 0.2, "max_factor_sd_ratio": 1.1, "max_factor_correlation_change": 0.2}
    found = checked(mean=0.4, sd=0.8, phi=0.6, first=0.3, rules=limits | {"ignore": ["loadings"]})
    assert set(failed(found)) == {"factor_means", "factor_variances", "factor_correlations"}
    assert set(failed(checked(mean=2.0))) == {"factor_means"}


@pytest.mark.parametrize(
    ("change", "rule", "column", "size"),
    [({"first": 0.4}, "loadings", "change", 0.3), ({"bias": -0.4}, "intercepts", "intercept_change", -0.4)],
)
def test_one_changed_item_is_named_and_measured_beside_a_shift(change, rule, column, size):
    found = checked(rows=4000, mean=0.3, **change)
    assert list(failed(found)) == [rule] and failed(found)[rule].count(" by ") == 1
    assert found.drift.loc["q1", column] == pytest.approx(size, abs=0.06)
    np.testing.assert_allclose(found.factor_changes["mean_change"], 0.3, atol=0.07)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("mdfa", {"factors": 3, "standardize": False, "reverse": "q1:q3", "bootstrap": 20}),
        ("efa", {"factors": 3, "method": "pca", "names": "a,-b,c"}),
        ("efa", {"factors": 5}),
        ("efa", {"factors": 3, "rotation": "target", "target": np.kron(np.eye(3), np.ones((5, 1)))}),
        ("sparse", {"factors": 3, "cardinality": 15}),
        ("penalized", {"factors": 3, "rho": 0.1, "gamma": 2}),
        ("spi", {"factors": 3, "response": "normal", "draws": 100}),
        ("cfa", {"model": MODEL + "; g =~ a + b + c; q1 ~~ q7", "estimator": "wlsmv"}),
    ],
)
def test_any_fit_is_a_baseline_and_rows_get_the_verdicts_of_their_own_fit(tmp_path, command, options):
    rng, run = np.random.default_rng(2), getattr(fa_cli, command)
    run(wave(rng, 1500, "symmetric"), **options, out=tmp_path)
    rows = wave(rng, 1500, "symmetric", first=0.2)
    direct, through_fit = (fa_cli.check(each, baseline=tmp_path) for each in (rows, run(rows, **options)))
    assert list(failed(direct)) == ["loadings"] and direct.fit.drift.drifted == ("q1",)
    pd.testing.assert_frame_equal(direct.drift, through_fit.drift, rtol=0.05)


def test_a_large_model_is_tested_on_its_largest_loadings(monkeypatch):
    monkeypatch.setattr(drift, "_MOST_LOADINGS", 20)
    assert not failed(checked("symmetric", mean=0.3, phi=0.6))
    assert checked("symmetric", first=0.3).fit.drift.drifted == ("q1",)


def test_rows_are_read_with_the_codes_and_judged_by_the_rules_of_a_fit(fa, tmp_path):
    OLD.fillna(-99).to_csv(tmp_path / "old.csv", index=False)
    fa("efa", tmp_path / "old.csv", "-m", 5, "--na", -99, "-o", tmp_path / "fit")
    (rules := tmp_path / "rules.yaml").write_text("min_rows: 701\nno_warnings: true")
    piped = NEW.fillna(-99).assign(id=np.arange(700) % 699).to_csv(index=False).encode()
    outcome = fa("check", "-", "--baseline", tmp_path / "fit", "--rules", rules, stdin=piped)
    assert outcome.code == 4 and "2 of 12 rules failed" in outcome.out
    assert "duplicate_ids" in outcome.out and "700 rows" in outcome.out


def test_a_result_may_come_through_a_pipe(fa, baselines, tmp_path):
    fa_cli.save(baselines[0], tmp_path)
    for options in (["--baseline", tmp_path], ["--rules", "configs/checks.yaml"]):
        piped = fa("efa", SAMPLES / "bfi.csv", "-m", 5, "--columns", "A1:O5", "--json").out.encode()
        outcome = fa("check", "-", *options, stdin=piped)
        assert outcome.code == 0 and "standard input" in outcome.out and "bfi.csv, 2,800 rows" in outcome.out
        outcome = fa("check", "-", *options, stdin=fa("efa", "absent.csv", "--json").out.encode())
        assert outcome.code == 4 and "absent.csv" in outcome.out


def test_waves_that_cannot_be_read_fail_in_one_junit_file(fa, baselines, tmp_path):
    fa_cli.save(baselines[0], tmp_path / "fit")
    waves = {"good": NEW, "lost": NEW.drop(columns="A1"), "coded": NEW.fillna(-99), "tiny": NEW.head(2)}
    for name, rows in waves.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    paths = [tmp_path / f"{name}.csv" for name in (*waves, "absent")]
    outcome = fa("check", *paths, "--each", "--baseline", tmp_path / "fit", "--junit", tmp_path / "all.xml", "--json")
    runs = json.loads(outcome.out)["fit"]["runs"]
    assert outcome.code == 4
    assert [run["failed"] for run in runs] == [None, "columns", "readable", "fitted", "readable"]
    assert "A1" in runs[1]["cause"] and "--exclude" not in runs[3]["cause"]
    root = ElementTree.parse(tmp_path / "all.xml").getroot()
    assert [suite.get("failures") for suite in root] == ["0", "1", "1", "1", "1"]
    assert all(float(each.get("time")) >= 0 for each in (root, *root, *root.iter("testcase")))
    assert "--na -99" in root[2].find("testcase/failure").text
    alone = fa("check", paths[1], "--baseline", tmp_path / "fit", "--json", "-o", tmp_path / "out")
    assert alone.code == 4 and "A1" in json.loads(alone.out)["fit"]["rules"][0]["detail"]
    alone = fa("check", paths[1], "--baseline", tmp_path / "fit", "--print", "drift", "--junit", tmp_path / "one.xml")
    assert (alone.code, alone.out) == (4, "") and "A1" in alone.err and (tmp_path / "one.xml").exists()


def test_groups_are_checked_one_by_one(fa, tmp_path):
    rng = np.random.default_rng(3)
    fa_cli.efa(wave(rng, 1000), factors=3, out=tmp_path / "fit")
    sites = [wave(rng, 800, first=first).assign(site=site) for site, first in (("a", 0.7), ("b", 0.1))]
    pd.concat(sites).to_csv(tmp_path / "rows.csv", index=False)
    line = ("check", tmp_path / "rows.csv", "--baseline", tmp_path / "fit", "--junit", tmp_path / "all.xml", "--json")
    assert [run["failed"] for run in json.loads(fa(*line, "--by", "site").out)["fit"]["runs"]] == [None, "loadings"]
    assert [suite.get("name") for suite in ElementTree.parse(tmp_path / "all.xml").getroot()] == [
        "fa check a",
        "fa check b",
    ]
    assert [run["failed"] for run in json.loads(fa(*line, "--by", "town").out)["fit"]["runs"]] == ["columns"]


def test_a_limit_that_a_matrix_cannot_be_held_to_fails():
    baseline = fa_cli.efa(OLD.corr(), factors=5, n_obs=1400)
    found = fa_cli.check(NEW, baseline=baseline, rules={"max_factor_mean_change": 0.5})
    assert list(failed(found)) == ["factor_means"] and found.rules.loc["loadings", "passed"]
    assert "coding_not_compared" in [each.code for each in found.warnings]


def test_misuse_is_an_error_and_no_failed_rule(fa, baselines, tmp_path):
    fa_cli.save(baselines[0], tmp_path)
    data = SAMPLES / "bfi.csv"
    fa("check", data, "--rules", "configs/checks.yaml").refused(2, "--baseline")
    fa("check", tmp_path, "--baseline", tmp_path, "--half", 1).refused(2, "--half")
    fa("check", data, "--baseline", tmp_path, "--where", "age >").refused(2, "--where")
    fa("check", data, "--baseline", tmp_path / "absent", "--json").refused(1, "absent")
    with pytest.raises(fa_cli.UsageError, match="max_missing_rise needs baseline="):
        fa_cli.check(tmp_path, rules={"max_missing_rise": 0.5})
