"""`invariance` on planted truth."""

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.cfa_data import THREE, data_set, planted_rows, simple_model, two_groups

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
TWO, ITEM = simple_model(2, 4), np.eye(8)


def outcomes(result):
    return {each.step: (each.outcome, *each.freed) for each in result.fit.steps}


def run(rows, model=TWO, **options):
    return fa_cli.invariance(rows, model=model, group_by="group", level=0.99, **options)


def test_the_two_schools_differ_in_two_intercepts(fa):
    outcome = fa(
        "invariance", "sample_data/holzinger.csv", "--model", THREE, "--group-by", "school", "--estimator", "ml"
    )
    text = " ".join(outcome.out.split())
    assert "Metric invariance holds:" in text and "holds in part: the intercepts of x3, x7 differ" in text
    assert all(figure in text for figure in ("115.9 48", "124.0 54", "164.1 60", "181.5 69", "partial_scalar 129.4 58"))


@pytest.mark.parametrize("kind", ["normal", "skewed", "ceiling", "binary"])
def test_groups_that_differ_only_in_their_factors_are_invariant_and_get_their_means_and_variances(kind):
    result = run(two_groups(np.random.default_rng(1), 4000, kind, mean=0.4, spread=1.3))
    assert {each.outcome for each in result.fit.steps} == {"holds"} and result.unequal_parameters.empty
    means = result.latent_means.loc["b"]
    assert ((means["lower"] < 0.4) & (means["upper"] > 0.4) & (means["upper"] - means["lower"] < 0.25)).all()
    assert ((means["variance_lower"] < 1.69) & (means["variance_upper"] > 1.69)).all()
    assert result.fit.verdict.endswith("The groups' latent means can be compared.")


@pytest.mark.parametrize("identify", ["marker", "variance"])
@pytest.mark.parametrize("kind", ["normal", "ceiling"])
def test_biased_items_are_named_and_freed_so_that_the_means_are_right(kind, identify):
    rows = two_groups(np.random.default_rng(2), 3000, kind, loadings=0.7 - 0.4 * ITEM[0], shifts=0.6 * ITEM[5])
    result = run(rows, identify=identify)
    assert (outcomes(result)["metric"], outcomes(result)["scalar"]) == (("partial", "x1"), ("partial", "x6"))
    unbiased = run(two_groups(np.random.default_rng(2), 3000, kind))
    np.testing.assert_allclose(result.latent_means["mean"], unbiased.latent_means["mean"], atol=0.04)
    unequal = result.unequal_parameters
    np.testing.assert_allclose(unequal.loc["metric", "standardized"], [0.7, 0.3], atol=0.06)
    assert unequal.loc["scalar", "standardized"].diff().iloc[1] == pytest.approx(0.6, abs=0.1)


def test_a_biased_binary_item_is_freed_whole():
    result = run(two_groups(np.random.default_rng(2), 4000, "binary", mean=0.3, shifts=0.6 * ITEM[1]))
    assert outcomes(result) == {"scalar": ("partial", "x2")}
    assert result.steps["df"]["partial_scalar"] == result.steps["df"]["strict"] - 2
    np.testing.assert_allclose(result.latent_means.loc["b", "mean"], 0.3, atol=0.08)


def test_unequal_thresholds_are_found_first_and_keep_that_item_out_of_the_later_steps():
    rng = np.random.default_rng(3)
    rows = two_groups(rng, 2000, "symmetric")
    is_moved = (rows["group"] == "b") & rows["x3"].isin([2, 4]) & (rng.random(4000) < 0.7)
    result = run(rows.assign(x3=rows["x3"].mask(is_moved, 3)), estimator="wlsmv")
    assert list(result.steps.index[:5]) == ["configural", "thresholds", "metric", "scalar", "strict"]
    assert outcomes(result) == {
        "thresholds": ("partial", "x3"),
        **dict.fromkeys(("metric", "scalar", "strict"), ("holds",)),
    }


def test_a_factor_most_of_whose_items_differ_gets_no_mean():
    result = run(two_groups(np.random.default_rng(4), 3000, shifts=np.array([0.8, 0.4, 0, -0.5, 0, 0, 0, 0])))
    assert result.fit.steps[1].failed_factors == ("f1",) and "can be compared, except on f1" in result.fit.verdict
    assert list(result.latent_means.loc["b", "mean"].isna()) == [True, False]
    assert [each.code for each in result.notices] == ["not_comparable"]
    assert result.scores["f1"].tail(3000).mean() == pytest.approx(0, abs=0.1)
    assert result.latent_means["variance"].notna().all() and not result.unequal_parameters["freed"].all()


def test_a_trivial_difference_in_a_huge_sample_frees_nothing_unless_asked():
    rows = two_groups(np.random.default_rng(5), 40_000, shifts=0.05 * ITEM[1])
    assert outcomes(run(rows))["scalar"] == ("diffuse",)
    assert outcomes(run(rows, min_difference=0))["scalar"] == ("partial", "x2")


@pytest.mark.parametrize("points", [(2,) * 8, (3,) * 8, (2, 2, 2, 2, 5, 5, 5, 5), (2, 3, 4, 0, 2, 2, 0, 5)])
def test_degrees_of_freedom_rise_at_every_step_whatever_the_items(points):
    rows = two_groups(np.random.default_rng(6), 1500, mean=0.3)
    for name, count in zip(rows, points, strict=False):
        rows[name] = np.searchsorted(np.linspace(-1.5, 1.5, count + 1)[1:-1], rows[name]) if count else rows[name]
    result = run(rows, estimator="wlsmv")
    assert (result.steps["df"][:"strict"].diff()[1:] > 0).all() and (result.steps["p_value"][1:] > 0.01).all()
    np.testing.assert_allclose(result.latent_means.loc["b", "mean"], 0.3, atol=0.12)


def test_many_groups_a_chosen_reference_and_rows_without_a_group():
    rng = np.random.default_rng(7)
    parts = [
        planted_rows(rng, 700, mean=0.2 * at, shifts=0.6 * ITEM[2] * (at == 3)).assign(group=f"g{at}")
        for at in range(5)
    ]
    rows = pd.concat([*parts, parts[0].head(9).assign(group=None)], ignore_index=True)
    result = run(rows, reference="g2")
    assert outcomes(result)["scalar"] == ("partial", "x3") and result.data.rows_used == 3500
    np.testing.assert_allclose(result.latent_means["mean"].xs("f2", level=1), [0, -0.4, -0.2, 0.2, 0.4], atol=0.15)
    assert result.scores.tail(9).isna().all(axis=None)


def test_a_second_order_factor_gets_a_variance_but_no_mean():
    rows = two_groups(np.random.default_rng(8), 3000, factors=3, mean=0.3, spread=1.2)
    means = run(rows, simple_model(3, 4) + "\ng =~ f1 + f2 + f3").latent_means.loc["b"]
    np.testing.assert_allclose(means["mean"], [0.3, 0.3, 0.3, np.nan], atol=0.08)
    np.testing.assert_allclose(means["variance"], 1.44, atol=0.2)


def test_faults_are_refused_with_their_cause(fa, tmp_path):
    rows = data_set("holzinger")
    rows.assign(sex=rows["sex"].mask(rows.index < 40, -99)).to_csv(file := tmp_path / "rows.csv", index=False)
    fa("invariance", file, "--model", THREE).refused(2, "needs --group-by")
    fa("invariance", file, "--model", THREE, "--group-by", "sex").refused(1, "-99 looks like a code for missing")
    fa("invariance", file, "--model", THREE + "\nx1 ~ 0*1", "--group-by", "school").refused(2, "Line 4 of the model")


@pytest.mark.parametrize("identify", ["marker", "variance"])
@pytest.mark.parametrize("kind", ["normal", "symmetric"])
def test_an_item_that_one_group_reverses_is_named_wherever_it_stands(kind, identify):
    rows = two_groups(np.random.default_rng(0), 800, kind, 1, 6, mean=0.4, loadings=0.7 - 1.4 * ITEM[0, :6])
    options = {"identify": identify, "estimator": "mlr" if kind == "normal" else "wlsmv", "max_iter": 60, "starts": 1}
    first, second = (run(rows, f"f =~ {lead} + x3 + x4 + x5 + x6", **options) for lead in ("x1 + x2", "x2 + x1"))
    assert outcomes(first) == outcomes(second) and outcomes(first)["metric"] == ("partial", "x1")
    np.testing.assert_allclose(first.latent_means["mean"], second.latent_means["mean"], atol=1e-5)
    assert first.latent_means["mean"].iloc[1] == pytest.approx(0.4, abs=0.1)


def test_a_bias_is_found_among_binary_items_of_equal_difficulty():
    rows = two_groups(np.random.default_rng(9), 3000, shifts=0.5 * ITEM[1])
    rows[rows.columns[:8]] = 1 * (rows.iloc[:, :8] > 0.9)
    result = run(rows)
    assert outcomes(result) == {"scalar": ("partial", "x2")}
    np.testing.assert_allclose(result.latent_means.loc["b", "mean"], 0, atol=0.15)


def test_the_verdict_claims_nothing_that_was_not_tested():
    rows = two_groups(np.random.default_rng(10), 500)
    assert run(rows, simple_model(1, 4) + "\nlone =~ x5").fit.verdict.endswith("can be compared, except on lone.")
    assert run(rows, max_iter=1, starts=1).fit.verdict.startswith("There is no verdict")


def test_groups_do_not_split_over_their_spelling(tmp_path):
    rows = two_groups(np.random.default_rng(11), 300)
    codes = np.where(rows["group"] == "a", np.resize(["1", "1.0"], 600), "3.0")
    rows.assign(group=codes).to_csv(file := tmp_path / "rows.csv", index=False)
    result = run(file, reference="3")
    assert [(each.name, each.rows) for each in result.fit.groups] == [("3", 300), ("1", 300)]
    again = fa_cli.score(result, rows.assign(group=codes.astype(float)))
    np.testing.assert_allclose(again.scores, result.scores, atol=1e-9)
    with pytest.raises(fa_cli.DataError, match="both 'A' and 'a'"):
        run(rows.assign(group=rows["group"].mask(rows.index < 100, "A")))


def test_a_binary_item_that_one_group_reverses_is_named():
    rows = two_groups(np.random.default_rng(12), 800, loadings=0.7 - 1.4 * ITEM[2])
    rows[rows.columns[:8]] = 1 * (rows.iloc[:, :8] > 0)
    assert outcomes(run(rows)) == {"scalar": ("partial", "x3")}
