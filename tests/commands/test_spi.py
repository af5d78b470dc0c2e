import json

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.data import REFERENCE, SAMPLES
from tests.mixed_model import solve_mixed_model
from tests.spi_rounds import blocks, family_round, gaussian_frame, group_round, quiet_spi, table_one

FOUR = [0.7] * 4
QUICK = {"response": "normal", "draws": 200}
JUDGES = ("spi", SAMPLES / "judges.csv", "--columns", "INTG:RTEN", "--response", "normal", "--draws", 100)
PUPILS = ("spi", SAMPLES / "holzinger.csv", "--columns", "x4:x6", "-m", 1, "--draws", 100)


@pytest.fixture(scope="module")
def people():
    """Two correlated factors in unequal units, with a numeric and a categorical covariate."""
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame({"age": rng.uniform(20, 60, 40), "site": 1.0 * (np.arange(40) % 3 == 0)})
    loadings = blocks([0.8] * 5, [0.8] * 5) @ np.linalg.cholesky([[1, 0.4], [0.4, 1]])
    frame = gaussian_frame(rng, 40, loadings, covariates)[0]
    frame.iloc[:, :10] *= np.geomspace(0.1, 100, 10)
    return frame.assign(site=frame["site"].map({0: "north", 1: "south"}), id=[f"{i:03}" for i in range(40)])


def test_estimates_and_errors_are_those_of_the_mixed_model_equations(people, tmp_path):
    (tmp_path / "wanted.csv").write_text(
        "target,id,factor,variable,covariate,weight\n"
        "slope,,,V2,age,1\n"
        "gap,007,F1,,,1\ngap,012,F1,,,-1\n"
        "mixture,007,F1,,,0.5\nmixture,007,F2,,,2\nmixture,003,F2,,,-1\nmixture,,,V9,site=south,0.1\n"
        "mixture,,,V2,(intercept),3\nmixture,007,F1,,,0.25\n"
    )
    options = {"covariates": "age,site", "rotation": "oblimin", "reverse": "V2", "compare": "007", "force": True}
    result = quiet_spi(people, factors=2, id="id", targets=tmp_path / "wanted.csv", **options, **QUICK)
    model = result.model
    design = np.column_stack([np.ones(40), people["age"], people["site"] == "south"])
    in_units = model.loadings * model.scales[:, None], model.uniquenesses * model.scales**2
    solution, covariance = solve_mixed_model(
        people.iloc[:, :10].to_numpy(), design, *in_units, model.factor_correlations
    )

    def check(table, weights):
        assert table["estimate"].to_numpy() == pytest.approx(weights @ solution, rel=1e-6)
        assert table["se"].to_numpy() == pytest.approx(np.sqrt(np.diag(weights @ covariance @ weights.T)), rel=1e-5)

    slopes, first, second = np.split(np.eye(110), [30, 70])
    check(result.coefficients, slopes)
    check(result.intervals, np.stack([first, second], axis=1).reshape(80, 110))
    check(result.comparisons, first[result.comparisons.index.astype(int)] - first[7])
    mixture = 0.75 * first[7] + 2 * second[7] - second[3] + 0.1 * slopes[26] + 3 * slopes[3]
    check(result.target_intervals, np.array([slopes[4], first[7] - first[12], mixture]))
    assert model.scoring is None and result.scores.to_numpy().ravel() == pytest.approx(result.intervals["estimate"])


@pytest.mark.parametrize("standardize", [True, False])
def test_reml_agrees_with_factanal_on_the_residual_covariances(standardize):
    expected = {name: np.array(values) for name, values in json.loads((REFERENCE / "spi.json").read_text()).items()}
    options = {"columns": "x1:x9", "covariates": "ageyr,school", "standardize": standardize}
    options |= {"correlated_errors": False, "rotation": "varimax"}
    result = quiet_spi(SAMPLES / "holzinger.csv", factors=3, **options, **QUICK)
    model = result.model
    assert model.variances * model.scales**2 == pytest.approx(expected["variances"])
    assert model.uniquenesses / model.variances == pytest.approx(expected["uniquenesses"], abs=1e-5)
    assert model.standardized_loadings @ model.standardized_loadings.T == pytest.approx(expected["common"], abs=1e-5)
    assert result.coefficients["estimate"].to_numpy() == pytest.approx(expected["coefficients"])
    assert result.coefficients["se"].to_numpy() == pytest.approx(expected["standard_errors"])


def test_a_small_version_of_the_papers_table():
    found = table_one(np.random.default_rng(0), 200, 0.7, rounds=60, draws=199)
    assert found["length"].to_numpy()[:3] == pytest.approx([1.43, 1.35, 1.37], abs=0.04)
    assert found.at["bootstrap", "coverage"] >= 0.88 and found.at["cpi", "coverage"] < 0.2


def test_every_family_covers():
    rng, loadings = np.random.default_rng(1), blocks(FOUR, FOUR)
    kinds = ("pairwise", "best", "1") * 5
    held = pd.DataFrame(
        [family_round(rng, 100, loadings, [kind], response="normal", draws=99, force=True) for kind in kinds]
    )
    assert set(held) == {"scores", "ranks", "pairwise", "best", "best set", "against"}
    assert held.astype(float).mean().min() >= 0.8 and held.astype(float).stack().mean() >= 0.9


def test_differences_hold_whichever_factor_is_ranked():
    frame = gaussian_frame(np.random.default_rng(1), 100, blocks([0.8] * 4, FOUR))[0]
    first, second = (quiet_spi(frame, factors=2, rank_by=name, compare="1", **QUICK).fit for name in ("F1", "F2"))
    assert first["families"] == second["families"] and first["families"]["pairwise"]["statements"] == 2 * 4950


def test_tables_agree_with_each_other(fa, tmp_path):
    assert fa(*JUDGES, "-m", 1, "--compare", "pairwise", "-o", tmp_path).code == 0
    result = fa_cli.load(tmp_path)
    table, pairs, ranks, fit = result.intervals, result.comparisons, result.ranks, result.fit
    assert list(table.reset_index()) == [
        "target",
        "factor",
        "estimate",
        "se",
        "lower",
        "upper",
        "cpi_lower",
        "cpi_upper",
    ]
    assert ((table["upper"] - table["estimate"]) / table["se"]).to_numpy() == pytest.approx(fit["critical_value"])
    assert ((table["estimate"] - table["cpi_lower"]) / table["se"]).to_numpy() == pytest.approx(1.959964)
    assert fit["families"]["scores"]["bonferroni"] == pytest.approx(3.24785, abs=1e-4)
    differing = pairs[pairs["differs"]]
    assert len(pairs) == 903 and len(differing) == fit["ranking"]["pairs_differing"] > 0
    assert (ranks["rank_lower"] == 1 + differing["versus"].value_counts().reindex(ranks.index, fill_value=0)).all()
    assert (ranks["rank_upper"] == 43 - differing.index.value_counts().reindex(ranks.index, fill_value=0)).all()
    assert "estimation_error" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("method", ["monte-carlo", "bonferroni"])
def test_a_cheaper_method_sets_the_critical_value(method):
    frame = gaussian_frame(np.random.default_rng(2), 300, blocks(FOUR * 2))[0]
    fit = quiet_spi(frame, factors=1, method=method, level=0.9, response="normal").fit
    assert fit["critical_value"] == fit["families"]["scores"][method.replace("-", "_")] == pytest.approx(3.58, abs=0.08)


def test_the_summary_draws_the_ranking_and_names_the_best(fa):
    out = fa(*JUDGES, "-m", 1, "--compare", "best").out
    ranking = [line for line in out.splitlines() if "●" in line]
    assert len(ranking) == 43 and ranking[0].startswith("*RUBINOW") and ranking[-1].startswith("COHEN")
    assert ranking[0].index("●") > ranking[-1].index("●") and max(map(len, out.splitlines())) <= 80
    assert "The best on F1 is one of these" in out
    assert "above COHEN,S.S. and 0 below" in fa(*JUDGES, "-m", 1, "--compare", "COHEN,S.S.").out


def test_the_best_needs_a_direction_where_signs_are_mixed(fa, tmp_path):
    frame, factors = gaussian_frame(np.random.default_rng(3), 200, blocks([0.9] * 6, [0.9, 0.9, 0.9, -0.9, -0.9]))
    frame.to_csv(tmp_path / "mixed.csv", index=False)
    command = ("spi", tmp_path / "mixed.csv", "-m", 2, "--compare", "best", "--rank-by", "F2", "--draws", 100)
    fa(*command).refused(2, "mixed signs", "--direction")
    for direction, best in (("high", factors[:, 1].argmax()), ("low", factors[:, 1].argmin())):
        candidates = fa(*command, "--direction", direction, "--print", "best").table
        assert best + 1 in candidates.index and len(candidates) < 30


def test_reordering_columns_changes_intervals_only_by_monte_carlo_error():
    frame = gaussian_frame(np.random.default_rng(4), 150, blocks([0.8] * 4, FOUR))[0]
    first, second = (quiet_spi(data, factors=2, draws=400) for data in (frame, frame.iloc[:, ::-1]))
    assert second.intervals[["estimate", "se"]].to_numpy() == pytest.approx(
        first.intervals[["estimate", "se"]], abs=1e-4
    )
    assert second.fit["critical_value"] == pytest.approx(
        first.fit["critical_value"], abs=5 * first.fit["monte_carlo_error"]
    )


def test_corner_loadings_are_triangular_and_bad_anchors_are_refused():
    frame = gaussian_frame(np.random.default_rng(5), 150, blocks(FOUR, FOUR))[0]
    loadings = quiet_spi(frame, factors=2, rotation="corner", anchors="V6,V1", **QUICK).loadings
    assert loadings.at["V6", "F2"] == 0 and loadings.at["V6", "F1"] > 0.5 and loadings.at["V1", "F2"] > 0.5
    with pytest.raises(fa_cli.DataError, match=r"anchor V2 hardly loads on F2(.|\n)*anchors="):
        quiet_spi(frame, factors=2, rotation="corner", **QUICK)


def test_a_fit_that_cannot_support_intervals_gets_none_unless_forced(fa):
    fa(*JUDGES, "-m", 4).refused(1, "Heywood", "-m 3", "--force")
    record = fa(*JUDGES, "-m", 4, "--force", "--json").json
    assert not record["fit"]["supported"] and "unsupported_fit" in [each["code"] for each in record["warnings"]]
    frame = gaussian_frame(np.random.default_rng(3), 32, blocks(*[[0.7] * 3] * 2))[0]
    for method in ("bootstrap", "bonferroni"):
        with pytest.raises(fa_cli.DataError, match="refits are Heywood cases"):
            quiet_spi(frame, factors=2, method=method, response="normal")


def test_a_wild_row_is_named():
    frame = gaussian_frame(np.random.default_rng(6), 300, blocks(FOUR * 2))[0]
    frame.iloc[41] = -12
    warnings = quiet_spi(frame, factors=1, draws=100).warnings
    assert any(warning.code == "outlier" and "'42'" in warning.message for warning in warnings)


def test_more_variables_than_rows():
    assert family_round(np.random.default_rng(6), 25, blocks(FOUR * 10), response="normal", draws=100)["scores"]


def test_rows_left_out_keep_their_place_and_get_no_interval(people):
    gaps = people.assign(V1=people["V1"].mask(people.index == 1), age=people["age"].mask(people.index == 4))
    options = {"factors": 1, "id": "id", "covariates": "age", "columns": "V1:V5", "force": True, **QUICK}
    assert list(quiet_spi(gaps, **options).scores["F1"].isna().to_numpy().nonzero()[0]) == [4]
    result, without = quiet_spi(gaps, missing="listwise", **options), quiet_spi(gaps.dropna(), **options)
    assert list(result.scores.index[result.scores["F1"].isna()]) == ["001", "004"]
    pd.testing.assert_frame_equal(result.intervals, without.intervals)


def test_saved_weights_give_rows_their_scores_again(fa, tmp_path):
    for extra in ((), ("--group-by", "school")):
        scores = fa(*PUPILS, *extra, "-o", tmp_path, "--print", "scores").table
        again = fa("score", tmp_path, SAMPLES / "holzinger.csv", "--print", "scores").table
        assert again["F1"].to_numpy() == pytest.approx(scores["F1"].to_numpy(), abs=1e-5)


def test_averaging_is_the_fit_to_the_averages_and_warns_of_sizes():
    frame = gaussian_frame(np.random.default_rng(7), 300, blocks(FOUR * 2))[0]
    frame["place"] = [f"p{number:02}" for number in np.sqrt(np.arange(300) * 6).astype(int)]
    result = quiet_spi(frame, factors=1, average_by="place", force=True, **QUICK)
    direct = quiet_spi(frame.groupby("place").mean(), factors=1, force=True, **QUICK)
    assert result.intervals["upper"].to_numpy() == pytest.approx(direct.intervals["upper"].to_numpy(), abs=1e-3)
    assert "unequal_groups" in [warning.code for warning in result.warnings]


def test_groups_get_the_mean_of_their_scores_and_widths_that_follow_their_sizes():
    frame = gaussian_frame(np.random.default_rng(8), 421, blocks(FOUR, FOUR))[0]
    frame["place"] = np.repeat(["one", "twenty", "low", "high"], [1, 20, 200, 200])
    frame.loc[frame["place"] == "high", "V1":"V4"] += 0.7
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    result = quiet_spi(frame, factors=2, group_by="place", compare="low", draws=200)
    table = result.intervals.query("factor == 'F1'")
    means = result.scores["F1"].groupby(frame["place"].to_numpy()).mean()
    assert table["estimate"].to_numpy() == pytest.approx(means[table.index].to_numpy())
    assert table.at["twenty", "se"] / table.at["high", "se"] == pytest.approx(10**0.5, rel=0.3)
    assert table.index[0] == "high" and table["estimate"][:3].is_monotonic_decreasing and table.at["one", "size"] == 1
    assert table.loc["one", "se":"cpi_upper"].isna().all() and "one" not in result.ranks.index
    assert result.fit["grouping"]["too_small"] == ["one"]
    assert list(result.comparisons.query("differs").index) == ["high"]


def test_groups_cover_with_a_confounded_covariate():
    rng, sizes = np.random.default_rng(9), np.array([1, 5, 20, 60, 100])
    runs = [group_round(rng, sizes, rng.standard_normal(5), confounded=True, draws=99) for _ in range(5)]
    held = pd.DataFrame(runs).mean()
    assert held.pop("pairs found") > 0.15 and held.min() >= 0.8


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (lambda frame: 2 * frame["age"] + 1, ("collinear", "age, extra")),
        (lambda frame: frame["site"].str.upper(), ("collinear", "site=south, extra=SOUTH")),
        (lambda frame: 3.0, ("extra is constant",)),
        (lambda frame: [*range(20, 59), -99], ("-99 looks like a code", "extra")),
        (lambda frame: frame["V3"], ("explain all of V3",)),
        (lambda frame: [*range(39), "old"], ("row 40", "'old'", "--categorical")),
        (lambda frame: [f"k{number}" for number in range(40)], ("too few rows",)),
    ],
)
def test_unusable_covariates_are_named(fa, people, tmp_path, column, words):
    people.assign(extra=column).to_csv(tmp_path / "data.csv", index=False)
    fa("spi", tmp_path / "data.csv", "-m", 1, "--columns", "V1:V10", "--covariates", "age,site,extra").refused(
        1, *words
    )


def test_coded_categories_and_decimal_commas(people, tmp_path):
    options = {"factors": 1, "columns": "V1:V5", "covariates": "age,site", "force": True, **QUICK}
    coded = people.assign(site=people["site"].map({"north": 3, "south": 7}))
    coded.to_csv(tmp_path / "data.csv", sep=";", decimal=",", index=False)
    found = quiet_spi(tmp_path / "data.csv", categorical="site", **options).coefficients
    assert found.to_numpy() == pytest.approx(quiet_spi(people, **options).coefficients.to_numpy())


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (("spi", SAMPLES / "harman74.csv", "-m", 2, "--n-obs", 145), 1, ("rows of data", "matrix")),
        ((*JUDGES, "-m", 1, "--compare", "COHEN,S."), 2, ("no unit", "'COHEN,S.S.'")),
        (
            ("spi", SAMPLES / "bfi.csv", "--columns", "A1:O5", "-m", 5, "--compare", "pairwise"),
            2,
            ("3,918,600", "large"),
        ),
        ((*PUPILS, "--rank-by", "F2"), 2, ("--rank-by", "F1")),
        ((*PUPILS, "--level", 0.999), 2, ("999 draws",)),
        ((*PUPILS, "--anchors", "x4"), 2, ("--rotation corner",)),
        ((*PUPILS, "--rotation", "corner", "--anchors", "x4,x5"), 2, ("--anchors", "1 different variable")),
        ((*PUPILS, "--missing", "em", "--average-by", "ageyr"), 2, ("--missing",)),
        ((*PUPILS, "--group-by", "school", "--average-by", "school"), 2, ("Keep one",)),
        ((*PUPILS, "--group-by", "school", "--response", "ordinal"), 1, ("continuous",)),
        ((*PUPILS, "--group-by", "school", "--covariates", "SCHOOL"), 2, ("named twice",)),
        ((*PUPILS, "--group-by", "id"), 1, ("too few rows within",)),
    ],
)
def test_what_cannot_be_done_is_refused(fa, arguments, code, words):
    fa(*arguments).refused(code, *words)


def test_too_few_rows_and_covariates_of_whole_groups_are_refused(people):
    with pytest.raises(fa_cli.DataError, match="too few rows: 3 usable rows"):
        quiet_spi(people.head(3), factors=1, columns="V1:V5")
    grouped = people.assign(place=np.where(people["site"] == "south", "a", np.tile(["b", "c"], 20)))
    with pytest.raises(fa_cli.DataError, match="site=south does not vary within any group"):
        quiet_spi(grouped, factors=1, columns="V1:V5", covariates="site", group_by="place")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,weight\na,1\n", ("columns target and weight",)),
        ("target,id,weight\na,9999,1\n", ("Row 1", "unknown id, '9999'")),
        ("target,id,weight\na,1,1\na,1,-1\n", ("weights of a come to nothing",)),
        ("target,id,weight\na,1,1\nb,2,\n", ("Row 2", "weight")),
        ("target,variable,weight\na,x4,1\n", ("needs a covariate", "(intercept)")),
    ],
)
def test_faults_in_targets_are_located(fa, tmp_path, text, words):
    (tmp_path / "wanted.csv").write_text(text)
    fa(*PUPILS, "--targets", tmp_path / "wanted.csv").refused(1, *words)
