"""The automatic choice of correlations and missing cells, and the corrected tests."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fa_cli
from fa_cli.analyses.inputs.data import read_data
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample import census
from fa_cli.analyses.sample.building import sample_to_fit
from fa_cli.analyses.sample.variance import influences_of
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.reservoir import Reservoir
from fa_cli.core.numerics.workers import SERIAL
from fa_cli.schema.settings.common import FitOptions
from tests.data import REFERENCE, items
from tests.item_data import missing_after_low_answers, shaped_rows

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

LAVAAN = json.loads((REFERENCE / "tests_of_fit.json").read_text())
BFI, HOLZINGER = items("bfi"), items("holzinger")
QUICK = {"factors": 3, "rotation": "none", "jobs": 1}
FITS = {
    "holzinger": lambda: fa_cli.efa(HOLZINGER, factors=2),
    "complete": lambda: fa_cli.efa(BFI, factors=5, missing="listwise"),
    "pattern": lambda: fa_cli.sparse(HOLZINGER, factors=3, oblique=True, cardinality=12),
    "two_stage": lambda: fa_cli.efa(BFI, factors=5),
    "wlsmv": lambda: fa_cli.efa(BFI, factors=5, method="wlsmv", missing="listwise"),
    "wlsmv_pairwise": lambda: fa_cli.efa(BFI, factors=5, method="wlsmv", reverse="A1,E1:E2"),
    "wlsmv_binary": lambda: fa_cli.efa(
        (BFI > 4).mask(BFI.isna()).iloc[:, :10].astype(float), factors=2, method="wlsmv"
    ),
}


def rows_of(shape, n=500, seed=0, **design):
    return shaped_rows(np.random.default_rng(seed), shape, n, **design)


@pytest.mark.parametrize("name", FITS)
def test_statistics_agree_with_lavaan(name):
    result, theirs = FITS[name](), LAVAAN[name]
    fit, tolerance = result.fit, 2e-3 if name == "two_stage" else 1e-4
    assert fit["uncorrected"]["chi_square"] == pytest.approx(theirs["chisq"], rel=1e-5)
    for ours, key in (("chi_square", "chisq"), ("rmsea", "rmsea"), ("cfi", "cfi"), ("tli", "tli")):
        assert fit["scaled"][ours] == pytest.approx(theirs[f"{key}.scaled"], rel=tolerance), ours
    # With 301 rows, Bartlett's correction is over 2% of the statistic.
    margin = 0.002 if len(result.scores) > 1000 else 0.004
    for ours, key in (("rmsea", "rmsea"), ("rmsea_upper", "rmsea.ci.upper"), ("cfi", "cfi"), ("tli", "tli")):
        assert fit[ours] == pytest.approx(theirs[f"{key}.robust"], abs=margin), ours
    if name.startswith("wlsmv"):
        assert fit["chi_square"] == fit["scaled"]["chi_square"]
        assert_allclose(result.model.uniquenesses, theirs["uniquenesses"], atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ("t8", {"missing": "pairwise"}),
        ("t8", {"missing": "em"}),
        ("ceiling", {"correlation": "polychoric"}),
        ("mixed", {"correlation": "polychoric", "reverse": "V1,V2"}),
    ],
)
def test_a_rows_influence_is_what_leaving_it_out_does(shape, options):
    rows, settings = rows_of(shape, 3000, per_factor=3, factors=2, missing=0.1), FitOptions.of(options)

    def sample_of(data):
        run = Run("efa", settings, SERIAL)
        return sample_to_fit(read_data(data, settings, run), settings, run)

    whole = sample_of(rows)
    claimed, rows = influences_of(whole).of(slice(12)), whole.estimate.some_rows.values
    if options.get("missing") == "em":
        # Those of covariances, as those of correlations.
        variances = np.einsum("nii->ni", claimed)
        claimed = claimed - whole.matrix * (variances[:, :, None] + variances[:, None, :]) / 2
    changes = np.array([3000 * (whole.matrix - sample_of(np.delete(rows, at, axis=0)).matrix) for at in range(12)])
    assert np.linalg.norm(changes - claimed) < 0.1 * np.linalg.norm(changes)


@pytest.mark.parametrize(
    ("shape", "missing", "options"),
    [
        ("t8", 0, {}),
        ("t8", 0.1, {}),
        ("binary", 0, {}),
        ("opposed", 0.1, {}),
        ("mixed", 0.05, {}),
        ("symptom", 0, {"method": "wlsmv"}),
        ("t8", 0.1, {"correlation": "spearman"}),
        ("normal", 0.1, {"missing": "pairwise", "method": "minres"}),
    ],
)
def test_the_statistic_of_a_true_model_has_its_degrees_of_freedom_as_its_mean(shape, missing, options):
    fits = [fa_cli.efa(rows_of(shape, seed=seed, missing=missing), **QUICK, **options).fit for seed in range(20)]
    # The mean of 20 has a standard error of 3.2.
    assert np.mean([fit["chi_square"] for fit in fits]) == pytest.approx(102, abs=10)


def test_few_rows_for_the_variables_do_not_inflate_the_statistic():
    fits = [fa_cli.efa(rows_of("normal", 70, seed, per_factor=20), **QUICK, starts=1).fit for seed in range(20)]
    assert np.mean([fit["chi_square"] for fit in fits]) == pytest.approx(fits[0]["df"], rel=0.025)
    assert fits[0]["uncorrected"]["chi_square"] > 1.5 * fits[0]["df"]


@pytest.mark.parametrize(("shape", "missing"), [("symptom", 0), ("binary", 0.1), ("normal", 0.2)])
def test_the_indices_of_a_wrong_model_are_those_of_normal_complete_rows(shape, missing):
    expected, found = (
        fa_cli.efa(rows_of(each, n, missing=share), factors=2, rotation="none").fit
        for each, n, share in (("normal", 20_000, 0), (shape, 5000, missing))
    )
    assert found["p_value"] < 1e-6 and found["rmsea_lower"] < found["rmsea"] < found["rmsea_upper"]
    assert (found["rmsea"], found["cfi"]) == pytest.approx((expected["rmsea"], expected["cfi"]), rel=0.12)


@pytest.mark.parametrize("command", ["efa", "mdfa", "sparse", "penalized"])
def test_an_indefinite_matrix_still_has_a_test(command):
    result = getattr(fa_cli, command)(rows_of("binary", 150, per_factor=8, factors=2, missing=0.1), factors=2)
    assert "smoothing" in result.data and result.fit["correction"] == "mean-and-variance"
    assert result.fit["p_value"] > 0.001 and result.fit["rmsea"] is not None


@pytest.mark.parametrize(
    ("shape", "n", "options", "correlation", "missing", "reason"),
    [
        ("normal", 300, {}, "pearson", "em", "continuous"),
        ("symmetric", 300, {}, "pearson", "em", "roughly symmetric"),
        ("binary", 300, {}, "polychoric", "pairwise", "every item has"),
        ("opposed", 300, {}, "polychoric", "pairwise", "strong skew"),
        ("mixed", 300, {}, "polychoric", "pairwise", "9 of 18"),
        ("spread", 60, {}, "pearson", "em", "60 rows are too few"),
        ("normal", 30, {}, "pearson", "pairwise", "continuous"),
        ("binary", 300, {"method": "pca"}, "pearson", "em", "components"),
        ("symmetric", 300, {"method": "wlsmv"}, "polychoric", "pairwise", "WLSMV"),
        ("binary", 300, {"missing": "em"}, "pearson", "em", "Correlations: Pearson\n"),
        ("binary", 300, {"standardize": False}, "pearson", "em", "Correlations: Pearson\n"),
    ],
)
def test_the_choices_are_recorded_and_explained(shape, n, options, correlation, missing, reason):
    result = fa_cli.efa(rows_of(shape, n, missing=0.03), factors=3, **options)
    assert (result.settings["correlation"], result.settings["missing"]) == (correlation, missing)
    text = fa_cli.summary(result, width=200)
    assert reason in text and "incomplete rows used" in text
    assert result.data["rows_used"] == n and result.scores.notna().all(axis=None)


def test_exact_scores_get_pearson_correlations_of_complete_rows():
    rows = rows_of("symptom", missing=0.01)
    result = fa_cli.mdfa(rows, factors=3, scores="exact")
    assert_allclose(result.model.covariances, pd.DataFrame(rows).dropna().corr())
    assert "exact scores" in fa_cli.summary(result)


@pytest.mark.parametrize("shape", ["binary", "symptom", "opposed"])
def test_loadings_of_skewed_items_are_the_latent_ones(shape):
    assert fa_cli.efa(rows_of(shape, 3000), factors=3).loadings.max(axis=1).mean() == pytest.approx(0.75, abs=0.02)


def test_a_gap_that_depends_on_another_answer_biases_no_loading():
    rows = missing_after_low_answers(rows_of("normal", 40_000, factors=1, loading=0.7))
    assert_allclose(fa_cli.efa(rows, factors=1).loadings, 0.7, atol=0.01)
    assert fa_cli.efa(rows, factors=1, missing="listwise").loadings.iloc[0, 0] < 0.65


def test_a_sample_of_the_rows_gives_nearly_the_same_test(monkeypatch):
    rows = rows_of("ceiling", 8000, missing=0.05)
    whole = fa_cli.efa(rows, factors=2).fit
    monkeypatch.setattr(census, "_ROWS_KEPT", 3000)
    assert fa_cli.efa(rows, factors=2).fit["chi_square"] == pytest.approx(whole["chi_square"], rel=0.05)


@pytest.mark.parametrize("oddity", ["counts", "one respondent", "few answers"])
def test_an_odd_item_neither_hides_misfit_nor_invents_it(oddity):
    rows, first = rows_of("normal", 6000, factors=2).reshape(12, 500, 12), np.arange(500)
    if oddity == "counts":
        rows = np.random.default_rng(0).poisson(np.exp(0.8 * rows + np.linspace(-1, 1.5, 12))).astype(float)
    elif oddity == "one respondent":
        rows = np.where(np.arange(12), rows > 0, first[:, None] == 0).astype(float)
    else:
        rows[:, 35:, 0] = np.nan
    fits = [fa_cli.efa(each, factors=2) for each in rows]
    assert np.mean([each.fit["chi_square"] for each in fits]) == pytest.approx(43, abs=8)
    assert all(fa_cli.efa(each, factors=1).fit["cfi"] < 0.9 for each in rows[:4])
    assert any(each.code == "rare_answers" for each in fits[0].notices) == (oddity == "one respondent")


@pytest.mark.parametrize("seldom_asked", [True, False])
def test_an_item_that_a_sample_of_the_rows_hardly_shows(seldom_asked):
    rows = rows_of("normal", 40_000, per_factor=4, factors=2)
    rows[:, 0] = np.where(np.arange(40_000) < 40, rows[:, 0], np.nan) if seldom_asked else (rows[:, 0] - 3.3).clip(0)
    result = fa_cli.sparse(rows, factors=2)
    assert result.settings["correlation"] == "pearson" and (result.loadings.iloc[1:].max(axis=1) > 0.6).all()


def test_the_reservoir_is_even_and_does_not_depend_on_the_blocks():
    rows, kept = np.arange(10_000.0)[:, None], []
    for pieces in (1, 37):
        reservoir = Reservoir(500)
        for block in np.array_split(rows, pieces):
            reservoir.add(Cases(block))
        kept.append(reservoir.rows().values)
    assert np.array_equal(*kept) and len(np.unique(kept[0])) == 500
    assert kept[0].mean() == pytest.approx(5000, abs=400)


def test_wlsmv_has_a_bootstrap_and_a_floor_and_refuses_what_it_cannot_fit(fa):
    result = fa_cli.efa(rows_of("symptom", per_factor=4, factors=2), factors=2, method="wlsmv", bootstrap=40)
    assert result.loading_intervals["se"].between(0.01, 0.15).all()
    total = fa_cli.efa(
        HOLZINGER.iloc[:, :6].assign(x6=HOLZINGER["x4"] + HOLZINGER["x5"] + HOLZINGER["x7"] / 9),
        factors=2,
        method="wlsmv",
    )
    assert total.converged and total.fit["heywood"] == ["x6"]
    fa("efa", "sample_data/harman74.csv", "-m", 4, "--n-obs", 145, "--method", "wlsmv").refused(1, "needs the rows")
    with pytest.raises(fa_cli.DataError, match="minres"):
        fa_cli.efa(rows_of("normal", 12), factors=2, method="wlsmv")


def test_a_default_fit_can_be_checked_against_one_of_complete_rows():
    baseline = fa_cli.efa(BFI.head(1400), factors=5, missing="listwise")
    assert fa_cli.check(fa_cli.efa(BFI.tail(1400), factors=5), baseline=baseline).fit["drift"]["p_value"] > 0
