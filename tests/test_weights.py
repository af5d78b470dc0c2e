"""What weights and clusters mean, on every command that takes them."""

import json

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.cfa_data import index_of, keyed, simple_model, stored_indices, stored_table
from tests.data import REFERENCE
from tests.designs import sampled, survey

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
STORED = json.loads((REFERENCE / "weights.json").read_text())
MODEL, TWO = {"model": simple_model(2, 4)}, {"factors": 2}
SPI = TWO | {"draws": 100, "correlated_errors": False}
KINDS = {
    "pearson": ("normal", 0.0, {}),
    "covariances": ("normal", 0.0, {"standardize": False}),
    "em": ("normal", 0.05, {}),
    "listwise": ("normal", 0.05, {"missing": "listwise"}),
    "pairwise": ("normal", 0.05, {"missing": "pairwise"}),
    "spearman": ("ceiling", 0.0, {"correlation": "spearman"}),
    "spearman with gaps": ("normal", 0.05, {"correlation": "spearman"}),
    "polychoric": ("ceiling", 0.05, {"correlation": "polychoric"}),
    "mixed": ("mixed", 0.05, {"correlation": "polychoric"}),
}
RUNS = [
    *(("efa", kind, TWO) for kind in KINDS),
    *(("efa", "pearson", TWO | {"method": method}) for method in ("minres", "paf", "pca", "wlsmv")),
    *(("efa", kind, TWO | {"method": "wlsmv"}) for kind in ("em", "polychoric", "mixed")),
    ("efa", "spearman", TWO | {"bootstrap": 20}),
    ("efa", "wide", TWO | {"method": "pca", "bootstrap": 20}),
    *(("mdfa", kind, TWO) for kind in ("pearson", "polychoric")),
    ("sparse", "pearson", TWO | {"cardinality": 8, "oblique": True}),
    ("penalized", "em", TWO | {"rho": 0.1, "gamma": 3.0, "oblique": True}),
    *(("diagnose", kind, {}) for kind in ("pearson", "em", "polychoric")),
    *(("scale", kind, {"keys": {"a": "x1:x4", "b": "x5:x8"}}) for kind in ("pairwise", "listwise", "polychoric")),
    *(("cfa", kind, MODEL) for kind in ("pearson", "em")),
    *(("cfa", kind, MODEL | {"estimator": "wlsmv"}) for kind in ("polychoric", "mixed")),
    ("invariance", "em", MODEL | {"group_by": "group", "min_difference": 9}),
    ("invariance", "polychoric", MODEL | {"group_by": "group", "min_difference": 9, "estimator": "wlsmv"}),
    *(("spi", kind, SPI) for kind in ("pearson", "em", "polychoric")),
    *(("spi", kind, SPI | {"covariates": "group"}) for kind in ("pearson", "polychoric")),
    ("spi", "pearson", SPI | {"group_by": "group"}),
]
_ESTIMATES = (
    "loadings",
    "uniquenesses",
    "factor_correlations",
    "reliability",
    "correlations",
    "residuals",
    "thresholds",
)
_STATED = ("cfa", "invariance", "spi")
_BY_ROW = (
    "scores",
    "percentiles",
    "score_errors",
    "distances",
    "influential_rows",
    "intervals",
    "ranks",
    "comparisons",
)


def rows_of(kind):
    """Two groups with the same weights, some of which are zero."""
    rng, (shape, gaps, options) = np.random.default_rng(0), KINDS.get(kind, ("normal", 0.0, {}))
    rows = survey(rng, 400, gaps=gaps, kind="normal" if shape == "mixed" else shape).iloc[:, :8]
    if shape == "mixed":
        rows.iloc[:, :5] = rows.iloc[:, :5].round().clip(-1, 1)
    if kind == "wide":
        return survey(rng, 12, each=30).iloc[:, :60].assign(w=[1, 2, 3] * 4), options
    return rows.assign(w=np.tile(rng.integers(0, 5, 200), 2), group=np.repeat(["a", "b"], 200)), options


def fitted(command, rows, options, **design):
    options = {key: value for key, value in options.items() if key != "correlation" or command not in _STATED}
    return getattr(fa_cli, command)(rows, columns="x*", **options, **design)


def assert_same(first, second, names, atol):
    shared = [name for name in names if name in first.tables]
    assert shared
    for name in shared:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), atol=atol, rtol=atol, obj=name)


@pytest.mark.parametrize(
    ("command", "kind", "options"), RUNS, ids=lambda value: value if isinstance(value, str) else ""
)
def test_weights_mean_the_same_on_every_command(command, kind, options):
    rows, more = rows_of(kind)
    options, repeats = options | more, rows.loc[rows.index.repeat(rows["w"])].reset_index(drop=True)
    repeated, weighted = fitted(command, repeats, options), fitted(command, rows, options, weights="w")
    # Covariances have the divisor n - 1, and sampling weights leave n as it is.
    if command == "scale":
        # Its SDs, and with gaps its covariances, have the divisor n - 1 too.
        figures = ["alpha", "omega", "mean"]
        np.testing.assert_allclose(weighted.reliability[figures], repeated.reliability[figures], atol=2e-4)
        assert_same(weighted, repeated, ["norms"], 1e-6)
    else:
        assert_same(weighted, repeated, _ESTIMATES, 3e-3 if kind == "covariances" else 1e-6)

    rescaled = fitted(command, rows.assign(w=rows["w"] * 1234.5), options, weights="w")
    assert_same(rescaled, weighted, set(weighted.tables) - {"ranks"}, 1e-4)

    counted = fitted(command, rows, options, weights="w", frequency_weights=True)
    assert_same(counted, repeated, set(repeated.tables) - set(_BY_ROW), 1e-6)
    assert counted.fit.get("chi_square") == pytest.approx(repeated.fit.get("chi_square"))
    if "scores" in counted.tables:
        np.testing.assert_allclose(counted.scores.loc[rows.index.repeat(rows["w"])], repeated.scores, atol=1e-6)
        assert weighted.scores[rows["w"] == 0].notna().any(axis=1).mean() > 0.5 or kind == "wide"

    equal, plain = fitted(command, rows.assign(w=2.5), options, weights="w"), fitted(command, rows, options)
    assert_same(equal, plain, plain.tables, 1e-12)
    assert equal.fit == plain.fit


@pytest.mark.parametrize("stored", STORED["fits"])
def test_cfa_agrees_with_lavaan(stored):
    options = dict(stored["options"])
    result, expected = fa_cli.cfa(sampled(options.pop("data")), **options), stored_table(stored["parameters"])
    found = keyed(result.parameters, result.fit.groups).loc[expected.index]
    # lavaan's WLSMV lets sampling weights change the weights of the moments, so it does not fit the repeated rows.
    differs = options["estimator"] == "wlsmv" and "weights" in options
    np.testing.assert_allclose(found["estimate"], expected["estimate"], atol=1e-2 if differs else 1e-4)
    np.testing.assert_allclose(found["se"], expected["se"], rtol=0.013 if differs else 1e-3)
    for name, value in stored_indices(stored["measures"]).items():
        # With clusters lavaan always models the means, which enter its SRMR.
        if not (name == "srmr" and "cluster" in options) and not (differs and name.startswith("uncorrected")):
            assert index_of(result.fit, name) == pytest.approx(value, rel=0.01), name


@pytest.mark.parametrize(("design", "cluster"), [("weights", None), ("clusters", "site")])
def test_group_means_agree_with_survey(design, cluster, monkeypatch):
    # Some of these items work differently by education, and the reference counts them all.
    monkeypatch.setattr("fa_cli.analyses.commands.spi.stated.unequal_items", lambda *_: np.zeros(5, dtype=bool))
    options = {"response": "normal", "missing": "listwise", "correlated_errors": False, "cluster": cluster}
    result = fa_cli.spi(sampled("bfi"), columns="N1:N5", factors=1, group_by="education", weights="w", **options)
    found, expected = result.intervals.sort_index(), STORED["means"][design]
    np.testing.assert_allclose(found["estimate"], expected["score"], atol=1e-4)
    np.testing.assert_allclose(found["se"], expected["se"], rtol=0.01)


def test_the_summary_gives_the_design_and_its_columns_are_not_analysed(fa, tmp_path):
    rows = survey(np.random.default_rng(1), 1000, selection=2, cluster=10, shared=0.2).drop(columns="trait")
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    kish = rows["w"].sum() ** 2 / (rows["w"] ** 2).sum()
    text = " ".join(fa("efa", file, "--weights", "w", "--exclude", "site").out.split())
    assert f"sampling weights in w; effective n {kish:.0f}, design effect {len(rows) / kish:.2f}" in text
    result = fa_cli.efa(file, weights="w", cluster="site")
    assert list(result.loadings.index) == [f"x{at}" for at in range(1, 9)] and result.data.design.clusters == 100
    assert 1.1 < kish / result.data.n_obs < 1.6


@pytest.mark.parametrize("command", ["efa", "cfa"])
def test_a_row_copied_within_its_cluster_adds_nothing(command):
    rows, options = survey(np.random.default_rng(2), 400), MODEL if command == "cfa" else TWO | {"bootstrap": 400}
    once = fitted(command, rows, options)
    thrice = fitted(command, rows.loc[rows.index.repeat(3)].reset_index(drop=True), options, cluster="site")
    assert thrice.data.design.effect == pytest.approx(3, rel=0.01)
    assert thrice.fit["chi_square"] == pytest.approx(once.fit["chi_square"], rel=0.02)
    assert thrice.loading_intervals["se"].mean() == pytest.approx(once.loading_intervals["se"].mean(), rel=0.04)


@pytest.mark.parametrize("estimator", ["mlr", "wlsmv"])
def test_a_cluster_with_rows_in_both_groups_makes_their_difference_more_precise(estimator):
    """The second group repeats the first row for row, but for one answer in twenty."""
    rng = np.random.default_rng(3)
    first, other = (survey(rng, 500, kind="symmetric") for _ in range(2))
    second = first.mask(rng.random(first.shape) < 0.05, other)
    rows = pd.concat([first.assign(group="a"), second.assign(group="b")], ignore_index=True)
    options = MODEL | {"group_by": "group", "estimator": estimator}
    apart, paired = (fitted("invariance", rows, options, cluster=each).latent_means["se"] for each in (None, "site"))
    assert (paired.loc["b"] < 0.35 * apart.loc["b"]).all()


def test_exact_scores_are_uncorrelated_under_the_weights():
    rows = rows_of("pearson")[0]
    scores = fitted("mdfa", rows, TWO | {"scores": "exact", "rotation": "varimax"}, weights="w").scores
    np.testing.assert_allclose(np.cov(scores.T, aweights=rows["w"], ddof=0), np.eye(2), atol=1e-8)


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("-1", (), "w is -1 in row 7"),
        ("", (), "w is missing or unreadable in row 7"),
        ("heavy", ("--where", "site > 2"), "w is missing or unreadable in row 7"),
        ("inf", (), "w is inf in row 7"),
        ("1.5", ("--frequency-weights",), "--frequency-weights are whole numbers"),
        ("1e9", ("--frequency-weights",), "the limit is 100,000,000"),
        ("2", ("--cluster", "few"), "are in 2 clusters"),
        ("2", ("--cluster", "gappy"), "gappy is missing or unreadable in row 3"),
    ],
)
def test_a_bad_weight_or_cluster_is_refused_with_its_row(fa, tmp_path, cell, flags, message):
    rows = survey(np.random.default_rng(4), 60)
    rows = rows.assign(w=np.where(rows.index == 6, cell, "2"), few=rows.index % 2, gappy=rows["site"].drop(2))
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    fa("efa", file, "--columns", "x*", "--weights", "w", *flags).refused(1, message)


def test_weights_leave_with_their_rows_and_are_never_a_missing_code(tmp_path):
    rows = rows_of("em")[0].assign(w=lambda each: each["w"] * 3)
    rows.assign(w=rows["w"].mask(rows["group"] == "a")).to_csv(file := tmp_path / "rows.csv", index=False)
    chosen = fa_cli.efa(file, factors=2, weights="w", where="group == 'b'", na=["9"])
    assert_same(chosen, fitted("efa", rows.tail(200), TWO, weights="w"), ["loadings"], 1e-9)


def test_check_takes_the_design_from_its_baseline_and_score_takes_weights():
    rng = np.random.default_rng(5)
    baseline = fitted("efa", survey(rng, 1500, selection=2, cluster=15, shared=0.3), TWO, weights="w", cluster="site")
    wave = survey(rng, 1500, selection=-3, cluster=15, shared=0.3)
    limit = {"rules": {"max_factor_mean_change": 0.3}, "baseline": baseline}
    assert fa_cli.check(wave, **limit).fit.passed and not fa_cli.check(wave, weights="", **limit).fit.passed
    assert "'w'" in fa_cli.check(wave.drop(columns="w"), **limit).rules.loc["columns", "detail"]
    low = survey(rng, 1500, selection=-9).query("trait < 0 or index % 9 == 0")
    low["w"] *= np.where(low["trait"] < 0, 1, 9)
    plain, weighted = (fa_cli.score(baseline, low, **each) for each in ({}, {"weights": "w"}))
    pd.testing.assert_frame_equal(plain.scores, weighted.scores)
    assert ["far_means" in [notice.code for notice in each.notices] for each in (plain, weighted)] == [True, False]


def test_a_half_keeps_clusters_whole_and_shares_frequencies_out():
    rows = survey(np.random.default_rng(6), 3000, kind="binary", cluster=10)
    sites = [set(rows["site"][fitted("efa", rows, TWO, cluster="site", half=half).scores.index]) for half in (1, 2)]
    assert not sites[0] & sites[1] and 120 < len(sites[0]) == 300 - len(sites[1]) < 180
    patterns = rows.iloc[:, :8].value_counts().rename("w").reset_index()
    halves = [fitted("cfa", patterns, MODEL, weights="w", frequency_weights=True, half=half) for half in (1, 2)]
    assert sum(each.data.rows_used for each in halves) == 3000 and min(each.fit["p_value"] for each in halves) > 0.001


def test_copies_within_clusters_leave_the_rmsea_of_ordinal_invariance_as_it_is():
    rows = survey(np.random.default_rng(7), 600, kind="ceiling").assign(group=np.arange(600) % 2)
    options = {"model": simple_model(1, 8), "group_by": "group", "min_difference": 9}
    copies = fitted("invariance", rows.loc[rows.index.repeat(4)].reset_index(drop=True), options, cluster="site")
    np.testing.assert_allclose(copies.steps["rmsea"], fitted("invariance", rows, options).steps["rmsea"], rtol=0.02)


def test_a_few_heavy_rows_among_many_decide_the_test_in_any_order():
    rows = survey(rng := np.random.default_rng(8), 60_000).assign(w=np.where(np.arange(60_000) < 200, 200.0, 1.0))
    found = [fitted("efa", rows.iloc[rng.permutation(60_000)], TWO, weights="w").fit["chi_square"] for _ in range(3)]
    whole = fitted("efa", rows, TWO, weights="w", cluster="site").fit["chi_square"]
    np.testing.assert_allclose(found, whole, rtol=0.02)


def test_a_groups_error_includes_that_of_the_origin_where_few_rows_have_most_weight():
    rows = survey(np.random.default_rng(9), 1300, 1, 8).assign(group=np.repeat(["a", "b", "c"], [100, 600, 600]))
    rows["w"] = np.where(rows["group"] == "a", 48.0, 1.0)
    result = fitted("spi", rows, {"factors": 1, "group_by": "group", "compare": "pairwise"}, weights="w")
    variances = result.scores["F1"].groupby(rows["group"]).sem() ** 2
    assert result.intervals.loc["b", "se"] ** 2 == pytest.approx(variances @ [0.64, 0.81, 0.01], rel=0.05)
    pair = result.comparisons.query("target != 'a' and versus != 'a'")
    assert pair["se"].item() ** 2 == pytest.approx(variances["b"] + variances["c"], rel=0.05)
