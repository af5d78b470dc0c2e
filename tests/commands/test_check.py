from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.core.moments.inflation import sampling_inflation
from tests import cases
from tests.data import items, planted

BFI = items("bfi").dropna().sample(frac=1, random_state=0).reset_index(drop=True)
QUICK = {"false_alarm_rate": 0.02}


@pytest.fixture(scope="module")
def baseline():
    return fa_cli.efa(BFI.head(1200), factors=5)


@pytest.fixture(scope="module")
def folder(baseline, tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline")
    fa_cli.save(baseline, path)
    return path


def test_the_example_rules_pass(fa, tmp_path):
    fa_cli.efa(BFI, factors=5, out=tmp_path)
    outcome = fa("check", tmp_path, "--rules", "configs/checks.yaml")
    assert outcome.code == 0 and "FAIL" not in outcome.out


def test_rules_measure_what_they_say():
    fitted = fa_cli.efa(cases.O3, factors=3, n_obs=100)
    limits = {"min_rows": 100, "min_communality": 0.2, "min_loading": 0.39, "max_cross_loading": 0.01}
    limits |= {"max_factor_correlation": 0.4, "max_srmr": 0.01, "min_variance": 0.5}
    table = fa_cli.check(fitted, rules=limits).rules.loc[list(limits)]
    np.testing.assert_allclose(table["value"], [100, 0.16, 0.4, 0, 0.5, 0, 4.24 / 9], atol=1e-4)
    assert list(table["passed"]) == [True, False, True, True, False, True, False]
    assert "v2" in table.loc["min_communality", "detail"] and "v3" in table.loc["min_communality", "detail"]
    kmo = fa_cli.check(fa_cli.efa(cases.U4, factors=1), rules={"min_kmo": 0.7}).rules["value"]
    assert kmo.item() == pytest.approx(0.750, abs=5e-4)


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
def test_a_heywood_case_and_an_unconverged_fit_fail():
    heywood = fa_cli.check(fa_cli.efa(cases.H, factors=1), rules={"no_heywood": True})
    assert not heywood.fit["passed"] and heywood.rules["detail"].item() == "v1"
    assert not fa_cli.check(fa_cli.mdfa(BFI, factors=5, max_iter=1), rules={"converged": True}).fit["passed"]


@pytest.mark.parametrize(("other", "passed"), [(0.51, True), (0.55, False)])
def test_a_near_tie_does_not_move_an_item_from_its_set(other, passed):
    loadings = np.array([[0.7, 0], [0.8, 0], [0.5, other], [0, 0.7], [0, 0.6]])
    fitted = fa_cli.rotate(loadings, rotation="target", target=loadings, oblique=False)
    assert fa_cli.check(fitted, rules={"together": {"first": "V1:V3"}}).fit["passed"] is passed


def test_items_that_belong_together(baseline):
    sets = {"right": "N1:N3", "stray": "C1:C5,O1", "same factor": "N1,N2", "unknown": "Z9"}
    table = fa_cli.check(baseline, rules={"together": sets}).rules
    assert list(table["passed"]) == [True, False, False, False]
    assert "O1" in table["detail"].iloc[1]


def test_a_rule_that_cannot_be_evaluated_fails_in_every_form(fa, tmp_path):
    fa_cli.efa(BFI, factors=5, method="pca", out=tmp_path / "fit")
    (tmp_path / "rules.yaml").write_text("converged: true\nmax_rmsea: 0.5\nmin_congruence: 0.1\n")
    outcome = fa("check", tmp_path / "fit", "--rules", tmp_path / "rules.yaml", "--junit", tmp_path / "checks.xml")
    assert outcome.code == 4 and outcome.out.count("cannot be evaluated") == 2
    suite = ElementTree.parse(tmp_path / "checks.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("testcase/failure"))) == ("3", "2", 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("min_kmo0: 0.7", "Did you mean 'min_kmo'?"),
        ("", "no rules"),
        ("converged: false", "no rules"),
        ("min_kmo:", "no value"),
        ("min_kmo: 70", "min_kmo must be"),
        ("together: {a: }", "no items"),
    ],
)
def test_bad_rules_are_an_error(fa, folder, tmp_path, text, words):
    (tmp_path / "rules.yaml").write_text(text)
    fa("check", folder, "--rules", tmp_path / "rules.yaml").refused(2, words)


def test_reordered_columns_and_turned_factors_are_not_drift(baseline):
    fresh = fa_cli.efa(BFI.tail(1000).iloc[:, ::-1], factors=5)
    fresh = replace(fresh, model=fresh.model.transformed(-np.eye(5)[::-1]))
    assert fa_cli.check(fresh, baseline=baseline, rules={"min_congruence": 0.9}, **QUICK).fit["passed"]


@pytest.mark.parametrize("broken", [lambda item: item.to_numpy()[::-1], lambda item: 7 - item])
def test_a_shuffled_or_reversed_item_is_named_alone(baseline, broken):
    rows = BFI.tail(500)
    found = fa_cli.check(fa_cli.efa(rows.assign(C2=broken(rows["C2"])), factors=5), baseline=baseline, **QUICK)
    assert not found.fit["passed"] and found.fit["drift"]["drifted"] == ["C2"]


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
def test_too_few_rows_do_not_pass(baseline):
    found = fa_cli.check(fa_cli.efa(BFI.tail(40), factors=5), baseline=baseline, false_alarm_rate=0.05)
    assert not found.fit["passed"] and "too few rows to tell" in found.rules.loc["loadings", "detail"]


def test_a_significant_change_too_small_to_matter_passes():
    moved = cases.implied(cases.O3_LOADINGS * np.where(np.arange(9) == 4, 0.95, 1)[:, None], cases.O3_PHI)
    fits = [fa_cli.efa(matrix, factors=3, n_obs=10**6) for matrix in (moved, cases.O3)]
    assert fa_cli.check(fits[0], baseline=fits[1], **QUICK).fit["passed"]
    assert fa_cli.check(fits[0], baseline=fits[1], min_change=0.01, **QUICK).fit["drift"]["drifted"] == ["v5"]


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
@pytest.mark.parametrize(
    "options", [{"factors": 4}, {"method": "minres"}, {"reverse": "A1"}, {"correlation": "polychoric"}]
)
def test_a_result_with_other_settings_is_checked_all_the_same(baseline, options):
    assert fa_cli.check(fa_cli.efa(BFI.tail(500), **{"factors": 5, **options}), baseline=baseline).fit["passed"]


def test_a_result_of_other_items_fails(baseline):
    other = fa_cli.efa(BFI.tail(500).rename(columns={"O4": "O6"}), factors=5)
    found = fa_cli.check(other, baseline=baseline, rules={"min_congruence": 0.5, "ignore": "columns"})
    assert found.fit.rules[0].detail == "lost the items O4; added the items O6" and not found.rules["passed"].any()


def test_sampling_inflation_is_one_for_normal_rows_and_the_kurtosis_for_elliptical_ones():
    rng = np.random.default_rng(0)
    rows, loadings, _ = planted(rng, 100_000, 9, 3)
    np.testing.assert_allclose(sampling_inflation(rows, loadings), 1, atol=0.05)
    sizes = rng.choice([1.0, 2.0], (len(rows), 1))
    kurtosis = (1 + 16) / 2 / ((1 + 4) / 2) ** 2
    np.testing.assert_allclose(sampling_inflation(rows * sizes, loadings), kurtosis, atol=0.08)


def test_a_flat_list_of_items_does_not_pass_for_being_apart(baseline):
    found = fa_cli.check(baseline, rules={"together": ["A2", "N1"]})
    assert not found.fit["passed"] and "alone in its set" in found.rules["detail"].iloc[0]


def test_scores_are_not_judged_by_the_fit_that_made_them(baseline):
    found = fa_cli.check(fa_cli.score(baseline, BFI.tail(50)), rules={"min_kmo": 0.7})
    assert not found.fit.passed and "fit a model to them" in found.fit.rules[0].detail


def test_options_of_the_drift_test_need_a_baseline(baseline):
    with pytest.raises(fa_cli.UsageError, match="baseline="):
        fa_cli.check(baseline, rules={"converged": True}, min_change=0.2)


def test_a_matrix_is_reversed_as_its_rows_are():
    rows = items("holzinger")
    ours = fa_cli.efa(rows, factors=3, reverse="x1:x2")
    theirs = fa_cli.efa(rows.corr(), factors=3, n_obs=301, reverse="x2,x1")
    with pytest.warns(fa_cli.FaWarning, match="recoded answers would pass"):
        assert fa_cli.check(ours, baseline=theirs, false_alarm_rate=0.2).fit["passed"]


def test_python_values_of_the_wrong_kind_are_refused():
    fitted = fa_cli.efa(items("holzinger"), factors=3)
    with pytest.raises(fa_cli.UsageError, match="not as DataFrame"):
        fa_cli.check(fitted, baseline=fitted.loadings)
    with pytest.raises(fa_cli.UsageError, match="unknown rule '1'"):
        fa_cli.check(fitted, rules={1: 2})
    assert "cannot be evaluated" in fa_cli.check(fitted, rules={"together": 3}).fit.rules[0].detail


def test_a_text_column_is_text_even_if_every_cell_is_empty():
    rules = fa_cli.check(fa_cli.efa(items("holzinger"), factors=3), rules={"converged": True}).rules
    assert rules["detail"].isna().all() and rules["detail"].dtype == pd.Series(["text"]).dtype
