"""`cfa` on planted truth, in the traps that users of other programs report, and beside the other commands."""

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.cfa_data import THREE, data_set, keyed, planted_rows, simple_model, two_groups

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
HOLZINGER, BFI = "sample_data/holzinger.csv", "sample_data/bfi.csv"
TWO = simple_model(2, 4)


def warnings_of(result):
    return {notice.code: notice.message for notice in result.warnings}


def rows_with(covariances, n=200):
    """Rows whose sample covariances are exactly these."""
    values = np.random.default_rng(0).standard_normal((n, len(covariances)))
    values = np.linalg.qr(values - values.mean(axis=0))[0] @ np.linalg.cholesky(covariances).T * np.sqrt(n)
    return pd.DataFrame(values, columns=[f"x{at + 1}" for at in range(len(covariances))])


@pytest.mark.parametrize(
    ("kind", "estimator"), [("normal", "mlr"), ("symmetric", "mlr"), ("ceiling", "wlsmv"), ("binary", "wlsmv")]
)
def test_with_no_options_the_estimator_suits_the_items_and_finds_the_truth(kind, estimator):
    rng = np.random.default_rng(1)
    rows = planted_rows(rng, 4000, kind=kind)
    result = fa_cli.cfa(rows.mask(rng.random(rows.shape) < 0.05), model=TWO)
    assert (result.settings["estimator"], result.data.rows_used, result.warnings) == (estimator, 4000, ())
    np.testing.assert_allclose(result.loading_intervals["estimate"], 0.7, atol=0.06)
    assert result.factor_correlations.iloc[0, 1] == pytest.approx(0.4, abs=0.05)
    assert result.fit["p_value"] > 0.01 and result.scores.notna().all(axis=None)


@pytest.mark.parametrize(("estimator", "name"), [("mlr", "Yuan-Bentler"), ("wlsmv", "mean and variance corrected")])
def test_the_summary_shows_and_names_the_corrected_test_and_the_largest_misfit(estimator, name):
    result = fa_cli.cfa(BFI, model="N =~ N1 + N2 + N3 + N4 + N5", estimator=estimator)
    text, fit = fa_cli.summary(result), result.fit
    assert f"Chi-square {fit['chi_square']:.2f} on 5 df, p < 0.001 ({name})" in text and "are the robust ones" in text
    assert f"{fit['uncorrected']['chi_square']:.2f}" not in text
    assert text.index("Chi-square") < text.index("Standardized loadings") < text.index("N1 ~~ N2")


def test_under_equal_loadings_a_variance_of_one_holds_in_the_first_group_only():
    rows = two_groups(np.random.default_rng(2), 2000, factors=1, spread=1.5)
    result = fa_cli.cfa(rows, model="f =~ a*x1 + b*x2 + c*x3 + d*x4", group_by="group", identify="variance")
    variances = keyed(result.parameters, result.fit.groups)["estimate"][["f ~~ f 1", "f ~~ f 2"]]
    np.testing.assert_allclose(variances, [1, 2.25], rtol=0.1)


def test_a_category_that_one_group_lacks_is_named_and_merged_in_all():
    rows = two_groups(np.random.default_rng(3), 400, "ceiling")
    rows.loc[(rows["group"] == "b") & (rows["x2"] == 1), "x2"] = 2
    rows.loc[(rows["group"] == "a") & (rows["x7"] == 3), "x7"] = 4
    result = fa_cli.cfa(rows, model=TWO, group_by="group")
    message = warnings_of(result)["categories_merged"]
    assert "x2 = 1 (not in b) with 2" in message and "x7 = 3 (not in a) with 4" in message
    by_hand = fa_cli.cfa(rows.replace({"x2": {1: 2}, "x7": {3: 4}}), model=TWO, group_by="group")
    pd.testing.assert_frame_equal(result.parameters, by_hand.parameters)
    with pytest.raises(fa_cli.DataError, match="x2 in group b do not vary"):
        fa_cli.cfa(rows.assign(x2=rows["x2"].where(rows["group"] == "a", 5)), model=TWO, group_by="group")


def test_a_negative_variance_is_shown_and_named(fa, tmp_path):
    result = fa_cli.cfa(
        rows_with([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]), model="f =~ x1 + x2 + x3", out=tmp_path
    )
    assert keyed(result.parameters)["estimate"]["x1 ~~ x1 1"] == pytest.approx(1 - 0.8 * 0.8 / 0.5)
    assert "negative for x1 (-0.28)" in warnings_of(result)["inadmissible"]
    assert result.fit.heywood == ("x1",) and "scores" not in result.tables
    fa("score", tmp_path, HOLZINGER).refused(1, "not admissible")


def test_impossible_factor_correlations_are_shown_and_named():
    loadings = np.repeat(np.eye(3), 3, axis=0) * 0.6
    common = loadings @ np.array([[1, 1.1, 0.2], [1.1, 1, 0.2], [0.2, 0.2, 1]]) @ loadings.T
    result = fa_cli.cfa(rows_with(common + 0.64 * np.eye(9)), model=simple_model(3, 3))
    assert result.factor_correlations.loc["f1", "f2"] == pytest.approx(1.1)
    assert "factors f1, f2 (up to 1.10) are not positive definite" in warnings_of(result)["inadmissible"]


def test_an_optimum_with_a_negative_factor_variance_is_reached_and_can_be_saved_and_shown(fa, tmp_path):
    rows = rows_with([[1, 0.3, 0.3], [0.3, 1, -0.1], [0.3, -0.1, 1]])
    result = fa_cli.cfa(rows, model="f =~ x1 + x2 + x3", out=tmp_path / "out", report=True)
    assert result.converged and result.parameters["estimate"].iloc[-1] == pytest.approx(-0.9)
    assert "negative for f" in warnings_of(fa_cli.load(tmp_path / "out"))["inadmissible"]
    fa("compare", tmp_path / "out", tmp_path / "out").refused(1, "negative variance")


@pytest.mark.parametrize(
    ("model", "named", "spared"),
    [
        ("f =~ NA*x1 + x2 + x3\ng =~ x4 + x5 + x6", "f =~ x1, f =~ x2, f =~ x3, f ~~ f, f ~~ g.", "x4"),
        ("f =~ x1 + x2\ng =~ x4 + x5 + x6\nf ~~ 0*g", "f =~ x2, x1 ~~ x1, x2 ~~ x2, f ~~ f.", "x4"),
        ("f =~ x1 + x2 + x3\nx1 ~~ x2", "1 parameter more than the data have moments", "x4"),
        ("f =~ x1 + x2 + x3\nt =~ x4 + x5 + x6\ng =~ f + t", "g =~ t, f ~~ f, t ~~ t, g ~~ g.", "x1"),
        ("f =~ x1 + x2 + x3 + x4\nf ~ 1", "x4 ~1, f ~1.", "~~"),
    ],
)
def test_a_model_that_is_not_identified_is_refused_with_its_loose_parameters(fa, model, named, spared):
    outcome = fa("cfa", HOLZINGER, "--model", model)
    outcome.refused(1, named)
    assert spared not in outcome.err


@pytest.mark.parametrize("options", [{}, {"estimator": "wlsmv"}, {"group_by": "group"}])
@pytest.mark.parametrize("first", [-0.7, 0.01])
def test_the_fit_does_not_depend_on_the_order_of_the_items(first, options):
    rng, loadings = np.random.default_rng(4), np.array([first, *[0.7] * 7])
    rows = planted_rows(rng, 600, kind="symmetric", loadings=loadings).assign(group=["a", "b"] * 300)
    one = fa_cli.cfa(rows, model=TWO, **options)
    other = fa_cli.cfa(rows.iloc[:, ::-1], model="f1 =~ x4 + x3 + x2 + x1\nf2 =~ x8 + x7 + x6 + x5", **options)
    assert one.converged and one.fit["chi_square"] == pytest.approx(other.fit["chi_square"], rel=1e-5)
    np.testing.assert_allclose(one.loadings.abs(), other.loadings.abs().loc[one.loadings.index], atol=1e-5)


def test_units_and_huge_means_change_no_standardized_figure():
    rows = data_set("gaps")
    rescaled = rows.assign(x1=rows["x1"] * 1e5, x5=rows["x5"] / 1e4, x8=rows["x8"] + 1e6)
    one, other = (fa_cli.cfa(each, model=THREE, group_by="sex") for each in (rows, rescaled))
    assert one.fit["chi_square"] == pytest.approx(other.fit["chi_square"], rel=1e-6)
    pd.testing.assert_frame_equal(one.loading_intervals, other.loading_intervals, atol=1e-5)


@pytest.mark.parametrize("kind", ["normal", "ceiling"])
def test_items_that_were_never_asked_together_are_fitted_from_the_pairs_that_were(kind):
    rows = planted_rows(np.random.default_rng(5), 6000, 1, 6, kind)
    rows.iloc[:3000, 4:], rows.iloc[3000:, :2] = np.nan, np.nan
    result = fa_cli.cfa(rows, model=simple_model(1, 6))
    np.testing.assert_allclose(result.loadings, 0.7, atol=0.04)
    assert result.fit["df"] == 9 - 4 and result.fit["p_value"] > 0.01 and result.warnings == ()
    assert result.residuals.isna().sum().sum() == 8
    with pytest.raises(fa_cli.DataError, match="use fa cfa"):
        fa_cli.efa(rows, factors=1)


def test_full_information_undoes_gaps_that_depend_on_another_answer():
    rows = planted_rows(np.random.default_rng(6), 5000, 1, 5)
    rows.loc[rows["x1"] < 0, "x2"] = np.nan
    table = keyed(fa_cli.cfa(rows, model=simple_model(1, 5)).parameters)
    assert table["estimate"]["x2 ~1  1"] == pytest.approx(0, abs=0.05) and rows["x2"].mean() > 0.3
    assert table["standardized"]["f1 =~ x2 1"] == pytest.approx(0.7, abs=0.025)


def test_the_approximations_for_large_problems_with_gaps_are_near_the_exact_figures(monkeypatch):
    rng = np.random.default_rng(7)
    rows = planted_rows(rng, 1500, 3, 4, "skewed")
    rows = rows.mask(rng.random(rows.shape) < 0.1)
    exact = fa_cli.cfa(rows, model="f =~ x1 + x2 + x3 + x4 + x5\ng =~ x6 + x7 + x8\nh =~ x9 + x10 + x11 + x12")
    monkeypatch.setattr("fa_cli.core.cfa.unrestricted._MOST_ITEMS", 0)
    monkeypatch.setattr("fa_cli.core.cfa.likelihood._MOST_PATTERN_WORK", 0)
    rough = fa_cli.cfa(rows, model=exact.settings["model"])
    pd.testing.assert_frame_equal(rough.parameters, exact.parameters)
    assert rough.fit["chi_square"] == pytest.approx(exact.fit["chi_square"], rel=0.03)
    assert rough.fit["rmsea"] == pytest.approx(exact.fit["rmsea"], rel=0.02)
    np.testing.assert_allclose(rough.modification_indices["mi"][:3], exact.modification_indices["mi"][:3], rtol=0.05)


def test_heavy_tails_beside_ordinal_items_do_not_make_a_true_model_fail():
    rng, chances, notes = np.random.default_rng(8), [], []
    for _ in range(30):
        rows = planted_rows(rng, 800)
        rows[["x5", "x6", "x7", "x8"]] = planted_rows(rng, 800, 1) / np.sqrt(rng.chisquare(7, (800, 1)) / 7)
        rows[["x1", "x2"]] = 1 * (rows[["x1", "x2"]] > 0)
        chances.append((result := fa_cli.cfa(rows, model=TWO)).fit["p_value"])
        notes += [notice.code for notice in result.notices]
    assert result.fit.estimator == "wlsmv" and notes.count("not_normal") > 20
    assert np.mean(np.array(chances) < 0.05) < 0.15 and 0.35 < np.mean(chances) < 0.65


def test_reversing_an_item_is_the_same_as_recoding_it():
    rows, model = data_set("bfi").head(600), "A =~ A2 + A1 + A3 + A4 + A5"
    for estimator in ("mlr", "wlsmv"):
        one = fa_cli.cfa(rows, model=model, reverse="A1", estimator=estimator)
        other = fa_cli.cfa(rows.assign(A1=7 - rows["A1"]), model=model, estimator=estimator)
        pd.testing.assert_frame_equal(one.parameters, other.parameters, atol=1e-5, rtol=1e-4)
        pd.testing.assert_frame_equal(one.scores, other.scores, atol=1e-5)


def test_the_zeros_of_a_sparse_fit_are_confirmed_on_the_other_half(fa, tmp_path):
    found = fa_cli.sparse(BFI, columns="C1:N5", factors=3, half=1, reverse="C4,C5", out=tmp_path)
    fresh = fa_cli.cfa(BFI, model=tmp_path, half=2)
    assert fresh.warnings == () and fresh.settings["reverse"] == ["C4", "C5"]
    assert ((fresh.loadings != 0) == (found.loadings != 0)).all(axis=None)
    np.testing.assert_allclose(fresh.loadings, found.loadings, atol=0.12)
    assert fresh.fit["df"] == found.fit["df"]
    assert "the very rows" in fa("cfa", BFI, "--model", tmp_path, "--half", 1).err
    assert "rows overlap" in fa("cfa", BFI, "--model", tmp_path).err


def test_an_item_that_a_sparse_fit_leaves_out_stays_in_the_model_without_a_factor():
    rows = planted_rows(np.random.default_rng(11), 1500, 1, 6, "ceiling", loadings=np.array([0.7] * 5 + [0]))
    found = fa_cli.sparse(rows.assign(x1=rows["x1"].mask(rows.index < 9, -99)), factors=1, na=-99, half=1)
    result = fa_cli.cfa(rows.assign(x1=rows["x1"].mask(rows.index < 9, -99)), model=found, half=2)
    assert result.settings["model"].endswith("x6 ~~ x6") and result.fit.estimator == "wlsmv"
    assert result.fit["df"] == found.fit["df"] and result.fit["p_value"] > 0.01


def test_a_factor_with_no_variance_of_its_own_gets_the_scores_of_the_factor_above():
    rows = planted_rows(np.random.default_rng(12), 1000, 3, 3, "ceiling", correlation=0.8)
    scores = fa_cli.cfa(rows, model=simple_model(3, 3) + "\ng =~ f1 + f2 + f3\nf2 ~~ 0*f2").scores
    np.testing.assert_allclose(scores["f2"], scores["g"], atol=1e-3)
    assert 0.7 < scores["g"].std() < 1


def test_omega_is_of_a_factors_own_items_and_hierarchical_for_a_general_one():
    loadings = np.column_stack([np.repeat(np.eye(3), 3, axis=0) * 0.25, np.full(9, 0.6)])
    common = loadings @ loadings.T
    correlations = common + np.diag(1 - common.diagonal())
    model = simple_model(3, 3) + "\n" + simple_model(1, 9).replace("f1", "g")
    equal = "\n".join(f"x{at} ~~ e*x{at}" for at in range(1, 10))
    table = fa_cli.cfa(rows_with(correlations), model=f"{model}\n{equal}", oblique=False).reliability
    np.testing.assert_allclose(
        table["omega"], [0.75**2 / correlations[:3, :3].sum()] * 3 + [5.4**2 / correlations.sum()], atol=1e-4
    )
    crossed = fa_cli.cfa(HOLZINGER, model=THREE + "\nvisual =~ x5 + x9").reliability
    assert list(crossed["items"]) == [4, 3, 3]


def test_a_dense_fit_gives_each_item_its_main_factor_and_rows_in_memory_are_recognised():
    rows = data_set("holzinger").loc[:, "x1":"x9"]
    found = fa_cli.efa(rows, factors=3, rotation="varimax", names="text,space,speed")
    result = fa_cli.cfa(rows.iloc[::-1], model=found, estimator="ml")
    assert result.fit["chi_square"] == pytest.approx(85.306, abs=1e-3) and "same_rows" in warnings_of(result)
    assert list(result.loadings) == ["text", "space", "speed"] and (result.loadings >= 0).all(axis=None)
    assert fa_cli.cfa(rows, model=found, exclude="x9").model.variables == tuple(rows.columns[:8])
    assert fa_cli.cfa(rows, model=result).warnings == ()


@pytest.mark.parametrize(
    "options", [{}, {"group_by": "gender"}, {"estimator": "wlsmv"}, {"estimator": "wlsmv", "group_by": "gender"}]
)
def test_score_gives_new_rows_the_scores_of_the_fit(options, tmp_path):
    rows, model = data_set("bfi").head(900), "N =~ N1 + N2 + N3 + N4 + N5\nC =~ C1 + C2 + C3\nN1 ~~ N2"
    result = fa_cli.cfa(rows, model=model, out=tmp_path, **options)
    again = fa_cli.score(tmp_path, rows.tail(300))
    pd.testing.assert_frame_equal(again.scores, result.scores.tail(300), atol=1e-6)
    assert again.warnings == ()


def test_scores_by_group_are_in_the_first_groups_units_and_need_a_known_group():
    rows = two_groups(np.random.default_rng(9), 3000, mean=0.5, spread=1.3)
    result = fa_cli.invariance(rows, model=TWO, group_by="group")
    np.testing.assert_allclose(result.scores.groupby(rows["group"]).mean(), [[0, 0], [0.5, 0.5]], atol=0.07)
    total = (
        result.scores.groupby(rows["group"]).var()
        + (result.score_errors[["f1", "f2"]] ** 2).groupby(rows["group"]).mean()
    )
    np.testing.assert_allclose(total, [[1, 1], [1.69, 1.69]], rtol=0.08)
    some = fa_cli.score(result, rows.iloc[2990:3010].replace("b", "c"))
    assert (
        list(some.scores["f1"].isna()) == [False] * 10 + [True] * 10 and "c (10)" in warnings_of(some)["unknown_groups"]
    )


def test_ordinal_scores_allow_for_correlated_errors():
    rng = np.random.default_rng(10)
    trait, shared = rng.standard_normal((2, 4000, 1))
    errors = np.hstack([0.65 * shared + 0.3 * rng.standard_normal((4000, 3)), 0.714 * rng.standard_normal((4000, 3))])
    rows = pd.DataFrame(np.searchsorted([-0.5, 0.5], 0.7 * trait + errors), columns=[f"x{at}" for at in range(1, 7)])
    result = fa_cli.cfa(rows, model=simple_model(1, 6) + "\nx1 ~~ x2 + x3\nx2 ~~ x3")
    assert ((result.scores["f1"] - trait[:, 0]) / result.score_errors["f1"]).std() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (THREE + "\nx1 ~~ x4\nx2 ~~ x5", {}, "is not a special case"),
        (THREE + "\nx1 ~~ x4", {}, "equally many parameters"),
        (THREE, {"estimator": "ml"}, "differ in estimator="),
        (THREE, {"half": 1}, "not fitted to the same items and rows"),
    ],
)
def test_compare_says_why_there_is_no_difference_test(model, options, reason):
    first, second = fa_cli.cfa(HOLZINGER, model=THREE + "\nvisual =~ x9"), fa_cli.cfa(HOLZINGER, model=model, **options)
    compared = fa_cli.compare(first, second)
    assert compared.fit.difference_tests is None and reason in warnings_of(compared)["no_difference_test"]


def test_compare_knows_a_nested_model_that_shares_no_names_and_keeps_bics_apart():
    three, one = (
        fa_cli.cfa(HOLZINGER, model=THREE, estimator="ml"),
        fa_cli.cfa(HOLZINGER, model=simple_model(1, 9), estimator="ml"),
    )
    (test,) = fa_cli.compare(three, one).fit.difference_tests
    assert (test.df, test.chi_square) == (3, pytest.approx(one.fit["chi_square"] - three.fit["chi_square"]))
    assert "bic_not_comparable" in warnings_of(fa_cli.compare(three, fa_cli.efa(HOLZINGER, columns="x1:x9")))


def test_check_holds_every_group_to_its_rules():
    rows = two_groups(np.random.default_rng(13), 1000, loadings=0.7 - 0.6 * np.eye(8)[2])
    result = fa_cli.cfa(rows, model=TWO, group_by="group")
    rules = fa_cli.check(result, rules={"min_loading": 0.4, "min_cfi": 0.95, "min_rows": 2000}).rules
    assert list(rules.index[~rules["passed"]]) == ["min_loading"] and rules["detail"]["min_loading"].startswith(
        "x3 in b ("
    )


def test_the_path_diagram_has_every_name_and_standardized_estimate(tmp_path):
    result = fa_cli.cfa(HOLZINGER, model=THREE + "\nx7 ~~ x8", plots=tmp_path)
    drawn, table = (tmp_path / "path_diagram.svg").read_text(), result.parameters.query("lhs != rhs")
    assert all(
        f">{text}<" in drawn for text in (*table["lhs"], *table["rhs"], *table["standardized"].map("{:.2f}".format))
    )


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ([], 2, "needs --model"),
        (["--model", "absent.lav"], 2, "Cannot read the model absent.lav"),
        (["--model", "f =~ x1 + x2 +\n x33"], 2, "Line 2 of the model: there is no column 'x33'. Did you mean 'x3'?"),
        (["--model", THREE + "\ng =~ visul + textual + speed"], 2, "Did you mean 'visual'?"),
        (["--model", THREE, "--exclude", "x9"], 2, "no column 'x9' among those chosen"),
        (["--model", "f =~ x1 + c(1, 2)*x2 + x3"], 2, "c(...) has 2 values for 1 group"),
        (["--model", "f =~ x1 + 2*x2 + 3*x2 + x3"], 2, "two different values"),
        (["--model", "f =~ x1 + x2 + x3\nf ~~ x4"], 2, "Line 2 of the model: a covariance of a factor with an item"),
        (["--model", "f =~ x1 + x2 + g\ng =~ x3 + f"], 2, "measured by itself"),
        (["--model", "x1 ~~ x2 + x3"], 2, "has no factor"),
        (["--model", THREE + "\nx1 | t1", "--estimator", "ml"], 2, "Line 4 of the model: | is for the ordinal items"),
        (["--model", THREE + "\nx1 ~~ 0*x1\nx2 ~~ 0*x2"], 1, "covariances that no data could have"),
        (["--model", THREE, "--missing", "pairwise"], 2, "is for WLSMV"),
        (["--model", THREE, "--ordered", "x1"], 1, "up to 12 values, unlike x1"),
        (["--model", THREE, "--group-by", "id"], 1, "over 200 groups"),
        (["--model", THREE, "--group-by", "ageyr"], 1, "too few: 16 (7), 11 (8)"),
        (["--model", THREE, "--group-by", "school", "--reference", "pastor"], 2, "Did you mean 'Pasteur'?"),
        (["--model", THREE, "--group-by", "school", "--where", "school == Pasteur"], 1, "has 1 group"),
    ],
)
def test_a_fault_is_refused_with_its_cause(fa, tmp_path, arguments, code, words):
    fa("cfa", HOLZINGER, *arguments, "-o", tmp_path / "out").refused(code, words)
    assert not (tmp_path / "out").exists()


def test_a_matrix_needs_its_rows_and_allows_only_ml(fa, tmp_path):
    data_set("holzinger").loc[:, "x1":"x9"].cov().to_csv(matrix := tmp_path / "matrix.csv")
    given = fa("cfa", matrix, "--model", THREE, "--n-obs", 301, "--print", "parameters").out
    assert "visual,=~,x2,1,0.5535" in given
    fa("cfa", matrix, "--model", THREE).refused(2, "--n-obs")
    fa("cfa", matrix, "--model", THREE, "--n-obs", 301, "--estimator", "mlr").refused(2, "MLR needs rows")
    fa("cfa", matrix, "--model", THREE + "\nx1 ~ 1", "--n-obs", 301).refused(2, "a matrix has no means")


def test_a_model_from_a_confirmatory_fit_is_the_same_model():
    rows = data_set("mixed")
    first = fa_cli.cfa(rows, model=THREE + "\nvisual ~~ speed", oblique=False, identify="variance", ordered=["x4:x6"])
    pd.testing.assert_frame_equal(
        *(keyed(each.parameters).sort_index() for each in (first, fa_cli.cfa(rows, model=first))), atol=1e-6
    )


def test_a_general_factor_keeps_the_items_of_its_only_specific_factor():
    model = "g =~ x1 + x2 + x3 + x7 + x8 + x9\ns =~ x7 + x8 + x9"
    result = fa_cli.cfa(rows := data_set("holzinger"), model=model, oblique=False)
    loadings = result.parameters.query("lhs == 'g' and rhs.str.startswith('x')").set_index("rhs")["standardized"]
    omega = (loadings @ rows[loadings.index].std()) ** 2 / rows[loadings.index].sum(axis=1).var()
    assert list(result.reliability.loc["g", ["items", "omega"]]) == pytest.approx([6, omega])


def test_a_bare_scale_is_free():
    model = "N =~ a*N1 + a*N2 + N3 + N4 + N5"
    tied, freed = (fa_cli.cfa(data_set("bfi"), model=model + more, estimator="wlsmv") for more in ("", "\nN2 ~*~ N2"))
    assert freed.fit["df"] == tied.fit["df"] - 1


def test_nested_wlsmv_fits_are_compared_on_one_kind_of_index():
    rows, model = data_set("bfi"), "N =~ N1 + N2 + N3 + N4 + N5"
    fits = [fa_cli.cfa(rows, model=model + more, estimator="wlsmv") for more in ("", "\nN1 | a*t1\nN2 | a*t1")]
    change = fa_cli.compare(*fits).fit.difference_tests[0].cfi_change
    assert change == pytest.approx(fits[1].fit["scaled"]["cfi"] - fits[0].fit["scaled"]["cfi"])
