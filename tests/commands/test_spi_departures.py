"""`fa spi` where the model is a little wrong, rows have gaps, or groups differ in other ways than their means."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import fa_cli
from fa_cli.core.moments.cases import Cases
from fa_cli.core.spi.groups import Groups, group_means, latent_contributions
from fa_cli.core.spi.nuisance import nuisance_loadings
from fa_cli.core.spi.responses.items import category_limits
from fa_cli.core.spi.responses.posterior import DEVIATES
from fa_cli.core.spi.responses.skew import Skew
from tests.data import SAMPLES
from tests.response_data import THRESHOLDS, simulated
from tests.spi_departures import group_design, score_design
from tests.spi_rounds import blocks, gaussian_frame, quiet_spi

TRIPLETS, HALVES = [range(3), range(3, 6)], [range(5), range(5, 10)]


def spi(frame, **options):
    return quiet_spi(frame, **{"factors": 1, "columns": "V*", "draws": 100} | options)


def scores(rows=3000, **design):
    return score_design(np.random.default_rng(0), rows, **design)


def single_coverage(table, truth):
    return ((table["cpi_lower"] <= truth.ravel()) & (truth.ravel() <= table["cpi_upper"])).mean()


@pytest.mark.parametrize("cuts", [None, "ceiling"])
def test_clusters_are_named_and_the_trait_between_them_is_recovered(cuts):
    frame, truth = scores(clusters=TRIPLETS, cuts=cuts)
    result, plain = spi(frame), spi(frame, correlated_errors=False)
    shared = result.fit["shared_errors"]
    assert sorted(shared["clusters"]) == [["V1", "V2", "V3"], ["V4", "V5", "V6"]]
    assert result.model.loadings == pytest.approx(0.7, abs=0.04)
    assert result.model.error_covariances[0, :4] == pytest.approx([0, 0.18, 0.18, 0], abs=0.04)
    assert shared["widening"][0] == pytest.approx(
        result.intervals["se"].mean() / plain.intervals["se"].mean(), abs=0.05
    )
    assert single_coverage(result.intervals, truth) > 0.935 > single_coverage(plain.intervals, truth)
    assert "model_misfit" in [each.code for each in plain.warnings] and not result.warnings


@pytest.mark.parametrize(
    "design",
    [
        {"clusters": HALVES},
        {"clusters": [range(4)]},
        {"clusters": [range(2)], "shared": 0.6},
        {"clusters": [range(0, 16, 3)], "items": 16, "factors": 2},
    ],
)
@pytest.mark.parametrize("response", ["normal", "resample"])
def test_intervals_cover_under_shared_errors(design, response):
    frame, truth = scores(**design)
    result = spi(frame, factors=truth.shape[1], response=response, reverse="V2", standardize=False)
    truth = truth[:, np.abs(result.scores.to_numpy().T @ truth).argmax(axis=1)]
    assert 0.935 < single_coverage(result.intervals, truth) < 0.985
    assert result.fit["critical_value"] < 1.25 * result.fit["families"]["scores"]["bonferroni"]


def test_the_summary_gives_the_fit_of_efa_and_says_what_was_allowed_for(fa):
    arguments = (SAMPLES / "bfi.csv", "-m", 1, "--columns", "N1:N5")
    ours = fa("spi", *arguments, "--draws", 100, "--json").json["fit"]
    theirs = fa("efa", *arguments, "--correlation", "polychoric", "--json").json["fit"]
    assert [ours[key] for key in ("chi_square", "df", "rmsea", "cfi")] == pytest.approx(
        [theirs[key] for key in ("chi_square", "df", "rmsea", "cfi")], rel=1e-4
    )
    text = " ".join(fa("spi", *arguments, "--draws", 100).out.split())
    assert "RMSEA 0.190" in text and "share more than the factors" in text and "times as wide" in text


@pytest.mark.parametrize("correlation", [0.0, 0.15])
def test_two_traits_are_not_passed_off_as_one(correlation):
    frame = simulated(np.random.default_rng(0), "Gaussian", 500, 2, correlation=correlation)[0]
    with pytest.raises(fa_cli.DataError, match=r"no common trait(.|\n)*factors=2"):
        spi(frame)
    assert spi(frame, factors=2).fit["rotation"]["oblique"]


def test_an_incomplete_row_is_predicted_from_the_cells_that_it_has():
    frame = scores(missing=0.25, factors=2)[0]
    result = spi(frame, factors=2, response="normal")
    model, table = result.model, result.intervals
    for row in range(5):
        has = frame.iloc[row].notna().to_numpy()
        weights = np.linalg.solve(model.implied_covariances[np.ix_(has, has)], model.structure[has])
        own = table.iloc[2 * row : 2 * row + 2]
        assert own["estimate"].to_numpy() == pytest.approx(
            ((frame.iloc[row] - model.means) / model.scales)[has] @ weights, abs=1e-4
        )
        assert own["se"].to_numpy() == pytest.approx(
            np.sqrt(1 - (weights * model.structure[has]).sum(axis=0)), abs=2e-3
        )


@pytest.mark.parametrize("kind", ["t5", "binary"])
def test_gaps_that_depend_on_a_covariate_leave_coverage_and_coefficients(kind):
    rng = np.random.default_rng(1)
    frame, truth, _ = simulated(rng, kind, 1500, covariates=True)
    for name in ("V1", "V2", "V3", "V4"):
        frame[name] = frame[name].mask((frame["age"] > 45) & (rng.random(1500) < 0.6))
    result = spi(frame, covariates="age,site")
    slopes, errors = result.coefficients.xs("age", level="covariate"), result.score_errors
    assert (np.abs(slopes["estimate"] - 0.02) < 3.5 * slopes["se"]).all() and result.fit["p_value"] > 0.005
    assert single_coverage(result.intervals, truth) == pytest.approx(0.95, abs=0.02)
    assert errors.groupby("answered")["F1"].mean().is_monotonic_decreasing


def test_scores_at_a_bound_are_open_ended():
    frame, truth = scores(slider=(90, 25))
    result, top = spi(frame), truth[:, 0] > 2
    assert result.fit["response"] == "ordinal" and "pile up" in result.fit["response_reason"]
    linear = spi(frame, standardize=False)
    assert "bounded_items" in [each.code for each in linear.warnings]
    assert (
        single_coverage(result.intervals[top], truth[top])
        > 0.7
        > 0.3
        > single_coverage(linear.intervals[top], truth[top])
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_trait_is_found_and_its_long_tail_covered(sign):
    frame, truth = scores(cuts="five-point", gamma=4 * sign)
    result, far = spi(frame), sign * truth[:, 0] > 3
    assert result.fit["skewness"]["F1"] == pytest.approx(sign, abs=0.3)
    assert single_coverage(result.intervals[far], truth[far]) > 0.7
    assert "skewness" not in spi(scores(cuts="five-point")[0]).fit


def test_a_skewed_prior_gives_the_posterior_of_direct_integration():
    grid, skew = np.linspace(-6, 12, 20_001), Skew(0.0, 0.0, 0.3)
    lognormal = stats.lognorm(0.3)
    prior = 0.98 * lognormal.pdf(lognormal.mean() + lognormal.std() * grid) * lognormal.std() + 0.02 * stats.norm.pdf(
        grid
    )
    shares = (prior * stats.norm.pdf(grid, 2, 0.5)).cumsum()
    quantiles = skew.applied(1.6 + 0.2**0.5 * DEVIATES[None])[0][0]
    assert quantiles[2:-2] == pytest.approx(
        np.interp(stats.norm.cdf(DEVIATES[2:-2]), shares / shares[-1], grid), abs=0.02
    )


def test_an_ordinal_latent_mean_maximizes_the_marginal_likelihood():
    rng, cuts = np.random.default_rng(2), np.tile(THRESHOLDS["ceiling"], (6, 1))
    latent = 0.7 * rng.normal(0.4, 1.5, 400) + 0.51**0.5 * rng.standard_normal((6, 400))
    limits, (nodes, weights) = (
        category_limits(cuts, np.searchsorted(cuts[0], latent)),
        np.polynomial.hermite_e.hermegauss(60),
    )

    def loss(parameters):
        cells = np.diff(
            stats.norm.cdf((limits[..., None] - 0.7 * (parameters[0] + parameters[1] * nodes)) / 0.51**0.5), axis=0
        )
        return -np.log(cells[0].prod(axis=0) @ weights).sum()

    best, sizes = optimize.minimize(loss, [0, 1]), np.array([400])
    groups = Groups(sizes, Cases(np.empty((sizes.sum(), 0))), np.empty((len(sizes), 0)))
    values = latent_contributions(limits, np.full((6, 1), 0.7), np.full(6, 0.51), np.eye(1), 1, groups)[0]
    assert group_means(values, sizes)[0, 0] == pytest.approx(best.x[0], abs=0.01)
    assert values.std() / 20 == pytest.approx(best.hess_inv[0, 0] ** 0.5, rel=0.1)


@pytest.mark.parametrize("design", [{"other": 0.8}, {"skipping": True}, {"cuts": "ceiling", "spread": 1.5}])
def test_other_differences_leave_latent_means_equal(design):
    frame, factors = group_design(np.random.default_rng(3), (4000, 4000), **design)
    result = spi(frame, factors=factors, group_by="group")
    own = result.intervals[result.intervals["factor"] == result.loadings.loc["V1"].abs().idxmax()]
    assert np.ptp(own["estimate"]) < 0.06


def test_a_group_that_the_items_cannot_place_gets_no_sure_mean():
    frame = group_design(np.random.default_rng(9), (20, 100, 100), cuts="ceiling")[0]
    frame.loc[:19, "V1":"V8"] = 5
    errors = spi(frame, group_by="group").intervals["se"]
    assert errors["g00"] > 6 * errors["g01"]
    frame = group_design(np.random.default_rng(9), other=0.0)[0]
    frame.loc[frame["group"] == "g02", "V1":"V4"] = np.nan
    with pytest.raises(fa_cli.DataError, match="none of some factor's items: g02"):
        spi(frame, factors=2, group_by="group")


def test_groups_whose_rows_repeat_each_other_are_refused():
    frame = scores(30)[0].assign(group=range(30))
    with pytest.raises(fa_cli.DataError, match="do not vary within the groups"):
        spi(pd.concat([frame] * 5), group_by="group", correlated_errors=False)


def test_small_and_lost_groups_are_named(fa, tmp_path):
    frame = group_design(np.random.default_rng(4), (40, 40, 40), small=[2, 3], gap=1.0)[0]
    frame.loc[frame["group"] == "g04", "V1":"V8"] = np.nan
    frame.to_csv(tmp_path / "rows.csv", index=False)
    outcome = fa(
        "spi", tmp_path / "rows.csv", "-m", 1, "--group-by", "group", "--draws", 100, "-o", tmp_path / "out", "--report"
    )
    assert "Too few rows for a verdict: g03 (2)" in outcome.out and "groups of group: g04" in outcome.err
    assert fa_cli.load(tmp_path / "out").fit["grouping"]["lost"] == ["g04"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Gaussian", {}),
        ("t5", {"covariates": "age,site"}),
        ("ceiling", {"covariates": "age,site"}),
        ("Gaussian", {"covariates": "age", "group_by": "site"}),
        ("five-point", {"group_by": "site"}),
    ],
)
def test_new_rows_get_the_intervals_that_fitted_rows_get(tmp_path, kind, options):
    rng = np.random.default_rng(5)
    frame, truth, _ = simulated(rng, kind, 2000, covariates=bool(options.get("covariates")))
    frame = frame.assign(site=rng.choice(list("ABC"), 2000)) if "site" not in frame else frame
    frame["V2"] = frame["V2"].mask(rng.random(2000) < 0.2)
    fitted = spi(frame[:600], out=tmp_path, **options)
    scored = fa_cli.score(tmp_path, frame)
    pd.testing.assert_frame_equal(scored.scores[:600], fitted.scores, atol=1e-3)
    if "group_by" not in options:
        again = fa_cli.score(tmp_path, frame[:600]).intervals
        assert again.iloc[:, 1:].to_numpy() == pytest.approx(fitted.intervals.iloc[:, 1:].to_numpy(), abs=0.25)
    if len(options) < 2:
        assert single_coverage(scored.intervals[600:], truth[600:]) == pytest.approx(0.95, abs=0.025)


def test_new_rows_keep_the_clusters_and_the_skew_of_the_fit(tmp_path):
    frame = scores(1000, cuts="five-point", gamma=2, clusters=TRIPLETS)[0]
    fitted = spi(frame, out=tmp_path, reverse="V3")
    assert fitted.fit["shared_errors"] and fitted.fit["skewness"]
    assert fa_cli.score(tmp_path, frame[:1]).intervals.iloc[0, 1:].tolist() == pytest.approx(
        fitted.intervals.iloc[0, 1:].tolist(), abs=0.05
    )


def test_new_rows_need_the_covariates_of_the_fit():
    frame = simulated(np.random.default_rng(6), "ceiling", 200, covariates=True)[0]
    fitted, new = spi(frame, covariates="age,site"), frame[:3]
    scored = fa_cli.score(fitted, new.assign(age=[30, None, 40]))
    assert scored.scores["F1"].isna().tolist() == [False, True, False] and len(scored.intervals) == 2
    with pytest.raises(fa_cli.DataError, match=r"site is 'D' in row 1.*A, B"):
        fa_cli.score(fitted, new.assign(site="D")).scores.head()


ITEMS = " + ".join(f"V{item}" for item in range(1, 11))
CORRELATED = f"g =~ {ITEMS}; V1 ~~ V2 + V3; V2 ~~ V3; V4 ~~ V5 + V6; V5 ~~ V6"
BIFACTOR = f"g =~ {ITEMS}; a =~ V1 + V2 + V3; b =~ V4 + V5 + V6; g ~~ 0*a + 0*b; a ~~ 0*b"
HIGHER = "a =~ V1 + V2 + V3; b =~ V4 + V5 + V6; c =~ V7 + V8 + V9; g =~ a + b + c"


@pytest.mark.parametrize("cuts", [None, "ceiling"])
@pytest.mark.parametrize("model", [CORRELATED, BIFACTOR, HIGHER], ids=["correlated", "bifactor", "higher"])
def test_a_stated_model_is_that_of_cfa_and_covers(model, cuts):
    frame, truth = scores(1500, clusters=TRIPLETS + [range(6, 9)] * (model == HIGHER), cuts=cuts)
    result, confirmed = quiet_spi(frame, model=model, draws=100, rank_by="g"), fa_cli.cfa(frame, model=model)
    pd.testing.assert_frame_equal(result.loadings, confirmed.loadings, atol=1e-4)
    assert result.fit["chi_square"] == pytest.approx(confirmed.fit["chi_square"], rel=1e-3)
    assert (result.scores["g"] - confirmed.scores["g"]).abs().mean() < (0.002 if cuts is None else 0.05)
    assert single_coverage(result.intervals.query("factor == 'g'"), truth) == pytest.approx(0.95, abs=0.02)
    assert result.fit["critical_value"] < 1.25 * result.fit["families"]["scores"]["bonferroni"]


def test_a_stated_model_serves_covariates_groups_and_new_rows(fa, tmp_path):
    frame, truth, _ = simulated(np.random.default_rng(7), "five-point", 600, covariates=True)
    frame.to_csv(data := tmp_path / "rows.csv", index=False)
    command = ("spi", data, "--model", f"g =~ {ITEMS}; V1 ~~ V2", "--draws", 100)
    table = fa(*command, "--covariates", "age,site", "-o", tmp_path / "fit", "--print", "intervals").table
    assert single_coverage(table, truth) == pytest.approx(0.95, abs=0.03)
    assert fa("score", tmp_path / "fit", data, "--print", "scores").table["g"].to_numpy() == pytest.approx(
        table["estimate"].to_numpy(), abs=1e-3
    )
    assert list(fa(*command, "--group-by", "site", "--print", "ranks").table.index) == ["B", "A", "C"]
    fa(*command, "-m", 1).refused(2, "--model states the factors")


@pytest.mark.parametrize("cuts", [None, "ceiling", "binary"])
def test_items_that_work_differently_are_named_and_do_not_decide(cuts):
    frame = group_design(np.random.default_rng(8), (1500, 1500), bias=0.5, cuts=cuts)[0]
    result = spi(frame, group_by="group")
    assert result.fit["grouping"]["unequal_items"] == ["V1", "V2"]
    assert np.ptp(result.intervals["estimate"]) < 0.08 and not result.fit["ranking"]["pairs_differing"]


@pytest.mark.parametrize("graded", [0, 3])
def test_binary_items_of_unequal_difficulty_are_not_blamed_for_a_true_gap(graded):
    rng, group = np.random.default_rng(0), np.repeat([0, 1], 1000)
    values = 0.7 * (rng.standard_normal(2000) + 0.5 * group)[:, None] + 0.51**0.5 * rng.standard_normal((2000, 10))
    values[:, 4] += 0.5 * group
    answers = 1 * (values > np.linspace(-1.3, 1.3, 10))
    answers[:, :graded] += values[:, :graded] > 0.5
    result = spi(pd.DataFrame(answers).add_prefix("V").assign(group=group), group_by="group")
    assert result.fit["grouping"]["unequal_items"] == ["V4"]
    assert np.ptp(result.intervals["estimate"]) == pytest.approx(0.5, abs=0.12)


def test_the_last_testlet_is_found_although_the_trait_leans_on_it():
    design = {"items": 12, "clusters": [range(4), range(4, 8), range(8, 12)], "cuts": "binary", "missing": 0.1}
    fits = [spi(score_design(np.random.default_rng(seed), 500, **design)[0], draws=20).fit for seed in range(20)]
    assert all(sum(map(len, fit["shared_errors"]["clusters"])) > 8 for fit in fits)


def codes(result):
    return {each.code: each.message for each in result.warnings}


def tangled(rows=2000, cuts=None):
    """A trait, and two further factors on which the items lie round a circle, so that they form no clusters."""
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 15, endpoint=False)
    values = 0.6 * rng.standard_normal((rows, 1)) + 0.6 * rng.standard_normal((rows, 15))
    values += 0.45 * rng.standard_normal((rows, 2)) @ np.stack([np.cos(angles), np.sin(angles)])
    return pd.DataFrame(np.searchsorted(THRESHOLDS[cuts], values) if cuts else values).add_prefix("V")


def test_misfit_that_clusters_leave_is_a_warning_that_names_a_better_model():
    assert "(factors=3)" in codes(spi(tangled()))["model_misfit"]
    assert "model_misfit" not in codes(spi(scores(clusters=HALVES)[0]))


@pytest.mark.parametrize("options", [{}, {"covariates": "age"}])
def test_scores_of_ordinal_items_do_not_depend_on_the_draws(options):
    frame = tangled(400, "five-point").assign(age=np.arange(400) % 50)
    first, *others = (spi(frame, seed=seed, draws=40 + 100 * seed, **options) for seed in range(3))
    for other in others:
        assert other.fit["shared_errors"]["clusters"] == first.fit["shared_errors"]["clusters"]
        assert other.fit["chi_square"] == pytest.approx(first.fit["chi_square"], rel=1e-4)
        pd.testing.assert_frame_equal(other.scores, first.scores, atol=1e-3)


def test_overlapping_clusters_share_no_more_variance_than_their_items_have():
    loadings, pairs = np.full((6, 1), 0.6), [np.array(pair) for pair in ([0, 1], [1, 2], [0, 2])]
    errors = 0.64 * np.eye(6)
    errors[:3, :3] = 0.64 * (0.7 + 0.3 * np.eye(3))
    shared = nuisance_loadings(0.36 + errors, loadings, np.empty((6, 0)), pairs, 1e-3)
    assert shared @ shared.T * (1 - np.eye(6)) == pytest.approx(errors * (1 - np.eye(6)), abs=1e-3)
    for result in (spi(tangled()), quiet_spi(SAMPLES / "judges.csv", draws=100)):
        assert result.model.communalities + result.model.uniquenesses == pytest.approx(1)


def test_a_chosen_number_of_factors_steps_down_to_one_that_supports_intervals():
    frame = gaussian_frame(np.random.default_rng(0), 1000, blocks([0.7] * 6, [0.7] * 4, [0.8] * 2))[0]
    with pytest.raises(fa_cli.DataError, match="cannot support intervals"):
        spi(frame, factors=3)
    result = spi(frame, factors=None)
    assert result.settings["factors"] == 2 and "the count finds 3" in result.fit["factors_reason"]


def test_among_many_groups_an_item_is_found_whichever_group_it_differs_in():
    frame = group_design(np.random.default_rng(0), (150,) * 40)[0]
    frame.loc[frame["group"] == "g17", "V3"] += 0.6
    frame.loc[frame["group"] == "g35", "V6"] *= -1
    frame.loc[frame["group"] == "g05", "V1":"V8"] += 0.7
    assert spi(frame, group_by="group").fit["grouping"]["unequal_items"] == ["V3", "V6"]


def test_groups_that_differ_only_in_case_are_refused():
    frame = group_design(np.random.default_rng(0), (15,) * 3)[0].replace("g02", "G01")
    with pytest.raises(fa_cli.DataError, match="both 'G01' and 'g01'"):
        spi(frame, group_by="group")
    assert len(spi(frame, group_by="group", as_is=True).intervals) == 3


def test_a_group_with_a_constant_item_does_not_stop_the_test_of_the_others():
    frame = group_design(np.random.default_rng(8), (600, 600, 40), bias=0.5)[0]
    frame.loc[frame["group"] == "g02", "V8"] = 0.1
    result = spi(frame, group_by="group")
    assert result.fit["grouping"]["unequal_items"] == ["V1", "V2"]
    assert "alike in g02 could not" in codes(result)["invariance_untested"]
    assert "alike in g02 could not" in codes(spi(frame[600:], group_by="group"))["invariance_untested"]
